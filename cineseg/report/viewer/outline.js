// The outline of a mask, as a smooth path in pixel coordinates.

const SMOOTHING_PASSES = 4; // rounds the staircase, and moves the line by well under half a pixel
const STEPS = [[1, 0], [0, 1], [-1, 0], [0, -1]];

/** For each pixel corner, a bit for each direction in which the border leaves it. */
function borderEdges(mask, width, height) {
  const stride = width + 1;
  const edges = new Uint8Array(stride * (height + 1));
  for (let y = 0; y < height; y++) {
    for (let x = 0, at = y * width; x < width; x++, at++) {
      if (!mask[at]) continue;
      const corner = y * stride + x;
      if (y === 0 || !mask[at - width]) edges[corner] |= 1;
      if (x === width - 1 || !mask[at + 1]) edges[corner + 1] |= 2;
      if (y === height - 1 || !mask[at + width]) edges[corner + stride + 1] |= 4;
      if (x === 0 || !mask[at - 1]) edges[corner + stride] |= 8;
    }
  }
  return edges;
}

/** Follows one loop, using up its edges, and gives their midpoints. */
function followLoop(edges, start, stride) {
  const points = [];
  let [x, y] = [start % stride, Math.floor(start / stride)];
  for (let corner = start; edges[corner]; corner = y * stride + x) {
    const direction = 31 - Math.clz32(edges[corner]);
    edges[corner] &= ~(1 << direction);
    const [dx, dy] = STEPS[direction];
    points.push([x + dx / 2, y + dy / 2]);
    [x, y] = [x + dx, y + dy];
  }
  return points;
}

function smoothed(points) {
  return points.map((point, at) => {
    const [before, after] = [points.at(at - 1), points[(at + 1) % points.length]];
    return [0, 1].map((axis) => (before[axis] + 2 * point[axis] + after[axis]) / 4);
  });
}

export function outline(mask, width, height) {
  const edges = borderEdges(mask, width, height);
  const path = new Path2D();
  for (let corner = 0; corner < edges.length; corner++) {
    if (!edges[corner]) continue;
    let points = followLoop(edges, corner, width + 1);
    for (let pass = 0; pass < SMOOTHING_PASSES && points.length > 8; pass++) points = smoothed(points);
    points.forEach(([x, y], at) => (at ? path.lineTo(x, y) : path.moveTo(x, y)));
    path.closePath();
  }
  return path;
}

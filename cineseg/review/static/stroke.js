// One stroke of the brush or the pen, and how it looks until the server has answered.
import { outline } from "../viewer/outline.js";
import { CONTOURS, colourOf, strokePath } from "../viewer/picture.js";

const MIN_STEP_PIXELS = 0.25;

/** The mask of a contour in the whole image, whether or not the slice counts. */
function maskOf(contour, labels, { width, height }) {
  const mask = new Uint8Array(width * height);
  labels.values.forEach((label, at) => {
    const [x, y] = [labels.left + (at % labels.width), labels.top + Math.floor(at / labels.width)];
    mask[y * width + x] = CONTOURS[contour].labels.includes(label % 4);
  });
  return mask;
}

export class Stroke {
  constructor(player, kind, contour, radius_mm, [x, y]) {
    const { source, slice, frame } = player;
    this.source = source;
    this.mask = maskOf(contour, source.labels(slice, frame), source);
    const grows = Boolean(this.mask[Math.floor(y) * source.width + Math.floor(x)]);
    this.action = { kind, contour, slice, frame, radius_mm, grows, points: [[x, y]] };
    if (kind === "push") this.#stamp(x, y);
  }

  extend([x, y]) {
    const [fromX, fromY] = this.action.points.at(-1);
    const steps = Math.floor(Math.hypot(x - fromX, y - fromY) / MIN_STEP_PIXELS);
    if (!steps) return;
    this.action.points.push([x, y]);
    if (this.action.kind !== "push") return;
    for (let step = 1; step <= steps; step++) this.#stamp(fromX + ((x - fromX) * step) / steps, fromY + ((y - fromY) * step) / steps);
  }

  #stamp(centreX, centreY) {
    const { width, height, pixel_mm: [xMm, yMm] } = this.source;
    const { radius_mm, grows } = this.action;
    for (let y = Math.max(Math.floor(centreY - radius_mm / yMm), 0); y < Math.min(centreY + radius_mm / yMm, height); y++) {
      for (let x = Math.max(Math.floor(centreX - radius_mm / xMm), 0); x < Math.min(centreX + radius_mm / xMm, width); x++) {
        if (Math.hypot((x + 0.5 - centreX) * xMm, (y + 0.5 - centreY) * yMm) <= radius_mm) this.mask[y * width + x] = grows;
      }
    }
  }

  paint(context, transform) {
    const { kind, contour, points } = this.action;
    const path = kind === "push" ? outline(this.mask, this.source.width, this.source.height) : new Path2D();
    if (kind === "draw") for (const [x, y] of points) path.lineTo(x, y);
    strokePath(context, transform, path, kind === "push" ? colourOf(contour) : "#fff", 1.8);
  }
}

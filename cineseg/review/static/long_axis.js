// The long-axis cines, in step with the short axis, whose slices are lines across them.
import { $, element } from "../viewer/dom.js";
import { cleared, paintImage, placement, strokePath } from "../viewer/picture.js";
import { bytesOf, requestJson } from "./api.js";

const rowOf = (transform, [[x, y]]) => transform.transformPoint({ x, y }).y;

function paint(canvas, view, player) {
  const [context, transform] = [cleared(canvas), placement(canvas, view, view.matrix)];
  const frame = Math.round((player.frame * view.frames) / player.source.frames.length) % view.frames;
  const size = view.width * view.height;
  paintImage(context, transform, view.grey.subarray(frame * size, (frame + 1) * size), view, [0, 255]);
  Object.assign(context, { font: `${10 * devicePixelRatio}px sans-serif`, textBaseline: "bottom", shadowColor: "#000" });
  view.lines.forEach((line, slice) => {
    const isShown = slice === player.slice;
    const counts = player.study.ventricles[player.ventricle].fractions[slice][player.frame] >= 0.5;
    const path = new Path2D(`M${line[0]}L${line[1]}`);
    const colour = isShown ? "#f0e442" : "#fff";
    strokePath(context, transform, path, colour, isShown ? 1.5 : 1, { dash: counts ? [] : [2, 4], alpha: isShown ? 1 : 0.3 });
    Object.assign(context, { fillStyle: colour, shadowBlur: 3 });
    context.fillText(slice, 4 * devicePixelRatio, rowOf(transform, line));
    context.shadowBlur = 0;
  });
}

function nearestSlice(canvas, view, event) {
  const transform = placement(canvas, view, view.matrix);
  const distances = view.lines.map((line) => Math.abs(rowOf(transform, line) - event.offsetY * devicePixelRatio));
  return distances.indexOf(Math.min(...distances));
}

export async function showLongAxis(key, player) {
  for (const sent of await requestJson("long-axis", { study: key })) {
    const view = { ...sent, grey: bytesOf(sent.grey) };
    const canvas = element("canvas", { onclick: (event) => player.show(nearestSlice(canvas, view, event)) });
    $("long-axis").append(element("figure", {}, canvas, element("figcaption", {}, `Long axis, series ${view.series}`)));
    $("long-axis").hidden = false;
    player.on("move look", () => paint(canvas, view, player));
    new ResizeObserver(() => paint(canvas, view, player)).observe(canvas);
  }
}

const $ = (id) => document.getElementById(id);
const style = getComputedStyle(document.documentElement);
// The epicardium encloses myocardium and cavity. Later contours are drawn over earlier ones.
const CONTOURS = [["--rv", (label) => label === 1], ["--myocardium", (label) => label >= 2], ["--lv", (label) => label === 3]];
const GREY_PER_LABEL = 32;
const LEFT_OUT = 4; // added to the labels of a contour that counts by less than half
const MAX_THUMBNAILS = 14;
const PAGE_HEIGHT_PX = 950; // within the margins of both A4 and Letter
const scratch = new OffscreenCanvas(cine.width, cine.height).getContext("2d", { willReadFrequently: true });
const state = { slice: cine.slice, at: cine.frames.indexOf(cine.frame), timer: null };

function load(source) {
  return new Promise((resolve) => {
    const image = Object.assign(new Image(), { src: source, onload: () => resolve(image) });
  });
}

// Marching squares. Weighting each pixel just above its four neighbours rounds the staircase but moves no pixel out.
function outline(labels, inside, dotted = false) {
  const { width, height } = cine;
  const mask = (x, y) => x >= 0 && y >= 0 && x < width && y < height && inside(Math.round(labels[4 * (y * width + x)] / GREY_PER_LABEL));
  const level = (x, y) => 0.6 * mask(x, y) + 0.1 * (mask(x - 1, y) + mask(x + 1, y) + mask(x, y - 1) + mask(x, y + 1)) - 0.5;
  const path = new Path2D();
  for (let y = -1; y < height; y++) {
    for (let x = -1; x < width; x++) {
      if ((mask(x, y) + mask(x + 1, y) + mask(x, y + 1) + mask(x + 1, y + 1)) % 4 === 0) continue;
      if (dotted && ((x >> 1) + (y >> 1)) % 2) continue;
      const corners = [[x, y], [x + 1, y], [x + 1, y + 1], [x, y + 1]];
      let crossings = 0;
      corners.forEach(([ax, ay], side) => {
        const [bx, by] = corners[(side + 1) % 4];
        const [a, b] = [level(ax, ay), level(bx, by)];
        if (a * b > 0) return;
        const along = a / (a - b);
        path[crossings++ % 2 ? "lineTo" : "moveTo"](ax + along * (bx - ax) + 0.5, ay + along * (by - ay) + 0.5);
      });
    }
  }
  return path;
}

function paint(canvas, slice, at, linePx) {
  const { width, height, columns, pixel_mm: [xMm, yMm] } = cine;
  const tile = [(at % columns) * width, Math.floor(at / columns) * height, width, height, 0, 0, width, height];
  const context = canvas.getContext("2d");
  const scale = canvas.width / Math.max(width * xMm, height * yMm);
  const [left, top] = [(canvas.width - scale * width * xMm) / 2, (canvas.height - scale * height * yMm) / 2];
  context.reset();
  context.setTransform(scale * xMm, 0, 0, scale * yMm, left, top);
  context.imageSmoothingQuality = "high";
  context.drawImage(cine.images[slice], ...tile);
  if (!$("contours").checked) return;
  scratch.drawImage(cine.labels[slice], ...tile);
  const labels = scratch.getImageData(0, 0, width, height).data;
  Object.assign(context, { lineWidth: linePx / (scale * xMm), lineCap: "round" });
  for (const [colour, inside] of CONTOURS) {
    context.strokeStyle = style.getPropertyValue(colour);
    context.stroke(outline(labels, (label) => label < LEFT_OUT && inside(label)));
    context.stroke(outline(labels, (label) => label > LEFT_OUT && inside(label - LEFT_OUT), true));
  }
}

function partlyCounted() {
  const parts = [["LV", 1], ["RV", 0]].map(([name, ventricle]) => [name, cine.fractions[ventricle][state.slice][state.at]]);
  return parts.map(([name, part]) => (part > 0 && part < 1 ? ` · ${name} counts ${Math.round(100 * part)}%` : "")).join("");
}

function show(slice = state.slice, at = state.at) {
  $("slice").value = state.slice = Math.min(Math.max(slice, 0), cine.images.length - 1);
  $("frame").value = state.at = (at + cine.frames.length) % cine.frames.length;
  const frame = cine.frames[state.at];
  const phase = frame === cine.ed ? " (ED)" : frame === cine.es ? " (ES)" : "";
  $("position").value = `slice ${state.slice}, frame ${frame}${phase}${partlyCounted()}`;
  $("cursor")?.setAttribute("transform", `translate(${frame * $("curves").dataset.scale})`);
  paint($("view"), state.slice, state.at, 4);
}

function play(on) {
  clearInterval(state.timer);
  const skipped = (cine.frames.at(-1) + 1) / cine.frames.length;
  const intervalMs = skipped * (cine.frame_time_ms ?? Math.max(1000 / (cine.frames.at(-1) + 1), 30));
  state.timer = on && cine.frames.length > 1 ? setInterval(() => show(state.slice, state.at + 1), intervalMs) : null;
  $("play").textContent = state.timer ? "Pause" : "Play";
}

function stopAt(slice, at) {
  play(false);
  show(slice, at);
}

// Either may be absent, and is then left as it is.
function goTo(slice, frame) {
  stopAt(Number.isInteger(slice) ? slice : state.slice, cine.frames.includes(frame) ? cine.frames.indexOf(frame) : state.at);
}

function paintStills() {
  const phases = [["ED", cine.ed], ["ES", cine.es]].filter(([, frame]) => frame !== null);
  const count = Math.min(cine.images.length, MAX_THUMBNAILS);
  $("thumbnails").replaceChildren();
  $("thumbnails").style.setProperty("--count", count);
  for (const [name, frame] of phases.length ? phases : [["", cine.frame]]) {
    $("thumbnails").append(Object.assign(document.createElement("b"), { textContent: name }));
    for (let column = 0; column < count; column++) {
      const slice = Math.floor(((column + 0.5) * cine.images.length) / count);
      const canvas = Object.assign(document.createElement("canvas"), { width: 240, height: 240 });
      Object.assign(canvas, { title: `slice ${slice}, frame ${frame}`, onclick: () => goTo(slice, frame) });
      paint(canvas, slice, cine.frames.indexOf(frame), 3);
      $("thumbnails").append(canvas);
    }
  }
}

const KEYS = {
  arrowup: () => show(state.slice - 1),
  arrowdown: () => show(state.slice + 1),
  arrowleft: () => stopAt(state.slice, state.at - 1),
  arrowright: () => stopAt(state.slice, state.at + 1),
  " ": () => play(!state.timer),
  d: () => goTo(null, cine.ed),
  s: () => goTo(null, cine.es),
  c: () => $("contours").click(),
};

function listen() {
  $("play").onclick = KEYS[" "];
  $("slice").oninput = (event) => show(event.target.valueAsNumber);
  $("frame").oninput = (event) => stopAt(state.slice, event.target.valueAsNumber);
  $("contours").onchange = () => (show(), paintStills());
  $("view").onwheel = (event) => (event.preventDefault(), show(state.slice + Math.sign(event.deltaY)));
  for (const button of document.querySelectorAll("[data-frame]")) {
    button.onclick = () => goTo(parseInt(button.dataset.slice), parseInt(button.dataset.frame));
  }
  // After a click, the keys go back to the player; a control reached by Tab keeps its own space bar.
  document.addEventListener("click", (event) => event.detail && document.activeElement.blur());
  document.onkeydown = (event) => {
    const action = KEYS[event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === " " && event.target !== document.body) return;
    event.preventDefault();
    action();
  };
  // However many flags there are, shrink to one sheet.
  window.onbeforeprint = () => {
    goTo(null, cine.frame);
    document.body.classList.add("sheet");
    document.body.style.setProperty("--fit", PAGE_HEIGHT_PX / document.body.offsetHeight);
  };
  window.onafterprint = () => document.body.classList.remove("sheet");
}

Promise.all([cine.images, cine.labels].map((sheets) => Promise.all(sheets.map(load)))).then(([images, labels]) => {
  Object.assign(cine, { images, labels });
  show();
  paintStills();
  listen();
  play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
});

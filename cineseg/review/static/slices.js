// Including and excluding slices, and choosing ED and ES.
import { $, onKeys } from "../viewer/dom.js";
import { say } from "./message.js";

/** "ed" or "es", whichever lies nearer in the cycle to the frame that is shown; undefined if neither is known. */
export function nearestPhase(player) {
  const count = player.source.frames.at(-1) + 1;
  const distance = (phase) => {
    const apart = Math.abs(player.phases[phase] - player.frame);
    return Math.min(apart, count - apart);
  };
  return Object.keys(player.phases).sort((one, other) => distance(one) - distance(other))[0];
}

/** `choose(fraction)` says whether to include it. Without a `phase`, it holds for all frames. */
async function decide(editor, slice, ventricle, phase, choose) {
  const { player } = editor;
  const frame = player.study.ventricles[ventricle].phases[phase] ?? player.frame; // the RV has its own ED and ES
  player.stopAt(slice, frame);
  let include;
  const isSaved = await editor.send(() => {
    include = choose(player.study.ventricles[ventricle].fractions[slice][frame]);
    return { kind: "decide", slice, include, ventricle, phase: phase || null };
  });
  if (!isSaved || player.study.notes.length) return;
  const when = phase ? `at ${phase.toUpperCase()}` : "in all frames";
  say(`Slice ${slice} ${include ? "included in" : "excluded from"} the ${ventricle.toUpperCase()} ${when}`);
}

/** A slice that is in the labels is excluded, and any other is included. */
export const toggleSlice = (editor, slice, ventricle, phase) => decide(editor, slice, ventricle, phase, (fraction) => fraction < 0.5);

export function connectSlices(editor) {
  const { player } = editor;
  const decideShown = (ventricle, include) => () => {
    const phase = $("all-frames").checked ? null : nearestPhase(player);
    if (player.isPlaying && phase) return say("Go to ED or ES first, with D or S.");
    decide(editor, player.slice, ventricle, phase, () => include);
  };
  const setPhase = (phase) => () => {
    if (player.isPlaying) return say(`Pause at the frame that is ${phase.toUpperCase()} first, with ← or →.`);
    const [name, frame] = [`${phase}_frame`, player.frame];
    editor.send(() => ({ kind: "options", [name]: player.study.given[name] === frame ? null : frame }));
  };
  const actions = {
    "include-lv": ["i", decideShown("lv", true)],
    "exclude-lv": ["x", decideShown("lv", false)],
    "include-rv": ["shift+i", decideShown("rv", true)],
    "exclude-rv": ["shift+x", decideShown("rv", false)],
    "set-ed": ["shift+d", setPhase("ed")],
    "set-es": ["shift+s", setPhase("es")],
  };
  onKeys(Object.fromEntries(Object.values(actions)));
  for (const [id, [, action]] of Object.entries(actions)) $(id).onclick = action;

  player.on("move look", () => {
    const { study, slice, frame } = player;
    for (const [name, { fractions }] of Object.entries(study.ventricles)) {
      $(`include-${name}`).ariaPressed = fractions[slice][frame] === 1;
      $(`exclude-${name}`).ariaPressed = fractions[slice][frame] === 0;
    }
    for (const phase of ["ed", "es"]) $(`set-${phase}`).ariaPressed = study.given[`${phase}_frame`] === frame;
  });
}

// The figures beside the image, the patient's height and weight, and undo and redo.
import { $, onKeys } from "../viewer/dom.js";
import { say } from "./message.js";

const BODY_SIZES = ["height_cm", "weight_kg"];

export function connectFigures(editor) {
  const { player } = editor;
  let shown = null;
  player.on("look", () => {
    const { study } = player;
    if (study === shown) return;
    shown = study;
    $("panel").innerHTML = study.panel; // the server's templates escape all text
    $("undo").disabled = !study.can_undo;
    $("redo").disabled = !study.can_redo;
    for (const name of BODY_SIZES) if (document.activeElement !== $(name)) $(name).value = study[name] ?? "";
    player.show();
  });

  for (const name of BODY_SIZES) {
    $(name).onchange = async () => {
      const text = $(name).value.trim().replace(",", ".");
      if (Number.isFinite(Number(text))) await editor.send(() => ({ kind: "options", [name]: text ? Number(text) : null }));
      else say(`“${text}” is not a number.`, "problem");
      $(name).value = player.study[name] ?? "";
    };
  }
  const [undo, redo] = ["undo", "redo"].map((kind) => ($(kind).onclick = () => editor.send(() => ({ kind }))));
  onKeys({ z: undo, "ctrl+z": undo, y: redo, "ctrl+y": redo, "ctrl+shift+z": redo });
}

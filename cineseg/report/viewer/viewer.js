// The viewer that the report and the review share. Its elements are in templates/viewer.html.
import { connectControls } from "./controls.js";
import { listenToGestures } from "./gestures.js";
import { Player } from "./player.js";
import { Stage } from "./stage.js";
import { Strips } from "./strips.js";

export function startViewer(study, source, onToggle = null) {
  const player = new Player(study, source);
  const stage = new Stage(player);
  new Strips(player, onToggle);
  listenToGestures(stage);
  connectControls(player, stage);
  player.setLook();
  return { player, stage };
}

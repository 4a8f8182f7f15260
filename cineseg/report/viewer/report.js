// Starts the offline report, and fits it to one sheet for printing.
import { $ } from "./dom.js";
import { sheetSource } from "./sheets.js";
import { startViewer } from "./viewer.js";

const PAGE_HEIGHT_PX = 950; // within the margins of both A4 and Letter

const { study, sheets } = JSON.parse($("data").textContent);
const { player } = startViewer(study, await sheetSource(sheets));
player.autoplay();

onbeforeprint = () => {
  document.body.classList.add("sheet");
  player.stopAt(null, study.start.frame);
  player.setLook();
  document.body.style.setProperty("--fit", PAGE_HEIGHT_PX / document.body.offsetHeight);
};
onafterprint = () => document.body.classList.remove("sheet");

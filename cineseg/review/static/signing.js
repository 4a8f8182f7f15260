// Approving, rejecting and reopening, and going on to the next study.
import { $, onKeys } from "../viewer/dom.js";
import { studyAddress } from "./api.js";
import { say } from "./message.js";

export function connectSigning(editor) {
  const { player } = editor;
  const goOn = () => location.assign(player.study.next ? studyAddress(player.study.next) : "./");

  async function sign(kind) {
    const reader = $("reader").value.trim();
    if (!reader) return $("reader").focus(), say("Enter your name first. It is recorded with your verdict.");
    localStorage.setItem("reader", reader);
    const isSaved = await editor.send(() => ({ kind, reader, comment: $("comment").value }));
    if (isSaved && kind !== "reopened") goOn();
  }

  $("reader").value = localStorage.getItem("reader") ?? "";
  $("approve").onclick = () => sign("approved");
  $("reject").onclick = () => sign("rejected");
  $("reopen").onclick = () => sign("reopened");
  $("next").onclick = goOn;
  // A key that is held down must not approve the next study unseen.
  onKeys({ a: (event) => event.repeat || player.study.sign_off || sign("approved"), n: (event) => event.repeat || goOn() });

  player.on("look", () => {
    const { sign_off, state, next, to_read } = player.study;
    Object.assign($("state"), { className: `tag state ${state}`, textContent: state[0].toUpperCase() + state.slice(1), hidden: false });
    for (const id of ["approve", "reject", "comment"]) $(id).hidden = Boolean(sign_off);
    for (const id of ["reopen", "signed"]) $(id).hidden = !sign_off;
    Object.assign($("next"), { hidden: !next, title: `Leave this study as it is, and open the next. Still to read: ${to_read}` });
    $("editing").disabled = Boolean(sign_off);
    if (!sign_off) return;
    const comment = sign_off.comment && `: “${sign_off.comment}”`;
    $("signed").title = $("signed").textContent = `${sign_off.reader}, ${sign_off.time.slice(0, 16).replace("T", " ")}${comment}`;
  });
}

// Sends the reader's changes one at a time, in order, and shows the study as the server then has it.
import { $ } from "../viewer/dom.js";
import { requestJson } from "./api.js";
import { say } from "./message.js";

const CHANGED_ELSEWHERE = 409;

export class Editor {
  #queue = Promise.resolve();
  #waiting = 0;
  #failures = 0;

  constructor(key, player) {
    Object.assign(this, { key, player });
    addEventListener("beforeunload", (event) => this.#waiting && event.preventDefault());
    addEventListener("pageshow", (event) => event.persisted && location.reload());
  }

  /** `makeAction` is called when its turn comes, so it sees all earlier changes. Resolves to whether it was saved. */
  send(makeAction) {
    const failuresBefore = this.#failures;
    this.#waiting++;
    $("saved").textContent = "Saving…";
    $("message").hidden = true;
    this.#queue = this.#queue.then(async () => {
      // What was asked for behind a change that failed, such as an approval, assumed that change.
      const isSaved = this.#failures === failuresBefore && (await this.#save(makeAction()));
      if (!--this.#waiting) $("saved").textContent = isSaved ? "Saved" : "Not saved";
      return isSaved;
    });
    return this.#queue;
  }

  async #save(action) {
    try {
      await this.#show(await requestJson("edit", { study: this.key }, { revision: this.player.study.revision, action }));
      return true;
    } catch (error) {
      if (error.status === CHANGED_ELSEWHERE) await requestJson("study", { study: this.key }).then((study) => this.#show(study), () => {});
      this.#failures++;
      say(error.message, "problem");
      this.player.setLook();
      return false;
    }
  }

  async #show(study) {
    await this.player.source.setLabels(study.labels);
    this.player.setLook({ study });
    if (study.notes.length) say(study.notes.join(" "), "problem");
  }
}

// Running a user's action once, on the item that the user saw, and showing any failure beside its button.

import { h, onDrawn, redraw } from "./dom.js";
import { Failure } from "./requests.js";

const SETTLE_MS = 800;
let pointer = null, under = null, arrival = {};

const buttonAt = ({ x, y }) => document.elementFromPoint(x, y)?.closest("button");
for (const type of ["pointermove", "pointerdown"]) {
  addEventListener(type, ({ clientX: x, clientY: y, target }) => {
    [pointer, under] = [{ x, y }, target.closest?.("button")];
  }, true);
}
onDrawn(() => {
  const button = pointer && buttonAt(pointer);
  if (button !== under) [under, arrival] = [button, { button, at: performance.now() }];
});
// A held Enter would press a button thirty times a second.
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault(), true);

/**
 * Whether a click is deliberate: not the second half of a double click, nor on a button that has just moved under the
 * pointer.
 */
function isMeant({ detail, currentTarget }) {
  const hasJustCome = arrival.button === currentTarget && performance.now() - arrival.at < SETTLE_MS;
  return detail === 0 || (detail === 1 && !hasJustCome);
}

/** One thing at a time that may be slow or fail, and what came of it. */
export class Task {
  isBusy = false;
  failure = null;

  /** `failed` begins the message of a failure, as in "Not saved." Says whether the work was done. */
  async run(work, failed = "") {
    if (this.isBusy) return false;
    Object.assign(this, { isBusy: true, failure: null });
    redraw();
    try {
      await work();
      return true;
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      this.failure = `${failed} ${error.message}`.trim();
      return false;
    } finally {
      this.isBusy = false;
      redraw();
    }
  }

  /** A button that keeps its focus while the task is busy, which a disabled one would not. */
  button(text, action, attributes) {
    const onclick = (event) => isMeant(event) && !this.isBusy && action();
    return h("button", { type: "button", "aria-disabled": this.isBusy, onclick, ...attributes }, text);
  }

  /** Put this beside the buttons. */
  refusal() {
    return this.failure && h("p", { class: "refusal", role: "alert" }, this.failure);
  }
}

const keys = { wanted: {}, active: {} };

/** Keys that work outside fields and dialogs, as `{ n: next }`. Call it in each drawing in which they apply. */
export const shortcuts = (actions) => void Object.assign(keys.wanted, actions);

onDrawn(() => Object.assign(keys, { active: keys.wanted, wanted: {} }));
addEventListener("keydown", (event) => {
  const action = keys.active[event.key.toLowerCase()], isPlain = !(event.ctrlKey || event.altKey || event.metaKey);
  if (!action || !isPlain || event.repeat || event.target.closest("input, select, textarea, dialog")) return;
  event.preventDefault();
  action();
  redraw();
});

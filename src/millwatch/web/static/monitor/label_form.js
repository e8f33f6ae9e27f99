// Saying what an event really was.

import { shortcuts, Task } from "../parts/actions.js";
import { ask } from "../parts/dialog.js";
import { h, redraw } from "../parts/dom.js";
import { place } from "../parts/place.js";
import { Failure, fetched, get, post } from "../parts/requests.js";
import { field, withKey } from "../parts/widgets.js";
import { capital, nearest, short, timeText } from "../parts/wording.js";
import { operator } from "./operator.js";
import { machinePath } from "./plant.js";

const FALSE_ALARM = "false alarm", CONFLICT = 409;
const offers = new Map();
let resumesIn = null; // The field in which Enter was pressed. The next form focuses it, so that further typing triggers no shortcut.

export const labelText = (event) => [event.new_label, event.new_level].filter((part) => part !== null).join(", ");
const byWhom = (event) => `${event.operator ? ` by ${event.operator}` : ""}${event.labelled_at ? ` at ${timeText(event.labelled_at)}` : ""}`;
const rounded = (time) => Number(time.toFixed(3));

/** A label keeps its number key while the page is open, however common it becomes. */
function labelsFor(machine) {
  const { value } = fetched(`${machinePath(machine)}/labels`, { everyS: 10 });
  offers.set(machine, [...new Set([...(offers.get(machine) ?? []), ...(value ?? [])])]);
  return offers.get(machine);
}

/** Asks before a new label is used, since a typing mistake would become a class. Returns the label to save, or null. */
async function confirmedLabel(label, known) {
  if ([...known, FALSE_ALARM].some((each) => each.toLowerCase() === label.toLowerCase())) return label;
  const near = nearest(label, known);
  return (await ask({
    title: near ? `Did you mean “${near}”?` : `Add the label “${label}”?`,
    body: h("p", {}, `“${label}” is new on this machine${known.length ? `, which has ${known.join(", ")}` : ""}. A model would learn it as a class of its own.`),
    buttons: { ...(near && { [`Use “${near}”`]: near }), [`Add “${label}”`]: label },
  }))?.answer ?? null;
}

const confirmedLevel = (level, { low, high }) =>
  (level >= low && level <= high) || ask({
    title: `Is the level really ${level}?`,
    body: h("p", {}, `This machine's levels lie between about ${short(low)} and ${short(high)}.`),
    buttons: { "Correct it": "", [`Save ${level}`]: "yes" },
  }).then((values) => values?.answer);

/** Set `event`, `model` and `next` in each drawing. `learn(event)` is told what the journal holds after a save. */
export class LabelForm {
  #task = new Task(); #draft = {}; #isSending = false; #learn;

  constructor(learn) {
    this.#learn = learn;
  }

  /** What the form shows: that which was typed, and otherwise that which is stored. */
  get #values() {
    const { event } = this;
    return {
      label: event.new_label ?? "", level: event.new_level ?? "", revision: event.revision,
      start_s: rounded(event.new_start_s ?? event.start_s), end_s: rounded(event.new_end_s ?? Math.min(event.end_s, event.clip_s)),
      ...this.#draft,
    };
  }

  get frame() {
    return [Number(this.#values.start_s), Number(this.#values.end_s)];
  }

  reframe(from, to) {
    const moved = Object.entries({ start_s: rounded(from), end_s: rounded(to) }).filter(([, time], i) => time !== this.frame[i]);
    this.#edit(Object.fromEntries(moved));
  }

  /** The first edit remembers the revision that it was made on, to detect a change by someone else. */
  #edit(changes) {
    this.#draft = { revision: this.event.revision, ...this.#draft, ...changes };
    this.#task.failure = null;
  }

  /** Every way of saving takes the frame that is shown. An end that was not moved is left to grow with the clip. */
  #request(changes) {
    const { label, level, revision, start_s: start, end_s: end } = { ...this.#values, ...changes }, { event } = this;
    const exact = (name, shown, stored) => (name in this.#draft ? Number(shown) : stored);
    const isToTheEnd = event.new_end_s === null || Math.abs(event.new_end_s - Math.min(event.end_s, event.clip_s)) < 1e-3;
    return {
      label: label.trim() || null, level: level === "" ? null : Number(level), revision,
      start_s: exact("start_s", start, event.new_start_s), end_s: exact("end_s", end, isToTheEnd ? null : event.new_end_s),
    };
  }

  async #save(request, { goesOn = false, field = null, isRemoval = false } = {}) {
    const { event, model } = this;
    let isSaved = false;
    await this.#task.run(async () => {
      if (!isRemoval && !request.label && request.level === null) throw new Failure("Enter a label first.");
      if (!(request.operator = await operator.named("Save"))) return;
      const known = offers.get(event.machine).length ? offers.get(event.machine) : await get(`${machinePath(event.machine)}/labels`);
      if (request.label && !(request.label = await confirmedLabel(request.label, known))) return;
      if (request.level !== null && model?.scale && !(await confirmedLevel(request.level, model.scale))) return;
      isSaved = await this.#send(request);
    }, "Not saved.");
    if (!(isSaved && goesOn && this.next && Number(place().choices.event) === event.id)) return;
    resumesIn = field;
    this.next();
  }

  async #send(request) {
    const path = `events/${this.event.id}`;
    this.#isSending = true;
    redraw();
    try {
      this.#learn(await post(`${path}/label`, request).finally(() => (this.#isSending = false)));
      this.#draft = {};
      return true;
    } catch (error) {
      if (error.status !== CONFLICT) throw error;
    }
    const theirs = await get(path), text = labelText(theirs);
    this.#learn(theirs);
    const choice = await ask({
      title: "Someone else has changed this label",
      body: h("p", {}, `${text ? `It was labelled ${text}` : "Its label was removed"}${byWhom(theirs)}, while you had it open.`),
      buttons: { "Keep theirs": "keep", "Replace it with mine": "replace" },
    });
    if (choice?.answer === "keep") this.#draft = {};
    return choice?.answer === "replace" && this.#send({ ...request, revision: theirs.revision });
  }

  #outcome() {
    const { event } = this, text = labelText(event), stored = text ? `Labelled ${text}${byWhom(event)}.` : "Not labelled.";
    if (this.#isSending) return "Saving…";
    return "revision" in this.#draft ? `Your changes are not saved yet. So far: ${stored.charAt(0).toLowerCase()}${stored.slice(1)}` : stored;
  }

  view() {
    const { event, model } = this, task = this.#task, values = this.#values, labels = labelsFor(event.machine);
    const input = (text, name, more) => field(text, {
      name, value: values[name], oninput: ({ target }) => this.#edit({ [name]: target.value }), ...more,
    });
    const number = (text, name, more) => input(text, name, { type: "number", step: "any", ...more });
    // A key saves and goes on to the next event. A click saves and stays.
    const quick = (text, key, label) => {
      const save = (goesOn) => this.#save(this.#request({ label }), { goesOn });
      shortcuts({ [key.toLowerCase()]: () => save(true) });
      return task.button(withKey(text, key), () => save(false), { key: label });
    };
    shortcuts({ l: () => document.querySelector("#event [name=label]").select() });
    const onsubmit = (submission) => {
      submission.preventDefault();
      const typedIn = document.activeElement.closest("input");
      return this.#save(this.#request(), { goesOn: Boolean(typedIn), field: typedIn?.name });
    };
    const drawn = (form, isNew) => {
      if (!isNew) return;
      form.elements[resumesIn]?.select();
      resumesIn = null;
    };
    const onkeydown = ({ key }) => key === "Escape" && document.getElementById("event").focus();
    const remove = () => this.#save({ label: null, level: null, revision: values.revision }, { isRemoval: true });
    return h("form", { key: event.id, onsubmit, onkeydown, drawn, "aria-label": "Label" },
      h("div", { class: "row" },
        model?.normal_label && quick("False alarm", "F", FALSE_ALARM),
        labels.filter((label) => !(model?.normal_label && label === FALSE_ALARM)).slice(0, 9).map((label, i) => quick(capital(label), String(i + 1), label))),
      h("div", { class: "fields" },
        input(withKey("What it really was", "L"), "label", { list: "labels", size: 16, maxlength: 200, placeholder: "Choose or type" }),
        h("datalist", { id: "labels" }, labels.map((value) => h("option", { key: value, value }))),
        model?.has_levels && number(capital(model.scale.name) + (model.scale.unit && `, ${model.scale.unit}`), "level"),
        number("From, s", "start_s", { min: 0, required: true }), number("To, s", "end_s", { min: 0, required: true }),
        h("button", { class: "main", "aria-disabled": task.isBusy }, "Save label"),
        labelText(event) && task.button("Remove label", remove)),
      h("div", { class: "outcome" }, task.refusal() || h("p", { role: "status" }, this.#outcome())),
      h("p", { class: "quiet small" }, "A new model learns from the frame, and from the normal running before it. ",
        h("span", { class: "keys" }, "A label's key, or Enter in a field, saves and opens the next event.")));
  }
}

// Asking for a label, and for what it means to the plant.

import { ask } from "../parts/dialog.js";
import { h } from "../parts/dom.js";
import { Failure, get, post, withQuery } from "../parts/requests.js";
import { field, note } from "../parts/widgets.js";
import { nearest } from "../parts/wording.js";

export const ROLES = {
  normal: "Normal running", idle: "Idling, with no feed", stopped: "Stopped", foreign: "A foreign body: raises an alarm",
  overload: "Overload: raises an alarm", underload: "Underload: raises an alarm", nuisance: "A harmless sound", other: "Something else",
};
const USUAL = ["normal", "idle", "stopped", "iron", "overload", "underload"];
const LABELS_OFFERED = 6;

/** `target` has the `kind` and the `name` of what is labelled, and a span's or a segment's ends. Says whether it was saved. */
export async function askLabel(found, title, target, present) {
  const known = found.labels.filter((each) => each.role), names = known.map((each) => each.label);
  const isBrief = target.kind === "events" || target.kind === "segment", hasLevel = target.kind === "span" || target.kind === "segment";
  const roleOf = async (label) =>
    known.find((each) => each.label.toLowerCase() === label.toLowerCase())?.role ?? (await get(withQuery("role", { name: label }))).role;
  let isRoleChosen = false, questioned = null;

  // The meaning follows the name until the user chooses one. It is never guessed for a name that says nothing.
  async function oninput({ target: input }) {
    const label = input.value.trim(), role = label && (await roleOf(label).catch(() => null));
    if (!isRoleChosen && input.value.trim() === label) input.form.elements.role.value = role ?? "";
  }

  async function submit({ answer, label, role, level }) {
    const values = { version: found.version, ...target };
    if (answer === "none") return post("label", values);
    [label, level] = [label.trim(), level?.trim().replace(",", ".") || null];
    if (!label && !level) throw new Failure(hasLevel ? "Enter a label or a level." : "Enter a label.");
    role = label && (isRoleChosen ? role : await roleOf(label));
    const meant = label && !role && nearest(label, [...names, ...USUAL]);
    if (meant && questioned !== (questioned = label)) throw new Failure(`Did you mean “${meant}”? If not, choose what “${label}” means.`);
    if (label && !role) throw new Failure(`Choose what “${label}” means.`);
    return post("label", { ...values, label: label || null, role: role || null, level });
  }

  function reuse({ target: { form }, detail: clicks }, label) {
    if (clicks > 1) return; // The second half of a double click on the button that opened this form.
    [form.elements.label.value, isRoleChosen] = [label, false];
    form.requestSubmit();
  }

  const body = [
    field("Label", { name: "label", list: "labels", maxlength: 60, value: present ?? "", oninput, drawn: (input, isNew) => isNew && input.select(), placeholder: isBrief ? "such as iron or hammer" : "such as normal, idle or stopped" }),
    h("datalist", { id: "labels" }, [...new Set([...names, ...USUAL])].map((value) => h("option", { value }))),
    h("label", { class: "field" }, h("span", {}, "What it means"),
      h("select", { name: "role", value: known.find((each) => each.label === present)?.role ?? "", onchange: () => (isRoleChosen = true) },
        h("option", { value: "" }, "Choose…"), Object.entries(ROLES).map(([value, text]) => h("option", { value }, text)))),
    hasLevel && field("A mill's fill, if you know it", { name: "level", inputmode: "decimal" }),
    names.length > 0 && h("div", { class: "row" }, note("Or save it as"),
      names.slice(0, LABELS_OFFERED).map((label) => h("button", { type: "button", onclick: (event) => reuse(event, label) }, label))),
    target.kind === "state" && note("Several states may get the same label."),
    target.kind === "events" && note("A group may mix iron with a harmless sound, and the first few need not show that. Listen to every event, and label any exception with “Label the framed …”. Iron that is labelled as harmless teaches the model to ignore iron."),
    target.kind === "span" && note("Odd events and sensor faults in the span do not get this label."),
  ];
  return Boolean(await ask({ title, body, buttons: { Save: "save", "Leave it out": "none" }, submit, failed: "Not saved." }));
}

// Alarms: their symbols, their list, and what an operator can do to them.

import { Task } from "../parts/actions.js";
import { ask } from "../parts/dialog.js";
import { h } from "../parts/dom.js";
import { address } from "../parts/place.js";
import { post } from "../parts/requests.js";
import { field, FILLED, select } from "../parts/widgets.js";
import { counted, duration, seconds, when, words } from "../parts/wording.js";
import { operator } from "./operator.js";
import { machinePath } from "./plant.js";

export const PRIORITIES = ["high", "medium", "low"];
const SHAPES = { high: "M3 3H23V23H3Z", medium: "M13 1L25.5 23.5H.5Z", low: "M13 .5L25.5 13L13 25.5L.5 13Z" };
const ORDER = ["unacknowledged", "acknowledged", "returned", "shelved", "normal"];
const SHELVES = [["15 minutes", 900], ["1 hour", 3600], ["4 hours", 14400], ["8 hours", 28800], ["24 hours", 86400]];

/** Priority shows as a shape and a number as well as a colour. It flashes until acknowledged. */
export function badge(priority, state) {
  const look = ["shelved", "normal"].includes(state) ? "rest" : state;
  return h("svg", { class: `badge ${priority} ${look}`, viewBox: "0 0 26 26", role: "img", "aria-label": `${words(priority)} priority` },
    h("path", { d: SHAPES[priority] }),
    h("text", { x: 13, y: priority === "medium" ? 20.5 : 17.5 }, PRIORITIES.indexOf(priority) + 1));
}

/** What needs the operator most comes first. */
export const byUrgency = (alarms) =>
  [...alarms].sort((a, b) =>
    ORDER.indexOf(a.state) - ORDER.indexOf(b.state) ||
    PRIORITIES.indexOf(a.priority) - PRIORITIES.indexOf(b.priority) ||
    (b.raised ?? "").localeCompare(a.raised ?? ""));

/** The highest priority among the alarms that are on, whether or not they are acknowledged. */
export const highestPriority = (alarms) =>
  PRIORITIES.find((priority) => alarms.some((alarm) => alarm.in_alarm && alarm.priority === priority));

export const keyOf = (alarm) => `${alarm.machine}/${alarm.alarm}`;
export const machineLink = (name) => h("a", { href: address("machine", name) }, name);

export function stateText(alarm) {
  if (alarm.state === "normal" && alarm.quality !== "good") return "Not known, since the signal is missing or doubtful";
  if (alarm.state === "returned") return "Returned to normal, unacknowledged";
  if (alarm.state === "shelved") return alarm.active ? "Shelved, and still present" : "Shelved";
  return alarm.state === "unacknowledged" && !alarm.active ? "Latched, unacknowledged" : words(alarm.state);
}

function shelfText({ shelved_at: at, shelved_until: until, shelved_by: by, shelf_note: note }, now) {
  return [
    at ? [`${by ?? "A program"} shelved it at `, when(at), ` for ${duration(seconds(until) - seconds(at))}`, note && `: “${note}”`, ". "] : "",
    "The shelving ends at ", when(until), `, in ${duration(Math.max(seconds(until) - now, 0))}.`,
  ];
}

const tasks = new Map();

/** The banner and the lists share an alarm's task. A failure is forgotten when the alarm trips again or changes state. */
export function taskOf(alarm) {
  const key = keyOf(alarm), moment = `${alarm.trips} ${alarm.state}`;
  if (tasks.get(key)?.moment !== moment) tasks.set(key, { moment, task: new Task() });
  return tasks.get(key).task;
}

const send = (alarm, action, values) =>
  post(`${machinePath(alarm.machine)}/alarms/${encodeURIComponent(alarm.alarm)}/${action}`, values);

function actionButton(alarm, action, failed, attributes) {
  const task = taskOf(alarm), text = words(action);
  return task.button(text, async () => {
    const name = await operator.named(text);
    if (name) await task.run(() => send(alarm, action, { operator: name }), failed);
  }, { key: `${action} ${keyOf(alarm)}`, ...attributes });
}

const shelve = (alarm) => ask({
  title: `Shelve ${words(alarm.alarm).toLowerCase()} on ${alarm.machine}`,
  body: [
    h("p", {}, "A shelved alarm is off on this page and for the control system. It returns by itself when the time is up."),
    field("Reason", { name: "note", maxlength: 200, ...FILLED }),
    select("For", SHELVES, { name: "seconds", value: SHELVES[0][1] }),
    operator.field(),
  ],
  buttons: { Shelve: "" },
  submit: ({ seconds, note, operator }) => send(alarm, "shelve", { duration_s: Number(seconds), note, operator }),
  failed: "Not shelved.",
});

export const acknowledgeButton = (alarm) =>
  alarm.unacknowledged && actionButton(alarm, "acknowledge", "Not acknowledged.", { class: "main" });

function item(alarm, now, namesMachine) {
  const { state } = alarm, isShelved = state === "shelved", task = taskOf(alarm);
  return h("li", { key: keyOf(alarm), class: state, tabindex: -1 },
    badge(alarm.priority, state),
    h("div", { class: "text" },
      h("p", { class: "what" }, namesMachine && [machineLink(alarm.machine), ": "],
        (state !== "normal" && alarm.message) || words(alarm.alarm)),
      h("p", { class: "quiet small" }, stateText(alarm),
        alarm.raised && [alarm.trips > 1 ? " · last raised " : " · raised ", when(alarm.raised), ` · ${counted(alarm.trips, "trip")}`]),
      alarm.in_alarm && alarm.advice && h("p", { class: "small" }, alarm.advice),
      isShelved && h("p", { class: "small" }, shelfText(alarm, now)),
      task.refusal()),
    h("div", { class: "row" }, acknowledgeButton(alarm),
      isShelved ? actionButton(alarm, "unshelve", "Not unshelved.") : task.button("Shelve…", () => shelve(alarm))));
}

export const alarmList = (alarms, now, whenEmpty, { namesMachine = true } = {}) =>
  alarms.length
    ? h("ul", { class: "alarms" }, byUrgency(alarms).map((alarm) => item(alarm, now, namesMachine)))
    : h("p", { class: "quiet" }, whenEmpty);

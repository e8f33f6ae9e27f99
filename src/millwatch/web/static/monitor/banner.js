// The most urgent alarm, which is in sight on every screen and at every size.

import { h } from "../parts/dom.js";
import { session } from "../parts/requests.js";
import { when } from "../parts/wording.js";
import { acknowledgeButton, badge, byUrgency, machineLink, PRIORITIES, stateText, taskOf } from "./alarms.js";

function calm({ review, isKnown, outage }) {
  if (session.isLocked) return "Sign in to see alarms.";
  if (review) return `This is a review of the journal in ${review}. No machine is being watched.`;
  return isKnown && !outage ? "No alarms" : "The alarms are not known.";
}

export function banner(plant) {
  const [first, ...others] = byUrgency(plant.alarms.filter((alarm) => alarm.state !== "shelved"));
  return h("div", { id: "banner", tabindex: -1 },
    first && badge(first.priority, first.state),
    h("p", { class: "text", role: "status" }, first
      ? [
          h("strong", {}, machineLink(first.machine), `: ${first.message}.`), " ",
          h("span", { class: "quiet" }, first.raised && "Raised at ", when(first.raised), ` · ${stateText(first)}.`), " ", first.in_alarm && first.advice,
        ]
      : h("span", { class: "quiet" }, calm(plant))),
    others.length > 0 && h("a", { href: "#/alarms" }, `${others.length} more`),
    first && acknowledgeButton(first),
    first && taskOf(first).refusal());
}

export function alarmCounts(alarms) {
  const shelved = alarms.filter((alarm) => alarm.state === "shelved").length;
  return h("span", { id: "counts" },
    PRIORITIES.map((priority) => {
      const own = byUrgency(alarms.filter((alarm) => alarm.in_alarm && alarm.priority === priority));
      return h("span", {}, badge(priority, own[0]?.state ?? "normal"), `× ${own.length}`);
    }),
    h("span", { class: "quiet" }, `${shelved} shelved`));
}

// The sound of an unacknowledged alarm or a lost monitor. Higher priority has more and higher beeps.

import { shortcuts } from "../parts/actions.js";
import { h, redraw } from "../parts/dom.js";
import { session } from "../parts/requests.js";
import { keyOf, PRIORITIES } from "./alarms.js";

const TONES = {
  high: { hertz: 988, beeps: 3, everyS: 2 }, medium: { hertz: 740, beeps: 2, everyS: 5 }, low: { hertz: 523, beeps: 1, everyS: 15 },
};
const BEEP_S = 0.14, PAUSE_S = 0.08;
let audio = null, isWanted = localStorage.getItem("sound") !== "off", silenced = new Set(), last = {};

/** A browser plays nothing until someone has used the page. */
function wake() {
  audio ??= Object.assign(new AudioContext(), { onstatechange: redraw });
  audio.resume();
}
for (const type of ["click", "keyup"]) addEventListener(type, () => isWanted && wake());

function sound(priority) {
  const { hertz, beeps, everyS } = TONES[priority], now = audio.currentTime;
  if (last.priority === priority && now - last.at < everyS) return;
  last = { priority, at: now };
  const volume = new GainNode(audio, { gain: 0.35 });
  volume.connect(audio.destination);
  for (let i = 0; i < beeps; i++) {
    const beep = new OscillatorNode(audio, { type: "triangle", frequency: hertz }), start = now + i * (BEEP_S + PAUSE_S);
    beep.connect(volume);
    beep.start(start);
    beep.stop(start + BEEP_S);
  }
}

/**
 * Sounds the horn if it is due, and returns its buttons. Silence lasts until something new happens, and acknowledges
 * nothing.
 */
export function horn({ alarms, outage }) {
  const causes = alarms.filter((alarm) => alarm.state === "unacknowledged").map((alarm) => [`${keyOf(alarm)} ${alarm.trips}`, alarm.priority]);
  if (outage || session.isLocked) causes.push(["outage", "medium"]);
  silenced = new Set(causes.map(([key]) => key).filter((key) => silenced.has(key)));
  const priority = PRIORITIES.find((each) => causes.some(([key, own]) => own === each && !silenced.has(key)));
  if (isWanted && !audio) wake();
  const isOn = isWanted && audio.state === "running", isSounding = isOn && priority;
  if (isSounding) sound(priority);
  else last = {};

  const silence = () => (silenced = new Set(causes.map(([key]) => key)));
  const toggle = () => {
    isWanted = !isOn;
    localStorage.setItem("sound", isWanted ? "on" : "off");
  };
  shortcuts({ s: silence });
  return h("span", { id: "horn", class: "choices", tabindex: -1 },
    isSounding && h("button", { onclick: silence, "aria-keyshortcuts": "S" }, "Silence"),
    h("button", { onclick: toggle, class: isOn ? null : "main" }, isOn ? "Sound is on" : "Turn sound on"));
}

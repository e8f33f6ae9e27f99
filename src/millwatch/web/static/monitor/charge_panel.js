// A mill's speed and the angles of its charge, with the polar plot of vibration against angle.

import { h } from "../parts/dom.js";
import { facts, note, panel } from "../parts/widgets.js";

const RADIUS = 100;
const MARKS = [["toe", "Toe"], ["shoulder", "Shoulder"], ["impact", "Impact"]];

/** 0° is at the top, and the mill turns clockwise. */
function point(degrees, radius) {
  const angle = (degrees * Math.PI) / 180;
  return [radius * Math.sin(angle), -radius * Math.cos(angle)].map((value) => value.toFixed(1));
}

function spoke(degrees, radius, kind) {
  const [x2, y2] = point(degrees, radius);
  return h("line", { class: kind, x1: 0, y1: 0, x2, y2 });
}

function text(degrees, radius, words) {
  const [x, y] = point(degrees, radius);
  return h("text", { x, y, "text-anchor": "middle", "dominant-baseline": "middle" }, words);
}

function polar(charge, { vibration, strikes }) {
  const top = 1.15 * Math.max(1, ...vibration.map(([, amplitude]) => amplitude));
  const strengths = strikes.map(([, db]) => db), weakest = Math.min(...strengths);
  const range = Math.max(Math.max(...strengths) - weakest, 1);
  return h("svg", { class: "polar", viewBox: "-128 -120 256 240", role: "img", "aria-label": "Vibration against angle" },
    [0.5, 1].map((share) => h("circle", { class: "ring", r: share * RADIUS })),
    [0, 90, 180, 270].map((degrees) => [spoke(degrees, RADIUS, "ring"), text(degrees, degrees % 180 ? 115 : 110, `${degrees}°`)]),
    h("polygon", { points: vibration.map(([degrees, amplitude]) => point(degrees, (RADIUS * amplitude) / top)).join(" ") }),
    strikes.map(([degrees, db]) => {
      const share = (db - weakest) / range, [cx, cy] = point(degrees, RADIUS * (0.72 + 0.25 * share));
      return h("circle", { class: "strike", cx, cy, r: 1 + 2.5 * share ** 2 });
    }),
    MARKS.map(([name]) => charge[`${name}_deg`] !== null && spoke(charge[`${name}_deg`], RADIUS, `mark ${name}`)));
}

function angle(charge, name) {
  const degrees = charge[`${name}_deg`], spread = charge[`${name}_spread_deg`];
  if (degrees === null) return "–";
  return [h("i", { class: `key ${name}` }), `${degrees.toFixed(0)}°`, spread > 0 && ` ± ${spread.toFixed(1)}°`];
}

/** `details` is the machine's own answer. A machine whose rotation is not measured has no panel. */
export function chargePanel(details) {
  const charge = details?.rotation;
  if (!charge) return false;
  const title = "Speed and charge";
  if (charge.rpm === null) return panel({ title, id: "charge" }, note("No rotation is detected."));
  const critical = charge.critical_speed_pct ? [["Of critical speed", `${charge.critical_speed_pct.toFixed(1)} %`]] : [];
  return panel({ title, id: "charge" },
    h("div", { class: "charge" },
      details.polar?.vibration.length > 0 && polar(charge, details.polar),
      facts([
        ["Speed", `${charge.rpm.toFixed(2)} rpm`],
        ...critical,
        ...MARKS.map(([name, words]) => [words, angle(charge, name)]),
        ["Liner impacts", charge.liner_impacts === null ? "–" : `${charge.liner_impacts.toFixed(1)} a turn`],
      ])),
    note(charge.reference === "sound"
      ? "The speed is measured from the sound alone, so there are no angles. The plot starts at the loudest moment."
      : "The plot shows the last ten turns, with the mill turning clockwise. Each dot is a liner impact, and stronger ones lie further out."));
}

// What charts share. They are drawn in shares of their own box, so CSS alone decides their size.

import { h } from "./dom.js";
import { clock, day } from "./wording.js";

export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

/** From a value to its place, 0 to 100, along an axis. */
export const along = (from, to) => (value) => Number(clamp((100 * (value - from)) / (to - from), 0, 100).toFixed(3));

/** How far along its element, 0 to 1, a pointer event lies. */
export function shareOf(event) {
  const { left, width } = event.currentTarget.getBoundingClientRect();
  return clamp((event.clientX - left) / width, 0, 1);
}

/** An element's width in em, from its resize event. */
export const widthEm = ({ target }) => target.clientWidth / parseFloat(getComputedStyle(target).fontSize);

/** Paths in the coordinates of `along`, stretched over the box. */
export const stretched = (...paths) =>
  h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", class: "stretched" }, paths);

export const upright = (kind, x) => h("line", { class: kind, x1: `${x}%`, x2: `${x}%`, y2: "100%" });
export const level = (kind, y) => h("line", { class: kind, x2: "100%", y1: `${y}%`, y2: `${y}%` });
export const column = (kind, from, to) => h("rect", { class: kind, x: `${from}%`, width: `${to - from}%`, height: "100%" });
export const leftLabel = (y, text) => h("text", { dx: "-0.5em", y: `${y}%`, dy: "0.35em", "text-anchor": "end" }, text);
export const bottomLabel = (x, text) => h("text", { x: `${x}%`, y: "100%", dy: "1.3em", "text-anchor": "middle" }, text);

/** At most about `count` round values. */
export function ticks(low, high, count) {
  const rough = (high - low) / count, unit = 10 ** Math.floor(Math.log10(rough));
  return multiples(low, high, unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough));
}

function multiples(low, high, step) {
  const first = Math.ceil(low / step), count = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length: count }, (_, i) => Number(((first + i) * step).toPrecision(12)));
}

const DAY_S = 86400;
const TIME_STEPS_S = [1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200]
  .concat([1, 2, 7, 14, 30, 60, 120].map((days) => days * DAY_S));

/**
 * Returns pairs of a time and its label, for an axis `widthEm` wide. They are round on the local clock, also across a
 * change to summer time.
 */
export function timeTicks(from, to, widthEm) {
  const labelEm = (step) => (step < 60 ? 6 : 5); // A label with seconds is longer.
  const step = TIME_STEPS_S.find((each) => (labelEm(each) * (to - from)) / each <= widthEm) ?? to - from;
  const zoneS = (time) => 60 * new Date(1000 * time).getTimezoneOffset();
  return multiples(from - zoneS(from), to - zoneS(to), step)
    .map((local) => local + zoneS(local + zoneS(local)))
    .map((time) => [time, clock(time) === "00:00:00" ? day(time).slice(5) : clock(time).slice(0, step < 60 ? 8 : 5)]);
}

/** The ends of the normal band that lie inside the scale, which is `{ low, high, normal_low, normal_high }`. */
export const limits = (scale) =>
  [scale.normal_low, scale.normal_high].filter((limit) => limit !== null && limit > scale.low && limit < scale.high);

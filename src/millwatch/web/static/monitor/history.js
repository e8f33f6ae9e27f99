// The journal's trends, as points for the charts.

import { remembered } from "../parts/dom.js";
import { fetched, withQuery } from "../parts/requests.js";
import { capital, clock, duration, iso, number, percent, seconds, timeText, words } from "../parts/wording.js";
import { valueText } from "./face.js";

const NONE = [];

/** By machine, `count` steps that span `spanS` up to `end`. Without an end they follow the clock. */
export const fetchedTrends = ({ machine, spanS, end, count, everyS }) =>
  fetched(withQuery("trends", { machine, span_s: spanS, points: count, end: end && iso(end) }), { everyS });

/** Make one for each chart. A point is flagged with the worst state in it that an alarm watches. */
export function chartPoints() {
  const convert = remembered((points, alarmed) => points.map((point) => ({
    ...point, time: seconds(point.time), start: seconds(point.start), end: seconds(point.end),
    flag: JSON.parse(alarmed).includes(point.worst_state) ? words(point.worst_state) : null,
    mark: point.faulty ? "fault" : point.unfamiliar || point.degraded ? "doubt" : null,
  })));
  return (points, scale) => convert(points ?? NONE, JSON.stringify(scale.alarmed));
}

/** The longest pause that the line may cross: that between two windows, but not a gap in the signal. */
export const gapS = (machine, spanS, count) => 2 * Math.max(machine.window_s, spanS / count);

export function pointText(point, { scale, window_s: windowS }) {
  const isOne = point.windows === 1, lasting = (share) => (isOne ? "" : ` for ${duration(share * point.windows * windowS)}`);
  const time = point.end - point.start < 60 ? timeText(point.time) : `${timeText(point.start)} to ${clock(point.end)}`;
  const spread = point.low === point.high ? "" : ` (lowest ${number(point.low, scale)}, highest ${number(point.high, scale)})`;
  const states = Object.entries(point.states).sort((a, b) => b[1] - a[1]).map(([name, share]) => `${name}${lasting(share)}`);
  const doubts = [["Unfamiliar", point.unfamiliar], ["A sensor had failed", point.degraded], ["Sensor fault", point.faulty]];
  return [
    `${time}: ${point.mean === null ? "no value" : `${scale.name} ${valueText(point.mean, scale)}${spread}`}`,
    capital(states.join(", ")),
    ...doubts.map(([text, share]) => share && (isOne ? text : `${text} in ${percent(share)} of the time`)),
  ].filter(Boolean).map((sentence) => `${sentence}.`).join(" ");
}

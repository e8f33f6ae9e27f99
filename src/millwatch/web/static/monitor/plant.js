// The plant as every screen sees it: the monitor's status, and whether it can be believed.

import { fetched, session } from "../parts/requests.js";
import { clock, seconds } from "../parts/wording.js";

const POLL_S = 0.5, TIMEOUT_S = 5, HANG_S = 5, MODELS_S = 3;
const OFFLINE = { quality: "bad", condition: "offline", ne107: 1, state_confidence: null, reason: null };
const NOTHING = { plant: "millwatch", machines: [], alarms: [], problems: {} };
let last = null, lostAt = null, beat = {};

/** `outage` says why nothing on the page is up to date. In a review, `now` is the journal's end. */
export function watchPlant() {
  const { value, error } = fetched("status", { everyS: POLL_S, timeoutS: TIMEOUT_S }), status = value ?? NOTHING;
  const models = fetched("models", { everyS: MODELS_S }).value ?? {};
  // A hang is judged only when a new answer comes, so that waking from sleep is not mistaken for one.
  if (value && value !== last) {
    if (value.heartbeat !== beat.count) beat = { count: value.heartbeat, at: performance.now() };
    [last, beat.isHung] = [value, !value.review && performance.now() - beat.at > 1000 * HANG_S];
  }
  lostAt = error && error.status !== 401 ? (lostAt ?? Date.now() / 1000) : null;
  const outage = lostAt
    ? `No connection to the monitor since ${clock(lostAt)}. The alarms shown may be out of date.`
    : beat.isHung && !session.isLocked && "The analysis has stopped. Values and alarms are not being updated.";
  return {
    name: status.plant,
    isKnown: Boolean(value),
    isLive: Boolean(value) && !status.review,
    review: status.review,
    now: value && seconds(status.time),
    machines: status.machines.map((machine) => ({ ...machine, ...(error && !status.review && OFFLINE) })),
    alarms: session.isLocked ? [] : status.alarms,
    problems: session.isLocked ? [] : Object.values(status.problems),
    models,
    outage,
  };
}

export const machinePath = (name) => `machines/${encodeURIComponent(name)}`;

// What several screens show: a job's outcome, the command that does the same, and the way on.

import { h } from "../parts/dom.js";
import { address } from "../parts/place.js";
import { awaited, panel } from "../parts/widgets.js";

/** What the last job of some name had to say, unless another of that name is running. */
export function outcome(bench, name, cancelled) {
  const job = bench.job?.name === name ? null : bench.last[name];
  return job && [
    job.error && h("p", { class: "refusal", role: "alert" }, job.error),
    job.status === "cancelled" && h("p", { class: "quiet" }, cancelled),
    job.status !== "done" || name === "read" ? messages(job.messages.filter((each) => each.is_warning)) : null,
  ];
}

// A segment as messages list it. The clips from the operator's page are named by a number, and are no recordings.
const SEGMENT = /(?<=: | s, | s and )([^:]+?) from ([\d.]+) to ([\d.]+) s/g, CLIP = /(^|\/)\d{13}\.wav$/;
const segmentsIn = (text) => [...text.matchAll(SEGMENT)].filter(([, file]) => !CLIP.test(file));
const hearing = ([, file, start, end]) => address("label", "", { file, start, end });

/** The address at which to hear the first segment that some messages name, if they name any. */
export const firstToHear = (all) => all.flatMap(({ text }) => segmentsIn(text)).map(hearing)[0];

function linked(text) {
  let done = 0;
  const parts = segmentsIn(text).map((match) => {
    const before = text.slice(done, match.index);
    done = match.index + match[0].length;
    return [before, h("a", { href: hearing(match) }, match[0])];
  });
  return [...parts.flat(), text.slice(done)];
}

export const messages = (all) =>
  all.length > 0 && h("ul", { class: "messages" }, all.map(({ text, is_warning }) => h("li", { class: is_warning ? "warning" : null }, linked(text))));

export const folded = (title, ...children) => h("details", {}, h("summary", {}, title), h("div", { class: "column" }, children));

export const commands = (bench, ...lines) =>
  folded("The same on the command line", h("p", { class: "quiet small" }, `In the folder ${bench.folder}:`),
    lines.map((line) => h("code", {}, line)));

export const onward = (screen, text) => h("a", { class: "onward", href: `#/${screen}` }, `${text} ›`);

/** In place of a screen that needs explored recordings. */
export const notExplored = (bench) =>
  bench.found_version ? awaited({ error: bench.foundError })
    : panel({ title: bench.job ? "The recordings are being read" : "There are no recordings yet" },
      h("p", {}, bench.job ? "This screen fills in when that is done." : h("a", { href: "#/recordings" }, "Add some, or see why none was read.")));

/** A form's values, with null for an empty field. */
export const valuesOf = (form) => Object.fromEntries([...new FormData(form)].map(([name, text]) => [name, text.trim() || null]));

/** A point of the axis in words. With a clock, the axis counts seconds as the recordings' own clock showed them. */
export function placeText(found, atS) {
  const text = new Date(1000 * atS).toISOString();
  return found.has_clock ? `${text.slice(0, 10)} ${text.slice(11, 19)}` : `${Math.floor(atS / 3600)}:${text.slice(14, 19)}`;
}

// Step 2: what is in the recordings, and naming it.

import { Task } from "../parts/actions.js";
import { h } from "../parts/dom.js";
import { choose } from "../parts/place.js";
import { get, post, withQuery } from "../parts/requests.js";
import { downloadButton, note, panel, table } from "../parts/widgets.js";
import { capital, counted, duration, percent } from "../parts/wording.js";
import { askLabel } from "./label_form.js";
import { hear, listener } from "./listener.js";
import { folded, notExplored, onward, placeText } from "./pieces.js";
import { timeline } from "./timeline.js";

const GROUPS_SHOWN = 4, SAME_RUNNING_DB = 6;

export function labelScreen() {
  const overTime = timeline(), listening = listener(), undoing = new Task(), other = new Task();

  function play(segment, what, channel) {
    hear(segment, what);
    if (channel) choose({ channel });
    listening.playNext();
    document.getElementById("listener").scrollIntoView({ block: "nearest" });
  }

  function item(found, row, kind) {
    const { label, named, named_share: share } = row, isState = kind === "state";
    const channel = 1 + found.channel_names.findIndex((name) => row.description.endsWith(` on ${name}`));
    const title = isState ? `Label all of ${label}` : `Label ${counted(row.n_events, "event")} of ${label}`;
    return h("li", { key: label, "aria-label": label },
      h("div", {},
        h("strong", {}, label), ` ${isState ? `${percent(row.share)} of the time` : counted(row.n_events, "event")} `,
        named && h("span", { class: "tag named" }, share < 0.9 ? `${percent(share)} ${named}` : named),
        note(capital(row.description))),
      h("div", { class: "choices" },
        h("button", { type: "button", onclick: () => play(row, isState ? { state: label } : { group: label, number: 0 }, channel) }, "Listen"),
        h("button", { type: "button", class: named ? null : "main", onclick: () => askLabel(found, title, { kind, name: label }, named) }, "Label")));
  }

  /** Different days of the same running often come out as several states. A stop is far quieter, and is not offered. */
  function labelTheRest(found) {
    const unnamed = found.states.filter((state) => !state.named);
    const alike = unnamed.filter((state) => Math.abs(state.louder_db - unnamed[0].louder_db) <= SAME_RUNNING_DB);
    const names = alike.map((state) => state.label), name = names.join(", ");
    const onclick = () => askLabel(found, `Label ${counted(names.length, "state")} at once`, { kind: "state", name, names });
    return names.length > 1 && h("div", { class: "row" },
      h("button", { type: "button", onclick }, `Give ${name} one label`),
      note("They are about equally loud, so they may be the same running on different days. Listen to each first."));
  }

  function undo({ number, what, label, level }) {
    return [
      h("span", { class: "quiet small" }, `Last: ${what}, ${label ?? (level === null ? "left out" : `level ${level}`)}`),
      undoing.button("Undo", () => undoing.run(() => post("undo", { number }), "Not undone.")),
    ];
  }

  function trouble(found) {
    const spell = (row) => [placeText(found, row.at_s), duration(row.duration_s)];
    const cut = (rows, count) => count > rows.length && note(`The first ${rows.length} are shown.`);
    return [
      found.n_faults > 0 && folded(counted(found.n_faults, "sensor fault"),
        table(["Fault", "From", "For"], found.faults.map((row) => ({ cells: [`${row.sensor} is ${row.fault}`, ...spell(row)] }))), cut(found.faults, found.n_faults),
        note("If the recorder pauses between files, a fault at the end of a file is counted up to the start of the next.")),
      found.n_gaps > 0 && folded(counted(found.n_gaps, "gap"), table(["From", "For"], found.gaps.map((row) => ({ cells: spell(row) }))), cut(found.gaps, found.n_gaps)),
    ];
  }

  return (bench) => {
    const { found } = bench;
    if (!found) return notExplored(bench);
    const groups = found.event_groups.map((row) => item(found, row, "events")), heard = listening.view(bench);
    const listen = (atS) => other.run(async () => play(await get(withQuery("place", { at_s: atS }))));
    const label = (from, to) => askLabel(found, `Label ${duration(to - from)} from ${placeText(found, from)}`, { kind: "span", name: `${duration(to - from)} from ${placeText(found, from)}`, from_s: from, to_s: to });
    return h("div", { class: "column" },
      h("section", { class: "panel" }, overTime({ bench, heardS: listening.heardS, listen, label })),
      h("div", { class: "pair" },
        panel({ title: "Listen to each, and label what you recognise", tools: found.last_step && undo(found.last_step), id: "found" },
          undoing.refusal(),
          bench.settings.tag ? note(`The historian's tag ${bench.settings.tag} gives the levels, so you need not label the states.`)
            : note("For a mill whose fill or weight is in the historian, skip this step and ", h("a", { href: "#/train" }, "add the export"), "."),
          h("ul", { class: "found" }, found.states.map((row) => item(found, row, "state")), groups.slice(0, GROUPS_SHOWN)),
          labelTheRest(found),
          groups.length > GROUPS_SHOWN && folded(`Events that stand out less (${counted(groups.length - GROUPS_SHOWN, "group")})`, h("ul", { class: "found" }, groups.slice(GROUPS_SHOWN))),
          trouble(found),
          !bench.settings.tag && note("Training uses only what you have labelled."),
          h("div", { class: "row" }, onward("train", "Next: train"),
            downloadButton(other, "Save the report", "download?name=found.html", "found.html")),
          other.refusal()),
        heard));
  };
}

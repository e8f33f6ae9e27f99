// Step 1: what was read, what is still to be said of it, and adding more.

import { Task } from "../parts/actions.js";
import { h } from "../parts/dom.js";
import { post } from "../parts/requests.js";
import { facts, field, note, panel, select, table } from "../parts/widgets.js";
import { counted, duration } from "../parts/wording.js";
import { commands, folded, onward, outcome, placeText, valuesOf } from "./pieces.js";
import { dropZone } from "./uploads.js";

const ORDERS = [["As the names show", ""], ["Day, month, year", "dmy"], ["Month, day, year", "mdy"], ["Year, month, day", "ymd"]];
const ZONES = ["UTC", ...Intl.supportedValuesOf("timeZone")].map((zone) => h("option", { value: zone }));

const channelsOf = ({ n_channels: count, channel_names: names }) => count && (names ? names.join(", ") : counted(count, "channel"));

function kinds({ kinds: all, n_asked: nAsked, n_files: nFiles }) {
  return [
    table(["Files like", "Format", "Rate", "Channels", "Start time"], all.map((kind) => ({
      cells: [
        [kind.file, all.length > 1 && h("span", { class: "quiet" }, ` (${kind.n_files} of ${nAsked})`)], kind.format,
        kind.rate_hz ? `${kind.rate_hz.toLocaleString("en")} Hz` : kind.needs_rate && "no rate", channelsOf(kind),
        !kind.problem && (kind.time_source ? `time from ${kind.time_source}` : "no start time"),
      ],
    }))),
    nAsked < nFiles && note(`This table is based on ${nAsked} of the files.`),
    all.filter((kind) => kind.problem && !kind.needs_rate).slice(0, 3).map((kind) => h("p", { class: "refusal" }, `${kind.file}: ${kind.problem}`)),
  ];
}

function totals(found) {
  const [from] = found.span_s, to = found.last_s;
  return [
    facts([
      ["Read", `${counted(found.n_recordings, "recording")}, with ${duration(found.duration_s)} of signal`],
      ["Time", found.has_clock ? `${placeText(found, from)} to ${placeText(found, to)}` : "Not every recording has a start time"],
      ["Found", [counted(found.states.length, "state"), counted(found.n_events_found, "odd event"), counted(found.n_faults, "sensor fault"), counted(found.n_gaps, "gap")].join(", ")],
    ]),
    found.n_failures > 0 && folded(`Left out: ${counted(found.n_failures, "file")}`, h("ul", { class: "messages" }, found.failures.map((text) => h("li", {}, text)))),
  ];
}

export function recordingsScreen() {
  const settling = new Task(), starting = new Task();
  const start = (text, path, values = {}) => starting.button(text, () => starting.run(() => post(path, values), "Not started."));

  function settings({ survey, settings: given }) {
    const needsRate = survey.kinds.some((kind) => kind.needs_rate);
    const onsubmit = (event) => {
      event.preventDefault();
      settling.run(() => post("settings", { changes: valuesOf(event.target) }), "Not changed.");
    };
    return panel({ title: "How to read the files" },
      needsRate && h("p", { class: "question" }, "Some files do not state their sample rate. Enter it, from the recorder's settings."),
      survey.needs_date_order && h("p", { class: "question" }, "The day and the month in the files' names could be swapped. Choose their order."),
      h("form", { onsubmit },
        h("div", { class: "fields" },
          field("Sample rate (Hz)", { name: "rate_hz", inputmode: "decimal", size: 14, value: given.rate_hz, placeholder: "as the files state" }),
          field("Channels", { name: "channels", size: 14, value: given.channels, placeholder: "all, or 1, 3" }),
          field("Time zone", { name: "timezone", size: 16, value: given.timezone, list: "zones", placeholder: "as the files state" }),
          select("Order of dates", ORDERS, { name: "date_order", value: given.date_order ?? "" }),
          h("button", { class: needsRate ? "main" : null, "aria-disabled": settling.isBusy }, "Apply")),
        h("datalist", { id: "zones" }, ZONES), settling.refusal()),
      note("Leave out channels that carry neither vibration nor sound, such as a temperature. The time zone is needed to match a historian's export, and for the monitor to tell new files from old ones."));
  }

  return (bench) => {
    const { survey, found, job } = bench, hasFiles = survey?.n_files > 0, isEmpty = survey && !hasFiles && !job;
    const how = { limit: bench.max_upload_bytes, then: () => post("read", {}) };
    return h("div", { class: "column narrow" },
      panel({
        title: hasFiles ? `${counted(survey.n_files, "file")} in the folder` : isEmpty ? "Start with one machine's recordings" : "Looking at the folder",
        tools: !job && start("Read the folder again", "read"),
      },
      hasFiles && kinds(survey), found && totals(found), outcome(bench, "read", "Reading was cancelled."), outcome(bench, "demo", "The simulation was cancelled."),
      starting.refusal(),
      dropZone(`Drop recordings or folders here, up to ${bench.max_upload_bytes / 2 ** 30} GB a file. They are copied into ${bench.folder}.`, "Choose files", how),
      found && onward("label", "Next: see what is in them"), found && commands(bench, survey.command)),
      isEmpty && panel({ title: "No recordings yet?" },
        h("p", {}, "Try the workbench on three simulated days. They show how the software works, but not how well it will do in your plant."),
        h("div", { class: "row" }, start("Simulate a crusher", "demo", { machine: "crusher" }), start("Simulate a mill", "demo", { machine: "mill" }))),
      hasFiles && settings(bench));
  };
}

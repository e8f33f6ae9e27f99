// Step 3: what to learn from, and each attempt's verdict beside the earlier ones.

import { Task } from "../parts/actions.js";
import { ask } from "../parts/dialog.js";
import { h } from "../parts/dom.js";
import { address } from "../parts/place.js";
import { Failure, fetched, post, withQuery } from "../parts/requests.js";
import { downloadButton, facts, field, note, panel, select } from "../parts/widgets.js";
import { counted, duration, timeText } from "../parts/wording.js";
import { ROLES } from "./label_form.js";
import { commands, firstToHear, folded, messages, notExplored, onward, outcome, valuesOf } from "./pieces.js";
import { dropZone } from "./uploads.js";

const TONES = { good: "✓ Good", warn: "! Look closely", bad: "✕ Not good enough" };
const ADVICE = "What to record next";

const point = ([heading, text]) => h("div", {}, h("strong", {}, heading),
  heading === ADVICE ? h("ul", {}, text.map((line) => h("li", {}, line))) : [text].flat().map((line) => h("p", {}, line)));

function operatorLabels({ settings }, settle) {
  const count = fetched("labelled", { everyS: 3 }).value?.n_events;
  return count > 0 && h("label", { class: "row" },
    h("input", { type: "checkbox", checked: settings.uses_events, onchange: ({ target }) => settle({ uses_events: target.checked }) }),
    `Also use the ${counted(count, "event")} that you labelled on the operator's page`);
}

function recalibrate(bench, attempt) {
  const files = bench.found?.latest_files ?? [];
  return ask({
    title: `Recalibrate model ${attempt.number}`, buttons: { Recalibrate: "go" }, failed: "Not started.",
    body: [
      h("p", {}, "Choose about a minute of running just before a crash stop, and enter the fill that was measured in it. The result is a new model."),
      field("Recording", { name: "file", list: "files", required: true, placeholder: "its name in the folder" }),
      h("datalist", { id: "files" }, files.map((value) => h("option", { value }))),
      field("Measured fill", { name: "level", inputmode: "decimal", required: true }),
      note("If the recording is not in the folder yet, add it under Recordings first."),
    ],
    submit: ({ file, level }) => post("recalibrate", { attempt: attempt.number, file, level: level.replace(",", ".") }),
  });
}

function attemptPanel(bench, attempt, task) {
  const { number } = attempt, { monitor } = bench, file = (name) => `download?name=attempts/${number}/${name}`;
  const isInUse = monitor.is_running && monitor.attempt === number, warnings = attempt.messages.filter((each) => each.is_warning);
  const isBad = attempt.tone === "bad", isUrgent = ([heading]) => isBad && heading === ADVICE, doubted = firstToHear(warnings);
  return panel({
    key: number, class: `attempt ${attempt.tone}`, title: `Model ${number}`, "aria-label": `Model ${number}`,
    tools: [isInUse && h("span", { class: "tag named" }, "In use"), TONES[attempt.tone] && h("span", { class: "tag" }, TONES[attempt.tone])],
  },
  note(`${attempt.title} · ${timeText(attempt.time)}`),
  h("p", { class: "verdict" }, attempt.verdict),
  attempt.tiles && h("div", { class: "tiles" }, attempt.tiles.map(([name, value, remark]) =>
    h("div", {}, note(name), h("div", { class: "big" }, value), note(remark)))),
  facts([["Knows", [...(attempt.has_levels ? ["the level"] : []), ...attempt.labels].join(", ")], ["Alarms on", attempt.alarms.join(", ") || "nothing about the feed or the load"]]),
  messages(warnings), attempt.points?.filter(isUrgent).map(point),
  (attempt.points || attempt.messages.length > warnings.length) && folded("More about it",
    attempt.points?.filter((each) => !isUrgent(each)).map(point),
    messages(attempt.messages.filter((each) => !each.is_warning))),
  commands(bench, ...attempt.commands),
  h("div", { class: "row" },
    isBad && (doubted ? h("a", { class: "onward", href: doubted }, "Check the labels ›") : onward("recordings", "Add recordings")),
    h("a", { class: isBad ? "button" : "onward", href: address("monitor", "", { attempt: number }) }, isBad ? "Monitor with it anyway" : "Monitor with it ›"),
    attempt.has_report && downloadButton(task, "Save the report", file("report.html"), `model-${number}.html`),
    downloadButton(task, "Save the model", file("model.mw"), `model-${number}.mw`),
    attempt.has_levels && h("button", { type: "button", onclick: () => recalibrate(bench, attempt) }, "Recalibrate")));
}

export function trainScreen() {
  const settling = new Task(), training = new Task(), saving = new Task();
  const settle = (changes) => settling.run(() => post("settings", { changes }), "Not changed.");

  function historian(bench) {
    const { settings, survey } = bench, name = settings.historian;
    const tags = name && fetched(withQuery("tags", { name }), { timeoutS: 120 });
    const onChange = (key) => ({ value: settings[key] ?? "", onchange: ({ target }) => settle({ [key]: target.value || null }) });
    const how = { limit: bench.max_upload_bytes, isExport: true, isOne: true, then: ([added]) => settle({ historian: added }) };
    return [
      h("h3", {}, "A historian's export, for a mill"),
      !name && dropZone("If the historian has the mill's fill or weight, drop its export here. The recordings then need no labels.", "Choose the export", how),
      (name || survey.tables.length > 0) && h("div", { class: "fields" },
        select(name ? "Export" : "Or one in the folder", [["None", ""], ...survey.tables.map((each) => [each, each])], onChange("historian")),
        name && select("Tag to learn", [["Choose…", ""], ...(tags.value ?? []).map((tag) => [tag, tag])], onChange("tag"))),
      tags?.error && h("p", { class: "refusal" }, tags.error.message),
      settling.refusal(),
    ];
  }

  function levels({ settings }) {
    const [low = "", high = ""] = settings.bounds?.split(",") ?? [];
    const bound = (text, name, value) => field(text, { name, value, inputmode: "decimal", size: 12 });
    return [
      h("div", { class: "fields" }, bound("Underload below", "low", low), bound("Overload above", "high", high)),
      note("Give both bounds in the level's own unit. Without them, the monitor shows the level but raises no load alarm."),
      settings.historian && folded("If the mill stops, or the clocks differ",
        h("div", { class: "fields" },
          field("The mill runs when", { name: "running", value: settings.running, placeholder: "such as POWER>500" }),
          field("Historian's clock is ahead by", { name: "lag", value: settings.lag, placeholder: "such as 1h" }),
          field("Historian's time zone", { name: "historian_timezone", value: settings.historian_timezone, placeholder: "that of the recordings" }))),
    ];
  }

  const windowAndTacho = ({ settings }) => folded("The window, and a mill's tacho",
    h("div", { class: "fields" },
      field("Window (s)", { name: "window_s", type: "number", min: 0, step: "any", value: settings.window_s, placeholder: "1, or a turn" }),
      field("Tacho channel", { name: "tacho", value: settings.tacho, placeholder: "none" })),
    note("The model gives one answer for each window. On a mill, a window should span a whole turn, which takes about 4 s at a diameter of 5 m."));

  async function train(form) {
    const { low, high, ...others } = valuesOf(form);
    const bounds = [low, high].map((text) => text?.replace(",", ".")).filter(Boolean);
    if (bounds.length && !(Number(bounds[0]) < Number(bounds[1]))) throw new Failure("Enter both bounds as numbers, the lower one first, or neither.");
    await post("settings", { changes: { ...others, bounds: bounds.join() } });
    await post("train", {});
  }

  return (bench) => {
    const { found, settings, attempts } = bench;
    if (!found && !attempts.length) return notExplored(bench);
    const onsubmit = (event) => {
      event.preventDefault();
      training.run(() => train(event.target), "Not started.");
    };
    return h("div", { class: "column" },
      found && panel({ title: "What to learn from", class: "narrow" },
        h("h3", {}, "Your labels"),
        found.labels.length ? facts(found.labels.map((each) => [each.label, [duration(each.duration_s), ROLES[each.role]].filter(Boolean).join(" · ")]))
          : settings.historian ? h("p", { class: "quiet" }, "There are none, and with the export you need none.")
          : h("p", { class: "quiet" }, "None yet. ", h("a", { href: "#/label" }, "Label the states and events.")),
        operatorLabels(bench, settle), historian(bench),
        h("form", { onsubmit },
          (settings.historian || found.labels.some((each) => each.has_level)) && levels(bench),
          windowAndTacho(bench),
          h("div", { class: "row" }, h("button", { class: "main", "aria-disabled": training.isBusy || Boolean(bench.job) }, "Train and score"),
            note("The model is scored on recordings that it was not trained on. Earlier models are kept."))),
        training.refusal(), outcome(bench, "train", "Training was cancelled.")),
      outcome(bench, "recalibrate", "Recalibrating was cancelled."), saving.refusal(),
      h("div", { class: "attempts" }, attempts.map((attempt) => attemptPanel(bench, attempt, saving))));
  };
}

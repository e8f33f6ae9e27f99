// Step 4: starting a monitor with one of the models, and what it says.

import { face } from "../monitor/face.js";
import { Task } from "../parts/actions.js";
import { h } from "../parts/dom.js";
import { place } from "../parts/place.js";
import { post } from "../parts/requests.js";
import { choices, field, note, panel, select } from "../parts/widgets.js";
import { timeText, words } from "../parts/wording.js";
import { commands, folded, valuesOf } from "./pieces.js";
import { dropZone } from "./uploads.js";

const KINDS = [["Watch a folder", "folder"], ["Try it on a recording", "trial"]];
const ALARMING = ["foreign", "overload", "underload"];

function alarm({ alarm: name, priority, raised, advice, in_alarm: isOn }) {
  return h("li", { key: name, class: `alarm ${priority}` },
    h("strong", {}, words(name)), raised && ` was last raised at ${timeText(raised)}${isOn ? "" : ", and has cleared"}. `, h("span", { class: "quiet" }, advice));
}

export function monitorScreen() {
  const starting = new Task(), stopping = new Task();
  let kind = null, dropped = [];

  function offerTrial() {
    kind = "trial";
    document.querySelector("#source button.main").focus();
  }

  function running(bench) {
    const { monitor } = bench, status = !bench.isLost && monitor.status, [machine] = status?.machines ?? [];
    const isLocal = ["127.0.0.1", "localhost", "[::1]"].includes(location.hostname);
    return panel({
      id: "running", title: `${monitor.name}: model ${monitor.attempt} ${monitor.is_trial ? "on" : "watches"} ${monitor.source === "." ? "this folder" : monitor.source}`,
      tools: stopping.button("Stop", () => stopping.run(() => post("stop", {}), "Not stopped.")),
    },
    stopping.refusal(),
    machine ? face(machine) : h("p", { class: "quiet" }, monitor.url || bench.isLost ? "The monitor does not answer." : "Starting…"),
    machine?.condition === "backlog" && h("div", { class: "row question" },
      "Only a recording made just now gives a value here. An older one can be played as if it were live.",
      h("button", { type: "button", onclick: offerTrial }, "Choose one to play")),
    machine && [machine.problem, ...Object.values(status.problems)].map((text) => text && h("p", { class: "refusal" }, text)),
    machine && (status.alarms.length ? h("ul", { class: "alarms", role: "alert" }, status.alarms.map(alarm)) : machine.quality !== "bad" && note("No alarm.")),
    machine?.condition === "starting" && !monitor.is_trial && h("p", {}, `It is waiting for a recording in ${bench.folder}${monitor.source === "." ? "" : `/${monitor.source}`}.`),
    monitor.url && (isLocal ? h("a", { class: "onward", href: monitor.url, target: "_blank", rel: "noreferrer" }, "Open the operator's page ›")
      : note(`On the workbench's computer, the operator's page is at ${monitor.url}`)),
    !monitor.is_trial && dropZone("Have the recorder save its files into that folder. You can also drop a fresh one here.", "Choose a recording",
      { limit: bench.max_upload_bytes, into: monitor.source === "." ? "" : `${monitor.source}/`, then: (names) => (dropped = names) }),
    note("This monitor stops when the workbench does, and one that watches a folder starts again with it. To run it permanently, set up its plant file as a service."),
    commands(bench, monitor.command), folded("Its last messages", monitor.lines.map((line) => h("code", {}, line))));
  }

  function form(bench) {
    const { monitor, attempts, found, survey } = bench, chosen = kind ?? (monitor.is_trial ?? survey?.simulated ? "trial" : "folder");
    const examples = new Map((found?.labels ?? []).filter(({ role }) => ALARMING.includes(role)).map(({ file, label }) => [file, label]));
    const files = [...new Set([...dropped, ...examples.keys(), ...(found?.latest_files ?? [])])]
      .map((file) => [examples.has(file) ? `${file} (has ${examples.get(file)})` : file, file]);
    const onsubmit = (event) => {
      event.preventDefault();
      const values = valuesOf(event.target);
      starting.run(() => post("monitor", { ...values, period_s: values.period_s ?? 0 }), "Not started.");
    };
    return panel({ id: "source", title: monitor.is_running ? "Change the model or the source" : "Start monitoring" },
      !monitor.is_running && monitor.lines.length > 0 && h("p", { class: "refusal", role: "alert" }, `The monitor has ended. ${monitor.lines.at(-1)}`),
      choices("Source", KINDS, chosen, (value) => (kind = value)),
      h("form", { onsubmit },
        h("div", { class: "fields" },
          select("Model", attempts.map(({ number }) => [`Model ${number}`, number]), { name: "attempt", value: place().choices.attempt ?? attempts[0].number }),
          field("The machine's name", { name: "name", required: true, maxlength: 64, size: 14, value: monitor.name ?? "Machine 1" }),
          chosen === "folder"
            ? field("Folder, inside this one", { key: "folder", name: "source", required: true, list: "folders", value: monitor.is_trial === false ? monitor.source : "incoming" })
            : select("Recording", files, { key: "trial", name: "source", value: monitor.is_trial ? monitor.source : files[0]?.[1] }),
          chosen === "folder" && field("Seconds between files", {
            name: "period_s", type: "number", min: 0, step: "any", value: monitor.period_s || "", placeholder: "≤ 60",
          }),
          h("button", { class: "main", "aria-disabled": starting.isBusy }, monitor.is_running ? "Restart" : "Start")),
        h("datalist", { id: "folders" }, [".", ...(survey?.folders ?? [])].map((value) => h("option", { value }))),
        note(chosen === "folder" ? "The folder is made if it is missing, and a dot means this folder itself. "
          + "Enter the seconds between files only if they come less than once a minute. The monitor then waits one and a half times as long before it raises the alarm Stale."
          : "It is played as if it were live. A recording that the model was trained on shows how the monitor works, but not how accurate the model is."),
        chosen === "trial" && monitor.is_running && !monitor.is_trial && note("The folder is then no longer watched, until you start that again."),
        starting.refusal()));
  }

  return (bench) => bench.attempts.length
    ? h("div", { class: "column narrow" }, bench.monitor.is_running && running(bench), form(bench))
    : panel({ title: "There is no model yet", class: "narrow" }, h("p", {}, h("a", { href: "#/train" }, "Train one first.")));
}

// The events, to go through one by one.

import { shortcuts, Task } from "../parts/actions.js";
import { ask } from "../parts/dialog.js";
import { h } from "../parts/dom.js";
import { choose, place } from "../parts/place.js";
import { download, fetched, withQuery } from "../parts/requests.js";
import { awaited, downloadButton, note, panel, select } from "../parts/widgets.js";
import { counted, when, words } from "../parts/wording.js";
import { eventPanel } from "./event_panel.js";
import { labelText } from "./label_form.js";
import { Listing } from "./listing.js";

const LABELLED = ["Label", "labelled", [["Not labelled", "false"], ["Labelled", "true"]]];
const FRESH_S = 1;

/** A model is for one machine, so a download for training is too. */
async function exportForTraining(task, groups, chosen) {
  const counts = new Map();
  for (const { machine, labelled } of groups) if (labelled) counts.set(machine, (counts.get(machine) ?? 0) + labelled);
  const save = ({ machine }) => download(withQuery("export/training.zip", { machine }), "training.zip");
  if (chosen || counts.size < 2) return task.run(() => save({ machine: chosen }), "Not downloaded.");
  const options = [...counts].map(([machine, count]) => [`${machine} (${counted(count, "labelled event")})`, machine]);
  return ask({
    title: "Export for training",
    body: [h("p", {}, "Each machine has a model of its own."), select("Machine", options, { name: "machine", value: options[0][1] })],
    buttons: { Export: "" }, submit: save, failed: "Not downloaded.",
  });
}

export function eventsScreen() {
  const list = new Listing("events", "events", ["labelled"]), detail = eventPanel(), saving = new Task(), known = new Map();
  let revealed = null, landsOn = 0;

  /** Answers may arrive out of order, so the higher revision wins. */
  function learn(event) {
    if (event.revision >= (known.get(event.id)?.revision ?? 0)) known.set(event.id, event);
  }

  /**
   * The address names an event, or the alarm change that raised it. If it names neither, the first or last event of
   * the page opens.
   */
  function pickedId(rows) {
    const { name, choices } = place(), raised = name && fetched(`alarms/${encodeURIComponent(name)}/event`);
    if (raised?.value) choose({ event: raised.value.id }, "");
    else if (!raised && !choices.event && rows.length) choose({ event: rows.at(landsOn).id });
    return { id: Number(choices.event) || null, answer: raised };
  }

  function move(id, by) {
    const rows = list.rows ?? [], next = by > 0 ? rows.find((row) => row.id < id) : rows.findLast((row) => row.id > id);
    if (next) return () => choose({ event: next.id });
    return (by > 0 ? list.hasOlder : list.choices.before) && (() => {
      landsOn = by > 0 ? 0 : -1;
      list[by > 0 ? "older" : "newer"]();
      choose({ event: null });
    });
  }

  function row(event, isPicked, isTabStop) {
    const drawn = (button) => {
      if (!isPicked || revealed === event.id) return;
      revealed = event.id;
      const box = button.closest("ul"), above = button.offsetTop - box.scrollTop;
      if (above < 0 || above + button.offsetHeight > box.clientHeight) box.scrollTop = button.offsetTop - box.clientHeight / 2;
      if (box.contains(document.activeElement)) button.focus({ preventScroll: true });
    };
    const onclick = () => {
      choose({ event: event.id }, "");
      document.getElementById("event").scrollIntoView({ block: "nearest" });
    };
    return h("li", { key: event.id },
      h("button", { onclick, drawn, tabindex: isTabStop ? 0 : -1, "aria-current": isPicked },
        when(event.time), h("span", {}, `${words(event.alarm)} on ${event.machine}`), h("strong", {}, labelText(event))));
  }

  return (plant) => {
    list.load();
    const rows = list.rows ?? [], { id, answer } = pickedId(rows), { machine } = list.choices;
    const ids = [...new Set([...rows.map((each) => each.id), id])].filter(Boolean);
    const fresh = ids.length > 0 && fetched(withQuery("events", { ids, limit: 1000 }), { everyS: FRESH_S });
    [...rows.filter((each) => !known.has(each.id)), ...(fresh.value ?? [])].forEach(learn);
    const event = known.get(id), [previous, next] = [-1, 1].map((by) => event && move(id, by));
    shortcuts({ n: next, p: previous });
    const onkeydown = (press) => {
      if (!["ArrowDown", "ArrowUp"].includes(press.key)) return;
      press.preventDefault();
      ((press.key === "ArrowDown" ? next : previous) || (() => {}))();
    };
    const mine = list.groups.filter((group) => !machine || group.machine === machine);
    const sum = (name) => mine.reduce((total, group) => total + group[name], 0);
    const stop = rows.some((each) => each.id === id) ? id : rows[0]?.id;
    const tools = [
      saving.button("Export for training", () => exportForTraining(saving, list.groups, machine)),
      downloadButton(saving, "CSV", withQuery("export/events.csv", { machine }), "events.csv"),
    ];
    return h("div", { class: "event-screen" },
      h("div", { id: "event", tabindex: -1 },
        event ? detail(event, plant.models[event.machine], { previous, next, learn })
          : panel({ title: "Event" }, answer ? awaited(answer) : !id ? note("Choose an event from the list.") : fresh.value ? note("There is no such event.") : awaited(fresh))),
      panel({ title: ["Events ", h("span", { class: "quiet small" }, `${sum("labelled")} of ${sum("total")} labelled`)], tools, id: "events" },
        saving.refusal(), list.filterFields([LABELLED], { event: null }), list.pager("event"),
        !list.rows ? awaited(list.answer)
          : rows.length ? h("ul", { onkeydown }, rows.map((each) => row(known.get(each.id), each.id === id, each.id === stop)))
          : h("p", { class: "quiet" }, list.isFiltered ? "Nothing matches." : "There are no events yet.")));
  };
}

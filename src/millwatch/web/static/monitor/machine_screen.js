// One machine: its state, its trend, what its sensors hear, its alarms and its model.

import { Task } from "../parts/actions.js";
import { clamp } from "../parts/axes.js";
import { h } from "../parts/dom.js";
import { gauge } from "../parts/gauge.js";
import { address, choose, place } from "../parts/place.js";
import { fetched, withQuery } from "../parts/requests.js";
import { spectrogram } from "../parts/spectrogram.js";
import { explorableTrend } from "../parts/trend.js";
import { awaited, choices, downloadButton, facts, note, panel, table } from "../parts/widgets.js";
import { capital, counted, percent, short, when, words } from "../parts/wording.js";
import { alarmList } from "./alarms.js";
import { chargePanel } from "./charge_panel.js";
import { face, tags } from "./face.js";
import { chartPoints, fetchedTrends, gapS, pointText } from "./history.js";
import { machinePath } from "./plant.js";

const DAY_S = 86400, POINTS = 400;
const SPANS = [
  ["2 min", 120], ["10 min", 600], ["1 h", 3600], ["8 h", 28800], ["24 h", DAY_S], ["7 d", 7 * DAY_S], ["30 d", 30 * DAY_S],
  ["1 y", 366 * DAY_S],
];
const NE107 = ["Normal", "Failure", "Function check", "Out of specification", "Maintenance required"];

function statePanel(machine, plant) {
  const { machine: name } = machine;
  return panel({ title: name, heading: "h1", tools: tags(machine, plant), id: "state" },
    plant.isLive && face(machine),
    facts([
      ["Status (NE 107)", NE107[machine.ne107]],
      ["Last reading", when(machine.time) ?? "None"],
      plant.isLive && ["Confidence", machine.state_confidence === null ? "–" : percent(machine.state_confidence)],
      plant.isLive && ["Recently unfamiliar", `${percent(machine.unfamiliar_share)} of the time`],
      ["Reason", machine.condition === "starting" ? "The model in use has not given its first reading yet" : machine.reason && capital(machine.reason)],
      ["Problem", machine.problem],
    ].filter(Boolean)),
    h("p", { class: "row" },
      h("a", { href: address("events", "", { machine: name }) }, "Its events"), "·",
      h("a", { href: address("alarms", "", { machine: name }) }, "Its alarm history")));
}

function trendPanel() {
  const chart = explorableTrend(), points = chartPoints(), saving = new Task();
  let last;
  return (machine, { now, isLive }) => {
    const { machine: name, scale } = machine, chosen = place().choices;
    const spanS = clamp(Number(chosen.span) || 600, 1, SPANS.at(-1)[1]), end = Number(chosen.end) > spanS ? Math.min(chosen.end, now) : null;
    const everyS = end || !isLive ? null : clamp(spanS / POINTS / 2, 1, 60), to = end ?? now;
    const answer = fetchedTrends({ machine: name, spanS, end: isLive ? end : to, count: POINTS, everyS });
    // While another range loads, the last points stay at their own times. If it fails, they go.
    last = answer.isLoading ? last : answer.value?.[name];
    const show = (from, until) => choose({ span: Math.round(until - from), end: until < now - 1 ? Math.round(until) : null });
    const isEmpty = last?.length === 0 && !answer.isLoading;
    const tools = [
      choices("Span", SPANS, end ? null : spanS, (span) => choose({ span, end: null })),
      end && h("button", { class: "main", onclick: () => choose({ end: null }) }, isLive ? "Back to now" : "To the end"),
    ];
    return panel({ title: capital(scale.name) + (scale.unit && ` (${scale.unit})`), tools, id: "trend" },
      chart({
        points: points(last, scale), scale, from: to - spanS, to, gapS: gapS(machine, spanS, POINTS), show,
        describe: (point) => pointText(point, machine),
        notice: answer.error?.message ?? (answer.isLoading ? "Loading…" : isEmpty && "No readings in this time."),
      }),
      h("div", { class: "head" },
        h("p", { class: "legend quiet small" },
          [["mean", "Mean"], ["range", "Lowest to highest"], ["doubtful", "Doubtful"], ["faulty", "Sensor fault"]]
            .map(([kind, text]) => h("span", {}, h("i", { class: kind }), text))),
        downloadButton(saving, "Export readings as CSV", withQuery("export/readings.csv", { machine: name }), `${name}.csv`)),
      saving.refusal());
  };
}

function sensorTable(sensors) {
  if (!sensors?.length) return h("p", { class: "quiet" }, "No signal.");
  return [table(["Sensor", "Health", "Loudness"], sensors.map((sensor) => {
    const [low, high] = [sensor.trained_low_db, sensor.trained_high_db];
    const scale = { low: low - 20, high: high + 20, normal_low: low, normal_high: high };
    const good = sensor.spikes ? `Good; ${sensor.spikes.toLocaleString("en")} electrical spikes removed` : "Good";
    const health = sensor.fault ? h("span", { class: "tag bad" }, `✕ ${words(sensor.fault)}`) : h("span", { class: "quiet" }, good);
    return { cells: [sensor.name, health, gauge(scale, sensor.loudness_db, { isLabelled: false })] };
  })), note("The pointer shows the present loudness, and the band shows its range in training.")];
}

const sensorPanel = (details, error) =>
  panel({ title: "Sensors", id: "sensors" }, sensorTable(!error && details?.sensors),
    details && facts([
      ["Source", details.source],
      ["Lost samples", details.lost_samples.toLocaleString("en")],
      ["Gaps", details.gaps.toLocaleString("en")],
    ]));

function signalPanel() {
  const picture = spectrogram();
  let channel = 1;
  return (name, model) => {
    const names = model?.channels ?? [];
    channel = channel <= names.length ? channel : 1;
    const { value, error, isLoading } = fetched(`${machinePath(name)}/scalogram?channel=${channel}`, { everyS: 1 });
    const tools = names.length > 1 && choices("Sensor", names.map((text, i) => [text, i + 1]), channel, (chosen) => (channel = chosen));
    return panel({ title: "Latest window", tools, id: "signal" }, picture(!error && value, isLoading ? "Loading…" : "No signal."));
  };
}

const modelPanel = (model) =>
  panel({ title: "Model", id: "model" }, model?.file
    ? facts([
        ["File", model.file],
        ["In use since", model.since && [when(model.since), model.replaced && ", when it replaced another"]],
        ["Labels", model.labels.join(", ")],
        ["Trained on", counted(model.n_recordings, "recording")],
        ["Method", model.method],
        ["Window", `${short(model.window_s)} s at ${model.rate_hz} Hz`],
      ])
    : note("Not known."));

/** The present at the left. At the right the trend, and beneath it any number of smaller panels. */
const layout = (present, trend, ...others) =>
  h("div", { class: "machine" }, h("div", { class: "column" }, present),
    h("div", { class: "column" }, trend, others.length > 0 && h("div", { class: "others" }, others)));

export function machineScreen(name) {
  const trend = trendPanel(), signal = signalPanel();
  return (plant) => {
    const machine = plant.machines.find((each) => each.machine === name), model = plant.models[name];
    if (!machine) return panel({ title: `There is no machine “${name}”.` }, h("a", { href: "#/" }, "See all machines"));
    if (!plant.isLive) return layout([statePanel(machine, plant), modelPanel(model)], trend(machine, plant));
    const answer = fetched(machinePath(name), { everyS: 1 }), details = answer.value;
    // The status has the alarms that are not normal, and is fresher.
    const raised = plant.alarms.filter((alarm) => alarm.machine === name);
    const resting = (details?.alarms ?? []).filter((alarm) => alarm.armed && !raised.some((each) => each.alarm === alarm.alarm))
      .map((alarm) => ({ ...alarm, state: "normal", in_alarm: false, unacknowledged: false }));
    const alarms = panel({ title: "Alarms", id: "present" }, details || raised.length
      ? alarmList([...raised, ...resting], plant.now, "All alarms are switched off.", { namesMachine: false })
      : awaited(answer));
    return layout([statePanel(machine, plant), alarms, modelPanel(model)], trend(machine, plant),
      chargePanel(!answer.error && details), signal(name, model), sensorPanel(details, answer.error));
  };
}

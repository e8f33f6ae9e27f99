// States, events, labels, loudness and the spectrogram over one axis of time. A click listens, and a drag selects.

import * as axes from "../parts/axes.js";
import { h, remembered } from "../parts/dom.js";
import { choose, place } from "../parts/place.js";
import { fetched, withQuery } from "../parts/requests.js";
import { select } from "../parts/widgets.js";
import { duration } from "../parts/wording.js";
import { placeText } from "./pieces.js";

const { along, clamp, column, upright } = axes;
const NARROWEST_S = 30, LEAST_DRAG_PX = 5, EVENT_LANES = 4;
// From quiet to loud. It only ever gets darker, so it also reads in grey.
const RAMP = [[247, 246, 234], [180, 219, 196], [76, 164, 178], [42, 92, 150], [22, 24, 62]];
const HERTZ = [10, 100, 1000, 10000];

function paint(canvas, shades) {
  const image = new ImageData(canvas.width, canvas.height);
  shades.flat().forEach((shade, i) => {
    const at = (shade / 100) * (RAMP.length - 1), [low, high] = RAMP.slice(Math.floor(at));
    if (shade >= 0) image.data.set([...low.map((value, k) => value + (at % 1) * (high[k] - value)), 255], 4 * i);
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

const lane = (name, kind, bars) =>
  h("div", { class: `lane ${kind}`, key: `${kind} ${name}` }, h("span", { title: name }, name),
    h("svg", {}, axes.stretched(h("path", { d: bars.map(([from, to]) => `M${from} 12H${to}V88H${from}Z`).join("") }))));

function loudness({ loudness_db: levels, loudness_range_db: [low, high] }) {
  const y = along(high, low), step = 100 / levels.length, paths = { spread: "", pen: "" };
  levels.forEach((level, i) => {
    if (!level) return;
    paths.spread += `M${i * step} ${y(level[0])}h${step}V${y(level[2])}h${-step}Z`;
    paths.pen += `${levels[i - 1] ? "L" : "M"}${(i + 0.5) * step} ${y(level[1])}h0`;
  });
  return h("svg", { class: "loudness", role: "img", "aria-label": "Loudness" },
    axes.ticks(low, high, 3).map((value) => [axes.level("grid", y(value)), axes.leftLabel(y(value), `${value} dB`)]),
    axes.stretched(Object.entries(paths).map(([kind, d]) => h("path", { class: kind, d }))));
}

/** `timeTicks` thinks in the browser's zone, and the axis in the recordings' own. */
function timeTicks(found, from, to, widthEm) {
  const zoneS = (time) => 60 * new Date(1000 * time).getTimezoneOffset();
  if (!found.has_clock) {
    const unitS = to - from > 7200 ? 3600 : to - from > 300 ? 60 : 1;
    return axes.ticks(from / unitS, to / unitS, widthEm / 5).map((value) => [value * unitS, placeText(found, value * unitS)]);
  }
  return axes.timeTicks(from + zoneS(from), to + zoneS(to), widthEm).map(([time, text]) => [time - zoneS(time), text]);
}

function layers(found, shown, widthEm) {
  const { shades, frequencies_hz: hertz, from_s: from, to_s: to } = shown, x = along(from, to);
  const barsOf = ({ label }) => shown.lanes[label] ?? [], rest = found.event_groups.slice(EVENT_LANES);
  const rowOf = (hz) => (100 * (hertz.findIndex((each) => each <= hz) + 0.5)) / hertz.length;
  return [
    found.states.map((state) => lane(state.label, "state", barsOf(state))),
    found.event_groups.slice(0, EVENT_LANES).map((group) => lane(group.label, "event", barsOf(group))),
    rest.length > 0 && lane("other events", "event", rest.flatMap(barsOf)),
    found.n_faults > 0 && lane("sensor fault", "faulty", shown.faults),
    found.labels.map(({ label }) => lane(label, "labelled", shown.labels[label] ?? [])),
    loudness(shown),
    h("div", { class: "spectrum" },
      h("canvas", { width: shades[0].length, height: shades.length, drawn: (canvas) => paint(canvas, shades) }),
      h("svg", { role: "img", "aria-label": "Spectrogram" },
        HERTZ.filter((hz) => hz > hertz.at(-1) && hz < hertz[0]).map((hz) => axes.leftLabel(rowOf(hz), hz < 1000 ? `${hz} Hz` : `${hz / 1000} kHz`)),
        timeTicks(found, from, to, widthEm).map(([time, text]) => axes.bottomLabel(x(time), text)))),
  ];
}

/** Call it in each drawing with `bench`, the point `heardS`, `listen(atS)` and `label(from, to)`. */
export function timeline() {
  const drawn = remembered(layers);
  let widthEm = 60, drag = null, selection = null, shown = null;

  return ({ bench, heardS, listen, label }) => {
    const { found } = bench, { choices } = place(), [first, last] = found.span_s;
    const from = clamp(Number(choices.from ?? first) || first, first, last - 0.5), to = clamp(Number(choices.to ?? last) || last, from + 0.5, last);
    const channel = clamp(Number(choices.channel) || 1, 1, found.channel_names.length), span = to - from, x = along(from, to);
    const loading = fetched(withQuery("timeline", { from_s: from, to_s: to, channel }), { version: `${found.version} ${bench.labels_version}` });
    shown = loading.value ?? shown;
    const show = (middle, wanted) => {
      const half = Math.min(Math.max(wanted, NARROWEST_S), last - first) / 2, centre = clamp(middle, first + half, last - half);
      const isAll = 2 * half >= last - first;
      choose({ from: isAll ? null : Math.floor(centre - half), to: isAll ? null : Math.ceil(centre + half) });
      selection = null;
    };
    const middle = heardS >= from && heardS <= to ? heardS : from + span / 2, isZoomed = span < last - first;
    const timeOf = (event) => from + axes.shareOf(event) * span, marked = selection ?? (isZoomed && [from, to]);
    const handlers = {
      onresize: (event) => (widthEm = axes.widthEm(event)),
      onpointerdown(event) {
        if (event.button) return;
        event.currentTarget.setPointerCapture(event.pointerId);
        [drag, selection] = [{ time: timeOf(event), x: event.clientX }, null];
      },
      onpointermove(event) {
        if (drag && (selection || Math.abs(event.clientX - drag.x) > LEAST_DRAG_PX)) selection = [drag.time, timeOf(event)].sort((a, b) => a - b);
      },
      onpointerup: () => drag && !selection && listen(drag.time),
      onlostpointercapture: () => (drag = null),
    };
    const tool = (text, name, onclick, isOff) => h("button", { type: "button", "aria-label": name, title: name, "aria-disabled": isOff, onclick }, text);
    return [
      h("div", { class: "head" },
        h("h2", {}, "The recordings over time"),
        h("div", { class: "row" },
          found.channel_names.length > 1 && select("Sensor", found.channel_names.map((name, i) => [name, i + 1]), { value: channel, onchange: ({ target }) => choose({ channel: target.value }) }),
          h("div", { class: "choices" },
            tool("‹", "Earlier", () => show(from, span), from <= first), tool("›", "Later", () => show(to, span), to >= last),
            tool("+", "Zoom in", () => show(middle, span / 3), span <= NARROWEST_S + 1), tool("−", "Zoom out", () => show(middle, span * 3), !isZoomed),
            tool("All", "Show all", () => show(middle, Infinity), !isZoomed)))),
      h("div", { class: "plot timeline", id: "timeline", "aria-busy": !loading.value, ...handlers },
        shown ? drawn(found, shown, widthEm) : h("p", { class: "notice" }, loading.error?.message ?? "Loading…"),
        h("svg", {}, selection && column("selection", ...selection.map(x)), heardS >= from && heardS <= to && upright("cursor", x(heardS)))),
      h("div", { class: "head foot" },
        h("span", { class: "quiet small" },
          marked ? `${marked.map((time) => placeText(found, time)).join(" to ")} (${duration(marked[1] - marked[0])})`
            : "Click to listen there. Drag over a span to zoom to it, or to label it."),
        marked && h("div", { class: "row" },
          selection && h("button", { type: "button", onclick: () => show((selection[0] + selection[1]) / 2, selection[1] - selection[0]) }, "Zoom to it"),
          h("button", { type: "button", onclick: async () => (await label(...marked)) && (selection = null) }, "Label this span"))),
    ];
  };
}

// A value against the clock, with its normal band. `trend` only draws; `explorableTrend` adds a cursor, zoom and pan.
//
// A point is `{ start, end, time, mean, low, high, flag, mark }`, with times in seconds. `mean` may be null.
// `flag` names something that happened in it, and is written above. `mark` is "doubt" or "fault", drawn beneath.

import * as axes from "./axes.js";
import { h, remembered } from "./dom.js";
import { duration, timeText } from "./wording.js";

const { along, clamp, column, level, upright } = axes;
const NARROWEST_S = 10, WIDEST_S = 366 * 86400, LEAST_DRAG = 0.01;

/** `gapS` is the longest pause between two points that the pen may cross. */
export function trend(points, scale, from, to, gapS, widthEm = 20, isTall = false) {
  const x = along(from, to), y = along(scale.high, scale.low), hasBand = scale.normal_low !== null;
  const shown = points.filter((point) => point.end >= from && point.start <= to);
  const paths = { spread: "", pen: "", doubt: "", fault: "" };
  let last = -Infinity;
  for (const point of shown) {
    const [left, right] = [x(point.start), x(point.end)];
    if (point.mark) paths[point.mark] += `M${left} 100H${right}V${point.mark === "fault" ? 94 : 98}H${left}Z`;
    if (point.mean !== null) {
      paths.pen += `${point.start - last > gapS ? "M" : "L"}${x(point.time)} ${y(point.mean)}h0`;
      paths.spread += `M${left} ${y(point.low)}H${right}V${y(point.high)}H${left}Z`;
    }
    last = point.mean === null ? -Infinity : point.end;
  }
  return h("svg", { role: "img", "aria-label": `Trend of ${scale.quantity}` },
    column("well", 0, 100),
    hasBand && h("rect", {
      class: "band", width: "100%", y: `${y(scale.normal_high)}%`, height: `${y(scale.normal_low) - y(scale.normal_high)}%`,
    }),
    axes.ticks(scale.low, scale.high, isTall ? 7 : 4).map((value) => [level("grid", y(value)), axes.leftLabel(y(value), value)]),
    axes.timeTicks(from, to, widthEm).map(([time, text]) =>
      [upright("grid", x(time)), (1 - x(time) / 100) * widthEm > text.length / 5 && axes.bottomLabel(x(time), text)]),
    axes.limits(scale).map((limit) => level("limit", y(limit))),
    hasBand && isTall && h("text", { dx: "0.5em", y: `${y(scale.normal_high)}%`, dy: "1.2em" }, "normal"),
    isTall && flags(shown, x, widthEm),
    axes.stretched(Object.entries(paths).map(([kind, d]) => h("path", { class: kind, d }))));
}

/** A bar over each run of flagged points, named where there is room. */
function flags(points, x, widthEm) {
  const runs = [];
  points.forEach((point, i) => {
    if (!point.flag) return;
    const goesOn = points[i - 1]?.flag === point.flag && x(point.start) - runs.at(-1).to < 1;
    if (goesOn) runs.at(-1).to = x(point.end);
    else runs.push({ text: point.flag, from: x(point.start), to: x(point.end) });
  });
  let free = 0;
  return runs.map(({ text, from, to }) => {
    const width = (50 * (text.length + 1)) / widthEm, left = clamp((from + to - width) / 2, 0, 100 - width);
    const fits = left >= free;
    if (fits) free = left + width;
    return [
      h("line", { class: "flag", x1: `${from}%`, x2: `${to}%` }),
      fits && h("text", { class: "flag", x: `${left + width / 2}%`, dy: "-0.6em", "text-anchor": "middle" }, text),
    ];
  });
}

/**
 * Make one for each chart, and call it in each drawing with the arguments of `trend` by name, and:
 * `show(from, to)`, which is to load and draw another range; `describe(point)`, the text at the cursor;
 * and `notice`, a text laid over the chart.
 */
export function explorableTrend() {
  const picture = remembered(trend);
  let widthEm = 40, cursor = null, drag = null;

  return ({ points, scale, from, to, gapS, show, describe, notice }) => {
    const span = to - from, x = along(from, to), timeAt = (share) => from + share * span;
    const visible = points.filter(({ time }) => time >= from && time <= to);
    const away = (point) => Math.abs(point.time - cursor);
    const closest = cursor === null || !visible.length ? null : visible.reduce((a, b) => (away(b) < away(a) ? b : a));
    const point = closest && away(closest) <= Math.max(span / 40, closest.end - closest.start) ? closest : null;
    const hasCursor = cursor !== null && cursor >= from && cursor <= to;

    const pan = (share) => show(from + share * span, to + share * span);
    const zoomTo = (middle, wanted) => {
      const half = clamp(wanted, NARROWEST_S, WIDEST_S) / 2;
      show(middle - half, middle + half);
    };
    const zoom = (factor) => zoomTo(hasCursor ? cursor : timeAt(0.5), span * factor);
    const step = (by) => {
      cursor = visible[closest ? clamp(visible.indexOf(closest) + by, 0, visible.length - 1) : visible.length - 1]?.time ?? null;
    };
    const nextFlag = (by) => {
      const starts = visible.filter((each, i) => each.flag && visible[i - 1]?.flag !== each.flag).map(({ time }) => time);
      cursor = (by > 0 ? starts.find((time) => time > (cursor ?? from)) : starts.findLast((time) => time < (cursor ?? to))) ?? cursor;
    };
    const keys = {
      ArrowLeft: ({ shiftKey }) => (shiftKey ? nextFlag : step)(-1), ArrowRight: ({ shiftKey }) => (shiftKey ? nextFlag : step)(1),
      Home: () => step(-Infinity), End: () => step(Infinity), PageUp: () => pan(-0.5), PageDown: () => pan(0.5),
      "+": () => zoom(1 / 3), "=": () => zoom(1 / 3), "-": () => zoom(3),
    };
    const handlers = {
      onresize: (event) => (widthEm = axes.widthEm(event)),
      onkeydown(event) {
        if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
        event.preventDefault();
        keys[event.key](event);
      },
      onpointerdown(event) {
        cursor = timeAt(axes.shareOf(event));
        // A finger only moves the cursor. It zooms and pans with the buttons.
        if (event.pointerType === "touch" || event.button) return;
        event.currentTarget.setPointerCapture(event.pointerId);
        drag = { first: axes.shareOf(event), last: axes.shareOf(event), pans: event.shiftKey };
      },
      onpointermove(event) {
        cursor = timeAt(axes.shareOf(event));
        if (drag) drag.last = axes.shareOf(event);
      },
      onpointerup() {
        const moved = drag ? drag.last - drag.first : 0;
        if (Math.abs(moved) > LEAST_DRAG) {
          if (drag.pans) pan(-moved);
          else zoomTo(timeAt(drag.first + moved / 2), Math.abs(moved) * span);
        }
        drag = null;
      },
      onpointercancel: () => (drag = null),
    };
    const tool = (text, name, onclick) => h("button", { type: "button", "aria-label": name, title: name, onclick }, text);
    const reading = point ? describe(point) : hasCursor && `${timeText(cursor)}: no reading.`;

    return h("div", { class: "explorable" },
      h("div", { class: "head" },
        h("span", { class: "quiet small range" }, `${timeText(from)} to ${timeText(to)} (${duration(span)})`),
        h("div", { class: "choices" },
          tool("‹", "Earlier", () => pan(-0.5)), tool("›", "Later", () => pan(0.5)),
          tool("+", "Zoom in", () => zoom(1 / 3)), tool("−", "Zoom out", () => zoom(3)))),
      h("div", { class: "plot tall", tabindex: 0, role: "group", "aria-label": "Trend. The arrow keys read its values.", ...handlers },
        picture(points, scale, from, to, gapS, widthEm, true),
        h("svg", {},
          drag && column("selection", 100 * Math.min(drag.first, drag.last), 100 * Math.max(drag.first, drag.last)),
          hasCursor && upright("cursor", x(point?.time ?? cursor)),
          point && point.mean !== null &&
            h("circle", { class: "pointer", r: "0.3em", cx: `${x(point.time)}%`, cy: `${along(scale.high, scale.low)(point.mean)}%` })),
        notice && h("p", { class: "notice" }, notice)),
      h("p", { class: "readout", role: "status" },
        reading || h("span", { class: "quiet" }, "Point at the trend to read a value. Drag to zoom, or hold Shift and drag to pan.")));
  };
}

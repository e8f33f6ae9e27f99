// A waveform over its spectrogram, as `picture` in media.py gives them. `framedSpectrogram` adds a frame and listening.

import * as axes from "./axes.js";
import { h, redraw, remembered } from "./dom.js";

const { along, clamp, column, upright } = axes;
const WAVE = 18, TOP = 20; // In % of the height: where the waveform ends, and the spectrogram begins.
const ROUND_HZ = Array.from({ length: 8 }, (_, power) => [1, 2, 5].map((factor) => factor * 10 ** (power - 1))).flat();

function paint(canvas, shades) {
  const image = new ImageData(canvas.width, canvas.height);
  shades.flat().forEach((shade, i) => {
    const grey = 241 - 230 * (shade / 99) ** 1.8;
    image.data.set([grey, grey, grey + 2, 255], 4 * i);
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function layers(picture, widthEm) {
  const { shades, frequencies_hz: hertz, duration_s: lengthS, start_s: firstS = 0 } = picture, x = along(0, lengthS);
  const y = (hz) => TOP + (1 - TOP / 100) * along(Math.log(hertz[0]), Math.log(hertz.at(-1)))(Math.log(hz));
  const peak = Math.max(...picture.highest, ...picture.lowest.map(Math.abs)) || 1;
  const edge = (values) => values.map((value, i) => `${(100 * (i + 0.5)) / values.length},${(WAVE / 2) * (1 - (0.9 * value) / peak)}`);
  return [
    h("canvas", {
      width: shades[0].length, height: shades.length, style: { top: `${TOP}%`, height: `${100 - TOP}%` },
      drawn: (canvas) => paint(canvas, shades),
    }),
    h("svg", { role: "img", "aria-label": "Waveform and scalogram" },
      h("rect", { class: "well", width: "100%", height: `${WAVE}%` }),
      axes.stretched(h("polygon", { class: "pointer", points: [...edge(picture.highest), ...edge(picture.lowest).reverse()].join(" ") })),
      axes.leftLabel(WAVE / 2, `±${peak.toPrecision(2)}`),
      ROUND_HZ.filter((hz) => hz >= hertz.at(-1) && hz <= hertz[0]).map((hz) =>
        axes.leftLabel(y(hz), hz >= 1000 ? `${hz / 1000} kHz` : `${hz} Hz`)),
      axes.ticks(firstS, firstS + lengthS, widthEm / 4).map((time) => axes.bottomLabel(x(time - firstS), `${time} s`))),
  ];
}

/** Make one for each picture, and call it in each drawing. Without a picture it keeps its size, and shows `notice`. */
export function spectrogram() {
  const drawn = remembered(layers);
  let widthEm = 30;
  return (picture, notice, attributes, ...over) =>
    h("div", { class: "plot picture", onresize: (event) => (widthEm = axes.widthEm(event)), ...attributes },
      picture ? [drawn(picture, widthEm), over] : h("p", { class: "notice" }, notice));
}

/**
 * Make one for each place on the screen. `play(from, to)` starts or stops the sound. Call `view` in each drawing with
 * `picture` and `notice`; `sound`, a Blob; `frame`, as `[from, to]` in seconds; `shortestS`; and `reframe(from, to)`.
 */
export function framedSpectrogram() {
  const base = spectrogram();
  let audio = null, sound = null, url = null, until = Infinity, drag = null;
  const isPlaying = () => Boolean(audio && !audio.paused);

  function follow() {
    if (audio.currentTime >= until) audio.pause();
    if (isPlaying()) requestAnimationFrame(follow);
    redraw();
  }

  function play(from = 0, to = Infinity) {
    if (isPlaying()) return audio.pause();
    if (!sound) return;
    [audio.currentTime, until] = [from, to];
    audio.play().catch(() => {}); // It is refused when another sound takes its place.
  }

  function view({ picture, notice, sound: wanted, frame: [from, to], shortestS, reframe }) {
    if (wanted !== sound) {
      URL.revokeObjectURL(url);
      [sound, url] = [wanted, wanted && URL.createObjectURL(wanted)];
    }
    const lengthS = picture?.duration_s, x = along(0, lengthS), timeOf = (event) => axes.shareOf(event) * lengthS;
    const moves = {
      from: (time) => reframe(clamp(time, 0, Math.max(to - shortestS, 0)), to),
      to: (time) => reframe(from, clamp(time, Math.min(from + shortestS, lengthS), lengthS)),
      both(time) {
        const start = clamp(drag.from + time - drag.time, 0, lengthS - drag.lengthS);
        reframe(start, start + drag.lengthS);
      },
      anew(time) {
        const span = Math.max(Math.abs(time - drag.time), shortestS);
        const start = clamp(time < drag.time ? drag.time - span : drag.time, 0, Math.max(lengthS - span, 0));
        reframe(start, Math.min(start + span, lengthS));
      },
    };
    const handlers = picture && {
      onpointerdown(event) {
        const time = timeOf(event), part = event.target.dataset.edge ?? (time > from && time < to ? "both" : "anew");
        event.currentTarget.setPointerCapture(event.pointerId);
        drag = { part, time, from, lengthS: to - from, x: event.clientX };
      },
      onpointermove(event) {
        if (drag && (drag.hasMoved ||= Math.abs(event.clientX - drag.x) > 3)) moves[drag.part](timeOf(event));
      },
      onlostpointercapture: () => (drag = null),
    };
    const handle = (edge, name, time) => h("div", {
      class: "handle", "data-edge": edge, style: { left: `${x(time)}%` }, tabindex: 0, role: "slider", "aria-label": name,
      "aria-valuemin": 0, "aria-valuemax": lengthS, "aria-valuenow": time,
      onkeydown(event) {
        const by = { ArrowLeft: -0.1, ArrowRight: 0.1, PageDown: -1, PageUp: 1, Home: -lengthS, End: lengthS }[event.key];
        if (!by) return;
        event.preventDefault();
        moves[edge](time + by);
      },
    });
    return [
      base(picture, notice, { class: "plot picture framed", ...handlers },
        picture && [
          h("svg", {}, column("veil", 0, x(from)), column("veil", x(to), 100), column("frame", x(from), Math.max(x(from), x(to))),
            isPlaying() && upright("cursor", x(audio.currentTime))),
          handle("from", "Start of the frame", from), handle("to", "End of the frame", to),
        ]),
      h("audio", { key: url, src: url, drawn: (element) => (audio = element), onplay: follow }),
    ];
  }

  return { view, play, isPlaying };
}

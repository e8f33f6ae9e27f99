// One event, to look at, listen to and label.

import { shortcuts, Task } from "../parts/actions.js";
import { h, remembered } from "../parts/dom.js";
import { address } from "../parts/place.js";
import { fetched } from "../parts/requests.js";
import { framedSpectrogram } from "../parts/spectrogram.js";
import { choices, downloadButton, note, panel, withKey } from "../parts/widgets.js";
import { capital, seconds, when, words } from "../parts/wording.js";
import { LabelForm } from "./label_form.js";

const TREND_S = 600;
const CLIP_NOTES = {
  recording: "The clip is still being recorded. A frame that reaches the event's end grows with it.",
  cut: "The clip was cut short by a gap in the signal, or by its end.",
};

export function eventPanel() {
  const picture = framedSpectrogram(), saving = new Task(), forms = new Map();
  const kept = remembered(() => ({})); // A growing clip keeps its last picture until the next has come.
  let wanted = 1;

  function clip(event, model, form, channel) {
    const path = `events/${event.id}`, options = { version: event.clip_s }, last = kept(event.id, channel);
    const seen = fetched(`${path}/scalogram?channel=${channel}`, options);
    const heard = fetched(`${path}/sound.wav?channel=${channel}`, { as: "blob", ...options });
    last.picture = seen.value ?? last.picture;
    if (heard.value && !picture.isPlaying()) last.sound = heard.value;
    const names = Array.from({ length: event.clip_channels }, (_, i) => [model?.channels?.[i] ?? `channel ${i + 1}`, i + 1]);
    const play = (text, key, range) => {
      const onclick = () => picture.play(...range);
      shortcuts({ [key.toLowerCase()]: onclick });
      return h("button", { onclick, "aria-disabled": !last.sound }, withKey(picture.isPlaying() ? "Stop" : text, key));
    };
    return [
      h("div", { class: "head" },
        h("div", { class: "choices" }, play("Play frame", "H", form.frame), play("Play clip", "A", []),
          downloadButton(saving, "Save clip", `${path}/clip.wav`, `${event.id}.wav`)),
        names.length > 1 && choices("Sensor", names, channel, (chosen) => (wanted = chosen))),
      saving.refusal(),
      picture.view({
        ...last, notice: seen.error?.message ?? "Loading…", frame: form.frame,
        shortestS: model?.window_s ?? 0.1, reframe: (from, to) => form.reframe(from, to),
      }),
    ];
  }

  return (event, model, { previous, next, learn }) => {
    // Each event has its own form, which keeps what was typed into it, so a label cannot land on another event.
    if (!forms.has(event.id)) forms.set(event.id, new LabelForm(learn));
    const form = Object.assign(forms.get(event.id), { event, model, next });
    const step = (text, key, action) => h("button", { "aria-disabled": !action, onclick: action || null }, withKey(text, key));
    const trend = address("machine", event.machine, { span: TREND_S, end: Math.round(seconds(event.time) + TREND_S / 2) });
    return panel({
      title: [`${words(event.alarm)} on ${event.machine}, heard at `, when(event.time)], heading: "h1",
      tools: h("div", { class: "choices" }, step("Previous", "P", previous), step("Next", "N", next)),
    },
    note(event.reason && `${capital(event.reason)}. `, `Heard in ${event.file}, at ${event.signal_s.toFixed(1)} s. `,
      event.raised && ["The alarm was raised at ", when(event.raised), ". "], h("a", { href: trend }, "See the trend"), ". ", CLIP_NOTES[event.clip_state]),
    event.clip_bytes
      ? [clip(event, model, form, wanted <= event.clip_channels ? wanted : 1), form.view()]
      : h("p", { class: "quiet" }, event.clip_state === "recording" ? "Loading…" : "This event has no clip."));
  };
}

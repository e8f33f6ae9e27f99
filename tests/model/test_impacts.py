"""The detector of impacts, on the simulated crusher."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from live import RATE, with_whine, write_wav
from scipy import signal

import millwatch
from millwatch import Recording, simulate
from millwatch.model.events.background import Background
from millwatch.model.events.normal_nearby import running_around
from millwatch.model.events.rule import ImpactRule
from millwatch.model.events.tracker import find_events
from millwatch.model.training import spool
from millwatch.recordings.source import Source

COAL = 3, {}


def run(seed, *plan):
    """Flowing coal, in segments of (seconds, what else there is)."""
    crusher = simulate.Crusher(seed)
    return np.hstack([crusher.run(seconds, coal=True, **others).samples for seconds, others in plan])


def with_bolt(x, start_s, hz=2300, size=0.02):
    """A ring that neither the simulator nor training has made, three times a second for 2 s."""
    t, x = np.arange(RATE // 5) / RATE, x.copy()
    ring = size * np.exp(-t / 0.04) * (np.sin(2 * np.pi * hz * t) + np.sin(2 * np.pi * 1.47 * hz * t))
    for start in (RATE * (start_s + np.arange(6) / 3)).astype(int):
        x[:, start : start + len(t)] += ring
    return x


def trained(*rows):
    days = [(run(day, (30, {})), "coal", day) for day in range(4)]
    table = [(Recording(x, RATE), label, day) for x, label, day in [*days, *rows]]
    return millwatch.train(pd.DataFrame(table, columns=["file", "label", "group"]))


def events(model, x, target="unfamiliar"):
    return model.events(Recording(x, RATE), target)


@pytest.fixture(scope="module")
def guard():
    return trained()


@pytest.fixture(scope="module")
def bolt():
    return with_bolt(run(20, (10, {})), 4)


def test_a_sound_that_was_never_recorded_raises_one_event_that_says_who_heard_it(guard, bolt):
    [event] = events(guard, bolt).itertuples()
    assert 4 < event.raised_s <= 5.5
    assert event.reason.endswith("Hz, were heard by channel 1, channel 2 and channel 3")
    assert min(abs(int(event.reason.split()[-12].replace(",", "")) - hz) for hz in (2300, 3380)) < 200


def test_events_are_the_same_from_whole_readings_in_any_blocks_and_from_the_file(guard, bolt, tmp_path):
    guard.save(tmp_path / "m.mw")
    model, rule = millwatch.load_model(tmp_path / "m.mw"), guard.event_rule("unfamiliar")
    source = Source.of(Recording(bolt, RATE))
    [whole] = find_events(
        rule, model.read(replace(source, blocks=np.array_split(bolt, 37, axis=1)), rule.hop_s)
    )
    [quick] = events(guard, bolt).itertuples()
    assert (whole.start_s, whole.end_s, whole.reason) == (quick.start_s, quick.end_s, quick.reason)
    assert whole.peak == pytest.approx(quick.peak, rel=1e-4)


@pytest.mark.parametrize("failure", [0.0, np.nan])
def test_the_other_sensors_hear_it_when_one_has_failed(guard, bolt, failure):
    x = bolt.copy()
    x[1] = failure
    [reason] = events(guard, x)["reason"]
    assert reason.endswith("heard by channel 1 and channel 3")


@pytest.mark.parametrize("nuisance", ["spikes", "hammer"])
def test_spikes_and_what_only_the_microphone_hears_are_no_iron(crusher_model, guard, nuisance, caplog):
    bursts = [Recording(run(day, COAL, (3, {nuisance: True})), RATE) for day in range(21, 31)]
    # A hard stone that falls among the hammer's blows is heard by the other sensors too.
    for model, target in (guard, "unfamiliar"), (crusher_model, "iron"):
        assert model.events(bursts, target)["file"].nunique() <= 1
    assert crusher_model.predict(bursts)["label"].eq("iron").sum() <= 1
    assert ("electrical spikes were taken out" in caplog.text) == (nuisance == "spikes")


def test_spikes_never_raise_iron(crusher_model, guard):
    x = run(21, COAL, (10, {"spikes": True}))
    assert events(guard, x).empty and events(crusher_model, x, "iron").empty
    assert "iron" not in set(crusher_model.predict(Recording(x, RATE))["label"])


def test_a_lasting_change_a_stop_and_a_start_are_no_events(guard):
    x = run(22, (12, {}))
    stopped = x * np.where(
        (np.arange(x.shape[1]) > 4.4 * RATE) & (np.arange(x.shape[1]) < 8.1 * RATE), 0.02, 1
    )
    run_down = x * np.interp(np.arange(x.shape[1]) / RATE, [3, 5, 7, 9], [1, 0.03, 0.03, 1])
    for changed in run_down, 3 * x, with_whine(x), signal.lfilter([1, -0.5], 1, x), stopped:
        assert events(guard, changed).empty


def test_new_feed_is_unfamiliar_and_no_event_and_iron_is_heard_over_it(guard):
    x = run(23, (20, {}))
    for start_s in np.add.outer(range(0, 18, 2), [0, 0.11, 0.22]).ravel():
        x = with_bolt(x, start_s, size=0.0011)
    readings = guard.read(Source.of(Recording(x, RATE)))
    assert np.median(readings.impact) > 0.8 and events(guard, x).empty
    assert events(guard, with_bolt(x, 10, hz=1500, size=0.1))["raised_s"].between(10, 11.5).tolist() == [True]


def test_the_threshold_of_faint_impacts_follows_a_feeds_jitter_and_not_a_change_of_feed():
    def above_background(scores):
        background = Background(ImpactRule(slope=1.0))
        return np.array([score - background.push([-1.0, score], 0.0) for score in scores.tolist()])

    noise = np.convolve(np.random.default_rng(0).standard_normal(4000), np.ones(4) / 2, "valid")
    assert (above_background(0.5 * noise)[240:] > 1).sum() < (0.5 * noise > 1).sum() / 10
    # A uniform feed comes and goes every 20 s.
    is_fed = np.arange(len(noise)) // 80 % 2
    on_and_off = np.where(is_fed, 0.05 * noise, -0.35)
    assert (on_and_off - above_background(on_and_off))[240:].max() < 0.02


def test_iron_that_hides_in_the_normal_running_does_not_deafen_a_single_sensor():
    days = [run(day, *[(22, {}), (2, {"iron": True})] * 3)[:1] for day in range(6)]
    model = millwatch.train({"normal": [Recording(x, RATE) for x in days]})
    pieces = [Recording(run(40 + day, COAL, (3, {"iron": True}))[:1], RATE) for day in range(30)]
    # With no iron in training it catches 19. If it learns all the iron that it does not list, it catches 2.
    assert model.events(pieces, "unfamiliar")["file"].nunique() >= 5


def test_odd_lumps_that_now_and_then_coincide_raise_few_events_and_hide_no_loud_iron(guard):
    x, rng, t = run(24, (90, {})), np.random.default_rng(0), np.arange(RATE // 10) / RATE
    for start in rng.integers(89 * RATE, size=60):
        x[:, start : start + len(t)] += 0.006 * np.exp(-t / 0.02) * np.sin(2 * np.pi * 3000 * t)
    rule = guard.event_rule("unfamiliar")
    readings = guard.read(Source.of(Recording(with_bolt(x, 80, hz=1500, size=0.1), RATE)), rule.hop_s)
    fixed = replace(rule, impacts=replace(rule.impacts, usual_lead=np.inf))
    *flood, _ = find_events(fixed, readings)
    *few, iron = (event.raised_s for event in find_events(rule, readings) if event.raised_s > 11)
    assert len(few) <= len(flood) / 4 and len(flood) >= 4 and 80 < iron <= 81.5


def test_a_file_that_continues_no_other_has_the_same_events_among_others(guard, tmp_path):
    new_feed = run(23, (14, {}))
    for start_s in np.add.outer(range(0, 12, 2), [0, 0.11, 0.22]).ravel():
        new_feed = with_bolt(new_feed, start_s, size=0.002)
    write_wav(tmp_path / "in" / "a.wav", new_feed, age_s=900)
    path = write_wav(tmp_path / "in" / "b.wav", with_bolt(run(25, (8, {})), 4, size=0.003), age_s=300)
    alone, among = (guard.events(each, "unfamiliar") for each in (path, path.parent))
    assert len(alone) == 1 and among["peak"].tolist() == alone["peak"].tolist()


@pytest.mark.parametrize("start_s", [0, 0.8])
def test_iron_at_the_very_start_is_not_taken_for_the_feed(guard, start_s):
    [event] = events(guard, with_bolt(run(25, (8, {})), start_s, size=0.003)).itertuples()
    assert (
        event.start_s < 2 and event.raised_s <= start_s + 3.75 and "impacts unlike the feed" in event.reason
    )


def test_short_clicks_that_the_coal_nearly_masks_are_heard(guard):
    """The treble of each click lasts 2 ms, and its peak is under that of the coal."""
    x, t = run(26, (44, {})), np.arange(RATE // 100) / RATE
    click = 0.008 * np.exp(-t / 0.001) * np.sin(2 * np.pi * 3500 * t)
    for start in (RATE * np.add.outer([10, 20, 30, 40], np.arange(5) * 0.3)).astype(int).ravel():
        x[:, start : start + len(t)] += click
    assert (events(guard, x)["raised_s"] // 2).tolist() == [5, 10, 15, 20]


def test_impacts_that_leave_a_window_familiar_do_not_raise_its_novelty(guard):
    recording = Recording(with_bolt(run(27, (30, {})), 10, size=0.0014), RATE)
    heard, plain = (model.read(Source.of(recording)) for model in (guard, replace(guard, impacts=None)))
    is_familiar = heard.impact < 0.8
    assert (heard.impact[is_familiar] > 0.35).any()
    np.testing.assert_array_equal(heard.novelty[is_familiar], plain.novelty[is_familiar])


def test_labels_from_a_historian_give_a_detector_too(bolt, monkeypatch):
    monkeypatch.setattr(spool, "_KEPT_WINDOWS", 80)
    times = pd.date_range("2026-03-02", periods=120, freq="h", tz="UTC")
    files = [Recording(run(day, (30, {})), RATE, start_time=times[1 + 24 * day]) for day in range(4)]
    export = pd.DataFrame({"Time": times, "State": "normal"})
    model = millwatch.train(pd.DataFrame({"file": files}), historian=export, tag="state")
    assert model.impacts and events(model, bolt)["raised_s"].between(4, 5.5).tolist() == [True]


def test_three_false_alarms_silence_their_kind_and_not_iron(guard, bolt):
    flaps = np.hstack([run(30, COAL, *[(2, {"flap": True}), (6, {})] * 3)])
    assert len(events(guard, flaps)) >= 2
    model = trained(*[(run(day, (3, {"flap": True})), "false alarm", day) for day in range(3)])
    assert events(model, flaps).empty and len(events(model, bolt)) == 1


def test_a_flap_that_is_labelled_both_iron_and_false_alarm_is_named_and_real_iron_is_not(tmp_path, caplog):
    days = [(run(day, (20, {})), "coal", day) for day in range(3)]
    sounds = [
        ("flap", "false alarm"),
        ("flap", "false alarm"),
        ("flap", "iron"),
        ("iron", "iron"),
        ("iron", "iron"),
    ]
    rows = [(write_wav(tmp_path / f"coal{day}.wav", x), label, day) for x, label, day in days]
    for k, (sound, label) in enumerate(sounds):
        rows.append((write_wav(tmp_path / f"{sound}{k}.wav", run(k % 3, (3, {sound: True}))), label, k % 3))
    millwatch.train(pd.DataFrame(rows, columns=["file", "label", "group"]))
    [warning] = [text for text in caplog.messages if "sounds like what is labelled false alarm" in text]
    assert "flap2.wav from 0 to 3 s" in warning and warning.count(".wav") == 1


def test_iron_that_falls_short_of_an_event_is_not_taken_for_normal_running(guard):
    readings = guard.read(Source.of(Recording(run(24, (20, {})), RATE)), 0.25)
    readings.impacts[:], readings.impacts[readings.start_s == 5] = 0, 0.7
    spans = running_around(guard, readings, [(14, 16, "iron")])
    assert [span[:2] for span in spans] == [(0, 5), (6, 13), (17, 20)]


def test_a_mill_gets_no_detector(mill_model):
    assert mill_model.impacts is None and not mill_model.removes_spikes

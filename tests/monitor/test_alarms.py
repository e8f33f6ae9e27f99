from unittest import mock

import made_up
import numpy as np
import pytest
from live import RATE, crusher_signal, mill_signal, until, with_iron, with_whine, write_wav

import millwatch
from millwatch import simulate
from millwatch.errors import MillwatchError
from millwatch.monitor.alarms.alarm import Alarm, Delay
from millwatch.monitor.analysis import models
from millwatch.monitor.analysis.smoothing import Smoother
from millwatch.monitor.config.alarm_rules import STANDARD


@pytest.mark.parametrize(
    ("name", "steps", "state", "in_alarm"),
    [
        ("overload", "raise", "unacknowledged", True),
        ("overload", "raise ack", "acknowledged", True),
        ("overload", "raise ack clear", "normal", False),
        ("overload", "raise clear", "returned", False),
        ("overload", "raise clear ack", "normal", False),
        ("overload", "raise clear raise", "unacknowledged", True),
        ("overload", "raise shelve", "shelved", False),
        ("overload", "raise ack shelve unshelve", "unacknowledged", True),
        ("overload", "shelve raise clear unshelve", "normal", False),
        ("overload", "raise ack unshelve", "acknowledged", True),
        ("iron", "raise clear", "unacknowledged", True),
        ("iron", "raise clear ack", "normal", False),
        ("iron", "raise ack clear raise clear", "unacknowledged", True),
        ("iron", "raise clear shelve unshelve", "unacknowledged", True),
        ("iron", "shelve raise clear unshelve", "unacknowledged", True),
    ],
)
def test_states_follow_isa_18_2(name, steps, state, in_alarm):
    alarm = Alarm(STANDARD[name])
    for step in steps.split():
        alarm = {
            "raise": alarm.raised(0, ""),
            "clear": alarm.cleared(),
            "ack": alarm.acknowledged(),
            "shelve": alarm.shelved(0, 60),
            "unshelve": alarm.unshelved(),
        }[step]
    assert (alarm.state, alarm.in_alarm, alarm.held.trips) == (state, in_alarm, steps.count("raise"))


def test_a_shelf_must_end_within_a_day():
    with pytest.raises(MillwatchError, match="24 hours"):
        Alarm(STANDARD["iron"]).shelved(0, 90_000)


@pytest.mark.parametrize(
    ("conditions", "over_at"),
    [
        ([True] * 9 + [False] + [True] * 10, [19]),
        ([True] * 5 + [None] * 4 + [True] * 6, [14]),
        (([True] + [None] * 5) * 100, []),
    ],
)
def test_a_delay_restarts_at_a_break_and_stray_answers_never_add_up(conditions, over_at):
    delay, alarm = Delay(), Alarm(STANDARD["overload"])
    assert [i for i, each in enumerate(conditions) if delay.is_over(alarm, each, 1.0)] == over_at


def test_a_noisy_level_on_a_bound_does_not_chatter(mill_path):
    model = millwatch.load_model(mill_path).with_states([20, 40])
    smoother, states = Smoother(model, 5, None), []
    levels = np.r_[np.full(300, 39.9), np.full(30, 45)] + np.random.default_rng(0).normal(0, 1.5, 330)
    for level in levels:
        interval = np.array([[level, level - 4, level + 4]])
        choice, p = model.states.index(interval[:, 0]), model.states.probabilities(interval)
        smoother.push(made_up.readings(model.labels, [0], np.zeros(1), p, choice, interval))
        states.append(smoother.state)
    assert np.count_nonzero(np.diff(levels >= 40)) > 100
    assert np.count_nonzero(np.diff(np.array(states) == "overload")) <= 1 and states[-1] == "overload"


@pytest.mark.parametrize("bounds", [None, [20, 40]])
def test_load_alarms_come_after_their_delay_and_return(rig, mill_path, bounds):
    live = rig({"model": mill_path, "bounds": bounds})
    live.feed(mill_signal((30, 10), (50, 4), (30, 16), (50, 30), (30, 30), (14, 40)))
    assert [(change.alarm, change.change, change.state) for change in live.changes()] == [
        ("overload", "raised", "unacknowledged"),
        ("overload", "cleared", "returned"),
        ("underload", "raised", "unacknowledged"),
    ]
    assert 40 <= live.changes()[0].signal_s <= 55
    assert live.status().answer.level == pytest.approx(14, abs=4)


@pytest.mark.parametrize("bounds", [None, [20, 40]])
def test_unfamiliar_windows_leave_no_trace_in_good_values_and_raise_no_load_alarm(rig, mill_path, bounds):
    live = rig({"model": mill_path, "bounds": bounds})
    guessed = with_whine(mill_signal((55, 5)))
    live.feed(
        np.hstack([part for second in np.hsplit(mill_signal((30, 15)), 15) for part in (guessed, second)])
    )
    good, doubtful = (
        [r for r in live.readings() if r.quality == quality] for quality in ("good", "uncertain")
    )
    assert len(good) >= 12 and sum(reading.state == "overload" for reading in doubtful) > 40
    assert {reading.state for reading in good} == {"normal"} and not live.changes()
    levels = [reading.row["level"] for reading in good]
    assert all(min(levels) <= reading.smoothed_level <= max(levels) for reading in good)


def test_a_level_from_before_an_unfamiliar_stretch_has_faded_after_it(rig, mill_path):
    live = rig({"model": mill_path})
    live.feed(np.hstack([mill_signal((50, 8)), with_whine(mill_signal((30, 40))), mill_signal((30, 1))]))
    last = live.readings()[-1]
    assert (last.quality, last.state, last.smoothed_level) == ("good", "normal", last.row["level"])


def test_iron_latches_until_acknowledged(rig, crusher_path):
    live = rig({"model": crusher_path})
    live.feed(with_iron())
    assert live.alarm("iron").in_alarm and not live.alarm("iron").held.active
    live.do(lambda machine: machine.panel.acknowledge("iron", "Ada"))
    assert live.alarm("iron").state == "normal" and live.changes("iron")[-1].operator == "Ada"


def test_a_shelf_ends_by_itself(rig, crusher_path):
    live = rig({"model": crusher_path})
    live.feed(with_iron())
    live.do(lambda machine: machine.panel.shelve("iron", 0.2))
    until(lambda: live.changes("iron")[-1].change == "unshelved")
    assert [change.in_alarm for change in live.changes("iron")[-2:]] == [False, True]


def test_a_stopped_mill_is_a_state_and_ends_a_load_alarm(rig, mill_path):
    live = rig({"model": mill_path, "drift_span_s": 10})
    running = mill_signal((14, 20))
    live.feed(running)
    assert live.alarm("underload").in_alarm
    live.feed(np.random.default_rng(0).normal(0, 2e-4, (1, 40 * RATE)))
    answer = live.status().answer
    assert (answer.condition, answer.state, answer.level) == ("stopped", "stopped", None)
    assert [(change.alarm, change.change) for change in live.changes()[1:]] == [("underload", "cleared")]


def test_a_mill_that_stands_in_a_loud_plant_raises_no_load_alarm(rig, mill_path):
    live = rig({"model": mill_path})
    live.feed(simulate.Mill(5).stand(60).samples)
    assert len(live.readings()) == 60 and not live.changes()
    assert "good" not in {reading.quality for reading in live.readings()}


def test_a_trained_stop_is_known_however_loud_the_background(rig, tmp_path):
    def background(seed, seconds):
        return simulate.Mill(seed).stand(seconds).samples

    with simulate.write_mill(tmp_path / "data", runs=6, duration_s=4).open("a") as manifest:
        for seed in range(6):
            write_wav(tmp_path / "data" / f"{seed}.wav", background(seed, 4))
            manifest.write(f"{seed}.wav,Stopped,,{seed}\n")
    millwatch.train(tmp_path / "data").save(tmp_path / "m.mw")
    live = rig({"model": "m.mw"}, {"name": "bounded", "model": "m.mw", "bounds": [20, 40]})
    for name in ("m", "bounded"):
        live.feed(background(5, 20), name)
        assert {(reading.state, reading.smoothed_level) for reading in live.readings(name)} == {
            ("Stopped", None)
        }
        live.feed(mill_signal((30, 5)), name)
        assert live.status(name).answer.state == "normal" and not live.changes()


def test_a_state_without_a_level_leaves_no_trace_in_the_smoothed_level(mill_model):
    smoother = Smoother(mill_model, smoothing_s=5, deadband=None)
    shown = []
    for choice, level in [(0, 30.0), (1, np.nan), (2, 14.0)]:
        times, p = np.zeros(1), np.eye(3)[[choice]]
        smoother.push(
            made_up.readings(mill_model.labels, times, times, p, np.array([choice]), np.full((1, 3), level))
        )
        shown.append((mill_model.labels.index(smoother.state), smoother.levels[:1]))
    assert shown == [(0, (30,)), (1, ()), (2, (14,))]


def test_a_stopped_crusher_raises_no_iron(rig, crusher_path):
    live = rig({"model": crusher_path})
    live.feed(crusher_signal(("iron", 8)) / 20)
    assert live.status().answer.condition == "stopped" and not live.changes()


def test_dead_sensors_are_named_and_hold_no_value(rig, crusher_path):
    signal = crusher_signal(("coal", 8))
    signal[:, 3 * RATE + 5000 :] = 0
    live = rig({"model": crusher_path})
    live.feed(signal)
    assert [reading.quality for reading in live.readings()][3:] == ["bad"] * 5
    assert (live.status().answer.state, live.status().ne107) == (None, 1)
    assert [change.message for change in live.changes()] == [
        "Sensor fault: channel 1 is flat, channel 2 is flat, channel 3 is flat"
    ]


def test_iron_still_alarms_with_one_sensor_dead_and_the_quality_is_lower(rig, crusher_path):
    live = rig({"model": crusher_path})
    live.feed(crusher_signal(("coal", 7), ("iron", 3), ("coal", 5)) * np.float32([[1], [0], [1]]))
    assert {reading.quality for reading in live.readings()} == {"uncertain"}
    status = live.status()
    assert (status.answer.state, status.ne107, status.to_json()["degraded"]) == ("coal", 4, True)
    assert [sensor.fault for sensor in status.answer.sensors] == [None, "flat", None]
    fault, iron = [change.message for change in live.changes() if change.change == "raised"]
    assert fault == "Sensor fault: channel 2 is flat. The other sensors give the answer"
    assert iron.startswith("Iron detected: impacts") and iron.endswith("heard by channel 1 and channel 3")


def test_only_a_lasting_rise_in_unfamiliar_windows_is_drift(rig, mill_path):
    usual = mill_signal((30, 40))
    relined = with_whine(usual)
    live = rig({"model": mill_path, "drift_span_s": 30})
    live.feed(np.hstack([usual, relined[:, : 3 * RATE], usual]))
    assert not live.changes()
    live.feed(relined)
    assert [change.alarm for change in live.changes()] == ["drift"]
    assert (live.status().answer.quality, live.status().ne107) == ("uncertain", 3)


def test_alarms_can_be_added_changed_and_switched_off(rig, crusher_path):
    alarms = {"Iron": {"enabled": False}, "tramp": {"label": "IRON", "priority": "Low", "latch": False}}
    live = rig({"model": crusher_path, "alarms": alarms})
    live.feed(with_iron())
    assert [(change.alarm, change.priority, change.state) for change in live.changes()] == [
        ("tramp", "low", "unacknowledged"),
        ("tramp", "low", "returned"),
    ]


def test_a_new_model_is_taken_up_and_a_bad_one_is_not(rig, mill_path, crusher_path, tmp_path):
    path, model = tmp_path / "mill.mw", millwatch.load_model(mill_path)
    model.save(path)
    live = rig({"model": path})
    live.feed(mill_signal((30, 2)))
    for content, cause in ((b"cut off", "damaged"), (crusher_path.read_bytes(), "no label for the alarm")):
        path.write_bytes(content)
        until(lambda cause=cause: cause in (live.status().model_problem or ""))
        live.feed(mill_signal((30, 2)))
        assert live.status().answer.state == "normal" and live.status().ne107 == 4
    model.with_states([13, 15]).save(path)
    until(lambda: live.status().model_problem is None)
    live.feed(mill_signal((30, 2)))
    assert live.status().answer.state == "overload"
    assert [reading.row["start_s"] for reading in live.readings()] == list(range(8))


def test_a_new_model_that_was_locked_is_tried_again(rig, mill_path, tmp_path, monkeypatch):
    model = millwatch.load_model(mill_path)
    model.save(tmp_path / "mill.mw")
    live, answers = rig({"model": "mill.mw"}), [MillwatchError("locked"), model.with_states([13, 15])]
    monkeypatch.setattr(models, "load_model", mock.Mock(side_effect=answers))
    model.with_states([13, 15]).save(tmp_path / "mill.mw")
    until(lambda: live.status().plan.model.states)
    assert live.status().model_problem is None


def test_a_state_keeps_its_number_under_another_model_and_across_restarts(rig, mill_path):
    numbers = []
    for states in ({}, {"bounds": [20, 25, 40], "states": "underload,low,normal,overload"}, {}):
        live = rig({"model": mill_path} | states)
        live.feed(mill_signal((32, 2)))
        numbers.append((live.status().answer.state, live.status().state_index, live.status().states))
        live.close()
    first = ("normal", "overload", "underload")
    assert numbers == [("normal", 0, first), ("normal", 0, (*first, "low")), ("normal", 0, (*first, "low"))]


def test_the_trend_reaches_the_events_peak_and_only_then_leaves_its_band(rig, crusher_path):
    live, model = rig({"model": crusher_path}), millwatch.load_model(crusher_path)
    signal = with_iron()
    live.feed(signal)
    [event] = model.events(millwatch.Recording(signal, RATE), "iron").itertuples()
    trend = np.array([reading.trend for reading in live.readings()])
    assert trend.max() == pytest.approx(event.peak, abs=1e-6)
    assert trend[:7].max() < live.status().plan.scale.normal_high <= trend.max()

"""Against the simulated plant's own angles, and against signals whose turn is known by construction."""

import inspect
import subprocess
import sys
from datetime import UTC, datetime
from functools import cache

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy import signal

import millwatch
from millwatch import MillwatchError, Recording, simulate
from millwatch.rotation.angles import difference_deg
from millwatch.rotation.tracker import TurnTracker

RATE = 10_240


@cache
def plant(fill=30, speed=1.0, seconds=45, **options):
    mill = simulate.PlantMill(fill % 3, fill, tacho=True, **options)
    return mill, mill.run(seconds, fill, speed).samples


def turns_of(samples, tacho=2, rate=RATE, **options):
    return millwatch.rotation(Recording(samples, rate), 1, tacho, **options)


def test_the_angles_follow_the_fill_and_the_speed_whatever_the_wear_and_the_gain():
    errors = []
    for fill, speed, wear, gain in [(20, 1.1, 0, 4), (27, 0.9, 5, -4), (35, 1.0, 2, 0), (42, 1.05, 4, -6)]:
        mill, samples = plant(fill, speed, wear_pct=wear, gains_db=gain)
        rows, truth = turns_of(samples, 4, diameter_m=5), mill.charge(fill, speed)
        np.testing.assert_allclose(rows["rpm"], mill.rpm(speed), rtol=1e-4)
        np.testing.assert_allclose(rows["critical_speed_pct"], 75 * speed, rtol=0.01)
        assert 0 < rows["toe_spread_deg"].iloc[-1] < 8
        errors.append(
            [rows["toe_deg"].median() - truth.toe_deg, rows["shoulder_deg"].median() - truth.shoulder_deg]
        )
    assert (np.abs(errors) < [3, 6]).all()


def test_the_second_shell_sensor_meets_the_toe_a_third_of_a_turn_sooner_and_the_offset_mends_that():
    recording = Recording(plant()[1], RATE, plant()[0].channel_names)
    first = millwatch.rotation(recording, "shell_feed", "TACHO")
    second = millwatch.rotation(recording, "shell_discharge", 4, offset_deg=120)
    assert second["toe_deg"].mean() == pytest.approx(first["toe_deg"].mean(), abs=1.5)


def test_liner_strikes_are_counted_and_placed_and_none_is_invented():
    mill, samples = plant(20, 1.1, wear_pct=0, gains_db=4)
    rows = turns_of(samples, 4)
    true = [each for each in mill.strikes if rows["start_s"].min() < each.time_s < rows["end_s"].max()]
    assert 0.15 * len(true) < rows["liner_impacts"].sum() <= len(true)
    assert rows["impact_deg"].median() == pytest.approx(np.mean([each.angle_deg for each in true]), abs=8)
    some, samples = plant(35, 1.08)
    rows = turns_of(samples, 4)
    assert 0.6 < rows["liner_impacts"].sum() / len(some.strikes) <= 1
    assert rows["impact_deg"].median() == pytest.approx(
        np.mean([each.angle_deg for each in some.strikes]), abs=12
    )
    calm = turns_of(plant()[1], 4)
    assert calm["liner_impacts"].eq(0).all() and calm["impact_deg"].isna().all()


def test_an_electrical_spike_is_no_liner_strike():
    samples = plant()[1].copy()
    samples[0, 5000::7001] += 1
    rows = turns_of(samples, 4)
    assert rows["liner_impacts"].sum() <= 6  # Of 65.
    assert rows["toe_deg"].median() == pytest.approx(plant()[0].charge(30).toe_deg, abs=2)


def spoilt(pulses, kind):
    rng, on = np.random.default_rng(0), np.flatnonzero(np.diff((pulses > 0.25) * 1) == 1) + 1
    pulses = pulses.copy()
    if kind == "bouncing":
        for start in on:
            pulses[start + 5 : start + 500] = 0.5 * (rng.random(495) < 0.5)
    elif kind == "missed":
        for start in on[[2, 5, 6]]:
            pulses[start : start + 400] = 0
    elif kind == "stray":
        pulses[on[[1, 4, 7]] + [9000, 22_000, 40_000]] = [0.5, 3, 0.5]
    elif kind == "one sample":
        pulses = np.bincount(on, minlength=len(pulses)) * 5.0
    elif kind.endswith("square"):
        since = (
            np.arange(len(pulses))
            - np.append(on[0] - np.diff(on)[0], on)[np.searchsorted(on, np.arange(len(pulses)), "right")]
        )
        pulses = 5.0 * (since < np.diff(on)[0] * (0.45 if kind == "square" else 0.6))
    elif kind == "through a sound card":
        pulses = signal.lfilter(*signal.butter(1, 20, "high", fs=RATE), pulses)
    return 24 - 10 * pulses if kind == "inverted" else pulses


@pytest.mark.parametrize(
    "kind",
    [
        "inverted",
        "bouncing",
        "missed",
        "stray",
        "one sample",
        "square",
        "long square",
        "through a sound card",
    ],
)
def test_any_usual_tacho_gives_the_same_turns(kind):
    shell, pulses = plant()[1][[0, 3]]
    clean, rows = turns_of([shell, pulses]), turns_of([shell, spoilt(pulses, kind)])
    np.testing.assert_allclose(rows[["start_s", "end_s"]], clean[["start_s", "end_s"]], atol=1e-3)


def test_gravity_gives_the_angles_without_a_tacho():
    mill, samples = plant(35, gravity=True)
    rows = turns_of(samples + 3, None)
    assert set(rows["reference"]) == {"gravity"} and len(rows) >= 8
    np.testing.assert_allclose(rows["rpm"], mill.rpm(), rtol=0.005)
    assert rows["toe_deg"].median() == pytest.approx(mill.charge(35).toe_deg, abs=2)


@pytest.mark.parametrize("machine", ["plant", "laboratory"])
def test_the_sound_alone_gives_the_speed_and_says_that_it_gives_no_angle(machine, caplog):
    lab = simulate.Mill(3)
    samples, rpm = (
        (plant()[1], plant()[0].rpm())
        if machine == "plant"
        else (lab.run(30, 20).samples, 60 * lab._turns_hz)
    )
    rows = turns_of(samples, None)
    assert rows["rpm"].median() == pytest.approx(rpm, rel=0.01) and len(rows) >= 8
    assert rows.filter(like="_deg").isna().all(axis=None) and "no absolute angle" in caplog.text


def test_a_stop_and_a_change_of_speed_are_followed():
    mill = simulate.PlantMill(tacho=True)
    runs = mill.run(20, 30, 0.9), mill.stand(30), mill.run(20, 30, 1.1), mill.run(20, 30, 0.9)
    rows = turns_of(np.hstack([run.samples for run in runs]), 4)
    assert not rows["start_s"].between(20, 50).any() and len(rows) >= 10
    for (first_s, last_s), speed in {(0, 20): 0.9, (50, 70): 1.1, (70, 90): 0.9}.items():
        within = rows[(rows["start_s"] > first_s) & (rows["end_s"] < last_s)]
        assert len(within) >= 3 and np.allclose(within["rpm"], mill.rpm(speed), rtol=1e-4)


@pytest.mark.parametrize("has_tacho", [True, False])
def test_blocks_of_any_size_give_the_same_turns(has_tacho):
    samples, found = plant(35, gravity=True)[1][[0, 3]][: 1 + has_tacho], []
    for block, step_s in [(10**7, 60), (997, 60), (4096, 1)]:
        tracker = TurnTracker(RATE, has_tacho=has_tacho, step_s=step_s)
        blocks = (samples[:, start : start + block] for start in range(0, samples.shape[1], block))
        turns = [*(turn for each in blocks for turn in tracker.push(each)), *tracker.finish()]
        found.append([(turn.start_s, turn.toe_deg) for turn in turns if turn.reference != "sound"])
    np.testing.assert_allclose(found[1], found[0], atol=1e-6)
    np.testing.assert_allclose(found[2][-7:], found[0][-7:], atol=0.01 if has_tacho else 1)


@pytest.mark.parametrize("rate", [2000, 48_000])
def test_other_rates_give_the_same_toe(rate):
    mill, samples = plant()
    rows = turns_of(
        signal.resample_poly(samples[[0, 3], : 25 * RATE], rate // 16, RATE // 16, axis=1), rate=rate
    )
    assert rows["toe_deg"].median() == pytest.approx(mill.charge(30).toe_deg, abs=3)


def test_a_sensor_that_does_not_turn_or_has_failed_gives_the_speed_and_no_angle(caplog):
    samples = plant()[1]
    for sensor in samples[2], 0 * samples[2], np.nan * samples[2]:
        rows = turns_of([sensor, samples[3]])
        assert rows["rpm"].notna().all() and rows["toe_deg"].isna().all()
    assert "is on the shell" in caplog.text


@pytest.mark.parametrize("seed", range(4))
def test_noise_drift_and_lifters_alone_have_no_turn(seed):
    noise = np.random.default_rng(seed).normal(size=40 * RATE)
    wandering = noise * np.exp(signal.resample(noise[:30], len(noise)) / 3)
    for samples in noise, noise.cumsum(), wandering, plant()[1][2], 0 * noise, noise[:10]:
        try:
            rows = turns_of(samples, None)
        except MillwatchError as error:
            assert "no turn can be found" in str(error)
        else:
            assert samples is wandering and rows["toe_deg"].isna().all()


def test_real_machines_get_no_angle(shared):
    for folder in ("gearbox", "machines", "fan", "compressor", "bulk-material"):
        for path in sorted((shared / "data" / folder).glob("*.[wf][al][va]*"))[:6]:
            try:
                assert millwatch.rotation(path).filter(like="_deg").isna().all(axis=None)
            except MillwatchError as error:
                assert "no turn can be found" in str(error)


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda x: x * [[1], [0]], {}, "tacho is flat"),
        (lambda x: x[[0, 0]] * [[1], [1e-9]], {}, "tacho is flat|no steady time"),
        (lambda x: x[:, : 4 * RATE], {}, "shorter than a"),
        (lambda x: x, {"tacho": 3}, "no channel 3: it has 2 channels"),
        (lambda x: x, {"tacho": 1}, "the same channel"),
        (lambda x: x, {"tacho": [2]}, "one channel each"),
        (lambda x: x, {"diameter_m": 0}, "diameter"),
        (lambda x: x, {"offset_deg": np.nan}, "offset"),
    ],
)
def test_what_has_no_turn_is_refused_with_the_cause(change, options, cause):
    with pytest.raises(MillwatchError, match=cause):
        turns_of(change(plant()[1][[0, 3]]), **options)


def test_rows_have_the_clock_time_and_the_package_is_the_function():
    recording = Recording(plant()[1], RATE, start_time=datetime(2026, 5, 1, tzinfo=UTC))
    rows = millwatch.rotation(recording, shell=1, tacho=4)
    assert list(rows)[:9] == [
        "file",
        "start_s",
        "end_s",
        "time",
        "rpm",
        "toe_deg",
        "shoulder_deg",
        "impact_deg",
        "liner_impacts",
    ]
    since = pd.to_datetime(rows["time"]) - recording.start_time
    np.testing.assert_allclose(since.dt.total_seconds(), rows["start_s"], atol=1e-3)
    assert "tacho" in inspect.signature(millwatch.rotation).parameters
    assert difference_deg(350, 10) == -20


def test_the_command_writes_the_table_and_the_report_and_names_a_file_without_turns(tmp_path):
    (tmp_path / "in").mkdir()
    soundfile.write(tmp_path / "in" / "a.wav", plant(20, 1.1, wear_pct=0, gains_db=4)[1].T, RATE, "FLOAT")
    soundfile.write(tmp_path / "in" / "b.wav", plant()[1][:, :RATE].T, RATE, "FLOAT")
    words = [
        "rotation",
        "in",
        "--shell",
        "1",
        "--tacho",
        "4",
        "--diameter",
        "5",
        "-o",
        "turns.csv",
        "--report",
        "turns.html",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "millwatch", *words], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 1 and "b.wav: the tacho" in done.stderr
    expected = millwatch.rotation(tmp_path / "in" / "a.wav", 1, 4)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "turns.csv")["toe_deg"], expected["toe_deg"])
    assert "Strikes on bare liner" in (tmp_path / "turns.html").read_text("utf-8")

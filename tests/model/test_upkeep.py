"""A model of the simulated plant mill, months after it was commissioned."""

import os
import time

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from tones import write
from typer.testing import CliRunner

import millwatch
from millwatch import MillwatchError, Recording
from millwatch.cli import app
from millwatch.monitor import check_plant
from millwatch.monitor.config.watch_plan import WatchPlan
from millwatch.simulate import PlantMill

RATE_HZ = 10_240
FILLS = 24, 31, 37, 43
WORN = {"wear_pct": 6, "gains_db": (-9, 5, 9)}


def sound(duration_s, fill, speed=1, site=1, day=9, **changes):
    return PlantMill(site, day, **changes).run(duration_s, fill, speed).samples


def commissioned(days, duration_s, window_s=1):
    rows = [
        (Recording(sound(duration_s, *run, day=10 * day + index), RATE_HZ), run[0], day)
        for day, runs in enumerate(days)
        for index, run in enumerate(runs)
    ]
    return millwatch.train(
        pd.DataFrame(rows, columns=["file", "level", "group"]), window_s=window_s, bounds=(20, 40)
    )


def read(model, spoil=lambda x: x, fills=FILLS, **changes):
    runs = {fill: spoil(sound(4, fill, day=100 + fill, **changes)) for fill in fills}
    rows = pd.concat(model.predict(Recording(x, RATE_HZ)).assign(fill=fill) for fill, x in runs.items())
    inside = rows["fill"].between(rows["level_low"], rows["level_high"])
    return rows.assign(error=(rows["level"] - rows["fill"]).abs(), inside=inside)


def assert_right(rows, status="ok", most_error=1.5):
    assert rows["status"].eq(status).mean() >= 0.85
    assert rows["error"].mean() <= most_error and rows["inside"].mean() >= 0.85


def with_hiss(x, under_db=20):
    return np.vstack(
        [x[0], np.random.default_rng(0).normal(0, x[1].std() / 10 ** (under_db / 20), x.shape[1]), x[2]]
    )


@pytest.fixture(scope="module")
def path(written_once):
    def train(folder):
        days = [[(22,), (30,), (38,), (46,)], [(25,), (33,), (41,)], [(20,), (28,), (36,), (44,)]]
        commissioned(days, 12).save(folder / "plant.mw")
        return folder / "plant.mw"

    return written_once("plant", train)


@pytest.fixture(scope="module")
def model(path):
    return millwatch.load_model(path)


@pytest.fixture(scope="module")
def check():
    return Recording(sound(24, 33, **WORN), RATE_HZ)


@pytest.mark.parametrize(
    "changes",
    [
        {"wear_pct": 2, "gains_db": (2, -2, 1)},
        {"gains_db": -6},
        {"remounted": 1},
        {"noise_db": 4},
        {"speed": 0.975},
    ],
    ids=str,
)
def test_a_harmless_change_stays_ok_and_right(model, changes):
    # With the noise, the error runs from 1.4 to 1.65 with the seed of training.
    assert_right(read(model, **changes), most_error=1.8 if "noise_db" in changes else 1.5)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"wear_pct": 8}, "resonances lie lower"),
        ({"wear_pct": 5.5, "gains_db": (0, 10, 0)}, "resonances lie lower"),
        ({"wear_pct": -6}, "resonances lie higher"),
        ({"speed": 0.9}, "speed is lower"),
        ({"speed": 0.95}, "speed is lower"),
        ({"speed": 1.05}, "speed is higher"),
        ({"speed": 1.1}, "speed is higher"),
    ],
    ids=str,
)
def test_a_change_beyond_training_is_named_and_is_no_event(model, changes, reason):
    rows = read(model, **changes)
    assert rows["status"].eq("unfamiliar").mean() >= 0.85
    assert reason in rows["reason"].mode()[0]


def test_far_more_noise_gives_no_wrong_level_that_is_ok(model):
    rows = read(model, noise_db=10)
    assert rows["status"].eq("ok").mean() <= 0.25 and rows["inside"][rows["status"].eq("ok")].all()


def test_more_noise_does_not_make_labelled_load_states_sure_of_an_overload():
    fills = {"underload": (20, 22, 25), "normal": (28, 32, 36), "overload": (38, 41, 45)}
    rows = [
        (Recording(sound(8, fill, day=day), RATE_HZ), label, day)
        for label, own in fills.items()
        for day, fill in enumerate(own)
    ]
    model = millwatch.train(pd.DataFrame(rows, columns=["file", "label", "group"]))
    noisy, full = (model.predict(Recording(x, RATE_HZ)) for x in (sound(8, 31, noise_db=5), sound(4, 52)))
    assert noisy["label"].eq("normal").mean() >= 0.75 and noisy["p_overload"].max() < 0.9
    assert full["label"].eq("overload").all() and not full["reason"].str.contains("background noise").any()
    loud = model.predict(Recording(sound(8, 34, noise_db=10), RATE_HZ))
    assert (loud["status"].eq("ok") & loud["label"].eq("overload")).mean() <= 0.125


@pytest.mark.parametrize("dead", [[0], [2], [0, 2]], ids=str)
def test_the_other_sensors_answer_for_a_dead_one_with_no_narrower_an_interval(model, dead):
    def spoil(x):
        return np.where(np.isin(range(3), dead)[:, None], np.nan, x)

    whole, rows = read(model, wear_pct=1), read(model, spoil, wear_pct=1)
    assert_right(rows, "degraded")
    assert rows["reason"].str.contains(f"channel {dead[0] + 1} is not finite").all()
    assert (rows["level_high"] - rows["level"]).min() >= (whole["level_high"] - whole["level"]).min() - 0.1


@pytest.mark.parametrize(
    ("dead", "changes", "reason"),
    [
        (0, {"wear_pct": 7}, "resonances lie"),
        (2, {"wear_pct": 7}, "resonances lie"),
        (0, {"speed": 0.9}, "speed is"),
    ],
)
def test_a_dead_sensor_hides_neither_wear_nor_another_speed(model, dead, changes, reason):
    rows = read(model, lambda x: x * (np.arange(3) != dead)[:, None], **changes)
    assert rows["reason"].str.contains(reason).mean() >= 0.75


@pytest.mark.parametrize("under_db", [0, 20])
def test_a_sensor_that_carries_only_noise_has_failed(model, under_db):
    rows = read(model, lambda x: with_hiss(x, under_db))
    assert_right(rows, "degraded")
    assert rows["reason"].str.startswith("channel 2 is carrying only noise").all()


@pytest.mark.parametrize("gains", [(1, 1, 1), (0, 1, 1)])
def test_a_stopped_mill_gives_no_level_to_trust_with_any_sensors(model, gains):
    standing = PlantMill(1, 9, noise_db=12).stand(8).samples * np.array(gains)[:, None]
    assert set(model.predict(Recording(standing, RATE_HZ))["status"]) == {"unfamiliar"}


def test_recalibration_mends_wear_and_gains_from_the_file_alone_and_keeps_a_history(
    model, check, tmp_path, caplog
):
    before = model.to_bytes()
    millwatch.recalibrate(model, check, level=33).save(tmp_path / "new.mw")
    new = millwatch.load_model(tmp_path / "new.mw")
    assert model.to_bytes() == before and not caplog.text
    assert_right(read(new, **WORN))
    assert_right(read(new, lambda x: x * [[1], [0], [1]], **WORN), "degraded")
    assert "ok" not in set(
        new.predict(Recording(PlantMill(1, 8, noise_db=12, **WORN).stand(8).samples, RATE_HZ))["status"]
    )
    [entry] = new.recalibrations
    assert entry.levels == (33,) and entry.wear == pytest.approx(0.06, abs=0.01)
    np.testing.assert_allclose(entry.gains_db, WORN["gains_db"], atol=1.5)

    relined = millwatch.recalibrate(new, Recording(sound(24, 28), RATE_HZ), level=28)
    assert [round(each.wear, 2) for each in relined.recalibrations][1:] == [0]
    assert_right(read(relined))


def test_a_manifest_moves_a_model_to_a_sister_mill(model):
    files = [Recording(sound(12, fill, site=7), RATE_HZ) for fill in (26, 38)]
    assert_right(read(millwatch.recalibrate(model, pd.DataFrame({"file": files, "level": [26, 38]})), site=7))


def test_the_stop_at_the_end_of_a_recording_is_left_out(model):
    samples = np.hstack([sound(20, 33), PlantMill(1, 9).stand(10).samples])
    new = millwatch.recalibrate(model, Recording(samples, RATE_HZ), level=33)
    assert new.recalibrations[0].n_windows == 20
    assert_right(read(new))


@pytest.mark.parametrize(
    ("spoil", "level", "cause"),
    [
        (lambda x: PlantMill(1, 9, gains_db=9).stand(8).samples, 33, "seems to have stopped"),
        (lambda x: PlantMill(1, 9, twin_db=-20).stand(8).samples, 33, "seems to have stopped"),
        (lambda x: x * [[1], [0], [1]], 33, "channel 2 is flat. A sensor has failed"),
        (lambda x: with_hiss(x, 6), 33, "channel 2 carries only noise"),
        (lambda x: x[:, : 2 * RATE_HZ], 33, "2 windows of running"),
        (lambda x: x, 0.33, "Give it in that unit"),
        (lambda x: x, float("nan"), "must be a number"),
        (lambda x: x, None, "true level"),
    ],
)
def test_recalibration_refuses_what_would_spoil_the_model(model, spoil, level, cause):
    with pytest.raises(MillwatchError, match=cause):
        millwatch.recalibrate(model, Recording(spoil(sound(8, 33)), RATE_HZ), level)


def test_a_machine_with_a_smooth_spectrum_is_not_taken_for_stopped():
    def dull(fill, duration_s):
        noise = np.random.default_rng([fill, duration_s]).normal(size=2000 * duration_s)
        return Recording(lfilter([1 - fill / 60], [1, -fill / 60], noise), 2000)

    rows = [(dull(fill, 4), fill, fill) for fill in (20, 25, 30, 35, 40)]
    model = millwatch.train(pd.DataFrame(rows, columns=["file", "level", "group"]))
    assert millwatch.recalibrate(model, dull(32, 300), 32).recalibrations[0].n_windows == 300


def test_a_model_that_holds_too_little_is_refused(crusher_model, check, request):
    with pytest.raises(MillwatchError, match="labels and no level"):
        millwatch.recalibrate(crusher_model, check, 33)
    with pytest.raises(MillwatchError, match="earlier release"):
        millwatch.recalibrate(request.config.rootpath / "tests/stored/format_2/auto.mw", check, 33)


def test_the_command_questions_a_wrong_figure_and_keeps_the_old_model(path, check, tmp_path, caplog):
    own, wav = tmp_path / "m.mw", write(tmp_path / "stop.wav", check.samples, RATE_HZ)
    own.write_bytes(path.read_bytes())

    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)))

    assert "Nothing is written" in str(run("recalibrate", own, wav, "--level", 43, "-o", own).exception)
    assert "43 sounds like 3" in caplog.text and own.read_bytes() == path.read_bytes()
    assert "at a true 33" in run("recalibrate", own, wav, "--level", 33, "-o", own).stdout
    text = run("inspect", own).stdout
    assert "Recalibrated" in text and "damping" in text and "answers from the others" in text


def test_a_model_that_no_longer_knows_the_sound_does_not_vouch_for_a_wrong_figure(model, check):
    [entry] = millwatch.recalibrate(model, check, level=40).recalibrations
    assert entry.sounds_like[0] == pytest.approx(33, abs=1.5) and "40 sounds like 3" in entry.doubts[0]


def test_a_check_falls_due_some_weeks_after_training_or_the_last_one(model, path, check, tmp_path):
    own = tmp_path / "m.mw"
    own.write_bytes(path.read_bytes())
    os.utime(own, (0, time.time() - 50 * 86_400))

    def days_left(model, **settings):
        machine = {"name": "m", "model": str(own), "source": "-", "rate_hz": RATE_HZ, **settings}
        [settings] = check_plant({"machine": [machine]}, tmp_path).machine
        return (WatchPlan.of(settings, model).check_due - time.time()) / 86_400

    assert days_left(model) == pytest.approx(-5, abs=0.01)
    assert days_left(model, check_every_days=0) == np.inf
    assert days_left(millwatch.recalibrate(model, check, 33), check_every_days=14) == pytest.approx(
        14, abs=0.01
    )


def test_two_crash_stops_tell_an_overload_beyond_them(caplog):
    commissioned([[(29,)], [(33,)]], 4)
    assert "hardly follows" not in caplog.text
    model = commissioned([[(26,)], [(33,)]], 24)
    assert_right(read(model, fills=(24, 29, 35), wear_pct=1))
    assert read(model, fills=(24, 29), noise_db=4)["inside"].all()
    rows = read(model, fills=(48, 55), wear_pct=1)
    assert rows["status"].eq("ok").mean() >= 0.85 and rows["label"].eq("overload").mean() >= 0.85


@pytest.fixture(scope="module")
def by_default():
    return commissioned([[(24,), (36,)], [(30,), (40,)]], 16, window_s=None)


@pytest.mark.parametrize("alive", [(1, 1, 1), (0, 1, 1)], ids=str)
@pytest.mark.parametrize("twin_db", [-10, 10])
def test_the_default_window_spans_a_turn_and_so_shows_a_stop_beside_a_twin(by_default, twin_db, alive):
    assert by_default.window_s == round(60 / PlantMill().rpm())
    standing = PlantMill(1, 9, twin_db=twin_db).stand(20).samples * np.array(alive)[:, None]
    rows = by_default.predict(Recording(standing, RATE_HZ))
    assert rows["status"].eq("unfamiliar").all() and rows["reason"].str.contains("stopped turning").all()


def test_a_gross_overload_is_taken_for_neither_a_stop_nor_noise_and_noise_is_named(by_default):
    full, noisy = (
        by_default.predict(Recording(x, RATE_HZ)) for x in (sound(20, 58), sound(20, 30, noise_db=10))
    )
    assert not full["reason"].str.contains("turning|background noise").any()
    assert noisy["reason"].str.contains("background noise|much noisier").all()


def test_an_overload_that_a_new_neighbour_hides_is_not_ok(by_default):
    hidden, heard = (by_default.predict(Recording(sound(24, fill, twin_db=-5), RATE_HZ)) for fill in (48, 28))
    assert hidden["level"].max() < 44 and hidden["reason"].str.contains("neighbour").all()
    assert heard["status"].eq("ok").all()


def test_a_degraded_row_says_when_the_speed_is_no_longer_checked(by_default):
    no_drive, no_shell = (
        by_default.predict(Recording(sound(8, 30) * (np.arange(3) != dead)[:, None], RATE_HZ))
        for dead in (2, 0)
    )
    assert set(no_drive["reason"]) == {"channel 3 is flat, so a change of speed can go unnoticed"}
    assert set(no_shell["reason"]) == {"channel 1 is flat"}


def test_recalibration_refuses_a_stop_beside_a_twin_and_questions_another_speed(by_default):
    standing = PlantMill(1, 9, twin_db=0).stand(24).samples
    with pytest.raises(MillwatchError, match="no longer rises once a turn"):
        millwatch.recalibrate(by_default, Recording(standing, RATE_HZ), level=33)
    slow, usual = (
        millwatch.recalibrate(by_default, Recording(sound(24, 32, speed), RATE_HZ), level=32)
        for speed in (0.85, 1)
    )
    assert "speed in this recording is lower" in slow.recalibrations[-1].doubts[0]
    assert not usual.recalibrations[-1].doubts


@pytest.mark.parametrize(
    ("labels", "channels", "length_s", "window_s"),
    [
        (["normal", "overload"], [2, 0], 16, 4),
        (["normal", "overload"], [2], 16, 1),
        (["empty", "full"], [0, 1], 6, 4),
        (["leer", "voll"], [0], 10, 4),
        (["normal", "iron"], [0], 16, 1),
    ],
)
def test_the_default_window_is_a_turn_if_a_sensor_shows_it_and_the_model_is_no_guard(
    labels, channels, length_s, window_s
):
    runs = {
        label: Recording(sound(length_s, fill)[channels], RATE_HZ)
        for label, fill in zip(labels, (24, 44), strict=True)
    }
    assert millwatch.load_windows(runs).samples.shape[2] == window_s * RATE_HZ


def test_clicks_that_repeat_are_no_turn():
    def clicks(seed):
        x = np.random.default_rng(seed).normal(size=12 * RATE_HZ)
        x[np.arange(len(x)) % (3 * RATE_HZ) < 200] *= 30
        return Recording(x, RATE_HZ)

    assert millwatch.load_windows({"normal": clicks(0), "overload": clicks(1)}).samples.shape[2] == RATE_HZ


def test_a_speed_between_those_of_training_is_covered():
    model = commissioned([[(24, 0.85), (38, 1)], [(26, 1), (40, 0.85)], [(32, 0.85), (31, 1)]], 8)
    assert not read(model, speed=0.92)["reason"].str.contains("speed").any()
    assert "speed is lower" in read(model, speed=0.75)["reason"].mode()[0]


def test_one_measured_level_does_not_stand_for_hours(model, check, tmp_path):
    for time_of_day in "0800", "0805":
        write(tmp_path / f"20270227T{time_of_day}00Z.wav", check.samples[:, : 4 * RATE_HZ], RATE_HZ)
    assert millwatch.recalibrate(model, tmp_path, 33).recalibrations[0].n_windows == 8
    write(tmp_path / "20270227T100000Z.wav", check.samples[:, : 4 * RATE_HZ], RATE_HZ)
    with pytest.raises(MillwatchError, match=r"spans over 15 min.*--crash-stops"):
        millwatch.recalibrate(model, tmp_path, 33)

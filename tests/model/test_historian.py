"""Windows get their truth from a plant's records. The signal is a plain stand-in, whose level and times are known."""

import logging
import re
from datetime import UTC
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.signal import lfilter

import millwatch
from millwatch import MillwatchError, Recording
from millwatch.model.training import routine
from millwatch.model.training.dataset import load_dataset
from millwatch.model.training.historian.notes import JoinNotes
from millwatch.model.training.historian.records import Records
from millwatch.model.training.historian.standstill import find_standstill
from millwatch.model.training.segments import select
from millwatch.model.training.truth import with_truth

BERLIN, RATE = ZoneInfo("Europe/Berlin"), 1000
# Summer time ends 27 hours later.
START = pd.Timestamp("2021-10-29 22:00", tz=UTC)
HOURS = np.arange(0, 72, 1 / 3)


def fill(hours):
    return 30 + sum(4 * np.sin(2 * np.pi * hours / period + period) for period in (3.1, 5.3, 8.9, 17))


def is_stopped(hours):
    return (np.abs(hours - 10.1) < 1.5) | (np.abs(hours - 60.1) < 1.5)


def sound(hours, seconds=1, level=fill):
    """A fuller mill is duller and quieter."""
    noise = np.random.default_rng(round(hours * 3600)).standard_normal(seconds * RATE)
    pole = level(hours) / 60
    return 0.002 * noise if is_stopped(hours) else 0.1 * lfilter([1 - pole], [1, -pole], noise)


def at(hours):
    return START + pd.to_timedelta(np.round(np.asarray(hours) * 3600), "s")


def recordings(zone=UTC, *, naive=False, hours=HOURS, level=fill):
    times = at(hours).tz_convert(zone)
    times = (times.tz_localize(None) if naive else times).to_pydatetime()
    return pd.DataFrame(
        {
            "file": [
                Recording(sound(h, 1, level), RATE, start_time=t) for h, t in zip(hours, times, strict=True)
            ]
        }
    )


def export(ahead_h=0, zone=BERLIN, level=fill):
    hours = np.arange(0, 72.1, 1 / 30)
    times = at(hours + ahead_h).tz_convert(zone).tz_localize(None)
    states = np.where(level(hours) > 33, "Overload", "Normal")
    return pd.DataFrame(
        {"Time": times, "Fill [%]": level(hours), "kW": 900.0 * ~is_stopped(hours), "State": states}
    )


def joined(data, historian, tag="fill", timezone="Europe/Berlin", is_test=False, **options):
    chosen = select(data, records=Records.read(historian, tag, timezone, **options))
    return with_truth(load_dataset(chosen.segments, window_s=1, methods=["auto"]), chosen, is_test=is_test)


def check(table, hours=HOURS, least=190):
    """Every level is the true one, and none is of a stop."""
    hours = hours[table["file"].str.split().str[-1].astype(int) - 1]
    has_level = table["level"].notna().to_numpy()
    np.testing.assert_allclose(table["level"][has_level], fill(hours[has_level]), atol=0.1)
    assert has_level.sum() >= least and not is_stopped(hours[has_level]).any()


@pytest.fixture(autouse=True)
def _notes(caplog):
    caplog.set_level(logging.INFO, "millwatch")


def test_each_window_gets_its_level_and_its_day_and_stops_get_none(caplog):
    table = export().astype({"Fill [%]": object})
    table.loc[600, "Fill [%]"] = "I/O Timeout"
    data = joined(recordings(), table.drop(range(1205, 1265)))
    check(data.table)
    assert (data.level_name, data.level_unit, data.labels) == ("Fill", "%", ("stopped",))
    assert data.table["group"].unique().tolist() == ["2021-10-30", "2021-10-31", "2021-11-01"]
    assert (data.table["label"] == "stopped").sum() == is_stopped(HOURS).sum()
    assert "clocks agree" in caplog.text
    assert "7 windows: 1 beside a missing value (such as I/O Timeout); 6 in an outage" in caplog.text


@pytest.mark.parametrize(
    ("data", "table", "said"),
    [
        ({}, {"ahead_h": 1}, "is 1 h ahead of the recordings'"),
        ({}, {"ahead_h": -0.5}, "30 min behind"),
        ({"naive": True}, {}, "--timezone UTC --historian-timezone Europe/Berlin"),
        ({"naive": True, "zone": "Etc/GMT-1"}, {}, "times are in UTC+01:00"),
        ({}, {"zone": UTC}, "--historian-timezone UTC"),
        ({"naive": True, "zone": BERLIN}, {}, "6 in an hour that the clocks repeat"),
    ],
)
def test_clocks_that_differ_are_found_and_put_right(data, table, said, caplog):
    check(joined(recordings(**data), export(**table)).table)
    assert said in caplog.text


def test_a_clock_that_has_drifted_is_found_to_a_minute_or_so(caplog):
    joined(recordings(), export(-7 / 60))
    assert re.search("is [678] min behind", caplog.text)


def test_an_export_whose_every_time_is_an_hour_out_repeats_the_wrong_hour():
    table = export()
    check(joined(recordings(), table.assign(Time=table["Time"] + pd.Timedelta("1h"))).table, least=185)


def test_what_the_user_says_of_the_clocks_holds(caplog):
    check(
        joined(recordings(naive=True), export(1), timezone="UTC", historian_timezone=BERLIN, lag="1h").table
    )
    assert "clocks agree" in caplog.text
    with pytest.raises(AssertionError):
        check(joined(recordings(), export(1), lag=0).table)
    assert "To use the other, give --lag 1h" in caplog.text


def periodic(hours):
    return 30 + 9 * np.sin(2 * np.pi * hours / 6)


@pytest.mark.parametrize(
    ("join", "cause"),
    [
        (lambda: joined(recordings(), export(), timezone=None), "state no zone.*--timezone"),
        (lambda: joined(recordings(naive=True), export(), timezone=None), "do not keep step.*--timezone"),
        (
            lambda: joined(recordings(level=periodic), export(1, level=periodic)),
            "1 h ahead or 2 h.* behind.*--lag 1h",
        ),
        (
            lambda: joined(recordings(), export(1), is_test=True),
            "never shifted automatically, so give --lag 1h",
        ),
        (
            lambda: joined(recordings(), export(24 * 30)),
            "from 2021-10-30 00:00 to 2021-11-01 22:40.*2021-11-28 23:00",
        ),
        (lambda: joined(recordings(), export(), running="kW<1"), "just when it is loudest"),
        (
            lambda: joined(recordings(), export(), running="State"),
            'Say which means running, as --running "State=',
        ),
        (lambda: joined(pd.DataFrame({"file": [Recording(sound(1), RATE)]}), export()), "no start time"),
        (lambda: joined(recordings(), None), "--tag needs a historian"),
    ],
)
def test_what_is_ambiguous_gets_a_question(join, cause):
    with pytest.raises(MillwatchError, match=cause):
        join()


@pytest.mark.parametrize("level", [periodic, lambda h: 20 + h / 4, lambda h: 20 + 9 * (h // 24)])
def test_clocks_that_agree_are_left_alone_however_the_level_runs(level):
    table = joined(recordings(level=level), export(level=level)).table.dropna(subset="level")
    np.testing.assert_allclose(
        table["level"], level((table["time_s"] + 0.5 - START.timestamp()) / 3600), atol=0.1
    )


def test_a_running_tag_finds_stops_that_the_signal_hides():
    data = recordings()
    data["file"] = [
        Recording(sound(h + 20) if is_stopped(h) and h < 40 else x.samples, RATE, start_time=x.start_time)
        for h, x in zip(HOURS, data["file"], strict=True)
    ]
    for running in "kW", "kW > 500":
        check(joined(data, export(), running=running).table)


def test_a_quiet_mill_is_stopped_only_if_the_level_does_not_explain_it_and_its_peaks_are_gone():
    rng, levels, third = np.random.default_rng(0), np.repeat([20.0, 30, 45], 100), np.arange(300) % 3 == 0
    peaks, loudness_db = rng.normal(0, 0.3, (300, 40)) + rng.normal(0, 1, 40), rng.normal(0, 0.3, 300)

    def stops(is_quiet, left):
        own = peaks * np.where(is_quiet, left, 1)[:, None]
        return find_standstill(loudness_db - 10 * is_quiet, own, levels, are_states=False)

    assert not stops(levels > 40, 0.2).any() and not stops(third, 1).any()
    assert (stops(third, 0.2) == third).all()


def test_states_in_words_become_labels(caplog):
    model = millwatch.train(recordings(), historian=export(1), tag="state", timezone=BERLIN)
    assert model.roles == {"Normal": "normal", "Overload": "overload", "stopped": "stopped"}
    assert not model.has_levels and "1 h ahead" in caplog.text


def crash_stops(hours, unit="%"):
    times = at(hours).tz_convert(BERLIN).tz_localize(None)
    return pd.DataFrame({"time": times, f"level [{unit}]": fill(np.asarray(hours) - 30 / 3600)})


def test_crash_stops_anchor_an_offset_or_another_scale():
    table = export()
    check(
        joined(
            recordings(), table.assign(**{"Fill [%]": table["Fill [%]"] + 4}), crash_stops=crash_stops([8.6])
        ).table
    )
    tonnes = table.assign(**{"Weight [t]": 200 + 7 * table["Fill [%]"]})
    data = joined(recordings(), tonnes, "weight", crash_stops=crash_stops([2, 8.6, 58.6]))
    check(data.table)
    assert data.level_unit == "%"
    with pytest.raises(MillwatchError, match="two crash stops at clearly different levels"):
        joined(recordings(), tonnes, "weight", crash_stops=crash_stops([8.6]))


def test_crash_stops_alone_label_the_last_minute_of_running():
    hours = np.concatenate([stop + np.arange(-300, 600, 10) / 3600 for stop in (8.601, 58.601)])
    noted = crash_stops([8.6, 58.6])
    noted["time"] += pd.Timedelta("2min")
    table = joined(recordings(hours=hours), None, None, crash_stops=noted).table.dropna(subset="level")
    assert table["level"].nunique() == table["group"].nunique() == 2
    before_s = 3600 * np.where(table["group"] == "2021-10-30", 8.6, 58.6) - (
        table["time_s"] - START.timestamp()
    )
    assert len(table) >= 4 and before_s.between(0, 70).all()


def test_a_folder_is_thinned_and_a_level_changes_within_its_files(tmp_path, monkeypatch, caplog):
    """In one day, with a damaged file and the export among the recordings."""
    monkeypatch.setattr(routine, "MOST_WINDOWS", 400)
    for minute in range(20):
        samples = np.concatenate(
            [sound(1 + (60 * minute + s) / 3600, 1, lambda h: fill(40 * h)) for s in range(60)]
        )
        (folder := tmp_path / "2021-10-29").mkdir(exist_ok=True)
        soundfile.write(folder / f"23-{minute:02}-00.wav", samples, RATE)
    (folder / "23-20-00.wav").write_bytes(b"RIFF")
    hours = 1 + np.arange(0, 1210, 5) / 3600
    table = pd.DataFrame({"Time": at(hours).tz_localize(None), "Fill": fill(40 * hours)})
    table.to_csv(path := tmp_path / "export.csv", index=False)
    model = millwatch.train(tmp_path, historian=path, level_unit="t")
    assert len(model.trained_on) == 20 and 250 < sum(row["n_windows"] for row in model.trained_on) <= 400
    assert "cannot be read: 1 recording" in caplog.text
    assert millwatch.model.model.model_from_bytes(model.to_bytes()).level_unit == "t"
    scores = millwatch.evaluate(tmp_path, historian=path)
    rows = scores.predictions
    hours = (pd.to_datetime(rows["time"], utc=True) - START).dt.total_seconds() / 3600 + 0.5 / 3600
    np.testing.assert_allclose(rows["true_level"], fill(40 * hours), atol=0.1)
    assert "split in time" in scores.split and scores.caveat and scores.levels.mean_absolute_error < 3
    with pytest.raises(MillwatchError, match=r"its subfolders are days.*--historian"):
        millwatch.train(tmp_path)


def test_a_model_is_recalibrated_from_the_historian():
    model = millwatch.train(recordings(), historian=export(), tag="fill", timezone=BERLIN)
    louder = recordings()
    louder["file"] = [Recording(2 * x.samples, RATE, start_time=x.start_time) for x in louder["file"]]
    corrected = millwatch.recalibrate(model, louder, historian=export(1), tag="fill", timezone=BERLIN)
    [entry] = corrected.recalibrations
    assert len(entry.levels) == 5 and entry.gains_db == pytest.approx([6], abs=0.3)
    errors = [corrected.predict(louder["file"][i])["level"][0] - fill(HOURS[i]) for i in range(20)]
    assert np.abs(errors).mean() < 2
    with pytest.raises(MillwatchError, match="in %, and these levels are in t"):
        millwatch.recalibrate(model, louder, historian=export(), tag="fill", timezone=BERLIN, level_unit="t")


def test_a_model_remembers_the_lag_and_the_correction_of_its_tag():
    table = export(1).assign(**{"Fill [%]": export()["Fill [%]"] + 4})
    stops = crash_stops([8.6]).assign(time=lambda stops: stops["time"] + pd.Timedelta("1h"))
    options = {"historian": table, "tag": "fill", "timezone": BERLIN}
    model = millwatch.train(recordings(), crash_stops=stops, **options)
    model = millwatch.model.model.model_from_bytes(model.to_bytes())
    few = recordings(hours=HOURS[3:9])
    with pytest.raises(MillwatchError, match="corrected with --lag 1h"):
        millwatch.recalibrate(model, few, **options)
    scores = millwatch.evaluate(few, model=model, lag="1h", changes=False, **options)
    np.testing.assert_allclose(scores.predictions["true_level"], fill(HOURS[3:9]), atol=0.1)
    corrected = millwatch.recalibrate(model, few, lag="1h", **options)
    assert max(corrected.recalibrations[0].levels) < fill(HOURS[3:9]).max() + 0.1
    assert corrected.join_notes == model.join_notes


def test_a_condition_that_never_holds_is_named_with_the_tags_range():
    table = export().astype({"kW": object})
    table.loc[100:200, "kW"] = "Bad"
    with pytest.raises(
        MillwatchError, match=r"kW says that the mill stood still throughout\. It holds 0 to 900"
    ):
        joined(recordings(), table, running="kW>1000")


def test_a_manifests_column_gives_the_unit():
    data = recordings(hours=HOURS[:12]).assign(**{"Level [t]": fill(HOURS[:12])})
    assert millwatch.train(data).level_unit == "t"


@pytest.mark.parametrize("wild", [0, 100])
def test_wild_values_are_left_out_and_named_and_do_not_hide_the_lag(wild, caplog):
    table = export(1)
    table.loc[1500:1544, "Fill [%]"] = wild + np.linspace(0, 0.1, 45)
    data = joined(recordings(), table)
    check(data.table)
    [warning] = data.join_notes.warnings
    assert "from 2021-11-01 02:00 to 03:28" in warning and "5 windows" in warning and warning in caplog.text
    assert data.join_notes.lag_s == 3600


@pytest.mark.parametrize(("swing", "far"), [(1, 55), (0.1, 42), (0.02, 40), (0.1, 15)])
def test_a_far_level_that_the_signal_confirms_is_kept(swing, far):
    def level(hours):
        return np.where(np.abs(hours - 50.1) < 0.7, far + hours % 1 / 10, 30 + swing * (fill(hours) - 30))

    data = joined(recordings(level=level), export(level=level), lag=0)
    assert ((data.table["level"] - far).abs() < 0.2).sum() == 4 and not data.join_notes.warnings


def test_the_notes_say_whether_the_clocks_were_checked_and_a_check_overrules_the_trained_lag():
    records = Records.read(export(), "fill", BERLIN)
    agreed = joined(recordings(), export()).join_notes
    assert agreed.describe(records).endswith("The two clocks agree.")
    assert JoinNotes("--lag 6min").updated(agreed, records).clock_options == ""
    noise = export(level=lambda hours: np.random.default_rng(0).uniform(20, 40, len(hours)))
    said = joined(recordings(), noise).join_notes.describe(records)
    assert "could not be checked against each other" in said and "Make sure that the tag" in said


def test_the_only_column_of_numbers_holds_the_levels_of_the_crash_stops():
    stops = (
        crash_stops([8.6, 58.6]).rename(columns={"level [%]": "Füllgrad [%]"}).assign(Bemerkung=["a", "nass"])
    )
    assert Records.read(crash_stops=stops).crash_stops.name == "Füllgrad"
    with pytest.raises(MillwatchError, match="Name the column of measured levels"):
        Records.read(crash_stops=stops.assign(Nummer=[1, 2]))

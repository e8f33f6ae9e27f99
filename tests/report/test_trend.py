"""The report of rows that have a clock time."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from millwatch import MillwatchError
from millwatch.model.stops import HAS_STOPPED
from millwatch.model.training.historian.correction import TagCorrection
from millwatch.model.training.historian.notes import JoinNotes
from millwatch.report import prediction_report

# Summer time ends at 01:00 UTC.
START = pd.Timestamp("2021-10-30 22:00", tz="UTC")


@pytest.fixture
def timed(rows_of):
    """Four seconds of every minute, for six hours, with an overload in the second and an outage in the fifth."""
    minutes = np.repeat(np.r_[0:240, 300:360], 4)
    labels = np.where(minutes // 60 == 1, "overload", "normal")
    rows = rows_of(
        [f"{m}.wav" for m in minutes], labels, labels=("normal", "overload"), levels=level(minutes)
    )
    rows["start_s"] %= 4
    times = (START + pd.to_timedelta(60 * minutes + rows["start_s"].to_numpy(), "s")).tz_convert(
        "Europe/Berlin"
    )
    return rows.assign(end_s=rows["start_s"] + 1, time=[time.isoformat() for time in times])


def level(minutes):
    return 30 + 5 * np.sin(minutes / 13) + 4 * np.sin(minutes / 31)


def table(page, heading, index=-1):
    [section] = [section for section in page.sections if section.heading == heading]
    block = [block for block in section.blocks if block["kind"] == "table"][index]
    return pd.DataFrame(block["rows"], columns=block["names"])


def events(label, spans, file="x.wav"):
    starts_s, ends_s = np.array(spans, float).T
    times = {"start_s": starts_s, "raised_s": starts_s + 1, "end_s": ends_s, "peak_s": starts_s}
    return pd.DataFrame({"file": file, "label": label, **times, "peak": np.linspace(0.6, 1, len(spans))})


def test_periods_run_across_files_and_the_change_of_the_clocks_but_not_across_an_outage(timed):
    page = prediction_report(timed.sample(frac=1, random_state=0).sort_values(["file", "start_s"]), None)
    assert table(page, "Periods")[["State", "From", "Length"]].to_numpy().tolist() == [
        ["normal", "2021-10-31 00:00:00", "1 h"],
        ["overload", "2021-10-31 01:00:00", "1 h"],
        ["normal", "2021-10-31 02:00:00 (UTC+02:00)", "1 h 59 min 4 s"],
        ["normal", "2021-10-31 04:00:00", "59 min 4 s"],
    ]
    assert ">04:00</text>" in page.html()


def test_a_tag_is_laid_over_the_level_and_a_wrong_clock_is_named(timed):
    minutes = np.arange(-120, 480)
    export = pd.DataFrame({"Time": START + pd.to_timedelta(minutes, "min"), "Fill": level(minutes) - 1})
    page = prediction_report(timed, None, historian=export)
    assert ">Fill</text>" in page.html() and "over it in the mean" in dict(page.points)["How sure"]
    late = export.assign(Time=export["Time"] + pd.Timedelta("1h"))
    assert "--lag 1h" in prediction_report(timed, None, historian=late).verdict
    assert "--lag" not in prediction_report(timed, None, historian=late, lag="1h").verdict
    with pytest.raises(MillwatchError, match="--timezone"):
        prediction_report(timed, None, historian=export.assign(Time=export["Time"].dt.tz_localize(None)))


def test_an_overload_that_flickers_is_one_event_but_every_piece_of_iron_counts(rows_of):
    rows, spans = rows_of("x.wav", ["a"] * 300), [(20, 22), (25, 70), (73, 75), (150, 200), (204, 207)]
    page = prediction_report(rows, None, events=events("overload", spans))
    assert page.verdict.startswith("2 events")
    assert table(page, "Events")[["From", "To", "Alarms"]].to_numpy().tolist() == [
        ["0:20.00", "1:15.00", "3"],
        ["2:30.00", "3:27.00", "2"],
    ]
    assert prediction_report(rows, None, events=events("iron", spans)).verdict.startswith("5 events")


def test_many_events_are_all_listed_in_order_by_the_clock(timed):
    found = events("iron", [(1, 3)] * 100, [f"{minute}.wav" for minute in range(100)])
    listed = table(prediction_report(timed, None, events=found[::-1]), "Events")
    assert listed["From"].tolist() == [f"2021-10-31 {m // 60:02}:{m % 60:02}:01.00" for m in range(100)]


def test_a_segment_is_as_long_as_its_ends_say(rows_of):
    rows = rows_of("x.wav", ["a"] * 400, novelty=np.where(np.arange(400) == 311, 2, 0.5), hop_s=0.25)
    [row] = table(prediction_report(rows, None), "Sensor faults and unfamiliar segments").to_numpy().tolist()
    assert row[2:] == ["1:17.75", "1:18.75", "0:01.00"]


def test_a_stop_is_called_a_stop_and_its_guesses_are_not_drawn(timed):
    stands = timed["file"].isin([f"{minute}.wav" for minute in range(120, 240)])
    timed.loc[stands, ["status", "label", "level", "level_high"]] = "unfamiliar", "overload", 7000, 7002
    timed.loc[stands, "reason"] = f"{HAS_STOPPED}: every sensor is quiet"
    page = prediction_report(timed, None)
    assert page.verdict.endswith("The machine was stopped 40.0 % of the time.") and page.tone == "plain"
    assert table(page, "Periods")["State"].tolist() == ["normal", "overload", "stopped", "normal"]
    assert "What to look at" not in dict(page.points)
    assert "unfamiliar" not in page.html() and "000</text>" not in page.html()
    assert prediction_report(timed[stands], None).verdict == "The machine was stopped 100 % of the time."


def test_the_tag_is_compared_as_the_models_crash_stops_corrected_it(timed, mill_model):
    minutes = np.arange(-120, 480)
    export = pd.DataFrame({"Time": START + pd.to_timedelta(minutes, "min"), "Fill": level(minutes) + 2})

    def difference(model):
        said = dict(prediction_report(timed, None, model=model, historian=export).points)["How sure"]
        return float(re.search(r"differed from Fill by ([\d.]+)", said)[1])

    corrected = replace(mill_model, join_notes=JoinNotes(correction=TagCorrection("Fill", 1, -2, "Fill", "")))
    assert difference(mill_model) == pytest.approx(2, abs=0.05) and difference(corrected) < 0.05


@pytest.mark.parametrize(("ahead_min", "said"), [(6, "taken to be 6 min ahead"), (0, "not applied here")])
def test_the_lag_of_training_is_used_while_it_fits_and_the_page_says_so(timed, mill_model, ahead_min, said):
    minutes = np.arange(-120, 480)
    times = START + pd.to_timedelta(minutes + ahead_min, "min")
    model = replace(mill_model, join_notes=JoinNotes("--lag 6min", TagCorrection("Fill", 1, -2, "Fill", "")))
    page = prediction_report(
        timed, None, model=model, historian=pd.DataFrame({"Time": times, "Fill": level(minutes) + 2})
    )
    sure = dict(page.points)["How sure"]
    assert said in sure and "Fill − 2" in sure and "differed from Fill by 0.0" in sure
    assert "Only 20 min of this time was recorded" in " ".join(page.html().split())

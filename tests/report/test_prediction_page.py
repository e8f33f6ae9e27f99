import numpy as np
import pandas as pd
import pytest

from millwatch import MillwatchError, Recording
from millwatch.report import prediction_report
from millwatch.report.course import Course
from millwatch.report.tally import Tally


def test_guesses_at_unfamiliar_windows_and_faults_are_no_readings(rows_of):
    novelty = [0.5] * 6 + [3, 3, np.nan, np.nan]
    rows = rows_of("x.wav", list("aaaaaabbbb"), levels=np.array([20.0] * 6 + [90] * 4), novelty=novelty)
    page = prediction_report(rows, None)
    assert page.verdict == (
        "Read as “a” 60.0 % of the time. The level ran from 20 to 20, with a median of 20. "
        "A sensor was faulty 20.0 % of the time. The signal was unfamiliar 20.0 % of the time."
    )
    segments = Course.of(Tally.of(rows).rows).doubtful_segments()[["status", "at_s", "to_s"]]
    assert segments.to_numpy().tolist() == [["unfamiliar", 6, 8], ["sensor_fault", 8, 10]]


def test_a_dead_sensor_is_not_reported_as_a_quiet_shift(rows_of):
    rows = rows_of("x.wav", list("aaaa"), levels=1.0, novelty=np.nan)
    page = prediction_report(rows, None, events=pd.DataFrame(columns=["file", "label", "start_s", "end_s"]))
    assert page.tone == "bad"
    assert page.verdict.startswith("No window gave a reading")
    assert "sensor fault" in page.html()


@pytest.mark.parametrize(("hop_s", "length_s"), [(0.25, 3.0), (1, 9.0), (5, 9.0)])
def test_time_is_counted_once_whatever_the_hop(rows_of, hop_s, length_s):
    assert Tally.of(rows_of("x.wav", ["a"] * 9, hop_s=hop_s)).lengths_s.tolist() == [length_s]


def test_files_of_one_name_stay_apart_and_segments_of_one_file_together(rows_of):
    whole = rows_of("y.wav", list("aabb"))
    rows = pd.concat([rows_of("x.wav", list("aa")), rows_of("x.wav", list("bbb")), whole[2:], whole[:2]])
    assert Tally.of(rows).labels.T.to_dict("list") == {"x.wav": [2, 0], "x.wav (2)": [0, 3], "y.wav": [2, 2]}


def test_fifteen_hours_give_a_small_page_that_keeps_a_one_second_fault(rows_of):
    rng = np.random.default_rng(0)
    novelty = np.full(54_000, 0.5)
    novelty[40_000] = np.nan
    rows = rows_of("x.wav", rng.choice(["a", "b"], 54_000), levels=rng.normal(size=54_000), novelty=novelty)
    html = prediction_report(rows, None).html()
    assert len(html) < 400_000
    assert "11:06:40.00" in html
    assert ">12:00:00</text>" in html


def test_a_strange_minute_in_a_long_recording_is_raised_and_scattered_windows_are_not(rows_of):
    seconds = np.arange(10_000)
    for strange, tone in (seconds // 60 == 77, "warn"), (seconds % 100 == 0, "plain"):
        rows = rows_of("x.wav", ["a"] * 10_000, novelty=np.where(strange, 2, 0.5))
        assert prediction_report(rows, None).tone == tone


def test_five_thousand_files_give_a_small_page_that_names_the_bad_one(rows_of):
    rows = rows_of([f"{i // 4}.wav" for i in range(20_000)], ["a"] * 20_000, levels=np.arange(20_000.0))
    rows["start_s"] %= 4
    rows["end_s"] = rows["start_s"] + 1
    rows.loc[rows["file"] == "4321.wav", "status"] = "unfamiliar"
    page = prediction_report(rows, None, failures=[f"{i}.csv: it is empty." for i in range(900)])
    assert "Could not read 900 inputs" in page.verdict
    assert "4321.wav" in " ".join(dict(page.points)["What to look at"])
    assert len(page.html()) < 400_000


def test_a_model_of_levels_alone_gets_its_trend(rows_of):
    rows = pd.concat(rows_of(name, [None] * 5, labels=(), levels=np.arange(5.0)) for name in "uvwxyz")
    html = prediction_report(rows, None).html()
    assert "The level ran from 0 to 4" in html
    assert "90 % interval</text>" in html


def test_only_recordings_in_a_simulated_folder_are_marked(rows_of, tmp_path):
    (tmp_path / "made/continuous").mkdir(parents=True)
    (tmp_path / "made/.simulated").touch()
    (tmp_path / "made/continuous/x.wav").touch()
    (tmp_path / "real").mkdir()
    (tmp_path / "real/x.wav").touch()
    (tmp_path / "list.csv").write_text("file,label\nmade/continuous/x.wav,a\n")
    rows = rows_of("x.wav", ["a"])
    in_memory = Recording(np.zeros(9), 1, path=tmp_path / "made/continuous/x.wav")
    for inputs in (tmp_path / "made", str(tmp_path / "list.csv"), [tmp_path / "real", in_memory]):
        assert prediction_report(rows, inputs).simulated
    for inputs in (tmp_path / "real", Recording(np.zeros(9), 1), None):
        assert not prediction_report(rows, inputs).simulated


def test_other_tables_are_refused():
    with pytest.raises(MillwatchError, match=r"Model\.predict"):
        prediction_report(pd.DataFrame({"file": ["x"]}), None)


def test_a_model_of_one_class_claims_no_confidence(rows_of):
    rows = rows_of("x.wav", list("aaaa"))
    rows = rows.drop(columns=[name for name in rows if name.startswith("p_") and name != "p_a"])
    assert "confidence" not in dict(prediction_report(rows, None).points)["How sure"]


def test_an_unfamiliar_level_gets_its_reason_and_the_advice_to_recalibrate(rows_of):
    rows = rows_of("x.wav", list("aaaa"), levels=20.0, novelty=[0.5, 3, 3, 3])
    page = prediction_report(rows.assign(reason=[None, "it has worn", "it has worn", "it is loud"]), None)
    assert page.verdict.endswith("unfamiliar 75.0 % of the time, most often because it has worn.")
    assert "millwatch recalibrate" in page.html() and "First reason" in page.html()

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from millwatch.evaluation.comparison import Duel
from millwatch.evaluation.events import EventScores
from millwatch.evaluation.splits import Optimism
from millwatch.report import evaluation_report
from millwatch.report.findings import least_caught


def perfect(n):
    return [("a", "a" * 10), ("b", "b" * 10)] * n


def said(evaluation):
    page = evaluation_report(evaluation, None)
    points = {name: text if isinstance(text, str) else " ".join(text) for name, text in page.points}
    return page, points


def with_events(evaluation, *, caught, missed=0, false=0, hours):
    starts = np.arange(caught + missed + false, dtype=float)
    truth = pd.DataFrame({"file": "run0.wav", "start_s": starts, "end_s": starts + 0.5, "delay_s": 0.75})
    truth.loc[caught:, "delay_s"] = np.nan
    alarms = truth.assign(false=truth.index >= caught, peak=starts, peak_s=starts).drop(
        range(caught, caught + missed)
    )
    events = EventScores("b", truth[: caught + missed], alarms, hours)
    return replace(evaluation, scores={n: replace(s, events=events) for n, s in evaluation.scores.items()})


def test_many_perfect_groups_are_reliable_and_need_nothing(evaluation_of):
    page, points = said(evaluation_of(perfect(20)))
    assert page.tone == "good"
    assert "reliably" in page.verdict
    assert "clearly ahead (better in 20 of 40 groups, worse in 0)" in points["Against loudness alone"]
    assert points["What went wrong"] == "The model made no mistake."
    assert "no gap" in points["What to record next"]


def test_a_perfect_score_on_few_groups_is_not_called_reliable(evaluation_of):
    page, points = said(evaluation_of(perfect(2)))
    assert page.tone == "warn"
    assert "may be luck" in points["Against loudness alone"]
    assert "“a” has 2 and “b” has 2" in points["What to record next"]


def test_guessing_is_called_so_even_if_one_class_makes_it_look_accurate(evaluation_of):
    page, points = said(evaluation_of([("a", "a" * 100), ("b", "aa")] * 6))
    assert page.tone == "bad"
    assert "guessing" in page.verdict
    assert "no better" in points["Against loudness alone"]


def test_the_verdict_has_one_figure_for_loudness_and_explains_its_words(evaluation_of):
    page, points = said(evaluation_of([("a", "a" * 30), ("b", "b" * 10)] * 6))
    assert {tile.name: tile.value for tile in page.tiles}["By loudness alone"] == "50.0 %"  # And not 75 %.
    assert "50.0 % of the time" in points["Against loudness alone"]
    above = " ".join([page.verdict, *(" ".join(tile) for tile in page.tiles)])
    assert not re.search("auto|window|fold|group", above) and "default method" in page.subtitle
    assert "called windows" in next(iter(points.values())) and "fold" not in " ".join(points.values())


def test_an_optimistic_split_leads_the_verdict(evaluation_of):
    optimism = Optimism("a came from one recording", "Record each state again. Use another day.")
    page, points = said(evaluation_of(perfect(20), optimism=optimism))
    assert page.tone == "warn"
    assert page.verdict.startswith("The score is optimistic")
    assert "reliably" not in page.verdict
    assert points["How sure"].startswith("The score is optimistic: a came from one recording.")
    assert points["What to record next"] == "Record each state again. Use another day."


def test_a_confused_pair_and_its_recordings_are_named(evaluation_of):
    _, points = said(evaluation_of([("b", "aaaabbbbbb"), ("b", "aabbbbbbbb"), *perfect(5)]))
    assert (
        "The model made mistakes in 2 of 12 recordings: "
        "run0.wav (4 of 10 windows, taken for “a”) and run1.wav (2 of 10" in points["What went wrong"]
    )
    assert "8.6 % of “b” was taken for “a”" in points["What to record next"]


def test_a_label_is_doubted_only_if_every_method_gets_the_recording_wrong(evaluation_of):
    runs = [("b", "a" * 10), *perfect(6)]
    assert "Check the label of run0.wav" in said(evaluation_of(runs))[1]["What to record next"]
    _, points = said(evaluation_of(runs, others={"other": [("b", "b" * 10), *perfect(6)]}))
    assert "Check the label" not in points["What to record next"]
    assert "lead of other over auto may be luck" in points["Between the methods"]


def test_the_first_method_is_compared_with_every_other_and_a_better_one_is_advised(evaluation_of):
    runs = [("a", "a" * 8 + "bb"), ("b", "b" * 8 + "aa")] * 2
    evaluation = evaluation_of(runs, others={"best": perfect(2), "next": perfect(2)})
    _, points = said(evaluation)
    between, advice = points["Between the methods"], points["What to record next"]
    for name in "best", "next":
        assert f"lead of {name} over auto may be luck (better in 4 of 4 groups, worse in 0)" in between
    assert "best ties with that of next" in between and "at least 6 groups" in between
    assert advice.startswith("Try best before you record more") and "was taken for" not in advice
    row = evaluation.compare().loc["auto", "best", "label"]
    assert row.tolist() == pytest.approx([-0.2, 0, 4, 4, 2 / 2**4])


def test_a_lead_of_a_fraction_of_a_point_is_a_tie(evaluation_of):
    rest = [("b", "b" * 80 + "a" * 20)] * 2
    evaluation = evaluation_of([("a", "a" * 100), *rest], loudness=[("a", "a" * 99 + "b"), *rest])
    assert "that is a tie" in said(evaluation)[1]["Against loudness alone"]


def test_data_that_loudness_solves_is_said_to_prove_little(evaluation_of):
    _, points = said(evaluation_of(perfect(20), loudness=perfect(20)))
    assert "Loudness alone tells these recordings apart" in points["What to record next"]


def test_labels_that_only_the_model_or_only_the_test_has_are_named(evaluation_of):
    advice = said(evaluation_of([("a", "aaa"), ("c", "aaa")] * 5))[1]["What to record next"]
    assert "Train on “c”" in advice
    assert "Record “b”" in advice


def test_a_small_level_error_that_varies_between_runs_needs_confirming(evaluation_of):
    runs = [(None, [None] * 4, x, x + off) for x, off in ((10, 0.0), (20, 0.0), (40, 0.0), (50, 12.0))]
    page, _ = said(evaluation_of(runs, labels=()))
    assert page.tone == "warn"
    assert "must confirm" in page.verdict


def test_a_gap_in_the_levels_and_a_bias_are_found(evaluation_of):
    levels = [10, 12, 14, 16, 18, 40, 42, 44, 46, 48]
    evaluation = evaluation_of([(None, [None] * 4, x, x + 3.0) for x in levels], labels=())
    page, points = said(evaluation)
    assert page.verdict == "The level is followed closely, off by 3 on average."
    assert "always guessing the median gives 15. The level reads 3 too high" in points["How good"]
    assert "between 18 and 40" in points["What to record next"]
    assert "held the true level only 0 %" in points["What to record next"]
    assert "Level read" in page.html()


@pytest.mark.parametrize(
    ("counts", "tone", "words"),
    [
        ({"caught": 10, "hours": 0.5}, "warn", "Record at least 24 h"),
        ({"caught": 10, "hours": 30}, "warn", "19 more events"),
        ({"caught": 29, "hours": 24}, "good", "no gap"),
        ({"caught": 29, "false": 1, "hours": 30}, "warn", "it takes 38 h"),
        ({"caught": 29, "false": 9, "hours": 30}, "bad", "Listen first to the 9 alarms"),
        ({"caught": 5, "missed": 5, "hours": 30}, "bad", "5 missed events"),
        ({"caught": 0, "hours": 0}, "warn", "29 more events"),
    ],
)
def test_events_are_judged_by_their_bounds(evaluation_of, counts, tone, words):
    page, points = said(with_events(evaluation_of(perfect(20)), **counts))
    assert page.tone == tone
    assert words in points["What to record next"]


def test_misses_do_not_hide_too_many_false_alarms(evaluation_of):
    page, _ = said(with_events(evaluation_of(perfect(20)), caught=19, missed=4, false=6, hours=0.4))
    assert "Too many are missed, and that is more than one false alarm a shift." in page.verdict


@pytest.mark.parametrize("novelty", [np.nan, [np.nan, 2, 2]])
def test_dead_sensors_give_a_page_that_says_so(evaluation_of, novelty):
    page, points = said(evaluation_of([("a", "aaa", 20, 21.0)], novelty=novelty))
    assert page.tone != "good"
    assert "Check the sensor" in points["What to record next"]
    assert "nan" not in (page.verdict + " ".join(points.values())).split()
    assert "sensor fault and could not be scored" in page.html()


def test_the_tests_agree_with_scipy():
    for better, worse in np.ndindex(12, 6):
        clear = better > worse and binomtest(better, better + worse).pvalue < 0.05
        assert Duel(better, worse, 30).clear == clear
        expected = binomtest(better, better + worse).pvalue if better + worse else 1
        assert Duel(better, worse, 30).p_value == pytest.approx(expected)
    bound = binomtest(17, 20, alternative="greater").proportion_ci().low
    assert least_caught(17, 20) == pytest.approx(bound)


def test_a_good_score_on_two_groups_is_unproven_and_not_bad(evaluation_of):
    page, _ = said(evaluation_of([("a", "a" * 10), ("b", "b" * 7 + "a" * 3)]))
    assert page.tone == "warn" and page.verdict.startswith("There are too few separate recordings")


def test_a_rare_class_is_blamed_before_the_sensor(evaluation_of):
    page, points = said(evaluation_of([*perfect(6), ("c", "aaa")]))
    assert "averaged over the classes" in page.verdict
    assert "Record more of “c”, and check" in points["What to record next"]
    assert "another place" not in points["What to record next"]


def test_with_bounds_the_level_leads_and_mistakes_beside_a_bound_are_called_so(evaluation_of):
    def state(level):
        return "ab"[level >= 40]

    levels = [20, 24, 28, 32, 36, 38, 40.2, 40.4, 44, 48]
    runs = [(state(x), state(x - 0.5) * 4, x, x - 0.5) for x in levels]
    page, points = said(replace(evaluation_of(runs), bounds=(40,)))
    assert page.verdict.startswith("The level is followed closely")
    assert (
        "wrong in 8 of 40 windows, and in all of those the true level lay within 0.4 of a bound"
        in page.verdict
    )
    assert "“b”, was right 50.0 %" in page.verdict
    assert "passes 40" in points["What to record next"] and "label" not in points["What to record next"]

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from millwatch import MillwatchError, dsp, report
from millwatch.methods.cwt_resnet.curves import LearningCurves

TIMES = np.arange(4000) / 1000
NOISE = np.random.default_rng(0).normal(0, 0.2, 4000)
X = 2 * np.sin(2 * np.pi * 50 * TIMES) + np.sin(2 * np.pi * 200 * TIMES) + NOISE
BANDS = [(40, 60), (190, 210), (300, 320)]


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.savefig(io.BytesIO(), dpi=30)


@pytest.fixture
def parts():
    return dsp.ewt(X, rate_hz=1000, bands=BANDS)


def test_bands_lie_on_a_spectrum_in_the_signals_units(parts, ax):
    assert report.plot_ewt_bands(parts, unit="g", ax=ax) is ax
    frequencies, amplitude = ax.lines[0].get_data()
    assert (frequencies[amplitude.argmax()], amplitude.max()) == pytest.approx((50, 2), rel=0.02)
    assert [(p.get_x(), p.get_x() + p.get_width()) for p in ax.patches] == BANDS
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Frequency (Hz)", "Amplitude (g)")


def test_modes_and_correlations_show_which_are_kept(parts, ax):
    chosen = dsp.sensitive_modes(X, parts.modes)
    modes = report.plot_ewt_modes(parts, selected=chosen.selected, ax=Figure().subplots())
    first, second, third, residue = (line.get_color() for line in modes.lines)
    assert first == second != third == residue
    assert modes.get_yticklabels()[1].get_text() == "2: 190–210 Hz"
    report.plot_mode_correlations(chosen, ax=ax)
    assert [bar.get_height() for bar in ax.patches] == pytest.approx(chosen.correlations)
    assert ax.lines[0].get_ydata()[0] == chosen.threshold


def test_a_batch_is_refused_with_the_remedy(ax):
    with pytest.raises(MillwatchError, match="Pick one channel"):
        report.plot_ewt_modes(dsp.ewt(np.stack([X, X]), rate_hz=1000, bands=BANDS), ax=ax)


def test_a_tone_lies_at_its_frequency_and_level_on_the_scalogram(ax):
    report.plot_scalogram(dsp.scalogram(np.sin(2 * np.pi * 200 * TIMES), rate_hz=1000), ax=ax)
    mesh = ax.collections[0]
    column = mesh.get_array()[:, 100]
    assert mesh.get_coordinates()[column.argmax(), 0, 1] == pytest.approx(200, rel=0.05)
    assert column.max() == pytest.approx(0, abs=0.5)


def test_a_tenth_of_the_amplitude_is_20_db_and_a_click_survives_thinning(ax):
    before, after = report.plot_subtraction(X, X / 10, rate_hz=1000, ax=ax).lines
    assert before.get_ydata() - after.get_ydata() == pytest.approx(20)
    click = np.zeros(100_001)
    click[77_777] = 5
    line = report.plot_subtraction(click, click, rate_hz=1000, domain="time", ax=ax).lines[-1]
    assert len(line.get_ydata()) <= 2000
    assert line.get_ydata().max() == 5


def test_entropy_curves_leave_out_infinities_and_keep_odd_labels_as_text(ax):
    labels = [r"$\oops$"] * 3 + ["_b"]
    report.plot_entropy_curves([[1, 2], [3, np.inf], [2, 4], [7, 7]], labels, ax=ax)
    assert [list(line.get_ydata()) for line in ax.lines] == [[2, 3], [7, 7]]
    assert len(ax.get_legend().get_texts()) == 2


def test_training_histories_are_drawn_from_their_first_step(ax):
    assert report.plot_swarm({"aepso": [3, 2, 2]}, ax=ax).lines[0].get_xydata().tolist()[0] == [0, 3]
    curves = LearningCurves(training_accuracy=[0.5, 0.75], kept_epoch=2)
    training, kept = report.plot_learning_curves(curves, ax=Figure().subplots()).lines
    assert training.get_xydata().tolist() == [[1, 50], [2, 75]]
    assert kept.get_xdata()[0] == 2


def test_the_confusion_has_the_truth_down_its_rows():
    ax = report.plot_confusion(pd.DataFrame([[7, 3], [0, 5]], ["a", "b"], ["a", "b"]))
    pyplot.close(ax.figure)
    cells = {text.get_text(): tuple(np.round(text.get_position())) for text in ax.texts}
    assert cells["3"] == cells["30.0\u00a0%"] == (1, 0)
    assert ax.yaxis_inverted()


def test_levels_show_each_recordings_mean(ax):
    rows = pd.DataFrame({"file": list("xxyy"), "true_level": [10, 10, 20, 20], "level": [9, 13, 20, np.nan]})
    assert report.plot_levels(rows, ax=ax).lines[1].get_xydata().tolist() == [[10, 11], [20, 20]]


def test_one_window_in_fifteen_hours_fills_its_lane(rows_of, ax):
    answers = np.where(np.arange(54_000) == 36_000, "b", "a")
    report.plot_timeline(rows_of("x.wav", answers), ax=ax)
    values, edges, floor = ax.patches[-2].get_data()
    assert floor - values.min() > 0.7
    assert edges[values.argmin()] == pytest.approx(10, abs=0.05)


def test_the_trend_is_broken_at_gaps_and_faults(rows_of, ax):
    rows = rows_of("x.wav", ["a"] * 6, levels=np.arange(6.0), novelty=[0, np.nan, 0, 0, 0, 0]).drop(3)
    values, edges, _ = report.plot_level_trend(rows, ax=ax).patches[0].get_data()
    np.testing.assert_equal((values, edges), ([0, np.nan, 2, np.nan, 4, 5], np.arange(7)))


def test_a_timeline_refuses_several_recordings(rows_of, ax):
    with pytest.raises(MillwatchError, match="one recording"):
        report.plot_timeline(rows_of(["x", "y"], ["a", "a"]), ax=ax)

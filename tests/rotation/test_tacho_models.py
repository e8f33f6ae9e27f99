"""Models that were trained with a tacho, on the simulated plant mill."""

import logging

import numpy as np
import pandas as pd
import pytest
import soundfile
from turning import MILL, NAMES, RATE, recorded, running, stopped_beside_a_twin

import millwatch
from millwatch import MillwatchError
from millwatch.model.overview import overview_lines
from millwatch.recordings.channels import Channels


@pytest.fixture(scope="module")
def model(tacho_path):
    return millwatch.load_model(tacho_path)


def test_the_pulse_is_no_sensor_and_a_window_is_three_turns(model):
    assert model.channel_names == ("shell_feed", "shell_discharge", "bearing")
    assert model.window_s == pytest.approx(3 * 60 / MILL.rpm(), rel=0.01)
    assert "the toe's angle helps" in dict(overview_lines(model))["Tacho"]


@pytest.mark.parametrize("place", range(3))
def test_setting_a_tacho_apart_loses_nothing(place):
    whole = Channels(3, ("a", "b", "c"), numbers=(5, 2, 7))
    assert whole.with_tacho(place + 1).inputs == whole
    assert Channels(3).with_tacho(place + 1).name(place % 2) != f"channel {place + 1}"


def test_the_level_holds_between_the_trained_speeds_in_any_order_of_channels(model):
    samples = running(27, 35, 1.02)
    rows = model.predict(recorded(samples))
    assert "ok" in set(rows["status"]) and (rows["level"] - 35).abs().max() < 2
    pd.testing.assert_frame_equal(model.predict(recorded(samples[::-1], NAMES[::-1])), rows)
    pd.testing.assert_frame_equal(model.predict(recorded(samples, None)), rows)


def test_a_speed_that_training_never_saw_is_unfamiliar_and_named(model):
    rows = model.predict(recorded(running(14, 30, 0.88)))
    assert set(rows["status"]) == {"unfamiliar"}
    assert f"the mill's speed is {MILL.rpm(0.88):.3g} rpm" in rows["reason"][0]


def test_a_stopped_mill_beside_a_louder_twin_is_never_ok(model):
    rows = model.predict(recorded(stopped_beside_a_twin(27)))
    assert set(rows["status"]) == {"unfamiliar"}
    assert set(rows["reason"]) == {"the machine has stopped: the tacho gives no pulse"}


def test_a_broken_tacho_on_a_turning_mill_is_no_stop(model):
    samples = running(27, 35, 1.02)
    samples[1] = 0
    assert set(model.predict(recorded(samples))["reason"]) == {
        "the tacho gives no pulse, though the mill turns"
    }


def test_a_moved_mark_is_found_out_and_a_crash_stop_corrects_it(model):
    def moved(samples):
        samples[1] = np.roll(samples[1], round(RATE * 60 / MILL.rpm() * 40 / 360))
        return recorded(samples)

    later = moved(running(27, 27, day=8))
    rows = model.predict(later)
    assert set(rows["status"]) == {"unfamiliar"} and "the tacho's mark had moved" in rows["reason"][0]
    rows = millwatch.recalibrate(model, moved(running(54, 33)), 33).predict(later)
    assert set(rows["status"]) == {"ok"} and (rows["level"] - 27).abs().max() < 2


def test_a_recording_without_the_tacho_is_refused(model):
    with pytest.raises(
        MillwatchError, match=r"has 3 channels.*the model has 4 channels \(shell_feed, tacho,"
    ):
        model.predict(recorded(np.delete(running(14, 30), 1, axis=0), None))


def test_training_names_a_wrong_or_forgotten_tacho_and_leaves_out_a_stop(tmp_path, caplog):
    for name, samples in {
        "a": running(27, 22),
        "b": running(27, 35, 1.02),
        "c": stopped_beside_a_twin(14),
    }.items():
        soundfile.write(tmp_path / f"{name}.wav", samples.T, RATE, "FLOAT")
    (manifest := tmp_path / "manifest.csv").write_text("file,level\na.wav,22\nb.wav,35\nc.wav,30\n")
    with pytest.raises(MillwatchError, match="The tacho, channel 4, gives no steady pulse"):
        millwatch.train(manifest, tacho=4)
    with pytest.raises(MillwatchError, match="for the tacho: there is no channel 9"):
        millwatch.train(manifest, tacho=9)
    with caplog.at_level(logging.WARNING, "millwatch"):
        trained = millwatch.train(manifest, tacho="2")
        millwatch.load_windows(pd.DataFrame({"file": [recorded(running(14, 30))], "label": "normal"}))
    assert [row["file"] for row in trained.trained_on] == ["a.wav", "b.wav"]
    assert (
        "no steady turning in 1 window, left out of c.wav" in caplog.text
        and 'add --tacho "tacho"' in caplog.text
    )

"""A row that is not `ok` says which check, and which sensor."""

import numpy as np
import pytest
from tones import RATE, campaign, tone

import millwatch
from millwatch import Recording
from millwatch.model.readings import Readings
from millwatch.recordings.source import Source


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return millwatch.train(campaign(tmp_path_factory.mktemp("tones"), channels=2, repeats=3, seconds=8))


USUAL = tone(100, 2, channels=2, seed=99)
NOISE = np.random.default_rng(0).normal(0, 0.14, USUAL.shape[1])


@pytest.mark.parametrize(
    ("samples", "status", "reason"),
    [
        (USUAL * [[1], [0]], "degraded", "^channel 2 is flat$"),
        (USUAL * [[np.nan], [0]], "sensor_fault", "^channel 1 is not finite, channel 2 is flat$"),
        (USUAL * [[1], [30]], "unfamiliar", "channel 2 is much (louder|higher)"),
        (USUAL / 20, "unfamiliar", "^the machine has stopped: every sensor is over 10 dB quieter"),
        (np.vstack([NOISE, USUAL[1]]), "degraded", "^channel 1 is carrying only noise$"),
        (USUAL * [[30], [0]], "unfamiliar", "^channel 2 is flat, and .*channel 1"),
    ],
)
def test_the_reason_names_the_check_and_the_sensor(model, samples, status, reason):
    rows = model.predict(Recording(np.hstack([USUAL, samples]), RATE))
    assert rows["status"].tolist() == ["ok", "ok", status, status]
    assert (
        rows["reason"][:2].isna().all() and rows["reason"][2:].str.contains(reason.replace("(", "(?:")).all()
    )
    assert (rows["novelty"] > 1).equals(rows["status"] == "unfamiliar")
    assert rows["novelty"].isna().equals(rows["status"] == "sensor_fault")


def test_an_event_and_a_written_table_give_the_reason(model):
    recording = Recording(np.hstack([USUAL, USUAL * [[1], [30]], USUAL * [[0], [1]]]), RATE)
    assert model.events(recording, "unfamiliar")["reason"].notna().tolist() == [True]
    readings = model.read(Source.of(recording))
    assert Readings.from_bytes(readings.to_bytes()).to_frame("x").equals(readings.to_frame("x"))


def test_no_sensor_of_an_idling_crusher_is_blamed_for_peaks_that_training_hardly_had():
    def run(seed, *has_coal):
        crusher = millwatch.simulate.Crusher(seed)
        return Recording(np.hstack([crusher.run(10, coal=coal).samples for coal in has_coal]), 10_240)

    model = millwatch.train({"normal": [run(seed, seed != 104, True) for seed in range(100, 107)]})
    rows = model.predict([run(seed, False) for seed in range(400, 408)], hop_s=0.25)
    assert set(rows["status"]) <= {"ok", "unfamiliar"}


def test_a_sensor_that_hears_impacts_is_not_blamed_where_a_thin_feed_has_no_peaks():
    def run(seed, **feed):
        return Recording(millwatch.simulate.Crusher(seed).run(15, **feed).samples, 10_240)

    model = millwatch.train({"normal": [run(seed, coal=True) for seed in range(3)]})
    rows = model.predict([run(seed, wood=True) for seed in range(10, 16)], hop_s=0.25)
    assert set(rows["status"]) <= {"ok", "unfamiliar"}
    samples = run(1, coal=True).samples.copy()
    samples[1] = np.random.default_rng(0).normal(0, samples[1].std() / 2, samples.shape[1])
    assert (model.predict(Recording(samples, 10_240))["status"] == "degraded").mean() > 0.5

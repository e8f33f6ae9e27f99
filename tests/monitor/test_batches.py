"""Machines are read together, and each gets what it would get alone."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soxr
from live import RATE, crusher_signal, with_iron

import millwatch
from millwatch.learn.perceptron import Perceptron
from millwatch.model import stream
from millwatch.monitor.analysis import batches
from millwatch.monitor.inbox import Run
from millwatch.recordings.channels import Channels
from millwatch.recordings.source import Source


def feed_together(live, signals, rates, step_s):
    """Every machine's next block arrives while the loop is busy, so that it finds them all waiting."""
    runs = {name: Run(Source(name, rates.get(name, RATE), Channels(3))) for name in signals}

    def put(_):
        for name, run in runs.items():
            block = signals[name][:, run.n_times :][:, : round(step_s * run.source.rate_hz)]
            if block.size:
                live.monitor.machines[name].inbox.put(run, block, wait=True)

    while any(run.n_times < signals[name].shape[1] for name, run in runs.items()):
        live.do(put, next(iter(signals)))
        while any(machine.inbox.is_waiting for machine in live.monitor.machines.values()):
            live.do(lambda _: None, next(iter(signals)))
    for name, run in runs.items():
        live.monitor.machines[name].inbox.finish(run)
        live.analyse(name)


@pytest.fixture
def batch_sizes(monkeypatch):
    """How many machines' requests each batch held."""
    sizes, real = [], batches.Batch.__init__
    monkeypatch.setattr(
        batches.Batch,
        "__init__",
        lambda self, each, *more: sizes.append(len(each)) or real(self, each, *more),
    )
    return sizes


@pytest.mark.parametrize("step_s", [0.25, 1.7])
def test_each_machine_gets_the_rows_and_events_of_its_own_signal(
    rig, crusher_path, tmp_path, batch_sizes, step_s
):
    dead = with_iron()[:, 2 * RATE :]
    dead[1, 9 * RATE :] = 0
    signals = {
        "a": with_iron(),
        "b": crusher_signal(("coal", 12)),
        "c": dead,
        "d": with_iron()[:, 999:].astype(float),
    }
    signals |= {name: soxr.resample(signals[other].T, RATE, 16_000).T for name, other in ("ea", "fb")}
    rates = dict.fromkeys("ef", 16_000)
    for name in signals:
        (tmp_path / f"{name}.mw").write_bytes(crusher_path.read_bytes())
    live = rig(*({"name": name, "model": f"{name}.mw"} for name in signals))
    feed_together(live, signals, rates, step_s)

    assert {2, 3} <= set(batch_sizes)
    model = millwatch.load_model(crusher_path)
    for name, signal in signals.items():
        recording = millwatch.Recording(signal, rates.get(name, RATE))
        rows, expected = (
            pd.DataFrame(reading.row for reading in live.readings(name)),
            model.predict(recording),
        )
        assert rows[["status", "label"]].equals(expected[["status", "label"]])
        numbers = ["start_s", "novelty", "p_iron"]
        np.testing.assert_allclose(rows[numbers], expected[numbers], atol=1e-4)
        raised = [x.signal_s for x in live.changes("iron") if (x.machine, x.change) == (name, "raised")]
        assert raised == pytest.approx(model.events(recording, "iron").raised_s.tolist())
        assert bool(raised) == (name not in "bf")


def test_machines_with_different_models_are_examined_together_and_each_read_by_its_own(
    rig, crusher_path, tmp_path, monkeypatch
):
    model, n_models, real = millwatch.load_model(crusher_path), [], batches.listen
    listener = model.impacts.listener
    deaf = Perceptron((np.array([[0]] * len(listener.usual_rings) + [[0], [-99]], np.float32),))
    listener = replace(listener, experts=dict.fromkeys(listener.experts, deaf))
    replace(model, impacts=replace(model.impacts, listener=listener)).save(tmp_path / "deaf.mw")
    monkeypatch.setattr(batches, "listen", lambda each, x: n_models.append(len(set(each))) or real(each, x))
    live = rig({"name": "a", "model": crusher_path}, {"name": "deaf", "model": "deaf.mw"})
    feed_together(live, dict.fromkeys(["a", "deaf"], with_iron()), {}, 0.75)

    assert 2 in n_models
    raised = [(x.machine, x.signal_s) for x in live.changes("iron") if x.change == "raised"]
    assert raised == [("a", model.events(millwatch.Recording(with_iron(), RATE), "iron").raised_s.item())]
    assert len(live.readings("deaf")) == len(live.readings("a")) > 0


def test_a_failure_in_one_machines_windows_stops_no_other(rig, crusher_path, monkeypatch):
    real = stream.examine

    def examine(cut):
        if (cut.samples == 77).any():
            raise RuntimeError("a fault in the model")
        return real(cut)

    monkeypatch.setattr(stream, "examine", examine)
    signals = {name: crusher_signal(("coal", 2)) for name in "abc"}
    signals["b"][0, 5] = 77
    live = rig(*({"name": name, "model": crusher_path} for name in signals))
    feed_together(live, signals, {}, 1)
    assert [len(live.readings(name)) for name in signals] == [2, 0, 2]
    assert "a fault in the model" in live.status("b").problem


def test_only_machines_whose_settings_leave_their_models_equal_share_one(rig, crusher_path):
    limits_db = {"a": None, "b": 20, "c": 20, "d": 30}
    live = rig(
        *({"name": name, "model": crusher_path, "stopped_below_db": db} for name, db in limits_db.items())
    )
    a, b, c, d = (live.status(name).plan.model for name in limits_db)
    assert b is c and [model.stop.quiet_db for model in (a, b, d)] == [10, 20, 30]

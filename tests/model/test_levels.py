import numpy as np
import pandas as pd
import pytest
from tones import write

import millwatch
from millwatch import MillwatchError, Recording, simulate
from millwatch.model.states import LoadStates


def read(model, fill, seed=50):
    return model.predict(Recording(simulate.Mill(seed).run(5, fill).samples, 10_240))


def test_levels_follow_the_fill_of_new_runs(mill_model):
    rows = pd.concat([read(mill_model, fill, fill).assign(fill=fill) for fill in range(14, 55, 5)])
    assert (rows["level"] - rows["fill"]).abs().mean() < 4.5
    assert rows["fill"].between(rows["level_low"], rows["level_high"]).mean() > 0.85


def test_one_empty_and_one_full_recording_are_a_first_calibration(mill_data):
    table = pd.read_csv(mill_data).sort_values("level").iloc[[0, -1]]
    model = millwatch.train(
        table.assign(file=[mill_data.parent / f for f in table["file"]])[["file", "level"]]
    )
    empty, half, full = (read(model, fill) for fill in (13, 33, 54))
    assert empty["level"].max() < half["level"].min() < half["level"].mean() < full["level"].mean()
    assert half["status"].eq("ok").all()
    assert half["level_low"].mean() < 33
    assert half["label"].isna().all()


def test_the_interval_of_two_recordings_covers_other_days(tmp_path):
    def sound(seed, fill):
        return simulate.Mill(seed, noise_db=10).run(5, fill).samples

    others = {fill: Recording(sound(fill, fill), 10_240) for fill in range(14, 55, 3)}
    covered = []
    for seed in range(100, 112, 2):
        files = [write(tmp_path / f"{s}.wav", sound(s, f), 10_240) for s, f in [(seed, 13), (seed + 1, 55)]]
        model = millwatch.train(pd.DataFrame({"file": files, "level": [13, 55]}))
        rows = pd.concat([model.predict(recording).assign(fill=fill) for fill, recording in others.items()])
        covered.append(rows["fill"].between(rows["level_low"], rows["level_high"]).mean())
    assert np.mean(covered) >= 0.9


def test_states_come_from_the_level_and_survive_saving(mill_model, tmp_path):
    mill_model.with_states((25, 45), "lean,fine,choked").save(tmp_path / "m.mw")
    model = millwatch.load_model(tmp_path / "m.mw")
    rows = pd.concat([read(model, fill) for fill in (14, 33, 55)])
    expected = pd.cut(
        rows["level"], [-np.inf, 25, 45, np.inf], right=False, labels=["lean", "fine", "choked"]
    )
    assert rows["label"].tolist() == expected.tolist()
    assert rows["label"].nunique() == 3
    np.testing.assert_allclose(rows.filter(like="p_").sum(axis=1), 1)


def test_a_bound_belongs_to_the_upper_state_and_splits_the_probability():
    states = LoadStates.of("20,40")
    assert [states.names[i] for i in states.index(np.array([19.9, 20, 40]))] == [
        "underload",
        "normal",
        "overload",
    ]
    np.testing.assert_allclose(states.probabilities(np.array([[30.0, 20, 40]])), [[0.05, 0.9, 0.05]])


@pytest.mark.parametrize(
    ("bounds", "names"),
    [("40,20", None), ("a", None), ((), None), ("20,nan", None), ("20", "a,a"), ("20", "a")],
)
def test_bad_bounds_are_refused(bounds, names):
    with pytest.raises(MillwatchError, match="bounds"):
        LoadStates.of(bounds, names)


@pytest.mark.parametrize("bounds", [None, (20, 40)])
@pytest.mark.parametrize("columns", [["file", "level"], ["file", "level", "label"]])
def test_a_state_that_was_recorded_without_a_level_gets_none(mill_data, tmp_path, bounds, columns):
    def idle(seed):
        run = simulate.Mill(seed).run(5, 30)
        return run.samples - run.clean

    table = pd.read_csv(mill_data)[columns]
    table["file"] = [mill_data.parent / file for file in table["file"]]
    stopped = pd.DataFrame({"file": [write(tmp_path / "idle.wav", idle(1), 10_240)], "label": "idle"})
    model = millwatch.train(pd.concat([table, stopped]), bounds=bounds)
    rows = model.predict(Recording(idle(2), 10_240))
    assert rows["label"].eq("idle").all()
    assert rows["level"].isna().all()
    running = read(model, 30)
    assert running["level"].between(20, 40).all()
    assert not running["label"].eq("idle").any()


def test_two_windows_a_recording_still_follow_the_level(tmp_path):
    evaluation = millwatch.evaluate(simulate.write_mill(tmp_path, runs=3, duration_s=8), window_s=4, folds=3)
    assert evaluation.levels.mean_absolute_error < 4


def test_bounds_in_another_unit_are_refused(mill_model):
    with pytest.raises(MillwatchError, match=r"0.2, 0.4 lie outside the recorded levels, 1\d"):
        mill_model.with_states((0.2, 0.4))

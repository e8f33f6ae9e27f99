import numpy as np
import pandas as pd
import pytest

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

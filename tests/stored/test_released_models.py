from pathlib import Path

import pandas as pd
import pytest

import millwatch
from millwatch.methods import METHODS

MODELS = sorted(Path(__file__).parent.glob("format_*/*.mw"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_stored_model_gives_the_readings_that_it_gave(path):
    rows = millwatch.load_model(path).predict(path.with_name("probe.wav")).drop(columns="file")
    pd.testing.assert_frame_equal(rows, pd.read_csv(path.with_suffix(".csv")), rtol=1e-3, atol=1e-4)


def test_every_method_has_a_stored_model():
    assert {path.stem for path in MODELS} == set(METHODS) - {"loudness"}

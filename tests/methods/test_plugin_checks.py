"""Training refuses a method from another package that would give a wrong model file."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import softmax

import millwatch
from millwatch import MillwatchError, Recording
from millwatch.methods.method import Method
from millwatch.model import estimator
from millwatch.stored import Stored


def rms(samples):
    return samples.std(axis=(1, 2))


@dataclass(frozen=True)
class Nearest(Method):
    means: dict

    @classmethod
    def fit(cls, data, settings, seed):
        return cls({k: float(data.windows.features(rms)[data.targets == k].mean()) for k in (0, 1)})

    def probabilities(self, windows):
        means = [self.means.get(k, 0) for k in (0, 1)]
        return softmax(-np.abs(windows.features(rms)[:, None] - means), axis=1)

    def store(self):
        return Stored(arrays={"means": np.float32(list(self.means.values()))})

    @classmethod
    def restore(cls, stored, settings, window):
        return cls(dict(enumerate(stored.arrays["means"])))


class KeysBecomeText(Nearest):
    def store(self):
        return Stored({"means": self.means})

    @classmethod
    def restore(cls, stored, settings, window):
        return cls(stored.values["means"])


class StoresNaN(Nearest):
    def store(self):
        return Stored(arrays={"means": np.array([np.nan])})


class MisreadsItsStore(Nearest):
    @classmethod
    def restore(cls, stored, settings, window):
        return cls(stored.arrays["mean"])


class FailsToFit(Nearest):
    @classmethod
    def fit(cls, data, settings, seed):
        return data.labels


@pytest.fixture
def train(monkeypatch):
    noise = np.random.default_rng(0).standard_normal((2, 2048))
    runs = {"low": Recording(noise[0], 512), "high": Recording(3 * noise[1], 512)}

    def with_method(method):
        monkeypatch.setattr("millwatch.methods._installed", lambda name: method)
        return millwatch.train(runs, "mine", 0.5)

    return with_method


def test_a_sound_method_passes_and_the_built_in_one_beside_it_is_not_checked(train, monkeypatch):
    checked, check = [], estimator.check_round_trip
    monkeypatch.setattr(
        estimator, "check_round_trip", lambda *given: checked.append(given[0]) or check(*given)
    )
    assert train(Nearest).labels == ("high", "low") and checked == ["mine"]


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (KeysBecomeText, "other answers once it is stored and restored"),
        (StoresNaN, "cannot hold what the method mine stores"),
        (MisreadsItsStore, r"failed in restore, at line \d+ of .*test_plugin_checks.py. KeyError"),
        (FailsToFit, r"failed in fit, at line \d+ of .*test_plugin_checks.py. AttributeError: .*labels"),
    ],
)
def test_a_faulty_method_is_refused(train, method, message):
    with pytest.raises(MillwatchError, match=message):
        train(method)

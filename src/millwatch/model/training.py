"""From labelled recordings to a model."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from millwatch.methods.method import Settings
from millwatch.model.dataset import Data, Dataset, list_stretches, load_dataset
from millwatch.model.estimator import Estimator, resolve_settings
from millwatch.model.health import HealthLimits
from millwatch.model.intake import ChannelChoice
from millwatch.model.model import Model

log = logging.getLogger("millwatch")

BASELINE = "loudness"


def train(
    data: Data,
    method: str = "auto",
    window_s: float = 1.0,
    seed: int = 0,
    *,
    settings: Mapping[str, Any] | None = None,
    labels: str | Sequence[str] | None = None,
    idle: str | os.PathLike[str] | None = None,
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
) -> Model:
    """Train a model on a folder with one subfolder a label, or on a manifest.

    Parameters
    ----------
    method
        `"auto"`, `"ewt-mfe-pnn"` or `"cwt-resnet"`.
    settings
        The method's settings, by name.
    labels
        Train on these labels only.
    idle
        A recording of the machine running empty, for methods that subtract it. By default, the recordings
        labelled `idle`.
    rate_hz, channels
        As in `millwatch.read`, for rows of the manifest that give none.
    """
    resolved = resolve_settings([method], settings)[method]
    stretches = list_stretches(data, labels=labels, idle=idle)
    dataset = load_dataset(stretches, window_s=window_s, rate_hz=rate_hz, channels=channels)
    health, healthy = screen(dataset)
    if n_faulty := len(dataset.table) - len(healthy.table):
        log.warning("%d windows are left out, as clipped or stuck far more than the others.", n_faulty)
    return fit_model(healthy, health, method, resolved, seed)


def screen(data: Dataset) -> tuple[HealthLimits, Dataset]:
    """The limits of a healthy sensor, and the windows within them."""
    kinds = data.table["label"].fillna(data.table["level"].astype(str))
    health = HealthLimits.fit(data.vitals, pd.factorize(kinds)[0])
    return health, data.take(health.healthy(data.vitals))


def fit_model(data: Dataset, health: HealthLimits, method: str, settings: Settings, seed: int) -> Model:
    """Train on windows that `screen` has passed."""
    about = ["file", "label", "level", "group", "fingerprint"]
    stretches = (
        data.table[data.wanted].groupby(about, dropna=False, sort=False).size().reset_index(name="n_windows")
    )
    return Model(
        window=data.windows.format,
        channels=data.channels,
        estimator=Estimator.fit(data, method, settings, seed),
        baseline=Estimator.fit(data, BASELINE, Settings(), seed),
        health=health,
        seed=seed,
        trained_on=stretches.astype(object).where(stretches.notna(), None).to_dict("records"),
    )

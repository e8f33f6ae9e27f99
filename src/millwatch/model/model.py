"""A trained model: windows in, readings out."""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from millwatch import progress
from millwatch.errors import MillwatchError
from millwatch.methods.windows import WindowFormat, Windows
from millwatch.model.archive import read_archive, write_archive
from millwatch.model.estimator import Estimator
from millwatch.model.health import HealthLimits, examine
from millwatch.model.intake import ChannelChoice, Intake, Source
from millwatch.model.readings import Readings
from millwatch.recordings import Recording, find_inputs
from millwatch.recordings.channels import Channels
from millwatch.recordings.windowing import Cut


@dataclass(frozen=True)
class Model:
    """What `millwatch.train` returns and `millwatch.load_model` reads."""

    window: WindowFormat
    channels: Channels
    estimator: Estimator = field(repr=False)
    baseline: Estimator = field(repr=False)
    """Loudness alone, trained on the same windows, so that any later score can be set beside it."""
    health: HealthLimits = field(repr=False)
    seed: int
    trained_on: list[dict[str, Any]] = field(repr=False)
    """A row for each stretch of recording: its file, label, level, group, fingerprint and number of windows."""

    @property
    def method(self) -> str:
        return self.estimator.method

    @property
    def labels(self) -> tuple[str, ...]:
        return self.estimator.labels

    @property
    def rate_hz(self) -> float:
        return self.window.rate_hz

    @property
    def window_s(self) -> float:
        return self.window.window_s

    @property
    def channel_names(self) -> tuple[str, ...] | None:
        return self.channels.names

    def predict(
        self,
        recording: Recording | str | os.PathLike[str],
        *,
        hop_s: float | None = None,
        rate_hz: float | None = None,
        channels: ChannelChoice = None,
    ) -> pd.DataFrame:
        """One row a window, for a `Recording` or for the path of a recording, a folder or a manifest.

        Windows start every `hop_s` seconds, or back to back. Files are read in blocks; `rate_hz` and `channels`
        are as in `millwatch.read`.
        """
        sources = _sources(recording, rate_hz, channels)
        return pd.concat(
            [self.read(source, hop_s).to_frame(source.name) for source in sources], ignore_index=True
        )

    def read(self, source: Source, hop_s: float | None = None) -> Readings:
        """The readings of one whole source."""
        parts, done_s = [self.no_readings()], 0.0
        with progress.task(source.name, source.duration_s) as advance:
            for cut in self.intake(source, hop_s):
                parts.append(self.read_cut(cut, source.start_s))
                advance(cut.end_s[-1] - done_s)
                done_s = cut.end_s[-1]
        return Readings.join(parts)

    def intake(self, source: Source, hop_s: float | None) -> Intake:
        if hop_s is not None and not self.window_s / 100 <= hop_s < np.inf:
            raise MillwatchError(f"The hop must be at least {self.window_s / 100:.3g} s, not {hop_s!r}.")
        hop = self.window.n_times if hop_s is None else max(1, round(hop_s * self.rate_hz))
        return Intake(source, self.window, self.channels, hop, owner="the model")

    def read_cut(self, cut: Cut, offset_s: float = 0.0) -> Readings:
        samples, vitals = examine(cut)
        return self.read_windows(
            Windows.of(samples, self.window), vitals, offset_s + cut.start_s, offset_s + cut.end_s
        )

    def no_readings(self) -> Readings:
        return Readings.faulty(np.empty(0), np.empty(0), self.labels)

    def read_windows(
        self,
        windows: Windows,
        vitals: NDArray[np.float64],
        start_s: NDArray[np.float64],
        end_s: NDArray[np.float64],
    ) -> Readings:
        """The one path from windows to readings, for files, streams and evaluation alike."""
        readings = Readings.faulty(start_s, end_s, self.labels)
        healthy = self.health.healthy(vitals)
        if healthy.any():
            windows = windows.take(healthy)
            classifier = self.estimator.classifier
            readings.novelty[healthy] = 0
            readings.probabilities[healthy] = probabilities = classifier.probabilities(windows)
            readings.choice[healthy] = classifier.decide(probabilities)
        return readings

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. An existing file is replaced only once the new one is whole."""
        description = {
            "written_by": f"millwatch {version('millwatch')}",
            **self.estimator.describe(),
            "window": asdict(self.window),
            "channel_names": self.channels.names,
            "seed": self.seed,
            "baseline": self.baseline.describe(),
            "trained_on": self.trained_on,
        }
        parts = {
            **self.estimator.parts(""),
            **self.baseline.parts("baseline_"),
            "health": self.health.store(),
        }
        write_archive(path, description, parts)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model file. Nothing in it is run as code."""
    with read_archive(path) as (description, parts):
        window = WindowFormat(**description["window"])
        names = description["channel_names"]
        return Model(
            window=window,
            channels=Channels(window.n_channels, None if names is None else tuple(names)),
            estimator=Estimator.restore(description, parts, "", window),
            baseline=Estimator.restore(description["baseline"], parts, "baseline_", window),
            health=HealthLimits.restore(parts["health"]),
            seed=description["seed"],
            trained_on=description["trained_on"],
        )


def _sources(
    recording: Recording | str | os.PathLike[str], rate_hz: float | None, channels: ChannelChoice
) -> Iterator[Source]:
    if isinstance(recording, Recording):
        if rate_hz is not None or channels is not None:
            raise MillwatchError(
                "rate_hz and channels are for paths. For a Recording, give them to millwatch.read."
            )
        yield Source.of(recording)
    elif isinstance(recording, str | os.PathLike):
        for entry in find_inputs(Path(recording)):
            yield Source.open(entry, rate_hz, channels)
    else:
        raise MillwatchError(
            f"Expected a Recording or a path, not {type(recording).__name__}. "
            "Wrap an array as millwatch.Recording(samples, rate_hz)."
        )

"""A trained model: windows in, readings out."""

import io
import os
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from millwatch import progress
from millwatch.atomic import replacing
from millwatch.cores import parallel_map, serial_blas
from millwatch.errors import MillwatchError, about
from millwatch.methods.windows import WINDOW_SAMPLES, WindowFormat, Windows
from millwatch.model.archive import read_archive, write_archive
from millwatch.model.estimator import Estimator
from millwatch.model.events import EventRule, list_events
from millwatch.model.familiarity import Familiarity
from millwatch.model.health import SPREAD, HealthLimits, examine
from millwatch.model.intake import ChannelChoice, Intake, Source, sources_in
from millwatch.model.readings import UNFAMILIAR, Readings, join_named
from millwatch.model.states import Bounds, LoadStates, Names
from millwatch.recordings import Recording
from millwatch.recordings.channels import Channels
from millwatch.recordings.windowing import Cut

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Model:
    """What `millwatch.train` returns and `millwatch.load_model` reads."""

    window: WindowFormat
    channels: Channels
    estimator: Estimator = field(repr=False)
    baseline: Estimator = field(repr=False)
    """Loudness alone, trained on the same windows, so that any later score can be set beside it."""
    health: HealthLimits = field(repr=False)
    familiarity: Familiarity = field(repr=False)
    states: LoadStates | None
    """Where set, the label is the state that the level lies in."""
    seed: int
    trained_on: list[dict[str, Any]] = field(repr=False)
    """A row for each stretch of recording: its file, label, level, group, fingerprint and number of windows."""
    event_rules: dict[str, EventRule] = field(default_factory=dict)
    """By target, those that `millwatch.calibrate` has set."""

    @property
    def method(self) -> str:
        return self.estimator.method

    @property
    def labels(self) -> tuple[str, ...]:
        return (
            tuple(dict.fromkeys(self.states.names + self._without_level))
            if self.states
            else self.estimator.labels
        )

    @property
    def _without_level(self) -> tuple[str, ...]:
        """In a model with levels, the labels that were recorded with none, such as idle."""
        return tuple(filter(None, self.familiarity.labels)) if self.has_levels else ()

    @property
    def has_levels(self) -> bool:
        return self.estimator.levels is not None

    @property
    def rate_hz(self) -> float:
        return self.window.rate_hz

    @property
    def window_s(self) -> float:
        return self.window.window_s

    @property
    def channel_names(self) -> tuple[str, ...] | None:
        return self.channels.names

    @property
    def loudness_range(self) -> NDArray[np.float64]:
        """Shape (2, n_channels): the least and the greatest RMS in training, as natural logarithms."""
        powers = self.familiarity.outlines[..., 0]
        return np.array([powers[0].min(axis=0), powers[1].max(axis=0)]) / 2

    def predict(
        self,
        recording: Recording | str | os.PathLike[str],
        *,
        hop_s: float | None = None,
        rate_hz: float | None = None,
        channels: ChannelChoice = None,
    ) -> "pd.DataFrame":
        """One row a window, for a `Recording` or for the path of a recording, a folder or a manifest.

        Windows start every `hop_s` seconds, or back to back. Files are read in blocks; `rate_hz` and `channels`
        are as in `millwatch.read`.
        """
        readings, files = join_named(self._read_each(sources_in(recording, rate_hz, channels), hop_s))
        return readings.to_frame(files)

    def events(
        self,
        recording: Recording | str | os.PathLike[str],
        target: str,
        *,
        rate_hz: float | None = None,
        channels: ChannelChoice = None,
    ) -> "pd.DataFrame":
        """One row an event of `target`, which is a label or `"unfamiliar"`. The input is as in `predict`."""
        rule = self.event_rule(target)
        return events_of(rule, self._read_each(sources_in(recording, rate_hz, channels), rule.hop_s))

    def _read_each(
        self, openers: list[Callable[[], Source]], hop_s: float | None
    ) -> list[tuple[str, Readings]]:
        def read(open_source: Callable[[], Source]) -> tuple[str, Readings]:
            readings = self.read(source := open_source(), hop_s)
            advance(1)
            return source.name, readings

        with progress.task("Predicting", len(openers)) as advance:
            return parallel_map(read, openers)

    def event_rule(self, target: str) -> EventRule:
        """The calibrated rule for `target`, or else the default one."""
        targets = [*(self.labels if len(self.labels) > 1 else ()), UNFAMILIAR]
        for name in targets:
            if name.casefold() == str(target).strip().casefold():
                classifier = None if self.states or name == UNFAMILIAR else self.estimator.classifier
                false_peak = classifier.false_peak(self.labels.index(name)) if classifier else 0.0
                return self.event_rules.get(name) or EventRule.default(name, self.window_s, false_peak)
        raise MillwatchError(
            f"The model cannot tell events of {target!r}. Choose from: {', '.join(targets)}."
        )

    def is_event(self, label: str | None, target: str) -> bool:
        """Whether a stretch with this label should raise an event of `target`."""
        if label is None:
            return False
        if target == UNFAMILIAR:
            return label.casefold() not in {known.casefold() for known in self.labels}
        return label.casefold() == target.casefold()

    def with_states(self, bounds: Bounds, names: Names = None) -> "Model":
        """This model, with its label derived from the level, as by the bounds `(20, 40)`."""
        if self.estimator.levels is None:
            raise MillwatchError("Bounds divide a level, and this model was trained without a level column.")
        return replace(self, states=LoadStates.of(bounds, names).within(self.estimator.levels.calibrated))

    def hop(self, hop_s: float | None) -> int:
        """The samples from one window's start to the next: a whole window by default."""
        if hop_s is not None and not self.window_s / 100 <= hop_s <= 1e9:
            raise MillwatchError(f"The hop must be at least {self.window_s / 100:.3g} s, not {hop_s!r}.")
        return self.window.n_times if hop_s is None else max(1, round(hop_s * self.rate_hz))

    def stream(self, source: Source, hop_s: float | None = None) -> "Stream":
        """Readings of blocks that the caller pushes. Only the description of `source` is used, not its blocks."""
        hop = self.hop(hop_s)
        return Stream(
            self, Intake(source, self.window, self.channels, hop, owner="the model"), source.start_s
        )

    def read(self, source: Source, hop_s: float | None = None) -> Readings:
        """The readings of one whole source."""
        return self.stream(source, hop_s).read_all(source.name)

    def read_windows(
        self,
        windows: Windows,
        vitals: NDArray[np.float64],
        start_s: NDArray[np.float64],
        end_s: NDArray[np.float64],
    ) -> Readings:
        """The one path from windows to readings, for files, streams and evaluation alike."""
        readings = Readings.faulty(start_s, end_s, self.labels, self.has_levels)
        healthy = self.health.healthy(vitals)
        if not healthy.any():
            return readings
        windows, classifier, labels = windows.take(healthy), self.estimator.classifier, self.labels
        novelty = self.familiarity.novelty(windows)
        readings.novelty[healthy], readings.probabilities[healthy] = novelty.min(axis=1), 0
        if self.estimator.levels:
            readings.levels[healthy] = levels = self.estimator.levels.predict(windows)
        # Where only the recordings without a level have labels, the others must not be given one of those.
        is_classified = not self.states and len(labels) > len(self._without_level)
        if self.states:
            readings.probabilities[healthy, : len(self.states.names)] = self.states.probabilities(levels)
            readings.choice[healthy] = self.states.index(levels[:, 0])
        elif classifier and is_classified:
            readings.probabilities[healthy] = probabilities = classifier.probabilities(windows)
            readings.choice[healthy] = classifier.decide(probabilities)
        elif is_classified:
            readings.probabilities[healthy], readings.choice[healthy] = 1, 0
        for label in self._without_level:
            rows = np.flatnonzero(healthy)[novelty.argmin(axis=1) == self.familiarity.labels.index(label)]
            readings.levels[rows] = np.nan
            if not is_classified:
                readings.choice[rows] = labels.index(label)
                readings.probabilities[rows] = np.eye(len(labels))[labels.index(label)]
        return readings

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. An existing file is replaced only once the new one is whole."""
        with replacing(path) as file:
            file.write(self.to_bytes())

    def __reduce__(self) -> tuple[Callable[[bytes], "Model"], tuple[bytes]]:
        """A model travels to another process as its file would."""
        return model_from_bytes, (self.to_bytes(),)

    def to_bytes(self) -> bytes:
        """The content of the model file."""
        description = {
            "written_by": f"millwatch {version('millwatch')}",
            **self.estimator.describe(),
            "window": asdict(self.window),
            "channels": asdict(self.channels),
            "states": self.states and asdict(self.states),
            "event_rules": [asdict(rule) for rule in self.event_rules.values()],
            "seed": self.seed,
            "baseline": self.baseline.describe(),
            "trained_on": self.trained_on,
        }
        parts = {
            **self.estimator.parts(""),
            **self.baseline.parts("baseline_"),
            "health": self.health.store(),
            "familiarity": self.familiarity.store(),
        }
        return write_archive(description, parts)


def events_of(rule: EventRule, named: Iterable[tuple[str, Readings]]) -> "pd.DataFrame":
    import pandas as pd

    return pd.concat([list_events(rule, *pair) for pair in named], ignore_index=True)


@dataclass(frozen=True)
class Stream:
    """Takes blocks of shape (n_channels, any length), and gives each window's reading once it is complete."""

    model: Model
    intake: Intake
    start_s: float

    def push(self, block: NDArray[np.floating]) -> Readings:
        return self._read(self.intake.push(block))

    def finish(self) -> Readings:
        """The last readings, at the end of the signal."""
        return self._read(self.intake.finish())

    def read_all(self, description: str) -> Readings:
        """The readings of the source's own blocks, on every core."""

        def read(cut: Cut) -> Readings:
            readings = self.read_cut(cut)[0]
            advance(len(readings))
            return readings

        with progress.task(description, self.intake.n_windows) as advance, serial_blas():
            return self._join(parallel_map(read, self.intake))

    def read_cut(self, cut: Cut) -> tuple[Readings, NDArray[np.float32], NDArray[np.float64]]:
        """The readings of windows that `intake` gave, with the centred samples and the vitals behind them."""
        samples, vitals = examine(cut)
        times = self.start_s + cut.start_s, self.start_s + cut.end_s
        windows = Windows.of(samples, self.model.window)
        return self.model.read_windows(windows, vitals, *times), samples, vitals

    def _read(self, cuts: Iterable[Cut]) -> Readings:
        return self._join([self.read_cut(cut)[0] for cut in cuts])

    def _join(self, parts: list[Readings]) -> Readings:
        model = self.model
        return (
            Readings.join(parts)
            if parts
            else Readings.faulty(np.empty(0), np.empty(0), model.labels, model.has_levels)
        )


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model file. Nothing in it is run as code."""
    with about(path):
        if not Path(path).is_file():
            raise MillwatchError("there is no such model file. `millwatch train` writes one.")
        return _restore(Path(path))


def model_from_bytes(content: bytes) -> Model:
    return _restore(io.BytesIO(content))


def _restore(file: Path | BinaryIO) -> Model:
    with read_archive(file) as (description, parts):
        window = WindowFormat(**description["window"])
        channels: dict[str, Any] = {
            key: tuple(x) if isinstance(x, list) else x for key, x in description["channels"].items()
        }
        model = Model(
            window=window,
            channels=Channels(**channels),
            estimator=Estimator.restore(description, parts, "", window),
            baseline=Estimator.restore(description["baseline"], parts, "baseline_", window),
            health=HealthLimits.restore(parts["health"]),
            familiarity=Familiarity.restore(parts["familiarity"]),
            states=description["states"] and LoadStates.of(**description["states"]),
            event_rules={rule["target"]: EventRule(**rule) for rule in description["event_rules"]},
            seed=description["seed"],
            trained_on=description["trained_on"],
        )
        _try_out(model)
    return model


def _try_out(model: Model) -> None:
    """Read one window of noise, so that parts that do not fit each other fail now, and not in service."""
    window = model.window
    if window.n_times > WINDOW_SAMPLES[1] or model.health.limits.shape != (window.n_channels, 3):
        raise ValueError("its window does not fit its parts")
    noise = np.random.default_rng(0).standard_normal((1, window.n_channels, window.n_times), np.float32)
    vitals = np.zeros((1, window.n_channels, 3))
    vitals[..., SPREAD] = np.inf
    readings = model.read_windows(Windows.of(noise, window), vitals, np.zeros(1), np.ones(1))
    if np.isnan([*readings.novelty, *readings.probabilities[0]]).any():
        raise ValueError("it gives no numbers")

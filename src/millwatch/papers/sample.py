"""The labelled windows that an experiment runs on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.features.windows import Windows
from millwatch.learn.folds import validation_groups
from millwatch.methods import find_method
from millwatch.methods.method import TrainingSet
from millwatch.model.training.dataset import Dataset, load_dataset
from millwatch.model.training.fitting import screen
from millwatch.model.training.segments import Data, Segment
from millwatch.recordings.channels import ChannelChoice
from millwatch.report.origin import name_of
from millwatch.wording import counted

FEWEST_WINDOWS = 10
"""Of each label. With fewer, a split of 7 : 2 : 1 has an empty part."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Healthy windows of two labels or more, and apart from them the idle noise."""

    data: Dataset
    idle: Dataset
    labels: tuple[str, ...]
    """In the order in which to show them."""

    @classmethod
    def load(
        cls, segments: Sequence[Segment], window_s: float, rate_hz: float | None, channels: ChannelChoice
    ) -> Self:
        segments = [replace(s, wanted=s.wanted and s.entry.label is not None) for s in segments]
        labels = sorted({str(s.entry.label) for s in segments if s.wanted})
        if len(labels) < 2:
            raise MillwatchError(
                f"The paper's experiments tell two labels or more apart, but the data has "
                f"{f'only {labels[0]}' if labels else 'none'}. Use a subfolder for each label, or a label column."
            )
        used = [s for s in segments if s.wanted or s.idle]
        _, data = screen(load_dataset(used, window_s=window_s, rate_hz=rate_hz, channels=channels))
        data = replace(data, table=data.table.assign(level=np.nan))
        sample = cls(data.take(data.wanted), data.take(~data.wanted), tuple(labels))
        for label, count in zip(labels, sample.counts, strict=True):
            if count < FEWEST_WINDOWS:
                raise MillwatchError(
                    f"{label} has {count} usable windows, and the experiments need {FEWEST_WINDOWS} of each "
                    "label. Record more, choose a shorter --window, or leave it out with --labels."
                )
        return sample

    @cached_property
    def targets(self) -> NDArray[np.intp]:
        """Each window's index into `labels`."""
        return pd.Index(self.labels).get_indexer(self.data.table["label"])

    @property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.targets, minlength=len(self.labels))

    @cached_property
    def units(self) -> NDArray[np.intp]:
        """Each window's group, or its segment of time if its label was recorded only once."""
        return validation_groups(self.targets, pd.factorize(self.data.table["group"])[0])

    def ranks(self, rng: np.random.Generator) -> NDArray[np.intp]:
        """A random order within each label, so that `ranks < n` draws n windows of each."""
        return pd.Series(rng.random(len(self.targets))).groupby(self.targets).rank().to_numpy(np.intp) - 1

    def draw(self, per_label: int, seed: int) -> Self:
        """At most `per_label` windows of each label, at random."""
        if per_label < FEWEST_WINDOWS:
            raise MillwatchError(f"--per-label must be at least {FEWEST_WINDOWS}, not {per_label}.")
        return replace(self, data=self.data.take(self.ranks(np.random.default_rng(seed)) < per_label))

    def training_set(self, rows: NDArray[np.intp], idle: Windows | None = None) -> TrainingSet:
        """The windows `rows`, with the labels that they have."""
        present, targets = np.unique(self.targets[rows], return_inverse=True)
        classes = tuple(self.labels[index] for index in present)
        groups = validation_groups(targets, self.units[rows])
        return TrainingSet(self.data.windows.take(rows), classes, targets, groups, idle)

    def answers(
        self, method: str, train: NDArray[np.intp], test: NDArray[np.intp], seed: int
    ) -> NDArray[np.intp]:
        """Train one of millwatch's methods at its defaults on the rows `train`, and ask it about `test`."""
        present, method_type = np.unique(self.targets[train]), find_method(method)
        if len(present) == 1:
            return present.repeat(len(test))
        fitted = method_type.fit(self.training_set(train), method_type.settings_type(), seed)
        return present[fitted.decide(fitted.probabilities(self.data.windows.take(test)))]

    def describe(self, source: Data | None) -> str:
        """What the windows are, in a sentence."""
        window, table = self.data.windows.format, self.data.table
        name = "The simulator" if source is None else name_of([source]) or "The manifest"
        counts = ", ".join(f"{n:,} {label}" for label, n in zip(self.labels, self.counts, strict=True))
        return (
            f"{name}: {len(table):,} windows of {window.window_s:.3g} s "
            f"({counts}) in {table['group'].nunique()} groups, "
            f"{counted(window.n_channels, 'channel')} at {window.rate_hz:,g} Hz."
        )

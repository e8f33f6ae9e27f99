"""The windows of labelled recordings as plain arrays, for a pipeline of the caller's own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.features.windows import WindowFormat
from millwatch.model.training.dataset import load_dataset, window_format
from millwatch.model.training.fitting import screen
from millwatch.model.training.segments import Data, select
from millwatch.model.training.signal_groups import grouped_by_signal
from millwatch.recordings import Entry
from millwatch.recordings.channels import ChannelChoice, Channels
from millwatch.recordings.source import Source
from millwatch.recordings.windowing import SAME_RATE


@dataclass(frozen=True)
class LabelledWindows:
    """Windows of labelled recordings as NumPy arrays, each with one row for each window.

    `millwatch.load_windows` returns it. `millwatch.train` and `millwatch.evaluate` take it in place of recordings.
    """

    samples: NDArray[np.float32] = field(repr=False)
    """The shape is (n_windows, n_channels, n_times), and each channel has its mean removed."""
    labels: NDArray[np.object_] = field(repr=False)
    """Each window's label, or None if it has only a level."""
    levels: NDArray[np.float64] = field(repr=False)
    """Each window's level, or NaN if it has only a label."""
    groups: NDArray[np.object_] = field(repr=False)
    """Windows of one group must not be split between training and testing."""
    files: NDArray[np.object_] = field(repr=False)
    start_s: NDArray[np.float64] = field(repr=False)
    """The start of each window in its file, in seconds."""
    rate_hz: float
    channel_names: tuple[str, ...] | None
    units: tuple[str, ...] | None = None
    level_unit: str = ""
    folders: frozenset[Path] = field(default=frozenset(), repr=False)
    """The folders of the recordings. A report uses them to say whether the data is simulated."""
    channel_numbers: tuple[int, ...] | None = None
    """The channels' places in the files, if they were picked by number. A model then picks the same ones."""


class WindowSources:
    """Presents labelled windows as segments of recording, which training cuts into the same windows again.

    Only the public arrays are read, so the caller may have changed them, as for a test with shuffled labels.
    """

    def __init__(self, windows: LabelledWindows) -> None:
        self._samples = samples = np.asarray(windows.samples)
        if samples.ndim != 3 or not samples.size or samples.dtype.kind != "f":
            raise MillwatchError(
                "The windows' samples must be floats of the shape (n_windows, n_channels, n_times), "
                f"not {samples.dtype} of the shape {samples.shape}."
            )
        n_windows, n_channels, n_times = samples.shape
        lengths = dict.fromkeys(("files", "labels", "levels", "groups", "start_s"), n_windows)
        of_channels = dict.fromkeys(("channel_names", "units", "channel_numbers"), n_channels)
        for name, length in (lengths | of_channels).items():
            if (values := getattr(windows, name)) is not None and len(values) != length:
                raise MillwatchError(
                    f"The windows have {len(values)} {name}, but their samples have the shape {samples.shape}."
                )
        self.window: WindowFormat = window_format(n_times / windows.rate_hz, windows.rate_hz, n_channels)
        self.channels = Channels(n_channels, windows.channel_names, windows.units, windows.channel_numbers)

        table = pd.DataFrame({name: getattr(windows, name) for name in lengths})
        classes = table.groupby(["files", "labels", "levels", "groups"], dropna=False, sort=False).ngroup()
        follows = (classes.diff() == 0) & (
            table["start_s"].diff().sub(self.window.window_s).abs() < 1 / windows.rate_hz
        )
        rows = table.astype(object).where(table.notna(), None).to_numpy()
        self._spans: dict[Path, slice] = {}
        self.entries = []
        for first, stop in pairwise([*np.flatnonzero(~follows), n_windows]):
            (file, label, level, group, start_s), key = rows[first], Path(f"window-{first}")
            label, group = None if label is None else str(label), "" if group is None else str(group)
            self._spans[key] = slice(first, stop)
            self.entries.append(
                Entry(str(file), key, label, level, group, start_s, level_unit=windows.level_unit)
            )

    def refuse(self, window_s: float | None, for_files: Mapping[str, object]) -> None:
        """Refuse the options that only the recordings could serve. A `window_s` of 1 is the default of `features`."""
        if window_s and window_s != 1 and abs(window_s - self.window.window_s) * self.window.rate_hz > 1:
            raise MillwatchError(
                f"These windows last {self.window.window_s:g} s. Give window_s to load_windows."
            )
        for name, value in for_files.items():
            if value is not None:
                raise MillwatchError(
                    f"{name} needs the recordings, and these are windows. Give the recordings."
                )

    def opener_for(self, window: WindowFormat) -> Callable[[Entry], Source]:
        """Return `open` if these windows have the model's format. Another length would be cut across the joins
        between them.
        """
        own = self.window
        if own.n_times != window.n_times or abs(own.rate_hz / window.rate_hz - 1) > SAME_RATE:
            raise MillwatchError(
                f"These windows last {own.window_s:g} s at {own.rate_hz:g} Hz, and the model's {window.window_s:g} s "
                f"at {window.rate_hz:g} Hz. Give the recordings."
            )
        return self.open

    def open(self, entry: Entry) -> Source:
        samples, window = self._samples[self._spans[entry.path]], self.window
        size = window.batch_windows
        blocks = (np.concatenate(samples[at : at + size], axis=1) for at in range(0, len(samples), size))
        duration_s = len(samples) * window.window_s
        # Channels that were picked by number must not be picked a second time.
        chosen = self.channels.numbers is not None
        return Source(
            entry.file, window.rate_hz, self.channels, blocks, entry.start_s or 0, duration_s, chosen
        )


def load_windows(
    data: Data,
    window_s: float | None = None,
    *,
    labels: str | Sequence[str] | None = None,
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
    tacho: str | int | None = None,
) -> LabelledWindows:
    """Cut labelled recordings into windows, and return them as arrays for a pipeline of your own.

    These are the windows that `millwatch.train` would learn from. They do not overlap, each channel has its mean
    removed, and windows with a faulty sensor are left out. All of them are held in memory.

    Parameters
    ----------
    data
        The labelled recordings, in any form that `millwatch.train` takes.
    window_s, labels, rate_hz, channels, tacho
        As in `millwatch.train`.

    Returns
    -------
    LabelledWindows
        `samples` has the shape (n_windows, n_channels, n_times). `labels`, `levels`, `groups`, `files` and `start_s`
        have one value for each window. Split by `groups`, so that no recording is in both training and testing.

    See Also
    --------
    millwatch.evaluate : Scores a scikit-learn estimator on these windows, with grouped splits.
    millwatch.features : Gives one row of named features for each window.

    Examples
    --------
    >>> from millwatch import Recording
    >>> noise = np.random.default_rng(0).normal(size=(2, 8000))
    >>> windows = load_windows({"low": Recording(noise[0], 4000), "high": Recording(2 * noise[1], 4000)}, 0.5)
    >>> windows.samples.shape, windows.labels[[0, -1]].tolist()
    ((8, 1, 2000), ['low', 'high'])
    """
    chosen = select(data, labels=labels)
    segments = [each for each in chosen.segments if each.wanted]
    _, dataset = screen(
        load_dataset(
            segments,
            window_s=window_s,
            is_mill=chosen.is_mill,
            rate_hz=rate_hz,
            channels=channels,
            tacho=tacho,
        )
    )
    table = grouped_by_signal(dataset, segments, rate_hz, channels).table
    return LabelledWindows(
        samples=next(dataset.windows.batches(len(table))),
        labels=table["label"].to_numpy(object, na_value=None),
        levels=table["level"].to_numpy(copy=True),
        groups=table["group"].to_numpy(object),
        files=table["file"].to_numpy(object),
        start_s=table["start_s"].to_numpy(copy=True),
        rate_hz=dataset.windows.format.rate_hz,
        channel_names=dataset.channels.names,
        units=dataset.channels.units,
        level_unit=dataset.level_unit,
        folders=frozenset(each.entry.path.absolute().parent for each in segments if not each.entry.recording),
        channel_numbers=dataset.channels.numbers,
    )

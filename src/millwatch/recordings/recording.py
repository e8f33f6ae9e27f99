"""Samples in memory, with their rate."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from numbers import Real
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch.dsp.signals import positive, unmasked
from millwatch.errors import MillwatchError
from millwatch.recordings.clock.zones import seconds_of

MAX_CHANNELS = 1024


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Recording:
    """One or more channels in memory that were sampled together at a constant rate.

    `millwatch.read` returns one for a file. Make your own to train or predict on samples from another source. Each
    parameter is also an attribute, and so are `n_channels`, `n_times` and `duration_s`.

    Parameters
    ----------
    samples
        An array of shape (n_channels, n_times), with NaN where a value is missing. A one-dimensional array is one
        channel. It is kept as float64.
    rate_hz
        The sample rate in Hz.
    channel_names
        One name for each channel, or None. A model finds its channels by name if both have names.
    units
        One unit for each channel, such as `"g"` or `"m/s²"`. An empty text means that the unit is unknown.
    path
        The file that the samples came from. It names the recording in results.
    is_chosen
        Whether the channels were already picked for a model, which then takes them in this order.
    start_time, start_time_source
        The clock time of the first sample, with its zone if that is known, and where it came from, in words.

    See Also
    --------
    millwatch.read : Reads a recording from a file.

    Examples
    --------
    >>> Recording(np.zeros((2, 500)), 1000, ["shell", "mic"])
    Recording(2 channels (shell, mic), 500 samples at 1000 Hz)

    A slice takes seconds from the start, or `datetime` values.

    >>> Recording(np.zeros(5000), 1000)[1.5:3]
    Recording(1 channel, 1500 samples at 1000 Hz)
    """

    samples: NDArray[np.float64]
    rate_hz: float
    channel_names: tuple[str, ...] | None
    units: tuple[str, ...]
    path: Path | None
    is_chosen: bool
    """Whether the channels were picked on reading, so that a model does not pick from them again."""
    start_time: datetime | None
    start_time_source: str | None

    def __init__(
        self,
        samples: ArrayLike,
        rate_hz: float,
        channel_names: Sequence[str] | None = None,
        units: Sequence[str] | None = None,
        path: str | PathLike[str] | None = None,
        is_chosen: bool = False,
        *,
        start_time: datetime | None = None,
        start_time_source: str | None = None,
    ) -> None:
        if not isinstance(start_time, datetime | None):
            raise MillwatchError(f"start_time must be a datetime.datetime or None, not {start_time!r}.")
        array = _as_samples(samples)
        fields = {
            "samples": array,
            "rate_hz": positive("rate_hz", rate_hz),
            "channel_names": _per_channel("channel_names", channel_names, len(array)),
            "units": _per_channel("units", units, len(array)) or ("",) * len(array),
            "path": None if path is None else Path(path),
            "is_chosen": is_chosen,
            "start_time": start_time,
            "start_time_source": (start_time_source or "the keyword start_time") if start_time else None,
        }
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    @property
    def n_channels(self) -> int:
        return self.samples.shape[0]

    @property
    def n_times(self) -> int:
        return self.samples.shape[1]

    @property
    def duration_s(self) -> float:
        return self.n_times / self.rate_hz

    def __getitem__(self, span: slice) -> "Recording":
        """Return the part from one time up to another, each rounded to the nearest sample.

        A time is a `datetime`, or seconds from the start. Negative seconds count from the end.
        """
        if not isinstance(span, slice) or span.step is not None:
            raise MillwatchError(
                "Slice a Recording by time, as in recording[2.5:10]. For channels or samples, use recording.samples."
            )
        first = 0 if span.start is None else self._sample_at(span.start)
        stop = self.n_times if span.stop is None else self._sample_at(span.stop)
        if first >= stop:
            raise MillwatchError(
                f"The recording lasts {self.duration_s:g} s, and has no samples from {span.start or 'its start'} "
                f"to {'its end' if span.stop is None else span.stop}."
            )
        start_time, later = self.start_time, timedelta(seconds=first / self.rate_hz)
        if (
            start_time and start_time.tzinfo
        ):  # Add the time in UTC, since summer time may begin or end within it.
            start_time = (start_time.astimezone(UTC) + later).astimezone(start_time.tzinfo)
        elif start_time:
            start_time += later
        part = copy(self)
        vars(part).update(samples=self.samples[:, first:stop].copy(), start_time=start_time)
        return part

    __iter__ = None  # Python would otherwise take anything with `__getitem__` for a sequence.

    def _sample_at(self, time: object) -> int:
        if isinstance(time, datetime):
            if self.start_time is None:
                raise MillwatchError("The recording has no start time. Slice it by seconds from its start.")
            if time.tzinfo and not self.start_time.tzinfo:
                raise MillwatchError(
                    "The recording's time zone is unknown. Pass timezone= to millwatch.read, or slice with a time "
                    "that has no zone."
                )
            time = time.replace(tzinfo=time.tzinfo or self.start_time.tzinfo)
            seconds = seconds_of(time)[0] - seconds_of(self.start_time)[0]
        elif isinstance(time, Real) and not np.isnan(seconds := float(time)):
            seconds += self.duration_s * (seconds < 0)
        else:
            raise MillwatchError(f"A time in a slice is a number of seconds or a datetime, not {time!r}.")
        return round(min(max(seconds, 0), self.duration_s) * self.rate_hz)

    def __repr__(self) -> str:
        channels = "1 channel" if self.n_channels == 1 else f"{self.n_channels} channels"
        names = f" ({', '.join(self.channel_names)})" if self.channel_names else ""
        return f"Recording({channels}{names}, {self.n_times} samples at {self.rate_hz:.10g} Hz)"


def _as_samples(samples: ArrayLike) -> NDArray[np.float64]:
    unmasked(samples, "samples")
    try:
        array = np.atleast_2d(np.asarray(samples))
    except ValueError as error:
        raise MillwatchError("samples must have the same length in every channel.") from error
    if array.dtype.kind not in "biuf" or array.ndim > 2 or array.size == 0:
        raise MillwatchError(
            "samples must be real numbers of shape (n_channels, n_times), "
            f"not {array.dtype} of shape {np.shape(samples)}."
        )
    if len(array) > max(array.shape[1], 64):
        raise MillwatchError(
            f"samples has the shape {array.shape}, but time must be the last axis. Pass samples.T."
        )
    return np.ascontiguousarray(array, dtype=np.float64)


def _per_channel(name: str, texts: Sequence[str] | None, n_channels: int) -> tuple[str, ...] | None:
    if texts is None:
        return None
    listed = (texts,) if isinstance(texts, str) else tuple(map(str, texts))
    if len(listed) != n_channels:
        raise MillwatchError(f"{name} has {len(listed)} items, but samples has {n_channels} channels.")
    return listed

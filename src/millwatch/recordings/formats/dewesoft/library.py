"""The calls to Dewesoft's own library, through dwdatareader. They run in a process of their own."""

import atexit
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError

_LAST_REAL_TYPE = 8


@dataclass(frozen=True)
class Channel:
    """A synchronous channel has a rate and the times of its first and last sample. Any other has all its `samples`."""

    key: str
    name: str
    unit: str
    n_rows: int
    rate_hz: float
    times_s: NDArray | None
    """None for a channel that the library does not decode."""
    samples: NDArray | None = None


_last: dict[tuple[Path, int, int], Any] = {}
"""The file that was opened last, by its path, size and modification time. It stays open for its next block."""


def _open(path: Path, *, reuse: bool = False) -> Any:
    from dwdatareader import DWError, DWFile, DWStatus

    status = path.stat()
    version = path, status.st_size, status.st_mtime_ns
    if reuse and version in _last:
        return _last[version]
    if _last:
        earlier = _last.popitem()[1]
        earlier.close()
        atexit.unregister(earlier.close)  # It would keep every file that a monitor ever read.
    file = DWFile()
    try:
        file.open(str(path))
    except DWError as error:
        if error.status == DWStatus.DWSTAT_ERROR_FILE_ALREADY_IN_USE:
            raise MillwatchError("Dewesoft is still writing it. Read it when storing has stopped.") from None
        raise MillwatchError(
            f"the file is damaged or cut off ({error.message or error.status.name}). Copy it again."
        ) from None
    _last[version] = file
    return file


def part_name(rate_hz: float) -> str:
    """The name of the synchronous channels of one rate."""
    return f"{rate_hz:g} Hz"


def describe(path: Path, chosen: set[str | int]) -> tuple[datetime, list[Channel]]:
    """When storing began, and the channels that hold a real number a sample.

    Each asynchronous channel costs a pass through the file, so they are left out if only others are `chosen`.
    """
    try:
        from dwdatareader import DWChannel, DWChannelType
    except NotImplementedError:
        raise MillwatchError(
            "Dewesoft's library does not run on this system. Export it as MDF or UFF."
        ) from None

    file = _open(path)
    plain = {
        key: each
        for key, each in file.items()
        if type(each) is DWChannel and each.array_size == 1 and each.data_type <= _LAST_REAL_TYPE
    }
    in_step = {key: each for key, each in plain.items() if each.channel_type == DWChannelType.DW_CH_TYPE_SYNC}
    names = {name for each in in_step.values() for name in (each.name, part_name(each.sample_rate))}
    return file.info.start_store_time, list(_described(in_step if chosen and chosen <= names else plain))


def _described(channels: dict[str, Any]) -> Iterator[Channel]:
    """Each request for samples takes a millisecond or more, so nothing is asked that another channel has answered."""
    from dwdatareader import DWError, DWStatus

    ends_s: dict[tuple[int, float], NDArray] = {}
    decodes_can = True
    for key, channel in channels.items():
        n_rows, rate_hz = channel.number_of_samples, channel.sample_rate
        if n_rows < 2:
            continue
        times_s = samples = None
        if rate_hz:
            if (n_rows, rate_hz) not in ends_s:
                ends_s[n_rows, rate_hz] = np.array(
                    [_scaled(channel, i, i + 1)[0][0] for i in (0, n_rows - 1)]
                )
            times_s = ends_s[n_rows, rate_hz]
        elif decodes_can or not channel.channel_index.startswith("CAN"):
            try:
                times_s, samples = channel.scaled()
            except DWError as error:
                decodes_can &= error.status != DWStatus.DWSTAT_ERROR_CAN_NOT_SUPPORTED
        yield Channel(key, channel.name, channel.unit, n_rows, rate_hz, times_s, samples)


def read(path: Path, keys: Sequence[str], start: int, stop: int) -> NDArray:
    file = _open(path, reuse=True)
    return np.stack([_scaled(file[key], start, stop)[1] for key in keys])


def _scaled(channel: Any, start: int, stop: int) -> tuple[NDArray, NDArray]:
    """The times and the values. The library takes a place in seconds, and rounds it down."""
    return channel.scaled((start + 0.5) / channel.sample_rate, count=stop - start)

"""Opening a recording."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.recordings.recording import Recording
from millwatch.recordings.table import Column, Table, in_memory

Channels = str | int | Sequence[str | int] | None


@dataclass(frozen=True)
class RecordingFile:
    path: Path
    rate_hz: float
    channel_names: tuple[str, ...] | None
    units: tuple[str, ...]
    n_channels: int
    n_times: int | None
    _table: Table
    _columns: tuple[int, ...]

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[NDArray]:
        return self._table.blocks(self._columns, start, stop)


def _table(path: Path) -> Table:
    if path.suffix.lower() == ".csv":
        import polars

        frame = polars.read_csv(path, infer_schema_length=None)
        return Table("", tuple(map(Column, frame.columns)), len(frame), in_memory(frame.to_numpy().T))
    if path.suffix.lower() == ".mat":
        from scipy.io import loadmat

        array = max((v for v in loadmat(path).values() if isinstance(v, np.ndarray)), key=np.size).T
        return Table("", (Column(),) * len(array), array.shape[1], in_memory(array))
    from millwatch.recordings.formats import audio

    return audio.tables(path)[0]


def open_recording(
    path: str | PathLike[str], rate_hz: float | None = None, channels: Channels = None
) -> RecordingFile:
    path = Path(path)
    if not path.is_file():
        raise MillwatchError(f"{path}: there is no such file.")
    try:
        table = _table(path)
    except Exception as error:
        raise MillwatchError(f"{path}: cannot be read ({error}).") from error
    names = [column.name or "" for column in table.columns]
    wanted = channels.split(",") if isinstance(channels, str) else channels or range(1, len(names) + 1)
    chosen = tuple(names.index(c) if c in names else int(c) - 1 for c in wanted)
    rate = next((rate.hz for rate in table.columns[0].rates), rate_hz)
    if rate is None:
        raise MillwatchError(f"{path}: the file states no sample rate. Give it with --rate.")
    named = tuple(names[i] for i in chosen) if all(names) else None
    return RecordingFile(path, float(rate), named, ("",) * len(chosen), len(chosen), table.n_rows, table, chosen)


def read(path: str | PathLike[str], rate_hz: float | None = None, channels: Channels = None) -> Recording:
    file = open_recording(path, rate_hz, channels)
    return Recording(np.hstack(list(file.blocks())), file.rate_hz, file.channel_names, file.units, file.path)

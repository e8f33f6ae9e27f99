"""Finding the columns of a spectrum that was saved beside its signal."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from millwatch.recordings.columns import vocabulary
from millwatch.recordings.columns.kind_rules import ColumnKind
from millwatch.recordings.table import Table


def with_spectra(table: Table, head: dict[int, NDArray], kinds: Sequence[ColumnKind]) -> list[ColumnKind]:
    """Return `kinds` with each spectrum marked. A column stays `frequency` only if the whole table is a spectrum.

    A spectrum is usually shorter than its signal. One of the same length is recognised by its name, or by following
    a frequency axis and never changing sign. A rising column in hertz that has a time column beside it, and no
    spectrum, is a signal, such as the speed in a run-up.
    """
    signals = [i for i in head if kinds[i] == "signal"]
    names = {i: vocabulary.words(table.columns[i].name) for i in signals}
    named = [i for i in signals if vocabulary.SPECTRUM.search(names[i])]
    axes = [i for i in head if kinds[i] == "frequency" or (kinds[i] == "axis" and "signal" in kinds[:i])]
    found = list(kinds)
    if not (axes or named):
        return found
    lengths = _lengths(table, sorted(signals + axes))
    short = [i for i, length in lengths.items() if length < 0.9 * max(lengths.values())]
    spectra = [i for i in named if i in short or _keeps_its_sign(head[i]) or "db" in names[i].split()]
    for axis in axes:
        if axis in short:
            own = [i for i in signals if lengths[i] <= lengths[axis] + 1]
        elif kinds[axis] == "frequency" and "time" in kinds:
            behind = [i for i in signals if i > axis and "time" not in kinds[axis:i]]
            own = [i for i in behind if _keeps_its_sign(head[i]) or vocabulary.BIN_VALUE.search(names[i])]
            own = own if head[axis][0] <= 1.5 * (head[axis][1] - head[axis][0]) else []
        else:
            continue
        found[axis] = "axis" if own or kinds[axis] == "axis" else "signal"
        spectra += own
    for i in spectra:
        found[i] = "spectrum"
    return found


def _keeps_its_sign(values: NDArray) -> bool:
    return not ((values < 0).any() and (values > 0).any())


def _lengths(table: Table, columns: list[int]) -> dict[int, int]:
    """How many rows each column has, up to its last value."""
    lengths, n_rows = np.zeros(len(columns), int), 0
    for block in table.scan(columns, "Looking for a spectrum"):
        known = ~np.isnan(block)
        n_rows += block.shape[1]
        lengths = np.where(known.any(axis=1), n_rows - known[:, ::-1].argmax(axis=1), lengths)
    return dict(zip(columns, lengths.tolist(), strict=True))

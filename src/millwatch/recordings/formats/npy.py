"""NumPy's .npy files, which are read in blocks, and .npz archives, which are loaded whole."""

from pathlib import Path

import numpy as np

from millwatch.errors import MillwatchError
from millwatch.recordings.formats.arrays import Array, as_node, tables_in
from millwatch.recordings.table import Table


def tables(path: Path) -> list[Table]:
    try:
        content = np.load(path, mmap_mode="r", allow_pickle=False)
        if not isinstance(content, np.ndarray):
            with content:
                return tables_in(as_node(dict(content)))
    except ValueError as error:
        if "object" not in str(error).lower():
            raise
        raise MillwatchError("it holds Python objects, which could run code. Save plain arrays.") from None
    # Mapped anew for each block, so that the pages already read leave memory.
    array = Array(content.shape, content.dtype, lambda index: np.array(np.load(path, mmap_mode="r")[index]))
    return tables_in({"": array})

"""NumPy's .npy files, which are read in blocks, and .npz archives, which are loaded whole."""

from functools import partial
from pathlib import Path

import numpy as np

from millwatch.errors import MillwatchError
from millwatch.recordings import archives
from millwatch.recordings.formats.arrays import Array, as_node, from_disk, tables_in
from millwatch.recordings.table import Table


def tables(path: Path) -> list[Table]:
    archives.check(path)
    try:
        content = np.load(path, mmap_mode="r", allow_pickle=False)
        if not isinstance(content, np.memmap):
            with content:
                return tables_in(as_node(dict(content)))
    except ValueError as error:
        if "object" not in str(error).lower():
            raise
        raise MillwatchError("it holds Python objects, which could run code. Save plain arrays.") from None
    take = partial(from_disk, path, content.offset, content.shape, content.dtype, content.strides)
    return tables_in({"": Array(content.shape, content.dtype, take, is_seekable=True)})

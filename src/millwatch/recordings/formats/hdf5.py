"""HDF5 files, with the conventions by which MATLAB 7.3 stores texts, cells and structs in them."""

import math
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from millwatch.recordings.formats.arrays import Array, Tree, as_node, from_items, tables_in
from millwatch.recordings.table import BLOCK_VALUES, Table

_MAX_TEXTS = 4096


def tables(path: Path) -> list[Table]:
    with h5py.File(path, "r", locking=False) as file:
        tree = _node(path, file, frozenset())
    return tables_in(tree)


def _attributes(item: h5py.HLObject) -> Tree:
    return {
        name: as_node(item.attrs[name])
        for name in item.attrs
        if not name.startswith(("MATLAB_", "DIMENSION_", "REFERENCE_"))
    }


def _node(path: Path, item: Any, above: frozenset) -> Any:
    if isinstance(item, h5py.Dataset):
        return _dataset(path, item, above)
    if not isinstance(item, h5py.Group) or item.id in above:
        return None
    # Links to other files are not followed, nor MATLAB's own stores, whose names begin with '#'.
    names = [n for n in item if n[0] != "#" and not isinstance(item.get(n, getlink=True), h5py.ExternalLink)]
    members = {name: item.get(name) for name in names}
    above |= {item.id}
    if members and "MATLAB_class" in item.attrs and all(map(_is_struct_field, members.values())):
        fields = [_referred(path, member, above) for member in members.values()]
        return from_items([dict(zip(members, values, strict=True)) for values in zip(*fields, strict=True)])
    return _attributes(item) | {name: _node(path, member, above) for name, member in members.items()}


def _is_struct_field(item: Any) -> bool:
    return (
        isinstance(item, h5py.Dataset) and item.dtype == h5py.ref_dtype and "MATLAB_class" not in item.attrs
    )


def _referred(path: Path, dataset: h5py.Dataset, above: frozenset) -> list[Any]:
    return [_node(path, dataset.file[reference], above) for reference in dataset[()].ravel()]


def _dataset(path: Path, dataset: h5py.Dataset, above: frozenset) -> Any:
    matlab_class = as_node(dataset.attrs.get("MATLAB_class"))
    if not dataset.size or "MATLAB_empty" in dataset.attrs or not dataset.id.get_storage_size():
        return None
    if matlab_class == "char" or dataset.dtype.kind in "OS" or dataset.size == 1:
        if dataset.size > _MAX_TEXTS:
            return None
        if matlab_class == "cell":
            return from_items(_referred(path, dataset, above))
        if matlab_class == "char":
            return as_node(["".join(map(chr, row)) for row in dataset[()].T])
        return as_node(dataset[()])
    name = dataset.name

    def take(index: tuple) -> NDArray:
        with h5py.File(path, "r", locking=False) as file:
            return file[name][index]

    dtype = np.dtype(complex) if dataset.dtype.names == ("real", "imag") else dataset.dtype
    refusal = (
        None if _is_written(dataset) else f"'{name}' is cut off: some of its samples were never written."
    )
    is_seekable = math.prod(dataset.chunks or ()) <= BLOCK_VALUES  # A chunk is read whole.
    return Array(dataset.shape, dtype, take, _attributes(dataset), refusal, is_seekable)


def _is_written(dataset: h5py.Dataset) -> bool:
    """HDF5 gives zeros for the chunks that a dataset claims but does not hold."""
    if not dataset.chunks:
        return True
    n_chunks = math.prod(-(-size // chunk) for size, chunk in zip(dataset.shape, dataset.chunks, strict=True))
    return dataset.id.get_num_chunks() >= n_chunks

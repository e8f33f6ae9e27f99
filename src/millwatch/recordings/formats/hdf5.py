"""HDF5 files, with the conventions by which MATLAB 7.3 stores texts, cells and structs in them."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.recordings.formats.arrays import Array, Tree, as_node, from_disk, from_items, tables_in
from millwatch.recordings.formats.isolation import isolated
from millwatch.recordings.table import BLOCK_VALUES, UNCLOSED, Table

_MAX_TEXTS = 4096
_FILTERS = {
    307: "bzip2",
    32001: "Blosc",
    32004: "LZ4",
    32008: "Bitshuffle",
    32013: "ZFP",
    32015: "Zstandard",
    32026: "Blosc2",
}


def tables(path: Path) -> list[Table]:
    tree, is_unclosed = isolated(_tree, path)
    return [replace(table, notes=(UNCLOSED,) * is_unclosed) for table in tables_in(tree)]


def _tree(path: Path) -> tuple[Tree, bool]:
    """Read all the headers and attributes, which is where damage can hang or crash the HDF5 library."""
    with _opened(path) as file:
        return _node(path, file, frozenset()), file.swmr_mode


def has_matlab_objects(path: Path) -> bool:
    with _opened(path) as file:
        return "#subsystem#" in file


def _opened(path: Path) -> h5py.File:
    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        if "already open for write" not in str(error):
            raise
    try:
        return h5py.File(path, "r", locking=False, swmr=True)
    except OSError:
        raise MillwatchError(
            "its program is still writing it, or never closed it. If the program has ended, repair a copy with: "
            "h5clear -s FILE"
        ) from None


def _attributes(item: h5py.HLObject) -> Tree:
    return {
        name: as_node(item.attrs[name])
        for name in item.attrs
        if not name.startswith(("MATLAB_", "DIMENSION_", "REFERENCE_"))
    }


def _node(path: Path, item: Any, above: frozenset) -> Any:
    # The numbers of such a variable only point to an object, or to the cells of a sparse matrix.
    if any(name in getattr(item, "attrs", ()) for name in ("MATLAB_object_decode", "MATLAB_sparse")):
        return None
    if isinstance(item, h5py.Dataset):
        return _dataset(path, item, above)
    if not isinstance(item, h5py.Group) or item.id in above:
        return None
    # Links to other files are not followed, nor MATLAB's own stores, whose names begin with '#'.
    names = [n for n in item if n[0] != "#" and _is_in_this_file(item, n)]
    members = {name: item.get(name) for name in names}
    above |= {item.id}
    if members and "MATLAB_class" in item.attrs and all(map(_is_struct_field, members.values())):
        fields = [_referred(path, member, above) for member in members.values()]
        return from_items([dict(zip(members, values, strict=True)) for values in zip(*fields, strict=True)])
    return _attributes(item) | {name: _node(path, member, above) for name, member in members.items()}


def _is_in_this_file(group: h5py.Group, name: str) -> bool:
    """A soft link may lead through a link to another file, so each step of its path is checked."""
    link = group.get(name, getlink=True)
    path = PurePosixPath(link.path if isinstance(link, h5py.SoftLink) else name)
    steps = [path, *path.parents][-2::-1]
    return all(isinstance(group.get(str(step), getlink=True), h5py.HardLink) for step in steps)


def _is_struct_field(item: Any) -> bool:
    return (
        isinstance(item, h5py.Dataset) and item.dtype == h5py.ref_dtype and "MATLAB_class" not in item.attrs
    )


def _referred(path: Path, dataset: h5py.Dataset, above: frozenset) -> list[Any]:
    return [_node(path, dataset.file[reference], above) for reference in dataset[()].ravel()]


def _dataset(path: Path, dataset: h5py.Dataset, above: frozenset) -> Any:
    matlab_class = as_node(dataset.attrs.get("MATLAB_class"))
    if dataset.external or dataset.is_virtual:
        elsewhere = (
            f"'{dataset.name}' keeps its samples in other files, which are not read. Save them in this one."
        )
        return Array(dataset.shape, dataset.dtype, np.empty, refusal=elsewhere)
    if not dataset.size or "MATLAB_empty" in dataset.attrs or not dataset.id.get_storage_size():
        return None
    if refusal := _missing_filter(dataset):
        return Array(dataset.shape, dataset.dtype, np.empty, refusal=refusal)
    if matlab_class == "char" or dataset.dtype.kind in "OS" or dataset.size == 1:
        if dataset.size > _MAX_TEXTS:
            return None
        if matlab_class == "cell":
            return from_items(_referred(path, dataset, above))
        if matlab_class == "char":
            return as_node(["".join(map(chr, row)) for row in dataset[()].T])
        return as_node(dataset[()])
    name, facts, shape = dataset.name, _attributes(dataset), dataset.shape
    read: Callable[[tuple], NDArray] = partial(_read, path, name)
    if _is_plain(dataset):
        read = partial(from_disk, path, dataset.id.get_offset(), shape, dataset.dtype, None)
    packing = _packing(dataset)
    take = partial(_unpacked, read, shape, packing) if packing else read
    dtype = np.dtype(complex) if dataset.dtype.names == ("real", "imag") else dataset.dtype
    refusal = (
        None if _is_written(dataset) else f"'{name}' is cut off: some of its samples were never written."
    )
    is_seekable = math.prod(dataset.chunks or ()) <= BLOCK_VALUES  # A chunk is read whole.
    return Array(shape, dtype, take, facts, refusal, is_seekable)


def _is_plain(dataset: h5py.Dataset) -> bool:
    """Whether the file holds the numbers in one piece and just as NumPy would, so that they need no library."""
    return (
        dataset.dtype.kind in "iuf"
        and dataset.id.get_offset() is not None
        and dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype)
    )


def _read(path: Path, name: str, index: tuple) -> NDArray:
    with _opened(path) as file:
        return file[name][index]


def _missing_filter(dataset: h5py.Dataset) -> str | None:
    settings = dataset.id.get_create_plist()
    for code, _, _, name in map(settings.get_filter, range(settings.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            return (
                f"'{dataset.name}' is compressed with the filter {_FILTERS.get(code) or name.decode('latin_1')} "
                f"({code}), which is not installed. Save it with gzip or without compression, as with h5repack."
            )
    return None


def _packing(dataset: h5py.Dataset) -> dict[str, NDArray]:
    """Return the attributes with which the CF conventions scale and mask values. Those with a value for each channel
    are reshaped to broadcast.
    """
    keys = (
        "scale_factor",
        "add_offset",
        "_FillValue",
        "missing_value",
        "valid_min",
        "valid_max",
        "valid_range",
    )
    found = {key: np.ravel(dataset.attrs[key]) for key in keys if key in dataset.attrs}
    found = {
        key: fact for key, fact in found.items() if fact.dtype.kind in "iuf" and dataset.dtype.kind in "iuf"
    }
    for key in keys[:2]:
        if key in found and found[key].size > 1:
            across = [size if size == found[key].size < max(dataset.shape) else 1 for size in dataset.shape]
            if math.prod(across) != found[key].size:
                raise MillwatchError(
                    f"the '{key}' of '{dataset.name}' has neither a single value nor one for each channel. Correct "
                    "that attribute."
                )
            found[key] = found[key].reshape(across)
    return found


def _unpacked(
    read: Callable[[tuple], NDArray], shape: tuple[int, ...], packing: dict[str, NDArray], index: tuple
) -> NDArray:
    """Physical values, with NaN for those that are marked as missing."""
    raw = read(index)
    packing = {key: np.broadcast_to(x, shape)[index] if x.ndim > 1 else x for key, x in packing.items()}
    low, *_, high = packing.get(
        "valid_range", (packing.get("valid_min", -np.inf), packing.get("valid_max", np.inf))
    )
    marks = [*packing.get("_FillValue", ()), *packing.get("missing_value", ())]
    values = raw.astype(float) * packing.get("scale_factor", 1) + packing.get("add_offset", 0)
    values[np.isin(raw, marks) | (raw < low) | (raw > high)] = np.nan
    return values


def _is_written(dataset: h5py.Dataset) -> bool:
    """Whether every chunk is in the file. HDF5 would silently return zeros for those that are missing."""
    if not dataset.chunks:
        return True
    n_chunks = math.prod(-(-size // chunk) for size, chunk in zip(dataset.shape, dataset.chunks, strict=True))
    return dataset.id.get_num_chunks() >= n_chunks

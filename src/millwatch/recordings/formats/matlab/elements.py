"""Checking the structure of a MATLAB file of version 5 to 7 before SciPy reads it.

SciPy's compiled reader trusts the type and the size in each element's tag, and crashes on a wrong one. Reading in a
second process would copy every sample, whereas the tags of a file are few.
"""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_SPARSE, _OPAQUE, _PLAIN_CLASSES, _IS_COMPLEX = 5, 17, range(4, 16), 0x800


def checked_parts(file: BinaryIO) -> Iterator[BinaryIO]:
    """Yield files that together hold all the variables. A compressed variable is unpacked, which tests its checksum."""
    header, end = file.read(_HEADER_BYTES), file.seek(0, io.SEEK_END)
    order = "<" if header[126:] == b"IM" else ">"
    elements = list(_elements(file, _HEADER_BYTES, end, order))
    if all(type_ != _COMPRESSED for type_, _, _ in elements):
        for _, at, size in elements:
            _check_matrix(file, at, size, order)
        yield file
        return
    for type_, at, size in elements:
        file.seek(at if type_ == _COMPRESSED else at - 8)
        content = zlib.decompress(file.read(size)) if type_ == _COMPRESSED else file.read(size + 8)
        content = header + content
        part = io.BytesIO(content)
        _check_matrix(part, _HEADER_BYTES + 8, len(content) - _HEADER_BYTES - 8, order)
        yield part


def _elements(file: BinaryIO, at: int, end: int, order: str) -> Iterator[tuple[int, int, int]]:
    """Yield the type, the offset and the size of each element's data from byte `at` to byte `end`."""
    while at + 8 <= end:
        file.seek(at)
        type_, size = struct.unpack(f"{order}II", file.read(8))
        if type_ >> 16:  # Up to four bytes of data lie within the tag.
            yield type_ & 0xFFFF, at + 4, min(type_ >> 16, 4)
            at += 8
            continue
        if at + 8 + size > end:
            raise ValueError("a variable reaches beyond its end")
        yield type_, at + 8, size
        at += 8 + size + (-size % 8) * (type_ != _COMPRESSED)


def _check_matrix(file: BinaryIO, at: int, size: int, order: str) -> None:
    """A matrix holds its flags, its dimensions and its name, and then numbers or further matrices."""
    if not size:
        return
    elements = list(_elements(file, at, at + size, order))
    (_, flags_at, flags_size), (_, shape_at, shape_size), *_ = elements
    file.seek(flags_at)
    [flags] = struct.unpack(f"{order}I", file.read(4))
    file.seek(shape_at)
    shape, class_ = struct.unpack(f"{order}{shape_size // 4}i", file.read(shape_size // 4 * 4)), flags & 0xFF
    matrices = [element[1:] for element in elements if element[0] == _MATRIX]
    is_sound = flags_size == 8 and all(type_ in _PLAIN_TYPES or type_ == _MATRIX for type_, _, _ in elements)
    if class_ in _PLAIN_CLASSES:
        is_sound &= not matrices and len(elements) >= 4 + bool(flags & _IS_COMPLEX) + 2 * (class_ == _SPARSE)
    if class_ not in (_SPARSE, _OPAQUE):
        # Each value takes a byte or more, except in a struct without fields.
        is_sound &= len(shape) > 1 and min(shape) >= 0 and math.prod(shape) <= max(size, 1 << 20)
    if not is_sound:
        raise ValueError("a variable's header is impossible")
    for matrix in matrices:
        _check_matrix(file, *matrix, order)

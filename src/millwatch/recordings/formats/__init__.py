"""Recognising a file's format. Each format has a module with `tables(path)`, which is imported only when a file
needs it.
"""

import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.extras import require
from millwatch.recordings.channels import ChannelChoice
from millwatch.recordings.characters import readable
from millwatch.recordings.formats.foreign import advice_for
from millwatch.recordings.read_errors import as_damage
from millwatch.recordings.table import Blocks, Table

_START_BYTES = 2048


@dataclass(frozen=True)
class Format:
    """A format, the module that reads it, its usual suffixes, and a pattern for its first bytes.

    `library` is the package of the extra `formats` that it needs.
    """

    name: str
    module: str
    suffixes: str
    signature: bytes
    library: str | None = None

    def begins(self, start: bytes) -> bool:
        return bool(re.match(self.signature, start, re.S))

    def tables(self, path: Path, channels: ChannelChoice = None) -> list[Table]:
        """The file's tables. Some that hold none of the chosen `channels` may be left out."""
        if self.library:
            require(f"reading this {self.name}", "formats", self.library)
        if self in (TEXT, WORKBOOK, ZIP):  # Our own parser reads these, and names each fault that it finds.
            return self._reader().tables(path)
        link = _Link(path)
        with as_damage():
            read = self._reader().tables
            found = read(link.path, channels) if self is DEWESOFT else read(link.path)
        return [replace(table, blocks=partial(_guarded, link, table.blocks)) for table in found]

    def _reader(self) -> ModuleType:
        return import_module(f"{__name__}.{self.module}")


class _Link:
    """A path that every library can open, valid while this object exists. It is a link if the file's name is not
    UTF-8.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        if readable(name := str(path.absolute())) != name:
            folder = tempfile.mkdtemp(prefix="millwatch-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            self.path = Path(folder, readable(path.name))
            self.path.symlink_to(name)


def _guarded(
    link: _Link, blocks: Blocks, columns: Sequence[int], start: int, stop: int | None
) -> Iterator[NDArray]:
    with as_damage():
        yield from blocks(columns, start, stop)


SOUND = Format(
    "sound file",
    "sound",
    ".wav .wave .bwf .rf64 .w64 .flac .aif .aiff .aifc .caf .au .mp3 .ogg .oga .opus",
    rb"(RIF[FX]|RF64)....WAVE|riff\.\x91|fLaC|FORM....AIF|caff\0\x01|\.snd\0|OggS\0|ID3[\x02-\x04]\0"
    rb"|\xff[\xe2\xe3\xf2-\xf5\xfa-\xfd][\x10-\xef]",
)
PHONE = Format(
    "phone recording",
    "phone",
    ".m4a .aac .3gp .3ga .amr .wma .webm .mp4 .mov",
    rb"\0...(ftyp|moov|wide)|\xff[\xf0\xf1\xf8\xf9]|#!AMR|0&\xb2u|\x1aE\xdf\xa3.{,40}(webm|matroska)",
    "av",
)
MATLAB = Format("MATLAB file", "matlab", ".mat", rb"MATLAB \d\.\d MAT|.{124}(\0\x01IM|\x01\0MI)")
WORKBOOK = Format(
    "workbook",
    "workbook",
    ".xlsx .xlsm .xlsb .xls .ods",
    rb"\xd0\xcf\x11\xe0|PK\x03\x04.{26}(\[Content_Types|_rels/|docProps/|xl/|mimetype)",
)
HDF5 = Format("HDF5 file", "hdf5", ".h5 .hdf5 .hdf .he5 .nc", rb"(.{512}|.{1024})?\x89HDF\r\n")
NUMPY = Format("NumPy file", "npy", ".npy .npz", rb"\x93NUMPY|PK\x03\x04.{26}[^\0]{1,255}\.npy")
PARQUET = Format("Parquet file", "parquet", ".parquet .pq", rb"PAR1")
UFF = Format(
    "universal file", "uff", ".uff .unv .uff58 .bunv", rb"(\xef\xbb\xbf)?\s* {4}-1 *\r?\n {2,5}\d+(b| *\r?\n)"
)
MDF = Format("MDF file", "mdf", ".mf4 .mdf", rb"(MDF {5}|UnFinMF )\d\.\d", "asammdf")
DEWESOFT = Format(
    "Dewesoft file", "dewesoft", ".dxd .dxz .d7d .d7z .dsd", rb"MULTI_STREAM_FILE", "dwdatareader"
)
JSON = Format(
    "Edge Impulse file", "edge_impulse", ".json", rb'(\xef\xbb\xbf)?\s*\{.*"(protected|interval_ms)"\s*:'
)
ZIP = Format("zip archive", "zip", ".zip", rb"PK(\x03\x04|\x05\x06)")
TEXT = Format("text table", "text", ".csv .tsv .txt .asc .lvm .dat .prn", rb"")
FORMATS = (
    SOUND,
    PHONE,
    MATLAB,
    WORKBOOK,
    HDF5,
    Format("TDMS file", "tdms", ".tdms", rb"TDSm"),
    NUMPY,
    PARQUET,
    UFF,
    MDF,
    DEWESOFT,
    Format("enDAQ file", "endaq", ".ide", rb"\x1aE\xdf\xa3.{,40}mide", "idelib"),
    JSON,
    ZIP,
    TEXT,
)
BY_SUFFIX = {suffix: format_ for format_ in FORMATS for suffix in format_.suffixes.split()}

# Some programs save these formats under another format's suffix.
_ALSO = {".xls": (TEXT,), ".mat": (HDF5,), ".txt": (UFF,), ".asc": (UFF,), ".dat": FORMATS}


def first_bytes(path: Path) -> bytes:
    if not path.is_file():
        path.stat()
        raise MillwatchError("this is a folder or a device, not a file.")
    with path.open("rb") as file:
        return file.read(_START_BYTES)


def identify(path: Path) -> Format:
    """Recognise a format from the file's first bytes. A file whose suffix belongs to another format is refused."""
    start, suffix = first_bytes(path), path.suffix.lower()
    if not start:
        raise MillwatchError("the file is empty.")
    found = next(format_ for format_ in FORMATS if format_.begins(start))
    # Raw samples may begin with the same byte as a frame of MP3.
    if start[0] == 0xFF and BY_SUFFIX.get(suffix) not in (SOUND, PHONE):
        found = TEXT
    named = BY_SUFFIX.get(suffix, found)
    if found is TEXT and (advice := advice_for(suffix, start)):
        raise MillwatchError(advice)
    # These formats are all zip archives inside, so only the suffix tells them apart.
    if named in (ZIP, WORKBOOK, NUMPY, DEWESOFT) and ZIP.begins(start):
        return named
    # Phones mix up these suffixes. An ID3 tag may stand before MP3 or AAC, and FFmpeg reads both.
    if {found, named} == {SOUND, PHONE}:
        return PHONE if start.startswith(b"ID3") else found
    if found is named or found in _ALSO.get(suffix, ()):
        return found
    if found is not TEXT:
        rename = found.suffixes.split()[0]
        raise MillwatchError(
            f"it is named {suffix}, but its format is {found.name!r}. Rename it to {rename}, or to another suffix "
            "of that format."
        )
    # MATLAB 4 has no signature, and an MP3 file may begin with padding.
    if b"\0" in start and (named is MATLAB or suffix == ".mp3"):
        return named
    raise MillwatchError(
        f"it is named {suffix}, but it is not a valid {named.name}. It is damaged or wrongly named."
    )

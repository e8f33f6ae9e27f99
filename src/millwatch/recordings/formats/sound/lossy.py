"""Checks that make libsndfile read an MP3 or Ogg file exactly to its end."""

import mmap
import re
from pathlib import Path
from typing import BinaryIO

from millwatch.errors import MillwatchError
from millwatch.recordings.formats.sound.decoding import SoundSource

# The first frame of an MP3 file may hold no sound, but the number of frames and of bytes that follow.
_INDEX = re.compile(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f](....)(....)", re.S)
_TAG_AT_END = re.compile(rb"TAG|APETAGEX|LYRICSBEGIN|ID3\x04|\0*$")
# Without that index, libsndfile reckons the length from the first frame's bit rate, which may be 40 times the least.
_WIDEST_RATIO = 40
_OGG_BEGINS = b"OggS\0\x02"


def mp3_source(path: Path) -> SoundSource:
    """If the file's index is missing or wrong, overstate the file's size, so that it is decoded until its bytes end."""
    with path.open("rb") as file:
        first = file.seek(_after_tag(file))
        start = file.read(1 << 12)
        if not (index := _INDEX.search(start)):
            return SoundSource(path, size_factor=_WIDEST_RATIO)
        frame = first + max(start.rfind(b"\xff", 0, index.start() - 3), 0)
        claimed, held = int.from_bytes(index[2]), path.stat().st_size - frame
        # Some programs include the tags in that number of bytes.
        if claimed > held + frame + 8:
            raise MillwatchError(
                f"the file is cut off: it holds {held} of the {claimed} bytes that it states. Copy it again."
            )
        file.seek(frame + claimed)
        if int.from_bytes(index[1]) and (held - claimed < 256 or _TAG_AT_END.match(file.read(256))):
            return SoundSource(path)
        return SoundSource(path, first + index.start(), bytes(4), _WIDEST_RATIO)


def check_one_stream(path: Path) -> None:
    """libsndfile reads only the first of the Ogg streams that follow each other in a file."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content.find(_OGG_BEGINS, 1 << 10) > 0:
            raise MillwatchError("it holds several recordings, one after another. Save each as a file.")


def is_mp3(path: Path) -> bool:
    """Whether a file begins with a frame of MP3, after any tag."""
    with path.open("rb") as file:
        file.seek(_after_tag(file))
        return bool(re.match(rb"\0*\xff[\xe0-\xff]", file.read(1 << 12)))


def _after_tag(file: BinaryIO) -> int:
    """Where the ID3 tag at the start of a file ends. Its size has seven bits to the byte."""
    header = file.read(10)
    return 10 + sum(byte << 7 * i for i, byte in enumerate(header[:5:-1])) if header.startswith(b"ID3") else 0

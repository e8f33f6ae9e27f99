"""WAV, RF64, FLAC, MP3, Ogg and the other sound files that libsndfile reads."""

import re
import struct
from dataclasses import replace
from pathlib import Path

import soundfile

from millwatch.errors import MillwatchError
from millwatch.recordings.formats.sound import lossy
from millwatch.recordings.formats.sound.chunks import Chunks, chunks_of
from millwatch.recordings.formats.sound.decoding import UNKNOWN_LENGTH, Decoder, SoundSource
from millwatch.recordings.formats.sound.pcm import frames_in
from millwatch.recordings.formats.sound.tags import start_in_tags
from millwatch.recordings.table import UNCLOSED, Column, Rate, Table

_WIDER_THAN_FLOAT32 = ("PCM_32", "DOUBLE")
# libsndfile reads what there is of a cut-off file, and says so only in its log.
_SHORTFALL = re.compile(r"^\s*(?:data|riff|Data Size)\s*: (\d+) \(should be (\d+)\)", re.M)


def tables(path: Path) -> list[Table]:
    chunks = chunks_of(path)
    if chunks and (frames := frames_in(path, chunks)):
        columns = _columns(frames.width, frames.rate_hz)
        start = start_in_tags(chunks.others, {})
        table = Table("", columns, frames.n_rows, frames.blocks, is_seekable=True, start=start)
    else:
        try:
            table = _decoded(_source(path, chunks), chunks)
        except soundfile.LibsndfileError as error:
            raise MillwatchError(_cause(error.error_string.rstrip("."), chunks)) from None
    if table.n_rows == 0:
        raise MillwatchError("it holds no samples: it is empty, or the recorder never closed it.")
    return [replace(table, notes=(UNCLOSED,)) if chunks and chunks.is_unclosed else table]


def _columns(width: int, rate_hz: int) -> tuple[Column, ...]:
    return (Column(declared="signal", rates=(Rate(rate_hz, "the header"),)),) * width


def _source(path: Path, chunks: Chunks | None) -> SoundSource:
    if chunks and chunks.is_unclosed:
        return SoundSource(
            path, chunks.offset - 4, struct.pack(f"{chunks.order}I", min(chunks.size, 0xFFFFFFFF))
        )
    return lossy.mp3_source(path) if not chunks and lossy.is_mp3(path) else SoundSource(path)


def _decoded(source: SoundSource, chunks: Chunks | None) -> Table:
    with source.opened() as file:
        n_rows = file.frames if file.frames < UNKNOWN_LENGTH and source.size_factor == 1 else None
        if not chunks:
            _check_whole(file, n_rows)
        if file.format == "OGG":
            lossy.check_one_stream(source.path)
        is_lossy, can_seek = (
            file.format in ("MP3", "OGG"),
            soundfile.SoundFile.seekable(file) and bool(n_rows),
        )
        dtype = "float64" if file.subtype in _WIDER_THAN_FLOAT32 else "float32"
        return Table(
            "",
            _columns(file.channels, file.samplerate),
            n_rows,
            Decoder(source, n_rows, dtype, can_seek, is_lossy).blocks,
            is_seekable=can_seek and not is_lossy,
            start=start_in_tags(chunks.others if chunks else {}, file.copy_metadata()),
            notes=(UNCLOSED,) * bool(re.search(r"lacks an end-of-stream|riff : 0 ", file.extra_info)),
        )


def _check_whole(file: soundfile.SoundFile, n_rows: int | None) -> None:
    for claimed, held in _SHORTFALL.findall(file.extra_info):
        if int(held) + 8 < int(claimed) < UNKNOWN_LENGTH:
            raise MillwatchError(
                f"the file is cut off: it holds {held} of the {claimed} bytes that it states. Copy it again."
            )
    if n_rows and file.format == "FLAC":
        try:
            file.seek(n_rows - 1)
        except soundfile.LibsndfileError:
            raise MillwatchError(
                f"the file is cut off: it lacks the last of its {n_rows} samples. Copy it again."
            ) from None


def _cause(detail: str, chunks: Chunks | None) -> str:
    """Explain a failure of libsndfile. If the file's chunks are intact, the cause is the encoding, and not damage."""
    if chunks and not {b"fmt ", b"COMM"}.isdisjoint(chunks.others):
        return f"its encoding cannot be read ({detail}). Convert it to WAV with ordinary PCM."
    return f"the file is damaged or cut off ({detail}). Copy or export it again."

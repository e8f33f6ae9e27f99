"""The start of a recording, as sound recorders write it into a file."""

import re
from collections.abc import Iterator, Mapping

from millwatch.recordings.columns.header_starts import stamp_from, stamp_in
from millwatch.recordings.table import Start

_BROADCAST = re.compile(rb".{320}(\d{4})\D(\d\d)\D(\d\d)(\d\d)\D(\d\d)\D(\d\d)", re.S)
_AUDIOMOTH = re.compile(r"Recorded at ([\d:.]+) (\d\d)/(\d\d)/(\d{4}) \((UTC[-+\d:]*)\)")
_IXML = re.compile(r"<BWF_ORIGINATION_DATE>([^<]{,20})<.{,999}?<BWF_ORIGINATION_TIME>([^<]{,20})<", re.S)
# A program that trims a recording moves the first of these, and leaves the recorder's comment as it was.
_KEYED = {
    "the tag 'recording_start_time'": re.compile(r'"recording_start_time": *"([^"]{,40})'),
    "the GUANO tags": re.compile(r"\nTimestamp: *(.{,40})"),
}


def start_in_tags(chunks: Mapping[bytes, bytes], tags: Mapping[str, str]) -> Start | None:
    """From the chunks of a WAV file, or from the tags that libsndfile finds in any sound file."""
    return next((start for start in _starts(chunks, tags) if start.meanings), None)


def _starts(chunks: Mapping[bytes, bytes], tags: Mapping[str, str]) -> Iterator[Start]:
    text = "\n".join([*(chunk.decode("latin_1") for chunk in chunks.values()), *tags.values()])
    for source, key in _KEYED.items():
        if match := key.search(text):
            yield Start(stamp_in(match[1]), source)
    if match := _AUDIOMOTH.search(text):
        time, day, month, year, zone = match.groups()
        yield Start(stamp_from(f"{year}-{month}-{day}", time + zone), "the recorder's comment")
    if origin := _BROADCAST.match(chunks.get(b"bext", b"")):
        numbers = [part.decode() for part in origin.groups()]
        yield Start(stamp_from("-".join(numbers[:3]), ":".join(numbers[3:])), "the broadcast WAV header")
    if match := _IXML.search(text):
        yield Start(stamp_from(match[1], match[2].replace("-", ":")), "the iXML tags")
    yield Start(stamp_in(chunks.get(b"wamd", b"").decode("latin_1")), "the recorder's tags")
    if match := re.search(r"ICRD....([^\0]{,40})", text, re.S):
        yield Start(stamp_in(match[1]), "the tag 'date'")
    yield Start(stamp_in(tags.get("date", "")), "the tag 'date'")

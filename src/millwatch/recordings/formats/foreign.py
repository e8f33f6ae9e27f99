"""Formats that are recognised but not read, and how to get from each to one that is."""

import re
from dataclasses import dataclass

EXPORT = "Export it from its program as WAV, UFF, MATLAB or CSV."


@dataclass(frozen=True)
class _Foreign:
    """A format is recognised by its first bytes, and also by its suffix if it has `suffixes`. The default signature
    matches any binary file.
    """

    name: str
    remedy: str = EXPORT
    signature: bytes = rb".*[\0-\x08]"
    suffixes: str = ""


_UNPACK = "Unpack it, or pack its files as a zip archive."
_SCOPE = "Save the waveform on the instrument, or in its program, as CSV."
_FOREIGN = (
    _Foreign(
        "an HBM catman BIN file",
        "Open it in catman, and export it as ASCII, MATLAB, UFF58 or MDF.",
        rb"[\x92-\x94]\x13..[\0-\x0f]\0",
    ),
    _Foreign(
        "an imc FAMOS file",
        "Open it in imc FAMOS or the imc Format Converter, and export it as ASCII, MATLAB or MDF.",
        rb"\|CF,\d|\|imc3,",
    ),
    _Foreign(
        "a Siemens Testlab file", "Export it from Testlab as UFF, WAV or MATLAB.", suffixes=".ldsf .xtrp"
    ),
    _Foreign("a Brüel & Kjær file", "Export it from BK Connect as UFF or WAV.", suffixes=".pti .bkc"),
    _Foreign(
        "a HEAD acoustics file", "Export it from ArtemiS as WAV or UFF.", rb";.{0,200}HEAD acoustics.*\0"
    ),
    _Foreign("a DATAQ WinDaq file", "Open it in WinDaq, and save it as CSV.", suffixes=".wdq .wdh"),
    _Foreign("a Svantek file", "Export the time signal from SvanPC++ as WAV.", suffixes=".svl .svn .srt"),
    _Foreign("a Graphtec logger's file", "Convert it to CSV in Graphtec's program.", suffixes=".gbd"),
    _Foreign("an oscilloscope's own file", _SCOPE, suffixes=".wfm .isf .trc .wdf .wvf .psdata"),
    _Foreign("an MTS RPC III file", signature=rb"FORMAT[\0 ]+BINARY"),
    _Foreign(
        "a classic netCDF file",
        "Convert it to netCDF-4, as with: nccopy -k nc4 IN OUT",
        rb"CDF[\x01\x02\x05]",
    ),
    _Foreign("a TDMS index, which holds no samples", "Give the .tdms file of the same name.", rb"TDSh"),
    _Foreign("a CBOR file", "Export the data from Edge Impulse as JSON or CSV.", suffixes=".cbor"),
    _Foreign("JSON that is not from Edge Impulse", "Save the samples as CSV.", rb"\W{,3}\s*[{\[]", ".json"),
    _Foreign("an Audacity project", "Export its audio as WAV, and its labels as text.", suffixes=".aup3"),
    _Foreign("an Arrow file", "Save the table as Parquet.", rb"ARROW1"),
    _Foreign(
        "a Python pickle, which could run code",
        "Save the arrays with numpy.savez.",
        rb"\x80[\x02-\x05][\x95c}\]]",
    ),
    _Foreign("a gzip archive", _UNPACK, rb"\x1f\x8b\x08"),
    _Foreign("a 7-Zip, RAR, xz or bzip2 archive", _UNPACK, rb"7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh\d1AY"),
    _Foreign("a tar archive", _UNPACK, rb".{257}ustar"),
    _Foreign(
        "raw samples without a header",
        "Convert it to WAV, as with: sox -t raw -r RATE -e signed -b 16 -c CHANNELS IN OUT.wav",
        suffixes=".pcm",
    ),
)


def advice_for(suffix: str, start: bytes) -> str | None:
    """If a file that begins with `start` is in one of these formats, return a message that names it and says how to
    convert it.

    >>> advice_for(".raw", b"|CF,2,1,1;")[:23], advice_for(".csv", b"time,a")
    ('it is an imc FAMOS file', None)
    """
    for each in _FOREIGN:
        if (not each.suffixes or suffix in each.suffixes.split()) and re.match(each.signature, start, re.S):
            return f"it is {each.name}, and millwatch does not read that format. {each.remedy}"
    return None

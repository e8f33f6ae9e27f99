"""Fuzzes the readers of binary formats: `FORMAT=tdms python fuzz/recordings.py -max_total_time=60`.

FORMAT is one of the keys of `SEEDS`. Each mutated file must be read, alike whole and in part, or be refused.
"""

import io
import json
import os
import struct
import sys
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import h5py
import nptdms
import numpy as np
import openpyxl
import pandas as pd
import soundfile
from harness import fuzz, scratch
from scipy.io import savemat

from millwatch.recordings import open_recording, read, read_data
from millwatch.recordings.formats import isolation

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from vendor_files import uff_dataset, write_endaq, write_m4a, write_mdf

FORMAT = os.environ.get("FORMAT", "wav")
X = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 500))
T = np.arange(500) / 2000
FOLDER = scratch() / FORMAT
PATH = FOLDER / f"run.{FORMAT}"


def sound(*subtypes: str | None) -> Iterator[bytes]:
    for subtype in subtypes:
        soundfile.write(PATH, X.T, 8000, subtype)
        yield PATH.read_bytes()


def wav() -> Iterator[bytes]:
    tags = {b"bext": bytes(320) + b"2026-03-0108:00:00", b"guan": b"\nTimestamp: 2024-05-03T10:00:00+02\n"}
    tags[b"LIST"] = b"INFOICMT....Recorded at 10:00:00 03/05/2024 (UTC+1)."
    for content in sound("PCM_16", "PCM_24", "PCM_32", "FLOAT", "ULAW", "IMA_ADPCM"):
        yield content + b"".join(name + struct.pack("<I", len(tag)) + tag for name, tag in tags.items())
        yield content[:40] + bytes(4) + content[44:]


def tdms() -> Iterator[bytes]:
    scale = {
        "NI_Scale[0]_Scale_Type": "Linear",
        "NI_Scale[0]_Linear_Slope": 2.0,
        "NI_Scale[0]_Linear_Y_Intercept": 0.0,
    }
    for step_s, others in [(0.01, {}), (60, {}), (0.01, scale)]:
        with nptdms.TdmsWriter(PATH) as writer:
            for i in range(3):
                start = np.datetime64("2026-03-01T08:00", "us") + round(1e6 * i * step_s)
                stated = {"wf_increment": 5e-4, "wf_start_time": start, "wf_xunit_string": "s"} | others
                writer.write_segment(
                    [nptdms.ChannelObject("g", n, x[:20], stated) for n, x in zip("ab", X, strict=True)]
                )
        yield PATH.read_bytes()


def uff() -> Iterator[bytes]:
    units = "    -1\n   164\n         5MM\n" + f"{1000:25.17E}" * 3 + "\n    -1\n"
    blocks = [
        uff_dataset(X[0, :12], offset_s=at, date="01-Mar-26 08:00:00", unit="NONE") for at in (0, 0.012)
    ]
    yield (units + "".join(blocks)).encode()
    header = blocks[0].replace("    58\n", "    58b     1     2          11          48\n").split("\n")[:13]
    yield "\n".join([*header, ""]).encode() + X[0, :12].astype("<f4").tobytes() + b"    -1\n"


def hdf5() -> Iterator[bytes]:
    for version in ("earliest", "latest"):  # Only the latest has checksums on its headers.
        with h5py.File(PATH, "w", libver=version) as file:
            file["time"] = T[:40]
            file.create_dataset("a", data=(1000 * X.T[:40]).astype("i2"), chunks=(16, 2), compression="gzip")
            file["a"].attrs.update(scale_factor=[0.1, 0.2], _FillValue=0, valid_range=[-400, 400])
            file["time"].attrs["units"] = "seconds since 2024-03-25 14:30:00"
        yield PATH.read_bytes()


def archive() -> Iterator[bytes]:
    for names in (["a.csv"], ["a.csv", "b.csv", "meta/device.csv"]):
        with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
            for name in names:
                packed.writestr(name, "a\n" + "\n".join(map(str, X[0, :20])))
        yield content.getvalue()


def workbook() -> Iterator[bytes]:
    book = openpyxl.Workbook()
    for row in [["a", "b"], *X.T[:140].round(2).tolist()]:
        book.active.append(row)
    book.save(PATH)
    yield PATH.read_bytes()


def timetable() -> Iterator[bytes]:
    from matio import save_to_mat

    frame = pd.DataFrame({"a": X[0, :20]}, pd.date_range("2024-03-25", periods=20, freq="1ms"))
    save_to_mat(str(PATH), {"run": frame}, version="v7", do_compression=False)
    yield PATH.read_bytes()


def matlab() -> Iterator[bytes]:
    variables = {"run": {"a": X[0, :20], "unit": "g", "more": np.array([1.0, "x"], object)}, "fs": 2000}
    for is_compressed in (False, True):
        savemat(content := io.BytesIO(), variables, do_compression=is_compressed)
        yield content.getvalue()
    yield from timetable()


def edge_impulse() -> Iterator[bytes]:
    payload = {"interval_ms": 0.5, "sensors": [{"name": "a", "units": "g"}], "values": [[1], [2.5], [None]]}
    yield json.dumps({"protected": {}, "payload": payload}).encode()


def raven() -> Iterator[bytes]:
    soundfile.write(PATH.with_suffix(".wav"), X.T, 2000)
    yield b"Selection\tBegin Time (s)\tEnd Time (s)\tFile Offset (s)\tAnnotation\n1\t0.0\t0.1\t0.0\tcoal\n"


SEEDS: dict[str, Callable[[], Iterator[bytes] | list[bytes]]] = {
    "wav": wav,
    "aiff": lambda: sound("PCM_16"),
    "mp3": lambda: sound(None),
    "ogg": lambda: sound("VORBIS"),
    "m4a": lambda: [write_m4a(PATH, X, 8000).read_bytes()],
    "tdms": tdms,
    "uff": uff,
    "h5": hdf5,
    "mat": matlab,
    "mf4": lambda: [write_mdf(PATH, X[:, :20], T[:20], conversion={"formula": "2*X"}).read_bytes()],
    "ide": lambda: [write_endaq(PATH, 1000 * X, 2000).read_bytes()],
    "json": edge_impulse,
    "zip": archive,
    "xlsx": workbook,
    "txt": raven,
}


def target(content: bytes) -> None:
    PATH.write_bytes(content)
    if FORMAT == "txt":
        read_data(FOLDER)
        return
    whole = read(PATH, 2000).samples
    # A lossy decoder starts anew after a jump.
    if len(content) % 4 == 0 and FORMAT not in ("mp3", "ogg", "m4a"):
        start = whole.shape[1] // 2
        np.testing.assert_array_equal(
            np.hstack(list(open_recording(PATH, 2000).blocks(start))), whole[:, start:]
        )


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    warnings.simplefilter("ignore")
    isolation.LIMIT_S = 8  # So that a library that hangs is ended within the fuzzer's own cap.
    fuzz(target, SEEDS[FORMAT](), covering="millwatch.recordings", corpus_name=f"corpus-{FORMAT}")

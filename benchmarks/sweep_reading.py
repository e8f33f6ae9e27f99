"""Opening a recording and reading its blocks, by format, over small and large files; and listing an archive."""

import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import h5py
import numpy as np
import polars as pl
import reading_formats
import soundfile
from nptdms import ChannelObject, TdmsWriter
from numpy.typing import NDArray
from scipy.io import savemat
from series import Case, Sweep, run_parts

import millwatch
from millwatch.recordings import find_inputs, open_recording, read_data

RATE_HZ = 12_800
A_FILE = "Opening a file and telling its columns apart costs the same at any length."
PARSED_TWICE = (
    "To keep memory flat, a text of over 32 MB is parsed once for its time and once for its samples."
)


def write_sound(subtype: str, path: Path, samples: NDArray) -> None:
    soundfile.write(path, samples.T, RATE_HZ, subtype)


def named(samples: NDArray) -> dict[str, NDArray]:
    return {f"ch{i}": channel for i, channel in enumerate(samples, 1)}


def write_text(path: Path, samples: NDArray) -> None:
    times = np.arange(samples.shape[1]) / RATE_HZ
    pl.DataFrame({"time": times} | named(samples)).write_csv(path, float_precision=6)


def write_tdms(path: Path, samples: NDArray) -> None:
    """A segment a second."""
    with TdmsWriter(path) as writer:
        for start in range(0, samples.shape[1], RATE_HZ):
            channels = named(samples[:, start : start + RATE_HZ]).items()
            writer.write_segment([ChannelObject("run", *channel) for channel in channels])


def write_hdf5(path: Path, samples: NDArray) -> None:
    with h5py.File(path, "w") as file:
        file["samples"] = samples.T


WRITERS: dict[str, tuple[str, Callable[[Path, NDArray], None]]] = {
    "16-bit WAV": (".wav", partial(write_sound, "PCM_16")),
    "24-bit WAV": (".wav", partial(write_sound, "PCM_24")),
    "FLAC": (".flac", partial(write_sound, "PCM_16")),
    "CSV": (".csv", write_text),
    "TDMS": (".tdms", write_tdms),
    "MATLAB": (".mat", lambda path, samples: savemat(path, named(samples))),
    "NumPy": (".npy", np.save),
    "HDF5": (".h5", write_hdf5),
    "Parquet": (".parquet", lambda path, samples: pl.DataFrame(named(samples)).write_parquet(path)),
}


def stream(path: Path, start: int = 0, stop: int | None = None) -> None:
    for _ in open_recording(path, RATE_HZ).blocks(start, stop):
        pass


def written(folder: Path, format_: str, n_channels: int, seconds: int) -> Path:
    suffix, write = WRITERS[format_]
    path = folder / f"{format_} {n_channels} {seconds}{suffix}"
    write(path, np.random.default_rng(seconds).random((n_channels, seconds * RATE_HZ), np.float32) - 0.5)
    return path


def by_length(folder: Path, format_: str) -> Iterator[Case]:
    """Each file is touched before it is read, so that none is remembered from the last run."""
    for seconds in (1, 3, 10, 100):
        path = written(folder, format_, 3, seconds)
        yield Case(
            f"{seconds} s",
            lambda path=path: (path.touch(), stream(path)),
            3 * seconds * RATE_HZ,
            A_FILE if seconds <= 10 else PARSED_TWICE * (format_ == "CSV"),
        )
        path.unlink()


def by_channels(folder: Path, format_: str) -> Iterator[Case]:
    for n_channels in (1, 2, 5, 8):
        path = written(folder, format_, n_channels, 10)
        yield Case(str(n_channels), partial(stream, path), n_channels * 10 * RATE_HZ)
        path.unlink()


def by_start(folder: Path, format_: str) -> Iterator[Case]:
    path = written(folder, format_, 3, 200)
    assert open_recording(path, RATE_HZ).is_seekable
    for start_s in (0, 100, 190):
        work = partial(stream, path, start_s * RATE_HZ, (start_s + 10) * RATE_HZ)
        yield Case(f"from {start_s} s", work, 3 * 10 * RATE_HZ)
    path.unlink()


def by_size(folder: Path, format_: reading_formats.Case) -> Iterator[Case]:
    """The formats that `reading.py` sets beside their libraries, here at other sizes and with other channels."""
    for n_channels, n_values in (1, 2003), (2, format_.n_values // 19), (7, format_.n_values // 3):
        n_channels = min(n_channels, format_.most_channels)
        samples = np.random.default_rng(n_values).random((n_channels, n_values // n_channels)) - 0.5
        format_.write(path := Path(tempfile.mkdtemp(dir=folder), format_.file), samples)
        yield Case(
            f"{n_channels} x {samples.shape[1]:,}",
            lambda path=path: (path.touch(), millwatch.read(path, reading_formats.RATE_HZ)),
            samples.size,
            A_FILE * (n_values < format_.n_values // 3),
        )
        path.unlink()


@cache
def archive(folder: Path, n_files: int) -> tuple[Path, Path]:
    """A folder of empty recordings, and a manifest that lists them."""
    top, manifest = folder / str(n_files), folder / f"{n_files}.csv"
    names = [f"{n_files}/day{i // 1000}/run{i}.wav" for i in range(n_files)]
    for day in range(n_files // 1000):
        (top / f"day{day}").mkdir(parents=True)
    for name in names:
        (folder / name).touch()
    manifest.write_text("file,level\n" + "".join(f"{name},{i % 50}\n" for i, name in enumerate(names)))
    return top, manifest


def run(sweep: Sweep) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for format_ in WRITERS:
            sweep.series(f"reading {format_}, 3 channels", by_length(folder, format_))
        for format_ in ("16-bit WAV", "24-bit WAV", "CSV"):
            sweep.series(f"reading {format_}, by channels", by_channels(folder, format_))
        for format_ in ("24-bit WAV", "FLAC", "TDMS", "NumPy", "HDF5", "Parquet"):
            sweep.series(f"reading 10 s of 200 s of {format_}", by_start(folder, format_))
        for each in reading_formats.CASES:
            if each.is_installed:
                sweep.series(f"reading {each.name}, by size", by_size(folder, each))
        sizes = 1000, 10_000, 100_000
        folders = (Case(f"{n:,}", partial(find_inputs, archive(folder, n)[0]), n) for n in sizes)
        sweep.series("listing a folder", folders, unit="file")
        manifests = (Case(f"{n:,}", partial(read_data, archive(folder, n)[1]), n) for n in sizes)
        sweep.series("checking a manifest", manifests, unit="row")


if __name__ == "__main__":
    run_parts([run])

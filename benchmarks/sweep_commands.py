"""The commands that read recordings, over small and large inputs. They run in this process, without its start."""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import recordings
from series import Case, Sweep, run_parts

import millwatch
from millwatch.cli import app

RATE_HZ = 8192
A_FILE = "Each file costs 1 to 4 ms, to open it and to set up a batch of its own."
A_RUN = "Parsing the options, loading any model and writing the output take some milliseconds."
A_FIT = "Fitting the committee has a cost of its own, whatever the number of samples."
A_WINDOW = "The committee or the PNN costs the same for a window of any length."

Shape = dict[str, object]


def command(*arguments: object) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        assert not app(list(map(str, arguments)), standalone_mode=False)


def shapes() -> dict[str, list[tuple[str, Shape]]]:
    """Series of windows that differ in one respect."""
    return {
        "samples a window": [
            (f"{n:,}", {"n_times": n, "n_channels": 1})
            for n in (500, 2003, 10_007, 65_537, 262_139, 1_000_003)
        ],
        "channels": [(str(n), {"n_channels": n}) for n in (1, 2, 3, 5, 8)],
        "rate in kHz": [
            (f"{hz / 1000:g}", {"rate_hz": hz, "n_times": hz}) for hz in (1000, 4000, 12_800, 44_100, 96_000)
        ],
        "signal": [(kind, {"kind": kind}) for kind in ("noise", "tones", "impacts")],
    }


def by_shape(
    folder: Path, method: str, predicting: bool, named: Iterable[tuple[str, Shape]]
) -> Iterator[Case]:
    for name, shape in named:
        shape = {"n_times": RATE_HZ, "n_channels": 2, "rate_hz": RATE_HZ} | shape
        n_times = shape.pop("n_times")
        window_samples = n_times * shape["n_channels"]
        each = max(1, (400_000 if method == "auto" else 100_000) // window_samples)
        shutil.rmtree(folder / "data", ignore_errors=True)
        data = recordings.write(folder / "data", 6, each * n_times, **shape)
        train = [
            "train",
            data,
            "--method",
            method,
            "--window",
            n_times / shape["rate_hz"],
            "-o",
            folder / "m.mw",
        ]
        if predicting:
            command(*train)
        work = ["predict", folder / "m.mw", data] if predicting else train
        yield Case(
            name, partial(command, *work), 6 * each * window_samples, A_WINDOW if n_times < 5000 else ""
        )


def by_size(
    folder: Path,
    sizes: Iterable[tuple[str, int, int]],
    reason: Callable[[int, int], str],
    *words: object,
    rate_hz: int = RATE_HZ,
) -> Iterator[Case]:
    """`words` make a command, in which DATA stands for so many files of so many seconds."""
    for name, n_files, file_s in sizes:
        shutil.rmtree(folder / "data", ignore_errors=True)
        data = recordings.write(folder / "data", n_files, file_s * rate_hz, 2, rate_hz)
        given = {"DATA": data, "FILE": data / "low" / "0.wav"}
        work = partial(command, *(given.get(word, word) for word in words))
        yield Case(name, work, 2 * n_files * file_s * rate_hz, reason(n_files, file_s))


def run(sweep: Sweep) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, model = Path(scratch), Path(scratch, "auto.mw")
        for method in ("auto", "ewt-mfe-pnn"):
            for name in ("train", "predict"):
                for respect, named in shapes().items():
                    cases = by_shape(folder, method, name == "predict", named)
                    sweep.series(
                        f"{name} with {method}, by {respect}", cases, budget_s=0.2, warm=method == "auto"
                    )

        millwatch.train(recordings.write(folder / "known", 6, 11 * RATE_HZ, 2, RATE_HZ)).save(model)
        out = ["-o", folder / "out.csv"]
        windows = [(f"{30 * n:,}", 30, n) for n in (1, 10, 100, 1000)]
        for words in (["train", "-o", folder / "m.mw"], ["evaluate"], ["explain"]):
            cases = by_size(
                folder, windows, lambda _, s: A_FIT if s <= 100 else "", words[0], "DATA", *words[1:]
            )
            sweep.series(f"{words[0]}, by windows", cases, budget_s=0.3, warm=False)

        lengths = [(f"{s:,}", 1, s) for s in (1, 10, 100, 1000, 10_000)]
        files = [(f"{n:,}", n, 5000 // n) for n in (5, 50, 500, 5000)]
        for title, words in {
            "inspect": ["inspect", "FILE"],
            "predict": ["predict", model, "DATA", *out],
            "predict --event": ["predict", model, "DATA", "--event", "high", *out],
            "predict into Parquet": ["predict", model, "DATA", "-o", folder / "out.parquet"],
            "calibrate": [
                "calibrate",
                model,
                "FILE",
                "--event",
                "high",
                "--silence",
                10**6,
                "-o",
                folder / "m.mw",
            ],
        }.items():
            cases = by_size(folder, lengths, lambda _, s: A_RUN if s <= 100 else "", *words)
            sweep.series(f"{title}, by seconds", cases, budget_s=0.2)
        for title, words in {
            "predict": ["predict", model, "DATA", *out],
            "predict --event": ["predict", model, "DATA", "--event", "high", *out],
            "train": ["train", "DATA", "-o", folder / "m.mw"],
            "evaluate --model": ["evaluate", "DATA", "--model", model],
        }.items():
            cases = by_size(folder, files, lambda _, s: A_FILE if s == 1 else "", *words)
            sweep.series(f"{title} on 5,000 s, by files", cases, budget_s=0, warm=False)
        resampled = (
            case
            for hz in (RATE_HZ, 10_240, 16_384, 44_100, 96_000)
            for case in by_size(
                folder, [(f"{hz / 1000:g}", 1, 200)], lambda *_: "", "predict", model, "DATA", rate_hz=hz
            )
        )
        sweep.series("predict with a model for 8.192 kHz, by the file's rate", resampled, budget_s=0.2)


if __name__ == "__main__":
    run_parts([run])

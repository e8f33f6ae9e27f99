"""What a researcher calls: the table of features, an estimator of their own, lists and slices, and many classes."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import recordings
import soundfile
from series import Case, Sweep, run_parts
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sweep_commands import A_FILE, A_FIT, A_RUN, RATE_HZ, by_size, command

import millwatch
from millwatch import Recording

A_RECORDING = "Each recording costs a fixed time to set up."
A_COLUMN = "Each of the 4,500 columns costs a fixed time to write."


def roughness(windows: np.ndarray) -> np.ndarray:
    return np.log(np.diff(windows).std(axis=-1) / windows.std(axis=-1))


def features(sweep: Sweep, folder: Path) -> None:
    def lengths(*seconds: int) -> list[tuple[str, int, int]]:
        return [(f"{s:,}", 1, s) for s in seconds]

    for title, sizes, words in (
        ("into Parquet, by seconds", lengths(2, 100, 3600), ["-o", folder / "out.parquet"]),
        ("into CSV, by seconds", lengths(2, 100, 1000), ["-o", folder / "out.csv"]),
        ("into Excel, by seconds", lengths(2, 30), ["-o", folder / "out.xlsx"]),
        (
            "of indicators, by seconds",
            lengths(2, 100, 3600),
            ["--only", "indicators", "-o", folder / "out.csv"],
        ),
        (
            "of indicators on 2,000 s, by files",
            [(f"{n:,}", n, 2000 // n) for n in (2, 100, 2000)],
            ["--only", "indicators", "--time", "-o", folder / "out.csv"],
        ),
    ):
        fixed = A_RUN if "--only" in words else A_COLUMN
        reason = lambda n, s, fixed=fixed: A_FILE if n == 2000 else fixed * (s <= 100)  # noqa: E731
        cases = by_size(folder, sizes, reason, "features", "DATA", *words)
        sweep.series(f"features {title}", cases, budget_s=0, warm=False)

    def by_channels() -> Iterator[Case]:
        for n_channels in (1, 3, 8, 32):
            x = recordings.signal(
                "impacts", n_channels, 96 // n_channels * RATE_HZ, 0, np.random.default_rng(1)
            )
            yield Case(str(n_channels), partial(millwatch.features, Recording(x.T, RATE_HZ)), x.size)

    sweep.series("features in Python, by channels", by_channels())


def evaluation(sweep: Sweep, folder: Path) -> None:
    @cache
    def data(n_windows: int) -> Path:
        return recordings.write(folder / str(n_windows), 15, n_windows // 15 * RATE_HZ, 2, RATE_HZ)

    def manifest(n_windows: int) -> Path:
        files = sorted(data(n_windows).rglob("*.wav"))
        rows = (
            f"{file},{recordings.LABELS.index(file.parent.name) * 10 + i % 5}\n"
            for i, file in enumerate(files)
        )
        (path := folder / f"{n_windows}.csv").write_text("file,level\n" + "".join(rows))
        return path

    def series(title: str, work: Callable[[object], object], make: Callable[[int], object] = data) -> None:
        cases = (
            Case(f"{n:,}", partial(work, make(n)), 2 * n * RATE_HZ, A_FIT * (n < 100)) for n in (60, 1500)
        )
        sweep.series(f"{title}, by windows", cases, budget_s=0, warm=False)

    @cache
    def model() -> millwatch.Model:
        return millwatch.train(data(60))

    classifier, regressor = (
        make_pipeline(FunctionTransformer(roughness), x) for x in (LogisticRegression(), Ridge())
    )
    series("load_windows", millwatch.load_windows)
    series("evaluate a classifier", partial(millwatch.evaluate, method=classifier, changes=False))
    series("evaluate a regressor", partial(millwatch.evaluate, method=regressor, changes=False), manifest)
    series(
        "evaluate a classifier on loaded windows, under changes",
        partial(millwatch.evaluate, method=classifier),
        lambda n: millwatch.load_windows(data(n)),
    )
    for changes, words in (False, "without"), (True, "under"):
        series(
            f"evaluate a model {words} changes",
            lambda pair, changes=changes: millwatch.evaluate(pair[0], model=pair[1], changes=changes),
            lambda n: (data(n), model()),
        )

    def lists(work: Callable[[list[Recording]], object]) -> Iterator[Case]:
        model()
        x = recordings.signal("noise", 2, 1000 * RATE_HZ, 1, np.random.default_rng(2))
        whole = Recording(x.T, RATE_HZ)
        for n in (1, 30, 1000):
            pieces = [whole[start : start + 1000 // n] for start in range(0, n * (1000 // n), 1000 // n)]
            yield Case(f"{n:,}", partial(work, pieces), x.size, A_RECORDING * (n == 1000))

    for name, work in (
        ("predict", lambda pieces: model().predict(pieces)),
        ("events", lambda pieces: model().events(pieces, "high")),
    ):
        sweep.series(f"{name} on a list of 1,000 s, by slices", lists(work), budget_s=0, warm=False)


def by_classes(folder: Path, counts: Iterable[int], *words: object) -> Iterator[Case]:
    """Each class has a pitch of its own, in three files of 2 s."""
    rng, times_s = np.random.default_rng(3), np.arange(2 * RATE_HZ) / RATE_HZ
    for n_classes in counts:
        data = folder / f"{n_classes} classes"
        for index in range(0 if data.exists() else n_classes):
            (data / str(index)).mkdir(parents=True)
            tone = 0.1 * np.sin(2 * np.pi * (70 + 3000 * index / n_classes) * times_s)
            for run in range(3):
                soundfile.write(data / str(index) / f"{run}.wav", rng.normal(tone, 0.05), RATE_HZ)
        work = partial(command, words[0], data, *words[1:])
        yield Case(str(n_classes), work, 3 * n_classes * len(times_s), A_FIT * (n_classes == 3))


def run(sweep: Sweep) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        features(sweep, folder)
        evaluation(sweep, folder)
        for counts, *words in (
            ((3, 30, 200), "explain"),
            ((3, 30, 200), "train", "-o", folder / "m.mw"),
            ((3, 30, 100), "evaluate", "--folds", 3),
        ):
            sweep.series(
                f"{words[0]}, by classes", by_classes(folder, counts, *words), budget_s=0, warm=False
            )


if __name__ == "__main__":
    run_parts([run])

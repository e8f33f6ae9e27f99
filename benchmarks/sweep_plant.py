"""The commands that commission a mill and keep it right, on small and large inputs. All signals are simulated."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from scipy.signal import lfilter
from series import Case, Sweep, run_parts
from sweep_commands import A_FILE, A_FIT, A_RUN, by_size, command

import millwatch
from millwatch import simulate

RATE_HZ, FILE_S = 4000, 2
START = datetime(2026, 5, 4, tzinfo=UTC)
A_REPORT = "The figures of a report cost the same however little they show."


def fill_pct(minutes: np.ndarray) -> np.ndarray:
    return 31 + 9 * np.sin(minutes / 173) + 4 * np.sin(minutes / 47)


def ringing(fill: float, seconds: int, rng: np.random.Generator) -> np.ndarray:
    """Noise with sixteen resonances. The fuller the mill, the duller it is."""
    x = lfilter([1 - fill / 60], [1, -fill / 60], rng.normal(0, 0.05, seconds * RATE_HZ))
    return x + 0.03 * sum(
        lfilter([1], [1, -1.98 * np.cos(angle), 0.98], x) for angle in np.geomspace(0.15, 2.8, 16)
    )


def write_archive(folder: Path, n_files: int, first_day: int = 0) -> Path:
    """Three days of files that are named by their time."""
    folder.mkdir()
    rng = np.random.default_rng(n_files)
    for minute in 1440 * first_day + np.arange(n_files) * 4320 / n_files:
        noise = ringing(fill_pct(minute), FILE_S, rng)
        soundfile.write(folder / f"{START + timedelta(minutes=minute):%Y%m%dT%H%M%SZ}.wav", noise, RATE_HZ)
    return folder


def write_export(path: Path, n_rows: int) -> Path:
    minutes = np.linspace(-10, 2 * 4320 + 10, n_rows)
    times = (START + pd.to_timedelta(minutes, "min")).round("ms").tz_localize(None)
    pd.DataFrame({"Time": times, "Fill [%]": fill_pct(minutes).round(2), "Power [kW]": 2400}).to_csv(
        path, index=False
    )
    return path


def historian(sweep: Sweep, folder: Path) -> None:
    archive = cache(lambda n, day=0: write_archive(folder / f"{n} from day {day}", n, day))
    export = cache(lambda n: write_export(folder / f"{n}.csv", n))

    def tag(n_rows: int = 8000) -> list[object]:
        return ["--historian", export(n_rows), "--tag", "Fill", "--timezone", "UTC"]

    @cache
    def model() -> Path:
        command("train", archive(90), *tag(), "-o", folder / "mill.mw")
        return folder / "mill.mw"

    def series(title: str, reason: str, words: Callable[[int], list[object]]) -> None:
        cases = (
            Case(f"{n:,}", partial(command, *words(n)), n * FILE_S * RATE_HZ, reason * (n == 90))
            for n in (90, 2000)
        )
        sweep.series(f"{title}, by files", cases, budget_s=0, warm=False)

    out, page = ["-o", folder / "out.mw"], ["-o", folder / "out.csv", "--report", folder / "out.html"]
    series("train from a historian", A_FIT, lambda n: ["train", archive(n), *tag(), *out])
    series("evaluate from a historian", A_FIT, lambda n: ["evaluate", archive(n), *tag()])
    series(
        "recalibrate from a historian", A_RUN, lambda n: ["recalibrate", model(), archive(n, 3), *tag(), *out]
    )
    series(
        "predict --every", A_RUN, lambda n: ["predict", model(), archive(n, 3), "--every", "1h", *page[:2]]
    )
    series(
        "predict, with a tag in its report",
        A_REPORT,
        lambda n: ["predict", model(), archive(n, 3), *tag(), *page],
    )
    series("explore an archive", A_REPORT, lambda n: ["explore", archive(n), *page[2:]])
    by_rows = (
        Case(f"{n:,}", partial(command, "train", archive(90), *tag(n), *out), n, A_FIT * (n < 10**6))
        for n in (1000, 1_000_000)
    )
    sweep.series("train from a historian, by its rows", by_rows, budget_s=0, warm=False, unit="row")

    def crash_stops() -> Iterator[Case]:
        for seconds in (10, 100, 840):
            noise = ringing(31, seconds, np.random.default_rng(seconds))
            soundfile.write(path := folder / "stop.wav", noise, RATE_HZ)
            work = partial(command, "recalibrate", model(), path, "--level", 31, *out)
            yield Case(f"{seconds:,}", work, len(noise), A_RUN * (seconds <= 100))

    sweep.series("recalibrate, by seconds", crash_stops(), budget_s=0)
    exports = (
        Case(f"{n:,}", partial(command, "inspect", export(n)), n, A_RUN * (n < 10**6)) for n in (1000, 10**6)
    )
    sweep.series("inspect an export", exports, budget_s=0, warm=False, unit="row")
    for title, work in {
        "inspect a model": lambda: command("inspect", model()),
        "load_model and save": lambda: millwatch.load_model(model()).save(folder / "out.mw"),
        "methods": lambda: command("methods"),
    }.items():
        sweep.series(title, [Case("1", work, 1)], unit="")
    demo = Case("1", lambda: command("demo", "--out", tempfile.mkdtemp(dir=folder)), 1)
    sweep.series("demo", [demo], budget_s=0, warm=False, unit="")


def turning(sweep: Sweep, folder: Path) -> None:
    @cache
    def run_of(fill: int, day: int) -> simulate.Simulated:
        return simulate.PlantMill(5, day, tacho=True).run(26, fill)

    def recording(seconds: int) -> Path:
        """The same whole turns again and again."""
        run = run_of(30, 0)
        turns = millwatch.rotation(millwatch.Recording(run.samples, run.rate_hz), 1, 4)
        first, last = (round(s * run.rate_hz) for s in (turns["start_s"].iloc[0], turns["end_s"].iloc[-1]))
        block, n_times = run.samples[:, first:last].T.astype(np.float32), int(seconds * run.rate_hz)
        with soundfile.SoundFile(
            path := folder / f"{seconds}.wav", "w", int(run.rate_hz), 4, "PCM_16"
        ) as file:
            for start in range(0, n_times, len(block)):
                file.write(block[: n_times - start])
        return path

    @cache
    def manifest(n_days: int) -> Path:
        rows = [(f"{fill}-{day}.wav", fill, day) for fill in (22, 30, 38) for day in range(n_days)]
        for name, fill, day in rows:
            soundfile.write(folder / name, run_of(fill, day).samples.T, int(run_of(fill, day).rate_hz))
        pd.DataFrame(rows, columns=["file", "level", "group"]).to_csv(
            path := folder / f"{n_days}.csv", index=False
        )
        return path

    @cache
    def model() -> Path:
        millwatch.train(manifest(2), tacho=4).save(folder / "tacho.mw")
        return folder / "tacho.mw"

    recording, out = cache(recording), ["-o", folder / "out.csv"]

    def by_seconds(
        words: Callable[[Path], list[object]], lengths: Iterable[int] = (30, 1800)
    ) -> Iterator[Case]:
        for seconds in lengths:
            work = partial(command, *words(recording(seconds)), *out)
            yield Case(
                f"{seconds:,}", work, seconds * 10_240, (A_REPORT if "--report" in work.args else A_RUN)
            )

    for title, words in {
        "rotation with a tacho": lambda path: ["rotation", path, "--shell", 1, "--tacho", 4],
        "rotation without a tacho": lambda path: ["rotation", path, "--shell", 1],
        "rotation with its report": lambda path: [
            "rotation",
            path,
            "--shell",
            1,
            "--report",
            folder / "out.html",
        ],
        "predict with a tacho": lambda path: ["predict", model(), path],
    }.items():
        sweep.series(f"{title}, by seconds", by_seconds(words), budget_s=0)
    by_days = (
        Case(
            str(n),
            partial(command, "train", manifest(n), "--tacho", 4, "-o", folder / "out.mw"),
            n * 78 * 10_240,
        )
        for n in (2, 6)
    )
    sweep.series("train with a tacho, by days", by_days, budget_s=0, warm=False)


def run(sweep: Sweep) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        historian(sweep, folder)
        turning(sweep, folder)
        for respect, sizes in {
            "by seconds": [(f"{s:,}", 1, s) for s in (10, 300, 3600)],
            "on 1,000 s, by files": [(f"{n:,}", n, 1000 // n) for n in (5, 1000)],
        }.items():
            reason = lambda n, s: A_FILE if n == 1000 else A_RUN * (s <= 300)  # noqa: E731
            cases = by_size(folder, sizes, reason, "explore", "DATA")
            sweep.series(f"explore, {respect}", cases, budget_s=0, warm=False)


if __name__ == "__main__":
    run_parts([run])

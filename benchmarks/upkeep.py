"""A model of the simulated plant mill, trained on three days and read after the installation has changed.

python benchmarks/upkeep.py --seed 1        # about a minute
"""

import argparse
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

import millwatch
from millwatch.simulate import PlantMill

DAYS = [(22, 30, 38, 46), (25, 33, 41), (20, 28, 36, 44)]
FILLS = 24, 29, 34, 39, 43


def recording(
    mill: PlantMill, duration_s: float, fill: float, spoil: Callable | None = None, speed: float = 1
) -> millwatch.Recording:
    run = mill.stand(duration_s) if np.isnan(fill) else mill.run(duration_s, fill, speed)
    return millwatch.Recording(spoil(run.samples) if spoil else run.samples, run.rate_hz)


def commission(
    seed: int, days: Sequence[Sequence[float]], duration_s: float, window_s: float | None
) -> millwatch.Model:
    mills = [PlantMill(seed, day) for day in range(len(days))]
    rows = [
        (recording(mills[day], duration_s, fill), fill, day)
        for day, fills in enumerate(days)
        for fill in fills
    ]
    return millwatch.train(
        pd.DataFrame(rows, columns=["file", "level", "group"]), window_s=window_s, bounds=(20, 40)
    )


def score(
    model: millwatch.Model,
    mills: list[PlantMill],
    duration_s: float,
    fills: Sequence[float] = FILLS,
    **options: Any,
) -> dict:
    rows = pd.concat(
        model.predict(recording(mill, duration_s, fill, **options)).assign(fill=fill)
        for mill, fill in zip(mills, fills, strict=True)
    )
    is_inside = rows["fill"].between(rows["level_low"], rows["level_high"])
    return {
        **{status: rows["status"].eq(status).mean() for status in ("ok", "degraded")},
        "error": (rows["level"] - rows["fill"]).abs().mean(),
        "inside": is_inside.mean(),
        "trusted, outside": (rows["status"].isin(["ok", "degraded"]) & ~is_inside).mean(),
        "half width": (rows["level_high"] - rows["level"]).mean(),
        "overload": rows["label"].eq("overload").mean(),
        "commonest reason": "".join(rows["reason"].mode()[:1])[:60],
    }


def trials(seed: int, train_s: float, test_s: float, window_s: float | None) -> Iterator[tuple[str, dict]]:
    rng, model = np.random.default_rng(seed), commission(seed, DAYS, train_s, window_s)

    def later(site: int = seed, **changes: Any) -> list[PlantMill]:
        return [PlantMill(site, 10 + day, **changes) for day in range(len(FILLS))]

    def worn() -> list[PlantMill]:
        return [
            PlantMill(seed, 10 + i, wear_pct=i / 2, gains_db=rng.normal(0, 2, 3)) for i in range(len(FILLS))
        ]

    def hiss(x: np.ndarray) -> np.ndarray:
        return np.vstack([x[0], rng.normal(0, x[1].std() / 10, x.shape[1]), x[2]])

    yield "unchanged", score(model, later(), test_s)
    yield "wear up to 2 %, new gains", score(model, worn(), test_s)
    for dead in range(3):
        alive = (np.arange(3) != dead)[:, None]
        yield f"the same, sensor {dead + 1} dead", score(model, worn(), test_s, spoil=alive.__mul__)
    yield "the same, sensor 2 hisses", score(model, worn(), test_s, spoil=hiss)
    yield "every gain 6 dB lower", score(model, later(gains_db=-6), test_s)
    yield "mounted anew", score(model, later(remounted=1), test_s)
    yield "10 dB more noise", score(model, later(noise_db=10), test_s)
    for speed in 0.9, 1.02, 1.045, 1.06:
        yield f"speed {speed}", score(model, later(), test_s, speed=speed)
    for twin_db in -10, 10:
        stopped = score(model, later(twin_db=twin_db), test_s, [np.nan] * len(FILLS))
        yield f"stopped beside a twin at {twin_db:+} dB", stopped
    yield "wear 4 %", score(model, later(wear_pct=4), test_s)
    for name, site, changes in (
        ("wear 6 %, gains to 9 dB", seed, {"wear_pct": 6, "gains_db": (-9, 5, 9)}),
        ("a sister mill", seed + 100, {}),
    ):
        yield name, score(model, later(site, **changes), test_s)
        corrected = millwatch.recalibrate(model, recording(PlantMill(site, 9, **changes), 60, 33), level=33)
        yield f"{name}, recalibrated", score(corrected, later(site, **changes), test_s)
    stops = commission(seed, [(26,), (33,)], 60, window_s)
    yield "two crash stops", score(stops, worn(), test_s)
    yield "  at a fill of 48", score(stops, worn(), test_s, [48] * len(FILLS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="decides the installation")
    parser.add_argument("--window", type=float, help="the default is that of train, which is a turn")
    parser.add_argument("--train-s", type=float, default=30, help="the length of each training recording")
    parser.add_argument("--test-s", type=float, default=24)
    options = parser.parse_args()
    logging.getLogger("millwatch").setLevel(logging.WARNING)
    table = pd.DataFrame(dict(trials(options.seed, options.train_s, options.test_s, options.window))).T
    print(f"Simulated. Errors are in points of fill.\n{table.infer_objects().round(2).to_string()}")

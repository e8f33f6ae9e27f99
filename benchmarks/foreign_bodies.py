"""The guard on real sounds, from normal running alone; and on the simulated crusher's nuisances.

A scene is a stream of real impacts over a real machine's noise. Its foreign body strikes two to five times, at the
strength of the feed. The test runs use recordings of the feed that training did not, through another sensor.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import pandas as pd
import soxr
from scipy import signal
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture
from timing import Table

import millwatch
from millwatch import Recording, simulate

RATE = 16_000
SCENES = {
    "Metal among stones": ("stones/*", "impacts/metal_*"),
    "Screws among stones": ("stones/*", "bulk-material/screws_*"),
    "Wood among screws": ("bulk-material/screws_*", "impacts/wood_*"),
    "Stones among nuts": ("bulk-material/*nut*", "stones/*"),
    "Rock among plastic": ("bulk-material/plastic_*", "impacts/stone_*"),
    "Saw strokes among stones": ("stones/*", "machines/hand_saw_1*"),
    "Engine knocks among screws": ("bulk-material/screws_*", "machines/engine_1*"),
}


def mono(folder: Path, pattern: str) -> list[np.ndarray]:
    recordings = map(millwatch.read, sorted(folder.glob(pattern)))
    return [soxr.resample(r.samples[0] - r.samples[0].mean(), r.rate_hz, RATE) for r in recordings]


def strikes(sounds: list[np.ndarray]) -> list[np.ndarray]:
    """The 0.2 s from each of a recording's highest peaks, with an RMS of 1 in the first 25 ms."""
    found, shape = [], signal.windows.tukey(RATE // 5, 0.02) * np.linspace(1, 0, RATE // 5) ** 0.3
    for x in (np.pad(sound, RATE // 5) for sound in sounds):
        for peak in signal.find_peaks(np.abs(x), np.abs(x).max() / 2, distance=RATE // 5)[0]:
            strike = x[peak - 64 :][: len(shape)] * shape
            found.append(strike / strike[: RATE // 40].std())
    return found


def stream(seconds: int, noises: list, feed: list, pieces: dict, rng: np.random.Generator) -> Recording:
    """`pieces` gives the strike of the foreign body that enters at each time."""
    noise = noises[rng.integers(len(noises))]
    x = 0.25 * np.resize(np.append(noise, noise[::-1]), (seconds + 3) * RATE) / noise.std()
    impacts = [(rng.uniform(0, seconds), feed[rng.integers(len(feed))], 0.0) for _ in range(8 * seconds)]
    for time_s, strike in pieces.items():
        impacts += [
            (time_s + t, strike, 3.0) for t in np.cumsum(rng.uniform(0.2, 0.4, rng.integers(2, 6))) - 0.2
        ]
    for time_s, strike, gain_db in impacts:
        x[int(time_s * RATE) :][: len(strike)] += strike * 10 ** (rng.normal(gain_db, 4 - gain_db / 2) / 20)
    sensor = np.array([1, rng.uniform(-0.2, 0.2)]) * 10 ** rng.uniform(-2.2, -1.8)
    return Recording(signal.lfilter(sensor, 1, x[: seconds * RATE]).astype(np.float32), RATE)


def guard_of(recordings: list[Recording]) -> millwatch.Model:
    return millwatch.train(
        pd.DataFrame({"file": recordings, "label": "normal", "group": range(len(recordings))})
    )


def scenes(table: Table, folder: Path, seed: int) -> None:
    noises, rng = mono(folder, "fan/normal_*"), np.random.default_rng(seed)
    for name, (feed_files, foreign_files) in SCENES.items():
        feed, foreign = mono(folder, feed_files), strikes(mono(folder, foreign_files))
        known, new = strikes(feed[: len(feed) // 2]), strikes(feed[len(feed) // 2 :])
        model, caught, n_false = guard_of([stream(60, noises[:10], known, {}, rng) for _ in range(6)]), [], 0
        for _ in range(5):
            pieces = {time_s: foreign[rng.integers(len(foreign))] for time_s in range(20, 240, 20)}
            raised_s = model.events(stream(240, noises[10:], new, pieces, rng), "unfamiliar")["raised_s"]
            is_true = np.abs(raised_s.to_numpy()[:, None] - list(pieces) - 1.5) < 1.5
            caught, n_false = [*caught, *is_true.any(axis=0)], n_false + np.sum(~is_true.any(axis=1))
        table.note(name, f"{np.mean(caught):.0%} of {len(caught)} caught; {n_false} false alarms in 20 min")


def fan(table: Table, folder: Path) -> None:
    """Faulty fans among sound ones, at one loudness. A clip's score is the mean over its windows or frames."""

    def log_bands(x: np.ndarray) -> np.ndarray:
        power = signal.spectrogram(x, nperseg=1024, window="hann")[2]
        return np.log(np.add.reduceat(power, np.unique(np.geomspace(2, 480, 40).astype(int)))).T

    normal, faulty = (
        [x / x.std() / 20 for x in mono(folder, f"fan/{kind}_*")] for kind in ("normal", "anomaly")
    )
    model = guard_of([Recording(x, RATE) for x in normal[:12]])
    mixture = GaussianMixture(4, random_state=0).fit(np.vstack([log_bands(x) for x in normal[:12]]))
    clips, truth = normal[12:] + faulty, [0] * len(normal[12:]) + [1] * len(faulty)
    ours = roc_auc_score(truth, [model.predict(Recording(x, RATE))["novelty"].mean() for x in clips])
    theirs = roc_auc_score(truth, [-mixture.score(log_bands(x)) for x in clips])
    table.note(
        "Faulty fans, AUC", f"{ours:.2f} by the novelty; {theirs:.2f} by a Gaussian mixture on log bands"
    )


def nuisances(table: Table, seed: int) -> None:
    def clip(day: int, seconds: int, n_pieces: int = 1, lead_s: int = 0, **what: bool) -> Recording:
        crusher = simulate.Crusher(np.random.SeedSequence([seed, day]))
        parts = [crusher.run(lead_s, coal=True).samples] if lead_s else []
        for _ in range(n_pieces):
            parts.append(crusher.run(seconds, coal=True, **what).samples)
            crusher.next_piece()
        return Recording(np.hstack(parts), 10_240)

    rows = [(clip(day, 50), "coal", day) for day in range(8)]
    rows += [(clip(day, 3, 10, iron=True), "iron", day) for day in range(8)]
    marks = [(clip(day, 3, flap=True), "false alarm", day) for day in range(3)]
    counts = {"iron": 150, "spikes": 20, "hammer": 20, "flap": 20}
    models = [
        millwatch.train(pd.DataFrame(r, columns=["file", "label", "group"])) for r in (rows, rows + marks)
    ]
    for what, n in counts.items():
        clips = (clip(100 + day, 3, lead_s=3, **{what: True}) for day in range(n))
        before, after = np.mean([[len(m.events(each, "iron")) > 0 for m in models] for each in clips], axis=0)
        table.note(
            f"Simulated {what}, {n} times",
            f"iron in {before:.1%}; after three marks on the flap, {after:.1%}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data",
        type=Path,
        nargs="?",
        help="the folder with stones/, impacts/, bulk-material/, machines/ and fan/",
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["nuisances", "fan", "scenes"])
    options, table = parser.parse_args(), Table("Foreign bodies and nuisances, at the default threshold")
    logging.disable(logging.WARNING)
    if options.only in (None, "nuisances"):
        nuisances(table, options.seed)
    if options.data and options.only in (None, "fan"):
        fan(table, options.data)
    if options.data and options.only in (None, "scenes"):
        scenes(table, options.data, options.seed)


if __name__ == "__main__":
    main()

"""The empirical wavelet transform beside ewtpy, on the paper's Eq. 12, and the time to tune a PNN.

Run: python benchmarks/ewt.py
"""

from functools import partial

import ewtpy
import numpy as np
from timing import Table, best_seconds, peak_memory_mb

from millwatch import dsp, learn, simulate

RATE_HZ = 10_240

MILLION = """
import numpy as np
from millwatch import dsp
t = np.arange(1_000_000)
x = sum(np.sin(f * t) for f in np.linspace(0.1, 3, 10)) + np.random.default_rng(0).normal(size=len(t))
dsp.ewt_denoise(x, rate_hz=1)
"""

MANY_WINDOWS = """
import numpy as np
from millwatch import learn
X = np.random.default_rng(0).normal(size=(30_000, 20))
learn.AEPSOPNNClassifier(random_state=0).fit(X, X[:, 0].round().clip(-1, 1)).predict(X[:3000])
"""


def ten_tones(n_times: int) -> np.ndarray:
    """A signal in which every search finds all ten modes, so that none saves time by finding fewer."""
    rng = np.random.default_rng(0)
    times_s = np.arange(n_times) / RATE_HZ
    tones = (np.sin(2 * np.pi * (f * times_s + rng.random())) for f in np.linspace(130, 4700, 10))
    return sum(tones) + rng.normal(size=n_times)


def ours_s(x: np.ndarray, bands: str = "adaptive") -> float:
    return best_seconds(partial(dsp.ewt, x, rate_hz=RATE_HZ, bands=bands), budget_s=1)


def compare(table: Table, work: str, x: np.ndarray, bands: str = "adaptive") -> None:
    table.ratio(work, ours_s(x, bands), "ewtpy", best_seconds(partial(ewtpy.EWT1D, x, N=10), budget_s=1), 75)


def beside_peers(table: Table) -> None:
    x = ten_tones(10_240)
    assert len(dsp.ewt(x, rate_hz=RATE_HZ).modes) == 10
    compare(table, "EWT, 10 modes", x)


def speed() -> None:
    table = Table("The EWT, on 10,240 samples unless said")
    beside_peers(table)
    compare(table, "With classic bands", ten_tones(10_240), "classic")
    compare(table, "The simulated mill", simulate.Mill(0).run(1, fill_pct=30).samples[0])
    compare(table, "10,243 samples (a prime)", ten_tones(10_243))
    short, medium, long = (ours_s(ten_tones(n_times)) for n_times in (10_240, 102_400, 1_024_000))
    table.at_most("Time of 102,400 samples over 10,240", medium / short, 20, "x")
    table.at_most("Time of 1,024,000 samples over 102,400", long / medium, 20, "x")
    table.at_most("Peak memory, denoising a million samples", peak_memory_mb("-c", MILLION), 1000, " MB")


def separation() -> None:
    table = Table("Eq. 12 at 3 dB (simulated), medians over 50 seeds")
    correlations, gains_db = [], {"adaptive": [], "classic": []}
    for seed in range(50):
        signal = simulate.paper_signal(seed=seed)
        modes = dsp.ewt(signal.noisy, rate_hz=signal.rate_hz).modes
        correlations.append(np.corrcoef(signal.components, modes)[:3, 3:].max(axis=1))
        for bands, gains in gains_db.items():
            denoised = dsp.ewt_denoise(signal.noisy, rate_hz=signal.rate_hz, bands=bands)
            gains.append(signal.snr_db(denoised) - signal.snr_db(signal.noisy))
    for name, value in zip(
        ("trend", "17 Hz tone", "28 to 32 Hz tone"), np.median(correlations, 0), strict=True
    ):
        table.at_least(f"Correlation of the {name} with one mode", value, 0.95)
    table.at_least("Gain of ewt_denoise", np.median(gains_db["adaptive"]), 10, " dB")
    table.note("Gain with classic bands", f"{np.median(gains_db['classic']):.1f} dB")


def tuning() -> None:
    table = Table("AEPSO-PNN, 500 iterations, 20 features, 3 classes")
    rng = np.random.default_rng(0)
    for n_windows, sigma_per in (3000, "network"), (3000, "class"), (3000, "feature"), (30_000, "network"):
        targets = rng.integers(3, size=n_windows)
        features = rng.normal(size=(n_windows, 20)) + targets[:, None] / 2
        fit = partial(learn.AEPSOPNNClassifier(sigma_per=sigma_per, random_state=0).fit, features, targets)
        table.note(f"Fit {n_windows:,} windows, sigma_per={sigma_per}", f"{best_seconds(fit):.2f} s")
    table.note("Peak memory, 30,000 windows", f"{peak_memory_mb('-c', MANY_WINDOWS):.0f} MB")


if __name__ == "__main__":
    speed()
    separation()
    tuning()

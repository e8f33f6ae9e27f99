"""Every public function of `dsp` and `learn` on small, large and awkward inputs, one factor a series.

All signals are simulated.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter
from series import Case, Sweep, run_parts

from millwatch import FeatureExtractor, dsp, learn

RATE_HZ = 25_600
N_TIMES = 12_800
LENGTHS = [500, 1500, 4500, 13_500, 40_000, 120_000, 360_000, 1_000_000]
# A power of two between a prime and 3 × 43 × 127 or 5 × 29 × 113, then twice a prime and a power of 7.
AWKWARD = [16_381, 16_383, 16_384, 16_385, 16_418, 16_807]
ROWS = [30, 100, 300, 1000, 3000, 10_000, 30_000]
KINDS = ["white noise", "pink noise", "gear", "tones", "8 bits", "impacts"]

Series = tuple[str, Iterable[Case]]


def signal(kind: str = "gear", n_times: int = N_TIMES, seed: int = 71) -> NDArray:
    rng, times_s = np.random.default_rng(seed), np.arange(n_times) / RATE_HZ
    noise = rng.standard_normal(n_times)
    if kind == "white noise":
        return noise
    if kind == "pink noise":
        return np.fft.irfft(np.fft.rfft(noise) / np.sqrt(np.arange(1, n_times // 2 + 2)), n_times)
    hits = lfilter([1], [1, -1.5, 0.96], (rng.random(n_times) < 4e-4) * rng.lognormal(2, 1, n_times))
    tones = sum(np.sin(2 * np.pi * (731 * k * times_s + rng.random())) / k for k in range(1, 13))
    gear = tones * (1 + 0.3 * np.sin(2 * np.pi * 17 * times_s)) + 0.1 * hits + 0.3 * noise
    return {"gear": gear, "tones": tones, "8 bits": np.round(8 * gear), "impacts": hits + 0.01 * noise}[kind]


def on_signals() -> dict[str, Callable[[NDArray, float], Callable[[], object]]]:
    """By name, what makes a function's call from a signal and its rate."""

    def plain(function: Callable, **options: object) -> Callable:
        return lambda x, _: partial(function, x, **options)

    def rated(function: Callable, **options: object) -> Callable:
        return lambda x, rate_hz: partial(function, x, rate_hz=rate_hz, **options)

    def fixed_bands(x: NDArray, rate_hz: float) -> Callable:
        bands = np.linspace(0.01, 0.45, 20).reshape(10, 2) * rate_hz
        return partial(dsp.ewt_denoise, x, rate_hz=rate_hz, bands=bands)

    def selection(x: NDArray, _: float) -> Callable:
        return partial(dsp.sensitive_modes, x, np.stack([np.roll(x, lag, -1) for lag in range(5)], axis=-2))

    def subtraction(x: NDArray, rate_hz: float) -> Callable:
        idle = dsp.noise_spectrum(signal("white noise", seed=72), rate_hz=rate_hz)
        return partial(dsp.spectral_subtraction, x, idle, rate_hz=rate_hz)

    return {
        "fuzzy_entropy": plain(dsp.fuzzy_entropy),
        "sample_entropy": plain(dsp.sample_entropy),
        "multiscale_entropy": plain(dsp.multiscale_entropy),
        "multiscale_entropy of kind sample": plain(dsp.multiscale_entropy, kind="sample"),
        "ewt": rated(dsp.ewt),
        "ewt with classic bands": rated(dsp.ewt, bands="classic"),
        "ewt_denoise": rated(dsp.ewt_denoise),
        "ewt_denoise with given bands": fixed_bands,
        "sensitive_modes": selection,
        "noise_spectrum": rated(dsp.noise_spectrum),
        "spectral_subtraction": subtraction,
        "cwt": rated(dsp.cwt),
        "scalogram": rated(dsp.scalogram),
    }


# Why a case may cost over three times its neighbour: by patterns of the series' title and of the case's name.
REASONS = [
    (
        "(fuzzy|multiscale)_entropy by m",
        "2",
        "At m = 1 the pairs lie on a line. At 2 they take three sweeps over trees.",
    ),
    (
        "(fuzzy|multiscale)_entropy by m",
        "3",
        "Templates of four samples take a sweep for each bit of the length.",
    ),
    ("(fuzzy|multiscale)_entropy by m", "4", "Templates of five samples are compared pair by pair."),
    (
        ".*entropy by n",
        r".\.5",
        "d ** n has a corner at 0, which takes several times the exponentials of a whole n.",
    ),
    (
        "ewt_denoise.* by awkward length",
        "1638[35]",
        "Once padded, the spectrum is not the signal's own, so Eq. 31 must form every mode.",
    ),
    (
        "ewt by signal",
        "gear|tones|8 bits",
        "It has more peaks, so it gets more modes, and each is an inverse FFT.",
    ),
    ("AEPSO.* feature, fit by rows", "300", "The search compares every pair of rows, up to a sample of 240."),
    ("cwt by voices", "48", "A result over 32 MB comes as fresh pages, which the system must clear."),
    (".* by length", "500", "Most of this is the fixed cost of a call."),
    ("PNNClassifier, fit by rows", ".*", "A fit only checks and keeps the rows, at a nearly fixed cost."),
    (
        "WithinClassWhitener by rows|.* by windows",
        "3|30|100|300",
        "Most of this is the fixed cost of a call.",
    ),
    ("AEPSO.* by rows", "30|100", "The swarm's 500 iterations have a fixed cost."),
    (
        "PNNClassifier, predict by features",
        "1|3",
        "A pair's exponential costs the same for any number of features.",
    ),
]


def cases(title: str, values: Iterable, make: Callable[..., tuple[Callable[[], object], int]]) -> Series:
    """A series with one case a value. `make` gives its work and its number of samples."""

    def reason(name: str) -> str:
        return next(
            (
                why
                for series, case, why in REASONS
                if re.fullmatch(series, title) and re.fullmatch(case, name)
            ),
            "",
        )

    return title, (Case(str(value), *make(value), reason(str(value))) for value in values)


def by_signal(name: str, call: Callable) -> Iterator[Series]:
    def case(x: NDArray, rate_hz: float = RATE_HZ) -> tuple[Callable, int]:
        return call(x, rate_hz), x.size

    yield cases(f"{name} by length", LENGTHS, lambda n: case(signal(n_times=n)))
    yield cases(f"{name} by awkward length", AWKWARD, lambda n: case(signal(n_times=n)))
    yield cases(
        f"{name} by channels", [1, 2, 3, 8], lambda n: case(signal(n_times=n * N_TIMES).reshape(n, -1))
    )
    yield cases(f"{name} by signal", KINDS, lambda kind: case(signal(kind)))
    if "entropy" not in name and name != "sensitive_modes":
        yield cases(f"{name} by rate", [1000, 8000, 44_100, 96_000], lambda rate_hz: case(signal(), rate_hz))


def by_setting() -> Iterator[Series]:
    x = signal()

    def vary(function: Callable, setting: str, values: list, **options: object) -> Series:
        return cases(
            f"{function.__name__} by {setting}",
            values,
            lambda value: (partial(function, x, **options, **{setting: value}), x.size),
        )

    for entropy in dsp.fuzzy_entropy, dsp.sample_entropy, dsp.multiscale_entropy:
        yield vary(entropy, "m", [1, 2, 3, 4])
        yield vary(entropy, "r", [0.01, 0.03, 0.1, 0.25, 1])
    for entropy in dsp.fuzzy_entropy, dsp.multiscale_entropy:
        yield vary(entropy, "n", [1, 1.5, 2, 2.5, 3])
    for entropy, m in (dsp.fuzzy_entropy, 3), (dsp.sample_entropy, 1), (dsp.sample_entropy, 3):
        yield cases(
            f"{entropy.__name__} with m = {m} by length",
            LENGTHS,
            lambda n, entropy=entropy, m=m: (partial(entropy, signal(n_times=n), m), n),
        )
    yield vary(dsp.multiscale_entropy, "scales", [1, 5, 20, 100])
    yield vary(dsp.ewt, "n_modes", [1, 3, 10, 30], rate_hz=RATE_HZ)
    yield vary(dsp.cwt, "voices", [4, 10, 24, 48], rate_hz=RATE_HZ)
    yield vary(dsp.scalogram, "shape", [(32, 32), (128, 128), (224, 224), (384, 384)], rate_hz=RATE_HZ)

    def stream(size: int) -> tuple[Callable, int]:
        return partial(dsp.SpectralSubtractor(x, rate_hz=RATE_HZ).push, signal(n_times=size)), size

    def response(n_times: int) -> tuple[Callable, int]:
        hertz = np.linspace(0, RATE_HZ / 2, n_times)
        return lambda: dsp.morse_bank(n_times, rate_hz=RATE_HZ).response(hertz), n_times

    yield cases("SpectralSubtractor by block", LENGTHS[:6], stream)
    yield cases("morse_bank's response by length", LENGTHS[:5], response)
    yield cases("partial_mean by curves", ROWS, lambda n: (partial(dsp.partial_mean, rows(n)[0]), n))


def rows(n_rows: int, n_features: int = 20, seed: int = 73) -> tuple[NDArray, NDArray]:
    rng, targets = np.random.default_rng(seed), np.arange(n_rows) % 3
    return rng.standard_t(5, (n_rows, n_features)) + np.outer(targets, rng.random(n_features)), targets


def by_rows() -> Iterator[Series]:
    """Here a sample is a row or a window, or for the swarm a particle's step."""
    estimators = {"PNNClassifier": learn.PNNClassifier()} | {
        f"AEPSOPNNClassifier with one σ a {per}": learn.AEPSOPNNClassifier(sigma_per=per, random_state=0)
        for per in ("network", "class", "feature")
    }
    for name, model in estimators.items():
        yield cases(f"{name}, fit by rows", ROWS, lambda n, model=model: (partial(model.fit, *rows(n)), n))

    whiten = learn.WithinClassWhitener().fit_transform
    yield cases("WithinClassWhitener by rows", ROWS, lambda n: (partial(whiten, *rows(n)), n))
    for each in learn.EWTDenoiser(RATE_HZ), learn.MultiscaleEntropy(), FeatureExtractor(RATE_HZ):
        yield cases(
            f"{type(each).__name__} by windows",
            [3, 30, 300],
            lambda n, each=each: (partial(each.fit_transform, signal(n_times=n * 2003).reshape(n, -1)), n),
        )

    def predict(n_rows: int = 300, n_patterns: int = 1000, n_features: int = 20) -> Callable:
        model = learn.PNNClassifier().fit(*rows(n_patterns, n_features))
        return partial(model.predict_proba, rows(n_rows, n_features, seed=74)[0])

    yield cases("PNNClassifier, predict by rows", ROWS, lambda n: (predict(n_rows=n), n))
    yield cases("PNNClassifier, predict by patterns", ROWS, lambda n: (predict(n_patterns=n), n))
    yield cases(
        "PNNClassifier, predict by features", [1, 3, 8, 20, 60, 160], lambda n: (predict(n_features=n), n)
    )
    search = partial(learn.aepso, lambda swarm: (swarm**2).sum(axis=1), [(-1, 2)] * 5, n_iterations=50)
    yield cases(
        "aepso by particles",
        [10, 30, 100, 300],
        lambda n: (partial(search, n_particles=n, vectorized=True), 50 * n),
    )


def run(sweep: Sweep) -> None:
    each = [
        *(one for name, call in on_signals().items() for one in by_signal(name, call)),
        *by_setting(),
        *by_rows(),
    ]
    for title, series in each:
        sweep.series(title, series, budget_s=0.03, warm="AEPSO" not in title)


if __name__ == "__main__":
    run_parts([run])

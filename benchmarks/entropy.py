"""The entropies beside EntropyHub, NeuroKit2 and antropy. Run `python benchmarks/entropy.py`."""

import contextlib
import io
from collections.abc import Callable
from functools import partial
from typing import Any

import antropy
import EntropyHub
import neurokit2
import numpy as np
from numpy.typing import NDArray
from scipy.signal import butter, sosfilt
from timing import Table, best_seconds, peak_memory_mb

from millwatch import dsp
from millwatch.cores import n_threads

N_TIMES = 10_240
R = 0.15


def signals(n_times: int) -> dict[str, NDArray]:
    noise = np.random.default_rng(0).standard_normal(n_times)
    return {"noise": noise, "band": sosfilt(butter(4, [0.04, 0.08], "band", output="sos"), noise)}


def timed(work: Callable[[], Any], **options: Any) -> tuple[float, Any]:
    """The best time, and the result."""
    results = []
    return best_seconds(lambda: results.append(work()), **options), results[0]


def beside_peers(table: Table, kind: str = "noise") -> dict[str, float]:
    """Print the ratios, and return by peer the largest difference in the results."""
    x = signals(N_TIMES)[kind]
    tolerance = float(R * x.std())

    def entropy_hub() -> NDArray:
        measure = EntropyHub.MSobject("FuzzEn", m=2, r=(tolerance**2, 2))
        with contextlib.redirect_stdout(io.StringIO()):
            return EntropyHub.MSEn(x, measure, Scales=20)[0]

    def neurokit() -> float:
        return neurokit2.entropy_fuzzy(x, dimension=2, tolerance=tolerance)[0]

    rows = [
        ("Multiscale fuzzy entropy, 20 scales", dsp.multiscale_entropy, "EntropyHub", entropy_hub, 2000),
        (
            "Fuzzy entropy, n = 1 as in the peer",
            partial(dsp.fuzzy_entropy, n=1),
            "NeuroKit2",
            neurokit,
            300,
        ),
        (
            "Sample entropy",
            dsp.sample_entropy,
            "antropy",
            partial(antropy.sample_entropy, x, 2, tolerance),
            50,
        ),
    ]
    differences = {}
    for work, ours, peer, theirs, must in rows:
        ours_s, result = timed(partial(ours, x), budget_s=0.5)
        # EntropyHub compiles nothing, and its one run is long.
        peer_s, expected = timed(theirs, budget_s=1, warm=peer != "EntropyHub")
        table.ratio(work, ours_s, peer, peer_s, must)
        differences[peer] = np.abs(result - expected).max()
    return differences


def agreement() -> None:
    for kind in ("noise", "band"):
        table = Table(f"Beside the peers: {kind}, {N_TIMES:,} simulated samples, {n_threads()} threads")
        for peer, difference in beside_peers(table, kind).items():
            table.at_most(f"Difference from {peer}", difference, 1e-12 if peer == "antropy" else 1e-6)


def growth() -> None:
    table = Table("Growth with the length, on noise")
    x = np.random.default_rng(0).standard_normal(100 * N_TIMES)
    for entropy in (dsp.fuzzy_entropy, dsp.multiscale_entropy, dsp.sample_entropy):
        name, lengths = entropy.__name__, [N_TIMES, 10 * N_TIMES, 100 * N_TIMES]
        seconds = [best_seconds(partial(entropy, x[:length]), budget_s=1.5) for length in lengths]
        for length, longer_s, shorter_s in zip(lengths[1:], seconds[1:], seconds, strict=False):
            work = f"{name}, {length:,} ({longer_s * 1e3:.0f} ms) over a tenth"
            table.at_most(work, longer_s / shorter_s, 20, "x")
        script = f"import numpy; from millwatch import dsp; dsp.{name}(numpy.random.randn({len(x)}))"
        table.at_most(f"{name}, {len(x):,}: the whole process", peak_memory_mb("-c", script), 1000, " MB")


if __name__ == "__main__":
    agreement()
    growth()

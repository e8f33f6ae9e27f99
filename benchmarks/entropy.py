"""The entropies beside EntropyHub, NeuroKit2 and antropy. Run `python benchmarks/entropy.py`."""

import contextlib
import io
from functools import partial

import antropy
import EntropyHub
import neurokit2
import numpy as np
from numpy.typing import NDArray
from scipy.signal import butter, lfilter, sosfilt
from timing import Table, best_seconds, peak_memory_mb

from millwatch import dsp
from millwatch.compiled import n_threads

N_TIMES = 10_240
R = 0.15

quick_seconds = partial(best_seconds, budget_s=0.15)


def signals(n_times: int) -> dict[str, NDArray]:
    rng = np.random.default_rng(0)
    noise = rng.standard_normal(n_times)
    hits = (rng.random(n_times) < 0.002) * rng.standard_normal(n_times)
    return {
        "noise": noise,
        "band": sosfilt(butter(4, [0.04, 0.08], "band", output="sos"), noise),
        "tone": np.sin(0.37 * np.arange(n_times)),
        "impacts": lfilter([100], [1, -1.2, 0.9], hits) + 0.02 * noise,
        "quantised": np.round(3 * noise),
    }


def against_peers(name: str, x: NDArray) -> None:
    table = Table(f"Against the peers: {name}, {len(x):,} simulated samples, {n_threads()} threads")
    tolerance = float(R * x.std())
    theirs = {}

    def entropy_hub() -> None:
        measure = EntropyHub.MSobject("FuzzEn", m=2, r=(tolerance**2, 2))
        with contextlib.redirect_stdout(io.StringIO()):
            theirs["multiscale"] = EntropyHub.MSEn(x, measure, Scales=20)[0]

    def neurokit() -> None:
        theirs["fuzzy"] = neurokit2.entropy_fuzzy(x, dimension=2, tolerance=tolerance)[0]

    def antropy_sample() -> None:
        theirs["sample"] = antropy.sample_entropy(x, 2, tolerance)

    ours_s, peer_s = best_seconds(lambda: dsp.multiscale_entropy(x)), best_seconds(entropy_hub, warm=False)
    table.ratio("Multiscale fuzzy entropy, 20 scales", ours_s, "EntropyHub", peer_s, 500, 1000)
    peer_s = best_seconds(neurokit)
    for n, work in ((1, "Fuzzy entropy, n = 1 as in the peer"), (2, "Fuzzy entropy, n = 2 as in the paper")):
        table.ratio(work, best_seconds(partial(dsp.fuzzy_entropy, x, n=n)), "NeuroKit2", peer_s, 300, 700)
    ours_s, peer_s = best_seconds(lambda: dsp.sample_entropy(x)), best_seconds(antropy_sample)
    table.ratio("Sample entropy", ours_s, "antropy", peer_s, 10, 30)

    table.at_most(
        "Difference from EntropyHub", abs(dsp.multiscale_entropy(x) - theirs["multiscale"]).max(), 1e-6
    )
    table.at_most("Difference from NeuroKit2", abs(dsp.fuzzy_entropy(x, n=1) - theirs["fuzzy"]), 1e-6)
    table.at_most("Difference from antropy", abs(dsp.sample_entropy(x) - theirs["sample"]), 1e-12)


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


def other_inputs() -> None:
    by_name = signals(N_TIMES)
    table = Table(f"Other settings, in ms for: {', '.join(by_name)}")
    works = {
        "multiscale_entropy": dsp.multiscale_entropy,
        "multiscale_entropy, 500 samples": lambda x: dsp.multiscale_entropy(x[:500]),
        "multiscale_entropy, a batch of 16 at once": lambda x: dsp.multiscale_entropy([x] * 16),
        "multiscale_entropy, kind=sample": partial(dsp.multiscale_entropy, kind="sample"),
    }
    for setting, values in {"r": (0.01, 1), "n": (0.5, 1.5, 3), "m": (1, 3, 4)}.items():
        works |= {f"fuzzy_entropy, {setting}={v}": partial(dsp.fuzzy_entropy, **{setting: v}) for v in values}
    works |= {f"sample_entropy, m={m}": partial(dsp.sample_entropy, m=m) for m in (2, 3, 5)}
    for name, work in works.items():
        table.note(name, "".join(f"{quick_seconds(partial(work, x)) * 1e3:8.2f}" for x in by_name.values()))


if __name__ == "__main__":
    for kind in ("noise", "band"):
        against_peers(kind, signals(N_TIMES)[kind])
    growth()
    other_inputs()

"""The CWT, the scalogram and spectral subtraction beside fCWT, ssqueezepy and noisereduce.

    python benchmarks/wavelets.py [all]

It needs the `peers` extra, and fCWT needs FFTW (libfftw3-single3 on Debian). Every transform runs in single
precision on the same samples, at the same number of scales, with its filters built beforehand. fCWT has only
the Morlet wavelet. It gets its faster thread count, an output array to reuse and, from 4,096 to 16,384
samples, measured FFTW plans. ssqueezepy does not pad. Ours mirrors the edges and allocates its output.

Without `all`, only the sizes that have a target are timed.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from functools import partial
from tempfile import TemporaryDirectory

import fcwt
import noisereduce
import numpy as np
import ssqueezepy
from timing import Table, best_seconds

from millwatch import dsp
from millwatch.cores import n_threads

RATE_HZ = 10_240
# Samples and rate: a prime, a power of two (fCWT pads to one), audio, and a long prime.
SIZES = [
    (10_243, RATE_HZ),
    (16_384, 16_384),
    (44_100, 44_100),
    (999_983, 96_000),
]

PLANNED = range(4096, 16_385)

timed = partial(best_seconds, budget_s=1.0)


def noise(*shape: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def fcwt_seconds(x: np.ndarray, rate_hz: int, peaks_hz: np.ndarray) -> float:
    morlet = fcwt.Morlet(2.0)
    scales = fcwt.Scales(morlet, fcwt.FCWT_LOGSCALES, rate_hz, peaks_hz[-1], peaks_hz[0], len(peaks_hz))
    out = np.zeros((len(peaks_hz), len(x)), np.complex64)
    engines = [fcwt.FCWT(morlet, threads, len(x) in PLANNED, True) for threads in {1, n_threads()}]
    return min(timed(partial(engine.cwt, x, scales, out)) for engine in engines)


def ssqueezepy_seconds(x: np.ndarray, rate_hz: int, peaks_hz: np.ndarray) -> float:
    wavelet = ssqueezepy.Wavelet(("gmw", {"gamma": 3, "beta": 20, "dtype": "float32"}))
    scales = (20 / 3) ** (1 / 3) * rate_hz / (2 * np.pi * peaks_hz)
    return timed(partial(ssqueezepy.cwt, x, wavelet, scales=scales, padtype=None))


@contextmanager
def fcwt_plans() -> Iterator[None]:
    """Work in a folder that holds FFTW's plans. Another process makes them, since fCWT prints as it plans."""
    with TemporaryDirectory() as folder, chdir(folder):
        for threads in {1, n_threads()}:
            script = (
                f"import fcwt; morlet = fcwt.Morlet(2.0); engine = fcwt.FCWT(morlet, {threads}, True, True);"
                f"engine.create_FFT_optimization_plan({PLANNED[-1]}, 'FFTW_MEASURE')"
            )
            subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)
        yield


def transforms(table: Table, n_times: int, rate_hz: int) -> None:
    x, peaks_hz = noise(n_times), dsp.morse_bank(n_times, rate_hz=rate_hz).frequencies_hz
    # Ours first: the peers' OpenMP threads spin for a while after they finish.
    cwt_s, scalogram_s = (timed(partial(ours, x, rate_hz=rate_hz)) for ours in (dsp.cwt, dsp.scalogram))
    peers = {"fCWT": fcwt_seconds(x, rate_hz, peaks_hz)}
    if n_times < 100_000:  # On the long prime ssqueezepy is the slower, and takes several GB.
        peers["ssqueezepy"] = ssqueezepy_seconds(x, rate_hz, peaks_hz)
    peer = min(peers, key=peers.get)
    table.ratio(f"CWT, {len(peaks_hz)} scales", cwt_s, peer, peers[peer], must=3 if n_times == RATE_HZ else 1)
    table.ratio("224 x 224 scalogram", scalogram_s, peer, peers[peer], must=6 if n_times == RATE_HZ else 3)


def short_signal(table: Table) -> None:
    """Here the image has more cells than fCWT's transform, and nearly four times as many filters."""
    x, rate_hz = noise(500), 1000
    peaks_hz = dsp.morse_bank(len(x), rate_hz=rate_hz).frequencies_hz
    cwt_s, scalogram_s = (timed(partial(ours, x, rate_hz=rate_hz)) for ours in (dsp.cwt, dsp.scalogram))
    peer_s = fcwt_seconds(x, rate_hz, peaks_hz)
    rows_s = fcwt_seconds(x, rate_hz, np.geomspace(peaks_hz[0], peaks_hz[-1], 224))
    table.note(f"CWT of 500 samples, {len(peaks_hz)} scales", f"{cwt_s * 1e3:.3f} ms; {peer_s / cwt_s:.2f}x")
    table.ratio("224 x 224 scalogram of 500 samples", scalogram_s, "fCWT", peer_s, must=1, aim=2)
    table.note(
        "  beside fCWT at the image's 224 scales", f"{rows_s * 1e3:.3f} ms; {rows_s / scalogram_s:.1f}x"
    )


def subtraction(table: Table, rate_hz: int) -> None:
    """In double precision, with the spectrum of 1 s of noise."""
    x, idle = noise(60 * rate_hz).astype(float), noise(rate_hz, seed=1).astype(float)
    ours_s = timed(partial(dsp.spectral_subtraction, x, idle, rate_hz=rate_hz))
    peer_s = timed(partial(noisereduce.reduce_noise, x, rate_hz, stationary=True, y_noise=idle))
    table.ratio(f"Spectral subtraction, 60 s at {rate_hz:,} Hz", ours_s, "noisereduce", peer_s, must=20)


def beside_peers(table: Table) -> None:
    with fcwt_plans():
        transforms(table, RATE_HZ, RATE_HZ)
    short_signal(table)
    subtraction(table, RATE_HZ)


def other_sizes() -> None:
    subtraction(Table("At an audio rate"), 44_100)
    with fcwt_plans():
        for n_times, rate_hz in SIZES:
            transforms(Table(f"{n_times:,} samples at {rate_hz:,} Hz"), n_times, rate_hz)


if __name__ == "__main__":
    beside_peers(Table("10,240 samples unless said"))
    if "all" in sys.argv:
        other_sizes()

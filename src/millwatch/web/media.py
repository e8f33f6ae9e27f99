"""Turning signals into pictures and sound for the pages."""

import io
from typing import Any

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from millwatch import dsp
from millwatch.errors import MillwatchError

_ROWS, _COLUMNS = 96, 480
_RANGE_DB = 45
_LISTENING_RATE_HZ = 44_100


def picture(samples: NDArray[np.floating], rate_hz: float, top_db: float | None = None) -> dict[str, Any]:
    """Return one channel's scalogram and the outline of its waveform.

    The scalogram is given as rows of shades from 0 to 99, the highest frequency first. `top_db` is the magnitude that
    gets the darkest shade, and by default is the largest one.
    """
    x = _centred(samples)
    n_columns = min(_COLUMNS, len(x))
    lowest_hz = max(rate_hz / 256, 20 * rate_hz / len(x))
    band = (lowest_hz, 0.4 * rate_hz) if lowest_hz < 0.1 * rate_hz else None
    image = dsp.scalogram(x, rate_hz=rate_hz, shape=(_ROWS, n_columns), frequency_range_hz=band)
    decibels = 20 * np.log10(np.maximum(image.magnitude, 1e-30))
    top_db = max(float(decibels.max()), -400.0) if top_db is None else top_db
    starts = np.arange(n_columns) * len(x) // n_columns
    return {
        "duration_s": len(x) / rate_hz,
        "frequencies_hz": image.frequencies_hz.round(2).tolist(),
        "range_db": _RANGE_DB,
        "shades": (99 * np.clip(1 + (decibels - top_db) / _RANGE_DB, 0, 1)).astype(int).tolist(),
        "lowest": np.minimum.reduceat(x, starts).tolist(),
        "highest": np.maximum.reduceat(x, starts).tolist(),
    }


def sound(samples: NDArray[np.floating], rate_hz: float) -> bytes:
    """Return one channel as a WAV file that any browser plays, scaled to full loudness."""
    x = soxr.resample(_centred(samples), rate_hz, _LISTENING_RATE_HZ)
    file = io.BytesIO()
    soundfile.write(file, 0.9 * x / (np.abs(x).max() or 1), _LISTENING_RATE_HZ, "PCM_16", format="WAV")
    return file.getvalue()


def channel_of(samples: NDArray[np.floating], number: int) -> NDArray[np.floating]:
    if not 1 <= number <= len(samples):
        raise MillwatchError(f"channel must lie between 1 and {len(samples)}, not {number}.")
    return samples[number - 1]


def _centred(samples: NDArray[np.floating]) -> NDArray[np.float64]:
    """Subtract the mean, and turn a faulty sensor's missing or absurd values into silence."""
    x = samples.astype(np.float64)
    usable = np.abs(x) < 1e15
    return np.where(usable, x - (x[usable].mean() if usable.any() else 0), 0.0)

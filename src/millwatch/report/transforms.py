"""Pictures of the transforms: empirical wavelets, spectral subtraction and scalograms."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from numpy.typing import ArrayLike, NDArray

from millwatch.dsp.signals import as_array, one_of
from millwatch.errors import MillwatchError
from millwatch.report.style import (
    BLUE,
    GREY,
    INK,
    RED,
    SKY,
    height_points,
    lanes,
    legend,
    plain,
    prepared,
    titled,
    width_inches,
)

if TYPE_CHECKING:
    from millwatch.dsp import Decomposition, Scalogram, SensitiveModes

_COLUMNS = 1000
# The width of a digit and the height of a line of small text, in points.
_DIGIT, _LINE = 5.5, 10


def plot_ewt_bands(parts: "Decomposition", *, unit: str = "", ax: Axes | None = None) -> Axes:
    """Draw the amplitude spectrum of the signal that `dsp.ewt` split, and shade and number each mode's band."""
    x = _one(_field(parts, "residue", "ewt")) + parts.modes.sum(axis=0)
    ax = prepared(ax, grid="y")
    amplitude = 2 * np.abs(np.fft.rfft(x)) / len(x)
    amplitude[0] /= 2
    frequencies_hz = np.fft.rfftfreq(len(x), 1 / parts.rate_hz)
    # Where the bands crowd the low end, the empty rest of the axis would only squeeze them.
    highest_hz = min(parts.rate_hz / 2, 2 * parts.bands_hz.max())
    shown = frequencies_hz <= highest_hz
    ax.plot(*_envelope(frequencies_hz[shown], amplitude[shown]), color=INK, linewidth=0.8)
    middles_hz = parts.bands_hz.mean(axis=1)
    rows = _rows_apart(72 * width_inches(ax) * middles_hz / highest_hz)
    for index, (low_hz, high_hz) in enumerate(parts.bands_hz):
        ax.axvspan(low_hz, high_hz, color=(SKY, BLUE)[index % 2], alpha=0.22, linewidth=0, zorder=0)
        ax.annotate(
            str(index + 1),
            (middles_hz[index], 1),
            xytext=(0, -3 - _LINE * rows[index]),
            xycoords=ax.get_xaxis_transform(),
            textcoords="offset points",
            ha="center",
            va="top",
            color=BLUE,
            fontsize="small",
            annotation_clip=True,
        )
    ax.set_xlim(0, highest_hz)
    headroom = min(_LINE * (max(rows) + 2.2) / height_points(ax), 0.5)
    ax.set_ylim(0, amplitude.max() / (1 - headroom) or 1)
    ax.set(xlabel="Frequency (Hz)", ylabel=titled("Amplitude", unit or "signal units"))
    return ax


def plot_ewt_modes(
    parts: "Decomposition",
    *,
    selected: "SensitiveModes | ArrayLike | None" = None,
    unit: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Draw the modes and the residue from `dsp.ewt` one under another, each scaled to its own peak.

    Modes that are not `selected` are grey. It takes `dsp.sensitive_modes(...)`, a mask, or indices from 0.
    """
    residue = _one(_field(parts, "residue", "ewt"))
    traces = np.vstack([parts.modes, residue])
    names = [f"{i}: {low:.4g}–{high:.4g} Hz" for i, (low, high) in enumerate(parts.bands_hz, 1)] + ["residue"]
    kept = np.append(_mask(selected, len(parts.modes)), False)
    peaks = np.abs(traces).max(axis=1)
    # Bands that tile the axis leave only rounding error, which would look like a signal once scaled.
    peaks[peaks < 1e-9 * peaks.max()] = 0
    ax = lanes(ax, names, [f"±{peak:.2g}" for peak in peaks], titled("Peak", unit or "signal units"))
    times_s = np.arange(traces.shape[1]) / parts.rate_hz
    for row, (trace, peak, keep) in enumerate(zip(traces, peaks, kept, strict=True)):
        scaled = 0.45 * trace / (peak or np.inf) - row
        ax.plot(*_envelope(times_s, scaled), color=BLUE if keep else GREY, linewidth=0.7)
    ax.set(xlabel="Time (s)", xlim=(0, len(times_s) / parts.rate_hz))
    return ax


def plot_mode_correlations(chosen: "SensitiveModes", *, ax: Axes | None = None) -> Axes:
    """Draw the result of `dsp.sensitive_modes`: each mode's correlation (Eq. 31) and the threshold (Eq. 32)."""
    correlations, threshold = _one(_field(chosen, "correlations", "sensitive_modes")), float(chosen.threshold)
    ax = prepared(ax, size=(6, 3.4), grid="y")
    numbers = np.arange(1, len(correlations) + 1)
    handles: dict[str, Any] = {}
    for name, mask, fill in ("kept", chosen.selected, BLUE), ("left out", ~chosen.selected, "#c3c9cf"):
        if mask.any():
            handles[name] = ax.bar(numbers[mask], correlations[mask], 0.7, color=fill)
    upright = 72 * width_inches(ax) / (len(numbers) + 1) < 3.2 * _DIGIT
    reach = 1.2 * _LINE * (2 if upright else 1) / height_points(ax)
    for number, value in zip(numbers, correlations, strict=True):
        # A label that the line would cross stands on the line instead.
        foot = threshold if threshold - reach < value < threshold else max(value, 0)
        ax.annotate(
            f"{value:.2f}",
            (number, foot),
            xytext=(0, 2),
            textcoords="offset points",
            ha="center",
            va="bottom",
            fontsize="x-small",
            rotation=90 * upright,
        )
    handles[f"threshold {threshold:.3f}"] = ax.axhline(threshold, color=RED, linestyle="--", linewidth=1.2)
    ax.set(xticks=numbers, xlabel="Mode", ylabel="Correlation with the signal")
    ax.set_ylim(min(0, 1.2 * correlations.min()), 1.08)
    legend(ax, handles)
    return ax


def plot_subtraction(
    before: ArrayLike,
    after: ArrayLike,
    *,
    rate_hz: float,
    noise: ArrayLike | None = None,
    domain: Literal["frequency", "time"] = "frequency",
    unit: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Draw a signal before and after `dsp.spectral_subtraction`, and return the axes.

    With `domain="frequency"` it shows their Welch spectra, and that of `noise`. With `"time"` it shows the waveforms.
    """
    from scipy.signal import welch

    one_of("domain", domain, ("frequency", "time"))
    signals = {"before": (_one(before), GREY), "after": (_one(after), BLUE)}
    if noise is not None and domain == "frequency":
        signals["idle noise"] = _one(noise), RED
    ax = prepared(ax)
    handles = {}
    for name, (x, stroke) in signals.items():
        if domain == "time":
            points = _envelope(np.arange(len(x)) / rate_hz, x)
        else:
            frequencies_hz, density = welch(x, rate_hz, nperseg=min(len(x), 1024))
            points = frequencies_hz[1:], 10 * np.log10(np.where(density > 0, density, np.nan)[1:])
        handles[name] = ax.plot(*points, color=stroke, linewidth=0.9)[0]
    ax.margins(x=0)
    if domain == "time":
        ax.set(xlabel="Time (s)", ylabel=titled("Amplitude", unit or "signal units"))
    else:
        ax.set(xlabel="Frequency (Hz)", ylabel=f"PSD (dB re 1 {f'({plain(unit)})' if unit else 'unit'}²/Hz)")
    legend(ax, handles)
    return ax


def plot_scalogram(
    image: "Scalogram",
    *,
    range_db: float = 50,
    top: float | None = None,
    colourbar: bool = True,
    unit: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Draw the result of `dsp.scalogram` in decibels, and return the axes.

    The colours cover `range_db` below the magnitude `top`, which by default is the image's highest. Pictures with the
    same `top` share a colour scale.
    """
    magnitude = _one(_field(image, "magnitude", "scalogram"), ndim=2)
    top_db = 20 * np.log10(top or float(magnitude.max()) or 1)
    db = 20 * np.log10(np.maximum(magnitude, 10 ** ((top_db - range_db) / 20)))
    ax = prepared(ax, grid=None)
    mesh = ax.pcolormesh(
        image.times_s,
        image.frequencies_hz,
        db,
        cmap="viridis",
        vmin=top_db - range_db,
        vmax=top_db,
        shading="nearest",
        rasterized=True,
    )
    ax.set(yscale="log", xlabel="Time (s)", ylabel="Frequency (Hz)")
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.yaxis.set_minor_formatter(NullFormatter())
    if colourbar:
        bar = ax.figure.colorbar(mesh, ax=ax, pad=0.02, label=f"Magnitude (dB re 1 {plain(unit) or 'unit'})")
        bar.outline.set_linewidth(0)
    return ax


def _field(result: Any, name: str, function: str) -> Any:
    if not hasattr(result, name):
        raise MillwatchError(
            f"This plot takes the result of dsp.{function}(...), not {type(result).__name__}."
        )
    return getattr(result, name)


def _mask(selected: Any, n_modes: int) -> NDArray[np.bool_]:
    if selected is None:
        return np.ones(n_modes, bool)
    given = np.atleast_1d(getattr(selected, "selected", selected))
    if given.dtype == bool and given.shape == (n_modes,):
        return given
    mask = np.isin(np.arange(n_modes), given)
    if given.dtype == bool or given.shape != (mask.sum(),):
        raise MillwatchError(
            f"selected must be dsp.sensitive_modes(...) of these modes, {n_modes} booleans, or distinct indices "
            f"from 0 to {n_modes - 1}, not {given}."
        )
    return mask


def _rows_apart(places: NDArray[np.float64]) -> list[int]:
    """Put the numbers 1, 2, 3..., at rising `places` in points, each in the first row where it overlaps no other."""
    rows, ends = [], np.full(len(places), -np.inf)
    for number, place in enumerate(places, 1):
        half = _DIGIT * (len(str(number)) + 1.6) / 2
        rows.append(int(np.argmax(ends <= place - half)))
        ends[rows[-1]] = place + half
    return rows


def _one(values: ArrayLike, ndim: int = 1) -> NDArray[np.float64]:
    array = as_array(values, "The signal").astype(np.float64, copy=False)
    if array.ndim != ndim or not array.size:
        raise MillwatchError(
            f"A plot shows one signal, but this result has the shape {array.shape}. "
            "Pick one channel or window first, such as recording.samples[0]."
        )
    return array


def _envelope(x: NDArray, y: NDArray) -> tuple[NDArray, NDArray]:
    """A long trace as the lowest and highest value of each column of the picture, so that no peak is lost."""
    if len(y) <= 2 * _COLUMNS:
        return x, y
    starts = np.linspace(0, len(y), _COLUMNS, endpoint=False).astype(int)
    ends = np.column_stack([np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)])
    return np.repeat(x[starts], 2), ends.ravel()

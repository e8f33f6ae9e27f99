"""Pictures of the transforms: empirical wavelets, spectral subtraction and scalograms."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from numpy.typing import ArrayLike, NDArray

from millwatch.errors import MillwatchError
from millwatch.report.style import BLUE, GREY, INK, RED, SKY, legend, plain, prepared, titled

if TYPE_CHECKING:
    from millwatch.dsp import Decomposition, Scalogram, SensitiveModes

_COLUMNS = 1000


def plot_ewt_bands(parts: "Decomposition", *, unit: str = "", ax: Axes | None = None) -> Axes:
    """The amplitude spectrum of the decomposed signal, with the band of each mode shaded and numbered."""
    x = _one(parts.residue) + parts.modes.sum(axis=0)
    ax = prepared(ax, grid="y")
    amplitude = 2 * np.abs(np.fft.rfft(x)) / len(x)
    amplitude[0] /= 2
    frequencies_hz = np.fft.rfftfreq(len(x), 1 / parts.rate_hz)
    # Where the bands crowd the low end, the empty rest of the axis would only squeeze them.
    highest_hz = min(parts.rate_hz / 2, 2 * parts.bands_hz.max())
    shown = frequencies_hz <= highest_hz
    ax.plot(*_envelope(frequencies_hz[shown], amplitude[shown]), color=INK, linewidth=0.8)
    for index, (low_hz, high_hz) in enumerate(parts.bands_hz):
        ax.axvspan(low_hz, high_hz, color=(SKY, BLUE)[index % 2], alpha=0.22, linewidth=0, zorder=0)
        ax.annotate(
            str(index + 1),
            ((low_hz + high_hz) / 2, 0.97 - 0.07 * (index % 2)),
            xycoords=ax.get_xaxis_transform(),
            ha="center",
            va="top",
            color=BLUE,
            fontsize="small",
            annotation_clip=True,
        )
    ax.set_xlim(0, highest_hz)
    ax.set_ylim(0, 1.2 * amplitude.max() or 1)
    ax.set(xlabel="Frequency (Hz)", ylabel=titled("Amplitude", unit or "signal units"))
    return ax


def plot_ewt_modes(
    parts: "Decomposition", *, selected: ArrayLike | None = None, unit: str = "", ax: Axes | None = None
) -> Axes:
    """The modes and the residue, one under another, each scaled to the peak that stands beside it.

    Modes that are not `selected` are grey.
    """
    traces = np.vstack([parts.modes, _one(parts.residue)])
    names = [f"{i}: {low:.4g}–{high:.4g} Hz" for i, (low, high) in enumerate(parts.bands_hz, 1)] + ["residue"]
    kept = np.append(np.ones(len(parts.modes), bool) if selected is None else selected, False)
    peaks = np.abs(traces).max(axis=1)
    # Bands that tile the axis leave only rounding error, which would look like a signal once scaled.
    peaks[peaks < 1e-9 * peaks.max()] = 0
    ax = prepared(ax, size=(8, 0.9 + 0.5 * len(traces)), grid=None)
    times_s = np.arange(traces.shape[1]) / parts.rate_hz
    for row, (trace, peak, keep) in enumerate(zip(traces, peaks, kept, strict=True)):
        scaled = 0.45 * trace / (peak or np.inf) - row
        ax.plot(*_envelope(times_s, scaled), color=BLUE if keep else GREY, linewidth=0.7)
    ax.set_yticks(-np.arange(len(traces)), names, fontsize="small")
    side = ax.secondary_yaxis("right")
    side.set_yticks(-np.arange(len(traces)), [f"±{peak:.2g}" for peak in peaks], fontsize="small")
    side.set_ylabel(titled("Peak", unit or "signal units"))
    for each in (ax, side):
        each.spines[["left", "right"]].set_visible(False)
        each.tick_params(axis="y", length=0)
    ax.set(xlabel="Time (s)", xlim=(0, len(times_s) / parts.rate_hz), ylim=(0.4 - len(traces), 0.6))
    return ax


def plot_mode_correlations(chosen: "SensitiveModes", *, ax: Axes | None = None) -> Axes:
    """Each mode's correlation with the signal (Eq. 31) against the threshold (Eq. 32)."""
    correlations, threshold = _one(chosen.correlations), float(chosen.threshold)
    ax = prepared(ax, size=(6, 3.4), grid="y")
    numbers = np.arange(1, len(correlations) + 1)
    handles: dict[str, Any] = {}
    for name, mask, fill in ("kept", chosen.selected, BLUE), ("left out", ~chosen.selected, "#c3c9cf"):
        if mask.any():
            handles[name] = ax.bar(numbers[mask], correlations[mask], 0.7, color=fill)
            ax.bar_label(handles[name], fmt="%.2f", fontsize="x-small", padding=2)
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
    """Before and after spectral subtraction: as Welch spectra, with that of `noise`, or as waveforms."""
    from scipy.signal import welch

    if domain not in ("frequency", "time"):
        raise MillwatchError(f"domain must be 'frequency' or 'time', not {domain!r}.")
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
    """The magnitude in dB, over `range_db` below `top`. Pictures with the same `top` share a colour scale.

    `top` is a magnitude, by default the image's highest.
    """
    magnitude = _one(image.magnitude, ndim=2)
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


def _one(values: ArrayLike, ndim: int = 1) -> NDArray[np.float64]:
    array = np.asarray(values, np.float64)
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

"""Pictures of a recording: its waveform and its spectrum."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

from millwatch.atomic import replacing
from millwatch.dsp.signals import as_array
from millwatch.errors import MillwatchError
from millwatch.recordings import Recording
from millwatch.recordings.columns.vocabulary import split_unit
from millwatch.recordings.outline import Outline, outline_of
from millwatch.report.style import any_script, colour, font_families, lanes, plain, prepared

_MAX_ROWS = 16
_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def plot_waveform(recording: Any, ax: Axes | None = None, *, rate_hz: float | None = None) -> Axes:
    """Draw each channel against time, one under another. A long recording shows as its envelope, with every peak.

    `recording` is a `Recording`, a simulated run, or an array of the shape (n_channels, n_times) with its `rate_hz`.
    """
    outline = _outline(recording, rate_hz)
    return _draw_waveform(outline, 0, ax) if len(outline.low) == 1 else _draw_lanes(outline, ax)


def plot_spectrum(recording: Any, ax: Axes | None = None, *, rate_hz: float | None = None) -> Axes:
    """Draw every channel's power spectral density, by Welch's method. It takes what `plot_waveform` takes."""
    outline = _outline(recording, rate_hz)
    return _draw_spectrum(outline, range(len(outline.low)), ax)


def save_overview(outline: Outline, title: str, path: str | PathLike[str]) -> None:
    """Write a picture with a row a channel, for the first 16: the waveform beside the spectrum."""
    suffix = check_picture_name(path)
    n_rows = min(len(outline.low), _MAX_ROWS)
    figure = Figure(figsize=(12, 1.2 + 1.8 * n_rows), layout="constrained")
    rows = figure.subplots(n_rows, 2, sharex="col", squeeze=False, width_ratios=(3, 2))
    for channel, (left, right) in enumerate(rows):
        _draw_waveform(outline, channel, left)
        _draw_spectrum(outline, range(channel, channel + 1), right)
        left.set_title(_name(outline, channel), loc="left", fontsize="medium", parse_math=False)
        if channel < n_rows - 1:
            left.set_xlabel("")
            right.set_xlabel("")
    shown = f" (the first {n_rows} of {len(outline.low)} channels)" if n_rows < len(outline.low) else ""
    figure.suptitle(title + shown, parse_math=False)
    families = font_families()
    for text in figure.findobj(Text):
        text.set_fontfamily(families)
    with replacing(path) as file, any_script():
        figure.savefig(file, format=suffix[1:], dpi=110)


def check_picture_name(path: str | PathLike[str]) -> str:
    """Return the suffix of `path`. Refuse one that is not a picture's, so that no recording is overwritten."""
    suffix = Path(path).suffix.lower()
    if suffix not in _PICTURES:
        raise MillwatchError(f"{path}: a picture's name must end in {', '.join(_PICTURES)}.")
    return suffix


def _outline(given: Any, rate_hz: float | None) -> Outline:
    if hasattr(given, "rate_hz") and hasattr(given, "samples"):
        if rate_hz not in (None, given.rate_hz):
            raise MillwatchError(
                f"rate_hz is {rate_hz!r}, but the recording has its own, {given.rate_hz:g} Hz."
            )
        if not isinstance(given, Recording):
            given = Recording(given.samples, given.rate_hz, getattr(given, "channel_names", None))
        return outline_of(given)
    recording = Recording(as_array(given, "recording"), 1 if rate_hz is None else rate_hz)
    return replace(outline_of(recording), rate_hz=rate_hz)


def _name(outline: Outline, channel: int) -> str:
    return outline.channel_names[channel] if outline.channel_names else f"Channel {channel + 1}"


def _shared_unit(outline: Outline, channels: range) -> str:
    units = {outline.units[channel] for channel in channels}
    return units.pop() if len(units) == 1 else ""


def _draw_trace(outline: Outline, channel: int, ax: Axes, **style: Any) -> None:
    # Going down and up through each segment draws its envelope, or the samples themselves if it has one.
    trace = np.column_stack([outline.low[channel], outline.high[channel]]).ravel()
    ax.plot(np.repeat(outline.times, 2), trace, color=colour(channel), linewidth=0.7, **style)
    ax.margins(x=0)
    ax.set_xlabel("Time (s)" if outline.rate_hz else "Sample")


def _draw_waveform(outline: Outline, channel: int, ax: Axes | None) -> Axes:
    ax, unit = prepared(ax), outline.units[channel]
    _draw_trace(outline, channel, ax)
    ax.set_ylabel(f"Amplitude ({unit})" if unit else "Amplitude", parse_math=False)
    return ax


def _draw_lanes(outline: Outline, ax: Axes | None) -> Axes:
    """Each channel fills its own lane, since a microphone and an accelerometer share no scale."""
    lows, highs = np.fmin.reduce(outline.low, axis=1), np.fmax.reduce(outline.high, axis=1)
    ranges = list(map(_range, lows, highs, outline.units))
    ax = lanes(ax, [plain(_name(outline, i), 20) for i in range(len(lows))], ranges, "Range")
    for channel, (low, high) in enumerate(np.nan_to_num(np.column_stack([lows, highs]))):
        lane = (
            Affine2D()
            .translate(0, -(low + high) / 2)
            .scale(1, 0.9 / (high - low or 1))
            .translate(0, -channel)
        )
        _draw_trace(outline, channel, ax, transform=lane + ax.transData)
    return ax


def _range(low: float, high: float, unit: str) -> str:
    if np.isnan(low):
        return "no values"
    # An offset that is much larger than the signal needs more digits.
    digits = 3 + int(np.log10(1 + abs(low) / (high - low or np.inf)))
    return f"{low:.{digits}g} to {high:.{digits}g}".replace("-", "−") + f" {plain(unit)}".rstrip()


def _draw_spectrum(outline: Outline, channels: range, ax: Axes | None) -> Axes:
    ax = prepared(ax)
    density = outline.density[channels, 1:]
    unit = _shared_unit(outline, channels)
    squared = (f"{unit}²" if unit.isalpha() else f"({unit})²") if unit else "unit²"
    ax.set_xlabel("Frequency (Hz)" if outline.rate_hz else "Frequency (cycles a sample)")
    ax.set_ylabel(f"PSD ({squared}/Hz)" if outline.rate_hz else "PSD", parse_math=False)
    if (density > 0).any():
        ax.set_yscale("log")
    alpha = 1 if len(channels) == 1 else 0.7
    lines = [
        ax.plot(outline.frequencies[1:], trace, color=colour(i), linewidth=0.7, alpha=alpha)[0]
        for i, trace in zip(channels, np.where(density > 0, density, np.nan), strict=True)
    ]
    ax.margins(x=0)
    if len(channels) > 1:
        names = [_name(outline, i) for i in channels]
        if not unit:
            units = [outline.units[i] for i in channels]
            names = [
                n if not own or split_unit(n)[1] else f"{n} ({own})"
                for n, own in zip(names, units, strict=True)
            ]
        legend = ax.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        for text, line in zip(legend.get_texts(), legend.get_lines(), strict=True):
            text.set_parse_math(False)
            line.set_linewidth(2)
    return ax

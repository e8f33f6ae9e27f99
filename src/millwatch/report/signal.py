"""Pictures of a recording: its waveform and its spectrum."""

from os import PathLike
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from millwatch.atomic import replacing
from millwatch.errors import MillwatchError
from millwatch.recordings import Recording
from millwatch.recordings.outline import Outline, outline_of
from millwatch.recordings.vocabulary import split_unit
from millwatch.report.style import any_script, colour, font_families, prepared

_MAX_ROWS = 16
_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def plot_waveform(recording: Recording, ax: Axes | None = None) -> Axes:
    """Draw every channel against time. A long recording shows as its envelope, so that no peak is lost."""
    outline = outline_of(recording)
    return _draw_waveform(outline, range(recording.n_channels), ax)


def plot_spectrum(recording: Recording, ax: Axes | None = None) -> Axes:
    """Draw every channel's power spectral density, by Welch's method."""
    outline = outline_of(recording)
    return _draw_spectrum(outline, range(recording.n_channels), ax)


def save_overview(outline: Outline, title: str, path: str | PathLike[str]) -> None:
    """Write a picture with a row a channel, for the first 16: the waveform beside the spectrum."""
    suffix = check_picture_name(path)
    n_rows = min(len(outline.low), _MAX_ROWS)
    figure = Figure(figsize=(12, 1.2 + 1.8 * n_rows), layout="constrained")
    rows = figure.subplots(n_rows, 2, sharex="col", squeeze=False, width_ratios=(3, 2))
    for channel, (left, right) in enumerate(rows):
        _draw_waveform(outline, range(channel, channel + 1), left)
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
    """The suffix of `path`, which must be that of a picture, so that no recording is overwritten."""
    suffix = Path(path).suffix.lower()
    if suffix not in _PICTURES:
        raise MillwatchError(f"{path}: a picture's name must end in {', '.join(_PICTURES)}.")
    return suffix


def _name(outline: Outline, channel: int) -> str:
    return outline.channel_names[channel] if outline.channel_names else f"Channel {channel + 1}"


def _shared_unit(outline: Outline, channels: range) -> str:
    units = {outline.units[channel] for channel in channels}
    return units.pop() if len(units) == 1 else ""


def _draw_waveform(outline: Outline, channels: range, ax: Axes | None) -> Axes:
    ax = prepared(ax)
    # Going down and up through each stretch draws its envelope, or the samples themselves if it has one.
    times = np.repeat(outline.times, 2)
    traces = [np.column_stack([outline.low[i], outline.high[i]]).ravel() for i in channels]
    unit = _shared_unit(outline, channels)
    ax.set_xlabel("Time (s)" if outline.rate_hz else "Sample")
    ax.set_ylabel(f"Amplitude ({unit})" if unit else "Amplitude", parse_math=False)
    return _draw(outline, channels, times, traces, ax)


def _draw_spectrum(outline: Outline, channels: range, ax: Axes | None) -> Axes:
    ax = prepared(ax)
    density = outline.density[channels, 1:]
    unit = _shared_unit(outline, channels)
    squared = (f"{unit}²" if unit.isalpha() else f"({unit})²") if unit else "unit²"
    ax.set_xlabel("Frequency (Hz)" if outline.rate_hz else "Frequency (cycles a sample)")
    ax.set_ylabel(f"PSD ({squared}/Hz)" if outline.rate_hz else "PSD", parse_math=False)
    if (density > 0).any():
        ax.set_yscale("log")
    return _draw(outline, channels, outline.frequencies[1:], list(np.where(density > 0, density, np.nan)), ax)


def _draw(outline: Outline, channels: range, x: np.ndarray, traces: list[np.ndarray], ax: Axes) -> Axes:
    alpha = 1 if len(channels) == 1 else 0.7
    lines = [
        ax.plot(x, trace, color=colour(i), linewidth=0.7, alpha=alpha)[0]
        for i, trace in zip(channels, traces, strict=True)
    ]
    ax.margins(x=0)
    if len(channels) > 1:
        names = [_name(outline, i) for i in channels]
        if not _shared_unit(outline, channels):
            units = [outline.units[i] for i in channels]
            names = [
                n if not unit or split_unit(n)[1] else f"{n} ({unit})"
                for n, unit in zip(names, units, strict=True)
            ]
        legend = ax.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        for text, line in zip(legend.get_texts(), legend.get_lines(), strict=True):
            text.set_parse_math(False)
            line.set_linewidth(2)
    return ax

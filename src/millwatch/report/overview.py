"""Many recordings in one picture, whose size does not grow with their number."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from millwatch.model.readings import SENSOR_FAULT, TRUSTED, UNFAMILIAR
from millwatch.report.style import BLUE, INK, legend, plain, prepared
from millwatch.report.tally import STOPPED, Tally
from millwatch.report.timeline import STOPPED_COLOUR, label_colours

_COLUMNS = 200
_MOST_NAMED = 30
_MOST_LABELS = 7


def plot_shares(tally: Tally, ax: Axes) -> Axes:
    """Draw a column for each recording, divided by the share of its time in each label and status."""
    prepared(ax, grid=None)
    labels, statuses = tally.labels, tally.statuses
    commonest = labels.sum().nlargest(_MOST_LABELS).index
    layers = [(x, labels[x], fill, "") for x, fill in label_colours(list(labels)).items() if x in commonest]
    rest = (statuses[list(TRUSTED)].sum(axis=1) - labels[commonest].sum(axis=1)).round(6)
    layers += [
        ("other labels" if len(commonest) else "ok", rest, "#c3c9cf", ""),
        ("unfamiliar", statuses[UNFAMILIAR], "#f6dfa8", "////"),
        ("sensor fault", statuses[SENSOR_FAULT], INK, ""),
        ("stopped", statuses[STOPPED], STOPPED_COLOUR, ""),
    ]
    keys, edges = _columns(len(statuses))
    total, floor, handles = tally.lengths_s.groupby(keys).sum().to_numpy(), np.zeros(len(edges) - 1), {}
    for name, seconds, fill, hatch in layers:
        if seconds.any():
            top = floor + 100 * seconds.groupby(keys).sum().to_numpy() / total
            look: dict[str, Any] = {"facecolor": fill, "hatch": hatch, "edgecolor": "#b07a00", "linewidth": 0}
            ax.stairs(top, edges, baseline=floor, fill=True, **look)
            floor, handles[name] = top, Patch(**look)
    if len(statuses) <= 2 * _MOST_NAMED:
        ax.vlines(edges, 0, 100, color="white", linewidth=1.5)
    ax.set(ylim=(0, 100), ylabel="Share of the time (%)")
    legend(ax, handles)
    return _name_recordings(statuses.index, ax)


def plot_level_ranges(levels: pd.DataFrame, title: str, ax: Axes) -> Axes:
    """Draw each recording's median level, and the range from its lowest to its highest."""
    prepared(ax, grid="y")
    keys, edges = _columns(len(levels))
    columns = levels.groupby(keys).agg({"min": "min", "median": "median", "max": "max"})
    middles, width = (edges[1:] + edges[:-1]) / 2, min(8, 400 / len(columns))
    handles = {
        "lowest to highest": ax.vlines(
            middles, columns["min"], columns["max"], color=BLUE, alpha=0.25, linewidth=width
        ),
        "median": ax.plot(middles, columns["median"], "o", color=BLUE, markersize=min(5, 1.3 * width))[0],
    }
    ax.set_ylabel(title)
    legend(ax, handles)
    return _name_recordings(levels.index, ax)


def _columns(n_files: int) -> tuple[np.ndarray, np.ndarray]:
    """The column of each recording, and the columns' edges."""
    keys = np.arange(n_files) * min(n_files, _COLUMNS) // n_files
    return keys, np.searchsorted(keys, np.arange(keys[-1] + 2)) + 0.5


def _name_recordings(files: pd.Index, ax: Axes) -> Axes:
    ax.set_xlim(0.5, len(files) + 0.5)
    if len(files) > _MOST_NAMED:
        ax.set_xlabel("Recording (number, in the order given)")
        return ax
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if len(files) > 4 else {}
    ax.set_xticks(np.arange(len(files)) + 1, [plain(f, 24) for f in files], fontsize="small", **slant)  # type: ignore[arg-type]
    return ax

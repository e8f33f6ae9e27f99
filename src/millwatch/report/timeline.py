"""Readings and events along one recording. The picture's size does not grow with the recording's length."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from millwatch.errors import MillwatchError
from millwatch.model.labels import Role, spelt_role
from millwatch.model.readings import DEGRADED, SENSOR_FAULT, UNFAMILIAR
from millwatch.report.style import (
    AMBER,
    BLUE,
    COLOURS,
    GREY,
    INK,
    PURPLE,
    RED,
    SKY,
    legend,
    level_axis,
    plain,
    prepared,
)
from millwatch.report.tally import STOPPED
from millwatch.report.time_axis import label_elapsed
from millwatch.wording import time_unit

_CELLS = 400
_MOST_LANES = 12
_LANE_HEIGHT = 0.78
_ROLE_COLOURS = {Role.NORMAL: SKY, Role.OVERLOAD: RED, Role.UNDERLOAD: PURPLE, Role.STOPPED: GREY}
STOPPED_COLOUR = "#b9a7d1"
_FLAGS = {
    DEGRADED: ("degraded", GREY),
    UNFAMILIAR: ("unfamiliar", AMBER),
    SENSOR_FAULT: ("sensor fault", INK),
    STOPPED: ("stopped", STOPPED_COLOUR),
}


class _Cells:
    """At most `_CELLS` segments of time, which hold one window each, or several in a long recording."""

    def __init__(self, rows: pd.DataFrame, *events: pd.DataFrame | None) -> None:
        if rows.empty or rows["file"].nunique() > 1:
            raise MillwatchError(
                f"A timeline shows one recording, and these rows hold {rows['file'].nunique()}. "
                "Pick one, as with rows[rows.file == name]."
            )
        self.rows = rows = rows.sort_values("start_s")
        starts = rows["start_s"].to_numpy()
        tables = [table for table in (rows, *events) if table is not None and len(table)]
        first, last = min(t["start_s"].min() for t in tables), max(t["end_s"].max() for t in tables)
        self.unit_s = time_unit(last - first)[1]
        self.limits = first / self.unit_s, last / self.unit_s
        self.keys = ((starts - first) * (_CELLS / (last - first))).astype(int)
        begin, end = self.of(rows["start_s"], "min"), self.of(rows["end_s"], "max")
        # Neighbours that overlap meet half-way, so each window's reading lies around its centre.
        apart = begin[1:] > end[:-1] + 1e-6
        meeting = (begin[1:] + end[:-1]) / 2
        begin[1:], end[:-1] = np.where(apart, begin[1:], meeting), np.where(apart, end[:-1], meeting)
        self._gaps = np.flatnonzero(apart) + 1
        self._edges = np.insert(np.append(begin, end[-1]), self._gaps, end[self._gaps - 1]) / self.unit_s

    def of(self, values: pd.Series, how: str) -> NDArray[np.float64]:
        return values.groupby(self.keys).agg(how).to_numpy(np.float64, copy=True)

    def stairs(self, values: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Values and edges, with NaN in the gaps, and equal neighbours joined."""
        values = np.insert(values, self._gaps, np.nan)
        new = np.append(True, values[1:] != values[:-1])
        return values[new], self._edges[np.append(new, True)]

    def spans(self, mask: pd.Series) -> list[tuple[float, float]]:
        """The start and width of each run of cells in which `mask` holds for some window."""
        values, edges = self.stairs(self.of(mask, "max"))
        return list(zip(edges[:-1][values == 1], np.diff(edges)[values == 1], strict=True))

    def spans_of(self, events: pd.DataFrame) -> list[tuple[float, float]]:
        """Return the start and width of each event, widened enough to be seen, and joined where they then touch."""
        least = (self.limits[1] - self.limits[0]) / _CELLS
        spans: list[tuple[float, float]] = []
        for start, end in sorted((events[["start_s", "end_s"]].to_numpy() / self.unit_s).tolist()):
            end = max(end, start + least)
            if spans and start <= sum(spans[-1]):
                end, start = max(end, sum(spans[-1])), spans.pop()[0]
            spans.append((start, end - start))
        return spans

    def label_axis(self, ax: Axes) -> None:
        label_elapsed(ax, self.limits[0] * self.unit_s, self.limits[1] * self.unit_s, self.unit_s)


def label_colours(labels: Sequence[str]) -> dict[str, str]:
    """Choose a colour for each label. Normal running gets a calm one, and an overload one that stands out."""
    taken = {role: label for label in labels if (role := spelt_role(label)) in _ROLE_COLOURS}
    fills = {label: _ROLE_COLOURS[role] for role, label in taken.items() if role}
    free = cycle(fill for fill in COLOURS if fill not in fills.values())
    return {label: fills.get(label) or next(free) for label in labels}


def plot_timeline(
    rows: pd.DataFrame,
    *,
    events: pd.DataFrame | None = None,
    truth: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one recording's prediction rows against time, and return the axes.

    Each label has a lane, which is filled to the height of its probability.

    Further lanes mark the `events`, the true events (`truth`; both have `start_s` and `end_s`), unfamiliar
    windows and sensor faults. Where windows must share a column, the solid fill is their mean and the pale
    one their highest. A model without labels gets `plot_level_trend`.
    """
    labels = [column[2:] for column in rows if column.startswith("p_")]
    if not labels and "level" in rows and events is None and truth is None:
        return plot_level_trend(rows, ax=ax)
    cells = _Cells(rows, events, truth)
    rows = cells.rows
    likeliest = sorted(labels, key=lambda label: -rows[f"p_{label}"].max())[:_MOST_LANES]
    lanes = [label for label in labels if label in likeliest]
    marks = [
        (name, fill, cells.spans_of(table))
        for name, fill, table in (("true events", INK, truth), ("alarms", RED, events))
        if table is not None
    ]
    marks += [(*_FLAGS[s], spans) for s in _FLAGS if (spans := cells.spans(rows["status"] == s))]
    n_lanes = len(lanes) + len(marks)
    ax = prepared(ax, size=(9, 0.9 + 0.42 * n_lanes), grid="x")
    fills = label_colours(labels)
    for lane, label in enumerate(lanes):
        floor, fill = lane + _LANE_HEIGHT / 2, fills[label]
        ax.axhspan(floor, floor - _LANE_HEIGHT, color="#f3f5f7", linewidth=0, zorder=0)
        for how, alpha in ("max", 0.35), ("mean", 1):
            values, edges = cells.stairs(np.nan_to_num(cells.of(rows[f"p_{label}"], how)).round(2))
            heights = _LANE_HEIGHT * np.nan_to_num(values)
            ax.stairs(floor - heights, edges, baseline=floor, fill=True, color=fill, alpha=alpha, linewidth=0)
    for lane, (_, fill, spans) in enumerate(marks, len(lanes)):
        ax.axhline(lane, color="#d5dae0", linewidth=0.8, zorder=0)
        ax.broken_barh(spans, (lane - 0.22, 0.44), color=fill, linewidth=0)
    ax.set_yticks(range(n_lanes), [*(plain(label, 24) for label in lanes), *(name for name, *_ in marks)])
    ax.set(ylim=(max(n_lanes, 1) - 0.5, -0.5), ylabel="Probability" if lanes else "")
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    cells.label_axis(ax)
    return ax


def timeline_height(rows: pd.DataFrame, n_event_lanes: int = 0) -> float:
    """The inches that `plot_timeline` needs."""
    n_labels = min(sum(column.startswith("p_") for column in rows), _MOST_LANES)
    return 0.65 + 0.3 * (n_labels + n_event_lanes + rows["status"].drop_duplicates().isin(_FLAGS).sum())


def plot_level_trend(
    rows: pd.DataFrame,
    *,
    name: str = "level",
    unit: str = "",
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one recording's level with its 90 % interval, and return the axes.

    It also shows the true level if the rows have it, and marks the segments that are not `ok`.

    `name` and `unit` label the axis. `lines` maps the names of further curves to their times in seconds and values.
    """
    if "level" not in rows:
        raise MillwatchError("These rows have no level. Train on data that has a level column.")
    cells = _Cells(rows)
    rows = cells.rows
    ax = prepared(ax, size=(9, 3))
    handles: dict[str, Any] = {}
    if rows["level"].notna().any():
        handles["level"] = ax.stairs(
            *cells.stairs(cells.of(rows["level"], "mean")), baseline=None, color=BLUE, linewidth=1.4, zorder=3
        )
        # The widest interval of a cell, so that a brief excursion still shows in a long recording.
        (low, edges), (high, high_edges) = (
            cells.stairs(cells.of(rows[column], how))
            for column, how in (("level_low", "min"), ("level_high", "max"))
        )
        every = np.union1d(edges, high_edges)
        low, high = (
            v[np.searchsorted(e, every[:-1], "right") - 1] for v, e in ((low, edges), (high, high_edges))
        )
        band = ax.stairs(high, every, baseline=low, fill=True, color=BLUE, alpha=0.18, linewidth=0)
        band.sticky_edges.y.clear()
        handles["90 % interval"] = band
    if "true_level" in rows and rows["true_level"].notna().any():
        truth = cells.stairs(cells.of(rows["true_level"], "mean"))
        handles["true"] = ax.stairs(*truth, baseline=None, color=INK, linestyle="--", zorder=4)
    for title, (seconds, values) in (lines or {}).items():
        handles[title] = ax.plot(
            np.divide(seconds, cells.unit_s), values, color=INK, linewidth=0.9, zorder=4
        )[0]
    for status, (flag, fill) in _FLAGS.items():
        if spans := cells.spans(rows["status"] == status):
            handles[flag] = ax.broken_barh(
                spans, (0, 0.05), transform=ax.get_xaxis_transform(), color=fill, linewidth=0, zorder=2
            )
    if not handles.keys() & {"level", "true", *(lines or ())}:
        ax.set_yticks([])
    ax.margins(y=0.15)
    ax.set_ylabel(level_axis(name, unit))
    cells.label_axis(ax)
    legend(ax, handles)
    return ax

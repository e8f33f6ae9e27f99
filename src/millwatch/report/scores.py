"""Pictures of scores: the confusion matrix, levels against the truth, and figures with their intervals."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from rich.cells import cell_len

from millwatch.errors import MillwatchError
from millwatch.learn.folds import level_steps
from millwatch.report.style import BLUE, GREY, INK, SKY, legend, plain, prepared, titled, width_inches
from millwatch.wording import number, share

_MOST_ANNOTATED = 20


def plot_confusion(confusion: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw a confusion matrix, such as `evaluation.classes.confusion`, and return the axes.

    The true labels run down the rows. Right answers are blue, and wrong ones orange. The depth of a colour shows the
    share of the row, so a rare class counts as much as a common one.
    """
    confusion = pd.DataFrame(confusion)
    counts, n = confusion.to_numpy(), max(confusion.shape)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    right = confusion.index.to_numpy()[:, None] == confusion.columns.to_numpy()
    # Even one mistake gets a visible tint.
    depth = 0.12 + 0.73 * shares
    fills = np.where(right[..., None], colormaps["Blues"](depth), colormaps["Oranges"](depth))
    fills[counts == 0] = 0.96, 0.965, 0.97, 1
    side = min(3 + 0.45 * n, 10)
    ax = prepared(ax, size=(side + 0.5, side), grid=None)
    edges = (np.arange(size + 1) - 0.5 for size in counts.shape[::-1])
    small = n <= _MOST_ANNOTATED
    ax.pcolormesh(*edges, fills, edgecolors="white", linewidth=1.5 * small, rasterized=not small)
    for row, column in np.argwhere((counts > 0) & small):
        lines = [(f"{counts[row, column]:,.0f}", 0.0, "small" if n <= 12 else "x-small")]
        if n <= 6:
            lines = [(lines[0][0], -0.09, "medium"), (share(shares[row, column]), 0.17, "x-small")]
        ink = "white" if shares[row, column] > 0.65 else INK
        for text, shift, size in lines:
            ax.text(column, row + shift, text, ha="center", va="center", color=ink, fontsize=size)
    answers = [plain(label, 24) for label in confusion.columns]
    slanted = len(answers) * max(map(cell_len, answers)) > 9 * width_inches(ax)
    slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    font = "medium" if small else "xx-small"
    ax.set_xticks(range(len(answers)), answers, fontsize=font, **slant)  # type: ignore[arg-type]
    ax.set_yticks(range(len(counts)), [plain(label, 24) for label in confusion.index], fontsize=font)
    ax.set(xlabel="Answered (windows)", ylabel="True", ylim=(len(counts) - 0.5, -0.5))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def plot_levels(rows: pd.DataFrame, *, unit: str = "", ax: Axes | None = None) -> Axes:
    """Draw the estimated level against the true one, from `evaluation.predictions`, and return the axes."""
    if (
        not {"level", "true_level"} <= set(rows)
        or (rows := rows.dropna(subset=["level", "true_level"])).empty
    ):
        raise MillwatchError("There are no levels to draw. Evaluate data that has a level column.")
    ax = prepared(ax, size=(5, 4.6))
    # A level from a historian changes within a recording.
    files = rows.get("file", pd.Series(0, rows.index))
    steps = pd.Series(level_steps(rows["true_level"].to_numpy()), rows.index)
    means = rows.groupby([files, steps])[["true_level", "level"]].mean()
    both = rows[["true_level", "level"]].to_numpy()
    low, high = both.min(), both.max()
    limits = np.array([low, high]) + np.array([-0.05, 0.05]) * (high - low or 1)
    handles = {
        "window": ax.plot(*both.T, ".", color=SKY, alpha=0.5, ms=5, mew=0, rasterized=len(rows) > 500)[0],
        "recording's mean": ax.plot(
            means["true_level"],
            means["level"],
            "o",
            color=BLUE,
            ms=4.5,
            mew=0,
            rasterized=len(means) > 500,
        )[0],
        "exact": ax.axline((low, low), slope=1, color=INK, linewidth=0.8, linestyle="--", zorder=1),
    }
    unit = unit or "as labelled"
    ax.set(xlabel=titled("True level", unit), ylabel=titled("Level read", unit), xlim=limits, ylim=limits)
    legend(ax, handles)
    return ax


def plot_intervals(
    figures: Mapping[str, tuple[float, float, float]],
    *,
    quantity: str,
    muted: Collection[str] = (),
    ax: Axes | None = None,
) -> Axes:
    """Draw a row for each name's (value, low, high), and return the axes.

    `quantity` names the axis, and the rows whose names are in `muted` are grey.
    """
    ax = prepared(ax, size=(7, 0.9 + 0.4 * len(figures)), grid="x")
    for row, (name, (value, low, high)) in enumerate(figures.items()):
        stroke = GREY if name in muted else BLUE
        ax.plot([low, high], [row, row], color=stroke, linewidth=6, alpha=0.3, solid_capstyle="butt")
        ax.plot(value, row, "o", color=stroke, clip_on=False)
        ax.annotate(
            number(value), (value, row), (0, 6), textcoords="offset points", ha="center", fontsize="small"
        )
    ax.set_yticks(range(len(figures)), [plain(name) for name in figures])
    ax.set(xlabel=plain(quantity, 80), ylim=(len(figures) - 0.6, -0.7))
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    return ax

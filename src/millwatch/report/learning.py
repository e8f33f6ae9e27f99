"""Pictures of features and of training: entropy curves, the swarm, and a network's epochs."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from millwatch.errors import MillwatchError
from millwatch.report.style import GREY, colour, legend, marker, plain, prepared

if TYPE_CHECKING:
    from millwatch.methods.cwt_resnet.curves import LearningCurves


def plot_entropy_curves(
    entropy: ArrayLike, labels: ArrayLike, *, kind: str = "fuzzy", ax: Axes | None = None
) -> Axes:
    """Each class's mean curve ± one standard deviation, from `entropy` of shape (n_windows, n_scales).

    Infinite and undefined entropies are left out.
    """
    values, labels = np.asarray(entropy, np.float64), np.asarray(labels)
    if values.ndim != 2 or labels.shape != values.shape[:1]:
        raise MillwatchError(
            f"entropy must have the shape (n_windows, n_scales), with a label a window, "
            f"but the shapes are {values.shape} and {labels.shape}."
        )
    ax = prepared(ax, size=(6.5, 3.8))
    scales = np.arange(1, values.shape[1] + 1)
    handles = {}
    classes = pd.DataFrame(np.where(np.isfinite(values), values, np.nan)).groupby(labels)
    for index, (label, curves) in enumerate(classes):
        mean, sd = curves.mean().to_numpy(), curves.std().to_numpy()
        ax.fill_between(scales, mean - sd, mean + sd, color=colour(index), alpha=0.16, linewidth=0)
        (handles[str(label)],) = ax.plot(
            scales, mean, color=colour(index), marker=marker(index), markersize=3.5, linewidth=1.4
        )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel="Scale (samples averaged)", ylabel=f"{plain(kind).capitalize()} entropy (nats)")
    legend(ax, handles)
    return ax


def plot_swarm(
    history: ArrayLike | Mapping[str, ArrayLike], *, objective: str = "Best loss", ax: Axes | None = None
) -> Axes:
    """The best value after each iteration: one swarm's `history`, or several by name."""
    ax = prepared(ax, size=(6.5, 3.4))
    named = history if isinstance(history, Mapping) else {"": history}
    curves = {name: np.asarray(values, np.float64) for name, values in named.items()}
    handles = {
        name: ax.plot(values, drawstyle="steps-post", color=colour(i), linestyle=("-", "--", ":")[i % 3])[0]
        for i, (name, values) in enumerate(curves.items())
    }
    every = np.concatenate(list(curves.values()))
    if 0 < 100 * every.min() < every.max():
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel="Iteration", ylabel=plain(objective, 60))
    if isinstance(history, Mapping):
        legend(ax, handles)
    return ax


def plot_learning_curves(
    curves: "LearningCurves", *, measure: Literal["accuracy", "loss"] = "accuracy", ax: Axes | None = None
) -> Axes:
    """A network's balanced accuracy or loss after each epoch, and the epoch whose weights were kept."""
    if measure not in ("accuracy", "loss"):
        raise MillwatchError(f"measure must be 'accuracy' or 'loss', not {measure!r}.")
    ax = prepared(ax, size=(6.5, 3.4))
    factor, name = (100, "Balanced accuracy (%)") if measure == "accuracy" else (1, "Cross entropy (nats)")
    handles: dict[str, Any] = {}
    for index, part in enumerate(("training", "validation")):
        if len(values := factor * np.array(getattr(curves, f"{part}_{measure}"))):
            epochs = np.arange(1, len(values) + 1)
            (handles[part],) = ax.plot(
                epochs, values, color=colour(index), marker=marker(index), markersize=3.5
            )
    if curves.kept_epoch:
        handles["kept"] = ax.axvline(curves.kept_epoch, color=GREY, linestyle="--", linewidth=1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.set(xlabel="Epoch", ylabel=name)
    legend(ax, handles)
    return ax

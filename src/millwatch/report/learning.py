"""Pictures of features and of training: entropy curves, the swarm, and a network's epochs."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from numpy.typing import ArrayLike, NDArray

from millwatch.errors import MillwatchError
from millwatch.report.style import GREY, colour, legend, marker, plain, prepared

if TYPE_CHECKING:
    from millwatch.methods.cwt_resnet.curves import LearningCurves

# The plot of a swarm covers this many powers of ten. Smaller gains change no answer.
_DECADES = 7


def plot_entropy_curves(
    entropy: ArrayLike, labels: ArrayLike, *, kind: str = "fuzzy", ax: Axes | None = None
) -> Axes:
    """Draw each class's mean entropy curve, with a band of ± one standard deviation, and return the axes.

    `entropy` has the shape (n_windows, n_scales), as from `dsp.multiscale_entropy`, and `labels` has one label for
    each window. `kind` names the entropy on the axis.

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


def plot_swarm(history: Any, *, objective: str = "Best loss", ax: Axes | None = None) -> Axes:
    """Draw how a swarm's search converged, as each iteration's best value above the lowest that any search found.

    `history` is a fitted `AEPSOPNNClassifier`, a result of `aepso`, an array, or a mapping of several by name. Both
    axes are logarithmic, since a swarm makes nearly all its gain in its first few iterations.
    """
    named = history if isinstance(history, Mapping) and history else {"": history}
    curves = {name: _history(search) for name, search in named.items()}
    every = np.concatenate(list(curves.values()))
    lowest, widest = every[np.isfinite(every)].min(), np.ptp(every[np.isfinite(every)]) or 1
    ax = prepared(ax, size=(6.5, 3.4))
    handles = {
        name: ax.plot(
            values - lowest, drawstyle="steps-post", color=colour(i), linestyle=("-", "--", ":")[i % 3]
        )[0]
        for i, (name, values) in enumerate(curves.items())
    }
    finest = 10 ** (np.ceil(np.log10(widest)) - _DECADES)
    ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    ax.set_yscale("symlog", linthresh=finest)
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.set(xlim=(0, max(2, *map(len, curves.values())) - 1), ylim=(-0.3 * finest, 2 * widest))
    ax.set(xlabel="Iteration", ylabel=f"{plain(objective, 60)}\nabove the lowest, {lowest:.4g}")
    if isinstance(history, Mapping):
        legend(ax, handles)
    return ax


def _history(search: Any) -> NDArray[np.float64]:
    values = np.asarray(getattr(search, "history_", getattr(search, "history", search)))
    if values.dtype.kind not in "iuf" or values.ndim != 1 or not np.isfinite(values).any():
        raise MillwatchError(
            f"This {type(search).__name__} holds no swarm's history. Pass a fitted AEPSOPNNClassifier "
            "(pipeline[-1] in a pipeline), a result of aepso, or one best value an iteration."
        )
    return values.astype(np.float64)


def plot_learning_curves(
    curves: "LearningCurves", *, measure: Literal["accuracy", "loss"] = "accuracy", ax: Axes | None = None
) -> Axes:
    """Draw a network's balanced accuracy, or its loss, after each epoch, and mark the epoch that was kept."""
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

"""Priors and costs, given by label or by position, as arrays in the order of the classes."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch.errors import MillwatchError

Priors = Literal["equal", "data"] | Mapping[Any, float] | ArrayLike | None
Cost = Mapping[Any, Mapping[Any, float]] | ArrayLike | None


def class_priors(priors: Priors, classes: Sequence[Any], counts: ArrayLike) -> NDArray[np.float64]:
    """One weight a class, from a word, a mapping, a series or a list. None is "data".

    >>> class_priors({"low": 3, "high": 1}, ["high", "low"], [10, 20]).tolist()
    [1.0, 3.0]
    """
    if priors is None or isinstance(priors, str):
        if priors not in (None, "data", "equal"):
            raise MillwatchError(
                f"priors must be 'equal', 'data' or a weight for each label, not {priors!r}."
            )
        return np.ones(len(classes)) if priors == "equal" else np.array(counts, dtype=np.float64)
    return _weights("priors", in_order("priors", priors, classes), (len(classes),))


def cost_matrix(cost: Cost, classes: Sequence[Any]) -> NDArray[np.float64]:
    """The cost of each answer (column) for each true class (row).

    A table must be whole. A mapping, {true: {answer: cost}}, lists the exceptions to a cost of 1 a mistake.

    >>> cost_matrix({"high": {"low": 5}}, ["high", "low"]).tolist()
    [[0.0, 5.0], [1.0, 0.0]]
    """
    table: Any = cost
    if isinstance(cost, Mapping):
        if not all(hasattr(answers, "items") for answers in cost.values()):
            raise MillwatchError(f"cost must have the form {{true: {{answer: cost}}}}, not {cost!r}.")
        usual = {true: {answer: float(answer != true) for answer in classes} for true in classes}
        table = usual | {true: usual.get(true, {}) | dict(answers) for true, answers in cost.items()}
    elif hasattr(table, "columns"):
        table = table.T  # The items of a data frame are its columns.
    rows = in_order("cost", table, classes)
    if isinstance(rows, list | tuple):
        rows = [in_order("cost", row, classes) for row in rows]
    return _weights("cost", rows, (len(classes), len(classes)))


def in_order(name: str, values: Any, labels: Sequence[Any]) -> Any:
    """The values of a mapping or a series, in the order of `labels`. Anything else is in that order already."""
    if not hasattr(values, "items"):
        return values
    given, listed = [label for label, _ in values.items()], ", ".join(map(str, labels))
    if unknown := [label for label in given if label not in labels]:
        raise MillwatchError(f"{name} names {unknown[0]!r}, but the labels are: {listed}.")
    if wrong := [label for label in labels if given.count(label) != 1]:
        fault = "repeats" if wrong[0] in given else "lacks"
        raise MillwatchError(f"{name} must name each of {listed} once, but it {fault} {wrong[0]!r}.")
    by_label = dict(values.items())
    return [by_label[label] for label in labels]


def row_weights(sample_weight: ArrayLike, n_rows: int) -> NDArray[np.float64]:
    """`sample_weight` as one checked number a row."""
    return _weights("sample_weight", sample_weight, (n_rows,), each="a row")


def _weights(
    name: str, value: Any, shape: tuple[int, ...], each: str = "a class, by label or in sorted order"
) -> NDArray[np.float64]:
    try:
        weights = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError):
        weights = np.empty(0)
    if weights.shape != shape:
        raise MillwatchError(f"{name} must be {' by '.join(map(str, shape))} numbers: one {each}.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise MillwatchError(f"{name} must be finite, none negative and not all zero, but it is {weights}.")
    return weights.copy()

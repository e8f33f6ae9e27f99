"""Held-out answers, pooled over repeats, and their scores."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from millwatch.evaluation.metrics import ClassScores
from millwatch.papers.claims import Lead
from millwatch.papers.sample import Sample


class Answers:
    """What each contestant answered, under a key such as (classifier, split)."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._parts: dict[Hashable, list[pd.DataFrame]] = defaultdict(list)

    def add(self, key: Hashable, repeat: int, rows: ArrayLike, answers: ArrayLike) -> None:
        """`answers` are indices into the sample's labels, one for each of the windows `rows`."""
        rows, sample = np.asarray(rows, np.intp), self._sample
        part = {
            "truth": sample.targets[rows],
            "answer": answers,
            "unit": sample.units[rows],
            "repeat": repeat,
        }
        self._parts[key].append(pd.DataFrame(part, dtype=np.intp))

    def scores(self, key: Hashable) -> ClassScores:
        rows, labels = self._rows(key), np.array(self._sample.labels, object)
        return ClassScores.of(labels[rows["truth"]], labels[rows["answer"]], rows["unit"])

    def accuracies(self, key: Hashable) -> pd.Series:
        """In per cent, one a repeat."""
        return self._hits(key).groupby(self._rows(key)["repeat"]).mean()

    def lead(self, key: Hashable, other: Hashable) -> Lead:
        """In points of accuracy, over another contestant that answered about the same windows."""
        return Lead.of(self._hits(key) - self._hits(other), self._rows(key)["unit"])

    def _rows(self, key: Hashable) -> pd.DataFrame:
        return pd.concat(self._parts[key], ignore_index=True)

    def _hits(self, key: Hashable) -> pd.Series:
        rows = self._rows(key)
        return 100.0 * (rows["truth"] == rows["answer"])


def accuracy_text(scores: ClassScores) -> str:
    low, high = scores.accuracy_interval
    return f"{100 * scores.accuracy:.1f} % ({100 * low:.1f} to {100 * high:.1f})"

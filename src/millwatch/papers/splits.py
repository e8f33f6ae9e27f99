"""The two ways to hold windows out that stand side by side in every table."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from millwatch.evaluation.splits import Split, split

RANDOM, GROUPED = "random split", "grouped split"
SPLITS = (RANDOM, GROUPED)


def grouped_splits(table: pd.DataFrame, n_folds: int, rng: np.random.Generator) -> Iterator[Split]:
    """One partition by whole groups after another, with the groups dealt in another order each time."""
    groups = pd.factorize(table["group"])[0]
    while True:
        order = np.argsort(rng.permutation(groups.max() + 1)[groups], kind="stable")
        plan, back = split(table.iloc[order], n_folds), np.argsort(order)
        folds = [(train[back], test[back]) for train, test in plan.folds]
        yield replace(plan, folds=folds, units=plan.units[back])

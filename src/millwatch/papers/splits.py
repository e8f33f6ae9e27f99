"""The two ways to hold windows out that stand side by side in every table."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from millwatch.evaluation.splits import Split, split

RANDOM, GROUPED = "random split", "grouped split"
SPLITS = (RANDOM, GROUPED)


def grouped_splits(table: pd.DataFrame, n_folds: int, rng: np.random.Generator) -> Iterator[Split]:
    """One partition by whole groups after another. In each, groups with the same labels change places."""
    plan, groups = split(table, n_folds), pd.factorize(table["group"])[0]
    first_rows = np.unique(groups, return_index=True)[1]
    contents = pd.factorize(table["label"].groupby(groups).agg(frozenset))[0]
    while True:
        partners = np.arange(len(contents))
        for content in np.unique(contents):
            partners[contents == content] = rng.permutation(partners[contents == content])
        # A group that is split in time has a label of its own, so it stays as it is.
        rows = np.where(partners[groups] == groups, np.arange(len(groups)), first_rows[partners[groups]])
        yield replace(plan, folds=[(train[rows], test[rows]) for train, test in plan.folds])

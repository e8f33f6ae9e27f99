"""Prediction rows summed up by recording and by answer."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from millwatch.model.readings import STATUSES, TRUSTED, UNFAMILIAR
from millwatch.model.stops import HAS_STOPPED

STOPPED = "stopped"
"""The status that a report gives to a window which is unfamiliar only because the machine stood still."""


@dataclass(frozen=True)
class Tally:
    """Prediction rows, summed up. Labels and levels count only in `ok` and `degraded` windows."""

    rows: pd.DataFrame
    """The rows, with `seconds`, the time that each adds to those before it. `file` tells recordings apart,
    and `name` is as it was given. A stop has the status `STOPPED`, and no answers."""
    statuses: pd.DataFrame
    """Seconds by recording and status. Here as below, recordings are in the order given."""
    labels: pd.DataFrame
    """Seconds by recording and label."""
    levels: pd.DataFrame | None
    """`min`, `median` and `max` by recording."""
    shared_names: frozenset[str]
    """The names that more than one recording came under."""

    @classmethod
    def of(cls, rows: pd.DataFrame) -> Self:
        rows = rows.reset_index(drop=True).assign(name=rows["file"].array)
        if "reason" not in rows:
            rows["reason"] = None
        says_stopped = rows["reason"].astype("str").str.contains(HAS_STOPPED, regex=False, na=False)
        is_stopped = says_stopped & (rows["status"] == UNFAMILIAR)
        answers = [column for column in rows if column.startswith(("p_", "level", "label", "confidence"))]
        rows[answers] = rows[answers].mask(is_stopped, axis=0)
        rows["status"] = rows["status"].mask(is_stopped, STOPPED)
        # Two folders may hold files of the same name. A file that starts again at the same time is another recording.
        starts_run = (rows["file"] != rows["file"].shift()) | (rows["start_s"].diff() <= 0)
        copy = (
            rows[starts_run].groupby(["file", "start_s"]).cumcount().reindex(rows.index).ffill().astype(int)
        )
        shared = frozenset(rows["file"][copy > 0])
        if shared:
            rows["file"] = rows["file"].where(copy == 0, rows["file"] + " (" + (copy + 1).astype(str) + ")")
        covered_s = rows["end_s"].shift().where(~starts_run)
        rows["seconds"] = (rows["end_s"] - np.fmax(rows["start_s"], covered_s)).clip(lower=0)
        files, ok = pd.Index(rows["file"].unique(), name="Recording"), rows[rows["status"].isin(TRUSTED)]

        def seconds(part: pd.DataFrame, key: str, columns: list[str]) -> pd.DataFrame:
            sums = part.groupby(["file", key])["seconds"].sum().unstack()
            return sums.reindex(index=files, columns=columns).astype(float).fillna(0.0)

        return cls(
            rows,
            seconds(rows, "status", [*STATUSES, STOPPED]),
            seconds(ok, "label", [column[2:] for column in rows if column.startswith("p_")]),
            ok.groupby("file")["level"].agg(["min", "median", "max"]).reindex(files)
            if "level" in rows
            else None,
            shared,
        )

    @property
    def lengths_s(self) -> pd.Series:
        return self.statuses.sum(axis=1)

    def share_of(self, *statuses: str) -> float:
        return float(self.statuses[list(statuses)].sum(axis=None) / self.lengths_s.sum())

    def files_with(self, status: str) -> pd.Series:
        """Return the seconds of that status in each recording that has any, with the longest first."""
        seconds = self.statuses[status]
        return seconds[seconds > 0].sort_values(ascending=False, kind="stable")

"""What `millwatch.explore` found, as tables."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.explore.overview import Overview
from millwatch.model.labels import find_label
from millwatch.wording import counted, duration, share

if TYPE_CHECKING:
    import pandas as pd

Columns = dict[str, NDArray[Any]]


def _table(name: str, doc: str) -> Any:
    return property(lambda self: _frame(self.columns[name]), doc=doc)


def _frame(columns: Columns) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame({name: pd.array(x, "str") if x.dtype == object else x for name, x in columns.items()})


@dataclass(frozen=True, repr=False)
class Exploration:
    """The states, odd events, sensor faults and gaps that `millwatch.explore` found. Printing it gives a summary.

    Each table is a data frame. In all of them, `time` is the clock time in ISO 8601, where it is known. `at_s` and
    `until_s` are places on the timeline of `overview`. They are seconds since 1970 on the first recording's clock or,
    unless `has_clock`, seconds into the recordings laid end to end.
    """

    columns: dict[str, Columns]
    """Each table as a dictionary of arrays, which needs no pandas."""
    overview: Overview
    has_clock: bool
    channel_names: tuple[str, ...]
    rate_hz: float
    window_s: float
    n_events_found: int
    """The number of odd events. It exceeds the rows of `events` if only the oddest were kept."""
    failures: list[str]
    """A message for each recording that was left out."""

    recordings = _table("recordings", "A row for each recording that was read.")
    states = _table(
        "states",
        "A row for each state, the commonest first, with a description, an example, and `louder_db` than the first.",
    )
    periods = _table("periods", "A row for each unbroken period in one state, which may span files.")
    event_groups = _table(
        "event_groups", "A row for each group of similar events, with its oddest as the example."
    )
    events = _table("events", "A row for each odd event, with the `label` of its group.")
    faults = _table("faults", "A row for each unbroken period of a sensor's fault, which may span files.")
    gaps = _table("gaps", "A row for each pause that is longer than usual between two recordings.")

    def manifest(self, names: Mapping[str, str | None] | None = None) -> "pd.DataFrame":
        """Return a manifest for `millwatch.train`, with a row for each segment of a state and for each odd event.

        `names` gives labels to states and groups of events, as in `{"state A": "coal", "event B": "iron"}`. If it is
        given, the manifest lists only those. Segments with a sensor fault are always left out.
        """
        return _frame(self.manifest_columns(names))

    def manifest_columns(
        self, names: Mapping[str, str | None] | None = None, folder: Path | None = None
    ) -> Columns:
        """Return the manifest as arrays.

        Its files are named relative to `folder`, or by their full paths without one.
        """
        segments, recordings = self.columns["segments"], self.columns["recordings"]
        labels = segments["label"]
        if names is not None:
            known = [*self.columns["states"]["label"], *self.columns["event_groups"]["label"]]
            if unknown := [name for name in names if not find_label(name, known)]:
                raise MillwatchError(f"There is no {unknown[0]!r} to name. Choose from: {', '.join(known)}.")
            renamed = {find_label(name, known): label for name, label in names.items()}
            labels = np.array([renamed.get(label) or None for label in labels], object)
        kept = labels.astype(bool)
        numbers = segments["recording"][kept]
        files = np.array([_named_from(folder, path) for path in recordings["path"]], object)
        columns = {
            "file": files[numbers],
            "start_s": segments["start_s"][kept],
            "end_s": segments["end_s"][kept],
        }
        columns["label"] = labels[kept]
        stated = (name for name in ("group", "rate_hz", "channels", "recorded") if name in recordings)
        return columns | {name: recordings[name][numbers] for name in stated}

    def __str__(self) -> str:
        recordings, states, groups = (self.columns[name] for name in ("recordings", "states", "event_groups"))
        heard = duration(recordings["duration_s"].sum())
        lines = [f"{counted(len(recordings['file']), 'recording')}, {heard} of signal."]
        for label, part, text in zip(states["label"], states["share"], states["description"], strict=True):
            lines.append(f"  {label}  {share(part):>10}  {text}")
        for label, n, text in zip(groups["label"], groups["n_events"], groups["description"], strict=True):
            lines.append(f"  {label}  {counted(n, 'event'):>10}  {text}")
        n_faults, n_gaps = (len(self.columns[name]["at_s"]) for name in ("faults", "gaps"))
        lines.append(f"{counted(n_faults, 'sensor fault')}, {counted(n_gaps, 'gap')}.")
        return "\n".join(lines)

    __repr__ = __str__


def _named_from(folder: Path | None, path: str) -> str:
    try:
        return Path(os.path.relpath(path, folder.resolve()) if folder else path).as_posix()
    except ValueError:  # On another drive.
        return Path(path).as_posix()

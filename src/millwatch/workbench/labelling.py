"""The user's labels, as steps that can be undone, and the manifest that they add up to.

A step holds segments of files, and not the name of a state, so it stays right when the folder is explored again.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Literal, get_args

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from millwatch.errors import InvalidValue, MillwatchError
from millwatch.model.labels import find_label
from millwatch.recordings.datasets.entry import Entry
from millwatch.recordings.datasets.overrides import without
from millwatch.report.tables import write_table
from millwatch.workbench.folder import OWN, Folder

Kind = Literal["state", "span", "events", "segment"]
"""What a step labels. Where steps overlap, a later entry here is more specific and wins, whichever came first."""
Segment = tuple[str, float, float]

_STEPS = "labelling"


@dataclass(frozen=True)
class Step:
    """One act of labelling. If it has neither a label nor a level, it leaves its segments out of training."""

    kind: Kind
    what: str
    """What was labelled, as the page showed it, such as "state A"."""
    segments: Sequence[Segment]
    label: str | None = None
    level: float | None = None
    role: str | None = None

    __pydantic_config__ = ConfigDict(extra="forbid", allow_inf_nan=False)


_STEP = TypeAdapter(Step)


@dataclass(frozen=True)
class Labels:
    steps: dict[int, Step]
    rows: list[Entry]
    """The labelled segments, sorted by file and time. None overlaps another."""

    @cached_property
    def roles(self) -> dict[str, str]:
        """The role that was last given to each label in use."""
        in_use = {row.label for row in self.rows}
        return {s.label: s.role for s in self.steps.values() if s.label and s.role and s.label in in_use}


class Labelling:
    def __init__(self, folder: Folder) -> None:
        self._folder, self._lock = folder, Lock()
        self._labels, self._versions = Labels({}, []), dict[int, str]()

    def present(self) -> Labels:
        """Return the present labels. They are the same object until a step is added or undone."""
        with self._lock:
            return self._present()

    def add(self, step: Step) -> None:
        if not step.segments:
            raise MillwatchError("There is nothing to label there.")
        with self._lock:
            steps = self._present().steps
            if step.label:
                known = find_label(step.label, filter(None, (each.label for each in steps.values())))
                step = replace(step, label=known or step.label)
            self._folder.write(f"{_STEPS}/{max(steps, default=0) + 1}.json", asdict(step))
            write_manifest(self._present().rows, self._folder.own("labels.csv"), "../")

    def undo(self, number: int) -> None:
        """Undo the last step.

        `number` is the one that the user saw as last, since another window may have added more.
        """
        with self._lock:
            if number != max(self._present().steps, default=None):
                raise MillwatchError(
                    "That is no longer the last step, since the labels were changed in another window. Check "
                    "them, and try again."
                )
            self._folder.own(f"{_STEPS}/{number}.json").unlink()
            write_manifest(self._present().rows, self._folder.own("labels.csv"), "../")

    def _present(self) -> Labels:
        folder, known = self._folder, self._labels.steps
        versions = {n: folder.version(f"{_STEPS}/{n}.json") for n in folder.numbered(_STEPS, "*.json")}
        if versions != self._versions:
            steps = {
                n: known[n] if self._versions.get(n) == now else self._read(n) for n, now in versions.items()
            }
            self._labels, self._versions = Labels(steps, flattened(steps.values())), versions
        return self._labels

    def _read(self, number: int) -> Step:
        try:
            return _STEP.validate_python(self._folder.read(f"{_STEPS}/{number}.json"))
        except ValidationError as error:
            raise MillwatchError(
                f"{OWN}/{_STEPS}/{number}.json: this step of labelling is damaged "
                f"({InvalidValue.first_in(error)}). Repair the file, or remove it."
            ) from None


def flattened(steps: Iterable[Step]) -> list[Entry]:
    """Return the segments that result from all the steps, without overlaps.

    >>> steps = [Step("segment", "", [("a", 2, 3)], "iron"), Step("state", "", [("a", 0, 9)], "coal")]
    >>> [(row.start_s, row.end_s, row.label) for row in flattened(steps)]
    [(0, 2, 'coal'), (2, 3, 'iron'), (3, 9, 'coal')]
    """
    by_file: dict[str, list[Entry]] = defaultdict(list)
    for step in sorted(steps, key=lambda step: get_args(Kind).index(step.kind)):
        new = defaultdict(list)
        for file, start_s, end_s in step.segments:
            new[file].append(Entry(file, Path(), step.label, step.level, start_s=start_s, end_s=end_s))
        for file, own in new.items():
            by_file[file] = [part for row in by_file[file] for part in without(row, own)] + own
    rows = (row for own in by_file.values() for row in own if row.label or row.level is not None)
    return sorted(rows, key=lambda row: (row.file, row.start_s))


def write_manifest(rows: Sequence[Entry], path: Path, up: str) -> None:
    """Write the rows as a manifest. `up` is the relative path from the manifest to the workbench's folder."""
    columns = {
        "file": np.array([up + row.file for row in rows], object),
        "start_s": np.array([row.start_s for row in rows], float),
        "end_s": np.array([row.end_s for row in rows], float),
        "label": np.array([row.label for row in rows], object),
    }
    if any(row.level is not None for row in rows):
        columns["level"] = np.array([row.level for row in rows], float)
    if any(row.group != row.file for row in rows):
        columns["group"] = np.array([row.group for row in rows], object)
    write_table(columns, path)

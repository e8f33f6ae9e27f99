"""Which rows of DATA training uses, and for what."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from millwatch.errors import MillwatchError
from millwatch.model.labels import (
    GivenRoles,
    Role,
    Roles,
    find_label,
    names_a_fill,
    parse_roles,
    stated_roles,
)
from millwatch.model.states import Bounds, LoadStates, Names
from millwatch.model.training.historian.archive import has_truth, recordings_for
from millwatch.model.training.historian.records import Records
from millwatch.recordings import Entry, find_inputs, read_data
from millwatch.recordings.datasets.timing import with_times

Data: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Sequence[str | os.PathLike[str] | pd.DataFrame]


@dataclass(frozen=True)
class Segment:
    """One row of DATA, and what it is used for."""

    entry: Entry
    role: Role | None = None
    """The role of its label, if the user or the spelling gives one."""
    wanted: bool = True
    """Whether the model learns from it."""
    idle: bool = False
    """Whether it is the idle noise that some methods subtract."""
    is_routine: bool = False
    """Whether it is one of a recorder's many files that nobody picked by hand. Such a file may be thinned, or
    skipped if it is damaged.
    """


@dataclass(frozen=True)
class Selection:
    """With a historian or crash stops in `records`, `with_truth` gives the windows their values once they are cut."""

    segments: list[Segment]
    states: LoadStates | None
    records: Records
    roles: Roles
    labels: set[str | None] | None
    """The labels to learn, or None for all."""

    @property
    def is_mill(self) -> bool:
        """Whether the model is to say how full a machine is, by a level or by load states."""
        has_levels = self.records.has_levels or any(each.entry.level is not None for each in self.segments)
        return has_levels or names_a_fill(self.roles)


def select(
    data: Data | list[Entry],
    *,
    labels: str | Sequence[str] | None = None,
    roles: GivenRoles = None,
    bounds: Bounds | None = None,
    states: Names = None,
    idle: str | os.PathLike[str] | None = None,
    need_labels: bool = True,
    records: Records | None = None,
) -> Selection:
    """Select the rows of DATA that have one of `labels`, the idle noise and the load states. The options are those
    of `train`.
    """
    if bounds is None and states is not None:
        raise MillwatchError("The names of load states need their bounds, such as --bounds 20,40.")
    state_names = () if bounds is None else LoadStates.of(bounds, states).names
    records = records or Records.read()
    if records.main:
        entries = recordings_for(data, records)
    else:
        entries = with_times(read_data(data, need_labels=need_labels), records.clock, ask=False)
    present = sorted({*records.states, *(entry.label for entry in entries if entry.label is not None)})
    chosen = None if labels is None else _chosen(labels, present)
    given = parse_roles(roles, dict.fromkeys([*present, *state_names]))
    has_levels = records.has_levels or len({entry.level for entry in entries} - {None}) > 1
    stated = stated_roles(present, given, has_levels=has_levels)

    segments = []
    for entry in entries:
        is_joined = records.main is not None and not has_truth(entry)
        role, wanted = stated.get(entry.label or ""), chosen is None or entry.label in chosen or is_joined
        # A load cell keeps its reading while the mill is stopped, but the sound then says nothing about the level.
        entry = replace(entry, level=None) if role == Role.STOPPED else entry
        if (is_noise := idle is None and role == Role.IDLE) or wanted:
            segments.append(Segment(entry, role, wanted, is_noise, is_routine=is_joined))
    if idle is not None:
        segments += [Segment(entry, wanted=False, idle=True) for entry in find_inputs(Path(idle))]
    load_states = None if bounds is None else LoadStates.of(bounds, states, given)
    if load_states and not records.has_levels:
        levels = {each.entry.level for each in segments if each.wanted and each.entry.level is not None}
        if len(levels) < 2:
            source = "the tag must hold numbers" if records.main else "the manifest needs a level column"
            raise MillwatchError(
                f"--bounds divides a level into states, so {source} with two values or more."
            )
        load_states.within(list(levels))
    return Selection(segments, load_states, records, stated, chosen)


def _chosen(labels: str | Sequence[str], present: Sequence[str]) -> set[str | None]:
    found = {
        name: find_label(name, present) for name in (labels.split(",") if isinstance(labels, str) else labels)
    }
    if unknown := sorted(str(name).strip() for name, label in found.items() if label is None):
        raise MillwatchError(
            f"No recording is labelled {', '.join(unknown)}. The labels are: {', '.join(present) or 'none'}."
        )
    return set(found.values())

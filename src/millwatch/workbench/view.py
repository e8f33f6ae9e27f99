"""An exploration together with the user's labels, in the form that the page shows."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.explore.exploration import Columns, Exploration
from millwatch.model.labels import Role
from millwatch.recordings.datasets.entry import Entry
from millwatch.workbench.labelling import Labels, Segment
from millwatch.workbench.page_wording import for_the_page

Seconds = dict[Any, float]
"""A length of time for each label. The key None holds the time that has no label."""

_MOST_ROWS, _COLUMNS, _STEPS = 50, 600, 1200


@dataclass(frozen=True)
class View:
    found: Exploration
    labels: Labels
    version: str

    @cached_property
    def summary(self) -> dict[str, Any]:
        found, tables = self.found, self.found.columns
        seconds: Seconds = defaultdict(float)
        for row in self.labels.rows:
            seconds[_name(row)] += (row.end_s or 0) - (row.start_s or 0)
        examples = {
            _name(row): {"file": row.file, "has_level": row.level is not None} for row in self.labels.rows
        }
        last = max(self.labels.steps, default=None)
        step = self.labels.steps[last] if last else None
        return {
            "version": self.version,
            "n_recordings": len(tables["recordings"]["file"]),
            "duration_s": tables["recordings"]["duration_s"].sum().item(),
            "latest_files": tables["recordings"]["file"][::-1][: 4 * _MOST_ROWS].tolist(),
            "has_clock": found.has_clock,
            "last_s": (tables["recordings"]["at_s"] + tables["recordings"]["duration_s"]).max().item(),
            "span_s": found.overview.span_s,
            "channel_names": found.channel_names,
            "states": self._named(tables["states"]),
            "event_groups": self._named(tables["event_groups"]),
            "n_events_found": found.n_events_found,
            "n_events": len(tables["events"]["label"]),
            "faults": _rows(tables["faults"], _MOST_ROWS),
            "gaps": _rows(tables["gaps"], _MOST_ROWS),
            "failures": [for_the_page(text) for text in found.failures[:_MOST_ROWS]],
            **{f"n_{name}": len(tables[name]["at_s"]) for name in ("faults", "gaps")},
            "n_failures": len(found.failures),
            "labels": [
                {"label": name, "role": self.labels.roles.get(name), "duration_s": length_s, **examples[name]}
                for name, length_s in sorted(seconds.items(), key=lambda pair: -pair[1])
            ],
            "last_step": step
            and {"number": last, "what": step.what, "label": step.label, "level": step.level},
        }

    def events(self, group: str) -> list[dict[str, Any]]:
        """Return a group's events, the oddest first, each with its present label."""
        rows = sorted(_rows(self.found.columns["events"]), key=lambda row: -row["oddness"])
        return [
            row | {"named": _commonest(self._labelled_s(row["file"], row["start_s"], row["end_s"]))}
            for row in rows
            if row["label"] == group
        ]

    def segments_of(self, label: str) -> list[Segment]:
        """Return the segments of a state or of a group of events."""
        table = self.found.columns["segments"]
        own = table["label"] == label
        return list(zip(*(table[name][own].tolist() for name in ("file", "start_s", "end_s")), strict=True))

    def segments_within(self, from_s: float, to_s: float) -> list[Segment]:
        """Return the segments of all states within a span of the timeline, without the odd events and the faults."""
        table = self.found.columns["segments"]
        starts_s = table["start_s"] + np.maximum(from_s - table["at_s"], 0)
        ends_s = np.minimum(table["end_s"], table["start_s"] + to_s - table["at_s"])
        own = np.isin(table["label"], self.found.columns["states"]["label"]) & (
            ends_s - starts_s >= self.found.window_s
        )
        columns = table["file"][own], starts_s[own].round(2), ends_s[own].round(2)
        return list(zip(*(x.tolist() for x in columns), strict=True))

    def recording(self, file: str) -> dict[str, Any]:
        if file not in self._numbers:
            raise MillwatchError(f"{file}: this is not among the recordings that were read. Check its name.")
        return _rows(
            {name: x[[self._numbers[file]]] for name, x in self.found.columns["recordings"].items()}
        )[0]

    def place_of(self, at_s: float) -> dict[str, Any]:
        """Return the recording nearest to a point of the timeline, and the time within it."""
        table = self.found.columns["recordings"]
        into_s = np.clip(at_s - table["at_s"], 0, table["duration_s"])
        nearest = np.abs(table["at_s"] + into_s - at_s).argmin()
        return {"file": table["file"][nearest], "start_s": round(into_s[nearest].item(), 1)}

    def timeline(self, channel: int, from_s: float, to_s: float) -> dict[str, Any]:
        """Return a span of the timeline.

        Shades run from 0 to 99, with -1 for no signal, and the highest frequency first.
        """
        overview, tables = self.found.overview, self.found.columns
        if not (0 <= channel < len(self.found.channel_names) and from_s < to_s):
            raise MillwatchError("There is no such channel or span.")
        picture, (low, high) = overview.picture(channel, _COLUMNS, (from_s, to_s)), overview.range_db(channel)
        shades = np.nan_to_num(99 * np.clip((picture.bands_db - low) / (high - low), 0, 1), nan=-1)
        levels = overview.loudness_db[:, channel]

        def bars(table: Columns, own: Any = slice(None)) -> list[list[float]]:
            return _bars(table["at_s"][own], table.get("until_s", table["at_s"])[own], from_s, to_s)

        def lanes(table: Columns) -> dict[str, list[list[float]]]:
            return {label: bars(table, table["label"] == label) for label in dict.fromkeys(table["label"])}

        return {
            "from_s": from_s,
            "to_s": to_s,
            "frequencies_hz": overview.frequencies_hz[::-1].round(1).tolist(),
            "shades": shades.T[::-1].astype(int).tolist(),
            "loudness_db": [
                None if np.isnan(row[0]) else row.round(1).tolist()
                for row in picture.loudness_db.astype(float)
            ],
            "loudness_range_db": [float(np.nanmin(levels)) - 2, float(np.nanmax(levels)) + 2],
            "lanes": lanes(tables["periods"]) | lanes(tables["events"]),
            "faults": bars(tables["faults"]),
            "labels": lanes(self._placed_labels),
        }

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {file: number for number, file in enumerate(self.found.columns["recordings"]["file"])}

    @cached_property
    def _by_file(self) -> dict[str, list[Entry]]:
        by_file = defaultdict(list)
        for row in self.labels.rows:
            by_file[row.file].append(row)
        return dict(by_file)

    @cached_property
    def _placed_labels(self) -> Columns:
        rows = [row for row in self.labels.rows if row.file in self._numbers]
        table, numbers = self.found.columns["recordings"], [self._numbers[row.file] for row in rows]
        starts_s, ends_s = np.array([(row.start_s, row.end_s) for row in rows], float).reshape(-1, 2).T
        at_s = table["at_s"][numbers]
        # Like a state, the label at the end of a recording is drawn over the pause after it, unless it labels an
        # event.
        is_last = ends_s >= table["end_s"][numbers] - 1e-3
        is_brief = np.isin(
            [self.labels.roles.get(_name(row), "") for row in rows], (Role.FOREIGN, Role.NUISANCE)
        )
        until_s = np.where(is_last & ~is_brief, table["until_s"][numbers], at_s + ends_s)
        return {
            "label": np.array(list(map(_name, rows)), object),
            "at_s": at_s + starts_s,
            "until_s": until_s,
        }

    def _labelled_s(self, file: str, start_s: float, end_s: float) -> Seconds:
        seconds: Seconds = defaultdict(float)
        for row in self._by_file.get(file, ()):
            if (shared_s := min(end_s, row.end_s or 0) - max(start_s, row.start_s or 0)) > 0:
                seconds[_name(row)] += shared_s
        seconds[None] = end_s - start_s - sum(seconds.values())
        return seconds

    def _named(self, table: Columns) -> list[dict[str, Any]]:
        """Return each state or group with its commonest label, and the share of its time that has this label."""
        rows = _rows(table)
        for row in rows:
            seconds: Seconds = defaultdict(float)
            for segment in self.segments_of(row["label"]):
                for name, length_s in self._labelled_s(*segment).items():
                    seconds[name] += length_s
            row["named"] = named = _commonest(seconds)
            row["named_share"] = seconds[named] / sum(seconds.values()) if named else 0
        return rows


def _name(row: Entry) -> str:
    return row.label or f"level {row.level:g}"


def _commonest(seconds: Seconds) -> str | None:
    return max(filter(None, seconds), key=seconds.__getitem__, default=None)


def _rows(table: Columns, most: int | None = None) -> list[dict[str, Any]]:
    return [
        dict(zip(table, row, strict=True))
        for row in zip(*(x[:most].tolist() for x in table.values()), strict=True)
    ]


def _bars(
    at_s: NDArray[np.float64], until_s: NDArray[np.float64], from_s: float, to_s: float
) -> list[list[float]]:
    """Return each bar's start and end, in percent of the span. Bars that a screen could not separate are joined."""
    is_shown, scale = (until_s >= from_s) & (at_s < to_s), _STEPS / (to_s - from_s)
    firsts = np.clip((at_s[is_shown] - from_s) * scale, 0, _STEPS - 1).astype(int)
    stops = np.clip(np.round((until_s[is_shown] - from_s) * scale), firsts + 1, _STEPS).astype(int)
    depth = np.cumsum(np.bincount(firsts, minlength=_STEPS + 1) - np.bincount(stops, minlength=_STEPS + 1))
    return (np.flatnonzero(np.diff(depth > 0, prepend=False)) * 100 / _STEPS).round(2).reshape(-1, 2).tolist()

"""What the plant has recorded of a mill: a historian's tags and crash stops, with what the user says of them."""

import os
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict

from millwatch.errors import MillwatchError
from millwatch.recordings.clock.spans import Span, positive_span_s, span_s, span_text
from millwatch.recordings.clock.start import Clock
from millwatch.recordings.clock.zones import Zone, find_zone

if TYPE_CHECKING:
    from millwatch.model.training.historian.running import RunningTag
    from millwatch.recordings.historian.export import Series


class RecordOptions(TypedDict, total=False):
    """The keywords that go with `historian`, `tag` and `timezone`. `millwatch.train` describes them."""

    running: str | None
    crash_stops: Any
    historian_timezone: Zone
    date_order: str | None
    lag: Span | None
    max_gap: Span | None
    level_name: str | None
    level_unit: str | None


@dataclass(frozen=True)
class Records:
    clock: Clock
    """The time zone and the date order of the recordings."""
    zone: tzinfo | None = None
    """The time zone of the historian and of the crash stops."""
    series: "Series | None" = None
    running: "RunningTag | None" = None
    crash_stops: "Series | None" = None
    lag_s: float | None = None
    """How far the historian's clock is ahead of the recordings', where the user says."""
    longest_gap_s: float | None = None
    level_name: str | None = None
    level_unit: str | None = None
    files: tuple[Path, ...] = ()
    """The exports, which may lie among the recordings."""

    @classmethod
    def read(
        cls,
        historian: Any = None,
        tag: str | None = None,
        timezone: Zone = None,
        *,
        running: str | None = None,
        crash_stops: Any = None,
        historian_timezone: Zone = None,
        date_order: str | None = None,
        lag: Span | None = None,
        max_gap: Span | None = None,
        level_name: str | None = None,
        level_unit: str | None = None,
    ) -> Self:
        """The options are those of `train`. The exports are read now, so that a mistake shows before the long work."""
        clock = Clock.of(timezone, date_order)
        if isinstance(historian, list | tuple) and not historian:
            historian = None
        needs_export = {"--tag": tag, "--running": running, "--max-gap": max_gap}
        if crash_stops is None:
            needs_export |= {"--lag": lag, "--historian-timezone": historian_timezone}  # type: ignore[dict-item]
        for option, value in needs_export.items() if historian is None else ():
            if value is not None:
                raise MillwatchError(f"{option} needs a historian's export. Give that with --historian FILE.")
        if not 0 < len(level_name or "level") <= 200 or len(level_unit or "") > 50:
            raise MillwatchError("A level's name may have 200 characters at most, and its unit 50.")
        series, runs, stops = None, None, None
        if historian is not None or crash_stops is not None:
            series, runs, stops = _read(historian, tag, running, crash_stops, clock.date_order)
        exports = [*(historian if isinstance(historian, list | tuple) else [historian]), crash_stops]
        return cls(
            clock,
            find_zone(historian_timezone) or clock.zone,
            series,
            runs,
            stops,
            None if lag is None else span_s("--lag", lag),
            None if max_gap is None else positive_span_s("--max-gap", max_gap),
            level_name,
            level_unit,
            tuple(Path(each) for each in exports if isinstance(each, str | os.PathLike)),
        )

    @property
    def main(self) -> "Series | None":
        """What gives the windows their values, if anything does."""
        return self.series or self.crash_stops

    @property
    def states(self) -> tuple[str, ...]:
        """The labels that the tag can give."""
        return (self.series and self.series.values.states) or ()

    @property
    def clock_options(self) -> str:
        """The options with which the user said that the two clocks differ. It is empty if there are none."""
        options = []
        if self.zone != self.clock.zone:
            options += [f"--timezone {self.clock.zone}"] * bool(self.clock.zone)
            options += [f"--historian-timezone {self.zone}"]
        if self.lag_s:
            options.append(f"--lag {span_text(self.lag_s, '')}")
        return " ".join(options)

    @property
    def has_levels(self) -> bool:
        return self.main is not None and not self.states


def _read(
    historian: Any, tag: str | None, running: str | None, crash_stops: Any, order: str | None
) -> "tuple[Series | None, RunningTag | None, Series | None]":
    from millwatch.model.training.historian.crash_stops import read_crash_stops
    from millwatch.model.training.historian.running import RunningTag
    from millwatch.recordings.historian.export import Export

    stops = None if crash_stops is None else read_crash_stops(crash_stops, order)
    if historian is None:
        return None, None, stops
    export = Export.read(historian, order)
    series = export.series(tag)
    if stops and series.values.states:
        raise MillwatchError(
            f"Crash stops correct a level, but {series.name} holds states. Name a tag of numbers."
        )
    return series, None if running is None else RunningTag.in_export(export, running), stops

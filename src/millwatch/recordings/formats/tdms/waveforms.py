"""What the properties of a TDMS channel state about its time axis, from segment to segment."""

import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from nptdms.timestamp import TdmsTimestamp

from millwatch.errors import MillwatchError
from millwatch.recordings.columns.vocabulary import TIME_WORD, seconds_in, words
from millwatch.recordings.formats.tdms.segments import Statements
from millwatch.recordings.table import CLOCK_DOUBT_S, Rate, Start

# A converter's crystal and the computer's clock drift apart by less than this share.
_DRIFT = 2e-4
_SET_CLOCK_S = (2.1e9, 7e9)
_COUNTED = ("", "sample", "samples", "index")


@dataclass(frozen=True)
class EvenPart:
    """A run of evenly spaced samples that begins at `row`. `step_s` is their spacing, if the file states it."""

    row: int
    step_s: float | None
    stamp: datetime | None
    offset_s: float

    @property
    def rates(self) -> tuple[Rate, ...]:
        return Rate.of_step(self.step_s or 0, "'wf_increment' in the file")

    @property
    def start(self) -> Start | None:
        if self.stamp is None:
            return None
        start = Start.at(self.stamp, "'wf_start_time' in the file", CLOCK_DOUBT_S)
        return start.later(self.offset_s)


def even_parts(statements: Statements, n_rows: int) -> list[EvenPart]:
    """Split a channel at its gaps and changes of rate. A start time that is repeated unchanged does not mark a gap."""
    properties: dict[str, Any] = {}
    found, last = [EvenPart(0, None, None, 0.0)], None
    for row, stated in statements:
        changed = [
            name
            for name, value in stated.items()
            if name not in properties or _differ(properties[name], value)
        ]
        if row and any(
            name in properties and name.startswith(("NI_Scale[", "unit_string")) for name in changed
        ):
            raise MillwatchError(f"its scale or unit changes after sample {row}. Save each part as a file.")
        properties |= stated
        if not any(name.startswith("wf_") for name in changed):
            continue
        now = _stated(properties, row)
        if row == 0 or last is None or (last.step_s is None and now.step_s):
            found[-1] = replace(
                now, row=found[-1].row
            )  # Late properties also describe the samples before them.
        elif row < n_rows and not _follows_on(found[-1], last, now):
            found.append(now)
        last = now
    return found


def _differ(old: Any, new: Any) -> bool:
    return bool(old != new and (old == old or new == new))


def _stated(properties: dict[str, Any], row: int) -> EvenPart:
    unit = str(properties.get("wf_xunit_string") or "").strip()
    size = seconds_in(unit)
    if not size and unit.lower() not in _COUNTED and not TIME_WORD.search(words(unit)):
        raise MillwatchError(f"its axis is in '{unit}', not in time. Export the waveform against time.")
    step, offset = (
        _number(properties.get(name)) * (size or 1) for name in ("wf_increment", "wf_start_offset")
    )
    # LabVIEW's defaults are a step of 1 and the year 1904, from which a relative time then counts.
    step_s = step if step > 0 and step != 1 and unit.lower() not in _COUNTED[1:] else None
    stamp = properties.get("wf_start_time")
    if not isinstance(stamp, TdmsTimestamp):
        return EvenPart(row, step_s, None, offset)
    seconds = stamp.seconds + stamp.second_fractions / 2**64
    if not _SET_CLOCK_S[0] < seconds < _SET_CLOCK_S[1]:
        return EvenPart(row, step_s, None, offset + seconds)
    return EvenPart(row, step_s, stamp.as_datetime64("us").item().replace(tzinfo=UTC), offset)


def _number(value: Any) -> float:
    try:
        number = float(str(value).replace(",", "."))
    except ValueError:
        return 0.0
    return number if math.isfinite(number) else 0.0


def _follows_on(first: EvenPart, last: EvenPart, now: EvenPart) -> bool:
    """Whether `now` continues the part without a gap. It is compared with the part's first segment, since short gaps
    add up and a clock's jitter does not.
    """
    if first.step_s and now.step_s and not math.isclose(first.step_s, now.step_s, rel_tol=1e-4):
        return False
    if not first.step_s or (now.stamp, now.offset_s) == (last.stamp, last.offset_s):
        return True
    elapsed_s, doubt_s = now.offset_s - first.offset_s, 0.75 * first.step_s
    due_s = (now.row - first.row) * first.step_s
    if now.stamp is not None and first.stamp is not None and now.stamp != first.stamp:
        elapsed_s += (now.stamp - first.stamp).total_seconds()
        doubt_s += CLOCK_DOUBT_S + _DRIFT * due_s
    return abs(elapsed_s - due_s) <= doubt_s

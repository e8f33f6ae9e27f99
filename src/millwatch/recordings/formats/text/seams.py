"""Whether the parts of a table whose header repeats, as LabVIEW's segments do, follow on without a gap."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from millwatch.errors import MillwatchError
from millwatch.recordings.clock.zones import DAY_S
from millwatch.recordings.columns.header_facts import agreed, rates_in_line
from millwatch.recordings.formats.text.dialect import CLOCK, NUMBER, Dialect
from millwatch.recordings.table import CLOCK_DOUBT_S, Rate

_START = re.compile(
    r"""\W*(?P<key>(?P<offset>[xt]0)|(?:start|trigger)[ _]?time|start|(?:date[ /]?)?time(?:[ _]?stamp)?|date)"""
    r"""[\s:=,;|"]+(?P<value>.*)""",
    re.I,
)
# LabVIEW prints a step to the microsecond.
_STEP_SLACK_S = 5e-7


@dataclass(frozen=True)
class Section:
    """A part that begins at `row`. `starts` maps each key in its header to a start time and its uncertainty, in
    seconds.
    """

    row: int
    rate: Rate | None
    starts: dict[str, tuple[float, float]]

    @classmethod
    def under(cls, header: Sequence[str], row: int, dialect: Dialect) -> "Section":
        starts = {}
        for match in filter(None, map(_START.match, header)):
            cell = (dialect.split(match["value"].replace('"', "")) or [""])[0]
            kind = dialect.kind(cell)
            if kind == CLOCK:
                doubt = CLOCK_DOUBT_S if re.search(r":\d\d[.,]\d\d", cell) else 1.0
                starts[match["key"]] = dialect.value(cell, kind), doubt
            elif kind == NUMBER and match["offset"]:
                starts[match["key"]] = dialect.value(cell, kind), 0.0
        rates = [rate for line in header for rate in rates_in_line(line, dialect.separator, dialect.decimal)]
        return cls(row, agreed(rates), starts)


def check_seam(before: Section, after: Section, line: int) -> None:
    """Refuse a part that does not begin where the last one ended. A start time that never changes is ignored."""
    rate = before.rate or after.rate
    remedy = "Save each unbroken segment as a file."
    if before.rate and after.rate and not math.isclose(before.rate.hz, after.rate.hz, rel_tol=1e-3):
        raise MillwatchError(
            f"its rate changes from {before.rate.hz:g} Hz to {after.rate.hz:g} Hz at line {line}. {remedy}"
        )
    n_rows = after.row - before.row
    for key in sorted(before.starts.keys() & after.starts.keys()):
        (first, doubt), (second, _) = before.starts[key], after.starts[key]
        if first == second:
            continue
        if not rate:
            raise MillwatchError(
                f"the part at line {line} has a start of its own, and no rate is stated that would show "
                f"whether it follows on without a gap. {remedy}"
            )
        gap = (second - first - n_rows / rate.hz + DAY_S / 2) % DAY_S - DAY_S / 2
        if abs(gap) > doubt + 0.75 / rate.hz + n_rows * _STEP_SLACK_S * rate.from_step:
            raise MillwatchError(
                f"by its '{key}', the part at line {line} begins {abs(gap):.4g} s "
                f"{'after' if gap > 0 else 'before'} the last one ends, so the samples are not evenly spaced. "
                + remedy
            )

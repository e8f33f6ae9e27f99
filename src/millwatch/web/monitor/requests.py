"""What the monitor's API accepts in addresses and bodies."""

import time
from typing import Annotated

from pydantic import AwareDatetime, BeforeValidator, Field

from millwatch.errors import MillwatchError
from millwatch.monitor.journal.queries import LARGEST_ID, Selection
from millwatch.web.requests import Asked, Label, Text

_LAST_TIME = 7_258_118_400
Id = Annotated[int, Field(ge=0, le=LARGEST_ID)]


def _split(text: str) -> list[str]:
    return text.split(",")


class Query(Asked):
    machine: str | None = None
    before: Id = LARGEST_ID
    limit: int = Field(100, ge=1, le=1000)
    alarm: str | None = None
    change: str | None = None
    labelled: bool | None = None
    search: Text = None
    ids: Annotated[tuple[Id, ...], BeforeValidator(_split), Field(max_length=1000)] | None = None
    span_s: float | None = Field(None, ge=1, le=366 * 86_400)
    points: int = Field(300, ge=1, le=2000)
    channel: int = 1
    start: AwareDatetime | None = None
    end: AwareDatetime | None = None

    def period(self) -> tuple[float, float]:
        """Return the start and end from any two of `start`, `end` and `span_s`. The default is the last ten minutes."""
        if self.start and self.end and self.span_s:
            raise MillwatchError("Give two of start, end and span_s, not all three.")
        end = self.end.timestamp() if self.end else time.time()
        start = self.start.timestamp() if self.start else end - (self.span_s or 600)
        end = start + self.span_s if self.span_s else end
        if not (start >= 0 and start + 1e-3 <= end <= _LAST_TIME):
            raise MillwatchError("start must lie before end, and both between 1970 and 2200.")
        return start, end

    def selection(self) -> Selection:
        return Selection(self.machine, self.alarm, self.change, self.labelled, self.search, self.ids)


class Action(Asked):
    operator: Text = None
    note: Text = None


class Shelving(Action):
    duration_s: float


class Relabelling(Asked):
    label: Label = None
    level: float | None = None
    start_s: float | None = None
    end_s: float | None = None
    operator: Text = None
    revision: int | None = None

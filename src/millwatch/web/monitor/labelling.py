"""Giving an event its true label."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException

from millwatch.errors import MillwatchError
from millwatch.model.labels import FALSE_ALARM, Role, find_label, spelt_role
from millwatch.model.readings import UNFAMILIAR
from millwatch.monitor.journal import queries
from millwatch.monitor.journal.statements import Statement
from millwatch.web.monitor.requests import Relabelling

Facts = dict[str, Any]
"""The facts of a machine's model, as `model_facts` gives them. They are empty if no model is known."""

# If no end is given, the label reaches as far as the event has got. A trigger in the journal extends it as the event
# grows.
_LABEL = """
UPDATE events SET new_label = :label, new_level = :level, new_start_s = :start_s,
    new_end_s = min(coalesce(:end_s, end_s), clip_s), operator = :operator, labelled_at = :now, revision = revision + 1
WHERE id = :id AND revision = coalesce(:revision, revision)
"""


class Labeller:
    """Checks and saves labels. `write` commits a statement to the journal in `folder`, and says whether it could."""

    def __init__(
        self, folder: Path, facts_of: Callable[[str], Facts], write: Callable[[Statement], bool]
    ) -> None:
        self._folder, self._facts_of, self._write = folder, facts_of, write
        self._lock = threading.Lock()

    def labels(self, machine: str) -> list[str]:
        return queries.labels_for(self._folder, machine, self._facts_of(machine).get("labels", ()))

    def relabel(self, event_id: int, asked: Relabelling) -> dict[str, Any]:
        with self._lock:
            event = stored_event(self._folder, event_id)
            if asked.revision not in (None, event["revision"]):
                raise HTTPException(
                    409, f"{event['operator'] or 'Someone'} has changed this label since you opened it."
                )
            facts = self._facts_of(event["machine"])
            values = asked.model_dump() | {
                "id": event_id,
                "now": time.time(),
                "start_s": _checked_start(event, asked, facts.get("window_s", 0)),
                "label": asked.label and self._spelt(asked.label, event["machine"], facts),
            }
            if not self._write((_LABEL, values)):
                raise HTTPException(
                    503, "The journal cannot be written just now. The label will be saved as soon as it can."
                )
            return stored_event(self._folder, event_id)

    def _spelt(self, label: str, machine: str, facts: Facts) -> str:
        """Return the label as the model or an earlier event spells it.

        In a mill, a false alarm means the normal load.
        """
        is_false_alarm = spelt_role(label) == Role.NUISANCE
        if is_false_alarm and facts.get("normal_label"):
            has_loads = {spelt_role(each) for each in facts.get("labels", ())} & {
                Role.UNDERLOAD,
                Role.OVERLOAD,
            }
            return str(facts["normal_label"]) if has_loads else FALSE_ALARM
        if is_false_alarm or label.casefold() == UNFAMILIAR:
            raise MillwatchError(
                f"A model cannot learn anything from the label {label!r}. Say what the machine was really "
                "doing."
            )
        return find_label(label, self.labels(machine)) or label


def stored_event(folder: Path, event_id: int) -> dict[str, Any]:
    if (event := queries.event(folder, min(event_id, queries.LARGEST_ID))) is None:
        raise HTTPException(404, "There is no such event.")
    return event


def _checked_start(event: dict[str, Any], asked: Relabelling, window_s: float) -> float:
    """Check that a model can learn from the labelled segment, and return its start in seconds."""
    if not event["clip_bytes"]:
        raise MillwatchError("This event has no clip to train on.")
    start_s = event["start_s"] if asked.start_s is None else asked.start_s
    end_s = min(event["end_s"], event["clip_s"]) if asked.end_s is None else asked.end_s
    if not 0 <= start_s < end_s <= event["clip_s"] + 0.01:
        raise MillwatchError(f"The frame must lie within the clip, from 0 to {event['clip_s']:.2f} s.")
    if end_s - start_s < window_s - 1e-5:
        raise MillwatchError(f"The frame must last at least one window, {window_s:.3g} s.")
    return start_s

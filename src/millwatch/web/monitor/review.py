"""The routes for reviewing a state folder's trends, alarm history and events, while no machine is watched."""

import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from millwatch.errors import MillwatchError
from millwatch.model.labels import Role, spelt_role
from millwatch.monitor.journal import database, queries
from millwatch.monitor.journal.lock import claim
from millwatch.monitor.journal.schema import FORMAT_VERSION
from millwatch.monitor.journal.statements import Statement
from millwatch.monitor.journal.trends import Severity, trends
from millwatch.monitor.records import plain, stamp
from millwatch.web.application import application
from millwatch.web.monitor.journal import journal_routes
from millwatch.web.monitor.labelling import Facts

_WORSENING = (Role.UNDERLOAD, Role.OVERLOAD, Role.FOREIGN)


def review_application(folder: Path) -> Starlette:
    """Return the page for a state folder. It writes only labels, and a monitor may run on the folder meanwhile."""
    _upgrade(folder)
    site = _Review(folder)
    return application("monitor", [Route("/api/status", site.status), *journal_routes(site)])


def _upgrade(folder: Path) -> None:
    """Upgrade the journal as the monitor does, unless an older monitor is running on it."""
    with database.reading(folder) as connection:
        if database.format_of(connection, folder) == FORMAT_VERSION:
            return
    lock = claim(folder)
    try:
        database.open_for_writing(folder).close()
    except sqlite3.Error as error:
        raise MillwatchError(
            f"{folder}: the journal cannot be upgraded to this release's format ({error}). Check its "
            "permissions and the free space on the disk."
        ) from None
    finally:
        if lock:
            lock.close()


class _Review:
    """The machines of a journal. They and their time ranges are read once, at the start."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._machines, models = queries.machines(folder), queries.models(folder)
        self._facts = {name: models.get(name) or self._guessed_facts(name) for name in self._machines}

    def severities(self) -> dict[str, Severity]:
        return {name: partial(_rank, facts["scale"]["alarmed"]) for name, facts in self._facts.items()}

    def facts_of(self, machine: str) -> Facts:
        return self._facts.get(machine, {})

    def write(self, statement: Statement) -> bool:
        try:
            with closing(database.open_for_writing(self.folder)) as connection, connection:
                connection.execute(*statement)
        except sqlite3.Error as error:
            raise MillwatchError(f"The journal cannot be written ({error}).") from None
        return True

    def status(self, request: Request) -> Response:
        machines = [
            {"machine": name, "first_time": stamp(known.first), "time": stamp(known.last)}
            | {"scale": self._facts[name]["scale"], "window_s": self._facts[name]["window_s"]}
            for name, known in self._machines.items()
        ]
        name = plain(self.folder.resolve().name)
        end = stamp(max((known.last or 0 for known in self._machines.values()), default=0) + 1)
        values = {
            "plant": name,
            "review": name,
            "time": end,
            "machines": machines,
            "alarms": [],
            "problems": {},
        }
        return JSONResponse(values)

    def _guessed_facts(self, machine: str) -> Facts:
        """Estimate a model's facts from the states and readings, since a journal of format 1 has no notes on models."""
        known = self._machines[machine]
        span = (known.first or 0, (known.last or 0) + 1)
        points = trends(self.folder, {machine: str}, *span, 1)[machine]
        values = [point[end] for point in points for end in ("low", "high") if point[end] is not None] or [
            0,
            1,
        ]
        margin, has_levels = (max(values) - min(values)) / 5 or 1, known.quantity == "level"
        roles = {state: spelt_role(state) for state in known.states}
        normal = [state for state, role in roles.items() if role == Role.NORMAL and not has_levels]
        scale: dict[str, Any] = {"quantity": known.quantity, "name": known.quantity, "unit": ""}
        scale |= {
            "low": min(values) - margin,
            "high": max(values) + margin,
            "normal_low": None,
            "normal_high": None,
        }
        scale["alarmed"] = [state for role in _WORSENING for state in roles if roles[state] == role]
        return {
            "labels": known.states,
            "roles": roles,
            "normal_label": next(iter(normal), None),
            "has_levels": has_levels,
            "window_s": known.window_s,
            "scale": scale,
        }


def _rank(alarmed: list[str], state: str) -> int:
    return alarmed.index(state) if state in alarmed else -1

"""The routes of a running monitor."""

import asyncio
import time
from dataclasses import asdict
from typing import Any

from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from millwatch.monitor.analysis.loop import Monitor
from millwatch.monitor.analysis.machine import Machine
from millwatch.monitor.journal.statements import Statement
from millwatch.monitor.journal.trends import Severity
from millwatch.monitor.outputs.metrics import Metrics
from millwatch.monitor.outputs.model_notes import model_facts, scale_json
from millwatch.monitor.records import plain, stamp
from millwatch.monitor.status import Status
from millwatch.web import media
from millwatch.web.application import application
from millwatch.web.monitor.journal import journal_routes, no_machine
from millwatch.web.monitor.labelling import Facts
from millwatch.web.monitor.requests import Action, Query, Shelving
from millwatch.web.requests import body_of, query_of

_COMMAND_S = 10.0


def live_application(monitor: Monitor) -> Starlette:
    site = _Live(monitor)
    routes = [
        Route("/metrics", site.metrics),
        Route("/api/status", site.status),
        Route("/api/machines/{machine}", site.machine),
        Route("/api/machines/{machine}/scalogram", site.live_scalogram),
        Route("/api/machines/{machine}/alarms/{alarm}/{action}", site.act, methods=["POST"]),
    ]
    return application("monitor", routes + journal_routes(site))


def _summary(status: Status) -> dict[str, Any]:
    extra = {
        "trend": plain(status.answer.trend),
        "scale": scale_json(status.plan),
        "simulated": status.is_simulated,
    }
    return status.to_json() | extra | {"window_s": status.plan.model.window_s}


class _Live:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor, self._board, self.folder = monitor, monitor.board, monitor.journal.folder

    def severities(self) -> dict[str, Severity]:
        return {status.machine: status.plan.severity for status in self._board.statuses()}

    def facts_of(self, machine: str) -> Facts:
        status = self._board.posted.get(machine)
        return model_facts(self._monitor.machines[machine].settings.model, status.plan) if status else {}

    def write(self, statement: Statement) -> bool:
        return self._monitor.journal.execute([statement], wait=True)

    def metrics(self, request: Request) -> Response:
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(Metrics(self._board)), media_type=media_type)

    async def status(self, request: Request) -> Response:
        board, statuses = self._board, self._board.statuses()
        alarms = [s.alarm_json(name) for s in statuses for name, a in s.alarms.items() if a.state != "normal"]
        return JSONResponse(
            {
                "plant": board.name,
                "time": stamp(time.time()),
                "heartbeat": board.heartbeat,
                "problems": board.present_problems(),
                "dropped": dict(board.dropped),
                "machines": [_summary(status) for status in statuses],
                "alarms": alarms,
            }
        )

    async def machine(self, request: Request) -> Response:
        status = self._status(request.path_params["machine"])
        details = {
            "source": status.source,
            "states": status.states,
            "sensors": [
                {key: plain(value) for key, value in asdict(s).items()} for s in status.answer.sensors
            ],
            "alarms": [
                status.alarm_json(name) | {"quality": status.alarm_quality(name)} for name in status.alarms
            ],
            "polar": status.charge.polar(),
            "model": self.facts_of(status.machine),
        }
        return JSONResponse(_summary(status) | details)

    def live_scalogram(self, request: Request) -> Response:
        status, number = self._status(request.path_params["machine"]), query_of(request, Query).channel
        if status.answer.window is None:
            return JSONResponse(None)
        samples = media.channel_of(status.answer.window, number)
        # A scale fixed by the training data lets the picture fade as the machine gets quieter.
        top_db = status.answer.sensors[number - 1].trained_high_db + 6
        return JSONResponse(media.picture(samples, status.plan.model.rate_hz, top_db))

    async def act(self, request: Request) -> Response:
        machine, name, action = (request.path_params[key] for key in ("machine", "alarm", "action"))
        if name not in self._status(machine).alarms:
            raise HTTPException(404, f"{machine} has no alarm {name!r}.")
        if action not in ("acknowledge", "shelve", "unshelve"):
            raise HTTPException(404, f"Choose acknowledge, shelve or unshelve, not {action!r}.")
        asked = await body_of(request, Shelving if action == "shelve" else Action)

        def apply(target: Machine) -> None:
            getattr(target.panel, action)(name, **asked.model_dump())

        try:
            await asyncio.wait_for(asyncio.wrap_future(self._monitor.command(machine, apply)), _COMMAND_S)
        except TimeoutError:
            raise HTTPException(503, "The monitor's analysis did not answer in time. Try again.") from None
        return JSONResponse(self._status(machine).alarm_json(name))

    def _status(self, machine: str) -> Status:
        if machine not in self._board.posted:
            raise no_machine(machine)
        return self._board.posted[machine].now()

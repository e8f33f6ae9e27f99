"""The routes that need only the journal, and so serve a running monitor and a review alike."""

import io
import time
import zipfile
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import soundfile
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from millwatch.monitor.journal import export, queries
from millwatch.monitor.journal.database import clip_path
from millwatch.monitor.journal.statements import Statement
from millwatch.monitor.journal.trends import Severity, trends
from millwatch.web import media
from millwatch.web.monitor.labelling import Facts, Labeller, stored_event
from millwatch.web.monitor.requests import Query, Relabelling
from millwatch.web.requests import body_of, query_of


class Site(Protocol):
    """What these routes need beside the journal."""

    folder: Path

    def severities(self) -> Mapping[str, Severity]:
        """Return, for every machine on the page, the key that sorts its states from best to worst."""

    def facts_of(self, machine: str) -> Facts: ...

    def write(self, statement: Statement) -> bool: ...


def journal_routes(site: Site) -> list[Route]:
    api = _Api(site)
    return [
        Route("/api/trends", api.trends),
        Route("/api/models", api.models),
        Route("/api/alarms/history", api.history),
        Route("/api/alarms/{id:int}/event", api.event_of_alarm),
        Route("/api/{table}/counts", api.counts),
        Route("/api/machines/{machine}/labels", api.labels),
        Route("/api/events", api.events),
        Route("/api/events/{id:int}", api.event),
        Route("/api/events/{id:int}/label", api.relabel, methods=["POST"]),
        Route("/api/events/{id:int}/{part}", api.clip),
        Route("/api/export/training.zip", api.training),
        Route("/api/export/{table}.csv", api.table),
    ]


def no_machine(machine: str) -> HTTPException:
    return HTTPException(404, f"There is no machine {machine!r}.")


class _Api:
    """Plain methods run on a pool of threads, so a long query holds up no other request."""

    def __init__(self, site: Site) -> None:
        self._site, self._folder = site, site.folder
        self._labeller = Labeller(site.folder, site.facts_of, site.write)

    def trends(self, request: Request) -> Response:
        query, machines = query_of(request, Query), self._site.severities()
        if query.machine:
            machines = {query.machine: machines[self._known(query.machine)]}
        return JSONResponse(trends(self._folder, machines, *query.period(), query.points))

    def models(self, request: Request) -> Response:
        noted = queries.models(self._folder)
        return JSONResponse(
            {name: noted.get(name, {}) | self._site.facts_of(name) for name in self._site.severities()}
        )

    def history(self, request: Request) -> Response:
        query = query_of(request, Query)
        return JSONResponse(queries.alarm_history(self._folder, query.selection(), query.before, query.limit))

    def events(self, request: Request) -> Response:
        query = query_of(request, Query)
        return JSONResponse(queries.events(self._folder, query.selection(), query.before, query.limit))

    def counts(self, request: Request) -> Response:
        table, query = request.path_params["table"], query_of(request, Query)
        if table not in ("alarms", "events"):
            raise HTTPException(404)
        return JSONResponse(queries.counts(self._folder, table, query.selection(), query.before))

    def event(self, request: Request) -> Response:
        return JSONResponse(self._event(request))

    def event_of_alarm(self, request: Request) -> Response:
        event = queries.event_of_alarm(self._folder, min(request.path_params["id"], queries.LARGEST_ID))
        if event is None:
            raise HTTPException(404, "This alarm has no event.")
        return JSONResponse(event)

    def labels(self, request: Request) -> Response:
        return JSONResponse(self._labeller.labels(self._known(request.path_params["machine"])))

    def clip(self, request: Request) -> Response:
        part, path = request.path_params["part"], clip_path(self._folder, self._event(request)["id"])
        if part not in ("clip.wav", "sound.wav", "scalogram"):
            raise HTTPException(404)
        try:
            content = path.read_bytes()
        except OSError:
            raise HTTPException(404, "This event has no clip.") from None
        if part == "clip.wav":
            return Response(content, media_type="audio/wav")
        frames, rate_hz = soundfile.read(io.BytesIO(content), always_2d=True)
        samples = media.channel_of(frames.T, query_of(request, Query).channel)
        if part == "sound.wav":
            return Response(media.sound(samples, rate_hz), media_type="audio/wav")
        return JSONResponse(media.picture(samples, rate_hz))

    async def relabel(self, request: Request) -> Response:
        asked = await body_of(request, Relabelling)
        return JSONResponse(await run_in_threadpool(self._labeller.relabel, request.path_params["id"], asked))

    def table(self, request: Request) -> Response:
        table, query = request.path_params["table"], query_of(request, Query)
        if table not in export.TABLES:
            raise HTTPException(404, f"The tables are: {', '.join(export.TABLES)}.")
        since = time.time() - query.span_s if query.span_s else 0
        parts = export.table_csv(self._folder, table, query.machine, since)
        return StreamingResponse(chain([next(parts)], parts), media_type="text/csv")

    def training(self, request: Request) -> Response:
        files = export.training_files(self._folder, query_of(request, Query).machine)
        if (first := next(files, None)) is None:
            raise HTTPException(404, "No event has been labelled yet. Label some under Events first.")
        return StreamingResponse(_zipped(chain([first], files)), media_type="application/zip")

    def _known(self, machine: str) -> str:
        if machine not in self._site.severities():
            raise no_machine(machine)
        return machine

    def _event(self, request: Request) -> dict[str, Any]:
        return stored_event(self._folder, request.path_params["id"])


class _Sink(io.RawIOBase):
    """A file that cannot seek, which makes zipfile write the archive as a stream."""

    def __init__(self) -> None:
        self.parts: list[bytes] = []

    def write(self, data: Any) -> int:
        self.parts.append(bytes(data))
        return len(data)


def _zipped(files: Iterator[tuple[str, bytes]]) -> Iterator[bytes]:
    sink = _Sink()
    with zipfile.ZipFile(sink, "w") as archive:
        for name, content in files:
            archive.writestr(name, content)
            yield b"".join(sink.parts)
            sink.parts.clear()
    yield b"".join(sink.parts)

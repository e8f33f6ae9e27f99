"""Each route checks a request, and hands it to the `Bench`."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from millwatch.errors import MillwatchError
from millwatch.model.labels import spelt_role
from millwatch.web.application import application
from millwatch.web.requests import Asked, body_of, query_of
from millwatch.web.workbench import requests as asked
from millwatch.web.workbench import uploads
from millwatch.wording import clock
from millwatch.workbench.bench import Bench
from millwatch.workbench.page_wording import for_the_page
from millwatch.workbench.settings import Settings

T = TypeVar("T", bound=Asked)

_DOWNLOADS = re.compile(r"labels\.csv|found\.html|plant\.toml|attempts/\d+/(model\.mw|report\.html)")


def workbench_application(bench: Bench) -> Starlette:
    site, jobs = _Site(bench), bench.jobs
    return application(
        "workbench",
        [
            _get(
                "state", asked.Nothing, lambda _: bench.described() | {"max_upload_bytes": uploads.MAX_BYTES}
            ),
            _get("labelled", asked.Nothing, site.labelled),
            _get("found", asked.Nothing, lambda _: bench.view().summary),
            _get("timeline", asked.Span, lambda q: bench.view().timeline(q.channel - 1, q.from_s, q.to_s)),
            _get("events", asked.Named, lambda q: bench.view().events(q.name)),
            _get("place", asked.Point, lambda q: bench.view().place_of(q.at_s)),
            _get("picture", asked.Excerpt, site.picture),
            _get("sound", asked.Excerpt, site.sound),
            _get("role", asked.Named, lambda q: {"role": spelt_role(q.name)}),
            _get("tags", asked.Named, lambda q: bench.tags_of(q.name, Settings.of(bench.folder).date_order)),
            _get("download", asked.Named, site.download),
            Route("/api/upload", site.upload, methods=["POST"]),
            _post("settings", asked.Changes, lambda body: bench.settle(body.changes)),
            _post("read", asked.Nothing, lambda _: jobs.start("read")),
            _post("demo", asked.Demo, lambda body: jobs.start("demo", machine=body.machine)),
            _post("train", asked.Nothing, lambda _: jobs.start("train")),
            _post(
                "recalibrate", asked.CrashStop, lambda body: jobs.start("recalibrate", **body.model_dump())
            ),
            _post("cancel", asked.Nothing, lambda _: jobs.cancel()),
            _post("label", asked.Labelled, site.label),
            _post("undo", asked.Undoing, lambda body: bench.labelling.undo(body.number)),
            _post("monitor", asked.Watching, lambda body: bench.monitoring.start(**body.model_dump())),
            _post("stop", asked.Nothing, lambda _: bench.monitoring.stop()),
        ],
        for_the_page,
    )


def _get(name: str, query_type: type[T], answer: Callable[[T], Any]) -> Route:
    def endpoint(request: Request) -> Response:
        result = answer(query_of(request, query_type))
        return result if isinstance(result, Response) else JSONResponse(result)

    return Route(f"/api/{name}", endpoint)


def _post(name: str, body_type: type[T], act: Callable[[T], None]) -> Route:
    async def endpoint(request: Request) -> Response:
        await run_in_threadpool(act, await body_of(request, body_type))
        return JSONResponse({})

    return Route(f"/api/{name}", endpoint, methods=["POST"])


class _Site:
    def __init__(self, bench: Bench) -> None:
        self._bench, self._folder = bench, bench.folder

    async def upload(self, request: Request) -> Response:
        query = query_of(request, asked.Upload)
        name = await uploads.receive(request, self._folder, query.name, is_export=query.is_export)
        return JSONResponse({"name": name})

    def labelled(self, query: asked.Nothing) -> dict[str, int]:
        from millwatch.workbench.operator_labels import count_labelled

        return {"n_events": count_labelled(self._folder)}

    def download(self, query: asked.Named) -> Response:
        if not (_DOWNLOADS.fullmatch(query.name) and (path := self._folder.own(query.name)).is_file()):
            raise HTTPException(404, "There is no such file yet.")
        return FileResponse(path, media_type="application/octet-stream", filename=path.name)

    def label(self, body: asked.Labelled) -> None:
        from millwatch.workbench.labelling import Step

        view, what = self._bench.view(body.version), body.name
        if body.kind == "segment":
            start_s, end_s = max(body.from_s, 0), min(body.to_s, view.recording(body.name)["end_s"])
            if end_s - start_s < view.found.window_s - 1e-3:
                raise MillwatchError(
                    f"The framed part must last at least {view.found.window_s:g} s. Widen the frame."
                )
            segments, what = (
                [(body.name, round(start_s, 3), round(end_s, 3))],
                f"{body.name} at {clock(start_s)}",
            )
        elif body.kind == "span":
            segments = view.segments_within(body.from_s, body.to_s)
        else:
            segments = [each for name in body.names or [body.name] for each in view.segments_of(name)]
        self._bench.labelling.add(Step(body.kind, what, segments, body.label, body.level, body.role))

    def picture(self, query: asked.Excerpt) -> dict[str, Any]:
        from millwatch.web import media

        recording, start_s, samples, rate_hz = self._excerpt(query)
        place = {"start_s": start_s, "file_s": recording["end_s"], "at_s": recording["at_s"] + start_s}
        return media.picture(samples, rate_hz) | place

    def sound(self, query: asked.Excerpt) -> Response:
        from millwatch.web import media

        return Response(media.sound(*self._excerpt(query)[2:]), media_type="audio/wav")

    def _excerpt(self, query: asked.Excerpt) -> tuple[dict[str, Any], float, Any, float]:
        """Return the recording, and the start, samples and rate of an excerpt, moved to lie within the file."""
        import numpy as np

        from millwatch.recordings.source import Entry, Source
        from millwatch.web import media

        recording = self._bench.view().recording(query.file)
        start_s = max(0, min(query.start_s, recording["end_s"] - query.length_s))
        entry = Entry(
            query.file, self._folder.path(query.file), start_s=start_s, end_s=start_s + query.length_s
        )
        source = Source.open(entry, **Settings.of(self._folder).reading)
        if not (blocks := [media.channel_of(block, query.channel).copy() for block in source.blocks]):
            raise MillwatchError(
                f"{query.file}: this file has changed. Under Recordings, read the folder again."
            )
        return recording, start_s, np.concatenate(blocks), source.rate_hz

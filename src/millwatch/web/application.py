"""What every page's server needs beside its own routes: the static files, and errors as JSON."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from millwatch.errors import MillwatchError

_STATIC = Path(__file__).parent / "static"
# Windows takes these from its registry, where .js is often text/plain.
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def application(page: str, routes: Sequence[Route], reword: Callable[[str], str] = str) -> Starlette:
    """Return an application that serves `routes`, the static files, and `static/PAGE/index.html` at `/`.

    A `MillwatchError` becomes an answer with status 400, whose message is passed through `reword`.
    """
    files = {f"/static/{path.relative_to(_STATIC).as_posix()}": path for path in _STATIC.glob("*/*.*")}
    files["/"] = _STATIC / page / "index.html"
    return Starlette(
        routes=[*routes, *(Route(address, partial(_file, path)) for address, path in files.items())],
        exception_handlers=dict.fromkeys((HTTPException, MillwatchError), partial(_refusal, reword)),
    )


def _file(path: Path, request: Request) -> Response:
    return Response(path.read_bytes(), media_type=_TYPES.get(path.suffix))


def _refusal(reword: Callable[[str], str], request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    return JSONResponse({"error": reword(str(error))}, 400)

"""Checking each request's token, and refusing those that another web site makes through an operator's browser."""

import hmac
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from millwatch.monitor.config.settings import is_loopback

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob:; "
        "media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """Wraps an application in those checks. The static files need no token: they hold no data, and they ask for it."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app
        if refusal := self._refusal(scope):
            code, cause = refusal
            app = JSONResponse(
                {"error": cause}, code, {"WWW-Authenticate": "Bearer"} if code == 401 else None
            )
        await app(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        # Another site can point its own name at 127.0.0.1, but the browser then sends that name.
        if not self._token and not is_loopback(re.sub(r":\d+$", "", host).strip("[]")):
            return 403, "Without a token, this server answers only to localhost."
        if scope["method"] in ("GET", "HEAD") and re.fullmatch(r"/(static/\w+/[\w.-]+)?", scope["path"]):
            return None
        is_foreign = origin is not None and origin.partition("://")[2].casefold() != host.casefold()
        if is_foreign or headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            return 403, "Requests from other web sites are refused."
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if self._token and not (
            scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self._token.encode())
        ):
            return 401, "Send the token, as the header Authorization: Bearer TOKEN."
        # No form can send these types, and another site's script may do so only with our consent.
        kind = headers.get("content-type", "").partition(";")[0].strip().lower()
        if scope["method"] not in ("GET", "HEAD") and kind not in (
            "application/json",
            "application/octet-stream",
        ):
            return 415, "Send JSON, with the header Content-Type: application/json."
        return None

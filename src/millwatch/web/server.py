"""Serving the page, the API and the metrics."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from millwatch.errors import MillwatchError
from millwatch.monitor.config.settings import HttpSettings
from millwatch.monitor.outputs.certificates import own_certificate
from millwatch.monitor.outputs.output import Server
from millwatch.web.guard import Guard

_log = logging.getLogger("millwatch")


class WebServer(Server):
    def __init__(self, settings: HttpSettings, app: ASGIApp, state: Path = Path("millwatch-state")) -> None:
        """Serve `app`. If it needs a self-signed certificate, that is kept in the folder `state`."""
        super().__init__("The page", settings.host, settings.port)
        self._settings, self._app, self._state = settings, app, state

    @property
    def url(self) -> str:
        return f"{'https' if self._settings.is_encrypted else 'http'}://{self.address}/"

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        settings = self._settings
        certificate, key = settings.certificate, settings.private_key
        if settings.is_encrypted and not certificate:
            path = self._state / "https" / "certificate.pem"
            certificate, key = own_certificate(path, settings.host, settings.names)
        config = uvicorn.Config(
            Guard(self._app, settings.token.get_secret_value()),
            ssl_certfile=certificate,
            ssl_keyfile=key,
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        try:
            config.load()
        except OSError as error:
            raise MillwatchError(
                f"{certificate} and {key} cannot be used ({error.strerror}). "
                "They must be a certificate and its key, as PEM files."
            ) from None
        server = uvicorn.Server(config)
        serving = asyncio.create_task(server.serve([self.listener]))
        _log.info(f"Page: {self.url}")
        if settings.allow_unencrypted:
            _log.warning(
                "The page is not encrypted, because allow_unencrypted is set. Anyone on the network can read "
                "its token."
            )
        try:
            yield
        finally:
            server.should_exit = True
            await serving

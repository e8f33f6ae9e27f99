"""Headless Chromium for tests of pages: `with open_page(path_or_url) as visit: ...`."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pytest

_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


@dataclass
class Visit:
    page: Any
    """Playwright's page."""
    url: str
    errors: list[str] = field(default_factory=list)
    """Console errors, uncaught exceptions and dialogs."""
    requests: list[str] = field(default_factory=list)
    """Every address asked for, the page's own first."""

    @property
    def outside_requests(self):
        """Those beyond the page's own file or server."""
        return [url for url in self.requests if not self.is_own(url)]

    def is_own(self, url):
        own, asked = urlsplit(self.url), urlsplit(url)
        if asked.scheme in ("data", "blob"):
            return True
        return asked[:3] == own[:3] if own.scheme == "file" else asked[:2] == own[:2]


@contextmanager
def open_page(target, *, width=1100, height=900, **context_options):
    """Visit a file or a loopback address. Outside requests are recorded, and never sent."""
    url = target.resolve().as_uri() if isinstance(target, Path) else target
    assert url.startswith("file:") or urlsplit(url).hostname in _LOOPBACK
    api = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    executable = next(filter(None, map(shutil.which, _NAMES)), None)
    if executable is None:
        pytest.skip("Chromium is not on PATH")
    with (
        api.sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable, args=_FLAGS) as browser,
    ):
        page = browser.new_page(viewport={"width": width, "height": height}, **context_options)
        page.set_default_timeout(120_000)
        visit = Visit(page, url)
        page.on("console", lambda message: message.type == "error" and visit.errors.append(message.text))
        page.on("pageerror", lambda error: visit.errors.append(str(error)))
        page.on("dialog", lambda dialog: (visit.errors.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.on("request", lambda request: visit.requests.append(request.url))
        page.route(lambda asked: not visit.is_own(asked), lambda route: route.abort())
        page.goto(url)
        yield visit

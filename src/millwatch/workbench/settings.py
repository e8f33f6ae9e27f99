"""The user's settings, as keywords for the library and as options for the commands that do the same."""

import os
import shlex
import subprocess
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from millwatch.errors import InvalidValue, MillwatchError, about
from millwatch.workbench.folder import OWN, Folder

_FILE = "settings.json"
_OPTIONS = {"rate_hz": "rate", "window_s": "window", "roles": "role"}

Words = Annotated[
    Annotated[str, Field(max_length=1000)] | None, AfterValidator(lambda x: (x or "").strip() or None)
]


class Settings(BaseModel):
    """The settings in `settings.json`. Each field has the name of the library's keyword."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    rate_hz: float | None = Field(None, gt=0, le=1e7)
    channels: Words = None
    timezone: Words = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    historian: Words = None
    """The name of an export in the folder."""
    tag: Words = None
    running: Words = None
    lag: Words = None
    historian_timezone: Words = None
    bounds: Words = None
    window_s: float | None = Field(None, gt=0, le=600)
    tacho: Words = None
    uses_events: bool = True
    """Whether training also uses the events that were labelled on the operator's page. It is not a keyword."""

    @classmethod
    def of(cls, folder: Folder) -> Self:
        values = folder.read(_FILE, {})
        with about(f"{OWN}/{_FILE}"):
            return cls.checked(values)

    @classmethod
    def checked(cls, values: Any) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise MillwatchError(f"{InvalidValue.first_in(error)}.") from None

    def save(self, folder: Folder) -> None:
        folder.write(_FILE, self.model_dump(exclude_none=True))

    def keywords(self, *names: str) -> dict[str, Any]:
        return self.model_dump(include=set(names), exclude_none=True)

    @property
    def reading(self) -> dict[str, Any]:
        return self.keywords("rate_hz", "channels")

    @property
    def exploring(self) -> dict[str, Any]:
        return self.reading | self.keywords("timezone", "date_order")

    @property
    def training(self) -> dict[str, Any]:
        historian = (
            self.keywords("historian", "tag", "running", "lag", "historian_timezone")
            if self.historian
            else {}
        )
        return self.exploring | historian | self.keywords("bounds", "window_s", "tacho")


def command(*words: str, **keywords: Any) -> str:
    """Return the command line that does the same as a call of the library, quoted for this computer's shell.

    >>> command("train", "labels.csv", rate_hz=8000.0, roles={"Zahn": "foreign"})
    'millwatch train labels.csv --rate 8000 --role Zahn=foreign'
    """
    line = ["millwatch", *words]
    for name, value in keywords.items():
        texts = [f"{k}={v}" for k, v in value.items()] if isinstance(value, Mapping) else [value]
        for text in texts:
            line += [
                "--" + _OPTIONS.get(name, name).replace("_", "-"),
                f"{text:.12g}" if isinstance(text, float) else str(text),
            ]
    return subprocess.list2cmdline(line) if os.name == "nt" else shlex.join(line)

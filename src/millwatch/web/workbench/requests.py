"""What the workbench's routes accept."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from millwatch.model.labels import Role
from millwatch.web.requests import Asked, Label

LONGEST_EXCERPT_S = 20

Name = Annotated[str, Field(min_length=1, max_length=1000)]
Seconds = Annotated[float, Field(ge=-1e11, le=1e11)]


def _label(label: str | None) -> str | None:
    if label and label.casefold() == "unfamiliar":
        raise ValueError(
            "it must say what the sound was. Unfamiliar is only the model's word for a sound that it does "
            "not know"
        )
    return label


class Nothing(Asked):
    pass


class Named(Asked):
    name: Name


class Upload(Named):
    is_export: bool = False


class Changes(Asked):
    changes: dict[str, Any]


class Demo(Asked):
    machine: Literal["crusher", "mill"]


class Point(Asked):
    at_s: Seconds


class Span(Asked):
    channel: int = 1
    from_s: Seconds
    to_s: Seconds


class Excerpt(Asked):
    file: Name
    channel: int = 1
    start_s: float = Field(ge=0, le=1e9)
    length_s: float = Field(ge=0.1, le=LONGEST_EXCERPT_S)


class Labelled(Asked):
    """A label for a state or group of events called `name`, a span of the timeline, or a segment of the file `name`."""

    version: str
    kind: Literal["state", "span", "events", "segment"]
    name: Name
    names: list[Name] = Field([], max_length=100)
    """Several states to label at once. `name` then only describes them."""
    from_s: Seconds = 0
    to_s: Seconds = 0
    label: Annotated[Label, AfterValidator(_label)] = None
    level: float | None = None
    role: Role | None = None


class Undoing(Asked):
    number: int


class Watching(Asked):
    attempt: int
    name: Name
    source: Name
    period_s: float = Field(0, ge=0, le=1e7)


class CrashStop(Asked):
    attempt: int
    file: Name
    level: float

"""One row of labelled data."""

from dataclasses import dataclass
from pathlib import Path

from millwatch.recordings.characters import readable
from millwatch.recordings.clock.start import Timing
from millwatch.recordings.recording import Recording


@dataclass(frozen=True)
class Entry:
    """A recording, or a segment of one, and what is known of it. What was not given is None.

    `file` is the name as the user wrote it, and `path` is where it lies. Entries of one `group` are never
    split between training and testing; the group is the file unless one is given.
    """

    file: str
    path: Path
    label: str | None = None
    level: float | None = None
    group: str = ""
    start_s: float | None = None
    end_s: float | None = None
    rate_hz: float | None = None
    channels: str | None = None
    recording: Recording | None = None
    """The samples, if they are in memory. `path` then only identifies them."""
    level_unit: str = ""
    """The unit of the level, from the header or the cells of the manifest's column."""
    time_cell: str | None = None
    """The clock time in a manifest's row, as it was written."""
    timing: Timing | None = None
    """What `with_times` found in `time_cell` and in the file's name. If it is None, the name is read when the file
    is opened.
    """

    def __post_init__(self) -> None:
        object.__setattr__(self, "file", readable(self.file))
        object.__setattr__(self, "group", readable(self.group) or self.file)

"""Recognising the clips that the monitor exported for training."""

import re
from collections.abc import Sequence
from pathlib import Path

from millwatch.errors import MillwatchError
from millwatch.recordings.datasets.entry import Entry
from millwatch.wording import listed

CLIP_NAME = re.compile(r"\d{13,}\.wav")
"""A clip is named for its event, whose id starts from the clock's milliseconds."""
_GROUP = re.compile(r"(.+) \d{4}-\d\d-\d\d")


def refuse_several_machines(entries: Sequence[Entry], given: Path) -> None:
    """Refuse an export with the clips of several machines, since one model of them all would fit none of them."""
    folders = {
        group[1]: entry.file.rpartition("/")[0]
        for entry in entries
        if "/" in entry.file
        and CLIP_NAME.fullmatch(entry.path.name)
        and (group := _GROUP.fullmatch(entry.group))
    }
    if len(folders) > 1:
        first = next(iter(folders.values()))
        remedy = (
            f'Give one machine\'s folder, such as "{given / first}".'
            if given.is_dir()
            else f'Export one machine on the Events page, or unpack this and give one folder, such as "{first}".'
        )
        raise MillwatchError(
            f"{given}: it holds clips of {len(folders)} machines, {listed(folders)}, and a model is for one. "
            f"{remedy} To train one model on like machines, give each folder as DATA."
        )

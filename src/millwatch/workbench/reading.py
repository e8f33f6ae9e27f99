"""Reading the folder: first a quick look at a few files, to find what the user must still say, then all of them."""

import hashlib
import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

import millwatch
from millwatch import progress
from millwatch.errors import MillwatchError
from millwatch.explore.finding import explore_entries
from millwatch.learn.thinning import evenly_spaced
from millwatch.recordings import Entry, open_recording
from millwatch.recordings.clock.start import Clock
from millwatch.recordings.columns.rates import NoRateError
from millwatch.recordings.datasets.contents import has_table_suffix, recordings_among
from millwatch.recordings.datasets.timing import with_times
from millwatch.recordings.opening import open_channels
from millwatch.report.origin import is_simulated
from millwatch.report.tables import write_table
from millwatch.wording import listed
from millwatch.workbench.folder import FOUND, OWN, Folder
from millwatch.workbench.found import load_found, save_found
from millwatch.workbench.page_wording import for_the_page
from millwatch.workbench.settings import Settings, command

log = logging.getLogger("millwatch")

_FILES_ASKED, _MOST_OFFERED = 25, 200


def read(folder: Folder) -> None:
    """Survey and explore the folder. It is not explored again while its recordings and settings are the same."""
    settings = Settings.of(folder)
    with progress.task("Listing the folder", None) as advance:
        advance(0)
        files, links = folder.files()
        if links:
            log.warning(
                f"These links lead out of the folder, and are left out: {listed(links, 20)}. Copy their "
                "recordings into the folder."
            )
        tables = [name for name, path in files.items() if has_table_suffix(path)]
        recordings = recordings_among(
            {n: p for n, p in files.items() if n != settings.historian}, folder.root
        )[0]
        clock = Clock.of(settings.timezone, settings.date_order)
        entries = with_times([Entry(name, path) for name, path in recordings.items()], clock, ask=False)
    survey: dict[str, Any] = _survey(entries, settings) | {
        # If the recordings are tables too, an export is likely to be the file with the fewest digits in its name.
        "tables": sorted(tables, key=lambda name: sum(map(str.isdigit, name)))[:_MOST_OFFERED],
        "folders": list(dict.fromkeys(name.partition("/")[0] for name in recordings if "/" in name))[
            :_MOST_OFFERED
        ],
        "simulated": is_simulated([0], lambda _: entries),
        "command": command(
            "explore", f"{OWN}/recordings.csv", "--report", "found.html", **settings.exploring
        ),
    }
    fingerprint = _fingerprint(entries, settings)
    folder.write("survey.json", survey)
    if load_found(folder, fingerprint):
        return
    try:
        if not entries or all(kind["problem"] for kind in survey["kinds"]):
            folder.own(FOUND).unlink(missing_ok=True)
            return
        exploration = explore_entries(entries, 1.0, settings.rate_hz, settings.channels)
    except MillwatchError:
        folder.own(FOUND).unlink(missing_ok=True)
        raise
    names = np.array([f"../{file}" for file in exploration.columns["recordings"]["file"]], object)
    write_table({"file": names}, folder.own("recordings.csv"))
    with progress.task("Writing the report", None) as advance:
        advance(0)
        millwatch.report.exploration_report(exploration, [folder.root]).write(folder.own("found.html"))
    save_found(folder, exploration, fingerprint)


def _survey(entries: Sequence[Entry], settings: Settings) -> dict[str, Any]:
    """Group a few files by their format, rate and channels, the commonest first, and note what is still unknown."""
    asked = [entries[i] for i in evenly_spaced(len(entries), _FILES_ASKED)]
    looks = [_look(entry, settings) for entry in progress.track(asked, "Looking at the files")]
    keys = [
        repr([value for name, value in look.items() if name not in ("file", "problem")]) for look in looks
    ]
    kinds = [looks[keys.index(key)] | {"n_files": n} for key, n in Counter(keys).most_common()]
    questions = (
        entry.timing.question
        for entry, look in zip(asked, looks, strict=True)
        if entry.timing and not look["time_source"]
    )
    return {
        "n_files": len(entries),
        "n_asked": len(asked),
        "kinds": kinds,
        "needs_date_order": any(questions),
    }


def _look(entry: Entry, settings: Settings) -> dict[str, Any]:
    look: dict[str, Any] = {"file": entry.file, "problem": None, "needs_rate": False, "time_source": None}
    with suppress(MillwatchError):
        every = open_channels(entry.path, None)
        look |= {"format": every.format, "n_channels": every.n_channels, "channel_names": every.channel_names}
    try:
        file = open_recording(entry.path, settings.rate_hz, settings.channels, timing=entry.timing)
    except MillwatchError as error:
        cause = for_the_page(str(error).removeprefix(f"{entry.path}: "))
        return look | {"problem": cause, "needs_rate": isinstance(error, NoRateError)}
    has_zone = bool(file.start_time and file.start_time.tzinfo)
    facts = {"rate_hz": file.rate_hz, "rate_source": file.rate_source, "time_source": file.start_time_source}
    return look | facts | {"has_zone": has_zone}


def _fingerprint(entries: Sequence[Entry], settings: Settings) -> str:
    digest = hashlib.sha256(ascii((millwatch.__version__, settings.exploring)).encode())
    for entry in entries:
        with suppress(OSError):
            status = entry.path.stat()
            digest.update(ascii((entry.file, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()

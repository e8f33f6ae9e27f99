"""Training and recalibrating. Each attempt gets a folder of its own, so no model ever replaces another."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from math import ceil
from typing import Any

import numpy as np

import millwatch
from millwatch.atomic import replacing
from millwatch.errors import MillwatchError
from millwatch.evaluation.events import EventScores
from millwatch.learn.thinning import evenly_spaced
from millwatch.model.default_alarms import default_alarms, labels_with
from millwatch.model.events.replay import replay
from millwatch.model.labels import Role
from millwatch.model.model import Model
from millwatch.model.overview import describe_recalibration
from millwatch.recordings import Entry, read_data
from millwatch.report.tables import write_table
from millwatch.wording import counted, duration, listed, quoted
from millwatch.workbench.folder import OWN, Folder
from millwatch.workbench.found import load_found
from millwatch.workbench.labelling import Labelling, write_manifest
from millwatch.workbench.operator_labels import export_labelled
from millwatch.workbench.page_wording import for_the_page
from millwatch.workbench.settings import Settings, command

log = logging.getLogger("millwatch")

# A week of one label would take gigabytes to learn, and teach little more than this much of it.
_MOST_S, _PIECE_S = 7200, 20
_UP = "../../../"


def train(folder: Folder) -> None:
    """Train a model on the labels and any historian's export, and score it. It is kept even if it cannot be scored."""
    said = _Messages(place := _next_place(folder))
    settings, labels, found = Settings.of(folder), Labelling(folder).present(), load_found(folder)
    if found is None:
        raise MillwatchError("There are no recordings to train on.")
    recordings = found.columns["recordings"]
    times = dict(zip(recordings["file"], recordings["time"], strict=True))
    rows = [row for row in labels.rows if row.file in times]
    if len(rows) < len(labels.rows):
        log.warning(
            f"{len(labels.rows) - len(rows):,} labelled segments are left out, because their files are "
            "missing or could not be read."
        )
    if not (rows or settings.historian):
        raise MillwatchError(
            "There is nothing to learn from yet. Label a state, or add a historian's export."
        )
    for file in times:  # A file may have been replaced by a link since it was explored.
        folder.path(file)

    data, keywords = [], settings.training
    if settings.historian:
        folder.path(settings.historian)
        data.append(f"{OWN}/{place}/recordings.csv")
        write_table({"file": np.array([_UP + file for file in times], object)}, folder.path(data[-1]))
    if rows:
        rows = _thinned(rows) if settings.historian else _by_day(_thinned(rows), times)
        data.append(f"{OWN}/{place}/labels.csv")
        write_manifest(rows, folder.path(data[-1]), _UP)
        in_use = {row.label for row in rows}
        keywords["roles"] = {label: role for label, role in labels.roles.items() if label in in_use}

    events = export_labelled(folder, place) if settings.uses_events else []
    model = millwatch.train(data + events, **keywords)
    source = f"the tag {settings.tag}" if settings.historian and settings.tag else "labels"
    facts: dict[str, Any] = _scored(folder, place, model, data, events, keywords) | {
        "title": f"Trained on {source}"
    }
    facts["commands"].insert(0, command("train", *data, *events, "-o", f"{OWN}/{place}/model.mw", **keywords))
    _keep(folder, place, model, said, facts)


def _scored(
    folder: Folder, place: str, model: Model, data: list[str], events: list[str], keywords: dict[str, Any]
) -> dict[str, Any]:
    """Score the model, and write its report. If it knows one foreign body, the events of that one are scored too."""
    if len(foreign := labels_with(model, Role.FOREIGN)) == 1:
        keywords = keywords | {"event": foreign[0]}
    try:
        page = millwatch.report.evaluation_report(
            millwatch.evaluate(data + events, **keywords), data + events
        )
    except MillwatchError as error:
        if events:
            facts = _scored(folder, place, model, data, [], keywords)
            sentences = [
                f"What the events from the operator's page changed could not be scored. {_plain(str(error), place)}",
                *(_replayed(model, label, data + events, keywords) for label in foreign),
                f"This is the score of a model without those events: {facts['verdict']}",
            ]
            tone = "bad" if facts["tone"] == "bad" else "warn"
            return facts | {"verdict": " ".join(filter(None, sentences)), "tone": tone, "tiles": None}
        return {
            "verdict": f"The model could not be scored. {_plain(str(error), place)}",
            "tone": "warn",
            "commands": [],
        }
    page.title = f"Evaluation of model {place.rpartition('/')[2]}"
    with replacing(folder.own(report := f"{place}/report.html")) as file:
        file.write(page.html().replace(_UP, "").encode(errors="replace"))
    line = command("evaluate", *data, *events, "--report", f"{OWN}/{report}", **keywords)
    points = [
        (heading, [_plain(each, place) for each in ([text] if isinstance(text, str) else text)])
        for heading, text in page.points
    ]
    verdict = {"verdict": _plain(page.verdict, place), "tone": page.tone, "tiles": page.tiles}
    return verdict | {"points": points, "has_report": True, "commands": [line]}


def _replayed(model: Model, label: str, data: list[str], keywords: dict[str, Any]) -> str:
    """Say how many of its own examples of a foreign body the model catches. It may catch fewer new ones."""
    entries = [
        entry
        for each in data
        for entry in read_data(each, need_labels=False)
        if model.is_event(entry.label, label)
    ]
    if not entries:
        return ""
    runs = replay(model, model.event_rule(label), entries, keywords.get("rate_hz"), keywords.get("channels"))
    scores = EventScores.of_signals(model, label, runs)
    caught, n_events, _ = scores.counts
    if len(missed := scores.truth[scores.truth["delay_s"].isna()]):
        places = (f"{row.file} from {row.start_s:g} to {row.end_s:g} s" for row in missed.itertuples())
        log.warning(
            f"The model misses some {label} that it was trained on: {listed(places)}. Check those labels."
        )
    examples = f"{counted(n_events, 'event')} of {quoted(label)}"
    return f"This model catches {caught:,} of the {examples} that it was trained on."


def _plain(text: str, place: str) -> str:
    """Reword a message for the page, which names files from the folder on, and lacks the report's tables."""
    text = text.replace(f"{OWN}/{place}/", "").replace(_UP, "")
    return for_the_page(text.replace("listed below", "listed in the report"))


def recalibrate(folder: Folder, attempt: int, file: str, level: float) -> None:
    """Recalibrate an earlier attempt's model from the recording of a crash stop, as a new attempt."""
    said, keywords = _Messages(place := _next_place(folder)), Settings.of(folder).exploring
    old = f"{OWN}/attempts/{attempt}/model.mw"
    if not folder.path(file).is_file():
        raise MillwatchError(f"{file}: there is no such recording in the folder.")
    model = millwatch.recalibrate(folder.path(old), [folder.path(file)], level, **keywords)
    done = model.recalibrations[-1]
    facts = {
        "title": f"Model {attempt}, recalibrated at {level:g} on {file}",
        "verdict": f"{describe_recalibration(model, done)} It has not been scored since.",
        "tone": "warn" if done.doubts else "plain",
        "commands": [
            command("recalibrate", old, file, "-o", f"{OWN}/{place}/model.mw", level=level, **keywords)
        ],
    }
    _keep(folder, place, model, said, facts)


class _Messages(logging.Handler):
    """Collects each of the library's messages from now on, once, since scoring repeats much of what training said."""

    def __init__(self, place: str) -> None:
        super().__init__()
        self._place = place
        self.messages: dict[str, bool] = {}
        log.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self.messages[_plain(record.getMessage(), self._place)] = record.levelno >= logging.WARNING


def _next_place(folder: Folder) -> str:
    """Return the folder for the next attempt. That of a cancelled attempt is used again, unless it holds a model."""
    return f"attempts/{max(folder.numbered('attempts', '*/model.mw'), default=0) + 1}"


def _keep(folder: Folder, place: str, model: Model, said: _Messages, facts: dict[str, Any]) -> None:
    model.save(folder.own(f"{place}/model.mw"))
    facts |= {
        "time": datetime.now().astimezone().isoformat(timespec="seconds"),
        "messages": [{"text": text, "is_warning": is_warning} for text, is_warning in said.messages.items()],
        "labels": list(model.labels),
        "has_levels": model.has_levels,
        "alarms": list(default_alarms(model)),
    }
    folder.write(f"{place}/attempt.json", facts)


def _thinned(rows: Sequence[Entry]) -> list[Entry]:
    """Cut each label or level that has over two hours down to short pieces, spread evenly over its time."""
    by_label, kept = defaultdict(list), []
    for row in rows:
        by_label[row.label, row.level].append(row)
    for (label, level), own in by_label.items():
        if (total_s := sum(map(_length_s, own))) > _MOST_S:
            pieces = [piece for row in own for piece in _pieces(row)]
            own = [pieces[i] for i in evenly_spaced(len(pieces), round(len(pieces) * _MOST_S / total_s))]
            log.info(
                f"There are {duration(total_s)} of {label or level}. Training uses {duration(_MOST_S)} of "
                "them, spread evenly."
            )
        kept += own
    return kept


def _length_s(row: Entry) -> float:
    return (row.end_s or 0) - (row.start_s or 0)


def _pieces(row: Entry) -> list[Entry]:
    edges_s = [(row.start_s or 0) + _PIECE_S * k for k in range(ceil(_length_s(row) / _PIECE_S))] + [
        row.end_s
    ]
    return [replace(row, start_s=start_s, end_s=end_s) for start_s, end_s in pairwise(edges_s)]


def _by_day(rows: list[Entry], times: Mapping[str, str | None]) -> list[Entry]:
    """Group the rows by day, if every label occurs on several days.

    Neighbouring files are so alike that holding out a single file makes a model look better than it is.
    """
    days = defaultdict(set)
    for row in rows:
        days[row.label].add((times[row.file] or "")[:10])
    if all(len(own) > 1 and "" not in own for own in days.values()):
        return [replace(row, group=(times[row.file] or "")[:10]) for row in rows]
    log.warning(
        "Not every label occurs on two known days, so the model is scored on other files of the same days. "
        "The score may be optimistic."
    )
    return rows

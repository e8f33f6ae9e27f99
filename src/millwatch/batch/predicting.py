"""From many recordings to a table of rows or events, a report and a label track."""

import logging
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from millwatch import extras
from millwatch.batch import pieces, tracks
from millwatch.batch.ledger import open_ledger
from millwatch.batch.run import Run
from millwatch.batch.summary import Summary
from millwatch.errors import MillwatchError
from millwatch.model.averages import Averages, every_s
from millwatch.model.events.listing import event_columns
from millwatch.model.events.rule import EventRule
from millwatch.model.model import Model, load_model
from millwatch.model.readings import Columns, Readings, frame_of, join_named
from millwatch.model.training.historian.records import Records
from millwatch.recordings.channels import ChannelChoice
from millwatch.recordings.clock.spans import Span
from millwatch.recordings.clock.zones import Zone
from millwatch.report.outputs import check_outputs
from millwatch.report.tables import check_table_name, write_tables
from millwatch.wording import counted

if TYPE_CHECKING:
    from millwatch.report import Page

log = logging.getLogger("millwatch")

Place = str | os.PathLike[str]

_TABLE_ROWS = 1 << 16
_WORTH_KEEPING_S = 30.0


def predict_files(
    model: Model | Place,
    inputs: Place | Sequence[Place],
    output: Place | None = None,
    *,
    hop_s: float | None = None,
    event: str | None = None,
    report: Place | None = None,
    label_track: Place | None = None,
    cluster: str | None = None,
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
    timezone: Zone = None,
    date_order: str | None = None,
    every: Span | None = None,
    historian: Any = None,
    tag: str | None = None,
    historian_timezone: Zone = None,
    lag: Span | None = None,
    max_gap: Span | None = None,
) -> list[str]:
    """Run a model over any number of recordings, and write the rows to a file, as `millwatch predict` does.

    Memory does not grow with the amount of signal, and a recording that cannot be read does not stop the others.

    Parameters
    ----------
    model
        A trained model, or the path of its file.
    inputs
        The paths of recordings, folders or manifests.
    output
        A `.csv`, `.xlsx` or `.parquet` file, or None for standard output. Until it is written, the finished work is
        kept in a file beside it, so the same call resumes a run that was stopped.
    hop_s
        The seconds from one window's start to the next. By default the windows lie back to back.
    event
        List the events of this label, or of `"unfamiliar"`, instead of the windows.
    report
        Also write an HTML page with the timelines.
    label_track
        Also write the events, and the normal running around them, as labels for Audacity. Give a file for one
        recording, or a folder for several.
    cluster
        The address of a Dask scheduler. Its workers need millwatch, and the recordings under the same paths.
    rate_hz, channels, timezone, date_order, every
        As in `Model.predict`.
    historian, tag, historian_timezone, lag, max_gap
        Draw this tag of a historian's export over the report's trend. They are as in `millwatch.train`.

    Returns
    -------
    list of str
        The error message of each recording that could not be read. It is empty if all were read.

    See Also
    --------
    Model.predict, Model.events : The same rows as a data frame, for recordings whose rows fit in memory.

    Examples
    --------
    >>> import tempfile
    >>> import millwatch
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     runs = millwatch.simulate.write_mill(Path(folder, "runs"), runs=4, duration_s=3)
    ...     predict_files(millwatch.train(runs), runs, Path(folder, "rows.csv"))
    []
    """
    given = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else list(map(Path, inputs))
    table, page, track = (Path(path) if path else None for path in (output, report, label_track))
    span_s = None if every is None else every_s(every)
    if span_s and event:
        raise MillwatchError(
            "--every cannot be used with --event, because each event gets its own row. Leave one out."
        )
    in_folder = bool(track and tracks.is_folder(track, given))
    _check_choices(hop_s, event, table, page, track, cluster)
    outputs = [table, page, None if in_folder else track]
    records = Records.read(
        historian,
        tag,
        timezone,
        historian_timezone=historian_timezone,
        date_order=date_order,
        lag=lag,
        max_gap=max_gap,
    )
    if records.series and not page:
        raise MillwatchError("A historian's tag is drawn in the report. Add --report FILE.html.")
    check_outputs(outputs, [*given, *records.files, None if isinstance(model, Model) else Path(model)])
    model = model if isinstance(model, Model) else load_model(model)
    rule = model.event_rule(event) if event else None
    hop_s = rule.hop_s if rule else hop_s
    model.hop(hop_s)  # Refuse a wrong hop once, and not for each file.
    piece_windows = max(1, pieces.PIECE_SAMPLES // (model.window.n_channels * model.window.n_times))
    job = pieces.Job(model, hop_s, rate_hz, channels, piece_windows, None if page or track else rule)
    started_s = time.monotonic()

    kept = table and table.with_name(f"{table.name}.unfinished")
    with open_ledger(kept) as ledger:
        run = Run(job, given, ledger, records.clock)
        paths = tracks.track_paths(track, run.entries, in_folder=in_folder) if track and run.entries else {}
        try:
            run.read(cluster)
            averages = (
                Averages(span_s, hop_s or model.window_s, model.states, records.clock.zone)
                if span_s
                else None
            )
            events = _write(run, model, rule, averages, table)
            if page:
                _report(run, model, events, given, records).write(page)
                log.info(f"Wrote {page}.")
            if paths and events is not None:
                tracks.write_tracks(model, run, events, paths, in_folder=in_folder)
        except (KeyboardInterrupt, MillwatchError):
            if kept and not ledger.is_empty():
                log.warning("The finished work is kept in %s. The same command goes on from there.", kept)
            raise
        # After a long run with failures, such as a network drive that was away, only those need reading again.
        is_long = run.n_resumed or time.monotonic() - started_s > _WORTH_KEEPING_S
        ledger.is_wanted = bool(kept and run.failures and is_long)
        if ledger.is_wanted:
            log.warning("While %s is kept, the same command reads only what failed.", kept)
    return run.failures


def _check_choices(
    hop_s: float | None,
    event: str | None,
    table: Path | None,
    page: Path | None,
    track: Path | None,
    cluster: str | None,
) -> None:
    if track and not event:
        raise MillwatchError("A label track holds events. Say which with --event, such as --event iron.")
    if track and track.is_file():
        raise MillwatchError(
            f"{track}: this file exists, and may hold your own labels. Remove it, or choose another name."
        )
    if event and hop_s:
        raise MillwatchError(
            "--hop cannot be used with --event, because the events' threshold was set for the model's own hop. "
            "Leave out --hop."
        )
    if table:
        check_table_name(table)
    if page:
        from millwatch.report import check_report_name

        check_report_name(page)
    if cluster:
        extras.require("A cluster", "cluster", "distributed")


def _write(
    run: Run, model: Model, rule: EventRule | None, averages: Averages | None, table: Path | None
) -> Columns | None:
    """Write the table, and return the events if there is a rule."""
    if not run.has_readings:
        return None
    events = event_columns(rule, run, run.places) if rule else None
    summary = Summary()
    named = summary.counting(run)
    tables = [events] if events else [averages.add_all(named).columns()] if averages else _in_tables(named)
    texts = [*model.labels, *(model.channel_names or ()), *(entry.file for entry in run.entries)]
    write_tables(tables, table, texts=texts)
    if table and events:
        log.info(f"Wrote {table}: {counted(len(events['file']), 'event')}.")
    elif table:
        read = f"{counted(summary.n_windows, 'window')} of {counted(summary.n_recordings, 'recording')}"
        log.info(" ".join([f"Wrote {table}, from {read}.", *summary.doubts()]))
    return events


def _report(run: Run, model: Model, events: Columns | None, inputs: list[Path], records: Records) -> "Page":
    from millwatch.report.prediction_page import report_beside

    rows = Readings.to_frame(*join_named(list(run))) if run.has_readings else None
    return report_beside(records, rows, inputs, model, frame_of(events) if events else None, run.failures)


def _in_tables(run: Iterable[tuple[str, Readings]]) -> Iterator[Columns]:
    """Short recordings are joined, since each table has a cost of its own."""
    named, n_rows = [], 0
    for name, readings in run:
        named.append((name, readings))
        if (n_rows := n_rows + len(readings)) >= _TABLE_ROWS:
            yield Readings.columns(*join_named(named))
            named, n_rows = [], 0
    if named:
        yield Readings.columns(*join_named(named))

"""`millwatch.features`: recordings in, one row of named features a window out."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from millwatch import progress
from millwatch.cores import parallel_map, serial_blas
from millwatch.dsp.signals import positive
from millwatch.errors import MillwatchError
from millwatch.extraction.columns import FeatureColumns
from millwatch.model.health import alive, examine
from millwatch.model.intake import Intake, TooShort
from millwatch.model.training.dataset import window_format
from millwatch.model.training.labelled_windows import LabelledWindows, WindowSources
from millwatch.recordings import Entry, Recording, read_data
from millwatch.recordings.channels import ChannelChoice, Channels
from millwatch.recordings.clock.start import Clock
from millwatch.recordings.clock.zones import Zone, iso_times, seconds_of
from millwatch.recordings.datasets.timing import with_times
from millwatch.recordings.read_errors import as_one
from millwatch.recordings.source import Source, entries_in
from millwatch.recordings.windowing import SAME_RATE, Cut
from millwatch.wording import counted, listed

log = logging.getLogger("millwatch")

_TYPES = {"file": "str", "label": "str", "level": "float64", "group": "str"}

_Part = tuple[Entry, NDArray[np.float64], tuple[float, float], NDArray[np.float32]]
"""Consecutive windows: their recording, their starts, the clock at the recording's start, and their features."""


def feature_table(
    data: Any,
    window_s: float = 1.0,
    *,
    only: str | Sequence[str] | None = None,
    time: bool = False,
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
    timezone: Zone = None,
    date_order: str | None = None,
) -> pd.DataFrame:
    """Compute a table of named features, with a row for each window of some recordings.

    `millwatch.features` is this function. The windows are cut back to back, at the lowest rate of the recordings.

    Parameters
    ----------
    data
        What `millwatch.train` takes, with or without labels. It can also be a recording, a list of recordings, or
        what `millwatch.load_windows` returns.
    window_s
        The length of a window in seconds.
    only
        The features to give. `"indicators"` are the RMS, peak, crest factor, kurtosis and octave bands of each
        channel. The feature groups that the method `auto` learns from have names such as `"spectrum"`. By default,
        all are given.
    time
        Whether to add the column `time`, which is the window's start by the clock.
    rate_hz, channels, timezone, date_order
        As in `millwatch.read`.

    Returns
    -------
    DataFrame
        The columns are `file`, `start_s`, `label`, `level` and `group`, and then the features. The features alone
        are float32, so `table.select_dtypes("float32")` picks them.

    See Also
    --------
    millwatch.FeatureExtractor : Gives the same features in a scikit-learn pipeline.

    Examples
    --------
    >>> import millwatch, numpy as np
    >>> sine = millwatch.Recording(2 * np.sin(2 * np.pi * 250 * np.arange(8000) / 4000), 4000, ["shell"], ["g"])
    >>> row = millwatch.features(sine, only="indicators").iloc[0]
    >>> [round(float(row[f"shell {name}"]), 2) for name in ("peak (g)", "kurtosis", "octave 250 Hz (g)")]
    [2.0, 1.5, 1.41]
    """
    if isinstance(data, LabelledWindows):
        sources = WindowSources(data)
        sources.refuse(window_s, {"time": time or None, "rate_hz": rate_hz, "channels": channels})
        return _of_windows(data, FeatureColumns(sources.window, sources.channels, only))
    window_s, clock = positive("The window", window_s), Clock.of(timezone, date_order)
    if any(isinstance(each, Recording) for each in (data if isinstance(data, list | tuple) else [data])):
        entries = entries_in(data, rate_hz, channels, clock)
    else:
        entries = with_times(read_data(data, need_labels=False), clock, ask=time)
    lowest_hz, sensors = _survey(entries, rate_hz, channels)
    window = window_format(window_s, lowest_hz, sensors.count)
    columns = FeatureColumns(window, sensors, only)

    def read(entry: Entry) -> list[_Part] | TooShort:
        source = Source.open(entry, rate_hz, channels)
        started = seconds_of(source.start_time) if source.start_time else (np.nan, np.nan)
        intake = Intake(source, window, sensors, window.n_times, entries[0].file)

        def part(cut: Cut) -> _Part:
            advance_windows(len(cut.start_s))
            centred, vitals = examine(cut)
            return entry, source.start_s + cut.start_s, started, columns(centred, alive(vitals))

        try:
            with progress.task(source.name, intake.n_windows) as advance_windows:
                return parallel_map(part, intake)
        except TooShort as error:
            return error.with_traceback(None)
        finally:
            advance(1)

    with progress.task("Computing features", len(entries)) as advance, serial_blas():
        outcomes = parallel_map(read, entries)
    parts = [part for outcome in outcomes if isinstance(outcome, list) for part in outcome]
    short = {e.file: error for e, error in zip(entries, outcomes, strict=True) if isinstance(error, TooShort)}
    if not parts:
        raise next(iter(short.values()))
    if short:
        log.warning(f"Recordings that are shorter than one window are left out: {listed(short)}.")
    del outcomes
    about = _about(parts, time)
    return pd.concat(
        [about, pd.DataFrame(_gather(parts, len(about)), columns=columns.names, copy=False)], axis=1
    )


def _of_windows(windows: LabelledWindows, columns: FeatureColumns) -> pd.DataFrame:
    known = {"file": windows.files, "label": windows.labels, "level": windows.levels, "group": windows.groups}
    about = pd.DataFrame(known).astype(_TYPES)
    about.insert(1, "start_s", windows.start_s)
    return about.join(pd.DataFrame(columns.of_windows(np.asarray(windows.samples)), columns=columns.names))


def _survey(
    entries: Sequence[Entry], rate_hz: float | None, channels: ChannelChoice
) -> tuple[float, Channels]:
    """The lowest rate, and the first recording's channels. Every file that does not open is named."""

    def look(entry: Entry) -> tuple[float, Channels] | MillwatchError:
        try:
            source = Source.open(entry, rate_hz, channels)
        except MillwatchError as error:
            return error.with_traceback(None)
        return source.rate_hz, source.channels

    found = parallel_map(look, list({(e.file, e.rate_hz, e.channels): e for e in entries}.values()))
    if errors := [each for each in found if isinstance(each, MillwatchError)]:
        raise as_one(errors)
    rates, sensors = zip(*(each for each in found if isinstance(each, tuple)), strict=True)
    if max(rates) > min(rates) * (1 + SAME_RATE):
        log.warning(
            "The recordings differ in their sampling rate, so all are resampled to %g Hz.", min(rates)
        )
    return min(rates), sensors[0]


def _about(parts: Sequence[_Part], time: bool) -> pd.DataFrame:
    entries, starts, clocks, _ = zip(*parts, strict=True)
    owners, start_s = np.repeat(np.arange(len(parts)), list(map(len, starts))), np.concatenate(starts)
    known = pd.DataFrame(
        [[getattr(entry, name) for name in _TYPES] for entry in entries], columns=list(_TYPES)
    )
    about = known.astype(_TYPES).iloc[owners].reset_index(drop=True)
    about.insert(1, "start_s", start_s)
    if time:
        seconds, offsets_s = np.array(clocks)[owners].T
        about["time"] = pd.array(iso_times(seconds + start_s, offsets_s), "str")
    return about


def _gather(parts: list[_Part], n_rows: int) -> NDArray[np.float32]:
    """Join the parts' rows. `parts` is emptied as they are copied, so that the memory needed does not double."""
    table, end, n_gaps = np.empty((n_rows, parts[0][3].shape[1]), np.float32), n_rows, 0
    while parts:
        rows = parts.pop()[3]
        table[end - len(rows) : end], end = rows, end - len(rows)
        n_gaps += int(np.isnan(rows).any(axis=1).sum())
    if n_gaps:
        log.warning(
            f"Features are empty in {counted(n_gaps, 'window')}, where a channel is flat or not finite."
        )
    return table

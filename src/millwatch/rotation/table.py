"""`millwatch.rotation`: one row for each turn of some recordings."""

import logging
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from millwatch import progress
from millwatch.cores import parallel_map
from millwatch.dsp.signals import positive
from millwatch.errors import MillwatchError, about
from millwatch.recordings import Entry, Recording
from millwatch.recordings.clock.start import Clock
from millwatch.recordings.clock.zones import Zone, iso_times, seconds_of
from millwatch.recordings.source import Source, entries_in
from millwatch.rotation.angles import BIN_DEG, N_BINS
from millwatch.rotation.marks import Reference, critical_rpm
from millwatch.rotation.tracker import Turn, TurnTracker

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger("millwatch")

Channel = str | int
Columns = dict[str, NDArray[Any]]

_ANGLES = ("toe_deg", "shoulder_deg", "impact_deg", "toe_smoothed_deg", "shoulder_smoothed_deg")
_MEASURED = (
    *("rpm", "toe_deg", "shoulder_deg", "impact_deg", "liner_impacts", "liner_impact_db"),
    *("toe_smoothed_deg", "toe_spread_deg", "shoulder_smoothed_deg", "shoulder_spread_deg"),
)


@dataclass(frozen=True)
class Rotation:
    """The result of `measure_rotation`: the turns of some recordings, and their vibration against the angle."""

    columns: Columns
    """The rows of `millwatch.rotation`, as arrays."""
    angles_deg: NDArray[np.float64]
    amplitude: NDArray[np.float64]
    """The mean amplitude of the vibration at each of `angles_deg`, divided by its median around a turn."""
    strikes: NDArray[np.float64]
    """Rows of (the sensor's angle, the strength in dB) of each liner strike."""
    reference: Reference
    """What marks the angle 0."""
    failures: list[str]
    """Why some recordings gave no turn."""

    def to_frame(self) -> "pd.DataFrame":
        """Return the table that `millwatch.rotation` gives."""
        import pandas as pd

        columns = self.columns.items()
        return pd.DataFrame({name: pd.array(x, "str") if x.dtype == object else x for name, x in columns})


def rotation(
    recording: Recording | str | os.PathLike[str],
    shell: Channel = 1,
    tacho: Channel | None = None,
    *,
    diameter_m: float | None = None,
    offset_deg: float = 0,
    rate_hz: float | None = None,
    timezone: Zone = None,
    date_order: str | None = None,
) -> "pd.DataFrame":
    """Measure a mill's speed, the angles of its charge, and the strikes on its liner, turn by turn.

    It needs a sensor on the shell, and no training. If no turn can be found in a recording, it raises a
    `MillwatchError` that gives the cause. Among several recordings, such a one is only named in a warning.

    Parameters
    ----------
    recording
        A `Recording`, or the path of a recording, a folder or a manifest.
    shell, tacho
        A sensor on the shell, and a once-a-turn pulse, each by name or by number from 1. Without a tacho the turn
        comes from gravity, if the sensor feels it, or else from the sound, which gives the speed and no angles.
    diameter_m
        The mill's diameter inside its liners. It adds the column `critical_speed_pct`.
    offset_deg
        Added to every angle. Angles run from the tacho's mark in the direction of rotation.

    The other parameters are those of `millwatch.read`.

    Returns
    -------
    DataFrame
        A row for each turn. The main columns are `file`, `start_s`, `end_s`, `time`, `rpm`, `toe_deg`,
        `shoulder_deg`, `impact_deg` and `liner_impacts`. What cannot be measured is NaN.

    See Also
    --------
    millwatch.rotation.measure_rotation : Also gives the vibration against the angle, for a polar plot.

    Examples
    --------
    >>> import millwatch
    >>> run = millwatch.simulate.PlantMill(tacho=True).run(20, fill_pct=30)
    >>> turns = millwatch.rotation(millwatch.Recording(run.samples, run.rate_hz), shell=1, tacho=4)
    >>> round(turns["rpm"].mean()), round(turns["toe_deg"].mean(), -1).item()
    (14, 140.0)
    """
    clock = Clock.of(timezone, date_order)
    return measure_rotation(
        recording, shell, tacho, diameter_m=diameter_m, offset_deg=offset_deg, rate_hz=rate_hz, clock=clock
    ).to_frame()


def measure_rotation(
    recording: Recording | str | os.PathLike[str],
    shell: Channel = 1,
    tacho: Channel | None = None,
    *,
    diameter_m: float | None = None,
    offset_deg: float = 0,
    rate_hz: float | None = None,
    clock: Clock | None = None,
) -> Rotation:
    """Measure the turns as `millwatch.rotation` does, and also the mean vibration against the angle.

    `clock` carries the time zone and the order of dates. The other parameters are those of `millwatch.rotation`.

    See Also
    --------
    millwatch.report.plot_polar, millwatch.report.rotation_report
    """
    critical = None if diameter_m is None else critical_rpm(positive("The diameter", diameter_m))
    if not (isinstance(offset_deg, Real) and math.isfinite(offset_deg)):
        raise MillwatchError(f"The offset must be a number of degrees, not {offset_deg!r}.")
    channels = [shell] if tacho is None else [shell, tacho]
    if not all(isinstance(channel, str | Integral) for channel in channels):
        raise MillwatchError("shell and tacho must be one channel each, given by name or by number from 1.")

    def attempt(entry: Entry) -> Rotation | MillwatchError:
        try:
            return _measure(_open(entry, channels, rate_hz), len(channels) > 1, offset_deg)
        except MillwatchError as error:
            return error.with_traceback(None)
        finally:
            advance(1)

    entries = entries_in(recording, rate_hz, None, clock)
    with progress.task("Finding turns", len(entries)) as advance:
        outcomes = parallel_map(attempt, entries)
    parts = [each for each in outcomes if isinstance(each, Rotation)]
    failures = [each for each in outcomes if isinstance(each, MillwatchError)]
    for error in failures[not parts :]:
        log.warning("%s", error)
    if not parts:
        raise failures[0]
    columns = {name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns}
    if critical:
        columns["critical_speed_pct"] = 100 * columns["rpm"] / critical
    _report_gaps(columns)
    reference = min((part.reference for part in parts), key=list(Reference).index)
    alike = [part for part in parts if part.reference == reference]
    amplitude = np.average(
        [part.amplitude for part in alike], 0, [len(part.columns["rpm"]) for part in alike]
    )
    strikes = np.concatenate([part.strikes for part in alike])
    return Rotation(columns, alike[0].angles_deg, amplitude, strikes, reference, list(map(str, failures)))


def _open(entry: Entry, channels: list[Channel], rate_hz: float | None) -> Source:
    """A source of just these channels."""
    if entry.recording is None:
        source = Source.open(replace(entry, channels=None), rate_hz, channels)
        if source.channels.count != len(channels):
            raise MillwatchError(
                f"{entry.file}: the choice of channels gives {source.channels}. Name one sensor, and one tacho."
            )
        return source
    source = Source.open(entry)
    with about(source.name):
        picks = [source.channels.index_of(channel) for channel in channels]
        if len(set(picks)) < len(picks):
            raise MillwatchError(
                "the shell sensor and the tacho are the same channel. Name two different ones."
            )
    return replace(source, blocks=(block[picks] for block in source.blocks))


def _measure(source: Source, has_tacho: bool, offset_deg: float) -> Rotation:
    """Measure one recording. Each turn's profile is added to a sum as it comes, so that no profile is kept."""
    tracker = TurnTracker(source.rate_hz, has_tacho=has_tacho, start_s=source.start_s)

    def turns() -> Iterator[Turn]:
        for block in source.blocks:
            yield from tracker.push(block)
        yield from tracker.finish()

    rows, references = [], []
    sums = {reference: np.zeros((2, N_BINS)) for reference in Reference}
    strikes = {reference: [np.empty((0, 2))] for reference in Reference}
    for turn in turns():
        rows.append([getattr(turn, name) for name in ("start_s", "end_s", *_MEASURED)])
        references.append(turn.reference.value)
        if profile := turn.profile:
            sums[turn.reference] += profile.amplitude * profile.weights, profile.weights
            if len(profile.strikes_deg):
                strikes[turn.reference].append(
                    np.column_stack([profile.strikes_deg, profile.strikes.strengths_db])
                )
    if not rows:
        raise MillwatchError(f"{source.name}: {_why_no_turn(tracker, has_tacho)}")

    start_s, end_s, *measured = np.array(rows).T
    first_s, utc_offset_s = seconds_of(source.start_time) if source.start_time else (math.nan, math.nan)
    columns: Columns = {"file": np.full(len(rows), source.name, object), "start_s": start_s, "end_s": end_s}
    columns["time"] = iso_times(first_s + start_s, np.full(len(rows), utc_offset_s))
    columns |= dict(zip(_MEASURED, measured, strict=True))
    columns |= {name: (columns[name] + offset_deg) % 360 for name in _ANGLES}
    columns["reference"] = np.array(references, object)
    best = next(reference for reference in Reference if reference in references)
    shift_deg, (total, weights) = 0 if best == Reference.SOUND else offset_deg, sums[best]
    heard = np.concatenate(strikes[best])
    heard[:, 0] = (heard[:, 0] + shift_deg) % 360
    return Rotation(columns, (BIN_DEG + shift_deg) % 360, total / np.maximum(weights, 1), heard, best, [])


def _why_no_turn(tracker: TurnTracker, has_tacho: bool) -> str:
    length = f"{tracker.duration_s:.3g} s"
    if not has_tacho:
        return (
            f"no turn can be found in its {length}: the sensor shows neither gravity nor a rise in sound once a turn. "
            "That takes a sensor on a turning shell, and three turns or more. With a tacho, add --tacho."
        )
    if tracker.n_pulses == 0:
        return (
            f"the tacho is flat, with no pulse in {length}. The mill stood still, that channel is not a tacho, or the "
            "recording is shorter than a turn."
        )
    if tracker.n_pulses == 1:
        return f"the tacho gives one pulse in {length}, so the recording is shorter than a turn. Record for longer."
    return (
        "the tacho's pulses do not come at a steady interval of 0.5 to 12 s. It must give one pulse a turn."
    )


def _report_gaps(columns: Columns) -> None:
    by_sound = columns["reference"] == Reference.SOUND
    if by_sound.any():
        log.warning(
            "The turn comes from the sound alone, which gives the speed but no absolute angle. For the angles, "
            "add --tacho, or use a sensor that feels gravity."
        )
    if not by_sound.all() and np.isnan(columns["toe_deg"]).all():
        log.warning(
            "The sensor's signal does not rise once a turn, so there are no angles. "
            "Check that the sensor is on the shell, and that it works."
        )

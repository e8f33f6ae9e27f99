"""`millwatch.recalibrate`: correcting a model from recordings at a known level, as before a crash stop."""

import logging
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import compress
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from millwatch.cores import serial_blas
from millwatch.errors import MillwatchError
from millwatch.features.windows import Windows
from millwatch.model.crash_stop import CheckedWindows, failed_items, read_checks, refuse_silence
from millwatch.model.model import Model, load_model
from millwatch.model.states import is_plausible
from millwatch.model.training.historian.checks import recorded_checks
from millwatch.model.training.historian.records import RecordOptions, Records
from millwatch.model.training.segments import Data, Segment, select
from millwatch.model.upkeep import Correction, LevelLine, Recalibration, Upkeep
from millwatch.novelty.check import CrashStop
from millwatch.novelty.scale import DB
from millwatch.novelty.speed import Speed
from millwatch.novelty.wear import moved_peaks
from millwatch.recordings import Recording
from millwatch.recordings.channels import ChannelChoice
from millwatch.recordings.clock.zones import Zone
from millwatch.recordings.source import entries_in
from millwatch.wording import listed, number

log = logging.getLogger("millwatch")

Array = NDArray[np.float64]

_WEARS = np.linspace(-0.25, 0.25, 201)
# Correlations of the resonances with those of training. Under the first no wear is inferred, and under the second
# the mill is taken for one of another design. Days of one simulated mill give over 0.95, and sister mills over 0.8.
_LEAST_MATCH, _GOOD_MATCH = 0.3, 0.6
# The interval grows by this share of the distance from a checked level, and by up to the second at the worst match.
_WIDENING, _MISMATCH_WIDENING = 0.05, 0.6
# Checked levels that span this share of the trained range count as much for the slope as training does.
_SPAN_FOR_A_SLOPE = 0.15
_SLOPES = (0.5, 2.0)
# A figure is questioned if it lies this many half widths of the interval from the level that the mill sounds like.
_DOUBTFUL_HALF_WIDTHS = 1.25


def recalibrate(
    model: Model | str | os.PathLike[str],
    recording: Recording | Data,
    level: float | None = None,
    *,
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
    historian: Any = None,
    tag: str | None = None,
    timezone: Zone = None,
    **options: Unpack[RecordOptions],
) -> Model:
    """Correct a mill's model from a recording at a known level, after wear or new sensors, or for a sister mill.

    The correction allows for resonances that have moved, and for each sensor's gain and mounting. It needs none of
    the training recordings.

    Parameters
    ----------
    model
        A model with levels, or the path of its file. It is not changed.
    recording
        About a minute of running at a steady level: a `Recording`, or the path of a file or a folder. Without
        `level`, a manifest or a data frame with a level column. Two levels far apart correct the slope too.
    level
        The true level during `recording`, in the unit of training, as measured at a crash stop. The recording may
        then span 15 minutes at most.
    rate_hz, channels
        As in `millwatch.read`, for rows of the manifest that give none.
    historian, tag, timezone
        In place of `level`, take each window's from a historian's export. These and the other options, such as
        `crash_stops`, are as in `millwatch.train`.

    Returns
    -------
    Model
        A new model that reads `recording` as `level`. The last entry of its `recalibrations` says what had changed,
        and lists any doubt about the figure. Doubts are also logged as warnings.

    Raises
    ------
    MillwatchError
        If the model has no levels or is from release 0.1.0, the mill has stopped, or a sensor has failed.

    See Also
    --------
    millwatch.calibrate : Sets the threshold of an event, and does not change the level.
    """
    model = model if isinstance(model, Model) else load_model(model)
    upkeep = _upkeep_of(model)
    records = Records.read(historian, tag, timezone, **options)
    if records.main and level is not None:
        raise MillwatchError(
            "The plant's records give the levels. Leave out --level, or --historian and --crash-stops."
        )
    with serial_blas():
        if records.main:
            data = {"": recording} if isinstance(recording, Recording) else recording
            checked, notes = recorded_checks(model, data, records, rate_hz, channels)
            model = replace(model, join_notes=notes)
            _refuse_impossible(np.unique(checked.levels).tolist(), upkeep)
        else:
            segments = _segments(recording, level, records)
            _refuse_impossible(
                [each.entry.level for each in segments if each.entry.level is not None], upkeep
            )
            checked = read_checks(model, segments, rate_hz, channels, is_one_check=level is not None)
        change = _Change.find(upkeep, checked)
        refuse_silence(model, checked, change.unworn(checked.windows), upkeep.expected(checked.levels))
        corrected = _corrected(model, upkeep, checked, change)
    unit = model.level_unit if records.level_unit is None else records.level_unit
    corrected = replace(corrected, level_name=records.level_name or model.level_name, level_unit=unit)
    assert corrected.upkeep is not None
    for doubt in corrected.upkeep.history[-1].doubts:
        log.warning(doubt)
    return corrected


def _upkeep_of(model: Model) -> Upkeep:
    if not model.has_levels:
        raise MillwatchError(
            "The model gives labels and no level, so a level cannot correct it. Train it again with the new recordings."
        )
    if model.upkeep is None:
        raise MillwatchError(
            "The model was trained by an earlier release, and holds too little of its training data to be "
            "recalibrated. Train it again, with the new recording among the others."
        )
    return model.upkeep


def _segments(recording: Recording | Data, level: float | None, records: Records) -> list[Segment]:
    if level is None:
        if isinstance(recording, Recording):
            raise MillwatchError(
                "Give the recording's true level, as in recalibrate(model, recording, level=33)."
            )
        segments = [
            each
            for each in select(recording, need_labels=False, records=records).segments
            if each.entry.level is not None
        ]
        if not segments:
            raise MillwatchError(
                "No true level is given. Add --level or --historian, or give a manifest with a level column."
            )
        return segments
    if isinstance(level, bool) or not isinstance(level, int | float | np.number) or not math.isfinite(level):
        raise MillwatchError(f"The level must be a number, not {level!r}.")
    if isinstance(recording, Recording):
        entries = entries_in(recording, None, None)
    else:
        entries = [each.entry for each in select(recording, need_labels=False, records=records).segments]
    if any(entry.level not in (None, level) for entry in entries):
        raise MillwatchError("The manifest has levels of its own. Leave out --level, or give one recording.")
    return [Segment(replace(entry, level=float(level))) for entry in entries]


def _refuse_impossible(levels: Sequence[float], upkeep: Upkeep) -> None:
    low, high = upkeep.ends
    for level in levels:
        if not is_plausible(level, low, high):
            raise MillwatchError(
                f"A level of {level:g} lies far outside those of training, {number(low)} to {number(high)}. "
                "Give it in that unit."
            )


@dataclass(frozen=True)
class _Change:
    """How the installation differs from that of training."""

    upkeep: Upkeep
    wear: float
    match: float
    """The correlation of the resonances with those of training, once the wear is allowed for."""
    gains_db: Array

    @classmethod
    def find(cls, upkeep: Upkeep, checked: CheckedWindows) -> "_Change":
        (standard, loudness), expected = upkeep.features, upkeep.expected(checked.levels)
        group = standard.layout(upkeep.window)["log_lines"]
        old, new = (standard.of(each)[:, group.columns].mean(axis=0) for each in (expected, checked.windows))
        matches = moved_peaks(old, group, 1 - _WEARS) @ moved_peaks(new, group, np.ones(1))[0]
        wear = _WEARS[matches.argmax()] if matches.max() > _LEAST_MATCH else 0.0
        gains_db = 2 * (loudness.of(checked.windows) - loudness.of(expected)).mean(axis=0) / DB
        return cls(upkeep, round(float(wear), 4), float(matches.max()), gains_db)

    def unworn(self, windows: Windows) -> Windows:
        """Undo the wear and the gains, and nothing else. The result does not depend much on the stated level."""
        upkeep, nepers = self.upkeep, self.gains_db * DB
        offset, bands = (
            np.zeros_like(upkeep.curves[0][0]),
            upkeep.features[0].layout(upkeep.window)["bands"].columns,
        )
        offset[bands] = -np.repeat(nepers, len(offset[bands]) // len(nepers))
        return Correction(upkeep.features, upkeep.window, self.wear, (offset, -nepers / 2), LevelLine())(
            windows
        )

    def correction(self, checked: CheckedWindows) -> Correction:
        """Gives the checked windows the mean features that training has at their levels."""
        upkeep = self.upkeep
        no_offsets = tuple(np.zeros_like(curve[0]) for curve in upkeep.curves)
        moving = Correction(upkeep.features, upkeep.window, self.wear, no_offsets, LevelLine())
        new, old = moving(checked.windows), upkeep.expected(checked.levels)
        differences = (features.of(old) - features.of(new) for features in upkeep.features)
        return replace(
            moving, offsets=tuple(x.mean(axis=0, dtype=np.float64).astype(x.dtype) for x in differences)
        )


def _corrected(model: Model, upkeep: Upkeep, checked: CheckedWindows, change: _Change) -> Model:
    levels, correction = model.estimator.levels, change.correction(checked)
    assert levels is not None
    line = _line(levels.predict(correction(checked.windows))[:, 0], checked.levels, change)
    as_before = upkeep.correction(checked.windows) if upkeep.correction else checked.windows
    before, unworn = levels.predict(as_before), levels.predict(change.unworn(checked.windows))
    before = upkeep.correction.line(before) if upkeep.correction else before
    # The old model can confirm a figure only if it still knows the sound.
    is_familiar = np.median(model.novelty(checked.windows, as_before).score) <= 1
    stop = CrashStop(
        checked.windows,
        model.novelty.labels.index(None),
        upkeep.expected([checked.levels.mean(), *upkeep.ends]),
    )
    entry = Recalibration(
        time=checked.time or datetime.now(UTC).replace(microsecond=0),
        files=checked.files,
        n_windows=len(checked.levels),
        levels=line.checked,
        readings=checked.by_level(before)[:, 0].tolist(),
        sounds_like=checked.by_level(unworn)[:, 0].tolist(),
        wear=change.wear,
        gains_db=change.gains_db.round(2).tolist(),
        doubts=tuple(_doubts(model, checked, change, [unworn, before] if is_familiar else [unworn])),
    )
    step_db = np.subtract(entry.gains_db, upkeep.history[-1].gains_db if upkeep.history else 0)
    return replace(
        model,
        upkeep=replace(upkeep, correction=replace(correction, line=line), history=(*upkeep.history, entry)),
        novelty=model.novelty.recalibrated(stop),
        turning=model.turning and model.turning.recalibrated(checked.windows, checked.levels.mean()),
        health=model.health.with_gains(step_db),
        stop=replace(model.stop, trained_db=model.stop.trained_db + step_db),
    )


def _line(read: Array, true: Array, change: _Change) -> LevelLine:
    """A line through the mean of the checked windows. The more their levels differ, the more they set its slope."""
    prior, spread = (_SPAN_FOR_A_SLOPE * np.ptp(change.upkeep.ends) / 2) ** 2, true.var()
    response = (np.mean((read - read.mean()) * (true - true.mean())) + prior) / (spread + prior)
    slope = 1 / float(np.clip(response, *_SLOPES))
    mismatch = np.clip(1 - change.match, 0, 1) * prior / (spread + prior)
    return LevelLine(
        slope=slope,
        offset=true.mean() - slope * read.mean(),
        widening=_WIDENING + _MISMATCH_WIDENING * mismatch,
        checked=np.unique(true).tolist(),
    )


def _doubts(
    model: Model, checked: CheckedWindows, change: _Change, readings: Sequence[Array]
) -> Iterator[str]:
    """A figure is questioned if it is far from all the `readings`, of which the first allows for wear and gains."""
    for side in compress(("lower", "higher"), failed_items(model, Speed, checked.windows)):
        yield (
            f"The speed in this recording is {side} than any that the model covers. The new model holds only at this "
            "speed, so keep the old one unless the mill now always runs at it."
        )
    if change.match < _GOOD_MATCH and np.ptp(checked.levels) == 0:
        yield (
            "The resonances differ from those in training by more than wear explains, so the correction holds only "
            "near this level. Recalibrate from two levels far apart, or train a model on this mill."
        )
    doubtful = [
        f"the recording given as {number(true)} sounds like {number(heard[0][0])}"
        for true, *heard in zip(np.unique(checked.levels), *map(checked.by_level, readings), strict=True)
        if all(abs(level - true) > _DOUBTFUL_HALF_WIDTHS * (high - level) for level, _, high in heard)
    ]
    if doubtful:
        yield (
            f"Check the figure: once wear and gains are allowed for, {listed(doubtful)}. If the figure "
            "is wrong, every reading of the new model will be off by as much, so keep the old one."
        )

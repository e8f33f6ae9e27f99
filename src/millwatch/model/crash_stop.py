"""Reading the recordings that a model is recalibrated from, and refusing those that would spoil it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from millwatch.cores import parallel_map
from millwatch.errors import MillwatchError
from millwatch.features.turns_1 import RPM, of_turns, tacho_features
from millwatch.features.windows import Extractor, Windows
from millwatch.model.health import alive, examine
from millwatch.model.intake import Intake, TooShort
from millwatch.model.model import Model
from millwatch.model.training.segments import Segment
from millwatch.novelty.check import Check
from millwatch.novelty.running_evidence import RunningEvidence
from millwatch.novelty.scale import DB
from millwatch.novelty.swell import Swell
from millwatch.recordings.channels import ChannelChoice
from millwatch.recordings.clock.spans import span_text
from millwatch.recordings.source import Source
from millwatch.recordings.windowing import Cut
from millwatch.wording import counted, listed

log = logging.getLogger("millwatch")

Array = NDArray[np.float64]

_LEAST_WINDOWS, _ENOUGH_S = 3, 20.0
_MOST_FAULTY = 0.25
# One measurement stands for the level over this long at most.
_STEADY_S = 900.0
# A recording that runs on into the stop falls this far, and stays there for longer than a shell sensor's quiet
# part of a turn.
_RUN_DOWN_DB, _RUN_DOWN_S = 6.0, 4.0
# A new sensor is some 6 dB off, and a stopped mill is 15 dB quieter or more.
_MOST_GAIN_LOSS_DB = 14.0
# A sensor that hears the machine has at least this share of the peaks that training has at that level.
_LEAST_PEAKS = 0.45
# Peaks are measured by this quantile over the bands, since an open cable picks up a few peaks of hum.
_PEAKS_QUANTILE = 0.85


@dataclass(frozen=True)
class CheckedWindows:
    """Healthy windows of a running machine, with their features and without their samples."""

    windows: Windows
    levels: Array
    files: tuple[str, ...]
    time: datetime | None
    """When the latest recording began, if that is known."""

    def by_level(self, rows: Array) -> Array:
        """The mean row at each distinct level, in rising order."""
        return np.array([rows[self.levels == level].mean(axis=0) for level in np.unique(self.levels)])


def read_checks(
    model: Model,
    segments: Sequence[Segment],
    rate_hz: float | None,
    channels: ChannelChoice,
    *,
    is_one_check: bool,
) -> CheckedWindows:
    """With `is_one_check`, all the segments got their level from one measurement, so they must be close in time."""
    assert model.upkeep is not None
    extractors: list[Extractor] = [features.extractor(model.window) for features in model.upkeep.features]
    extractors += [of_turns] if model.turning else []

    def examined(cut: Cut) -> tuple[NDArray, ...]:
        samples, vitals = examine(cut)
        is_sound = model.health.healthy(vitals) & alive(vitals).all(axis=1)
        sound = samples[is_sound]
        turns = tacho_features(cut, sound, model.rate_hz, is_sound)
        return vitals, is_sound, *(turns[each] if each in turns else each(sound) for each in extractors)

    parts, times, too_short = [], [], []
    running_s, first_s, last_s = 0.0, np.inf, -np.inf
    for segment in segments:
        source = Source.open(segment.entry, rate_hz, channels)
        try:
            cuts = Intake(source, model.window, model.channels, model.window.n_times, "the model")
            vitals, is_sound, *tables = map(np.concatenate, zip(*parallel_map(examined, cuts), strict=True))
        except TooShort as error:
            too_short.append(error)
            continue
        if (~is_sound).mean() > _MOST_FAULTY:
            _refuse_fault(model, source.name, vitals[~is_sound])
        is_running = np.arange(is_sound.sum()) < _before_the_stop(source.name, tables[1], model.window_s)
        if model.turning:
            is_running &= ~np.isnan(tables[2][:, RPM])
        parts.append(
            [*(each[is_running] for each in tables), np.full(is_running.sum(), segment.entry.level, float)]
        )
        times += [source.start_time + timedelta(seconds=source.start_s)] if source.start_time else []
        running_s += (own_s := is_running.sum() * model.window_s)
        if source.start_time and own_s:
            first_s, last_s = min(first_s, times[-1].timestamp()), max(last_s, times[-1].timestamp() + own_s)
        if is_one_check and max(running_s, last_s - first_s) > _STEADY_S:
            raise MillwatchError(
                f"{listed(dict.fromkeys(each.entry.file for each in segments))}: the recording spans over "
                f"{span_text(_STEADY_S)}, and a mill's level does not stay the same for so long. With --level, give "
                "only the last minutes before the stop. Or give the stop's time and level with --crash-stops, or the "
                "moving level with --historian."
            )
    if not parts:
        raise too_short[0]
    *tables, levels = map(np.concatenate, zip(*parts, strict=True))
    files = tuple(dict.fromkeys(segment.entry.file for segment in segments))
    if len(levels) < _LEAST_WINDOWS:
        raise MillwatchError(
            f"{listed(files)}: {counted(len(levels), 'window')} of running cannot correct a model. Record the whole "
            "minute before the stop."
        )
    if (length_s := len(levels) * model.window_s) < _ENOUGH_S:
        log.warning(f"The correction rests on only {length_s:.3g} s of running. A minute gives a better one.")
    no_samples = np.empty((len(levels), 0, 0), np.float32)
    windows = Windows.of(no_samples, model.window, dict(zip(extractors, tables, strict=True)))
    return CheckedWindows(windows, levels, files, max(times, key=datetime.timestamp, default=None))


def _refuse_fault(model: Model, name: str, vitals: Array) -> None:
    reasons, counts = np.unique(model.health.reasons(vitals, model.channels), return_counts=True)
    is_stop = alive(vitals).all() and model.health.failed(vitals).all()
    cause = "The mill has stopped, or the sensors have failed" if is_stop else "A sensor has failed"
    raise MillwatchError(
        f"{name}: {reasons[counts.argmax()]}. {cause}. Recalibrate from a running mill, with every sensor working."
    )


def _before_the_stop(name: str, loudness: Array, window_s: float) -> int:
    """How many windows come before the machine runs down, which may be all."""
    loudness_db = 2 * loudness.mean(axis=1) / DB
    n_running = int(np.flatnonzero(loudness_db >= np.quantile(loudness_db, 0.85) - _RUN_DOWN_DB)[-1]) + 1
    if (stopped_s := (len(loudness) - n_running) * window_s) < _RUN_DOWN_S:
        return len(loudness)
    log.info(f"{name}: its last {stopped_s:.3g} s are left out, since the mill has stopped there.")
    return n_running


def failed_items(model: Model, kind: type[Check], windows: Windows) -> NDArray[np.bool_]:
    """By item of that check, whether most of the windows fail it. A model without the check has no items."""
    index = model.novelty.labels.index(None)
    for check in model.novelty.checks:
        if type(check) is kind:
            return np.median(check.score(windows)[:, index], axis=0) > check.threshold[index]
    return np.zeros(0, bool)


def refuse_silence(model: Model, checked: CheckedWindows, unworn: Windows, expected: Windows) -> None:
    """Refuse a stopped mill, and a sensor that carries only noise. The correction would make either sound full.

    The model's own status cannot tell: after a large change it finds the running mill unfamiliar too.
    """
    assert model.upkeep is not None
    (standard, loudness), n_channels = model.upkeep.features, model.window.n_channels
    columns = standard.layout(model.window)["broad_lines"].columns
    peaks, usual_peaks = (
        np.quantile(
            np.abs(standard.of(each)[:, columns].mean(axis=0)).reshape(n_channels, -1), _PEAKS_QUANTILE, 1
        )
        for each in (checked.windows, expected)
    )
    loss_db = 2 * (loudness.of(expected) - loudness.of(checked.windows)).mean(axis=0) / DB
    [evidence] = (check for check in model.novelty.checks if isinstance(check, RunningEvidence))
    index = model.novelty.labels.index(None)
    had_peaks = evidence.can_blame[index, :-1]
    is_silent = had_peaks & (peaks < _LEAST_PEAKS * usual_peaks) | (loss_db > 2 * _MOST_GAIN_LOSS_DB)
    signs = {
        "it lacks the usual impacts": failed_items(model, RunningEvidence, unworn)[-1],
        "it lacks the usual resonances": is_silent.all(),
        f"every sensor is {loss_db.min():.0f} dB quieter or more": (loss_db > _MOST_GAIN_LOSS_DB).all(),
        "its sound no longer rises once a turn": not model.turning
        and failed_items(model, Swell, checked.windows).any(),
    }
    name = listed(checked.files)
    for sign in compress(signs, signs.values()):
        raise MillwatchError(
            f"{name}: the mill seems to have stopped, since {sign}. Give the minute before the stop."
        )
    if is_silent.any():
        names = listed(model.channels.name(int(channel)) for channel in np.flatnonzero(is_silent))
        raise MillwatchError(
            f"{name}: {names} carries only noise, or far more of it than in training. If the sensor has failed, "
            "repair it and record again. If the plant has become that much louder, train a new model."
        )

"""Windows that span a mill's turn, by its tacho or its sound, and with a tacho none from a mill that stood still."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError, about
from millwatch.features.turns_1 import RPM, of_turns, turns_in
from millwatch.features.windows import Windows
from millwatch.learn.thinning import evenly_spaced
from millwatch.logs import collected
from millwatch.model.labels import Role
from millwatch.model.training.segments import Segment
from millwatch.recordings import Entry
from millwatch.recordings.channels import Channels
from millwatch.recordings.source import Source
from millwatch.rotation.frames import ShellFramer, frame_length
from millwatch.rotation.marks import LONGEST_TURN_S
from millwatch.rotation.sound import sound_turns

log = logging.getLogger("millwatch")

DEFAULT_WINDOW_S = 1.0

# A window of three turns holds at least two pulses wherever it starts, even at two thirds of the usual speed.
_LEAST_TURNS = 3
_TACHO_NAME = re.compile(r"tach|key ?phasor", re.IGNORECASE)
_SURVEYED, _SURVEYED_BY_SOUND, _SURVEYED_S = 12, 5, 4 * LONGEST_TURN_S


def sensors_of(source: Source, tacho: str | int | None) -> Channels:
    """The source's channels, with the tacho set apart."""
    if tacho is not None:
        with about(f"{source.name}, for the tacho"):
            return source.channels.with_tacho(tacho)
    for name in filter(_TACHO_NAME.search, source.channels.names or ()):
        log.warning(
            f'{name} is read as a vibration sensor. If it gives a pulse once a turn, add --tacho "{name}".'
        )
    return source.channels


def window_of_turns(
    window_s: float, segments: Sequence[Segment], open_source: Callable[[Entry], Source], channels: Channels
) -> float:
    """Return the length in seconds of the whole number of turns that is nearest to `window_s`, and at least three."""
    turns_s = _survey(segments, _SURVEYED, lambda entry: _turn_by_tacho_s(open_source(entry), channels))
    turns_s = turns_s[~np.isnan(turns_s)]
    if not len(turns_s):
        raise MillwatchError(
            f"The tacho, {channels.tacho_name}, gives no steady pulse once a turn. Name the right channel with "
            f"--tacho, and record for {_LEAST_TURNS} turns or more."
        )
    turn_s = float(np.median(turns_s))
    n_turns = max(_LEAST_TURNS, round(min(window_s / turn_s, 1e6)))
    log.info(f"With a tacho, a window is {n_turns} turns at {60 / turn_s:.3g} rpm: {n_turns * turn_s:.3g} s.")
    return n_turns * turn_s


def window_of_a_turn(segments: Sequence[Segment], open_source: Callable[[Entry], Source]) -> float:
    """The default window for a mill without a tacho: its turn in whole seconds, if most recordings' sound shows it.

    A shell sensor hears a steady sound for part of each turn. In a shorter window, a running mill can therefore sound
    just like a twin that runs beside a stopped one.
    """
    turns_s = _survey(segments, _SURVEYED_BY_SOUND, lambda entry: _turn_by_sound_s(open_source(entry)))
    if 2 * np.isfinite(turns_s).sum() <= len(turns_s):
        return DEFAULT_WINDOW_S
    turn_s = float(np.nanmedian(turns_s))
    if (window_s := max(float(round(turn_s)), DEFAULT_WINDOW_S)) > DEFAULT_WINDOW_S:
        log.info(f"The sound rises once a turn, at {60 / turn_s:.3g} rpm, so a window is {window_s:g} s.")
    return window_s


def _survey(segments: Sequence[Segment], most: int, turn_s: Callable[[Entry], float]) -> NDArray[np.float64]:
    """The length of a turn in each of some recordings of the running mill. It is NaN in one that shows none."""
    running, turns_s = [each for each in segments if each.wanted and each.role != Role.STOPPED], []
    for index in evenly_spaced(len(running), most):
        # Cutting names the recordings that cannot be read, and what is odd about the others.
        with suppress(MillwatchError), collected():
            turns_s.append(turn_s(running[index].entry))
    return np.array(turns_s)


def _turn_by_tacho_s(source: Source, channels: Channels) -> float:
    assert channels.tacho is not None
    row = channels.inputs.find_in(source.channels, owner="the first recording", chosen=source.chosen)
    pulses = [block[row[channels.tacho.place]].copy() for block in _first_blocks(source)]
    _, turns, frame_s = turns_in(np.hstack([[], *pulses]), source.rate_hz)
    return float(np.median(np.diff(turns))) * frame_s if len(turns) else np.nan


def _turn_by_sound_s(source: Source) -> float:
    """By the first sensor that shows it."""
    frame_s = frame_length(source.rate_hz) / source.rate_hz
    framers = [ShellFramer(source.rate_hz) for _ in range(source.channels.count)]
    by_block = [
        [frame(x).power for frame, x in zip(framers, block, strict=True)] for block in _first_blocks(source)
    ]
    for parts in zip(*by_block, strict=True):
        if len(turns := sound_turns(np.vstack(parts), frame_s)):
            return float(np.median(np.diff(turns))) * frame_s
    return np.nan


def _first_blocks(source: Source) -> Iterator[NDArray[np.floating]]:
    """Enough of a recording for a few of the longest turns."""
    n_left = round(_SURVEYED_S * source.rate_hz)
    for block in source.blocks:
        yield block[:, :n_left]
        if (n_left := n_left - block.shape[1]) <= 0:
            return


def turns_steadily(windows: Windows) -> NDArray[np.bool_]:
    return ~np.isnan(windows.features(of_turns)[:, RPM])

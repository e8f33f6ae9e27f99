"""Windows that span a mill's turn, by its tacho or its sound, and with a tacho none from a mill that stood still."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError, about
from millwatch.features.turns_1 import RPM, of_turns, turns_in
from millwatch.features.windows import Windows
from millwatch.learn.thinning import evenly_spaced
from millwatch.logs import collected
from millwatch.model.labels import HARMLESS, Role
from millwatch.model.training.segments import Segment
from millwatch.recordings import Entry
from millwatch.recordings.channels import Channels
from millwatch.recordings.source import Source
from millwatch.rotation.frames import ShellFramer, frame_length
from millwatch.rotation.marks import LONGEST_TURN_S
from millwatch.rotation.sound import COARSE_STEP_S, common_turn_s, loudness_of

log = logging.getLogger("millwatch")

T = TypeVar("T")

DEFAULT_WINDOW_S = 1.0

# A window of three turns holds at least two pulses wherever it starts, even at two thirds of the usual speed.
_LEAST_TURNS = 3
# A clip of another machine may rise and fall once for any reason, so its sound must repeat. A mill's recordings that
# are shorter than a turn get a window of about their own length.
_LEAST_TURNS_OF_A_MILL, _LEAST_TURNS_OF_OTHERS = 1.1, 2.0
_TACHO_NAME = re.compile(r"tach|key ?phasor", re.IGNORECASE)
_SURVEYED, _SURVEYED_BY_SOUND, _SURVEYED_S = 12, 7, 4 * LONGEST_TURN_S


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
    if not (turns_s := [each for each in turns_s if not np.isnan(each)]):
        raise MillwatchError(
            f"The tacho, {channels.tacho_name}, gives no steady pulse once a turn. Name the right channel with "
            f"--tacho, and record for {_LEAST_TURNS} turns or more."
        )
    turn_s = float(np.median(turns_s))
    n_turns = max(_LEAST_TURNS, round(min(window_s / turn_s, 1e6)))
    log.info(f"With a tacho, a window is {n_turns} turns at {60 / turn_s:.3g} rpm: {n_turns * turn_s:.3g} s.")
    return n_turns * turn_s


def window_of_a_turn(
    segments: Sequence[Segment], open_source: Callable[[Entry], Source], *, is_mill: bool
) -> float:
    """The default window without a tacho: the machine's turn in whole seconds, if most recordings' sound shows it.

    A shell sensor hears a steady sound for part of each turn. In a shorter window, a running mill can therefore sound
    just like a twin that runs beside a stopped one. A guard keeps the short window, which raises its alarm sooner.
    """
    roles = {each.entry.label: each.role for each in segments if each.wanted}
    is_guard = len(roles) < 2 or Role.FOREIGN in roles.values() or set(roles.values()) <= set(HARMLESS)
    if is_guard and not is_mill:
        return DEFAULT_WINDOW_S
    heard = _survey(segments, _SURVEYED_BY_SOUND, lambda entry: _loudness_by_sensor(open_source(entry)))
    if not heard:
        return DEFAULT_WINDOW_S
    loudnesses, lengths_s = zip(*heard, strict=True)
    least_turns = _LEAST_TURNS_OF_A_MILL if is_mill else _LEAST_TURNS_OF_OTHERS
    turn_s = max(
        (common_turn_s(each, least_turns) or 0 for each in zip(*loudnesses, strict=False)), default=0
    )
    window_s = float(min(round(turn_s), int(np.median(lengths_s))))
    if window_s > DEFAULT_WINDOW_S:
        log.info(f"The sound rises and falls as a mill turns, so a window is {window_s:g} s.")
    return max(window_s, DEFAULT_WINDOW_S)


def _survey(segments: Sequence[Segment], most: int, measure: Callable[[Entry], T]) -> list[T]:
    """`measure` of some recordings of the running machine."""
    running, found = [each for each in segments if each.wanted and each.role != Role.STOPPED], []
    for index in evenly_spaced(len(running), most):
        # Cutting names the recordings that cannot be read, and what is odd about the others.
        with suppress(MillwatchError), collected():
            found.append(measure(running[index].entry))
    return found


def _turn_by_tacho_s(source: Source, channels: Channels) -> float:
    assert channels.tacho is not None
    row = channels.inputs.find_in(source.channels, owner="the first recording", chosen=source.chosen)
    pulses = [block[row[channels.tacho.place]].copy() for block in _first_blocks(source)]
    _, turns, frame_s = turns_in(np.hstack([[], *pulses]), source.rate_hz)
    return float(np.median(np.diff(turns))) * frame_s if len(turns) else np.nan


def _loudness_by_sensor(source: Source) -> tuple[list[NDArray[np.float64]], float]:
    """Also the length of the signal that was read, in seconds."""
    framers = [ShellFramer(source.rate_hz) for _ in range(source.channels.count)]
    by_block, n_times = [], 0
    for block in _first_blocks(source):
        by_block.append([frame(x).power for frame, x in zip(framers, block, strict=True)])
        n_times += block.shape[1]
    size = max(1, round(COARSE_STEP_S * source.rate_hz / frame_length(source.rate_hz)))
    loudnesses = [loudness_of(np.vstack(parts), size) for parts in zip(*by_block, strict=True)]
    return loudnesses, n_times / source.rate_hz


def _first_blocks(source: Source) -> Iterator[NDArray[np.floating]]:
    """Enough of a recording for a few of the longest turns."""
    n_left = round(_SURVEYED_S * source.rate_hz)
    for block in source.blocks:
        yield block[:, :n_left]
        if (n_left := n_left - block.shape[1]) <= 0:
            return


def turns_steadily(windows: Windows) -> NDArray[np.bool_]:
    return ~np.isnan(windows.features(of_turns)[:, RPM])

"""Training with a tacho: windows of whole turns, and none from a mill that stood still."""

import logging
import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError, about
from millwatch.features.turns_1 import RPM, of_turns, turns_in
from millwatch.features.windows import Windows
from millwatch.learn.thinning import evenly_spaced
from millwatch.model.labels import Role
from millwatch.model.training.segments import Segment
from millwatch.recordings import Entry
from millwatch.recordings.channels import Channels
from millwatch.recordings.source import Source
from millwatch.rotation.marks import LONGEST_TURN_S

log = logging.getLogger("millwatch")

# A window of three turns holds at least two pulses wherever it starts, even at two thirds of the usual speed.
_LEAST_TURNS = 3
_TACHO_NAME = re.compile(r"tach|key ?phasor", re.IGNORECASE)
_SURVEYED, _SURVEYED_S = 12, 4 * LONGEST_TURN_S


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
    running, turns_s = [each for each in segments if each.role != Role.STOPPED], []
    for index in evenly_spaced(len(running), _SURVEYED):
        with suppress(MillwatchError):  # Cutting names the recordings that cannot be read.
            turns_s += _turn_s(open_source(running[index].entry), channels)
    if not turns_s:
        raise MillwatchError(
            f"The tacho, {channels.tacho_name}, gives no steady pulse once a turn. Name the right channel with "
            f"--tacho, and record for {_LEAST_TURNS} turns or more."
        )
    turn_s = float(np.median(turns_s))
    n_turns = max(_LEAST_TURNS, round(min(window_s / turn_s, 1e6)))
    log.info(f"With a tacho, a window is {n_turns} turns at {60 / turn_s:.3g} rpm: {n_turns * turn_s:.3g} s.")
    return n_turns * turn_s


def _turn_s(source: Source, channels: Channels) -> list[float]:
    """The median length of a recording's first turns, if it has any."""
    assert channels.tacho is not None
    row = channels.inputs.find_in(source.channels, owner="the first recording", chosen=source.chosen)
    samples = np.empty(0)
    for block in source.blocks:
        samples = np.append(samples, block[row[channels.tacho.place]])
        if len(samples) >= _SURVEYED_S * source.rate_hz:
            break
    _, turns, frame_s = turns_in(samples, source.rate_hz)
    return [float(np.median(np.diff(turns))) * frame_s] if len(turns) else []


def turns_steadily(windows: Windows) -> NDArray[np.bool_]:
    return ~np.isnan(windows.features(of_turns)[:, RPM])

"""Version 1 of the features of turns: a window's speed, and the toe's angle at each sensor.

They need the tacho beside the sensors, so they are computed where windows are cut. Once this version is released,
the angles that `rotation` gives for a tacho are frozen with it.
"""

import numpy as np
from numpy.typing import NDArray

from millwatch.features.windows import Extractor
from millwatch.recordings.windowing import Cut
from millwatch.rotation.angles import fit_shapes
from millwatch.rotation.frames import ShellFramer, frame_length, tacho_frames
from millwatch.rotation.profile import Profile, mean_profile
from millwatch.rotation.tacho import pulse_times, tacho_turns

RPM, PULSES, TOES = 0, 1, slice(2, None)
"""The columns of a row."""


def turns_in(tacho: NDArray[np.floating], rate_hz: float) -> tuple[int, NDArray[np.float64], float]:
    """Return a tacho's number of pulses, the start and end of each whole turn in frames, and a frame's length in s."""
    frame_s = frame_length(rate_hz) / rate_hz
    pulses = pulse_times(tacho_frames(tacho, rate_hz), frame_s)
    return len(pulses), tacho_turns(pulses, frame_s), frame_s


def turn_features(
    samples: NDArray[np.float32], tacho: NDArray[np.floating], rate_hz: float
) -> NDArray[np.float64]:
    """For windows of shape (n_windows, n_channels, n_times) and their tacho's. What cannot be measured is NaN."""
    rows = np.full((len(samples), 2 + samples.shape[1]), np.nan)
    places, profiles = [], []
    for window, pulsing in enumerate(tacho):
        rows[window, PULSES], turns, frame_s = turns_in(pulsing, rate_hz)
        if not len(turns):
            continue
        rows[window, RPM] = 60 / (np.diff(turns).mean() * frame_s)
        for channel, signal in enumerate(samples[window]):
            power = ShellFramer(rate_hz)(signal).power
            if heard := [profile for turn in turns if (profile := Profile.of(power, *turn))]:
                places.append((window, channel))
                profiles.append(mean_profile(heard))
    if places:
        toes_deg = fit_shapes(*map(np.array, zip(*profiles, strict=True))).toe_deg
        rows[:, TOES][tuple(np.transpose(places))] = toes_deg
    return rows


def tacho_features(
    cut: Cut, samples: NDArray[np.float32], rate_hz: float, rows: NDArray[np.bool_] | slice = slice(None)
) -> dict[Extractor, NDArray[np.float64]]:
    """What `Windows.of` takes, for the `rows` of a cut, whose centred `samples` these are. Empty without a tacho."""
    return {of_turns: turn_features(samples, cut.tacho.windows()[rows, 0], rate_hz)} if cut.tacho else {}


def of_turns(windows: NDArray[np.float32]) -> NDArray[np.float64]:
    """The key under which `Windows` holds these features. Windows that came without their tacho have none."""
    return np.full((len(windows), 2 + windows.shape[1]), np.nan)

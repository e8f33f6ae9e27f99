"""Which features each expert of a committee sees: those of every sensor, or those of one for when another fails."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from millwatch.features.sets import STANDARD
from millwatch.features.windows import WindowFormat
from millwatch.learn.embedding import Space
from millwatch.wording import listed

TONES = "fine_lines", "log_lines", "broad_lines"
POOLED = "blows"
"""The features of impacts are averaged over the sensors. If one has failed, they are computed from the others."""
TEXTURE = "texture"
"""The groups that depend on neither gain nor mounting, seen together by one expert."""
_WHAT_THEY_MEASURE = {
    "where the tones and resonances lie": (*TONES, "resonances"),
    "the shape of the spectrum": ("bands", "spectrum", "steady"),
    "damping": ("damping",),
    "impacts and their rhythm": ("envelope", POOLED),
    "damping and impacts together": (TEXTURE,),
    "the phase between sensors": ("coherence",),
    "loudness": ("loudness",),
}

# A mounting changes the spectrum smoothly, so subtracting a running mean removes it and keeps the wide resonances.
# This many bins of `steady` are about 2.5 kHz.
_TREND_BINS = 15

# More sensors share a spare expert with their neighbours, so that training does not slow with their number.
_MOST_BANKS = 4
_SPARE_AXES = 95


def spaces(window: WindowFormat, tones_prior: float = 1.0) -> list[Space]:
    """The experts that see every sensor."""
    layout = STANDARD.layout(window)
    columns = {name: group.columns for name, group in layout.items()}
    columns[POOLED] = slice(columns["contrasts"].start, columns["bursts"].stop)
    invariant, middle_prior = ("envelope", "damping", POOLED), tones_prior**0.5
    texture = "envelope", "contrasts", "blows", "bursts", "damping"
    trend = len(layout["steady"].of_channel(0)), _TREND_BINS
    return [
        *(Space(name, columns[name], prior=tones_prior) for name in TONES),
        Space("resonances", columns["steady"], prior=middle_prior, detrend=trend),
        *(Space(name, columns[name]) for name in ("spectrum", "steady", "coherence") if name in columns),
        *(Space(name, columns[name], standardise=True) for name in ("bands", *invariant)),
        *(Space(name, columns[name], standardise=True, curved=True) for name in invariant),
        Space(
            TEXTURE,
            slice(columns[texture[0]].start, columns[texture[-1]].stop),
            standardise=True,
            prior=middle_prior,
            parts=tuple(layout[name].columns.stop - layout[name].columns.start for name in texture),
        ),
    ]


def spare_spaces(experts: Sequence[Space], n_channels: int) -> tuple[list[Space], NDArray[np.intp]]:
    """Smaller experts that each see one sensor, and for each the first and the stop of its sensors."""
    edges = np.unique(np.linspace(0, n_channels, _MOST_BANKS + 1).round().astype(np.intp))
    spares, sensors = [], []
    for expert in experts:
        start, width = expert.columns.start, (expert.columns.stop - expert.columns.start) // n_channels
        if expert.name == POOLED:
            spares.append(replace(expert, n_axes=_SPARE_AXES))
            sensors.append((0, 0))
        elif expert.name not in ("coherence", TEXTURE):
            for first, stop in pairwise(edges):
                columns = slice(start + first * width, start + stop * width)
                prior = expert.prior / (len(edges) - 1)
                spares.append(replace(expert, columns=columns, prior=prior, n_axes=_SPARE_AXES))
                sensors.append((first, stop))
    return spares, np.array(sensors, np.intp)


def working(sensors: NDArray[np.intp], failed: Collection[int]) -> NDArray[np.bool_]:
    """Which spare experts see no failed sensor. None is kept if only those that pool the sensors would be left."""
    first, stop = sensors.T
    is_kept = ~np.any([(first <= channel) & (channel < stop) for channel in failed], axis=0)
    return is_kept & (stop > first)[is_kept].any()


def group_shares(experts: Sequence[Space], weights: NDArray[np.float64]) -> dict[str, float]:
    """Each feature group's share of the weights. Every expert has the same number of weights."""
    shares = weights.reshape(len(experts), -1).sum(axis=1) / weights.sum()
    names = np.array([expert.name for expert in experts])
    return {str(name): float(shares[names == name].sum()) for name in names}


def describe_reliance(shares: Mapping[str, float]) -> str:
    """The shares of the feature groups, summed by what they measure.

    >>> describe_reliance({"damping": 0.5, "fine_lines": 0.1, "log_lines": 0.4}).count("50")
    2
    """
    sums = {what: sum(shares.get(name, 0) for name in names) for what, names in _WHAT_THEY_MEASURE.items()}
    largest = sorted((what for what in sums if sums[what] >= 0.005), key=sums.__getitem__, reverse=True)
    return listed((f"{what} ({100 * sums[what]:.0f} %)" for what in largest), len(largest))

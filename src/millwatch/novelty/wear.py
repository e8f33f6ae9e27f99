"""Whether the resonances have moved further than training prepares for, as they do when liners wear."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.features.layout import FeatureGroup
from millwatch.features.sets import STANDARD, FeatureSet
from millwatch.features.warping import Warp
from millwatch.features.windows import WindowFormat, Windows
from millwatch.learn.thinning import evenly_spaced
from millwatch.novelty.check import Check, KnownWindows
from millwatch.recordings.channels import Channels

Array = NDArray[np.float32]

# The logarithms of the frequency ratios that are tried. The middle one is 0.
_SHIFTS = np.linspace(-0.15, 0.15, 41)
# The resonances may move this far, or as far as they seem to in training and its changed copies, times the margin.
_LEAST_THRESHOLD, _QUANTILE, _MARGIN = 0.044, 0.97, 1.2
# Resonances have been found if they correlate with those of training this well, as a share of what the poorest
# tenth of the training windows reach. They have moved if that is better than in their old places by the second share.
_LEAST_MATCH, _LEAST_GAIN = 0.6, 0.15
# Wear is no event, so this check never lifts the novelty as far as one.
_CEILING = 1.4
# A median over this many bands takes out a tone, which fills one band or two, and keeps a resonance.
_MEDIAN_BANDS = 5


@dataclass(frozen=True, eq=False)
class Wear(Check):
    """The two items are how far the resonances lie lower, and higher, as the logarithm of the frequency ratio.

    Only windows with a level are checked.
    """

    name = "wear"
    subject = "wear"
    names_cause = reads_correction = True

    class_index: NDArray[np.intp]
    shifts: NDArray[np.float64]
    templates: Array
    """The mean resonances of training after each shift, a row each. Without levels, there are no columns."""
    least_match: NDArray[np.float64]
    least_gain: NDArray[np.float64]

    @classmethod
    def fit(cls, known: KnownWindows) -> Self:
        threshold, gain = np.full((len(known.labels), 2), _LEAST_THRESHOLD), np.array(_LEAST_GAIN)
        if None not in known.labels:
            no_templates = np.empty((len(_SHIFTS), 0), np.float32)
            return cls((STANDARD,), threshold, _CEILING, np.array(0), _SHIFTS, no_templates, gain, gain)
        index = known.labels.index(None)
        every = known.windows.take(known.members[index])
        windows = every.take(evenly_spaced(len(every), 512))
        peaks = _peaks(STANDARD, windows)
        templates = moved_peaks(
            peaks.mean(axis=0), STANDARD.layout(windows.format)["log_lines"], np.exp(_SHIFTS)
        )
        least = np.array(_LEAST_MATCH * np.quantile(_matches(templates, peaks).max(axis=1), 0.1))
        check = cls((STANDARD,), threshold, _CEILING, np.array(index), _SHIFTS, templates, least, gain)
        seen = [each for each in (windows, every.copies()[0]) if len(each)]
        usual = max(np.quantile(check.score(each)[:, index].max(axis=1), _QUANTILE) for each in seen)
        threshold[index] = max(_LEAST_THRESHOLD, _MARGIN * usual)
        return check

    @property
    def is_active(self) -> bool:
        return self.templates.size > 0

    def score(self, windows: Windows) -> Array:
        scores = np.zeros((len(windows), *self.threshold.shape), np.float32)
        if self.is_active:
            matches = _matches(self.templates, _peaks(self.features[0], windows))
            in_place = matches[:, len(self.shifts) // 2]
            has_moved = matches.max(axis=1) > np.maximum(self.least_match, (1 + self.least_gain) * in_place)
            scores[:, self.class_index] = np.outer(self.shifts[matches.argmax(axis=1)] * has_moved, [-1, 1])
        return scores

    def reasons(self, window: WindowFormat, channels: Channels) -> list[str]:
        return [
            f"the resonances lie {side} than in training, as after {cause}, so the model needs recalibrating"
            for side, cause in (("lower", "wear"), ("higher", "a relining"))
        ]


def moved_peaks(lines: Array, group: FeatureGroup, ratios: NDArray[np.float64]) -> Array:
    """The resonances in one row of a group of lines, at each ratio of frequencies, and scaled to a length of 1."""
    from scipy.ndimage import median_filter

    assert group.frequencies_hz is not None
    by_channel = lines.reshape(-1, len(group.frequencies_hz))
    peaks = median_filter(by_channel, (1, _MEDIAN_BANDS), mode="nearest").ravel()
    layout = {"lines": FeatureGroup(slice(0, len(peaks)), group.frequencies_hz)}
    moved = np.array([Warp.of(layout, ratio)(peaks) for ratio in ratios.ravel()]).reshape(*ratios.shape, -1)
    return moved / (np.linalg.norm(moved, axis=-1, keepdims=True) + np.float32(1e-9))


def _matches(templates: Array, peaks: Array) -> Array:
    """By window and template, their correlation. A full mill's resonances are weak, and count no less for that."""
    return np.matvec(templates, peaks) / (np.sqrt(np.vecdot(peaks, peaks))[:, None] + np.float32(1e-9))


def _peaks(features: FeatureSet, windows: Windows) -> Array:
    return features.of(windows)[:, features.layout(windows.format)["log_lines"].columns]

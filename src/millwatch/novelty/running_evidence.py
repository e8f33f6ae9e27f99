"""The evidence that a machine is running: the peaks in each channel's spectrum, and its impacts.

A stopped mill in a loud plant is as loud as an overloaded one, and its spectrum has much the same shape. But it
lacks the peaks and the impacts that every running window had. Only a lack of them counts here, so the plant's hum,
which stands out more once the mill stops, cannot make up for it.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from millwatch.cores import parallel_map
from millwatch.features.layout import FeatureGroup
from millwatch.features.sets import STANDARD, FeatureSet
from millwatch.features.warping import Warp
from millwatch.features.windows import WindowFormat, Windows
from millwatch.learn.folds import held_out_scores
from millwatch.learn.thinning import thinned
from millwatch.novelty.check import ANY_SENSORS, Check, CrashStop, KnownWindows
from millwatch.recordings.channels import Channels

Array = NDArray[np.float32]

_NOISE_WINDOWS = 32
_CONSECUTIVE = 5
# Wear moves the peaks, so they are sought at these multiples of their frequencies. The first is 1.
_RATIOS = np.array([1, 0.985, 1.015, 0.97, 1.03, 0.955, 1.045])
# The evidence may fall under that of its weakest segment in training by the first share, plus the second divided by
# the number of groups. A single day says little about the weakest day to come, and ten days say much.
_SHARE, _SHARE_FOR_ONE_GROUP = 0.25, 0.35
# Changed copies can widen that tolerance up to this share. A sensor that has lost more than this, while another
# has kept its peaks, carries only noise.
_MOST_SHARE = 0.75
_COPIES_QUANTILE = 0.03
# Two crash stops cannot show how far the peaks fade at other levels.
_GROUPS_TO_SHOW_PEAKS = 3
# A machine that has stopped is no event, so this check never lifts the novelty as far as one.
_CEILING = 1.5

# The rest are in standard deviations of white noise.
_LEAST_TOLERANCE_OF_PEAKS, _LEAST_TOLERANCE_OF_IMPACTS = 1.5, 5.0
# With no limit, one loud tone of the plant's would outweigh the machine.
_MOST_WEIGHT = 2.0
# Impacts above the first value do not occur in white noise, and those above the second not in any steady noise.
_CLEAR_IMPACTS, _SURE_IMPACTS = 4.0, 11.0
# Peaks so far above noise that their loss on one sensor cannot be chance.
_CLEAR_PEAKS = 6.0
# A spectrum is as smooth as noise up to this multiple of its roughness.
_SMOOTH_MARGIN = 1.5
# A signal is as steady as noise up to this many of noise's standard deviations in modulation. Hum, mains buzz and
# coarse quantising stay under it.
_STEADY_MARGIN = 5.0


@dataclass(frozen=True, eq=False)
class RunningEvidence(Check):
    """The score is how far each item falls short: each channel's peaks, and last the impacts.

    Every array has a row a class.
    """

    name = "running_evidence"
    subject = "signs that the machine runs"

    medians: Array
    """A feature counts up to its median in training."""
    weights: Array
    """Shape (n_classes, n_features, n_items)."""
    weakest: Array
    """Shape (n_classes, n_items): the evidence in the weakest few consecutive windows that were held out."""
    clear_impacts: Array
    """Shape (n_classes, 1). A change of speed moves the peaks, so a window with impacts above this counts as
    running even without them. It is infinite where the peaks outlast every change that training prepares for,
    since a loud neighbour has impacts too."""
    lost_peaks: Array
    """Shape (n_classes, n_channels). A channel under this has lost its peaks, if another has kept them."""
    smooth: Array
    """Shape (n_classes, 1). A spectrum that is less rough than this is nearly noise: its peaks are gone."""
    steady: Array
    """Shape (n_classes, 1). A channel whose envelope is more modulated than this still hears impacts."""
    ratios: NDArray[np.float64]
    """The peaks count at whichever of these multiples of their frequencies gives the most evidence."""

    @classmethod
    def fit(cls, known: KnownWindows) -> Self:
        features, window = _features(STANDARD, known.windows), known.windows.format
        copies, origins = known.windows.copies()
        changed = _features(STANDARD, copies) if len(origins) else features[:0]
        # An overloaded mill is quiet, so a neighbour's peaks would pass for its own. Those of a mill are in every load.
        loads = thinned(features[known.is_load[known.classes]])
        common = np.quantile(loads, 0.25, axis=0) if known.is_load.sum() > 1 else None

        def fit_class(index: int) -> tuple[NDArray, ...]:
            rows, peaks = known.classes == index, common if known.is_load[index] else None
            return _fit_class(features[rows], changed[rows[origins]], known.groups[rows], window, peaks=peaks)

        fitted = parallel_map(fit_class, range(len(known.labels)))
        arrays = (np.array(each, np.float32) for each in zip(*fitted, strict=True))
        named: dict[str, Any] = dict(zip(cls._array_names(), [*arrays, _RATIOS], strict=True))
        return cls((STANDARD,), ceiling=_CEILING, **named)

    def score(self, windows: Windows) -> Array:
        moved = _moved(_features(self.features[0], windows), self.features[0], windows.format, self.ratios)
        evidence = _evidence(moved, self.medians[:, None, None], self.weights[:, None])
        lacks = self.weakest[:, None] - evidence
        of_peaks, has_impacts = lacks[..., :-1], evidence[..., -1] > self.clear_impacts
        is_any_kept = (of_peaks <= self.threshold[:, None, :-1]).any(axis=2, keepdims=True)
        is_lost = is_any_kept & (evidence[..., :-1] < self.lost_peaks[:, None])
        if is_lost.any():
            is_lost &= self._is_smooth(windows)
        of_peaks[has_impacts[..., None] & ~is_lost] = -np.inf
        return lacks.swapaxes(0, 1)

    def sensors(self, window: WindowFormat) -> NDArray[np.intp]:
        return np.append(np.arange(window.n_channels), ANY_SENSORS)

    def means_silence(self, windows: Windows) -> NDArray[np.bool_]:
        """A crusher's peaks fade whenever its feed thins, but a working sensor then still hears the impacts."""
        is_steady = _modulation(self.features[0], windows) < self.steady.max()
        return np.pad(self._is_smooth(windows) & is_steady, ((0, 0), (0, 1)))

    def _is_smooth(self, windows: Windows) -> NDArray[np.bool_]:
        """A sensor whose peaks have only moved still works, so its spectrum must be as smooth as that of noise."""
        columns = self.features[0].layout(windows.format)["broad_lines"].columns
        roughness = _roughness(self.features[0].of(windows)[:, columns], windows.format.n_channels)
        return roughness < self.smooth.max()

    @property
    def can_blame(self) -> NDArray[np.bool_]:
        """In a class with hardly any peaks, such as idling, one healthy sensor often lacks them by chance."""
        return np.pad(np.isfinite(self.lost_peaks), ((0, 0), (0, 1)))

    def recalibrated(self, stop: CrashStop) -> Self:
        """The peaks are learnt anew, and the impacts stay.

        Corrected features would not do: they add the old peaks to a stopped machine too. Training says how much
        weaker the peaks get at other levels.
        """
        window, index = stop.windows.format, stop.class_index
        features, expected = (_features(self.features[0], each) for each in (stop.windows, stop.expected))
        is_peak = ~_noise(window)[1][:, -1]
        here, *ends = expected[:, is_peak].reshape(len(expected), window.n_channels, -1)
        weaker = np.clip(np.vecdot(ends, here).min(axis=0) / (np.vecdot(here, here) + 1e-9), 0.3, 1)
        one_group = np.zeros(len(features), np.intp)
        new = _fit_class(features, features[:0], one_group, window, np.append(weaker, 1))
        arrays = {name: getattr(self, name).copy() for name in self._array_names()[:-1]}
        of_peaks: dict[str, slice | NDArray[np.bool_]] = {
            "medians": is_peak,
            "clear_impacts": slice(0),
            "smooth": slice(0),
            "steady": slice(0),
        }
        for (name, array), fitted in zip(arrays.items(), new, strict=True):
            columns = of_peaks.get(name, slice(window.n_channels))
            array[index][..., columns] = fitted[..., columns]
        return replace(self, **arrays)

    def reasons(self, window: WindowFormat, channels: Channels) -> list[str]:
        lacks = [f"{channels.name(index)} lacks its usual tones" for index in range(channels.count)]
        return [
            f"{lack}, as if the machine had stopped or had no feed, or the plant were much noisier"
            for lack in (*lacks, "the usual impacts are missing")
        ]


def _fit_class(
    features: Array,
    changed: Array,
    groups: NDArray[np.intp],
    window: WindowFormat,
    weaker: ArrayLike = 1.0,
    peaks: Array | None = None,
) -> tuple[NDArray, ...]:
    """The threshold and the arrays of one class, from its consecutive windows and their changed copies.

    `weaker` is the share of their evidence that other windows of the class are known to have. `peaks` is a row of
    features, whose peaks are sought in place of the class's own.
    """
    noise, in_item, modulation = _noise(window)
    mean, spread = noise.mean(axis=0), noise.std(axis=0) + 1e-6

    def matched(seen: Array) -> tuple[Array, Array]:
        """The medians, and weights under which each item of noise has a standard deviation of 1."""
        quartile, median = np.quantile(thinned(seen), [0.25, 0.5], axis=0)
        if peaks is not None:
            quartile = np.where(in_item[:, -1], quartile, peaks)
        weights = (np.clip((quartile - mean) / spread, 0, _MOST_WEIGHT) / spread)[:, None] * in_item
        return median, weights / ((noise @ weights).std(axis=0) + 1e-9)

    def above_noise(seen: Array, new: Array) -> Array:
        medians, weights = matched(seen)
        return _evidence(_moved(new, STANDARD, window, _RATIOS), medians, weights) - mean @ weights

    evidence = held_out_scores(above_noise, features, groups)
    segments = sliding_window_view(evidence, min(_CONSECUTIVE, len(evidence)), axis=0)
    weakest = np.median(segments, axis=2).min(axis=0) * np.asarray(weaker)
    n_groups = len(np.unique(groups))
    share = _SHARE + _SHARE_FOR_ONE_GROUP / n_groups
    threshold = np.maximum(share * weakest, _LEAST_TOLERANCE_OF_PEAKS)
    threshold[-1] = max(threshold[-1], _LEAST_TOLERANCE_OF_IMPACTS, weakest[-1] - _SURE_IMPACTS)
    clear = np.clip((1 - share / 2) * weakest[-1:], _CLEAR_IMPACTS, _SURE_IMPACTS)
    lost = np.where(weakest[:-1] > _CLEAR_PEAKS, (1 - _MOST_SHARE) * weakest[:-1], -np.inf)
    if len(changed):
        evidence = above_noise(features, changed)
        lacks = weakest - np.quantile(evidence, _COPIES_QUANTILE, axis=0)
        keeps_peaks = (lacks <= np.maximum(threshold, _MOST_SHARE * weakest))[:-1].all()
        if keeps_peaks and n_groups >= _GROUPS_TO_SHOW_PEAKS:
            clear = np.full_like(clear, np.inf)
        evidence[evidence[:, -1] > clear, :-1] = weakest[:-1]
        lacks = weakest - np.quantile(evidence, _COPIES_QUANTILE, axis=0)
        threshold = np.maximum(threshold, np.minimum(lacks, _MOST_SHARE * weakest))
    medians, weights = matched(features)
    of_noise, lines = mean @ weights, noise[:, ~in_item[:, -1]]
    smooth = _SMOOTH_MARGIN * _roughness(lines, window.n_channels).mean(keepdims=True)[0]
    steady = np.atleast_1d(modulation.mean() + _STEADY_MARGIN * modulation.std())
    clear, lost = of_noise[-1] + clear, of_noise[:-1] + lost
    return threshold, medians, weights, of_noise + weakest, clear, lost, smooth, steady


def _evidence(moved: Array, medians: Array, weights: Array) -> Array:
    """By window and item, at the ratio of frequencies that suits all the channels best."""
    by_ratio = np.minimum(moved, medians) @ weights
    best = by_ratio[..., :-1].sum(axis=-1, keepdims=True).argmax(axis=-3, keepdims=True)
    return np.take_along_axis(by_ratio, best, axis=-3)[..., 0, :, :]


def _moved(rows: Array, features: FeatureSet, window: WindowFormat, ratios: NDArray[np.float64]) -> Array:
    """Shape (n_ratios, n_windows, n_features)."""
    return _warps(features, window, rows.shape[1], tuple(ratios))(rows).swapaxes(0, 1)


@lru_cache(maxsize=32)
def _warps(features: FeatureSet, window: WindowFormat, n_features: int, ratios: tuple[float, ...]) -> Warp:
    peaks = features.layout(window)["broad_lines"]
    n_peaks = peaks.columns.stop - peaks.columns.start
    layout = {
        "peaks": FeatureGroup(slice(0, n_peaks), peaks.frequencies_hz),
        "impacts": FeatureGroup(slice(n_peaks, n_features)),
    }
    return Warp(
        *map(np.array, zip(*(vars(Warp.of(layout, 1 / each)).values() for each in ratios), strict=True))
    )


def _roughness(lines: Array, n_channels: int) -> Array:
    """By window and channel. A quantile, since an open cable picks up a few peaks of hum."""
    return np.quantile(np.abs(lines).reshape(len(lines), n_channels, -1), 0.85, axis=2)


def _modulation(features: FeatureSet, windows: Windows) -> Array:
    """By window and channel, the mean log power of the envelope's swings."""
    envelope = features.of(windows)[:, features.layout(windows.format)["envelope"].columns]
    return envelope.reshape(len(windows), windows.format.n_channels, -1).mean(axis=2)


def _features(features: FeatureSet, windows: Windows) -> Array:
    rows, layout = features.of(windows), features.layout(windows.format)
    return np.hstack([rows[:, layout[name].columns] for name in ("broad_lines", "blows")])


@lru_cache(maxsize=32)
def _noise(window: WindowFormat) -> tuple[Array, NDArray[np.bool_], Array]:
    """Return the features of windows of white noise, whether each belongs to each item, and their modulation.

    Both groups of features divide by the smooth spectrum, so a tilt or a rumble changes little.
    """
    rng, shape = np.random.default_rng(0), (1, window.n_channels, window.n_times)
    each = (Windows.of(rng.standard_normal(shape, np.float32), window) for _ in range(_NOISE_WINDOWS))
    measured = [(_features(STANDARD, one), _modulation(STANDARD, one)) for one in each]
    noise, modulation = map(np.vstack, zip(*measured, strict=True))
    items = np.arange(noise.shape[1]) // len(STANDARD.layout(window)["broad_lines"].of_channel(0))
    return (
        noise,
        np.minimum(items, window.n_channels)[:, None] == np.arange(window.n_channels + 1),
        modulation,
    )

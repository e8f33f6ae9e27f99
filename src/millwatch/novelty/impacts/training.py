"""Training the detector of impacts.

It takes three rounds. The first two use synthetic impacts alone. The second leaves out the windows that scored highest
in the first, since iron that hides in normal running would otherwise be learnt as feed. After it, the detector shows
which normal windows do hide iron, and which impacts in the labelled examples are not the feed's. The last round
leaves out those windows, and adds those impacts.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from millwatch.cores import parallel_map, serial_blas
from millwatch.features.impact_inputs_1 import n_shape_inputs
from millwatch.features.impacts_1 import Impacts
from millwatch.features.rings_1 import N_RING_FEATURES
from millwatch.features.windows import WindowFormat, Windows
from millwatch.learn.perceptron import Perceptron
from millwatch.novelty.impacts.detector import ImpactDetector, Tuning
from millwatch.novelty.impacts.examples import Examples, Material
from millwatch.novelty.impacts.listener import EXPERTS, Listener, finder, rises
from millwatch.novelty.scale import DB, SHIFT_H, SUSPECT_SCORE

Array = NDArray[np.float32]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class _Recipe:
    """How one network is trained."""

    hidden: tuple[int, ...]
    n_steps: int
    """In the last round. With twice as many, a network learns the very recordings, and catches less on new feed."""
    rate: float
    noise: float
    """The standard deviation of what is added to each input."""


# The recipes, weights and margins were chosen on 46 scenes of real sounds: see docs/measurements.md.
_RECIPES = {
    "clear": _Recipe((32, 16), 400, 3e-3, 0.8),
    "faint": _Recipe((32, 16), 400, 3e-3, 0.3),
    "shape": _Recipe((32, 16), 400, 1e-2, 0.2),
    "nuisance": _Recipe((32,), 400, 4e-3, 0.5),
}
# Each round's length, as a share of `n_steps`.
_ROUNDS = (0.4, 0.7, 1.0)
# A false alarm, or iron that is taken for a nuisance, costs this many times the opposite mistake.
_NEGATIVE_WEIGHT = 10.0
# A row for each of `EXPERTS`, and a column for each of the two scores.
_WEIGHTS = np.array([[0.4, 0.0], [0.2, 0.5], [0.4, 0.5]])
# An event lies this far above the usual window, in log odds, if the scores of normal running have `_USUAL_SPREAD`.
_MARGINS, _USUAL_SPREAD, _SPREAD_POWERS = np.array([7.0, 6.1]), 0.7, np.array([0.5, 0.7])
# With no second sensor to confirm an impact, the tail is long even where the spread is small.
_LEAST_SPREADS, _LEAST_SPREADS_ALONE, _MOST_SPREAD = (0.56, 0.35), (0.58, 0.8), 2.0
_TUNING = Tuning(
    n_counted=3,
    least_score=-0.35,
    suspect_score=SUSPECT_SCORE,
    dismissed_score=0.5,
    most_above_partner=0.2,
    nuisance_odds=(-4.0, -6.0),
    edge_nepers=2 * DB,
)
# The share of the feed's impacts whose rings are measured. Measuring them all catches no more.
_DOUBTFUL = 0.12
_MEDIAN_WINDOWS = 31
# At one a shift, the mean of a window's n highest impacts reaches about n to this power of what the highest reaches.
_COINCIDENCE_POWER = -0.3
_LEAST_PLACES, _LEAST_S = 10, 10.0
# A window of normal running may hide iron if it scores above the first, unless the second share of its class do.
_ODD_SCORE, _MOST_ODD = 0.68, 0.1
# In standard deviations of a class, as its 85th percentile shows them.
_OUTLYING = 3.0
# A label's events are based on the detector if, before it has learnt from the label's windows, this share of them
# have suspect impacts. In such a window, a method that is sure can open the event.
_LEAST_FOUND = 0.4
FOUND_SCORE = 0.6
"""A window or an impact that scores above this is plainly unlike the feed."""
# An impact of a labelled window is an example if it scores above this share of the feed's.
_EXAMPLE_QUANTILE = 0.94


@dataclass(frozen=True)
class Trained:
    detector: ImpactDetector
    plain_scores: NDArray[np.float64]
    """Each window's score before any labelled example had been learnt, or NaN if it was not judged."""
    odd: Mask
    """The windows with a harmless label whose impacts are unlike the rest of their class. They were not learnt."""
    nuisance_votes: NDArray[np.float64]
    """By window of a foreign body, how many more of its unusual impacts sound like a marked nuisance than do not."""


def can_listen(window: WindowFormat, n_harmless: int) -> bool:
    """Whether the windows are long enough to hold an impact with its decay, and enough to show the feed."""
    return finder(window).n_places >= _LEAST_PLACES and n_harmless * window.window_s >= _LEAST_S


def train_detector(
    windows: Windows, harmless: NDArray[np.intp], foreign: Mapping[str, Mask], nuisance: Mask, seed: int
) -> Trained | None:
    """`harmless` numbers the classes of normal sounds, with -1 for other windows. Windows are in order of time.

    Gives None if the harmless windows have no onsets at all, as a pure tone has none.
    """
    rng, window, is_harmless = np.random.default_rng(seed), windows.format, harmless >= 0
    with serial_blas():
        material = Material(windows, is_harmless)
        draws: list[Callable[[np.random.Generator], Examples]] = [
            material.feed,
            material.with_generated,
            partial(material.with_generated, faint=True),
        ]
        feed, clear, faint = parallel_map(
            lambda pair: pair[0](pair[1]), list(zip(draws, rng.spawn(3), strict=True))
        )
        if not (len(feed) and len(clear)):
            return None
        blank, n_channels = _blank(material, feed, window), window.n_channels
        negatives, synthetic = feed.inputs(n_channels).T, Examples.join([clear, faint]).inputs(n_channels).T
        positives = {"clear": synthetic[: len(clear)], "faint": synthetic[len(clear) :], "shape": synthetic}

        def trained(start: ImpactDetector, length: float, left_out: Mask) -> ImpactDetector:
            return _trained(start, positives, negatives[~left_out[feed.windows]], length, rng)

        def not_the_feed(detector: ImpactDetector, chosen: Mask, least: float) -> Array:
            """A label covers whole windows, most of whose impacts are still the feed's."""
            found = Material(windows, chosen, material.details).as_recorded()
            usual = detector.weighted(detector.listener.odds(negatives.T))
            limits = np.maximum(np.quantile(usual, _EXAMPLE_QUANTILE, axis=1, keepdims=True), least)
            scores = detector.weighted(detector.listener.odds(found.inputs(n_channels)))
            found = found[np.flatnonzero((scores > limits).any(axis=0))]
            return found.varied(feed, rng).inputs(n_channels).T if len(found) else negatives[:0]

        first = _scaled(trained(blank, _ROUNDS[0], ~is_harmless), windows, harmless)
        scores = np.full(len(windows), -np.inf)
        scores[is_harmless] = _lasting_scores(first, windows.take(is_harmless))
        is_doubted = scores > np.quantile(scores[is_harmless], 1 - _MOST_ODD)
        second = _scaled(trained(first, _ROUNDS[1], is_doubted), windows, harmless)
        plain_scores, lasting = second(windows).score, _lasting_scores(second, windows)
        odd = _odd(lasting, harmless)

        is_found = plain_scores > SUSPECT_SCORE
        labels = tuple(label for label, rows in foreign.items() if is_found[rows].mean() >= _LEAST_FOUND)
        if labels:
            real = not_the_feed(second, np.any([foreign[label] for label in labels], axis=0), 0.0)
            positives = {name: np.concatenate([own, real]) for name, own in positives.items()}
        detector = trained(replace(second, labels=labels), _ROUNDS[2], odd | _outlying(lasting, harmless))
        detector = _scaled(detector, windows, np.where(odd, -1, harmless), allow_for_tail=True)
        odd |= _odd(_lasting_scores(detector, windows), harmless)

        votes = np.zeros(len(windows))
        if nuisance.any() and len(marked := not_the_feed(detector, nuisance, FOUND_SCORE)):
            network = _train_one(None, _RECIPES["nuisance"], marked, positives["shape"], rng)
            detector = replace(detector, listener=replace(detector.listener, nuisance=network))
            if foreign:
                # That network was taught the foreign bodies' labels, right or wrong, so another must judge them.
                judge = _train_one(None, _RECIPES["nuisance"], marked, synthetic, rng)
                votes = _votes(judge, detector, windows, np.any(list(foreign.values()), axis=0))
    return Trained(detector, plain_scores, odd, votes)


def _votes(
    judge: Perceptron, detector: ImpactDetector, windows: Windows, chosen: Mask
) -> NDArray[np.float64]:
    """By window, the unusual impacts that `judge` accepts, less those that it rejects."""
    found = Material(windows, chosen, detector.listener.usual_details).as_recorded()
    inputs = found.inputs(windows.format.n_channels)
    is_unusual = (detector.weighted(detector.listener.odds(inputs)) > FOUND_SCORE).any(axis=0)
    return np.bincount(found.windows, is_unusual * np.sign(judge(inputs)), len(windows)).astype(np.float64)


def _lasting_scores(detector: ImpactDetector, windows: Windows) -> NDArray[np.float64]:
    """The scores with two more impacts counted, so that one hard stone does not make a window odd."""
    return _counting(detector, detector.tuning.n_counted + 2)(windows).score


def _counting(detector: ImpactDetector, n_impacts: int) -> ImpactDetector:
    return replace(detector, tuning=replace(detector.tuning, n_counted=n_impacts))


def _blank(material: Material, feed: Examples, window: WindowFormat) -> ImpactDetector:
    """A detector with no networks yet, and with all that can be measured without them."""
    impacts = material.impacts()
    usual = _usual_rises(impacts, window.n_channels), material.details, feed.rings.mean(axis=1)
    n_counted = int(np.clip(round(_TUNING.n_counted * window.window_s), 1, _TUNING.n_counted))
    usual_contrast = float(np.quantile(np.ptp(impacts.ends, axis=1), 0.99))
    return ImpactDetector(
        Listener(window, {}, None, *usual, math.inf),
        np.empty(0, np.float32),
        replace(_TUNING, n_counted=n_counted, edge_nepers=max(_TUNING.edge_nepers, usual_contrast)),
        _partners(impacts, window),
        np.quantile(impacts.ends.reshape(-1, window.n_channels, 2), 0.1, axis=(0, 2)).astype(np.float32),
    )


def _trained(
    detector: ImpactDetector,
    positives: Mapping[str, Array],
    negatives: Array,
    length: float,
    rng: np.random.Generator,
) -> ImpactDetector:
    """The detector after one more round of training."""
    listener, rngs = detector.listener, dict(zip(EXPERTS, rng.spawn(len(EXPERTS)), strict=True))

    def train(name: str) -> Perceptron:
        recipe = replace(_RECIPES[name], n_steps=round(length * _RECIPES[name].n_steps))
        first = -n_shape_inputs(listener.window.n_channels) - N_RING_FEATURES if name == "shape" else 0
        own, feed = (np.ascontiguousarray(x[:, first:]) for x in (positives[name], negatives))
        return _train_one(listener.experts.get(name), recipe, own, feed, rngs[name])

    listener = replace(listener, experts=dict(zip(EXPERTS, parallel_map(train, EXPERTS), strict=True)))
    first_odds = listener.without_rings.odds(np.ascontiguousarray(negatives[:, :-N_RING_FEATURES]).T)
    doubtful_odds = float(np.quantile(first_odds.sum(axis=1), 1 - _DOUBTFUL))
    return replace(detector, listener=replace(listener, doubtful_odds=doubtful_odds))


def _train_one(
    start: Perceptron | None, recipe: _Recipe, positives: Array, negatives: Array, rng: np.random.Generator
) -> Perceptron:
    start = start or Perceptron.untrained([positives.shape[1], *recipe.hidden], rng)
    return start.trained(
        positives,
        negatives,
        recipe.n_steps,
        recipe.rate,
        rng,
        negative_weight=_NEGATIVE_WEIGHT,
        noise=recipe.noise,
    )


def _scaled(
    detector: ImpactDetector, windows: Windows, classes: NDArray[np.intp], *, allow_for_tail: bool = False
) -> ImpactDetector:
    """With the weights under which the commonest of the harmless `classes` has a median score of 0, and an event 1.

    `allow_for_tail` is for a feed that has unusual impacts of its own, such as hard stones. Training is too short to
    show several in one window, so the tail of each window's highest impact is extended as an exponential. The event is
    put no lower than where such impacts would take the score once a shift.
    """

    def at(zero: NDArray[np.float64], unit: NDArray[np.float64]) -> ImpactDetector:
        return replace(detector, weights=(np.vstack([_WEIGHTS, -zero]) / unit).astype(np.float32))

    # The tuning is on the scale that is being sought, so that scale is approached in steps, from far below.
    zero, unit = -_MARGINS, _MARGINS
    least_spreads = _LEAST_SPREADS if detector.partners.any() else _LEAST_SPREADS_ALONE
    usual, classes = windows.take(classes >= 0), classes[classes >= 0]
    is_commonest = classes == np.bincount(classes).argmax()
    # How often the share of windows must fall to a fifth, as it does from `high` to `rare`, to leave one a shift.
    n_falls = math.log(0.04 * SHIFT_H * 3600 / windows.format.window_s, 5)
    for _ in range(3):
        scaled = at(zero, unit)
        odds, highest = (zero + unit * each(usual).scores for each in (scaled, _counting(scaled, 1)))
        zero = np.median(odds[is_commonest], axis=0)
        # Events are measured from the running median, so the differences between days and feeds do not count.
        medians = median_filter(odds, (_MEDIAN_WINDOWS, 1))
        spreads = np.quantile((medians - odds)[is_commonest], 0.85, axis=0).clip(least_spreads, _MOST_SPREAD)
        unit = _MARGINS * (spreads / _USUAL_SPREAD) ** _SPREAD_POWERS
        if allow_for_tail:
            high, rare = np.quantile(highest - medians, [0.8, 0.96], axis=0)
            reached = (rare + n_falls * (rare - high)) * detector.tuning.n_counted**_COINCIDENCE_POWER
            unit = np.maximum(unit, reached)
    return at(zero, unit)


def _odd(scores: NDArray[np.float64], classes: NDArray[np.intp]) -> Mask:
    """The windows that may hide iron, and two on each side, since an event starts and fades with weaker impacts."""
    odd = np.zeros(len(scores), bool)
    for each in np.unique(classes[classes >= 0]):
        is_far = scores[classes == each] > _ODD_SCORE
        if is_far.mean() < _MOST_ODD:
            odd[classes == each] = np.convolve(is_far, np.ones(5))[2:-2] > 0
    return odd


def _outlying(scores: NDArray[np.float64], classes: NDArray[np.intp]) -> Mask:
    """The windows that lie far out in their class, and their neighbours.

    The first rounds have learnt hidden iron as feed, so it often scores too low to be odd. The last must not learn it.
    """
    outlying = np.zeros(len(scores), bool)
    for each in np.unique(classes[classes >= 0]):
        middle, high = np.quantile(own := scores[classes == each], [0.5, 0.85])
        outlying[classes == each] = (
            np.convolve(own > middle + _OUTLYING * (high - middle), np.ones(3))[1:-1] > 0
        )
    return outlying


def _usual_rises(impacts: Impacts, n_channels: int) -> Array:
    table, channels = rises(impacts), impacts.rows % n_channels
    own = [table[:, channels == channel] for channel in range(n_channels)]
    return np.array([np.quantile(x, 0.9, axis=1) if x.size else x.sum(axis=1) for x in own], np.float32).T


def _partners(impacts: Impacts, window: WindowFormat) -> Mask:
    """One sensor is another's partner if it finds that one's sharpest impacts nearer to always than by chance."""
    find, n_channels = finder(window), window.n_channels
    rows, channels = np.divmod(impacts.rows, n_channels)
    has_onset = np.zeros((len(impacts.ends) // n_channels, find.n_frames, n_channels), bool)
    for shift in (-1, 0, 1):
        has_onset[rows, impacts.frames + shift, channels] = True
    chance = has_onset.sum(axis=1).mean(axis=0) / find.n_places
    is_sharp = np.arange(len(rows)) - impacts.rows.searchsorted(impacts.rows) < max(1, find.most // 6)
    partners = np.zeros((n_channels, n_channels), bool)
    for channel in range(n_channels):
        if (own := is_sharp & (channels == channel)).any():
            partners[channel] = has_onset[rows[own], impacts.frames[own]].mean(axis=0) > (1 + chance) / 2
    return partners & ~np.eye(n_channels, dtype=bool)

"""From the scores of single impacts to what a window says of a foreign body."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from millwatch.features.rings_1 import N_RING_FEATURES
from millwatch.features.sets import IMPACTS
from millwatch.features.windows import WindowFormat, Windows
from millwatch.learn.perceptron import Perceptron
from millwatch.novelty.impacts.listener import EXPERTS, Listener, finder
from millwatch.novelty.scale import N_SCORES
from millwatch.recordings.channels import Channels
from millwatch.stored import Stored
from millwatch.wording import listed

Array = NDArray[np.float32]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Tuning:
    """The constants that are applied in prediction. Scores are on the scale of `Heard.scores`."""

    n_counted: int
    """A sensor's score is the mean of this many of its highest impacts. Iron strikes again and again, and an odd
    stone only once."""
    least_score: float
    """An impact counts as this at least, and so does one that is missing."""
    suspect_score: float
    """Above this, a window may hold a foreign body."""
    dismissed_score: float
    """A window is dismissed if it loses this much for lack of a second sensor, or to a known nuisance."""
    most_above_partner: float
    """A sensor's score is averaged with its partners', and may then lie this far above the best partner's."""
    nuisance_odds: tuple[float, float]
    """Above the first log odds, an impact is a known nuisance's; above the second, it might be."""
    edge_nepers: float
    """A window holds a stop or a start if one end is this much quieter than the other, and is under `quietest`."""


@dataclass(frozen=True)
class Heard:
    """What the detector says of some windows. Each array has a row for each window."""

    scores: NDArray[np.float64]
    """A column for each of the detector's weightings: 0 in usual running, and 1 where an event opens."""
    lead: Array
    """How far the highest impact lies above the next, on the scale of the first score. A lone odd lump has a lead."""
    by_channel: Array
    """The higher of the two scores, for each sensor on its own."""
    is_dismissed: Mask
    """The window raises no event, since its unusual impacts were heard by one sensor alone or are a known nuisance."""
    band: NDArray[np.uint8]
    """The band in which the impact with the highest score stands out most."""

    @property
    def score(self) -> NDArray[np.float64]:
        return self.scores.max(axis=1)


@dataclass(frozen=True, eq=False)
class ImpactDetector:
    """Scores windows by how unlike the feed's their impacts are. No window's answer depends on another window."""

    listener: Listener
    weights: Array
    """Shape (n_experts + 1, 2): two weightings of the experts' log odds, and in the last row their offsets. The first
    takes all the experts, and stays reliable on new feed. The second is for faint impacts in a uniform feed."""
    tuning: Tuning
    partners: Mask
    """Shape (n_channels, n_channels): which other sensors heard each one's impacts in training. One of them must
    hear a foreign body too."""
    quietest: Array
    """By channel, the level that a tenth of `Impacts.ends` lay under in training."""
    labels: tuple[str, ...] = ()
    """The foreign bodies whose examples it detects, so that their events can be based on it."""

    def __call__(self, windows: Windows, live: Mask | None = None) -> Heard:
        """`live` marks the sensors that work, by window and channel. The others' samples do not matter."""
        slots, tuning = windows.features(self.listener, "Listening for impacts"), self.tuning
        live = np.ones(slots.shape[:2], bool) if live is None else live
        ends = slots["ends"][:, :, 0]
        is_edge = ends.min(axis=2) < np.minimum(ends.max(axis=2) - tuning.edge_nepers, self.quietest)
        is_judged = (live & ~(is_edge & live).any(axis=1, keepdims=True))[..., None] & slots["is_used"]
        # The shape is (n_scores, n_windows, n_channels, n_impacts), and then loses its last axes one by one.
        impacts = np.fmax(np.where(is_judged, self.weighted(slots["odds"]), -np.inf), tuning.least_score)
        ranked = np.sort(impacts)
        by_sensor = unfiltered = self._mean_of_highest(ranked)
        if self.listener.nuisance:
            impacts = self._without_nuisance(impacts, slots["nuisance"])
            by_sensor = self._mean_of_highest(ranked := np.sort(impacts))
        fused = self._with_partners(np.array([*by_sensor, ranked[0, ..., -1], ranked[0, ..., -2]]), live)
        scores, (highest, second) = np.split(fused.max(axis=2), [N_SCORES])
        score, by_channel = scores.max(axis=0), by_sensor.max(axis=0)
        is_dismissed = (score < 1) & (unfiltered.max(axis=(0, 2)) - score > tuning.dismissed_score)
        rows, channel = np.arange(len(slots)), by_channel.argmax(axis=1)
        band = slots["band"][rows, channel, impacts[:, rows, channel].max(axis=0).argmax(axis=1)]
        return Heard(scores.T.astype(np.float64), highest - second, by_channel, is_dismissed, band)

    def weighted(self, odds: Array) -> Array:
        """The scores of single impacts, on the first axis, from the experts' log odds on the last."""
        scores = self.weights[:-1].T @ odds.reshape(-1, len(EXPERTS)).T + self.weights[-1, :, None]
        return scores.reshape(N_SCORES, *odds.shape[:-1])

    def _without_nuisance(self, scores: Array, odds: Array) -> Array:
        """Where most of a window's suspect impacts are a nuisance's, those that might be are struck out too.

        In other windows none is struck out, since one impact of iron may happen to sound like the nuisance.
        """
        surely, possibly = self.tuning.nuisance_odds
        weights = np.maximum(scores.max(axis=0) - self.tuning.suspect_score, 0)
        has_nuisance = (weights * np.sign(odds - surely)).sum(axis=(1, 2), keepdims=True) > 0
        return np.where(has_nuisance & (odds > possibly), np.minimum(scores, 0), scores)

    def _mean_of_highest(self, ranked: Array) -> Array:
        return ranked[..., -self.tuning.n_counted :].sum(axis=-1) / self.tuning.n_counted

    def _with_partners(self, scores: Array, live: Mask) -> Array:
        """Each sensor's score, averaged with those of its two best partners. With no live partner, it stays."""
        if not self.partners.any():
            return scores
        ranked = np.sort(np.where(live[:, None] & self.partners, scores[:, :, None], -np.inf))
        best = np.where(ranked[..., -1] > -np.inf, ranked[..., -1], scores)
        second = np.where(ranked[..., -2] > -np.inf, ranked[..., -2], best)
        mean = scores / 2 + (best + second) / 4
        return np.minimum(mean, np.minimum(scores, best) + self.tuning.most_above_partner)

    def reason(self, heard: Heard, row: int, channels: Channels) -> str:
        """Why one window is suspect, and which sensors heard it."""
        scores = heard.by_channel[row]
        sensors = np.flatnonzero(scores >= min(scores.max() / 2, self.tuning.suspect_score))
        hz = float(f"{finder(self.listener.window).bands_hz[heard.band[row]]:.2g}")
        names = listed(map(channels.name, sensors.tolist()), 6)
        return f"impacts unlike the feed, most of all near {hz:,.0f} Hz, were heard by {names}"

    def store(self) -> Stored:
        listener = self.listener
        arrays: dict[str, NDArray[Any]] = {
            "partners": self.partners.astype(np.int8),
            "quietest": self.quietest,
            "usual_rises": listener.usual_rises,
            "usual_details": listener.usual_details,
            "usual_rings": listener.usual_rings,
            "weights": self.weights,
        }
        for name, network in (listener.experts | {"nuisance": listener.nuisance}).items():
            arrays |= network.arrays(name) if network else {}
        values = {"tuning": vars(self.tuning), "labels": self.labels, "doubtful_odds": listener.doubtful_odds}
        return Stored(values, arrays, features=(IMPACTS,))

    @classmethod
    def restore(cls, stored: Stored, window: WindowFormat) -> Self:
        arrays, n, find = stored.arrays, window.n_channels, finder(window)
        tuning = stored.value("tuning", Tuning)
        shapes = {
            "partners": (n, n),
            "quietest": (n,),
            "usual_rises": (len(find.bands_hz), n),
            "usual_details": (n, len(find.bands_hz)),
            "usual_rings": (N_RING_FEATURES,),
            "weights": (len(EXPERTS) + 1, N_SCORES),
        }
        if {name: arrays[name].shape for name in shapes} != shapes or not 1 <= tuning.n_counted <= find.most:
            raise ValueError("its detector of impacts does not fit its windows")
        listener = Listener(
            window,
            {name: Perceptron.restore(arrays, name) for name in EXPERTS},
            Perceptron.restore(arrays, "nuisance") if "nuisance_0" in arrays else None,
            arrays["usual_rises"],
            arrays["usual_details"],
            arrays["usual_rings"],
            stored.value("doubtful_odds", float),
        )
        labels = stored.value("labels", tuple[str, ...])
        return cls(listener, arrays["weights"], tuning, arrays["partners"] != 0, arrays["quietest"], labels)

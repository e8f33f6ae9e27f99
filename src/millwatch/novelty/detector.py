"""How the checks' scores combine into one novelty, and which check set it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.cores import serial_blas
from millwatch.errors import MillwatchError
from millwatch.features.windows import WindowFormat, Windows
from millwatch.novelty.check import ALL_SENSORS, Check, CrashStop, KnownWindows
from millwatch.novelty.distances import Distances
from millwatch.novelty.noise_floor import NoiseFloor
from millwatch.novelty.odd_impacts import OddImpacts
from millwatch.novelty.ranges import Ranges
from millwatch.novelty.running_evidence import RunningEvidence
from millwatch.novelty.scale import EVENT_NOVELTY
from millwatch.novelty.speed import Speed
from millwatch.novelty.swell import ShallowSwell, Swell
from millwatch.novelty.wear import Wear
from millwatch.recordings.channels import Channels
from millwatch.stored import Stored

_TRAINED: tuple[type[Check], ...] = (
    Ranges,
    Distances,
    RunningEvidence,
    Speed,
    Wear,
    Swell,
    NoiseFloor,
    ShallowSwell,
)
"""The checks that a new model gets."""
_RETIRED: tuple[type[Check], ...] = (OddImpacts,)
_KNOWN = {check.name: check for check in _TRAINED + _RETIRED}
"""The checks that a model file may hold."""

# A different day may be unfamiliar without being an event. So a lasting change opens an event only at 2.5 times its
# threshold.
_LASTING_SLOPE = (EVENT_NOVELTY - 1) / 1.5
# The thresholds allow for changes, so a machine that is only a little odd scores far under them. A root lifts such
# scores, in their order, over the novelty of calm impacts, which would otherwise decide how windows rank.
_FAMILIAR_POWER = 1 / 3
# A sensor is blamed for its silence only while the others are this far within their own limits for silence.
_CLEARLY_HEARD = 0.5
# Where a window is unfamiliar anyway, a cause is named once its score has come this far towards its threshold.
_ENOUGH_TO_NAME = 0.7


@dataclass(frozen=True)
class Novelty:
    """Arrays with a row a window."""

    score: NDArray[np.float64]
    """Against the nearest class. Above 1 the window is unfamiliar."""
    nearest: NDArray[np.intp]
    """That class, as an index into `NoveltyDetector.labels`."""
    cause: NDArray[np.intp]
    """The item that sets the score, as an index into `NoveltyDetector.reasons`."""
    silent: NDArray[np.bool_]
    """By channel as well: the sensor no longer hears the machine, while most others hear it as usual."""


@dataclass(frozen=True, eq=False)
class NoveltyDetector:
    """A window must resemble one class of the training data under every check."""

    labels: tuple[str | None, ...]
    """Of each class; None for the windows with a level."""
    checks: tuple[Check, ...]
    lasting_slope: float
    """How much of a lasting change counts beyond its threshold. A transient one counts in full."""
    familiar_power: float
    """The power to which the ratio of a lasting change is raised, if it is under 1."""
    clearly_heard: float | None
    """None for a model of release 0.1.0, to which a sensor that carries only noise is merely unfamiliar."""

    @classmethod
    def fit(cls, known: KnownWindows, *, has_tacho: bool = False) -> Self:
        """A tacho measures the speed, which otherwise has to be guessed from the tones."""
        with serial_blas():
            checks = tuple(check.fit(known) for check in _TRAINED if not (has_tacho and check is Speed))
        return cls(known.labels, checks, _LASTING_SLOPE, _FAMILIAR_POWER, _CLEARLY_HEARD)

    def __call__(
        self,
        windows: Windows,
        corrected: Windows | None = None,
        failed: Collection[int] = (),
        is_overloaded: NDArray[np.bool_] | None = None,
    ) -> Novelty:
        """`corrected` are the same windows after a recalibration. Items that read a `failed` sensor do not count."""
        corrected = windows if corrected is None else corrected
        checks = [check.without(failed) for check in self.checks] if failed else self.checks
        parts = [_ratio(check, corrected if check.reads_correction else windows) for check in checks]
        ratios, is_transient = np.concatenate(parts, axis=2, dtype=np.float64), self._by_item("is_transient")
        if failed:
            ratios[..., np.isin(self._sensors(windows.format), [*failed, ALL_SENSORS])] = 0
        if is_overloaded is not None and is_overloaded.any():
            ratios = np.where(is_overloaded[:, None, None] & self._by_item("mistakes_overload"), 0, ratios)
        lasting, transient = (np.where(is_transient == which, ratios, 0) for which in (False, True))
        counts = (lasting > 1) | self._by_item("is_graded")
        change, odd = (lasting * counts).max(axis=2), transient.max(axis=2)
        change = np.where(change > 1, 1 + self.lasting_slope * (change - 1), change**self.familiar_power)

        # Impacts that are odd for the most similar class stay odd, even if they are usual in a dissimilar class.
        rows, similar = np.arange(len(windows)), change.argmin(axis=1)
        borrowed = odd[rows, similar, None] + (change - change[rows, similar, None])
        borrows = (change > 1) & (borrowed > odd)
        scores = np.maximum(change, np.where(borrows, borrowed, odd))

        nearest = scores.argmin(axis=1)
        odd_class = np.where(borrows[rows, nearest], similar, nearest)
        own, silent = lasting[rows, nearest], np.zeros((len(windows), windows.format.n_channels), bool)
        if (is_changed := change.min(axis=1) > 1).any():
            is_named = (own > _ENOUGH_TO_NAME) & self._by_item("names_cause")
            own = own + is_named * own.max(axis=1, keepdims=True)
            silent[is_changed] = self._silent(lasting[is_changed], windows.take(is_changed), len(failed))
        cause = np.where(
            scores[rows, nearest] > change[rows, nearest],
            transient[rows, odd_class].argmax(axis=1),
            own.argmax(axis=1),
        )
        return Novelty(scores[rows, nearest], nearest, cause, silent)

    def _silent(self, ratios: NDArray[np.float64], windows: Windows, n_failed: int) -> NDArray[np.bool_]:
        """By window and channel. If more than half the sensors are silent, it is the machine that has stopped."""
        window = windows.format
        if self.clearly_heard is None or window.n_channels - n_failed < 2:
            return np.zeros((len(ratios), window.n_channels), bool)
        sensors, means_silence = (
            self._sensors(window),
            np.hstack([c.means_silence(windows) for c in self.checks]),
        )
        signs = np.where(means_silence[:, None], ratios, 0)
        worst, silence, sure_silence = (
            np.stack([each[..., sensors == i].max(axis=2) for i in range(window.n_channels)], axis=2)
            for each in (ratios, signs, signs * np.hstack([check.can_blame for check in self.checks]))
        )
        is_silent = sure_silence > 1
        fits = (is_silent | ((worst <= 1) & (silence <= self.clearly_heard))).all(axis=2)
        fits &= is_silent.any(axis=2) & (2 * is_silent.sum(axis=2) <= window.n_channels - n_failed)
        return is_silent[np.arange(len(ratios)), fits.argmax(axis=1)] & fits.any(axis=1, keepdims=True)

    def _by_item(self, trait: str) -> NDArray[np.bool_]:
        return np.repeat(
            [getattr(c, trait) for c in self.checks], [c.threshold.shape[1] for c in self.checks]
        )

    def _sensors(self, window: WindowFormat) -> NDArray[np.intp]:
        return np.concatenate([check.sensors(window) for check in self.checks])

    def recalibrated(self, stop: CrashStop) -> Self:
        return replace(self, checks=tuple(check.recalibrated(stop) for check in self.checks))

    def reasons(self, window: WindowFormat, channels: Channels) -> NDArray[np.object_]:
        """What each item of each check means."""
        return np.array([text for check in self.checks for text in check.reasons(window, channels)], object)

    def parts(self) -> dict[str, Stored]:
        names = [check.name for check in self.checks]
        constants = {
            "lasting_slope": self.lasting_slope,
            "familiar_power": self.familiar_power,
            "clearly_heard": self.clearly_heard,
        }
        own = Stored({"labels": self.labels, "checks": names, **constants})
        return {"novelty": own} | {f"novelty/{check.name}": check.store() for check in self.checks}

    @classmethod
    def restore(cls, parts: Mapping[str, Stored]) -> Self:
        own, checks = parts["novelty"], []
        labels = own.value("labels", tuple[str | None, ...])
        for name in own.value("checks", list[str]):
            if name not in _KNOWN:
                raise MillwatchError(
                    f"it has the novelty check {name!r}, which this release does not know. Upgrade millwatch."
                )
            checks.append(_KNOWN[name].restore(parts[f"novelty/{name}"]))
        if any(check.threshold.shape[:-1] != (len(labels),) for check in checks):
            raise ValueError("its novelty checks know different classes")
        return cls(
            labels,
            tuple(checks),
            own.value("lasting_slope", float),
            own.value("familiar_power", float),
            own.value("clearly_heard", float | None),
        )


def _ratio(check: Check, windows: Windows) -> NDArray[np.floating]:
    ratio = check.score(windows) / check.threshold
    return ratio if check.ceiling is None else np.minimum(ratio, check.ceiling)

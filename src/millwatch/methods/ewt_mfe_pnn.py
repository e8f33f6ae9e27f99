"""The ball-mill paper's method: adaptive-window EWT, multiscale fuzzy entropy and a PNN tuned by AEPSO."""

from dataclasses import asdict, dataclass, replace
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch import learn
from millwatch.errors import MillwatchError
from millwatch.features.sets import ENTROPY_CURVES
from millwatch.features.windows import WindowFormat, Windows
from millwatch.learn.denoising import Denoising, frozen, surveyed
from millwatch.learn.entropy_features import side_by_side
from millwatch.learn.parzen import Network, least_risk
from millwatch.learn.scaling import Scaling
from millwatch.learn.weighting import class_priors, cost_matrix
from millwatch.methods.method import Method, TrainingSet
from millwatch.methods.mill_features import EntropyCurves
from millwatch.methods.mill_settings import MillSettings
from millwatch.stored import Stored

_NETWORK = "patterns", "targets", "widths", "priors"


@dataclass(frozen=True, eq=False)
class EwtMfePnn(Method):
    """The ball-mill paper's method: empirical wavelets, multiscale fuzzy entropy, and a probabilistic network."""

    settings_type = MillSettings

    settings: MillSettings
    curves: EntropyCurves
    scaling: Scaling
    network: Network
    cost: NDArray[np.float64]

    @classmethod
    def fit(cls, data: TrainingSet, settings: MillSettings, seed: int) -> Self:
        _check_length(data.windows.format, settings)
        priors = class_priors(settings.priors, data.classes, np.bincount(data.targets))
        cost = cost_matrix(settings.cost, data.classes)
        curves = _choose_curves(data, settings, priors, seed)
        scaling, rows = _training_rows(data, curves, settings)
        if settings.sigma is not None:
            network = learn.PNNClassifier(settings.sigma, priors=priors).fit(rows, data.targets).network_
        else:
            network = _tuner(settings, priors, seed).fit(rows, data.targets, groups=data.groups).network_
        return cls(settings, curves, scaling, network, cost)

    @property
    def bands_hz(self) -> list[NDArray[np.float64]] | None:
        """For each channel, its (low, high) pairs in the shape (n_bands, 2). None unless `bands` is "fixed"."""
        return self.curves.denoising.bands_hz

    def probabilities(self, windows: Windows) -> NDArray[np.float64]:
        return self.network.probabilities(self.scaling(_features(windows, self.curves, self.settings)))

    def decide(self, probabilities: NDArray[np.float64]) -> NDArray[np.intp]:
        return least_risk(probabilities, self.cost if self.settings.cost else None)

    def store(self) -> Stored:
        denoising = self.curves.denoising
        bands_hz = None if isinstance(denoising.bands, str) else denoising.bands
        network = {name: getattr(self.network, name) for name in _NETWORK}
        return Stored(
            {"bands_hz": bands_hz, "select_in_each_window": denoising.select},
            {**asdict(self.scaling), **network, "cost": self.cost},
            features=(ENTROPY_CURVES,),
        )

    @classmethod
    def restore(cls, stored: Stored, settings: MillSettings, window: WindowFormat) -> Self:
        arrays = stored.arrays
        bands = (
            frozen(stored.value("bands_hz", list[list[tuple[float, float]]]))
            if settings.bands == "fixed"
            else None
        )
        n_features = window.n_channels * (settings.scales if settings.features == "curve" else 1)
        n_classes, n_patterns = len(arrays["priors"]), len(arrays["targets"])
        shapes = {
            "centre": (n_features,),
            "matrix": (n_features, n_features),
            "patterns": (n_patterns, n_features),
            "widths": (n_classes, n_features),
            "cost": (n_classes, n_classes),
        }
        for name, shape in shapes.items():
            if arrays[name].shape != shape or not np.isfinite(arrays[name]).all():
                raise ValueError(f"its array {name!r} does not fit its settings")
        return cls(
            settings,
            EntropyCurves.of(settings, window.rate_hz, bands, stored.value("select_in_each_window", bool)),
            Scaling(arrays["centre"], arrays["matrix"]),
            Network(*(arrays[name] for name in _NETWORK)),
            arrays["cost"],
        )


def _check_length(window: WindowFormat, settings: MillSettings) -> None:
    needed = settings.scales * (settings.m + 2)
    if window.n_times < needed:
        raise MillwatchError(
            f"A window of {window.window_s:g} s holds {window.n_times} samples, but entropy at "
            f"{settings.scales} scales needs at least {needed}. Use a longer --window, or fewer scales."
        )


def _choose_curves(
    data: TrainingSet, settings: MillSettings, priors: NDArray[np.float64], seed: int
) -> EntropyCurves:
    """Fit the denoising, by the held-out loss of the steps that follow it."""
    rows = surveyed(data.targets)
    survey = replace(
        data, windows=data.windows.take(rows), targets=data.targets[rows], groups=data.groups[rows]
    )
    curves = EntropyCurves.of(settings, data.windows.format.rate_hz, None, select=True)

    def loss(denoising: Denoising) -> float:
        from millwatch.learn.tuned_pnn import least_loss  # Only training loads scikit-learn.

        _, features = _training_rows(survey, replace(curves, denoising=denoising), settings)
        return least_loss(features, survey.targets, survey.groups, priors, seed)

    denoising = curves.denoising.fitted(
        lambda: chain.from_iterable(survey.windows.batches()), survey.targets, settings.selection, loss
    )
    return replace(curves, denoising=denoising)


def _features(windows: Windows, curves: EntropyCurves, settings: MillSettings) -> NDArray[np.float64]:
    return side_by_side(windows.features(curves, "Computing entropy"), settings.features)


def _training_rows(
    data: TrainingSet, curves: EntropyCurves, settings: MillSettings
) -> tuple[Scaling, NDArray[np.float64]]:
    features = _features(data.windows, curves, settings)
    scaling = Scaling.fit(features, data.targets, settings.scaling)
    return scaling, scaling(features)


def _tuner(settings: MillSettings, priors: NDArray[np.float64], seed: int) -> "learn.AEPSOPNNClassifier":
    return learn.AEPSOPNNClassifier(
        sigma_per=settings.sigma_per,
        sigma_bounds=(settings.sigma_min, settings.sigma_max),
        n_particles=settings.n_particles,
        n_iterations=settings.n_iterations,
        variant=settings.swarm,
        inertia=(settings.inertia_start, settings.inertia_end),
        learning_factors=(settings.c1, settings.c2),
        priors=priors,
        random_state=seed,
    )

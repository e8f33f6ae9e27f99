"""The ball-mill paper's method: adaptive-window EWT, multiscale fuzzy entropy and a PNN tuned by AEPSO."""

from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch import dsp, learn
from millwatch.errors import MillwatchError
from millwatch.learn.parzen import Network, least_risk
from millwatch.learn.scaling import Scaling
from millwatch.methods.method import Method, Stored, TrainingSet
from millwatch.methods.mill_features import EntropyCurves, frozen, sensitive_bands, training_bands
from millwatch.methods.mill_settings import MillSettings
from millwatch.methods.spacing import spread
from millwatch.methods.windows import WindowFormat, Windows

# The windows of each class that settle the bands and the selection.
_SURVEYED = 200
# Enough to find the best of one σ, when only its loss is wanted.
_QUICK_ITERATIONS = 30


@dataclass(frozen=True, eq=False)
class EwtMfePnn(Method):
    """The method of the paper's §3, on each channel, with the channels' features side by side."""

    settings_type = MillSettings

    settings: MillSettings
    curves: EntropyCurves
    scaling: Scaling
    network: Network
    cost: NDArray[np.float64]

    @classmethod
    def fit(cls, data: TrainingSet, settings: MillSettings, seed: int) -> Self:
        _check_length(data.windows.format, settings)
        priors, cost = settings.class_priors(data.classes, data.targets), settings.cost_matrix(data.classes)
        curves = _choose_curves(data, settings, priors, seed)
        scaling, rows = _training_rows(data, curves, settings)
        if settings.sigma is not None:
            network = learn.PNNClassifier(settings.sigma, priors=priors).fit(rows, data.targets).network_
        else:
            network = _tuner(settings, priors, seed).fit(rows, data.targets, data.groups).network_
        return cls(settings, curves, scaling, network, cost)

    def probabilities(self, windows: Windows) -> NDArray[np.float64]:
        return self.network.probabilities(self.scaling(_features(windows, self.curves, self.settings)))

    def decide(self, probabilities: NDArray[np.float64]) -> NDArray[np.intp]:
        return least_risk(probabilities, self.cost if self.settings.cost else None)

    def store(self) -> Stored:
        bands_hz = None if isinstance(self.curves.bands, str) else self.curves.bands
        return Stored(
            {"bands_hz": bands_hz, "select_in_each_window": self.curves.select},
            {**asdict(self.scaling), **asdict(self.network), "cost": self.cost},
        )

    @classmethod
    def restore(cls, stored: Stored, settings: MillSettings, window: WindowFormat) -> Self:
        values, arrays = stored.values, stored.arrays
        bands = frozen(values["bands_hz"]) if settings.bands == "fixed" else None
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
            EntropyCurves.of(settings, window.rate_hz, bands, values["select_in_each_window"]),
            Scaling(arrays["centre"], arrays["matrix"]),
            Network(arrays["patterns"], arrays["targets"], arrays["widths"], arrays["priors"]),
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
    """Place the bands, and settle whether Eq. 32 is applied in each window or once."""
    rate_hz = data.windows.format.rate_hz
    if settings.bands != "fixed":
        return EntropyCurves.of(settings, rate_hz, None, select=True)
    survey = _survey(data)
    bands = training_bands(survey.windows, settings.n_modes)
    each_window = EntropyCurves.of(settings, rate_hz, bands, select=True)
    if settings.selection == "window":
        return each_window
    kept = sensitive_bands(survey.windows, survey.targets, bands, settings.transition)
    once = EntropyCurves.of(settings, rate_hz, kept, select=False)
    if settings.selection == "fixed":
        return once

    def held_out_loss(curves: EntropyCurves) -> float:
        tuner = learn.AEPSOPNNClassifier(n_iterations=_QUICK_ITERATIONS, priors=priors, random_state=seed)
        _, rows = _training_rows(survey, curves, settings)
        return tuner.fit(rows, survey.targets, survey.groups).history_[-1]

    return min(once, each_window, key=held_out_loss)


def _survey(data: TrainingSet) -> TrainingSet:
    """Evenly spaced windows of each class."""
    members = (np.flatnonzero(data.targets == target) for target in range(len(data.classes)))
    rows = np.sort(np.concatenate([own[spread(len(own), _SURVEYED)] for own in members]))
    return replace(
        data, windows=data.windows.take(rows), targets=data.targets[rows], groups=data.groups[rows]
    )


def _features(windows: Windows, curves: EntropyCurves, settings: MillSettings) -> NDArray[np.float64]:
    table = windows.features(curves, "Computing entropy")
    return dsp.partial_mean(table) if settings.features == "partial_mean" else table.reshape(len(table), -1)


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

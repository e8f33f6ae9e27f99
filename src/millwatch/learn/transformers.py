"""The steps of `ewt-mfe-pnn` before its classifier, as scikit-learn transformers."""

from typing import Any, ClassVar, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from millwatch.dsp.empirical_wavelets import checked_options
from millwatch.dsp.ewt_filters import TRANSITION
from millwatch.dsp.signals import as_signal, count, one_of, unmasked
from millwatch.errors import MillwatchError
from millwatch.learn.denoising import BandRule, Denoising, Selection, surveyed
from millwatch.learn.entropy_features import Features, Kind, finite_curves, side_by_side
from millwatch.learn.scaling import Scaling
from millwatch.learn.tuned_pnn import group_numbers, least_loss


class WindowTransformer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """The base of transformers that take (n_windows, n_times) or (n_windows, n_channels, n_times)."""

    def _windows(self, X: ArrayLike, *, reset: bool) -> NDArray[np.floating]:
        """`X`, checked, in the shape (n_windows, n_channels, n_times)."""
        if not reset:
            check_is_fitted(self)
        array = validate_data(
            self,
            unmasked(X, "X"),
            dtype=(np.float64, np.float32),
            allow_nd=True,
            ensure_min_features=2 if reset else 1,
            reset=reset,
        )
        if array.ndim > 3:
            raise MillwatchError(
                f"X must have the shape (n_windows, n_times) or (n_windows, n_channels, n_times), not {array.shape}."
            )
        array = as_signal(array, name="X", keep_float32=True)
        if reset:
            self.window_shape_ = array.shape[1:]
        elif array.shape[1:] != self.window_shape_:
            raise MillwatchError(
                f"X has windows of the shape {array.shape[1:]}, but those in training had {self.window_shape_}."
            )
        return array.reshape(len(array), -1, array.shape[-1])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


class EWTDenoiser(WindowTransformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Denoise windows by keeping each channel's sensitive modes (Eq. 31 and 32), in bands learnt from training.

    It takes (n_windows, n_times) or (n_windows, n_channels, n_times), and returns an array of the same shape.

    Parameters
    ----------
    rate_hz
        The windows' sampling rate.
    bands
        "fixed" places adaptive windows once, on the mean training spectrum. "adaptive" and "classic" are those
        of `dsp.ewt`, placed anew in each window. "none" passes the windows through.
    selection
        With fixed bands, Eq. 32 is applied in each "window", or once in training ("fixed"). "auto" takes
        whichever gives the later steps, at their defaults, the lower loss on held-out groups. Without two
        classes in `y` to compare, it is "window".
    n_modes, transition
        As in `dsp.ewt`.

    Attributes
    ----------
    bands_hz_
        For each channel, its (low, high) pairs in the shape (n_bands, 2). None unless `bands` is "fixed".
    selection_
        "window" or "fixed". With "fixed", `bands_hz_` holds the sensitive bands alone.

    Examples
    --------
    >>> X = np.cos(2 * np.pi * 50 * np.arange(1000) / 1000) + np.random.default_rng(0).normal(size=(8, 1000))
    >>> EWTDenoiser(rate_hz=1000).fit(X).bands_hz_[0].mean(axis=1).round(-1)
    array([50.])
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        rate_hz: float,
        *,
        bands: BandRule = "fixed",
        selection: Selection = "auto",
        n_modes: int = 10,
        transition: float = TRANSITION,
    ) -> None:
        self.rate_hz = rate_hz
        self.bands = bands
        self.selection = selection
        self.n_modes = n_modes
        self.transition = transition

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, *, groups: ArrayLike | None = None) -> Self:
        """Place the bands. `groups` names each window's recording or run, as in `AEPSOPNNClassifier`."""
        checked_options(self.rate_hz, self.n_modes, self.transition)
        one_of("bands", self.bands, get_args(BandRule))
        one_of("selection", self.selection, get_args(Selection))
        if self.selection == "fixed" and self.bands != "fixed":
            raise MillwatchError("selection='fixed' needs bands='fixed'.")
        windows = self._windows(X, reset=True)
        targets = np.zeros(len(windows), np.intp)
        if y is not None and type_of_target(y, "y", raise_unknown=True) in ("binary", "multiclass"):
            targets = np.unique(column_or_1d(y), return_inverse=True)[1]
            check_consistent_length(windows, targets)
        rows = surveyed(targets)
        windows, targets, runs = windows[rows], targets[rows], group_numbers(groups, len(windows))[rows]

        def loss(denoising: Denoising) -> float:
            entropy = MultiscaleEntropy()
            entropy.scales = min(entropy.scales, max(1, windows.shape[-1] // (entropy.m + 2)))
            features = entropy._features(denoising(windows))
            return least_loss(Scaling.fit(features, targets, "whiten")(features), targets, runs, "equal", 0)

        selection = "window" if self.selection == "auto" and not targets.any() else self.selection
        unfitted = Denoising(self.rate_hz, self.bands, self.n_modes, self.transition)
        self.denoising_ = unfitted.fitted(lambda: windows, targets, selection, loss)
        self.bands_hz_ = self.denoising_.bands_hz
        self.selection_ = "window" if self.denoising_.select else "fixed"
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.floating]:
        """Return the sum of the sensitive modes of each channel of each window, in the shape of `X`."""
        windows = self._windows(X, reset=False)
        return self.denoising_(windows).reshape(len(windows), *self.window_shape_)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Ignore a pipeline's request for data frames, since a table cannot hold the three axes of windows."""
        return self


class MultiscaleEntropy(WindowTransformer):
    """Turn each window into a row of features: the multiscale entropy (Eq. 20) of each of its channels.

    It takes (n_windows, n_times) or (n_windows, n_channels, n_times). A sample entropy that is undefined
    becomes its upper limit, so every feature is finite.

    Parameters
    ----------
    scales, kind, m, r, n
        As in `dsp.multiscale_entropy`.
    features
        The whole "curve", or only its "partial_mean".

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(5, 2, 1000))
    >>> MultiscaleEntropy(scales=2).fit(X).get_feature_names_out().tolist()
    ['channel1_scale1', 'channel1_scale2', 'channel2_scale1', 'channel2_scale2']
    """

    def __init__(
        self,
        scales: int = 20,
        *,
        kind: Kind = "fuzzy",
        m: int = 2,
        r: float = 0.15,
        n: float = 2,
        features: Features = "curve",
    ) -> None:
        self.scales = scales
        self.kind = kind
        self.m = m
        self.r = r
        self.n = n
        self.features = features

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Note the windows' shape. Nothing else is learnt."""
        count("scales", self.scales)
        one_of("features", self.features, get_args(Features))
        self._windows(X, reset=True)
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return the entropies in nats: (n_windows, n_channels × scales), or a partial mean for each channel."""
        return self._features(self._windows(X, reset=False))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[Any]:
        """Return names such as "channel2_scale5", or "scale5" for windows without an axis of channels."""
        n_inputs = len(super().get_feature_names_out(input_features))
        names = [f"scale{i + 1}" for i in range(self.scales)] if self.features == "curve" else [self.features]
        if len(self.window_shape_) == 2:
            names = [f"channel{channel + 1}_{name}" for channel in range(n_inputs) for name in names]
        return np.array(names, dtype=object)

    def _features(self, windows: NDArray[np.floating]) -> NDArray[np.float64]:
        return side_by_side(
            finite_curves(windows, self.scales, self.kind, self.m, self.r, self.n), self.features
        )


class WithinClassWhitener(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Whiten rows of features by their shrunk covariance within the training classes.

    Features that vary together within a class then no longer dominate the distances. The map is symmetric, so
    each output stays close to the feature whose name it keeps.

    Examples
    --------
    >>> X, y = [[0], [2], [10], [12]], ["low", "low", "high", "high"]
    >>> WithinClassWhitener().fit_transform(X, y).ravel().round(2).tolist()
    [-6.0, -4.0, 4.0, 6.0]
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the map from `X`, of the shape (n_rows, n_features), and its labels `y`."""
        rows, labels = validate_data(self, unmasked(X, "X"), y, dtype=np.float64, ensure_min_samples=2)
        check_classification_targets(labels)
        self.scaling_ = Scaling.fit(rows, np.unique(labels, return_inverse=True)[1], "whiten")
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return the whitened rows, in the shape of `X`."""
        check_is_fitted(self)
        return self.scaling_(validate_data(self, unmasked(X, "X"), dtype=np.float64, reset=False))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

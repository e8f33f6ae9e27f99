"""The features of `millwatch.features` as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch.dsp.signals import positive
from millwatch.extraction.columns import FeatureColumns
from millwatch.learn.transformers import WindowTransformer
from millwatch.model.training.dataset import window_format
from millwatch.recordings.channels import Channels


class FeatureExtractor(WindowTransformer):
    """Turn windows into the features of `millwatch.features`, as the first step of a pipeline.

    It takes an array of shape (n_windows, n_channels, n_times) or (n_windows, n_times), and gives a row for each
    window. With it, `millwatch.evaluate` can score any estimator that needs a table.

    Parameters
    ----------
    rate_hz
        The windows' sampling rate.
    only
        The features to give, as in `millwatch.features`. By default it gives them all.

    See Also
    --------
    millwatch.features, millwatch.load_windows

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(5, 2, 1000))
    >>> extractor = FeatureExtractor(1000, only="indicators").fit(X)
    >>> extractor.transform(X).shape, extractor.get_feature_names_out()[:2].tolist()
    ((5, 20), ['channel 1 rms', 'channel 1 peak'])
    """

    def __init__(self, rate_hz: float, *, only: str | Sequence[str] | None = None) -> None:
        self.rate_hz = rate_hz
        self.only = only

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Note the windows' shape. Nothing else is learnt."""
        self._windows(X, reset=True)
        self._columns()
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float32]:
        """Return the features, in the shape (n_windows, n_features)."""
        windows = self._windows(X, reset=False)
        return self._columns().of_windows(windows)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[Any]:
        """Return the name of each feature, such as "channel 2 kurtosis"."""
        super().get_feature_names_out(input_features)
        return np.array(self._columns().names, dtype=object)

    def _columns(self) -> FeatureColumns:
        (n_channels, n_times), rate_hz = (1, *self.window_shape_)[-2:], positive("rate_hz", self.rate_hz)
        return FeatureColumns(
            window_format(n_times / rate_hz, rate_hz, n_channels), Channels(n_channels), self.only
        )

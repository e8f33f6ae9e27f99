"""The features of `millwatch.features` as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch.dsp.signals import positive
from millwatch.errors import MillwatchError
from millwatch.extraction.columns import FeatureColumns
from millwatch.learn.transformers import WindowTransformer
from millwatch.methods.scikit_learn import FITTED_WINDOWS
from millwatch.model.training.dataset import window_format
from millwatch.model.training.labelled_windows import LabelledWindows
from millwatch.recordings.channels import Channels
from millwatch.recordings.windowing import SAME_RATE
from millwatch.wording import counted


class FeatureExtractor(WindowTransformer):
    """Turn windows into the features of `millwatch.features`, as the first step of a pipeline.

    It takes an array of shape (n_windows, n_channels, n_times) or (n_windows, n_times), and gives a row for each
    window. With it, `millwatch.evaluate` can score any estimator that needs a table.

    Parameters
    ----------
    rate_hz
        The windows' sampling rate. `millwatch.evaluate` refuses one that is not that of its windows.
    only
        The features to give, as in `millwatch.features`. By default it gives them all.
    channel_names, units
        Each channel's name and unit, for the names of the features. `for_windows` fills them in, and the rate too.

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

    def __init__(
        self,
        rate_hz: float,
        *,
        only: str | Sequence[str] | None = None,
        channel_names: Sequence[str] | None = None,
        units: Sequence[str] | None = None,
    ) -> None:
        self.rate_hz = rate_hz
        self.only = only
        self.channel_names = channel_names
        self.units = units

    @classmethod
    def for_windows(cls, windows: LabelledWindows, *, only: str | Sequence[str] | None = None) -> Self:
        """Make an extractor for what `millwatch.load_windows` returns, with the names of `millwatch.features`."""
        return cls(windows.rate_hz, only=only, channel_names=windows.channel_names, units=windows.units)

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Note the windows' shape. Nothing else is learnt."""
        n_times = self._windows(X, reset=True).shape[-1]
        self._columns()
        # Windows of another length may have been resampled by an earlier step, so their rate is unknown.
        known = FITTED_WINDOWS.get()
        if known and known.n_times == n_times and abs(self.rate_hz / known.rate_hz - 1) > SAME_RATE:
            raise MillwatchError(
                f"FeatureExtractor was given the rate {self.rate_hz:g} Hz, but the windows have {known.rate_hz:g} Hz. "
                "Give it that rate, or use FeatureExtractor.for_windows(windows)."
            )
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
        for name, values in ("channel_names", self.channel_names), ("units", self.units):
            if values is not None and (isinstance(values, str) or len(values) != n_channels):
                raise MillwatchError(
                    f"{name} must be a list with one text for each channel, and X has {counted(n_channels, 'channel')}."
                )
        names, units = (None if each is None else tuple(each) for each in (self.channel_names, self.units))
        window = window_format(n_times / rate_hz, rate_hz, n_channels)
        return FeatureColumns(window, Channels(n_channels, names, units), self.only)

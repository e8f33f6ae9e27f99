"""The feature columns: which there are, what each is called, and their values for some windows."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from millwatch.cores import parallel_map, serial_blas
from millwatch.errors import MillwatchError
from millwatch.extraction.indicators import Indicators
from millwatch.features.layout import FeatureGroup
from millwatch.features.sets import STANDARD
from millwatch.features.windows import WindowFormat
from millwatch.recordings.channels import Channels
from millwatch.wording import titled

INDICATORS = "indicators"


class FeatureColumns:
    """The indicators, and then the groups of the standard features. `only` names those to give, or None for all."""

    def __init__(self, window: WindowFormat, channels: Channels, only: str | Sequence[str] | None) -> None:
        layout = STANDARD.layout(window)
        offered = [INDICATORS, *layout]
        asked = only.split(",") if isinstance(only, str) else only or offered
        chosen = {str(name).strip().casefold() for name in asked}
        if unknown := sorted(chosen - set(offered)):
            raise MillwatchError(
                f"There are no features called {unknown[0]!r}. Choose from {', '.join(offered)}."
            )
        sensors = [channels.name(index) for index in range(channels.count)]
        if len(set(sensors)) < len(sensors):
            sensors = [f"{name} #{number}" for number, name in enumerate(sensors, 1)]
        groups = {name: group for name, group in layout.items() if name in chosen}

        self._standard, self._batch = STANDARD.extractor(window), window.batch_windows
        self._indicators = Indicators(window) if INDICATORS in chosen else None
        self._picks = np.array(
            [i for group in groups.values() for i in range(group.columns.start, group.columns.stop)], np.intp
        )
        self.names = [
            titled(f"{sensor} {name}", unit if has_unit else "")
            for sensor, unit in zip(sensors, channels.units or [""] * channels.count, strict=True)
            for name, has_unit in (self._indicators.names if self._indicators else {}).items()
        ] + [column for name, group in groups.items() for column in _names(name, group, sensors)]

    def of_windows(self, windows: NDArray[np.floating]) -> NDArray[np.float32]:
        """Return a row for each window of an array of shape (n_windows, n_channels, n_times), centred or not."""

        def rows_from(start: int) -> NDArray[np.float32]:
            x = windows[start : start + self._batch]
            centred = (x - x.mean(axis=-1, keepdims=True, dtype=np.float64)).astype(np.float32, order="C")
            return self(centred, np.isfinite(centred).all(axis=-1) & (np.ptp(centred, axis=-1) > 0))

        with serial_blas():
            return np.concatenate(parallel_map(rows_from, range(0, len(windows), self._batch)))

    def __call__(self, samples: NDArray[np.float32], is_alive: NDArray[np.bool_]) -> NDArray[np.float32]:
        """Return a row for each centred window. A dead channel has no indicators, and its window no other features."""
        rows = np.full((len(samples), len(self.names)), np.nan, np.float32)
        n_plain, is_whole = len(self.names) - len(self._picks), is_alive.all(axis=1)
        if self._indicators:
            with np.errstate(all="ignore"):
                plain = np.where(is_alive[..., None], self._indicators(samples), np.nan)
            rows[:, :n_plain] = plain.reshape(len(rows), n_plain)
        if len(self._picks) and is_whole.any():
            rows[is_whole, n_plain:] = self._standard(samples[is_whole])[:, self._picks]
        return rows


def _names(name: str, group: FeatureGroup, sensors: Sequence[str]) -> Iterator[str]:
    """Name a group's columns by sensor and frequency where it has them. Names that are still equal get a number."""
    n_columns = group.columns.stop - group.columns.start
    if group.frequencies_hz is not None:
        stems = [f"{sensor} {name} {hz:.5g} Hz" for sensor in sensors for hz in group.frequencies_hz]
    elif name == "damping":
        stems = [f"{sensor} {name}" for sensor in sensors for _ in range(n_columns // len(sensors))]
    else:
        stems = [name] * n_columns
    in_all, so_far = Counter(stems), Counter[str]()
    for stem in stems:
        so_far[stem] += 1
        yield stem if in_all[stem] == 1 else f"{stem} {so_far[stem]}"

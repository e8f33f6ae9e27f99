"""From a recording, on disk or in memory, to windows in a model's format."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError, about
from millwatch.features.windows import WindowFormat
from millwatch.recordings.channels import Channels
from millwatch.recordings.source import Source
from millwatch.recordings.windowing import Cut, Windower


class TooShort(MillwatchError):
    """A recording, or the segment of it that was asked for, holds no whole window."""


class Intake:
    """Picks the wanted channels from a source's blocks, and cuts them into windows every `hop` samples."""

    def __init__(
        self, source: Source, window: WindowFormat, channels: Channels, hop: int, owner: str
    ) -> None:
        self._source, self._window, self._blocks = source, window, source.blocks
        self._has_tacho, inputs = channels.tacho is not None, channels.inputs
        # Overlapping windows are mostly read for events, where the cost of setting up a batch counts for more.
        batch_windows = window.batch_windows * (3 if hop < window.n_times else 1)
        with about(source.name):
            picks = inputs.find_in(source.channels, owner=owner, chosen=source.chosen)
            self._windower = Windower(
                source.rate_hz, window.rate_hz, inputs.count, window.n_times, hop, batch_windows
            )
            scales = inputs.scales_from(source.channels, picks, owner=owner)
        picks, scales = channels.tacho_last(picks), channels.tacho_last(scales)
        self._picks = slice(None) if picks == list(range(source.channels.count)) else picks
        self._scales = None if set(scales) == {1} else np.array(scales)[:, None]
        self._share = range(*map(self.window_at, source.share)) if source.share else None
        if source.share:
            self.keep_to(0, None)

    @property
    def n_windows(self) -> int | None:
        """How many windows there will be, give or take one, or None if the source's length is unknown."""
        source = self._source
        if source.duration_s is None:
            return None
        if self._share is not None:
            return len(self._share)
        return self._windower.count(round(source.duration_s * source.rate_hz))

    def keep_to(self, first: int, stop: int | None) -> None:
        """Read only the windows from `first` to `stop` of a source that can seek."""
        assert self._source.seek is not None
        if self._share is not None:
            first, stop = self._share[first:stop].start, self._share[first:stop].stop
        self._blocks = self._source.seek(*self._windower.keep_to(first, stop))

    def window_at(self, sample: int) -> int:
        """The number of the first window that starts at this sample of the source, or after it."""
        return self._windower.window_at(sample)

    def skip_to(self, window: int) -> int:
        """Begin with this window, as if all before it had been pushed. Returns the sample to push from."""
        return self._windower.keep_to(window, None)[0]

    def push(self, block: NDArray[np.floating], *, can_wait: bool = False) -> Iterator[Cut]:
        """The windows that the block completes. `can_wait` is as in `Windower.push`."""
        block = block[self._picks] if self._scales is None else block[self._picks] * self._scales
        return self._with_tacho_apart(self._windower.push(block, can_wait=can_wait))

    def finish(self) -> Iterator[Cut]:
        return self._with_tacho_apart(self._windower.finish())

    def _with_tacho_apart(self, cuts: Iterator[Cut]) -> Iterator[Cut]:
        return map(Cut.with_last_as_tacho, cuts) if self._has_tacho else cuts

    def __iter__(self) -> Iterator[Cut]:
        """Every window of the source."""
        for block in self._blocks:
            yield from self.push(block, can_wait=True)
        yield from self.finish()
        self.check_length()

    def check_length(self) -> None:
        if not self._windower.n_windows:
            since = f" from {self._source.start_s:g} s on" if self._source.start_s else ""
            raise TooShort(
                f"{self._source.name}: it lasts {self._windower.duration_s:.4g} s{since}, shorter than one window "
                f"of {self._window.window_s:.4g} s. Record for longer, or train with a shorter --window."
            )

"""A sound card, through PortAudio."""

import threading
import time
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.extras import require
from millwatch.model.model import Model
from millwatch.monitor.config.settings import MachineSettings
from millwatch.monitor.inbox import Inbox, Run
from millwatch.monitor.sources.feed import RawFeed

_USUAL_RATE_HZ = 48_000
_BLOCK_S = 0.025
_SILENT_S = 2.0


class SoundCard(RawFeed):
    """`device` is a number, part of a name, or empty for the system's default input."""

    _lock: ClassVar = threading.Lock()
    _in_use: ClassVar[set["SoundCard"]] = set()

    def __init__(self, settings: MachineSettings, model: Model, device: str) -> None:
        super().__init__(settings, model)
        self.name = f"sound:{device}"
        self._device = int(device) if device.isdecimal() else device or None
        require("A sound card", "plant", "sounddevice")
        try:
            import sounddevice
        except OSError:
            raise MillwatchError(
                "A sound card needs PortAudio. On Debian or Ubuntu: sudo apt install libportaudio2"
            ) from None
        self._library = sounddevice
        # The card is set to this rate, so the rate is not a guess.
        self._describe(model, settings.rate_hz or max(_USUAL_RATE_HZ, model.rate_hz))

    def deliver(self, inbox: Inbox) -> None:
        run, rate_hz, heard = Run(self._source), self._source.rate_hz, time.monotonic()

        def take(frames: NDArray[np.float32], count: int, times: Any, flags: Any) -> None:
            nonlocal heard
            before, heard = heard, time.monotonic()
            if flags.input_overflow:  # PortAudio does not say how many were lost, so the clock must.
                inbox.skip(run, max(1, round((heard - before) * rate_hz) - count))
            inbox.put(run, frames.T[self._picks], wait=False)

        try:
            with self._lock:
                stream = self._open(take)
                self._in_use.add(self)
            with stream:
                heard = time.monotonic()
                while stream.active and time.monotonic() - heard < _SILENT_S and not run.refusal:
                    inbox.sleep(0.1)
        finally:
            self._in_use.discard(self)
        raise MillwatchError(
            run.refusal
            or f"{self.name}: the sound card has stopped delivering samples. Check its connection."
        )

    def _open(self, take: Callable[..., None]) -> Any:
        library, rate_hz = self._library, self._source.rate_hz
        inputs = [card for card in library.query_devices() if card["max_input_channels"]]
        try:
            return library.InputStream(
                device=self._among(inputs),
                samplerate=rate_hz,
                channels=self._width,
                dtype="float32",
                blocksize=round(_BLOCK_S * rate_hz),
                callback=take,
            )
        except (ValueError, OverflowError, library.PortAudioError) as error:
            # PortAudio looks for cards only as it starts, and sounddevice has no public way to restart it.
            if not self._in_use:
                library._terminate()
                library._initialize()
            names = ", ".join(dict.fromkeys(card["name"] for card in inputs))
            cause = " ".join(str(error).split())
            raise MillwatchError(
                f"{self.name}: this sound card cannot be opened ({cause}). The inputs are: {names or 'none'}."
            ) from None

    def _among(self, inputs: list[dict[str, Any]]) -> int | str | None:
        """Choose the device. Windows lists a card once for each sound interface, which sounddevice finds ambiguous."""
        if not isinstance(self._device, str):
            return self._device
        named = [card for card in inputs if self._device.casefold() in card["name"].casefold()]
        usual = [card["index"] for card in named if card["hostapi"] == self._library.default.hostapi]
        return usual[0] if len(usual) == 1 else self._device

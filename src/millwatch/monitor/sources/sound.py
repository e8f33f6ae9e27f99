"""A sound card, through PortAudio."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.model.model import Model
from millwatch.monitor.extras import require
from millwatch.monitor.inbox import Inbox, Run
from millwatch.monitor.settings import MachineSettings
from millwatch.monitor.sources.feed import RawFeed

_USUAL_RATE_HZ = 48_000
_BLOCK_S = 0.025
_SILENT_S = 2.0


class SoundCard(RawFeed):
    """`device` is a number, part of a name, or empty for the system's default input."""

    def __init__(self, settings: MachineSettings, model: Model, device: str) -> None:
        super().__init__(settings, model)
        self.name = f"sound:{device}"
        self._device = int(device) if device.isdecimal() else device or None
        require("A sound card", "sounddevice")
        try:
            import sounddevice
        except OSError:
            raise MillwatchError(
                "A sound card needs PortAudio. On Debian or Ubuntu: sudo apt install libportaudio2"
            ) from None
        self._library = sounddevice
        # The card is told the rate, so this assumes nothing.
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
            stream = self._library.InputStream(
                device=self._device,
                samplerate=rate_hz,
                channels=self._width,
                dtype="float32",
                blocksize=round(_BLOCK_S * rate_hz),
                callback=take,
            )
        except (ValueError, self._library.PortAudioError) as error:
            inputs = [card["name"] for card in self._library.query_devices() if card["max_input_channels"]]
            cause = " ".join(str(error).split())
            raise MillwatchError(
                f"{self.name}: cannot be opened ({cause}). The inputs are: {', '.join(inputs) or 'none'}."
            ) from None
        with stream:
            heard = time.monotonic()
            while stream.active and time.monotonic() - heard < _SILENT_S and not run.refusal:
                inbox.sleep(0.1)
        raise MillwatchError(run.refusal or f"{self.name}: the card has stopped delivering.")

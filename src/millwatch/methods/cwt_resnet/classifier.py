"""The method `cwt-resnet`: training it, running it, and keeping it in a model file."""

import logging
from dataclasses import dataclass
from typing import Self
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from millwatch import dsp, extras, progress
from millwatch.features.sets import SCALOGRAMS
from millwatch.features.windows import WindowFormat, Windows
from millwatch.methods.cwt_resnet.curves import LearningCurves
from millwatch.methods.cwt_resnet.images import PixelScale, Scalograms, idle_spectrum
from millwatch.methods.cwt_resnet.runtime import Runtime
from millwatch.methods.cwt_resnet.settings import CwtResnetSettings
from millwatch.methods.method import Method, TrainingSet
from millwatch.stored import Stored

_log = logging.getLogger("millwatch")
# The folds of one evaluation share one format object. So the warning is given once for each data set.
_told_of_no_idle: WeakValueDictionary[int, WindowFormat] = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class CwtResnet(Method):
    """Spectral subtraction, one Morse scalogram a sensor, and a residual network."""

    settings_type = CwtResnetSettings

    scalograms: Scalograms
    scale: PixelScale
    runtime: Runtime
    temperature: float
    """What the logits are divided by, so that the probabilities hold on the validation groups."""
    eight_bit: bool
    """Whether the network runs in 8 bits."""
    learning_curves: LearningCurves

    @classmethod
    def fit(cls, data: TrainingSet, settings: CwtResnetSettings, seed: int) -> Self:
        extras.require("Training cwt-resnet", "deep", "torch", "timm", "onnx", "onnxscript")
        from millwatch.methods.cwt_resnet.training import train

        window = data.windows.format
        if data.idle is None and id(window) not in _told_of_no_idle:
            _told_of_no_idle[id(window)] = window
            _log.warning(
                "There is no idle recording, so cwt-resnet skips the spectral subtraction. "
                "To use it, give --idle FILE or recordings labelled idle."
            )
        scalograms = Scalograms.of(window, idle_spectrum(data.idle), settings)
        trained = train(data, scalograms, settings, seed)
        return cls(
            scalograms, trained.scale, trained.runtime, trained.temperature, trained.eight_bit, trained.curves
        )

    def probabilities(self, windows: Windows) -> NDArray[np.float64]:
        logits = [np.empty((0, self.runtime.n_classes))]
        with progress.task("Running the network", len(windows)) as advance:
            for batch in windows.batches():
                logits.append(self.runtime.logits(batch, lambda x: self.scale(self.scalograms(x))))
                advance(len(batch))
        return softmax(np.concatenate(logits) / self.temperature, axis=1)

    def store(self) -> Stored:
        arrays: dict[str, NDArray] = {"mean": self.scale.mean, "deviation": self.scale.deviation}
        if self.scale.floor is not None:
            arrays["floor"] = self.scale.floor
        if self.scalograms.noise is not None:
            arrays["idle_power"] = self.scalograms.noise.power
        values = {
            "temperature": self.temperature,
            "eight_bit": self.eight_bit,
            "learning_curves": self.learning_curves.model_dump(),
        }
        return Stored(values, arrays, self.runtime.graph, (SCALOGRAMS,))

    @classmethod
    def restore(cls, stored: Stored, settings: CwtResnetSettings, window: WindowFormat) -> Self:
        arrays = stored.arrays
        noise = dsp.NoiseSpectrum(arrays["idle_power"], window.rate_hz) if "idle_power" in arrays else None
        scalograms = Scalograms.of(window, noise, settings)
        return cls(
            scalograms,
            PixelScale(arrays["mean"], arrays["deviation"], arrays.get("floor")),
            Runtime(stored.graph or b"", scalograms.shape),
            stored.value("temperature", float),
            stored.value("eight_bit", bool),
            stored.value("learning_curves", LearningCurves),
        )

"""The crusher paper's method: spectral subtraction, a Morse scalogram a sensor, and a ResNet-50.

Training needs PyTorch. A trained method is an ONNX graph, and restoring or running it imports no PyTorch.
"""

from millwatch.methods.cwt_resnet.classifier import CwtResnet
from millwatch.methods.cwt_resnet.curves import LearningCurves
from millwatch.methods.cwt_resnet.settings import CwtResnetSettings

__all__ = ["CwtResnet", "CwtResnetSettings", "LearningCurves"]

"""Running a trained network, which is an ONNX graph, without PyTorch."""

import numpy as np
import onnxruntime
from llvmlite.binding import get_host_cpu_features
from numpy.typing import NDArray

from millwatch.compiled import n_threads
from millwatch.errors import MillwatchError
from millwatch.methods.cwt_resnet.images import Images

INPUT, OUTPUT = "image", "logits"

# ONNX names a file of outside weights under this key, wherever in the graph the tensor lies.
_OUTSIDE_FILE = b"location"
_ONLY_FATAL = 4


class Runtime:
    """A graph that takes one image of `shape` and gives one logit a class."""

    def __init__(self, graph: bytes, shape: tuple[int, int, int]) -> None:
        if _OUTSIDE_FILE in graph:
            raise MillwatchError(
                "The model's network refers to a file outside the model, which millwatch never writes. "
                "Train the model again."
            )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = n_threads()
        options.log_severity_level = _ONLY_FATAL
        options.add_session_config_entry("session.load_model_format", "ONNX")
        # Threads that spin after a run would take the cores from the next scalogram.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # Sums of 8-bit products overflow on x86 chips that lack VNNI. This gives exact, slower sums there.
        options.add_session_config_entry("session.x64quantprecision", "0" if _has_vnni() else "1")
        self.graph, self._shape = graph, shape
        try:
            self._session = onnxruntime.InferenceSession(
                graph, options, ["CPUExecutionProvider"], read_config_from_model=False, enable_fallback=False
            )
            self.n_classes = self.logits(np.zeros((1, *shape), np.float32)).shape[1]
        except Exception as error:  # ONNX Runtime's errors have no common base.
            raise MillwatchError(
                "The model's network cannot be run: it is damaged, or too new for this ONNX Runtime. "
                "Update onnxruntime, or train the model again."
            ) from error

    def logits(self, images: Images) -> NDArray[np.float64]:
        """Shape (n_windows, n_classes). Each image runs alone, so its row never depends on the others."""
        rows = [self._session.run([OUTPUT], {INPUT: image[None]})[0] for image in images]
        return np.concatenate(rows, dtype=np.float64)

    def __reduce__(self) -> tuple[type, tuple[bytes, tuple[int, int, int]]]:
        """A session cannot be copied or sent to another process, but it can be started again there."""
        return Runtime, (self.graph, self._shape)


def _has_vnni() -> bool:
    try:
        features = get_host_cpu_features()
    except RuntimeError:  # LLVM cannot list the features of every chip.
        return False
    return features.get("avx512vnni", False) or features.get("avxvnni", False)

"""From a trained PyTorch network to an ONNX graph, and from that to one in 8 bits."""

import logging
import math
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx
import torch
from numpy.typing import NDArray
from onnxruntime import quantization
from torch import nn

from millwatch.errors import MillwatchError
from millwatch.methods.cwt_resnet.runtime import INPUT, OUTPUT

_OPSET = 20
_EXACT_SHARE = 0.2


def to_onnx(network: nn.Module, shape: tuple[int, int, int]) -> bytes:
    """The graph of `network` for one image of `shape`, with its weights inside. It moves to the CPU."""
    network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    try:
        with _quiet():
            program = torch.onnx.export(
                network,
                (torch.zeros(1, *shape),),
                input_names=[INPUT],
                output_names=[OUTPUT],
                opset_version=_OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise MillwatchError("This backbone cannot be written as ONNX. Choose another.") from error
    assert program is not None
    model: Any = program.model_proto
    graph = model.graph
    # The exporter notes stack traces here, with the paths of the computer that trained.
    for part in (
        model,
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        part.ClearField("metadata_props")
    return model.SerializeToString()


def to_eight_bit(graph: bytes, images: Iterable[NDArray]) -> bytes:
    """`graph` with its convolutions in 8 bits, on the ranges that `images` reach.

    The first fifth of the convolutions, which is the stem and `layer1` of a ResNet-50, stays in float32.
    Their channels differ tenfold in range, and rounding them causes most of the error.
    """
    with tempfile.TemporaryDirectory(prefix="millwatch-") as folder, _quiet():
        source, target = Path(folder, "float.onnx"), Path(folder, "eight-bit.onnx")
        source.write_bytes(graph)
        quantization.quantize_static(
            source,
            target,
            _Calibration(images),
            op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
            per_channel=True,
            nodes_to_exclude=_first_nodes(graph),
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
        return target.read_bytes()


def _first_nodes(graph: bytes) -> list[str]:
    """The nodes before the first convolution that is rounded. All of them, if there is none."""
    nodes = list(onnx.load_from_string(graph).graph.node)
    convolutions = [index for index, node in enumerate(nodes) if node.op_type == "Conv"]
    rounded = convolutions[math.ceil(_EXACT_SHARE * len(convolutions)) :]
    return [node.name for node in nodes[: min(rounded, default=len(nodes))]]


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, images: Iterable[NDArray]) -> None:
        self._inputs = ({INPUT: image[None]} for image in images)

    def get_next(self) -> dict[str, NDArray] | None:
        return next(self._inputs, None)


@contextmanager
def _quiet() -> Iterator[None]:
    """Hold back the exporter's and the quantiser's advice to programmers."""
    root, placeholder = logging.getLogger(), logging.NullHandler()
    disabled = root.manager.disable
    # The quantiser logs on the root logger, which would otherwise give itself a handler for good.
    root.addHandler(placeholder)
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled)
        root.removeHandler(placeholder)

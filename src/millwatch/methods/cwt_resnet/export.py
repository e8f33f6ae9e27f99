"""From a trained PyTorch network to an ONNX graph, and from that to one in 8 bits."""

import logging
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import onnx
import torch
from numpy.typing import NDArray
from onnxruntime import quantization
from torch import nn

from millwatch.errors import MillwatchError
from millwatch.methods.cwt_resnet.runtime import INPUT, OUTPUT

_OPSET = 20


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
    model = program.model_proto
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

    The weights use 7 of their bits. With all 8, the sum of two products overflows on x86 chips without VNNI,
    and a model that was checked on one computer would be wrong on another.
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
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
        return onnx.load(target).SerializeToString()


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

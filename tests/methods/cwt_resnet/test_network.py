"""Building a network, parting it and writing it as ONNX."""

import numpy as np
import pytest
from scipy.special import softmax
from tiny_network import SHAPE

from millwatch import MillwatchError
from millwatch.methods.cwt_resnet.runtime import Runtime

pytest.importorskip("timm", reason="training cwt-resnet needs the deep extra")

import safetensors.torch
import torch

from millwatch.methods.cwt_resnet import export, network


def test_onnx_gives_the_probabilities_of_pytorch_and_eight_bits_nearly(weights):
    whole = network.build("test_resnet", str(weights), SHAPE, 3)
    images = np.random.default_rng(0).normal(size=(8, *SHAPE)).astype(np.float32)
    with torch.no_grad():
        expected = whole(torch.from_numpy(images)).softmax(dim=1).numpy()
    graph = export.to_onnx(whole, SHAPE)
    np.testing.assert_allclose(softmax(Runtime(graph, SHAPE).logits(images), axis=1), expected, atol=1e-5)
    small = export.to_eight_bit(graph, images)
    assert len(small) < len(graph) / 3
    np.testing.assert_allclose(softmax(Runtime(small, SHAPE).logits(images), axis=1), expected, atol=0.03)


def test_resnet_50_has_the_parameters_of_the_standard_network_and_trains_its_last_stage():
    whole = network.build("resnet50.a1_in1k", "scratch", (3, 64, 64), 3)
    assert sum(weight.numel() for weight in whole.parameters()) == 23_514_179
    _, late = network.early_and_late(whole, (3, 64, 64))
    assert set(late.parameters()) == {*whole.layer4.parameters(), *whole.fc.parameters()}


@pytest.mark.parametrize(
    ("backbone", "shape"),
    [("test_efficientnet", (1, 64, 64)), ("test_convnext", (5, 64, 64)), ("test_vit", (4, 160, 160))],
)
def test_other_backbones_part_into_two_that_equal_the_whole(backbone, shape):
    whole = network.build(backbone, "scratch", shape, 2)
    early, late = network.early_and_late(whole, shape)
    images = torch.rand(2, *shape, generator=torch.Generator().manual_seed(0))
    assert early(images).shape != images.shape
    torch.testing.assert_close(late(early(images)), whole(images))


def test_a_failed_download_gives_the_remedy(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", offline)
    with pytest.raises(MillwatchError, match=r"huggingface.co/timm/resnet18\.a1_in1k .*weights=FILE"):
        network.build("resnet18.a1_in1k", "imagenet", SHAPE, 3)


def test_weights_are_never_unpickled(tmp_path):
    class Toucher:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"conv1.weight": Toucher()}, tmp_path / "weights.pth")
    with pytest.raises(MillwatchError, match="not a file of plain weights"):
        network.build("test_resnet", str(tmp_path / "weights.pth"), SHAPE, 3)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("n_left", [0, 30])
def test_weights_that_lack_a_layer_are_refused(weights, tmp_path, n_left):
    torch.save(dict(list(safetensors.torch.load_file(weights).items())[:n_left]), tmp_path / "part.pth")
    with pytest.raises(MillwatchError, match="not a file of plain weights"):
        network.build("test_resnet", str(tmp_path / "part.pth"), SHAPE, 3)

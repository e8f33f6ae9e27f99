"""A real, small residual network, with no download."""

import pytest
from tiny_network import SMALL

from millwatch.methods.cwt_resnet import CwtResnetSettings


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    import safetensors.torch
    import timm
    import torch

    path = tmp_path_factory.mktemp("weights") / "model.safetensors"
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        safetensors.torch.save_file(timm.create_model("test_resnet", zero_init_last=False).state_dict(), path)
    return path


@pytest.fixture(scope="session")
def settings(weights):
    return CwtResnetSettings(**SMALL, weights=weights, learning_rate=0.01)

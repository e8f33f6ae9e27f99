"""The timm network: building it with its first weights, and parting its early stages from the rest."""

from pathlib import Path
from typing import Any

import timm
import torch
from torch import nn

from millwatch.errors import MillwatchError
from millwatch.methods.cwt_resnet.settings import IMAGENET, SCRATCH


def build(backbone: str, weights: str, shape: tuple[int, int, int], n_classes: int) -> nn.Module:
    """The network for images of `shape`, with a new last layer, in evaluation mode."""
    try:
        source: Any = timm.models.get_pretrained_cfg(backbone, allow_unregistered=False)
    except RuntimeError:
        raise MillwatchError(
            f"timm has no backbone {backbone!r}. Give a name such as resnet50.a1_in1k or resnet18.a1_in1k."
        ) from None
    network: Any
    if weights == SCRATCH:
        network = timm.create_model(backbone, in_chans=shape[0])
    elif weights == IMAGENET:
        network = _downloaded(backbone, source.hf_hub_id, shape[0])
    else:
        network = _from_file(backbone, Path(weights).expanduser(), shape[0])
    network.reset_classifier(n_classes)
    network.eval()
    try:
        with torch.no_grad():
            network(torch.zeros(1, *shape))
    except (AssertionError, RuntimeError) as error:
        raise MillwatchError(
            f"The backbone {backbone} cannot take images of {shape[1]} by {shape[2]}. "
            f"Set image_size={source.input_size[-1]}, or choose another backbone."
        ) from error
    return network


def _downloaded(backbone: str, repository: str | None, n_channels: int) -> nn.Module:
    if not repository:
        raise MillwatchError(f"{backbone} has no published weights. Set weights=FILE or weights={SCRATCH}.")
    try:
        return timm.create_model(backbone, pretrained=True, in_chans=n_channels)
    except Exception as error:  # The hub's client raises those of its HTTP library beside its own.
        page = repository if repository.partition("/")[2] else f"timm/{backbone}"
        raise MillwatchError(
            f"The ImageNet weights of {backbone} could not be downloaded ({type(error).__name__}). "
            f"Fetch model.safetensors from https://huggingface.co/{page} on another computer and set "
            f"weights=FILE, or set weights={SCRATCH}."
        ) from error


def _from_file(backbone: str, path: Path, n_channels: int) -> nn.Module:
    if not path.is_file():
        raise MillwatchError(
            f"{path}: no such file. Set weights to {IMAGENET}, {SCRATCH} or a file of weights."
        )
    try:
        state = timm.models.load_state_dict(str(path), weights_only=True)
        # Loaded with the published last layer, since timm checks every name only when none is replaced.
        # An empty file must fail too, and not fall back on the download.
        overlay = {"state_dict": dict(state), "hf_hub_id": "", "url": ""}
        return timm.create_model(
            backbone, pretrained=True, pretrained_cfg_overlay=overlay, in_chans=n_channels
        )
    except Exception as error:  # A foreign file fails in the reader of whichever format it resembles.
        raise MillwatchError(
            f"{path}: this is not a file of plain weights for {backbone}. "
            "Give that backbone's model.safetensors, or set the backbone that the file is for."
        ) from error


def frozen_and_trained(
    network: nn.Module, shape: tuple[int, int, int], device: torch.device, *, freeze: bool
) -> tuple[nn.Module, nn.Module]:
    """The stages to leave as they are, if any, and those to train. `network` moves to `device`."""
    parts = early_and_late(network, shape) if freeze else (nn.Identity(), network)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return parts


def early_and_late(network: nn.Module, shape: tuple[int, int, int]) -> tuple[nn.Module, nn.Module]:
    """Two modules that share the network's weights and equal it when run in turn.

    The late one is the last stage, from where the maps shrink for the last time: `layer4` and the classifier
    of a ResNet. In a network that is no plain chain of stages, such as a transformer, it is the head alone.
    """
    pieces = [piece for child in network.children() for piece in _pieces(child)]
    image = torch.linspace(-2, 2, shape[0] * shape[1] * shape[2]).reshape(1, *shape).sin()
    maps, areas = image, []
    with torch.no_grad():
        expected = network(image)
        try:
            for piece in pieces:
                maps = piece(maps)
                areas.append(maps[0, 0].numel() if maps.ndim == 4 else 1)
            is_chain = maps.shape == expected.shape and torch.allclose(maps, expected, atol=1e-5)
        except (NotImplementedError, RuntimeError, TypeError, ValueError):
            is_chain = False
        if not is_chain:
            return _Pass(network, "forward_features"), _Pass(network, "forward_head")
        cut = areas.index(network.forward_features(image)[0, 0].numel())  # type: ignore[operator]
    return nn.Sequential(*pieces[:cut]), nn.Sequential(*pieces[cut:])


def _pieces(module: nn.Module) -> list[nn.Module]:
    return list(module) if type(module) is nn.Sequential else [module]


class _Pass(nn.Module):
    """One of the two passes that every timm network has."""

    def __init__(self, network: nn.Module, name: str) -> None:
        super().__init__()
        self.network, self.name = network, name

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return getattr(self.network, self.name)(values)

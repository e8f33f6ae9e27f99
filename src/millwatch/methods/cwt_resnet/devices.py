"""Which device trains the network, and why a GPU cannot."""

import logging
import warnings
from functools import cache
from shutil import which

import torch
from torch.nn import functional

from millwatch.errors import MillwatchError

_OTHER_BUILD = "Install a build for your card from https://pytorch.org/get-started"


def choose_device(name: str) -> torch.device:
    """The device of the `device` setting. `auto` is the first GPU on which PyTorch works, or else the CPU."""
    if name == "cpu":
        return torch.device("cpu")
    indices = range(max(1, torch.cuda.device_count())) if name == "auto" else [int(name[5:] or 0)]
    obstacles = []
    for index in indices:
        if (obstacle := _obstacle(index)) is None:
            return torch.device("cuda", index)
        obstacles.append(obstacle)
    if name != "auto":
        raise MillwatchError(f"Training cannot use device={name}. {obstacles[0]}, or set device=cpu.")
    # NVIDIA's driver brings nvidia-smi, which shows that there is a card even if PyTorch cannot see it.
    if torch.cuda.device_count() or which("nvidia-smi"):
        _warn_once(f"Training uses the CPU. {obstacles[0]}.")
    return torch.device("cpu")


@cache
def _warn_once(message: str) -> None:
    """Warn only once, since an evaluation chooses a device for each of its folds."""
    logging.getLogger("millwatch").warning(message)


def _obstacle(index: int) -> str | None:
    """Why PyTorch cannot train on this GPU, and the remedy, with no final full stop. None if it can."""
    if not torch.backends.cuda.is_built():
        return f"This PyTorch ({torch.__version__}) was built without CUDA. {_OTHER_BUILD}"
    # PyTorch gives the cause, such as an old driver, only as a warning.
    with warnings.catch_warnings(record=True, action="always") as warned:
        if not torch.cuda.is_available():
            cause = f" ({_first_sentence(warned[0].message)})" if warned else ""
            return f"PyTorch finds no GPU{cause}. Check that its driver supports CUDA {torch.version.cuda}"
        if index >= (n_gpus := torch.cuda.device_count()):
            return f"PyTorch finds no GPU after cuda:{n_gpus - 1}. Choose one up to that"
        try:
            _try_kernels(torch.device("cuda", index))
        except RuntimeError as error:
            if "no kernel image" not in str(error):
                return f"The GPU cuda:{index} fails ({_first_sentence(error)}). Check it with nvidia-smi"
            major, minor = torch.cuda.get_device_capability(index)
            return (
                f"This PyTorch ({torch.__version__}) has no kernels for the {torch.cuda.get_device_name(index)}, "
                f"whose compute capability is {major}.{minor}. {_OTHER_BUILD}"
            )
    return None


def _try_kernels(device: torch.device) -> None:
    """Run one of PyTorch's own kernels and one of cuDNN's. `is_available` is true even for a card with neither."""
    ones = torch.ones(1, 1, 3, 3, device=device)
    functional.conv2d(ones, ones).item()


def _first_sentence(problem: object) -> str:
    return str(problem).strip().partition("\n")[0].partition(". ")[0]

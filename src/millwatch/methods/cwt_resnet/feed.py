"""What the trained stages are fed: views of windows, already through the frozen stages."""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from millwatch import progress
from millwatch.cores import n_threads, parallel_map
from millwatch.features.windows import Windows
from millwatch.methods.cwt_resnet.hardware import Hardware, torch_threads
from millwatch.methods.cwt_resnet.images import Scalograms
from millwatch.methods.cwt_resnet.recipes import Recipe

Key = tuple[int, int]
"""A window's index and the number of a view of it. View 0 is the window as it was recorded."""

_View = tuple[Key, NDArray[np.float32]]
T = TypeVar("T")

KEPT_BYTES = 1_200_000_000
# On a CPU the early maps of more images than this no longer fit in the cache.
_CPU_BATCH = 4
_GPU_BATCH = 32


class Feed:
    """Computes views, and keeps as many as fit in `KEPT_BYTES`.

    A view depends on the seed and its key alone, so one that did not fit is computed again as it was.
    """

    def __init__(
        self,
        windows: Windows,
        scalograms: Scalograms,
        recipe: Recipe,
        frozen: nn.Module,
        hardware: Hardware,
        seed: int,
    ) -> None:
        self._windows, self._scalograms, self._recipe = windows, scalograms, recipe
        self._frozen, self._hardware, self._seed = frozen, hardware, seed
        self._kept: dict[Key, torch.Tensor] = {}

    def keys(self, rows: NDArray[np.intp], epoch: int | None = None) -> list[Key]:
        """The view of each window that `epoch` trains on or, with no epoch, the windows as recorded."""
        views = self._recipe.views
        if epoch is None or self._recipe.augmentation is None:
            return [(row, 0) for row in rows.tolist()]
        return [(row, (row + epoch) % views if views else epoch + 1) for row in rows.tolist()]

    def keep_repeated(self) -> None:
        """Compute now the views that more than one epoch needs, unless that has been done."""
        recipe = self._recipe
        views = 1 if recipe.augmentation is None else min(recipe.views or 0, recipe.epochs)
        keys = self.keys(recipe.split.validation) + [
            key for n in range(views) for key in self.keys(recipe.split.training, n)
        ]
        if self._kept or not keys:
            return
        first = self._compute(keys[:1])[0]
        keys = keys[: KEPT_BYTES // first.nbytes]
        # One block goes back to the system whole when training ends; thousands of small ones would not.
        block = first.new_empty(len(keys), first.numel())
        with progress.task("Preparing the windows", len(keys)) as advance:
            for batch in batches(keys, 4 * _CPU_BATCH * n_threads()):
                for key, values in zip(batch, self._compute(batch), strict=True):
                    self._kept[key] = (
                        block[len(self._kept)].as_strided(first.shape, first.stride()).copy_(values)
                    )
                advance(len(batch))

    def __call__(self, keys: Sequence[Key]) -> torch.Tensor:
        """The views as one batch on the device."""
        missing = [key for key in keys if key not in self._kept]
        fresh = dict(zip(missing, self._compute(missing), strict=True)) if missing else {}
        views = ChainMap(fresh, self._kept)
        return self._hardware.put(torch.cat([views[key][None] for key in keys]))

    def _compute(self, keys: Sequence[Key]) -> torch.Tensor:
        samples = np.concatenate(list(self._windows.take([row for row, _ in keys]).batches()))
        views = list(zip(keys, samples, strict=True))
        self._frozen.eval()
        if self._hardware.device.type == "cpu":
            return torch.cat(parallel_map(self._maps_on_one_core, batches(views, _CPU_BATCH)))
        return torch.cat([self._maps(batch, _GPU_BATCH) for batch in batches(views, _GPU_BATCH)])

    def _maps_on_one_core(self, views: Sequence[_View]) -> torch.Tensor:
        """Use one thread, so that the rounding is the same however many cores share the work."""
        with torch_threads(1):
            return self._maps(views, _CPU_BATCH)

    def _maps(self, views: Sequence[_View], batch_size: int) -> torch.Tensor:
        """Run the frozen stages. A short batch is filled up, since PyTorch's rounding depends on the batch's size."""
        images = parallel_map(self._image, views)
        batch = torch.from_numpy(np.stack(images + images[:1] * (batch_size - len(images))))
        with torch.no_grad(), self._hardware.autocast():
            return self._frozen(self._hardware.put(batch))[: len(views)].to("cpu", torch.bfloat16)

    def _image(self, view: _View) -> NDArray[np.float32]:
        (row, number), samples = view
        if number == 0 or self._recipe.augmentation is None:
            return self._recipe.scale(self._scalograms(samples))
        return self._recipe.augmentation(samples, np.random.default_rng([self._seed, row, number]))


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))

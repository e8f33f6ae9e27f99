"""Where training runs and in what arithmetic, leaving PyTorch's global state as it was."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import torch

from millwatch.errors import MillwatchError


@dataclass(frozen=True)
class Hardware:
    """A device, and the type in which it multiplies. The weights themselves stay in float32."""

    device: torch.device
    dtype: torch.dtype

    @classmethod
    def find(cls, device: str, precision: str) -> Self:
        """By default a GPU if there is one, in the shortest type that the chip computes natively."""
        found = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if device == "auto" else device)
        if found.type == "cuda":
            if (found.index or 0) >= torch.cuda.device_count() or not torch.cuda.is_available():
                raise MillwatchError(f"PyTorch finds no GPU {device}. Check its driver, or set device=cpu.")
            found = torch.device("cuda", found.index or 0)
        return cls(found, _native_type(found) if precision == "auto" else getattr(torch, precision))

    def put(self, values: torch.Tensor) -> torch.Tensor:
        """`values` on the device, with maps in the layout that convolutions run fastest in."""
        layout = torch.channels_last if values.ndim == 4 else torch.contiguous_format
        return values.to(self.device, self.dtype).contiguous(memory_format=layout)

    def autocast(self) -> torch.autocast:
        is_mixed = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype if is_mixed else None, enabled=is_mixed)

    def gradient_scaler(self) -> torch.amp.GradScaler:
        """Small gradients underflow in float16 alone; bfloat16 has the range of float32."""
        return torch.amp.GradScaler(self.device.type, enabled=self.dtype == torch.float16)

    def seed(self, seed: int) -> None:
        """Seed the generators that `isolated` puts back, and no others."""
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.default_generators[self.device.index].manual_seed(seed)

    @contextmanager
    def isolated(self, threads: int) -> Iterator[None]:
        """Run repeatably on `threads` threads, and then restore the thread count and the random state."""
        gpus = [self.device.index] if self.device.type == "cuda" else []
        before = torch.get_num_threads()
        torch.set_num_threads(threads)
        try:
            with (
                torch.random.fork_rng(gpus, device_type="cuda"),
                torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True),
                torch.enable_grad(),
            ):
                yield
        except torch.OutOfMemoryError as error:
            raise MillwatchError("The GPU ran out of memory. Lower batch_size, or set device=cpu.") from error
        finally:
            torch.set_num_threads(before)


def _native_type(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    # oneDNN also emulates bfloat16 on older AVX-512 chips, more slowly than float32.
    is_native = torch.cpu._is_avx512_bf16_supported() and torch.backends.mkldnn.is_available()
    return torch.bfloat16 if is_native and torch.ops.mkldnn._is_mkldnn_bf16_supported() else torch.float32

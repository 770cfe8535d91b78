"""Tables of numbers that the formulas share."""

from typing import Any

import torch
from torch import Tensor

from .._compat import is_compiling

SQRT2 = 2**0.5


class Constant:
    """A table of numbers, for use beside a tensor of any dtype on any device."""

    def __init__(self, entries: Any) -> None:
        self.entries = entries
        with torch.inference_mode(False):
            self.on_cpu = {
                dtype: torch.tensor(entries, dtype=dtype, device="cpu")
                for dtype in (torch.float32, torch.float64)
            }

    def like(self, other: Tensor) -> Tensor:
        """The table as a tensor that may be shared, and so must never be a result by itself."""
        if not is_compiling() and type(other) is Tensor and other.is_cpu and other.dtype in self.on_cpu:
            return self.on_cpu[other.dtype]
        return torch.tensor(self.entries, dtype=other.dtype, device=other.device)


EYE = Constant(((1, 0, 0), (0, 1, 0), (0, 0, 1)))

IDENTITY = Constant((1, 1, 1, 0, 0, 0))

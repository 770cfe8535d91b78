"""Tables of numbers that the formulas share."""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from .._compat import eager_cache, is_compiling, lasting

SQRT2 = 2**0.5


class Constant:
    """A table of numbers that is converted once for each dtype and device."""

    def __init__(self, entries: Any) -> None:
        self.entries = entries
        self.copies: dict[tuple[torch.dtype, torch.device], Tensor] = {}

    def like(self, other: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        """The table in the dtype and on the device of `other`. It is shared, so never return it as is."""
        dtype, device = dtype or other.dtype, other.device
        if is_dynamo_compiling():  # it would turn a short 1-D table into branches, which do not vectorise
            return torch.tensor([self.entries], dtype=dtype, device=device)[0]
        if is_compiling() or type(other) not in (Tensor, torch.nn.Parameter):
            return torch.tensor(self.entries, dtype=dtype, device=device)
        copy = self.copies.get((dtype, device))
        if copy is None:
            with lasting():
                copy = self.copies[dtype, device] = torch.tensor(self.entries, dtype=dtype, device=device)
        return copy


shared_constant = eager_cache(Constant)  # for a tuple that is known only at run time


def sent_to(data: Tensor, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """Copy a user's constant to a field's device, without waiting for the work that is queued there.

    The copy does block for a CPU or an Apple GPU, which could otherwise read it too early.
    """
    return data.to(device, dtype, non_blocking=device.type not in ("cpu", "mps"))


EYE = Constant(((1, 0, 0), (0, 1, 0), (0, 0, 1)))
IDENTITY = Constant((1, 1, 1, 0, 0, 0))

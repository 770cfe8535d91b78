"""Comparisons of whole values."""

from typing import Any

import numpy as np
import torch

from ..._core import (
    COMPARED,
    NUMBERS,
    Core,
    convert_operands,
    entry_point,
    is_weighted,
    line_up,
    promote,
    same_type,
    weighted_alike,
    wrong_types,
)
from ..._kernels.dtypes import is_close, is_inexact
from ..._units import UnitError
from ...axes import AxisError
from .._value import Value

__all__ = ["allclose", "equal"]


@entry_point()
def equal(a: Value | torch.Tensor | float, b: Value | torch.Tensor | float) -> bool:
    """Whether two values have the same type, axes and numbers, and no conflicting labels.

    Named axes may be in any order, but nothing broadcasts. One argument may be a plain torch tensor, which is
    compared with `data`. That raises for `SR2` and `SSR4`, whose `data` holds Mandel components.

    Examples:
        >>> from neml2.types import WR2, Vec, equal
        >>> equal(Vec.fill(1, 2, 3), Vec.fill(1, 2, 3)), equal(Vec.fill(1, 2, 3), WR2.fill(1, 2, 3))
        (True, False)
    """
    if not (isinstance(a, Core) and isinstance(b, Core)):
        return torch.equal(*_bare_pair("equal", a, b))
    if not same_type(a, b) or a._layout.roles != b._layout.roles:
        return False
    try:
        (x, y), layout, _ = line_up(promote(convert_operands(COMPARED, [a, b])), broadcast_base=True)
    except (AxisError, UnitError):
        return False
    return set(a.dims) == set(b.dims) and len(layout.dims) == a.ndim and torch.equal(x, y)


@entry_point()
def allclose(
    a: Value | torch.Tensor | float,
    b: Value | torch.Tensor | float,
    *,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
) -> bool:
    """Whether two values have the same type, and |a − b| ≤ atol + rtol |b| in every physical component.

    They broadcast as in `a - b`, so axes that do not fit raise. With `equal_nan`, NaN equals NaN. A plain
    torch tensor is treated as in `equal`.

    Examples:
        >>> from neml2.types import Scalar, allclose
        >>> allclose(Scalar([0.3, 0.1 + 0.2]), Scalar(0.3))
        True
    """
    if isinstance(a, Core) and isinstance(b, Core):
        if not same_type(a, b):
            return False
        values = promote(convert_operands(COMPARED, [a, b]))
        (x, y), weights = weighted_alike(values, line_up(values, broadcast_base=True)[0])
        if is_inexact(x) and weights is not None:
            x, y = x / weights, y / weights
    else:
        x, y = _bare_pair("allclose", a, b)
        if any([m != n and 1 not in (m, n) for m, n in zip(x.shape[::-1], y.shape[::-1], strict=False)]):
            raise AxisError(
                f"the shapes {tuple(x.shape)} and {tuple(y.shape)} do not broadcast. Reshape one."
            )
    return bool(is_close(x, y, rtol, atol, equal_nan).all())


def _bare_pair(function: str, a: Any, b: Any) -> tuple[torch.Tensor, torch.Tensor]:
    has_tensor = isinstance(a, torch.Tensor) or isinstance(b, torch.Tensor)
    is_mandel = any([isinstance(x, Core) and is_weighted(x._layout) and is_inexact(x._data) for x in (a, b)])
    if is_mandel and any([isinstance(x, torch.Tensor) and x.ndim > 0 for x in (a, b)]):
        raise TypeError(
            f"{function} cannot tell whether a bare tensor holds physical components or Mandel components. "
            "Wrap it in the value's type, or compare it with .data or .to_voigt()."
        )
    pair = [a, b] if has_tensor else convert_operands(COMPARED, [a, b])  # a number has no dimension
    x, y = [thing._physical() if isinstance(thing, Core) else thing for thing in pair]
    x, y = [thing.item() if isinstance(thing, np.generic) else thing for thing in (x, y)]
    tensors = [thing for thing in (x, y) if isinstance(thing, torch.Tensor)]
    if not tensors or not all([isinstance(thing, (torch.Tensor, *NUMBERS)) for thing in (x, y)]):
        raise wrong_types(function, ["a value or torch.Tensor, and another or a number"], [a, b])
    dtype, device = torch.result_type(x, y), tensors[0].device
    return torch.as_tensor(x, dtype=dtype, device=device), torch.as_tensor(y, dtype=dtype, device=device)

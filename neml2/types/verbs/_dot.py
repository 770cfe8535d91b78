"""Contraction over named axes."""

from __future__ import annotations

from string import ascii_letters
from typing import TYPE_CHECKING, overload

import torch

from ..._core import (
    PRODUCT,
    Core,
    CoreT,
    acting_along,
    at_least_float32,
    entry_point,
    is_scalar,
    line_up,
    promote,
    wrong_types,
)
from ..._engines import in_common_dtype, refuse_rotations, with_unit_base
from ..._kernels.dtypes import is_inexact, widened
from ...axes import AxisError
from ._arguments import Dim, axis_positions

if TYPE_CHECKING:
    from .. import Scalar


@overload
def dot(a: Scalar, b: CoreT, dim: Dim = None) -> CoreT: ...
@overload
def dot(a: CoreT, b: Scalar, dim: Dim = None) -> CoreT: ...
@entry_point()
@at_least_float32
def dot(a: Core, b: Core, dim: Dim = None) -> Core:
    """`(a * b).sum(dim)` for a `Scalar` and a value of any type, without forming the product.

    By default `dim` is the batch and sub axes that both have, and `...` is all of them. Base axes are never
    contracted: that is what `inner` and `@` do.

    Examples:
        >>> import neml2
        >>> rate = neml2.Scalar.ones(8, 12).named("grain", "slip")
        >>> schmid = neml2.SR2.ones(12).named("slip")
        >>> neml2.dot(rate, schmid, dim="slip").sizes
        {'grain': 8, 'sr2': 6}
    """
    if not (isinstance(a, Core) and isinstance(b, Core) and (is_scalar(a) or is_scalar(b))):
        error = wrong_types("dot", ["a Scalar and a value"], [a, b])
        raise TypeError(f"{error} To contract components too, use inner(a, b).sum(dim) or (a @ b).sum(dim).")
    typed = b if is_scalar(a) else a
    refuse_rotations(typed, "dot")
    data, layout, labels = line_up(promote(in_common_dtype([a, b])))
    layout = layout.with_base(typed._layout.base).checked()
    if dim is None:
        if None in layout.batch + layout.sub:
            raise AxisError("unnamed axes do not say whether they are shared. Give dim=, or use .named(...).")
        dim = [name for name in layout.batch + layout.sub if name and name in a.dims and name in b.dims]
    axes = axis_positions(layout, dim)
    x, y = [widened(tensor) for tensor in data]
    if is_inexact(x) or x.is_cpu:
        letters = ascii_letters[: len(layout.lead)]
        kept = "".join([letter for axis, letter in enumerate(letters) if axis not in axes])
        product = torch.einsum(f"{letters}...,{letters}...->{kept}...", x, y)
    else:  # GPUs multiply no matrices of integers
        product = with_unit_base(x, y.ndim - x.ndim) * with_unit_base(y, x.ndim - y.ndim)
        product = product.sum(axes) if axes else product
    summed = [layout.dims[axis] for axis in axes]
    operands = [
        acting_along(x, [at for at, name in enumerate(x._layout.lead) if name in summed]) for x in (a, b)
    ]
    layout = layout.without(axes)
    labels = {name: labels[name] for name in labels if name not in summed}
    return PRODUCT.result(operands, product, layout, labels, type(typed))

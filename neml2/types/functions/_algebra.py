"""Parts, products, norms and inverses of vectors and tensors."""

from collections.abc import Callable
from typing import Any, TypeVar, overload

import torch

from ..._core import (
    COMPARED,
    PRODUCT,
    SAME,
    Operation,
    at_least_float32,
    entry_point,
    power,
    promote,
    wrong_types,
)
from ..._kernels import basics, components, tensors
from ..._kernels.blocks import component_form
from ..._kernels.constants import EYE, IDENTITY
from ..._units import UnitError
from .._fixed import TensorWrapper
from .._matrices import R2, SR2, WR2, add_unlike, subtract_unlike
from .._operators import matmul
from .._rotations import MRP, Quaternion
from .._scalar import Scalar
from .._ssr4 import SSR4
from .._tensor import Tensor
from .._vectors import MillerIndex, Vec
from .._views import TensorBaseView

__all__ = ["cross", "det", "dev", "inner", "inv", "norm", "outer", "tr", "unit", "vdot", "vol"]

Fixed = TypeVar("Fixed", bound=TensorWrapper)
FullOrSymmetric = TypeVar("FullOrSymmetric", SR2, R2)
Invertible = TypeVar("Invertible", SR2, R2, SSR4)

_AS_FULL: dict[type[TensorWrapper], Callable[[torch.Tensor], torch.Tensor]] = {
    R2: lambda full: full,
    SR2: tensors.full_from_symmetric,
    WR2: tensors.full_from_axial,
}


# Large fields are multiplied component by component, without forming the full matrices.
_ENTRIES: dict[type[TensorWrapper], Callable[[torch.Tensor], components.Components]] = {
    Vec: lambda vector: vector.unbind(-1),
    R2: components.entries,
    SR2: components.symmetric_entries,
    WR2: components.axial_entries,
}


def _declare_product(
    first: type[TensorWrapper], second: type[TensorWrapper], plain: Callable[..., torch.Tensor]
) -> None:
    left, right = _ENTRIES[first], _ENTRIES[second]
    formula = component_form(lambda a, b: components.product(left(a), right(b)))(plain)
    gives, blocked = Vec if Vec in (first, second) else R2, (first, second) != (R2, Vec)
    matmul.formula(first, second, gives=gives, blocked=blocked)(formula)


def _declare_with_vector(cls: type[TensorWrapper]) -> None:
    full = _AS_FULL[cls]
    _declare_product(cls, Vec, lambda a, v: basics.apply(full(a), v))
    _declare_product(Vec, cls, lambda v, a: basics.apply(full(a).mT, v))


def _declare_between(first: type[TensorWrapper], second: type[TensorWrapper]) -> None:
    left, right = _AS_FULL[first], _AS_FULL[second]
    _declare_product(first, second, lambda a, b: basics.matmul(left(a), right(b)))
    if first is not second:
        add_unlike.formula(first, second, gives=R2)(lambda a, b: left(a) + right(b))
        subtract_unlike.formula(first, second, gives=R2)(lambda a, b: left(a) - right(b))


for _first in _AS_FULL:
    _declare_with_vector(_first)
    for _second in _AS_FULL:
        _declare_between(_first, _second)

matmul.formula(SSR4, SR2, gives=SR2)(basics.apply)
matmul.formula(SSR4, SSR4, gives=SSR4, blocked=True)(basics.matmul)

_tr = Operation("tr", SAME)
_tr.formula(SR2, gives=Scalar)(tensors.symmetric_trace)
_tr.formula(R2, gives=Scalar)(tensors.trace)


@entry_point()
def tr(A: SR2 | R2) -> Scalar:
    """The trace.

    Examples:
        >>> from neml2.types import SR2, tr
        >>> tr(SR2.fill(1, 2, 3)).data.item()
        6.0
    """
    return _tr(A)


_vol = Operation("vol", SAME)


@_vol.formula(SR2, gives=SR2)
def _symmetric_vol(a: torch.Tensor) -> torch.Tensor:
    return (tensors.symmetric_trace(a) / 3).unsqueeze(-1) * IDENTITY.like(a)


@_vol.formula(R2, gives=R2)
def _full_vol(a: torch.Tensor) -> torch.Tensor:
    return (tensors.trace(a) / 3)[..., None, None] * EYE.like(a)


@entry_point()
def vol(A: FullOrSymmetric) -> FullOrSymmetric:
    """The volumetric part, tr(A) I/3.

    Examples:
        >>> from neml2.types import SR2, vol
        >>> vol(SR2.fill(1, 2, 3)).data.tolist()
        [2.0, 2.0, 2.0, 0.0, 0.0, 0.0]
    """
    return _vol(A)


_dev = Operation("dev", SAME)
_dev.formula(SR2, gives=SR2)(tensors.deviator)
_dev.formula(R2, gives=R2)(lambda a: a - _full_vol(a))


@entry_point()
def dev(A: FullOrSymmetric) -> FullOrSymmetric:
    """The deviatoric part, A − tr(A) I/3.

    Examples:
        >>> from neml2.types import SR2, dev
        >>> dev(SR2.fill(1, 2, 3)).data.tolist()
        [-1.0, 0.0, 1.0, 0.0, 0.0, 0.0]
    """
    return _dev(A)


_det = Operation("det", power(3))
_det.formula(SR2, gives=Scalar, blocked=True)(tensors.symmetric_determinant)
_det.formula(R2, gives=Scalar, blocked=True)(tensors.determinant)


@entry_point()
def det(A: SR2 | R2) -> Scalar:
    """The determinant of the 3×3 tensor.

    Examples:
        >>> from neml2.types import SR2, det
        >>> det(SR2.fill(1, 2, 3)).data.item()
        6.0
    """
    return _det(A)


_inv = Operation("inv", power(-1))
_inv.formula(SR2, gives=SR2, blocked=True)(tensors.symmetric_inverse)
_inv.formula(R2, gives=R2, blocked=True)(tensors.inverse)
_inv.formula(SSR4, gives=SSR4)(lambda a: torch.linalg.inv_ex(a).inverse)


@entry_point()
def inv(A: Invertible) -> Invertible:
    """The inverse, such as the compliance of a stiffness. A singular tensor gives inf or NaN, not an error.

    Examples:
        >>> from neml2.types import SR2, inv
        >>> inv(SR2.fill(1, 2, 4)).data[:3].tolist()
        [1.0, 0.5, 0.25]
    """
    return _inv(A)


_norm = Operation("norm", SAME)
_unit = Operation("unit", COMPARED)
_inner = Operation("inner", PRODUCT)


def _length(entries: torch.Tensor, eps: float) -> torch.Tensor:
    return ((entries * entries.conj()).real.sum(-1) + eps).sqrt() if eps else basics.length(entries)


def _declare_on_stored_numbers(cls: type[TensorWrapper]) -> None:
    """Declare `inner`, `norm` and `unit`, which treat the base of `cls` as one flat vector."""
    rank = cls.BASE_NDIM
    base = tuple(range(-rank, 0))

    @_inner.formula(cls, cls, gives=Scalar)
    def contract(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return (a * b).sum(base) if rank else a * b

    @_norm.formula(cls, gives=Scalar)
    def measure(a: torch.Tensor, eps: float = 0.0) -> torch.Tensor:
        if not rank:
            return _length(a.unsqueeze(-1), eps) if eps else a.abs()
        return _length(a if rank == 1 else a.flatten(-rank), eps)

    @_unit.formula(cls, gives=cls)
    def normalise(a: torch.Tensor, eps: float) -> torch.Tensor:
        return a / measure(a, eps)[(..., *[None] * rank)]


for _cls in (Scalar, Vec, MillerIndex, R2, SR2, WR2, SSR4, MRP, Quaternion):
    _declare_on_stored_numbers(_cls)


def _checked_eps(function: str, eps: Any) -> Any:
    if not isinstance(eps, float | int | torch.SymFloat) and getattr(eps, "shape", None) != ():
        raise wrong_types(function, ["a number for eps"], [eps])
    if isinstance(eps, TensorWrapper):
        if eps._unit:
            raise UnitError(f"{function} takes a plain number for eps, in the square of its operand's unit.")
        eps = eps._data
    if eps < 0:
        raise ValueError(f"{function} adds eps under a square root, so it cannot be {eps}. Give 0 or more.")
    return eps


@overload
def norm(A: TensorWrapper, eps: float = 0.0) -> Scalar: ...
@overload
def norm(A: TensorBaseView[Tensor], eps: float = 0.0) -> Tensor: ...
@entry_point()
def norm(A: TensorWrapper | TensorBaseView[Tensor], eps: float = 0.0) -> Scalar | Tensor:
    """The length of a vector or the Frobenius norm of a tensor, √(inner(A, A) + eps).

    A positive `eps` smooths the norm near zero. Without it, the derivative at zero is taken as 0. For a
    `Tensor`, pass the view `x.base` to get the norm over all base axes, as a `Tensor`.

    Examples:
        >>> from neml2.types import Vec, norm
        >>> norm(Vec.fill(3, 4, 0)).data.item()
        5.0
    """
    if type(A) is TensorBaseView:
        return _norm_of_base(A._value, _checked_eps("norm", eps))
    if type(eps) is float and eps == 0:
        return _norm(A)
    return _norm(A, eps=_checked_eps("norm", eps))


@at_least_float32
def _norm_of_base(tensor: Tensor, eps: float) -> Tensor:
    (value,), lead = promote([tensor], floating=True), len(tensor._layout.lead)
    length = _length(value._data.unsqueeze(-1).flatten(lead), eps)
    return SAME.result([value], length, value._layout.with_base(()))


@entry_point()
def unit(A: Fixed, eps: float = 0.0) -> Fixed:
    """A / norm(A, eps). Zero has no direction, and gives NaN unless eps is positive.

    Examples:
        >>> from neml2.types import Vec, unit
        >>> unit(Vec.fill(3, 4, 0)).data.tolist()
        [0.6, 0.8, 0.0]
    """
    return _unit(A, eps=_checked_eps("unit", eps))


@entry_point()
def inner(A: Fixed, B: Fixed) -> Scalar:
    """The dot product of vectors, or A:B for tensors. For `WR2` it is that of the axial vectors, A:B/2.

    Examples:
        >>> from neml2.types import SR2, inner
        >>> inner(SR2.fill(1, 2, 3), SR2.identity()).data.item()
        6.0
    """
    return _inner(A, B)


_outer = Operation("outer", PRODUCT)
_outer.formula(SR2, SR2, gives=SSR4)(basics.outer)
_outer.formula(Vec, Vec, gives=R2)(basics.outer)


@overload
def outer(a: SR2, b: SR2) -> SSR4: ...
@overload
def outer(a: Vec, b: Vec) -> R2: ...
@entry_point()
def outer(a: SR2 | Vec, b: SR2 | Vec) -> SSR4 | R2:
    """The tensor product a ⊗ b: an `SSR4` from two `SR2`s, or an `R2` from two `Vec`s.

    Examples:
        >>> from neml2.types import Vec, outer
        >>> outer(Vec.fill(1, 0, 0), Vec.fill(1, 2, 3)).data.tolist()
        [[1.0, 2.0, 3.0], [0.0, 0.0, 0.0], [0.0, 0.0, 0.0]]
    """
    return _outer(a, b)


_vdot = Operation("vdot", PRODUCT)
_vdot.formula(Vec, Vec, gives=Scalar, blocked=True)(basics.dot)


@entry_point()
def vdot(a: Vec, b: Vec) -> Scalar:
    """The dot product of two vectors.

    Examples:
        >>> from neml2.types import Vec, vdot
        >>> vdot(Vec.fill(1, 2, 3), Vec.fill(1, 1, 1)).data.item()
        6.0
    """
    return _vdot(a, b)


_cross = Operation("cross", PRODUCT)
_cross.formula(Vec, Vec, gives=Vec, blocked=True)(basics.cross)


@entry_point()
def cross(a: Vec, b: Vec) -> Vec:
    """The cross product a × b.

    Examples:
        >>> from neml2.types import Vec, cross
        >>> cross(Vec.fill(1, 0, 0), Vec.fill(0, 1, 0)).data.tolist()
        [0.0, 0.0, 1.0]
    """
    return _cross(a, b)

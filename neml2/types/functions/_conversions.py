"""Between full, symmetric and skew tensors, and between vectors and their components."""

from ..._core import CHOSEN, SAME, Operation, entry_point, wrong_types
from ..._kernels import components, tensors
from .._matrices import R2, SR2, WR2
from .._scalar import Scalar
from .._vectors import Vec

__all__ = ["r2_from_sr2", "r2_from_wr2", "skew", "sym", "vec_component", "vec_from_scalars"]

_sym = Operation("sym", SAME)
_sym.formula(R2, gives=SR2)(tensors.symmetric_part)


@entry_point()
def sym(t: R2) -> SR2:
    """The symmetric part, (t + tᵀ)/2.

    Examples:
        >>> from neml2.types import R2, sym
        >>> sym(R2.fill(1, 2, 0, -2, 3, 0, 0, 0, 4)).data.tolist()
        [1.0, 3.0, 4.0, 0.0, 0.0, 0.0]
    """
    return _sym(t)


_skew = Operation("skew", SAME)
_skew.formula(R2, gives=WR2)(tensors.axial_part)


@entry_point()
def skew(t: R2) -> WR2:
    """The skew part, (t − tᵀ)/2.

    Examples:
        >>> from neml2.types import R2, skew
        >>> skew(R2.fill(1, 2, 0, -2, 3, 0, 0, 0, 4)).data.tolist()
        [0.0, 0.0, -2.0]
    """
    return _skew(t)


_r2_from_sr2 = Operation("r2_from_sr2", SAME)
_r2_from_sr2.formula(SR2, gives=R2)(tensors.full_from_symmetric)


@entry_point()
def r2_from_sr2(s: SR2) -> R2:
    """A symmetric tensor as a full matrix of physical components.

    Examples:
        >>> from neml2.types import SR2, r2_from_sr2
        >>> r2_from_sr2(SR2.fill(1, 2, 3, 0, 0, 4)).data.tolist()
        [[1.0, 4.0, 0.0], [4.0, 2.0, 0.0], [0.0, 0.0, 3.0]]
    """
    return _r2_from_sr2(s)


_r2_from_wr2 = Operation("r2_from_wr2", SAME)
_r2_from_wr2.formula(WR2, gives=R2)(tensors.full_from_axial)


@entry_point()
def r2_from_wr2(w: WR2) -> R2:
    """A skew tensor as the full matrix W for which W v = w × v.

    Examples:
        >>> from neml2.types import WR2, r2_from_wr2
        >>> r2_from_wr2(WR2.fill(1, 2, 3)).data.tolist()
        [[0.0, -3.0, 2.0], [3.0, 0.0, -1.0], [-2.0, 1.0, 0.0]]
    """
    return _r2_from_wr2(w)


_vec_component = Operation("vec_component", SAME)
_vec_component.formula(Vec, gives=Scalar)(lambda v, i: v[..., i])


@entry_point()
def vec_component(v: Vec, i: int) -> Scalar:
    """Component 0, 1 or 2 of a vector.

    Examples:
        >>> from neml2.types import Vec, vec_component
        >>> vec_component(Vec.fill(1, 2, 3), 1).data.item()
        2.0
    """
    if isinstance(i, bool) or not hasattr(i, "__index__"):
        raise wrong_types("vec_component", ["(Vec, int)"], [v, i])
    if not 0 <= i < 3:
        raise IndexError(f"vec_component: a Vec has no component {i}. Give 0, 1 or 2.")
    return _vec_component(v, i=i)


_vec_from_scalars = Operation("vec_from_scalars", CHOSEN)
_vec_from_scalars.formula(Scalar, Scalar, Scalar, gives=Vec, expand=True)(components.join)


@entry_point()
def vec_from_scalars(s0: Scalar | float, s1: Scalar | float, s2: Scalar | float) -> Vec:
    """A vector from its three components, which broadcast.

    Examples:
        >>> from neml2.types import Scalar, vec_from_scalars
        >>> vec_from_scalars(Scalar([1, 2]), 0, 5).data.tolist()
        [[1.0, 0.0, 5.0], [2.0, 0.0, 5.0]]
    """
    return _vec_from_scalars(s0, s1, s2)

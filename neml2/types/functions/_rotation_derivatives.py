"""Derivatives of the functions of rotations, in closed form."""

import torch

from ..._core import CHOSEN, DIMENSIONLESS, PRODUCT, Operation, entry_point, with_unit
from ..._kernels import basics, rodrigues
from .._matrices import R2, WR2
from .._rotations import MRP

__all__ = ["dexp_map", "drotate", "drotate_self", "jvp_compose", "jvp_euler_rodrigues", "jvp_exp_map"]

_dexp_map = Operation("dexp_map", DIMENSIONLESS, real=True)
_dexp_map.formula(WR2, gives=R2, blocked=True)(rodrigues.exponential_derivative)


@entry_point()
def dexp_map(w: WR2) -> R2:
    """The matrix ∂r_i/∂w_j of r = `exp_map(w)`.

    Examples:
        >>> from neml2.types import WR2, dexp_map
        >>> dexp_map(WR2.zeros()).data.diag().tolist()
        [0.25, 0.25, 0.25]
    """
    return _dexp_map(w)


_jvp_exp_map = Operation("jvp_exp_map", PRODUCT.where(pure=[0]), real=True)
_jvp_exp_map.formula(WR2, WR2, gives=MRP, blocked=True)(rodrigues.exponential_tangent)


@entry_point()
def jvp_exp_map(w: WR2, dw: WR2) -> MRP:
    """The directional derivative of `exp_map(w)` for a change `dw` of `w`.

    Examples:
        >>> from neml2.types import WR2, jvp_exp_map
        >>> jvp_exp_map(WR2.zeros(), WR2.fill(4, 0, 0)).data.tolist()
        [1.0, 0.0, 0.0]
    """
    return _jvp_exp_map(w, dw)


_jvp_euler_rodrigues = Operation("jvp_euler_rodrigues", PRODUCT.where(pure=[0]), real=True)
_jvp_euler_rodrigues.formula(MRP, MRP, gives=R2, blocked=True)(rodrigues.matrix_tangent)


@entry_point()
def jvp_euler_rodrigues(r: MRP, dr: MRP) -> R2:
    """The directional derivative of `euler_rodrigues(r)` for a change `dr` of `r`.

    Examples:
        >>> from neml2.types import MRP, jvp_euler_rodrigues
        >>> jvp_euler_rodrigues(MRP.identity(), MRP.fill(0, 0, 1)).data[1, 0].item()
        4.0
    """
    return _jvp_euler_rodrigues(r, dr)


_drotate = Operation("drotate", DIMENSIONLESS, real=True)
_drotate.formula(MRP, MRP, gives=R2, blocked=True)(lambda r1, r2: rodrigues.compose_by_first(r2, r1))


@entry_point()
def drotate(r1: MRP, r2: MRP) -> R2:
    """The Jacobian of `compose(r2, r1)`, which is `r1` rotated by `r2`, with respect to `r2`.

    Examples:
        >>> from neml2.types import MRP, drotate
        >>> drotate(MRP.fill(0, 0, 0.5), MRP.identity()).data.diag().tolist()
        [0.75, 0.75, 1.25]
    """
    return _drotate(r1, r2)


_drotate_self = Operation("drotate_self", DIMENSIONLESS, real=True)
_drotate_self.formula(MRP, MRP, gives=R2, blocked=True)(lambda r1, r2: rodrigues.compose_by_second(r2, r1))


@entry_point()
def drotate_self(r1: MRP, r2: MRP) -> R2:
    """The Jacobian of `compose(r2, r1)`, which is `r1` rotated by `r2`, with respect to `r1`.

    Examples:
        >>> from neml2.types import MRP, drotate_self
        >>> drotate_self(MRP.identity(), MRP.identity()).data.diag().tolist()
        [1.0, 1.0, 1.0]
    """
    return _drotate_self(r1, r2)


_jvp_compose = Operation("jvp_compose", CHOSEN.where(pure=[0, 1]), real=True)


@_jvp_compose.formula(MRP, MRP, MRP, MRP, gives=MRP, blocked=True)
def _composed_tangent(a: torch.Tensor, b: torch.Tensor, da: torch.Tensor, db: torch.Tensor) -> torch.Tensor:
    by_a, by_b = rodrigues.compose_by_first(a, b), rodrigues.compose_by_second(a, b)
    return basics.apply(by_a, da) + basics.apply(by_b, db)


@entry_point()
def jvp_compose(r1: MRP, r2: MRP, *, dr1: MRP | None = None, dr2: MRP | None = None) -> MRP:
    """The directional derivative of `compose(r1, r2)` for the changes `dr1` and `dr2`. None means zero.

    Examples:
        >>> from neml2.types import MRP, jvp_compose
        >>> jvp_compose(MRP.identity(), MRP.identity(), dr2=MRP.fill(1, 2, 3)).data.tolist()
        [1.0, 2.0, 3.0]
    """
    if dr1 is None and dr2 is None:
        raise ValueError("jvp_compose needs a direction. Give dr1, dr2 or both.")
    # Booleans are the one dtype that never widens another.
    zero = with_unit(MRP.zeros(dtype=torch.bool), getattr(dr2 if dr1 is None else dr1, "_unit", None))
    return _jvp_compose(r1, r2, zero if dr1 is None else dr1, zero if dr2 is None else dr2)

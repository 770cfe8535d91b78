"""Converting, composing and comparing rotations, and the derivatives of those functions in closed form."""
# mypy: disable-error-code="empty-body"

import itertools
import math
from typing import TypeVar

import torch

from ..._core import CHOSEN, DIMENSIONLESS, PRODUCT, Operation, entry_point, with_unit
from ..._engines import require_symmetry
from ..._kernels import basics, quaternions, rodrigues
from ..._kernels import symmetry as symmetries
from .._matrices import R2, WR2
from .._rotations import MRP, Quaternion
from .._scalar import Scalar
from ._define import defined_by

__all__ = [
    "compose",
    "dV",
    "dexp_map",
    "dist",
    "drotate",
    "drotate_self",
    "euler_rodrigues",
    "exp_map",
    "gdist",
    "inverse",
    "jvp_compose",
    "jvp_euler_rodrigues",
    "jvp_exp_map",
    "misorientation",
    "quaternion_dist",
    "quaternion_rotation_matrix",
    "shadow",
    "to_quaternion",
]

Rotation = TypeVar("Rotation", MRP, Quaternion)


@defined_by(DIMENSIONLESS, rodrigues.to_matrix, real=True, blocked=True)
def euler_rodrigues(r: MRP) -> R2:
    """The rotation matrix of `r`, which rotates actively.

    Examples:
        >>> from neml2.types import MRP, euler_rodrigues
        >>> euler_rodrigues(MRP.fill(0, 0, 1)).data.diag().tolist()
        [-1.0, -1.0, 1.0]
    """


@defined_by(DIMENSIONLESS, quaternions.from_mrp, real=True, blocked=True)
def to_quaternion(r: MRP) -> Quaternion:
    """The unit quaternion of a rotation. Its w is negative where the norm of r is above 1.

    Examples:
        >>> from neml2.types import MRP, to_quaternion
        >>> to_quaternion(MRP.fill(0, 0, 1)).data.tolist()
        [0.0, 0.0, 0.0, 1.0]
    """


@defined_by(DIMENSIONLESS, quaternions.to_matrix, real=True, blocked=True)
def quaternion_rotation_matrix(q: Quaternion) -> R2:
    """The matrix of an active rotation. The quaternion is normalised first.

    Examples:
        >>> from neml2.types import Quaternion, quaternion_rotation_matrix
        >>> quaternion_rotation_matrix(Quaternion.fill(0, 0, 0, 1)).data.diag().tolist()
        [-1.0, -1.0, 1.0]
    """


def _unit_product(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return quaternions.product(basics.direction(a), basics.direction(b))


@defined_by(DIMENSIONLESS, {MRP: rodrigues.compose, Quaternion: _unit_product}, real=True, blocked=True)
def compose(r1: Rotation, r2: Rotation) -> Rotation:
    """The rotation that applies `r2` first and then `r1`. Its matrix is R(r1) R(r2).

    The norm of a resulting `MRP` may exceed 1. Near a full turn, where it would exceed 1000, its `shadow` is
    returned instead. Quaternions are normalised first.

    Examples:
        >>> from neml2.types import MRP, compose
        >>> compose(MRP.fill(1, 0, 0), MRP.fill(0, 1, 0)).data.tolist()
        [0.0, 0.0, 1.0]
    """


def _unit_conjugate(q: torch.Tensor) -> torch.Tensor:
    return quaternions.conjugate(basics.direction(q))


@defined_by(DIMENSIONLESS, {MRP: torch.neg, Quaternion: _unit_conjugate}, real=True)
def inverse(r: Rotation) -> Rotation:
    """The rotation that undoes r: −r for an `MRP`, and the unit conjugate for a `Quaternion`.

    Examples:
        >>> from neml2.types import MRP, inverse
        >>> inverse(MRP.fill(0.1, 0.2, 0.3)).data.tolist()
        [-0.1, -0.2, -0.3]
    """


@defined_by(DIMENSIONLESS, rodrigues.shadow, real=True)
def shadow(r: MRP) -> MRP:
    """The other parameters of the same rotation, −r/(r·r). They are NaN for the identity, which has none.

    Examples:
        >>> from neml2.types import MRP, shadow
        >>> shadow(MRP.fill(2, 2, 0)).data[:2].tolist()
        [-0.25, -0.25]
    """


@defined_by(DIMENSIONLESS, rodrigues.exponential, real=True, blocked=True)
def exp_map(w: WR2) -> MRP:
    """The rotation whose matrix is exp(W): by the angle ‖w‖ about w, so r = tan(‖w‖/4) w/‖w‖.

    Examples:
        >>> import math
        >>> from neml2.types import WR2, exp_map
        >>> exp_map(WR2.fill(0, 0, math.pi / 2)).data.tolist()
        [0.0, 0.0, 0.4142...]
    """


@defined_by(DIMENSIONLESS, lambda r: 8 / math.pi / (1 + basics.dot(r, r)) ** 3, real=True, blocked=True)
def dV(r: MRP) -> Scalar:
    """The volume element (8/π)(1 + r·r)⁻³ of orientation space. Its integral over the unit ball is π.

    Examples:
        >>> from neml2.types import MRP, dV
        >>> dV(MRP.identity()).data.item()
        2.5464...
    """


@defined_by(DIMENSIONLESS, symmetries.misorientation, real=True, blocked=True)
def dist(r1: MRP, r2: MRP) -> Scalar:
    """The angle in [0, π] of the rotation from one orientation to another, without crystal symmetry.

    Examples:
        >>> from neml2.types import MRP, dist
        >>> dist(MRP.identity(), MRP.fill(0, 0, 1)).data.item()
        3.1415...
    """


def _arc(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return quaternions.arc(quaternions.from_mrp(a), quaternions.from_mrp(b))


@defined_by(DIMENSIONLESS, _arc, real=True, blocked=True)
def gdist(r1: MRP, r2: MRP) -> Scalar:
    """2 arccos(q1·q2), in [0, 2π]: like `dist`, but a rotation and its shadow are 2π apart.

    Examples:
        >>> from neml2.types import MRP, gdist
        >>> gdist(MRP.fill(0, 0, 1), MRP.fill(0, 0, -1)).data.item()
        6.2831...
    """


@defined_by(DIMENSIONLESS, symmetries.misorientation, real=True, blocked=True)
def quaternion_dist(q1: Quaternion, q2: Quaternion) -> Scalar:
    """`dist` for quaternions, which are normalised first.

    Examples:
        >>> from neml2.types import Quaternion, quaternion_dist
        >>> quaternion_dist(Quaternion.identity(), Quaternion.fill(1, 0, 0, 1)).data.item()
        1.5707...
    """


_misorientation = Operation("misorientation", DIMENSIONLESS, real=True)
for _takes in itertools.product((MRP, Quaternion), repeat=2):
    _misorientation.formula(*_takes, gives=Scalar, blocked=True)(symmetries.misorientation)


@entry_point()
def misorientation(
    a: MRP | Quaternion, b: MRP | Quaternion, symmetry: symmetries.Symmetry | None = None
) -> Scalar:
    """The smallest angle, in radians, of a rotation from one crystal orientation to another.

    Args:
        a: an orientation, which rotates crystal vectors into the sample frame.
        b: the other orientation.
        symmetry: the symmetry of both crystals: "cubic", "hexagonal" or a Laue class such as "4/mmm". The
            cube axes lie along x, y and z. A hexagonal crystal has c along z, and an a axis along x.

    Examples:
        >>> from neml2.types import MRP, misorientation
        >>> turned = MRP.from_euler([80, 0, 0], degrees=True)
        >>> round(misorientation(MRP.identity(), turned, "cubic").data.rad2deg().item(), 9)
        10.0
    """
    require_symmetry("misorientation", [a, b], symmetry)
    laue = None if symmetry is None else symmetries.laue_class("misorientation", symmetry)
    return _misorientation(a, b, laue=laue)


@defined_by(DIMENSIONLESS, rodrigues.exponential_derivative, real=True, blocked=True)
def dexp_map(w: WR2) -> R2:
    """The matrix ∂r_i/∂w_j of r = `exp_map(w)`.

    Examples:
        >>> from neml2.types import WR2, dexp_map
        >>> dexp_map(WR2.zeros()).data.diag().tolist()
        [0.25, 0.25, 0.25]
    """


@defined_by(PRODUCT.where(pure=[0]), rodrigues.exponential_tangent, real=True, blocked=True)
def jvp_exp_map(w: WR2, dw: WR2) -> MRP:
    """The directional derivative of `exp_map(w)` for a change `dw` of `w`.

    Examples:
        >>> from neml2.types import WR2, jvp_exp_map
        >>> jvp_exp_map(WR2.zeros(), WR2.fill(4, 0, 0)).data.tolist()
        [1.0, 0.0, 0.0]
    """


@defined_by(PRODUCT.where(pure=[0]), rodrigues.matrix_tangent, real=True, blocked=True)
def jvp_euler_rodrigues(r: MRP, dr: MRP) -> R2:
    """The directional derivative of `euler_rodrigues(r)` for a change `dr` of `r`.

    Examples:
        >>> from neml2.types import MRP, jvp_euler_rodrigues
        >>> jvp_euler_rodrigues(MRP.identity(), MRP.fill(0, 0, 1)).data[1, 0].item()
        4.0
    """


@defined_by(DIMENSIONLESS, lambda r1, r2: rodrigues.compose_by_first(r2, r1), real=True, blocked=True)
def drotate(r1: MRP, r2: MRP) -> R2:
    """The Jacobian of `compose(r2, r1)`, which is `r1` rotated by `r2`, with respect to `r2`.

    Examples:
        >>> from neml2.types import MRP, drotate
        >>> drotate(MRP.fill(0, 0, 0.5), MRP.identity()).data.diag().tolist()
        [0.75, 0.75, 1.25]
    """


@defined_by(DIMENSIONLESS, lambda r1, r2: rodrigues.compose_by_second(r2, r1), real=True, blocked=True)
def drotate_self(r1: MRP, r2: MRP) -> R2:
    """The Jacobian of `compose(r2, r1)`, which is `r1` rotated by `r2`, with respect to `r1`.

    Examples:
        >>> from neml2.types import MRP, drotate_self
        >>> drotate_self(MRP.identity(), MRP.identity()).data.diag().tolist()
        [1.0, 1.0, 1.0]
    """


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
    # A boolean zero never promotes the dtype of the other operands.
    zero = with_unit(MRP.zeros(dtype=torch.bool), getattr(dr2 if dr1 is None else dr1, "_unit", None))
    return _jvp_compose(r1, r2, zero if dr1 is None else dr1, zero if dr2 is None else dr2)

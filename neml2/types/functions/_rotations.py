"""Converting, composing and comparing rotations."""

import itertools
import math
from typing import TypeVar

import torch

from ..._core import DIMENSIONLESS, Operation, entry_point
from ..._engines import require_symmetry
from ..._kernels import basics, quaternions, rodrigues
from ..._kernels import symmetry as symmetries
from .._matrices import R2, WR2
from .._rotations import MRP, Quaternion
from .._scalar import Scalar

__all__ = [
    "compose",
    "dV",
    "dist",
    "euler_rodrigues",
    "exp_map",
    "gdist",
    "inverse",
    "misorientation",
    "quaternion_dist",
    "quaternion_rotation_matrix",
    "shadow",
    "to_quaternion",
]

Rotation = TypeVar("Rotation", MRP, Quaternion)

_euler_rodrigues = Operation("euler_rodrigues", DIMENSIONLESS, real=True)
_euler_rodrigues.formula(MRP, gives=R2, blocked=True)(rodrigues.to_matrix)


@entry_point()
def euler_rodrigues(r: MRP) -> R2:
    """The rotation matrix of `r`, which rotates actively.

    Examples:
        >>> from neml2.types import MRP, euler_rodrigues
        >>> euler_rodrigues(MRP.fill(0, 0, 1)).data.diag().tolist()
        [-1.0, -1.0, 1.0]
    """
    return _euler_rodrigues(r)


_to_quaternion = Operation("to_quaternion", DIMENSIONLESS, real=True)
_to_quaternion.formula(MRP, gives=Quaternion, blocked=True)(quaternions.from_mrp)


@entry_point()
def to_quaternion(r: MRP) -> Quaternion:
    """The unit quaternion of a rotation. Its w is negative where the norm of r is above 1.

    Examples:
        >>> from neml2.types import MRP, to_quaternion
        >>> to_quaternion(MRP.fill(0, 0, 1)).data.tolist()
        [0.0, 0.0, 0.0, 1.0]
    """
    return _to_quaternion(r)


_quaternion_rotation_matrix = Operation("quaternion_rotation_matrix", DIMENSIONLESS, real=True)
_quaternion_rotation_matrix.formula(Quaternion, gives=R2, blocked=True)(quaternions.to_matrix)


@entry_point()
def quaternion_rotation_matrix(q: Quaternion) -> R2:
    """The matrix of an active rotation. The quaternion is normalised first.

    Examples:
        >>> from neml2.types import Quaternion, quaternion_rotation_matrix
        >>> quaternion_rotation_matrix(Quaternion.fill(0, 0, 0, 1)).data.diag().tolist()
        [-1.0, -1.0, 1.0]
    """
    return _quaternion_rotation_matrix(q)


_compose = Operation("compose", DIMENSIONLESS, real=True)
_compose.formula(MRP, MRP, gives=MRP, blocked=True)(rodrigues.compose)
_compose.formula(Quaternion, Quaternion, gives=Quaternion, blocked=True)(
    lambda a, b: quaternions.product(basics.direction(a), basics.direction(b))
)


@entry_point()
def compose(r1: Rotation, r2: Rotation) -> Rotation:
    """The rotation that applies `r2` first and then `r1`. Its matrix is R(r1) R(r2).

    The norm of a resulting `MRP` may exceed 1. Near a full turn, where it would exceed 1000, its `shadow` is
    returned instead. Quaternions are normalised first.

    Examples:
        >>> from neml2.types import MRP, compose
        >>> compose(MRP.fill(1, 0, 0), MRP.fill(0, 1, 0)).data.tolist()
        [0.0, 0.0, 1.0]
    """
    return _compose(r1, r2)


_inverse = Operation("inverse", DIMENSIONLESS, real=True)
_inverse.formula(MRP, gives=MRP)(torch.neg)
_inverse.formula(Quaternion, gives=Quaternion)(lambda q: quaternions.conjugate(basics.direction(q)))


@entry_point()
def inverse(r: Rotation) -> Rotation:
    """The rotation that undoes r: −r for an `MRP`, and the unit conjugate for a `Quaternion`.

    Examples:
        >>> from neml2.types import MRP, inverse
        >>> inverse(MRP.fill(0.1, 0.2, 0.3)).data.tolist()
        [-0.1, -0.2, -0.3]
    """
    return _inverse(r)


_shadow = Operation("shadow", DIMENSIONLESS, real=True)
_shadow.formula(MRP, gives=MRP)(rodrigues.shadow)


@entry_point()
def shadow(r: MRP) -> MRP:
    """The other parameters of the same rotation, −r/(r·r). They are NaN for the identity, which has none.

    Examples:
        >>> from neml2.types import MRP, shadow
        >>> shadow(MRP.fill(2, 2, 0)).data[:2].tolist()
        [-0.25, -0.25]
    """
    return _shadow(r)


_exp_map = Operation("exp_map", DIMENSIONLESS, real=True)
_exp_map.formula(WR2, gives=MRP, blocked=True)(rodrigues.exponential)


@entry_point()
def exp_map(w: WR2) -> MRP:
    """The rotation whose matrix is exp(W): by the angle ‖w‖ about w, so r = tan(‖w‖/4) w/‖w‖.

    Examples:
        >>> import math
        >>> from neml2.types import WR2, exp_map
        >>> exp_map(WR2.fill(0, 0, math.pi / 2)).data.tolist()
        [0.0, 0.0, 0.4142...]
    """
    return _exp_map(w)


_dV = Operation("dV", DIMENSIONLESS, real=True)
_dV.formula(MRP, gives=Scalar, blocked=True)(lambda r: 8 / math.pi / (1 + basics.dot(r, r)) ** 3)


@entry_point()
def dV(r: MRP) -> Scalar:
    """The volume element (8/π)(1 + r·r)⁻³ of orientation space. Its integral over the unit ball is π.

    Examples:
        >>> from neml2.types import MRP, dV
        >>> dV(MRP.identity()).data.item()
        2.5464...
    """
    return _dV(r)


_dist = Operation("dist", DIMENSIONLESS, real=True)
_dist.formula(MRP, MRP, gives=Scalar, blocked=True)(symmetries.misorientation)


@entry_point()
def dist(r1: MRP, r2: MRP) -> Scalar:
    """The angle in [0, π] of the rotation from one orientation to another, without crystal symmetry.

    Examples:
        >>> from neml2.types import MRP, dist
        >>> dist(MRP.identity(), MRP.fill(0, 0, 1)).data.item()
        3.1415...
    """
    return _dist(r1, r2)


_gdist = Operation("gdist", DIMENSIONLESS, real=True)


@_gdist.formula(MRP, MRP, gives=Scalar, blocked=True)
def _arc(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return quaternions.arc(quaternions.from_mrp(a), quaternions.from_mrp(b))


@entry_point()
def gdist(r1: MRP, r2: MRP) -> Scalar:
    """2 arccos(q1·q2), in [0, 2π]: like `dist`, but a rotation and its shadow are 2π apart.

    Examples:
        >>> from neml2.types import MRP, gdist
        >>> gdist(MRP.fill(0, 0, 1), MRP.fill(0, 0, -1)).data.item()
        6.2831...
    """
    return _gdist(r1, r2)


_quaternion_dist = Operation("quaternion_dist", DIMENSIONLESS, real=True)
_quaternion_dist.formula(Quaternion, Quaternion, gives=Scalar, blocked=True)(symmetries.misorientation)


@entry_point()
def quaternion_dist(q1: Quaternion, q2: Quaternion) -> Scalar:
    """`dist` for quaternions, which are normalised first.

    Examples:
        >>> from neml2.types import Quaternion, quaternion_dist
        >>> quaternion_dist(Quaternion.identity(), Quaternion.fill(1, 0, 0, 1)).data.item()
        1.5707...
    """
    return _quaternion_dist(q1, q2)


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

"""The types that hold rotations: `Quaternion` and `MRP`."""

from __future__ import annotations

import math
from typing import Any, Self, overload

import torch

from .._compat import can_read
from .._core import DIMENSIONLESS, Device, Operation, component_data, entry_point, in_unit, with_unit
from .._kernels import basics, quaternions, tensors
from .._kernels.components import join
from .._kernels.constants import EYE
from ..axes import XYZ, BaseAxis, Labels
from ._fixed import PrimitiveTensor
from ._matrices import R2
from ._scalar import Scalar
from ._vectors import Vec


class Quaternion(PrimitiveTensor, base=[BaseAxis("quaternion", "quaternion", ("w", *XYZ))]):
    """An active rotation as a quaternion w, x, y, z.

    Examples:
        >>> from neml2.types import Quaternion
        >>> Quaternion.zeros(8).named("grain").dims
        ('grain', 'quaternion')
    """

    __slots__ = ()
    _ROTATION = "quaternion"

    @classmethod
    def identity(cls, *, dtype: torch.dtype | None = None, device: Device | None = None) -> Self:
        """The rotation by zero.

        Examples:
            >>> from neml2.types import Quaternion
            >>> Quaternion.identity().data.tolist()
            [1.0, 0.0, 0.0, 0.0]
        """
        return cls._constant([1, 0, 0, 0], dtype, device)


# How far R Rᵀ may be from the unit matrix. A rotation printed with two decimals passes.
_ORTHOGONALITY = 0.02


class MRP(PrimitiveTensor, base=[BaseAxis("mrp", "mrp", XYZ)]):
    """An active rotation by θ about n, as modified Rodrigues parameters n tan(θ/4).

    Examples:
        >>> from neml2.types import MRP
        >>> MRP.zeros(8).named("grain").dims
        ('grain', 'mrp')
    """

    __slots__ = ()
    _ROTATION = "mrp"

    @classmethod
    def identity(cls, *, dtype: torch.dtype | None = None, device: Device | None = None) -> Self:
        """The rotation by zero.

        Examples:
            >>> from neml2.types import MRP
            >>> MRP.identity().data.tolist()
            [0.0, 0.0, 0.0]
        """
        return cls._constant([0, 0, 0], dtype, device)

    @classmethod
    def rand(cls, *shape: Any, dtype: torch.dtype | None = None, device: Device | None = None) -> Self:
        """Uniformly distributed rotations with the given batch shape, from torch's random generator.

        Examples:
            >>> from neml2.types import MRP
            >>> MRP.rand(100).shape
            torch.Size([100, 3])
        """
        return cls(quaternions.to_mrp(Quaternion._filled(torch.randn, shape, dtype, device)._data))

    @classmethod
    @entry_point()
    def from_axis_angle(cls, n: Vec, theta: Scalar | float) -> MRP:
        """The rotation by `theta` radians about the axis `n`, which need not be a unit vector.

        The angle is not wrapped, so the norm of the result exceeds 1 beyond half a turn.

        Examples:
            >>> import math
            >>> from neml2.types import MRP, Vec
            >>> MRP.from_axis_angle(Vec.fill(0, 0, 2), 1.5 * math.pi).data
            tensor([0.0000, 0.0000, 2.4142], dtype=torch.float64)
        """
        return _from_axis_angle(n, theta)

    @classmethod
    @entry_point()
    def from_axis_angle_standard(cls, n: Vec, theta: Scalar | float) -> MRP:
        """`from_axis_angle` with the angle wrapped to [−π, π], so that the norm is at most 1.

        Examples:
            >>> import math
            >>> from neml2.types import MRP, Vec
            >>> MRP.from_axis_angle_standard(Vec.fill(0, 0, 2), 1.5 * math.pi).data[2].item()
            -0.4142...
        """
        return _from_wrapped_angle(n, theta)

    @classmethod
    @entry_point()
    def from_matrix(cls, M: R2) -> MRP:
        """Convert the rotation matrix `M` to parameters whose norm is at most 1.

        Raises:
            ValueError: if `M` is a reflection or is far from orthogonal. Compiled code gives NaN instead.

        Examples:
            >>> from neml2.types import MRP, R2
            >>> MRP.from_matrix(R2.fill(1, 0, 0, 0, -1, 0, 0, 0, -1)).data.tolist()
            [1.0, 0.0, 0.0]
        """
        return _from_matrix(M)

    @classmethod
    @entry_point()
    def from_quaternion(cls, q: Quaternion) -> MRP:
        """Convert the quaternion `q`, which is normalised first, to parameters whose norm is at most 1.

        Examples:
            >>> from neml2.types import MRP, Quaternion
            >>> MRP.from_quaternion(Quaternion.fill(3, 0, 0, 4)).data.tolist()
            [0.0, 0.0, 0.5]
        """
        return _from_quaternion(q)

    @classmethod
    @entry_point()
    def rotation_from_to(cls, v1: Vec, v2: Vec) -> MRP:
        """The shortest rotation that turns `v1` to point along `v2`. Opposite vectors give a half turn.

        Examples:
            >>> from neml2.types import MRP, Vec
            >>> MRP.rotation_from_to(Vec.fill(2, 0, 0), Vec.fill(0, 3, 0)).data
            tensor([0.0000, 0.0000, 0.4142], dtype=torch.float64)
        """
        return _rotation_from_to(v1, v2)

    @overload
    @classmethod
    def from_euler(cls, angles: Any, degrees: bool = False, **options: Any) -> Self: ...
    @overload
    @classmethod
    def from_euler(
        cls,
        phi1: Scalar | float,
        Phi: Scalar | float,
        phi2: Scalar | float,
        degrees: bool = False,
        **options: Any,
    ) -> Self: ...
    @classmethod
    @entry_point()
    def from_euler(cls, *args: Any, **kwargs: Any) -> Any:
        """The rotation from the crystal to the sample frame for Bunge angles (scipy's intrinsic "ZXZ").

        Give `phi1`, `Phi` and `phi2` as three `Scalar`s or numbers, which broadcast and keep their labels. Or
        give one argument `angles`: the `Scalar` that `euler_angles` returns, or a tensor, array or list with
        the three angles on its last axis. Angles without a unit are in radians, or in degrees if
        `degrees=True`. Other keyword arguments, such as `dims`, go to the constructor.

        Examples:
            >>> from neml2.types import MRP, Scalar
            >>> MRP.from_euler(Scalar([0, 30, 60], dims="grain"), 45, 0, degrees=True).dims
            ('grain', 'mrp')
            >>> MRP.from_euler([[90, 0, 0], [0, 45, 0]], degrees=True, dims="grain").dims
            ('grain', 'mrp')
        """
        angles = [*args[:3], *[name for name in ("angles", *_ANGLES) if name in kwargs]]
        if not angles or (any([name in kwargs for name in _ANGLES]) and len(angles) < 3):
            raise TypeError("MRP.from_euler takes phi1, Phi and phi2, or all three as angles.")
        if len(args) > 2 or "phi2" in kwargs:
            return _from_three_angles(cls, *args, **kwargs)
        return _from_stacked_angles(cls, *args, **kwargs)

    @entry_point()
    def euler_angles(self, degrees: bool = False) -> Scalar:
        """The Bunge angles as a `Scalar`, on a new last sub axis `angle` labelled phi1, Phi and phi2.

        They are in radians, or in degrees if `degrees=True`. Their ranges are those of `to_euler`.

        Examples:
            >>> from neml2.types import MRP
            >>> angles = MRP.from_euler(300, 20, 10, degrees=True).euler_angles(degrees=True)
            >>> round(angles.sel(angle="Phi").item(), 9)
            20.0
        """
        angles = _euler_angles(self, degrees=_in_degrees("euler_angles", degrees))
        return with_unit(angles, "degree" if degrees else angles._unit and "radian")

    @entry_point()
    def to_euler(self, degrees: bool = False) -> torch.Tensor:
        """The Bunge angles φ1, Φ and φ2, on the last axis of a plain torch tensor.

        They lie in [0, 2π), [0, π] and [0, 2π), and are converted to degrees if `degrees=True`. Where Φ is 0
        or π, the rotation fixes only the sum or difference of the other two, and φ2 is returned as 0.

        Examples:
            >>> from neml2.types import MRP
            >>> MRP.from_euler([300, 20, 10], degrees=True).to_euler(degrees=True).round(decimals=9).tolist()
            [300.0, 20.0, 10.0]
        """
        return _to_euler(self, degrees=_in_degrees("to_euler", degrees))._data


def _in_degrees(function: str, degrees: bool) -> bool:
    # Any string would count as True, even "radians" or a name that was meant for dims.
    if degrees not in (True, False):
        raise TypeError(f"{function} takes degrees=True or degrees=False, not {degrees!r}.")
    return degrees


_from_quaternion = Operation("MRP.from_quaternion", DIMENSIONLESS, real=True)
_from_quaternion.formula(Quaternion, gives=MRP)(quaternions.to_mrp)

_rotation_from_to = Operation("MRP.rotation_from_to", DIMENSIONLESS.where(free=[0, 1]), real=True)
_rotation_from_to.formula(Vec, Vec, gives=MRP)(lambda u, v: quaternions.to_mrp(quaternions.between(u, v)))

_from_axis_angle = Operation("MRP.from_axis_angle", DIMENSIONLESS.where(free=[0]), real=True)
_from_wrapped_angle = Operation("MRP.from_axis_angle_standard", DIMENSIONLESS.where(free=[0]), real=True)
_from_matrix = Operation("MRP.from_matrix", DIMENSIONLESS, real=True)


@_from_axis_angle.formula(Vec, Scalar, gives=MRP)
def _turn(axis: torch.Tensor, angle: torch.Tensor) -> torch.Tensor:
    return basics.direction(axis) * (angle / 4).tan().unsqueeze(-1)


@_from_wrapped_angle.formula(Vec, Scalar, gives=MRP)
def _shortest_turn(axis: torch.Tensor, angle: torch.Tensor) -> torch.Tensor:
    return _turn(axis, angle - math.tau * (angle / math.tau).round())


@_from_matrix.formula(R2, gives=MRP, blocked=True)
def _of_rotation_matrix(matrix: torch.Tensor) -> torch.Tensor:
    numbers = matrix.detach()
    distortion = (basics.matmul(numbers, numbers.mT) - EYE.like(numbers)).abs().amax((-2, -1))
    invalid = (distortion > _ORTHOGONALITY) | (tensors.determinant(numbers) < 0)
    if can_read(invalid) and invalid.any():
        raise ValueError(
            "MRP.from_matrix takes rotation matrices, but one is a reflection or is not orthogonal. "
            "Pass the rotation alone, such as the R of a polar decomposition."
        )
    return quaternions.to_mrp(quaternions.from_matrix(matrix)).masked_fill(invalid.unsqueeze(-1), math.nan)


_ANGLES = ("phi1", "Phi", "phi2")

_from_euler = Operation("MRP.from_euler", DIMENSIONLESS, real=True)
_euler_angles = Operation("euler_angles", DIMENSIONLESS, real=True, new_axis=("angle", Labels(_ANGLES)))
_to_euler = Operation("to_euler", DIMENSIONLESS, real=True)  # returns a Vec, so it needs no new axis


@_from_euler.formula(Scalar, Scalar, Scalar, gives=MRP, expand=True)
def _of_angles(*three: torch.Tensor, degrees: bool) -> torch.Tensor:
    angles = join(*three)
    return quaternions.to_mrp(quaternions.from_euler(angles.deg2rad() if degrees else angles))


@_euler_angles.formula(MRP, gives=Scalar)
@_to_euler.formula(MRP, gives=Vec)
def _angles_of(mrp: torch.Tensor, degrees: bool) -> torch.Tensor:
    angles = quaternions.to_euler(quaternions.from_mrp(mrp))
    return angles.rad2deg() if degrees else angles


def _from_three_angles(
    cls: type[MRP], phi1: Any, Phi: Any, phi2: Any, degrees: bool = False, **options: Any
) -> MRP:
    taken = "degrees" if _in_degrees("MRP.from_euler", degrees) else "radians"
    # An angle's own unit takes precedence over `degrees`.
    angles = [
        with_unit(in_unit(x, taken), None) if getattr(x, "_unit", None) else x for x in (phi1, Phi, phi2)
    ]
    return cls(_from_euler(*angles, degrees=degrees), **options)


def _from_stacked_angles(cls: type[MRP], angles: Any, degrees: bool = False, **options: Any) -> MRP:
    if isinstance(angles, Scalar) and angles.sizes.get("angle") == 3:
        by_label = "angle" in angles._labelled
        three = [angles.sel(angle=x) if by_label else angles.isel(angle=n) for n, x in enumerate(_ANGLES)]
        return _from_three_angles(cls, three[0], three[1], three[2], degrees, **options)
    if isinstance(angles, Scalar):
        raise TypeError("MRP.from_euler takes three Scalars, or one that has all three on an axis 'angle'.")
    components = [BaseAxis("angle", "angle", tuple(map(str.lower, _ANGLES)))]
    phi1, Phi, phi2 = map(Scalar, component_data("MRP.from_euler", angles, components, options).unbind(-1))
    return cls(_from_three_angles(MRP, phi1, Phi, phi2, degrees)._data, **options)

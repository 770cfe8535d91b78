"""Functions of crystal orientations: symmetry, resolved shear and diffraction."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, TypeVar, cast

import numpy as np
import torch
from numpy.typing import NDArray

from .._core import DIMENSIONLESS, SCALED, Operation, entry_point, wrong_types
from .._engines import LATTICE
from .._kernels import basics, quaternions, tensors
from .._kernels import symmetry as symmetries
from .._kernels.quaternions import to_crystal
from .._kernels.symmetry import LaueClass, Symmetry, laue_class
from ..axes import AxisError, Labels
from ..types import MRP, R2, SR2, Quaternion, Scalar, Value, Vec, inner, norm, rotate
from ..types.verbs import as_tuple

Direction = Vec | Sequence[float] | NDArray[np.floating]


def as_vector(function: str, direction: Direction) -> Vec:
    if isinstance(direction, np.ndarray):
        direction = direction.tolist()
    if not isinstance(direction, list | tuple | str):
        return direction  # type: ignore[return-value]  # the operation refuses all but a Vec
    if isinstance(direction, str) or len(direction) != 3 or not any(direction):
        raise ValueError(
            f"{function} takes a Vec as the direction, or x, y and z such as (0, 0, 1), not {direction!r}."
        )
    return Vec.fill(*direction)


Rotation = TypeVar("Rotation", MRP, Quaternion)

_fundamental = Operation("fundamental", DIMENSIONLESS, real=True)
_fundamental.formula(MRP, gives=MRP, blocked=True)(symmetries.fundamental)
_fundamental.formula(Quaternion, gives=Quaternion, blocked=True)(symmetries.fundamental)


@entry_point()
def fundamental(orientation: Rotation, symmetry: Symmetry) -> Rotation:
    """Of the orientations that are equivalent under the symmetry, the one with the smallest rotation angle.

    Args:
        orientation: the rotation from the crystal frame to the sample frame.
        symmetry: "cubic", "hexagonal" or a Laue class such as "4/mmm".

    Examples:
        >>> from neml2.crystal import fundamental
        >>> from neml2.types import MRP
        >>> turned = fundamental(MRP.from_euler(100, 0, 0, degrees=True), "cubic")
        >>> turned.to_euler(degrees=True).round(decimals=9).tolist()
        [10.0, 0.0, 0.0]
    """
    return cast(Rotation, _fundamental(orientation, laue=laue_class("fundamental", symmetry)))


_ipf_color = Operation(
    "ipf_color", DIMENSIONLESS.where(free=[1]), real=True, new_axis=("rgb", Labels(["r", "g", "b"]))
)


@_ipf_color.formula(MRP, Vec, gives=Scalar, blocked=True)
@_ipf_color.formula(Quaternion, Vec, gives=Scalar, blocked=True)
def _color(orientation: torch.Tensor, direction: torch.Tensor, laue: LaueClass) -> torch.Tensor:
    return symmetries.sector_color(*symmetries.in_sector(to_crystal(direction, orientation), laue))


@entry_point()
def ipf_color(orientation: MRP | Quaternion, direction: Direction, symmetry: Symmetry) -> Scalar:
    """The inverse pole figure colour of the crystal direction that lies along a direction of the sample.

    The result has a new last sub axis `rgb`, with numbers from 0 to 1. In a cubic crystal, [001] is red,
    [101] green and [111] blue. `orientation.plot.inverse_pole_figure` draws the key.

    Args:
        orientation: the rotation from the crystal frame to the sample frame.
        direction: a direction in the sample frame, as a `Vec` or three numbers, of any length.
        symmetry: "cubic", "hexagonal" or a Laue class such as "4/mmm".

    Examples:
        >>> from neml2.crystal import ipf_color
        >>> from neml2.types import MRP
        >>> ipf_color(MRP.identity(), (1, 1, 0), "cubic").data.tolist()
        [0.0, 1.0, 0.0]
    """
    laue = laue_class("ipf_color", symmetry)
    return cast(Scalar, _ipf_color(orientation, as_vector("ipf_color", direction), laue=laue))


_resolved_shear = Operation("resolved_shear", SCALED.where(pure=[1], free=[2, 3]), real=True)
_schmid_factor = Operation("schmid_factor", DIMENSIONLESS.where(free=[0, 2, 3]), real=True)


def _shear(stress: torch.Tensor, orientation: torch.Tensor, *system: torch.Tensor) -> torch.Tensor:
    in_crystal = tensors.rotate_symmetric(stress, quaternions.matrix_of_either(orientation).mT)
    schmid = tensors.symmetric_part(basics.outer(*map(basics.direction, system)))
    return basics.dot(in_crystal, schmid)


def _factor(load: torch.Tensor, orientation: torch.Tensor, *system: torch.Tensor) -> torch.Tensor:
    in_crystal = quaternions.to_crystal(load, orientation)
    along, across = [basics.dot(in_crystal, basics.direction(vector)) for vector in system]
    return (along * across).abs()


for _cls in (MRP, Quaternion):
    _resolved_shear.formula(SR2, _cls, Vec, Vec, gives=Scalar, blocked=True)(_shear)
    _resolved_shear.formula(R2, _cls, Vec, Vec, gives=Scalar, blocked=True)(
        tensors.if_symmetric(_shear, "resolved_shear")
    )
    _schmid_factor.formula(Vec, _cls, Vec, Vec, gives=Scalar, blocked=True)(_factor)


@entry_point()
def resolved_shear(stress: SR2 | R2, orientation: MRP | Quaternion, systems: Mapping[str, Value]) -> Scalar:
    """The signed shear stress d · σ n on each slip system, with d and n rotated into the sample frame.

    Args:
        stress: a Cauchy stress in the sample frame.
        orientation: the rotation from the crystal frame to the sample frame.
        systems: the result of `Lattice.slip_systems`, or any mapping with a `direction` and a `normal`.

    Examples:
        >>> from neml2.crystal import Lattice, resolved_shear
        >>> from neml2.types import MRP, SR2
        >>> shear = resolved_shear(SR2.fill(0, 0, 100), MRP.identity(), Lattice("fcc").slip_systems())
        >>> round(shear.sel(slip="(111)[10-1]").item(), 3)
        -40.825
    """
    return cast(Scalar, _resolved_shear(stress, orientation, *_vectors("resolved_shear", systems)))


@entry_point()
def schmid_factor(
    direction: Direction, orientation: MRP | Quaternion, systems: Mapping[str, Value]
) -> Scalar:
    """The magnitude of the resolved shear stress on each slip system under a unit tension, from 0 to ½.

    Args:
        direction: the axis of the tension in the sample frame, as a `Vec` or three numbers, of any length.
        orientation: the rotation from the crystal frame to the sample frame.
        systems: the result of `Lattice.slip_systems`, or any mapping with a `direction` and a `normal`.

    Examples:
        >>> from neml2.crystal import Lattice, schmid_factor
        >>> from neml2.types import MRP
        >>> schmid_factor((0, 0, 1), MRP.identity(), Lattice("fcc").slip_systems()).max("slip").item()
        0.4082...
    """
    load = as_vector("schmid_factor", direction)
    return cast(Scalar, _schmid_factor(load, orientation, *_vectors("schmid_factor", systems)))


def _vectors(function: str, systems: Mapping[str, Value]) -> tuple[Value, Value]:
    if not (isinstance(systems, Mapping) and "direction" in systems and "normal" in systems):
        raise TypeError(
            f"{function} takes systems with a 'direction' and a 'normal', which this "
            f"{type(systems).__name__} lacks. Pass lattice.slip_systems()."
        )
    return systems["direction"], systems["normal"]


@entry_point()
def lattice_strain(
    strain: SR2,
    orientation: MRP | Quaternion,
    normals: Vec,
    direction: Direction,
    dim: str | Sequence[str],
    *,
    halfwidth: float,
    weights: Scalar | Literal["volume", 1] | None = None,
) -> Scalar:
    """The mean normal strain along a direction, over the grains that diffract. It is NaN if none does.

    A grain diffracts if one of the normals, or its opposite, lies within `halfwidth` of the direction.

    Args:
        strain: the elastic strain in the sample frame, such as `log_strain(F_e)`.
        orientation: the rotation from the crystal frame to the sample frame. A grain with NaN does not
            diffract.
        normals: the normals of the diffracting planes, from `Lattice.family`.
        direction: the scattering vector in the sample frame, as a `Vec` or three numbers, of any length.
        dim: the axis or axes of the grains, which must be of one phase.
        halfwidth: the largest angle between a normal and the direction, in degrees.
        weights: the weights of the grains, as in `mean`.

    Examples:
        >>> from neml2.crystal import Lattice, lattice_strain
        >>> from neml2.types import MRP, SR2, Scalar
        >>> orientation = MRP.from_euler(Scalar([0, 45, 88], dims="grain"), 0, 0, degrees=True)
        >>> strain = Scalar([1e-3, 2e-3, 5e-3], dims="grain") * SR2.fill(1, 0, 0)
        >>> cube = Lattice("fcc").family(2, 0, 0)
        >>> lattice_strain(strain, orientation, cube, (1, 0, 0), "grain", halfwidth=5).item()
        0.003
    """
    along = as_vector("lattice_strain", direction)
    operands, types = (strain, orientation, normals, along), (SR2, MRP | Quaternion, Vec, Vec)
    if not all([isinstance(*pair) for pair in zip(operands, types, strict=True)]):
        raise wrong_types("lattice_strain", ["(SR2, MRP or Quaternion, Vec, Vec)"], operands)
    if "plane" not in normals.dims:
        raise AxisError("the normals need an axis 'plane'. Pass lattice.family(h, k, l).")
    if not (isinstance(halfwidth, int | float) and 0 < halfwidth <= 90):
        raise ValueError(f"lattice_strain: halfwidth is a number of degrees up to 90, not {halfwidth!r}.")
    if _mixes_phases(orientation, as_tuple(dim)):
        raise AxisError(
            "the grains are of several phases. Take one, with run.sel(phase=...) or run.where(...)."
        )

    along = along / norm(along)
    cosines = inner(rotate(normals / norm(normals), orientation), along)
    diffracts = (abs(cosines) >= math.cos(math.radians(halfwidth))).any("plane")
    stretch = inner(along, strain @ along).where(diffracts, 0)
    share = diffracts.broadcast_like(stretch).to(stretch.dtype)
    return stretch.mean(dim, weights=weights) / share.mean(dim, weights=weights)


def _mixes_phases(orientation: MRP | Quaternion, dims: Sequence[str]) -> bool:
    """Whether the coordinates show several phases. Grains whose orientation is NaN do not count."""
    if (phase := orientation._auxiliary.get("phase")) and phase.axis in dims:
        counted = (~orientation._data.isnan()).movedim(orientation.dims.index(phase.axis), 0).flatten(1)
        return len(np.unique(phase.entries.values[counted.any(1).cpu().numpy()])) > 1
    has_several = " and " in str(orientation.coords.get(LATTICE))
    return has_several and "constituent" in dims and not orientation._data.isnan().any()

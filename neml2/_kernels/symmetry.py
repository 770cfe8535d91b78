"""The symmetry of crystals: the eleven Laue classes, and choosing among equivalent orientations.

The principal axis lies along z, and a second two-fold axis, if any, along x. The axis of 2/m lies along y.
"""

import math
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from .basics import length, polar_angle, root
from .components import join
from .constants import Constant
from .quaternions import angle_between, conjugate, from_either, in_form_of, product

Symmetry = Literal[
    "cubic", "hexagonal", "-1", "2/m", "mmm", "4/m", "4/mmm", "-3", "-3m", "6/m", "6/mmm", "m-3", "m-3m"
]


class LaueClass(NamedTuple):
    """A symmetry and its standard sector, the wedge about z that has one of each family of directions."""

    system: Literal["triclinic", "monoclinic", "orthorhombic", "tetragonal", "hexagonal", "cubic"]
    rotations: Constant  # the proper ones, as quaternions
    width: int  # of the wedge, in degrees
    mirrored: bool  # whether its sides are mirror planes; if not, a rotation maps one onto the other
    start: int = 0  # the angle from x to its first side, in degrees


_H, _C, _S = 0.5**0.5, 0.75**0.5, 0.5  # cos 45°, cos 30°, sin 30°

_E, _X, _Y, _Z = (1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1)
_FOURFOLD = (_E, _Z, (_H, 0, 0, _H), (_H, 0, 0, -_H))
_SQUARE = (*_FOURFOLD, _X, _Y, (0, _H, _H, 0), (0, _H, -_H, 0))
_THREEFOLD = tuple([(0.5, x, y, z) for x in (0.5, -0.5) for y in (0.5, -0.5) for z in (0.5, -0.5)])
# fmt: off
_CUBE = (
    *_SQUARE, *_THREEFOLD, (_H, _H, 0, 0), (_H, -_H, 0, 0), (_H, 0, _H, 0), (_H, 0, -_H, 0),
    (0, _H, 0, _H), (0, _H, 0, -_H), (0, 0, _H, _H), (0, 0, _H, -_H),
)
_HEXAGON = (  # about z in steps of 60°, and then half turns about axes in steps of 30° from x
    _E, (_C, 0, 0, _S), (_S, 0, 0, _C), _Z, (-_S, 0, 0, _C), (-_C, 0, 0, _S),
    _X, (0, _C, _S, 0), (0, _S, _C, 0), _Y, (0, -_S, _C, 0), (0, -_C, _S, 0),
)
# fmt: on

_LAUE_CLASSES = {
    "-1": LaueClass("triclinic", Constant((_E,)), 360, mirrored=False),
    "2/m": LaueClass("monoclinic", Constant((_E, _Y)), 180, mirrored=True),
    "mmm": LaueClass("orthorhombic", Constant((_E, _X, _Y, _Z)), 90, mirrored=True),
    "4/m": LaueClass("tetragonal", Constant(_FOURFOLD), 90, mirrored=False),
    "4/mmm": LaueClass("tetragonal", Constant(_SQUARE), 45, mirrored=True),
    "-3": LaueClass("hexagonal", Constant(_HEXAGON[:6:2]), 120, mirrored=False),
    "-3m": LaueClass("hexagonal", Constant(_HEXAGON[::2]), 60, mirrored=True, start=30),
    "6/m": LaueClass("hexagonal", Constant(_HEXAGON[:6]), 60, mirrored=False),
    "6/mmm": LaueClass("hexagonal", Constant(_HEXAGON), 30, mirrored=True),
    "m-3": LaueClass("cubic", Constant((_E, _X, _Y, _Z, *_THREEFOLD)), 90, mirrored=True),
    "m-3m": LaueClass("cubic", Constant(_CUBE), 45, mirrored=True),
}
SYMMETRIES = {"cubic": _LAUE_CLASSES["m-3m"], "hexagonal": _LAUE_CLASSES["6/mmm"], **_LAUE_CLASSES}


def laue_class(function: str, symmetry: object) -> LaueClass:
    if not isinstance(symmetry, str) or symmetry not in SYMMETRIES:
        raise ValueError(
            f"{function} knows no symmetry {symmetry!r}. Give 'cubic', 'hexagonal' or a Laue class: "
            f"{', '.join(map(repr, _LAUE_CLASSES))}."
        )
    return SYMMETRIES[symmetry]


def nearest_symmetry(quaternion: Tensor, laue: LaueClass) -> Tensor:
    """The rotation of the class that is closest to a unit quaternion."""
    group = laue.rotations.like(quaternion)
    nearest = (quaternion.detach().contiguous() @ group.mT).abs().argmax(-1)
    return torch.nn.functional.embedding(nearest, group)


def misorientation(a: Tensor, b: Tensor, laue: LaueClass | None = None) -> Tensor:
    """The least angle between the equivalent orientations of two crystals, as MRPs or quaternions."""
    a, b = from_either(a), from_either(b)
    if laue is None:
        return angle_between(a, b)
    relative = product(conjugate(a), b)
    return angle_between(relative, nearest_symmetry(relative, laue))


def fundamental(rotation: Tensor, laue: LaueClass) -> Tensor:
    """The equivalent orientation with the least angle, as an MRP or a quaternion like the argument."""
    q = from_either(rotation)
    q = product(q, conjugate(nearest_symmetry(q, laue)))
    return in_form_of(rotation, torch.where(q[..., :1] < 0, -q, q))


def in_sector(vector: Tensor, laue: LaueClass) -> tuple[Tensor, Tensor]:
    """A unit vector's coordinates in the sector: from z to the rim, and from side to side, each in [0, 1]."""
    x, y, z = torch.where(vector[..., 2:] < -_noise(vector), -vector, vector).unbind(-1)
    if laue.system == "cubic":  # a three-fold turn brings the largest component to z
        x, y, z = x.abs(), y.abs(), z.abs()
        for _ in range(2):
            turn = z < torch.maximum(x, y)
            x, y, z = y.where(turn, x), z.where(turn, y), x.where(turn, z)
    widths = (polar_angle(y, x).rad2deg() - laue.start) / laue.width
    if laue.mirrored:
        across = (widths - 2 * (widths.detach() / 2).round()).abs()
    else:  # a direction on the first side must not be rounded over to the second
        across = widths - (widths.detach() + _noise(vector)).floor()
    return torch.atan2(length(join(x, y)), z) / _rim(_azimuth(across, laue), laue), across


def sector_direction(outward: Tensor, across: Tensor, laue: LaueClass) -> Tensor:
    """The inverse of `in_sector`."""
    azimuth = _azimuth(across, laue)
    tilt = outward * _rim(azimuth, laue)
    return join(tilt.sin() * azimuth.cos(), tilt.sin() * azimuth.sin(), tilt.cos())


def sector_color(outward: Tensor, across: Tensor) -> Tensor:
    """Red at z, and green and blue at the ends of the rim. The strongest of the three is 1."""
    shares = join(1 - outward, outward * (1 - across), outward * across)
    color = root(shares.masked_fill(shares < _noise(shares), 0))
    return color / color.amax(-1, keepdim=True)


def _azimuth(across: Tensor, laue: LaueClass) -> Tensor:
    return (laue.start + across * laue.width).deg2rad()


def _rim(azimuth: Tensor, laue: LaueClass) -> Tensor | float:
    """The angle from z to the sector's rim: the equator, or in a cube the planes z = x and z = y."""
    if laue.system != "cubic":
        return math.pi / 2
    return math.pi / 2 - torch.maximum(azimuth.cos(), azimuth.sin()).atan()


def _noise(like: Tensor) -> float:
    return 16 * torch.finfo(like.dtype).eps

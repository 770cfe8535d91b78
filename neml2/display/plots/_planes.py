"""The planes that a pole figure shows, and the directions that an inverse one does."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..._core import wrong_types
from ..._kernels import quaternions
from ..._kernels.symmetry import LaueClass, laue_class
from ...crystal import Lattice
from ...types import MillerIndex, Vec, inverse, rotate, unit

Pole = Sequence[float] | MillerIndex | Vec

# In the systems without a cell here, the axes that are normal to a plane whatever the cell.
_SURE_AXES = {"triclinic": (2,), "monoclinic": (1, 2), "orthorhombic": (0, 1, 2)}


def plane_normals(pole: Pole, symmetry: str | None, c_over_a: float | None) -> NDArray[Any]:
    """The distinct unit normals of a plane and its equivalents in the crystal's frame, in both senses."""
    laue = None if symmetry is None else laue_class("pole_figure", symmetry)
    system = "cubic" if laue is None else laue.system
    if c_over_a is not None and (system not in ("hexagonal", "tetragonal") or not c_over_a > 0):
        raise ValueError(
            "pole_figure: c_over_a is a positive number, and needs symmetry='hexagonal' or another with a "
            "three-, four- or six-fold axis."
        )
    indices = _indices(pole, system)
    normal = np.array(indices if isinstance(pole, Vec) else _normal(indices, system, c_over_a))
    normals = normal[None] / np.linalg.norm(normal)
    if laue is not None:
        normals = equivalents(normals, laue)
    normals = np.concatenate([normals, -normals])
    is_repeat = np.tril(np.linalg.norm(normals[:, None] - normals, axis=-1) < 1e-9, -1).any(axis=1)
    return np.compress(~is_repeat, normals, axis=0)


def equivalents(vectors: NDArray[Any], laue: LaueClass) -> NDArray[Any]:
    """The rows turned by the first rotation of the class, then by the second, and so on."""
    data = torch.tensor(vectors, device="cpu")
    return (data @ quaternions.to_matrix(laue.rotations.like(data)).mT).reshape(-1, 3).numpy()


def plane_title(pole: Pole, symmetry: str | None) -> str:
    """Braces mean a family of planes, round brackets one, and square brackets a normal."""
    texts = [f"{float(index) + 0:g}" for index in _numbers(pole)]
    plane = ("" if all([len(text) == 1 for text in texts]) else " ").join(texts)
    return plane.join("[]" if isinstance(pole, Vec) else "()" if symmetry is None else "{}")


def in_crystals(direction: Vec, orientations: Any) -> Vec:
    """The unit vector of each crystal that lies along a direction of the sample."""
    if not isinstance(direction, Vec):
        raise wrong_types("inverse_pole_figure", ["a Vec", "three numbers as the direction"], [direction])
    return unit(rotate(direction, inverse(orientations.to(torch.float64))))


def direction_title(direction: Vec) -> str:
    if direction.ndim > 1:
        return "sample direction"
    return f"sample direction ({', '.join([f'{x:.3g}' for x in direction._data.tolist()])})"


def _numbers(pole: Pole) -> Any:
    return pole._data.tolist() if isinstance(pole, MillerIndex | Vec) else pole


def _indices(pole: Pole, system: str) -> list[float]:
    """Three Miller indices, or the four of Miller and Bravais."""
    try:
        indices = np.array(_numbers(pole), dtype=float)
    except (TypeError, ValueError):
        indices = np.zeros(0)
    counts = [(3,), (4,)] if system == "hexagonal" else [(3,)]
    if indices.shape not in counts or not indices.any() or not np.isfinite(indices).all():
        raise ValueError(
            "pole_figure: the pole must be one plane's three indices, not all zero, such as (1, 1, 1), "
            f"or four with symmetry='hexagonal'. It is {pole!r}."
        )
    if len(indices) == 4 and abs(indices[:3].sum()) > 1e-12:
        raise ValueError(f"pole_figure: in (h, k, i, l), i must be -(h + k), but the pole is {pole!r}.")
    return [float(index) for index in indices]


def _normal(indices: Sequence[float], system: str, c_over_a: float | None) -> Sequence[float]:
    h, k, *_, last = indices
    if system in _SURE_AXES and not any(
        [abs(indices[axis]) == math.hypot(*indices) for axis in _SURE_AXES[system]]
    ):
        raise ValueError(
            f"pole_figure: this plane's normal depends on the {system} cell. Give the normal itself, as a "
            "Vec in the crystal's frame."
        )
    if system in ("hexagonal", "tetragonal") and c_over_a is None and last and (h or k):
        raise ValueError("pole_figure: a pyramidal plane's normal depends on the lattice. Give c_over_a.")
    if system == "hexagonal":
        h, k, last = Lattice("hcp", float(c_over_a or 1)).normal(indices)._data.tolist()
        return h, k, last
    return h, k, last / float(c_over_a or 1)

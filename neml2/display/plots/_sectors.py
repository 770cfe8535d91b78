"""The geometry of pole figures: the hemisphere, the sector of a symmetry, and the normals of planes."""

import math
import re
from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np
import torch
from numpy.typing import NDArray

from ..._core import wrong_types
from ..._kernels import quaternions, symmetry
from ..._kernels.symmetry import SYMMETRIES, LaueClass, laue_class
from ...crystal import Lattice
from ...types import MillerIndex, Vec, inverse, rotate, unit
from ._canvas import Canvas

Projection = Literal["stereographic", "equal-area"]

# The Miller indices of the corners on a sector's rim, by their angle from x in degrees.
_CORNERS = {
    "cubic": {0: "101", 45: "111", 90: "011"},
    "hexagonal": {0: "2-1-10", 30: "10-10", 60: "11-20", 90: "01-10", 120: "-12-10"},
    "tetragonal": {0: "100", 45: "110", 90: "010"},
    "orthorhombic": {0: "100", 90: "010"},
}
Pole = Sequence[float] | MillerIndex | Vec

# We lack the cell of these systems. For the planes normal to these axes, the cell makes no difference.
_SURE_AXES = {"triclinic": (2,), "monoclinic": (1, 2), "orthorhombic": (0, 1, 2)}


class Sector:
    """The standard sector of a symmetry, seen from +z, as an inverse pole figure shows it."""

    def __init__(self, projection: str, laue: LaueClass) -> None:
        if projection not in get_args(Projection):
            raise ValueError(f"plot: projection is one of {get_args(Projection)}, not {projection!r}.")
        self.projection, self.laue = projection, laue

    def poles(self, rows: NDArray[Any]) -> NDArray[Any]:
        """The unit vectors to draw for each row of numbers: (row, pole, 3)."""
        return symmetry.sector_direction(*self._places(rows), self.laue).numpy()[:, None]

    def colours(self, rows: NDArray[Any]) -> NDArray[Any] | None:
        """The default colour for the poles of each row."""
        return symmetry.sector_color(*self._places(rows)).numpy()

    def _places(self, directions: NDArray[Any]) -> tuple[torch.Tensor, torch.Tensor]:
        return symmetry.in_sector(torch.tensor(directions, device="cpu"), self.laue)

    def projected(self, poles: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        divisor = 1 + poles[..., 2] if self.projection == "stereographic" else np.sqrt(1 + poles[..., 2])
        return poles[..., 0] / divisor, poles[..., 1] / divisor

    def grid(self, step: float) -> NDArray[Any]:
        """Unit vectors at most `step` degrees apart, from z outwards and from side to side."""
        return symmetry.sector_direction(*self._lattice(step), self.laue).numpy()

    def _lattice(self, step: float) -> tuple[torch.Tensor, torch.Tensor]:
        counts = [2 * math.ceil(angle / step / 2) + 1 for angle in (90, self.laue.width)]
        sides = [torch.linspace(0, 1, count, dtype=torch.float64, device="cpu") for count in counts]
        outward, across = torch.meshgrid(*sides, indexing="ij")
        return outward, across

    def draw_frame(self, axes: Any, size: str = "medium") -> None:
        rim = np.array(self.projected(self.grid(1)[-1]))
        outline = rim if self.laue.width == 360 else np.pad(rim, ((0, 0), (1, 1)))
        axes.plot(*outline, color=axes.spines["left"].get_edgecolor(), linewidth=1)
        if self.laue.system in _CORNERS:
            self._name_corners(axes, rim, size)
        else:  # the lattice's axes are oblique, so those of the frame are named
            axes.text(1.06, 0, "x", ha="left", va="center", size=size)
            axes.text(0, 1.06, "y", ha="center", va="bottom", size=size)
        margin = 0.1 * np.ptp(outline, axis=1).max()
        xlim, ylim = [(side.min() - margin, side.max() + margin) for side in outline]
        axes.set(xlim=xlim, ylim=ylim, aspect="equal", frame_on=False, xticks=[], yticks=[])

    def _name_corners(self, axes: Any, rim: NDArray[Any], size: str) -> None:
        laue, names = self.laue, _CORNERS[self.laue.system]
        corners: dict[str, Any] = {
            "0001" if laue.system == "hexagonal" else "001": (0, 0),
            names[laue.start]: rim[:, 0],
            names[laue.start + laue.width]: rim[:, -1],
        }
        for name, (x, y) in corners.items():
            text = "$[" + re.sub(r"-(\d)", r"\\bar{\1}", name) + "]$"
            offset, va = ((0, -5), "top") if y < 1e-6 else ((0, 3), "bottom")
            ha = "center" if y < 1e-6 or abs(x) < 1e-6 else "left" if x > 0 else "right"
            axes.annotate(text, (x, y), offset, textcoords="offset points", ha=ha, va=va, size=size)

    def draw_key(self, canvas: Canvas) -> None:
        """The sector in its colours, beside the last panel."""
        axes = canvas.axes[-1].inset_axes((1.02, 0.62, 0.4, 0.4))
        colours = symmetry.sector_color(*self._lattice(2)).numpy()
        axes.pcolormesh(*self.projected(self.grid(2)), colours, shading="gouraud", rasterized=True)
        self.draw_frame(axes, size="x-small")


class Hemisphere(Sector):
    """The upper hemisphere of a pole figure. Each rotation is drawn as the rotated `normals`."""

    def __init__(self, projection: str, normals: NDArray[Any]) -> None:
        super().__init__(projection, SYMMETRIES["-1"])
        self.normals = normals

    def poles(self, rows: NDArray[Any]) -> NDArray[Any]:
        matrices = quaternions.matrix_of_either(torch.tensor(rows, device="cpu")).numpy()
        poles: NDArray[Any] = self.normals @ matrices.mT
        return poles

    def colours(self, rows: NDArray[Any]) -> None:
        return None

    def draw_frame(self, axes: Any, size: str = "medium") -> None:
        super().draw_frame(axes, size)
        axes.plot([-1, 1, np.nan, 0, 0], [0, 0, np.nan, -1, 1], color="gray", linewidth=0.5, alpha=0.6)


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
    """Apply each rotation of the Laue class to all the rows, one rotation after another."""
    data = torch.tensor(vectors, device="cpu")
    return (data @ quaternions.to_matrix(laue.rotations.like(data)).mT).reshape(-1, 3).numpy()


def plane_title(pole: Pole, symmetry: str | None) -> str:
    """Write {111} for a family of planes, (111) for one plane, and [111] for a normal."""
    texts = [f"{float(index) + 0:g}" for index in _numbers(pole)]
    plane = ("" if all([len(text) == 1 for text in texts]) else " ").join(texts)
    return plane.join("[]" if isinstance(pole, Vec) else "()" if symmetry is None else "{}")


def in_crystals(direction: Vec, orientations: Any) -> Vec:
    """A direction of the sample as a unit vector in each crystal's frame."""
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
    if system in _SURE_AXES and math.hypot(*indices) not in [abs(indices[x]) for x in _SURE_AXES[system]]:
        raise ValueError(
            f"pole_figure: this plane's normal depends on the {system} cell. Give the normal itself, as a "
            "Vec in the crystal's frame."
        )
    if system in ("hexagonal", "tetragonal") and c_over_a is None and last and (h or k):
        raise ValueError("pole_figure: a pyramidal plane's normal depends on the lattice. Give c_over_a.")
    if system == "hexagonal":
        return Lattice("hcp", float(c_over_a or 1)).normal(indices)._data.tolist()
    return h, k, last / float(c_over_a or 1)

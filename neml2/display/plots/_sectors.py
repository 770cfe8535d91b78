"""The parts of the sphere that pole figures show: the upper half, and the sector of a symmetry."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import torch
from numpy.typing import NDArray

from ..._kernels import quaternions, symmetry
from ..._kernels.symmetry import SYMMETRIES, LaueClass

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ._canvas import Canvas

Projection = Literal["stereographic", "equal-area"]
PROJECTIONS = get_args(Projection)

# Of the corners on a sector's rim, by their angle from x in degrees.
_CORNERS = {
    "cubic": {0: "101", 45: "111", 90: "011"},
    "hexagonal": {0: "2-1-10", 30: "10-10", 60: "11-20", 90: "01-10", 120: "-12-10"},
    "tetragonal": {0: "100", 45: "110", 90: "010"},
    "orthorhombic": {0: "100", 90: "010"},
}


class Sector:
    """A symmetry's sector, seen from +z. Its poles are one direction of the crystal for each orientation."""

    def __init__(self, projection: str, laue: LaueClass) -> None:
        if projection not in PROJECTIONS:
            raise ValueError(f"plot: projection is one of {PROJECTIONS}, not {projection!r}.")
        self.projection, self.laue = projection, laue

    def poles(self, rows: NDArray[Any]) -> NDArray[Any]:
        """For each row of numbers, the unit vectors that it stands for."""
        return symmetry.sector_direction(*self._places(rows), self.laue).numpy()[:, None]

    def colours(self, rows: NDArray[Any]) -> NDArray[Any] | None:
        """What the poles of each row look like, unless they are told otherwise."""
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

    def draw_frame(self, axes: Axes, size: str = "medium") -> None:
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

    def _name_corners(self, axes: Axes, rim: NDArray[Any], size: str) -> None:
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
    """The upper half of the sample's frame. Its poles are some normals of the crystal, for each rotation."""

    def __init__(self, projection: str, normals: NDArray[Any]) -> None:
        super().__init__(projection, SYMMETRIES["-1"])
        self.normals = normals

    def poles(self, rows: NDArray[Any]) -> NDArray[Any]:
        matrices = quaternions.matrix_of_either(torch.tensor(rows, device="cpu")).numpy()
        poles: NDArray[Any] = self.normals @ matrices.mT
        return poles

    def colours(self, rows: NDArray[Any]) -> None:
        return None

    def draw_frame(self, axes: Axes, size: str = "medium") -> None:
        super().draw_frame(axes, size)
        axes.plot([-1, 1, np.nan, 0, 0], [0, 0, np.nan, -1, 1], color="gray", linewidth=0.5, alpha=0.6)

"""Pole figures."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from .._kernels import quaternions
from .._kernels.symmetry import SYMMETRIES
from ..types import MillerIndex
from ._canvas import Canvas, Series, styled

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

PROJECTIONS = ("stereographic", "equal-area")

# Poles this close to the equator lie on it, in single precision too, and show on both sides.
EQUATOR = 1e-6


def plane_indices(pole: Sequence[float] | MillerIndex, symmetry: str | None) -> list[float]:
    """Three Miller indices, or the four of Miller and Bravais."""
    try:
        indices = np.array(pole._data.tolist() if isinstance(pole, MillerIndex) else pole, dtype=float)
    except (TypeError, ValueError):
        indices = np.zeros(0)
    counts = [(3,), (4,)] if symmetry == "hexagonal" else [(3,)]
    if indices.shape not in counts or not indices.any() or not np.isfinite(indices).all():
        raise ValueError(
            "pole_figure: the pole must be one plane's three indices, not all zero, such as (1, 1, 1), "
            f"or four with symmetry='hexagonal'. It is {pole!r}."
        )
    if len(indices) == 4 and abs(indices[:3].sum()) > 1e-12:
        raise ValueError(f"pole_figure: in (h, k, i, l), i must be -(h + k), but the pole is {pole!r}.")
    return [float(index) for index in indices]


def plane_normals(indices: Sequence[float], symmetry: str | None, c_over_a: float | None) -> NDArray[Any]:
    """The distinct unit normals of a plane and its equivalents in the crystal's frame, in both senses."""
    if symmetry is not None and symmetry not in tuple(SYMMETRIES):
        raise ValueError(f"pole_figure knows no symmetry {symmetry!r}. Give 'cubic', 'hexagonal' or None.")
    if c_over_a is not None and (symmetry != "hexagonal" or not c_over_a > 0):
        raise ValueError("pole_figure: c_over_a is a positive number, and needs symmetry='hexagonal'.")
    x, y, z = indices[0], indices[1], indices[-1]
    if symmetry == "hexagonal":
        if c_over_a is None and z and (x or y):
            raise ValueError("pole_figure: a pyramidal plane's normal depends on the lattice. Give c_over_a.")
        y, z = (x + 2 * y) / math.sqrt(3), z / (c_over_a or 1)
    normal = torch.tensor([x, y, z], dtype=torch.float64, device="cpu") / math.hypot(x, y, z)
    if symmetry is not None:
        normal = quaternions.to_matrix(SYMMETRIES[symmetry].rotations.like(normal)) @ normal
    normals = torch.stack([normal, -normal]).reshape(-1, 3).numpy()
    is_repeat = np.tril(np.linalg.norm(normals[:, None] - normals, axis=-1) < 1e-9, -1).any(axis=1)
    return np.compress(~is_repeat, normals, axis=0)


def pole_figure(
    canvas: Canvas,
    orientations: xr.DataArray,
    hue: Sequence[str],
    normals: NDArray[Any],
    projection: str,
    style: dict[str, Any],
) -> None:
    series = Series(orientations, hue)
    count = orientations.size / orientations.shape[-1] / len(canvas.axes) * len(normals) / 2
    look = {"s": np.clip(6000 / count, 1.5, 30), "alpha": 1 if count < 2000 else 0.5, "linewidth": 0}
    for axes, panel in canvas.panels(orientations):
        handles = []
        rows = series.split(panel, str(orientations.dims[-1]))
        for row, colour, name in zip(rows, series.colours, series.names, strict=True):
            x, y = _projected(row, normals, projection).T
            handles.append(axes.scatter(x, y, **styled(colour, name, style, **look, clip_on=False, zorder=3)))
        _draw_frame(axes)
    series.add_key(
        canvas, handles, outside=True, markerscale=math.sqrt(30 / look["s"]) if "s" not in style else 1
    )


def _projected(rotations: NDArray[Any], normals: NDArray[Any], projection: str) -> NDArray[Any]:
    data = torch.tensor(rotations, device="cpu")
    matrices = quaternions.to_matrix(quaternions.from_mrp(data) if data.shape[-1] == 3 else data)
    poles = np.einsum("...ij,nj->...ni", matrices.numpy(), normals).reshape(-1, 3)
    upper = poles[poles[:, 2] > -EQUATOR]
    divisor = 1 + upper[:, 2:]
    points: NDArray[Any] = upper[:, :2] / (divisor if projection == "stereographic" else np.sqrt(divisor))
    return points


def _draw_frame(axes: Axes) -> None:
    angle = np.linspace(0, 2 * np.pi, 361)
    axes.plot(np.cos(angle), np.sin(angle), color=axes.spines["left"].get_edgecolor(), linewidth=1)
    axes.plot([-1, 1, np.nan, 0, 0], [0, 0, np.nan, -1, 1], color="gray", linewidth=0.5, alpha=0.6)
    axes.text(1.06, 0, "x", ha="left", va="center")
    axes.text(0, 1.06, "y", ha="center", va="bottom")
    axes.set(xlim=(-1.18, 1.18), ylim=(-1.06, 1.2), aspect="equal", frame_on=False, xticks=[], yticks=[])


def pole_title(indices: Sequence[float], symmetry: str | None, projection: str) -> str:
    """`{111} poles, stereographic`. Braces mean a family of planes, and round brackets one."""
    texts = [f"{index + 0:g}" for index in indices]
    plane = ("" if all([len(text) == 1 for text in texts]) else " ").join(texts)
    return f"({plane}) poles, {projection}" if symmetry is None else f"{{{plane}}} poles, {projection}"

"""What a diffractometer sees of a polycrystal."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from .._core import entry_point, wrong_types
from .._engines import LATTICE
from ..axes import AxisError
from ..types import MRP, SR2, Quaternion, Scalar, Vec, inner, norm, rotate
from ..types.verbs import as_tuple
from ._arguments import Direction, as_vector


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
    """The mean of the normal strain along a direction, over the grains that diffract; NaN if none does.

    A grain diffracts if one of the normals, or its opposite, lies within `halfwidth` of the direction.

    Args:
        strain: the elastic strain in the sample frame, such as `log_strain(F_e)`.
        orientation: it takes crystal vectors to the sample frame. A grain with NaN does not diffract.
        normals: what `Lattice.family` gives.
        direction: the scattering vector, in the sample frame and of any length: a `Vec`, or three numbers.
        dim: the axis or axes of the grains, which must be of one phase.
        halfwidth: in degrees.
        weights: as in `mean`.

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
    """As far as the coordinates from a file tell. Grains whose orientation is NaN have been masked."""
    if (phase := orientation._auxiliary.get("phase")) and phase.axis in dims:
        counted = (
            (~orientation._data.isnan()).movedim(orientation.dims.index(phase.axis), 0).flatten(1).any(1)
        )
        return len(np.unique(phase.entries.values[counted.cpu().numpy()])) > 1
    has_several = " and " in str(orientation.coords.get(LATTICE))
    return has_several and "constituent" in dims and not orientation._data.isnan().any()

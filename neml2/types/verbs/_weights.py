"""What `weights=` may be, and where a statistic cannot do without."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from ..._core import Core
from ...axes import MESH, AxisError
from ._arguments import Dim, axis_positions, scalar_argument

if TYPE_CHECKING:
    from .. import Scalar

    Weights = Scalar | Literal["volume", 1] | None

WEIGHTS_ATTR = "weights"  # of an axis whose entries differ in size: the field that holds their shares


def as_weights(value: Core, weights: Weights) -> Scalar | None:
    if isinstance(weights, str) and weights == "volume":
        return _volumes(value)
    if isinstance(weights, str):
        raise TypeError(f"a value has no field {weights!r}. Give a Scalar or 'volume', or reduce the Fields.")
    is_even = weights is None or (isinstance(weights, int | float) and weights == 1)
    return None if is_even else scalar_argument(weights, "weights")


def weights_for(value: Core, dim: Dim, weights: Weights) -> Scalar | None:
    """The weights of a mean, a spread or a quantile, which must cover each axis of unequal entries."""
    given = as_weights(value, weights)
    if value._labels and (weights is None or given is not None):
        reduced = [value.dims[position] for position in axis_positions(value._layout, dim)]
        uncovered = [name for name in reduced if given is None or name not in given.dims]
        for name, wanted in needed_weights(value, uncovered).items():
            raise AxisError(
                f"the entries of {name!r} differ in {wanted}: give weights={wanted!r}, or weights=1 to count "
                "each alike." + " Weights that you give must have that axis." * (given is not None)
            )
    return given


def needed_weights(value: Core, dims: Sequence[str | None]) -> dict[str, str]:
    """Those of some axes whose entries differ in size, each with the name of its weights."""
    needed = {}
    for name, axis in value._labelled.items():
        if name in dims and len(axis) > 1:
            if isinstance(shares := axis.attrs.get(WEIGHTS_ATTR), str):
                needed[name] = shares
            elif name == "element" and MESH in axis.origin and not (axis.mesh and axis.mesh._is_even(axis)):
                needed[name] = "volume"
    return needed


def _volumes(value: Core) -> Any:
    mesh = value._labels["element"].mesh if "element" in value._labels else None
    if mesh is None:
        raise AxisError(
            "weights='volume' needs an axis 'element' that came from a mesh. Put the value on one with "
            "Fields(..., mesh=mesh), or use mesh.mean(x), which also takes a field on the nodes."
        )
    for name in [name for name in mesh._states if name in value.dims and name not in value._labelled]:
        raise AxisError(
            f"the mesh changes along {name!r}, and without labels nothing says which of its states the value "
            "has. Label that axis, or reduce the Fields, whose mesh follows them."
        )
    return mesh._volumes_of(value)

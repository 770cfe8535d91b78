"""What `weights=` may be, and where a statistic cannot do without."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from torch.compiler import is_dynamo_compiling

from ...._core import Core, check_when_run, traced_labels
from ....axes import MESH, AxisError, Labels
from .._arguments import Dim, axis_positions, scalar_argument

if TYPE_CHECKING:
    from ... import Scalar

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
    labels = traced_labels(value) if is_dynamo_compiling() else value._labels
    if labels and (weights is None or given is not None):
        for name in [value.dims[position] for position in axis_positions(value._layout, dim)]:
            if name in labels and not labels[name].is_blank and name not in getattr(given, "dims", ()):
                (_require_even_when_run if is_dynamo_compiling() else _require_even)(name, [labels[name]])
    return given


def _require_even(name: str, axes: list[Labels]) -> None:
    if name == "local_node" and len(axes[0]) > 1:
        raise AxisError(
            "an element's nodes have no volume. Use mesh.mean(x), or weights=1 to count each alike."
        )
    if wanted := _weights_of(name, axes[0]):
        argument = repr(wanted) if wanted == "volume" else f"run[{wanted!r}]"
        raise AxisError(
            f"the entries of {name!r} {'may ' * (name == 'qp')}differ in {wanted}: give "
            f"weights={argument}, or weights=1 to count each alike. Other weights must have that axis."
        )


_require_even_when_run = check_when_run(_require_even)


def _weights_of(name: str, axis: Labels) -> str | None:
    if len(axis) > 1 and isinstance(shares := axis.attrs.get(WEIGHTS_ATTR), str):
        return shares
    if len(axis) > 1 and name == "qp":
        return "volume"
    is_on_mesh = len(axis) > 1 and name == "element" and MESH in axis.origin
    return "volume" if is_on_mesh and not (axis.mesh and axis.mesh._is_even(axis)) else None


def needed_weights(value: Core) -> dict[str, str]:
    """The axes whose entries differ in size, each with the name of its weights."""
    return {name: wanted for name, axis in value._labelled.items() if (wanted := _weights_of(name, axis))}


def _volumes(value: Core) -> Any:
    mesh = value._labels["element"].mesh if "element" in value._labels else None
    if mesh is None:
        raise AxisError(
            "weights='volume' needs an axis 'element' that came from a mesh. Put the value on one with "
            "Fields(..., mesh=mesh), or use mesh.mean(x), which also takes a field on the nodes. "
            "Arithmetic of Fields leaves out their 'volume', so after that give weights=run.volume."
        )
    for name in [name for name in mesh._states if name in value.dims and name not in value._labelled]:
        raise AxisError(
            f"the mesh changes along {name!r}, and without labels nothing says which of its states the value "
            "has. Label that axis, or reduce the Fields, whose mesh follows them."
        )
    return mesh._volumes_of(value)

"""Converting the values of Argonne's NEML2 to ours."""

from collections.abc import Mapping
from typing import Any, overload

from .._core import Coords, Dims, as_names, from_argonne, is_argonne_value, wrong_types
from .._fields import Fields, closest, naming
from ..axes import AxisError, LabelError, Names
from ..types import Tensor, Value


@overload
def from_neml2(
    value: Mapping[str, Any], dims: Dims | Mapping[str, Dims] | None = None, coords: Coords | None = None
) -> Fields: ...
@overload
def from_neml2(value: object, dims: Dims | None = None, coords: Coords | None = None) -> Any: ...
def from_neml2(value: Any, dims: Any = None, coords: Coords | None = None) -> Any:
    """Convert a value of Argonne's NEML2 to ours, or a mapping of them to `Fields`, without copying.

    Gradients flow through the conversion.

    Args:
        value: a value of Argonne's, or a mapping of them, such as a model's outputs.
        dims: names for the axes before the base. For a mapping, list the batch axes and optionally the sub
            axes; a value with fewer batch axes takes the last names. Or give a mapping of dims by field.
        coords: labels for named axes.

    Examples:
        >>> import neml2, neml2_named, torch
        >>> theirs = neml2.types.SR2(torch.zeros(8, 12, 6), 1)
        >>> neml2_named.from_neml2(theirs, dims=("grain", "slip")).roles
        ('batch', 'sub', 'base')
    """
    if not isinstance(value, Mapping):
        ours = _as_ours(value)
        return type(ours)(ours, dims=dims, coords=coords)
    fields = {}
    for name in value:
        with naming(f"field {name!r}"):
            fields[name] = _as_ours(value[name])
    if dims is not None:
        for name, own in (dims if isinstance(dims, Mapping) else _shared_out(as_names(dims), fields)).items():
            if name not in fields:
                raise LabelError(f"dims names {name!r}, which is not a field. {closest(name, list(fields))}")
            with naming(f"field {name!r}"):
                fields[name] = type(fields[name])(fields[name], dims=own)
    return Fields(fields).assign_coords(coords or {})


def _as_ours(thing: object) -> Any:
    if not (isinstance(thing, Value) or is_argonne_value(thing)):
        raise wrong_types("from_neml2", ["a value of Argonne's NEML2", "a mapping of them"], [thing])
    return thing if isinstance(thing, Value) else from_argonne(thing, Tensor)


def _shared_out(dims: Names, fields: Mapping[str, Value]) -> dict[str, Names]:
    """The dims of each field, from those given for the whole mapping."""
    rank = max([len(value._layout.batch) for value in fields.values()], default=0)
    batch, sub, shares = dims[:rank], dims[rank:], {}
    sub_ranks = {value.sub_batch_ndim for value in fields.values()} - {0}
    if len(batch) < rank or (sub and sub_ranks != {len(sub)}):
        listing = ", ".join([f"{name}: {value._describe()}" for name, value in fields.items()])
        raise AxisError(
            f"dims {dims} does not fit the axes of {listing}. Name every batch axis, and the sub axes only "
            "if all have the same; or give a mapping with the names of each field."
        )
    for name, value in fields.items():
        k, own_batch, own_sub, _ = value._layout
        shares[name] = (*k, *batch[rank - len(own_batch) :], *(own_sub and (sub or own_sub)))
    return shares

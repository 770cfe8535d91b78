"""What every verb asks of its arguments: which axes are meant, and what their labels are."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from types import EllipsisType
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from numpy.typing import NDArray

from ..._compat import is_compiling
from ..._core import FIXED_TYPES, Core, axis_labels, is_scalar, line_up, wrap
from ...axes import AxisError, Labels, Layout, layout_of, merge_labels

if TYPE_CHECKING:
    from .. import Scalar

# One name, several, or None or ... for every batch and sub axis.
Dim = str | Iterable[str] | EllipsisType | None


def by_name(mapping: Mapping[str, Any] | None, keywords: dict[str, Any]) -> dict[str, Any]:
    """Arguments given per axis as keywords, or as a mapping for names that are not identifiers."""
    if mapping is None:
        return keywords
    if not isinstance(mapping, Mapping):
        raise TypeError(
            f"expected axis names as keywords (time=...) or in a mapping, not {type(mapping).__name__}."
        )
    for name in keywords:
        if name in mapping:
            raise AxisError(f"axis {name!r} is given both in the mapping and as a keyword. Give it once.")
    return {**mapping, **keywords}


def as_tuple(names: str | Iterable[str]) -> tuple[str, ...]:
    if isinstance(names, str):
        return (names,)
    if isinstance(names, Core) or not isinstance(names, Iterable):
        raise _not_a_name(names)
    return tuple(names)


def axis_position(layout: Layout, name: str) -> int:
    """The position of a named axis before the base."""
    lead = layout.k + layout.batch + layout.sub
    if not isinstance(name, str):
        raise _not_a_name(name)
    if name not in lead:
        layout.position(name)
        raise AxisError(
            f"{name!r} is a base axis, which holds the components of one entry. "
            "Take a component with .component(...); a Tensor also has the positional view .base."
        )
    return lead.index(name)


def axis_positions(layout: Layout, dim: Dim) -> tuple[int, ...]:
    """The positions of the axes that a `dim` argument stands for, in ascending order."""
    if isinstance(dim, str):
        return (axis_position(layout, dim),)
    if dim is None or dim is ...:
        return tuple(range(len(layout.k), len(layout.lead)))
    positions = [axis_position(layout, name) for name in as_tuple(dim)]
    if len(set(positions)) < len(positions):
        raise AxisError(f"{dim!r} has one name twice. Give each axis once.")
    return tuple(sorted(positions))


def require_axis(values: Sequence[Core], name: str) -> None:
    """Raise unless one of the values has the axis."""
    if values and not any([name in value.dims for value in values]):
        values[0]._layout.position(name)


def single_axis(layout: Layout, dim: str | None) -> int:
    """The position of `dim`, which may be left out where there is just one batch or sub axis."""
    if dim is not None:
        return axis_position(layout, dim)
    if len(layout.batch + layout.sub) != 1:
        raise AxisError("this works along one axis. Say which, as in dim='time'.")
    return len(layout.k)


def _not_a_name(thing: object) -> AxisError:
    if isinstance(thing, Core):
        return AxisError(
            f"{thing._describe()} stands where the name of an axis belongs. "
            "Give the name; an abscissa goes in over=, and weights in weights=."
        )
    return AxisError(
        f"{thing!r} is not the name of an axis. Give a name; to work by position, use a region view "
        "such as .batch, or name the axes with .named(...)."
    )


def required_labels(value: Core, name: str) -> Labels:
    """The labels of an axis, for a verb that cannot do without."""
    axis_position(value._layout, name)
    if name not in value._labels:
        if is_compiling():
            raise AxisError(
                f"compiled code sees no labels, and this needs those of axis {name!r}. "
                "Use isel, or pass the abscissa as a Scalar with over=."
            )
        raise AxisError(
            f"axis {name!r} has no labels, and positions never stand in for them. "
            f"Give it some with .assign_coords({{{name!r}: ...}}), or work by position with isel."
        )
    return value._labels[name]


def labels_as_scalar(value: Core, name: str, remedy: str) -> Scalar:
    """An axis's labels and attrs, on that axis. `remedy` says what to do if they are no numbers."""
    axis = required_labels(value, name)
    labels, layout = axis.values, layout_of([(name, value.roles[value.dims.index(name)])])
    if labels.dtype.kind not in "biuf":
        raise AxisError(
            f"the labels of axis {name!r} are of dtype {labels.dtype}, and a Scalar holds only numbers. "
            + remedy
        )
    dtype = (
        np.int64
        if labels.dtype.kind == "u" and labels.max(initial=0) < 2**63
        else labels.dtype.newbyteorder("=")
    )
    data = torch.from_numpy(labels.astype(dtype)).to(value.device)
    return wrap(FIXED_TYPES[()], data, layout, {name: axis}, axis.attrs)


def as_key(value: Core, name: str, key: Any) -> NDArray[Any]:
    """Positions, labels or points for one axis as an array. They may be a `DataArray` on that axis."""
    if hasattr(key, "dims") and key.dims not in ((), (name,)):
        raise TypeError(
            f"the key for {name!r} is a {type(key).__name__} on other axes. "
            "Convert it with neml2.from_xarray to work pointwise."
        )
    try:
        array = None if isinstance(key, Set | Mapping) else np.asarray(key)
    except ValueError:  # ragged
        array = None
    if array is None:
        raise AxisError(f"the key for {name!r} is neither one entry nor a flat sequence. Give a list.")
    if array.dtype.kind == "b" and hasattr(key, "dims"):
        check_coords(value, key)
    return array


def check_coords(value: Core, array: Any) -> None:
    """Raise unless the labels of a `DataArray` are those of the value."""
    theirs = {name: axis_labels(name, array[name]) for name in array.dims if name in array.coords}
    merge_labels([value._labels, theirs])


def scalar_argument(thing: object, argument: str) -> Scalar:
    if not is_scalar(thing):
        raise TypeError(
            f"{argument} must be a Scalar, not {type(thing).__name__}. "
            "Wrap an array first, as in Scalar(array, dims=(...))."
        )
    return cast("Scalar", thing)


def one_of(choice: object, argument: str, choices: tuple[object, ...]) -> None:
    if choice not in choices:
        raise ValueError(f"{argument} must be one of {', '.join(map(repr, choices))}, not {choice!r}.")


def along_one_axis(value: Core, key: Any, argument: str) -> tuple[str, Labels]:
    """One of the value's axes and an entry for each position on it, from its name or an array along it."""
    if isinstance(key, str):
        return key, required_labels(value, key)
    if not hasattr(key, "dims"):
        raise TypeError(
            f"{argument} must be the name of an axis, or a Scalar or DataArray along one, "
            f"not {type(key).__name__}. Wrap an array first, as in Scalar(array, dims=(...))."
        )
    if isinstance(key, Core):
        scalar_argument(key, argument)
    if len(key.dims) != 1 or key.dims[0] is None:
        raise AxisError(
            f"{argument} must lie along one named axis, not along {key.dims}. "
            "Name its axis, select one entry of the others, or merge them with rearrange."
        )
    name = key.dims[0]
    entries = keys_along(value, name, key)
    if isinstance(key, Core):
        line_up([value, key])
    else:
        check_coords(value, key)
    return name, entries


def keys_along(value: Core, name: str, keys: Any) -> Labels:
    """One key for each entry of an axis."""
    size, entries = value.shape[axis_position(value._layout, name)], axis_labels(name, keys)
    if len(entries) != size:
        raise AxisError(f"axis {name!r} has size {size} but {len(entries)} keys. Give one for each entry.")
    return entries

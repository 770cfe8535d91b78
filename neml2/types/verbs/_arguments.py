"""Checking the arguments of verbs, and finding the axes and labels that they refer to."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from types import EllipsisType
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from numpy.typing import NDArray

from ..._compat import is_compiling
from ..._core import (
    FIXED_TYPES,
    Core,
    argonne_remedy,
    axis_labels,
    is_scalar,
    labels_on,
    line_up,
    show_types,
    wrap,
)
from ..._units import unit_in, without_unit
from ...axes import SCALARS, AxisError, Labels, Layout, did_you_mean, merge_labels

if TYPE_CHECKING:
    from .. import Scalar

# One name, several, or None or ... for every batch and sub axis.
Dim = str | Iterable[str] | EllipsisType | None
Several = list[str] | tuple[str, ...] | EllipsisType


def by_name(mapping: Mapping[str, Any] | None, keywords: dict[str, Any]) -> dict[str, Any]:
    """Merge per-axis arguments from keywords and from a mapping, in which any name is allowed."""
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


def _not_a_name(thing: object) -> AxisError:
    if isinstance(thing, Core):
        return AxisError(
            f"{thing._describe()} was given where the name of an axis is expected. "
            "Give the name; an abscissa goes in over=, and weights in weights=."
        )
    return AxisError(
        f"{thing!r} is not the name of an axis. Give a name; to work by position, use a region view "
        "such as .batch, or name the axes with .named(...)."
    )


def required_labels(value: Core, name: str) -> Labels:
    """The labels of an axis. Raises if it has none."""
    axis_position(value._layout, name)
    labels = value._labels.get(name)
    if labels is None or labels.is_blank:
        if is_compiling():
            raise AxisError(
                f"compiled code sees no labels, and this needs those of axis {name!r}. "
                "Use isel, or pass the abscissa as a Scalar with over=."
            )
        raise AxisError(
            f"axis {name!r} has no labels, and positions never stand in for them. "
            f"Give it some with .assign_coords({{{name!r}: ...}}), or work by position with isel."
        )
    return labels


def coordinate(value: Core, name: str) -> tuple[str, Labels]:
    """The axis and the entries of the coordinate `name`, which is an axis or an auxiliary coordinate."""
    if isinstance(name, str) and name in value._scalars:
        raise AxisError(
            f"{name!r} is a scalar coordinate, because a single entry of that axis was selected earlier. "
            f"Use the value from before that, or make it an axis again with .expand_dims({name!r})."
        )
    if not isinstance(name, str) or name in value._layout.dims or not (auxiliary := value._auxiliary):
        return name, required_labels(value, name)
    if name not in auxiliary:
        known = [dim for dim in value._layout.lead if dim is not None] + list(auxiliary)
        raise AxisError(
            f"there is no axis or coordinate {name!r}. Choose among {', '.join(map(repr, known))}."
            + did_you_mean(name, known)
        )
    return auxiliary[name]


def any_coordinate(value: Core, name: str) -> tuple[str, Labels]:
    """Like `coordinate`, but also finds a scalar coordinate, whose axis is the hidden `SCALARS`."""
    return (SCALARS, value._scalars[name]) if name in value._scalars else coordinate(value, name)


def labels_as_scalar(value: Core, name: str, remedy: str) -> Scalar:
    """A coordinate as a `Scalar` with its attrs. `remedy` ends the error if it is not numeric."""
    dim, entries = any_coordinate(value, name)
    layout = value._layout.only([dim])
    labels = entries.values if layout.dims else entries.values.reshape(())
    if labels.dtype.kind not in "biuf":
        raise AxisError(
            f"the labels of {'axis ' * (dim == name)}{name!r} are of dtype {labels.dtype}, and a Scalar "
            f"holds only numbers. {remedy}"
        )
    fits_int64 = labels.dtype.kind == "u" and labels.max(initial=0) < 2**63
    dtype = np.int64 if fits_int64 else labels.dtype.newbyteorder("=")
    data = torch.from_numpy(labels.astype(dtype)).to(value.device)
    own, attrs = labels_on(value, layout), without_unit(entries.attrs)
    return wrap(FIXED_TYPES[()], data, layout, own, attrs, unit=unit_in(entries.attrs))


def as_key(value: Core, name: str, key: Any) -> NDArray[Any]:
    """Convert positions, labels or points for one axis to an array. A `DataArray` must lie on that axis."""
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
    """Raise unless the labels of a `Scalar` or a `DataArray` are those of the value."""
    if is_scalar(array):
        line_up([value, array])
    else:
        theirs = {name: axis_labels(name, array[name]) for name in array.dims if name in array.coords}
        merge_labels([value._labels, theirs])


def scalar_argument(thing: object, argument: str) -> Scalar:
    if not is_scalar(thing):
        raise TypeError(
            f"{argument} must be a Scalar, not {show_types([type(thing)])}."
            + (argonne_remedy([thing]) or " Wrap an array first, as in Scalar(array, dims=(...)).")
        )
    return cast("Scalar", thing)


def one_of(choice: object, argument: str, choices: tuple[object, ...]) -> None:
    if choice not in choices:
        raise ValueError(f"{argument} must be one of {', '.join(map(repr, choices))}, not {choice!r}.")


def check_count(count: object, argument: str, least: int) -> None:
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < least:
        raise ValueError(f"{argument} must be an integer from {least} up, not {count!r}.")


def along_one_axis(value: Core, key: Any, argument: str) -> tuple[str, Labels]:
    """The axis and the entries of a key: the name of a coordinate, or a 1-D `Scalar` or `DataArray`."""
    if isinstance(key, str):
        return coordinate(value, key)
    if not hasattr(key, "dims"):
        raise TypeError(
            f"{argument} must be the name of an axis or coordinate, or a Scalar or DataArray along one, "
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
    check_coords(value, key)
    return name, entries


def keys_along(value: Core, name: str, keys: Any) -> Labels:
    """`keys` as `Labels`. Raises unless there is one for each entry of the axis `name`."""
    size, entries = value.shape[axis_position(value._layout, name)], axis_labels(name, keys)
    if len(entries) != size:
        raise AxisError(f"axis {name!r} has size {size} but {len(entries)} keys. Give one for each entry.")
    return entries

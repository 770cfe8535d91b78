"""Checking and converting the arguments of constructors: data, dims, coords and attrs."""

import copy
import itertools
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .._compat import can_read, is_compiling, read_numbers
from .._units import unit_attrs
from ..axes import (
    Attrs,
    AxisError,
    AxisLabels,
    Coordinates,
    Labels,
    Layout,
    Names,
    base_axis,
    check_name,
    with_coordinates,
    with_scalars,
)
from ._agreement import in_first_unit, is_list_of_values, points_on_scale
from ._dtypes import within_int64
from ._entry import Lazy
from ._operands import show_types
from ._state import NO_ATTRS, NO_LABELS, Core

Device = torch.device | str | int
Dims = str | Iterable[str | None]
Coords = Mapping[str, Any]

_PYTHON_REALS = (int, float, torch.SymInt, torch.SymFloat)
_RAGGED = "the rows of the data differ in length. Give every row the same shape."


def as_data(source: Any, dtype: torch.dtype | None = None, device: Device | None = None) -> torch.Tensor:
    """Convert data to a tensor. Tensors and arrays keep their dtype and memory; numbers give float64."""
    if dtype is not None and not isinstance(dtype, torch.dtype):
        if not any([dtype is kind for kind in (bool, int, float, complex)]):
            raise TypeError(f"dtype must be one of torch's, such as torch.float32, not {dtype!r}.")
        dtype = torch.empty(0, dtype=dtype).dtype
    if isinstance(source, torch.Tensor):
        data = source
    elif isinstance(source, bool):
        data = torch.tensor(source)
    elif isinstance(source, _PYTHON_REALS) and not isinstance(source, np.generic):
        return torch.full((), within_int64(source), dtype=dtype or torch.float64, device=device)
    elif isinstance(source, list | tuple | range | complex):
        data = _from_python(source, dtype)
    else:
        data = _from_array(source)
    return data if dtype is None and device is None else data.to(dtype=dtype, device=device)


def _from_python(source: Any, dtype: torch.dtype | None) -> torch.Tensor:
    kinds = _leaf_types(source)
    if any([issubclass(kind, Core) for kind in kinds]):
        raise TypeError(
            "a list of values is not data. Join values with neml2.concat, or build a tensor from its "
            "components with fill or from_components."
        )
    if any([issubclass(kind, (torch.Tensor, np.ndarray)) for kind in kinds]):
        parts = [as_data(part, dtype) for part in source]  # stacked, to keep dtypes, masks and gradients
        if any([part.shape != parts[0].shape for part in parts]):
            raise AxisError(_RAGGED)
        device = next((part.device for part in parts if not part.is_cpu), None)  # numbers follow the tensors
        return torch.stack([part.to(device) for part in parts])
    for kind in kinds:
        if not issubclass(kind, (int, float, complex, np.number, np.bool_)):
            raise TypeError(f"data must be numbers, not {show_types([kind])}. Labels go in coords.")
    if any([issubclass(kind, (complex, np.complexfloating)) for kind in kinds]):
        if dtype is not None and not dtype.is_complex:
            raise TypeError(f"complex numbers do not fit in {dtype}. Give a complex dtype, or none.")
        dtype = dtype or torch.complex128
    elif kinds and all([issubclass(kind, (bool, np.bool_)) for kind in kinds]):
        dtype = dtype or torch.bool
    try:
        return torch.tensor(source, dtype=dtype or torch.float64)
    except (ValueError, TypeError):
        raise AxisError(_RAGGED) from None


def _leaf_types(source: Any) -> set[type]:
    """The types of the leaves of nested lists. It works one level at a time, which is fast for long lists."""
    leaves: set[type] = set()
    level = [source]
    while level:
        kinds = set(map(type, level))
        nested = {kind for kind in kinds if issubclass(kind, (list, tuple, range))}
        leaves |= kinds - nested
        rows = [row for row in level if type(row) in nested] if nested else []
        if len(set(map(len, rows))) > 1:
            raise AxisError(_RAGGED)
        level = list(itertools.chain.from_iterable(rows))
    return leaves


def _from_array(source: Any) -> torch.Tensor:
    if hasattr(source, "dims"):
        raise TypeError(
            f"wrapping a {type(source).__name__} would lose its names and misread its components. "
            "Use neml2.from_xarray(...)."
        )
    if hasattr(source, "magnitude"):
        raise TypeError(
            "wrapping a Quantity would lose its unit. Wrap its .magnitude, and call .quantify(...)."
        )
    if isinstance(source, np.ma.MaskedArray):
        if np.ma.is_masked(source) and source.dtype.kind not in "fc":
            source = source.astype(np.float64)
        source = source.filled(np.nan) if np.ma.is_masked(source) else source.data
    array = np.asarray(source)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"data must be numbers, not {type(source).__name__} of dtype {array.dtype}.")
    array = array.view(array.dtype.str)  # torch refuses aliases such as longlong for int64
    torch_can_share = (
        array.flags.writeable
        and array.dtype.isnative
        and all(stride >= 0 and stride % array.itemsize == 0 for stride in array.strides)
    )
    return torch.from_numpy(array if torch_can_share else array.astype(array.dtype.newbyteorder("="), "C"))


def as_array(tensor: torch.Tensor) -> NDArray[Any]:
    """A tensor's numbers, for use as labels or keys. This works inside `torch.func.grad` and `jvp` too."""
    if isinstance(tensor, Lazy):
        return tensor.numpy()
    if not can_read(tensor):
        raise AxisError(
            "labels and keys need numbers that can be read, which compiled code, vmap and the meta device "
            "do not have. Take this step outside, or give a list or a numpy array."
        )
    return read_numbers(tensor.float() if tensor.dtype == torch.bfloat16 else tensor)


def as_names(dims: Dims) -> Names:
    if isinstance(dims, str):
        return (dims,)
    if isinstance(dims, set | frozenset) or not isinstance(dims, Iterable):
        raise AxisError(f"dims must be a name or a sequence of names in axis order, not {dims!r}.")
    return tuple(dims)


def as_rank(rank: object, argument: str) -> int:
    if isinstance(rank, bool) or not isinstance(rank, int | np.integer):
        hint = " Axis names go in dims=." if isinstance(rank, str | tuple | list) else ""
        raise TypeError(f"{argument} must be an integer, not {type(rank).__name__}.{hint}")
    if rank < 0:
        raise AxisError(f"{argument} is {rank}. It counts axes, so give 0 or more.")
    return int(rank)


def as_shape(sizes: Sequence[Any]) -> tuple[int, ...]:
    """Sizes given one by one, or as a single sequence."""
    return tuple(sizes[0] if len(sizes) == 1 and isinstance(sizes[0], tuple | list) else sizes)


def named_layout(layout: Layout, dims: Names, fixed_base: bool) -> Layout:
    """Put the user's `dims` on a layout. They name either the axes before the base, or all the axes."""
    lead = len(layout.lead)
    dims = tuple([str(name) if isinstance(name, str) else name for name in dims])
    if len(dims) == lead:
        dims += layout.base
    if len(dims) != len(layout.dims) or (fixed_base and dims[lead:] != layout.base):
        base = "" if fixed_base or not layout.base else f", or {len(layout.dims)} with the base"
        raise AxisError(
            f"dims has {len(dims)} name{'s' * (len(dims) != 1)} {dims} for {lead} "
            f"ax{'i' if lead == 1 else 'e'}s before the base{base}. "
            "Give one name per axis; None leaves an axis unnamed."
        )
    return layout.renamed(dims).checked()


def check_reserved_sizes(layout: Layout, shape: Sequence[int]) -> None:
    for name, size in zip(layout.base, shape[layout.span("base")], strict=True):
        axis = base_axis(name)
        if axis is not None and size != axis.size:
            raise AxisError(
                f"base axis {name!r} has size {size}, but that name is reserved for the {axis.size} "
                f"components {' '.join(axis.labels)}. Choose another name."
            )


def as_labels(coords: Coords | None, layout: Layout, shape: Sequence[int]) -> AxisLabels:
    """Check and copy the user's coords. Traced code has no labels."""
    if coords is None or is_compiling():
        return NO_LABELS
    if not isinstance(coords, Mapping):
        raise TypeError(f"coords must map axis names to labels, not be a {type(coords).__name__}.")
    labels: AxisLabels = {}
    for name, given in with_auxiliary_axes(coords).items():
        if name not in layout.dims and (entry := scalar_coordinate(name, given)) is not None:
            labels = with_coordinates(labels, with_scalars({}, {name: entry}))
            continue
        dim = coordinate_axis(name, given, layout)
        size = shape[layout.position(dim)]
        axis = axis_labels(dim, given, keeps_gaps=dim != name)
        if len(axis) != size:
            what = "labels" if dim == name else f"entries in {name!r}"
            raise AxisError(
                f"axis {dim!r} has size {size} but {len(axis)} {what}. Give one label for each entry."
            )
        fixed = base_axis(dim)
        if fixed is None:
            new = axis if dim == name else Labels.blank(size).with_auxiliary({str(name): axis})
            labels = with_coordinates(labels, {str(dim): new}) if labels else {str(dim): new}
        elif dim != name or tuple(axis.values) != fixed.labels:
            raise AxisError(
                f"axis {dim!r} always has the labels {' '.join(fixed.labels)}. Leave it out of coords; "
                "from_voigt and from_components read other orders."
            )
    return labels


def scalar_coordinate(name: str, given: Any) -> Labels | None:
    """Convert a single label, perhaps with attrs, to `Labels` of length 1. Returns None for anything else."""
    given, attrs = _split_attrs(given)
    if not (np.isscalar(given) or getattr(given, "ndim", None) == 0):
        return None
    check_name(name, "batch")
    if isinstance(given, torch.Tensor):
        given = as_array(given)
    return axis_labels(name, ([given] if isinstance(given, Core) else np.asarray(given).reshape(1), attrs))


def _split_attrs(given: Any) -> tuple[Any, Any]:
    """The labels and the attrs of a pair `(labels, attrs)`, or of a value or `DataArray`."""
    if isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], Mapping):
        return given
    return given, given.attrs if hasattr(given, "dims") else {}


def with_auxiliary_axes(coords: Coords) -> Coords:
    """If the coords are another value's, spell out each auxiliary one as `(axis, entries, attrs)`."""
    known = coords.copy() if isinstance(coords, MappingProxyType) else coords
    if not isinstance(known, Coordinates):
        return coords
    return dict(known) | {
        name: (axis, entries.values, entries.attrs)
        for name, (axis, entries) in known.auxiliary.items()
        if known.get(name) is entries.values
    }


def coordinate_axis(name: str, given: Any, layout: Layout) -> str:
    """The axis of a coordinate: the axis of the same name, or else the one given in `(axis, entries)`."""
    stated = _stated_axes(given)
    if name in layout.dims:
        if stated not in (None, (name,)):
            raise AxisError(
                f"{name!r} is an axis, so it cannot be a coordinate along {given[0]!r}. Choose another name."
            )
        return name
    dims = stated or getattr(given, "dims", ())
    if len(dims) != 1 or dims[0] is None:
        try:
            layout.position(name)
        except AxisError as error:
            raise AxisError(
                f"{error} For an auxiliary coordinate, give its one axis too: {name}=(axis, entries)."
            ) from None
    check_name(name, "batch")
    return str(dims[0])


def axis_labels(name: str, given: Any, keeps_gaps: bool = False) -> Labels:
    """Labels from a sequence, a tensor, a `Scalar`, a `DataArray`, or a pair of labels and attrs."""
    if _stated_axes(given) == (name,):
        given = given[1] if len(given) == 2 else given[1:]
    given, attrs = _split_attrs(given)
    if is_list_of_values(given):
        given, attrs = _in_one_unit(given, attrs)
    if isinstance(given, Core):
        [given], attrs = _in_one_unit([given], attrs)
        given = given._physical()
    if isinstance(given, torch.Tensor):
        given = as_array(given)
    if keeps_gaps and isinstance(given, list | tuple) and {str, float} <= set(map(type, given)):
        gaps = [isinstance(entry, float) and entry != entry for entry in given]
        given = np.array(given, dtype=object) if any(gaps) else given  # or else NaN would become "nan"
    try:
        labels = Labels(given, attrs)
    except ValueError:  # ragged
        labels = None
    if labels is None or labels.values.ndim != 1:
        raise AxisError(
            f"the labels of axis {name!r} are not one-dimensional. Give a flat sequence, or "
            "(labels, attrs). Keep data that varies along several axes in a Scalar of its own."
        )
    return labels


def _in_one_unit(labels: Sequence[Any], attrs: Attrs) -> tuple[Sequence[Any], Attrs]:
    """Convert labels that are values to the unit in the attrs. If there is none, add theirs to the attrs."""
    labels, unit = in_first_unit(labels)
    if not unit:
        return labels, attrs
    attrs = {**unit_attrs(unit), **attrs}
    return points_on_scale(attrs, labels, "the axis and its labels"), attrs


def _stated_axes(given: Any) -> Names | None:
    """The dims in xarray's `(dims, labels)` or `(dims, labels, attrs)`; None for a plain tuple of labels."""
    if not (isinstance(given, tuple) and len(given) in (2, 3) and isinstance(given[0], str | tuple)):
        return None
    return None if np.isscalar(given[1]) or isinstance(given[1], Mapping | None) else as_names(given[0])


def as_attrs(attrs: Mapping[str, Any] | None) -> Attrs:
    if attrs is None:
        return NO_ATTRS
    if is_compiling():  # traced code has no attrs but the unit
        return {"units": attrs["units"]} if "units" in attrs else NO_ATTRS
    if not isinstance(attrs, Mapping):
        raise TypeError(f"attrs must be a mapping, such as {{'units': 'MPa'}}, not {type(attrs).__name__}.")
    return copy.deepcopy(dict(attrs))


def checked_shape(function: str, sizes: Sequence[Any]) -> tuple[int, ...]:
    for size in sizes:
        if not hasattr(size, "__index__"):
            raise TypeError(f"{function} takes integer sizes, not {size!r}. Name the axes with .named(...).")
        if size < 0:
            raise AxisError(f"{function}: the shape {tuple(sizes)} has a negative size. Give 0 or more.")
    return tuple(sizes)

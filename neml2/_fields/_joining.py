"""`concat` and `align`, of values or of `Fields`."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeVar, TypeVarTuple, cast

import torch

from .._core import Core, computed, joined_labels, shared_attrs, wrong_types
from .._units import same_unit
from ..axes import AxisError, first_difference, show_label, warn
from ..types import Value, verbs
from ..types.verbs import Join, as_tuple, name_and_coords
from ._fields import Fields
from ._mapping import naming
from ._moving import with_followed_mesh, with_state_numbers

Joinable = TypeVar("Joinable", bound=Value | Fields)
Parts = TypeVarTuple("Parts")

_OF_THE_MESH = re.compile(r"(block|position(_[xyz])?)(_mesh)?")


def concat(
    values: Iterable[Joinable],
    dim: str | Mapping[str, Any] | Core,
    *,
    role: Literal["k", "batch", "sub"] | None = None,
    join: Join | Literal["pad"] | None = None,
    fill_value: Any = math.nan,
) -> Joinable:
    """Join values of one type, or `Fields`, along an axis that they have or along a new one.

    If the parts have a scalar coordinate named `dim`, it becomes the labels. Other scalar coordinates that
    differ between the parts become auxiliary coordinates. The other axes broadcast as in arithmetic, so their
    labels must be equal. The result has the attrs on which all parts agree, and the unit of the first part,
    to which the others are converted.

    `Fields` must have the same names. When they are joined along an existing axis, a field without that axis
    must be equal in all parts, and is kept once. The mesh, `block` and `position` are kept once whenever they
    are equal in all parts. If the meshes differ only in their nodes' positions, the mesh gains the axis.
    Meshes with different elements raise an error.

    Args:
        values: the parts. One that lacks the axis counts as a single entry on it.
        dim: the name of the axis. To label it too, give `{name: labels}`, a `Scalar` or `DataArray` on that
            axis, or a named `pandas.Index`.
        role: the role of a new axis, which comes first among the axes of that role. By default batch.
        join: how to bring the other axes onto the same labels first, as in `align`. "outer" also pads axes
            without labels at their ends. "pad" is for `Fields` that each keep their own times: their axis
            `time` becomes `step`, which is padded at its end, and its labels become the field `time`.
        fill_value: the number for each physical component of the entries that `join` adds.

    Examples:
        >>> import neml2
        >>> slow, fast = neml2.SR2.zeros(41).named("time"), neml2.SR2.ones(41).named("time")
        >>> neml2.concat([slow, fast], "time").sizes
        {'time': 82, 'sr2': 6}
        >>> neml2.concat([slow, fast], {"rate": [0.01, 1.0]}).sizes
        {'rate': 2, 'time': 41, 'sr2': 6}
    """
    if isinstance(values, Core | Mapping):
        raise TypeError("concat takes its values in a list, as in concat([a, b], 'time').")
    parts: list[Any] = list(values)
    options: dict[str, Any] = {"role": role, "join": join, "fill_value": fill_value}
    if not any([isinstance(part, Mapping) for part in parts]):
        return cast(Joinable, verbs.concat(parts, dim, **options))
    if not all([isinstance(part, Mapping) for part in parts]):
        raise wrong_types("concat", ["values alone", "Fields alone"], parts)
    titles = [f"operand {number}" for number in range(1, len(parts) + 1)]
    return cast(Joinable, joined(list(map(Fields, parts)), titles, dim, options))


def joined(parts: Sequence[Fields], titles: Sequence[str], dim: Any, options: Mapping[str, Any]) -> Fields:
    """`concat` of `Fields`. Errors refer to each part by its title, such as a file name."""
    parts, (axis, labels) = verbs.in_same_coordinate_units(parts), name_and_coords(dim)
    if options["join"] == "pad":
        parts = [_by_step(part) if "time" in part.sizes and axis != "time" else part for part in parts]
        _check_other_axes(parts, titles, axis, pads=True)
        options = {**options, "join": "outer"}
    first = parts[0]
    for part, title in zip(parts, titles, strict=True):
        for name in sorted(part.keys() ^ first.keys()):
            has, lacks = (title, titles[0]) if name in part else (titles[0], title)
            raise AxisError(
                f"concat: field {name!r} is in {has} but not in {lacks}. Select the fields that all have."
            )
    mesh = _joined_mesh(parts, dim, options["join"])
    if labels is None and all([axis in part._scalars for part in parts]):  # some of the fields may lack it
        entries = joined_labels(axis, [part._scalars[axis] for part in parts])
        dim = {axis: (entries.values, entries.attrs)}
    if options["join"] is None:
        _check_other_axes(parts, titles, axis)
    is_new = not any([axis in part.sizes for part in parts])
    fields = {}
    for name in first:
        values = [verbs.with_mesh_link(part[name], None) if part.mesh else part[name] for part in parts]
        lacks_axis = not any([axis in value.dims for value in values])
        is_fixed = lacks_axis and (not is_new or _is_about_the_mesh(name, values[0]))
        if is_fixed and (other := _first_unlike(values)) is None:
            fields[name] = values[0]
        elif is_fixed and not is_new and not (mesh and axis in mesh._states and name.startswith("position")):
            raise AxisError(
                f"concat: field {name!r} has no axis {axis!r}, and differs between {titles[0]} and "
                f"{titles[other or 0]}. Leave it out, or give it the axis with broadcast_like."
            )
        else:
            if is_fixed and not is_new:
                frames = [part._frame({axis} & {*part.sizes}) for part in parts]
                values = [x.broadcast_like(frame) for x, frame in zip(values, frames, strict=True)]
            with naming(f"field {name!r}"):
                fields[name] = verbs.concat(values, dim, **options)
    return Fields(fields, shared_attrs([part.attrs for part in parts]))._link(mesh)


def _by_step(part: Fields) -> Fields:
    """Rename the axis `time` to `step`, and turn its labels into the field `time`."""
    part = part.rename(time="step")
    times = {"time": part["step"].drop_vars("step")} if "step" in part.coords else {}
    return part.drop_vars("step", errors="ignore").assign(times)


def _joined_mesh(parts: Sequence[Fields], dim: Any, join: Join | None) -> Any:
    try:
        with naming("concat"):
            mesh = verbs.joined_mesh([part.mesh for part in parts], parts, dim, join)
    except AxisError:
        if {"element", "node"} & parts[0].sizes.keys():
            raise
        mesh = None
    if mesh is None and any([part.mesh for part in parts]):
        warn("the parts have different meshes, so the result has none.")
    return mesh


def _is_about_the_mesh(name: str, value: Value) -> bool:
    """Such a field must not gain a new axis, or else `groupby("block")` would pool the joined runs."""
    return bool(_OF_THE_MESH.fullmatch(name)) and value._layout.lead in [("element",), ("node",)]


def _check_other_axes(
    parts: Sequence[Fields], titles: Sequence[str], joined: str, pads: bool = False
) -> None:
    sizes, labels = parts[0].sizes, parts[0]._labels
    for part, title in zip(parts, titles, strict=True):
        for dim, size in part.sizes.items():
            ours, theirs = labels.get(dim), part._labels.get(dim)
            is_labelled = any([axis and not axis.is_blank for axis in (ours, theirs)])
            if dim == joined or dim not in sizes or (pads and not is_labelled):
                continue
            if size != sizes[dim]:
                fault = f"has size {sizes[dim]} in {titles[0]} and size {size} in {title}"
            elif ours and theirs and not (ours.is_blank or theirs.is_blank or ours.equals(theirs)):
                at = first_difference(ours.values, theirs.values)
                a, b = show_label(ours.values[at]), show_label(theirs.values[at])
                fault = f"has the label {a} in {titles[0]} where {title} has {b}"
            else:
                continue
            or_pad = " With join='pad', each part keeps its own times." if dim == "time" else ""
            raise AxisError(
                f"concat: axis {dim!r} {fault}. Nothing is joined silently: give join='outer' to pad with "
                f"NaN, or join='inner' for the labels that all have.{or_pad}"
            )


def _first_unlike(values: Sequence[Value]) -> int | None:
    """The index of the first value that differs from `values[0]` in type, axes, labels, unit or numbers."""
    first, *_ = values = computed(values)
    labels = first._labelled
    for number, value in enumerate(values):
        theirs = value._labelled
        is_alike = (
            (type(value), value._layout, value.shape) == (type(first), first._layout, first.shape)
            and same_unit(value.units, first.units)
            and theirs.keys() == labels.keys()
            and all([labels[dim].equals(theirs[dim]) for dim in labels])
        )
        if not is_alike or not _same_numbers(first._data, value._data.to(first.device)):
            return number
    return None


def _same_numbers(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a is b or bool(((a == b) | (a.isnan() & b.isnan())).all())


def align(
    *values: *Parts, join: Join, fill_value: Any = math.nan, exclude: str | Iterable[str] = ()
) -> tuple[*Parts]:
    """Give values of any types, or `Fields`, the same labels on the axes that they share.

    Labels that differ only by rounding count as the same.

    Args:
        values: the values and `Fields`.
        join: which labels to keep. "inner" keeps those that all have, "outer" those that any has, sorted,
            "left" those of the first value, and "right" those of the last. "exact" raises if the labels
            differ. "override" puts the first value's labels on the others, without moving an entry.
        fill_value: the number for each physical component of the entries that a value lacks.
        exclude: axes to leave as they are.

    Examples:
        >>> import neml2
        >>> a = neml2.Scalar([1, 2, 3], dims="time", coords={"time": [0, 1, 2]})
        >>> b = neml2.Scalar([20, 30, 40], dims="time", coords={"time": [1, 2, 3]})
        >>> a, b = neml2.align(a, b, join="inner")
        >>> (a + b).data.tolist()
        [22.0, 33.0]
    """
    given = cast(tuple[Any, ...], values)
    parts = [with_state_numbers(Fields(part)) if isinstance(part, Mapping) else part for part in given]
    flat = [value for part in parts for value in (part.values() if isinstance(part, Fields) else [part])]
    aligned = iter(verbs.align(*flat, join=join, fill_value=fill_value, exclude=as_tuple(exclude)))
    results = [
        with_followed_mesh(part._like({name: next(aligned) for name in part}))
        if isinstance(part, Fields)
        else next(aligned)
        for part in parts
    ]
    return cast(tuple[*Parts], tuple(results))

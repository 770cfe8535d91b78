"""The labels and attrs of a result whose entries come from several values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..axes import Attrs, AxisError, Labels, merge_labels
from ._state import Core


def joined_labels(name: str, axes: Sequence[Labels]) -> Labels:
    """The labels of some axes, end to end."""
    attrs = axis_attrs(name, axes)
    return Labels(np.concatenate([axis.values for axis in axes if len(axis)] or [axes[0].values]), attrs)


def axis_attrs(name: str, axes: Sequence[Labels]) -> Attrs:
    """The attrs of an axis made from these, once their labels are found to be of one kind and unit."""
    filled = [axis.values.dtype for axis in axes if len(axis)]
    for dtype in filled:
        kinds = {dtype.kind, filled[0].kind}
        if len(kinds) > 1 and "O" not in kinds and not kinds <= set("iuf"):
            raise AxisError(
                f"axis {name!r} has labels of dtype {filled[0]} and of dtype {dtype}. "
                "Make them one kind with assign_coords."
            )
    # Labels without entries are equal, which leaves the units to be checked and the attrs to be merged.
    return merge_labels([{name: Labels((), axis.attrs)} for axis in axes])[name].attrs


def joined_attrs(values: Sequence[Core], *, mixed_units: bool = False) -> Attrs:
    """The attrs that all the values have alike. Different units are an error unless they may be mixed."""
    if not mixed_units:
        check_units("the values", [value._attrs for value in values])
    attrs = values[0]._attrs
    for value in values[1:]:
        theirs = value._attrs
        if theirs is not attrs:
            attrs = {key: attrs[key] for key in attrs if key in theirs and _same(attrs[key], theirs[key])}
    return attrs


def filled_attrs(value: Core, fill: Core) -> Attrs:
    """The value's attrs, less those that the fill contradicts. A fill without units is in the value's."""
    attrs, theirs = value._attrs, fill._attrs
    if not attrs or not theirs:
        return attrs
    check_units("the value and what fills it", [attrs, theirs])
    return {key: attrs[key] for key in attrs if key not in theirs or _same(attrs[key], theirs[key])}


def check_units(things: str, attrs: Sequence[Mapping[str, Any]]) -> None:
    units = [each["units"] for each in attrs if each.get("units") is not None]
    for unit in units[1:]:
        if not _same(unit, units[0]):
            raise AxisError(
                f"{things} are in {units[0]!r} and in {unit!r}, and no unit is converted for you. "
                f"Scale one, then say so with .assign_attrs(units={units[0]!r})."
            )


def _same(a: Any, b: Any) -> bool:
    return a is b or np.array_equal(a, b)

"""Labels along named axes, and the rule that they agree."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import AxisError

Attrs = dict[str, Any]


class Labels:
    """One axis's labels, as a private read-only copy, and its attrs.

    Values pass the same object on to their results, so identity settles most comparisons.
    """

    __slots__ = ("attrs", "values")

    def __init__(self, values: ArrayLike, attrs: Mapping[str, Any] | None = None) -> None:
        array = np.array(values)
        if array.dtype.kind in "OT" and all(isinstance(label, str) for label in array.flat):
            array = np.array(array.tolist(), dtype=str)
        self.values: NDArray[Any] = _frozen(array)
        self.attrs: Attrs = copy.deepcopy(dict(attrs)) if attrs else {}

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, key: slice | NDArray[Any]) -> Labels:
        part = object.__new__(Labels)
        part.values, part.attrs = self.values[key], self.attrs
        if part.values.flags.writeable:  # a copy, where a slice would be a view
            part.values = _frozen(part.values)
        return part

    def __reduce__(self) -> tuple[Any, ...]:
        return Labels, (self.values, self.attrs)


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array.view()  # a view of a read-only array cannot be made writeable again


# Shared between values, and so never changed in place.
AxisLabels = dict[str, Labels]


def show_label(label: Any) -> str:
    """A label in full precision, without numpy's type wrapper."""
    if isinstance(label, np.datetime64 | np.timedelta64):
        return str(label)
    return repr(label.item() if isinstance(label, np.generic) else label)


def first_difference(a: NDArray[Any], b: NDArray[Any]) -> int | None:
    """Where two equally long label arrays first differ. NaN equals NaN."""
    kinds = {a.dtype.kind, b.dtype.kind}
    if len(kinds) > 1 and "O" not in kinds and not kinds <= set("biuf"):
        return 0 if len(a) else None
    differs = (a != b) & ((a == a) | (b == b))
    return int(differs.argmax()) if differs.any() else None


def merge_labels(label_sets: Sequence[AxisLabels]) -> AxisLabels:
    """The labels of a result, given each operand's."""
    merged = label_sets[0]
    for number, labels in enumerate(label_sets):
        if labels is merged or not labels:
            continue
        if not merged:
            merged = labels
            continue
        for name, theirs in labels.items():
            ours = merged.get(name)
            if ours is theirs:
                continue
            if ours is not None:
                _check_equal(name, ours, theirs, label_sets[:number])
                if theirs.attrs.keys() <= ours.attrs.keys():
                    continue
                theirs = Labels(ours.values, {**theirs.attrs, **ours.attrs})
            merged = {**merged, name: theirs}
    return merged


def _check_equal(name: str, ours: Labels, theirs: Labels, earlier: Sequence[AxisLabels]) -> None:
    first, second = [name in labels for labels in earlier].index(True) + 1, len(earlier) + 1
    if len(ours) != len(theirs):
        raise AxisError(
            f"axis {name!r} has {len(ours)} labels in operand {first} and {len(theirs)} in operand {second}. "
            "Select the same entries in both, or rename one if they are different axes."
        )
    position = first_difference(ours.values, theirs.values)
    if position is not None:
        raise AxisError(
            f"labels of axis {name!r} differ, first at position {position}: "
            f"{show_label(ours.values[position])} in operand {first} and "
            f"{show_label(theirs.values[position])} in operand {second}. Nothing is joined silently: "
            "use neml2.align(a, b, join=...), or assign_coords if they are meant to be the same."
        )
    our_units, their_units = ours.attrs.get("units"), theirs.attrs.get("units")
    if our_units is not None and their_units is not None and our_units != their_units:
        raise AxisError(
            f"labels of axis {name!r} are in {our_units!r} in operand {first} and in {their_units!r} in "
            f"operand {second}. Bring them to one unit with assign_coords."
        )

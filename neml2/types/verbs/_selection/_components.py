"""Finding one physical component of a base by its labels."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...._core import BETWEEN, FIXED_TYPES, Core, order_remedy, with_name
from ...._kernels.dtypes import is_inexact
from ....axes import AxisError, LabelError, base_axis, did_you_mean


def component_of(value: Core, labels: Sequence[str | int]) -> Any:
    base = value._layout.base
    keys = _one_per_axis(value, labels)
    data, square = value._data, 1
    for name, key in zip(base, keys, strict=True):
        position = _position(value, name, key, data.shape[len(value._layout.lead)])
        data = data.select(len(value._layout.lead), position)
        axis = base_axis(name)
        if axis is not None and axis.weights is not None:
            square *= round(axis.weights[position] ** 2)
    if square != 1 and is_inexact(data):
        data = data / math.sqrt(square)
    result = BETWEEN.result([value], data, value._layout.with_base(()), cls=FIXED_TYPES[()])
    glue = "" if all(map(base_axis, base)) else "_"
    return with_name(result, value.name and f"{value.name}_{glue.join(map(str, keys))}")


def _one_per_axis(value: Core, labels: Sequence[str | int]) -> Sequence[str | int]:
    if not (base := value._layout.base):
        remedy = order_remedy([value]) or " Use the value as it is."
        raise AxisError(f"there are no base axes, so there are no components.{remedy}")
    if len(labels) == len(base):
        return labels
    axes = [axis for axis in map(base_axis, base) if axis is not None]
    if len(labels) == 1 and isinstance(labels[0], str) and len(axes) == len(base):
        rest, parts = labels[0], []
        for axis in axes:
            width = len(axis.labels[0])
            parts.append(rest[:width])
            rest = rest[width:]
        if not rest and all(parts):
            return parts
    example = ", ".join([repr(axis.labels[0]) if axis else "0" for axis in map(base_axis, base)])
    raise AxisError(
        f"{tuple(labels)} does not name one component. "
        f"Give a label or position for each base axis, as in .component({example})."
    )


def _position(value: Core, name: str | None, key: Any, size: int) -> int:
    axis = base_axis(name)
    labels: Sequence[Any] = () if axis is None else axis.labels
    if name in value._labelled:
        labels = value._labels[name].values.tolist()
    if axis is not None and axis.kind == "sr2" and isinstance(key, str) and key[::-1] in labels:
        key = key[::-1]  # yx is xy
    if key in labels:
        return labels.index(key)
    numbered = any([not isinstance(label, str) for label in labels])  # then 1 would be ambiguous
    if isinstance(key, int | np.integer) and -size <= key < size and not numbered:
        return int(key)
    choices = ", ".join(map(repr, labels)) if labels else f"the positions 0 to {size - 1}"
    raise LabelError(
        f"there is no component {key!r} on base axis {name!r}. Choose among {choices}."
        + did_you_mean(str(key), map(str, labels))
    )

"""Reaching into the base."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._core import FIXED_TYPES, Core, entry_point, wrap
from ..._kernels.basics import is_inexact
from ...axes import AxisError, base_axis, did_you_mean
from ._arguments import LabelError

if TYPE_CHECKING:
    from .._scalar import Scalar


class Components(Core):
    __slots__ = ()

    @entry_point()
    def component(self, *labels: str | int) -> Scalar:
        """One physical component as a `Scalar`, free of Mandel weights.

        Args:
            labels: a label or position for each base axis. Labels may be run together, so that
                `"xy"` is `"x", "y"` on an `R2` and `"xxyy"` is `"xx", "yy"` on an `SSR4`.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.fill(1, 2, 3, 4, 5, 6).component("xy").item()
            6.0
        """
        base = self._layout.base
        keys = _one_per_axis(base, labels)
        data, square = self._data, 1
        for name, key in zip(base, keys, strict=True):
            position = _position(self, name, key, data.shape[len(self._layout.lead)])
            data = data.select(len(self._layout.lead), position)
            axis = base_axis(name)
            if axis is not None and axis.weights is not None:
                square *= round(axis.weights[position] ** 2)
        if square != 1 and is_inexact(data):
            data = data / math.sqrt(square)
        layout = self._layout.with_base(())
        scalar: Scalar = wrap(FIXED_TYPES[()], data, layout, self._labels_on(layout), self._units)
        return scalar


def _one_per_axis(base: Sequence[str | None], labels: Sequence[str | int]) -> Sequence[str | int]:
    if not base:
        raise AxisError("there are no base axes, so there are no components. Use the value as it is.")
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
    if name in value._labels:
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

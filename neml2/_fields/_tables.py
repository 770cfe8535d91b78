"""Fields as tables, with a column or a row for each physical component."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..axes import AxisError, axis_titles, base_axis, flatten
from ..types import Value


def components(name: str, value: Value) -> dict[str, Value]:
    """Each physical component of a field, under a name such as `stress_xy`."""
    if not value._layout.base:
        return {name: value}
    return {
        f"{name}_{title}": value.component(*labels).rename(f"{name}_{title}")
        for title, labels in component_labels(value).items()
    }


def component_labels(value: Value) -> dict[str, tuple[Any, ...]]:
    """What `component` takes, by a title such as `xy`. A `Scalar` has none."""
    keys: list[Any] = []
    for dim, size in zip(value._layout.base, value.base_shape, strict=True):
        axis, own = base_axis(dim), value._labelled.get(dim or "")
        keys.append(axis.labels if axis else range(size) if own is None else own.values.tolist())
    glue = "" if all(map(base_axis, value._layout.base)) else "_"
    return {x.name[1:]: tuple(x.labels) for x in flatten("", keys, glue)} if keys else {}


def columns(fields: Mapping[str, Value]) -> tuple[dict[str, Value], list[str]]:
    """The components of all the fields, and the axes that the rows of their table run through."""
    axes = {name: axis_titles(value._layout.with_base(())) for name, value in fields.items()}
    widest = max(axes, key=lambda name: len(axes[name]), default="")
    found: dict[str, Value] = {}
    for name, value in fields.items():
        if not set(axes[name]) <= set(axes[widest]):
            raise AxisError(
                f"a DataFrame is one table, but {widest!r} is on the axes {tuple(axes[widest])} and {name!r} "
                f"on {tuple(axes[name])}. Take the fields that belong together, as in run[[{widest!r}]]."
            )
        for column, part in components(name, value).items():
            if found.setdefault(column, part) is not part:
                raise AxisError(f"two columns would be named {column!r}. Rename field {name!r}.")
    return found, axes.get(widest, [])

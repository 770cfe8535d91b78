"""Finding NaNs and infinities."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import Core, from_argonne, is_argonne_value
from .._report import labels_of, require_readable
from ..axes import axis_titles
from ..types import Tensor, Value

if TYPE_CHECKING:
    import pandas as pd


def find_nonfinite(x: Value | Mapping[str, Value]) -> pd.DataFrame:
    """A table with one row for each NaN or infinity in `x`, which is a value or a mapping of fields.

    Each axis has a column with its labels, or with positions if it has no labels. The base axes of a fixed
    type share the column `component`. The column `value` holds the number, and for a mapping the column
    `field` holds the name. If an axis has one of those three names, the added column gets a trailing
    underscore. It also takes values of Argonne's NEML2, whose axes count as unnamed.

    Examples:
        >>> from neml2.debug import find_nonfinite
        >>> from neml2.types import Vec
        >>> force = Vec([[1, 2, 3], [4, float("nan"), 6]], dims="time", coords={"time": [0.0, 0.5]})
        >>> find_nonfinite(force)
           time component  value
        0   0.5         y    NaN
    """
    import pandas as pd

    given: Mapping[Any, object] = x if isinstance(x, Mapping) else {None: x}
    ours = {name: from_argonne(v, Tensor) if is_argonne_value(v) else v for name, v in given.items()}
    fields = {name: require_readable("find_nonfinite", value) for name, value in ours.items()}
    axes = {title for value in fields.values() for title in axis_titles(value._layout)}
    labelled = {name for value in fields.values() for name in value._labelled}
    field, component, number = [_unused(name, axes) for name in ("field", "component", "value")]

    frames = []
    for name, value in fields.items():
        mask = ~value._data.detach().isfinite()
        # Through lists, since `numpy()` fails inside torch.func.grad.
        numbers = np.array(value._data.detach()[mask].tolist())
        columns = _places(value, np.array(mask.nonzero().T.tolist(), dtype=int), component, labelled)
        first = {field: [name] * len(numbers)} if isinstance(x, Mapping) else {}
        frames.append(pd.DataFrame({**first, **columns, number: numbers}))
    if not isinstance(x, Mapping):
        return frames[0]
    # Nullable integers stay integers in the rows of fields that lack the axis.
    found = [
        frame.astype({column: "Int64" for column in frame if frame[column].dtype.kind == "i"})
        for frame in frames
        if len(frame)
    ]
    if not found:
        return pd.DataFrame(columns=[field, number])
    table = pd.concat(found, ignore_index=True)
    return table[sorted(table.columns, key=lambda column: (column == number, column == component))]


def _places(value: Core, indices: Any, component: str, labelled: set[str]) -> dict[str, Any]:
    columns = {}
    for title, name, positions in zip(axis_titles(value._layout), value.dims, indices, strict=True):
        labels = labels_of(value, name)
        if labels is None:  # positions must not share a column with the labels of another field
            columns[f"{title}_position" if title in labelled else title] = positions
        elif name in value._layout.base and not isinstance(value, Tensor):
            columns[component] = np.strings.add(columns.get(component, ""), labels[positions])
        else:
            columns[title] = labels[positions]
    return columns


def _unused(name: str, taken: set[str]) -> str:
    return _unused(name + "_", taken) if name in taken else name

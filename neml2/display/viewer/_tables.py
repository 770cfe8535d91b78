"""A quantity's numbers in the order of the mesh, and how to colour them."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ..._mesh import AXES, OWN_NODES, FieldRows
from ...types import Value
from ..scene import centred_limit, entries_of, has_colours, is_id, swatches
from ._quantities import Quantities, Quantity, shown_unit


class Table(NamedTuple):
    """A quantity, computed.

    Attributes:
        numbers: (..., row), with NaN in the rows that the field lacks.
        scale: a `Scale` of types.d.ts, without its extremes.
        extremes: where in `numbers` the least and the greatest first lie, if anywhere.
    """

    numbers: NDArray[Any]
    scale: dict[str, Any]
    extremes: list[list[int]]


def table_of(quantities: Quantities, number: int) -> Table:
    quantity = quantities.items[number]
    shape = quantities.shape(quantity)
    try:
        with torch.no_grad():
            value = quantity.compute().compute()
        names = [*[quantities.axes[axis]["name"] for axis in quantity.axes], *AXES, OWN_NODES, "rgb"]
        order = [value.dims.index(name) for name in dict.fromkeys(names) if name in value.dims]
        numbers, key = _coded(quantity, value, value.to_numpy().transpose(order))
        if quantity.on is not None:
            numbers = _in_mesh_order(quantities.mesh, value, numbers, len(quantity.axes))
    except ValueError as error:  # one field that cannot be shown leaves the others
        return Table(np.broadcast_to(np.nan, shape), {"error": str(error)}, [])
    numbers, scale = numbers.reshape(shape), {"unit": shown_unit(value._attrs), "isWhole": quantity.is_whole}
    return Table(numbers, scale | key, []) if key or not quantity.field else _with_range(numbers, scale)


def _coded(quantity: Quantity, value: Value, numbers: NDArray[Any]) -> tuple[NDArray[Any], dict[str, Any]]:
    """Colours as 24-bit integers and labels as their positions, with a key that says so."""
    if quantity.on == "element" and has_colours(value):
        return (255 * numbers.clip(0, 1)).round() @ [2**16, 2**8, 1], {"isColour": True}
    if quantity.labels is None and not (quantity.on == "element" and is_id(value)):
        return numbers, {}
    entries = numbers if quantity.labels is None else quantity.labels[numbers]
    codes, names, colours = swatches(quantity.field, entries, value._attrs)
    return codes, {"labels": names, "colours": colours}


def _in_mesh_order(mesh: Any, value: Value, numbers: NDArray[Any], place: int) -> NDArray[Any]:
    """`place` is that of the axis `node` or `element` in the numbers."""
    axis = "node" if "node" in value.dims else "element"
    if (rows := FieldRows("explore", mesh, entries_of(axis, value._labels[axis])).rows) is None:
        return numbers
    numbers = np.moveaxis(numbers, place, 0)
    whole = np.full((len(mesh._topology.ids(axis)), *numbers.shape[1:]), np.nan)
    whole[rows] = numbers
    return np.moveaxis(whole, 0, place)


def _with_range(numbers: NDArray[Any], scale: dict[str, Any]) -> Table:
    low, high = np.fmin.reduce(numbers, None), np.fmax.reduce(numbers, None)
    if np.isnan(low):
        return Table(numbers, scale | {"low": 0, "high": 0}, [])
    extremes = [list(map(int, np.unravel_index(np.argmax(numbers == x), numbers.shape))) for x in (low, high)]
    if np.isinf([low, high]).any():
        finite = numbers[np.isfinite(numbers)]
        low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    limit = centred_limit(low := float(low), high := float(high))
    return Table(numbers, scale | {"low": -limit if limit else low, "high": limit or high}, extremes)

"""Lists everything that the viewer can show of some fields, and computes each item on request."""

import keyword
import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ..._core import Lazy, moved
from ..._engines import LATTICE, holds_codes
from ..._fields import Fields
from ..._mesh import AXES, OWN_NODES, POINTS, FieldRows
from ..._report import require_readable
from ..._units import ONE, UnitError, unit_attrs, unit_in
from ...axes import Labels, axis_titles
from ...types import Value, Vec
from ..reprs import short_labels
from ..scene import centred_limit, coordinate_field, entries_of, has_colours, is_id, swatches
from ._measures import Measure, measures_of

EXTRAPOLATED = ", extrapolated"
_NOT_KEYWORDS = {*keyword.kwlist, "self", "indexers", "method", "tolerance", "drop"}  # of `sel`


class Quantity(NamedTuple):
    """A component or measure of a field: one number for each entry of some axes and for each row."""

    on: str | None  # what the rows are: "node", "element" or "local_node". None for a single row.
    axes: list[int]  # indices into `Quantities.axes`
    compute: Callable[[], Value]
    labels: NDArray[Any] | None = None  # if given, the numbers are indices into these
    field: str = ""  # empty for data that only the page uses, such as positions
    measure: str = ""
    code: tuple[str, str] = ("", "")  # the Python that computes it, before and after a selection
    caption: str = ""  # its scalar coordinates, as text
    is_whole: bool = False

    def described(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("on", "axes", "field", "measure", "code", "caption")}


class Quantities:
    """The quantities of some fields, and their axes other than `node` and `element`.

    Attributes:
        places: for "node" and "element", the quantities that give the id and the coordinates of each.
    """

    def __init__(self, run: Fields) -> None:
        mesh = run.mesh
        self.mesh: Any = mesh._at_states_of(run) if mesh and len(mesh._topology.element_ids) else None
        self.items: list[Quantity] = []
        self.axes: list[dict[str, Any]] = []
        self.displacements: dict[str, dict[str, Any]] = {}
        for name, value in run.items():
            if not isinstance(value._data, Lazy):
                require_readable("explore", value)
            if 0 not in value.shape:
                self._add_field(name, value, run.attrs)
        if self.mesh is None:
            return
        elements = run._labels.get("element")
        for name, entries in elements.auxiliary.items() if elements else ():
            quantity = _coordinate("element", elements, entries)
            self._add(quantity._replace(field=name, code=("run", f".coords[{name!r}]")))
        self.places = {axis: self._add_places(axis) for axis in AXES}

    def shape(self, quantity: Quantity) -> tuple[int, ...]:
        """The sizes of its axes, and its number of rows."""
        rows, on = 1, quantity.on
        if on is not None:
            rows = len(self.mesh._topology.ids("node" if on == "node" else "element"))
            rows *= self.mesh._topology.most_nodes if on == OWN_NODES else 1
        return *[self.axes[axis]["size"] for axis in quantity.axes], rows

    def count_numbers(self) -> int:
        return sum([math.prod(self.shape(quantity)) for quantity in self.items])

    def _add(self, quantity: Quantity) -> int:
        self.items.append(quantity)
        return len(self.items) - 1

    def _add_field(self, name: str, value: Value, attrs: dict[str, Any]) -> None:
        code = f"run[{name!r}]"
        if None in value._layout.lead:
            titles = zip(value.dims, axis_titles(value._layout.with_base(())), strict=False)
            names = [dim or title.replace("_", "") for dim, title in titles]  # batch_0 is reserved
            value, code = value.named(*names), f"{code}.named({', '.join(map(repr, names))})"
        on, measures = self._on(value), measures_of(name, value, attrs)
        is_whole = not (value.dtype.is_floating_point or value.dtype.is_complex)
        field = Quantity(on, self._axes_of(value), lambda: value, field=name, caption=_caption(value))
        if on == "element" and (nodal := self._extrapolated(field, value)):
            # As in solvers, the components are extrapolated, and the measure is taken of those.
            self._add_measures(nodal, f"run.mesh.to_nodes({code}, average=False)", measures)
        numbers = self._add_measures(field._replace(is_whole=is_whole), code, measures)
        if isinstance(value, Vec) and on == "node" and name != "position" and "x" in numbers:
            self._add_displacement(name, value, [numbers[x] for x in "xyz"])

    def _add_measures(self, field: Quantity, code: str, measures: Sequence[Measure]) -> dict[str, int]:
        def add(measure: Measure) -> int:
            text = measure.code.replace("{}", code, 1)
            quantity = field._replace(measure=measure.title, code=(text, ""))
            return self._add(quantity._replace(compute=lambda: measure.function(field.compute())))

        return {measure.title: add(measure) for measure in measures}

    def _add_displacement(self, name: str, value: Value, xyz: list[int]) -> None:
        try:
            factor = self.mesh._on_scale(Vec.ones().assign_attrs(unit_attrs(value._unit))).component("x")
        except UnitError:  # as for a force
            return
        self.displacements[name] = {"name": name, "xyz": xyz, "factor": factor.item()}

    def _add_places(self, axis: str) -> dict[str, Any]:
        place = cache(lambda: self.mesh.position if axis == "node" else self.mesh.centroid)

        def along(name: str) -> Quantity:
            return Quantity(axis, self._axes_of(self.mesh._position), lambda: place().component(name))

        ids = self.mesh._topology.ids(axis)
        # Integer ids are sent as numbers, since a list of labels would be long.
        numbers = Labels(ids.values.astype(float)) if ids.values.dtype.kind in "iu" else ids
        return {"xyz": [self._add(along(x)) for x in "xyz"], "id": self._add(_coordinate(axis, ids, numbers))}

    def _extrapolated(self, field: Quantity, value: Value) -> Quantity | None:
        is_discrete = has_colours(value) or holds_codes(value)
        if POINTS not in value.dims or self.mesh._topology.most_points < 2 or is_discrete:
            return None
        blank = moved(value, torch.zeros((), dtype=value.dtype, device=value.device).expand(value.shape))
        try:
            states = self._axes_of(FieldRows("explore", self.mesh, blank).mesh._position)
        except ValueError:  # the field lacks some of the points, or their locations are not known
            return None
        return field._replace(
            on=OWN_NODES,
            axes=[axis for axis in dict.fromkeys(field.axes + states) if self.axes[axis]["name"] != POINTS],
            compute=partial(self.mesh.to_nodes, value, average=False),
            field=field.field + EXTRAPOLATED,
        )

    def _on(self, value: Value) -> str | None:
        axes = [axis for axis in AXES if axis in value._layout.lead]
        if self.mesh is None or len(axes) != 1:
            return None
        count, labels = self.mesh._topology.most_nodes, value._labelled.get(OWN_NODES)
        is_in_order = labels is None or np.array_equal(labels.values, np.arange(1, count + 1))
        has_own_nodes = axes == ["element"] and value.sizes.get(OWN_NODES) == count and is_in_order
        return OWN_NODES if has_own_nodes else axes[0]

    def _axes_of(self, value: Value) -> list[int]:
        """The axes of a value that get a slider, as indices into `axes`."""
        on = self._on(value)
        drawn = {on, "element"} if on == OWN_NODES else {on}
        if on == "element" and has_colours(value):
            drawn.add("rgb")
        names = [name for name in map(str, value._layout.lead) if name not in drawn]
        return [self._axis(name, value.sizes[name], value._labelled.get(name)) for name in names]

    def _axis(self, name: str, size: int, labels: Labels | None) -> int:
        for number, axis in enumerate(self.axes):
            if (axis["name"], axis["size"]) == (name, size):
                return number
        is_keyword = name.isascii() and name.isidentifier() and name not in _NOT_KEYWORDS
        self.axes.append({"name": name, "size": size, "isKeyword": is_keyword, **_describe_labels(labels)})
        return len(self.axes) - 1


def _coordinate(axis: str, ids: Any, entries: Labels) -> Quantity:
    value, labels = coordinate_field(axis, ids, entries)
    return Quantity(axis, [], lambda: value, labels, is_whole=labels is not None)


def _caption(value: Value) -> str:
    scalars = {name: x for name, x in value._scalars.items() if name != LATTICE}
    parts = [f"{name} = {short_labels(x.values)[0]} {shown_unit(x.attrs)}" for name, x in scalars.items()]
    return ", ".join(map(str.strip, parts))


def shown_unit(attrs: Any) -> str:
    return "" if (unit := unit_in(attrs)) in (None, ONE) else str(unit_attrs(unit)["units"])


def _describe_labels(labels: Labels | None) -> dict[str, Any]:
    """The labels as `numbers` or `texts`. `byLabel` says whether each selects exactly one entry."""
    if labels is None:
        return {"unit": "", "byLabel": False}
    values, entries = labels.values, labels.values.tolist()
    described = {"unit": shown_unit(labels.attrs), "byLabel": len(set(entries)) == len(entries)}
    if values.dtype.kind == "f" or (values.dtype.kind in "iu" and abs(values).max() <= 2**53):
        described["byLabel"] = described["byLabel"] and bool(np.isfinite(values).all())
        return described | {"numbers": values.astype(float)}
    if all([isinstance(entry, str) for entry in entries]):
        return described | {"texts": entries}
    return described | {"texts": short_labels(values), "byLabel": False}


class Table(NamedTuple):
    """The computed numbers of a quantity, in the order of the mesh, and how to colour them."""

    numbers: NDArray[Any]  # (..., row), with NaN in the rows that the field lacks
    scale: dict[str, Any]  # a `Scale` of types.d.ts, without its extremes
    extremes: list[list[int]]  # the indices of the minimum and the maximum, if there are any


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
    except ValueError as error:  # a field that cannot be shown must not stop the others
        return Table(np.broadcast_to(np.nan, shape), {"error": str(error)}, [])
    numbers, scale = numbers.reshape(shape), {"unit": shown_unit(value._attrs), "isWhole": quantity.is_whole}
    return Table(numbers, scale | key, []) if key or not quantity.field else _with_range(numbers, scale)


def _coded(quantity: Quantity, value: Value, numbers: NDArray[Any]) -> tuple[NDArray[Any], dict[str, Any]]:
    """Encode colours as 24-bit integers and labels as indices. Also returns the key to decode them."""
    if quantity.on == "element" and has_colours(value):
        return (255 * numbers.clip(0, 1)).round() @ [2**16, 2**8, 1], {"isColour": True}
    if quantity.labels is None and not (quantity.on == "element" and is_id(value)):
        return numbers, {}
    entries = numbers if quantity.labels is None else quantity.labels[numbers]
    codes, names, colours = swatches(quantity.field, entries, value._attrs)
    return codes, {"labels": names, "colours": colours}


def _in_mesh_order(mesh: Any, value: Value, numbers: NDArray[Any], place: int) -> NDArray[Any]:
    """`place` is the position of the axis `node` or `element` in `numbers`."""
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

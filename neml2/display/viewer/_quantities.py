"""Everything that the viewer can show of some fields, as tables that are computed when they are asked for."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ..._core import relabelled
from ..._fields import Fields
from ..._mesh import AXES, OWN_NODES, POINTS, FieldRows
from ..._report import require_readable
from ..._units import ONE, UnitError, unit_attrs, unit_in
from ...axes import Labels, axis_titles
from ...types import Scalar, Value, Vec
from ..reprs import short_labels
from ..scene import centred_limit, has_colours, is_id, swatches
from ._measures import Measure, measures_of

_TABLES_KEPT = 8  # enough for a field, the positions and a displacement


class Quantity(NamedTuple):
    """One number for each entry of some axes, and for each row.

    Attributes:
        field: empty for what only the page uses, such as positions.
        code: the Python that computes it from `run`.
        on: the rows are the mesh's "node"s, "element"s, or each element's "local_node"s. None for one row.
        axes: positions in `Quantities.axes`.
        labels: what the numbers stand for, if they are positions in this.
    """

    field: str
    measure: str
    code: str
    on: str | None
    axes: list[int]
    compute: Callable[[], Value]
    labels: NDArray[Any] | None = None


class Quantities:
    """The quantities of some fields, with the axes that they have beside those of the mesh."""

    def __init__(self, run: Fields) -> None:
        self.mesh: Any = run.mesh and run.mesh._at_states_of(run)
        self.items: list[Quantity] = []
        self.axes: list[dict[str, Any]] = []
        self.displacements: dict[str, dict[str, Any]] = {}
        self.table = lru_cache(_TABLES_KEPT)(self._table)
        for name, value in run.items():
            if 0 not in require_readable("explore", value).shape:
                self._add_field(name, value, run.attrs)
        if self.mesh is not None and "element" in run._labels:
            for name, entries in (labels := run._labels["element"]).auxiliary.items():
                code = f"run[{next(x for x in run if 'element' in run[x].dims)!r}]"
                self._add_coordinate(name, f"{code}.{{}}.coords[{name!r}]", labels, entries)

    def places(self) -> dict[str, Any]:
        """Add the quantities that say where each node and each element is, and what its id is."""
        mesh, found = self.mesh, {}
        for axis in AXES:
            ids = mesh._topology.ids(axis)
            like = self._rows(axis, ids).expand_dims({x: mesh._position.sizes[x] for x in mesh._states})
            place = lru_cache(1)(partial(getattr, mesh, "position" if axis == "node" else "centroid"))
            like = mesh._position.component("x") if axis == "node" else like
            xyz = [self._add("", "", "", like, lambda f=place, x=x: f().component(x)) for x in "xyz"]
            found[axis] = {"xyz": xyz, "id": self._add_coordinate("", "", ids, ids)}
        return found

    def _add_field(self, name: str, value: Value, attrs: dict[str, Any]) -> None:
        code, mesh = f"run[{name!r}]", self.mesh
        if None in value._layout.lead:
            titles = zip(value.dims, axis_titles(value._layout.with_base(())), strict=False)
            names = [dim or title.replace("_", "") for dim, title in titles]  # batch_0 is reserved
            value, code = value.named(*names), f"{code}.named({', '.join(map(repr, names))})"
        measures = measures_of(name, value, attrs)
        if POINTS in value.dims and self._on(value) == "element" and mesh._topology.most_points > 1:
            like = value.isel({POINTS: 0}).expand_dims({OWN_NODES: mesh._topology.most_nodes})
            nodal = f"run.mesh.to_nodes({code}, average=False)"
            for x in measures:
                compute = partial(self._at_nodes, x, value)
                self._add(f"{name}, extrapolated", x.title, x.code.replace("{}", nodal, 1), like, compute)
        numbers = {
            x.title: self._add(
                name, x.title, x.code.replace("{}", code, 1), value, partial(x.function, value)
            )
            for x in measures
        }
        if isinstance(value, Vec) and self._on(value) == "node" and name != "position" and "x" in numbers:
            try:
                factor = (
                    mesh._on_scale(Vec.ones().assign_attrs(unit_attrs(value._unit))).component("x").item()
                )
            except UnitError:  # as for a force
                return
            self.displacements[name] = {"name": name, "xyz": [numbers[x] for x in "xyz"], "factor": factor}

    def _at_nodes(self, measure: Measure, value: Value) -> Any:
        """As solvers do, the components are extrapolated, and the measure is taken of those."""
        return measure.function(self.mesh.to_nodes(value, average=False))

    def _add_coordinate(self, name: str, code: str, ids: Labels, entries: Labels) -> int:
        axis = "node" if ids is self.mesh._topology.node_ids else "element"
        rows, kind = self._rows(axis, ids), entries.values.dtype.kind
        if kind == "f" or (kind in "iu" and not name):
            numbers = torch.tensor(entries.values.astype(float))
            value = relabelled(Scalar(numbers, dims=axis, attrs=entries.attrs), rows._labels)
            return self._add(name, "", code, rows, lambda: value)
        return self._add(name, "", code, rows, lambda: rows, entries.values)

    def _rows(self, axis: str, ids: Labels) -> Scalar:
        return relabelled(Scalar(torch.arange(len(ids)), dims=axis), {axis: ids})

    def _add(
        self,
        field: str,
        measure: str,
        code: str,
        like: Value,
        compute: Callable[..., Value],
        labels: Any = None,
    ) -> int:
        """Add a quantity that will have the axes of `like`, and give its number."""
        sizes, own = self._other_axes(like), like._labelled
        axes = [self._axis(name, size, own.get(name)) for name, size in sizes.items()]
        self.items.append(Quantity(field, measure, code, self._on(like), axes, compute, labels))
        return len(self.items) - 1

    def _on(self, value: Value) -> str | None:
        axes = [axis for axis in AXES if axis in value._layout.lead]
        if self.mesh is None or len(axes) != 1:
            return None
        count, labels = self.mesh._topology.most_nodes, value._labelled.get(OWN_NODES)
        is_whole = labels is None or np.array_equal(labels.values, np.arange(1, count + 1))
        return (
            OWN_NODES if axes == ["element"] and value.sizes.get(OWN_NODES) == count and is_whole else axes[0]
        )

    def _other_axes(self, value: Value) -> dict[str, int]:
        """Those that get a slider."""
        on = self._on(value)
        taken = [on, *["element"] * (on == OWN_NODES), *["rgb"] * (on == "element" and has_colours(value))]
        return {name: value.sizes[name] for name in map(str, value._layout.lead) if name not in taken}

    def _axis(self, name: str, size: int, labels: Labels | None) -> int:
        for number, axis in enumerate(self.axes):
            if (axis["name"], axis["size"]) == (name, size):
                return number
        self.axes.append({"name": name, "size": size, **describe_labels(labels)})
        return len(self.axes) - 1

    def rows_of(self, on: str | None) -> int:
        if on is None:
            return 1
        topology = self.mesh._topology
        return len(topology.ids("node" if on == "node" else "element")) * (
            topology.most_nodes if on == OWN_NODES else 1
        )

    def entries(self, quantity: Quantity) -> int:
        return math.prod([self.axes[axis]["size"] for axis in quantity.axes]) * self.rows_of(quantity.on)

    def _table(self, number: int) -> tuple[NDArray[Any], dict[str, Any]]:
        """A quantity's numbers, (..., row), and how to colour them, or why there are none."""
        quantity = self.items[number]
        shape = [self.axes[axis]["size"] for axis in quantity.axes]
        try:
            with torch.no_grad():
                value = quantity.compute()
            numbers, scale = self._numbers(quantity, value)
            numbers = numbers.reshape(*shape, -1, *numbers.shape[len(shape) + 1 :])
            if quantity.on and (rows := FieldRows("explore", self.mesh, value).rows) is not None:
                ids = self.mesh._topology.ids("node" if quantity.on == "node" else "element")
                whole = np.full((*shape, len(ids), *numbers.shape[len(shape) + 1 :]), np.nan)
                whole.swapaxes(0, len(shape))[rows] = numbers.swapaxes(0, len(shape))
                numbers = whole
        except ValueError as error:  # one field that cannot be shown leaves the others
            return np.broadcast_to(np.nan, (*shape, self.rows_of(quantity.on))), {"error": str(error)}
        numbers = numbers.reshape(*shape, -1)
        is_plain = not scale and quantity.field
        return numbers, {"unit": shown_unit(value._attrs), **(_range(numbers) if is_plain else scale)}

    def _numbers(self, quantity: Quantity, value: Value) -> tuple[NDArray[Any], dict[str, Any]]:
        """With the axes of the sliders first. Labels become their positions, and colours 24-bit integers."""
        titles = value.dims
        first = [titles.index(self.axes[axis]["name"]) for axis in quantity.axes]
        last = [titles.index(x) for x in (*AXES, OWN_NODES, "rgb") if x in titles]
        numbers = value.to_numpy().transpose(list(dict.fromkeys([*first, *last])))
        if quantity.on == "element" and has_colours(value):
            return (255 * numbers.clip(0, 1)).round() @ [2**16, 2**8, 1], {"isColour": True}
        if quantity.labels is None and not (quantity.on == "element" and is_id(value)):
            return numbers, {}
        entries = numbers if quantity.labels is None else quantity.labels[numbers]
        codes, names, colours = swatches(quantity.field, entries, value._attrs)
        return codes, {"labels": names, "colours": colours}


def _range(numbers: NDArray[Any]) -> dict[str, Any]:
    """The ends of the colour scale, and where the least and the greatest numbers first lie."""
    low, high = np.fmin.reduce(numbers, None), np.fmax.reduce(numbers, None)
    if np.isnan(low):
        return {"low": 0, "high": 0}
    extremes = [np.unravel_index(np.argmax(numbers == x), numbers.shape) for x in (low, high)]
    if np.isinf([low, high]).any():
        finite = numbers[np.isfinite(numbers)]
        low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    limit = centred_limit(low := float(low), high := float(high))
    return {
        "low": -limit if limit else low,
        "high": limit or high,
        "extremes": [list(map(int, index)) for index in extremes],
    }


def shown_unit(attrs: Any) -> str:
    return "" if (unit := unit_in(attrs)) in (None, ONE) else str(unit_attrs(unit)["units"])


def describe_labels(labels: Labels | None) -> dict[str, Any]:
    """`numbers` or `texts` to show, and whether `sel` finds one entry by them."""
    if labels is None:
        return {"unit": "", "byLabel": False}
    values = labels.values
    is_number = values.dtype.kind == "f" or (values.dtype.kind in "iu" and abs(values).max() <= 2**53)
    is_plain = np.isfinite(values).all() if is_number else all([isinstance(x, str) for x in values.tolist()])
    shown = {"numbers": values.astype(float)} if is_number else {"texts": values.tolist()}
    return {
        "unit": shown_unit(labels.attrs),
        "byLabel": bool(is_plain) and len(set(values.tolist())) == len(values),
        **(shown if is_number or is_plain else {"texts": short_labels(values)}),
    }

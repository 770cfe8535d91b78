"""Everything that the viewer can show of some fields. Nothing is computed until it is asked for."""

import keyword
import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ..._core import Lazy, moved
from ..._engines import LATTICE
from ..._fields import Fields
from ..._mesh import AXES, OWN_NODES, POINTS, FieldRows
from ..._report import require_readable
from ..._units import ONE, UnitError, unit_attrs, unit_in
from ...axes import Labels, axis_titles
from ...types import Value, Vec
from ..reprs import short_labels
from ..scene import coordinate_field, has_colours
from ._measures import Measure, measures_of

EXTRAPOLATED = ", extrapolated"
_NOT_KEYWORDS = {*keyword.kwlist, "self", "indexers", "method", "tolerance", "drop"}  # of `sel`


class Quantity(NamedTuple):
    """One number for each entry of some axes, and for each row.

    Attributes:
        on: the rows are the mesh's "node"s, "element"s, or each element's "local_node"s. None for one row.
        axes: positions in `Quantities.axes`.
        labels: what the numbers stand for, if they are positions in this.
        field: empty for what only the page uses, such as positions.
        code: the Python that computes it from `run`, before and after the selection of an entry.
        caption: its scalar coordinates.
    """

    on: str | None
    axes: list[int]
    compute: Callable[[], Value]
    labels: NDArray[Any] | None = None
    field: str = ""
    measure: str = ""
    code: tuple[str, str] = ("", "")
    caption: str = ""
    is_whole: bool = False

    def described(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("on", "axes", "field", "measure", "code", "caption")}


class Quantities:
    """The quantities of some fields, with the axes that they have beside those of the mesh.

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
            if (
                0
                not in (value if isinstance(value._data, Lazy) else require_readable("explore", value)).shape
            ):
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
        def measured(measure: Measure) -> Quantity:
            return field._replace(
                compute=lambda: measure.function(field.compute()),
                measure=measure.title,
                code=(measure.code.replace("{}", code, 1), ""),
            )

        return {measure.title: self._add(measured(measure)) for measure in measures}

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
        # Whole ids go as numbers, since a list of labels would be long.
        numbers = Labels(ids.values.astype(float)) if ids.values.dtype.kind in "iu" else ids
        return {"xyz": [self._add(along(x)) for x in "xyz"], "id": self._add(_coordinate(axis, ids, numbers))}

    def _extrapolated(self, field: Quantity, value: Value) -> Quantity | None:
        if POINTS not in value.dims or self.mesh._topology.most_points < 2 or has_colours(value):
            return None
        try:
            states = self._axes_of(FieldRows("explore", self.mesh, _without_numbers(value)).mesh._position)
        except ValueError:  # the field lacks some of the points, or their places are not known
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
        """Those that get a slider."""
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


def _without_numbers(value: Value) -> Value:
    return moved(value, torch.zeros((), dtype=value.dtype, device=value.device).expand(value.shape))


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
    """`numbers` or `texts` to show, and whether `sel` finds one entry by them."""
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

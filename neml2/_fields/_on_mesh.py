"""The methods of `Fields` that need their mesh: quadrature, surfaces, and mesh operations on every field."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from .._core import entry_point, relabelled
from .._mesh import (
    AXES,
    OWN_NODES,
    POINTS,
    FieldRows,
    Mesh,
    Surface,
    as_direction,
    as_point,
    axis_of,
    boundary,
    section,
)
from ..axes import AxisError, Labels
from ..types import R2, SR2, WR2, Value, Vec
from ._arrangement import POSITIONS
from ._forwarding import fields_to_skip, without
from ._mapping import FieldMapping, naming


class FieldsOnMesh(FieldMapping):
    __slots__ = ()

    def with_quadrature(self, points: int | ArrayLike, *blocks: str | int, **options: Any) -> Self:
        """State where the integration points of `qp` lie. The arguments are those of `Mesh.with_quadrature`.

        Examples:
            >>> from neml2 import Fields, Mesh, Scalar
            >>> force = Scalar([[1, 3]], dims=("element", "qp"))
            >>> run = Fields({"force": force}, mesh=Mesh([[0], [2]], {"bar2": [[0, 1]]}))
            >>> round(run.with_quadrature(2, order="xyz").mesh.integrate(force).item(), 9)
            4.0
        """
        mesh = self._own_mesh("with_quadrature").with_quadrature(points, *blocks, **options)
        result = self.copy()._link(mesh)
        size, count = self.sizes.get(POINTS), mesh._topology.most_points
        if size not in (None, count) and not blocks:
            raise AxisError(f"the axis 'qp' has {size} entries, but the rule has {count} points.")
        return result

    @entry_point()
    def boundary(
        self,
        sides: str | int | Sequence[str | int] | None = None,
        *,
        kind: Literal["node", "side"] | None = None,
    ) -> Self:
        """Evaluate the fields on the outer surface of their elements, or on some sides.

        The result lies on a mesh of the surface's faces, at their integration points. It gains the fields
        `position` and `normal`, which points outward, and the coordinate `parent`, which is the element that
        each face belongs to. The boundary of a plane mesh consists of lines.

        Args:
            sides: a side set, a node set or a list of them, by name or id. By default the whole outside.
            kind: whether `sides` are node sets or side sets, if two different sets share a name or an id.

        Examples:
            >>> from neml2 import Fields, Mesh, SR2
            >>> corners = [[0, 0], [3, 0], [3, 2], [0, 2]]
            >>> mesh = Mesh(corners, {"quad4": [[0, 1, 2, 3]]}, node_sets={"end": [1, 2]})
            >>> stress = SR2.fill(100, 0, 0).expand_dims(element=1)
            >>> face = Fields({"stress": stress}, mesh=mesh).boundary("end")
            >>> round(face.mesh.integrate(face.stress @ face.normal).component("x").item(), 9)
            200.0
        """
        keys = [] if sides is None else list(sides) if isinstance(sides, list | tuple) else [sides]
        if sides is not None and not keys:
            raise ValueError("boundary: the list of sides is empty. For the whole outside, give none.")
        return self._on_surface("boundary", lambda mesh, elements: boundary(mesh, elements, keys, kind))

    @entry_point()
    def section(self, origin: Vec | ArrayLike, normal: str | Vec | ArrayLike) -> Self:
        """Evaluate the fields where a plane cuts their elements.

        The result has the same form as that of `boundary`. Its field `normal` points along the plane's
        normal.

        Args:
            origin: a point on the plane.
            normal: "x", "y", "z" or a direction of any length.

        Examples:
            >>> from neml2 import Fields, Mesh
            >>> mesh = Mesh([[0, 0], [4, 0], [0, 2]], {"tri3": [[0, 1, 2]]})
            >>> cut = Fields(mesh=mesh).section((1, 0), (1, 0))
            >>> round(cut.mesh.volume.sum().item(), 9)
            1.5
        """
        point = as_point(self._own_mesh("section")._on_scale(origin), "origin")
        direction = as_direction(normal, "normal")
        return self._on_surface("section", lambda mesh, elements: section(mesh, elements, point, direction))

    def _own_mesh(self, verb: str) -> Mesh:
        if self.mesh is None:
            raise ValueError(f"{verb} needs a mesh, and these fields have none. Use Fields(run, mesh=...).")
        return self.mesh

    def _on_surface(self, verb: str, find: Callable[[Mesh, Any], Surface]) -> Self:
        mesh, tables = self._own_mesh(verb), {}
        if "normal" in self and "parent" not in self.coords:
            raise ValueError(f"{verb} gives a field 'normal', and there is one already. Rename that one.")
        for name, value in self._values.items():
            if not {*AXES}.isdisjoint(value.dims):
                with naming(f"field {name!r}"):
                    tables[name] = FieldRows(verb, mesh, self._frame([axis_of(verb, value)]))
        by_axis = {table.axis: table for table in tables.values()}
        covered = [x for table in by_axis.values() if (x := table.covered()) is not None]
        elements = functools.reduce(np.intersect1d, covered) if covered else None
        surface = find(mesh._at_states_of(self), elements)
        values = {name: value for name, value in self._values.items() if name not in (*POSITIONS, "normal")}
        for name in values.keys() & tables.keys():
            with naming(f"field {name!r}"):
                values[name] = _field_on(surface, verb, mesh, values[name])
        coordinates = {"parent": Labels(mesh._topology.element_ids.values[surface.parents])}
        if "element" in by_axis:
            coordinates = self._labels["element"][surface.rows_in(by_axis["element"])].auxiliary | coordinates
        faces, position = surface.mesh._topology.element_ids.with_auxiliary(coordinates), surface.position()
        values["position"] = relabelled(position, position._labels | {"element": faces})
        values["normal"] = surface.normal().rename("normal")
        return self._like(values)._link(cast(Mesh, surface.mesh))

    def _through(self, mesh: Mesh, verb: str, apply: Callable[[Any], Any], average: bool) -> Self:
        """Apply an operation of a mesh to each field that it concerns, and keep the others as they are."""
        fields: Any = self
        if verb not in ("probe", "line", "cylindrical", "to_elements"):
            fields = without(fields, fields_to_skip(fields, "mean", AXES, {}))
        if verb == "gradient":
            nodal = [name for name, x in fields.items() if not {"node", OWN_NODES}.isdisjoint(x.dims)]
            fields = fields[nodal or list(fields)]  # with no nodal field, let `apply` raise
        results: dict[str, Value] = {}
        for name, value in fields.items():
            is_nodal, inner = "node" in value.dims, {POINTS, OWN_NODES} & {*value.dims}
            passes = {
                "to_nodes": is_nodal and average,
                "to_elements": not (is_nodal or inner),
                "cylindrical": not isinstance(value, Vec | SR2 | WR2 | R2),
            }
            with naming(f"field {name!r}"):
                if {*AXES}.isdisjoint(value.dims) or passes.get(verb):
                    results[name] = value
                elif isinstance(found := apply(value), FieldMapping):
                    results |= {f"{name}_{component}": x for component, x in found.items()}
                else:
                    results[name] = found
        result = self._like(results)
        # The points of a probe may be the nodes of another mesh.
        known = [result._labels[axis].mesh for axis in AXES if verb == "probe" and axis in result._labels]
        return result._attach(known[0] if known else mesh._at_states_of(self))


@entry_point("surface", calls_user_code=True)  # so that the result can be lazy, and keeps the field's name
def _field_on(surface: Surface, verb: str, mesh: Mesh, value: Value) -> Value:
    return surface.field(FieldRows(verb, mesh, value), value)

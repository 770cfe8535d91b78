"""Converts a mesh to text, a picture or a PyVista grid. Only `plot` imports from a higher layer."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import Core, entry_point
from .._environment import import_extra
from ..axes import VOIGT_ORDERS, AxisError, base_axis, flatten, numbered
from ..types import R2, SR2, Quaternion, Value, Vec
from ._geometry import Geometry
from ._inputs import listing
from ._matching import axis_of, positions_in, refuse_repeats
from ._topology import AXES, Indices, Topology


class MeshConversion(Geometry):
    @entry_point()
    def plot(
        self,
        x: Value | Mapping[str, Value] | None = None,
        *,
        col: str | None = None,
        hue: str | None = None,
        edges: bool | str | None = None,
        view: Sequence[float] | None = None,
        section: tuple[Any, Any] | None = None,
        ax: Any = None,
        **style: Any,
    ) -> Any:
        """Draw a field on a plane mesh, or on the outside of a 3-D mesh. It needs the extra `plot`.

        Args:
            x: the field. Only the elements that it covers are drawn, and without `x` the bare mesh is drawn.
                A `Vec` gets arrows, ids get a legend, and the result of `ipf_color` keeps its own colours.
            col: an axis, such as "time" or "sr2", each of whose entries gets a panel.
            hue: an auxiliary coordinate of the elements, such as "phase", to draw in place of the field.
                `x` may then be `Fields`.
            edges: whether to draw the edges of every element, or their colour. The outline is always drawn.
            view: the direction from the mesh to the eye. z points up, or y if the view is along z.
            section: a point and a normal, as for `Fields.section`. The part in front is cut away.
            ax: the `Axes` to draw on, one for each panel.
            style: `cmap`, `norm`, `vmin`, `vmax`, `robust` and `levels` set one colour scale for all panels.
                `figsize`, `col_wrap`, `xlim` and `ylim` are as in xarray.

        Returns:
            The `Axes`, or with `col` a flat array of them.

        Examples:
            >>> from neml2 import Mesh
            >>> mesh = Mesh([[0, 0], [2, 0], [0, 1]], {"tri3": [[0, 1, 2]]})
            >>> mesh.plot(mesh.volume, edges=True).get_xlabel()
            'x'
        """
        from ..display import plot_mesh

        return plot_mesh(self, x, col, hue, edges, view, section, ax, style)

    @entry_point()
    def to_pyvista(self, fields: Mapping[str, Value] | None = None) -> Any:
        """Copy the mesh and some fields to a `pyvista.UnstructuredGrid`. It needs the extra `vtk`.

        `fields` maps names to values, which must be at a single time. Components are physical, and an `SR2`
        has VTK's order, xx yy zz xy yz xz. Each entry of a sub axis becomes its own array, numbered from 1.
        The arrays `node` and `element` hold the ids. If some fields are on the elements, the grid has only
        the elements that these cover.

        Examples:
            >>> from neml2 import Mesh
            >>> mesh = Mesh([[0, 0], [2, 0], [0, 3]], {"tri3": [[0, 1, 2]]})
            >>> mesh.to_pyvista({"area": mesh.volume})["area"].round(9).tolist()
            [3.0]
        """
        return _to_pyvista(self, {} if fields is None else fields)

    def __repr__(self) -> str:
        topology, counts = self._topology, Counter[str]()
        for block in topology.blocks:
            name = block.type.name if block.type else f"{block.spelling!r} (unknown)"
            counts[name] += len(block.connectivity)
        rows = {
            "blocks": listing(topology.blocks),
            "types": ", ".join([f"{count:,} {name}" for name, count in counts.items()]),
            "node sets": listing(topology.node_sets),
            "side sets": listing(topology.side_sets),
        }
        width = max([len(title) for title, text in rows.items() if text], default=0)
        lines = [f"  {title:{width}}  {text}" for title, text in rows.items() if text]
        return "\n".join([self._describe(), *lines])

    def _describe(self) -> str:
        sizes = {name: self._position.sizes[name] for name in (*self._states, "node")}
        axes = [f"{name}={size}" for name, size in {**sizes, "element": self._topology.starts[-1]}.items()]
        symmetry = f", axisymmetric about {self._axis}" if self._axis else ""
        symmetry = ", in an unknown system" if self._axis == "other" else symmetry
        return f"Mesh[{', '.join(axes)}] in {self._topology.dimension}-D{symmetry}"


def _to_pyvista(mesh: Geometry, fields: Mapping[str, Value]) -> Any:
    if not isinstance(fields, Mapping) or not all([isinstance(value, Core) for value in fields.values()]):
        raise TypeError("to_pyvista takes Fields, or a mapping of names to values, as in {'stress': stress}.")
    if mesh._states:
        raise _one_state("the mesh", mesh._states[0], "Displace it by u")
    topology, located = mesh._topology, {}
    for name, value in fields.items():
        if axes := [axis for axis in AXES if axis in value.dims]:
            rows = positions_in(mesh, value, axis_of("to_pyvista", value), f"field {name!r}")
            refuse_repeats(topology, axes[0], rows)
            located[name] = axes[0], np.arange(value.sizes[axes[0]]) if rows is None else rows
    kept = _kept(topology, [rows for axis, rows in located.values() if axis == "element"])
    grid = _grid(mesh, kept["element"], kept["node"])
    tables = {"element": grid.cell_data, "node": grid.point_data, None: grid.field_data}
    for axis in AXES:
        tables[axis][axis] = topology.ids(axis).values[kept[axis]]
    bases = {}  # the base axes of arrays whose type cannot be told from the names of their components
    for name, value in fields.items():
        place, rows = located.get(name, (None, None))
        for title, array, components in _arrays(name, value, place):
            if tables[place].VTKObject.HasArray(title):  # `in` and [] go through all the arrays
                raise ValueError(f"to_pyvista: two arrays would be called {title!r}. Rename field {name!r}.")
            if title in ("vtkGhostType", "vtkGhostLevels"):
                raise ValueError(f"to_pyvista: an array {title!r} would hide elements. Rename that field.")
            if components and not isinstance(value, Vec | SR2 | R2 | Quaternion):
                bases[title] = dict(zip(value._layout.base, value.base_shape, strict=True))
            if place is not None and rows is not None:
                array = _in_grid_order(array, rows, kept[place], len(topology.ids(place)))
            tables[place].set_array(array, title)
            for number, component in enumerate(components):
                tables[place].VTKObject.GetAbstractArray(title).SetComponentName(number, component)
    if bases or mesh._axis:
        grid.field_data["neml2_grid"] = [json.dumps({"axis": mesh._axis, "bases": bases})]
    grid.set_active_scalars(None)
    titles = set(grid.array_names)
    if shown := [name for name in located if name in titles]:
        grid.set_active_scalars(shown[0])
    return grid


def _kept(topology: Topology, selections: list[Indices]) -> dict[str, Indices]:
    """The elements and the nodes of the grid."""
    is_kept = np.full(len(topology.element_ids), not selections)
    for rows in selections:
        is_kept[rows] = True
    topology.warn_of_unknown(np.flatnonzero(is_kept), "are left out")
    is_kept &= np.repeat([block.type is not None for block in topology.blocks], np.diff(topology.starts)) > 0
    elements = np.flatnonzero(is_kept)
    nodes = np.arange(len(topology.node_ids)) if is_kept.all() else topology.nodes_in(elements)
    return {"element": elements, "node": nodes}


def _grid(mesh: Geometry, elements: Indices, nodes: Indices) -> Any:
    pyvista = import_extra("pyvista", "to_pyvista", "vtk")
    renumbered = np.zeros(len(mesh._topology.node_ids), np.int64)
    renumbered[nodes] = np.arange(len(nodes))
    cells, types = [np.zeros(0, np.int64)], np.zeros(len(elements), np.uint8)
    for block, places, rows in mesh._topology.by_block(elements):
        if block.type is not None:
            types[places], width = block.type.vtk_cell, block.type.vtk_nodes
            cells.append(np.insert(renumbered[block.connectivity[rows, :width]], 0, width, 1).ravel())
    return pyvista.UnstructuredGrid(np.concatenate(cells), types, mesh._position.to_numpy()[nodes])


def _arrays(name: str, value: Value, axis: str | None) -> Iterator[tuple[str, NDArray[Any], list[str]]]:
    """For each entry of the sub axes, yield an array's name, its numbers and the names of its components."""
    layout = value._layout
    for dim in layout.k + layout.batch:
        if dim is None or dim != axis:
            raise _one_state(f"field {name!r}", dim, "Select it")
    numbers = value.to_numpy()
    if np.iscomplexobj(numbers):
        raise TypeError(f"to_pyvista: field {name!r} is complex, which VTK cannot show. Give abs(x).")
    numbers = numbers[None] if axis is None else np.moveaxis(numbers, layout.position(axis), 0)
    labels = [fixed.labels if (fixed := base_axis(dim)) else () for dim in layout.base]
    # VTK's filters take six components by position, whatever their names.
    order = VOIGT_ORDERS["vtk"] if isinstance(value, SR2) else ()
    columns = flatten(name, labels, "", order) if labels else []
    numbers = numbers[..., [column.position[0] for column in columns]] if order else numbers
    shape = (len(numbers), math.prod(value.base_shape)) if layout.base else (len(numbers),)
    components = ["".join(column.labels) for column in columns]
    for title, site, _ in numbered(name, numbers.shape[1 : numbers.ndim - len(layout.base)]):
        yield title, np.moveaxis(numbers, 0, len(site))[site].reshape(shape), components


def _in_grid_order(array: NDArray[Any], rows: Indices, kept: Indices, count: int) -> NDArray[Any]:
    """The rows for the grid's nodes or elements, with NaN for those that the field lacks."""
    sources = np.full(count, -1)
    sources[rows] = np.arange(len(rows))
    if (sources := sources[kept]).min(initial=0) < 0:
        array = np.concatenate([array, np.full((1, *array.shape[1:]), np.nan)])
    return array.take(sources, 0)


def _one_state(what: str, dim: str | None, remedy: str) -> AxisError:
    return AxisError(
        f"a grid holds one state, but {what} has the axis {dim!r}. {remedy} at one entry, as with "
        f".isel({dim or 'time'}=-1); to get one array per entry, retag a field's axis as 'sub'."
    )

"""The methods that show a mesh. They alone reach up to higher layers, on first use."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from .._core import entry_point
from ..types import Value
from ._geometry import Geometry
from ._inputs import listing
from ._pyvista import to_pyvista


class MeshConversion(Geometry):
    """A mesh as text, a picture or a grid of PyVista's."""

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
        """A picture of a field on a plane mesh, or on the outside of one in 3-D. It needs the extra `plot`.

        Args:
            x: the field, of which only the elements are drawn. Without one, the mesh is. A `Vec` gets arrows,
                ids get a legend, and what `ipf_color` gives is drawn in its own colours.
            col: the axis that tells the panels apart, such as "time" or "sr2".
            hue: a coordinate of the elements to draw in place of the field, such as "phase". `x` may
                then be `Fields`.
            edges: whether to draw every element's edges, or their colour. The outline is always drawn.
            view: the direction from the mesh to the eye. z points up, or y if the view is along z.
            section: a point and a normal, as `Fields.section` takes them. What lies in front is cut away.
            ax: the `Axes` to draw on, one for each panel.
            style: `cmap`, `norm`, `vmin`, `vmax`, `robust` and `levels`, which set one scale for all panels,
                and `figsize`, `col_wrap`, `xlim` and `ylim`.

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
        """A copy as a `pyvista.UnstructuredGrid`, for slices and interaction. It needs the extra `vtk`.

        The fields must be at one time. Their components are physical, with those of an `SR2` in VTK's order,
        xx yy zz xy yz xz, and each entry of a sub axis is an array of its own, numbered from 1. The ids are
        the arrays `node` and `element`. The grid has the elements on which some field lies, or else all.

        Examples:
            >>> from neml2 import Mesh
            >>> mesh = Mesh([[0, 0], [2, 0], [0, 3]], {"tri3": [[0, 1, 2]]})
            >>> mesh.to_pyvista({"area": mesh.volume})["area"].round(9).tolist()
            [3.0]
        """
        return to_pyvista(self, {} if fields is None else fields)

    def __repr__(self) -> str:
        topology, counts = self._topology, Counter[str]()
        for block in topology.blocks:
            counts[block.type.name if block.type else f"{block.spelling!r} (unknown)"] += len(
                block.connectivity
            )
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

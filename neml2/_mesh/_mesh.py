"""The mesh that users see."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from .._core import (
    PRODUCT,
    SAME,
    as_array,
    axis_labels,
    labels_without,
    moved,
    named_after,
    on_scale_of,
    relabelled,
    with_name,
    with_unit,
    wrong_types,
)
from .._units import same_unit, unit_attrs
from ..axes import AxisError, Labels
from ..types import Scalar, Value, Vec
from . import _means, _transfer
from ._conversion import MeshConversion
from ._cylindrical import cylindrical
from ._geometry import is_plane
from ._inputs import (
    as_blocks,
    as_node_sets,
    as_point,
    as_points,
    as_position,
    elements_of,
    nodes_of,
    refuse_repeated_ids,
    with_rule,
)
from ._lengths import MeshUnits
from ._links import MeshOfFields
from ._matching import axis_of, field_operation, linked, mesh_operation, positions_in
from ._probe import probe, refuse_shared_axes
from ._reference import ELEMENT_TYPES
from ._rows import FieldRows
from ._topology import AXES, OWN_NODES, Topology

if TYPE_CHECKING:
    from .._fields import Fields

F = TypeVar("F", bound="Value | Fields")


class Mesh(MeshUnits, MeshOfFields, MeshConversion):
    """Nodes and the elements between them, with which fields have true means, gradients and pictures.

    A field is a value of any type with the axis `element` or `node`. Its entries are found by their labels,
    which are the ids, so it may be a selection. One on the elements may also have the axis `qp`, of their
    integration points. Its other axes stay. Results are in double precision. An operation on `Fields` acts
    on each.

    Args:
        position: a row of 1, 2 or 3 coordinates for each node, or a `Vec` on the axis `node`, whose labels
            are the nodes' ids. Otherwise those count from 1.
        elements: the blocks, as `{"hex8": connectivity}`, or by name or id, as
            `{"steel": ("hex8", connectivity)}`. A row of a connectivity holds the positions of an element's
            nodes, from 0, in VTK's order.
        element_ids: one for each element, block after block. By default they count from 1.
        node_sets: by name or id, the positions of each set's nodes.

    Examples:
        >>> Mesh([[0, 0], [2, 0], [2, 1], [0, 3]], {"tri3": [[0, 1, 2], [0, 2, 3]]})
        Mesh[node=4, element=2] in 2-D
          blocks  1 'tri3'
          types   2 tri3
    """

    _FIELDS: ClassVar[type[Fields]]  # set by its own package, which lies above this one

    def __init__(
        self,
        position: Vec | ArrayLike,
        elements: Mapping[Any, Any],
        *,
        element_ids: ArrayLike | None = None,
        node_sets: Mapping[Any, ArrayLike] | None = None,
    ) -> None:
        position, dimension = as_position(position)
        blocks = as_blocks(elements, dimension)
        nodes, count = position.sizes["node"], sum([len(block.connectivity) for block in blocks])
        topology = Topology(
            dimension,
            Labels(position.coords["node"] if "node" in position._labelled else np.arange(1, nodes + 1)),
            axis_labels("element", np.arange(1, count + 1) if element_ids is None else element_ids),
            blocks,
            as_node_sets(node_sets or {}),
        )
        for axis in AXES:
            refuse_repeated_ids(axis, topology.ids(axis))
        self.__setstate__((topology, moved(position, position._data.clone()), None, None))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mesh):
            return NotImplemented
        ours, theirs = self._position, other._position
        return self is other or (
            (self._axis, ours.dims, self._topology) == (other._axis, theirs.dims, other._topology)
            and same_unit(ours.units or theirs.units, theirs.units or ours.units)
            and ours._labelled.keys() == theirs._labelled.keys()
            and all([labels.equals(theirs._labels[name]) for name, labels in ours._labelled.items()])
            and np.array_equal(ours.to_numpy(), theirs.to_numpy(), equal_nan=True)
        )

    def __hash__(self) -> int:
        return hash(self._position.shape)

    @property
    def position(self) -> Vec:
        """Where each node is. The coordinates that a mesh in 1 or 2 dimensions lacks are 0.

        Examples:
            >>> Mesh([[0], [2]], {"bar2": [[0, 1]]}).position.sel(node=2).data.tolist()
            [2.0, 0.0, 0.0]
        """
        return linked(self, self._position)

    @property
    @mesh_operation
    def volume(self) -> Scalar:
        """Each element's length, area or volume, and 0 for a point.

        Examples:
            >>> Mesh([[0, 0], [3, 4]], {"bar2": [[0, 1]]}).volume.item()
            5.0
        """
        topology, position = self._topology, self._position
        _transfer.warn_of_unknown(topology, None, "are NaN")
        measures = self._measures().clone()
        for block, (start, stop) in zip(topology.blocks, itertools.pairwise(topology.starts), strict=True):
            if block.type == ELEMENT_TYPES["point1"]:
                measures[..., start:stop] = 0
        layout = position._layout.with_base(()).renamed([*self._states, "element"])
        labels = {**labels_without(position, ["node"]), "element": topology.element_ids}
        volume: Scalar = PRODUCT.result([position], measures, layout, labels, Scalar)
        return with_name(self._in_unit_of_volume(volume), "volume")

    @property
    def centroid(self) -> Vec:
        """Each element's mean position.

        Examples:
            >>> Mesh([[0, 0], [3, 0], [0, 6]], {"tri3": [[0, 1, 2]]}).centroid.to_numpy()
            array([[1., 2., 0.]])
        """
        return with_name(self.to_elements(self._position), "centroid")

    @property
    def connectivity(self) -> Scalar:
        """The ids of each element's nodes, in VTK's order. One with fewer than the others repeats them.

        Examples:
            >>> mesh = Mesh([[0], [1], [3]], {"bar2": [[0, 1], [1, 2]]})
            >>> mesh.connectivity.dims, mesh.connectivity.sel(element=2).to_numpy()
            (('element', 'local_node'), array([2, 3]))
        """
        topology, places = self._topology, np.arange(self._topology.most_nodes)
        rows = [
            x.connectivity[:, places % max(x.connectivity.shape[1], 1)]
            for x in topology.blocks
            if x.connectivity.size
        ]
        ids = Scalar(
            topology.node_ids.values[np.concatenate(rows) if rows else np.zeros((0, 0), int)],
            1,
            dims=("element", OWN_NODES),
        )
        labels = {"element": topology.element_ids, OWN_NODES: Labels(places + 1)}
        return linked(self, with_name(relabelled(ids, labels), "node"))

    def with_quadrature(
        self,
        points: int | ArrayLike,
        *blocks: str | int,
        order: Literal["xyz", "zyx", "nodes"] | None = None,
        weights: ArrayLike | None = None,
    ) -> Mesh:
        """The mesh that knows where the entries of the axis `qp` lie in the elements of some blocks, or all.

        Args:
            points: their number in Gauss's rule, or a row of local coordinates for each. Those run from −1
                to 1, or from 0 to 1 within a triangle or a tetrahedron.
            blocks: their names or ids.
            order: for a number, "xyz" if the first local coordinate runs fastest, as in Abaqus and CalculiX;
                "zyx" if the last does; "nodes" if each point lies nearest to the node of its number.
            weights: for coordinates. By default they are those of the polynomial through the points.

        Examples:
            >>> from neml2.types import Scalar
            >>> mesh = Mesh([[0], [2]], {"bar2": [[0, 1]]}).with_quadrature([[-0.5], [0.5]])
            >>> mesh.to_nodes(Scalar([[1, 2]], dims=("element", "qp"))).to_numpy().round(9)
            array([0.5, 2.5])
        """
        topology = with_rule(self._topology, blocks, points, order, weights)
        return Mesh._of(topology, self._position, self._axis, self._undeformed)

    @mesh_operation
    def displaced(self, u: Vec) -> Mesh:
        """The mesh with every node moved by `u`, at each time, or on any other axis, that `u` has.

        Examples:
            >>> from neml2.types import Scalar
            >>> mesh = Mesh([[0], [2]], {"bar2": [[0, 1]]})
            >>> u = Scalar([0, 0.5], dims="time") * mesh.position
            >>> mesh.displaced(u).volume.sum("element").to_numpy()
            array([2., 3.])
        """
        if not isinstance(u, Vec):
            raise TypeError(f"{wrong_types('displaced', ['a Vec'], [u])} Vec.from_components makes one.")
        topology, mesh = self._topology, self._at_states_of(u)
        if "element" in u.dims:
            axis_of("displaced", u, "node")
        if "node" in u.dims and (rows := positions_in(self, u, "node", "the displacement")) is not None:
            if not np.array_equal(np.sort(rows), np.arange(len(topology.node_ids))):
                raise AxisError("u must have each node of the mesh once. Give the whole displacement.")
            u = u.isel(node=np.argsort(rows))
        u = on_scale_of(self._position._attrs, u, "the nodes' positions and u")
        u = with_unit(u, self._position._unit)
        # In single precision, a small displacement would be lost in the sum.
        position, _ = as_position(mesh._position.to(torch.float64) + u)
        position = SAME.result([self._position], position._data, position._layout, position._labels, also=[u])
        undeformed = self._undeformed
        if undeformed is None and not self._states:
            undeformed = self._position._data
        result = Mesh._of(topology, position, self._axis, undeformed)
        return result if self._axis == "other" else result.axisymmetric(self._axis)

    def axisymmetric(self, axis: Literal["x", "y"] | None) -> Mesh:
        """The body that a mesh in the plane z = 0 sweeps out about an axis, so that it is weighted by 2πr.

        `None` gives the plane mesh back.

        Examples:
            >>> square = Mesh([[0, 0], [1, 0], [1, 1], [0, 1]], {"quad4": [[0, 1, 2, 3]]})
            >>> round(square.axisymmetric("y").volume.item(), 6)
            3.141593
        """
        if axis not in ("x", "y", None):
            raise ValueError(f"axisymmetric: the axis of revolution is 'x' or 'y', not {axis!r}.")
        if axis is not None and not is_plane(self._position._data):
            raise ValueError("an axisymmetric mesh lies in the plane z = 0, and its displacement has no z.")
        return Mesh._of(self._topology, self._position, axis, self._undeformed)

    def elements(self, *blocks: str | int, dimension: int | None = None) -> NDArray[Any]:
        """The ids of the elements in some blocks, or in all, as labels for `sel`.

        Args:
            blocks: their names or ids.
            dimension: keeps only solids (3), surfaces (2), bars (1) or points (0).

        Examples:
            >>> mesh = Mesh([[0], [1], [3]], {"soft": ("bar2", [[0, 1]]), "hard": ("bar2", [[1, 2]])})
            >>> mesh.volume.sel(element=mesh.elements("hard")).item()
            2.0
        """
        return self._topology.element_ids.values[elements_of(self._topology, blocks, dimension)]

    def nodes(self, *sets: str | int, kind: Literal["node", "side"] | None = None) -> NDArray[Any]:
        """The ids of the nodes in some node sets or side sets, or of all nodes, as labels for `sel`.

        Args:
            sets: their names or ids.
            kind: which is meant, where a node set and a side set with other nodes share a name or an id.

        Examples:
            >>> Mesh([[0], [1], [3]], {"bar2": [[0, 1], [1, 2]]}, node_sets={"ends": [0, 2]}).nodes("ends")
            array([1, 3])
        """
        return self._topology.node_ids.values[nodes_of(self._topology, sets, kind)]

    @field_operation
    def mean(self, x: F, *, skipna: bool = False) -> F:
        """The mean of a field, by volume, over its elements, or over those of which it has every node.

        `skipna` passes over the elements in which it is NaN.

        Examples:
            >>> from neml2.types import Scalar
            >>> mesh = Mesh([[0], [1], [4]], {"bar2": [[0, 1], [1, 2]]})
            >>> mesh.mean(Scalar([100, 200], dims="element")).item()
            175.0
        """
        return _means.mean(FieldRows[Any]("mean", self, x), skipna)

    @field_operation
    def integrate(self, x: F, *, skipna: bool = False) -> F:
        """The integral of a field, over the same elements as its `mean`.

        Examples:
            >>> mesh = Mesh([[0], [1], [4]], {"bar2": [[0, 1], [1, 2]]})
            >>> mesh.integrate(mesh.position.component("x")).item()
            8.0
        """
        table = FieldRows[Any]("integrate", self, x)
        return named_after("integrate", [table.value], _means.integral(table, skipna))

    @field_operation
    def to_nodes(self, x: F, *, average: bool = True) -> F:
        """At each node of a field's elements, the mean by volume of what those around it have there.

        A field on `qp` is first extrapolated from the points. With `average=False` each element keeps its
        own values, on the axes `element` and `local_node`.

        Examples:
            >>> from neml2.types import Scalar
            >>> mesh = Mesh([[0], [1], [4]], {"bar2": [[0, 1], [1, 2]]})
            >>> mesh.to_nodes(Scalar([100, 200], dims="element")).to_numpy()
            array([100., 175., 200.])
        """
        return _transfer.to_nodes(FieldRows[Any]("to_nodes", self, x), average)

    @field_operation
    def to_elements(self, x: F) -> F:
        """The mean over each element of a field on `qp`, or on the nodes if it has all of the element's.

        Examples:
            >>> from neml2.types import Scalar
            >>> mesh = Mesh([[0], [1], [4]], {"bar2": [[0, 1], [1, 2]]})
            >>> mesh.to_elements(Scalar([0, 10, 20], dims="node")).to_numpy()
            array([ 5., 15.])
        """
        return _transfer.to_elements(FieldRows[Any]("to_elements", self, x))

    @field_operation
    def to_qp(self, x: F) -> F:
        """A field at the integration points. `mesh.to_qp(mesh.position)` is where they lie.

        Examples:
            >>> mesh = Mesh([[-1], [1]], {"bar2": [[0, 1]]}).with_quadrature(2, order="xyz")
            >>> mesh.to_qp(mesh.position).component("x").to_numpy().round(3)
            array([[-0.577,  0.577]])
        """
        return _transfer.to_points(FieldRows[Any]("to_qp", self, x))

    @field_operation
    def gradient(
        self, u: Value | Fields, at: Literal["element", "qp", "node"] = "element", *, average: bool = True
    ) -> Any:
        """∂uᵢ/∂xⱼ of a nodal field: its mean over each element, at the points, or as `to_nodes` has it.

        A `Scalar` gives a `Vec`, a `Vec` an `R2`, and any other type a `Tensor` with a last axis `vec_in`.
        In a shell or a bar it is the gradient along the element. On an axisymmetric mesh z is the hoop
        direction, so that the `zz` of a displacement is uᵣ/r.

        Examples:
            >>> from neml2.types import Scalar
            >>> mesh = Mesh([[0, 0], [2, 0], [0, 1]], {"tri3": [[0, 1, 2]]})
            >>> mesh.gradient(Scalar([0, 6, 5], dims="node")).to_numpy()
            array([[3., 5., 0.]])
        """
        table = FieldRows[Any]("gradient", self, u)
        return named_after("gradient", [table.value], _transfer.gradient(table, at, average))

    @field_operation
    def probe(
        self,
        x: F,
        points: Vec | ArrayLike,
        *,
        fill_value: Any = None,
        tolerance: float | Scalar | None = None,
    ) -> F:
        """A field at some points: from the nodes, from the integration points, or that of the element.

        Args:
            x: the field.
            points: one point, rows of them, which give the axis `point`, or a `Vec` with any axes.
            fill_value: what stands for the field outside its elements. By default a point there raises.
            tolerance: the distance within which a point outside takes the value at the nearest point of
                the mesh. By default a hundredth of the element's size.

        Examples:
            >>> from neml2.types import Scalar
            >>> mesh = Mesh([[0, 0], [2, 0], [0, 1]], {"tri3": [[0, 1, 2]]})
            >>> mesh.probe(Scalar([0, 6, 5], dims="node"), [[1, 0], [5, 5]], fill_value=-1).to_numpy()
            array([ 3., -1.])
        """
        at = as_points(self._on_scale(points))
        if at.dims != getattr(points, "dims", None):
            refuse_shared_axes(x, at)
        return probe(FieldRows[Any]("probe", self, x, others=[at]), fill_value, self._as_distance(tolerance))

    @field_operation
    def line(
        self,
        x: F,
        start: Vec | ArrayLike,
        end: Vec | ArrayLike,
        n: int = 100,
        *,
        fill_value: Any = None,
        tolerance: float | Scalar | None = None,
    ) -> F:
        """`probe` at `n` evenly spaced points from `start` to `end`, on the axis `distance`.

        Examples:
            >>> from neml2.types import Scalar
            >>> mesh = Mesh([[0, 0], [2, 0], [0, 1]], {"tri3": [[0, 1, 2]]})
            >>> profile = mesh.line(Scalar([0, 6, 5], dims="node"), (0, 0), (2, 0), n=3)
            >>> profile.coords["distance"], profile.to_numpy().round(9)
            (array([0., 1., 2.]), array([0., 3., 6.]))
        """
        if not isinstance(n, int | np.integer) or n < 2:
            raise ValueError(f"line: n is the number of points, which is at least 2, not {n!r}.")
        first = as_point(self._on_scale(start), "start").double()
        last = as_point(self._on_scale(end), "end").to(first)
        fractions = np.linspace(0, 1, n)
        units = unit_attrs(self._position._unit)
        distance = np.linspace(0, np.linalg.norm(as_array(last - first)), n), units
        points = torch.lerp(first, last, first.new_tensor(fractions)[:, None])
        refuse_shared_axes(x, at := Vec(points, dims="distance", coords={"distance": distance}))
        return self.probe(x, at, fill_value=fill_value, tolerance=tolerance)

    @field_operation
    def cylindrical(
        self,
        x: Value | Fields,
        axis: str | Vec | ArrayLike | None = None,
        origin: Vec | ArrayLike = (0, 0, 0),
    ) -> Fields:
        """A field's components in a cylindrical frame, at its nodes, points or elements' centroids.

        They are `r`, `t` and `z` for a `Vec`, `rr`, `tt`, `zz`, `tz`, `rz` and `rt` for an `SR2`, all nine
        for an `R2`, and `zt`, `rz` and `tr` for a `WR2`.

        Args:
            x: the field.
            axis: "x", "y", "z" or a direction. By default z, or the axis of an axisymmetric mesh.
            origin: a point on the axis.

        Examples:
            >>> mesh = Mesh([[3, 4], [0, 2]], {"bar2": [[0, 1]]})
            >>> mesh.cylindrical(mesh.position)["r"].to_numpy()
            array([5., 2.])
        """
        origin = self._on_scale(origin)
        own = self._axis if self._axis in ("x", "y") else "z"
        components = cylindrical(self, x, own if axis is None else axis, origin)
        return self._FIELDS(components, mesh=self)

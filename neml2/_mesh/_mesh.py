"""The public class `Mesh`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from .._core import SAME, moved, on_scale_of, relabelled, with_name, with_unit, wrong_types
from .._units import same_unit
from ..axes import AxisError, Labels
from ..types import Scalar, Value, Vec
from . import _means, _transfer
from ._conversion import MeshConversion
from ._cylindrical import cylindrical
from ._geometry import is_plane
from ._inputs import as_point, as_points, as_position, as_topology, elements_of, nodes_of, with_rule
from ._lengths import MeshUnits
from ._links import MeshOfFields
from ._matching import axis_of, field_operation, linked, mesh_operation, positions_in
from ._probe import line_points, probe, refuse_shared_axes
from ._rows import FieldRows
from ._topology import OWN_NODES

if TYPE_CHECKING:
    from .._fields import Fields

F = TypeVar("F", bound="Value | Fields")


class Mesh(MeshUnits, MeshOfFields, MeshConversion):
    """A finite element mesh, which gives fields their means by volume, integrals, gradients and pictures.

    A field is a value of any type that has the axis `element` or `node`. The labels of that axis are ids, so
    a field may cover only part of the mesh. A field on the elements may also have the axis `qp`, for their
    integration points. The methods keep all other axes, such as `time`, and compute in double precision.
    Given `Fields`, they act on each field.

    Args:
        position: a row of 1, 2 or 3 coordinates for each node, or a `Vec` on the axis `node`. The labels of
            that axis become the node ids, which otherwise count from 1.
        elements: the blocks, as `{"hex8": connectivity}`, or by name or id, as
            `{"steel": ("hex8", connectivity)}`. Each row of a connectivity lists one element's nodes in
            VTK's order, as indices into `position` that count from 0.
        element_ids: the id of each element, block after block. By default they count from 1.
        node_sets: a mapping from each set's name or id to the indices of its nodes.

    Examples:
        >>> Mesh([[0, 0], [2, 0], [2, 1], [0, 3]], {"tri3": [[0, 1, 2], [0, 2, 3]]})
        Mesh[node=4, element=2] in 2-D
          blocks  1 'tri3'
          types   2 tri3
    """

    _FIELDS: ClassVar[type[Fields]]  # set by the package `_fields`, which lies above this one

    def __init__(
        self,
        position: Vec | ArrayLike,
        elements: Mapping[Any, Any],
        *,
        element_ids: ArrayLike | None = None,
        node_sets: Mapping[Any, ArrayLike] | None = None,
    ) -> None:
        position, dimension = as_position(position)
        topology = as_topology(position, dimension, elements, element_ids, node_sets or {})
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
        """The coordinates of each node. In a 1-D or 2-D mesh, the missing coordinates are 0.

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
        return with_name(_means.element_volumes(self), "volume")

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
        """The node ids of each element, in VTK's order. An element with fewer nodes than others repeats them.

        Examples:
            >>> mesh = Mesh([[0], [1], [3]], {"bar2": [[0, 1], [1, 2]]})
            >>> mesh.connectivity.dims, mesh.connectivity.sel(element=2).to_numpy()
            (('element', 'local_node'), array([2, 3]))
        """
        topology, places = self._topology, np.arange(self._topology.most_nodes)
        tables = [block.connectivity for block in topology.blocks if block.connectivity.size]
        rows = np.concatenate([x[:, places % x.shape[1]] for x in tables] or [np.zeros((0, 0), int)])
        ids = Scalar(topology.node_ids.values[rows], 1, dims=("element", OWN_NODES))
        labels = {"element": topology.element_ids, OWN_NODES: Labels(places + 1)}
        return linked(self, with_name(relabelled(ids, labels), "node"))

    def with_quadrature(
        self,
        points: int | ArrayLike,
        *blocks: str | int,
        order: Literal["xyz", "zyx", "nodes"] | None = None,
        weights: ArrayLike | None = None,
    ) -> Mesh:
        """The mesh with its integration points defined, which fields with the axis `qp` need.

        Args:
            points: the number of points in a Gauss rule, or a row of local coordinates for each point. Local
                coordinates run from −1 to 1, or from 0 to 1 in a triangle or a tetrahedron.
            blocks: the names or ids of the blocks that have these points. By default, all blocks.
            order: the numbering of a Gauss rule: "xyz" if the first local coordinate runs fastest, as in
                Abaqus and CalculiX; "zyx" if the last does; "nodes" if point i is the one nearest to node i.
            weights: a weight for each row of coordinates. By default, the weights that integrate the
                polynomial through the points exactly.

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
        """The mesh with its nodes moved by the displacement `u`.

        If `u` has other axes than `node`, such as `time`, the new mesh has a shape for each of their entries.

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
        """Treat a mesh in the plane z = 0 as a body of revolution, so that integrals are weighted by 2πr.

        `axis` is the axis of revolution, "x" or "y". `None` gives the plane mesh back.

        Examples:
            >>> square = Mesh([[0, 0], [1, 0], [1, 1], [0, 1]], {"quad4": [[0, 1, 2, 3]]})
            >>> round(square.axisymmetric("y").volume.item(), 6)
            3.141593
        """
        if axis not in ("x", "y", None):
            raise ValueError(f"axisymmetric: the axis of revolution is 'x' or 'y', not {axis!r}.")
        if axis is not None and not is_plane(self._position._data):
            raise ValueError("an axisymmetric mesh must lie in the plane z = 0, even after a displacement.")
        return Mesh._of(self._topology, self._position, axis, self._undeformed)

    def elements(self, *blocks: str | int, dimension: int | None = None) -> NDArray[Any]:
        """The ids of the elements in some blocks, or in all, as labels for `sel`.

        Args:
            blocks: the names or ids of the blocks.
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
            sets: the names or ids of the sets.
            kind: "node" or "side". It is needed only if a node set and a different side set have the
                same name or id.

        Examples:
            >>> Mesh([[0], [1], [3]], {"bar2": [[0, 1], [1, 2]]}, node_sets={"ends": [0, 2]}).nodes("ends")
            array([1, 3])
        """
        return self._topology.node_ids.values[nodes_of(self._topology, sets, kind)]

    @field_operation
    def mean(self, x: F, *, skipna: bool = False) -> F:
        """The mean of the field `x` over the elements that it covers, weighted by volume.

        A nodal field covers an element if it has all its nodes. `skipna` leaves out the entries that are NaN.

        Examples:
            >>> from neml2.types import Scalar
            >>> mesh = Mesh([[0], [1], [4]], {"bar2": [[0, 1], [1, 2]]})
            >>> mesh.mean(Scalar([100, 200], dims="element")).item()
            175.0
        """
        return _means.mean(FieldRows[Any]("mean", self, x), skipna)

    @field_operation
    def integrate(self, x: F, *, skipna: bool = False) -> F:
        """The integral of the field `x` over the elements that it covers. `skipna` is as in `mean`.

        Examples:
            >>> mesh = Mesh([[0], [1], [4]], {"bar2": [[0, 1], [1, 2]]})
            >>> mesh.integrate(mesh.position.component("x")).item()
            8.0
        """
        return _means.integral(FieldRows[Any]("integrate", self, x), skipna)

    @field_operation
    def to_nodes(self, x: F, *, average: bool = True) -> F:
        """Transfer the field `x` to the nodes. Each node gets the mean by volume of the elements around it.

        A field on `qp` is first extrapolated to each element's nodes. With `average=False`, each element
        keeps its own nodal values, on the axes `element` and `local_node`.

        Examples:
            >>> from neml2.types import Scalar
            >>> mesh = Mesh([[0], [1], [4]], {"bar2": [[0, 1], [1, 2]]})
            >>> mesh.to_nodes(Scalar([100, 200], dims="element")).to_numpy()
            array([100., 175., 200.])
        """
        return _transfer.to_nodes(FieldRows[Any]("to_nodes", self, x), average)

    @field_operation
    def to_elements(self, x: F) -> F:
        """The mean of the field `x` over each element that it covers. `x` is on the nodes or on `qp`.

        Examples:
            >>> from neml2.types import Scalar
            >>> mesh = Mesh([[0], [1], [4]], {"bar2": [[0, 1], [1, 2]]})
            >>> mesh.to_elements(Scalar([0, 10, 20], dims="node")).to_numpy()
            array([ 5., 15.])
        """
        return _transfer.to_elements(FieldRows[Any]("to_elements", self, x))

    @field_operation
    def to_qp(self, x: F) -> F:
        """Evaluate the field `x` at the integration points. Their positions are `to_qp(mesh.position)`.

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
        """The gradient ∂uᵢ/∂xⱼ of a nodal field.

        A `Scalar` gives a `Vec`, a `Vec` an `R2`, and any other type a `Tensor` with a last axis `vec_in`.
        In a shell or a bar it is the gradient along the element. On an axisymmetric mesh z is the hoop
        direction, so the `zz` component for a displacement is uᵣ/r.

        Args:
            u: the field, on the nodes.
            at: "element" for the mean over each element, "qp" for the integration points, or "node".
            average: with `at="node"`, whether to average over the elements at each node, as in `to_nodes`.

        Examples:
            >>> from neml2.types import Scalar
            >>> mesh = Mesh([[0, 0], [2, 0], [0, 1]], {"tri3": [[0, 1, 2]]})
            >>> mesh.gradient(Scalar([0, 6, 5], dims="node")).to_numpy()
            array([[3., 5., 0.]])
        """
        return _transfer.gradient(FieldRows[Any]("gradient", self, u), at, average)

    @field_operation
    def probe(
        self,
        x: F,
        points: Vec | ArrayLike,
        *,
        fill_value: Any = None,
        tolerance: float | Scalar | None = None,
    ) -> F:
        """Interpolate a field at arbitrary points. A field with one value per element gives that value.

        Args:
            x: the field.
            points: one point; rows of points, which give the axis `point`; or a `Vec` with any axes.
            fill_value: the result at a point outside the field's elements. By default such a point raises.
            tolerance: how far outside a point may lie and still get the value at the nearest point of the
                mesh. By default, a hundredth of the element's size.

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
        """Probe the field `x` at `n` evenly spaced points from `start` to `end`, on the axis `distance`.

        `fill_value` and `tolerance` are those of `probe`.

        Examples:
            >>> from neml2.types import Scalar
            >>> mesh = Mesh([[0, 0], [2, 0], [0, 1]], {"tri3": [[0, 1, 2]]})
            >>> profile = mesh.line(Scalar([0, 6, 5], dims="node"), (0, 0), (2, 0), n=3)
            >>> profile.coords["distance"], profile.to_numpy().round(9)
            (array([0., 1., 2.]), array([0., 3., 6.]))
        """
        first, last = as_point(self._on_scale(start), "start"), as_point(self._on_scale(end), "end")
        refuse_shared_axes(x, at := line_points(first, last, n, self._position._unit))
        return self.probe(x, at, fill_value=fill_value, tolerance=tolerance)

    @field_operation
    def cylindrical(
        self,
        x: Value | Fields,
        axis: str | Vec | ArrayLike | None = None,
        origin: Vec | ArrayLike = (0, 0, 0),
    ) -> Fields:
        """The components of a field in a cylindrical frame, at its nodes, integration points or centroids.

        It returns the `Fields` `r`, `t` and `z` for a `Vec`; `rr`, `tt`, `zz`, `tz`, `rz` and `rt` for an
        `SR2`; all nine for an `R2`; and `zt`, `rz` and `tr` for a `WR2`.

        Args:
            x: the field.
            axis: "x", "y", "z" or a direction. By default z, or the axis of an axisymmetric mesh.
            origin: a point on the axis.

        Examples:
            >>> mesh = Mesh([[3, 4], [0, 2]], {"bar2": [[0, 1]]})
            >>> mesh.cylindrical(mesh.position)["r"].to_numpy()
            array([5., 2.])
        """
        own = self._axis if self._axis in ("x", "y") else "z"
        components = cylindrical(self, x, own if axis is None else axis, self._on_scale(origin))
        return self._FIELDS(components, mesh=self)

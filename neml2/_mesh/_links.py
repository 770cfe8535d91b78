"""What the axes `element` and `node` of a value ask of the mesh that they know."""

import contextlib
import copy
from typing import Any, Self

import numpy as np
import torch

from .._compat import read_numbers
from .._core import Core, relabelled, with_name, wrap
from ..axes import Labels, layout_of, with_coordinates
from ..types import Scalar, Vec
from ._geometry import Geometry
from ._matching import is_same_body, linked, positions_in
from ._means import volumes
from ._rows import V
from ._topology import AXES

_EVEN = 1e-4  # sizes that differ by less are equal, as those of a grid are with nodes in single precision


class MeshOfFields(Geometry):
    """A mesh as its fields see it. Its own labels do not know it, so that nothing refers to itself."""

    def _fitted(self, name: str, value: V) -> V:
        """A field on this mesh, with its ids on an axis that has none. One from another mesh raises."""
        for axis in [axis for axis in AXES if axis in value.dims]:
            if positions_in(self, value, axis, f"field {name!r}") is None and axis not in value._labelled:
                value = relabelled(value, with_coordinates(value._labels, {axis: self._topology.ids(axis)}))
        return linked(self, value)

    def _is_same_body(self, other: Geometry) -> bool:
        return is_same_body(self, other)

    def _of_joined(self, position: Vec) -> Self:
        """The mesh of joined parts. It is none of theirs, whose shapes may each be another body."""
        return self._of(copy.copy(self._topology), position, self._axis, self._undeformed)

    def _linked(self, value: V) -> V:
        return linked(self, value)

    def _is_even(self, ids: Labels) -> bool:
        """Whether these elements are known to be of one size, in each state."""
        with contextlib.suppress(ValueError):
            self._measures()  # which are then remembered for every selection
        try:
            value = wrap(
                Scalar, torch.zeros(()).expand(len(ids)), layout_of([("element", "batch")]), {"element": ids}
            )
            sizes = read_numbers(volumes(self, value)._data)
        except ValueError:
            return False
        return bool((np.ptp(sizes, axis=-1) <= _EVEN * sizes.max(-1)).all())

    def _volumes_of(self, value: Core) -> Scalar:
        """The sizes of a field's elements, or of their integration points, in the states that it has."""
        return with_name(volumes(self, value), "volume")

    def _has_rows_of(self, other: Geometry) -> bool:
        """Whether two meshes differ in nothing but the positions of their nodes."""
        return self._axis == other._axis and self._topology == other._topology

    def _position_along(self, name: str, part: Any) -> Vec:
        """The positions for one of the parts that are joined along an axis, with its labels there."""
        position = self._at_states_of(part)._position
        position = position.drop_vars(position._scalars)
        if name in part.sizes:
            axis = part._labelled.get(name)
            labels = part.sizes[name] if axis is None else (axis.values, axis.attrs)
            return position if name in position.dims else position.expand_dims({name: labels})
        entry = part._scalars.get(name)
        return position if entry is None else position.expand_dims({name: (entry.values, entry.attrs)})

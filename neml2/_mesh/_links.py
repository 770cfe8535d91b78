"""The methods that a field calls on its mesh, which it finds through the labels of `element` or `node`."""

import contextlib
import copy
from typing import Any, Self

import numpy as np
import torch

from .._compat import read_numbers
from .._core import Core, relabelled, with_name
from ..axes import Labels, with_coordinates
from ..types import Scalar, Vec
from ._geometry import Geometry
from ._matching import is_same_body, linked, positions_in
from ._means import volumes
from ._rows import V
from ._topology import AXES

_EVEN = 1e-4  # sizes within this ratio count as equal, which allows for grids stored in single precision


class MeshOfFields(Geometry):
    """The mesh's own labels carry no link to it, so that there is no reference cycle."""

    _is_same_body, _linked = is_same_body, linked

    def _fitted(self, name: str, value: V) -> V:
        """Link a field to this mesh, and label an unlabelled axis. Raises if it is from another mesh."""
        for axis in [axis for axis in AXES if axis in value.dims]:
            if positions_in(self, value, axis, f"field {name!r}") is None and axis not in value._labelled:
                value = relabelled(value, with_coordinates(value._labels, {axis: self._topology.ids(axis)}))
        return linked(self, value)

    def _of_joined(self, position: Vec) -> Self:
        """The mesh of a `concat`. Its topology is a copy, so it is not taken for the body of any one part."""
        return self._of(copy.copy(self._topology), position, self._axis, self._undeformed)

    def _is_even(self, ids: Labels) -> bool:
        """Whether these elements are known to have equal sizes, in each state."""
        with contextlib.suppress(ValueError):
            self._measures()  # caches all sizes, for later selections too
        value = relabelled(Scalar(torch.zeros(()).expand(len(ids)), dims="element"), {"element": ids})
        try:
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
        """The node positions for one part of a `concat` along `name`, with that part's labels on the axis."""
        position = self._at_states_of(part)._position
        position = position.drop_vars(position._scalars)
        if name in part.sizes:
            axis = part._labelled.get(name)
            labels = part.sizes[name] if axis is None else (axis.values, axis.attrs)
            return position if name in position.dims else position.expand_dims({name: labels})
        entry = part._scalars.get(name)
        return position if entry is None else position.expand_dims({name: (entry.values, entry.attrs)})

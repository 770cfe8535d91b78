"""A mesh's unit of length."""

from collections.abc import Mapping
from typing import Any, Self

from .._core import Core, on_scale_of, unit_product, with_unit
from .._units import LOST, conversion
from ._geometry import Geometry


class MeshUnits(Geometry):
    """The unit of a mesh is that of its `position`."""

    def to_units(self, units: str | Mapping[str, str] | None = None, /, **of_coordinates: str) -> Self:
        """The mesh with its positions, or the labels of its times, converted to other units.

        Args:
            units: the new unit of length, or a mapping from coordinates such as "time" to their new units.
            of_coordinates: the same mapping as keywords, such as `time="h"`.

        Examples:
            >>> from neml2 import Mesh
            >>> mesh = Mesh([[0], [2]], {"bar2": [[0, 1]]}).quantify("m")
            >>> mesh.to_units("mm").volume.item()
            2000.0
        """
        position, undeformed = self._position.to_units(units, **of_coordinates), self._undeformed
        if undeformed is not None and position.units != self._position.units:
            undeformed = conversion(self._position.units, position.units).of(undeformed)
        return self._of(self._topology, position, self._axis, undeformed)

    def quantify(self, units: str | Mapping[str, str] | None = None, /, **of_coordinates: str) -> Self:
        """The mesh with a unit of length, from which volumes, integrals and gradients get their units.

        This states the unit, and converts no number. The arguments are those of `to_units`.

        Examples:
            >>> from neml2 import Mesh
            >>> Mesh([[0, 0], [2, 0], [0, 1]], {"tri3": [[0, 1, 2]]}).quantify("mm").volume.units
            'mm^2'
        """
        return self._with_states(self._position.quantify(units, **of_coordinates))

    def dequantify(self) -> Self:
        """The mesh without its unit.

        Examples:
            >>> from neml2 import Mesh
            >>> Mesh([[0], [2]], {"bar2": [[0, 1]]}).quantify("m").dequantify().position.units is None
            True
        """
        return self._with_states(self._position.dequantify())

    def _on_scale(self, points: Any) -> Any:
        """Convert points to the mesh's unit. Plain numbers are taken to be in it already."""
        if not isinstance(points, Core):
            return points
        return on_scale_of(self._position._attrs, points, "the nodes' positions and the points")

    def _as_distance(self, tolerance: Any) -> float | None:
        if tolerance is not None and not (distance := float(self._on_scale(tolerance))) >= 0:
            raise ValueError(f"tolerance is a distance, and must be 0 or more, not {distance:g}.")
        return None if tolerance is None else distance


def length_factor(mesh: Geometry, power: int = 1) -> Core:
    """A value whose unit is a power of the mesh's unit of length, to pass to a `Rule` as an operand."""
    position = mesh._position
    return with_unit(position, unit_product(((position._unit, power),)) if position._unit else None)


def measure_factor(mesh: Geometry, dimension: int) -> Core:
    """The `length_factor` of the elements' sizes. In an axisymmetric mesh they have one more dimension."""
    return length_factor(mesh, dimension + (mesh._axis is not None))


def measure_unit(mesh: Geometry, dimension: int) -> str:
    """The unit of the elements' sizes. `LOST` keeps sizes without a unit from counting as pure numbers."""
    return measure_factor(mesh, dimension)._unit or LOST

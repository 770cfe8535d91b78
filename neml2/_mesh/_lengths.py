"""A mesh's unit of length."""

from collections.abc import Mapping
from typing import Any, Self

from .._core import Core, on_scale_of, unit_product, with_unit
from .._units import LOST, conversion
from ..types import Scalar
from ._geometry import Geometry


class MeshUnits(Geometry):
    """The unit of a mesh is that of its `position`."""

    def to_units(self, units: str | Mapping[str, str] | None = None, /, **of_coordinates: str) -> Self:
        """The mesh with its positions, or the labels of its times, converted. See `Value.to_units`.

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
        """The mesh with a unit of length, which volumes, integrals and gradients then take up.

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
        """Points in the mesh's unit. Bare numbers are in it already."""
        if not isinstance(points, Core):
            return points
        return on_scale_of(self._position._attrs, points, "the nodes' positions and the points")

    def _as_distance(self, tolerance: Any) -> float | None:
        if tolerance is not None and not (distance := float(self._on_scale(tolerance))) >= 0:
            raise ValueError(f"tolerance is a distance, which is 0 or more, and not {distance:g}.")
        return None if tolerance is None else distance

    def _in_unit_of_volume(self, volume: Scalar) -> Scalar:
        """The elements' measures with their unit. Those of several dimensions have no one unit."""
        kinds = [block.type for block in self._topology.blocks if block.type is not None]
        dimensions = {kind.shape.dimension for kind in kinds} - {0}
        return with_unit(volume, measure_unit(self, dimensions.pop()) if len(dimensions) == 1 else LOST)


def length_factor(mesh: Geometry, power: int = 1) -> Core:
    """A stand-in for a power of the mesh's lengths, as an operand of a rule."""
    position = mesh._position
    return with_unit(position, unit_product(((position._unit, power),)) if position._unit else None)


def measure_factor(mesh: Geometry, dimension: int) -> Core:
    """The same for the measure of elements, which a revolution gives one more dimension."""
    return length_factor(mesh, dimension + (mesh._axis is not None))


def measure_unit(mesh: Geometry, dimension: int) -> str:
    """The unit of the elements' sizes. Without one they are still no pure factor."""
    return measure_factor(mesh, dimension)._unit or LOST

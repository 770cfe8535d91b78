"""The verbs of `Fields` that state, drop and convert units."""

from collections.abc import Mapping
from typing import Any, Self

from ..types import Value
from ..types.verbs import by_name
from ._mapping import FieldMapping, naming

POSITIONS = ("position", "position_x", "position_y")  # the fields that repeat the mesh's own


class FieldUnits(FieldMapping):
    """Units by the name of a field or a coordinate. `position` stands for the mesh too."""

    __slots__ = ()

    def to_units(self, units: Mapping[str, str] | None = None, /, **more: str) -> Self:
        """Convert some fields and coordinates. `position` converts the mesh too.

        Examples:
            >>> from neml2 import Fields, Scalar
            >>> run = Fields({"strain": Scalar(0.002, attrs={"units": "1"})})
            >>> run.to_units(strain="%").strain.item()
            0.2
        """
        of_fields, of_coordinates, of_mesh = self._shared_out(by_name(units, more))

        def converted(name: str, value: Value) -> Value:
            own = {key: unit for key, unit in of_coordinates.items() if key in value.coords}
            return value.to_units(of_fields.get(name) or {}, **own) if own or name in of_fields else value

        result = self._each(converted)
        if self.mesh is not None:
            states = {
                name: unit for name, unit in of_coordinates.items() if name in self.mesh.position.coords
            }
            with naming("the mesh"):
                result._link(self.mesh.to_units(of_mesh, **states) if of_mesh or states else self.mesh)
        return result

    def quantify(self, units: Mapping[str, str | None] | None = None, /, **more: str | None) -> Self:
        """State the units of some fields and coordinates. `position` gives the mesh its unit of length.

        Examples:
            >>> from neml2 import Fields, Scalar
            >>> run = Fields({"force": Scalar(6, attrs={"units": "kN"}), "area": Scalar(20)})
            >>> run = run.quantify(area="mm^2")
            >>> (run.force / run.area).to_units("MPa").item()
            300.0
        """
        of_fields, of_coordinates, _ = self._shared_out(by_name(units, more))

        def stated(name: str, value: Any) -> Any:
            own = {key: unit for key, unit in of_coordinates.items() if unit and key in value.coords}
            return value.quantify(of_fields.get(name) or {}, **own) if own or of_fields.get(name) else value

        result = self._each(stated)
        if self.mesh is not None:
            with naming("the mesh"):
                result._link(self.mesh._with_states(stated("position", self.mesh.position)))
        return result

    def dequantify(self) -> Self:
        """Drop the unit of every field, and that of the mesh.

        Examples:
            >>> from neml2 import Fields, Scalar
            >>> (2 * Fields({"force": Scalar(6).quantify("kN")}).dequantify().force).units is None
            True
        """
        result = self._each(lambda _, value: value.dequantify())
        result._link(self.mesh and self.mesh.dequantify())
        return result

    def _shared_out(self, units: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any], str | None]:
        """The units of the fields, of the coordinates and of the mesh."""
        of_mesh = None if self.mesh is None else units.get("position")
        coords = self.coords
        for name in units:
            if name not in coords and not (name == "position" and self.mesh is not None):
                self._field(name, "field or coordinate")
        of_fields = dict.fromkeys(POSITIONS if of_mesh else (), of_mesh) | dict(units)
        return of_fields, {name: unit for name, unit in units.items() if name in coords}, of_mesh

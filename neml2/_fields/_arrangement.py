"""The verbs of `Fields` that add, remove and rename fields and coordinates, or change their units."""

from collections.abc import Callable, Iterable, Mapping
from types import EllipsisType
from typing import Any, Literal, Self

from .._core import as_attrs, coordinate_axis, relabelled, scalar_coordinate, with_auxiliary_axes
from .._kernels.dtypes import is_inexact
from ..axes import AxisError, without_coordinates
from ..types import Value
from ..types.verbs import as_tuple, by_name, one_of
from ._agreement import check_fields
from ._mapping import FieldMapping, naming
from ._moving import mesh_follows

POSITIONS = ("position", "position_x", "position_y")  # the fields that repeat the positions of the mesh


class FieldArrangement(FieldMapping):
    __slots__ = ()

    def assign(self, fields: Mapping[str, Any] | None = None, /, **more: Any) -> Self:
        """Return a copy with fields added or replaced, given in a mapping or as keywords.

        Each is a value, or a function that takes the `Fields` so far and returns a value.

        Examples:
            >>> import neml2
            >>> run = neml2.Fields({"stress": neml2.SR2.fill(100, 0, 0)})
            >>> run.assign(mises=lambda run: neml2.types.von_mises(run.stress)).mises.item()
            100.0
        """
        result = self.copy()
        waiting: dict[str, Value] = {}  # merged in one go, since each merge visits all the fields
        for name, given in by_name(fields, more).items():
            if callable(given):
                check_fields(waiting)
                if len(waiting) > 1 or not all([result._set_alone(*pair) for pair in waiting.items()]):
                    result = result._merged(result, waiting)
                waiting = {}
            waiting[name] = given(result) if callable(given) else given
        return result._merged(result, waiting)

    def map(self, func: Callable[..., Value], /, *args: Any, **kwargs: Any) -> Self:
        """Replace each field by `func(field, *args, **kwargs)`.

        Examples:
            >>> import neml2
            >>> neml2.Fields({"load": neml2.Scalar(-2)}).map(abs).load.item()
            2.0
        """
        return self._each(lambda _, value: func(value, *args, **kwargs))._attach(self.mesh)

    @mesh_follows
    def rename(self, names: Mapping[str, str] | None = None, /, **new_names: str) -> Self:
        """Rename fields, axes or coordinates, given in a mapping or as keywords such as `old="new"`.

        Examples:
            >>> import neml2
            >>> run = neml2.Fields({"s": neml2.Scalar([1, 2], dims="step")}).rename(s="stress", step="time")
            >>> list(run), run.sizes
            (['stress'], {'time': 2})
        """
        new = by_name(names, new_names)
        for old in new.keys() - self._values.keys():
            self._axes_of(old)  # raises if the name is unknown
        for before in (self._values, [*self.sizes, *self._auxiliary]):
            after: dict[str, str] = {}
            for old in before:
                if (other := after.setdefault(new.get(old, old), old)) != old:
                    raise AxisError(
                        f"{other!r} and {old!r} would both be called {new.get(old, old)!r}. "
                        "Choose another name, or drop one first."
                    )
        values = {
            new.get(name, name): x.rename(
                {old: new[old] for old in (*x.dims, *x._auxiliary, *x._scalars) if old and old in new}
            )
            for name, x in self._values.items()
        }
        return self._like(values)._attach(self.mesh)

    @mesh_follows
    def drop_vars(self, names: str | Iterable[str], *, errors: Literal["raise", "ignore"] = "raise") -> Self:
        """Remove the fields or coordinates in `names`. An unknown name raises, unless `errors="ignore"`.

        Examples:
            >>> import neml2
            >>> list(neml2.Fields({"a": neml2.Scalar(1), "b": neml2.Scalar(2)}).drop_vars("a"))
            ['b']
        """
        one_of(errors, "errors", ("raise", "ignore"))
        gone, coords = dict.fromkeys(as_tuple(names)), self.coords
        for name in gone:
            if errors == "raise" and name not in coords:
                self._field(name)
        labels = [name for name in gone if name in coords]
        self._refuse_new_mesh_labels(labels)
        kept = {name: value for name, value in self._values.items() if name not in gone}
        return self._like({name: value.drop_vars(labels, errors="ignore") for name, value in kept.items()})

    @mesh_follows
    def assign_coords(self, /, coords: Mapping[str, Any] | None = None, **labels: Any) -> Self:
        """Set labels or other coordinates, as `Value.assign_coords` does. A field of that name is dropped.

        Examples:
            >>> import neml2
            >>> run = neml2.Fields({"volume": neml2.Scalar([1, 2, 3], dims="grain")})
            >>> run.assign_coords(phase=("grain", ["a", "b", "a"])).sel(phase="a").volume.data.tolist()
            [1.0, 3.0]
        """
        given = by_name(coords and with_auxiliary_axes(coords), labels)
        new = {name: entries(self) if callable(entries) else entries for name, entries in given.items()}
        single = [name for name in new if name not in self.sizes and scalar_coordinate(name, new[name])]
        if single:
            scalars = {name: new.pop(name) for name in single}
            self = self.drop_vars(single, errors="ignore")._each(lambda _, x: x.assign_coords(scalars))
        dims = {name: coordinate_axis(name, entries, self._layout) for name, entries in new.items()}
        assigned = self._frame(dims.values()).assign_coords(new)._labels
        before = self._labels
        self._refuse_new_mesh_labels(
            [x for x in assigned if x not in before or not assigned[x].equals(before[x])]
        )
        moving = [name for name in new if name != dims[name]]  # these may have been on another axis

        def with_labels(value: Value) -> Value:
            own = {dim: axis for dim, axis in assigned.items() if dim in value.dims}
            return relabelled(value, without_coordinates(value._labels, moving) | own)

        return self._like({k: with_labels(x) for k, x in self.items() if k not in new})._attach(self.mesh)

    @mesh_follows
    def swap_dims(self, dims_dict: Mapping[str, str] | None = None, /, **new_names: str) -> Self:
        """Replace an axis's name and labels by those of a coordinate or a field along it, as `old="new"`.

        The old labels become an auxiliary coordinate.

        Examples:
            >>> import neml2
            >>> strain, stress = neml2.Scalar([0, 0.002], dims="time"), neml2.Scalar([0, 200], dims="time")
            >>> test = neml2.Fields({"strain": strain, "stress": stress})
            >>> test.swap_dims(time="strain").interp(strain=0.001).stress.item()
            100.0
        """
        swaps = by_name(dims_dict, new_names)
        self._require_axes(swaps)
        result = self.assign_coords({new: self._values[new] for new in swaps.values() if new in self})
        result = result._like({name: x for name, x in result.items() if name not in swaps})
        result = result._each(lambda _, x: x.swap_dims({old: swaps[old] for old in swaps if old in x.dims}))
        return result._attach(self.mesh)

    def transpose(self, *dims: str | EllipsisType) -> Self:
        """Put the axes of each field in the order of `dims`, within their roles. `...` stands for the rest.

        Examples:
            >>> import neml2
            >>> run = neml2.Fields({"stress": neml2.SR2.zeros(41, 8).named("time", "grain")})
            >>> run.transpose("grain", ...).stress.dims
            ('grain', 'time', 'sr2')
        """
        self._require_axes([dim for dim in dims if dim is not ...])

        def transposed(_: str, value: Value) -> Value:
            own = [dim for dim in dims if dim is ... or dim in value.dims]
            return Value.transpose(value, *own) if own or not dims else value

        return self._each(transposed)

    def assign_attrs(self, attrs: Mapping[str, Any] | None = None, /, **more: Any) -> Self:
        """Add or replace entries of `attrs`, given in a mapping or as keywords. Each field keeps its own.

        Examples:
            >>> import neml2
            >>> neml2.Fields().assign_attrs(title="tension").attrs
            {'title': 'tension'}
        """
        result = self.copy()
        result.attrs |= {**as_attrs(attrs), **as_attrs(more)}
        return result

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Change the dtype or device, as `torch.Tensor.to` does. Integers, such as ids, never become floats.

        Examples:
            >>> import neml2, torch
            >>> neml2.Fields({"stress": neml2.SR2.zeros(8)}).to(torch.float32).stress.dtype
            torch.float32
        """

        def converted(_: str, value: Value) -> Value:
            result = value.to(*args, **kwargs)
            return value.to(result.device) if is_inexact(result._data) > is_inexact(value._data) else result

        return self._each(converted)

    def to_units(self, units: Mapping[str, str] | None = None, /, **more: str) -> Self:
        """Convert fields and coordinates, given by name as in `stress="GPa"`. `position=` converts the mesh.

        Examples:
            >>> from neml2 import Fields, Scalar
            >>> run = Fields({"strain": Scalar(0.002, attrs={"units": "1"})})
            >>> run.to_units(strain="%").strain.item()
            0.2
        """
        of_fields, of_coordinates, of_mesh = self._split_units(by_name(units, more))

        def converted(name: str, value: Value) -> Value:
            own = {key: unit for key, unit in of_coordinates.items() if key in value.coords}
            return value.to_units(of_fields.get(name) or {}, **own) if own or name in of_fields else value

        result = self._each(converted)
        if self.mesh is not None:
            states = {key: unit for key, unit in of_coordinates.items() if key in self.mesh.position.coords}
            with naming("the mesh"):
                result._link(self.mesh.to_units(of_mesh, **states) if of_mesh or states else self.mesh)
        return result

    def quantify(self, units: Mapping[str, str | None] | None = None, /, **more: str | None) -> Self:
        """State the units of fields and coordinates, as in `stress="MPa"`. `position=` states the mesh's.

        Examples:
            >>> from neml2 import Fields, Scalar
            >>> run = Fields({"force": Scalar(6, attrs={"units": "kN"}), "area": Scalar(20)})
            >>> run = run.quantify(area="mm^2")
            >>> (run.force / run.area).to_units("MPa").item()
            300.0
        """
        of_fields, of_coordinates, _ = self._split_units(by_name(units, more))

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
        return self._each(lambda _, value: value.dequantify())._link(self.mesh and self.mesh.dequantify())

    def _split_units(self, units: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any], str | None]:
        """Split `units` into those of fields, those of coordinates, and that of the mesh."""
        of_mesh = None if self.mesh is None else units.get("position")
        coords = self.coords
        for name in units:
            if name not in coords and not (name == "position" and self.mesh is not None):
                self._field(name, "field or coordinate")
        of_fields = dict.fromkeys(POSITIONS if of_mesh else (), of_mesh) | dict(units)
        return of_fields, {name: unit for name, unit in units.items() if name in coords}, of_mesh

    def _refuse_new_mesh_labels(self, names: Iterable[str]) -> None:
        for name in set(names) & {"element", "node"} if self.mesh is not None else ():
            raise AxisError(
                f"the mesh finds entries by the labels of {name!r}, so those cannot change. Take the "
                "fields off their mesh first, with neml2.Fields(dict(run), run.attrs)."
            )

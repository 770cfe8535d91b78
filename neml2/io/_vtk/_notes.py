"""Stores what VTK has no place for, such as types, sub axes and units, as JSON in the field data."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from ..._mesh import AXES
from ..._xarray import FORMAT_ATTR, as_dataset, component_axis
from ...axes import numbered
from ...types import Value
from .._files import OnMesh, as_json, encode_attrs, parse_json, place_of

VTK_NOTES = "neml2_notes"

_OUTER = ("time", *AXES)


class VtkNotes(NamedTuple):
    """The description of a saved Dataset. The names of these attributes are part of the file format."""

    steps: int  # the number of steps that were saved together
    fields: dict[str, dict[str, Any]]  # each field's place, arrays, and the axes that their columns fill
    labels: dict[str, tuple[Any, Any]]  # the axis ([] if scalar) and labels of each coordinate of those axes
    attrs_of: dict[str, dict[Any, Any]]  # by variable
    coordinates: list[str]  # the variables that are not fields
    attrs: dict[Any, Any]
    position_attrs: dict[str, Any]
    moves: bool = False  # whether the mesh has the axis `time`
    rules: dict[str, Any] | None = None  # the integration points of each element type whose blocks agree

    @classmethod
    def of(cls, source: OnMesh, sample: Mapping[str, Value]) -> Self:
        """`sample` has the fields at one step, as values. Their order of axes is that of the arrays."""
        dataset, typed = source.dataset, as_dataset(sample, "physical")
        fields = {
            name: _field(name, value, typed.variables[name], dataset.variables[name])
            for name, value in sample.items()
        }
        labels = {
            str(name): (str(variable.dims[0]) if variable.dims else [], np.asarray(variable.values))
            for name, variable in dataset.coords.variables.items()
            if variable.ndim < 2 and not any([dim in _OUTER or component_axis(dim) for dim in variable.dims])
        }
        attrs_of = {str(name): x.attrs for name, x in dataset.variables.items() if not component_axis(name)}
        attrs = {key: attr for key, attr in dataset.attrs.items() if key != FORMAT_ATTR}
        encode_attrs(attrs, "the dataset", False)  # raises for attrs that cannot be stored
        for name, own in attrs_of.items():
            encode_attrs({**own, "values": labels.get(name)}, repr(name), False)
        coordinates = [name for name in attrs_of if name in dataset.coords]
        steps = 1 if source.times is None else len(source.times)
        moves = steps > 1 and "time" in source.mesh.states
        rules: dict[str, Any] = {}
        for block in source.mesh.topology.blocks:
            if block.type and rules.setdefault(block.type.name, block.rule) != block.rule:
                rules[block.type.name] = None
        return cls(steps, fields, labels, attrs_of, coordinates, attrs, source.position_attrs, moves, rules)

    def fixed_part(self) -> str:
        """The part of the notes that must be the same at every step."""
        labels = {name: x for name, x in self.labels.items() if name != "time"}
        return as_json({"": [self.fields, labels, self.attrs_of, self.position_attrs]})

    @classmethod
    def parse(cls, text: str) -> Self:
        notes = parse_json(text)
        return cls(**{key: notes[key] for key in cls._fields if key in notes})


def _field(name: str, value: Value, typed: xr.Variable, saved: xr.Variable) -> dict[str, Any]:
    sizes = {dim: size for dim, size in typed.sizes.items() if dim not in _OUTER}
    sites = numbered(name, list(sizes.values())[: len(sizes) - len(value.base_shape)])
    return {
        "place": place_of(saved),
        "arrays": [site.name for site in sites],
        "sizes": sizes,
        "has_time": "time" in saved.dims,
        "is_bool": saved.dtype.kind == "b",
    }

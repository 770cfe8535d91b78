"""What VTK has no place for, such as types, sub axes and units, as JSON in an array of field data."""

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
    """The description of a saved Dataset, whose keys are part of the file format.

    Attributes:
        steps: how many were saved together.
        fields: for each, its place, its arrays, and the sizes of the axes that their columns fill.
        labels: the axis and the entries of each coordinate of those axes; [] for a scalar one's axis.
        attrs_of: the attrs of every variable.
        coordinates: the variables that are no fields.
        moves: whether the mesh has the axis `time`.
        rules: of the integration points, for each type of element whose blocks agree on one.
    """

    steps: int
    fields: dict[str, dict[str, Any]]
    labels: dict[str, tuple[Any, Any]]
    attrs_of: dict[str, dict[Any, Any]]
    coordinates: list[str]
    attrs: dict[Any, Any]
    position_attrs: dict[str, Any]
    moves: bool = False
    rules: dict[str, Any] | None = None

    @classmethod
    def of(cls, source: OnMesh, sample: Mapping[str, Value]) -> Self:
        """`sample` has the fields at one step, as values, whose order of axes is that of the arrays."""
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
        encode_attrs(attrs, "the dataset", False)  # raises for what no file can hold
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

    def encoded(self) -> str:
        return as_json(self._asdict())

    def meaning(self) -> str:
        """What must be the same at every step."""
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

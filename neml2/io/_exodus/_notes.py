"""The notes: what Exodus cannot hold, such as types, roles and units, as JSON in one variable."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import xarray as xr

from ..._xarray import base_coords, cast
from .._files import as_json, parse_json

NOTES_VARIABLE = "neml2_notes"

# Stacks the results with these numbers at a place (element, node or global) on new axes of these sizes.
Results = Callable[[str, list[int], dict[str, int]], xr.Variable]


class Notes(NamedTuple):
    """The description of a saved Dataset, whose keys are part of the file format.

    Attributes:
        sizes: The sizes of `time`, `element` and `node`. With `results`, they reveal a rewritten file.
        results: The names of the file's result variables, by place.
        variables: An entry for each variable of the Dataset.
        nodes: The positions in the mesh of the fields' nodes, or None if they have all.
    """

    sizes: dict[str, int]
    results: dict[str, list[str]]
    variables: dict[str, dict[str, Any]]
    nodes: Any
    attrs: dict[Any, Any]
    position_attrs: dict[str, Any]

    def encoded(self) -> bytes:
        return as_json(self._asdict()).encode()

    @classmethod
    def parse(cls, text: bytes) -> Self | None:
        try:
            notes = parse_json(text)
            return cls(*[notes[key] for key in cls._fields])
        except (ValueError, LookupError, TypeError):
            return None

    def restored(self, given: Mapping[str, xr.Variable], results: Results) -> xr.Dataset:
        """The Dataset that was saved, with the ids, blocks and positions that any Exodus file gives."""
        variables = {name: self._variable(name, given, results) for name in self.variables}
        inner = {dim for variable in variables.values() for dim in variable.dims} - {*self.sizes}
        for name in [name for name in given if name not in {"time", *variables, *inner}]:
            variables[name] = self._on_nodes(given[name])
            variables[name].attrs = self.position_attrs if name.startswith("position") else {}
        components = base_coords([dim for variable in variables.values() for dim in variable.dims])
        coords = [name for name, entry in self.variables.items() if entry["coordinate"]]
        return xr.Dataset(variables, components, self.attrs).set_coords(coords)

    def _variable(self, name: str, given: Mapping[str, xr.Variable], results: Results) -> xr.Variable:
        entry = self.variables[name]
        sizes = entry["sizes"]
        if "values" in entry:
            return xr.Variable(tuple(sizes), entry["values"], entry["attrs"])
        if "results" in entry:
            inner = {dim: size for dim, size in sizes.items() if dim not in self.sizes}
            variable = results(entry["place"], entry["results"], inner)
            variable = variable if "time" in sizes else variable.isel(time=0)
        else:
            variable = given[name].copy(deep=False)
        variable = self._on_nodes(variable)
        variable = variable if variable.dtype == entry["dtype"] else cast(variable, entry["dtype"])
        variable.attrs = entry["attrs"]
        return variable

    def _on_nodes(self, variable: xr.Variable) -> xr.Variable:
        return variable if self.nodes is None else variable.isel(node=self.nodes, missing_dims="ignore")

"""A part of a lazy Dataset, chosen as `Fields` would choose it, so that only that part is read."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from .._fields import Fields, closest
from .._xarray import all_coordinates, as_fields, field_variables, read_roles, role_in_name
from ..axes import AxisError, LabelError
from ..types.verbs import as_tuple


class Selection(NamedTuple):
    fields: str | Iterable[str] | None
    isel: Mapping[str, Any]
    sel: Mapping[str, Any]
    method: str | None
    tolerance: Any = None

    def split(self, names: Collection[str]) -> tuple["Selection", "Selection"]:
        """The part with only the keys of these names, and that with only the others."""

        def with_keys(are_among: bool) -> Selection:
            isel, sel = [{k: x[k] for k in x if (k in names) == are_among} for x in (self.isel, self.sel)]
            return self._replace(isel=isel, sel=sel)

        return with_keys(True), with_keys(False)

    def of(self, fields: Fields) -> Fields:
        return fields.isel(self.isel).sel(self.sel, method=self.method, tolerance=self.tolerance)


def selected(dataset: xr.Dataset, selection: Selection, picks: Mapping[str, Any]) -> xr.Dataset:
    """The chosen fields at some positions. An axis with a single one is still there, with size 1."""
    if selection.fields is not None:
        dataset = _with_fields(dataset, as_tuple(selection.fields))
    keys = {
        dim: _as_slice(np.atleast_1d(positions)) for dim, positions in picks.items() if dim in dataset.dims
    }
    return dataset.isel(keys)


def _with_fields(dataset: xr.Dataset, names: tuple[str, ...]) -> xr.Dataset:
    coordinates = all_coordinates(dataset)
    known = [str(name) for name in field_variables(dataset) if name not in coordinates]
    for name in names:
        if name not in dataset.variables:
            raise LabelError(f"there is no field {name!r}. {closest(str(name), known)}")
    dims = {dim for name in names for dim in dataset.variables[name].dims}
    scalars = [name for name, variable in dataset.coords.variables.items() if not variable.ndim]
    along = [name for name in (*dataset.dims, *coordinates, *scalars) if name in dataset.variables]
    kept = [*names, *[name for name in along if set(dataset.variables[name].dims) <= dims]]
    variables = {name: dataset.variables[name] for name in kept}
    return xr.Dataset(variables, attrs=dataset.attrs).set_coords(variables.keys() & dataset.coords.keys())


def positions_of(dataset: xr.Dataset, selection: Selection) -> dict[str, Any]:
    """Where the chosen entries lie, found by choosing among fields that hold their own positions."""
    if not (named := [*selection.isel, *selection.sel]):
        return {}
    keys = [name for name in named if name in dataset.variables and dataset.variables[name].ndim == 1]
    roles = read_roles(dataset)
    dims = [str(dim) for dim in roles if roles[dim] != "base" and not role_in_name(dim)]
    stand_ins = {f"<{dim}>": (dim, np.arange(dataset.sizes[dim])) for dim in dims}
    index = as_fields(_with_fields(dataset.assign(stand_ins), (*stand_ins, *keys)))
    index |= {dim: index.pop(f"<{dim}>") for dim in dims}  # for errors to name the axis
    chosen = selection.of(index)
    picks = {}
    for dim in dims:
        if chosen[dim].dims not in ((), (dim,)):
            raise AxisError(
                f"the key for {dim!r} lies along other axes, and read takes keys for one axis each. "
                "Select pointwise from what it gives."
            )
        picks[dim] = chosen[dim].to_numpy()
    return picks


def _as_slice(positions: Any) -> Any:
    """Files read a run of entries faster than a list of them."""
    if len(positions) and (np.diff(positions) != 1).any():
        return positions
    return slice(int(positions[0]), int(positions[-1]) + 1) if len(positions) else slice(0)

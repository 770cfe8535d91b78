"""Helpers by which `show` and `diff` list a Dataset's fields, name their types, and read them in blocks."""

from collections.abc import Hashable, Iterator, Mapping

import xarray as xr

from .._core import FIXED_TYPES
from .._xarray import BLOCK_BYTES, blocks, packed_name, stored_chunks
from ..axes import Role

NUMBER_KINDS = "biufc"


def fields_of(dataset: xr.Dataset) -> dict[str, xr.Variable]:
    """Every variable but the labels of axes."""
    return {str(name): variable for name, variable in dataset.variables.items() if name not in dataset.dims}


def type_name(variable: xr.Variable, roles: Mapping[Hashable, Role]) -> str:
    if variable.dtype.kind not in NUMBER_KINDS:
        return {"M": "dates", "m": "durations"}.get(variable.dtype.kind, "text")
    base = {packed_name(str(dim), "physical") for dim in variable.dims if roles[dim] == "base"}
    return next((cls.__name__ for dims, cls in FIXED_TYPES.items() if set(dims) == base), "Tensor")


def parts(variable: xr.Variable) -> Iterator[dict[Hashable, slice]]:
    """Selections that cover a variable in blocks of bounded size."""
    return blocks(variable.sizes, BLOCK_BYTES // max(8, variable.dtype.itemsize), stored_chunks(variable))

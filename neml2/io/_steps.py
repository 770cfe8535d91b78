"""One step of a recording: a label, and fields that have gained the axis of the steps."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import netCDF4
import numpy as np
import torch
import xarray as xr

from .._core import in_unit, moved
from .._engines import LATTICE
from .._fields import Fields, check_fields, naming
from .._xarray import Packing, as_dataset, from_xarray
from ..axes import AxisError, AxisLabels, Labels, with_scalars
from ..types import Scalar, Value
from ..types.verbs import WEIGHTS_ATTR, needed_weights


class Step(NamedTuple):
    label: float
    dataset: xr.Dataset  # with the axis of the steps first in every field, of size 1


def as_step(
    dim: str,
    label: Any,
    fields: Mapping[str, Value] | xr.Dataset,
    packing: Packing,
    units: Mapping[Any, str | None],
) -> Step:
    """`units` are those that the recording has for the labels and the fields."""
    fields = from_xarray(fields) if isinstance(fields, xr.Dataset) else fields
    check_fields(fields)
    if not fields:
        raise ValueError("a step needs at least one field.")
    label = _in_unit(label, units.get(dim)) if isinstance(label, Scalar) else label
    number = _as_number(dim, label)
    labels = Labels([number], label._attrs if isinstance(label, Scalar) else None)
    stepped = {}
    for name, value in fields.items():
        if dim in value.dims:
            raise AxisError(
                f"field {name!r} is {value._describe()}, which already has the axis {dim!r} of the steps. "
                "Append one step at a time, or use neml2.save for a whole history."
            )
        if 0 in value.shape:
            raise AxisError(
                f"field {name!r} is {value._describe()}, and CDF-5 has no axes of size 0. Use neml2.save."
            )
        with naming(f"field {name!r}"):
            value = _in_unit(value, units.get(name))
        layout = value._layout._replace(batch=(dim, *value._layout.batch))
        data = value._data.unsqueeze(value.k_ndim)
        stepped[name] = moved(value, data, layout, _recorded_labels(value, units) | {dim: labels})
    dataset = as_dataset(fields._like(stepped) if isinstance(fields, Fields) else stepped, packing)
    for name in map(str, dataset.data_vars):
        variable = dataset.variables[name]
        if variable.dims[0] != dim:  # k axes come before it in a value, but not in a classic file
            dataset[name] = variable.compute().transpose(dim, ...)
    return Step(number, dataset)


def _recorded_labels(value: Value, units: Mapping[Any, str | None]) -> AxisLabels:
    """Scalar coordinates may change from step to step, and go. What guards a later mean stays."""
    is_new = not units
    lattice = {name: x for name, x in value._scalars.items() if name == LATTICE and (is_new or name in units)}
    labels = with_scalars(value._labels, lattice)
    for name, weights in needed_weights(value).items():
        labels[name] = labels[name].with_attrs(labels[name].attrs | {WEIGHTS_ATTR: weights})
    return labels


def _in_unit(value: Value, unit: str | None) -> Value:
    return in_unit(value, unit) if unit and value._unit else value


def _as_number(dim: str, label: Any) -> float:
    number = label._data if isinstance(label, Scalar) else label
    if isinstance(number, torch.Tensor | np.ndarray | np.number | xr.DataArray) and number.ndim == 0:
        is_time = not isinstance(number, torch.Tensor) and number.dtype.kind in "mM"
        number = number if is_time else number.item()
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise TypeError(
            f"a step's label is one real number, such as its {dim}, not a {type(label).__name__}."
        )
    if not math.isfinite(number) or (isinstance(number, int) and abs(number) >= 2**63 - 2):
        raise ValueError(f"a step's label must be finite and fit in 64 bits, but is {number!r}.")
    if number == netCDF4.default_fillvals["f8"]:
        raise ValueError(f"{number!r} cannot label a step, since it is NetCDF's mark for 'never written'.")
    return number

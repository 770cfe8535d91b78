"""`Recorder`, which writes a history one step at a time and survives a crash."""

import math
import os
from collections.abc import Mapping
from typing import Any, Literal, Self

import netCDF4
import numpy as np
import torch
import xarray as xr

from .._core import in_unit, moved
from .._engines import LATTICE
from .._fields import Fields, check_fields, naming
from .._xarray import (
    Packing,
    as_dataset,
    check_packing,
    find_difference,
    from_xarray,
    packed_name,
    recorded_unit,
)
from ..axes import AxisError, AxisLabels, Labels, check_name, with_scalars
from ..types import Scalar, Value
from ..types.verbs import WEIGHTS_ATTR, needed_weights
from ._files import as_path, check_destination
from ._formats import NOT_NETCDF, refuse_foreign
from ._netcdf import Recording, start_recording


class Recorder:
    """Appends steps to a NetCDF file (CDF-5) in constant memory. Use it as a context manager.

    Once `append` has returned, the step is in the file, even if the process is then killed. Readers never
    see a partly written step. The file can be read at any time, with `neml2.read` or any NetCDF tool.

    Args:
        path: The NetCDF file to write.
        dim: The name of the batch axis along which the steps lie.
        mode: "w" starts a new recording, which replaces an old file once the first step is complete. "a"
            continues the recording at `path`, or starts one if there is none.
        packing: "physical" or "mandel", as in `save`. The default is "physical", or what the file has.
        overwrite: Whether mode "w" may replace a file that another program wrote.

    Examples:
        >>> import neml2, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     with neml2.Recorder(f"{folder}/run.nc") as recorder:
        ...         for time in (0.0, 0.5):
        ...             recorder.append(time, {"stress": neml2.SR2.fill(time)})
        ...     neml2.load(f"{folder}/run.nc")["stress"].coords["time"]
        array([0. , 0.5])
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        dim: str = "time",
        mode: Literal["w", "a"] = "w",
        packing: Packing | None = None,
        *,
        overwrite: bool = False,
    ) -> None:
        if mode not in ("w", "a"):
            raise ValueError(f"mode must be 'w' to start afresh or 'a' to continue, not {mode!r}.")
        if packing is not None:
            check_packing(packing)
        check_name(dim, "batch")
        self._path, self._dim, self._packing = as_path(path).absolute(), dim, packing
        if self._path.suffix.lower() in NOT_NETCDF:
            raise ValueError(f"cannot record to {path}: only NetCDF is crash-safe. Record to .nc instead.")
        check_destination(self._path)
        if mode == "w" and not overwrite:
            refuse_foreign(self._path)
        self._is_closed = False
        self._recording = Recording(self._path, dim) if mode == "a" and self._path.exists() else None
        if self._recording is not None:
            dims = [str(name) for name in self._recording.template.dims]
            recorded: Packing = "physical" if all(packed_name(d, "physical") == d for d in dims) else "mandel"
            if packing is not None and any(packed_name(name, packing) != name for name in dims):
                self.close()
                raise ValueError(f"{path} was recorded with packing={recorded!r}. Leave packing out.")
            self._packing = recorded

    @property
    def last_label(self) -> float | None:
        """The label of the last step in the file, or None if there is none. Use it to resume a run.

        Examples:
            >>> import neml2, tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     with neml2.Recorder(f"{folder}/run.nc") as recorder:
            ...         recorder.append(0.5, {"damage": neml2.Scalar(0.1)})
            ...     with neml2.Recorder(f"{folder}/run.nc", mode="a") as recorder:
            ...         recorder.last_label
            0.5
        """
        self._check_open()
        return None if self._recording is None else self._recording.last_label()

    def append(self, label: Any, fields: Mapping[str, Value] | xr.Dataset) -> None:
        """Add one step, or raise and leave the file as it was.

        Args:
            label: The step's time or number, greater than the last. A `Scalar` also gives the axis its unit.
            fields: Values by name, without the axis of the steps. Every step has the same fields, with the
                same types, dtypes, axes and labels. Units are converted to those of the first step.

        Examples:
            >>> import neml2, tempfile
            >>> with tempfile.TemporaryDirectory() as folder, neml2.Recorder(f"{folder}/run.nc") as recorder:
            ...     recorder.append(neml2.Scalar(0.5, attrs={"units": "s"}), {"damage": neml2.Scalar(0.1)})
            ...     neml2.load(f"{folder}/run.nc")["damage"].dims
            ('time',)
        """
        self._check_open()
        recorded = {} if self._recording is None else self._recording.template.variables
        units = {name: recorded_unit(variable.attrs) for name, variable in recorded.items()}
        fields = from_xarray(fields) if isinstance(fields, xr.Dataset) else fields
        label, step = _as_step(self._dim, label, fields, self._packing or "physical", units)
        if self._recording is None:
            start_recording(self._path, self._dim, step)
            self._reopen()
            return
        if difference := find_difference(self._recording.template, step, along=[self._dim]):
            raise AxisError(
                f"the step at {self._dim}={label!r} differs from those in {self._path}: {difference}. "
                "Every step needs the same fields, types, axes and labels. Record others in a second file."
            )
        last = self._recording.last_label()
        if last is not None and not label > last:
            raise ValueError(
                f"step labels must increase strictly, but {self._dim}={label!r} follows {last!r} in "
                f"{self._path}. To resume, skip the steps up to recorder.last_label."
            )
        if not self._recording.holds_label(label):
            self._recording.write_real_labels(label)
            self._reopen()
        self._recording.append(step)

    def close(self) -> None:
        """Flush and release the file. Leaving the `with` block does this.

        Examples:
            >>> import neml2, tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     recorder = neml2.Recorder(f"{folder}/run.nc", dim="step")
            ...     recorder.append(1, {"damage": neml2.Scalar(0.1)})
            ...     recorder.close()
            ...     neml2.load(f"{folder}/run.nc")["damage"].coords["step"]
            array([1])
        """
        self._is_closed = True
        if self._recording is not None:
            self._recording.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._is_closed:
            raise ValueError(f"the Recorder of {self._path} is closed. To continue, open one with mode='a'.")

    def _reopen(self) -> None:
        self.close()  # if reopening fails, stay closed, so that the next step cannot start a new file
        self._recording = Recording(self._path, self._dim)
        self._is_closed = False


def _as_step(
    dim: str, label: Any, fields: Mapping[str, Value], packing: Packing, units: Mapping[Any, str | None]
) -> tuple[float, xr.Dataset]:
    """The label as a number, and the fields with `dim` as their first axis, in the recording's `units`."""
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
    return number, dataset


def _recorded_labels(value: Value, units: Mapping[Any, str | None]) -> AxisLabels:
    """The labels to record.

    Scalar coordinates are dropped, since they may change from step to step. The lattice and the need for
    weights are kept, since a later mean would be wrong without them.
    """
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

"""`Recorder`: a history written one step at a time, which survives being killed."""

import os
from collections.abc import Mapping
from typing import Any, Literal, Self

import xarray as xr

from .._xarray import Packing, check_packing, find_difference, packed_name, recorded_unit
from ..axes import AxisError, check_name
from ..types import Value
from ._files import as_path, check_destination
from ._formats import NOT_NETCDF, refuse_foreign
from ._netcdf import Recording, start_recording
from ._steps import as_step


class Recorder:
    """Appends steps to a NetCDF file (CDF-5) in constant memory. Use it as a context manager.

    Once `append` has returned, the step is in the file, even if the process is then killed. A step that was
    cut short is never seen. The file can be read at any time, with `neml2.load` or any NetCDF tool.

    Args:
        path: The file.
        dim: The name of the batch axis along which the steps lie.
        mode: "w" starts afresh, and replaces an old file when the first step is complete. "a" continues the
            recording at `path`, or starts one if there is none.
        packing: As in `save`. By default "physical", or that of the recording that is continued.
        overwrite: Whether "w" may replace a file that another program wrote.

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
            raise ValueError(
                f"cannot record to {path}: only NetCDF survives a kill. Record to .nc and convert."
            )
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
                raise ValueError(
                    f"{path} was recorded with packing={recorded!r}. Leave packing out to keep it."
                )
            self._packing = recorded

    @property
    def last_label(self) -> float | None:
        """The label of the last step in the file, from which a resumed run goes on; None if there is none.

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
            label: A number greater than the last. A `Scalar` without axes also gives its attrs to the axis.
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
        step = as_step(self._dim, label, fields, self._packing or "physical", units)
        if self._recording is None:
            start_recording(self._path, self._dim, step.dataset)
            self._reopen()
            return
        if difference := find_difference(self._recording.template, step.dataset, along=[self._dim]):
            raise AxisError(
                f"the step at {self._dim}={step.label!r} is unlike those in {self._path}: {difference}. "
                "Every step needs the same fields, types, axes and labels; record anything else in another "
                "file."
            )
        last = self._recording.last_label()
        if last is not None and not step.label > last:
            raise ValueError(
                f"step labels must increase strictly, but {self._dim}={step.label!r} follows {last!r} in "
                f"{self._path}. To resume, skip the steps up to recorder.last_label."
            )
        if not self._recording.holds_label(step.label):
            self._recording.write_real_labels(step.label)
            self._reopen()
        self._recording.append(step.dataset)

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
            raise ValueError(
                f"the Recorder of {self._path} is closed. Open another with mode='a' to continue."
            )

    def _reopen(self) -> None:
        self.close()  # and stay so if the file cannot be opened, rather than start it again
        self._recording = Recording(self._path, self._dim)
        self._is_closed = False

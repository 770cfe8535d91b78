"""`Recorder`: a history written one step at a time, which survives being killed.

The NetCDF library writes the header. Steps are appended here, so that their order on disk is certain: the
record first, then the eight bytes that count the records. Until those change, no reader sees the step.
"""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Mapping
from io import FileIO
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..axes._errors import AxisError
from ..axes._layout import check_name
from ..types import Value
from ._errors import FileFormatError
from ._save import OTHER_FORMATS
from ._steps import Step, as_step, check_same_fields
from ._storage import (
    COUNT_OFFSET,
    DTYPES,
    RECORDER_ATTR,
    SIGNATURES,
    Extent,
    Header,
    as_path,
    check_destination,
    create_netcdf,
    decode,
    encode,
    open_netcdf,
    original_names,
    read_header,
    replacing,
    stream,
    write_failure,
)
from ._xarray import Packing, check_packing, packed_name

_FLOAT64 = np.dtype(">f8")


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
    ) -> None:
        if mode not in ("w", "a"):
            raise ValueError(f"mode must be 'w' to start afresh or 'a' to continue, not {mode!r}.")
        if packing is not None:
            check_packing(packing)
        check_name(dim, "batch")
        self._path, self._dim, self._packing = as_path(path).absolute(), dim, packing
        if self._path.suffix.lower() in {".zarr", ".csv", *OTHER_FORMATS}:
            raise ValueError(
                f"cannot record to {path}: only NetCDF survives a kill. Record to .nc and convert."
            )
        check_destination(self._path)
        self._is_closed = False
        self._recording = _Recording(self._path, dim) if mode == "a" and self._path.exists() else None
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
                same types, dtypes, axes, labels and units.

        Examples:
            >>> import neml2, tempfile
            >>> with tempfile.TemporaryDirectory() as folder, neml2.Recorder(f"{folder}/run.nc") as recorder:
            ...     recorder.append(neml2.Scalar(0.5, attrs={"units": "s"}), {"damage": neml2.Scalar(0.1)})
            ...     neml2.load(f"{folder}/run.nc")["damage"].dims
            ('time',)
        """
        self._check_open()
        step = as_step(self._dim, label, fields, self._packing or "physical")
        if self._recording is None:
            self._start(step)
            return
        check_same_fields(self._recording.template, step, self._path)
        last = self._recording.last_label()
        if last is not None and not step.label > last:
            raise ValueError(
                f"step labels must increase strictly, but {self._dim}={step.label!r} follows {last!r} in "
                f"{self._path}. To resume, skip the steps up to recorder.last_label."
            )
        if self._recording.holds_label(step.label):
            self._recording.append(step)
        else:
            self._continue_with_real_labels(self._recording, step)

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

    def _start(self, step: Step) -> None:
        contents = encode(step.dataset, "CDF-5")
        dims = {name: stored for stored, name in original_names(contents.attrs, "dimensions").items()}
        contents.attrs[RECORDER_ATTR] = record_dim = str(dims.get(self._dim, self._dim))
        with replacing(self._path) as temporary:
            if self._path.exists():  # refuse to pull the file from under another Recorder
                _open_exclusively(self._path).close()
            with create_netcdf(temporary, contents, record_dim=record_dim) as transfers:
                stream(transfers, False, "")
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
        self._reopen()

    def _continue_with_real_labels(self, recording: _Recording, step: Step) -> None:
        """Labels such as 0, 0.1, 0.2 start as integers. Change their type, in a copy of the file."""
        with replacing(self._path) as temporary:
            shutil.copyfile(self._path, temporary)
            recording.write_real_labels(temporary, step.label)
        self._reopen().append(step)

    def _reopen(self) -> _Recording:
        self.close()  # and stay so if the file cannot be opened, rather than start it again
        self._recording = _Recording(self._path, self._dim)
        self._is_closed = False
        return self._recording


class _Recording:
    """The open file. The count of steps is read from it each time, so an interrupt cannot leave it stale."""

    def __init__(self, path: Path, dim: str) -> None:
        self._path, self._dim = path, dim
        self._file = _open_exclusively(path)
        try:
            self._header, self._extents, self.template = self._read_description()
            if self.template.sizes[dim] != self._count():
                self._commit(self.template.sizes[dim])  # drop steps that were never labelled
        except BaseException:
            self._file.close()
            raise
        self.template = self.template.isel({dim: slice(0)})

    def _read_description(self) -> tuple[Header, dict[Any, Extent], xr.Dataset]:
        foreign = FileFormatError(
            f"{self._path} was not written by a Recorder, so steps cannot be added to it safely. "
            "Record to another file, or pass mode='w' to replace it."
        )
        if self._file.read(4) != SIGNATURES[2]:
            raise foreign
        header = read_header(self._path)
        with open_netcdf(self._path)[0] as raw:
            if RECORDER_ATTR not in raw.attrs:
                raise foreign
            template = decode(raw, self._path)
        names = original_names(raw.attrs, "variables")
        recorded = names.get(raw.attrs[RECORDER_ATTR], raw.attrs[RECORDER_ATTR])
        if recorded != self._dim:
            raise AxisError(
                f"{self._path} has its steps on {recorded!r}, not {self._dim!r}. Pass dim={recorded!r}."
            )
        extents = {names.get(name, name): e for name, e in header.variables.items() if e.has_records}
        if self._dim not in extents:
            raise foreign
        return header, extents, template

    def last_label(self) -> float | None:
        count = self._count()
        return self._label(count - 1) if count else None

    def holds_label(self, label: float) -> bool:
        if self._extents[self._dim].dtype.kind == "i":
            return label == int(label) and abs(label) < 2**63
        return float(label) == label

    def append(self, step: Step) -> None:
        if not (self._path.exists() and os.path.samestat(self._path.stat(), os.fstat(self._file.fileno()))):
            raise OSError(f"{self._path} was moved, removed or replaced while it was being recorded.")
        count, record_size = self._count(), self._header.record_size
        end = min(extent.start for extent in self._extents.values()) + count * record_size
        try:
            for name, extent in self._extents.items():
                variable = step.dataset.variables[name]
                order = [variable.dims.index(dim) for dim in self.template.variables[name].dims]
                data = np.ascontiguousarray(variable.values.transpose(order), extent.dtype)
                _write_at(self._file, extent.start + count * record_size, data)
            self._file.truncate(end + record_size)
            os.fsync(self._file.fileno())
            self._commit(count + 1)
        except BaseException as error:
            if self._count() == count:
                self._file.truncate(end)
            if isinstance(error, OSError):
                raise write_failure(self._path, error) from error
            raise

    def write_real_labels(self, copy: Path, new_label: float) -> None:
        extent = self._extents[self._dim]
        labels = [self._label(record) for record in range(self._count())]
        for label in [*labels, new_label]:
            if float(label) != label:
                raise ValueError(
                    f"{self._dim}={label!r} cannot be kept exactly among labels that are floats."
                )
        with FileIO(copy, "r+") as file:
            _write_at(file, extent.type_offset, np.array(DTYPES.index(_FLOAT64) + 1, ">i4"))
            for record, label in enumerate(labels):
                _write_at(file, extent.start + record * self._header.record_size, np.array(label, _FLOAT64))

    def close(self) -> None:
        if not self._file.closed:
            with self._file:
                os.fsync(self._file.fileno())

    def _label(self, record: int) -> float:
        extent = self._extents[self._dim]
        self._file.seek(extent.start + record * self._header.record_size)
        label: float = np.frombuffer(self._file.read(extent.nbytes), extent.dtype).item()
        return label

    def _count(self) -> int:
        self._file.seek(COUNT_OFFSET)
        return int.from_bytes(self._file.read(8), "big")

    def _commit(self, count: int) -> None:
        _write_at(self._file, COUNT_OFFSET, np.array(count, ">u8"))


def _write_at(file: FileIO, offset: int, data: NDArray[Any]) -> None:
    file.seek(offset)
    remaining = data.reshape(-1).view(np.uint8).data
    while remaining:
        remaining = remaining[file.write(remaining) :]


def _open_exclusively(path: Path) -> FileIO:
    file = FileIO(path, "r+")
    if sys.platform != "win32":
        import fcntl

        try:
            # Only on CDF-5: a reader of a NetCDF-4 file holds a lock too, and is no obstacle.
            if file.read(4) == SIGNATURES[2]:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise BlockingIOError(f"another Recorder has {path} open. Close that one first.") from None
        except OSError:
            pass  # a file system without locks
        file.seek(0)
    return file

"""A CDF-5 file that gains one step at a time.

The NetCDF library writes the header. Steps are appended here, so that their order on disk is certain: the
record first, then the eight bytes that count the records. Until those change, no reader sees the step.
"""

import os
import shutil
from io import FileIO
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ...axes import AxisError
from .._errors import FileFormatError, closed_on_error
from .._files import Transfer, flush_to_disk, open_exclusively, replacing, stream, write_failure
from ._classic import COUNT_OFFSET, FLOAT64_CODE, SIGNATURES, Extent, Header, read_header
from ._encode import encode
from ._file import create_classic, open_netcdf
from ._read import RECORDER_ATTR, decode, original_names


def start_recording(path: Path, dim: str, step: xr.Dataset) -> None:
    """Replace what is at `path` by a recording of one step."""
    contents = encode(step, "CDF-5")
    dims = {name: stored for stored, name in original_names(contents.attrs, "dimensions").items()}
    contents.attrs[RECORDER_ATTR] = record_dim = str(dims.get(dim, dim))
    with replacing(path) as temporary:
        with create_classic(temporary, contents, record_dim, cdf5=True) as writes:
            transfers = [Transfer(contents.variables[name], write, True) for name, write in writes.items()]
            stream(transfers, False, "")
        flush_to_disk(temporary)


class Recording:
    """An open recording. The step count is read from the file each time, so it survives an interrupt."""

    def __init__(self, path: Path, dim: str) -> None:
        self._path, self._dim = path, dim
        self._file = open_exclusively(path)
        with closed_on_error(self._file):
            self._header, self._extents, self.template = self._read_description()
            if self.template.sizes[dim] != self._count():
                self._commit(self.template.sizes[dim])  # drop steps that were never labelled
        self.template = self.template.isel({dim: slice(0)})

    def _read_description(self) -> tuple[Header, dict[Any, Extent], xr.Dataset]:
        foreign = FileFormatError(
            f"{self._path} was not written by a Recorder, so steps cannot be added to it safely. "
            "Record to another file, or pass mode='w' and overwrite=True to replace it."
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
            raise AxisError(f"{self._path} has no steps along {self._dim!r}. Pass dim={recorded!r}.")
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

    def append(self, step: xr.Dataset) -> None:
        if not (self._path.exists() and os.path.samestat(self._path.stat(), os.fstat(self._file.fileno()))):
            raise OSError(f"{self._path} was moved, removed or replaced while it was being recorded.")
        count, record_size = self._count(), self._header.record_size
        end = min(extent.start for extent in self._extents.values()) + count * record_size
        try:
            for name, extent in self._extents.items():
                variable = step.variables[name]
                order = [variable.dims.index(dim) for dim in self.template.variables[name].dims]
                data = np.ascontiguousarray(variable.values.transpose(order), extent.dtype)
                _write_at(self._file, extent.start + count * record_size, data)
            # A needless truncate would change the file's stamp without growth, which readers refuse.
            if self._file.seek(0, os.SEEK_END) != end + record_size:
                self._file.truncate(end + record_size)
            os.fsync(self._file.fileno())
            self._commit(count + 1)
        except BaseException as error:
            if self._count() == count:
                self._file.truncate(end)
            if isinstance(error, OSError):
                raise write_failure(self._path, error) from error
            raise

    def write_real_labels(self, new_label: float) -> None:
        """Replace the file by a copy with float labels, as when the label 0.1 follows the integer 0."""
        extent = self._extents[self._dim]
        labels = [self._label(record) for record in range(self._count())]
        for label in [*labels, new_label]:
            if float(label) != label:
                raise ValueError(f"{self._dim}={label!r} cannot be kept exactly among float labels.")
        with replacing(self._path, is_held=True) as new, FileIO(shutil.copy(self._path, new), "r+") as file:
            _write_at(file, extent.type_offset, np.array(FLOAT64_CODE, ">i4"))
            for record, label in enumerate(labels):
                _write_at(file, extent.start + record * self._header.record_size, np.array(label, ">f8"))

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

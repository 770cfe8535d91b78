"""`open_dataset` and `load`: any supported file, recognised by its content."""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from ..axes._errors import did_you_mean
from ._errors import FileFormatError, import_extra, warn
from ._storage import (
    SIGNATURES,
    as_path,
    check_fields_fit,
    decode,
    is_hdf5,
    is_zarr,
    open_netcdf,
    open_zarr,
    read_header,
)
from ._xarray import field_variables, read_fields, requested_chunks
from .readers import find_reader

_FORMATS = "NetCDF, Zarr, Exodus II, CSV and NEML2's result.pt"


def open_dataset(path: str | os.PathLike[str], chunks: Any = None, **options: Any) -> xr.Dataset:
    """A file as a `Dataset` in our convention, lazy where the format allows. Close it when done.

    NetCDF, Zarr, Exodus II, CSV and NEML2's `result.pt` are told apart by their content.

    Args:
        path: The file, or the folder of a Zarr store.
        chunks: Back the data with Dask: "auto", a size for every batch axis, or sizes by axis.
        **options: The format's own. NetCDF and Zarr take `group`, `mask_and_scale` and `decode_times`;
            `result.pt` takes `types` and `dims`; CSV takes `shear`, `sep`, `decimal` and `skiprows`.

    Examples:
        >>> import neml2, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     neml2.save(f"{folder}/run.nc", {"stress": neml2.SR2.fill(1, 2, 3, 4, 5, 6)})
        ...     with neml2.open_dataset(f"{folder}/run.nc") as dataset:
        ...         dataset["stress"].sel(sr2="xy").item()
        6.0
    """
    path = as_path(path)
    if chunks is not None:
        import_extra("dask.array", "chunks=")
    reader = _recognise(path)
    _check_options(path, _options(reader), options)
    dataset = reader(path, **options)
    if chunks is None:
        return dataset
    try:
        sizes = requested_chunks(dataset, chunks)
        # A name of its own keeps Dask from taking this file for an earlier one at the same path.
        chunked = dataset.chunk(sizes, name_prefix="open-", token=os.urandom(16).hex())
    except BaseException:
        dataset.close()
        raise
    chunked.set_close(dataset.close)
    return chunked


def load(
    path: str | os.PathLike[str], roles: Mapping[str, str] | None = None, **options: Any
) -> dict[str, Any]:
    """All fields of a file as typed, labelled values in memory.

    Args:
        path: Any file that `open_dataset` reads.
        roles: What some axes are, as in `from_xarray`.
        **options: The format's own, as in `open_dataset`.

    Raises:
        MemoryError: Before anything is allocated, if the file declares more than fits.

    Examples:
        >>> import neml2, tempfile
        >>> rate = neml2.Scalar.zeros(8, 12).named("grain", "slip").retag(slip="sub")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     neml2.save(f"{folder}/run.nc", {"rate": rate})
        ...     neml2.load(f"{folder}/run.nc")["rate"].roles
        ('batch', 'sub')
    """
    if options.get("chunks") is not None:
        raise TypeError("load reads everything into memory. For chunks=, use neml2.open_dataset.")
    with open_dataset(path, **options) as dataset:
        check_fields_fit(as_path(path), field_variables(dataset).values())
        return read_fields(dataset, roles, take=True)


def format_options(path: Path) -> list[str]:
    """The options that `open_dataset` takes for this file."""
    return _options(_recognise(path))


def _recognise(path: Path) -> Callable[..., xr.Dataset]:
    if not path.exists():
        neighbours = os.listdir(path.parent)[:1000] if path.parent.is_dir() else []
        raise FileNotFoundError(f"there is no file {path}.{did_you_mean(path.name, neighbours)}")
    if path.is_dir():
        if not is_zarr(path):
            raise FileFormatError(
                f"{path} is a folder, and not a Zarr store: it has no zarr.json or .zgroup."
            )
        return _read_arrays
    if not path.is_file():
        raise FileFormatError(f"{path} is not an ordinary file. Copy its contents to one first.")
    with path.open("rb") as file:
        signature = file.read(4)
    if not signature:
        raise FileFormatError(f"{path} is empty (0 bytes).")
    if signature in SIGNATURES:
        read_header(path)
    elif any(start.startswith(signature) for start in (b"CDF", b"\x89HD")):
        raise FileFormatError(f"{path} is truncated: it ends inside its NetCDF header.")
    reader = find_reader(path)
    if reader is None and signature not in SIGNATURES and not is_hdf5(path):
        raise FileFormatError(f"{path} is in none of the formats that can be read: {_FORMATS}.")
    return reader or _read_arrays


def _options(reader: Callable[..., xr.Dataset]) -> list[str]:
    parameters = inspect.signature(reader).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]


def _check_options(path: Path, known: list[str], options: Mapping[str, Any]) -> None:
    for option in options:
        if option not in known:
            takes = f"takes {', '.join(known)}" if known else "takes no options"
            raise TypeError(
                f"the option {option!r} does not apply to {path}, whose format {takes}."
                + did_you_mean(option, known)
            )


def _read_arrays(
    path: Path, *, group: str | None = None, mask_and_scale: bool = True, decode_times: bool = True
) -> xr.Dataset:
    """NetCDF or Zarr."""
    raw, groups = (open_zarr if path.is_dir() else open_netcdf)(path, group)
    try:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Duplicate dimension names")  # refused when it is used
                dataset = decode(raw, path, mask_and_scale, decode_times)
        except FileFormatError:
            raise
        except (ValueError, TypeError, KeyError, AttributeError, IndexError) as error:
            raise FileFormatError(f"{path} has metadata that cannot be decoded: {error}") from error
        if groups:
            listing = ", ".join(repr(name if group is None else f"{group}/{name}") for name in groups)
            if not dataset.variables:
                raise FileFormatError(
                    f"{path} keeps its variables in groups: {listing}. Choose one with group=."
                )
            warn(f"{path} also has the groups {listing}, which were not read. Choose one with group=.")
    except BaseException:
        raw.close()
        raise
    dataset.set_close(raw.close)
    dataset.encoding["source"] = str(path.absolute())
    return dataset

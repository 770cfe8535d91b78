"""`save`: fields or a Dataset to NetCDF-4, Zarr or CSV."""

import os
from collections.abc import Mapping

import xarray as xr

from ..types import Value
from ._storage import (
    as_path,
    create_netcdf,
    create_zarr,
    encode,
    replacing,
    split_components,
    stream,
    write_csv,
)
from ._xarray import Packing, as_dataset, check_packing, repack

# NetCDF under one of these names would mislead whoever opens it next.
OTHER_FORMATS = {
    *(".e", ".ex2", ".exo", ".exodus", ".g", ".json", ".mat", ".npy", ".npz", ".parquet", ".pkl", ".pt"),
    *(".pth", ".tsv", ".txt", ".vti", ".vtk", ".vtu", ".xdmf", ".xls", ".xlsx", ".xmf", ".zip", ".gz"),
    *(".exii", ".gen", ".inp", ".msh", ".odb", ".pvd", ".pvtu", ".vtkhdf", ".vtm", ".vtp", ".vtr", ".vts"),
}
_DEFAULT_LEVEL = 4


def save(
    path: str | os.PathLike[str],
    fields: Mapping[str, Value] | xr.Dataset,
    packing: Packing | None = None,
    split: bool = False,
    *,
    compression: bool | int | None = None,
    progress: bool | None = None,
) -> None:
    """Write named values or a `Dataset` to a file. If that fails, what was at `path` is still there, whole.

    Data is written block by block, so a lazy `Dataset` may be larger than memory.

    Args:
        path: NetCDF-4, unless it ends in `.zarr` or `.csv`. A Zarr store is never written over anything.
        fields: Values by name, or a `Dataset`.
        packing: "physical" writes the tensors' components; "mandel" writes the stored numbers, which come
            back exact to the bit. By default values are written physical and a `Dataset` as it is.
        split: Write one variable per physical component, such as `stress_xy`, following the CF conventions.
        compression: True, or a level from 1 (fast) to 9 (small). It is lossless.
        progress: Whether to show a progress bar. By default Dask's work gets one on a terminal or in a
            notebook.

    Examples:
        >>> import neml2, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     neml2.save(f"{folder}/run.nc", {"stress": neml2.SR2.zeros(8).named("grain")})
        ...     neml2.load(f"{folder}/run.nc")["stress"].dims
        ('grain', 'sr2')
    """
    path = as_path(path)
    suffix, level = path.suffix.lower(), _compression_level(compression)
    if suffix in OTHER_FORMATS:
        raise ValueError(f"cannot write {path}: save writes NetCDF-4 (.nc), Zarr (.zarr) and CSV (.csv).")
    if suffix == ".csv" and level:
        raise ValueError(f"cannot write {path} with compression. Leave it out, or write .nc or .zarr.")
    if split or suffix == ".csv":
        if packing == "mandel":
            raise ValueError("split=True and CSV write physical components. Leave out packing='mandel'.")
        packing = packing or "physical"
    dataset = _dataset(fields, packing)
    if suffix == ".csv":
        with replacing(path) as temporary:
            write_csv(temporary, dataset, bool(progress), path.name)
        return
    is_store = suffix == ".zarr"
    dataset = split_components(dataset) if split else dataset
    with replacing(path, is_store) as temporary:
        contents = encode(dataset, "Zarr" if is_store else "NetCDF-4", split)
        with (create_zarr if is_store else create_netcdf)(temporary, contents, level) as transfers:
            stream(transfers, progress, path.name)


def _dataset(fields: Mapping[str, Value] | xr.Dataset, packing: Packing | None) -> xr.Dataset:
    if isinstance(fields, xr.DataArray) and fields.name is not None:
        fields = fields.to_dataset()
    if not isinstance(fields, xr.Dataset):
        return as_dataset(fields, "physical" if packing is None else packing)
    # A file has no place for the tuples that label a stacked axis, but its levels say the same.
    stacked = [dim for dim in fields.dims if dim in fields.xindexes and fields.xindexes.is_multi(dim)]
    dataset = fields.reset_index(stacked) if stacked else fields
    if packing is None:
        return dataset
    check_packing(packing)
    return repack(dataset, packing)


def _compression_level(compression: bool | int | None) -> int:
    if compression is True:
        return _DEFAULT_LEVEL
    if compression is not None and compression not in range(10):
        raise ValueError(f"compression must be True, False or a level from 1 to 9, not {compression!r}.")
    return int(compression or 0)

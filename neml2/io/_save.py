"""`save`: fields or a Dataset to NetCDF-4, Zarr, Exodus II, VTK or CSV."""

import os
from collections.abc import Mapping
from pathlib import Path

import xarray as xr

from .._fields import Fields
from .._mesh import Mesh
from ..axes import MESH
from ..types import Value
from ._storage import (
    Format,
    as_path,
    create_netcdf,
    create_zarr,
    encode,
    lies_on,
    on_mesh,
    replacing,
    split_components,
    stream,
    with_mesh,
    write_csv,
    write_exodus,
    write_pvd,
    write_vtu,
)
from ._xarray import Packing, as_dataset, check_packing, repack, without_stale_units

EXODUS = (".e", ".ex2", ".exii", ".exo", ".exodus", ".g", ".gen")
VTK = {".vtu": write_vtu, ".pvd": write_pvd}
# NetCDF under one of these names would mislead whoever opens it next.
OTHER_FORMATS = {
    *(".json", ".mat", ".npy", ".npz", ".parquet", ".pkl", ".pt", ".pth", ".tsv", ".txt", ".xls", ".xlsx"),
    *(".inp", ".msh", ".odb", ".pvtu", ".vti", ".vtk", ".vtkhdf", ".vtm", ".vtp", ".vtr", ".vts", ".xdmf"),
    *(".xmf", ".zip", ".gz"),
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
    mesh: Mesh | None = None,
) -> None:
    """Write named values or a `Dataset` to a file. If that fails, what was at `path` is still there, whole.

    Data is written block by block, so a lazy `Dataset` may be larger than memory.

    Args:
        path: NetCDF-4, unless it ends in `.zarr` or `.csv`; or for ParaView, in `.e` or `.exo` (Exodus II),
            `.vtu` (one state) or `.pvd` (a series). A Zarr store is never written over anything.
        fields: Values by name, or a `Dataset`.
        packing: "physical" writes the tensors' components; "mandel" writes the stored numbers, which come
            back exact to the bit. By default values are written physical and a `Dataset` as it is.
        split: Write one variable per physical component, such as `stress_xy`, following the CF conventions.
        compression: True, or a level from 1 (fast) to 9 (small). It is lossless.
        progress: Whether to show a progress bar. By default Dask's work gets one on a terminal or in a
            notebook.
        mesh: The mesh that the fields lie on; by default the one that they know. All formats but CSV keep
            it, or the part of it that a selection of elements has.

    Examples:
        >>> import neml2, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     neml2.save(f"{folder}/run.nc", {"stress": neml2.SR2.zeros(8).named("grain")})
        ...     neml2.load(f"{folder}/run.nc")["stress"].dims
        ('grain', 'sr2')
    """
    path = as_path(path)
    suffix, level = path.suffix.lower(), _compression_level(compression)
    _check_options(path, suffix, packing, split, level)
    if mesh is not None and not isinstance(mesh, Mesh):
        raise TypeError(f"mesh must be a neml2.Mesh, not {type(mesh).__name__}.")
    if mesh is None:
        mesh = fields.mesh if isinstance(fields, Fields) else None
    elif not isinstance(fields, xr.Dataset | xr.DataArray):
        fields = Fields(fields, mesh=mesh)
    is_physical = split or suffix in (".csv", *EXODUS, *VTK)
    dataset = _dataset(fields, (packing or "physical") if is_physical else packing)
    links = [dataset[axis].encoding.get(MESH) for axis in ("element", "node") if axis in dataset.dims]
    if mesh is None and suffix != ".csv":
        mesh = next((link.mesh for link in links if link), None)
        if mesh is not None and suffix not in (*EXODUS, *VTK) and not lies_on(mesh, dataset):
            mesh = None  # nobody asked for it
    if suffix == ".csv":
        with replacing(path) as temporary:
            write_csv(temporary, dataset, bool(progress), path.name)
    elif suffix in EXODUS:
        write_exodus(path, on_mesh(dataset, mesh, "Exodus"), progress)
    elif suffix in VTK:
        VTK[suffix](path, on_mesh(dataset, mesh, "VTK"), level, progress)
    else:
        is_store = suffix == ".zarr"
        with replacing(path, is_store) as temporary:
            file_format: Format = "Zarr" if is_store else "NetCDF-4"
            contents = encode(split_components(dataset) if split else dataset, file_format, split)
            contents = contents if mesh is None else with_mesh(contents, dataset, mesh, file_format)
            with (create_zarr if is_store else create_netcdf)(temporary, contents, level) as transfers:
                stream(transfers, progress, path.name)


def _check_options(path: Path, suffix: str, packing: Packing | None, split: bool, level: int) -> None:
    if suffix in OTHER_FORMATS:
        raise ValueError(
            f"cannot write {path}: save writes NetCDF-4 (.nc), Zarr (.zarr), Exodus II (.e), "
            "VTK (.vtu, .pvd) and CSV (.csv)."
        )
    if level and suffix in (".csv", *EXODUS):
        raise ValueError(f"cannot write {path} with compression. Leave it out, or write .nc or .zarr.")
    if split and suffix in (*EXODUS, *VTK):
        raise ValueError(f"split=True is for .nc and .zarr. Leave it out to write {path}.")
    if packing == "mandel" and (split or suffix in (".csv", *EXODUS, *VTK)):
        raise ValueError(
            "Exodus, VTK, split=True and CSV write physical components. Leave out packing='mandel'."
        )


def _dataset(fields: Mapping[str, Value] | xr.Dataset, packing: Packing | None) -> xr.Dataset:
    if isinstance(fields, xr.DataArray) and fields.name is not None:
        fields = fields.to_dataset()
    if not isinstance(fields, xr.Dataset):
        return as_dataset(fields, "physical" if packing is None else packing)
    # A file has no place for the tuples that label a stacked axis, but its levels say the same.
    stacked = [dim for dim in fields.dims if dim in fields.xindexes and fields.xindexes.is_multi(dim)]
    dataset = without_stale_units(fields.reset_index(stacked) if stacked else fields)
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

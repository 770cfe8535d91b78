"""`save`: fields or a Dataset to any format that has a writer."""

import os
from collections.abc import Mapping

import xarray as xr

from .._fields import Fields
from .._mesh import Mesh, MeshParts
from .._xarray import (
    Packing,
    as_dataset,
    check_packing,
    linked_mesh,
    repack,
    split_mesh,
    without_mesh,
    without_stale_units,
)
from ..types import Value
from ._files import as_path
from ._format import Output
from ._formats import format_to_write, listing, refuse_foreign, writers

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
    overwrite: bool = False,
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
        overwrite: Whether to replace a file that another program wrote. Our own and CSV files always are.

    Examples:
        >>> import neml2, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     neml2.save(f"{folder}/run.nc", {"stress": neml2.SR2.zeros(8).named("grain")})
        ...     neml2.load(f"{folder}/run.nc")["stress"].dims
        ('grain', 'sr2')
    """
    path = as_path(path)
    file_format, level = format_to_write(path), _compression_level(compression)
    if mesh is not None and not isinstance(mesh, Mesh):
        raise TypeError(f"mesh must be a neml2.Mesh, not {type(mesh).__name__}.")
    for option, is_given in {"mandel": packing == "mandel", "split": split, "compression": level}.items():
        if is_given and option not in file_format.write_options:
            keyword = "packing='mandel'" if option == "mandel" else f"{option}="
            raise ValueError(f"cannot write {path} with {keyword}, which is for {listing(writers(option))}.")
    if split and packing == "mandel":
        raise ValueError("split=True writes physical components. Leave out packing='mandel'.")
    if split or "mandel" not in file_format.write_options:
        packing = packing or "physical"
    if not overwrite:
        refuse_foreign(path)
    dataset, parts = _dataset_and_mesh(fields, mesh, packing)
    if parts is None and file_format.needs_mesh:
        raise ValueError(
            f"{file_format.name} needs a mesh, and these fields have none. neml2.read gives fields with "
            "their file's mesh, and mesh= takes one. Without a mesh, write .nc."
        )
    write = file_format.writers.get(path.suffix.lower()) or file_format.writers[".nc"]
    write(path, Output(dataset, parts, split, level, progress))


def _dataset_and_mesh(
    fields: Mapping[str, Value] | xr.Dataset, mesh: Mesh | None, packing: Packing | None
) -> tuple[xr.Dataset, MeshParts | None]:
    if isinstance(fields, xr.DataArray) and fields.name is not None:
        fields = fields.to_dataset()
    if not isinstance(fields, xr.Dataset):
        fields = fields if mesh is None else Fields(fields, mesh=mesh)
        dataset = as_dataset(fields, "physical" if packing is None else packing)
        mesh = (fields.mesh if isinstance(fields, Fields) else None) or linked_mesh(dataset)
    else:
        dataset, mesh = (
            split_mesh(fields) if mesh is None else (without_stale_units(without_mesh(fields)), mesh)
        )
        dataset = _prepared(dataset, packing)
    return dataset, None if mesh is None else MeshParts.of(mesh)


def _prepared(fields: xr.Dataset, packing: Packing | None) -> xr.Dataset:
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

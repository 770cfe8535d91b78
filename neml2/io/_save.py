"""`save`: fields or a Dataset to any format that has a writer."""

import os
from collections.abc import Mapping

import xarray as xr

from .._fields import Fields
from .._mesh import Mesh, MeshParts
from .._xarray import Packing, as_dataset, linked_mesh, repack, split_mesh, without_mesh, without_stale_units
from ..types import Value
from ._files import as_path
from ._format import Output
from ._formats import format_to_write, listing, refuse_foreign, writers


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
    """Write named values or a `Dataset` to a file. If writing fails, any old file at `path` is left intact.

    Data is written block by block, so lazy fields may be larger than memory.

    Args:
        path: The suffix selects the format: `.zarr`, `.csv`, or for ParaView `.e` or `.exo` (Exodus II),
            `.vtu` (one step) or `.pvd` (a series). The default is NetCDF-4. A Zarr store needs a new path.
        fields: `Fields`, a dict of values, or a `Dataset`.
        packing: "physical" writes the tensors' real components. "mandel" writes the stored numbers, which
            are read back exact to the bit. By default values are written physical, and a `Dataset` as it is.
        split: Write one variable per physical component, such as `stress_xy`, following the CF conventions.
        compression: True, or a level from 1 (fast) to 9 (small). It is lossless, and for NetCDF and Zarr.
        progress: Whether to show a progress bar. By default lazy data gets one in a terminal or a notebook.
        mesh: The mesh that the fields lie on, by default their own. All formats but CSV store it. If the
            fields have only some of its elements, only that part is stored.
        overwrite: Whether to replace a file that another program wrote. Files from `save` and CSV files
            are always replaced.

    Examples:
        >>> import neml2, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     neml2.save(f"{folder}/run.nc", {"stress": neml2.SR2.zeros(8).named("grain")})
        ...     neml2.load(f"{folder}/run.nc")["stress"].dims
        ('grain', 'sr2')
    """
    path = as_path(path)
    if compression is not None and compression not in range(10):
        raise ValueError(f"compression must be True, False or a level from 1 to 9, not {compression!r}.")
    file_format, level = format_to_write(path), 4 if compression is True else int(compression or 0)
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
    dataset, mesh = _dataset_and_mesh(fields, mesh, packing)
    if mesh is None and file_format.needs_mesh:
        raise ValueError(
            f"{file_format.name} needs a mesh, and these fields have none. neml2.read gives fields with "
            "their file's mesh, and mesh= takes one. Without a mesh, write .nc."
        )
    write = file_format.writers.get(path.suffix.lower()) or file_format.writers[".nc"]
    write(path, Output(dataset, None if mesh is None else MeshParts.of(mesh), split, level, progress))


def _dataset_and_mesh(
    fields: Mapping[str, Value] | xr.Dataset, mesh: Mesh | None, packing: Packing | None
) -> tuple[xr.Dataset, Mesh | None]:
    if isinstance(fields, xr.DataArray) and fields.name is not None:
        fields = fields.to_dataset()
    if not isinstance(fields, xr.Dataset):
        fields = fields if mesh is None else Fields(fields, mesh=mesh)
        dataset = as_dataset(fields, "physical" if packing is None else packing)
        return dataset, (fields.mesh if isinstance(fields, Fields) else None) or linked_mesh(dataset)
    dataset, mesh = split_mesh(fields) if mesh is None else (without_stale_units(without_mesh(fields)), mesh)
    # A file cannot hold the tuples that label a stacked axis, but the axis's levels hold the same labels.
    if stacked := [dim for dim in dataset.dims if dim in dataset.xindexes and dataset.xindexes.is_multi(dim)]:
        dataset = dataset.reset_index(stacked)
    return dataset if packing is None else repack(dataset, packing), mesh

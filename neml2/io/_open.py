"""`open_dataset` and `load`: any supported file, recognised by its content."""

import functools
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from .._mesh import Mesh
from ..axes import MESH, MeshLink, did_you_mean
from ..types import Value
from ._errors import closed_on_error, import_extra
from ._storage import Stamp, as_path, bytes_to_read, require_available
from ._xarray import field_variables, mark_units, read_fields, requested_chunks
from .readers import Format, MeshReader, find_format, no_mesh, read_gathered, take_mesh


def open_dataset(path: str | os.PathLike[str], chunks: Any = None, **options: Any) -> xr.Dataset:
    """A file as a `Dataset` in our convention, lazy where the format allows. Close it when done.

    NetCDF, Zarr, Exodus II, VTK, DAMASK, CSV and NEML2's `result.pt` are told apart by their content.

    Args:
        path: The file, or the folder of a Zarr store.
        chunks: Back the data with Dask: "auto", a size for every batch axis, or sizes by axis.
        **options: The format's own. NetCDF and Zarr take `group`, `mask_and_scale` and `decode_times`;
            `result.pt` takes `types` and `dims`; tables take `shear`, `index`, `names`, `sep`, `decimal`,
            `skiprows` and `encoding`; VTK takes `order` and `shear`.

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
    dataset, read_mesh = open_file(path, options)
    if read_mesh is not no_mesh:
        link_mesh(dataset, MeshLink(_LaterMesh(path.absolute(), Stamp.of(path), options)))
    if chunks is None:
        return dataset
    with closed_on_error(dataset):
        sizes = requested_chunks(dataset, chunks)
        # A name of its own keeps Dask from taking this file for an earlier one at the same path.
        chunked = dataset.chunk(sizes, name_prefix="open-", token=os.urandom(16).hex())
    chunked.set_close(dataset.close)
    return chunked


def load(
    path: str | os.PathLike[str], roles: Mapping[str, str] | None = None, **options: Any
) -> dict[str, Value]:
    """All fields of a file as typed, labelled values in a plain dict. `read` gives them as `Fields`.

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
    dataset, read_mesh = open_file(as_path(path), without_chunks("load", options))
    with dataset:
        require_room(path, dataset)
        if (mesh := read_mesh()) is not None:
            link_mesh(dataset, MeshLink(mesh))
        return read_fields(dataset, roles, take=True)


def link_mesh(dataset: xr.Dataset, link: MeshLink) -> None:
    for axis in {"element", "node"} & {*dataset.coords}:
        dataset.variables[axis].encoding[MESH] = link


class _LaterMesh:
    """Reads a file's mesh when a field first needs it, unless the file has changed by then."""

    def __init__(self, path: Path, stamp: Stamp, options: Mapping[str, Any]) -> None:
        self.path, self.stamp, self.options = path, stamp, options

    def __reduce__(self) -> tuple[Any, ...]:
        return _LaterMesh, (self.path, self.stamp, self.options)

    def __call__(self) -> Mesh | None:
        return self._mesh

    @functools.cached_property
    def _mesh(self) -> Mesh | None:
        if not self.path.exists() or Stamp.of(self.path) != self.stamp:
            return None
        dataset, read_mesh = open_file(self.path, self.options)
        with dataset:
            return read_mesh()


def open_file(
    path: Path, options: Mapping[str, Any], gather: bool | None = False, keep: Collection[str] = ()
) -> tuple[xr.Dataset, MeshReader]:
    """A file's Dataset, and the function that reads its mesh while that is open.

    With `gather`, sets of components are joined, and only those in `keep` stay as they were too. With None,
    a file that we saved is spared.
    """
    reader = find_format(path, options)
    known = _options(reader, gather is not False)
    if option := next((option for option in options if option not in known), None):
        takes = f"takes {', '.join(known)}" if known else "takes no options"
        raise TypeError(
            f"the option {option!r} does not apply to {path}, whose format {takes}."
            + did_you_mean(option, known)
        )
    if gather is False:
        dataset = reader.read(path, **options)
    else:
        dataset = read_gathered(reader, path, options, keep, even_ours=bool(gather))
    return mark_units(dataset), take_mesh(path, dataset)


def without_chunks(function: str, options: Mapping[str, Any]) -> dict[str, Any]:
    if options.get("chunks") is not None:
        raise TypeError(f"{function} reads everything into memory. For chunks=, use neml2.open_dataset.")
    return {option: value for option, value in options.items() if option != "chunks"}


def require_room(path: str | os.PathLike[str], dataset: xr.Dataset) -> None:
    remedy = (
        "Read a part with neml2.read(path, fields=..., sel=...), or work in chunks with "
        'neml2.open_dataset(path, chunks="auto") and neml2.map_batches.'
    )
    nbytes = bytes_to_read(field_variables(dataset).values())
    require_available(as_path(path), nbytes, "the fields that it declares", remedy)


def format_options(path: Path, given: Collection[str], gather: bool) -> list[str]:
    """The options that `open_file` takes for this file."""
    return _options(find_format(path, given), gather)


def _options(reader: Format, gather: bool) -> list[str]:
    return list(dict.fromkeys([*reader.options, *["shear"] * gather]))

"""Fields and their mesh to a NetCDF file or a Zarr store."""

from pathlib import Path

from ..._xarray import add_mesh, part_with
from .._files import replacing, stream
from .._format import Output
from ._encode import Container, Contents, encode
from ._file import create_netcdf
from ._split import split_components
from ._ugrid import add_ugrid


def write(path: Path, output: Output) -> None:
    with replacing(path) as temporary:
        contents = contents_of(output, "NetCDF-4")
        with create_netcdf(temporary, contents, output.compression) as transfers:
            stream(transfers, output.progress, path.name)


def contents_of(output: Output, container: Container) -> Contents:
    dataset = split_components(output.dataset) if output.split else output.dataset.copy()
    if output.mesh is not None:
        add_mesh(dataset, mesh := part_with(output.mesh, output.dataset))
        add_ugrid(dataset, mesh)
    return encode(dataset, container, output.split)

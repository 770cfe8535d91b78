"""Opening a file as a Dataset: the format's reader runs, and then components are gathered into types."""

import contextlib
import os
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import xarray as xr

from .._environment import import_extra
from .._xarray import LazyMesh, mark_units, mesh_variables, requested_chunks, with_link, without_mesh
from ..axes import did_you_mean
from ._errors import closed_on_error
from ._format import Format
from ._formats import find_format
from ._gather import GATHERING, Gathering
from ._runs import PathLike, Run, find_run


def open_dataset(path: PathLike, chunks: Any = None, **options: Any) -> xr.Dataset:
    """Open a file as an xarray `Dataset`, lazily where the format allows. Close it when done.

    It has the same fields as `read` returns, and the mesh as coordinates. `Fields(dataset)` converts it.

    Args:
        path: One file, or a pattern for the pieces of one parallel run, such as `out.e.4.*`.
        chunks: Makes the variables Dask arrays: "auto", one size for all batch axes, or a dict by axis.
        **options: `gather`, `shear`, `order` and the format's own options, as in `read`.

    Examples:
        >>> import neml2, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     neml2.save(f"{folder}/run.nc", {"stress": neml2.SR2.fill(1, 2, 3, 4, 5, 6)})
        ...     with neml2.open_dataset(f"{folder}/run.nc") as dataset:
        ...         dataset["stress"].sel(sr2="xy").item()
        6.0
    """
    if chunks is not None:
        import_extra("dask.array", "chunks=")
    opened = open_run(find_run(path), options)
    with closed_on_error(opened):
        dataset, mesh = opened, {x: opened.variables[x] for x in mesh_variables(opened).values()}
        if chunks is not None:
            sizes = requested_chunks(dataset := without_mesh(opened), chunks)
            # A random token keeps Dask from reusing the chunks of an earlier file at the same path.
            dataset = dataset.chunk(sizes, name_prefix="open-", token=os.urandom(16).hex())
            dataset = dataset.assign_coords(mesh)
        dataset = with_link(dataset, LazyMesh(opened) if mesh else None)
    dataset.set_close(opened.close)
    return dataset


def options_of(file_format: Format) -> list[str]:
    """The names of the options that `open_run` takes for a format."""
    return [option.name for option in (*file_format.options, *GATHERING)]


def open_run(run: Run, options: Mapping[str, Any], keep: Collection[str] = ()) -> xr.Dataset:
    """Open a run and gather its components. Those named in `keep` also stay as separate variables."""
    file_format = find_format(run.files[0], options)
    known = options_of(file_format)
    if option := next((option for option in options if option not in known), None):
        raise TypeError(
            f"the option {option!r} does not apply to {run.name}, whose format takes {', '.join(known)}."
            + did_you_mean(option, known)
        )
    own = dict(options)
    common = {option.name: own.pop(option.name) for option in GATHERING if option.name in own}
    gathering, join = Gathering(run.name, file_format, **common), file_format.join_pieces
    with contextlib.ExitStack() as stack:
        pieces = [stack.enter_context(file_format.read(file, **own)) for file in run.files]
        raw = join(run.files, pieces) if join and len(pieces) > 1 else pieces[0]
        dataset = mark_units(gathering.applied_to(raw, keep).copy())
        dataset.set_close(partial(_close, pieces))
        stack.pop_all()
    return dataset


def _close(datasets: list[xr.Dataset]) -> None:
    for dataset in datasets:
        dataset.close()

"""The one way in: a format's reader, and then one pass that gathers components."""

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
    """A file as a `Dataset` in our convention, lazy where the format allows. Close it when done.

    It has the fields of `read`, and the mesh as coordinates, so `Fields(dataset)` is what `read` gives.

    Args:
        path: As in `read`, but only one file or one parallel run.
        chunks: Back the data with Dask: "auto", a size for every batch axis, or sizes by axis.
        **options: `gather`, `shear`, `order` and the format's own, as in `read`.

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
            # A name of its own keeps Dask from taking this file for an earlier one at the same path.
            dataset = dataset.chunk(sizes, name_prefix="open-", token=os.urandom(16).hex()).assign_coords(
                mesh
            )
        dataset = with_link(dataset, LazyMesh(opened) if mesh else None)
    dataset.set_close(opened.close)
    return dataset


def options_of(run: Run, given: Collection[str]) -> list[str]:
    """Those that `open_run` takes for this run."""
    return _option_names(find_format(run.files[0], given))


def _option_names(file_format: Format) -> list[str]:
    return [option.name for option in (*file_format.options, *GATHERING)]


def open_run(run: Run, options: Mapping[str, Any], keep: Collection[str] = ()) -> xr.Dataset:
    """A run's Dataset, gathered. The components that are named in `keep` also stay as they were."""
    file_format = find_format(run.files[0], options)
    known = _option_names(file_format)
    if option := next((option for option in options if option not in known), None):
        raise TypeError(
            f"the option {option!r} does not apply to {run.name}, whose format takes {', '.join(known)}."
            + did_you_mean(option, known)
        )
    own = dict(options)
    gathering = Gathering(
        run.name, file_format, **{x.name: own.pop(x.name) for x in GATHERING if x.name in own}
    )
    with contextlib.ExitStack() as stack:
        pieces = [stack.enter_context(file_format.read(file, **own)) for file in run.files]
        raw = (
            file_format.join_pieces(run.files, pieces)
            if file_format.join_pieces and pieces[1:]
            else pieces[0]
        )
        dataset = mark_units(gathering.applied_to(raw, keep).copy())
        dataset.set_close(partial(_close, pieces))
        stack.pop_all()
    return dataset


def _close(datasets: list[xr.Dataset]) -> None:
    for dataset in datasets:
        dataset.close()

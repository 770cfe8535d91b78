"""`read` and `load`: a file, a part of one or many of them, as `Fields`."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from .._core import axis_labels
from .._environment import import_extra
from .._fields import Fields, joined, naming
from .._resources import require_available
from .._units import UnitError
from .._xarray import (
    as_fields,
    field_variables,
    read_mesh,
    requested_chunks,
    state_dims,
    without_lost_mesh,
    without_mesh,
)
from ..axes import AxisError
from ..types import Value
from ..types.verbs import Join, as_tuple, by_name, name_and_coords
from ._files import bytes_to_read
from ._open import open_run
from ._runs import PathLike, Run, find_runs, in_certain_order
from ._selection import Selection, positions_of, selected

FILE_COORDINATE = "file"
_IF_TOO_LARGE = (
    'Work on it lazily with neml2.read(path, chunks="auto"), or read a part with fields= and sel=.'
)


def read(
    path: PathLike | Iterable[PathLike],
    roles: Mapping[str, str] | None = None,
    *,
    fields: str | Iterable[str] | None = None,
    sel: Mapping[str, Any] | None = None,
    isel: Mapping[str, Any] | None = None,
    method: str | None = None,
    tolerance: Any = None,
    along: str | Mapping[str, Any] | None = None,
    join: Join | Literal["pad"] | None = None,
    preprocess: Callable[[Fields], Mapping[str, Value]] | None = None,
    chunks: Any = None,
    gather: bool = True,
    **options: Any,
) -> Fields:
    """The fields of a file, or of several, with their mesh if they have one.

    Text along one axis becomes a coordinate.

    Args:
        path: A file, whose content tells its format; a list of them; or a pattern such as `runs/*.e`, whose
            matches are sorted with digits as numbers. A path that exists is never a pattern. The pieces of a
            parallel run, `out.e.4.*`, count as one file, and are joined by their ids.
        roles: What some axes are, as in `from_xarray`.
        fields: The fields to read. By default all.
        sel: The entries to read, as `Fields.sel` takes them.
        isel: The same by position, which comes first.
        method: How `sel` matches a label that is not there, such as "nearest". With `along`, a
            coordinate says which label was taken from each file.
        tolerance: The furthest that `method` may look.
        along: The axis on which to join several files: a new one, or one that they have and continue. A
            mapping such as `{"rate": [0.1, 1]}` labels it. A coordinate `file` names each entry's source.
        join: How to bring the files onto the same labels on other axes, as in `concat`. By default they must
            be equal. "outer" pads with NaN, and "pad" lets each file keep its own times.
        preprocess: A function from the `Fields` of one file, as selected, to those that are to be joined. It
            brings runs with their own times, units or meshes to common axes, with one in memory at a time.
        chunks: Leave the numbers in the file until they are needed: "auto", a size for every batch axis, or
            sizes by axis. It needs the extra `parallel`. See `Fields.compute`.
        gather: Whether to join components such as `stress_xx` or `S11` into types, and integration points
            into a sub axis `qp`. With False, the names are the file's. A file from `save` stays as it is.
        **options: `shear` and `order`, which say what a file's components are, and the format's own.

    Raises:
        MemoryError: Before anything is allocated, if what is to be read from a file does not fit.

    Examples:
        >>> import neml2, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     for n in (1, 2, 10):
        ...         neml2.save(f"{folder}/run{n}.nc", {"force": neml2.Scalar([0, n], dims="time")})
        ...     runs = neml2.read(f"{folder}/run*.nc", along={"rate": [0.1, 1, 10]}, isel={"time": -1})
        >>> runs.force.data.tolist(), runs.coords["file"].tolist()
        ([1.0, 2.0, 10.0], ['run1.nc', 'run2.nc', 'run10.nc'])
    """
    names = fields if fields is None or isinstance(fields, str) else tuple(fields)
    runs = find_runs(path)
    selection = Selection(names, by_name(isel, {}), by_name(sel, {}), method, tolerance)
    if chunks is not None:
        import_extra("dask", "chunks=")
    # Each file needs the options anew, so an iterator becomes a list.
    options = {name: list(x) if isinstance(x, Iterator) else x for name, x in options.items()}
    read_one = partial(
        _read_one, roles=roles, options={"gather": gather, **options}, preprocess=preprocess, chunks=chunks
    )
    if along is not None:
        return _read_along(runs, isinstance(path, str | os.PathLike), along, join, selection, read_one)
    if len(runs) > 1:
        raise ValueError(
            f"there are {len(runs)} files, from {runs[0].name} to {runs[-1].name}. Say how to join them: "
            "along='run' stacks them on a new axis, and along='time' continues that one."
        )
    return read_one(runs[0], selection)


def load(path: PathLike, roles: Mapping[str, str] | None = None, **options: Any) -> dict[str, Value]:
    """The fields that `read` gives, in a plain dict.

    Examples:
        >>> import neml2, tempfile
        >>> rate = neml2.Scalar.zeros(8, 12).named("grain", "slip").retag(slip="sub")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     neml2.save(f"{folder}/run.nc", {"rate": rate})
        ...     neml2.load(f"{folder}/run.nc")["rate"].roles
        ('batch', 'sub')
    """
    return dict(read(path, roles, **options))


def _read_one(
    run: Run,
    selection: Selection,
    roles: Mapping[str, str] | None,
    options: Mapping[str, Any],
    preprocess: Callable[[Fields], Mapping[str, Value]] | None,
    chunks: Any,
) -> Fields:
    with open_run(run, options, keep=as_tuple(selection.fields or ())) as whole:
        picks = positions_of(without_mesh(whole), selection)
        # A selection keeps the whole mesh, at the states that were chosen.
        states = {dim: np.atleast_1d(picks[dim]) for dim in picks.keys() & state_dims(whole)}
        mesh = read_mesh(whole.isel(states), run.name)
        dataset = selected(without_mesh(whole) if mesh else without_lost_mesh(whole), selection, picks)
        if chunks is None:
            nbytes = bytes_to_read(field_variables(dataset).values())
            require_available(run.name, nbytes, "the fields that it declares", _IF_TOO_LARGE)
        else:
            chunks = requested_chunks(dataset, chunks, mesh is not None)
        if roles is not None:
            roles = {dim: role for dim, role in roles.items() if dim in dataset.dims or dim not in whole.dims}
        fields = as_fields(dataset, roles, take=True, mesh=mesh, chunks=chunks)
    single = [dim for dim, positions in picks.items() if not positions.ndim and dim in fields.sizes]
    return fields.squeeze(single) if preprocess is None else _processed(preprocess(fields.squeeze(single)))


def _processed(result: Any) -> Fields:
    """What `preprocess` gave, without a mesh that no field lies on."""
    if not isinstance(result, Mapping):
        raise TypeError(
            f"preprocess gave a {type(result).__name__}. It must give Fields, or a dict of values."
        )
    fields = Fields(result)
    return fields if {"element", "node"} & fields.sizes.keys() else Fields(dict(fields), fields.attrs)


def _read_along(
    sources: list[Run],
    are_matches: bool,
    along: Any,
    join: str | None,
    selection: Selection,
    read_one: Callable[[Run, Selection], Fields],
) -> Fields:
    dim, labels = name_and_coords(along)
    of_the_whole, of_each = selection.split([dim, FILE_COORDINATE])
    if are_matches and labels is not None:
        sources = in_certain_order(sources, axis_labels(dim, labels[dim]).values.tolist())
    runs: list[Fields] = []
    for source in sources:
        with naming(str(source.name)):
            run = read_one(source, of_each)
        if runs and run.mesh == runs[0].mesh:
            run._link(runs[0].mesh)  # so that memory holds one
        runs.append(run)
    names = _short_names([source.name for source in sources])
    if labels is None and not any([dim in run.sizes or dim in run._scalars for run in runs]):
        along = {dim: names}
    elif labels is None and are_matches:
        in_certain_order(sources)
    try:
        result = joined(runs, names, along, {"join": join})
        for name in runs[0]._auxiliary.keys() - result.coords.keys():
            raise AxisError(
                f"the coordinate {name!r} differs between the files, and a coordinate lies along one axis "
                f"alone. Reduce each run, or call .drop_vars({name!r})."
            )
    except (AxisError, UnitError) as error:
        error.args = (f"{error}\nTo change each run before they are joined, give read preprocess=function.",)
        raise
    if FILE_COORDINATE not in (*result, *result.sizes, *result.coords):
        sizes = [run.sizes.get(dim, 1) for run in runs]
        result = result.assign_coords({FILE_COORDINATE: (dim, np.repeat(names, sizes))})
    return of_the_whole.of(result)


def _short_names(paths: Sequence[Path]) -> list[str]:
    """The paths from the folder that holds them all."""
    whole = [Path(os.path.abspath(path)) for path in paths]
    folder = os.path.commonpath([path.parent for path in whole])
    return [path.relative_to(folder).as_posix() for path in whole]

"""`read` and `load`, which give a file, a selection from it, or many files as `Fields`."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import xarray as xr

from .._core import axis_labels
from .._environment import import_extra
from .._fields import Fields, closest, joined, naming
from .._resources import require_available
from .._units import UnitError
from .._xarray import (
    all_coordinates,
    as_fields,
    field_variables,
    read_mesh,
    read_roles,
    requested_chunks,
    role_in_name,
    state_dims,
    without_lost_mesh,
    without_mesh,
)
from ..axes import AxisError, LabelError
from ..types import Value
from ..types.verbs import Join, as_tuple, by_name, name_and_coords
from ._files import bytes_to_read
from ._open import open_run
from ._runs import PathLike, Run, find_runs, in_certain_order, short_names

FILE_COORDINATE = "file"
_IF_TOO_LARGE = (
    'Work on it lazily with neml2.read(path, chunks="auto"), or read a part with fields= and sel=.'
)


class _Selection(NamedTuple):
    fields: str | Iterable[str] | None
    isel: Mapping[str, Any]
    sel: Mapping[str, Any]
    method: str | None
    tolerance: Any = None

    def split(self, names: Collection[str]) -> tuple["_Selection", "_Selection"]:
        """Two selections: one with the keys for these axes or coordinates, and one with all other keys."""

        def with_keys(are_among: bool) -> _Selection:
            isel, sel = [{k: x[k] for k in x if (k in names) == are_among} for x in (self.isel, self.sel)]
            return self._replace(isel=isel, sel=sel)

        return with_keys(True), with_keys(False)

    def of(self, fields: Fields) -> Fields:
        return fields.isel(self.isel).sel(self.sel, method=self.method, tolerance=self.tolerance)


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
    """Read the fields of one file or of several, with their mesh if they have one.

    Text along one axis becomes an auxiliary coordinate of that axis.

    Args:
        path: A file, a list of files, or a pattern such as `runs/*.e`. The content tells the format. Matches
            are sorted by their numbers, so `run2` precedes `run10`. An existing path is never taken as a
            pattern. The pieces of a parallel run, `out.e.4.*`, are joined by their ids and count as one file.
        roles: The roles of some axes, such as `{"slip": "sub"}`. See `from_xarray`.
        fields: The names of the fields to read. By default all are read.
        sel: The entries to read, by label, such as `{"time": 0.5}`. See `Fields.sel`.
        isel: The entries to read, by position, such as `{"time": -1}`. It is applied before `sel`.
        method: How `sel` matches a label that the file lacks, such as "nearest". With `along`, a
            coordinate records the label that was taken from each file.
        tolerance: The largest distance between a wanted label and the one that `method` finds.
        along: The axis on which to join several files: a new axis, or one that each file continues. A dict
            such as `{"rate": [0.1, 1]}` also labels it. The coordinate `file` names each entry's source.
        join: What to do if the files' labels differ on another axis, as in `concat`. By default that raises.
            "outer" fills the gaps with NaN, and "pad" lets each file keep its own times.
        preprocess: A function that takes the selected `Fields` of one file, and returns those to be joined.
            Use it to bring different times, units or meshes to common axes, with one run in memory at a time.
        chunks: Makes the fields lazy, so that numbers are read only when needed: "auto", one size for all
            batch axes, or a dict by axis. It needs the extra `parallel`. See `Fields.compute`.
        gather: Whether to join components such as `stress_xx` or `S11` into types, and integration points
            into a sub axis `qp`. False keeps the file's own names. A file from `save` is left as it is.
        **options: The format's own options, and two for all formats. `shear` says whether the file's shears
            are "tensor" (physical), "mandel" (times √2) or "engineering" (times 2). `order` names an array's
            unnamed components, as in "xx yy zz xy yz xz". Each may also be a dict by field.

    Raises:
        MemoryError: If what is to be read from a file does not fit in memory. Nothing has been allocated.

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
    selection = _Selection(names, by_name(isel, {}), by_name(sel, {}), method, tolerance)
    if chunks is not None:
        import_extra("dask", "chunks=")
    # An iterator would be used up by the first file.
    options = {name: list(x) if isinstance(x, Iterator) else x for name, x in options.items()}
    options["gather"] = gather
    read_one = partial(_read_one, roles=roles, options=options, preprocess=preprocess, chunks=chunks)
    if along is not None:
        return _read_along(runs, isinstance(path, str | os.PathLike), along, join, selection, read_one)
    if len(runs) > 1:
        raise ValueError(
            f"there are {len(runs)} files, from {runs[0].name} to {runs[-1].name}. Say how to join them: "
            "along='run' stacks them on a new axis, and along='time' continues that one."
        )
    return read_one(runs[0], selection)


def load(path: PathLike, roles: Mapping[str, str] | None = None, **options: Any) -> dict[str, Value]:
    """Read a file into a plain dict of values. It is `dict(read(path, roles, **options))`; see `read`.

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
    selection: _Selection,
    roles: Mapping[str, str] | None,
    options: Mapping[str, Any],
    preprocess: Callable[[Fields], Mapping[str, Value]] | None,
    chunks: Any,
) -> Fields:
    with open_run(run, options, keep=as_tuple(selection.fields or ())) as whole:
        picks = _positions_of(without_mesh(whole), selection)
        # The mesh keeps all elements and nodes. If it moves, only the chosen steps are read.
        states = {dim: np.atleast_1d(picks[dim]) for dim in picks.keys() & state_dims(whole)}
        mesh = read_mesh(whole.isel(states), run.name)
        dataset = without_mesh(whole) if mesh else without_lost_mesh(whole)
        if selection.fields is not None:
            dataset = _with_fields(dataset, as_tuple(selection.fields))
        dataset = dataset.isel({dim: _as_slice(x) for dim, x in picks.items() if dim in dataset.dims})
        if chunks is None:
            nbytes = bytes_to_read(field_variables(dataset).values())
            require_available(run.name, nbytes, "the fields that it declares", _IF_TOO_LARGE)
        else:
            chunks = requested_chunks(dataset, chunks, mesh is not None)
        if roles is not None:
            roles = {dim: role for dim, role in roles.items() if dim in dataset.dims or dim not in whole.dims}
        fields = as_fields(dataset, roles, take=True, mesh=mesh, chunks=chunks)
    single = [dim for dim, positions in picks.items() if not positions.ndim and dim in fields.sizes]
    if preprocess is None:
        return fields.squeeze(single)
    if not isinstance(result := preprocess(fields.squeeze(single)), Mapping):
        raise TypeError(f"preprocess gave a {type(result).__name__}, but must return Fields or a dict.")
    fields = Fields(result)  # which keeps its mesh only if a field still lies on it
    return fields if {"element", "node"} & fields.sizes.keys() else Fields(dict(fields), fields.attrs)


def _read_along(
    sources: list[Run],
    is_pattern: bool,
    along: Any,
    join: str | None,
    selection: _Selection,
    read_one: Callable[[Run, _Selection], Fields],
) -> Fields:
    dim, labels = name_and_coords(along)
    of_the_whole, of_each = selection.split([dim, FILE_COORDINATE])
    if is_pattern and labels is not None:
        sources = in_certain_order(sources, axis_labels(dim, labels[dim]).values.tolist())
    runs: list[Fields] = []
    for source in sources:
        with naming(str(source.name)):
            run = read_one(source, of_each)
        if runs and run.mesh == runs[0].mesh:
            run._link(runs[0].mesh)  # share one copy of the mesh
        runs.append(run)
    names = short_names(sources)
    if labels is None and not any([dim in run.sizes or dim in run._scalars for run in runs]):
        along = {dim: names}
    elif labels is None and is_pattern:
        in_certain_order(sources)
    try:
        result = joined(runs, names, along, {"join": join})
        for name in runs[0]._auxiliary.keys() - result.coords.keys():
            raise AxisError(
                f"the coordinate {name!r} differs between the files, but a coordinate can lie along only "
                f"one axis. Reduce each run, or call .drop_vars({name!r})."
            )
    except (AxisError, UnitError) as error:
        error.args = (f"{error}\nTo change each run before they are joined, give read preprocess=function.",)
        raise
    if FILE_COORDINATE not in (*result, *result.sizes, *result.coords):
        sizes = [run.sizes.get(dim, 1) for run in runs]
        result = result.assign_coords({FILE_COORDINATE: (dim, np.repeat(names, sizes))})
    return of_the_whole.of(result)


def _with_fields(dataset: xr.Dataset, names: tuple[str, ...]) -> xr.Dataset:
    """A Dataset of only these fields, and the coordinates along their axes."""
    coordinates = all_coordinates(dataset)
    known = [str(name) for name in field_variables(dataset) if name not in coordinates]
    for name in names:
        if name not in dataset.variables:
            raise LabelError(f"there is no field {name!r}. {closest(str(name), known)}")
    dims = {dim for name in names for dim in dataset.variables[name].dims}
    scalars = [name for name, variable in dataset.coords.variables.items() if not variable.ndim]
    along = [name for name in (*dataset.dims, *coordinates, *scalars) if name in dataset.variables]
    kept = [*names, *[name for name in along if set(dataset.variables[name].dims) <= dims]]
    variables = {name: dataset.variables[name] for name in kept}
    return xr.Dataset(variables, attrs=dataset.attrs).set_coords(variables.keys() & dataset.coords.keys())


def _positions_of(dataset: xr.Dataset, selection: _Selection) -> dict[str, Any]:
    """The chosen positions on each axis, found by applying the selection to fields of 0, 1, 2..."""
    if not (named := [*selection.isel, *selection.sel]):
        return {}
    keys = [name for name in named if name in dataset.variables and dataset.variables[name].ndim == 1]
    roles = read_roles(dataset)
    dims = [str(dim) for dim in roles if roles[dim] != "base" and not role_in_name(dim)]
    stand_ins = {f"<{dim}>": (dim, np.arange(dataset.sizes[dim])) for dim in dims}
    index = as_fields(_with_fields(dataset.assign(stand_ins), (*stand_ins, *keys)))
    index |= {dim: index.pop(f"<{dim}>") for dim in dims}  # so that errors name the axis
    chosen = selection.of(index)
    picks = {}
    for dim in dims:
        if chosen[dim].dims not in ((), (dim,)):
            raise AxisError(
                f"the key for {dim!r} lies along other axes, but read selects on each axis separately. "
                "Read first, and then select pointwise with sel or isel."
            )
        picks[dim] = chosen[dim].to_numpy()
    return picks


def _as_slice(positions: Any) -> Any:
    """Consecutive positions as a slice, which files read faster than a list."""
    if not len(positions := np.atleast_1d(positions)):
        return slice(0)
    return positions if (np.diff(positions) != 1).any() else slice(int(positions[0]), int(positions[-1]) + 1)

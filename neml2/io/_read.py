"""`read`: a file, a part of one or many of them, as `Fields`."""

import glob
import io
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from .._fields import Fields, joined, naming
from ..types.verbs import Join, by_name, name_and_coords
from ._open import open_to_read, require_room
from ._part import Part, selected
from ._storage import as_path
from ._xarray import as_fields, component_axis

PathLike = str | os.PathLike[str]

FILE_COORDINATE = "file"


def read(
    path: PathLike | Iterable[PathLike],
    roles: Mapping[str, str] | None = None,
    *,
    fields: str | Iterable[str] | None = None,
    sel: Mapping[str, Any] | None = None,
    isel: Mapping[str, Any] | None = None,
    method: str | None = None,
    along: str | Mapping[str, Any] | None = None,
    join: Join | None = None,
    **options: Any,
) -> Fields:
    """The fields of a file, or of several, in memory. Text along one axis becomes a coordinate.

    Args:
        path: Any file that `open_dataset` reads; a list of them; or a pattern such as "runs/*.e", whose
            matches are sorted with digits as numbers. A path that exists is never a pattern.
        roles: What some axes are, as in `from_xarray`.
        fields: The fields to read. By default all.
        sel: The entries to read, as `Fields.sel` takes them.
        isel: The same by position, which comes first.
        method: How `sel` matches a label that is not there, such as "nearest".
        along: The axis on which to join several files: a new one, or one that they have and continue. A
            mapping such as `{"rate": [0.1, 1]}` labels it. A coordinate `file` names each entry's source.
        join: How to bring the files onto the same labels on other axes, as in `concat`. By default they must
            be equal. "outer" pads with NaN.
        **options: The format's own, as in `open_dataset`.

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
    paths, part = _paths(path), Part(names, by_name(isel, {}), by_name(sel, {}), method)
    if along is not None:
        return _read_along(paths, along, join, part, roles, options)
    if len(paths) > 1:
        raise ValueError(
            f"there are {len(paths)} files, from {paths[0]} to {paths[-1]}. Say how to join them: "
            "along='run' stacks them on a new axis, and along='time' continues that one."
        )
    return _read_one(paths[0], part, roles, options)[0]


def _paths(given: PathLike | Iterable[PathLike]) -> list[Path]:
    if isinstance(given, Iterable) and not isinstance(given, str | bytes | os.PathLike | io.IOBase):
        paths = [as_path(each) for each in given]
        if not paths:
            raise ValueError("the list of files is empty.")
        # A set has no order, and `Path.glob` gives that of the disk.
        return paths if isinstance(given, Sequence | np.ndarray) else sorted(paths, key=_digits_as_numbers)
    path = as_path(given)
    if path.exists() or not glob.has_magic(str(path)):
        return [path]
    folder = next(parent for parent in path.parents if parent.is_dir())  # whose name is no pattern either
    matches = glob.glob(str(path.relative_to(folder)), root_dir=folder, recursive=True)
    if not matches:
        raise FileNotFoundError(f"there is no file {path}, and none matches it as a pattern.")
    return sorted([folder / match for match in matches], key=_digits_as_numbers)


def _digits_as_numbers(path: Path) -> tuple[list[Any], str]:
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if number % 2 else piece for number, piece in enumerate(pieces)], str(path)


def _read_one(
    path: Path, part: Part, roles: Mapping[str, str] | None, options: Mapping[str, Any]
) -> tuple[Fields, list[str]]:
    """The part, and the names of the fields that describe the file's mesh."""
    with open_to_read("read", path, options) as whole:
        dataset, single = selected(whole, part)
        require_room(path, dataset)
        if roles is not None and dataset is not whole:
            roles = {dim: role for dim, role in roles.items() if dim in dataset.dims or dim not in whole.dims}
        return as_fields(dataset, roles, take=True).squeeze(single), _about_the_mesh(whole)


def _read_along(
    paths: list[Path],
    along: Any,
    join: Join | None,
    part: Part,
    roles: Mapping[str, str] | None,
    options: Mapping[str, Any],
) -> Fields:
    dim, labels = name_and_coords(along)
    of_the_whole, of_each = part.split([dim, FILE_COORDINATE])
    runs = []
    for path in paths:
        with naming(str(path)):
            run, static = _read_one(path, of_each, roles, options)
        runs.append(run)
    names = _short_names(paths)
    is_new = not any([dim in run.sizes for run in runs])
    if is_new and labels is None:
        along = {dim: names}
    # If `block` gained the new axis, groups by it would pool the runs.
    result = joined(runs, names, along, {"join": join}, once=static if is_new else ())
    if FILE_COORDINATE not in (*result, *result.sizes, *result.coords):
        sizes = [run.sizes.get(dim, 1) for run in runs]
        result = result.assign_coords({FILE_COORDINATE: (dim, np.repeat(names, sizes))})
    return of_the_whole.of(result)


def _short_names(paths: Sequence[Path]) -> list[str]:
    """The paths from the folder that holds them all."""
    whole = [Path(os.path.abspath(path)) for path in paths]
    folder = os.path.commonpath([path.parent for path in whole])
    return [path.relative_to(folder).as_posix() for path in whole]


def _about_the_mesh(dataset: xr.Dataset) -> list[str]:
    """The fields on elements or nodes alone, in a file whose results have a time."""
    axes = {name: [dim for dim in x.dims if not component_axis(dim)] for name, x in dataset.variables.items()}
    return [str(name) for name in axes if "time" in dataset.dims and axes[name] in (["element"], ["node"])]

"""The commands: opening their files, and printing their results."""

import argparse
import contextlib
import fnmatch
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path

import xarray as xr

from .._fields import Fields
from .._report import counted, print_line
from .._xarray import mesh_variables, read_mesh, without_mesh
from ..axes import AxisError, did_you_mean
from ..io import find_run, open_run, options_of, save
from ._arguments import OPTIONS, reader_options
from ._diff import differences, mesh_differences
from ._fields import fields_of
from ._show import summary


def run(arguments: argparse.Namespace) -> int:
    commands = {"show": _show, "explore": _explore, "convert": _convert, "diff": _diff}
    try:
        return commands[arguments.command](arguments)
    except FileExistsError as error:
        raise FileExistsError(str(error).replace("overwrite=True", "--overwrite")) from error


def _show(arguments: argparse.Namespace) -> int:
    with _opened(arguments, arguments.file) as [dataset]:
        _print(summary(arguments.file, without_mesh(dataset), stats=arguments.stats))
    return 0


def _explore(arguments: argparse.Namespace) -> int:
    target = arguments.target or f"{Path(find_run(arguments.file).name).stem}.html"
    with _opened(arguments, arguments.file) as [dataset]:
        viewer = Fields(dataset).explore()
    try:
        viewer.save(target, overwrite=arguments.overwrite)
    except MemoryError as error:
        raise MemoryError(f"{error} (On the command line, --field chooses the fields.)") from error
    _print([f"wrote {target}"])
    return 0


def _convert(arguments: argparse.Namespace) -> int:
    target = Path(arguments.target).expanduser()
    if arguments.target == "-":
        raise ValueError("convert does not write to standard output. Give OUT a name, such as out.csv.")
    if target.exists() and any(
        file.exists() and file.samefile(target) for file in find_run(arguments.source).files
    ):
        raise ValueError(f"{target} is the input file. Give the output another name.")
    options = {
        name: value
        for name in ("packing", "split", "compression", "overwrite")
        if (value := getattr(arguments, name))
    }
    progress = sys.stderr.isatty() and importlib.util.find_spec("tqdm") is not None
    with _opened(arguments, arguments.source) as [dataset]:
        try:
            save(target, dataset, progress=progress, **options)
        except AxisError as error:
            raise AxisError(f"{error} (--field chooses the fields to write.)") from error
    return 0


def _diff(arguments: argparse.Namespace) -> int:
    with _opened(arguments, arguments.a, arguments.b) as datasets:
        (a, b), files = map(without_mesh, datasets), (arguments.a, arguments.b)
        lines = mesh_differences(list(map(read_mesh, datasets, files)), files, arguments.rtol)
        lines += differences(a, b, files, arguments.rtol, arguments.atol)
        _print(lines or [f"same: {counted(len(fields_of(a)), 'field')}"])
    return 1 if lines else 0


def _print(lines: list[str]) -> None:
    for line in lines:
        print_line(line, sys.stdout)


@contextlib.contextmanager
def _opened(arguments: argparse.Namespace, *files: str) -> Iterator[list[xr.Dataset]]:
    """The files' chosen fields. Each reader flag goes to the files whose format has that option."""
    runs, options = [find_run(file) for file in files], reader_options(arguments)
    accepted = [options_of(run, options) for run in runs]
    if unused := set(options).difference(*accepted):
        raise ValueError(f"{OPTIONS[min(unused)].flag} does not apply to the format of {' or '.join(files)}.")
    with contextlib.ExitStack() as stack:
        datasets = []
        for run, names in zip(runs, accepted, strict=True):
            own = {name: options[name] for name in options.keys() & names}
            datasets.append(stack.enter_context(open_run(run, own, keep=arguments.field or ())))
        yield _selected(datasets, arguments.field) if arguments.field else datasets


def _selected(datasets: list[xr.Dataset], patterns: list[str]) -> list[xr.Dataset]:
    known = [name for dataset in datasets for name in fields_of(without_mesh(dataset))]
    chosen: set[str] = set()
    for pattern in patterns:
        matches = [pattern] if pattern in known else [n for n in known if fnmatch.fnmatchcase(n, pattern)]
        if not matches:
            hint = did_you_mean(pattern, known) or " neml2 show lists the fields."
            raise ValueError(f"there is no field {pattern!r}.{hint}")
        chosen.update(matches)
    parts = [dataset[[name for name in fields_of(dataset) if name in chosen]] for dataset in datasets]
    return [
        part.assign_coords(whole[[*mesh_variables(whole).values()]].coords)
        for part, whole in zip(parts, datasets, strict=True)
    ]

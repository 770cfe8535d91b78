"""Runs the commands, and turns any error into one line and an exit status."""

import argparse
import contextlib
import fnmatch
import importlib.util
import os
import re
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import xarray as xr

from .._fields import Fields
from .._report import counted, print_line
from .._xarray import mesh_variables, read_mesh, without_mesh
from ..axes import AxisError, did_you_mean
from ..io import find_format, find_run, open_run, options_of, save
from ._arguments import OPTIONS, build_parser, reader_options
from ._diff import differences, mesh_differences
from ._fields import fields_of
from ._show import summary

_TROUBLE = 2
_OPTION = re.compile(rf"\b({'|'.join(OPTIONS)})=")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `neml2` command.

    Args:
        argv: The arguments after the command's name. By default they come from `sys.argv`.

    Returns:
        The exit status: 0 for success, 1 if `diff` finds a difference, and 2 for an error.

    Examples:
        >>> import pathlib, tempfile
        >>> from neml2.cli import main
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "run.csv")
        ...     _ = path.write_text("time,force\\n0,1.5\\n1,2.5\\n")
        ...     main(["diff", str(path), str(path)])
        same: 1 field
        0
    """
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: _tell("warning", str(message))
        try:
            arguments = build_parser().parse_args(argv)
            commands = {"show": _show, "explore": _explore, "convert": _convert, "diff": _diff}
            status = commands[arguments.command](arguments)
            sys.stdout.flush()
        except KeyboardInterrupt:
            _tell("error", "interrupted.")
            return 128 + signal.SIGINT
        except BrokenPipeError:
            # The reader, such as `head`, has had enough. Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return _TROUBLE
        except Exception as error:
            _tell("error", _explain(error))
            return _TROUBLE
    return status


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, FileExistsError):
        return str(error).replace("overwrite=True", "--overwrite")
    expected = isinstance(error, ValueError | TypeError | OSError | MemoryError | ImportError)
    return str(error) if expected and str(error) else f"{type(error).__name__}: {error}"


def _tell(kind: str, message: str) -> None:
    """Print a message on one line, and name the flag for each keyword argument that it mentions."""
    flags = [OPTIONS[option].flag for option in dict.fromkeys(_OPTION.findall(message))]
    hint = f" (On the command line: {', '.join(flags)}.)" if flags else ""
    line = " ".join(part.strip() for part in message.splitlines())
    print_line(f"neml2: {kind}: {line}{hint}", sys.stderr)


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
    sources = find_run(arguments.source).files
    if target.exists() and any(file.exists() and file.samefile(target) for file in sources):
        raise ValueError(f"{target} is the input file. Give the output another name.")
    options = {name: getattr(arguments, name) for name in ("packing", "split", "compression", "overwrite")}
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
    """Open the files, with the fields that `--field` chooses. Each gets the flags that its format takes."""
    runs, options = [find_run(file) for file in files], reader_options(arguments)
    accepted = [options_of(find_format(run.files[0], options)) for run in runs]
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

"""The files that a path, a list or a pattern stands for, with the pieces of each parallel run together."""

import glob
import io
import os
import re
from collections.abc import Iterable, Set
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from ._files import as_path
from ._formats import find_format

PathLike = str | os.PathLike[str]

_PIECE = re.compile(r".+\.(?P<count>[0-9]+)\.(?P<number>[0-9]+)")
_INTEGER, _DECIMAL = re.compile("([0-9]+)"), re.compile(r"([0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)")


class Run(NamedTuple):
    """One file, or all the pieces of a parallel run."""

    name: Path
    files: list[Path]


def find_run(given: PathLike) -> Run:
    run, *others = find_runs(as_path(given))
    if others:
        raise ValueError(
            f"{given} matches {run.name} and {others[0].name}. Give one file, or one run's pieces. "
            "neml2.read joins several with along=."
        )
    return run


def find_runs(given: PathLike | Iterable[PathLike]) -> list[Run]:
    if isinstance(given, Iterable) and not isinstance(given, str | bytes | os.PathLike | io.IOBase):
        paths = [as_path(each) for each in given]
        if not paths:
            raise ValueError("the list of files is empty.")
        if isinstance(given, Set):
            raise TypeError("a set of files has no order. Give a list, or a pattern such as 'runs/*.e'.")
        return _grouped(paths)
    path = as_path(given)
    if path.exists() or not glob.has_magic(str(path)):
        return [Run(path, [path])]
    folder = next(parent for parent in path.parents if parent.is_dir())  # whose name is no pattern either
    matches = glob.glob(str(path.relative_to(folder)), root_dir=folder, recursive=True)
    if not matches:
        raise FileNotFoundError(f"there is no file {path}, and none matches it as a pattern.")
    paths = sorted([folder / match for match in matches], key=_digits_as_numbers)
    return _grouped(paths, may_be_alone=not glob.has_magic(path.suffix))


def in_certain_order(matches: list[Run], labels: Iterable[Any] = ()) -> list[Run]:
    """The matches of a pattern, for a use in which their order counts. 0.05 and 0.1 may be versions too."""
    as_decimals = sorted(matches, key=lambda run: _digits_as_numbers(run.name, _DECIMAL))
    numbers = [list(map(float, _DECIMAL.findall(str(run.name)))) for run in as_decimals]
    has_its_label = [label in own for label, own in zip(labels, numbers, strict=False)]
    if as_decimals == matches or (has_its_label and all(has_its_label)):
        return as_decimals
    a, b = next((a.name, b.name) for a, b in zip(matches, as_decimals, strict=True) if a != b)
    raise ValueError(
        f"the order of the files is in doubt: {a} comes before {b} if their digits are whole numbers, and "
        "after it if they are decimals. Give the paths in a list."
    )


def _digits_as_numbers(path: Path, number: re.Pattern[str] = _INTEGER) -> tuple[list[Any], str]:
    pieces = number.split(str(path))
    return [Decimal(piece) if place % 2 else piece for place, piece in enumerate(pieces)], str(path)


def _grouped(paths: list[Path], may_be_alone: bool = True) -> list[Run]:
    """With `may_be_alone`, a piece that comes without any other of its run is a file like any other."""
    groups: dict[Path | int, list[Path]] = {}
    for place, path in enumerate(paths):
        match = _PIECE.fullmatch(path.name)
        is_piece = match and int(match["number"]) < int(match["count"]) and find_format(path).join_pieces
        groups.setdefault(path.with_suffix(".*") if is_piece else place, []).append(path)
    return [
        Run(files[0], files)
        if isinstance(key, int) or (len(files) == 1 and may_be_alone)
        else _whole(key, files)
        for key, files in groups.items()
    ]


def _whole(name: Path, files: list[Path]) -> Run:
    """Part of a run would pass for the whole, and give other means."""
    pieces, count = {int(file.suffix[1:]): file for file in files}, int(name.suffixes[-2][1:])
    if len(pieces) < count:
        absent = next(number for number in range(count) if number not in pieces)
        raise FileNotFoundError(
            f"only {len(pieces)} of the {count} pieces of {name} are there; piece {absent} is not. "
            "Give them all, or read one at a time by its name."
        )
    return Run(name, [pieces[number] for number in range(count)])

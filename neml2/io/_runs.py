"""Expanding a path, a list or a pattern into runs. The pieces of a parallel run count as one."""

import glob
import io
import os
import re
from collections.abc import Iterable, Sequence, Set
from decimal import Decimal
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

from ._files import as_path
from ._formats import find_format

PathLike = str | os.PathLike[str]

_PIECE = re.compile(r".+\.(?P<count>[0-9]+)\.(?P<number>[0-9]+)")
# Three ways to read the numbers in a name: `0.05` may be two integers or a decimal, and `-` may be a sign.
_INTEGER = re.compile("([0-9]+)")
_DECIMAL = re.compile(r"([0-9]+(?:[.p][0-9]+)?(?:[eE][-+]?[0-9]+)?)")
_SIGNED = re.compile(_DECIMAL.pattern.replace("(", "(-?", 1))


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
    folder = next(parent for parent in path.parents if parent.is_dir())  # an existing folder is not a pattern
    matches = glob.glob(str(path.relative_to(folder)), root_dir=folder, recursive=True)
    if not matches:
        raise FileNotFoundError(f"there is no file {path}, and none matches it as a pattern.")
    paths = sorted([folder / match for match in matches], key=_digits_as_numbers)
    return _grouped(paths, may_be_alone=not glob.has_magic(path.suffix))


def short_names(runs: Sequence[Run]) -> list[str]:
    """The runs' paths, relative to the deepest folder that holds them all."""
    paths = [Path(os.path.abspath(run.name)) for run in runs]
    folder = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(folder).as_posix() for path in paths]


def in_certain_order(matches: list[Run], labels: Sequence[Any] = ()) -> list[Run]:
    """Sort the matches of a pattern for joining, or raise if their order is ambiguous.

    If the names hold the `labels`, as `rate_0.05.e` holds 0.05, the order that agrees with them is taken.
    """
    names = dict(zip(map(id, matches), short_names(matches), strict=True))

    def holds(run: Run, label: Any, number: re.Pattern[str]) -> bool:
        if isinstance(label, str):
            return bool(re.search(rf"(?<![^\W_]){re.escape(label)}(?![^\W_])", names[id(run)]))
        return any(float(x) == label for x in _digits_as_numbers(names[id(run)], number)[0][1::2])

    readings = _INTEGER, _DECIMAL, _SIGNED
    orders = {x: sorted(matches, key=lambda run: _digits_as_numbers(run.name, x)) for x in readings}
    for number, order in orders.items():
        if len(labels) == len(order) and all(map(holds, order, labels, repeat(number))):
            return order
    problem = "the order of the files is in doubt"
    if len({str(run.name).count("-") for run in matches}) == 1:  # dashes that all names have are separators
        del orders[_SIGNED]
    for a, b in (pair for order in orders.values() for pair in zip(matches, order, strict=True)):
        if a != b:
            raise ValueError(
                f"{problem}: {a.name} comes before {b.name} if their digits are whole numbers, and after it "
                "if they have decimals or signs. Give the paths in a list."
            )
    for number in readings if len(labels) > 1 else ():
        if all(sum(holds(run, label, number) for run in matches) == 1 for label in labels):
            raise ValueError(
                f"{problem}: the names {matches[0].name} to {matches[-1].name} contain the labels in a "
                "different order. Give the labels in the order of the files, or the paths in a list."
            )
    return matches


def _digits_as_numbers(path: Path | str, number: re.Pattern[str] = _INTEGER) -> tuple[list[Any], str]:
    pieces = number.split(str(path))
    return [Decimal(x.replace("p", ".")) if place % 2 else x for place, x in enumerate(pieces)], str(path)


def _grouped(paths: list[Path], may_be_alone: bool = True) -> list[Run]:
    """Group the pieces of parallel runs. With `may_be_alone`, a single piece is an ordinary file."""
    groups: dict[Path | int, list[Path]] = {}
    for place, path in enumerate(paths):
        match = _PIECE.fullmatch(path.name)
        is_piece = match and int(match["number"]) < int(match["count"]) and find_format(path).join_pieces
        groups.setdefault(path.with_suffix(".*") if is_piece else place, []).append(path)
    return [
        Run(files[0], files)
        if isinstance(key, int) or (len(files) == 1 and may_be_alone)
        else _complete_run(key, files)
        for key, files in groups.items()
    ]


def _complete_run(name: Path, files: list[Path]) -> Run:
    """The pieces in order. A missing one raises, since means over the rest would be wrong."""
    pieces, count = {int(file.suffix[1:]): file for file in files}, int(name.suffixes[-2][1:])
    if len(pieces) < count:
        absent = next(number for number in range(count) if number not in pieces)
        raise FileNotFoundError(
            f"only {len(pieces)} of the {count} pieces of {name} are there; piece {absent} is not. "
            "Give them all, or read one at a time by its name."
        )
    return Run(name, [pieces[number] for number in range(count)])

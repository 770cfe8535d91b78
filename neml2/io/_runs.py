"""The files that a path, a list or a pattern stands for, with the pieces of each parallel run together."""

import contextlib
import glob
import io
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ._open import open_file
from ._storage import as_path
from .readers import MeshReader, is_exodus, join_pieces

PathLike = str | os.PathLike[str]

_PIECE = re.compile(r".+\.(?P<count>[0-9]+)\.(?P<number>[0-9]+)")


class Run(NamedTuple):
    """One file, or all the pieces of a parallel run."""

    name: Path
    files: list[Path]

    def open(self, options: Mapping[str, Any]) -> tuple[xr.Dataset, MeshReader]:
        if len(self.files) == 1:
            return open_file(self.files[0], options)
        with contextlib.ExitStack() as stack:
            datasets, meshes = [], []
            for file in self.files:
                dataset, read_mesh = open_file(file, options)
                datasets.append(stack.enter_context(dataset))
                meshes.append(read_mesh())
            whole, mesh = join_pieces(self.files, datasets, meshes)
            whole.set_close(stack.pop_all().close)
        return whole, lambda: mesh


def find_runs(given: PathLike | Iterable[PathLike]) -> list[Run]:
    if isinstance(given, Iterable) and not isinstance(given, str | bytes | os.PathLike | io.IOBase):
        paths = [as_path(each) for each in given]
        if not paths:
            raise ValueError("the list of files is empty.")
        # A set has no order, and `Path.glob` gives that of the disk.
        return _grouped(
            paths if isinstance(given, Sequence | np.ndarray) else sorted(paths, key=_digits_as_numbers)
        )
    path = as_path(given)
    if path.exists() or not glob.has_magic(str(path)):
        return [Run(path, [path])]
    folder = next(parent for parent in path.parents if parent.is_dir())  # whose name is no pattern either
    matches = glob.glob(str(path.relative_to(folder)), root_dir=folder, recursive=True)
    if not matches:
        raise FileNotFoundError(f"there is no file {path}, and none matches it as a pattern.")
    paths = sorted([folder / match for match in matches], key=_digits_as_numbers)
    return _grouped(paths, may_be_alone=not glob.has_magic(path.suffix))


def _digits_as_numbers(path: Path) -> tuple[list[Any], str]:
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if number % 2 else piece for number, piece in enumerate(pieces)], str(path)


def _grouped(paths: list[Path], may_be_alone: bool = True) -> list[Run]:
    """With `may_be_alone`, a piece that comes without any other of its run is a file like any other."""
    groups: dict[Path | int, list[Path]] = {}
    for place, path in enumerate(paths):
        match = _PIECE.fullmatch(path.name)
        is_piece = match and int(match["number"]) < int(match["count"]) and is_exodus(path)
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

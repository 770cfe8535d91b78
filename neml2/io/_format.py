"""What a format declares of itself. Reading, saving, the command and their messages follow from this."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import xarray as xr

from .._mesh import MeshParts

# For which tensors a format's components xx to xy are known to be plain ones, and not Mandel's or doubled.
PlainShears = Literal["all", "stresses", "none"]


class Option(NamedTuple):
    """A keyword of `read`, and its flag in the command.

    Attributes:
        metavar: None for a switch that is on by default, whose flag is `--no-NAME`.
        parse: makes the value from the texts given with the flag, which may be repeated.
    """

    name: str
    metavar: str | None
    help: str
    parse: Callable[[list[str]], Any] = lambda texts: texts[-1]

    @property
    def flag(self) -> str:
        return f"--{'' if self.metavar else 'no-'}{self.name.replace('_', '-')}"


class Output(NamedTuple):
    """What `save` hands to a writer. The Dataset is lazy, and has no variables of the mesh."""

    dataset: xr.Dataset
    mesh: MeshParts | None
    split: bool
    compression: int
    progress: bool | None


class Format(NamedTuple):
    """A file format.

    Attributes:
        recognises: is given the path and the file's first bytes, or none for a folder.
        read: takes the path and the options. It gives a lazy Dataset under the file's own names, with
            the mesh as variables.
        writers: by suffix.
        write_options: those of "mandel", "split" and "compression" that the writers take.
        needs_mesh: whether the writers do.
        own_mark: a pattern that only files from `save` hold. Without one, any file is written over.
        cuts_names: whether a name of 32 characters may be the start of a longer one, as in Exodus and
            whatever was converted from it.
        join_pieces: makes one Dataset of the files of a parallel run, which are named like `out.e.4.0`.
    """

    name: str
    recognises: Callable[[Path, bytes], bool]
    read: Callable[..., xr.Dataset]
    options: Sequence[Option] = ()
    writers: Mapping[str, Callable[[Path, Output], None]] = {}
    write_options: Sequence[str] = ()
    needs_mesh: bool = False
    own_mark: bytes = b""
    plain_shears: PlainShears = "stresses"
    cuts_names: bool = True
    join_pieces: Callable[[Sequence[Path], Sequence[xr.Dataset]], xr.Dataset] | None = None


def by_field(texts: list[str]) -> str | dict[str, str]:
    """The value of a flag such as `--shear tensor`, or `--shear strain=engineering,stress=tensor`."""
    pairs = [re.fullmatch(r"\s*([^= ]+)\s*=\s*(.*)", entry) for entry in ",".join(texts).split(",")]
    if len(pairs) > 1 and not all(pairs):
        raise ValueError("give NAME=VALUE for each field, or one VALUE for all.")
    return {pair[1]: pair[2].strip() for pair in pairs if pair} or texts[0]


def listed(texts: list[str]) -> list[str]:
    return [name.strip() for name in ",".join(texts).split(",")]

"""The description of a format. Reading, saving, the command and their messages are all driven by it."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import xarray as xr

from .._mesh import MeshParts

# The tensors whose shears a format is known to store as physical components, not times √2 or 2.
PlainShears = Literal["all", "stresses", "none"]


class Option(NamedTuple):
    """A keyword argument of `read`, and its flag on the command line.

    Attributes:
        metavar: The flag's placeholder in the help. None for a switch that `--no-NAME` turns off.
        parse: Makes the argument from the flag's texts, of which there are several if it is repeated.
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
        recognises: Tells whether a file has this format, from its path and first bytes (none for a folder).
        read: Takes the path and the options. Returns a lazy Dataset with the file's own names and the mesh.
        writers: The function that writes each suffix.
        write_options: Which of "mandel", "split" and "compression" the writers support.
        needs_mesh: Whether the writers need a mesh.
        own_mark: A byte pattern that only files from `save` hold. Without one, any file may be overwritten.
        cuts_names: Whether names may be truncated to 32 characters, as in Exodus and files converted from it.
        join_pieces: Makes one Dataset of the files of a parallel run, which are named like `out.e.4.0`.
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
    """Parse a flag such as `--shear tensor` or `--shear strain=engineering,stress=tensor`."""
    pairs = [re.fullmatch(r"\s*([^= ]+)\s*=\s*(.*)", entry) for entry in ",".join(texts).split(",")]
    if len(pairs) > 1 and not all(pairs):
        raise ValueError("give NAME=VALUE for each field, or one VALUE for all.")
    return {pair[1]: pair[2].strip() for pair in pairs if pair} or texts[0]


def listed(texts: list[str]) -> list[str]:
    return [name.strip() for name in ",".join(texts).split(",")]

"""What the parsers of .frd and .dat files share: frames of records, and numbers in fixed-width columns."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .._files import Stamp, changed

Array = NDArray[Any]


class Record(NamedTuple):
    """The numbers of one field in one frame, for some nodes or elements."""

    name: str
    place: str  # "node", "element", "qp", or "" for a total
    width: int  # the number of components
    order: str | None  # the order of the components, if they are those of a vector or a tensor
    read: Callable[[], tuple[Array, Array]]  # returns each row's key (id, then integration point) and numbers


class Frame(NamedTuple):
    """Everything that a job wrote for one time, frequency or mode."""

    kind: str  # "time", "mode", "buckling", "harmonic", or "reference" for the state under a buckling load
    value: float  # the time, frequency or buckling factor
    records: list[Record]
    mode: int = 0

    @property
    def label(self) -> float:
        return self.mode or self.value


class Span(NamedTuple):
    """A range of bytes in a file, to be read later."""

    path: Path
    stamp: Stamp
    start: int
    end: int

    def read(self) -> bytes:
        with self.path.open("rb") as file:
            if Stamp.of(file.fileno()) != self.stamp:
                raise changed(self.path)
            file.seek(self.start)
            return file.read(self.end - self.start)


def lines_of(text: bytes, width: int) -> Array:
    """The complete lines of a text as rows of `width` characters, cut short or padded with spaces."""
    characters = np.frombuffer(text.replace(b"\r", b"") + b" " * width, np.uint8)
    ends = np.flatnonzero(characters == ord("\n"))
    starts = np.append(0, ends + 1)[:-1]
    lines: Array = sliding_window_view(characters, width)[starts]
    if (ends - starts < width).any():
        lines[np.arange(width) >= (ends - starts)[:, None]] = ord(" ")
    return lines


def integers(columns: Array, width: int) -> Array:
    """Parse each row of characters as integers of `width` characters each. A blank one is 0."""
    cells = columns.reshape(len(columns), columns.shape[1] // width, width)
    digits = np.where(cells == ord(" "), 0, cells - ord("0"))
    if (digits > 9).any():
        raise ValueError("an id is not a number")
    return np.einsum("ijk,k->ij", digits, 10 ** np.arange(width)[::-1])  # type: ignore[no-any-return]


def floats(columns: Array, width: int) -> Array:
    """Parse floats of `width` characters. Fortran omits the E before a three-digit exponent: 1.0-100."""
    cells = columns.copy().reshape(-1, width)
    is_bare = ((cells[:, -4] == ord("-")) | (cells[:, -4] == ord("+"))) & (cells[:, -5] - ord("0") < 10)
    spelled = np.insert(cells[is_bare], -4, ord("E"), axis=1)
    cells[is_bare, -4:] = ord(" ")
    numbers = cells.view(f"S{width}").astype(float)
    numbers[is_bare] = spelled.view(f"S{width + 1}").astype(float)
    return numbers.reshape(len(columns), columns.shape[1] // width)


def find(ids: Array, wanted: Array) -> Array:
    """The position of each wanted id in the ascending `ids`, or -1 where it is absent."""
    at = np.searchsorted(ids, wanted)
    return np.where(np.append(ids, -1)[at] == wanted, at, -1)


def last_of_each(ids: Array) -> Array:
    """The positions that sort the ids. If an id occurs twice, only its last position is kept."""
    return len(ids) - 1 - np.unique(ids[::-1], return_index=True)[1]


def look_up(table: Mapping[Any, Any], keys: Array, default: object = "") -> Array:
    distinct, codes = np.unique(keys, return_inverse=True)
    return np.array([table.get(key, default) for key in distinct.tolist()])[codes]

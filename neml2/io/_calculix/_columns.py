"""Numbers in columns of a fixed width, which may touch."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .._files import Stamp, changed

Array = NDArray[Any]


class Span(NamedTuple):
    """Bytes that stay in their file until they are needed."""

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
    """A row of `width` characters for each line that has an end, cut short or filled with blanks."""
    characters = np.frombuffer(text.replace(b"\r", b"") + b" " * width, np.uint8)
    ends = np.flatnonzero(characters == ord("\n"))
    starts = np.append(0, ends + 1)[:-1]
    lines: Array = sliding_window_view(characters, width)[starts]
    if (ends - starts < width).any():
        lines[np.arange(width) >= (ends - starts)[:, None]] = ord(" ")
    return lines


def integers(columns: Array, width: int) -> Array:
    """Blank columns give 0."""
    cells = columns.reshape(len(columns), columns.shape[1] // width, width)
    digits = np.where(cells == ord(" "), 0, cells - ord("0"))
    if (digits > 9).any():
        raise ValueError("an id is not a number")
    return np.einsum("ijk,k->ij", digits, 10 ** np.arange(width)[::-1])  # type: ignore[no-any-return]


def floats(columns: Array, width: int) -> Array:
    """Fortran leaves out the E of an exponent with three digits, as in 1.0-100."""
    cells = columns.copy().reshape(-1, width)
    is_bare = ((cells[:, -4] == ord("-")) | (cells[:, -4] == ord("+"))) & (cells[:, -5] - ord("0") < 10)
    spelled = np.insert(cells[is_bare], -4, ord("E"), axis=1)
    cells[is_bare, -4:] = ord(" ")
    numbers = cells.view(f"S{width}").astype(float)
    numbers[is_bare] = spelled.view(f"S{width + 1}").astype(float)
    return numbers.reshape(len(columns), columns.shape[1] // width)


def find(ids: Array, wanted: Array) -> Array:
    """The positions of some ids among ascending ones, and -1 for those that are absent."""
    at = np.searchsorted(ids, wanted)
    return np.where(np.append(ids, -1)[at] == wanted, at, -1)

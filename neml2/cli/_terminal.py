"""Text from files, made safe to print."""

from collections.abc import Sequence
from typing import TextIO


def printable(line: str, stream: TextIO | None = None) -> str:
    """A line with escapes for control characters, and for those that the stream cannot encode."""
    line = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return line.encode(encoding, "backslashreplace").decode(encoding)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines with aligned columns. A column that is empty throughout is left out."""
    columns = [list(map(printable, column)) for column in zip(header, *rows, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    return ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in zip(*columns, strict=True)]

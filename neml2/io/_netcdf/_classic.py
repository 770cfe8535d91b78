"""The header of a classic NetCDF file (CDF-1, 2 or 5): where each variable lies.

The NetCDF library reads zeros past the end of such a file, so truncation has to be found here.
"""

import functools
import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from .._errors import FileFormatError

SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05")
COUNT_OFFSET = 4  # of the number of records, which follows the signature

_CODES = "i1", "S1", "i2", "i4", "f4", "f8", "u1", "u2", "u4", "i8", "u8"
_DTYPES = {number: np.dtype(f">{code}") for number, code in enumerate(_CODES, 1)}  # by NetCDF's type code
FLOAT64_CODE = _CODES.index("f8") + 1
_DIMENSIONS, _VARIABLES, _ATTRIBUTES = 10, 11, 12


class Extent(NamedTuple):
    """Where a variable lies in the file. For one with records, this describes the first record."""

    start: int
    nbytes: int
    dtype: np.dtype[np.generic]
    has_records: bool
    type_offset: int  # of its type code in the header


@dataclass(frozen=True)
class Header:
    records: int
    variables: dict[str, Extent]

    @functools.cached_property
    def record_size(self) -> int:
        sizes = [extent.nbytes for extent in self.variables.values() if extent.has_records]
        return sizes[0] if len(sizes) == 1 else sum(map(_padded, sizes))

    @property
    def file_size(self) -> int:
        """The smallest file that holds all that the header declares."""
        last = (self.records - 1) * self.record_size
        present = [extent for extent in self.variables.values() if self.records or not extent.has_records]
        return max([e.start + e.nbytes + (last if e.has_records else 0) for e in present], default=0)


def read_header(path: Path, may_be_cut: bool = False) -> Header:
    """Read the header, and raise if the file is truncated. With `may_be_cut`, count only whole records."""
    with path.open("rb") as file:
        try:
            header = Parser(file).header()
            starts = [extent.start for extent in header.variables.values() if extent.has_records]
            if starts and max(starts) - min(starts) > header.record_size:
                raise ValueError
        except EOFError:
            raise FileFormatError(f"{path} is truncated: it ends inside its NetCDF header.") from None
        except (ValueError, LookupError):
            raise FileFormatError(f"{path} is damaged: its NetCDF header is not valid.") from None
        size = os.fstat(file.fileno()).st_size
    if starts and not header.records and 0 < 2 * header.record_size <= size - min(starts):
        raise FileFormatError(
            f"{path} declares no steps, but holds several. Copy it again, or wait until it is written."
        )
    if may_be_cut and header.record_size:
        lost = -(min(0, size - header.file_size) // header.record_size)
        header = replace(header, records=max(0, header.records - lost))
    if size < header.file_size:
        raise FileFormatError(
            f"{path} is truncated: it has {size:,} of the {header.file_size:,} bytes that its header "
            "declares. Copy it again, or wait for the program that writes it."
        )
    return header


def _padded(size: int) -> int:
    return size + -size % 4


class Parser:
    """Reads a header field by field. Raises `ValueError` or `LookupError` for an invalid one."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.size = os.fstat(file.fileno()).st_size
        version = SIGNATURES.index(file.read(4))
        self.count_bytes = 8 if version == 2 else 4
        self.offset_bytes = 4 if version == 0 else 8

    def header(self) -> Header:
        records = self.count()
        lengths = [(self.name(), self.count())[1] for _ in self.entries(_DIMENSIONS)]
        self.skip_attributes()
        variables = {self.name(): self.extent(lengths) for _ in self.entries(_VARIABLES)}
        if not variables and any(self.file.read(16)):  # variables follow, although their count is 0
            raise ValueError
        return Header(records, variables)

    def extent(self, lengths: list[int]) -> Extent:
        shape = [lengths[self.count()] for _ in range(self.count())]
        self.skip_attributes()
        type_offset, dtype = self.file.tell(), self.dtype()
        self.count()  # the size, which overflows for large variables
        has_records = shape[:1] == [0]
        nbytes = math.prod(shape[has_records:]) * dtype.itemsize
        return Extent(self.integer(self.offset_bytes), nbytes, dtype, has_records, type_offset)

    def skip_attributes(self) -> None:
        for _ in self.entries(_ATTRIBUTES):
            self.name()
            itemsize = self.dtype().itemsize
            self.take(itemsize * self.count())

    def entries(self, tag: int) -> range:
        found, count = self.integer(4), self.count()
        if found != tag and (found or count):
            raise ValueError
        return range(count)

    def name(self) -> str:
        length = self.count()
        if not 0 < length < 2**16:
            raise ValueError
        return self.take(length).decode(errors="replace")

    def dtype(self) -> np.dtype[np.generic]:
        return _DTYPES[self.integer(4)]

    def count(self) -> int:
        return self.integer(self.count_bytes)

    def integer(self, size: int) -> int:
        return int.from_bytes(self.take(size), "big")

    def take(self, size: int) -> bytes:
        if self.file.tell() + _padded(size) > self.size:
            raise EOFError
        return self.file.read(_padded(size))[:size]

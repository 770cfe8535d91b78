"""The few methods that reach up to higher layers, which load on first use."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from ._core import Core

if TYPE_CHECKING:
    import xarray as xr


class Conveniences(Core):
    __slots__ = ()

    def to_xarray(self: Any, packing: Literal["physical", "mandel"] = "physical") -> xr.DataArray:
        """A detached copy on the CPU, as a `DataArray` with labelled components.

        Args:
            packing: "physical" gives the tensor's components; "mandel" keeps the stored numbers, on base
                axes with the suffix `_mandel`.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.fill(1, 2, 3, 4, 5, 6).to_xarray().sel(sr2="xy").item()
            6.0
        """
        from ..io._convert import value_to_xarray

        return value_to_xarray(self, packing)

    def __repr__(self) -> str:
        return self._describe()

"""The few methods that reach up to higher layers, which load on first use."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from ._core import Core
from ._tracing import is_compiling

if TYPE_CHECKING:
    import xarray as xr

    from ..display import Plot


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
        from ..io._xarray import value_to_xarray

        return value_to_xarray(self, packing)

    def to_pandas(self) -> Any:
        """The physical components as a number, a `Series`, or a `DataFrame` whose columns are the last axis.

        With three axes or more, the rows have a `MultiIndex`.

        Examples:
            >>> from neml2.types import SR2
            >>> table = SR2.fill(1, 2, 3, 4, 5, 6).expand_dims(time=[0.0, 0.5]).to_pandas()
            >>> table["xy"].to_dict()
            {0.0: 6.0, 0.5: 6.0}
        """
        import pandas as pd

        array = self.to_xarray()
        if array.ndim < 3:
            return array.to_pandas() if array.ndim else array.item()
        *rows, columns = [array.get_index(name) for name in array.dims]
        index = pd.MultiIndex.from_product(rows)
        return pd.DataFrame(array.to_numpy().reshape(len(index), len(columns)), index, columns)

    @property
    def plot(self: Any) -> Plot:
        """Plots of the physical components: call it for a default, or pick a kind, as in `x.plot.hist()`.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([0, 80, 100], dims="time", attrs={"long_name": "load"}).plot().get_ylabel()
            'load'
        """
        from ..display import Plot

        return Plot(self)

    def __repr__(self) -> str:
        if is_compiling():
            return self._describe()
        from ..display._reprs import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from ..display._reprs import as_html

        return as_html(self)

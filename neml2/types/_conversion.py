"""The methods that convert a value to something else. They import the higher layers on first use."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch.autograd.forward_ad import unpack_dual

from .._compat import is_compiling
from .._core import Core, Lazy, computed, entry_point, is_scalar, to_argonne
from ..axes import AxisError, as_texts

if TYPE_CHECKING:
    import xarray as xr

    from ..display import Plot

_NUMPY_REDUCTIONS = (np.sum, np.mean, np.std, np.var, np.min, np.max, np.amin, np.amax, np.any, np.all)


class ValueConversion(Core):
    """A value as a number, an array, a table, a plot or text."""

    __slots__ = ()

    def compute(self) -> Self:
        """Compute a lazy value from `read(chunks=...)`. A value in memory is returned as it is.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar(2).compute().item()
            2.0
        """
        return computed([self])[0] if isinstance(self._data, Lazy) else self

    @entry_point()
    def item(self) -> Any:
        """The only entry, as a Python number.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([2.5], dims="grain").item()
            2.5
        """
        if self._data.numel() != 1:
            raise AxisError(
                f"there are {self._data.numel()} entries, not one. "
                "Select or reduce the axes, and take a component with .component(...)."
            )
        return self._data.item()

    def __float__(self) -> float:
        # Functions such as math.exp call this implicitly, which would silently give a zero derivative.
        if not is_compiling() and unpack_dual(self._data).tangent is not None:
            raise TypeError(
                "a Python float cannot carry the derivative that is being taken. Use the functions of "
                "neml2.types in place of those of math, or .item() if a constant is meant."
            )
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def to_numpy(self) -> NDArray[Any]:
        """A detached copy of the physical components, with axes in the order of `dims`.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.fill(1, 2, 3, 4, 5, 6).to_numpy()
            array([1., 2., 3., 4., 5., 6.])
        """
        data = self.compute()._physical()
        return (data.float() if data.dtype == torch.bfloat16 else data).numpy(force=True).copy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if not is_scalar(self):
            raise TypeError(
                f"only a Scalar converts to an array implicitly, not {self._describe()}. Say which numbers "
                "are meant: .to_numpy() or .to_xarray() for physical components, .data for the stored ones."
            )
        if copy is False:
            raise ValueError("a Scalar converts to an array by copying. Use .data for the tensor itself.")
        return self.to_numpy() if dtype is None else self.to_numpy().astype(dtype, copy=False)

    def __array_function__(self, function: Any, types: object, args: Any, kwargs: Any) -> Any:
        # numpy would hand its reductions to our methods of the same names, which take other arguments.
        if function in _NUMPY_REDUCTIONS and args and args[0] is self:
            args = (np.asarray(self), *args[1:])
        return np.empty(0).__array_function__(function, (np.ndarray,), args, kwargs)

    # Without this, Python would iterate by calling __getitem__ with 0, 1, 2...
    def __iter__(self) -> NoReturn:
        raise TypeError(
            f"{self._describe()} is not iterable, because it is not clear which axis to loop over. "
            "Loop over positions with .isel(...), or over .groupby(...); .data is the torch tensor."
        )

    def to_xarray(self: Any, packing: Literal["physical", "mandel"] = "physical") -> xr.DataArray:
        """A detached copy on the CPU, as a `DataArray` with labelled components.

        Args:
            packing: "physical" for physical components, or "mandel" for the stored Mandel components, whose
                base axes then have the suffix `_mandel`.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.fill(1, 2, 3, 4, 5, 6).to_xarray().sel(sr2="xy").item()
            6.0
        """
        from .._xarray import value_to_xarray

        return value_to_xarray(self, packing)

    def to_neml2(self) -> Any:
        """Convert to Argonne's NEML2 type. Data, regions and gradients stay; names and labels do not.

        Examples:
            >>> import neml2, neml2_named
            >>> isinstance(neml2_named.SR2.zeros(8).named("grain").to_neml2(), neml2.types.SR2)
            True
        """
        return to_argonne(self)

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
        array.data = as_texts(array.data, array.attrs)
        if array.ndim < 3:
            return array.to_pandas() if array.ndim else array.item()
        *rows, columns = [array.get_index(name) for name in array.dims]
        index = pd.MultiIndex.from_product(rows)
        return pd.DataFrame(array.to_numpy().reshape(len(index), len(columns)), index, columns)

    @property
    def plot(self: Any) -> Plot:
        """Plot the physical components. `x.plot()` chooses a kind of plot, and `x.plot.hist()` names one.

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
        from ..display import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from ..display import as_html

        return as_html(self)

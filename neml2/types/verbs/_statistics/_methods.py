"""The methods that reduce named axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, overload

import torch

from ...._compat import untraced
from ...._core import (
    BETWEEN,
    COMPARED,
    PRODUCT,
    SAME,
    SPREAD,
    VARIANCE,
    Core,
    CoreT,
    at_least_float32,
    entry_point,
    moved,
    named_after,
    to_storage,
)
from ...._engines import Kernel, holds_rotations, inexact, reduce, refuse_rotations, require_symmetry
from ...._kernels import statistics
from ...._kernels.averages import rotation_mean
from ...._kernels.symmetry import Symmetry, laue_class
from .._arguments import Dim, Several, axis_positions, one_of
from ._extremes import extreme_of, label_of_extreme, position_of_extreme
from ._weighted import QuantileMethod, as_weights, check_spread, quantiles_of, reduce_weighted, weights_for

if TYPE_CHECKING:
    from ._weighted import Weights


class Statistics(Core):
    """Reductions and extremes."""

    __slots__ = ()

    @entry_point()
    def sum(
        self, dim: Dim = None, *, weights: Weights = None, skipna: bool = False, min_count: int | None = None
    ) -> Self:
        """The sum over some axes.

        Args:
            dim: the name of an axis, or several. The default is every batch and sub axis.
            weights: a `Scalar` that multiplies the entries, or "volume" for the sizes of a mesh's elements.
            skipna: whether to skip NaN. By default any NaN makes the result NaN.
            min_count: the result is NaN if fewer than this many entries are not NaN.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([[1, 2], [3, 4]], dims=("time", "grain")).sum("grain").data.tolist()
            [3.0, 7.0]
        """
        refuse_rotations(self, "sum")
        factor = None if weights is None else as_weights(self, weights)
        if factor is None and not skipna and not min_count:
            return reduce(self, axis_positions(self._layout, dim), torch.sum, SAME)
        rule = SAME if factor is None else PRODUCT
        result = reduce_weighted(
            inexact(self) if min_count else self, dim, factor, statistics.total, rule, skipna, min_count
        )
        return result if factor is None else named_after("sum", [self], result)

    @entry_point()
    def mean(
        self,
        dim: Dim = None,
        *,
        weights: Weights = None,
        skipna: bool = False,
        symmetry: Symmetry | None = None,
    ) -> Self:
        """The mean over some axes.

        The mean of rotations is the rotation with the least squared chordal distance to them, as in scipy.

        Args:
            dim: the name of an axis, or several. The default is every batch and sub axis.
            weights: a `Scalar`, which need not add up to 1; "volume" for the sizes of a mesh's elements; or 1
                to count all entries equally. It is required over elements that differ in size.
            skipna: whether to skip NaN. By default any NaN makes the result NaN.
            symmetry: for crystal orientations, "cubic", "hexagonal" or a Laue class. Each orientation is
                replaced by its symmetric equivalent nearest to the mean. Of the equivalents of the mean, the
                one with the smallest rotation angle is returned.

        Examples:
            >>> from neml2.types import Scalar
            >>> volume = Scalar([3, 1], dims="grain")
            >>> Scalar([100, 200], dims="grain").mean("grain", weights=volume).item()
            125.0
        """
        weights = weights_for(self, dim, weights)
        if holds_rotations(self, "mean"):
            require_symmetry("mean", [self], symmetry)
            laue = None if symmetry is None else laue_class("mean", symmetry)
            return reduce_weighted(inexact(self), dim, weights, rotation_mean, BETWEEN, skipna, laue)
        if symmetry is not None:
            raise TypeError(
                f"mean: symmetry= is for an MRP or a Quaternion, not for {self._describe()}. Leave it out."
            )
        return reduce_weighted(inexact(self), dim, weights, statistics.mean, BETWEEN, skipna)

    @entry_point()
    def std(self, dim: Dim = None, *, weights: Weights = None, skipna: bool = False, ddof: float = 0) -> Self:
        """The standard deviation of each physical component. The arguments are those of `var`.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([1, 5], dims="grain").std("grain").item()
            2.0
        """
        check_spread(self, "std", weights := weights_for(self, dim, weights), ddof)
        result = reduce_weighted(inexact(self), dim, weights, statistics.deviation, SPREAD, skipna, ddof)
        return named_after("std", [self], result)

    @entry_point()
    @at_least_float32
    def var(self, dim: Dim = None, *, weights: Weights = None, skipna: bool = False, ddof: float = 0) -> Self:
        """The variance of each physical component.

        `dim`, `weights` and `skipna` are as in `mean`. The divisor is N − `ddof`, so `ddof=1` gives the
        sample variance. `ddof` cannot be combined with weights.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([1, 5], dims="grain").var("grain", ddof=1).item()
            8.0
        """
        check_spread(self, "var", weights := weights_for(self, dim, weights), ddof)
        physical = moved(self, inexact(self)._physical())
        result = reduce_weighted(physical, dim, weights, statistics.variance, VARIANCE, skipna, ddof)
        return named_after("var", [self], moved(result, to_storage(result._data, result._layout)))

    @entry_point()
    def min(self, dim: Dim = None, *, skipna: bool = False) -> Self:
        """The minimum of each component over `dim`, by default all batch and sub axes. `skipna` skips NaN.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([4, float("nan"), 2], dims="grain").min(skipna=True).item()
            2.0
        """
        return extreme_of(self, "min", dim, skipna, largest=False)

    @entry_point()
    def max(self, dim: Dim = None, *, skipna: bool = False) -> Self:
        """The maximum of each component over `dim`, by default all batch and sub axes. `skipna` skips NaN.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([4, 9, 2], dims="grain").max("grain").item()
            9.0
        """
        return extreme_of(self, "max", dim, skipna, largest=True)

    @entry_point()
    @at_least_float32
    def median(self, dim: Dim = None, *, weights: Weights = None, skipna: bool = False) -> Self:
        """The median of each component. For an even number of entries, it is the mean of the middle two.

        `dim`, `weights` and `skipna` are as in `mean`.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([1, 2, 4, 9], dims="grain").median("grain").item()
            3.0
        """
        refuse_rotations(self, "median")
        return quantiles_of(inexact(self), 0.5, dim, weights_for(self, dim, weights), "linear", skipna)

    @entry_point()
    @at_least_float32
    def quantile(
        self,
        q: float | Sequence[float],
        dim: Dim = None,
        *,
        weights: Weights = None,
        method: QuantileMethod = "linear",
        skipna: bool = False,
    ) -> Self:
        """The quantiles of each component at the level `q`, from 0 to 1.

        A sequence of levels gives a new first batch axis `quantile`. `method` says what to return between two
        entries, as in numpy. `dim`, `weights` and `skipna` are as in `mean`. Weighted quantiles are defined
        as in xarray, and need `method="linear"`.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([0, 10, 20], dims="grain").quantile([0.25, 1.0], "grain").data.tolist()
            [5.0, 20.0]
        """
        refuse_rotations(self, "quantile")
        one_of(method, "method", statistics.QUANTILE_METHODS)
        result = quantiles_of(inexact(self), q, dim, weights_for(self, dim, weights), method, skipna)
        return result if "quantile" in result.dims else result.assign_coords(quantile=q)  # type: ignore[attr-defined]

    @entry_point()
    def count(self, dim: Dim = None) -> Self:
        """How many entries of each component are not NaN, over `dim` or else all batch and sub axes.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([1, float("nan"), 3], dims="grain").count().item()
            2
        """
        return _counting_reduction(self, "count", dim, statistics.count)

    @entry_point()
    def any(self, dim: Dim = None) -> Self:
        """Whether any entry is true, for each component, over `dim` or else all batch and sub axes.

        Examples:
            >>> from neml2.types import Scalar
            >>> (Scalar([1, 5], dims="grain") > 3).any().item()
            True
        """
        return _counting_reduction(self, "any", dim, lambda data, axes: data.bool().any(axes))

    @entry_point()
    def all(self, dim: Dim = None) -> Self:
        """Whether every entry is true, for each component, over `dim` or else all batch and sub axes.

        Examples:
            >>> from neml2.types import Scalar
            >>> (Scalar([1, 5], dims="grain") > 3).all().item()
            False
        """
        return _counting_reduction(self, "all", dim, lambda data, axes: data.bool().all(axes))

    @overload
    def argmin(self, dim: str | None = None, *, skipna: bool = False) -> Self: ...
    @overload
    def argmin(self, dim: Several, *, skipna: bool = False) -> dict[str, Self]: ...
    @entry_point()
    def argmin(self, dim: Dim = None, *, skipna: bool = False) -> Any:
        """The position of a `Scalar`'s smallest entry along `dim`. It works as `argmax` does.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([4, 9, 2], dims="slip").argmin("slip").item()
            2
        """
        return position_of_extreme(self, "argmin", dim, skipna, largest=False)

    @overload
    def argmax(self, dim: str | None = None, *, skipna: bool = False) -> Self: ...
    @overload
    def argmax(self, dim: Several, *, skipna: bool = False) -> dict[str, Self]: ...
    @entry_point()
    def argmax(self, dim: Dim = None, *, skipna: bool = False) -> Any:
        """The position of a `Scalar`'s largest entry along `dim`, as an integer `Scalar` for `isel`.

        If `dim` is several axes, or `...` for all, the result is a dict of positions by axis. In a tie, the
        first entry wins. Unless `skipna` is set, NaN counts as the largest, so that
        `x.isel(time=x.argmax("time"))` always equals `x.max("time")`.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([4, 9, 2], dims="slip").argmax("slip").item()
            1
            >>> Scalar([[1, 2], [9, 3]], dims=("time", "grain")).argmax(["time", "grain"])
            {'time': 1, 'grain': 0}
        """
        return position_of_extreme(self, "argmax", dim, skipna, largest=True)

    @overload
    def idxmin(self, dim: str | None = None, *, skipna: bool = False) -> Self: ...
    @overload
    def idxmin(self, dim: Several, *, skipna: bool = False) -> dict[str, Self]: ...
    @entry_point()
    @untraced
    def idxmin(self, dim: Dim = None, *, skipna: bool = False) -> Any:
        """The label of a `Scalar`'s smallest entry along `dim`. It works as `idxmax` does.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([4, 9, 2], dims="time", coords={"time": [0.0, 0.5, 1.0]}).idxmin("time").item()
            1.0
        """
        return label_of_extreme(self, "idxmin", dim, skipna, largest=False)

    @overload
    def idxmax(self, dim: str | None = None, *, skipna: bool = False) -> Self: ...
    @overload
    def idxmax(self, dim: Several, *, skipna: bool = False) -> dict[str, Self]: ...
    @entry_point()
    @untraced
    def idxmax(self, dim: Dim = None, *, skipna: bool = False) -> Any:
        """The label of a `Scalar`'s largest entry along `dim`, in the unit of that axis.

        If `dim` is several axes, or `...` for all, the result is a dict for `sel`. The result is NaN where
        `max`, with the same `skipna`, is NaN.

        A single text or date label is returned as it is. A `Scalar` cannot hold text, so many text labels are
        returned as integer codes, with the texts in the attrs `flag_values` and `flag_meanings`. `sel`,
        `groupby`, `==` and `to_pandas` treat the codes as those texts, and statistics such as `mean` raise.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([4, 9, 2], dims="time", coords={"time": [0.0, 0.5, 1.0]}).idxmax("time").item()
            0.5
            >>> coords = {"time": [0.0, 0.5], "grain": ["a", "b"]}
            >>> Scalar([[1, 2], [9, 3]], dims=("time", "grain"), coords=coords).idxmax(...)
            {'time': 0.5, 'grain': 'a'}
        """
        return label_of_extreme(self, "idxmax", dim, skipna, largest=True)


def _counting_reduction(value: CoreT, verb: str, dim: Dim, kernel: Kernel) -> CoreT:
    return named_after(verb, [value], reduce(value, axis_positions(value._layout, dim), kernel, COMPARED))

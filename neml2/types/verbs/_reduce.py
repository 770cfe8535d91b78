"""Reductions over named axes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import torch

from ..._compat import eager_cache, is_compiling
from ..._core import NO_ATTRS, Core, CoreT, entry_point, line_up, promote, to_storage, wrap
from ..._engines import holds_rotations, inexact, refuse_rotations, with_unit_base
from ..._kernels import statistics
from ..._kernels.averages import rotation_mean
from ..._kernels.basics import is_inexact
from ..._kernels.statistics import Axes
from ...axes import Attrs, AxisError, Labels, Layout
from ._arguments import Dim, as_tuple, axis_positions, one_of, scalar_argument

if TYPE_CHECKING:
    from .._scalar import Scalar

QuantileMethod = Literal["linear", "lower", "higher", "midpoint", "nearest"]


class Reductions(Core):
    __slots__ = ()

    @entry_point()
    def sum(
        self,
        dim: Dim = None,
        *,
        weights: Scalar | None = None,
        skipna: bool = False,
        min_count: int | None = None,
    ) -> Self:
        """The sum over some axes.

        Args:
            dim: a name or several. By default every batch and sub axis, never k or base.
            weights: a `Scalar` that multiplies the entries.
            skipna: whether to pass over NaN, which otherwise propagates.
            min_count: a sum of fewer entries than this, not counting NaN, is NaN.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([[1, 2], [3, 4]], dims=("time", "grain")).sum("grain").data.tolist()
            [3.0, 7.0]
        """
        if self._ROTATION:
            refuse_rotations(self, "sum")
        if weights is None and not skipna and not min_count:
            return reduce(self, dim, torch.sum, self._units)
        attrs = self._units if weights is None else NO_ATTRS
        return _reduce_weighted(
            inexact(self) if min_count else self, dim, weights, statistics.total, attrs, skipna, min_count
        )

    @entry_point()
    def mean(self, dim: Dim = None, *, weights: Scalar | None = None, skipna: bool = False) -> Self:
        """The mean, with the arguments of `sum`. Weights need not add up to 1.

        The mean of rotations is the rotation closest to them all in the chordal sense, as in scipy, and
        takes no account of crystal symmetry.

        Examples:
            >>> from neml2.types import Scalar
            >>> volume = Scalar([3, 1], dims="grain")
            >>> Scalar([100, 200], dims="grain").mean("grain", weights=volume).item()
            125.0
        """
        kernel = rotation_mean if holds_rotations(self, "mean") else statistics.mean
        return _reduce_weighted(inexact(self), dim, weights, kernel, self._units, skipna)

    @entry_point()
    def std(
        self, dim: Dim = None, *, weights: Scalar | None = None, skipna: bool = False, ddof: float = 0
    ) -> Self:
        """The standard deviation of each physical component, with the arguments of `var`.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([1, 5], dims="grain").std("grain").item()
            2.0
        """
        _check_spread(self, "std", weights, ddof)
        return _reduce_weighted(inexact(self), dim, weights, statistics.deviation, self._units, skipna, ddof)

    @entry_point()
    def var(
        self, dim: Dim = None, *, weights: Scalar | None = None, skipna: bool = False, ddof: float = 0
    ) -> Self:
        """The variance of each physical component, with the arguments of `mean`. The divisor is N − `ddof`.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([1, 5], dims="grain").var("grain", ddof=1).item()
            8.0
        """
        _check_spread(self, "var", weights, ddof)
        physical = self._with_data(inexact(self)._physical())
        result = _reduce_weighted(physical, dim, weights, statistics.variance, NO_ATTRS, skipna, ddof)
        return result._with_data(to_storage(result._data, result._layout))

    @entry_point()
    def min(self, dim: Dim = None, *, skipna: bool = False) -> Self:
        """The smallest of each component.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([4, float("nan"), 2], dims="grain").min(skipna=True).item()
            2.0
        """
        refuse_rotations(self, "min")
        return reduce(
            self, dim, lambda data, axes: statistics.extreme(data, axes, skipna, False), self._units
        )

    @entry_point()
    def max(self, dim: Dim = None, *, skipna: bool = False) -> Self:
        """The largest of each component.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([4, 9, 2], dims="grain").max("grain").item()
            9.0
        """
        refuse_rotations(self, "max")
        return reduce(self, dim, lambda data, axes: statistics.extreme(data, axes, skipna, True), self._units)

    @entry_point()
    def median(self, dim: Dim = None, *, skipna: bool = False) -> Self:
        """The median of each component: of an even number of entries, the midpoint of the middle two.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([1, 2, 4, 9], dims="grain").median("grain").item()
            3.0
        """
        refuse_rotations(self, "median")
        return _quantile(inexact(self), 0.5, dim, "linear", skipna)

    @entry_point()
    def quantile(
        self,
        q: float | Sequence[float],
        dim: Dim = None,
        *,
        method: QuantileMethod = "linear",
        skipna: bool = False,
    ) -> Self:
        """Quantiles of each component. A sequence of levels `q` gives a first batch axis, `quantile`.

        `method` says, as in numpy, what to take between two entries.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([0, 10, 20], dims="grain").quantile([0.25, 1.0], "grain").data.tolist()
            [5.0, 20.0]
        """
        refuse_rotations(self, "quantile")
        one_of(method, "method", statistics.QUANTILE_METHODS)
        return _quantile(inexact(self), q, dim, method, skipna)

    @entry_point()
    def count(self, dim: Dim = None) -> Self:
        """How many entries of each component are not NaN.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([1, float("nan"), 3], dims="grain").count().item()
            2
        """
        return reduce(self, dim, statistics.count, NO_ATTRS)

    @entry_point()
    def any(self, dim: Dim = None) -> Self:
        """Whether any entry is true, for each component.

        Examples:
            >>> from neml2.types import Scalar
            >>> (Scalar([1, 5], dims="grain") > 3).any().item()
            True
        """
        return reduce(self, dim, lambda data, axes: data.bool().any(axes), NO_ATTRS)

    @entry_point()
    def all(self, dim: Dim = None) -> Self:
        """Whether every entry is true, for each component.

        Examples:
            >>> from neml2.types import Scalar
            >>> (Scalar([1, 5], dims="grain") > 3).all().item()
            False
        """
        return reduce(self, dim, lambda data, axes: data.bool().all(axes), NO_ATTRS)


@eager_cache
def _plan(layout: Layout, dim: Dim) -> tuple[Axes, Layout, tuple[str | None, ...]]:
    """The positions to reduce, the layout that is left, and the names that go."""
    axes = axis_positions(layout, dim)
    return axes, layout.without(axes), tuple([layout.dims[axis] for axis in axes])


def reduce(
    value: CoreT, dim: Dim, kernel: Callable[[torch.Tensor, Axes], torch.Tensor], attrs: Attrs
) -> CoreT:
    """The value with `kernel(data, axes)` in place of some axes."""
    axes, layout, gone = _plan(value._layout, dim if type(dim) is str else _hashable(dim))
    # To torch, no axes means all of them.
    data = kernel(value._data, axes) if axes else kernel(value._data[None], (0,))
    return wrap(type(value), data, layout, value._labels_without(gone), attrs)


def _hashable(dim: Dim) -> Dim:
    return None if dim is None or dim is ... else as_tuple(dim)


def _reduce_weighted(
    value: CoreT,
    dim: Dim,
    weights: Scalar | None,
    kernel: Callable[..., torch.Tensor],
    attrs: Attrs,
    *options: Any,
) -> CoreT:
    """`reduce` with `kernel(data, axes, weights, *options)`, where the weights broadcast against the data."""
    if weights is None:
        return reduce(value, dim, lambda data, axes: kernel(data, axes, None, *options), attrs)
    dim = _hashable(dim)
    if scalar_argument(weights, "weights").dtype.is_complex:
        raise TypeError("weights must be real. Multiply by complex factors before reducing.")
    if is_inexact(weights._data):
        value = inexact(value)
    (data, factors), layout, labels = line_up(promote([value, weights]))
    layout = layout.with_base(value._layout.base).checked()
    _check_weights_apply(value._layout, weights._layout, _plan(layout, dim)[2])
    factors = with_unit_base(factors.real, len(layout.base))

    def weighted(data: torch.Tensor, axes: Axes) -> torch.Tensor:
        return kernel(data, axes, factors if factors.ndim == data.ndim else factors[None], *options)

    return reduce(wrap(type(value), data, layout, labels), dim, weighted, attrs)


def _check_weights_apply(value: Layout, weights: Layout, reduced: Sequence[str | None]) -> None:
    """Weights on a misspelt axis would broadcast, and leave a result that is not weighted at all."""
    foreign = [name for name in weights.batch + weights.sub if name is not None and name not in value.dims]
    if foreign and reduced and not any([name in reduced and name in value.dims for name in weights.dims]):
        raise AxisError(
            f"the weights lie along {foreign[0]!r}, which the value does not have, and along none of its "
            "reduced axes, so they would weigh nothing. Rename that axis to the one that is meant."
        )


def _check_spread(value: Core, verb: str, weights: Scalar | None, ddof: float) -> None:
    refuse_rotations(value, verb)
    if weights is not None and ddof:
        raise ValueError(
            f"{verb} takes weights or ddof, not both: weights need not be counts. Leave ddof out."
        )


def _quantile(value: CoreT, q: Any, dim: Dim, method: str, skipna: bool) -> CoreT:
    q = q.tolist() if hasattr(q, "tolist") else q
    several = isinstance(q, Sequence)
    levels = list(q) if several else [q]
    if not all(
        [isinstance(level, int | float | np.floating | np.integer) and 0 <= level <= 1 for level in levels]
    ):
        raise ValueError(f"q must be a number from 0 to 1 or a flat sequence of them, not {q!r}.")
    levels = [float(level) for level in levels]
    at = torch.tensor(levels, dtype=torch.float64, device=value.device)
    result = reduce(
        value, dim, lambda data, axes: statistics.quantiles(data, axes, at, method, skipna), value._units
    )
    data, layout, labels = result._data, result._layout, result._labels
    if not several:
        return result._with_data(data[..., 0])
    layout = layout.with_region("batch", ("quantile", *layout.batch)).checked()
    if not is_compiling():
        labels = {**labels, "quantile": Labels(levels)}
    return wrap(type(value), data.movedim(-1, len(layout.k)), layout, labels, result._attrs)

"""Weighted reductions: the `weights=` argument, weighted statistics and quantiles, and `dot`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from string import ascii_letters
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
import torch
from torch.compiler import is_dynamo_compiling

from ...._compat import is_compiling
from ...._core import (
    BETWEEN,
    MOVED,
    PRODUCT,
    Core,
    CoreT,
    Rule,
    acting_along,
    at_least_float32,
    check_when_run,
    entry_point,
    is_scalar,
    line_up,
    moved,
    promote,
    traced_labels,
    with_labels,
    wrong_types,
)
from ...._engines import in_common_dtype, inexact, reduce, refuse_rotations, with_unit_base
from ...._kernels import statistics
from ...._kernels.dtypes import computable, is_inexact, widened
from ....axes import MESH, AxisError, Labels, Layout, Positions
from .._arguments import Dim, axis_positions, scalar_argument

if TYPE_CHECKING:
    from ... import Scalar

    Weights = Scalar | Literal["volume", 1] | None
    from ... import Scalar

WEIGHTS_ATTR = "weights"  # an attr of an axis whose entries differ in size; it names the weights field


def as_weights(value: Core, weights: Weights) -> Scalar | None:
    if isinstance(weights, str) and weights == "volume":
        return _volumes(value)
    if isinstance(weights, str):
        raise TypeError(f"a value has no field {weights!r}. Give a Scalar or 'volume', or reduce the Fields.")
    is_even = weights is None or (isinstance(weights, int | float) and weights == 1)
    return None if is_even else scalar_argument(weights, "weights")


def weights_for(value: Core, dim: Dim, weights: Weights) -> Scalar | None:
    """The weights for a mean, spread or quantile. Raises if an axis of unequal entries has none."""
    given = as_weights(value, weights)
    labels = traced_labels(value) if is_dynamo_compiling() else value._labels
    if labels and (weights is None or given is not None):
        for name in [value.dims[position] for position in axis_positions(value._layout, dim)]:
            if name in labels and not labels[name].is_blank and name not in getattr(given, "dims", ()):
                (_require_even_when_run if is_dynamo_compiling() else _require_even)(name, [labels[name]])
    return given


def _require_even(name: str, axes: list[Labels]) -> None:
    if name == "local_node" and len(axes[0]) > 1:
        raise AxisError(
            "an element's nodes have no volume. Use mesh.mean(x), or weights=1 to count each alike."
        )
    if wanted := _weights_of(name, axes[0]):
        argument = repr(wanted) if wanted == "volume" else f"run[{wanted!r}]"
        raise AxisError(
            f"the entries of {name!r} {'may ' * (name == 'qp')}differ in {wanted}: give "
            f"weights={argument}, or weights=1 to count each alike. Any other weights must have that axis."
        )


_require_even_when_run = check_when_run(_require_even)


def _weights_of(name: str, axis: Labels) -> str | None:
    if len(axis) > 1 and isinstance(shares := axis.attrs.get(WEIGHTS_ATTR), str):
        return shares
    if len(axis) > 1 and name == "qp":
        return "volume"
    is_on_mesh = len(axis) > 1 and name == "element" and MESH in axis.origin
    return "volume" if is_on_mesh and not (axis.mesh and axis.mesh._is_even(axis)) else None


def needed_weights(value: Core) -> dict[str, str]:
    """For each axis whose entries differ in size, the name of the weights that it needs."""
    return {name: wanted for name, axis in value._labelled.items() if (wanted := _weights_of(name, axis))}


def _volumes(value: Core) -> Any:
    mesh = value._labels["element"].mesh if "element" in value._labels else None
    if mesh is None:
        raise AxisError(
            "weights='volume' needs an axis 'element' that came from a mesh. Put the value on one with "
            "Fields(..., mesh=mesh), or use mesh.mean(x), which also takes a field on the nodes. "
            "Arithmetic of Fields leaves out their 'volume', so after that give weights=run.volume."
        )
    for name in [name for name in mesh._states if name in value.dims and name not in value._labelled]:
        raise AxisError(
            f"the mesh changes along {name!r}, and without labels on that axis the value cannot be matched "
            "to it. Label that axis, or reduce the Fields, whose mesh follows them."
        )
    return mesh._volumes_of(value)


QuantileMethod = Literal["linear", "lower", "higher", "midpoint", "nearest"]


@at_least_float32
def reduce_weighted(
    value: CoreT,
    dim: Dim,
    weights: Scalar | None,
    kernel: Callable[..., torch.Tensor],
    rule: Rule,
    *options: Any,
) -> CoreT:
    """`reduce` with `kernel(data, axes, weights, *options)`, where the weights broadcast against the data."""
    if weights is None:
        axes = axis_positions(value._layout, dim)
        return reduce(value, axes, lambda data, axes: kernel(data, axes, None, *options), rule)
    if weights.dtype.is_complex:
        raise TypeError("weights must be real. Multiply by complex factors before reducing.")
    if is_inexact(weights._data):
        value = inexact(value)
    (data, factors), layout, labels = line_up(promote([value, weights]))
    layout = layout.with_base(value._layout.base).checked()
    positions = axis_positions(layout, dim)
    _check_weights_apply(value._layout, weights._layout, [layout.dims[axis] for axis in positions])
    factors = with_unit_base(computable(factors.real), len(layout.base))
    if "qp" in weights.dims and not value._ROTATION:  # ignore the NaN that pads integration points
        data = torch.where(factors == 0, 0, data)

    def weighted(data: torch.Tensor, axes: Positions) -> torch.Tensor:
        return kernel(data, axes, factors if factors.ndim == data.ndim else factors[None], *options)

    factor = [weights] if rule is PRODUCT else []  # in a mean, their unit cancels
    value = MOVED.result([value], data, layout, labels, also=[weights])
    return reduce(value, positions, weighted, rule, *factor)


def _check_weights_apply(value: Layout, weights: Layout, reduced: Sequence[str | None]) -> None:
    """Raise for weights on a misspelt axis, which would broadcast and leave the result unweighted."""
    foreign = [name for name in weights.batch + weights.sub if name is not None and name not in value.dims]
    if foreign and reduced and not any([name in reduced and name in value.dims for name in weights.dims]):
        raise AxisError(
            f"the weights lie along {foreign[0]!r}, which the value does not have, and along none of its "
            "reduced axes, so they would weigh nothing. Rename that axis to the one that is meant."
        )


def check_spread(value: Core, verb: str, weights: Scalar | None, ddof: float) -> None:
    refuse_rotations(value, verb)
    if weights is not None and ddof:
        raise ValueError(
            f"{verb} takes weights or ddof, not both: weights need not be counts. Leave ddof out."
        )


def quantiles_of(value: CoreT, q: Any, dim: Dim, weights: Scalar | None, method: str, skipna: bool) -> CoreT:
    q = q.tolist() if hasattr(q, "tolist") else q
    several = isinstance(q, Sequence)
    levels = list(q) if several else [q]
    if not all([isinstance(x, int | float | np.floating | np.integer) and 0 <= x <= 1 for x in levels]):
        raise ValueError(f"q must be a number from 0 to 1 or a flat sequence of them, not {q!r}.")
    levels = [float(level) for level in levels]
    at = torch.tensor(levels, dtype=torch.float64, device=value.device)
    if weights is None:
        kernel = functools.partial(statistics.quantiles, levels=at, method=method, skipna=skipna)
        result = reduce(value, axis_positions(value._layout, dim), kernel, BETWEEN)
    elif method == "linear":
        result = reduce_weighted(value, dim, weights, statistics.weighted_quantiles, BETWEEN, at, skipna)
    else:
        raise ValueError(f"a quantile with weights supports only the method 'linear', not {method!r}.")
    if not several:
        return moved(result, result._data[..., 0])
    layout = result._layout.with_axes("batch", 0, ["quantile"]).checked()
    labels = result._labels if is_compiling() else with_labels(result._labels, "quantile", Labels(levels))
    return moved(result, result._data.movedim(-1, len(layout.k)), layout, labels)


@overload
def dot(a: Scalar, b: CoreT, dim: Dim = None) -> CoreT: ...
@overload
def dot(a: CoreT, b: Scalar, dim: Dim = None) -> CoreT: ...
@entry_point()
@at_least_float32
def dot(a: Core, b: Core, dim: Dim = None) -> Core:
    """`(a * b).sum(dim)` for a `Scalar` and a value of any type, without storing the product.

    `dim` is a name or several, or `...` for all batch and sub axes. The default is the batch and sub axes
    that both operands have. To contract base axes, use `inner` or `@`.

    Examples:
        >>> import neml2
        >>> rate = neml2.Scalar.ones(8, 12).named("grain", "slip")
        >>> schmid = neml2.SR2.ones(12).named("slip")
        >>> neml2.dot(rate, schmid, dim="slip").sizes
        {'grain': 8, 'sr2': 6}
    """
    if not (isinstance(a, Core) and isinstance(b, Core) and (is_scalar(a) or is_scalar(b))):
        error = wrong_types("dot", ["a Scalar and a value"], [a, b])
        raise TypeError(f"{error} To contract components too, use inner(a, b).sum(dim) or (a @ b).sum(dim).")
    typed = b if is_scalar(a) else a
    for factor in (a, b):
        refuse_rotations(factor, "dot")
    data, layout, labels = line_up(promote(in_common_dtype([a, b])))
    layout = layout.with_base(typed._layout.base).checked()
    if dim is None:
        if None in layout.batch + layout.sub:
            raise AxisError("it is unclear which unnamed axes to sum over. Give dim=, or use .named(...).")
        dim = [name for name in layout.batch + layout.sub if name and name in a.dims and name in b.dims]
    axes = axis_positions(layout, dim)
    x, y = [widened(tensor) for tensor in data]
    if is_inexact(x) or x.is_cpu:
        letters = ascii_letters[: len(layout.lead)]
        kept = "".join([letter for axis, letter in enumerate(letters) if axis not in axes])
        product = torch.einsum(f"{letters}...,{letters}...->{kept}...", x, y)
    else:  # GPUs multiply no matrices of integers
        product = with_unit_base(x, y.ndim - x.ndim) * with_unit_base(y, x.ndim - y.ndim)
        product = product.sum(axes) if axes else product
    summed = [layout.dims[axis] for axis in axes]
    operands = [
        acting_along(x, [at for at, name in enumerate(x._layout.lead) if name in summed]) for x in (a, b)
    ]
    layout = layout.without(axes)
    labels = {name: labels[name] for name in labels if name not in summed}
    return PRODUCT.result(operands, product, layout, labels, type(typed))

"""Functions of views, which reduce, create or join along an axis that is given by its position."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch

from ..._core import (
    BETWEEN,
    CHOSEN,
    DIMENSIONLESS,
    JOINED,
    PRODUCT,
    SAME,
    Core,
    CoreT,
    Entrywise,
    as_rank,
    convert_operands,
    entry_point,
    entrywise_type,
    is_weighted,
    line_up,
    promote,
    weighted_alike,
    wrap,
    wrong_types,
)
from ..._engines import difference, inexact, join, reduce, refuse_codes, reordered, with_new_axes
from ...axes import AxisError
from .._tensor import Tensor
from .._value import Value, ValueT
from .._views import IndexedView, KView, ShapedView, SubBatchView, TensorBaseView, View

__all__ = [
    "align_sub_batch",
    "cat",
    "diff",
    "dot",
    "linspace",
    "logspace",
    "mean",
    "norm_sq",
    "stack",
    "sum",
    "sum_sub_batch",
]

_Dims = int | Sequence[int] | None

_SHAPED_VIEWS = ["the view x.dynamic_batch", "x.sub_batch", "a Tensor's x.batch or x.base"]


def _checked(function: str, view: ShapedView[CoreT]) -> CoreT:
    if not isinstance(view, ShapedView):
        raise wrong_types(function, _SHAPED_VIEWS, [view])
    refuse_codes(view._value, function)
    return view._value


def _positions(view: ShapedView[Any], dims: _Dims) -> tuple[int, ...]:
    if isinstance(dims, (list, tuple, range)):
        positions = sorted([view._position(dim) for dim in dims])
        if len(set(positions)) != len(positions):
            raise AxisError(f"dims {list(dims)} holds an axis twice. Give each once.")
        return tuple(positions)
    return tuple(range(view._span.start, view._span.stop)) if dims is None else (view._position(dims),)  # type: ignore[arg-type]


@entry_point()
def sum(view: ShapedView[CoreT], dims: _Dims = 0, keepdim: bool = False) -> CoreT:
    """The sum over axes of a view, such as `x.sub_batch`.

    `dims` is a position in the view, a list of positions, or None for all. With `keepdim`, the summed axes
    stay as unnamed axes of size 1.

    Examples:
        >>> from neml2.types import Scalar, sum
        >>> sum(Scalar([[1, 2], [3, 4]], 1).sub_batch).data
        tensor([3., 7.], dtype=torch.float64)
    """
    value, positions = _checked("sum", view), _positions(view, dims)
    total = reduce(value, positions, torch.sum, SAME) if positions else value
    if keepdim:
        for position in positions:
            total = with_new_axes(total, view._ROLE, position - view._span.start, [None])
    return total


@entry_point()
def mean(view: ShapedView[CoreT], dim: _Dims = 0) -> CoreT:
    """The mean over the axes `dim` of a view: a position, a list of positions, or None for all.

    It averages each stored component. For rotations, use the method `x.mean(...)` instead.

    Examples:
        >>> from neml2.types import Scalar, mean
        >>> mean(Scalar([[1, 2], [3, 4]], 1).dynamic_batch).data
        tensor([2., 3.], dtype=torch.float64)
    """
    return reduce(inexact(_checked("mean", view)), _positions(view, dim), torch.mean, BETWEEN)


@entry_point()
def sum_sub_batch(t: ValueT, axis: int) -> ValueT:
    """The sum of the value `t` over the sub axis at position `axis`.

    Examples:
        >>> from neml2.types import Tensor
        >>> from neml2.types.functions import sum_sub_batch
        >>> sum_sub_batch(Tensor([[1, 2], [3, 4]], 0, 1), 0).data
        tensor([4., 6.], dtype=torch.float64)
    """
    if not isinstance(t, Value):
        raise wrong_types("sum_sub_batch", ["a value"], [t])
    return sum(t.sub_batch, axis)


@entry_point()
def diff(view: ShapedView[CoreT], n: int = 1, dim: int = 0) -> CoreT:
    """The `n`-th difference along the axis `dim` of a view. Each result has the later entry's label.

    Examples:
        >>> from neml2.types import Scalar, diff
        >>> diff(Scalar([1, 4, 9]).dynamic_batch).data
        tensor([3., 5.], dtype=torch.float64)
    """
    value, position = _checked("diff", view), view._position(dim)
    return difference(value, position, n) if as_rank(n, "n") else value


@entry_point()
def linspace(start: ShapedView[Any], end: ShapedView[CoreT], nstep: int, dim: int = 0) -> CoreT:
    """`nstep` evenly spaced values from `start` to `end`, on a new axis at position `dim`.

    `start` and `end` are the same view of two values, such as `a.sub_batch` and `b.sub_batch`. The new axis
    goes into that region.

    Examples:
        >>> from neml2.types import Scalar, linspace
        >>> linspace(Scalar(0).sub_batch, Scalar(1).sub_batch, 3).data
        tensor([0.0000, 0.5000, 1.0000], dtype=torch.float64)
    """
    return _spaced("linspace", start, end, nstep, dim)


@entry_point()
def logspace(
    start: ShapedView[Any], end: ShapedView[CoreT], nstep: int, dim: int = 0, base: float = 10.0
) -> CoreT:
    """`base` to the power of each component of `linspace(start, end, nstep, dim)`.

    Examples:
        >>> from neml2.types import Scalar, logspace
        >>> logspace(Scalar(0).sub_batch, Scalar(2).sub_batch, 3).data
        tensor([  1.,  10., 100.], dtype=torch.float64)
    """
    return _exponential(base, _spaced("logspace", start, end, nstep, dim))


_exponential = Entrywise("logspace", DIMENSIONLESS, torch.pow)


def _spaced(function: str, start: ShapedView[Any], end: ShapedView[CoreT], nstep: int, dim: int) -> CoreT:
    ends = convert_operands(CHOSEN, [_checked(function, start), _checked(function, end)])
    cls: Any = entrywise_type([type(value) for value in ends])
    if type(start) is not type(end) or cls is None:
        raise TypeError(f"{function} takes the same view of two values of one type, not {start} and {end}.")
    if as_rank(nstep, "nstep") < 1:
        raise AxisError("nstep is 0. Ask for at least one step.")
    values = promote(ends, floating=True)
    lined_up, layout, labels = line_up(values, broadcast_base=True)
    (first, last), _ = weighted_alike(values, lined_up)
    position = type(start)(wrap(cls, first, layout))._position(dim, new_axes=1)
    fraction = torch.linspace(0, 1, nstep, dtype=first.dtype, device=first.device)
    fraction = fraction.reshape(nstep, *[1] * (first.ndim - position))
    data = torch.lerp(first.unsqueeze(position), last.unsqueeze(position), fraction)
    layout = layout.with_axes(start._ROLE, position - layout.span(start._ROLE).start, [None])
    return CHOSEN.result(ends, data, layout, labels, cls)


@entry_point()
def align_sub_batch(*wrappers: Value) -> tuple[tuple[Any, ...], int]:
    """Give values matching sub axes, so that their `.data` tensors broadcast.

    Missing axes are added, unnamed and of size 1, and named axes are put in the same order. Returns the
    values and their number of sub axes.

    Examples:
        >>> from neml2.types import Scalar, align_sub_batch
        >>> (a, b), rank = align_sub_batch(Scalar([1, 2]), Scalar([1, 2, 3], 1))
        >>> a.shape, b.shape, rank
        (torch.Size([2, 1]), torch.Size([3]), 1)
    """
    if not all([isinstance(value, Value) for value in wrappers]):
        raise wrong_types("align_sub_batch", ["values"], wrappers)
    rank = max([0] + [value.sub_batch_ndim for value in wrappers])
    names = [name for value in wrappers for name in value._layout.sub]
    order = line_up(wrappers)[1].sub if any(names) else ()  # raises if different axes would face each other
    if not names or None in names:
        padded = [SubBatchView(value).unsqueeze(0, rank - value.sub_batch_ndim) for value in wrappers]
        return tuple(padded), rank
    return tuple([_in_sub_order(value, order) for value in wrappers]), len(order)


def _in_sub_order(value: ValueT, order: tuple[str | None, ...]) -> ValueT:
    layout = value._layout
    present = [name for name in order if name in layout.sub]
    before, base = range(layout.span("sub").start), range(len(layout.lead), value.ndim)
    result = reordered(value, [*before, *map(layout.dims.index, present), *base])
    for at, name in enumerate(order):
        if name not in present:
            result = with_new_axes(result, "sub", at, [None])
    return result


# Summed over the base, the product of Mandel storage is the double contraction.
_product = Entrywise("dot", PRODUCT, torch.mul, widens=True, scaling="stored")


@entry_point()
def dot(a: TensorBaseView[Tensor], b: TensorBaseView[Tensor]) -> Tensor:
    """The sum of products over all base axes of two `Tensor`s.

    Examples:
        >>> from neml2.types import Tensor
        >>> from neml2.types.functions import dot
        >>> dot(Tensor([1, 2]).base, Tensor([3, 4]).base).data
        tensor(11., dtype=torch.float64)
    """
    if not (isinstance(a, TensorBaseView) and isinstance(b, TensorBaseView)):
        raise wrong_types("dot", ["two views x.base of Tensors"], [a, b])
    factors = [inexact(x) if is_weighted(x._layout) else x for x in (a._value, b._value)]
    return sum(_product(*factors).base, None)


@entry_point()
def norm_sq(view: TensorBaseView[Tensor]) -> Tensor:
    """The sum of squares over all base axes of a `Tensor`.

    Examples:
        >>> from neml2.types import Tensor
        >>> from neml2.types.functions import norm_sq
        >>> norm_sq(Tensor([3, 4]).base).data
        tensor(25., dtype=torch.float64)
    """
    if not isinstance(view, TensorBaseView):
        raise wrong_types("norm_sq", ["the view x.base of a Tensor"], [view])
    return dot(view, view)


@entry_point()
def stack(views: Iterable[ShapedView[CoreT]], dim: int = 0) -> CoreT:
    """Stack the same view of several values along a new, unnamed axis at position `dim` of the region.

    The values must have the same type and shape.

    Examples:
        >>> from neml2.types import Vec, stack
        >>> stack([Vec.zeros(4).sub_batch, Vec.ones(4).sub_batch]).shape
        torch.Size([4, 2, 3])
    """
    views = list(views)
    values = _operands("stack", views, (ShapedView,))
    at = views[0]._position(dim, new_axes=1) - views[0]._span.start
    return join(values, [None] * len(values), (None, views[0]._ROLE, at), broadcast=False)


@entry_point()
def cat(views: Iterable[IndexedView[CoreT] | KView[CoreT]], dim: int = -1) -> CoreT:
    """Concatenate the same view of several values of one type, and their labels, along the axis `dim`.

    `dim` is a position in the first view. If that axis has a name, it is found in the others by name.

    Examples:
        >>> from neml2.types import Scalar, cat
        >>> cat([Scalar([1, 2]).dynamic_batch, Scalar([3]).dynamic_batch]).data
        tensor([1., 2., 3.], dtype=torch.float64)
    """
    views = list(views)
    values = _operands("cat", views, (IndexedView, KView))
    position = views[0]._position(dim)
    role = values[0].roles[position]
    name, positions = _joined_axis(values, position)
    at = position - values[0]._layout.span(role).start
    return join(values, positions, (name, role, at), broadcast=False)


def _operands(function: str, views: Sequence[View[CoreT]], kinds: tuple[type, ...]) -> Sequence[CoreT]:
    if not views:
        raise AxisError("there is nothing to join. Give at least one view.")
    first = views[0]
    for view in views:
        if not isinstance(view, kinds):
            raise wrong_types(function, _SHAPED_VIEWS, [view])
        if type(view) is not type(first) or type(view._value) is not type(first._value):
            raise TypeError(f"{function} takes the same view of values of one type, not {first} and {view}.")
        if [len(names) for names in view._value._layout] != [len(names) for names in first._value._layout]:
            raise AxisError(
                "the values differ in their numbers of k, batch, sub or base axes. "
                "Give them the same axes first, with retag, expand or broadcast_like."
            )
    return promote(convert_operands(JOINED, [view._value for view in views]))


def _joined_axis(values: Sequence[Core], position: int) -> tuple[str | None, list[int]]:
    """The name of the joined axis, and its position in each value."""
    at_position = [value._layout.dims[position] for value in values]
    names = [name for name in at_position if name is not None]
    name = names[0] if names else None
    role = values[0]._layout.roles[position]
    if role == "base":  # base axes go by position, and keep a name only if they agree on it
        return name if set(at_position) <= {name, None} else None, [position] * len(values)
    positions = []
    for number, value in enumerate(values, 1):
        dims = value._layout.dims
        axis = dims.index(name) if name is not None and name in dims else position
        if dims[axis] not in (name, None) or value._layout.roles[axis] != role:
            raise AxisError(
                f"operand {number} has no {role} axis {name!r} to join. Rename or retag its axis."
            )
        positions.append(axis)
    return name, positions

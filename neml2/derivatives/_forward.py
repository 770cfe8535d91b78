"""Forward-mode differentiation: seeds, and pushing them through a function."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import torch

from .._core import (
    CHOSEN,
    Core,
    argonne_remedy,
    check_same_kind,
    entry_point,
    labels_on,
    lead_only,
    line_up,
    moved,
    promote,
    same_type,
    show_types,
)
from .._fields import Fields
from .._kernels.dtypes import is_inexact
from ..axes import AxisError, AxisLabels, Layout, merge_labels
from ..types import Value
from ._autodiff import directional_derivatives
from ._units import as_increment, at_one_rate, at_rate

TreeT = TypeVar("TreeT")


@entry_point()
def seed(x: TreeT) -> TreeT:
    """The tangent with which `jvp` gives the full derivative with respect to `x`.

    It has one unit direction for each stored sub and base entry of `x`, in row-major order, along a k axis
    named `seed`. `x` may also be a tuple or dict of values. They then share that axis, and each is zero in
    the directions of the others.

    Examples:
        >>> from neml2 import Scalar, Vec, seed
        >>> seed(Vec.zeros(8).named("grain")).sizes
        {'seed': 3, 'grain': 8, 'vec': 3}
        >>> seed({"v": Vec.zeros(), "t": Scalar(300)})["t"].data.tolist()
        [0.0, 0.0, 0.0, 1.0]
    """
    values = list(primals_in(x, "x").values())
    directions = unit_directions(values, [(*value.sub_batch_shape, *value.base_shape) for value in values])
    tangents = [
        CHOSEN.result([as_increment(value)], data, value._layout.with_region("k", ("seed",)).checked())
        for value, data in zip(values, directions, strict=True)
    ]
    return rebuild(x, tangents)


@entry_point(calls_user_code=True)
def jvp(f: Callable[..., TreeT], primals: Any, tangents: Any) -> tuple[TreeT, TreeT]:
    """The result of `f`, and its derivative along every k direction of the tangents, in one pass.

    Args:
        f: a function that takes values and returns a value, or a tuple or dict of values. Its arguments keep
            their labels.
        primals: where to differentiate. A value or a dict is passed to `f` as one argument, and a tuple as
            several.
        tangents: the directions: for each primal, a value of the same type. All must have the same k axes,
            or none. A tangent is broadcast along any batch or sub axis of its primal that it lacks.

    Returns:
        `(y, dy)`: the result of `f` and its derivative, which has the k axes and then the axes of `y`.

    Examples:
        >>> from neml2 import Scalar, jvp, seed
        >>> x = Scalar([1, 2, 3], dims="time")
        >>> y, dy = jvp(lambda x: x**2, x, seed(x))
        >>> dy.dims, dy.data.tolist()
        (('seed', 'time'), [[2.0, 4.0, 6.0]])
    """
    points, directions = primals_in(primals, "primals"), leaves(tangents, "tangents")
    titles = {title: "tangents" + title.removeprefix("primals") for title in points}
    if sorted(titles.values()) != sorted(directions):
        raise TypeError(
            f"jvp got {', '.join(points)} but {', '.join(directions)}. Give one tangent for each primal, in "
            "the same containers."
        )
    k, k_shape, k_labels = _shared_k_axes(directions)
    ordered, rate = at_one_rate(list(points.values()), [directions[title] for title in titles.values()])
    stacked = [_stacked(*each) for each in zip(ordered, points.values(), titles.values(), strict=True)]
    y, slopes = push_forward(f, rebuild(primals, list(points.values())), stacked)
    dy = [
        CHOSEN.result(
            [at_rate(value, rate)],
            slope.reshape((*k_shape, *value.shape)),
            value._layout.with_region("k", k + value._layout.k).checked(),
            {**k_labels, **value._labels},
        )
        for value, slope in zip(leaves(y, "the result").values(), slopes, strict=True)
    ]
    return y, rebuild(y, dy)


def primals_in(tree: object, title: str) -> dict[str, Value]:
    """The values to differentiate with respect to, with integers as floats."""
    found: dict[str, Any] = {}
    for name, value in leaves(tree, title).items():
        if value._layout.k:
            raise AxisError(
                f"{name} has k axes {value._layout.k}, so it is a tangent itself. Pass the value that it is "
                "the tangent of, or retag those axes as batch."
            )
        (found[name],) = promote([value], floating=True)
    return found


def unit_directions(values: Sequence[Value], shapes: Sequence[tuple[int, ...]]) -> list[torch.Tensor]:
    """Split the columns of an identity matrix among the values, and expand them to their shapes, as views.

    `shapes` has each value's sub and base sizes, with 1 for an axis whose entries are all perturbed at once.
    """
    counts = [math.prod(shape) for shape in shapes]
    total, start, directions = sum(counts), 0, []
    for value, shape, count in zip(values, shapes, counts, strict=True):
        unit = torch.eye(count, dtype=value.dtype, device=value.device)
        unit = torch.nn.functional.pad(unit, (0, 0, start, total - start - count))
        unit = unit.reshape((total, *[1] * len(value._layout.batch), *shape))
        directions.append(unit.expand((total, *value.shape)))
        start += count
    return directions


def push_forward(
    f: Callable[..., Any], primals: Any, directions: Sequence[torch.Tensor]
) -> tuple[Any, list[torch.Tensor]]:
    """The result of `f`, and each output's derivatives. Directions and derivatives are stacked on axis 0."""
    points = list(leaves(primals, "primals").values())
    if directions[0].shape[0] == 0:
        raise AxisError("there is no direction to differentiate along. Leave out the axis of size 0.")
    results = []  # torch returns bare tensors, so the result of `f` is kept here for its types and labels

    def on_tensors(*data: torch.Tensor) -> list[torch.Tensor]:
        x = rebuild(primals, [moved(point, tensor) for point, tensor in zip(points, data, strict=True)])
        results.append(f(*x) if isinstance(x, tuple | list) else f(x))
        return [value._data for value in leaves(results[0], "the result of f").values()]

    data, slopes = directional_derivatives(on_tensors, [point._data for point in points], directions)
    outputs = leaves(results[0], "the result of f").values()
    y = rebuild(results[0], [moved(value, tensor) for value, tensor in zip(outputs, data, strict=True)])
    return y, [
        slope.to(tensor.dtype if is_inexact(tensor) else points[0].dtype)
        for tensor, slope in zip(data, slopes, strict=True)
    ]


def _shared_k_axes(tangents: dict[str, Value]) -> tuple[tuple[str | None, ...], torch.Size, AxisLabels]:
    first_title, first = next(iter(tangents.items()))
    for title, tangent in tangents.items():
        if tangent._layout.k != first._layout.k or tangent.k_shape != first.k_shape:
            raise AxisError(
                f"{first_title} has k axes {first._layout.k} of sizes {tuple(first.k_shape)}, but {title} "
                f"has {tangent._layout.k} of sizes {tuple(tangent.k_shape)}. Give all tangents the same "
                "k axes, as one call of seed on all the primals does."
            )
    k_only = Layout(k=first._layout.k)
    labels = merge_labels([labels_on(tangent, k_only) for tangent in tangents.values()])
    return k_only.k, first.k_shape, labels


def _stacked(tangent: Core, primal: Core, title: str) -> torch.Tensor:
    """A tangent's data with its k axes flattened to one, expanded to the shape of the primal."""
    if not same_type(tangent, primal):
        raise TypeError(
            f"{title} is a {type(tangent).__name__}, but its primal is a {type(primal).__name__}. "
            "A tangent has the type of its primal."
        )
    if tangent.base_shape != primal.base_shape:
        raise AxisError(
            f"{title} has base shape {tuple(tangent.base_shape)}, but its primal has "
            f"{tuple(primal.base_shape)}. Give them the same."
        )
    for ours, theirs in zip(tangent._layout.base, primal._layout.base, strict=True):
        check_same_kind(ours, theirs)
    (_, data), layout, _ = line_up([lead_only(primal), lead_only(tangent)])
    same_axes = (layout.batch, layout.sub) == (primal._layout.batch, primal._layout.sub)
    sizes = data.shape[len(layout.k) :]
    if not same_axes or any([n != full and n != 1 for n, full in zip(sizes, primal.shape, strict=True)]):
        raise AxisError(
            f"{title} has a batch or sub axis that its primal lacks. If that axis lists directions, make it "
            "a k axis with retag; if not, give it to the primal too."
        )
    count = math.prod(tangent.k_shape)
    return data.to(primal.device, primal.dtype).reshape((count, *sizes)).expand((count, *primal.shape))


def leaves(tree: object, title: str) -> dict[str, Value]:
    """The values in nested tuples and dicts, by their names in error messages, such as `x['stress']`.

    torch's pytrees would not do, since they take the values themselves apart and drop their labels.
    """
    if isinstance(tree, Value):
        return {title: tree}
    if not isinstance(tree, Mapping | tuple | list):
        raise TypeError(
            f"{title} must be a typed value, or a tuple or dict of them, not {show_types([type(tree)])}."
            + (argonne_remedy([tree]) or " Wrap it, as in Scalar(...).")
        )
    if not tree:
        raise TypeError(f"{title} is an empty {type(tree).__name__}. Give at least one typed value.")
    found: dict[str, Value] = {}
    for key in _keys(tree):
        found.update(leaves(tree[key], f"{title}[{key!r}]"))
    return found


def rebuild(tree: Any, new_leaves: Iterable[Any]) -> Any:
    """The containers of `tree`, with its values replaced by `new_leaves`."""
    remaining = iter(new_leaves)
    if isinstance(tree, Value):
        return next(remaining)
    parts = [rebuild(tree[key], remaining) for key in _keys(tree)]
    if isinstance(tree, Fields) and all([isinstance(part, Value) for part in parts]):
        return tree._like(dict(zip(tree, parts, strict=True)))
    if isinstance(tree, Mapping):
        return dict(zip(tree, parts, strict=True))
    return type(tree)(*parts) if hasattr(tree, "_fields") else type(tree)(parts)


def _keys(tree: Mapping[Any, Any] | Sequence[Any]) -> list[Any]:
    return list(tree) if isinstance(tree, Mapping) else list(range(len(tree)))

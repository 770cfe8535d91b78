"""Jacobian blocks, with a name on both sides."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypedDict, TypeVar, TypeVarTuple, Unpack, overload

import torch

from .._compat import can_read, untraced
from .._core import SLOPE, carried_labels, entry_point, independent_axes
from ..axes import INPUT_SUFFIX, AxisError, Layout, Names, base_axis, did_you_mean
from ..types import Tensor, Value
from ._forward import primals_in, push_forward, unit_directions
from ._independence import Probe, coupled_axis, mismatches, random_probe
from ._trees import leaves, rebuild


class _Input(NamedTuple):
    title: str
    value: Value
    diagonal: Names  # its sub axes that are taken as independent
    seeded_shape: tuple[int, ...]  # its sub and base sizes, with 1 for those axes
    rows: slice  # its share of the unit directions

    @property
    def independent(self) -> list[int]:
        """The positions of the axes whose entries all move at once."""
        _, batch, sub, _ = self.value._layout
        return [*range(len(batch)), *[len(batch) + sub.index(name) for name in self.diagonal]]


class _JacobianOptions(TypedDict, total=False):
    diagonal: str | Iterable[str]
    check: bool


_X = TypeVar("_X", bound=Value)
_Xs = TypeVarTuple("_Xs")
_Dict = Mapping[str, Value]
_Tree = Mapping[Any, Any] | Sequence[Any]  # deeper nesting than the checkers can follow


@overload
def jacobian(f: Callable[[_X], Value], x: _X, **options: Unpack[_JacobianOptions]) -> Tensor: ...
@overload
def jacobian(
    f: Callable[[dict[str, _X]], Value], x: Mapping[str, _X], **options: Unpack[_JacobianOptions]
) -> dict[str, Tensor]: ...
@overload
def jacobian(
    f: Callable[[*_Xs], Value], x: tuple[*_Xs], **options: Unpack[_JacobianOptions]
) -> tuple[Tensor, ...]: ...
@overload
def jacobian(f: Callable[[_X], _Dict], x: _X, **options: Unpack[_JacobianOptions]) -> dict[str, Tensor]: ...
@overload
def jacobian(
    f: Callable[[dict[str, _X]], _Dict], x: Mapping[str, _X], **options: Unpack[_JacobianOptions]
) -> dict[str, dict[str, Tensor]]: ...
@overload
def jacobian(
    f: Callable[[*_Xs], _Dict], x: tuple[*_Xs], **options: Unpack[_JacobianOptions]
) -> dict[str, tuple[Tensor, ...]]: ...
@overload
def jacobian(
    f: Callable[[_X], Sequence[Value]], x: _X, **options: Unpack[_JacobianOptions]
) -> Sequence[Tensor]: ...
@overload
def jacobian(f: Callable[[_X], _Tree], x: _X, **options: Unpack[_JacobianOptions]) -> Any: ...
@overload
def jacobian(f: Callable[..., object], x: _Tree, **options: Unpack[_JacobianOptions]) -> Any: ...
@entry_point(calls_user_code=True)
@untraced
def jacobian(f: Callable[..., Any], x: Any, *, diagonal: str | Iterable[str] = (), check: bool = True) -> Any:
    """The derivative of `f` at `x`, as a `Tensor` block for each batch entry.

    The block has the output's axes, and then the input's sub and base axes with the suffix `_in`. Batch
    entries are taken as independent of each other, so the cost is linear in their number.

    Args:
        f: a function of typed values that returns one, or a tuple or dict of them. It sees their labels.
        x: a value or a dict, which is the one argument of `f`, or a tuple of its arguments. Sub axes must
            have names.
        diagonal: sub axes whose entries are independent too, which saves passes. The block is zero off
            their diagonal.
        check: whether to test the independence, with two more directions for each input. Traced code
            and `vmap` refuse any operation along such an axis instead.

    Returns:
        A block, or with tuples and dicts the blocks as `J[output][input]`.

    Examples:
        >>> from neml2 import SR2, SSR4, jacobian
        >>> strain = SR2.zeros(8).named("grain")
        >>> block = jacobian(lambda strain: 200 * strain, strain)
        >>> block.dims
        ('grain', 'sr2', 'sr2_in')
        >>> block.as_typed(SSR4).data[0, 0, 0].item()
        200.0
    """
    if not isinstance(diagonal, str | Iterable):
        raise TypeError(f"diagonal takes the names of sub axes, such as ('slip',), not {diagonal!r}.")
    inputs = _inputs(primals_in(x, "x"), (diagonal,) if isinstance(diagonal, str) else tuple(diagonal))
    values = [each.value for each in inputs]
    x = rebuild(x, values)
    directions = unit_directions(values, [each.seeded_shape for each in inputs])
    probes = _probes(inputs, directions) if check and all([can_read(value._data) for value in values]) else {}
    if probes:
        probing = [_only(number, probe.directions, values) for number, probe in probes.items()]
        directions = [torch.cat(parts) for parts in zip(directions, *probing, strict=True)]

    # Traced code and vmap have no numbers to test, so they refuse any operation along an independent axis.
    axes = [
        (x.value.dims[at], x.value.roles[at]) for x in inputs for at in x.independent if check and not probes
    ]
    independent_axes.extend(axes)
    try:
        y, slopes = push_forward(f, x, directions)
    finally:
        for _ in axes:
            independent_axes.pop()
    outputs = leaves(y, "f(x)")
    places = [[_places(each, output, title) for title, output in outputs.items()] for each in inputs]
    blocks = [
        rebuild(x, [_block(each, output, title, slope[each.rows]) for each in inputs])
        for (title, output), slope in zip(outputs.items(), slopes, strict=True)
    ]
    if probes and all([can_read(slope) for slope in slopes]):
        for row, (number, probe) in zip(itertools.count(inputs[-1].rows.stop, 2), probes.items()):
            suspects = [
                mismatches(probe, slope[inputs[number].rows], slope[row : row + 2], place)
                for slope, place in zip(slopes, places[number], strict=True)
            ]
            coupled = coupled_axis(probe, partial(_push_one, f, x, number), suspects, places[number])
            if coupled is not None:
                raise _coupling_error(inputs[number], coupled[0], list(outputs)[coupled[1]])
    return rebuild(y, blocks)


def _inputs(values: dict[str, Value], diagonal: tuple[str, ...]) -> list[_Input]:
    sub_names = [name for value in values.values() for name in value._layout.sub if name is not None]
    for name in diagonal:
        if name not in sub_names:
            raise AxisError(
                f"diagonal names {name!r}, which is no sub axis of x.{did_you_mean(str(name), sub_names)} "
                "List sub axes only: batch axes are always taken as independent."
            )
    inputs, start = [], 0
    for title, value in values.items():
        _require_sub_names(value, title)
        sub = value._layout.sub
        sizes = [
            1 if name in diagonal else size for name, size in zip(sub, value.sub_batch_shape, strict=True)
        ]
        shape = (*sizes, *value.base_shape)
        rows = slice(start, start + math.prod(shape))
        inputs.append(_Input(title, value, tuple([name for name in sub if name in diagonal]), shape, rows))
        start = rows.stop
    return inputs


def _require_sub_names(value: Value, title: str) -> None:
    if None in value._layout.sub:
        raise AxisError(
            f"{title} has an unnamed sub axis, so the two sides of the block could not be told apart. "
            "Name it with .named(...)."
        )


def _probes(inputs: list[_Input], directions: list[torch.Tensor]) -> dict[int, Probe]:
    """A probe for each input, by number, that has entries to couple."""
    probes = {}
    for number, each in enumerate(inputs):
        positions = [position for position in each.independent if each.value.shape[position] > 1]
        if positions:
            probes[number] = random_probe(directions[number][each.rows], positions)
    return probes


def _only(number: int, directions: torch.Tensor, values: list[Value]) -> list[torch.Tensor]:
    """Directions in which a single input moves."""
    return [
        directions if other == number else value._data.new_zeros((len(directions), *value.shape))
        for other, value in enumerate(values)
    ]


def _push_one(f: Callable[..., Any], x: Any, number: int, direction: torch.Tensor) -> list[torch.Tensor]:
    _, slopes = push_forward(f, x, _only(number, direction[None], list(leaves(x, "x").values())))
    return [slope[0] for slope in slopes]


def _places(source: _Input, output: Value, title: str) -> dict[int, int]:
    """Where the output has each of the input's independent axes."""
    ours, theirs = source.value._layout, output._layout
    places = {}
    for position in source.independent:
        name, role, size = ours.dims[position], ours.roles[position], source.value.shape[position]
        if name is not None:
            place = theirs.dims.index(name) if name in theirs.region(role) else None
        else:
            facing = len(theirs.batch) - len(ours.batch) + position
            if facing >= 0 and size == 1:  # it stretches, and has no entries to couple
                continue
            place = len(theirs.k) + facing if facing >= 0 and theirs.batch[facing] is None else None
        if place is None or output.shape[place] != size:
            raise AxisError(
                f"{source.title} has {_axis(source, position)} of size {size}, which {title}, a "
                f"{output._describe()}, lacks. The block takes its entries one by one, so f must keep it. "
                f"If f reduces or mixes them, {_remedy(source, position)}."
            )
        places[position] = place
    return places


def _block(source: _Input, output: Value, title: str, slopes: torch.Tensor) -> Tensor:
    """The block of one output and one input, from the derivatives along that input's unit directions."""
    _require_sub_names(output, title)
    ours, theirs = source.value._layout, output._layout
    layout = Layout(
        theirs.k,
        theirs.batch,
        theirs.sub + _input_side(ours.sub, source, output, title),
        theirs.base + _input_side(ours.base, source, output, title),
    ).checked()

    # From (input sub, input base, output lead, output base) to the order of the layout.
    subs, seeded, lead = len(ours.sub), len(source.seeded_shape), len(theirs.lead)
    order = [*range(seeded, seeded + lead), *range(subs), *range(seeded + lead, seeded + output.ndim)]
    data = slopes.reshape((*source.seeded_shape, *output.shape)).permute([*order, *range(subs, seeded)])
    for name in source.diagonal:
        shape, size = [1] * data.ndim, source.value.shape[ours.dims.index(name)]
        shape[layout.dims.index(name)] = shape[lead + ours.sub.index(name)] = size
        data = torch.where(torch.eye(size, dtype=torch.bool, device=data.device).reshape(shape), data, 0)

    inputs = ours.sub + ours.base
    labels = carried_labels(source.value, inputs, [name and name + INPUT_SUFFIX for name in inputs])
    return SLOPE.result([output, source.value], data, layout, {**labels, **output._labels}, Tensor)


def _input_side(names: Names, source: _Input, output: Value, title: str) -> Names:
    for name in names:
        if name is None:
            continue
        for owner, value in ((title, output), (source.title, source.value)):
            if name + INPUT_SUFFIX in value._layout.dims:
                raise AxisError(
                    f"the block needs the name {name + INPUT_SUFFIX!r} for axis {name!r} of {source.title}, "
                    f"but {owner} has an axis of that name. Rename it, or convert a block with as_typed."
                )
        if base_axis(name) is not None and base_axis(name + INPUT_SUFFIX) is None:
            raise AxisError(
                f"axis {name!r} of {source.title} is on the input side of a block already. Convert that "
                "block with as_typed."
            )
    return tuple([None if name is None else name + INPUT_SUFFIX for name in names])


def _coupling_error(source: _Input, position: int, title: str) -> AxisError:
    return AxisError(
        f"f couples the entries along {_axis(source, position)}: an entry of {title} depends on other "
        f"entries of {source.title}, which the block takes as independent. To get those derivatives too, "
        f"{_remedy(source, position)}. If they cancel, pass check=False."
    )


def _axis(source: _Input, position: int) -> str:
    name, role = source.value.dims[position], source.value.roles[position]
    return f"the unnamed batch axis {position}" if name is None else f"the {role} axis {name!r}"


def _remedy(source: _Input, position: int) -> str:
    name = source.value.dims[position]
    if name is None:
        return "name the axis with .named(...) and make it a sub axis with retag"
    if name in source.diagonal:
        return f"leave {name!r} out of diagonal"
    return f"make it a sub axis with .retag({{{name!r}: 'sub'}})"

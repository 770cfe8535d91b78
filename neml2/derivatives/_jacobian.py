"""Jacobian blocks, and the test that a function treats the entries of an axis independently.

A block is computed by perturbing all those entries at once. If the function couples them, the block silently
holds sums of the true derivatives, so the independence has to be tested.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict, TypeVar, TypeVarTuple, Unpack, overload

import numpy as np
import torch

from .._compat import can_read, untraced
from .._core import SLOPE, carried_labels, entry_point, independent_axes
from ..axes import INPUT_SUFFIX, AxisError, Layout, Names, base_axis, did_you_mean
from ..types import Tensor, Value
from ._autodiff import Tensors
from ._forward import leaves, primals_in, push_forward, rebuild, unit_directions


class _Input(NamedTuple):
    title: str
    value: Value
    diagonal: Names  # its sub axes that are taken as independent
    seeded_shape: tuple[int, ...]  # its sub and base sizes, with 1 for those axes
    rows: slice  # which of the unit directions are its own

    @property
    def independent(self) -> list[int]:
        """The positions of the axes whose entries are all perturbed at once."""
        _, batch, sub, _ = self.value._layout
        return [*range(len(batch)), *[len(batch) + sub.index(name) for name in self.diagonal]]


class _Probe(NamedTuple):
    """Two random directions. If the entries are independent, the block predicts the derivatives along them.

    The weights of the entries span many orders of magnitude, so even a weak coupling from a heavy entry
    swamps a light one. The second direction has the reciprocal weights, to show a coupling the other way.
    """

    mixture: torch.Tensor  # a weight for each unit direction
    factors: dict[int, torch.Tensor]  # for each axis under test, by position: two rows of weights
    even: torch.Tensor  # the mixture of the unit directions, the same for every entry


class _JacobianOptions(TypedDict, total=False):
    diagonal: str | Iterable[str]
    check: bool


_X = TypeVar("_X", bound=Value)
_Xs = TypeVarTuple("_Xs")
_Dict = Mapping[str, Value]
_Tree = Mapping[Any, Any] | Sequence[Any]  # nested more deeply than type checkers can follow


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
    """The derivative of `f` at `x`, as a *block*: a `Tensor` with a matrix for each batch entry.

    The block has the output's axes, and then the input's sub and base axes with the suffix `_in`. Batch
    entries are taken to be independent of each other, so the cost is linear in their number.

    Args:
        f: a function that takes values and returns a value, or a tuple or dict of values. Its arguments keep
            their labels.
        x: where to differentiate. A value or a dict is passed to `f` as one argument, and a tuple as several.
            Sub axes must have names.
        diagonal: sub axes whose entries `f` also treats independently. This saves work, and the block is zero
            off their diagonal.
        check: whether to test that the entries are independent, at the cost of two more directions for each
            input. Traced code and `vmap` cannot test it, and refuse any operation along such an axis.

    Returns:
        A block. If `x` or the result of `f` is a tuple or dict, the blocks are nested as `J[output][input]`.

    Raises:
        AxisError: if `f` couples or drops the entries of a batch axis, or of an axis in `diagonal`.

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
        probing = [_moving_only(n, _spread(probe.even, probe.factors), values) for n, probe in probes.items()]
        directions = [torch.cat(parts) for parts in zip(directions, *probing, strict=True)]

    # Traced code and vmap have no numbers to test, so they refuse any operation along an independent axis.
    untested = inputs if check and not probes else []
    axes = [(each.value.dims[at], each.value.roles[at]) for each in untested for at in each.independent]
    independent_axes.extend(axes)
    try:
        y, slopes = push_forward(f, x, directions)
    finally:
        for _ in axes:
            independent_axes.pop()
    outputs = leaves(y, "f(x)")
    places = [[_output_places(each, output, title) for title, output in outputs.items()] for each in inputs]
    blocks = [
        rebuild(x, [_block(each, output, title, slope[each.rows]) for each in inputs])
        for (title, output), slope in zip(outputs.items(), slopes, strict=True)
    ]
    if probes and all([can_read(slope) for slope in slopes]):
        for row, (number, probe) in zip(itertools.count(inputs[-1].rows.stop, 2), probes.items()):
            suspects = [
                _mismatches(probe, slope[inputs[number].rows], slope[row : row + 2], place)
                for slope, place in zip(slopes, places[number], strict=True)
            ]
            coupled = _coupled_axis(f, x, number, probe, suspects, places[number])
            if coupled is not None:
                raise _coupling_error(inputs[number], coupled[0], list(outputs)[coupled[1]])
    return rebuild(y, blocks)


def _inputs(values: dict[str, Value], diagonal: tuple[str, ...]) -> list[_Input]:
    sub_names = [name for value in values.values() for name in value._layout.sub if name is not None]
    for name in diagonal:
        if name not in sub_names:
            raise AxisError(
                f"diagonal names {name!r}, which is not a sub axis of x.{did_you_mean(str(name), sub_names)} "
                "List sub axes only: batch axes are always taken as independent."
            )
    inputs, start = [], 0
    for title, value in values.items():
        _require_sub_names(value, title)
        sub = value._layout.sub
        sizes = zip(sub, value.sub_batch_shape, strict=True)
        shape = (*[1 if name in diagonal else size for name, size in sizes], *value.base_shape)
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


def _probes(inputs: list[_Input], directions: list[torch.Tensor]) -> dict[int, _Probe]:
    """A probe for each input, by index, that has an independent axis longer than 1."""
    probes = {}
    for number, each in enumerate(inputs):
        positions = [position for position in each.independent if each.value.shape[position] > 1]
        if positions:
            probes[number] = _random_probe(directions[number][each.rows], positions)
    return probes


def _moving_only(number: int, directions: torch.Tensor, values: list[Value]) -> list[torch.Tensor]:
    """Directions for all the inputs, which are zero except for the input `number`."""
    return [
        directions if other == number else value._data.new_zeros((len(directions), *value.shape))
        for other, value in enumerate(values)
    ]


def _output_places(source: _Input, output: Value, title: str) -> dict[int, int]:
    """Map the position of each independent axis in the input to its position in the output."""
    ours, theirs = source.value._layout, output._layout
    places = {}
    for position in source.independent:
        name, role, size = ours.dims[position], ours.roles[position], source.value.shape[position]
        if name is not None:
            place = theirs.dims.index(name) if name in theirs.region(role) else None
        else:
            facing = len(theirs.batch) - len(ours.batch) + position
            if facing >= 0 and size == 1:  # it broadcasts, and has no entries to couple
                continue
            place = len(theirs.k) + facing if facing >= 0 and theirs.batch[facing] is None else None
        if place is None or output.shape[place] != size:
            raise AxisError(
                f"{source.title} has {_show_axis(source, position)} of size {size}, which {title}, a "
                f"{output._describe()}, lacks. The block takes its entries as independent, so f must keep "
                f"the axis. If f reduces or mixes them, {_remedy(source, position)}."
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
        f"f couples the entries along {_show_axis(source, position)}: an entry of {title} depends on other "
        f"entries of {source.title}, which the block takes as independent. To get those derivatives too, "
        f"{_remedy(source, position)}. If they cancel, pass check=False."
    )


def _show_axis(source: _Input, position: int) -> str:
    name, role = source.value.dims[position], source.value.roles[position]
    return f"the unnamed batch axis {position}" if name is None else f"the {role} axis {name!r}"


def _remedy(source: _Input, position: int) -> str:
    name = source.value.dims[position]
    if name is None:
        return "name the axis with .named(...) and make it a sub axis with retag"
    if name in source.diagonal:
        return f"leave {name!r} out of diagonal"
    return f"make it a sub axis with .retag({{{name!r}: 'sub'}})"


def _random_probe(units: torch.Tensor, positions: Sequence[int]) -> _Probe:
    # Unlike torch's generator, numpy's leaves the global state alone and works under vmap.
    generator = np.random.default_rng(0)
    lightest = torch.finfo(units.dtype).eps ** (1 / len(positions))

    def weights(count: int) -> torch.Tensor:
        ranks = generator.permutation(count) + generator.uniform(0, 0.5, count)
        exponents = 2 * ranks / count - 1
        return torch.from_numpy(lightest ** np.stack([exponents, -exponents])).to(units.device, units.dtype)

    mixture = torch.from_numpy(generator.uniform(0.5, 2.0, len(units))).to(units.device, units.dtype)
    factors = {position: weights(units.shape[1 + position]) for position in positions}
    # The unit directions are expanded over the entries, so it is enough to mix them for one entry.
    once = units[(slice(None), *[slice(1 if stride == 0 else None) for stride in units.stride()[1:]])]
    return _Probe(mixture, factors, _mixed(once, mixture).expand(units.shape[1:]))


def _mismatches(
    probe: _Probe, slopes: torch.Tensor, observed: torch.Tensor, places: dict[int, int]
) -> torch.Tensor:
    """A mask of where the derivatives `observed` along the probe differ from what the `slopes` predict.

    `places` is what `_output_places` returns.
    """
    factors = {places[position]: factor for position, factor in probe.factors.items()}
    slopes, observed = slopes.detach(), observed.detach()
    precision = max(torch.finfo(slopes.dtype).eps, torch.finfo(probe.mixture.dtype).eps)
    size = _mixed(slopes.abs(), probe.mixture.abs())
    error = _spread(_mixed(slopes, probe.mixture), factors).sub_(observed).abs()
    allowed = _spread(size, factors).abs().mul_(math.sqrt(precision)).add_(torch.finfo(slopes.dtype).tiny)
    # An overflow along the probe counts as a mismatch. Where the block itself is NaN, it misleads nobody.
    return ~(error < allowed).all(0) & size.isfinite()


def _coupled_axis(
    f: Callable[..., Any], x: Any, source: int, probe: _Probe, suspects: Tensors, places: list[dict[int, int]]
) -> tuple[int, int] | None:
    """Confirm a mismatch. Returns the position of the coupled axis and the index of the output, or None.

    Rounding can cause a mismatch too, so this test uses no tolerance: an entry that is not perturbed has a
    derivative of exactly zero, unless it depends on another entry.
    """
    if not any(suspect.any() for suspect in suspects):
        return None
    values = list(leaves(x, "x").values())
    for position in probe.factors:
        for moving in _separating_masks(probe.even.shape[position]).to(probe.even.device):
            direction = probe.even * _along(moving, position, probe.even.ndim)
            _, slopes = push_forward(f, x, _moving_only(source, direction[None], values))
            for number, (slope,) in enumerate(slopes):
                still = ~_along(moving, places[number][position], slope.ndim).to(slope.device)
                if (suspects[number] & still & (slope.abs() > 0)).any():
                    return position, number
    return None


def _separating_masks(size: int) -> torch.Tensor:
    """A few masks such that, for any two entries, some mask has the first on and the second off."""
    count = next(count for count in itertools.count(2) if math.comb(count, count // 2) >= size)
    # Of two different subsets of equal size, neither contains the other.
    subsets = np.array(list(itertools.islice(itertools.combinations(range(count), count // 2), size)))
    return torch.from_numpy(np.stack([(subsets == mask).any(-1) for mask in range(count)]))


def _mixed(stacked: torch.Tensor, mixture: torch.Tensor) -> torch.Tensor:
    dtype = torch.promote_types(stacked.dtype, mixture.dtype)
    return torch.tensordot(mixture.to(stacked.device, dtype), stacked.to(dtype), 1)


def _spread(tensor: torch.Tensor, factors: dict[int, torch.Tensor]) -> torch.Tensor:
    """Multiply the tensor by each of the two rows of weights, and stack the results."""
    rank = tensor.ndim
    for position, rows in factors.items():
        shape = [len(rows), *[-1 if axis == position else 1 for axis in range(rank)]]
        tensor = tensor * rows.reshape(shape).to(tensor.device)
    return tensor


def _along(vector: torch.Tensor, position: int, rank: int) -> torch.Tensor:
    return vector.reshape(-1, *[1] * (rank - position - 1))

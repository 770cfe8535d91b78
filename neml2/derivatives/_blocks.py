"""Blocks as matrices: the chain rule and linear systems, matched by name."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from .._core import (
    FIXED_TYPES,
    PRODUCT,
    QUOTIENT,
    Core,
    Rule,
    acting_along,
    carried_labels,
    check_contraction,
    entry_point,
    expand_lead,
    labels_on,
    line_up,
    promote,
    stem,
    wrap,
    wrong_types,
)
from .._kernels.basics import solve_matrices
from ..axes import INPUT_SUFFIX, AxisError, AxisLabels, Layout, Names
from ..types import Tensor, Value
from ._units import in_consistent_units


class _Side(NamedTuple):
    """The sub and base axes of a value that make up the rows, or the columns, of its matrix."""

    value: Core
    sub: list[int]  # positions in the value
    base: list[int]

    @property
    def shape(self) -> list[int]:
        return [self.value.shape[position] for position in self.sub + self.base]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def names(self, positions: Sequence[int], as_output: bool = False) -> Names:
        names = [self.value.dims[position] for position in positions]
        return tuple([stem(name) if as_output and name else name for name in names])

    def describe(self) -> str:
        return f"sub axes {self.names(self.sub)} and base axes {self.names(self.base)}"


@entry_point()
def chain(outer: Tensor, inner: Value) -> Any:
    """Apply the chain rule: the block of `f(g(x))`, from the blocks `outer` of `f` and `inner` of `g`.

    The `_in` axes of `outer` are contracted with the output axes of `inner`: sub axes by name, and base axes
    by position. Batch and k axes broadcast. `inner` may also be a value of a fixed type, such as an
    increment; the result is then the block applied to it.

    Examples:
        >>> from neml2 import SR2, Scalar, chain, jacobian
        >>> rate = Scalar([1, 2, 3], 1, dims="slip")
        >>> outer = jacobian(lambda rate: (rate * SR2.identity()).sum("slip"), rate)
        >>> inner = jacobian(lambda temperature: temperature * rate, Scalar(300))
        >>> outer.dims, inner.dims
        (('slip_in', 'sr2'), ('slip',))
        >>> chain(outer, inner).as_typed(SR2).data.tolist()
        [6.0, 6.0, 6.0, 0.0, 0.0, 0.0]
    """
    if not isinstance(outer, Tensor) or not isinstance(inner, Value):
        raise wrong_types("chain", ["(Tensor, Tensor)", "(Tensor, typed value)"], [outer, inner])
    (outputs, summed), (shared, inputs) = [_sides(value) for value in promote([outer, inner], floating=True)]
    shared = _matched(shared, "the output side of inner", summed, "the input side of outer", as_output=True)
    (a, b), layout, labels = line_up([_matrix(outputs, summed), _matrix(shared, inputs)])
    return _from_matrix(PRODUCT, a @ b, layout, labels, outputs, inputs)


@entry_point()
def solve(J: Tensor | Mapping[str, Mapping[str, Tensor]], r: Value | Mapping[str, Value]) -> Any:
    """Solve the linear system `J s = r` for each batch entry. Sub axes are part of the system.

    Args:
        J: a block from `jacobian`, or blocks nested as `J[equation][unknown]`, which form one system.
        r: the right-hand side, with the output axes of `J`, or a dict of them by equation. If it has k axes
            or is a block itself, the system is solved for each of its directions or columns.

    Returns:
        `s`, with the type, axes and labels of the input of `J`, or a dict of them by unknown. If `r` is a
            `Tensor`, so is `s`.

    Raises:
        torch.linalg.LinAlgError: if a system is singular.

    Examples:
        >>> from neml2 import Vec, jacobian, solve
        >>> x = Vec.fill(1, 2, 4)
        >>> step = solve(jacobian(lambda x: x * x, x), x * x - 1)
        >>> step.dims, step.data.tolist()
        (('vec',), [0.0, 0.75, 1.875])
    """
    if isinstance(J, Tensor) and isinstance(r, Value):
        return _solve_system([[J]], [r])[0]
    if not isinstance(J, Mapping) or not isinstance(r, Mapping):
        raise wrong_types("solve", ["(Tensor, value)", "(dict of dicts of Tensors, dict of values)"], [J, r])
    unknowns = _unknowns(J, r)
    steps = _solve_system([[J[equation][name] for name in unknowns] for equation in r], list(r.values()))
    return dict(zip(unknowns, steps, strict=True))


def _unknowns(J: Mapping[str, Any], r: Mapping[str, Any]) -> list[str]:
    if set(J) != set(r) or not r:
        raise AxisError(f"J has the equations {list(J)}, but r has {list(r)}. Give one residual for each.")
    first = J[next(iter(r))]
    for equation in r:
        row = J[equation]
        if not isinstance(row, Mapping) or not all([isinstance(block, Tensor) for block in row.values()]):
            raise TypeError(f"J[{equation!r}] must be a dict of Tensor blocks, one for each unknown.")
        if not isinstance(r[equation], Value):
            raise wrong_types("solve", [f"a value for r[{equation!r}]"], [r[equation]])
        if set(row) != set(first) or not row:
            raise AxisError(
                f"J[{equation!r}] has the unknowns {list(row)}, but another equation has {list(first)}. "
                "Give a block for every pair, as jacobian does."
            )
    return list(first)


def _solve_system(blocks: Sequence[Sequence[Value]], residuals: Sequence[Value]) -> list[Value]:
    """Solve with the blocks of each equation side by side, and the equations one below the other."""
    width, blocks = len(blocks[0]) + 1, in_consistent_units(blocks, residuals)
    flat = [value for row, residual in zip(blocks, residuals, strict=True) for value in (*row, residual)]
    values = promote(flat, floating=True)
    columns: list[_Side] = []  # the unknowns, then the right-hand sides, as the first equation has them
    matrices, height = [], 0
    for start in range(0, len(values), width):
        *row, residual = values[start : start + width]
        equations, cases = _sides(residual)
        height += equations.size
        for number, (rows, side) in enumerate([*[_sides(J, equations) for J in row], (equations, cases)]):
            rows = _matched(rows, "the output side of J", equations, "r")
            if start == 0:
                columns.append(side)
            side = _matched(side, "the input side of one block", columns[number], "that of another")
            matrices.append(_matrix(rows, side))
    *unknowns, cases = columns
    counts = [side.size for side in unknowns]
    if height != sum(counts):
        raise AxisError(
            f"there are {height} equations for {sum(counts)} unknowns. The two sides of J must have as many "
            "sub and base entries; Tensor.solve solves a separate system for each entry of the sub axes."
        )

    data, layout, labels = line_up(matrices)
    right = data[width - 1 :: width]
    left = [matrix for number, matrix in enumerate(data) if number % width != width - 1]
    # The two sides are expanded separately, so that a matrix shared by many residuals is factorised once.
    left = expand_lead(left, layout)
    strips = [_joined(left[start : start + width - 1], -1) for start in range(0, len(left), width - 1)]
    solved = solve_matrices(_joined(strips, -2), _joined(expand_lead(right, layout), -2))
    return [
        _from_matrix(QUOTIENT, part, layout, labels, side, cases)
        for part, side in zip(torch.split(solved, counts, -2), unknowns, strict=True)
    ]


def _joined(matrices: list[torch.Tensor], axis: int) -> torch.Tensor:
    return matrices[0] if len(matrices) == 1 else torch.cat(matrices, axis)


def _sides(value: Core, like: _Side | None = None) -> tuple[_Side, _Side]:
    """Split a value's axes into outputs and inputs. Unnamed base axes beyond `like`'s rank are inputs."""
    layout = value._layout
    if None in layout.sub:
        raise AxisError("sub axes are matched by name, but one is unnamed. Name it with .named(...).")
    first_sub = len(layout.k) + len(layout.batch)
    value = acting_along(value, range(first_sub, len(layout.lead)))
    sides = _Side(value, [], []), _Side(value, [], [])
    for position in range(first_sub, len(layout.dims)):
        name = layout.dims[position]
        if name is None:
            is_input = like is not None and len(sides[0].base) >= len(like.base)
        else:
            is_input = isinstance(value, Tensor) and name.endswith(INPUT_SUFFIX)
        side = sides[1] if is_input else sides[0]
        (side.sub if position < len(layout.lead) else side.base).append(position)
    return sides


def _matched(side: _Side, title: str, leader: _Side, leader_title: str, as_output: bool = False) -> _Side:
    """Check that `side` has the axes of `leader`, and return it with its sub axes in that order."""
    ours, wanted = side.names(side.sub), leader.names(leader.sub, as_output)
    if set(ours) != set(wanted) or len(side.base) != len(leader.base):
        raise AxisError(
            f"{title} has {side.describe()}, but {leader_title} has {leader.describe()}. They must be the "
            f"axes of one quantity; those on the input side of a block end in {INPUT_SUFFIX!r}. Use rename "
            "or named, which covers a Tensor's base axes too, or retag an axis as batch if its entries are "
            "separate problems."
        )
    side = _Side(side.value, [side.sub[ours.index(name)] for name in wanted], side.base)
    for theirs, position in zip(leader.sub + leader.base, side.sub + side.base, strict=True):
        check_contraction(leader.value, theirs, side.value, position)
    return side


def _matrix(rows: _Side, columns: _Side) -> Core:
    """The value with its k and batch axes, and a matrix in place of the others."""
    value = rows.value
    layout = Layout(value._layout.k, value._layout.batch, (), (None, None))
    lead = len(layout.lead)
    data = value._data.permute([*range(lead), *rows.sub, *rows.base, *columns.sub, *columns.base])
    data = data.reshape((*data.shape[:lead], rows.size, columns.size))
    return wrap(Tensor, data, layout, labels_on(value, layout))


def _from_matrix(
    rule: Rule, data: torch.Tensor, lead: Layout, labels: AxisLabels, rows: _Side, columns: _Side
) -> Value:
    """The inverse of `_matrix`. In a quotient, the rows are an input side, and lose their suffix."""
    as_output = rule is QUOTIENT
    sub = rows.names(rows.sub, as_output) + columns.names(columns.sub)
    base = rows.names(rows.base, as_output) + columns.names(columns.base)
    layout = Layout(lead.k, lead.batch, sub, base).checked()
    data = data.reshape((*data.shape[:-2], *rows.shape, *columns.shape))
    row_base = len(lead.lead) + len(rows.sub)
    for offset in range(len(columns.sub)):
        data = data.movedim(row_base + len(rows.base) + offset, row_base + offset)
    for side, stripped in ((rows, as_output), (columns, False)):
        positions = side.sub + side.base
        labels = labels | carried_labels(side.value, side.names(positions), side.names(positions, stripped))
    cls: type[Value] = Tensor if isinstance(columns.value, Tensor) else FIXED_TYPES.get(base, Tensor)
    return rule.result([columns.value, rows.value], data, layout, labels, cls)

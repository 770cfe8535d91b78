"""`Tensor`s as matrices: products, linear systems, inverses and diagonals."""

import math
from collections.abc import Callable

import torch

from .._core import (
    FIXED_TYPES,
    MOVED,
    PRODUCT,
    QUOTIENT,
    Core,
    CoreT,
    Rule,
    acting_along,
    carried_labels,
    check_contraction,
    lead_only,
    line_up,
    power,
    promote,
    stem,
    to_storage,
    with_whole_axes,
    without_half_pairs,
)
from .._kernels.basics import solve_matrices
from ..axes import INPUT_SUFFIX, ROLES, AxisError, Names, base_axis, layout_of


def matrix_product(matrix: CoreT, other: Core) -> CoreT:
    _check_ranks(matrix, other)
    check_contraction(matrix, -1, other, len(other._layout.lead))
    rows = matrix._layout.base[0]
    return _apply(PRODUCT, torch.matmul, matrix, other, rows, rows)


def solution(matrix: CoreT, other: Core) -> CoreT:
    _check_ranks(matrix, other)
    height, width = matrix.base_shape
    if height != width:
        raise AxisError(f"the matrix is {height} by {width}. Give as many equations as unknowns.")
    check_contraction(matrix, -2, other, len(other._layout.lead))
    rows, columns = matrix._layout.base
    unknowns = columns
    if columns is not None and (base_axis(columns) is not None or stem(columns) == rows):
        unknowns = stem(columns)
    return _apply(QUOTIENT, solve_matrices, matrix, other, columns, unknowns)


def inverse_of(block: CoreT) -> CoreT:
    (block,) = promote([block], floating=True)
    rows, columns = _sides(block)
    layout, shape, old = block._layout, block.shape, [*rows, *columns]
    height, width = _size(block, rows), _size(block, columns)
    if height != width:
        raise AxisError(f"the block is {height} by {width}. Only a square one has an inverse.")
    kept = [axis for axis in range(block.ndim) if axis not in old]
    matrix = acting_along(block, old)._data.permute(*kept, *old)
    matrix = matrix.reshape(*matrix.shape[: len(kept)], height, width)
    data = solve_matrices(matrix, torch.eye(height, dtype=block.dtype, device=block.device))

    order, names = [*kept, *columns, *rows], list(layout.dims)
    if _is_input(names[columns[0]]):
        for axis in old:
            name = names[axis]
            names[axis] = name and (stem(name) if axis in columns else name + INPUT_SUFFIX)
    elif layout.base in FIXED_TYPES:
        names[-2:] = reversed(layout.base)  # so that r2_i still comes first
    by_role = sorted(range(block.ndim), key=lambda place: ROLES.index(layout.roles[order[place]]))
    data = data.reshape([shape[axis] for axis in order]).permute(by_role)
    inverted = layout_of([(names[axis], layout.roles[axis]) for axis in order]).checked()
    return power(-1).result([block], data, inverted, carried_labels(block, layout.dims, names))


def diagonal_of(block: Core, tensor: type[Core]) -> Core:
    """The diagonal of a block. `tensor` is the class of the result if no fixed type has its base."""
    rows, columns = _sides(block)
    layout, dims = block._layout, block.dims
    if _is_input(dims[columns[0]]):
        twins = {f"{dims[axis]}{INPUT_SUFFIX}": axis for axis in rows}
        pairs = {axis: twins[name] for axis in columns if (name := dims[axis]) in twins}
    else:
        pairs = {columns[0]: rows[0]} if layout.base in (*FIXED_TYPES, (None, None)) else {}
    if len(pairs) != len(columns):
        raise AxisError(
            f"the columns {[dims[axis] for axis in columns]} are not the rows' own axes with the suffix "
            f"{INPUT_SUFFIX!r}. If they do match the rows, rename them, as in p and p_in."
        )
    data = acting_along(block, [*pairs, *pairs.values()])._physical()
    for column, row in pairs.items():
        check_contraction(block, row, block, column)
        data = data.diagonal(0, row, column).unsqueeze(-1).movedim((-2, -1), (row, column))
    layout = with_whole_axes(layout.without(columns))
    data = to_storage(data.squeeze(columns), layout)
    return MOVED.result([block], data, layout, cls=FIXED_TYPES.get(layout.base, tensor))


def _sides(block: Core) -> tuple[list[int], list[int]]:
    """The positions of the axes that form the rows of a block, and of those that form its columns."""
    layout, positions = block._layout, range(block.ndim)
    sub, base = list(positions[layout.span("sub")]), list(positions[layout.span("base")])
    if columns := [axis for axis in sub + base if _is_input(layout.dims[axis])]:
        rows = [axis for axis in base if axis not in columns]
        is_per_site = columns[0] in base and _size(block, rows) == _size(block, columns)
        return rows if is_per_site else [axis for axis in sub + base if axis not in columns], columns
    if len(base) != 2:
        raise AxisError(
            f"this is not a matrix. A matrix has two base axes, or sub or base axes that end in "
            f"{INPUT_SUFFIX!r}, as a block from jacobian has. Retag batch axes as sub first."
        )
    return base[:1], base[1:]


def _size(block: Core, axes: list[int]) -> int:
    return math.prod([block.shape[axis] for axis in axes])


def _is_input(name: str | None) -> bool:
    return name is not None and name.endswith(INPUT_SUFFIX)


def _check_ranks(matrix: Core, other: Core) -> None:
    left, right = len(matrix._layout.base), len(other._layout.base)
    if left != 2 or right not in (1, 2):
        raise AxisError(
            f"the base ranks are {left} and {right}, but must be 2 (a matrix) and then 1 or 2. Reshape with "
            "flatten_base, unflatten_base or .base.unsqueeze, or use neml2.chain or neml2.solve on blocks."
        )


def _apply(
    rule: Rule,
    function: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
    matrix: CoreT,
    other: Core,
    kept_axis: str | None,
    kept_as: str | None,
) -> CoreT:
    """`function` of two matrices. The result's base is one axis of `matrix`, then the columns of `other`."""
    operands: list[Core] = [matrix, other]
    (a, b), layout, labels = line_up([lead_only(value) for value in promote(operands, floating=True)])
    columns = other._layout.base[1:]
    data = function(a, b) if columns else function(a, b.unsqueeze(-1)).squeeze(-1)
    names: Names = (kept_as, *columns)
    if names not in FIXED_TYPES:
        names = tuple([without_half_pairs((name,))[0] for name in names])
    if names[0] is not None and names[1:] == names[:1]:
        names = (stem(names[0]), stem(names[0]) + INPUT_SUFFIX)
    labels = {
        **labels,
        **carried_labels(matrix, [kept_axis], names[:1]),
        **carried_labels(other, columns, names[1:]),
    }
    return rule.result([other, matrix], data, layout.with_base(names).checked(), labels, type(matrix))

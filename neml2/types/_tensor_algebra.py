"""Matrix products and linear systems on the base axes of `Tensor`s."""

from collections.abc import Callable

import torch

from .._core import (
    FIXED_TYPES,
    PRODUCT,
    QUOTIENT,
    Core,
    CoreT,
    Rule,
    carried_labels,
    check_contraction,
    lead_only,
    line_up,
    promote,
    stem,
    without_half_pairs,
)
from .._kernels.basics import solve_matrices
from ..axes import INPUT_SUFFIX, AxisError, Names, base_axis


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

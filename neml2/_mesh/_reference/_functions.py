"""The reference elements: their shape functions and quadrature, derived from the table of types.

Each node brings one polynomial, the product of the distinct factors of the corners around it. Together these
span the usual space of every type, and the shape functions are the combinations that are 1 at one node alone.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from ..._core import as_array
from ._elements import PYRAMID, ElementType, Shape

Array = NDArray[np.float64]


class Quadrature(NamedTuple):
    """The shape functions of an element type at the points of a rule. The points form a grid.

    The derivatives in one direction are often constant along some axes of the grid. `distinct_slopes` omits
    those repeats and stacks the directions, and `grids` gives the shape of each direction's rows.
    """

    grid: tuple[int, ...]
    weights: Array  # (point,)
    values: Array  # (point, node)
    slopes: Array  # (direction, point, node)
    grids: list[tuple[int, ...]]
    distinct_slopes: Array


def shape_functions(kind: ElementType, points: Tensor) -> Tensor:
    """The shape functions and their derivatives at some local coordinates: (..., 1 + direction, node)."""
    return polynomials_at(*_polynomials(kind), points)


def shape_values(kind: ElementType, points: ArrayLike) -> Array:
    """The values of the shape functions at some local coordinates, in numpy: (..., node)."""
    return as_array(shape_functions(kind, torch.tensor(np.asarray(points), device="cpu"))[..., 0, :])


def polynomials_at(powers: NDArray[np.intp], coefficients: Array, points: Tensor) -> Tensor:
    """Evaluate polynomials whose coefficients are (monomial, row, column). Returns (..., row, column)."""
    terms: dict[tuple[int, ...], Tensor] = {(0,) * points.shape[-1]: points.new_ones(points.shape[:-1])}
    columns = points.movedim(-1, 0).contiguous()
    for power in map(tuple, powers[1:].tolist()):  # each is an earlier one times a coordinate
        axis = next(axis for axis, exponent in enumerate(power) if exponent)
        terms[power] = terms[(*power[:axis], power[axis] - 1, *power[axis + 1 :])] * columns[axis]
    stacked = torch.stack(list(terms.values())).reshape(len(powers), -1)
    sums = points.new_tensor(coefficients).flatten(1).T @ stacked
    return sums.view(*coefficients.shape[1:], *points.shape[:-1]).movedim((0, 1), (-2, -1))


def with_slopes(powers: NDArray[np.intp], values: NDArray[np.floating]) -> Array:
    """Append those of the derivatives to polynomials' coefficients: (monomial, 1 + direction, function)."""
    steps = np.eye(powers.shape[1], dtype=int)
    slopes = [((powers[:, None] == powers - step).all(-1) * (powers @ step)) @ values for step in steps]
    return np.stack([values, *slopes], 1)


@functools.cache
def node_points(kind: ElementType) -> Array:
    """The local coordinates of the nodes."""
    shape = kind.shape
    corners = np.array([[axis in corner for axis in "xyz"[: shape.dimension]] for corner in shape.corners])
    points = np.array([corners[list(around)].mean(0) for around in kind.nodes])
    if shape == PYRAMID:  # whose apex lies at every x and y, and whose centre is at a quarter of its height
        for point, around in zip(points, kind.nodes, strict=True):
            if 4 in around:
                point[:] = *corners[sorted(set(around) - {4}) or [0, 2], :2].mean(0), 1 / min(len(around), 4)
    return points


@functools.cache
def quadrature(kind: ElementType, is_flat: bool) -> Quadrature:
    """Gauss's rule on a cube, collapsed onto the element.

    It integrates a shape function times the Jacobian and a radius exactly. The Jacobian of a curved bar or
    shell is a square root, so these get more points, which give about nine digits.
    """
    shape, count = kind.shape, 2 * max(degree(kind), 1)
    if not is_flat and len(kind.nodes) > shape.dimension + 1:
        count += 12 if shape.dimension == 1 else 4
    return sampled(kind, *gauss_points(shape, count), (count,) * shape.dimension)


def sampled(kind: ElementType, points: Array, weights: Array, grid: tuple[int, ...]) -> Quadrature:
    powers, coefficients = _polynomials(kind)
    table = np.einsum("pm,mdn->dpn", monomials(points, powers), coefficients, order="C")
    nodes = len(kind.nodes)
    distinct = [_without_repeats(slopes.reshape(*grid, nodes)) for slopes in table[1:]]
    rows = np.concatenate([np.zeros((0, nodes)), *[slopes.reshape(-1, nodes) for slopes in distinct]])
    return Quadrature(grid, weights, table[0], table[1:], [slopes.shape[:-1] for slopes in distinct], rows)


def gauss_points(shape: Shape, count: int) -> tuple[Array, Array]:
    """Gauss points and weights, with `count` along each edge of a cube that is collapsed onto the shape."""
    roots, factors = np.polynomial.legendre.leggauss(count)
    grid = np.array(list(itertools.product(range(count), repeat=shape.dimension)), int)
    points, weights = (roots[grid] + 1) / 2, (factors[grid] / 2).prod(-1)
    for axis in range(1, shape.simplex):
        weights *= (1 - points[:, axis]) ** axis
    return from_cube(shape, points), weights


def from_cube(shape: Shape, points: Array) -> Array:
    """Map points of the unit cube onto the shape, by collapsing the cube."""
    points = points.copy()
    for axis in range(1, shape.simplex):
        points[..., :axis] *= 1 - points[..., [axis]]
    return points


@functools.cache
def walls(shape: Shape) -> tuple[Array, Array]:
    """The matrix A and the vector b such that the reference element is the set A x ≤ b."""
    axes, size = np.eye(shape.dimension), shape.simplex
    upper = [*([axes[:size].sum(0)] if size else []), *axes[size:]]
    return np.vstack([-axes, *upper]), np.array([0.0] * len(axes) + [1.0] * len(upper))


def clamped(shape: Shape, points: Tensor) -> Tensor:
    """The points, with those outside the reference element moved onto its boundary."""
    simplex, rest = points.clamp(0, 1).tensor_split([shape.simplex], -1)
    return torch.cat([simplex / simplex.sum(-1, keepdim=True).clamp(min=1), rest], -1)


def _without_repeats(table: Array) -> Array:
    for axis in range(table.ndim - 1):
        if np.ptp(table, axis).max() < 1e-13:
            table = table.take([0], axis)
    return table


def _factors(kind: ElementType) -> list[list[str]]:
    return [sorted({*"".join([kind.shape.corners[corner] for corner in around])}) for around in kind.nodes]


def _affine(shape: Shape, factor: str) -> tuple[int, Array]:
    """A factor's constant, and its slope along each axis."""
    axes = np.eye(shape.dimension)
    if factor in "xyz":
        return 0, axes["xyz".index(factor)]
    if factor == "t":
        return 1, -axes[: shape.simplex].sum(0)
    return 1, -axes["XYZ".index(factor.replace("W", "Z"))]


@functools.cache
def degree(kind: ElementType) -> int:
    """The highest power of any one coordinate, once the shape functions are written on the unit cube."""
    simplex = kind.shape.simplex
    counts = [0]
    for factors in filter(None, _factors(kind)):
        varies = np.array([_affine(kind.shape, factor)[1] != 0 for factor in factors])
        counts += [varies[:, :simplex].any(1).sum(), *varies.sum(0)]
    return int(max(counts))


@functools.cache
def _polynomials(kind: ElementType) -> tuple[NDArray[np.intp], Array]:
    """The exponents of each monomial, and its coefficients in the shape functions and their derivatives."""
    dimension, size = kind.shape.dimension, degree(kind) + 1
    powers = np.array(list(itertools.product(range(size), repeat=dimension)), int)
    products = []
    for factors in _factors(kind):
        product = np.eye(1, len(powers)).reshape([size] * dimension)
        for constant, slopes in [_affine(kind.shape, factor) for factor in factors]:
            raised = [slope * np.roll(product, 1, axis) for axis, slope in enumerate(slopes)]
            product = constant * product + sum(raised)
        products.append(product.ravel())
    basis = np.stack(products, -1)
    values = basis @ np.linalg.inv(monomials(node_points(kind), powers) @ basis)
    is_used = np.any(np.all(powers[:, None] <= powers[values.any(1)], -1), 1)
    return powers[is_used], with_slopes(powers[is_used], values[is_used])


def monomials(points: Array, powers: NDArray[np.intp]) -> Array:
    return np.asarray((points[:, None] ** powers).prod(-1))

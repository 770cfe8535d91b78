"""Integration points: where they lie in an element, what they weigh, and the polynomial through them."""

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from ._elements import ELEMENT_TYPES, PYRAMID, ElementType, Shape
from ._functions import Array, degree, gauss_points, monomials, node_points, polynomials_at, with_slopes

_ORDERS = ("xyz", "zyx", "nodes")
_MOST_DEGREE = 4


class PointRule(NamedTuple):
    """The integration points in the order of the axis `qp`, in local coordinates from 0 to 1."""

    points: tuple[tuple[float, ...], ...]
    weights: tuple[float, ...]

    @staticmethod
    def of(stored: Any) -> "PointRule | None":
        """Read a rule back from its JSON lists."""
        return _rule(np.array(stored[0], float), np.array(stored[1], float)) if stored else None


@functools.cache
def gauss_rule(shape: Shape, count: int, order: str = "xyz") -> PointRule:
    """The usual rule with `count` points. With the order "xyz", the first coordinate runs fastest."""
    if order not in _ORDERS:
        raise ValueError(f"the order of the points is one of {', '.join(map(repr, _ORDERS))}, not {order!r}.")
    rules = {math.prod([len(x[0]) for x in factors]): factors for factors in _usual_rules(shape)}
    if count not in rules:
        raise ValueError(
            f"the usual rules of a {shape.name} have {', '.join(map(str, sorted(rules)))} points, and not "
            f"{count}. Give the points' local coordinates, or name only the blocks that have this rule."
        )
    step = 1 if order == "zyx" else -1
    rows = [row[::step] for row in itertools.product(*[zip(*x, strict=True) for x in rules[count][::step]])]
    points = np.array([[x for part, _ in row for x in part] for row in rows])
    weights = np.array([math.prod([weight for _, weight in row]) for row in rows])
    if order == "nodes":
        places = _nearest_nodes(shape, points)
        points, weights = points[places], weights[places]
    return _rule(points, weights)


def point_rule(shape: Shape, coordinates: ArrayLike, weights: ArrayLike | None = None) -> PointRule:
    """A rule from local coordinates that run from −1 to 1, or from 0 to 1 in a triangle or a tetrahedron.

    Only the ratios of the weights count. By default they integrate the polynomial through the points.
    """
    points = np.array(coordinates, float)
    if points.shape[1:] != (shape.dimension,) or not len(points):
        raise ValueError(f"a point of a {shape.name} is a row of {shape.dimension} local coordinates.")
    points[:, shape.simplex :] = (points[:, shape.simplex :] + 1) / 2
    if not ((abs(points - 0.5) < 0.5001).all() and (points[:, : shape.simplex].sum(1) < 1.0001).all()):
        raise ValueError(
            f"some points lie outside the {shape.name}. Local coordinates run from -1 to 1, or from 0 to 1 "
            "within a triangle or a tetrahedron."
        )
    exact, factors = gauss_points(shape, _MOST_DEGREE)
    if weights is None:
        powers, coefficients = _fit(shape, _rule(points, points[:, 0]).points)
        if len(powers) < len(points):
            raise ValueError(f"these {len(points)} points do not determine their weights. Give weights=.")
        weights = factors @ monomials(exact, powers) @ coefficients[:, 0]
    weights = np.array(weights, float)
    if weights.shape != points.shape[:1] or not 0 < weights.sum() < math.inf:
        raise ValueError(f"give {len(points)} weights, one for each point, whose sum is above 0.")
    return _rule(points, weights * factors.sum() / weights.sum())


@functools.cache
def face_rule(kind: ElementType, order: int) -> PointRule:
    """The rule for a face. Triangles get as many points as quadrilaterals, so that both fit one axis.

    It integrates position times normal exactly, and on an edge times a radius too, up to the given order.
    """
    return _rule(*gauss_points(kind.shape, math.ceil(1.5 * max(degree(kind), order, 1))))


def fit_functions(shape: Shape, rule: PointRule, points: Tensor) -> Tensor:
    """As `shape_functions`, for the polynomial through a rule's points: (..., 1 + direction, point)."""
    return polynomials_at(*_fit(shape, rule.points), points)


def _rule(points: Array, weights: Array) -> PointRule:
    return PointRule(tuple(map(tuple, points.tolist())), tuple(weights.tolist()))


def _usual_rules(shape: Shape) -> list[list[tuple[Array, Array]]]:
    """Each rule as the factors of a product: a triangle's or tetrahedron's rule, and 1-D rules."""
    lines = [gauss_points(ELEMENT_TYPES["bar2"].shape, count) for count in range(1, 6)]
    if shape == PYRAMID:  # solvers disagree on its larger rules
        return [[(np.array([[0.5, 0.5, 0.25]]), np.ones(1))]]
    if not (size := shape.simplex):
        return [[line] * shape.dimension for line in lines]
    near, measure = (1 - 1 / math.sqrt(size + 2)) / (size + 1), 1 / math.factorial(size)
    centre = np.full((1, size), 1 / (size + 1)), np.array([measure])
    corners = (
        near + np.eye(size + 1, size, -1) * (1 - (size + 1) * near),
        np.full(size + 1, measure / (size + 1)),
    )
    if size == shape.dimension:
        return [[centre], [corners]]
    return [[centre, lines[0]], [centre, lines[1]], [corners, lines[1]], [corners, lines[2]]]


def _nearest_nodes(shape: Shape, points: Array) -> NDArray[np.intp]:
    """The index of the point nearest to each node, in the element type with as many nodes as points."""
    kind = ELEMENT_TYPES.get(f"{shape.name}{len(points)}")
    if len(points) > 1 and (kind is None or (len(points) > len(shape.corners) and shape.dimension == 3)):
        raise ValueError(
            f"order='nodes' does not fix the order of {len(points)} points in a {shape.name}. Give their "
            "local coordinates."
        )
    nodes = points if kind is None else node_points(kind)
    return np.asarray(np.linalg.norm(nodes[:, None] - points, axis=-1).argmin(1))


@functools.cache
def _fit(shape: Shape, rows: tuple[tuple[float, ...], ...]) -> tuple[NDArray[np.intp], Array]:
    """The polynomial of highest degree that the points determine, by least squares if some are spare."""
    points, size = np.array(rows), shape.simplex
    layers = [len(np.unique(column.round(4))) for column in points.T[size:]]
    candidates = []
    for most, most_in_simplex in itertools.product(range(_MOST_DEGREE + 1), repeat=2):
        ranges = [range(most_in_simplex + 1)] * size + [range(min(count, most + 1)) for count in layers]
        powers = np.array([x for x in itertools.product(*ranges) if sum(x[:size]) <= most_in_simplex], int)
        if np.linalg.matrix_rank(monomials(2 * points - 1, powers), rtol=1e-5) == len(powers):
            candidates.append(powers)
    powers = max(candidates, key=len)
    return powers, with_slopes(powers, np.linalg.pinv(monomials(points, powers)))

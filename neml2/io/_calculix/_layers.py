"""The points of plane elements, which CalculiX solves as a layer of bricks or wedges."""

import numpy as np

from ._columns import Array

# An axisymmetric element becomes a sector of 2°, so two layers of points lie this far to either side.
_ANGLE = np.radians(1) / np.sqrt(3)
_MATRIX = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])


def in_midplane(points: Array, values: Array, rules: Array, is_turned: Array) -> tuple[Array, Array]:
    """Which rows stay, and their values: the middle layer of three, or the mean of two.

    Args:
        points: each row's number within its element, from 0.
        rules: for each row, its element's points in a layer, and layers.
        is_turned: whether a row has the global components of a point of an axisymmetric element.
    """
    size, layers = rules.T
    layer = points // np.maximum(size, 1)
    for side, angle in enumerate([-_ANGLE, _ANGLE]):
        if (rows := is_turned & (layers == 2) & (layer == side)).any():
            values[rows] = _turned(values[rows], angle)
    front, back = (layers == 2) & (layer == 0), (layers == 2) & (layer == 1)
    values[back] = (values[front] + values[back]) / 2
    return (layers == 1) | (layer == 1), values


def _turned(values: Array, angle: float) -> Array:
    cos, sin = np.cos(angle), np.sin(angle)
    axes = np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
    if values.shape[1] == 3:
        return np.asarray(values @ axes.T)
    return np.asarray(axes @ values[:, _MATRIX] @ axes.T)[:, [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]

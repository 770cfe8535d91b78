"""The density of poles on the sphere, in multiples of that of random ones."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CELLS = 128  # across the equal-area disc, so that one is about 1.3° wide
HALFWIDTHS = (3, 45)  # in degrees. A narrower bell would show the cells.


def pooled(poles: NDArray[Any], weights: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Poles and their weights, with those of one small cell merged at their centre."""
    poles = np.where(poles[:, 2:] < 0, -poles, poles)
    x, y = ((poles[:, :2] / np.sqrt(1 + poles[:, 2:]) + 1) * (_CELLS / 2)).astype(int).T
    cells = x * (_CELLS + 1) + y
    totals = np.bincount(cells, weights)
    centres = np.stack([np.bincount(cells, weights * component) for component in poles.T], -1)[totals > 0]
    return centres / np.linalg.norm(centres, axis=-1, keepdims=True), totals[totals > 0]


def density(at: NDArray[Any], poles: NDArray[Any], weights: NDArray[Any], halfwidth: float) -> NDArray[Any]:
    """At a grid of unit vectors: each pole spreads as exp(κ |cos θ|), which falls to half at `halfwidth`."""
    kappa = math.log(2) / (1 - math.cos(math.radians(halfwidth)))
    shares = weights / weights.sum() * kappa / -math.expm1(-kappa)
    return np.stack([np.exp(kappa * (np.abs(row @ poles.T) - 1)) @ shares for row in at])

"""A direction in the sample's frame, as the functions of this package take it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..types import Vec

Direction = Vec | Sequence[float] | NDArray[np.floating]


def as_vector(function: str, direction: Direction) -> Vec:
    if isinstance(direction, np.ndarray):
        direction = direction.tolist()
    if not isinstance(direction, list | tuple | str):
        return direction  # type: ignore[return-value]  # the operation refuses all but a Vec
    if isinstance(direction, str) or len(direction) != 3 or not any(direction):
        raise ValueError(
            f"{function} takes a Vec as the direction, or x, y and z such as (0, 0, 1), not {direction!r}."
        )
    return Vec.fill(*direction)

"""A direction in the sample's frame, as the functions of this package take it."""

from collections.abc import Sequence

from ..types import Vec

Direction = Vec | Sequence[float]


def as_vector(function: str, direction: Direction) -> Vec:
    if not isinstance(direction, list | tuple | str):
        return direction  # type: ignore[return-value]  # the operation refuses all but a Vec
    if isinstance(direction, str) or len(direction) != 3 or not any(direction):
        raise ValueError(
            f"{function} takes a Vec as the direction, or x, y and z such as (0, 0, 1), not {direction!r}."
        )
    return Vec.fill(*direction)

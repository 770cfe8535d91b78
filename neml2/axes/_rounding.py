"""Float labels that differ by rounding alone, as 0.3 and 0.1 + 0.2 do, are one label to a person."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_RELATIVE, _OF_THE_STEP = 1e-12, 1e-6


def snapped(key: Any, labels: NDArray[Any]) -> NDArray[Any]:
    """The key as an array, in which a number has become the one label that differs from it by rounding."""
    wanted = np.asarray(key)
    kinds = {wanted.dtype.kind, labels.dtype.kind}
    if "f" not in kinds or not kinds <= set("iuf") or not len(labels):
        return wanted
    known, points = np.unique(labels[np.isfinite(labels)]).astype(np.float64), wanted.astype(np.float64)
    around = np.searchsorted(known, points)[..., None] + np.arange(4)  # two labels on each side
    near = np.pad(known, 2, constant_values=np.nan)[around]
    with np.errstate(all="ignore"):
        gaps = np.abs(near - points[..., None])
        # On a clock that counts from 1970, a millisecond is 1e-12 of the label, but a good part of the step.
        of_the_step = np.maximum(_OF_THE_STEP * np.sort(gaps)[..., 1:2], 4 * np.abs(np.spacing(near)))
        matches = gaps <= np.fmin(_RELATIVE * np.abs(near), of_the_step)
        matches |= np.pad(_is_zero(known), 2)[around] & _is_zero(points)[..., None]
        for dtype in {wanted.dtype, labels.dtype}:
            if dtype.kind == "f":
                matches |= np.isfinite(near.astype(dtype)) & (
                    near.astype(dtype) == points.astype(dtype)[..., None]
                )
    only = np.take_along_axis(near, matches.argmax(-1, keepdims=True), -1)[..., 0]
    moves = (matches.sum(-1) == 1) & (only != points)
    return np.where(moves, only, points) if moves.any() else wanted


def is_within_rounding(gap: Any, end: Any, extent: Any, eps: float) -> Any:
    """Whether a point that lies this far beyond an end of a range is that end."""
    return (gap <= max(_RELATIVE, eps / 2) * abs(end)) & (gap <= _OF_THE_STEP * extent)


def _is_zero(numbers: NDArray[Any]) -> NDArray[np.bool_]:
    """Where numbers change sign, as in a linspace, zero comes out with the rounding error of the others."""
    finite = numbers[np.isfinite(numbers)]
    return np.asarray(np.abs(numbers) <= 1e-14 * min(-finite.min(initial=0), finite.max(initial=0)))

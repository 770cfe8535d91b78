"""Float labels that differ by rounding alone, as 0.3 and 0.1 + 0.2 do, are one label to a person."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_RELATIVE = 1e-12


def snapped(key: Any, labels: NDArray[Any]) -> NDArray[Any]:
    """The key as an array, in which a number has become the one label that differs from it by rounding."""
    wanted = np.asarray(key)
    kinds = {wanted.dtype.kind, labels.dtype.kind}
    if "f" not in kinds or not kinds <= set("iuf") or not len(labels):
        return wanted
    known = np.unique(labels[np.isfinite(labels)]).astype(np.float64)
    padded = np.concatenate([[np.nan] * 2, known, [np.nan] * 2])
    points = wanted.astype(np.float64)[..., None]
    near = padded[np.searchsorted(known, points) + np.arange(4)]  # two labels on each side
    with np.errstate(all="ignore"):
        gaps = np.abs(near - points)
        # Beside zero, rounding is that of the larger labels, such as the ends of a linspace.
        noise = np.minimum(2e-15 * np.abs(known).max(initial=0), 1e-11 * np.sort(gaps)[..., 1:2])
        matches = gaps <= np.fmax(_RELATIVE * np.abs(near), noise)
        for dtype in {wanted.dtype, labels.dtype}:
            if dtype.kind == "f":
                matches |= (near.astype(dtype) == points.astype(dtype)) & np.isfinite(points.astype(dtype))
    only = np.take_along_axis(near, matches.argmax(-1, keepdims=True), -1)[..., 0]
    moves = (matches.sum(-1) == 1) & (only != points[..., 0])
    return np.where(moves, only, points[..., 0]) if moves.any() else wanted

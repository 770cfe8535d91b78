"""Matching float labels that differ only by rounding, as 0.3 and 0.1 + 0.2 do."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

_RELATIVE, _OF_THE_STEP = 1e-12, 1e-6


def snapped(key: Any, labels: NDArray[Any]) -> NDArray[Any]:
    """The key as an array, with each number replaced by the label that it matches, if exactly one does."""
    return Rounding(labels).snapped(key)


class Rounding:
    """`snapped` for many keys and the same labels, which are sorted only once."""

    def __init__(self, labels: NDArray[Any]) -> None:
        self._labels = labels

    @functools.cached_property
    def _known(self) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """The sorted finite labels, with two NaNs at each end, and a mask of those that are about 0."""
        known = np.unique(self._labels[np.isfinite(self._labels)]).astype(np.float64)
        return np.pad(known, 2, constant_values=np.nan), np.pad(_is_zero(known), 2)

    def snapped(self, key: Any) -> NDArray[Any]:
        wanted = np.asarray(key)
        kinds = {wanted.dtype.kind, self._labels.dtype.kind}
        if "f" not in kinds or not kinds <= set("iuf") or not len(self._labels):
            return wanted
        (known, is_zero), points = self._known, wanted.astype(np.float64)
        around = np.searchsorted(known[2:-2], points)[..., None] + np.arange(4)  # two labels on each side
        near = known[around]
        with np.errstate(all="ignore"):
            gaps = np.abs(near - points[..., None])
            # A relative tolerance is not enough: in seconds since 1970, a whole millisecond is 1e-12.
            of_the_step = np.maximum(_OF_THE_STEP * np.sort(gaps)[..., 1:2], 4 * np.abs(np.spacing(near)))
            matches = gaps <= np.fmin(_RELATIVE * np.abs(near), of_the_step)
            matches |= is_zero[around] & _is_zero(points)[..., None]
            for dtype in {wanted.dtype, self._labels.dtype}:
                if dtype.kind == "f":
                    rounded = near.astype(dtype)
                    matches |= np.isfinite(rounded) & (rounded == points.astype(dtype)[..., None])
        only = np.take_along_axis(near, matches.argmax(-1, keepdims=True), -1)[..., 0]
        moves = (matches.sum(-1) == 1) & (only != points)
        return np.where(moves, only, points) if moves.any() else wanted


def is_within_rounding(gap: Any, end: Any, extent: Any, eps: float) -> Any:
    """Whether a point that is `gap` beyond the `end` of a range of length `extent` counts as that end."""
    return (gap <= max(_RELATIVE, eps / 2) * abs(end)) & (gap <= _OF_THE_STEP * extent)


def _is_zero(numbers: NDArray[Any]) -> NDArray[np.bool_]:
    """Which numbers are 0 up to rounding, such as the middle of a `linspace` from -0.3 to 0.3."""
    finite = numbers[np.isfinite(numbers)]
    return np.asarray(np.abs(numbers) <= 1e-14 * min(-finite.min(initial=0), finite.max(initial=0)))

"""The colours for numbers and for labels."""

import colorsys
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..._core import is_scalar, on_scale_of, relabelled
from ...axes import Labels, meanings_in
from ...types import Scalar, Value
from ..reprs import short_labels
from ._patches import Array

# Even steps through matplotlib's viridis (CC0) and ColorBrewer's RdBu, by Cynthia Brewer.
SEQUENTIAL = """440154 470d60 48186a 482374 472d7b 453681 424086 3f4989 3b528b 375a8d 33638d 2f6a8e 2c728e
297a8e 26818e 23898e 21908c 1f988b 1f9f88 21a685 28ae80 31b57b 3ebc74 4cc26c 5dc963 6ece58 82d34c 96d83f
abdc32 c0df24 d5e21a eae51a fde725"""
DIVERGING = "053061 2166ac 4393c3 92c5de d1e5f0 f7f7f7 fddbc7 f4a582 d6604d b2182b 67001f"
# matplotlib's tab20, dark and then light. Navy stands in for grey, which means NaN.
_LABELS = """1f77b4 ff7f0e 2ca02c d62728 9467bd 8c564b e377c2 23305e bcbd22 17becf
aec7e8 ffbb78 98df8a ff9896 c5b0d5 c49c94 f7b6d2 7080c0 dbdb8d 9edae5""".split()  # noqa: SIM905
_FEW = 20

_given: dict[str, dict[str, int]] = {}  # for each axis or field, the colour that each label last had


def colour_table(anchors: str) -> NDArray[np.uint8]:
    """Interpolate some hexadecimal colours to 256 rows of red, green and blue."""
    known = np.frombuffer(bytes.fromhex(anchors), np.uint8).reshape(-1, 3)
    places = np.linspace(0, len(known) - 1, 256)
    return np.stack([np.interp(places, range(len(known)), x) for x in known.T], 1).round().astype(np.uint8)


def centred_limit(low: float, high: float) -> float | None:
    """The limit of a colour scale centred on zero, or None unless both signs occur beyond round-off."""
    return max(-low, high) if low < 0 < high and 1e-12 < -low / high < 1e12 else None


def plain_limit(limit: Any, unit: str | None) -> Any:
    """Convert a limit, or a list of limits, to plain numbers in the given unit."""
    if isinstance(limit, list | tuple):
        return [plain_limit(end, unit) for end in limit]
    if not isinstance(limit, Value):
        return limit
    return on_scale_of({"units": unit}, limit, "the scale and its limits").item()


def colour_numbers(name: str, labels: Sequence[Any]) -> list[int]:
    """A distinct colour index for each label. A label keeps its colour between plots of the same `name`."""
    given, texts = _given.setdefault(name, {}), [str(label) for label in labels]
    holders = {given[text]: text for text in texts if text in given}
    uses = Counter(given.values())
    free = iter(sorted({*range(max(len(texts), 10))} - holders.keys(), key=lambda x: (uses[x], x)))
    for text in dict.fromkeys(texts):
        if holders.get(given.get(text, -1)) != text:
            given[text] = next(free)
    return [given[text] for text in texts]


def label_colour(number: int) -> str:
    if number < len(_LABELS):
        return f"#{_LABELS[number]}"
    hue, lightness = number * 0.618034 % 1, 0.35 + number * 0.414214 % 1 * 0.4
    return "#" + bytes([round(255 * x) for x in colorsys.hls_to_rgb(hue, lightness, 0.65)]).hex()


def is_id(value: Value) -> bool:
    """Whether a field's numbers identify groups of elements, as those of `block` or of a mask do."""
    dtype = value.dtype
    if not is_scalar(value) or "element" not in value.dims:
        return False
    if dtype.is_floating_point or dtype.is_complex or meanings_in(value._attrs):
        return bool(meanings_in(value._attrs))
    if value.name in ("block", *value._auxiliary):
        return True
    return value.units in (None, "1") and len(value._data.unique()) <= _FEW


def has_colours(value: Value) -> bool:
    """Whether a field holds colours, as `ipf_color` gives them."""
    return is_scalar(value) and value.sizes.get("rgb") == 3


def entries_of(axis: str, ids: Labels) -> Scalar:
    """The field 0, 1, 2 and so on, on some nodes or elements."""
    return relabelled(Scalar(torch.arange(len(ids)), dims=axis), {axis: ids})


def coordinate_field(axis: str, ids: Labels, coordinate: Labels) -> tuple[Scalar, NDArray[Any] | None]:
    """A coordinate as a field. Unless it holds floats, the field holds indices into the returned labels."""
    if coordinate.values.dtype.kind != "f":
        return entries_of(axis, ids).assign_attrs(coordinate.attrs), coordinate.values
    numbers = Scalar(torch.tensor(coordinate.values.astype(float)), dims=axis, attrs=coordinate.attrs)
    return relabelled(numbers, {axis: ids}), None


def swatches(name: str, entries: NDArray[Any], attrs: Any) -> tuple[Array, list[str], list[str]]:
    """Each entry's index among the distinct labels, and the text and the colour of each label."""
    import pandas as pd

    codes, labels = pd.factorize(entries.ravel(), sort=True)
    if meanings := meanings_in(attrs):
        labels = np.array([meanings.get(code, code) for code in labels.tolist()], object)
    colours = [label_colour(number) for number in colour_numbers(name, labels.tolist())]
    return np.where(codes < 0, np.nan, codes).reshape(entries.shape), short_labels(labels), colours

"""The mistakes that show in one operation. Most rules return the end of a message, or None."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations, permutations

from ._axes import Axes, Axis, facing, lead_axes, lead_names, shape_of, show, spans


def pairs(*axes: object) -> str:
    return f"pairs {' with '.join(map(str, axes))}"


def wrong_pair(operands: Sequence[Axes]) -> str | None:
    """Find two axes that meet in a broadcast, and are known to be different axes."""
    for column in reversed(facing(operands)):
        for a, b in combinations(column, 2):
            both_named = a.name and b.name and a.is_whole and b.is_whole and (a.is_lead or b.is_lead)
            # If one operand has both axes, in different places, they cannot be the same axis.
            is_misplaced = (a.size != b.size or (a.is_lead and b.is_lead)) and any(
                [x.is_lead and x in own and y in own for x, y in permutations((a, b)) for own in operands]
            )
            if a.name != b.name and (both_named or is_misplaced):
                return pairs(a, b)
    return None


def wrong_order(operands: Sequence[Axes]) -> str | None:
    """Find two operands in which the same axes were flattened in different orders."""

    def places(axis: Axis) -> dict[Axis, tuple[int, int]]:
        return {f: span for f, span in zip(axis.merged, spans(axis.merged), strict=True) if f.is_lead}

    merged = dict.fromkeys([axis for axes in operands for axis in axes if axis.merged])
    for a, b in combinations(merged, 2):
        if a.size == b.size and places(a).keys() == places(b).keys() and places(a) != places(b):
            return pairs(a, b)
    return None


def doubled(operands: Sequence[Axes], result: Axes) -> tuple[Axis, bool] | None:
    """Find an axis that a result has more often than any operand, and whether a missing axis caused it.

    A slice counts as its whole axis, unless it may have been cut to fit an axis without a name.
    """
    unnamed = {axis.size for axes in operands for axis in axes if not axis.name}

    def whole(a: Axis) -> Axis:
        return Axis(0, a.name, a.role) if a.is_lead and a.role and a.size not in unnamed else a

    *operands, result = [tuple(map(whole, axes)) for axes in (*operands, result)]
    for axis, count in Counter(result).items():
        if lead_axes((axis,)) and count > max([axes.count(axis) for axes in operands]) > 0:
            reach = len(result) - result.index(axis)
            return axis, any([axis in axes and len(axes) < reach for axes in operands])
    return None


def mixed(axes: Axes, result: Axes) -> str | None:
    """Find a reshape that cuts through a named axis, other than by splitting it into equal parts."""
    factors = [factor for axis in axes for factor in axis.factors if factor.size != 1]
    old, new = spans(factors), spans(result)
    is_swap = sorted(shape_of(factors)) == sorted([size for size in shape_of(result) if size != 1])
    for factor, (low, high) in zip(factors, old, strict=True):
        cuts = [edge for _, edge in new if low < edge < high]
        is_scattered = any([max(a, b) % min(a, b) for a in (low, high) for _, b in new])
        if factor.name and (is_scattered or (cuts and is_swap)):
            moved = [str(f) for f, span in zip(factors, old, strict=True) if span not in new]
            return f"to {show(result)} mixes {moved[0]} with {' and '.join(moved[1:])}"
    return None


def other_of_size(needed: Axis, operands: Sequence[Axes]) -> Axis | None:
    """The axis whose size `needed` must match in this operation, if that is certainly a different axis."""
    name = needed.name
    if len(operands) < 2 or not any([axis.name == name for axes in operands for axis in axes]):
        return None
    met = [(axis, lead_names(axes)) for axes in operands for axis in axes if axis.size == needed.size]
    are_others = [a.is_whole and a.name != name and (a.role or name in beside) for a, beside in met]
    return met[0][0] if met and all(are_others) else None

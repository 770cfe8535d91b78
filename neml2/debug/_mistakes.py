"""The common mistakes: operands that broadcast, but probably not in the way that was meant."""

import difflib
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._core import Core
from ..axes import INPUT_SUFFIX, Layout, resolve, size_clashes

# A result is flagged if it has this many times the entries of the largest operand. Batch axes times sub axes
# is the normal way to grow, so the limit for the whole is higher than that for one region.
GROWTH_OF_A_REGION = 10
GROWTH_OF_THE_WHOLE = 100

Axis = tuple[int, int]  # the number of an operand, from 0, and the position of one of its axes


class BroadcastAxes(NamedTuple):
    """The axes of a broadcast's result without its base, and the operands' axes that meet on each."""

    layout: Layout
    shape: tuple[int, ...]
    facing: list[list[Axis]]  # without the axes of size 1


def broadcast_axes(operands: Sequence[Core]) -> BroadcastAxes | None:
    """None if the operands do not broadcast, or if their sizes are symbolic, as in traced code."""
    shapes = tuple([operand._data.shape for operand in operands])
    if not operands or not all([type(size) is int for shape in shapes for size in shape]):
        return None
    plan = resolve(layouts := [operand._layout for operand in operands])
    if plan.clashes or size_clashes(plan, layouts, shapes):
        return None
    facing = [[(n, axis) for n, axis in row if shapes[n][axis] != 1] for row in plan.facing]
    shape = [next((shapes[n][axis] for n, axis in row), 1) for row in facing]
    return BroadcastAxes(plan.layout, tuple(shape), facing)


def growth(operands: Sequence[Core], meeting: BroadcastAxes) -> Iterator[str]:
    def ratio(span_of: Sequence[slice], span: slice) -> float:
        largest = max([math.prod(x._data.shape[own]) for x, own in zip(operands, span_of, strict=True)])
        return math.prod(meeting.shape[span]) / max(largest, 1)

    whole = ratio([slice(len(operand._layout.lead)) for operand in operands], slice(None))
    regions = [
        ratio([operand._layout.span(role) for operand in operands], meeting.layout.span(role))
        for role in ("k", "batch", "sub")
    ]
    if whole >= GROWTH_OF_THE_WHOLE or (whole >= GROWTH_OF_A_REGION and max(regions) >= GROWTH_OF_A_REGION):
        yield (
            f"the result has {whole:,.0f} times as many points as the largest operand, because axes that "
            "they do not share multiply. If two of those are one axis, give them one name and role."
        )


def similar_names(operands: Sequence[Core]) -> Iterator[str]:
    for a, b in _new_pairs(operands):
        if _look_alike(a, b):
            yield _two_axes(a, b, "are nearly the same name")


def equal_sizes(operands: Sequence[Core], meeting: BroadcastAxes) -> Iterator[str]:
    sizes = dict(zip(meeting.layout.lead, meeting.shape, strict=True))
    for a, b in _new_pairs(operands):
        if sizes[a] == sizes[b] > 1 and not _look_alike(a, b):
            yield _two_axes(a, b, f"both have size {sizes[a]}")


def _new_pairs(operands: Sequence[Core]) -> Iterator[tuple[str, str]]:
    """The pairs of axis names that no single operand has together."""
    name_sets = [operand._layout.lead for operand in operands]
    names = dict.fromkeys([name for own in name_sets for name in own if name is not None])
    # Suffixes such as those of `slip_in`, `grain_2` and `node_j` tell axes apart on purpose.
    suffix = rf"({INPUT_SUFFIX}|_\w|_?\d+)$"
    for a, b in itertools.combinations(names, 2):
        have_met = any([a in own and b in own for own in name_sets])
        if not have_met and re.sub(suffix, "", a) != re.sub(suffix, "", b):
            yield a, b


def _look_alike(a: str, b: str) -> bool:
    a, b = [re.sub(r"[\s_-]", "", name.casefold()) for name in (a, b)]
    swapped_letters = len(a) > 3 and sorted(a) == sorted(b)
    return swapped_letters or difflib.SequenceMatcher(None, a, b).ratio() >= 0.8


def _two_axes(a: str, b: str, likeness: str) -> str:
    return (
        f"{a!r} and {b!r} {likeness}, but are different axes. If they are one, use .rename({{{b!r}: {a!r}}})."
    )


def matched_by_size(meeting: BroadcastAxes, position: int, first: Axis, second: Axis) -> str:
    return (
        f"unnamed {meeting.layout.roles[position]} axes of operands {first[0] + 1} and {second[0] + 1} are "
        f"matched only because both have size {meeting.shape[position]}. Name them with .named(...)."
    )


def unnamed_matches(meeting: BroadcastAxes) -> Iterator[tuple[int, Axis, Axis]]:
    """Each pair of unnamed axes that are matched, with the position of their axis in the result."""
    for position, facing in enumerate(meeting.facing):
        if meeting.layout.lead[position] is None:
            for other in facing[1:]:
                yield position, facing[0], other

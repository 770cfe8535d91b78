"""Merging, splitting and reordering axes with an einops pattern over their names."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import einops
import numpy as np
import torch

from ...._compat import eager_cache
from ...._core import CoreT, carried_labels, moved
from ....axes import AxisError, Layout, Names, Role, did_you_mean, layout_of
from .._arguments import axis_position

_USAGE = "Merge with '(cell: element qp)', and split with 'cell -> element qp' and a size such as qp=8."


class _Term(NamedTuple):
    """An axis and the parts that it is made of, slowest first. A plain axis has itself as its one part."""

    name: str
    parts: tuple[str, ...]


class _Rearrangement(NamedTuple):
    layout: Layout
    pattern: str  # for einops, in generated tokens, since it refuses many valid names
    tokens: tuple[tuple[str, str], ...]  # the einops token for each part that the pattern mentions
    sources: tuple[_Term, ...]
    old_names: Names  # of the axes that keep their entries
    new_names: Names


def rearranged(value: CoreT, pattern: str, given: Mapping[str, int]) -> CoreT:
    if not isinstance(pattern, str):
        raise TypeError(f"the pattern must be a string, not {type(pattern).__name__}. {_USAGE}")
    plan = _plan(value._layout, pattern)
    tokens = dict(plan.tokens)
    for part, size in given.items():
        if part not in tokens:
            raise AxisError(f"the pattern has no {part!r}.{did_you_mean(part, tokens)} {_USAGE}")
        if not isinstance(size, int | np.integer | torch.SymInt) or size < 1:
            raise AxisError(f"the size of {part!r} is {size!r}. Give a positive integer.")
    for term in plan.sources:
        _check_sizes(term, value._data.shape[value._layout.position(term.name)], given)
    data = einops.rearrange(value._data, plan.pattern, **{tokens[part]: given[part] for part in given})
    return moved(value, data, plan.layout, carried_labels(value, plan.old_names, plan.new_names))


def _check_sizes(term: _Term, size: int, given: Mapping[str, int]) -> None:
    unknown = [part for part in term.parts if part not in given]
    if len(unknown) > 1:
        raise AxisError(
            f"splitting {term.name!r} needs the sizes of all but one of {', '.join(map(repr, term.parts))}. "
            f"Give them as keywords, such as {unknown[-1]}=..."
        )
    known = math.prod([given.get(part, 1) for part in term.parts])
    if (size % known != 0) if unknown else (size != known):
        parts = " × ".join([f"{part}={given[part]}" if part in given else part for part in term.parts])
        raise AxisError(f"axis {term.name!r} of size {size} is not {parts}. Give sizes that divide it.")


@eager_cache
def _plan(layout: Layout, pattern: str) -> _Rearrangement:
    sources, targets = _parse(pattern)
    split = {axis_position(layout, term.name): term for term in sources}
    # One slot (part, role, source axis) for each axis after splitting. The part is None if not mentioned.
    slots: list[tuple[str | None, Role, int]] = []
    for axis, role in enumerate(layout.roles):
        slots += [(part, role, axis) for part in (split[axis].parts if axis in split else (None,))]
    slot_of = {part: slot for slot, (part, _, _) in enumerate(slots) if part is not None}

    # The targets fill the mentioned slots of their region from the left.
    free = sorted(slot_of.values())
    placed: dict[int, _Term] = {}
    for term in targets:
        role = slots[slot_of[term.parts[0]]][1]
        for part in term.parts:
            if slots[slot_of[part]][1] != role:
                raise AxisError(
                    f"{term.name!r} would merge the {role} axis {term.parts[0]!r} with the "
                    f"{slots[slot_of[part]][1]} axis {part!r}. Give them one role with .retag(...) first."
                )
        taken = [slot for slot in free if slots[slot][1] == role][: len(term.parts)]
        free = [slot for slot in free if slot not in taken]
        placed[taken[0]] = term

    whole = {term.parts: term.name for term in sources}
    axes: list[tuple[str | None, Role]] = []
    after: list[Sequence[int]] = []
    intact: list[tuple[str | None, str | None]] = []
    for slot, (mentioned, role, axis) in enumerate(slots):
        if mentioned is None:
            axes.append((layout.dims[axis], role))
            after.append([slot])
            intact.append((layout.dims[axis], layout.dims[axis]))
        elif slot in placed:
            axes.append((placed[slot].name, role))
            after.append([slot_of[part] for part in placed[slot].parts])
            intact.append((whole.get(placed[slot].parts), placed[slot].name))
    before = [[n for n, slot in enumerate(slots) if slot[2] == axis] for axis in range(len(layout.dims))]
    return _Rearrangement(
        layout_of(axes).checked(),
        f"{_side(before)} -> {_side(after)}",
        tuple([(part, f"a{slot}") for part, slot in slot_of.items()]),
        tuple(sources),
        tuple([old for old, _ in intact]),
        tuple([new for _, new in intact]),
    )


def _side(groups: Sequence[Sequence[int]]) -> str:
    return " ".join(["(" + " ".join([f"a{slot}" for slot in group]) + ")" for group in groups])


def _parse(pattern: str) -> tuple[list[_Term], list[_Term]]:
    """The input axes and the output axes of a pattern. Both lists consist of the same parts."""
    sides = [_terms(side, pattern) for side in pattern.split("->")]
    if len(sides) > 2 or not all(sides):
        raise AxisError(f"{pattern!r} is not of the form 'axes' or 'axes -> axes'. {_USAGE}")
    targets = sides[-1]
    sources = sides[0] if len(sides) == 2 else [_Term(part, (part,)) for part in _parts(targets, pattern)]
    taken, given = _parts(sources, pattern), _parts(targets, pattern)
    gone = tuple([part for part in taken if part not in given])
    new = tuple([part for part in given if part not in taken])
    if len(gone) == 1 and new and _Term(gone[0], gone) in sources:
        sources = [_Term(term.name, new) if term.parts == gone else term for term in sources]
    elif len(new) == 1 and gone and _Term(new[0], new) in targets:
        targets = [_Term(term.name, gone) if term.parts == new else term for term in targets]
    elif gone or new:
        raise AxisError(f"{(gone + new)[0]!r} is on only one side of {pattern!r}. {_USAGE}")
    if len({term.name for term in sources}) < len(sources):
        raise AxisError(f"{pattern!r} takes one axis twice. Mention each once on each side.")
    return sources, targets


def _parts(terms: Sequence[_Term], pattern: str) -> list[str]:
    parts = [part for term in terms for part in term.parts]
    for part in parts:
        if parts.count(part) > 1:
            raise AxisError(f"{part!r} is twice on one side of {pattern!r}. Mention each axis once.")
    return parts


def _terms(side: str, pattern: str) -> list[_Term]:
    words = side.replace("(", " ( ").replace(")", " ) ").replace(":", " : ").split()
    if "..." in words:
        raise AxisError(f"{pattern!r} needs no '...': axes that are not mentioned stay. Leave it out.")
    terms = []
    while words:
        length = words.index(")") + 1 if words[0] == "(" and ")" in words else 1
        term, words = words[:length], words[length:]
        names = term if length == 1 else term[1:2] + term[3:-1]
        is_bad_group = length > 1 and (length < 5 or term[2] != ":")
        if is_bad_group or any([name in ("(", ")", ":") for name in names]):
            raise AxisError(
                f"{' '.join(term)!r} in {pattern!r} is neither a name nor a group '(name: parts)'. {_USAGE}"
            )
        terms.append(_Term(names[0], tuple(names[1:] or names)))
    return terms

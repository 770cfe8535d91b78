"""The one resolver: from the layouts of some operands to a plan that lines them up."""

from __future__ import annotations

import keyword
from collections.abc import Sequence
from typing import NamedTuple

from ._errors import AxisError
from ._layout import ROLES, Layout, Names, Role

Positions = tuple[int, ...]


class Placement(NamedTuple):
    """How one operand's axes reach their places in the result."""

    positions: Positions  # where each resolved axis goes
    pattern: str  # the einops pattern that takes them there
    insertions: Positions | None  # the unit axes that do the same, or None if axes change order


class Plan(NamedTuple):
    """The result's layout, and one placement per operand."""

    layout: Layout
    placements: tuple[Placement, ...]


def resolve(layouts: Sequence[Layout], broadcast_base: bool = False) -> Plan:
    """Line up the operands' regions, each alone. Base axes stay out unless `broadcast_base` is set."""
    _check_roles(layouts)
    regions: list[Names] = []
    positions: list[list[int]] = [[] for _ in layouts]
    start = 0
    for role in ROLES if broadcast_base else ROLES[:-1]:
        names, places = _resolve_region(role, [layout.region(role) for layout in layouts])
        for operand, place in zip(positions, places, strict=True):
            operand.extend([start + position for position in place])
        regions.append(names)
        start += len(names)
    return Plan(Layout(*regions), tuple([_placement(tuple(operand), start) for operand in positions]))


def check_sizes(plan: Plan, layouts: Sequence[Layout], shapes: Sequence[Sequence[int]]) -> None:
    """Raise unless the axes that the plan puts face to face have sizes that fit."""
    roles = plan.layout.roles
    for position, name in enumerate(plan.layout.dims):
        named: list[tuple[int, int]] = []
        unnamed: list[tuple[int, int]] = []
        for number, placement in enumerate(plan.placements):
            if position in placement.positions:
                axis = placement.positions.index(position)
                by_name = roles[position] != "base" and layouts[number].dims[axis] is not None
                (named if by_name else unnamed).append((number + 1, shapes[number][axis]))
        stretchless = [(number, size) for number, size in unnamed if size != 1]
        if named and stretchless:
            raise AxisError(
                f"an unnamed {roles[position]} axis of size {stretchless[0][1]} in operand "
                f"{stretchless[0][0]} faces axis {name!r} of operand {named[0][0]}. "
                "Name it with .named(...) to say whether they are the same axis."
            )
        facing = named or stretchless
        for other in facing[1:]:
            if other[1] != facing[0][1]:
                raise _unequal_sizes(name, roles[position], facing[0], other)


def _unequal_sizes(name: str | None, role: Role, a: tuple[int, int], b: tuple[int, int]) -> AxisError:
    sizes = f"has size {a[1]} in operand {a[0]} and size {b[1]} in operand {b[0]}"
    if role == "base":
        return AxisError(
            f"a base axis {sizes}. Base axes align by position from the right: "
            "make the sizes equal, or add a unit axis with .base.unsqueeze(...)."
        )
    if name is None:
        return AxisError(
            f"an unnamed {role} axis {sizes}. Unnamed axes align by position from the right: "
            "if these are different axes, name them with .named(...)."
        )
    return AxisError(
        f"axis {name!r} {sizes}. A named axis never stretches: select the same entries in both "
        "(sel, isel or neml2.align), or rename one if they are different axes."
    )


def _check_roles(layouts: Sequence[Layout]) -> None:
    seen: dict[str, tuple[Role, int]] = {}
    for number, layout in enumerate(layouts, 1):
        for name, role in zip(layout.dims, layout.roles, strict=True):
            if name is None:
                continue
            first_role, first = seen.setdefault(name, (role, number))
            if first_role != role:
                is_keyword = name.isidentifier() and not keyword.iskeyword(name)
                retag = f".retag({name}={role!r})" if is_keyword else f".retag({{{name!r}: {role!r}}})"
                remedy = f"Give it one role with {retag}, or rename one of the two."
                if "base" in (role, first_role):
                    remedy = "retag cannot move a base axis, so rename one of the two."
                raise AxisError(
                    f"axis {name!r} has role {first_role!r} in operand {first} and role {role!r} in "
                    f"operand {number}. {remedy}"
                )


def _resolve_region(role: Role, operands: list[Names]) -> tuple[Names, list[Sequence[int]]]:
    if role != "base" and all([None not in names for names in operands]):
        result = _order_by_name(operands)
        return result, [[result.index(name) for name in names] for names in operands]
    rank = max([len(names) for names in operands])
    return _names_by_position(role, operands, rank), [range(rank - len(names), rank) for names in operands]


def _order_by_name(operands: list[Names]) -> Names:
    first_seen = tuple(dict.fromkeys([name for names in operands for name in names]))
    for names in operands:
        if len(names) == len(first_seen):
            return names
    return first_seen


def _names_by_position(role: Role, operands: list[Names], rank: int) -> Names:
    padded = [(None,) * (rank - len(names)) + names for names in operands]
    result: list[str | None] = []
    for facing in zip(*padded, strict=True):
        names = list(dict.fromkeys([name for name in facing if name is not None]))
        if len(names) > 1 and role != "base":
            raise AxisError(
                f"{role} axes {names[0]!r} and {names[1]!r} face each other, because a region with an "
                "unnamed axis aligns by position. Name every axis with .named(...), or rename one of them."
            )
        result.append(names[0] if len(names) == 1 else None)
    repeated = [name for name in result if name is not None and result.count(name) > 1]
    if repeated and role != "base":
        raise AxisError(
            f"the result would have two {role} axes named {repeated[0]!r}, because a region with an unnamed "
            "axis aligns by position. Name every axis with .named(...), or rename one of them."
        )
    return tuple([None if name in repeated else name for name in result])


def _placement(positions: Positions, rank: int) -> Placement:
    # Tokens are generated because einops refuses many valid names.
    before = [f"a{position}" for position in positions]
    after = [f"a{position}" if position in positions else "()" for position in range(rank)]
    pattern = " ".join([*before, "... ->", *after, "..."])
    in_order = list(positions) == sorted(positions)
    insertions = tuple([position for position in range(rank) if position not in positions])
    return Placement(positions, pattern, insertions if in_order else None)

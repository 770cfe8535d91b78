"""The broadcasting rules: from layouts to the einops patterns that line operands up, or reorder one."""

import keyword
from collections.abc import Sequence
from typing import NamedTuple

from ._layout import ROLES, Layout, Names, Positions, Role, layout_of


class Placement(NamedTuple):
    positions: Positions  # where each resolved axis goes
    pattern: str  # the einops pattern that takes them there
    is_identity: bool


class Clash(NamedTuple):
    """The error message for a mismatch of the operands, and the result's axes that it concerns."""

    positions: Positions
    message: str


class Plan(NamedTuple):
    """The result's layout, and one placement per operand. It is valid only if there are no clashes."""

    layout: Layout
    placements: tuple[Placement, ...]
    # For each axis of the result, the axes that meet in it, as (operand's index, position in the operand).
    facing: tuple[list[tuple[int, int]], ...] = ()
    clashes: tuple[Clash, ...] = ()


def resolve(layouts: Sequence[Layout], broadcast_base: bool = False) -> Plan:
    """Line up the operands, one region at a time. Base axes are left out unless `broadcast_base` is set."""
    regions: list[Names] = []
    positions: list[list[int]] = [[] for _ in layouts]
    start = 0
    for number, role in enumerate(ROLES if broadcast_base else ROLES[:-1]):
        operands = [layout[number] for layout in layouts]
        names, places = _resolve_region(role, operands) if any(operands) else ((), [])
        for operand, place in enumerate(places):
            positions[operand] += [start + position for position in place]
        regions.append(names)
        start += len(names)
    facing: list[list[tuple[int, int]]] = [[] for _ in range(start)]
    for number, own in enumerate(positions):
        for axis, position in enumerate(own):
            facing[position].append((number, axis))
    plan = Plan(Layout(*regions), tuple([_placement(tuple(own), start) for own in positions]), tuple(facing))
    # Traced code cannot cache plans, so skip the search for clashes when every axis has a unique name.
    lead = plan.layout.lead
    bases = [name for layout in layouts for name in layout.base]
    if all([name is not None and lead.count(name) == 1 and name not in bases for name in lead]):
        return plan
    return Plan(*plan[:-1], (*_role_clashes(plan, layouts), *_name_clashes(plan, layouts)))


def reorder(layout: Layout, order: Positions, roles: Sequence[Role]) -> Plan:
    """Put one value's axes in this order. `roles` gives each axis's new role, in the old order."""
    placement = _placement(tuple([order.index(axis) for axis in range(len(order))]), len(order))
    return Plan(layout_of([(layout.dims[axis], roles[axis]) for axis in order]), (placement,))


def _resolve_region(role: Role, operands: list[Names]) -> tuple[Names, list[Sequence[int]]]:
    """The region's names in the result, and the position there of each operand's axes."""
    if role != "base" and all([None not in names for names in operands]):
        first_seen = tuple(_distinct([name for names in operands for name in names]))
        complete = [names for names in operands if len(names) == len(first_seen)]
        result = complete[0] if complete else first_seen
        return result, [[result.index(name) for name in names] for names in operands]
    # By position. An axis keeps its name if the operands agree on it, and in the base if it is also unique.
    rank = max([len(names) for names in operands])
    padded = [(None,) * (rank - len(names)) + names for names in operands]
    facing = [_distinct(names) for names in zip(*padded, strict=True)]
    agreed = [names[0] if len(names) == 1 else None for names in facing]
    result = tuple([None if role == "base" and agreed.count(name) > 1 else name for name in agreed])
    return result, [range(rank - len(names), rank) for names in operands]


def _distinct(names: Sequence[str | None]) -> list[str]:
    return list(dict.fromkeys([name for name in names if name is not None]))


def _placement(positions: Positions, rank: int) -> Placement:
    # Tokens are generated because einops refuses many valid names.
    before = [f"a{position}" for position in positions]
    after = [f"a{position}" if position in positions else "()" for position in range(rank)]
    return Placement(positions, " ".join([*before, "... ->", *after, "..."]), before == after)


def _role_clashes(plan: Plan, layouts: Sequence[Layout]) -> list[Clash]:
    seen: dict[str, tuple[Role, int, Positions]] = {}
    clashes = []
    for number, (layout, placement) in enumerate(zip(layouts, plan.placements, strict=True), 1):
        for axis, (name, role) in enumerate(zip(layout.dims, layout.roles, strict=True)):
            if name is None:
                continue
            place = placement.positions[axis : axis + 1]
            first_role, first, first_place = seen.setdefault(name, (role, number, place))
            if first_role != role:
                is_keyword = name.isidentifier() and not keyword.iskeyword(name)
                retag = f".retag({name}={role!r})" if is_keyword else f".retag({{{name!r}: {role!r}}})"
                remedy = f"Give it one role with {retag}, or rename one of the two."
                if "base" in (role, first_role):
                    remedy = "retag cannot move a base axis, so rename one of the two."
                problem = f"has role {first_role!r} in operand {first} and role {role!r} in operand {number}"
                clashes.append(Clash(first_place + place, f"axis {name!r} {problem}. {remedy}"))
    return clashes


def _name_clashes(plan: Plan, layouts: Sequence[Layout]) -> list[Clash]:
    cause = (
        "because a region with an unnamed axis aligns by position. "
        "Name every axis with .named(...), or rename one of them."
    )
    clashes, repeats = [], []
    for position, name in enumerate(plan.layout.lead):
        role = plan.layout.roles[position]
        names = _distinct([layouts[number].dims[axis] for number, axis in plan.facing[position]])
        if len(names) > 1:
            problem = f"{role} axes {names[0]!r} and {names[1]!r} face each other"
            clashes.append(Clash((position,), f"{problem}, {cause}"))
        elif name is not None and plan.layout.region(role).count(name) > 1:
            problem = f"the result would have two {role} axes named {name!r}"
            repeats.append(Clash((position,), f"{problem}, {cause}"))
    return clashes + repeats


def size_clashes(plan: Plan, layouts: Sequence[Layout], shapes: Sequence[Sequence[int]]) -> list[Clash]:
    """The clashes between the sizes of the axes that the plan lines up."""
    clashes = []
    for position, (name, role) in enumerate(zip(plan.layout.dims, plan.layout.roles, strict=True)):
        if len(plan.facing[position]) == 1:
            continue
        named: list[tuple[int, int]] = []
        unnamed: list[tuple[int, int]] = []  # without those of size 1, which stretch
        for number, axis in plan.facing[position]:
            if role != "base" and layouts[number].dims[axis] is not None:
                named.append((number + 1, shapes[number][axis]))
            elif shapes[number][axis] != 1:
                unnamed.append((number + 1, shapes[number][axis]))
        if named and unnamed:
            message = (
                f"an unnamed {role} axis of size {unnamed[0][1]} in operand {unnamed[0][0]} faces axis "
                f"{name!r} of operand {named[0][0]}. "
                "Name it with .named(...) to say whether they are the same axis."
            )
            clashes.append(Clash((position,), message))
        facing = named or unnamed
        for other in facing[1:]:
            if other[1] != facing[0][1]:
                clashes.append(Clash((position,), _unequal_sizes(name, role, facing[0], other)))
    return clashes


def _unequal_sizes(name: str | None, role: Role, a: tuple[int, int], b: tuple[int, int]) -> str:
    sizes = f"has size {a[1]} in operand {a[0]} and size {b[1]} in operand {b[0]}"
    if role == "base":
        return (
            f"a base axis {sizes}. Base axes align by position from the right: "
            "make the sizes equal, or add a unit axis with .base.unsqueeze(...)."
        )
    if name is None:
        return (
            f"an unnamed {role} axis {sizes}. Unnamed axes align by position from the right: "
            "if these are different axes, name them with .named(...)."
        )
    return (
        f"axis {name!r} {sizes}. A named axis never stretches: select the same entries in both "
        "(sel, isel or neml2.align), or rename one if they are different axes."
    )

"""Which axes a value has, and in which roles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ._errors import AxisError, did_you_mean
from ._reserved import MANDEL_SUFFIX, base_axis

Role = Literal["k", "batch", "sub", "base"]
Names = tuple[str | None, ...]
Positions = tuple[int, ...]

ROLES: tuple[Role, ...] = ("k", "batch", "sub", "base")


class Layout(NamedTuple):
    """The name of every axis (None if unnamed), filed under its role, without sizes.

    A plain tuple of tuples, so that it hashes at C speed, pickles, and is a constant to `torch.compile`.
    """

    k: Names = ()
    batch: Names = ()
    sub: Names = ()
    base: Names = ()

    @property
    def lead(self) -> Names:
        """The axes before the base."""
        return self.k + self.batch + self.sub

    @property
    def dims(self) -> Names:
        return self.k + self.batch + self.sub + self.base

    @property
    def roles(self) -> tuple[Role, ...]:
        k, batch, sub, base = self
        return ROLES[:1] * len(k) + ROLES[1:2] * len(batch) + ROLES[2:3] * len(sub) + ROLES[3:] * len(base)

    def region(self, role: Role) -> Names:
        return self[ROLES.index(role)]

    def span(self, role: Role) -> slice:
        """The positions of a region in `data.shape`."""
        k, batch, sub, base = self
        if role == "k":
            return slice(0, len(k))
        if role == "batch":
            return slice(len(k), len(k) + len(batch))
        start = len(k) + len(batch)
        if role == "sub":
            return slice(start, start + len(sub))
        return slice(start + len(sub), start + len(sub) + len(base))

    def position(self, name: str) -> int:
        """The position of a named axis in `data.shape`."""
        dims = self.dims
        if name is None or name not in dims:
            raise self._no_such_axis(name)
        return dims.index(name)

    def with_region(self, role: Role, names: Sequence[str | None]) -> Layout:
        regions = list(self)
        regions[ROLES.index(role)] = tuple(names)
        return Layout(*regions)

    def with_axes(self, role: Role, place: int, names: Sequence[str | None]) -> Layout:
        """The layout with more axes, which come after `place` others in their region."""
        region = self.region(role)
        return self.with_region(role, (*region[:place], *names, *region[place:]))

    def with_base(self, names: Names) -> Layout:
        return Layout(self.k, self.batch, self.sub, names)

    def without(self, positions: Sequence[int]) -> Layout:
        """The layout left when the axes at these (non-negative) positions are removed."""
        axes = zip(self.dims, self.roles, strict=True)
        return layout_of([axis for position, axis in enumerate(axes) if position not in positions])

    def only(self, names: Sequence[str]) -> Layout:
        """The layout of just the axes that have these names, in the order that they have here."""
        return layout_of([axis for axis in zip(self.dims, self.roles, strict=True) if axis[0] in names])

    def show(self, position: int) -> str:
        """What an error calls an axis."""
        name = self.dims[position]
        return f"an unnamed {self.roles[position]} axis" if name is None else f"axis {name!r}"

    def renamed(self, dims: Sequence[str | None]) -> Layout:
        """The same roles under new names, one for every axis."""
        return layout_of(list(zip(dims, self.roles, strict=True)))

    def checked(self) -> Layout:
        """This layout, once its names are found to be valid, unique and not reserved."""
        dims, roles = self.dims, self.roles
        for position, name in enumerate(dims):
            if name is None:
                continue
            check_name(name, roles[position])
            if name in dims[:position]:
                raise AxisError(
                    f"the name {name!r} is on two axes. Names are unique in a value: "
                    f"give one of them another, such as {name + '_2'!r}."
                )
        return self

    def _no_such_axis(self, name: object) -> AxisError:
        names = [dim for dim in self.lead if dim is not None]
        listing = f"The axes are {', '.join(map(repr, names))}." if names else "No axis has a name."
        remedy = " Name the unnamed axes with .named(...)." if None in self.lead else ""
        return AxisError(f"there is no axis {name!r}. {listing}{did_you_mean(str(name), names)}{remedy}")


def layout_of(axes: Sequence[tuple[str | None, Role]]) -> Layout:
    """The layout of (name, role) pairs. Within a role they keep their order."""
    return Layout(*[tuple([name for name, its_role in axes if its_role == role]) for role in ROLES])


def placeholder_role(name: str) -> Role | None:
    """The role that a name such as `batch_0` stands for. Unnamed axes are exported under these."""
    prefix, _, number = name.rpartition("_")
    for role in ROLES:
        if prefix == role and number.isdigit():
            return role
    return None


def check_name(name: object, role: Role) -> None:
    if not isinstance(name, str) or not name:
        raise AxisError(f"{name!r} cannot name an axis. Use a non-empty string, or None for no name.")
    if placeholder_role(name) is not None:
        raise AxisError(
            f"the name {name!r} is reserved for unnamed axes in files. Choose another name, or None."
        )
    stem = name.removesuffix(MANDEL_SUFFIX)
    if base_axis(stem) is not None and (role != "base" or stem != name):
        raise AxisError(
            f"the name {name!r} is reserved for the components of a type. Choose another name; "
            "the type names its own base axes."
        )


def printable(text: str) -> str:
    """Text on one line, with control characters spelt out."""
    return "".join([character if character.isprintable() else repr(character)[1:-1] for character in text])


def describe(type_name: str, layout: Layout, shape: Sequence[int]) -> str:
    """A value's axes in one line: `SR2[time=41, grain=8 | slip=12 | sr2=6]`."""
    k, batch, sub, base = (
        ", ".join(
            f"{size}" if name is None else f"{printable(name)}={size}"
            for name, size in zip(layout.region(role), shape[layout.span(role)], strict=True)
        )
        for role in ROLES
    )
    # An empty region keeps its bar only where the next one could be mistaken for it.
    base_is_evident = all(base_axis(name) is not None for name in layout.base)
    regions = [batch, sub] if sub or not base_is_evident else [batch] if batch else []
    regions = ([f"k: {k}"] if k else []) + regions + ([base] if base else [])
    return f"{type_name}[{' | '.join(regions).replace('|  |', '| |').strip()}]"


def axis_titles(layout: Layout) -> list[str]:
    """Every axis's name. Unnamed ones are called as in files: `batch_0`..., counted from the right."""
    roles = layout.roles
    return [
        name or f"{role}_{roles[position + 1 :].count(role)}"
        for position, (name, role) in enumerate(zip(layout.dims, roles, strict=True))
    ]

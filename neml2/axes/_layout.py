"""The names and roles of a value's axes, and the names that are reserved for the base axes of types."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from ._errors import AxisError, did_you_mean

Role = Literal["k", "batch", "sub", "base"]
Names = tuple[str | None, ...]
Positions = tuple[int, ...]

ROLES: tuple[Role, ...] = ("k", "batch", "sub", "base")


INPUT_SUFFIX = "_in"
MANDEL_SUFFIX = "_mandel"


class BaseAxis(NamedTuple):
    """A reserved base axis, such as `sr2`. Axes of one `kind` can be contracted with each other."""

    name: str
    kind: str
    labels: tuple[str, ...]
    weights: tuple[float, ...] | None = None  # stored number = weight × physical component

    @property
    def size(self) -> int:
        return len(self.labels)


XYZ = ("x", "y", "z")
SYMMETRIC = ("xx", "yy", "zz", "yz", "xz", "xy")
MANDEL_WEIGHTS = (1.0, 1.0, 1.0, math.sqrt(2), math.sqrt(2), math.sqrt(2))
# CalculiX is not listed, since its .dat files use the order of Abaqus and its .frd files that of VTK.
VOIGT_ORDERS = {
    "voigt": SYMMETRIC,
    **dict.fromkeys(["abaqus", "sfepy"], ("xx", "yy", "zz", "xy", "xz", "yz")),
    **dict.fromkeys(["vumat", "ansys", "vtk", "lsdyna", "nastran"], ("xx", "yy", "zz", "xy", "yz", "xz")),
}

# Each type adds its own axes when its class is defined.
_RESERVED: dict[str, BaseAxis] = {}


def reserve(axis: BaseAxis) -> None:
    for name in (axis.name, axis.name + INPUT_SUFFIX):
        _RESERVED[name] = axis._replace(name=name)


def base_axis(name: str | None) -> BaseAxis | None:
    """The reserved axis of this name, with or without the suffix `_in`; None for any other name."""
    return None if name is None else _RESERVED.get(name)


def component_positions(axis: BaseAxis, labels: Iterable[Any]) -> list[int | None]:
    """The position of each label's component, or None. Case is ignored, and on `sr2`, `zx` means `xz`."""
    positions = {label: position for position, label in enumerate(axis.labels)}
    if axis.weights is not None:
        positions |= {label[::-1]: position for label, position in positions.items()}
    texts = [label.decode("latin-1") if isinstance(label, bytes) else str(label) for label in labels]
    return [positions.get(text.strip().lower()) for text in texts]


class Layout(NamedTuple):
    """The names of the axes in each region, without sizes. An unnamed axis is None.

    It is a plain tuple of tuples, so that it hashes at C speed, pickles, and is a constant to
    `torch.compile`.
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
            names = [dim for dim in self.lead if dim is not None]
            listing = f"The axes are {', '.join(map(repr, names))}." if names else "No axis has a name."
            remedy = " Name the unnamed axes with .named(...)." if None in self.lead else ""
            raise AxisError(f"there is no axis {name!r}. {listing}{did_you_mean(str(name), names)}{remedy}")
        return dims.index(name)

    def with_region(self, role: Role, names: Sequence[str | None]) -> Layout:
        regions = list(self)
        regions[ROLES.index(role)] = tuple(names)
        return Layout(*regions)

    def with_axes(self, role: Role, place: int, names: Sequence[str | None]) -> Layout:
        """Insert axes into a region, at the index `place` within that region."""
        region = self.region(role)
        return self.with_region(role, (*region[:place], *names, *region[place:]))

    def with_base(self, names: Names) -> Layout:
        return Layout(self.k, self.batch, self.sub, names)

    def without(self, positions: Sequence[int]) -> Layout:
        """Remove the axes at these positions, which must not be negative."""
        axes = zip(self.dims, self.roles, strict=True)
        return layout_of([axis for position, axis in enumerate(axes) if position not in positions])

    def only(self, names: Sequence[str]) -> Layout:
        """Keep only the axes with these names, in their present order."""
        return layout_of([axis for axis in zip(self.dims, self.roles, strict=True) if axis[0] in names])

    def show(self, position: int) -> str:
        """An axis in the words of an error message."""
        name = self.dims[position]
        return f"an unnamed {self.roles[position]} axis" if name is None else f"axis {name!r}"

    def renamed(self, dims: Sequence[str | None]) -> Layout:
        """The same roles under new names, one for every axis."""
        return layout_of(list(zip(dims, self.roles, strict=True)))

    def checked(self) -> Layout:
        """Return the layout after checking that its names are valid, unique and not reserved."""
        dims, roles = self.dims, self.roles
        for position, name in enumerate(dims):
            if name is None:
                continue
            check_name(name, roles[position])
            if name in dims[:position]:
                raise AxisError(
                    f"the name {name!r} is on two axes. Names are unique in a value: "
                    f"give one of them another, such as {name + INPUT_SUFFIX!r}."
                )
        return self


def layout_of(axes: Sequence[tuple[str | None, Role]]) -> Layout:
    """The layout of (name, role) pairs. Within a role they keep their order."""
    return Layout(*[tuple([name for name, its_role in axes if its_role == role]) for role in ROLES])


def placeholder_role(name: str) -> Role | None:
    """The role in a name such as `batch_0`, under which an unnamed axis is exported; None for other names."""
    prefix, _, number = name.rpartition("_")
    return prefix if prefix in ROLES and number.isdigit() else None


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
    """Escape newlines and other control characters."""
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
    # An empty region is shown by its bar only if the next region could otherwise be mistaken for it.
    base_is_evident = all(base_axis(name) is not None for name in layout.base)
    regions = [batch, sub] if sub or not base_is_evident else [batch] if batch else []
    regions = ([f"k: {k}"] if k else []) + regions + ([base] if base else [])
    return f"{type_name}[{' | '.join(regions).replace('|  |', '| |').strip()}]"


def axis_titles(layout: Layout) -> list[str]:
    """Every axis's name. Unnamed axes are called `batch_0` and so on, counted from the right, as in files."""
    roles = layout.roles
    return [
        name or f"{role}_{roles[position + 1 :].count(role)}"
        for position, (name, role) in enumerate(zip(layout.dims, roles, strict=True))
    ]

"""From one name per component (`stress_xx`, `sxx`, `DISPLX`) to typed fields."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..._units import ONE, same_unit
from ...axes import MANDEL_SUFFIX, SYMMETRIC, XYZ, base_axis, placeholder_role, warn
from ...types import R2, SR2, WR2, Vec

# With a fourth component, x y z are part of a quaternion and no vector.
_SUFFIX = "(?P<suffix>[xyz]{1,2}|[wq])"
# The shortest stem wins, so that `exx exy exz` are never taken for the x, y and z of a vector `ex`.
_COMPONENT = re.compile(rf"(?P<stem>.*?[^_. -])[_. -]?{_SUFFIX}", re.IGNORECASE)
_SEPARATED = re.compile(rf"(?P<stem>.+)[_. -]{_SUFFIX}", re.IGNORECASE)
_BARE = re.compile(r"[xyz]{1,2}", re.IGNORECASE)
_AT_THE_LIMIT = re.compile(r".{30}_[xyz]", re.IGNORECASE)

# Each type's suffixes, in the order in which it stores them. `load` keeps its names, so unlike the spellings
# of gathering these never grow.
_SPELLINGS = [
    (Vec, XYZ),
    (WR2, ("zy", "xz", "yx")),
    (SR2, SYMMETRIC),
    (SR2, tuple(label.replace("xz", "zx") for label in SYMMETRIC)),
    (R2, tuple(row + column for row in XYZ for column in XYZ)),
]


class Group(NamedTuple):
    """A field, and which of a file's variables hold its components, in row-major order."""

    name: str
    members: tuple[int, ...]
    base_dims: tuple[str, ...] = ()
    base_shape: tuple[int, ...] = ()


class _Component(NamedTuple):
    position: int
    stem: str
    suffix: str


def group_components(names: Sequence[str]) -> list[Group]:
    """The fields that these variables make, in order of first appearance and under distinct names.

    Only a stem whose suffixes are exactly those of a type is grouped: a missing component is not zero.
    """
    components = [found for position, name in enumerate(names) if (found := _parse(position, name))]
    typed: list[Group] = []
    # `E_xx` and `e_xx` may be two tensors, so letter case is ignored only among what is left over.
    for spelling in (str, str.casefold):
        by_stem: dict[str, list[_Component]] = {}
        for component in components:
            by_stem.setdefault(spelling(component.stem), []).append(component)
        typed += [group for same_stem in by_stem.values() if (group := _as_type(same_stem))]
        grouped = {member for group in typed for member in group.members}
        components = [component for component in components if component.position not in grouped]

    groups = [Group(name, (position,)) for position, name in enumerate(names) if position not in grouped]
    wishes = [(group.name, "") for group in groups]
    wishes += [(group.name, "_" + group.base_dims[0].removesuffix("_i")) for group in typed]
    named = zip(groups + typed, distinct_names(wishes), strict=True)
    return sorted((group._replace(name=name) for group, name in named), key=lambda group: min(group.members))


def loose_shears(groups: Sequence[Group]) -> list[str]:
    """The Scalars that are named like shears of a tensor whose other components are not all there."""
    found = {group.name: part for group in groups if not group.base_dims and (part := _parse(0, group.name))}
    stems = Counter(part.stem for part in found.values())
    shears = [name for name, part in found.items() if len(set(part.suffix)) == 2]
    return [name for name in shears if stems[found[name].stem] > 1 or _SEPARATED.fullmatch(name)]


def in_one_unit(path: Path, name: str, units: Iterable[str | None], *, none_is_pure: bool) -> bool:
    """Whether components agree on a unit. If not, they must stay apart, which warns.

    One that states none follows the others, unless `none_is_pure` makes it a pure number.
    """
    stated = sorted({unit or ONE for unit in units if unit or none_is_pure})
    if all(same_unit(stated[0], unit) for unit in stated):
        return True
    warn(
        f"{path}: the components of {name!r} stay Scalars, since they are in {' and '.join(stated)}. "
        "Fields.gather(...) converts and joins them."
    )
    return False


def may_be_cut(name: str) -> bool:
    """Whether `_x` may be what is left of `_xx` in Exodus, which by default keeps 32 characters."""
    return bool(_AT_THE_LIMIT.fullmatch(name))


def distinct_names(wishes: Sequence[tuple[str, str]], taken: Iterable[str] = ()) -> list[str]:
    """A name for each (name, suffix): the first to ask gets it, and later ones add their suffix."""
    used = set(taken)
    granted: list[str | None] = []
    for name, _ in wishes:
        granted.append(name if _is_free(name, used) else None)
        used.add(name)
    names, numbers = [], Counter[str]()
    for (name, suffix), result in zip(wishes, granted, strict=True):
        if result is None:
            result = stem = name + suffix
            while not _is_free(result, used):
                numbers[stem] += 1
                result = f"{stem}_{numbers[stem] + 1}"
            used.add(result)
        names.append(result)
    return names


def _is_free(name: str, used: Collection[str]) -> bool:
    names_an_axis = base_axis(name.removesuffix(MANDEL_SUFFIX)) or placeholder_role(name)
    return name not in used and not names_an_axis


def _parse(position: int, name: str) -> _Component | None:
    match = _SEPARATED.fullmatch(name) or _COMPONENT.fullmatch(name)
    if match is None or _BARE.fullmatch(name):
        return None
    return _Component(position, match["stem"], match["suffix"].lower())


def _as_type(components: list[_Component]) -> Group | None:
    suffixes = [component.suffix for component in components]
    for cls, spelling in _SPELLINGS:
        if sorted(suffixes) == sorted(spelling):
            ordered = [components[suffixes.index(suffix)] for suffix in spelling]
            members = tuple(component.position for component in ordered)
            return Group(ordered[0].stem, members, tuple(map(str, cls.BASE_DIMS)), cls.BASE_SHAPE)
    return None

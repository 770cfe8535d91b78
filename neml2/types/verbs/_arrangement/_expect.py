"""The patterns of `expect`, an assertion about axes."""

from collections.abc import Mapping
from typing import NamedTuple

from ...._compat import eager_cache
from ...._core import Core
from ....axes import ROLES, AxisError, Layout, Names, Role, did_you_mean


class _Item(NamedTuple):
    """One word of a pattern. Without a name it matches any axis, or with `many` any run of axes."""

    name: str | None
    size: int | None = None
    many: bool = False


def check_pattern(value: Core, pattern: str, sizes: Mapping[str, int]) -> None:
    if not isinstance(pattern, str):
        raise TypeError(f"expect takes one string, such as 'time grain | slip', not {pattern!r}.")
    layout = value._layout
    wanted = [(layout.position(name), size) for name, size in sizes.items()]
    for position, size in [*_match(pattern, layout), *wanted]:
        if value._data.shape[position] != size:
            name = layout.dims[position]
            axis = f"unnamed axis {position}" if name is None else f"axis {name!r}"
            raise AxisError(f"{axis} has size {value._data.shape[position]}, but {size!r} was expected.")


@eager_cache
def _match(pattern: str, layout: Layout) -> list[tuple[int, int]]:
    """Check the names against the pattern. Returns the (position, size) pairs that remain to be checked."""
    regions = list(zip(ROLES[1:3], _parse(pattern), strict=True))
    for role, items in regions:
        for item in items:
            if item.name is not None:
                _check_role(item.name, role, layout, pattern)
    sizes = []
    for role, items in regions:
        names = layout.region(role)
        wildcards = [_Item(None)] * (len(names) - len(items) + 1)
        spread = [each for item in items for each in (wildcards if item.many else [item])]
        if len(spread) != len(names) or any([i.name not in (None, names[n]) for n, i in enumerate(spread)]):
            raise _other_names(role, items, names, pattern)
        start = layout.span(role).start
        sizes += [(start + n, item.size) for n, item in enumerate(spread) if item.size is not None]
    return sizes


def _check_role(name: str, role: Role, layout: Layout, pattern: str) -> None:
    if name not in layout.dims:
        hint = did_you_mean(name, [dim for dim in layout.lead if dim is not None])
        if not hint and None in layout.lead:
            hint = " Name the unnamed axes with .named(...), or match them with _."
        raise AxisError(f"{pattern!r} was expected, but there is no axis {name!r}.{hint}")
    found = layout.roles[layout.position(name)]
    if found != role:
        remedy = "Change its role with retag, or write it on the other side of the bar."
        if found in ("k", "base"):
            remedy = "A pattern lists batch and sub axes only."
        raise AxisError(f"{pattern!r} was expected, but axis {name!r} has role {found!r}. {remedy}")


def _other_names(role: Role, items: list[_Item], names: Names, pattern: str) -> AxisError:
    listed = [item.name for item in items if not item.many]
    remedy = "List them all, or write ... for the others."
    if len(listed) > len(names):
        remedy = "The pattern lists more than that."
    elif role == "sub" and not items:
        remedy = "List them after a bar, or write | ... for any."
    elif len(listed) == len(names) or len(listed) < len(items):
        remedy = "Their order differs: change it with .transpose(...)."
    return AxisError(f"{pattern!r} was expected, but the {role} axes are {names}. {remedy}")


def _parse(pattern: str) -> tuple[list[_Item], list[_Item]]:
    regions: list[list[_Item]] = [[]]
    for word in _words(pattern):
        if word == "|":
            regions.append([])
        else:
            regions[-1].append(_item(word, pattern))
    if len(regions) > 2:
        raise ValueError(f"expect: {pattern!r} has more than one bar. Write 'batch names | sub names'.")
    if any([[item.many for item in items].count(True) > 1 for items in regions]):
        raise ValueError(f"expect: {pattern!r} has ... twice on one side of the bar, which is ambiguous.")
    return regions[0], regions[1] if len(regions) == 2 else []


def _words(pattern: str) -> list[str]:
    """Split by hand, since `torch.compile` can trace neither `re` nor `shlex`."""
    words, quote = [""], ""
    for character in pattern:
        if quote or (character in "'\"" and not words[-1]):
            quote = "" if character == quote else quote or character
            words[-1] += character
        elif character == "|":
            words += ["|", ""]
        elif character == "," or character.isspace():
            words.append("")
        else:
            words[-1] += character
    if quote:
        raise ValueError(f"expect: a quote in {pattern!r} is never closed.")
    return [word for word in words if word]


def _item(word: str, pattern: str) -> _Item:
    if word == "...":
        return _Item(None, many=True)
    quoted = word[0] in "'\""
    end = word.index(word[0], 1) + 1 if quoted else len(word.partition("=")[0])
    name, size = word[:end], word[end:]
    if name in ("", "...") or (size and not (size[0] == "=" and size[1:].isdecimal())):
        raise ValueError(f"expect: cannot read {word!r} in {pattern!r}. Write a size as in slip=12.")
    return _Item(name[1:-1] if quoted else None if name == "_" else name, int(size[1:]) if size else None)

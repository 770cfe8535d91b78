"""The ways in which solvers name components and integration points."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..._fields import SPELLINGS, components_of

_SEPARATORS = "_. -"
# What may follow the component: an integration point's number, an Abaqus section point, or `_node`/`_global`.
_TAIL = re.compile(r"(?P<body>.+?)(?P<number>_[0-9]+)?(?P<tail>(?: @Loc [0-9]+)?(?:_node|_global)?)")
# Endings of different families, such as `T_x` and `T_k`, never belong to one set.
_FAMILIES = [
    ("letters", "[xyz]{2}"),
    ("letters", "[xyzwq]"),
    ("pairs", "[xyz]{2}_?[xyz]{2}"),
    ("planes", "(?<=_)[hkl]"),
    ("digits", "(?<![0-9])[0-9]{2}"),
]
_ENDINGS = [(family, re.compile(rf"(.*?)({ending})", re.IGNORECASE)) for family, ending in _FAMILIES]
# `fluxx` is a component of `flux`, but `sigxx` is not one of `sigx`.
_WORD_ENDING_LIKE_AN_AXIS = re.compile(r".*(flux|ity|ncy|body)", re.IGNORECASE)
_ABAQUS_STEM = re.compile(r"(\w+)[.-]\1")  # `S.S11` is `S11` of the output `S`
_ROTATION = re.compile(r"q|.*(quat|rot|orient).*", re.IGNORECASE)
_POINT_BEFORE = re.compile(r"ipt(?P<number>[0-9]+)_(?P<stem>.+)")
_POINT_AFTER = re.compile(r"(?P<stem>.+)_(?P<number>[0-9]+)")
_KINDS = [(kind, spelling) for kind in ("r2", "sr2") for spelling in SPELLINGS[kind]]
# These take only letters: `a_1`, `a_2` and `a_3` may be angles or principal values, and not a vector.
_KINDS += [(kind, SPELLINGS[kind][0]) for kind in ("vec", "wr2", "quaternion", "miller", "ssr4")]


class ComponentSet(NamedTuple):
    """The variables that hold all the components of one value. `members` are in our order."""

    stem: str
    number: str  # such as "_3" in `stress_xx_3`
    tail: str  # such as "_node"
    kind: str
    members: list[str]
    is_lettered: bool  # the endings are like xx, not like 11 or ANSYS's x

    @property
    def name(self) -> str:
        return self.stem + self.number + self.tail


def find_sets(names: Sequence[str], is_plane: bool = False) -> list[ComponentSet]:
    """Find the names that share a stem and have all the components of a type. A plane vector needs no z."""
    splits = {name: list(_splits(name)) for name in names}
    found: list[ComponentSet] = []
    # `E_xx` and `e_xx` may be two tensors, so letter case is ignored only among what is left over.
    for fold in (str, str.casefold):
        by_stem: dict[tuple[str, ...], list[tuple[str, str, str]]] = {}
        for name, own in splits.items():
            for stem, ending, *rest in own:
                by_stem.setdefault((fold(stem), *rest), []).append((ending, name, stem))
        for (_, number, tail, _), parts in sorted(by_stem.items(), key=lambda item: -len(item[1])):
            are_unused = all(name in splits for _, name, _ in parts)
            if are_unused and (one := _as_set(parts, number, tail, is_plane)):
                found.append(one)
                for name in one.members:
                    del splits[name]
    return found


def _as_set(parts: list[tuple[str, str, str]], number: str, tail: str, is_plane: bool) -> ComponentSet | None:
    """`parts` has the ending, the name and the stem of each variable."""
    for kind, spelling in _KINDS:
        members = {spelling.get(ending): (name, stem) for ending, name, stem in parts}
        wanted = components_of(kind)[: 2 if kind == "vec" and is_plane and len(parts) == 2 else None]
        if len(parts) == len(wanted) and members.keys() == set(wanted):
            stem, ordered = members[wanted[0]][1], [members[component][0] for component in wanted]
            if kind == "quaternion" and not _ROTATION.fullmatch(stem) and [x[0] for x in parts] != wanted:
                return None  # unless it is named or ordered as one, it may be a vector and a fourth number
            if kind == "vec" and stem.endswith("_mrp"):  # as `save` writes one in a table
                stem, kind = stem.removesuffix("_mrp"), "mrp"
            return ComponentSet(stem, number, tail, kind, ordered, kind == "ssr4" or "xx" in spelling)
    return None


def stray_shears(names: Sequence[str]) -> list[str]:
    """The names that look like the shears of a tensor which lacks some of its other components."""
    parts = [(name, x[0], x[1]) for name in names for x in _splits(name) if re.fullmatch("[xyz]{2}", x[1])]
    stems = Counter(stem for _, stem, _ in parts)
    shears = [(name, stem) for name, stem, ending in parts if ending[0] != ending[1]]
    return [name for name, stem in shears if stems[stem] > 1 or name[len(stem)] in _SEPARATORS]


def _splits(name: str) -> Iterator[tuple[str, str, str, str, str]]:
    """Each way of reading a name as a stem, a component, a number, a tail and a family of endings."""
    if (parts := _TAIL.fullmatch(name)) is None:
        return
    body, number, tail = parts["body"], parts["number"] or "", parts["tail"]
    for front, back in {body + number: "", body: number}.items():
        for family, pattern in _ENDINGS:
            before, ending = match.groups() if (match := pattern.fullmatch(front)) else ("", "")
            stem = before[:-1] if before[-1:] in _SEPARATORS else before
            if stem.strip(_SEPARATORS) and (len(ending) > 1 or _is_whole_ending(before, ending)):
                twice = _ABAQUS_STEM.fullmatch(stem)
                yield twice[1] if twice else stem, ending.lower(), back, tail, family


def _is_whole_ending(before: str, letter: str) -> bool:
    """Whether a name's last letter is a component by itself, and not the second letter of `xy`."""
    if before[-1] not in "xyzXYZ":
        return True
    return (before[-1].islower() and letter.isupper()) or bool(_WORD_ENDING_LIKE_AN_AXIS.fullmatch(before))


def point_in(name: str, may_end_in_it: bool) -> tuple[str, int] | None:
    """The stem and point number of a name like `ipt3_stress`, or with `may_end_in_it` like `stress_3`."""
    match = _POINT_BEFORE.fullmatch(name) or (_POINT_AFTER.fullmatch(name) if may_end_in_it else None)
    return (match["stem"], int(match["number"])) if match else None

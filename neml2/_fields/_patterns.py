"""Patterns such as `rho_{slip}`: the names that one matches, and one that would match many."""

import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ..axes import AxisError, LabelError
from ..types import Value
from ._mapping import closest
from ._spellings import SPELLINGS, TYPES

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_DIGITS = "[0-9]+"
_NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_SEPARATORS = "_.-/: "
_MANY = 4


class Match(NamedTuple):
    name: str
    site: tuple[float | str, ...]  # a label for each axis
    component: str  # as the name has it, in small letters; "" if the pattern has no type


class Pattern:
    """Text with braces round the name of each new axis, and round at most one type."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f"gather takes a pattern such as 'rho_{{slip}}', not a {type(text).__name__}.")
        pieces = _PLACEHOLDER.split(text)
        self.text, self._literals, self._keys = text, pieces[::2], pieces[1::2]
        self.axes = [key for key in self._keys if key.lower() not in TYPES]
        kinds = [key.lower() for key in self._keys if key not in self.axes]
        if not self._keys or len(kinds) > 1 or len(set(self.axes)) < len(self.axes):
            raise ValueError(
                f"the pattern {text!r} needs braces round each new axis once, as in 'rho_{{slip}}', or round "
                f"one type, as in 'disp_{{vec}}'. The types are {', '.join(TYPES)}."
            )
        neighbours = zip(itertools.pairwise(self._keys), self._literals[1:], strict=False)
        if any([a in self.axes and b in self.axes and not between for (a, b), between in neighbours]):
            raise ValueError(f"nothing stands between two axes of {text!r}, so labels cannot be told apart.")
        self.kind = kinds[0] if kinds else None

    @property
    def stem(self) -> str:
        """What is left without the placeholders, and the brackets and separators that set them off."""
        name = self._literals[0]
        for after in self._literals[1:]:
            if name[-1:] + after[:1] in ("[]", "()"):
                name, after = name[:-1], after[1:]
            name = (name.rstrip(_SEPARATORS) if after[:1] in _SEPARATORS else name) + after
        return name.strip(_SEPARATORS)

    def matches(self, names: Collection[str]) -> list[Match]:
        """An axis takes text only if no number fits, so that `rho_total` never counts as a slip system."""
        for are_numbers in itertools.product((True, False), repeat=len(self.axes)):
            numbered = set(itertools.compress(self.axes, are_numbers))
            regex = self._regex(numbered)
            if found := [self._match(match, numbered) for match in map(regex.fullmatch, names) if match]:
                return found
        raise LabelError(f"no field matches {self.text!r} in full. {closest(self.stem, list(names))}")

    def _regex(self, numbered: Collection[str]) -> re.Pattern[str]:
        regex = re.escape(self._literals[0])
        for key, literal in zip(self._keys, self._literals[1:], strict=True):
            if key in self.axes:
                group = _NUMBER if key in numbered else ".+?"
            else:
                words = [word for spelling in SPELLINGS[key.lower()] for word in spelling]
                group = f"(?i:{'|'.join([*words, _DIGITS])})"
            regex += f"({group}){re.escape(literal)}"
        return re.compile(regex)

    def _match(self, match: re.Match[str], numbered: Collection[str]) -> Match:
        texts = dict(zip(self._keys, match.groups(), strict=True))
        site = tuple([_number(texts.pop(x)) if x in numbered else texts.pop(x) for x in self.axes])
        return Match(match[0], site, "".join(texts.values()).lower())


def _number(text: str) -> float:
    return int(text) if text.lstrip("-+").isdigit() else float(text)


def refuse_repeats(matches: Sequence[Match]) -> None:
    seen: dict[tuple[object, ...], str] = {}
    for name, site, component in matches:
        if (other := seen.setdefault((*site, component), name)) != name:
            remedy = "Use {r2} if all nine are there, or drop" if len(component) == 2 else "Drop"
            raise AxisError(f"{other!r} and {name!r} would be the same entry. {remedy} one of the two.")


def suggest_pattern(fields: Mapping[str, Value]) -> tuple[str, int] | None:
    """A pattern for the largest set of like fields whose names differ by numbers alone, and its size."""
    families: dict[tuple[object, ...], list[list[str]]] = {}
    for name, value in fields.items():
        if len(pieces := re.split(f"({_DIGITS})", name)) > 1 and not set(name) & set("{}"):
            families.setdefault((type(value), value.dims, *pieces[::2]), []).append(pieces)
    family = max(families.values(), key=len, default=[])
    if len(family) < _MANY:
        return None
    taken = {*fields, *[dim for value in fields.values() for dim in value.dims]}
    free = (
        axis for axis in itertools.chain("ijk", map("i{}".format, itertools.count())) if axis not in taken
    )
    columns = zip(*family, strict=True)
    return "".join([f"{{{next(free)}}}" if len(set(x)) > 1 else x[0] for x in columns]), len(family)

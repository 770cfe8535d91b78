"""`Fields.gather`, which joins many fields into one by a pattern in their names, such as `rho_{slip}`."""

import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

from .._core import moved
from ..axes import AxisError, LabelError
from ..types import Scalar, Value, verbs
from ..types.verbs import one_of
from ._mapping import FieldMapping, closest, naming
from ._spellings import (
    SHEAR_FACTORS,
    SPELLINGS,
    TYPES,
    Order,
    components_of,
    count_shears,
    counted,
    is_stress,
    parse_order,
)

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_DIGITS = "[0-9]+"
_NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_SEPARATORS = "_.-/: "
_FEWEST_TO_SUGGEST = 4


class Match(NamedTuple):
    name: str
    site: tuple[float | str, ...]  # a label for each axis
    component: str  # as spelled in the name, in lower case; "" if the pattern has no type


class Pattern:
    """A field name with braces round the name of each new axis and at most one type, as in `u_{i}_{vec}`."""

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
        """The pattern without its placeholders and their brackets and separators: `rho` for `rho[{slip}]`."""
        name = self._literals[0]
        for after in self._literals[1:]:
            if name[-1:] + after[:1] in ("[]", "()"):
                name, after = name[:-1], after[1:]
            name = (name.rstrip(_SEPARATORS) if after[:1] in _SEPARATORS else name) + after
        return name.strip(_SEPARATORS)

    def matches(self, names: Collection[str]) -> list[Match]:
        """Match numbers first, and text only if none fits, so that `rho_total` is never a slip system."""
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


def _refuse_repeats(matches: Sequence[Match]) -> None:
    seen: dict[tuple[object, ...], str] = {}
    for name, site, component in matches:
        if (other := seen.setdefault((*site, component), name)) != name:
            remedy = "Use {r2} if all nine are there, or drop" if len(component) == 2 else "Drop"
            raise AxisError(f"{other!r} and {name!r} would be the same entry. {remedy} one of the two.")


def suggest_pattern(fields: Mapping[str, Value]) -> tuple[str, int] | None:
    """A pattern for the largest set of like fields whose names differ only in numbers, and its size."""
    families: dict[tuple[object, ...], list[list[str]]] = {}
    for name, value in fields.items():
        if len(pieces := re.split(f"({_DIGITS})", name)) > 1 and not set(name) & set("{}"):
            families.setdefault((type(value), value.dims, *pieces[::2]), []).append(pieces)
    family = max(families.values(), key=len, default=[])
    if len(family) < _FEWEST_TO_SUGGEST:
        return None
    taken = {*fields, *[dim for value in fields.values() for dim in value.dims]}
    free = (x for x in itertools.chain("ijk", map("i{}".format, itertools.count())) if x not in taken)
    columns = zip(*family, strict=True)
    return "".join([f"{{{next(free)}}}" if len(set(x)) > 1 else x[0] for x in columns]), len(family)


_Site = tuple[float | str, ...]


class FieldGathering(FieldMapping):
    __slots__ = ()

    def gather(
        self,
        pattern: str,
        *,
        missing: float | None = None,
        shear: Literal["tensor", "engineering", "mandel"] | None = None,
        order: str | Sequence[str] | None = None,
        name: str | None = None,
    ) -> Self:
        """Replace the fields whose whole names match a pattern by one field.

        Args:
            pattern: a name with braces round the part that varies. A type, such as `{vec}`, `{sr2}` or
                `{r2}`, matches its components, as letters or numbers. Any other word names a new sub axis,
                which is labelled with the numbers or text that it matches.
            missing: the number to use for components that no field holds. By default they raise an error.
            shear: how the shears of `{sr2}` are scaled in the fields. It is optional for the in-plane
                components `xx` to `xy`, and for a stress with numbered components: those count as "tensor".
            order: which component each number stands for, if they are numbered from 1 or from 0. Give a name
                as in `SR2.from_voigt`, or a list such as "xx xy xz yy yz zz" or "xx yy xy zz=0". For an
                `{sr2}`, give `shear` too.
            name: the name of the new field. By default the pattern without its braces, such as `rho`.

        Examples:
            >>> import neml2
            >>> names = ["rho_1", "rho_2", "disp_x", "disp_y"]
            >>> run = neml2.Fields({name: neml2.Scalar(n) for n, name in enumerate(names)})
            >>> run = run.gather("rho_{slip}").gather("disp_{vec}", missing=0)
            >>> run.rho.sel(slip=2).item(), run.disp.data.tolist()
            (1.0, [2.0, 3.0, 0.0])
        """
        with naming("gather"):
            parsed = Pattern(pattern)
            stated = None if order is None else parse_order(order)
            _check_options(parsed, missing, shear, stated)
            matches = parsed.matches(self._values)
            members = {match.name: self._values[match.name] for match in matches}
            name = parsed.stem if name is None else name
            self._check_free(name, parsed, members)
            _check_alike(members, parsed)
            if parsed.kind is not None:
                if parsed.kind == "sr2" and shear is None:
                    _require_known_shears(name, matches)
                matches = _with_standard_components(parsed.kind, matches, stated)
            _refuse_repeats(matches)
            axes = {
                axis: self._ordered(axis, [x.site[n] for x in matches]) for n, axis in enumerate(parsed.axes)
            }
            fills = dict.fromkeys(components_of(parsed.kind) if parsed.kind else [], missing)
            fills |= stated.constants if stated else {}
            entries = _entries(parsed, axes, matches, members, fills, SHEAR_FACTORS[shear or "tensor"])
            gathered = self._stacked(entries, axes, ())
            return self._like(
                {name if x in members else x: gathered if x in members else self[x] for x in self._values}
            )

    def _check_free(self, name: str, pattern: Pattern, members: Mapping[str, Value]) -> None:
        if not name:
            raise AxisError(f"nothing is left of {pattern.text!r} to name the new field. Give name=.")
        others = self._values.keys() - members.keys()
        if name in {*others, *pattern.axes, *self.sizes, *self._auxiliary}:
            kind = "field" if name in others else "axis or coordinate"
            raise AxisError(f"the new field would clash with the {kind} {name!r}. Give it another name=.")

    def _ordered(self, axis: str, found: list[Any]) -> list[Any]:
        """Order a new axis's labels as other fields do. Failing that, sort them if they are numbers."""
        labels = list(dict.fromkeys(found))
        known = self.coords[axis].tolist() if axis in self.sizes and axis in self.coords else []
        if len(known) == len(labels) and set(known) == set(labels):
            return list(known)
        return labels if isinstance(labels[0], str) else sorted(labels)

    def _stacked(self, entries: Mapping[_Site, Value], axes: Mapping[str, list[Any]], site: _Site) -> Value:
        if len(site) == len(axes):
            return entries[site]
        axis = list(axes)[len(site)]
        parts = [self._stacked(entries, axes, (*site, label)) for label in axes[axis]]
        role: Any = dict(zip(self._layout.dims, self._layout.roles, strict=True)).get(axis, "sub")
        return verbs.concat(parts, {axis: axes[axis]}, role=role)


def _check_options(pattern: Pattern, missing: object, shear: str | None, order: Order | None) -> None:
    one_of(shear, "shear", (None, *SHEAR_FACTORS))
    for option, given in {"shear": shear, "order": order, "missing": missing}.items():
        if given is not None and pattern.kind not in (("sr2", "ssr4") if option == "shear" else TYPES):
            raise ValueError(f"{option}= needs a pattern with a type such as {{sr2}}, not {pattern.text!r}.")
    if order is not None and order.kind != pattern.kind:
        raise ValueError(f"order= lists the components of {{{order.kind}}}, which {pattern.text!r} lacks.")
    if order is not None and order.kind == "sr2" and shear is None:
        raise ValueError(
            "order= needs shear=, since programs scale numbered shears differently: 'engineering' for "
            "Abaqus's strains, 'tensor' for its stresses, and 'mandel' for MOOSE's _0 to _5."
        )


def _check_alike(members: Mapping[str, Value], pattern: Pattern) -> None:
    """Raise if the fields differ in type or axes, since broadcasting could pair elements with nodes."""
    first_name, first = next(iter(members.items()))
    for name, value in members.items():
        if pattern.kind is not None and not isinstance(value, Scalar):
            raise TypeError(f"{name!r} is a {type(value).__name__}, and only Scalars can be components.")
        if type(value) is not type(first) or set(value.dims) != set(first.dims):
            raise AxisError(
                f"{first_name!r} is a {first._describe()}, but {name!r} is a {value._describe()}. "
                "Drop or rename those that do not belong."
            )
    for axis in set(pattern.axes) & set(first.dims):
        raise AxisError(f"{first_name!r} has an axis {axis!r} already. Call the new one something else.")


def _require_known_shears(name: str, matches: Sequence[Match]) -> None:
    """Raise if the names leave it open how the shears are scaled."""
    is_pair = [len(match.component) == 2 for match in matches]
    is_lettered = all(is_pair) and matches[0].component.isalpha()
    if is_lettered and len({match.component for match in matches}) >= 6:
        raise ValueError(
            f"the shears of {name!r} may be tensor components, or times √2 as in NEML2's tables. Say which "
            "with shear='tensor' or shear='mandel'."
        )
    if any(is_pair) and not is_lettered and not is_stress(name):
        raise ValueError(
            f"the shears of {name!r} may be tensor components, or doubled as Abaqus and ANSYS do for "
            "strains. Say which with shear='tensor' or shear='engineering'."
        )


def _with_standard_components(kind: str, matches: Sequence[Match], order: Order | None) -> list[Match]:
    given = {match.component for match in matches}
    for spelling in SPELLINGS[kind] if order is None else []:
        if given <= spelling.keys():
            return [match._replace(component=spelling[match.component]) for match in matches]
    # Numbers identify the components only if all are there: 1 to 4 may be the in-plane ones.
    numbers = {component: component.lstrip("0") or "0" for component in given}
    for spelling in counted([x or "" for x in order.columns] if order else components_of(kind)):
        if (order or kind in ("vec", "r2", "sr2")) and set(numbers.values()) == spelling.keys():
            if kind == "sr2" and order is None:
                raise ValueError(
                    "programs number six components in different orders. Give order=, such as 'abaqus', and "
                    "shear=. MOOSE's _0 to _5 take order='voigt' and shear='mandel'."
                )
            ours = [match._replace(component=spelling[numbers[match.component]]) for match in matches]
            return [match for match in ours if match.component]
    wanted = f"those of {TYPES[kind].__name__}"
    if order:
        wanted = f"{len(order.columns)} numbers from 1 or 0, as order= needs"
    raise AxisError(
        f"the components {' '.join(sorted(given)[:40])} are not {wanted}. Rename the fields to have "
        f"{' '.join(components_of(kind)[:9])}, or gather them on an axis of another name."
    )


def _entries(
    pattern: Pattern,
    axes: Mapping[str, list[Any]],
    matches: Sequence[Match],
    members: Mapping[str, Value],
    fills: Mapping[str, float | None],
    shear_factor: float,
) -> dict[_Site, Value]:
    """The value for each combination of labels on the new axes."""
    found: dict[_Site, dict[str, Value]] = {}
    for name, site, component in matches:
        value = members[name]
        if shear_factor != 1 and (shears := count_shears(component)):
            value = moved(value, value._data / shear_factor**shears)
        found.setdefault(site, {})[component] = value
    entries = {}
    for site in itertools.product(*axes.values()):
        place = ", ".join([f"{axis}={label!r}" for axis, label in zip(axes, site, strict=True)])
        if site not in found:
            raise AxisError(
                f"no field matches {pattern.text!r} with {place}. Add it, or drop the others with that label."
            )
        if pattern.kind is None:
            entries[site] = found[site][""]
            continue
        components: dict[str, Any] = {**fills, **found[site]}
        if absent := [component for component, value in components.items() if value is None]:
            raise AxisError(
                f"{pattern.text!r} lacks {' '.join(absent)}{place and ' at '}{place}. If they are zero, give "
                "missing=0. Beware that the stress zz is not zero in plane strain, nor the strain zz in "
                "plane stress."
            )
        entries[site] = TYPES[pattern.kind].from_components(**components)
    return entries

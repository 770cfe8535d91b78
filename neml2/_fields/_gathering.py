"""`Fields.gather`: many fields as one, by a pattern in their names."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Self

from .._core import moved
from ..axes import AxisError
from ..types import Scalar, Value, verbs
from ..types.verbs import one_of
from ._mapping import FieldMapping, naming
from ._patterns import Match, Pattern, refuse_repeats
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

_Site = tuple[float | str, ...]
_WITH_SHEARS = ("sr2", "ssr4")


class FieldGathering(FieldMapping):
    """Joining fields by their names."""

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
            pattern: a name with braces round what varies. A type, such as `{vec}`, `{sr2}` or `{r2}`, stands
                for its components, as letters or numbers. Any other word names a new sub axis, on which
                numbers become its labels.
            missing: the number for components that no field holds. By default they are an error.
            shear: how the shears of `{sr2}` are scaled in the fields. It may be left out for a plane's
                components `xx` to `xy`, and for a numbered stress, which are taken as the tensor's.
            order: of components that are numbered from 1 or from 0: a name as in `SR2.from_voigt`, or a list
                such as "xx xy xz yy yz zz" or "xx yy xy zz=0". For an `{sr2}` it needs `shear`.
            name: of the new field. By default what is left of the pattern.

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
                    _doubt_shears(name, matches)
                matches = _with_our_components(parsed.kind, matches, stated)
            refuse_repeats(matches)
            axes = {
                axis: self._ordered(axis, [x.site[n] for x in matches]) for n, axis in enumerate(parsed.axes)
            }
            fills = dict.fromkeys(components_of(parsed.kind) if parsed.kind else [], missing)
            fills |= stated.constants if stated else {}
            entries = _entries(parsed, axes, matches, members, fills, SHEAR_FACTORS[shear or "tensor"])
            gathered = self._stacked(entries.__getitem__, axes, ())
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
        """An axis's labels: as other fields have them, or else numbers rising and text as it comes."""
        labels = list(dict.fromkeys(found))
        known = self.coords[axis].tolist() if axis in self.sizes and axis in self.coords else []
        if len(known) == len(labels) and set(known) == set(labels):
            return list(known)
        return labels if isinstance(labels[0], str) else sorted(labels)

    def _stacked(self, entry: Callable[[_Site], Value], axes: Mapping[str, list[Any]], site: _Site) -> Value:
        if len(site) == len(axes):
            return entry(site)
        axis = list(axes)[len(site)]
        parts = [self._stacked(entry, axes, (*site, label)) for label in axes[axis]]
        role: Any = dict(zip(self._layout.dims, self._layout.roles, strict=True)).get(axis, "sub")
        return verbs.concat(parts, {axis: axes[axis]}, role=role)


def _check_options(pattern: Pattern, missing: object, shear: str | None, order: Order | None) -> None:
    one_of(shear, "shear", (None, *SHEAR_FACTORS))
    for option, given, kinds in [
        ("shear", shear, _WITH_SHEARS),
        ("order", order, TYPES),
        ("missing", missing, TYPES),
    ]:
        if given is not None and pattern.kind not in kinds:
            raise ValueError(f"{option}= needs a pattern with a type such as {{sr2}}, not {pattern.text!r}.")
    if order is not None and order.kind != pattern.kind:
        raise ValueError(f"order= lists the components of {{{order.kind}}}, which {pattern.text!r} lacks.")
    if order is not None and order.kind == "sr2" and shear is None:
        raise ValueError(
            "order= needs shear=, since programs scale numbered shears differently: 'engineering' for "
            "Abaqus's strains, 'tensor' for its stresses, and 'mandel' for MOOSE's _0 to _5."
        )


def _check_alike(members: Mapping[str, Value], pattern: Pattern) -> None:
    """Broadcasting would pair every element with every node."""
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


def _doubt_shears(name: str, matches: Sequence[Match]) -> None:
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


def _with_our_components(kind: str, matches: Sequence[Match], order: Order | None) -> list[Match]:
    given = {match.component for match in matches}
    for spelling in SPELLINGS[kind] if order is None else []:
        if given <= spelling.keys():
            return [match._replace(component=spelling[match.component]) for match in matches]
    # A count says which component is which only if it is complete: 1 to 4 may be a plane's.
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
    wanted = (
        f"{len(order.columns)} numbers from 1 or 0, as order= needs"
        if order
        else f"those of {TYPES[kind].__name__}"
    )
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
    """The value at each site of the new axes."""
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
                f"no field matches {pattern.text!r} with {place}. Add it, or drop its neighbours."
            )
        if pattern.kind is None:
            entries[site] = found[site][""]
            continue
        components: dict[str, Any] = {**fills, **found[site]}
        if absent := [component for component, value in components.items() if value is None]:
            raise AxisError(
                f"{pattern.text!r} lacks {' '.join(absent)}{place and ' at '}{place}. If they are zero, give "
                "missing=0; but a plane strain has a stress zz, and a plane stress a strain zz."
            )
        entries[site] = TYPES[pattern.kind].from_components(**components)
    return entries

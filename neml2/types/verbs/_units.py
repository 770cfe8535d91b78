"""The methods that state, drop and convert units."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._compat import is_compiling
from ..._core import (
    Core,
    CoreT,
    conversion,
    converted_numbers,
    entry_point,
    keeping_difference,
    relabelled,
    require_form,
    restated,
    with_unit,
)
from ..._units import UNCHANGED, UnitError, same_unit, unit_attrs, unit_in, without_unit
from ...axes import Attrs, Labels
from ._arguments import any_coordinate, by_name

# The CF conventions' attrs that hold numbers in a variable's unit.
_RANGES = ("actual_range", "valid_range", "valid_min", "valid_max")


class Units(Core):
    """Stating, converting and dropping the unit of a value or of its labels."""

    __slots__ = ()

    @property
    def units(self) -> str | None:
        """The unit as text, or None.

        Examples:
            >>> from neml2.types import Scalar
            >>> (Scalar(2).quantify("kN") / Scalar(4).quantify("mm^2")).units
            'kN/mm^2'
        """
        return unit_attrs(self._unit).get("units")

    @entry_point()
    def to_units(self, units: str | Mapping[str, str] | None = None, /, **of_coordinates: str) -> Self:
        """Convert the numbers, or the labels of some axes, to another unit.

        Args:
            units: the value's new unit. A mapping means the same as `of_coordinates`, and allows names that
                are not identifiers.
            of_coordinates: the new unit for the labels of an axis, or for an auxiliary coordinate.

        Examples:
            >>> from neml2.types import Scalar
            >>> force = Scalar([1, 2], dims="time", coords={"time": ([0, 1800], {"units": "s"})})
            >>> force = force.quantify("kN").to_units("N", time="h")
            >>> force.to_numpy(), force.coords["time"]
            (array([1000., 2000.]), array([0. , 0.5]))
        """
        unit, wanted = _unit_arguments("to_units", units, of_coordinates)
        if unit is None and not wanted:
            raise TypeError("to_units needs a unit, as in x.to_units('MPa') or x.to_units(time='h').")
        result = _with_coordinates(self, wanted, _converted_labels)
        return result if unit is None else _converted(result, unit)

    @entry_point()
    def quantify(self, units: str | Mapping[str, str] | None = None, /, **of_coordinates: str) -> Self:
        """State the unit that the numbers, or the labels of some axes, are in. No number changes.

        `units` is the value's unit, and keywords such as `time="s"` give the units of labels. It raises if
        there is a different unit already: convert with `to_units`, or call `dequantify` first.

        Examples:
            >>> from neml2.types import Scalar
            >>> total = Scalar(1).quantify("MPa") + Scalar(1e6).quantify("Pa")
            >>> total.item(), total.units
            (2.0, 'MPa')
        """
        stated, wanted = _unit_arguments("quantify", units, of_coordinates)
        if not (stated or wanted or self._unit):
            raise UnitError(
                "the value has no unit. State it, as in .quantify('MPa'), or '1' for a pure number."
            )
        result = _with_coordinates(self, wanted, _stated_labels)
        return result if stated is None else with_unit(result, restated(self._unit, stated.strip()))

    @entry_point()
    def dequantify(self) -> Self:
        """Drop the unit. No number changes.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar(2).quantify("mm").dequantify().units is None
            True
        """
        return with_unit(self, None)


def _unit_arguments(
    verb: str, units: str | Mapping[str, str] | None, of_coordinates: dict[str, str]
) -> tuple[str | None, Mapping[str, str]]:
    own = None if isinstance(units, Mapping) else units
    wanted = by_name(units, of_coordinates) if isinstance(units, Mapping) else of_coordinates
    for unit in [*wanted.values(), *[own] * (own is not None)]:
        if not isinstance(unit, str) or not unit.strip():
            raise TypeError(f"{verb} takes a unit as text, such as 'MPa' or '1', not {unit!r}.")
        require_form(unit)
    return own, wanted


def _converted(value: CoreT, unit: str) -> CoreT:
    source = value._unit
    if not source:
        raise UnitError(
            f"the value has no unit to convert to {unit!r} from. State it first, with .quantify(...)."
        )
    data = converted_numbers(value._data, value._layout, conversion(source, unit))
    result = with_unit(value, keeping_difference(source, unit), data)
    if not is_compiling():
        result._stored_attrs = _attrs_after(result._stored_attrs, source, unit)
    return result


def _attrs_after(attrs: Attrs, source: str, unit: str) -> Attrs:
    """The attrs that remain valid after a conversion: not the unit, nor ranges in the old unit."""
    stale = () if conversion(source, unit) == UNCHANGED else _RANGES
    return {key: attr for key, attr in without_unit(attrs).items() if key not in stale}


def _converted_labels(name: str, labels: Labels, unit: str) -> Labels:
    source = unit_in(labels.attrs)
    if source is None or labels.values.dtype.kind not in "iuf":
        raise UnitError(
            f"the labels of {name!r} are not numbers with a unit, so they cannot be converted to {unit!r}. "
            f"State the unit of numbers with quantify, or assign_coords({name}=(labels, {{'units': ...}}))."
        )
    change = conversion(source, unit)
    numbers = labels.values if change == UNCHANGED else _round_if_close(change.of(labels.values))
    attrs = _attrs_after(labels.attrs, source, unit) | unit_attrs(keeping_difference(source, unit))
    converted = Labels(numbers, attrs)
    converted.origin.update(labels.origin)
    return converted.with_auxiliary(labels.auxiliary)


def _round_if_close(labels: NDArray[Any]) -> NDArray[Any]:
    """Remove the rounding error of a conversion, so that 1.1 h matches the label 3960 s exactly."""
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.clip(9 - np.floor(np.log10(abs(labels.astype(float)))), 0, 22)
        rounded = (np.rint(labels * scale) / scale).astype(labels.dtype)
        return np.where(abs(rounded - labels) <= 2 * np.spacing(abs(labels)), rounded, labels)


def _stated_labels(name: str, labels: Labels, unit: str) -> Labels:
    return labels.with_attrs(without_unit(labels.attrs) | unit_attrs(restated(unit_in(labels.attrs), unit)))


def in_same_coordinate_units(parts: Sequence[Any]) -> list[Any]:
    """Convert each coordinate of several values or `Fields` to the first unit that it has."""
    if is_compiling():
        return list(parts)
    units: dict[str, str] = {}
    results = []
    for part in parts:
        auxiliary = {name: x.entries for name, x in part._auxiliary.items()}
        wanted = {}
        for name, labels in {**part._labelled, **auxiliary, **part._scalars}.items():
            if (unit := unit_in(labels.attrs)) and not same_unit(units.setdefault(name, unit), unit):
                wanted[name] = units[name]
        results.append(part.to_units(wanted) if wanted else part)
    return results


def _with_coordinates(
    value: CoreT, units: Mapping[str, str], change: Callable[[str, Labels, str], Labels]
) -> CoreT:
    for name, unit in units.items():
        dim, labels = any_coordinate(value, name)
        axis, new = value._labels[dim], change(name, labels, unit)
        new = new if dim == name else axis.with_auxiliary({**axis.auxiliary, name: new})
        value = relabelled(value, {**value._labels, dim: new})
    return value

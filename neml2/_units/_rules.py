"""From the units of an operation's operands to the unit of its result."""

import functools
import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from .._errors import UnitError
from ._algebra import (
    UNCHANGED,
    Conversion,
    as_difference,
    conversion,
    has_angle,
    has_offset,
    has_time,
    is_difference,
    is_dimensionless,
    is_scaled,
    is_temperature,
    product,
    tidy,
)
from ._spelling import LOST, ONE

# Each operand's unit, or None. A plain number is a float from `notable_numbers`, or 0 if it fits any unit.
Units = tuple[str | float | None, ...]


class UnitRule(NamedTuple):
    """How a result's unit follows from the operands'.

    Attributes:
        kind: for "same" and "power", the operands are converted to one unit. For "dimensionless", they and
            the result are pure numbers.
        exponent: that of a power, or None if the second operand is the exponent.
        offset: how a scale with an offset, such as °C, is treated. It is "kept" by a mean, "cancels" in a
            standard deviation, and is "refused" where the result would depend on it.
        pure: the indices of operands that must be pure numbers, whatever the kind.
        free: the indices of operands that may have any unit, since only their direction matters.
        measures: the indices of operands, such as an axis or a mesh, without whose unit the result has none.
    """

    kind: Literal["same", "product", "quotient", "power", "dimensionless"]
    exponent: float | None = None
    offset: Literal["refused", "kept", "cancels", "add", "subtract"] = "refused"
    pure: tuple[int, ...] = ()
    free: tuple[int, ...] = ()
    measures: tuple[int, ...] = ()

    @property
    def takes_exponent(self) -> bool:
        return self.kind == "power" and self.exponent is None


# The factors that people use to convert units by hand, each with a test for the units that it applies to.
_BY_HAND: dict[float, Callable[[str], bool]] = {
    1000.0: lambda unit: True,
    100.0: lambda unit: is_dimensionless(unit) and not has_angle(unit),
    60.0: has_time,
    3600.0: has_time,
    180.0: has_angle,  # as in x * 180 / pi
    360.0: has_angle,
    180 / math.pi: has_angle,
}
_ZEROS_OF_SCALES = (273.15, 459.67)


@functools.cache
def notable_numbers() -> tuple[tuple[float, float, float], ...]:
    """Ranges (low, high, stand-in) that sort plain numbers by what they mean for units.

    For example, any number near a power of 1000 counts as 1000, and an ordinary number counts as 1.
    """
    near = [
        *[(1000.0**power, 1e-6, 1000.0) for power in range(-7, 8) if power],
        *[(x**power, 1e-6 if x.is_integer() else 1e-3, x) for x in _BY_HAND for power in (1, -1)],
        *[(x, 1e-3, x) for x in _ZEROS_OF_SCALES],
    ]
    return (*[(x * (1 - margin), x * (1 + margin), result) for x, margin, result in near], (0.0, 1e308, 1.0))


# The unit to convert each operand to, or None to leave it; the result's unit; and the conversion of the
# result's numbers, which is needed when symbols of different scale cancel, as in h/s.
UnitPlan = tuple[tuple[str | None, ...], str | None, Conversion]


@functools.lru_cache(maxsize=4096)
def plan_units(fields: tuple[Any, ...], units: Units, exponent: float | None) -> UnitPlan:
    """Apply the `UnitRule` with these fields to the units. `exponent` is a power's plain exponent, if any."""
    rule = UnitRule(*fields)
    places, was_lost = range(len(units)), LOST in units
    units = tuple([None if unit == LOST else unit for unit in units])
    if rule.takes_exponent and not (was_lost and units[0] is None):
        rule = _with_exponent(rule, units[0], exponent)
    if rule.kind == "dimensionless":
        rule = rule._replace(pure=tuple([place for place in places if place not in rule.free]))
    own = {place: units[place] for place in places if place not in rule.pure + rule.free}
    factors = [unit for unit in own.values() if isinstance(unit, str)]
    if rule.offset == "refused":
        _refuse_offsets(factors)
    targets = dict.fromkeys(rule.pure, ONE)
    if rule.kind in ("same", "power") and factors:
        result, common = _in_one_unit(rule, list(own.values()))
        targets |= dict(zip(own, common, strict=True))
        result = result if rule.kind == "same" else product([(result, rule.exponent or 0)])
    else:
        powers = [
            (as_difference(x) if rule.offset == "cancels" else x, -1 if at and rule.kind == "quotient" else 1)
            for at, x in own.items()
            if isinstance(x, str)
        ]
        result = product(powers)
    final = result if result in factors else tidy(result)
    changes = tuple([_target(units[place], targets.get(place)) for place in places])
    is_pure = not own or rule.exponent == 0
    is_by_hand = _converts_by_hand(rule, factors, list(own.values()))
    if is_by_hand or any([units[place] is None for place in rule.measures]):
        return changes, LOST if was_lost or final != ONE else None, UNCHANGED
    if was_lost and not (factors and rule.kind == "same"):
        return changes, None if is_pure else LOST, UNCHANGED
    if own and not factors:
        return changes, None, UNCHANGED
    return changes, final, conversion(result, final)


def _converts_by_hand(rule: UnitRule, stated: list[str], units: list[str | float | None]) -> bool:
    """Whether a number among the operands may be meant to change the unit, as in `stress * 1e-6`."""
    for number in [unit for unit in units if isinstance(unit, float) and stated]:
        if rule.kind in ("product", "quotient") and number in _BY_HAND:
            return _BY_HAND[number](stated[0])
        if rule.offset in ("add", "subtract") and number in _ZEROS_OF_SCALES:
            return is_temperature(stated[0])
    return False


def _target(unit: str | float | None, wanted: str | None) -> str | None:
    if unit == wanted or wanted is None or isinstance(unit, float):
        return None
    return None if unit is None and is_dimensionless(wanted) and not is_scaled(wanted) else wanted


def _with_exponent(rule: UnitRule, base: str | float | None, exponent: float | None) -> UnitRule:
    if not isinstance(base, str) or is_dimensionless(base):
        return UnitRule("dimensionless")
    if exponent is None or not math.isfinite(exponent):
        raise UnitError(
            f"the unit of a power of {base!r} is known only if the exponent is a plain real number. "
            "Divide the base by a reference value first."
        )
    return rule._replace(exponent=exponent, pure=(1,))


def _refuse_offsets(units: list[str]) -> None:
    for unit in filter(has_offset, units):
        raise UnitError(
            f"the result would depend on where the zero of {unit!r} lies. Convert with .to_units('K') first."
        )


def _in_one_unit(rule: UnitRule, units: list[str | float | None]) -> tuple[str, list[str]]:
    """The unit of a sum or the like, and the unit to convert each operand to. The first stated unit wins."""
    stated = [unit for unit in units if isinstance(unit, str)]
    common = stated[0]
    if any([isinstance(unit, float) and unit for unit in units]) and is_scaled(common):
        raise UnitError(
            f"a plain number beside {common!r} may be in that unit or a pure number. Say which, as in "
            f"Scalar(2).quantify({common!r}), or convert the value first with .to_units('1')."
        )
    if len(stated) == 2 and rule.offset in ("add", "subtract"):
        return _of_two_terms(rule.offset, *stated)
    if any(map(is_difference, stated)) and not has_offset(common):
        common = as_difference(common)  # a temperature in K beside a difference never converts to °C
    # A plain number subtracted from a temperature in °C is a difference, so the result stays in °C.
    cancels = rule.offset == "cancels" or (
        rule.offset == "subtract" and not (has_offset(common) and units[0] == common)
    )
    return as_difference(common) if cancels else common, [common] * len(units)


def _of_two_terms(operation: str, first: str, second: str) -> tuple[str, list[str]]:
    """`_in_one_unit` for a + b and a - b. Two temperatures in °C can be subtracted, but not added."""
    step = as_difference(first)
    if operation == "add" and is_difference(first) and is_temperature(second):
        return second, [as_difference(second), second]
    if operation == "add" and has_offset(second):
        _refuse_offsets([first])
    if operation == "add" or is_difference(second):
        return first, [first, step if has_offset(first) or is_difference(second) else first]
    if has_offset(first) and not has_offset(second):
        conversion(second, step)  # raises for a wrong dimension, which is the more basic mistake
        raise UnitError(
            f"the {second!r} that is subtracted from {first!r} may be a temperature or a step. For a "
            f"temperature, convert the first operand with .to_units('K'). For a step, convert the second "
            f"with .to_units({step!r})."
        )
    return step, [first, first]

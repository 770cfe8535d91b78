"""The units of tangents, and of systems of blocks."""

from collections.abc import Sequence

from .._core import CHOSEN, Core, CoreT, as_difference, convert_operands, unit_product, with_unit
from .._units import LOST, ONE


def as_increment(value: CoreT) -> CoreT:
    """The value with the unit of a difference, so that °C converts without its offset."""
    return value if value._unit is None else with_unit(value, as_difference(value._unit))


def at_one_rate(primals: Sequence[Core], tangents: Sequence[CoreT]) -> tuple[list[CoreT], str | None]:
    """Convert each tangent to its primal's unit times a common rate, such as 1/s. Also returns that rate."""
    values: list[Core] = [*primals, *tangents]
    if not any([value._unit for value in values]):
        return list(tangents), None
    units = _units([as_increment(value) for value in values])
    # A tangent without a unit may be zero, which says nothing of the rate.
    first = next((number for number, tangent in enumerate(tangents) if tangent._unit), 0)
    rate = unit_product(((units[len(primals) + first], 1), (units[first], -1)))
    pairs = zip(tangents, units, strict=False)
    return [_in_product(as_increment(tangent), unit, rate, 1) for tangent, unit in pairs], rate


def at_rate(result: CoreT, rate: str | None) -> CoreT:
    """Give a result the unit of its tangent, which is its own unit times `rate`."""
    if rate is None:
        return as_increment(result)
    unit = as_increment(result)._unit
    return result if unit == LOST else with_unit(result, unit_product(((unit or ONE, 1), (rate, 1))))


def in_consistent_units(blocks: Sequence[Sequence[CoreT]], residuals: Sequence[CoreT]) -> list[list[CoreT]]:
    """Convert each block of a system to the unit of its equation divided by that of its unknown.

    The first equation decides the units of the unknowns.
    """
    if len(blocks) == 1 or not any([value._unit for row in (*blocks, residuals) for value in row]):
        return [list(row) for row in blocks]
    units = _units(residuals)
    unknowns = [unit_product(((units[0], 1), (unit, -1))) for unit in _units(blocks[0])]
    return [
        [_in_product(block, equation, unknown, -1) for block, unknown in zip(row, unknowns, strict=True)]
        for row, equation in zip(blocks, units, strict=True)
    ]


def _units(values: Sequence[Core]) -> list[str]:
    return [value._unit or ONE for value in values]


def _in_product(value: CoreT, unit: str, other: str, power: int) -> CoreT:
    """Convert a value to `unit` times `other` to a power."""
    target = with_unit(value, unit_product(((unit, 1), (other, power))))
    return convert_operands(CHOSEN, [target, value])[1]

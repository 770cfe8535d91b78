"""The units of tangents, and of systems of blocks."""

from collections.abc import Sequence

from .._core import CHOSEN, Core, CoreT, as_difference, convert_operands, unit_product, with_unit
from .._units import LOST, ONE


def as_increment(value: CoreT) -> CoreT:
    """The value as a change of itself, from which the offset of °C cancels."""
    return value if value._unit is None else with_unit(value, as_difference(value._unit))


def at_one_rate(primals: Sequence[Core], tangents: Sequence[CoreT]) -> tuple[list[CoreT], str | None]:
    """Tangents that are each in its primal's unit times one rate, such as 1/s; and that rate, if any."""
    values: list[Core] = [*primals, *tangents]
    if not any([value._unit for value in values]):
        return list(tangents), None
    units = _units([as_increment(value) for value in values])
    # A tangent without a unit may be zero, which says nothing of the rate.
    first = next((number for number, tangent in enumerate(tangents) if tangent._unit), 0)
    rate = unit_product(((units[len(primals) + first], 1), (units[first], -1)))
    return [_in(as_increment(x), unit, rate, 1) for x, unit in zip(tangents, units, strict=False)], rate


def at_rate(result: CoreT, rate: str | None) -> CoreT:
    """The tangent of a result, which has that result's unit so far."""
    if rate is None:
        return as_increment(result)
    unit = as_increment(result)._unit
    return result if unit == LOST else with_unit(result, unit_product(((unit or ONE, 1), (rate, 1))))


def in_consistent_units(blocks: Sequence[Sequence[CoreT]], residuals: Sequence[CoreT]) -> list[list[CoreT]]:
    """The blocks of a system, each in the unit of its equation over that of its unknown.

    The first equation decides the units of the unknowns.
    """
    if len(blocks) == 1 or not any([value._unit for row in (*blocks, residuals) for value in row]):
        return [list(row) for row in blocks]
    units = _units([*residuals, *[block for row in blocks for block in row]])
    unknowns = [
        unit_product(((units[0], 1), (unit, -1))) for unit in units[len(residuals) :][: len(blocks[0])]
    ]
    return [
        [_in(block, equation, unknown, -1) for block, unknown in zip(row, unknowns, strict=True)]
        for row, equation in zip(blocks, units, strict=False)
    ]


def _units(values: Sequence[Core]) -> list[str]:
    return [value._unit or ONE for value in values]


def _in(value: CoreT, unit: str, other: str, power: int) -> CoreT:
    """The value in one unit times a power of another."""
    target = with_unit(value, unit_product(((unit, 1), (other, power))))
    converted: CoreT = convert_operands(CHOSEN, [target, value])[1]
    return converted

"""Comparing, converting and multiplying units.

A value stores its unit as text, since `torch.compile`, pickles and files all need a plain constant. The text
of a computed unit parses back to exactly that unit.
"""

import functools
import math
import re
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from .._errors import UnitError
from ._meaning import is_readable, meaning, name_of, registry
from ._spelling import ONE, Unit, collected, parse, spell

_DIFFERENCES = {symbol: f"delta_{symbol}" for symbol in ("degC", "degF", "K", "mK", "degR")}
_FRACTION = re.compile(r"%|permille|ppm|.?ε|\w*strains?")
_ANGLE = re.compile(r"deg(rees?)?|.?rad(ians?)?")


class Conversion(NamedTuple):
    """x becomes `x * times / over + plus`. Dividing by 3600 is exact where multiplying by 1/3600 is not."""

    times: float = 1.0
    over: float = 1.0
    plus: float = 0.0

    def of(self, numbers: Any) -> Any:
        numbers = numbers if self.times == 1 else numbers * self.times
        numbers = numbers if self.over == 1 else numbers / self.over
        return numbers + self.plus if self.plus else numbers


UNCHANGED = Conversion()


def unit_as_shown(text: str) -> str:
    """A unit as users see it: `delta_K` is shown as `K`, although it does not convert to °C."""
    return re.sub(r"\bdelta_(?=m?K\b|degR\b)", "", text) if "delta_" in text else text


@functools.lru_cache(maxsize=4096)
def conversion(source: str, target: str) -> Conversion:
    """How to convert numbers between two units. A unit that cannot be read converts only to itself."""
    if parse(unit_as_shown(source)) == parse(unit_as_shown(target)):
        return UNCHANGED
    old, new = meaning(source), meaning(target)
    problem = None
    if old.dimension != new.dimension:
        problem = "their dimensions differ. Check the formula, or drop the units with .dequantify()"
    elif (old.offset and is_difference(target)) or (new.offset and is_difference(source)):
        problem = "one is a temperature and the other a difference. Use 'K' or 'delta_degC' for a difference"
    elif _mixes_cycles_and_angles(source, target):
        problem = "a cycle may count as 1 or as 2π. Convert 'Hz' to '1/s', and 'rpm' to 'rad/s'"
    if problem:
        raise UnitError(f"{source!r} cannot be converted to {target!r}, since {problem}.")
    ratio, plus = old.scale / new.scale, float((old.offset - new.offset) / new.scale)
    if not 1e-300 < ratio < 1e300:
        raise UnitError(f"{source!r} and {target!r} are too far apart in size. Check their exponents.")
    if math.isclose(ratio, 1, rel_tol=1e-14):
        return Conversion(plus=plus)
    if isinstance(ratio, Fraction) and ratio.numerator == 1:
        return Conversion(over=float(ratio.denominator), plus=plus)
    return Conversion(times=float(ratio), plus=plus)


def _mixes_cycles_and_angles(*units: str) -> bool:
    """Whether a unit counts cycles, as Hz and rpm do, and only one of the two has an angle in it."""
    names = [[str(name_of(symbol)) for symbol, _ in parse(unit).symbols] for unit in units]
    if not any([re.search("hertz|revolutions_per", name) for own in names for name in own]):
        return False
    source, target = [any(["radian" in str(registry().get_root_units(x)[1]) for x in own]) for own in names]
    return source != target


def same_unit(a: object, b: object) -> bool:
    """Whether two `units` attrs mean the same unit, as "MPa" and "N/mm^2" do."""
    if not (isinstance(a, str) and isinstance(b, str)):
        return str(a) == str(b)
    try:
        return a == b or conversion(a, b) == UNCHANGED
    except UnitError:
        return False


def same_dimension(a: str, b: str) -> bool:
    if a == b or b == ONE:
        return a == b or is_dimensionless(a)
    return is_readable(a) and is_readable(b) and meaning(a).dimension == meaning(b).dimension


def is_dimensionless(text: str) -> bool:
    """Whether a unit is a pure number, a fraction such as % or µm/m, or an angle."""
    symbols = parse(text).symbols
    powers = [power for x, power in symbols if not (_FRACTION.fullmatch(x) or _ANGLE.fullmatch(x))]
    return not powers or (
        sum(powers) == 0
        and not re.fullmatch(r"[µμumck]?m/(s|min|h)", text)
        and is_readable(text)
        and not meaning(text).dimension
    )


def is_scaled(text: str) -> bool:
    """Whether a unit is dimensionless but not equal to 1, as %, µε and degrees are."""
    return is_dimensionless(text) and not same_unit(text, ONE)


def has_angle(text: str) -> bool:
    return any([_ANGLE.fullmatch(symbol) for symbol, _ in parse(text).symbols])


def has_time(text: str) -> bool:
    """Whether one of a unit's symbols is a time, as in h and mm/s."""
    symbols = [symbol for symbol, _ in parse(text).symbols if is_readable(symbol)]
    return any([[base for base, _ in meaning(symbol).dimension] == ["[time]"] for symbol in symbols])


def _sole_symbol(text: str) -> str:
    factor, symbols = parse(text)
    return symbols[0][0] if factor == 1 and len(symbols) == 1 and symbols[0][1] == 1 else ""


def is_temperature(text: str) -> bool:
    return _sole_symbol(text) in _DIFFERENCES


def has_offset(text: str) -> bool:
    return _sole_symbol(text) in ("degC", "degF")


def is_difference(text: str) -> bool:
    return _sole_symbol(text).startswith("delta_")


def as_difference(text: str) -> str:
    """The unit of a difference of two numbers in this unit."""
    return _DIFFERENCES.get(_sole_symbol(text), text)


def product(factors: Sequence[tuple[str, float]]) -> str:
    """The product of some units, each to a power. Within a product, °C and °F become differences."""
    factors = [(text, power) for text, power in factors if power and text != ONE]
    if len(factors) == 1 and factors[0][1] == 1:
        return factors[0][0]
    units = [(parse(text), _as_fraction(power)) for text, power in factors]
    if any([unit.factor != 1 and abs(power) > 10 for unit, power in units]):
        raise UnitError("the power is too high for a unit with a factor, such as '1e-6/K'. Convert it first.")
    factor = Fraction(math.prod([unit.factor**power for unit, power in units]))
    renamed = {"degC": "delta_degC", "degF": "delta_degF"}
    powers = [(renamed.get(x, x), own * power) for unit, power in units for x, own in unit.symbols]
    return spell(Unit(factor, collected(powers)))


def _as_fraction(power: float) -> Fraction:
    """The simple fraction that a float such as 1/3 stands for, or else its decimal digits as a fraction."""
    simple = Fraction(power).limit_denominator(1000)
    return simple if math.isclose(simple, power, rel_tol=1e-14) else Fraction(repr(power))


def tidy(text: str) -> str:
    """Simplify a unit to one symbol for each dimension: MPa h/s becomes MPa, and so does MPa %."""
    factor, symbols = parse(text)
    if len(symbols) < 2 or not is_readable(text):
        return text
    dimensions = [meaning(symbol).dimension for symbol, _ in symbols]
    first = [symbols[dimensions.index(own) if own else at][0] for at, own in enumerate(dimensions)]
    merged = collected(zip(first, [power for _, power in symbols], strict=True))
    if not meaning(text).dimension:
        merged = tuple([(symbol, power) for symbol, power in merged if not meaning(symbol).dimension])
    elif any([power > 0 and meaning(symbol).dimension for symbol, power in merged]):
        merged = tuple([(symbol, power) for symbol, power in merged if not _FRACTION.fullmatch(symbol)])
    return text if merged == symbols else spell(Unit(factor, merged))

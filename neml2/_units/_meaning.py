"""The dimension and scale of a unit, from pint, which is imported on first use."""

import functools
import math
import re
from fractions import Fraction
from typing import Any, NamedTuple

from ._spelling import USUAL_ADVICE, Powers, collected, parse_or_advise, unreadable


class Meaning(NamedTuple):
    """A number x in this unit is `x * scale + offset` in pint's root units. Fractions keep that exact."""

    dimension: Powers
    scale: Fraction | float
    offset: Fraction


# pint has a meaning for most pairs of letters: to it `ppt` is a picopint, and `ton` a short ton. So a symbol
# is accepted only if it stands for one of these units, or is one of pint's names written out in full.
_WITH_PREFIX = """
    meter second gram kelvin ampere mole candela pascal newton joule watt hertz volt ohm radian electron_volt
    liter bar tesla weber poise stokes calorie dyne erg strain watt_hour metric_ton force_gram force_pound
    pound_force_per_square_inch
""".split()  # noqa: SIM905
_WITHOUT_PREFIX = """
    minute hour day week year percent permille ppm degree inch foot yard pound ounce kip kip_per_square_inch
    angstrom micron standard_atmosphere torr revolutions_per_minute revolutions_per_second steradian
    british_thermal_unit horsepower force_kilogram force_metric_ton cubic_centimeter mile_per_hour
    degree_Celsius degree_Fahrenheit degree_Rankine delta_degree_Celsius delta_degree_Fahrenheit
""".split()  # noqa: SIM905
_ADVICE = {
    "C|c": "'degC' or 'coulomb'",
    "F": "'degF' or 'farad'",
    "R": "'degR'",
    "S|H|MM|Min": "it in small letters, as in 's', 'h', 'mm' and 'min'",
    ".?Nm": "'N m', with a space",
    ".?Pas": "'Pa s', with a space",
    ".?pa": "'Pa' with a capital",
    "mils?": "'thou' for a thousandth of an inch",
    "cycles?": "'1' for a count, or 'turn' for an angle",
    "tons?": "'tonne' or 'short_ton'",
    "gr|grains?": "'g' for grams, or '1' for a count",
    "at|wt|pct|ppt": "'%', 'permille' or 'ppm'",
    "dB.?|(deci)?bel|decibel.+|neper|octave|decade": "'1', since levels are not converted",
}


@functools.cache
def registry() -> Any:
    import pint

    return pint.UnitRegistry(non_int_type=Fraction)


def meaning(text: str) -> Meaning:
    """Raises if the unit cannot be read. °C and °F have an offset only when they are the whole unit."""
    found = _meaning(text)
    if isinstance(found, str):
        raise unreadable(text, found)
    return found


def is_readable(text: object) -> bool:
    return isinstance(text, str) and not isinstance(_meaning(text), str)


@functools.lru_cache(maxsize=4096)
def _meaning(text: str) -> Meaning | str:
    """The unit's meaning, or else advice on how to write it."""
    if isinstance(unit := parse_or_advise(text), str):
        return unit
    factor, symbols = unit
    dimension, scales, zero = [], [], Fraction(0)
    for symbol, power in symbols:
        if (name := name_of(symbol)) is None:
            return next((x for pattern, x in _ADVICE.items() if re.fullmatch(pattern, symbol)), USUAL_ADVICE)
        zero, one = [registry().Quantity(Fraction(x), name).to_root_units().magnitude for x in (0, 1)]
        dimension += [(base, power * own) for base, own in registry().get_dimensionality(name).items()]
        scales.append((one - zero) ** power)
    stands_alone = [power for _, power in symbols] == [1] and factor == 1
    return Meaning(tuple(sorted(collected(dimension))), math.prod(scales, start=factor), zero * stands_alone)


@functools.lru_cache(maxsize=1024)
def name_of(symbol: str) -> str | None:
    """pint's full name for a symbol. None if pint has none, or if the symbol is ambiguous."""
    symbol = {"%": "percent", "tonne": "t"}.get(symbol) or re.sub("^delta_(?=m?K$|degR$)", "", symbol)
    if re.fullmatch("|".join(_ADVICE), symbol):
        return None
    for prefix, stem, _ in registry().parse_unit_name(symbol)[:1]:
        is_written_out = symbol.removesuffix("s").replace("revolution", "turn") == prefix + stem
        if stem in _WITH_PREFIX or (stem in _WITHOUT_PREFIX and not prefix) or is_written_out:
            return str(registry().get_name(symbol))
    return None

"""Units in the spelling of UDUNITS, which the CF conventions ask of files."""

import functools
import re
from fractions import Fraction

from ._algebra import has_offset
from ._meaning import is_readable, name_of, registry
from ._spelling import parse, spell

# By pint's names. Those in the first table take a prefix.
_METRIC = {
    "meter": "m",
    "second": "s",
    "gram": "g",
    "kelvin": "K",
    "ampere": "A",
    "mole": "mol",
    "pascal": "Pa",
    "newton": "N",
    "joule": "J",
    "watt": "W",
    "hertz": "Hz",
    "volt": "V",
    "radian": "rad",
    "electron_volt": "eV",
    "liter": "L",
    "bar": "bar",
    "coulomb": "coulomb",
    "candela": "cd",
}
_PREFIXES = {
    "": "",
    "pico": "p",
    "nano": "n",
    "micro": "u",
    "milli": "m",
    "centi": "c",
    "kilo": "k",
    "mega": "M",
    "giga": "G",
    "tera": "T",
}
_OTHERS = {
    "minute": "min",
    "hour": "h",
    "day": "day",
    "percent": "%",
    "ppm": "ppm",
    "degree": "degree",
    "inch": "inch",
    "foot": "ft",
    "force_pound": "lbf",
    "kip": "kip",
    "metric_ton": "t",
    "pound_force_per_square_inch": "psi",
    "kip_per_square_inch": "ksi",
    "angstrom": "angstrom",
    "degree_Celsius": "degC",
    "degree_Fahrenheit": "degF",
    "degree_Rankine": "degR",
    "delta_degree_Celsius": "K",
    "delta_degree_Fahrenheit": "degR",
}


_SURE = {*_OTHERS.values(), *[letter + stem for letter in _PREFIXES.values() for stem in _METRIC.values()]}


@functools.lru_cache(maxsize=1024)
def udunits(text: str) -> str:
    """The text itself if UDUNITS reads it as we do, or if we cannot read it. Otherwise such as "um K-1".

    What UDUNITS has no sure symbol for becomes a number times base units.
    """
    if re.fullmatch("[µμ][a-z]|°[CF]", text):  # too common to load pint for
        text = spell(parse(text)).replace("µ", "u").replace("μ", "u")
    word = r"([A-Za-z]+(\^-?\d+)?|%)"
    is_plain = re.fullmatch(rf"(1|{word}( {word})*)(/{word}|/\({word}( {word})+\))?", text)
    words = re.findall("[A-Za-z]+", text)
    is_step = len(words) + text.count("/") > 1 and any([x.startswith("deg") for x in words])
    if (is_plain and set(words) <= _SURE and not is_step) or not is_readable(text):
        return text
    scale, words = float(parse(text).factor), []
    for symbol, power in parse(text).symbols:
        name = str(name_of(symbol))
        if name.startswith("degree_") and not has_offset(text):
            name = f"delta_{name}".replace("delta_degree_Rankine", "degree_Rankine")
        if known := _symbol(name):
            words.append(_raised(known, power))
            continue
        factor, bases = registry().get_base_units(name)
        scale *= float(factor) ** float(power)
        words += [_raised(_symbol(x) or x, power * own) for x, own in bases._units.items() if x != "count"]
    return " ".join([repr(scale)] * (scale != 1) + words) or "1"


def _symbol(name: str) -> str | None:
    for prefix, letter in _PREFIXES.items():
        if name.startswith(prefix) and (stem := _METRIC.get(name.removeprefix(prefix))):
            return letter + stem
    return _OTHERS.get(name)


def _raised(symbol: str, power: Fraction) -> str:
    if power.denominator != 1:  # UDUNITS has no such powers, and refuses this rather than misread it
        return f"{symbol}^({power})"
    return symbol if power == 1 else f"{'percent' if symbol == '%' else symbol}{power}"

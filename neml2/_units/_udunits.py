"""Units in the spelling of UDUNITS, which the CF conventions ask of files."""

import functools
import re
from fractions import Fraction

from ._algebra import has_offset
from ._meaning import is_readable, name_of, registry
from ._spelling import parse, spell

# The symbols that UDUNITS reads as we do. The metric ones take a prefix.
_PREFIXES = ("", "p", "n", "u", "m", "c", "k", "M", "G", "T")
_METRIC = "m s g K A mol Pa N J W Hz V rad eV L bar coulomb cd".split()  # noqa: SIM905
_OTHERS = "min h day % ppm degree inch ft lbf kip t psi ksi angstrom degC degF degR".split()  # noqa: SIM905
_SURE = {*_OTHERS, *[prefix + stem for prefix in _PREFIXES for stem in _METRIC]}


@functools.cache
def _symbols() -> dict[str, str]:
    """Those symbols by pint's names. Each stem is written out first, since to pint `mcd` is a microday."""
    name = registry().get_name
    metric = {name(prefix + name(stem)): prefix + stem for prefix in _PREFIXES for stem in _METRIC}
    differences = {"delta_degree_Celsius": "K", "delta_degree_Fahrenheit": "degR"}
    return metric | {name(symbol): symbol for symbol in _OTHERS} | differences


@functools.lru_cache(maxsize=1024)
def udunits(text: str) -> str:
    """The unit in UDUNITS' spelling, such as "um K-1".

    The text is unchanged if UDUNITS already reads it as we do, or if we cannot read it. A symbol that UDUNITS
    lacks becomes a number times base units.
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
        if known := _symbols().get(name):
            words.append(_raised(known, power))
            continue
        factor, bases = registry().get_base_units(name)
        scale *= float(factor) ** float(power)
        words += [_raised(_symbols().get(x, x), power * n) for x, n in bases._units.items() if x != "count"]
    return " ".join([repr(scale)] * (scale != 1) + words) or "1"


def _raised(symbol: str, power: Fraction) -> str:
    if power.denominator != 1:  # UDUNITS has no such powers, and refuses this rather than misread it
        return f"{symbol}^({power})"
    return symbol if power == 1 else f"{'percent' if symbol == '%' else symbol}{power}"

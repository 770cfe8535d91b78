"""Parsing and writing the text of a unit. This needs no pint, since it ignores what the symbols mean."""

import functools
import re
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from .._errors import UnitError

ONE = "1"
# The unit after a conversion by hand, as in `stress * 1e-6`. It shows as no unit, and so do its products.
LOST = ""
USUAL_ADVICE = "it as in 'MPa', 'N/mm^2', '1/s', '%' or 'degC', or '1' for a pure number"

Powers = tuple[tuple[str, Fraction], ...]


class Unit(NamedTuple):
    """A factor times powers of symbols, as in 1e-6/K. Text that does not parse is one symbol, in braces."""

    factor: Fraction
    symbols: Powers  # in the order written


_SUPERSCRIPTS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_REWRITES = [
    (r"^(-|–|—|dimensionless)$", "1"),
    (r"(°|º|˚|\bdeg(?:rees?)?)[ _]?([CFR])\b", r"deg\2"),
    (r"(°|º|˚|\bdeg(?:rees?)?)[ _]?K\b|\b[Kk]elvins?\b", "K"),
    (r"℃|\b(degrees?[ _])?[Cc]elsius", "degC"),
    (r"℉|\b(degrees?[ _])?[Ff]ahrenheit", "degF"),
    (r"[°º˚]", "degree"),
    (r"‰", " permille"),
    (r"\bpercent\b", "%"),
    (r"−", "-"),
    (r" per ", "/"),
    (r"(?<=[a-zA-Z])-(?=[a-zA-Z])", " "),  # ft-lbf
    (r"(?<=[^\W\d]|\d)\.(?=[^\W\d])|[⋅·]", "*"),  # Pa.s
    (r"\*\*", "^"),
    (r"√(\w+)", r" \1^0.5"),
    (r"^/", "1/"),
    (r"(?<=[a-zA-Z])(?<!\de)(-?\d+(?:\.\d+)?)\b", r"^\1"),  # mm2 and s-1
]
_AMBIGUOUS = {
    r"/ *[^\s()*/\d][^\s()*/]*( *[* ] *[^\s/^]|\d[a-zA-Z])|/ *mK\b": (
        "the denominator in brackets, as in 'W/(m K)'"
    ),
    r"(?i)^n/?a$": "'1' for a pure number",
    r"\^[^a-zA-Z{]*\d[ )]*[\^e][-+\d]|\^[ (-]*\d{3,}(?![\d/])|\de[+-]?\d{3}": (
        "one small exponent for each symbol"
    ),
}
_DECIMAL = r"\d+(?:\.\d*)?"
_TOKEN = re.compile(
    rf" *(?P<operator>[*/])? *(?:(?P<opens>\()|(?:(?P<closes>\))|(?P<number>{_DECIMAL}(?:e[+-]?\d+)?)"
    r"|(?P<symbol>%|\{[^{}]*\}|[^\W\d]\w*))"
    rf"(?: *\^ *(?P<power>-?{_DECIMAL}|\(-?{_DECIMAL}\)|\(-?\d+/[1-9]\d*\)))?)"
)


def parse(text: str) -> Unit:
    found = parse_or_advise(text)
    if isinstance(found, Unit):
        return found
    symbol = "{" + text.strip().replace("{", "(").replace("}", ")") + "}"
    return Unit(Fraction(1), ((symbol, Fraction(1)),))


def require_form(text: str) -> None:
    """Raise for text that has an exponent but does not parse. Other text may be a unit of the user's own."""
    if isinstance(advice := parse_or_advise(text), str) and re.search(r"\^|\*\*|[⁰¹²³⁴-⁹]", text):
        raise unreadable(text, advice)


def unreadable(text: str, advice: str) -> UnitError:
    return UnitError(f"the unit {text!r} cannot be read with certainty. Write {advice}.")


@functools.lru_cache(maxsize=4096)
def parse_or_advise(text: str) -> Unit | str:
    """The parsed unit, or else advice on how to write it."""
    if len(text) > 200:
        return USUAL_ADVICE
    quoted = re.findall(r"\{[^{}]*\}", text)
    spelt = re.sub(r"\{[^{}]*\}", "{}", text.strip())
    spelt = re.sub("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+", lambda power: "^" + power[0].translate(_SUPERSCRIPTS), spelt)
    for pattern, replacement in _REWRITES:
        spelt = re.sub(pattern, replacement, spelt).strip()
    for pattern, advice in _AMBIGUOUS.items():
        if re.search(pattern, spelt):
            return advice
    groups: list[list[tuple[str, Fraction]]] = [[]]  # one for each open bracket, and the whole
    signs: list[int] = []
    factor, at = Fraction(1), 0
    while at < len(spelt):
        token = _TOKEN.match(spelt, at)
        if token is None or (token["closes"] and (token["operator"] or not signs)):
            return USUAL_ADVICE
        sign, power = -1 if token["operator"] == "/" else 1, Fraction((token["power"] or "1").strip("()"))
        if token["opens"]:
            groups.append([])
            signs.append(sign)
        elif token["closes"]:
            power *= signs.pop()
            inner = groups.pop()
            groups[-1] += [(symbol, own * power) for symbol, own in inner]
        elif token["symbol"]:
            groups[-1].append((quoted.pop(0) if token["symbol"] == "{}" else token["symbol"], sign * power))
        elif at == 0 and not token["operator"] and Fraction(token["number"]) and power.denominator == 1:
            factor = Fraction(token["number"]) ** int(power)
        elif token["number"] != "1":
            return "a factor first, as in '1e-6/K', and a fractional power in brackets"
        at = token.end()
    unit = Unit(factor, collected(groups[0]))
    if signs or not spelt or not 1e-100 < factor < 1e100 or any([abs(x) >= 100 for _, x in unit.symbols]):
        return USUAL_ADVICE
    return unit


def collected(powers: Iterable[tuple[str, Fraction]]) -> Powers:
    """Add up the powers of each symbol, and drop the symbols that cancel."""
    totals: dict[str, Fraction] = {}
    for symbol, power in powers:
        totals[symbol] = totals.get(symbol, Fraction(0)) + power
    return tuple([(symbol, power) for symbol, power in totals.items() if power])


def spell(unit: Unit) -> str:
    """Text that parses back to this unit. It has `*` for spaces where needed, since `deg K` parses as K."""
    above = [_raised(symbol, power) for symbol, power in unit.symbols if power > 0]
    above = [repr(float(unit.factor))] * (unit.factor != 1) + above or [ONE]
    below = [_raised(symbol, -power) for symbol, power in unit.symbols if power < 0]
    if len(above) == 1 and not below:
        return above[0][1:-1] if above[0].endswith("}") else above[0]
    denominator = f"({' '.join(below)})" if len(below) > 1 else "".join(below)
    text = " ".join(above) + (f"/{denominator}" if below else "")
    if set(parse(text).symbols) == set(unit.symbols):
        return text
    return "*".join(above) + (f"/({'*'.join(below)})" if below else "")


def _raised(symbol: str, power: Fraction) -> str:
    if power == 1:
        return symbol
    decimal = repr(float(power)).removesuffix(".0")
    is_exact = Fraction(decimal) == power and "e" not in decimal
    return f"{symbol}^{decimal}" if is_exact else f"{symbol}^({power})"

"""How programs spell the components of each type in the names of their fields."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..axes import MANDEL_WEIGHTS, SYMMETRIC, VOIGT_ORDERS, XYZ
from ..types import MRP, R2, SR2, SSR4, WR2, MillerIndex, PrimitiveTensor, Quaternion, Vec

# Maps a component as a field name spells it, in lower case, to our name for it: {"12": "xy", ...}.
Spelling = dict[str, str]

# The ratio of a stored shear to the tensor component.
SHEAR_FACTORS = {"tensor": 1.0, "mandel": MANDEL_WEIGHTS[-1], "engineering": 2.0}

_STRESS = re.compile(r"s|(?!.*strain).*(stress|sigma).*", re.IGNORECASE)
_ENTRY = re.compile(r"(-|\w+)(?:(?<!-)=(nan|[-+]?[0-9]+(?:\.[0-9]*)?))?")
_KINDS = ("vec", "wr2", "sr2", "r2", "quaternion", "miller", "ssr4")
_OUT_OF_PLANE = {"vec": ["z"], "sr2": ["yz", "xz"], "r2": ["xz", "yz", "zx", "zy"]}


def counted(components: Sequence[str]) -> list[Spelling]:
    """The two spellings that number the components, from 1 and from 0."""
    return [{str(number): name for number, name in enumerate(components, first)} for first in (1, 0)]


def _as_they_are(components: Sequence[str]) -> Spelling:
    return {component: component for component in components}


def _with_numbers(letters: Spelling) -> list[Spelling]:
    """A spelling in letters, and the same with 1 2 3 and with 0 1 2 in place of x y z."""
    tables = [str.maketrans("xyz", digits) for digits in ("xyz", "123", "012")]
    return [{given.translate(table): ours for given, ours in letters.items()} for table in tables]


_NINE = [row + column for row in XYZ for column in XYZ]
_SIX = {pair: "".join(sorted(pair)) for pair in _NINE}
_ANSYS = {given[0] if given[0] == given[1] else given: ours for given, ours in _SIX.items()}
_THIRTY_SIX = {
    row + glue + column: row + column
    for row, column in itertools.product(SYMMETRIC, repeat=2)
    for glue in ("", "_")
}

TYPES: dict[str, type[PrimitiveTensor]] = {
    "vec": Vec,
    "sr2": SR2,
    "r2": R2,
    "wr2": WR2,
    "ssr4": SSR4,
    "mrp": MRP,
    "quaternion": Quaternion,
    "miller": MillerIndex,
}
# The spellings that identify each component. The first of a type uses letters, and is in our order.
SPELLINGS: dict[str, list[Spelling]] = {
    "vec": _with_numbers(_as_they_are(XYZ)),
    "sr2": [*_with_numbers(_as_they_are(SYMMETRIC) | _SIX), _ANSYS],
    "r2": _with_numbers(_as_they_are(_NINE)),
    "wr2": [_as_they_are(("zy", "xz", "yx"))],
    "ssr4": [_THIRTY_SIX],
    "mrp": _with_numbers(_as_they_are(XYZ)),
    "quaternion": [_as_they_are("wxyz") | {"q": "w"}],
    "miller": [_as_they_are("hkl")],
}


def components_of(kind: str) -> list[str]:
    """Our names for a type's components, in the order in which it stores them."""
    return list(dict.fromkeys(SPELLINGS[kind][0].values()))


def count_shears(component: str) -> int:
    """The number of shear index pairs in a component of an `SR2` or `SSR4`: 1 for xy, and 2 for xyxz."""
    return sum(first != second for first, second in zip(component[::2], component[1::2], strict=True))


def is_stress(name: str) -> bool:
    """Whether the name is that of a stress. No program doubles the shears of a stress."""
    return bool(_STRESS.fullmatch(name))


class Order(NamedTuple):
    """Which component each column of an array holds.

    Attributes:
        kind: a key of `TYPES`.
        columns: our name for the component in each column, or None for a column to skip.
        constants: the numbers for the components that have no column.
    """

    kind: str
    columns: list[str | None]
    constants: dict[str, float]

    @property
    def absent(self) -> list[str]:
        return [x for x in components_of(self.kind) if x not in self.columns and x not in self.constants]


def parse_order(order: object) -> Order:
    """Parse a name such as "abaqus", or a list of components such as "xx yy xy zz=0". `-` skips a column.

    A list of in-plane components may leave out a vector's z, or the shears that have a z. Those are then 0.
    """
    words = (VOIGT_ORDERS.get(order) or order.replace(",", " ").split()) if isinstance(order, str) else order
    entries = [_ENTRY.fullmatch(str(word).lower()) for word in words] if isinstance(words, Sequence) else []
    pairs = [entry.groups() for entry in entries if entry]
    given = [word for word, _ in pairs if word != "-"]
    for kind in _KINDS if len(given) > 1 and all(entries) else ():
        for spelling in SPELLINGS[kind]:
            ours = {spelling.get(word) for word in given}
            if None not in ours and len(ours) == len(given) and (kind != "wr2" or len(ours) == 3):
                zeros = _OUT_OF_PLANE.get(kind, [])
                constants = dict.fromkeys(zeros if ours.isdisjoint(zeros) else [], 0.0)
                constants |= {spelling[word]: float(number) for word, number in pairs if number}
                return Order(kind, [spelling.get(word) for word, number in pairs if not number], constants)
    raise ValueError(
        f"order= takes {', '.join(map(repr, VOIGT_ORDERS))}, or each component once, as in 'x y', "
        f"'xx xy xz yy yz zz' or 'xx yy xy zz=0', not {order!r}."
    )

"""The names of the columns into which tables and solvers' files split a tensor."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

_ALIASES = {"zx": "xz", "q": "w"}  # other programs' names for our components


class Column(NamedTuple):
    name: str
    position: tuple[int, ...]  # on each axis
    labels: tuple[Any, ...]


def flatten(
    name: str, axes: Iterable[Sequence[Any]], glue: str = "_", order: Sequence[str] = ()
) -> list[Column]:
    """A column for each combination of labels, where `axes` lists the labels of each axis.

    `glue` separates the labels in a column's name. `order` lists the components in another program's order
    and spelling; the default is row-major order.

    Examples:
        >>> [column.name for column in flatten("F", ["xy", "xy"], glue="")]
        ['F_xx', 'F_xy', 'F_yx', 'F_yy']
    """
    entries = list(itertools.product(*map(enumerate, axes)))
    suffixes = [glue.join([str(label) for _, label in entry]) for entry in entries]
    if order:
        entries = [entries[suffixes.index(x if x in suffixes else _ALIASES[x])] for x in order]
    return [
        Column(f"{name}_{suffix}" if entry else name, tuple(x[0] for x in entry), tuple(x[1] for x in entry))
        for suffix, entry in zip(order or suffixes, entries, strict=True)
    ]


def numbered(name: str, shape: Iterable[int]) -> list[Column]:
    """`flatten` for axes whose entries count from 1, as in `gamma_12`."""
    return flatten(name, [range(1, size + 1) for size in shape])


def is_plain_components(dim: object) -> bool:
    """Whether a reader gave this name to the component axis of an array whose type it does not know."""
    return bool(re.fullmatch(r"component_\d+|.+_component", str(dim)))

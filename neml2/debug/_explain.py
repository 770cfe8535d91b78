"""How operands line up, as a table."""

import keyword
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field

from .._core import (
    PRODUCT,
    Core,
    as_operands,
    common_dtype,
    entrywise_type,
    from_argonne,
    is_argonne_value,
    plan_for,
    wrong_types,
)
from .._report import Cell, Row, element, html_page, html_table, show_bytes, text_table
from .._units import UnitError, unit_attrs
from ..axes import Clash, Placement, Plan, describe, label_clash, resolve, size_clashes
from ..types import Tensor, Value
from . import _mistakes


@dataclass(frozen=True, repr=False)
class Explanation:
    """The result of `explain`. It is displayed as a table, in text and in HTML.

    Attributes:
        clashes: why the operands do not fit; empty if they do.
        warnings: likely mistakes in operands that fit.
        patterns: for each operand, the einops pattern that lines it up; empty after a clash.
        dims: the names of the result's axes, or None after a clash.
        shape: the result's shape, or None after a clash.
        nbytes: the result's size in bytes, or None after a clash. Where the operands' types differ, the
            operation decides the base, so `dims`, `shape` and `nbytes` are those of one component.

    Examples:
        >>> from neml2.debug import explain
        >>> from neml2.types import SR2, Scalar
        >>> found = explain(SR2.zeros(8).named("grain"), Scalar.zeros(41).named("time"))
        >>> found.shape, found.nbytes, found.patterns[0]
        ((8, 41, 6), 15744, 'grain sr2 -> grain () sr2')
    """

    clashes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    dims: tuple[str | None, ...] | None = None
    shape: tuple[int, ...] | None = None
    nbytes: int | None = None
    _axes: Sequence[Row] = field(default=(), kw_only=True)
    _operands: Sequence[Row] = field(default=(), kw_only=True)

    def _notes(self) -> list[str]:
        return [f"Clash: {text}" for text in self.clashes] + [f"Warning: {text}" for text in self.warnings]

    def __repr__(self) -> str:
        notes = [textwrap.fill(note, 100, subsequent_indent="  ") for note in self._notes()]
        blocks = [text_table(self._axes), text_table(self._operands), notes]
        return "\n\n".join(["\n".join(block) for block in blocks if block])

    def _repr_html_(self) -> str:
        notes = [element("p", Cell(note, "alert")) for note in self._notes()]
        title = "The operands do not fit" if self.clashes else "The operands fit"
        return html_page(title, [], [html_table(self._axes, 1), html_table(self._operands), *notes])


def explain(*operands: Value | complex) -> Explanation:
    """Show how values and numbers would line up in `a * b`, without computing anything.

    If the operands do not fit, this marks the clashing axes instead of raising. It also takes values of
    Argonne's NEML2, whose axes count as unnamed.

    Examples:
        >>> from neml2.debug import explain
        >>> from neml2.types import SR2, Scalar
        >>> stress = SR2.zeros(41, 8).named("time", "grain")
        >>> rate = Scalar.zeros(8, 12).named("grain", "slip").retag(slip="sub")
        >>> explain(stress, rate)
        axis   role   operand 1  operand 2  result
        time   batch         41          -      41
        grain  batch          8          8       8
        slip   sub            -         12      12
        sr2    base           6          -       6
        <BLANKLINE>
        operand 1  SR2[time=41, grain=8 | sr2=6]            time grain sr2 -> time grain () sr2
        operand 2  Scalar[grain=8 | slip=12]                grain slip -> () grain slip ()
        result     SR2[time=41, grain=8 | slip=12 | sr2=6]  189 kB of float64
    """
    values = as_operands([from_argonne(x, Tensor) if is_argonne_value(x) else x for x in operands])
    if not values:
        raise wrong_types("explain", ["one or more values and numbers"], operands)
    cls = entrywise_type([type(value) for value in values])
    plan = resolve([value._layout for value in values], broadcast_base=cls is not None)
    sizes = [{n: values[n].shape[axis] for n, axis in row} for row in plan.facing]
    clashes = _clashes(plan, values, sizes)
    shape = tuple([next((size for size in row.values() if size != 1), 1) for row in sizes])
    table = _axis_table(plan, values, sizes, [None if row in clashes else n for row, n in enumerate(shape)])
    if cls is None:
        bases = [Cell("x".join(map(str, value.base_shape)) or "-", "number") for value in values]
        table.append([Cell("(by type)", "head"), Cell("base", "base"), *bases, Cell("?", "number")])
    described = [value._describe() + _in(value._unit) for value in values]
    listing = [[Cell(f"operand {n}", "head"), Cell(text, "code")] for n, text in enumerate(described, 1)]
    unit, unit_clash = _unit_of_product(values)
    if clashes or unit_clash:
        messages = (*dict.fromkeys(clashes.values()), *unit_clash)
        return Explanation(messages, _axes=table, _operands=listing)

    dtype = common_dtype(values)
    nbytes = math.prod(shape) * dtype.itemsize
    patterns = [_pattern(plan, placement, whole=cls is not None) for placement in plan.placements]
    size = f"{show_bytes(nbytes)} of {str(dtype).removeprefix('torch.')}"
    result = [
        Cell("result", "head"),
        Cell(describe(cls.__name__ if cls else "", plan.layout, shape) + _in(unit), "code"),
        Cell(size if cls else f"{size} per component; the operation decides the base"),
    ]
    rows = [[*row, Cell(pattern, "code")] for row, pattern in zip(listing, patterns, strict=True)] + [result]
    return Explanation(
        (), _warnings(values), tuple(patterns), plan.layout.dims, shape, nbytes, _axes=table, _operands=rows
    )


def _in(unit: str | None) -> str:
    return f" in {unit_attrs(unit)['units']}" if unit else ""


def _unit_of_product(values: Sequence[Core]) -> tuple[str | None, list[str]]:
    """The unit of the operands' product, and the message of any error in finding it."""
    if not any([value._unit for value in values]):
        return None, []
    try:
        return plan_for(PRODUCT.units, values)[1], []
    except UnitError as error:
        return None, [str(error)]


def _clashes(plan: Plan, values: Sequence[Core], sizes: Sequence[dict[int, int]]) -> dict[int, str]:
    """The first reason why the operands do not fit on each axis, by its position in the result."""
    found = [*plan.clashes, *size_clashes(plan, [x._layout for x in values], [x.shape for x in values])]
    for row, (name, role, facing) in enumerate(zip(plan.layout.dims, plan.layout.roles, sizes, strict=True)):
        kept = [n for n, size in facing.items() if role != "base" or size == max(facing.values())]
        message = name and label_clash(name, [x._labels if n in kept else {} for n, x in enumerate(values)])
        found += [Clash((row,), message)] if message else []
    # A clash between base axes that the plan leaves out has no row.
    first = {row: clash.message for clash in reversed(found) for row in clash.positions or [-1]}
    return dict(sorted(first.items()))


def _axis_table(
    plan: Plan, values: Sequence[Core], sizes: Sequence[dict[int, int]], shape: Sequence[int | None]
) -> list[Row]:
    """A row for each of the result's axes. `shape` has None where the operands clash."""
    numbered = [Cell(f"operand {number}", "number") for number in range(1, len(values) + 1)]
    rows: list[Row] = [[Cell("axis"), Cell("role"), *numbered, Cell("result", "number")]]
    for row, (role, own, size) in enumerate(zip(plan.layout.roles, sizes, shape, strict=True)):
        style = "number alert" if size is None else "number"
        cells = [
            Cell(str(own[n]), style) if n in own else Cell("-", "number faint") for n in range(len(values))
        ]
        names = dict.fromkeys([values[number].dims[axis] for number, axis in plan.facing[row]])
        title = Cell(" / ".join(filter(None, names)) or "(unnamed)", "head")
        rows.append([title, Cell(role, role), *cells, Cell("CLASH" if size is None else str(size), style)])
    return rows


def _pattern(plan: Plan, placement: Placement, whole: bool) -> str:
    """The resolver's pattern, with names in place of its tokens wherever einops accepts them."""
    tokens = {f"a{position}": name for position, name in enumerate(plan.layout.dims)}
    words = []
    for word in placement.pattern.split():
        name = tokens.get(word) or ""
        is_valid = name.isidentifier() and name.strip("_") == name and not keyword.iskeyword(name)
        if is_valid and name not in (*tokens, "axis"):
            words.append(name)
        elif word != "..." or not whole or not placement.positions:
            words.append(word)
    return " ".join(words)


def _warnings(values: Sequence[Core]) -> tuple[str, ...]:
    found = list(_mistakes.similar_names(values))
    meeting = _mistakes.broadcast_axes(values)
    if meeting is not None:
        found += [*_mistakes.growth(values, meeting), *_mistakes.equal_sizes(values, meeting)]
        found += [_mistakes.matched_by_size(meeting, *match) for match in _mistakes.unnamed_matches(meeting)]
    return tuple(found)

"""How operands line up, as a table."""

from __future__ import annotations

import keyword
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .._core import Core, as_operands, common_dtype, entrywise_type, wrong_types
from .._report import Cell, Row, element, html_page, html_table, show_bytes, text_table
from ..axes import (
    ROLES,
    AxisError,
    AxisLabels,
    Layout,
    Placement,
    Plan,
    Role,
    check_sizes,
    describe,
    layout_of,
    merge_labels,
    resolve,
)
from ..types import Value
from . import _mistakes


@dataclass(frozen=True, repr=False)
class Explanation:
    """What `explain` found. It shows as a table, in text and in HTML.

    Attributes:
        clashes: why the operands do not fit; empty if they do.
        warnings: likely mistakes in operands that fit.
        patterns: for each operand, the einops pattern that lines it up; empty after a clash.
        dims: the result's names, or None after a clash.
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
    """Show how operands line up, as they would in `a * b`, without computing anything.

    Operands that do not fit raise nothing: the clashing axes are marked.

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
    values = as_operands(operands)
    if not values:
        raise wrong_types("explain", ["one or more values and numbers"], operands)
    cls = entrywise_type(values)
    axes = [axis for role in (ROLES if cls else ROLES[:-1]) for axis in _axes_of(role, values)]
    clashes = [_clash_on(axis, values) for axis in axes]
    for row, axis in enumerate(axes):
        for other in axes:
            if other is not axis and not clashes[row] and (axis.role, other.role) != ("base", "base"):
                clashes[row] = _clash_between(axis, other, values)
    table = _axis_table(axes, clashes, values, with_base=cls is not None)
    listing = [[Cell(f"operand {n}", "head"), Cell(x._describe(), "code")] for n, x in enumerate(values, 1)]
    layouts = [value._layout for value in values]
    try:
        plan = resolve(layouts, cls is not None)
    except AxisError as error:
        clashes = clashes if any(clashes) else [str(error)]
    if any(clashes):
        return Explanation(tuple(dict.fromkeys(filter(None, clashes))), _axes=table, _operands=listing)

    shape = tuple([_result_size(axis, values) for axis in axes])
    dtype = common_dtype(values)
    nbytes = math.prod(shape) * dtype.itemsize
    patterns = [_pattern(plan, placement, whole=cls is not None) for placement in plan.placements]
    size = f"{show_bytes(nbytes)} of {str(dtype).removeprefix('torch.')}"
    result = [
        Cell("result", "head"),
        Cell(describe(cls.__name__ if cls else "", plan.layout, shape), "code"),
        Cell(size if cls else f"{size} per component; the operation decides the base"),
    ]
    rows = [[*row, Cell(pattern, "code")] for row, pattern in zip(listing, patterns, strict=True)] + [result]
    return Explanation(
        (), _warnings(values), tuple(patterns), plan.layout.dims, shape, nbytes, _axes=table, _operands=rows
    )


class _Axis(NamedTuple):
    """A row of the table: the operands' axes that face each other."""

    role: Role
    positions: list[int | None]  # in each operand, if it has the axis

    def names(self, values: Sequence[Core]) -> list[str]:
        found = [x.dims[at] for x, at in zip(values, self.positions, strict=True) if at is not None]
        return list(dict.fromkeys([name for name in found if name is not None]))

    def sizes(self, values: Sequence[Core]) -> list[int | None]:
        return [None if at is None else x.shape[at] for x, at in zip(values, self.positions, strict=True)]


def _axes_of(role: Role, values: Sequence[Core]) -> list[_Axis]:
    regions = [value._layout.region(role) for value in values]
    places: Sequence[Sequence[int]]
    try:
        plan = resolve([Layout().with_region(role, names) for names in regions], broadcast_base=True)
        rank, places = len(plan.layout.dims), [placement.positions for placement in plan.placements]
    except AxisError:  # only a region that aligns by position can fail
        rank = max(map(len, regions))
        places = [range(rank - len(names), rank) for names in regions]
    starts = [value._layout.span(role).start for value in values]
    return [
        _Axis(
            role, [s + own.index(row) if row in own else None for s, own in zip(starts, places, strict=True)]
        )
        for row in range(rank)
    ]


def _clash_on(axis: _Axis, values: Sequence[Core]) -> str:
    """What the resolver says about one axis alone, so that one clash does not hide the next."""
    layouts, labels = [], []
    for value, at in zip(values, axis.positions, strict=True):
        layouts.append(Layout() if at is None else layout_of([(value.dims[at], axis.role)]))
        stretches = at is not None and axis.role == "base" and value.shape[at] == 1
        labels.append({} if stretches else value._labels_on(layouts[-1]))
    shapes = [() if size is None else (size,) for size in axis.sizes(values)]
    if len(axis.names(values)) > 1 and axis.role != "base":
        # An unnamed axis in front makes the resolver align by position, as it does for the whole region.
        layouts = [layout.with_region(axis.role, (None, *(layout.dims or (None,)))) for layout in layouts]
    return _complaint(layouts, shapes, labels)


def _clash_between(axis: _Axis, other: _Axis, values: Sequence[Core]) -> str:
    """What the resolver says about a name that two rows have: in two roles, or twice in one."""
    for name in axis.names(values):
        if name in other.names(values):
            if axis.role == other.role:
                return _complaint(
                    [Layout().with_region(axis.role, x._layout.region(axis.role)) for x in values]
                )
            found = [[(name, x.roles[x.dims.index(name)])] if name in x.dims else [] for x in values]
            return _complaint([layout_of(axes) for axes in found])
    return ""


def _complaint(
    layouts: Sequence[Layout], shapes: Sequence[Sequence[int]] = (), labels: Sequence[AxisLabels] = ({},)
) -> str:
    try:
        plan = resolve(layouts, broadcast_base=True)
        if shapes:
            check_sizes(plan, layouts, shapes)
        merge_labels(labels)
    except AxisError as error:
        return str(error)
    return ""


def _result_size(axis: _Axis, values: Sequence[Core]) -> int:
    return next((size for size in axis.sizes(values) if size is not None and size != 1), 1)


def _axis_table(
    axes: Sequence[_Axis], clashes: Sequence[str], values: Sequence[Core], with_base: bool
) -> list[Row]:
    numbered = [Cell(f"operand {number}", "number") for number in range(1, len(values) + 1)]
    rows: list[Row] = [[Cell("axis"), Cell("role"), *numbered, Cell("result", "number")]]
    for axis, clash in zip(axes, clashes, strict=True):
        style = "number alert" if clash else "number"
        sizes = [Cell("-", "number faint") if n is None else Cell(str(n), style) for n in axis.sizes(values)]
        result = Cell("CLASH" if clash else str(_result_size(axis, values)), style)
        title = " / ".join(axis.names(values)) or "(unnamed)"
        rows.append([Cell(title, "head"), Cell(axis.role, axis.role), *sizes, result])
    if not with_base:
        bases = [Cell("x".join(map(str, value.base_shape)) or "-", "number") for value in values]
        rows.append([Cell("(by type)", "head"), Cell("base", "base"), *bases, Cell("?", "number")])
    return rows


def _pattern(plan: Plan, placement: Placement, whole: bool) -> str:
    """The resolver's pattern, with names in place of its tokens wherever einops accepts them."""
    dims = plan.layout.dims
    tokens = {f"a{position}": name for position, name in enumerate(dims)}
    words = []
    for word in placement.pattern.split():
        name = tokens.get(word)
        if name and name not in tokens and name.isidentifier() and _einops_accepts(name):
            words.append(name)
        elif word != "..." or not whole or not placement.positions:
            words.append(word)
    return " ".join(words)


def _einops_accepts(name: str) -> bool:
    return name != "axis" and not keyword.iskeyword(name) and name.strip("_") == name


def _warnings(values: Sequence[Core]) -> tuple[str, ...]:
    found = list(_mistakes.similar_names(values))
    meeting = _mistakes.meet(values)
    if meeting is not None:
        found += _mistakes.growth(values, meeting)
        found += [_mistakes.matched_by_size(meeting, *match) for match in _mistakes.unnamed_matches(meeting)]
    return tuple(found)

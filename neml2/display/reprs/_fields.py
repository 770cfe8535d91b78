"""`Fields` as text and as HTML, with a line for each field."""

import math

import torch

from ..._core import Lazy
from ..._fields import Fields, suggest_pattern
from ..._report import (
    GAP,
    Cell,
    Row,
    counted,
    element,
    html_page,
    html_section,
    html_table,
    shortened,
    show_bytes,
    text_table,
)
from ...types import Value
from ._values import attr_rows, attrs_section, axes_section, axis_rows, scalar_rows

MOST_FIELDS = 30  # a longer list is shortened
SHOWN_WHEN_FOLDED = 20
MOST_IN_HTML = 2000


def fields_as_text(fields: Fields) -> str:
    if not _holds_values(fields):
        return f"Fields({dict(fields)!r})"
    names, rest = _folded(fields)
    rows = [[Cell(name, "head"), Cell(fields[name]._describe()), *_facts(fields[name])] for name in names]
    lines = [f"{fields._describe()}  {_totals(fields)}", *text_table(_axes(fields), "  ")]
    lines += [f"  {line}" for line in repr(fields.mesh).splitlines()[:1] if fields.mesh is not None]
    lines += text_table(attr_rows(fields.attrs, fields._labels), "  ")
    lines += ["", *text_table(rows, "  ")] if rows else []
    lines += [f"  {GAP} and {len(rest):,} more, to {rest[-1]!r}. list(...) names them all."] if rest else []
    return "\n".join([*lines, *[f"  {hint}" for hint in _hints(fields)]])


def fields_as_html(fields: Fields) -> str:
    if not _holds_values(fields):
        return element("pre", Cell(fields_as_text(fields)))
    layout, sizes, (names, rest) = fields._layout.with_base(()), fields.sizes, _folded(fields)
    sections = axes_section(_axes(fields), len(layout.dims))
    if fields.mesh is not None:
        sections.append(element("p", Cell(repr(fields.mesh).splitlines()[0], "code")))
    if names:
        sections.append(html_section("Fields", f"({len(names)})", _field_table(fields, names), is_open=True))
    if rest:
        shown = rest[:MOST_IN_HTML]
        note = f"({len(rest):,})" if shown == rest else f"(the first {len(shown):,} of {len(rest):,})"
        sections.append(html_section("More fields", note, _field_table(fields, shown), is_open=False))
    sections += [element("p", Cell(hint, "faint")) for hint in _hints(fields)]
    sections += attrs_section(attr_rows(fields.attrs, fields._labels))
    chips = [Cell(f"{x}={sizes[str(x)]}", role) for x, role in zip(layout.dims, layout.roles, strict=True)]
    return html_page("Fields", [*chips, Cell(_totals(fields), "faint")], sections)


def _holds_values(fields: Fields) -> bool:
    """Whether every field holds a tensor. After `tree_map`, the leaves can be anything."""
    return all([isinstance(x, Value) and isinstance(x._data, torch.Tensor) for x in fields.values()])


def _folded(fields: Fields) -> tuple[list[str], list[str]]:
    names = list(fields)
    shown = SHOWN_WHEN_FOLDED if len(names) > MOST_FIELDS else MOST_FIELDS
    return names[:shown], names[shown:]


def _hints(fields: Fields) -> list[str]:
    if (found := suggest_pattern(fields)) is None:
        return []
    pattern, count = found
    remedy = f"Join them with .gather({pattern!r}), naming an axis or a type in the braces."
    return [f"{count:,} names differ by numbers alone. {remedy}"]


def _axes(fields: Fields) -> list[Row]:
    rows = [row for dim in fields._layout.lead for row in axis_rows(fields._frame([str(dim)]))]
    return rows + scalar_rows(fields._scalars)


def _totals(fields: Fields) -> str:
    count = counted(len(fields), "field")
    if not all([type(size) is int for value in fields.values() for size in value.shape]):
        return count  # arithmetic could make a symbolic size static
    return f"{count}, {show_bytes(sum([math.prod(x.shape) * x.dtype.itemsize for x in fields.values()]))}"


def _field_table(fields: Fields, names: list[str]) -> str:
    width = max([fields[name].ndim for name in names])
    rows = []
    for name in names:
        value = fields[name]
        axes = zip(value.dims, value.roles, value.shape, strict=True)
        chips = [Cell(f"{size}" if dim is None else dim, f"{role} tight") for dim, role, size in axes]
        padding = [Cell("", "tight")] * (width - len(chips))
        rows.append([Cell(name, "head"), Cell(type(value).__name__), *chips, *padding, *_facts(value)])
    return html_table(rows)


def _facts(value: Value) -> list[Cell]:
    units, title = [value._attrs.get(key) for key in ("units", "long_name")]
    storage = [str(value.dtype).removeprefix("torch.")]
    storage += [str(value.device)] * (not value._data.is_cpu) + ["requires grad"] * value.requires_grad
    storage += ["lazy"] * isinstance(value._data, Lazy)
    words = [] if title is None else [shortened(str(title), 40)]
    words += [] if units is None else [f"[{shortened(str(units), 24)}]"]
    return [Cell(", ".join(storage), "faint"), Cell(" ".join(words))]

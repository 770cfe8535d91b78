"""A value as text and as HTML."""

import torch

from ..._core import Core
from ..._report import Cell, Row, element, html_page, html_section, html_table, text_table
from ...axes import printable
from ._summary import attr_rows, axis_rows, preview, storage


def as_text(value: Core) -> str:
    if not isinstance(value._data, torch.Tensor):  # a pytree's leaf can be anything
        return f"{type(value).__name__}({value._data!r}, dims={value.dims})"
    numbers, _ = preview(value)
    lines = [
        f"{printable(_name(value))}{value._describe()}",
        *text_table(axis_rows(value), "  "),
        f"  {storage(value)}",
        *text_table(attr_rows(value._attrs, value._labels), "  "),
    ]
    return "\n".join([*lines, "", *text_table(numbers, "  ")] if numbers else lines)


def as_html(value: Core) -> str:
    if not isinstance(value._data, torch.Tensor):
        return element("pre", Cell(as_text(value)))
    axes, attrs = axis_rows(value), attr_rows(value._attrs, value._labels)
    numbers, headings = preview(value)
    sections = []
    if axes:
        sections.append(axes_section(axes, value.ndim))
    if numbers:
        notes = ["physical components"] * bool(value._layout.base)
        notes += [f"[{value._attrs['units']}]"] if "units" in value._attrs else []
        sections.append(html_section("Values", " ".join(notes), html_table(numbers, headings), is_open=True))
    if attrs:
        sections.append(html_section("Attributes", f"({len(attrs)})", html_table(attrs), is_open=False))
    chips = [
        Cell(f"{size}" if name is None else f"{name}={size}", role)
        for name, role, size in zip(value.dims, value.roles, value.shape, strict=True)
    ]
    return html_page(_name(value) + type(value).__name__, [*chips, Cell(storage(value), "faint")], sections)


def axes_section(rows: list[Row], count: int) -> str:
    header = [Cell("name"), Cell("role"), Cell("size", "number"), Cell("labels")]
    return html_section("Axes", f"({count})", html_table([header, *rows], 1), is_open=True)


def _name(value: Core) -> str:
    return f"{value.name}: " if value.name and "long_name" not in value._attrs else ""

"""A value as text and as HTML."""

import torch

from .._core import Core
from .._report import Cell, element, html_page, html_section, html_table, text_table
from ._summary import attr_rows, axis_rows, preview, storage


def as_text(value: Core) -> str:
    if not isinstance(value._data, torch.Tensor):  # a pytree's leaf can be anything
        return f"{type(value).__name__}({value._data!r}, dims={value.dims})"
    numbers, _ = preview(value)
    lines = [
        value._describe(),
        *text_table(axis_rows(value), "  "),
        f"  {storage(value)}",
        *text_table(attr_rows(value), "  "),
    ]
    return "\n".join([*lines, "", *text_table(numbers, "  ")] if numbers else lines)


def as_html(value: Core) -> str:
    if not isinstance(value._data, torch.Tensor):
        return element("pre", Cell(as_text(value)))
    axes, attrs, (numbers, headings) = axis_rows(value), attr_rows(value), preview(value)
    sections = []
    if axes:
        header = [Cell("name"), Cell("role"), Cell("size", "number"), Cell("labels")]
        sections.append(html_section("Axes", f"({len(axes)})", html_table([header, *axes], 1), is_open=True))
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
    return html_page(type(value).__name__, [*chips, Cell(storage(value), "faint")], sections)

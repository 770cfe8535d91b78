"""A value as text and as HTML. Only a few entries are read, so a large value is no slower to show."""

import math
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..._compat import can_read, is_fake, unrecorded
from ..._core import Core, Lazy, mandel_weights
from ..._report import (
    GAP,
    Cell,
    Row,
    element,
    html_page,
    html_section,
    html_table,
    labels_of,
    shortened,
    show_bytes,
    text_table,
)
from ...axes import Attrs, AxisLabels, Labels, axis_titles, printable

MOST_LABELS = 6
MOST_COLUMNS = 6
MOST_ROWS = 6
MOST_ATTRS = 20

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 100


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
    numbers, headings = preview(value)
    sections = axes_section(axis_rows(value), value.ndim)
    if numbers:
        notes = ["physical components"] * bool(value._layout.base)
        notes += [f"[{value._attrs['units']}]"] if "units" in value._attrs else []
        sections.append(html_section("Values", " ".join(notes), html_table(numbers, headings), is_open=True))
    sections += attrs_section(attr_rows(value._attrs, value._labels))
    chips = [
        Cell(f"{size}" if name is None else f"{name}={size}", role)
        for name, role, size in zip(value.dims, value.roles, value.shape, strict=True)
    ]
    return html_page(_name(value) + type(value).__name__, [*chips, Cell(storage(value), "faint")], sections)


def axes_section(rows: list[Row], count: int) -> list[str]:
    header = [Cell("name"), Cell("role"), Cell("size", "number"), Cell("labels")]
    return [html_section("Axes", f"({count})", html_table([header, *rows], 1), is_open=True)] if rows else []


def attrs_section(rows: list[Row]) -> list[str]:
    return [html_section("Attributes", f"({len(rows)})", html_table(rows), is_open=False)] if rows else []


def _name(value: Core) -> str:
    return f"{value.name}: " if value.name and "long_name" not in value._attrs else ""


def axis_rows(value: Core) -> list[Row]:
    """A row for each axis, with its role, size and labels, followed by rows for its auxiliary coordinates."""
    rows: list[Row] = []
    auxiliary = value._auxiliary
    for name, role, size in zip(value.dims, value.roles, value.shape, strict=True):
        text = _listing(labels_of(value, name), value._labels.get(name or ""))
        title = Cell(name or "(unnamed)", "head")
        rows.append([title, Cell(role, role), Cell(f"{size}", "number"), Cell(text)])
        rows += [
            [Cell(f"  {other}"), Cell(""), Cell(""), Cell(_listing(entries.values, entries))]
            for other, (dim, entries) in auxiliary.items()
            if dim == name
        ]
    return rows + scalar_rows(value._scalars)


def scalar_rows(scalars: AxisLabels) -> list[Row]:
    return [
        [Cell(name, "head"), Cell(""), Cell(""), Cell(_listing(x.values, x))] for name, x in scalars.items()
    ]


def _listing(labels: NDArray[Any] | None, source: Labels | None) -> str:
    words = [] if labels is None else _places(labels, _ends(len(labels)))
    text = (", " if " " in "".join(words) else " ").join(words)
    if source is not None and "units" in source.attrs:
        text += f" [{shortened(str(source.attrs['units']), 24)}]"
    return text


def storage(value: Core) -> str:
    """The dtype, device, size and gradient state."""
    data = value._data
    facts = [str(data.dtype).removeprefix("torch."), str(data.device)]
    if all([type(size) is int for size in data.shape]):  # arithmetic could make a symbolic size static
        facts.append(show_bytes(math.prod(data.shape) * data.element_size()))
    if isinstance(data, Lazy):
        facts.append("lazy")
    elif data.grad_fn is not None:
        facts.append(f"grad_fn={type(data.grad_fn).__name__}")
    else:
        facts.append("requires grad" if data.requires_grad else "no grad")
    if not can_read(data) and not data.is_meta:
        facts.append("fake" if is_fake(data) else "inside a torch transform")
    return ", ".join(facts)


def attr_rows(attrs: Attrs, labels: AxisLabels) -> list[Row]:
    """The value's attrs and its axes' attrs, except the axes' units, which `axis_rows` shows."""
    entries = [(str(key), attr) for key, attr in attrs.items()]
    for name, axis in labels.items():
        entries += [(f"{name}.{key}", attr) for key, attr in axis.attrs.items() if key != "units"]
    rows: list[Row] = [
        [Cell(f"{key}:", "head"), Cell(shortened(attr, 100) if isinstance(attr, str) else _brief.repr(attr))]
        for key, attr in entries[:MOST_ATTRS]
    ]
    if len(entries) > MOST_ATTRS:
        rows.append([Cell(GAP), Cell(f"{len(entries) - MOST_ATTRS} more")])
    return rows


def preview(value: Core) -> tuple[list[Row], int]:
    """A table of the first and last physical components, and the number of its heading rows.

    The last axis runs across and all others down. There are no rows if there are no numbers to read.
    """
    if not can_read(value._data) or 0 in value.shape:
        return [], 0
    if not value.ndim:
        return [[Cell(_number(*_physical_entries(value, [()])), "number")]], 0
    *down, across = value.shape
    # Two whole matrices are easier to read than the top of one and the bottom of another.
    is_matrix = len(value._layout.base) > 1 and down[-1] <= MOST_ROWS
    flat_rows = _ends(math.prod(down), max(MOST_ROWS, 2 * down[-1]) if is_matrix else MOST_ROWS)
    rows = [None if flat is None else tuple(map(int, np.unravel_index(flat, down))) for flat in flat_rows]
    columns = _ends(across, MOST_COLUMNS)
    shown = [(*row, column) for row in rows if row is not None for column in columns if column is not None]
    numbers = iter(_physical_entries(value, shown))

    titles, roles = axis_titles(value._layout), value.roles
    labels = [labels_of(value, name) for name in value.dims]
    margin = max(len(down), 1)
    corner = [*[Cell("")] * (margin - 1), Cell(titles[-1], roles[-1])]
    table: list[Row] = [corner + [Cell(text, "head number") for text in _places(labels[-1], columns)]]
    if down:
        names = [Cell(title, role) for title, role in zip(titles[:-1], roles[:-1], strict=True)]
        table.append(names + [Cell("")] * len(columns))
    sides = [_places(labels[axis], [row[axis] if row else None for row in rows]) for axis in range(len(down))]
    for number, row in enumerate(rows):
        if row is None:
            table.append([Cell(GAP, "faint"), *[Cell("")] * (margin - 1 + len(columns))])
            continue
        places = [Cell(side[number], "head") for side in sides] or [Cell("")]
        cells = [Cell(GAP if at is None else _number(next(numbers)), "number") for at in columns]
        table.append(places + cells)
    return table, 2 if down else 1


def short_labels(labels: NDArray[Any]) -> list[str]:
    """Labels as text, shortened unless different ones would then look alike."""
    if labels.dtype.kind == "M":
        return [str(np.datetime_as_string(label, unit="auto")) for label in labels]
    whole = [str(label) for label in labels]
    if labels.dtype.kind == "f":
        short = [repr(float(f"{float(text):.8g}")) for text in whole]
    else:
        short = [shortened(text, 24) for text in whole]
    return short if len(set(short)) == len(set(whole)) else whole


def _ends(count: int, most: int = MOST_LABELS) -> list[int | None]:
    """All positions, or the first and the last few around a None."""
    if count <= most:
        return list(range(count))
    return [*range(most // 2), None, *range(count - most // 2, count)]


def _physical_entries(value: Core, indices: list[tuple[int, ...]]) -> list[Any]:
    with unrecorded():
        data = value._data.detach()
        weights = mandel_weights(data, value._layout)
        index = tuple(torch.tensor(indices, device=data.device).T)
        entries = data[index] if weights is None else data[index] / weights.expand(data.shape)[index]
        return entries.reshape(-1).tolist()


def _places(labels: NDArray[Any] | None, positions: Sequence[int | None]) -> list[str]:
    """The labels of some entries of an axis as text. A position of None gives the mark for a gap."""
    shown = [at for at in positions if at is not None]
    texts = iter([f"[{at}]" for at in shown] if labels is None else short_labels(labels[shown]))
    return [GAP if at is None else next(texts) for at in positions]


def _number(number: complex) -> str:
    return str(number) if isinstance(number, int) else f"{number + 0:.6g}"  # adding 0 turns -0 into 0

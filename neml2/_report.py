"""Tables in text and HTML, and entries in words, for the reprs, the debugging tools and the command.

Text from users is escaped here, and nowhere else.
"""

import html
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TextIO

import numpy as np
import torch
from numpy.typing import NDArray

from ._compat import can_read
from ._core import Core, computed, is_argonne_value, wrong_types
from .axes import axis_titles, base_axis, printable, show_label

GAP = "..."


class Cell(NamedTuple):
    """Text with styles: "head", "number" (right-aligned), "code", "faint", "alert", "tight" or a role."""

    text: str
    style: str = ""


Row = Sequence[Cell]

# Text takes the page's colour and every tint is translucent, so one sheet suits light and dark themes.
_STYLE = """<style>
div.neml2 {font: 13px/1.5 system-ui, sans-serif; overflow-x: auto; text-align: left}
div.neml2 .n2-title {padding: 2px 0 6px; margin-bottom: 4px; border-bottom: 1px solid #8886}
div.neml2 .n2-title b {font-size: 15px; margin-right: 6px}
div.neml2 summary {display: list-item; cursor: pointer; padding: 2px 0; font-weight: 600}
div.neml2 summary span {font-weight: 400; margin-left: 6px}
div.neml2 p {margin: 4px 0; max-width: 60em}
div.neml2 table {border: 0; border-collapse: collapse; margin: 2px 0 8px 12px; width: auto;
  table-layout: auto; color: inherit; font: inherit}
div.neml2 table tbody tr, div.neml2 table tbody tr:nth-child(n) {background: none}
div.neml2 table tr :is(td, th) {border: 0; padding: 2px 8px; text-align: left; white-space: pre;
  vertical-align: baseline; max-width: none}
div.neml2 table thead {border: 0; border-bottom: 1px solid #8886}
div.neml2 table tr .n2-number {text-align: right; font-variant-numeric: tabular-nums}
div.neml2 table tr .n2-tight {padding: 2px}
div.neml2 .n2-head {font-weight: 600}
div.neml2 .n2-code {font-family: ui-monospace, Menlo, Consolas, monospace; font-size: 12px}
div.neml2 .n2-faint {opacity: 0.7}
div.neml2 .n2-alert {background: #e5484d33; font-weight: 600}
div.neml2 p.n2-alert {padding: 4px 8px; border-left: 3px solid #e5484d; font-weight: 400}
div.neml2 .n2-role {padding: 1px 6px; border-radius: 3px; border-left: 3px solid; white-space: pre}
div.neml2 .n2-k {background: #cc79a733; border-color: #cc79a7}
div.neml2 .n2-batch {background: #3d9be033; border-color: #3d9be0}
div.neml2 .n2-sub {background: #e69f0033; border-color: #e69f00}
div.neml2 .n2-base {background: #00a87a33; border-color: #00a87a}
</style>"""


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - len(GAP)] + GAP


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def show_bytes(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 999.5 or unit == "TB":
            break
        count /= 1000
    return f"{count:.3g} {unit}"


def print_line(line: str, stream: TextIO) -> None:
    """Print with escapes for control characters, and for those that the stream cannot encode."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def text_table(rows: Sequence[Row], indent: str = "") -> list[str]:
    texts = [[printable(cell.text) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    lines = []
    for row, row_texts in zip(rows, texts, strict=True):
        padded = [
            text.rjust(width) if "number" in cell.style else text.ljust(width)
            for cell, text, width in zip(row, row_texts, widths, strict=True)
        ]
        lines.append((indent + "  ".join(padded)).rstrip())
    return lines


def element(tag: str, cell: Cell) -> str:
    """A cell as an HTML element. One that has a role is shown on that role's colour."""
    styles = cell.style.split()
    content = html.escape(printable(cell.text))
    for role in ("k", "batch", "sub", "base"):
        if role in styles:
            styles.remove(role)
            content = f'<span class="n2-role n2-{role}" title="{role} axis">{content}</span>'
    classes = " ".join([f"n2-{style}" for style in styles])
    return f'<{tag} class="{classes}">{content}</{tag}>' if classes else f"<{tag}>{content}</{tag}>"


def html_table(rows: Sequence[Row], header_rows: int = 0) -> str:
    def group(tag: str, cell_tag: str, members: Sequence[Row]) -> str:
        lines = ["<tr>" + "".join([element(cell_tag, cell) for cell in row]) + "</tr>" for row in members]
        return f"<{tag}>{''.join(lines)}</{tag}>" if lines else ""

    head, body = group("thead", "th", rows[:header_rows]), group("tbody", "td", rows[header_rows:])
    return f"<table>{head}{body}</table>"


def html_section(title: str, note: str, body: str, *, is_open: bool) -> str:
    summary = f"<summary>{html.escape(title)} {element('span', Cell(note, 'faint'))}</summary>"
    return f"<details{' open' * is_open}>{summary}{body}</details>"


def html_page(title: str, beside_title: Sequence[Cell], parts: Sequence[str]) -> str:
    heading = " ".join([element("b", Cell(title)), *[element("span", cell) for cell in beside_title]])
    # The last two classes keep notebooks from typesetting text between dollar signs.
    return (
        f'<div class="neml2 tex2jax_ignore mathjax_ignore">{_STYLE}'
        f'<div class="n2-title">{heading}</div>{"".join(parts)}</div>'
    )


def labels_of(value: Core, name: str | None) -> NDArray[Any] | None:
    """An axis's labels, or the names of a base axis's components. None if it has neither."""
    fixed = base_axis(name)
    if fixed is not None:
        return np.array(fixed.labels)
    return value._labels[name].values if name in value._labelled else None


def describe_entry(value: Core, index: Sequence[int]) -> str:
    """An entry in words, such as `time=0.5, grain[3], sr2='xy'`. Brackets hold positions."""
    parts = []
    for title, name, position in zip(axis_titles(value._layout), value.dims, index, strict=True):
        labels = labels_of(value, name)
        parts.append(f"{title}[{position}]" if labels is None else f"{title}={show_label(labels[position])}")
    return ", ".join(parts) or "the only entry"


def entry_names(name: str, value: Core) -> Iterator[str]:
    """A name for each entry in turn, such as `strength[temperature=300]`."""
    for index in np.ndindex(*value.shape):
        yield f"{name}[{describe_entry(value, index)}]" if index else name


def index_of_largest(scores: torch.Tensor) -> tuple[int, ...]:
    """The index of the largest score, or of the first in a tie. True is larger than False."""
    flat = (scores.to(torch.uint8) if scores.dtype == torch.bool else scores).argmax()
    return tuple([int(position) for position in np.unravel_index(int(flat), scores.shape)])


def require_readable(function: str, thing: object) -> Core:
    """Return `thing`, computed if it is lazy. Raises unless it is a value whose numbers can be read."""
    if is_argonne_value(thing):
        raise wrong_types(function, ["our values"], [thing])
    if not isinstance(thing, Core):
        remedy = "Use neml2.from_xarray(...)." if hasattr(thing, "dims") else "Wrap it, as in Scalar(...)."
        raise TypeError(f"{function} takes values or a mapping of them, not {type(thing).__name__}. {remedy}")
    (thing,) = computed([thing])
    if not can_read(thing._data):
        raise ValueError(
            f"{function} needs numbers, but {thing._describe()} is on the meta device, being traced, or "
            "inside vmap. Call it on real data, outside torch's transforms."
        )
    return thing

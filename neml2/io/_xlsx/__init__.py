"""Excel workbooks, whose sheets are read as tables."""

from .. import _table
from .._format import Format, Option
from ._read import read, recognises

FORMAT = Format(
    "Excel",
    recognises,
    read,
    options=(
        Option("sheet", "NAME", "the sheet, if several have numbers"),
        *[option for option in _table.FORMAT.options if option.name not in ("sep", "encoding")],
    ),
    plain_shears="none",
    cuts_names=False,
)

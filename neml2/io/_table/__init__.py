"""Tables of numbers in text files, such as CSV."""

from .._format import Format, Option, listed
from ._body import is_total
from ._columns import find_decimal
from ._read import read, read_table, recognises
from ._text import Row, TableError, decode, is_number
from ._write import write

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}

FORMAT = Format(
    "CSV",
    recognises,
    read,
    options=(
        Option("sep", "CHARACTER", "the separator, or tab or space", lambda x: _SEPARATORS.get(x[-1], x[-1])),
        Option("decimal", "MARK", "the decimal mark: . or ,"),
        Option("skiprows", "LINES", "the number of lines above the header", lambda texts: int(texts[-1])),
        Option("skipfooter", "LINES", "the number of lines below the rows", lambda texts: int(texts[-1])),
        Option("encoding", "NAME", "the text encoding, such as cp1250"),
        Option("names", "NAME,NAME", "the names of the columns", listed),
        Option("index", "NAME,NAME", "the columns that become axes", listed),
    ),
    writers={".csv": write},
    write_options=["split"],  # accepted, since a table always has a column for each component
    plain_shears="none",  # NEML2's tables hold Mandel stresses
    cuts_names=False,
)

"""Tables in text and HTML, and entries in words, for the reprs and the debugging tools."""

from ._places import describe_entry, index_of_largest, labels_of, require_readable
from ._tables import (
    GAP,
    Cell,
    Row,
    element,
    html_page,
    html_section,
    html_table,
    printable,
    shortened,
    show_bytes,
    text_table,
)

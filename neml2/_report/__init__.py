"""Tables in text and HTML, and entries in words, for the reprs, the debugging tools and the command."""

from ._places import describe_entry, entry_names, index_of_largest, labels_of, require_readable
from ._tables import (
    GAP,
    Cell,
    Row,
    counted,
    element,
    html_page,
    html_section,
    html_table,
    print_line,
    shortened,
    show_bytes,
    text_table,
)

"""Values and `Fields` as text and as HTML."""

from ._describe import statistics_table
from ._fields import fields_as_html, fields_as_text
from ._values import as_html, as_text, short_labels

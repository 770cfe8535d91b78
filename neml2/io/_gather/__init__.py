"""The one pass after a reader, which joins components into types and integration points into an axis."""

from ._arrays import KNOWN_ORDER, order_by_names, suffixes_of
from ._gather import GATHERING, Gathering, named_apart
from ._producers import known_order

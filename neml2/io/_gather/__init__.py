"""The pass after every reader, which joins components into types and integration points into an axis."""

from ._arrays import KNOWN_ORDER, known_order, order_by_names, suffixes_of
from ._gather import GATHERING, Gathering, named_apart

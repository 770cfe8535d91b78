"""The viewer. Python computes every number, and the page in `page/` draws them."""

from ._explorer import Explorer

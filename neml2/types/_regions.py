"""The region views."""

from ._core import Core


class Regions(Core):
    __slots__ = ()

"""The by-name methods, with xarray's names and keywords."""

from .._core import Core


class Verbs(Core):
    __slots__ = ()

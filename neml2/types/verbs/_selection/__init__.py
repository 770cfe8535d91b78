"""Selecting entries by label, and components by name."""

from ._methods import Selection

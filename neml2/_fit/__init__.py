"""Least squares on named values."""

from ._fit import fit

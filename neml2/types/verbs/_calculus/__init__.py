"""Sums, derivatives, integrals, fits and interpolation along an axis."""

from ._methods import Calculus

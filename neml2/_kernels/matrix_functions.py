"""Functions of symmetric tensors in Mandel form, which stay smooth where principal values meet.

By Cayley and Hamilton f(A) is a quadratic in A, so it needs no principal directions, whose slopes are
infinite there. Its coefficients are divided differences of f. Where two or all three values are close,
they come from Taylor's series, in invariants that have no kink.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .basics import dot, polynomial, root
from .constants import IDENTITY
from .spectral import polar_deviator, smooth_spectrum
from .tensors import (
    deviator,
    full_from_symmetric,
    symmetric_determinant,
    symmetric_inverse,
    symmetric_part,
    symmetric_square,
    symmetric_trace,
)

# Within this fraction of its reach, a series of these orders is exact to rounding in float64.
_CLOSE = 0.03
_ORDERS = range(1, 10)

_Triple = tuple[Tensor, Tensor, Tensor]


class _Function(NamedTuple):
    """A function of a number, and its series: f(x + t reach(x)) is f(x) + Σ terms(x, f(x))[k − 1] tᵏ."""

    at: Callable[[Tensor], Tensor]
    reach: Callable[[Tensor], Tensor]
    terms: Callable[[Tensor, Tensor], Sequence[Any]]
    edge: float | None = 0  # where its domain ends, if it does


def exponential(mandel: Tensor) -> Tensor:
    def terms(_: Tensor, y: Tensor) -> list[Tensor]:
        return [y / math.factorial(k) for k in _ORDERS]

    return _of_tensor(_Function(torch.exp, torch.ones_like, terms, edge=None), mandel)


def logarithm(mandel: Tensor) -> Tensor:
    return _of_tensor(_Function(torch.log, lambda x: x, _logarithm_terms), mandel)


def logarithm_of_one_plus(mandel: Tensor) -> Tensor:
    """log(I + A), which keeps every digit of a small A."""
    return _of_tensor(_Function(torch.log1p, lambda x: 1 + x, _logarithm_terms, edge=-1), mandel)


def _logarithm_terms(*_: Tensor) -> list[float]:
    return [(-1) ** (k + 1) / k for k in _ORDERS]


def power(mandel: Tensor, exponent: Any) -> Tensor:
    """The exponent is a number, or a tensor with one for each point."""
    steepness = 1 + abs(exponent)

    def binomials(_: Tensor, y: Tensor) -> list[Tensor]:
        terms = [y]
        for k in _ORDERS:
            terms.append(terms[-1] * ((exponent - (k - 1)) / (k * steepness)))
        return terms[1:]

    f = _Function(lambda x: x**exponent, lambda x: x / steepness, binomials)
    return _of_tensor(_smooth_at_zero(f, exponent) if isinstance(exponent, Tensor) else f, mandel)


def _smooth_at_zero(f: _Function, exponent: Tensor) -> _Function:
    """A power's series has no reach at zero, where x and x² have slopes all the same."""
    is_square = (exponent == 2).to(exponent.dtype)

    def is_exact(x: Tensor) -> Tensor:
        return (x == 0) & ((exponent == 1) | (exponent == 2))

    def terms(x: Tensor, y: Tensor) -> list[Tensor]:
        exact: list[Any] = [1 + is_square * (2 * x - 1), is_square, *[0] * (len(_ORDERS) - 2)]
        return [torch.where(is_exact(x), a, b) for a, b in zip(exact, f.terms(x, y), strict=True)]

    return _Function(f.at, lambda x: torch.where(is_exact(x), 1, f.reach(x)), terms)


def whole_power(mandel: Tensor, exponent: int) -> Tensor:
    """By products, which are smooth at a singular tensor too."""
    base = symmetric_inverse(mandel) if exponent < 0 else mandel
    result = symmetric_part(torch.linalg.matrix_power(full_from_symmetric(base), abs(exponent)))
    return result if exponent else result + 0 * mandel  # NaN stays NaN


def _of_tensor(f: _Function, mandel: Tensor) -> Tensor:
    mean, (size, unit) = symmetric_trace(mandel) / 3, polar_deviator(mandel)
    close, reach, terms = _series(f, mean, size)
    step = deviator(mandel).where(close.unsqueeze(-1), 0) / reach.unsqueeze(-1)
    shifted, of_shifted = _by_differences(f, mean, size, unit)
    x = torch.where(close.unsqueeze(-1), step, shifted)
    a, b, c = [
        torch.where(close, near, far).unsqueeze(-1)
        for near, far in zip(_as_quadratic(terms, step), of_shifted, strict=True)
    ]
    return (b * x).addcmul(c, symmetric_square(x)).addcmul(a, IDENTITY.like(x))


def _series(f: _Function, centre: Tensor, distance: Tensor) -> tuple[Tensor, Tensor, list[Any]]:
    """Where the series about `centre` holds out to `distance`, its reach, and its terms from order 0."""
    holds = distance < _CLOSE * f.reach(centre).abs()
    # Each branch gets a harmless argument where it is not taken, or its gradient would spoil the other's.
    centre = centre.where(holds, 1)
    value = f.at(centre)
    return holds, f.reach(centre), [value, *f.terms(centre, value)]


def _as_quadratic(terms: Sequence[Any], traceless: Tensor) -> _Triple:
    """A polynomial in S as the coefficients of I, S and S², by Horner's rule and S³ = J₂ S + J₃ I."""
    j2, j3 = dot(traceless, traceless) / 2, symmetric_determinant(traceless)
    a, b, c = terms[-3:]
    for term in reversed(terms[:-3]):
        a, b, c = c * j3 + term, c * j2 + a, b
    return a, b, c


def _by_differences(f: _Function, mean: Tensor, size: Tensor, unit: Tensor) -> tuple[Tensor, _Triple]:
    """X, the unit deviator less the centre of its closest two values, and the coefficients of I, X and X²."""
    apart, half_gap_squared = smooth_spectrum(unit)
    noise = 8 * torch.finfo(mean.dtype).eps * (mean.abs() + size).detach()

    def snapped(value: Tensor) -> Tensor:
        """At the edge, a rounding error would leave no root, or a logarithm that means nothing."""
        if f.edge is None:
            return value
        excess = value.detach() - f.edge
        return value - excess * (excess.abs() < noise)

    centre = snapped(mean - size * apart / 2)
    close, reach, terms = _series(f, centre, size * half_gap_squared.detach().sqrt())
    ratio = size.where(close, 0) / reach
    square = half_gap_squared * ratio * ratio

    half_gap = root(half_gap_squared.where(~close, 0))
    upper, lower = f.at(snapped(centre + size * half_gap)), f.at(snapped(centre - size * half_gap))
    chord = (upper - lower) / (2 * half_gap).masked_fill(half_gap == 0, 1)

    # The line through the pair, and then the parabola that also meets the value that is apart.
    level = torch.where(close, polynomial(terms[::2], square), (upper + lower) / 2)
    slope = torch.where(close, polynomial(terms[1::2], square) * ratio, chord)
    distance, value = 1.5 * apart, f.at(snapped(mean + size * apart))
    curvature = (value - level - slope * distance) / (distance * distance - half_gap_squared)
    shifted = unit.addcmul((apart / 2).unsqueeze(-1), IDENTITY.like(unit))
    return shifted, (level - curvature * half_gap_squared, slope, curvature)

"""Functions of symmetric tensors in Mandel form, which stay smooth where principal values meet.

By the Cayley-Hamilton theorem, f(A) is a quadratic in A. So it needs no principal directions, whose
derivatives are infinite there. Its coefficients are divided differences of f. Where two or all three values
are close, they come from a Taylor series in smooth invariants.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import tensors
from .basics import dot, polynomial, root
from .constants import IDENTITY
from .spectral import polar_deviator, smooth_spectrum

# Within this fraction of its radius of convergence, a series of these orders is exact to rounding in float64.
_CLOSE = 0.03
_ORDERS = range(1, 10)

_Triple = tuple[Tensor, Tensor, Tensor]


class _Function(NamedTuple):
    """A function of a number, and its series: f(x + t radius(x)) is f(x) + Σ terms(x, f(x))[k − 1] tᵏ."""

    at: Callable[[Tensor], Tensor]
    radius: Callable[[Tensor], Tensor]
    terms: Callable[[Tensor, Tensor], Sequence[Any]]
    edge: float | None = 0  # the lower end of its domain, if it has one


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
    """A tensor to a power, which is a number, or a tensor with one exponent for each point."""
    steepness = 1 + abs(exponent)

    def binomials(_: Tensor, y: Tensor) -> list[Tensor]:
        terms = [y]
        for k in _ORDERS:
            terms.append(terms[-1] * ((exponent - (k - 1)) / (k * steepness)))
        return terms[1:]

    f = _Function(lambda x: x**exponent, lambda x: x / steepness, binomials)
    return _of_tensor(_smooth_at_zero(f, exponent) if isinstance(exponent, Tensor) else f, mandel)


def _smooth_at_zero(f: _Function, exponent: Tensor) -> _Function:
    """Give x and x² their exact series at zero, where the series of a general power has radius 0."""
    is_square = (exponent == 2).to(exponent.dtype)

    def is_exact(x: Tensor) -> Tensor:
        return (x == 0) & ((exponent == 1) | (exponent == 2))

    def terms(x: Tensor, y: Tensor) -> list[Tensor]:
        exact: list[Any] = [1 + is_square * (2 * x - 1), is_square, *[0] * (len(_ORDERS) - 2)]
        return [torch.where(is_exact(x), a, b) for a, b in zip(exact, f.terms(x, y), strict=True)]

    return _Function(f.at, lambda x: torch.where(is_exact(x), 1, f.radius(x)), terms)


def whole_power(mandel: Tensor, exponent: int) -> Tensor:
    """An integer power, by matrix products, which are smooth at a singular tensor too."""
    base = tensors.symmetric_inverse(mandel) if exponent < 0 else mandel
    full = torch.linalg.matrix_power(tensors.full_from_symmetric(base), abs(exponent))
    result = tensors.symmetric_part(full)
    return result if exponent else result + 0 * mandel  # NaN stays NaN


def _of_tensor(f: _Function, mandel: Tensor) -> Tensor:
    mean, (size, unit) = tensors.symmetric_trace(mandel) / 3, polar_deviator(mandel)
    close, radius, terms = _series(f, mean, size)
    step = tensors.deviator(mandel).where(close.unsqueeze(-1), 0) / radius.unsqueeze(-1)
    shifted, of_shifted = _by_differences(f, mean, size, unit)
    x = torch.where(close.unsqueeze(-1), step, shifted)
    a, b, c = [
        torch.where(close, near, far).unsqueeze(-1)
        for near, far in zip(_as_quadratic(terms, step), of_shifted, strict=True)
    ]
    return (b * x).addcmul(c, tensors.symmetric_square(x)).addcmul(a, IDENTITY.like(x))


def _series(f: _Function, centre: Tensor, distance: Tensor) -> tuple[Tensor, Tensor, list[Any]]:
    """A mask of where the series about `centre` is exact out to `distance`; its radius; and its terms."""
    holds = distance < _CLOSE * f.radius(centre).abs()
    # Each branch gets a harmless argument where it is not taken, or its gradient would spoil the other's.
    centre = centre.where(holds, 1)
    value = f.at(centre)
    return holds, f.radius(centre), [value, *f.terms(centre, value)]


def _as_quadratic(terms: Sequence[Any], traceless: Tensor) -> _Triple:
    """A polynomial in S as the coefficients of I, S and S², by Horner's rule and S³ = J₂ S + J₃ I."""
    j2, j3 = dot(traceless, traceless) / 2, tensors.symmetric_determinant(traceless)
    a, b, c = terms[-3:]
    for term in reversed(terms[:-3]):
        a, b, c = c * j3 + term, c * j2 + a, b
    return a, b, c


def _by_differences(f: _Function, mean: Tensor, size: Tensor, unit: Tensor) -> tuple[Tensor, _Triple]:
    """X, which is the unit deviator shifted to the centre of its close pair, and f in terms of I, X, X²."""
    isolated, half_gap_squared = smooth_spectrum(unit)
    noise = 8 * torch.finfo(mean.dtype).eps * (mean.abs() + size).detach()

    def snapped(value: Tensor) -> Tensor:
        """Move a value that is within rounding of the domain's edge onto it, so that a root is not NaN."""
        if f.edge is None:
            return value
        excess = value.detach() - f.edge
        return value - excess * (excess.abs() < noise)

    centre = snapped(mean - size * isolated / 2)
    close, radius, terms = _series(f, centre, size * half_gap_squared.detach().sqrt())
    ratio = size.where(close, 0) / radius
    square = half_gap_squared * ratio * ratio

    half_gap = root(half_gap_squared.where(~close, 0))
    upper, lower = f.at(snapped(centre + size * half_gap)), f.at(snapped(centre - size * half_gap))
    chord = (upper - lower) / (2 * half_gap).masked_fill(half_gap == 0, 1)

    # The line through the close pair, and then the parabola that also passes through the isolated value.
    level = torch.where(close, polynomial(terms[::2], square), (upper + lower) / 2)
    slope = torch.where(close, polynomial(terms[1::2], square) * ratio, chord)
    distance, value = 1.5 * isolated, f.at(snapped(mean + size * isolated))
    curvature = (value - level - slope * distance) / (distance * distance - half_gap_squared)
    shifted = unit.addcmul((isolated / 2).unsqueeze(-1), IDENTITY.like(unit))
    return shifted, (level - curvature * half_gap_squared, slope, curvature)

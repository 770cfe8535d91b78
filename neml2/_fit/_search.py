"""The search for the minimum. scipy takes the steps, and whether they have arrived is judged here."""

import itertools

import numpy as np
import torch
from numpy.linalg import norm
from scipy.optimize import least_squares  # type: ignore[import-untyped]

from .._report import shortened
from ._estimate import Estimate
from ._residuals import Residuals
from ._unknowns import Array

_MOST_SLOW_ROUNDS = 8
_FACTORS = [2.0 ** (sign * power) for power in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32) for sign in (-1, 1)]


def minimum(problem: Residuals) -> Estimate:
    """On a plateau, such as a yield stress above all the data, the search starts again from its edge."""
    best, complaint = _search(Estimate(problem, problem.unknowns.start))
    while not complaint and (edge := _edge_of_plateau(best)) is not None:
        other, of_other = _search(Estimate(problem, edge))
        if best.misfit**2 - other.misfit**2 <= max(other.remaining[1], best.precision * best.signal) ** 2:
            break
        best, complaint = other, of_other
    if complaint:
        place = ", ".join([f"{name} = {x:g}" for name, x in zip(problem.unknowns.names, best.x, strict=True)])
        raise RuntimeError(f"the fit has not converged. It ended at {shortened(place, 400)}. {complaint}")
    _require_derivatives(best)
    return best


def _search(estimate: Estimate) -> tuple[Estimate, str | None]:
    """Where rounds of descent end, each scaled anew; and what to tell the user if that is no minimum."""
    problem, slow_rounds = estimate.problem, 0
    for number in itertools.count():
        before, problem.failure = estimate.misfit, None
        x = torch.tensor(_descent(estimate, is_first=number == 0))
        failure, estimate = problem.failure, Estimate(problem, problem.unknowns.normalised(x).numpy())
        step, error = estimate.remaining
        if step <= 1e-3 * error:
            return estimate, None
        has_stalled = number > 0 and estimate.misfit >= before * (1 - 1e-9)
        slow_rounds += not estimate.misfit < before / 1000
        if has_stalled or slow_rounds == _MOST_SLOW_ROUNDS:
            break
    # Rounding ends the descent early where the data are exact, and so may a kink, as at a yield point.
    if step <= estimate.precision * estimate.signal or (has_stalled and step <= error and failure is None):
        return estimate, None
    return estimate, f"Near there, {failure}" if failure else "Start nearer, or give bounds."


def _descent(start: Estimate, is_first: bool) -> Array:
    """One run of scipy's, in variables that start at 1 and in which the residuals have the length 1."""
    problem, unknowns = start.problem, start.unknowns
    moving = start.varied | (start.free & ~start.without_effect(1e-10 * (start.misfit + start.signal)))
    if not (start.misfit and moving.any()):
        return start.x
    origin, low, high = start.x[moving], unknowns.low[moving], unknowns.high[moving]
    scale = np.minimum(start.misfit / start.effects[moving], high - low)
    if is_first:  # far from the minimum, a long step would throw a parameter of little effect on to a plateau
        scale = np.minimum(scale, np.where(origin == 0, np.inf, abs(origin)))

    def point(z: Array) -> Array:
        x = start.x.copy()
        x[moving] = np.clip(origin + scale * (z - 1), low, high)
        return x

    with np.errstate(all="ignore"):
        found = least_squares(
            lambda z: problem.attempt(point(z)) / start.misfit,
            np.ones(len(origin)),
            lambda z: problem.slopes(point(z), moving) * (scale / start.misfit),
            bounds=(1 + (low - origin) / scale, 1 + (high - origin) / scale),
            ftol=1e-9,
            xtol=1e-11,
            gtol=1e-15,
        )
    return point(found.x)


def _edge_of_plateau(estimate: Estimate) -> Array | None:
    """The nearest point, by factors on all the idle unknowns at once, at which those have an effect."""
    x, unknowns = estimate.x, estimate.unknowns
    origin = np.where(x == 0, 1.0, x)
    for factor in _FACTORS if estimate.idle.any() else ():
        trial = np.where(estimate.idle, np.clip(factor * origin, unknowns.low, unknowns.high), x)
        change = norm(estimate.problem.attempt(trial) - estimate.residuals)
        if change > max(estimate.remaining[1], estimate.precision * estimate.signal):
            return trial
    return None


def _require_derivatives(estimate: Estimate) -> None:
    """A derivative that is lost, wholly or in one term, would move the minimum and change its errors."""
    x, problem, unknowns = estimate.x, estimate.problem, estimate.unknowns
    rounding = max(estimate.precision, 1e-7) * (estimate.misfit + estimate.signal)

    def is_wrong(at: int, step: float) -> bool:
        move = step * (np.arange(len(x)) == at)
        low, high = np.clip([x - move, x + move], unknowns.low, unknowns.high)
        below, above, expected = problem.attempt(low), problem.attempt(high), estimate.jacobian @ (high - low)
        bend = abs(above + below - 2 * estimate.residuals) * expected.any()  # allows for curves and kinks
        return bool(norm((abs(above - below - expected) - bend).clip(0)) > rounding + 0.02 * norm(expected))

    for at in np.flatnonzero(estimate.free & (estimate.varied | (estimate.effects == 0))).tolist():
        step = estimate.scatter / estimate.effects[at] if estimate.varied[at] else 1e-2 * (abs(x[at]) or 1)
        if is_wrong(at, step / 100) and is_wrong(at, 3 * step):  # rounding may hide the short step
            raise RuntimeError(
                f"the residuals change with {unknowns.names[at]} otherwise than their derivative says. "
                "Compute with the value itself, without item, detach, rounding or Python's math."
            )

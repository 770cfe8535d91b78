"""The search for the minimum. scipy takes the steps, and convergence is judged here."""

import itertools
from functools import cached_property

import numpy as np
import torch
from numpy.linalg import norm
from scipy.optimize import least_squares  # type: ignore[import-untyped]

from .._report import shortened
from ._residuals import Array, Residuals


class Estimate:
    """The linearised problem at one point: how far away the minimum is, and how well it is determined.

    A step is measured by how much it changes the residuals, so the units of the parameters do not matter.

    Attributes:
        misfit: the norm of the residuals, and `scatter` their standard deviation.
        jacobian: its columns are zero for the unknowns that are not free.
        effects: the norm of each column.
        signal: the size of the model's output, estimated as |J| |x|, against which rounding is judged.
        count: the number of residuals, without those that are masked with 0.
        idle: the unknowns whose effect is lost in the scatter of the data, such as a rate beyond saturation.
    """

    def __init__(self, problem: Residuals, x: Array) -> None:
        self.problem, self.unknowns, self.x, self.residuals = problem, problem.unknowns, x, problem(x)
        self.free, self.misfit = self.unknowns.free(x), float(norm(self.residuals))
        self.jacobian = np.zeros((len(self.residuals), len(x)))
        self.jacobian[:, self.free] = problem.slopes(x, self.free)
        self.effects: Array = norm(self.jacobian, axis=0)
        self.count = int((self.jacobian.any(1) | (self.residuals != 0)).sum())
        self.signal = float(norm(abs(self.jacobian) @ abs(x)))
        self.scatter = self.misfit / max(self.count - self.free.sum(), 1) ** 0.5
        self.idle = self.without_effect(max(self.scatter, 1e-10 * self.signal))
        self.varied: Array = self.free & ~self.idle

    def without_effect(self, change: float) -> Array:
        """A mask of the unknowns that cannot change the residuals by this much, in at least one direction."""
        idle: Array = self.free & (self.effects == 0)
        for at in np.flatnonzero((self.effects > 0) & (self.effects * abs(self.x) < change)):
            for step in (change / self.effects[at], -change / self.effects[at]):
                moved = self.x + step * (np.arange(len(self.x)) == at)
                if self.unknowns.low[at] <= moved[at] <= self.unknowns.high[at]:
                    idle[at] |= norm(self.problem.attempt(moved) - self.residuals) < change / 10
        return idle

    @cached_property
    def precision(self) -> float:
        """The relative rounding of the Jacobian, with a margin. It is measured: a model may use float32."""
        if not self.varied.any():
            return 1e-11
        again = self.problem.slopes(self.x, self.varied, length=0.7)
        rounding = norm(again - self.jacobian[:, self.varied], axis=0) / self.effects[self.varied]
        return float(np.clip(30 * rounding.max(), 1e-11, 1e-4))

    @cached_property
    def on_bound(self) -> Array:
        """-1 or 1 for an unknown that the data push against its lower or upper bound, and otherwise 0."""
        push = -np.sign(self.residuals @ self.jacobian)
        room = np.where(push < 0, self.x - self.unknowns.low, self.unknowns.high - self.x)
        near = max(1e-4 * self.scatter, 1e-10 * self.signal)
        return np.where(self.varied & (np.where(self.varied, room, 0) * self.effects <= near), push, 0)

    @cached_property
    def remaining(self) -> tuple[float, float]:
        """The size of the Gauss-Newton step, and that of a step of one standard error (Bates and Watts)."""
        basis, strengths, _ = self._decomposed(self.varied & (self.on_bound == 0))
        basis = basis[:, strengths > self.precision]
        part, spare = basis.T @ self.residuals, self.count - basis.shape[1]
        return float(norm(part)), float(norm(self.residuals - basis @ part) / spare**0.5) if spare > 0 else 0

    def covariance(self) -> tuple[Array, Array]:
        """A matrix R for which R Rᵀ is the covariance, and a mask of the undetermined unknowns."""
        _, strengths, directions = self._decomposed(self.varied)
        is_firm = strengths > self.precision
        spreads = directions.T / np.maximum(strengths, self.precision)
        spare, undetermined = self.count - is_firm.sum(), self.free.copy()
        root = np.zeros((len(self.x), is_firm.sum()))
        if spare > 0:
            scatter = self.misfit / spare**0.5
            root[self.varied] = spreads[:, is_firm] / self.effects[self.varied, None] * scatter
            undetermined[self.varied] = norm(spreads[:, ~is_firm], axis=1) > norm(spreads[:, is_firm], axis=1)
        return root, undetermined

    def _decomposed(self, columns: Array) -> tuple[Array, Array, Array]:
        """The SVD of some columns, scaled to length 1. Rows of zeros ensure a singular value for each."""
        scaled, rows = self.jacobian[:, columns] / self.effects[columns], len(self.residuals)
        square = np.pad(scaled, [(0, max(columns.sum() - rows, 0)), (0, 0)])
        basis, strengths, directions = np.linalg.svd(square, full_matrices=False)
        return basis[:rows], strengths, directions


_MOST_SLOW_ROUNDS = 8
_FACTORS = [2.0 ** (sign * power) for power in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32) for sign in (-1, 1)]


def minimum(problem: Residuals) -> Estimate:
    """Find the minimum. On a plateau, such as a yield stress above all the data, restart from its edge."""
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
    """Descend in rounds, each scaled anew. Returns the end, and a hint for the user if it is no minimum."""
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
    """Run scipy once, with the variables scaled to start at 1, and the residuals to have the norm 1."""
    problem, unknowns = start.problem, start.unknowns
    moving = start.varied | (start.free & ~start.without_effect(1e-10 * (start.misfit + start.signal)))
    if not (start.misfit and moving.any()):
        return start.x
    origin, low, high = start.x[moving], unknowns.low[moving], unknowns.high[moving]
    scale = np.minimum(start.misfit / start.effects[moving], high - low)
    if is_first:  # a long first step could throw a parameter of little effect onto a plateau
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
    """The nearest point at which the idle unknowns have an effect, found by scaling them all alike."""
    x, unknowns = estimate.x, estimate.unknowns
    origin = np.where(x == 0, 1.0, x)
    for factor in _FACTORS if estimate.idle.any() else ():
        trial = np.where(estimate.idle, np.clip(factor * origin, unknowns.low, unknowns.high), x)
        change = norm(estimate.problem.attempt(trial) - estimate.residuals)
        if change > max(estimate.remaining[1], estimate.precision * estimate.signal):
            return trial
    return None


def _require_derivatives(estimate: Estimate) -> None:
    """Raise if finite differences contradict the Jacobian, since the minimum and errors would be wrong."""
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
                f"the derivative of the residuals with respect to {unknowns.names[at]} does not match how "
                "they change. Compute with the value itself, without item, detach, rounding or Python's math."
            )

"""What the residuals and their slopes at one point say: how far the minimum is, and how well it is known."""

from functools import cached_property

import numpy as np
from numpy.linalg import norm

from ._residuals import Residuals
from ._unknowns import Array


class Estimate:
    """Sizes of steps are given by how much they change the residuals, which needs no units.

    Attributes:
        jacobian: with zeros for the unknowns that are not free.
        effects: the lengths of its columns.
        count: of the residuals that say anything, unlike one that is masked with 0.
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
        """The unknowns that cannot change the residuals by this much, in one direction or the other."""
        idle: Array = self.free & (self.effects == 0)
        for at in np.flatnonzero((self.effects > 0) & (self.effects * abs(self.x) < change)):
            for step in (change / self.effects[at], -change / self.effects[at]):
                moved = self.x + step * (np.arange(len(self.x)) == at)
                if self.unknowns.low[at] <= moved[at] <= self.unknowns.high[at]:
                    idle[at] |= norm(self.problem.attempt(moved) - self.residuals) < change / 10
        return idle

    @cached_property
    def precision(self) -> float:
        """A margin above the rounding of the slopes. It is measured, since float32 may hide in a model."""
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
        """A matrix that gives the covariance when multiplied by its transpose, and who is not determined."""
        _, strengths, directions = self._decomposed(self.varied)
        is_firm = strengths > self.precision
        spreads = directions.T / np.maximum(strengths, self.precision)
        spare, undetermined = self.count - is_firm.sum(), self.free.copy()
        root = np.zeros((len(self.x), is_firm.sum()))
        if spare > 0:
            root[self.varied] = (
                spreads[:, is_firm] / self.effects[self.varied, None] * self.misfit / spare**0.5
            )
            undetermined[self.varied] = norm(spreads[:, ~is_firm], axis=1) > norm(spreads[:, is_firm], axis=1)
        return root, undetermined

    def _decomposed(self, columns: Array) -> tuple[Array, Array, Array]:
        """The SVD of some columns, each of length 1, with a singular value for each."""
        scaled, rows = self.jacobian[:, columns] / self.effects[columns], len(self.residuals)
        square = np.pad(scaled, [(0, max(columns.sum() - rows, 0)), (0, 0)])
        basis, strengths, directions = np.linalg.svd(square, full_matrices=False)
        return basis[:rows], strengths, directions

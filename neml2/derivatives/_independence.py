"""Checks that a function treats the entries along some axes independently.

A block is computed by moving all those entries at once. If the function couples them, it holds the sums of
the true derivatives, and nothing in it shows that.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

# Pushes one direction of one input through the function, and gives the derivative of each output.
Push = Callable[[torch.Tensor], Sequence[torch.Tensor]]


class Probe(NamedTuple):
    """A random direction, whose derivative the unit directions predict if the entries are independent."""

    mixture: torch.Tensor  # a weight for each unit direction
    factors: dict[int, torch.Tensor]  # for each axis under test, by position, a weight for each entry
    direction: torch.Tensor


def random_probe(units: torch.Tensor, positions: Sequence[int]) -> Probe:
    """A probe of these axes of an input, given its unit directions."""
    # Not torch's generator: this one leaves the global state alone and may be used under vmap.
    generator = np.random.default_rng(0)

    def weights(count: int) -> torch.Tensor:
        return torch.from_numpy(generator.uniform(0.5, 2.0, count)).to(units.device, units.dtype)

    mixture = weights(len(units))
    factors = {position: weights(units.shape[1 + position]) for position in positions}
    return Probe(mixture, factors, _weighted(units, mixture, factors))


def mismatches(
    probe: Probe, slopes: torch.Tensor, observed: torch.Tensor, places: dict[int, int]
) -> torch.Tensor:
    """Where an output's derivative along the probe is not what its `slopes` along the units predict.

    `places` gives the output's position for each of the input's axes under test.
    """
    factors = {places[position]: factor for position, factor in probe.factors.items()}
    slopes, observed = slopes.detach(), observed.detach()
    error = (observed - _weighted(slopes, probe.mixture, factors)).abs()
    precision = max(torch.finfo(slopes.dtype).eps, torch.finfo(probe.mixture.dtype).eps)
    return error > math.sqrt(precision) * _weighted(slopes.abs(), probe.mixture, factors).abs()


def coupled_axis(
    probe: Probe, push: Push, suspects: Sequence[torch.Tensor], places: Sequence[dict[int, int]]
) -> tuple[int, int] | None:
    """The position of an input's axis that is coupled and the number of the output that shows it, if any.

    A derivative that is zero but for rounding is a mismatch too. This test has no tolerance to be fooled by:
    an entry that is held still has a derivative of exactly zero, unless another entry reaches it.
    """
    if not any(suspect.any() for suspect in suspects):
        return None
    for position, factor in probe.factors.items():
        for moving in _separating_masks(len(factor)).to(factor.device):
            direction = probe.direction * _along(moving, position, probe.direction.ndim)
            for number, slope in enumerate(push(direction)):
                still = ~_along(moving, places[number][position], slope.ndim).to(slope.device)
                if (suspects[number] & still & (slope.abs() > 0)).any():
                    return position, number
    return None


def _separating_masks(size: int) -> torch.Tensor:
    """Few masks, among which each entry is on while any other one is off."""
    count = next(count for count in itertools.count(2) if math.comb(count, count // 2) >= size)
    # Of two different subsets of equal size, neither contains the other.
    subsets = np.array(list(itertools.islice(itertools.combinations(range(count), count // 2), size)))
    return torch.from_numpy(np.stack([(subsets == mask).any(-1) for mask in range(count)]))


def _weighted(stacked: torch.Tensor, mixture: torch.Tensor, factors: dict[int, torch.Tensor]) -> torch.Tensor:
    total = (stacked * _along(mixture, 0, stacked.ndim).to(stacked.device)).sum(0)
    for position, factor in factors.items():
        total = total * _along(factor, position, total.ndim).to(total.device)
    return total


def _along(vector: torch.Tensor, position: int, rank: int) -> torch.Tensor:
    return vector.reshape(-1, *[1] * (rank - position - 1))

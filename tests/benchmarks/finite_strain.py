"""`polar` and `log_strain` against the same through torch's decompositions, and grouped means of crystals.

python tests/benchmarks/finite_strain.py [--points 200000]

Times are the best processor times of several rounds, in which the two sides take turns.
"""

import argparse
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import numpy as np
import torch

from neml2.types import MRP, R2, compose, log_strain, polar, r2_from_sr2

ROUNDS = 5
MOST = 0.5  # of torch's time


def polar_by_svd(F):
    left, stretches, right = torch.linalg.svd(F)
    return left @ right, right.mT * stretches.unsqueeze(-2) @ right


def polar_by_eigh(F):
    squares, axes = torch.linalg.eigh(F.mT @ F)
    stretches = squares.sqrt().unsqueeze(-2)
    return F @ (axes / stretches @ axes.mT), axes * stretches @ axes.mT


def log_strain_by_eigh(F):
    squares, axes = torch.linalg.eigh(F @ F.mT)
    return axes * (squares.log() / 2).unsqueeze(-2) @ axes.mT


def milliseconds(*functions):
    def once(function):
        start = time.process_time()
        function()
        return 1e3 * (time.process_time() - start)

    return np.min([[once(function) for function in functions] for _ in range(ROUNDS)], axis=0)


def decompositions(points):
    data = torch.eye(3) + 0.1 * torch.randn(points, 3, 3, dtype=torch.float64)
    F = R2(data, dims="point")
    R, U = polar(F)
    for reference in (polar_by_svd, polar_by_eigh):
        torch.testing.assert_close((R.data, r2_from_sr2(U).data), reference(data), rtol=0, atol=1e-12)
    torch.testing.assert_close(r2_from_sr2(log_strain(F)).data, log_strain_by_eigh(data), rtol=0, atol=1e-12)
    ratios = []
    for ours, theirs in ((polar, polar_by_svd), (polar, polar_by_eigh), (log_strain, log_strain_by_eigh)):
        own, other = milliseconds(lambda f=ours: f(F), lambda f=theirs: f(data))
        ratios.append(own / other)
        print(f"{ours.__name__}: {own:.0f} ms, {ratios[-1]:.2f} of {theirs.__name__}")
    return max(ratios) <= MOST


def grouped_mean(points, grains):
    """Grains of very unequal sizes, whose points scatter by a few degrees."""
    members = (grains * np.random.default_rng(0).random(points) ** 2).astype(int)
    centres = MRP(MRP.rand(grains).data[members], dims="point")
    scatter = MRP(0.01 * torch.randn(points, 3, dtype=torch.float64), dims="point")
    groups = compose(centres, scatter).groupby(grain=("point", members))
    (elapsed,) = milliseconds(lambda: groups.mean(symmetry="cubic"))
    print(f"mean with symmetry of {len(groups)} grains: {elapsed:.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--points", type=int, default=200_000)
    points = parser.parse_args().points
    torch.set_num_threads(1)
    torch.manual_seed(0)
    is_fast = decompositions(points)
    for grains in (10, 1000, 20_000):
        grouped_mean(points, grains)
    sys.exit(not is_fast)


if __name__ == "__main__":
    main()

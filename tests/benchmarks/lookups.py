"""Time of `sel` among a million unsorted labels, against xarray.

    python tests/benchmarks/lookups.py

The target is to be as fast as xarray after the first call. The exit status is 1 if that is missed.
"""

import sys
import timeit
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import numpy as np
import torch
import xarray as xr

from neml2 import Scalar

LABELS = 10**6


def time_lookups():
    """Print a row for each kind of labels and key. Returns the largest ratio to xarray's time."""
    torch.set_num_threads(1)
    ids, numbers, worst = 3 * np.random.default_rng(0).permutation(LABELS), np.arange(float(LABELS)), 0
    print(f"{'labels':8}{'key':8}{'first, ms':>11}{'later, µs':>11}{'× xarray':>10}")
    for kind, labels in {"ids": ids, "strings": np.strings.add("n", ids.astype(str))}.items():
        for size, key in {"one": labels[777].item(), "10": labels[:10], "10,000": labels[::100]}.items():
            twins = [cls(numbers, dims="node", coords={"node": labels}) for cls in (Scalar, xr.DataArray)]
            calls = [lambda x=x, key=key: x.sel(node=key) for x in twins]
            first = timeit.timeit(calls[0], number=1)
            np.testing.assert_equal(calls[0]().to_numpy(), calls[1]().values)
            ours, theirs = np.min([[timeit.timeit(f, number=5) / 5 for f in calls] for _ in range(30)], 0)
            print(f"{kind:8}{size:8}{1e3 * first:11.0f}{1e6 * ours:11.0f}{ours / theirs:10.2f}")
            worst = max(worst, ours / theirs)
    return worst


if __name__ == "__main__":
    sys.exit(int(time_lookups() > 1))

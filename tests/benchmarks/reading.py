"""Memory of reading a part of a large Exodus file, and time of `sel` among a million labels.

    python tests/benchmarks/reading.py [--gigabytes 2] [--folder DIR]

The targets: one field at one time in under 0.5 GB, imports included; and each `sel` as fast as xarray's,
after the first call. The exit status is 1 if one is missed. Linux only.
"""

import argparse
import resource
import sys
import tempfile
import time
import timeit
from pathlib import Path

import netCDF4
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tests.benchmarks.convert import in_fresh_process, step_values, write_exodus

SIDE, FIELDS, LABELS = 58, 20, 10**6
ELEMENTS = SIDE**3


def write_input(path, steps):
    nodes = np.arange((SIDE + 1) ** 3).reshape(SIDE + 1, SIDE + 1, SIDE + 1)
    corners = [(i, j, k) for k in (0, 1) for i, j in [(0, 0), (1, 0), (1, 1), (0, 1)]]
    hexahedra = np.stack([nodes[i : i + SIDE, j : j + SIDE, k : k + SIDE].ravel() for i, j, k in corners], 1)
    with netCDF4.Dataset(path, "w", format="NETCDF3_64BIT_OFFSET") as file:
        file.set_fill_off()
        write_exodus(file, 0, FIELDS, ELEMENTS)
        file.createDimension("num_nodes", nodes.size)
        for axis, values in zip("xyz", np.indices(nodes.shape), strict=True):
            file.createVariable(f"coord{axis}", "f8", "num_nodes")[:] = values.ravel()
        for block, rows in enumerate(np.split(hexahedra, [ELEMENTS // 3]), 1):
            dims = (f"num_el_in_blk{block}", file.createDimension(f"num_nod_per_el{block}", 8).name)
            file.createVariable(f"connect{block}", "i4", dims).elem_type = "HEX8"
            file[f"connect{block}"][:] = rows + 1
        for step, field in np.ndindex(steps, FIELDS):
            file["time_whole"][step] = step
            for block, rows in enumerate(np.split(step_values(step, field, ELEMENTS), [ELEMENTS // 3]), 1):
                for component in range(6):
                    file[f"vals_elem_var{6 * field + component + 1}eb{block}"][step] = rows[:, component]


def read_part(path, step):
    """Seconds, and peak bytes after the imports and at the end."""
    import neml2.io

    imports, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    run = neml2.read(path, fields=["s7"], sel={"time": step})
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    np.testing.assert_allclose(run.s7.to_numpy(), step_values(step, 7, ELEMENTS), rtol=1e-15)
    return seconds, 1024 * imports, 1024 * peak


def time_lookups():
    """Print a row for each kind of labels and key. Returns the largest ratio to xarray's time."""
    import torch
    import xarray as xr

    from neml2 import Scalar

    torch.set_num_threads(1)
    ids, numbers, worst = 3 * np.random.default_rng(0).permutation(LABELS), np.arange(float(LABELS)), 0
    print(f"\n{'labels':8}{'key':8}{'first, ms':>11}{'later, µs':>11}{'× xarray':>10}")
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


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--gigabytes", type=float, default=2.0)
    parser.add_argument("--folder", type=Path, help="where to put the file")
    options = parser.parse_args()
    steps = int(np.ceil(options.gigabytes * 1e9 / (FIELDS * ELEMENTS * 48)))
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        path = Path(folder, "run.e")
        in_fresh_process(write_input, path, steps)
        seconds, imports, peak = in_fresh_process(read_part, path, steps // 2)
        print(
            f"One SR2 field on {ELEMENTS:,} elements at one time, from {path.stat().st_size / 1e9:.2f} GB: "
            f"{seconds:.2f} s and {peak / 1e9:.2f} GB of memory, of which imports take {imports / 1e9:.2f}"
        )
    return int(time_lookups() > 1 or peak > 0.5e9)


if __name__ == "__main__":
    sys.exit(main())

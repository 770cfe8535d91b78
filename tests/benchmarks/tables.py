"""Time and memory of `read` on tables of several kinds, at two sizes, and its time beside that of pandas.

python tests/benchmarks/tables.py --megabytes 4

Each measurement has a process of its own. Memory is the peak, as a multiple of the file. Linux only.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import neml2
from tests.benchmarks.files import resident_bytes

# The top of the file, its n-th row, and the options.
KINDS = {
    "full digits": ("time,a,b,c\n", lambda n: f"{n / 7},{n / 11},{n / 13},{n / 17}\n", {}),
    "short cells": ("a,b,c,d\n", lambda n: f"{n % 10},1,2,3\n", {}),
    "one long note": (f"a,b,note\n0,1,{'x' * 2000}\n", lambda n: f"{n},2.5,ok\n", {}),
    "distinct names": ("name,a\n", lambda n: f"g{n},2.5\n", {}),
    "decimal commas": ("time;a\n", lambda n: f"{n},5;{n % 999},25\n", {}),
    "long, with index=": ("e,p,a\n", lambda n: f"{n // 8},{n % 8},{n % 999}.5\n", {"index": ["e", "p"]}),
}


def write(path, top, row, size):
    with path.open("w") as file:
        written, number = file.write(top), 0
        while written < size:
            written, number = written + file.write(row(number)), number + 1


def measure(path, options):
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, start = resident_bytes("VmRSS"), time.process_time()
    neml2.read(path, **options)
    return time.process_time() - start, (resident_bytes("VmHWM") - before) / path.stat().st_size


def against_pandas(path, rows=300_000):
    """The best of nine runs of each. From version 3.1, the default of pandas is exact too."""
    readers = {
        "read": neml2.read,
        "exact pandas": partial(pd.read_csv, float_precision="round_trip"),
        "default pandas": pd.read_csv,
    }
    numbers = np.c_[np.arange(rows) / 7, np.random.default_rng(0).normal(size=(rows, 3))]
    print(f"{f'{rows:,} rows':20}", *[f"{name:>16}" for name in readers], f"{'× exact':>8}{'× default':>10}")
    for form in ("%.17g", "%.6e", "%.4f"):
        np.savetxt(path, numbers, form, ",", header="time,a,b,c", comments="")
        best = dict.fromkeys(readers, np.inf)
        for name in list(readers) * 9:
            with warnings.catch_warnings(action="ignore"):
                start = time.process_time()
                readers[name](path)
                best[name] = min(best[name], time.process_time() - start)
        ours, exact, default = best.values()
        print(
            f"{form:20}", *[f"{x:16.3f}" for x in best.values()], f"{ours / exact:8.1f}{ours / default:10.1f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=float, default=4)
    sizes = [parser.parse_args().megabytes * factor for factor in (1, 10)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        print(f"{'':20}", *[f"{f'{size:g} MB: seconds':>18}{'× file':>8}" for size in sizes])
        for kind, (top, row, options) in KINDS.items():
            write(path, top, row, len(top) + 100)
            neml2.read(path, **options)  # imports what it needs
            results = []
            for size in sizes:
                write(path, top, row, size * 1e6)
                with multiprocessing.get_context("fork").Pool(1) as pool:
                    results.append(pool.apply(measure, (path, options)))
            print(f"{kind:20}", *[f"{seconds:18.2f}{memory:8.1f}" for seconds, memory in results], flush=True)
        against_pandas(path)


if __name__ == "__main__":
    main()

"""Time and memory of `save` and `load`, against plain xarray on the same numbers.

python tests/benchmarks/files.py --gigabytes 1

Each measurement has a process of its own, and the contenders alternate. Memory is the peak above the
fields themselves, in units of one field. Linux only.
"""

import argparse
import multiprocessing
import re
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import torch
import xarray as xr

import neml2
import neml2.io

FIELDS, STEPS = 4, 20
CONTENDERS = ("xarray", "physical", "mandel")


def resident_bytes(entry):
    return 1024 * int(re.search(rf"{entry}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(action, contender, path, points):
    """Seconds, and bytes needed beyond the fields."""
    torch.set_num_threads(1)
    size = FIELDS * STEPS * points * 48
    if action == "save":
        path.unlink(missing_ok=True)
        data = {
            f"field{n}": torch.full((STEPS, points, 6), n + 0.5, dtype=torch.float64) for n in range(FIELDS)
        }
        fields = {
            name: neml2.SR2(x, dims=("time", "point"), coords={"time": range(STEPS)})
            for name, x in data.items()
        }
        dataset = xr.Dataset({name: (("time", "point", "sr2"), x.numpy()) for name, x in data.items()})
    calls = {
        ("save", False): lambda path: dataset.assign_coords(time=range(STEPS)).to_netcdf(path),
        ("save", True): lambda path: neml2.save(path, fields, packing=contender),
        ("load", False): xr.load_dataset,
        ("load", True): neml2.load,
    }
    warm_up(path.with_name("small.nc"))
    before, start = resident_bytes("VmRSS"), time.perf_counter()
    kept = calls[action, contender != "xarray"](path)
    seconds = time.perf_counter() - start
    del kept
    return seconds, resident_bytes("VmHWM") - before - (size if action == "load" else 0)


def warm_up(path):
    """Let both libraries import what they import on first use."""
    neml2.save(path, {"x": neml2.SR2.identity()})
    neml2.load(path)
    xr.load_dataset(path).to_netcdf(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gigabytes", type=float, default=1)
    parser.add_argument("--repeats", type=int, default=6)
    parser.add_argument("--folder", help="where the files go; by default the temporary folder")
    arguments = parser.parse_args()
    points = int(arguments.gigabytes * 1e9 / (FIELDS * STEPS * 48))
    results = {(a, c): [] for a in ("save", "load") for c in CONTENDERS}
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        for repeat in range(arguments.repeats):
            # Each goes first in turn: what came before decides how fast the system finds free pages.
            for contender in CONTENDERS[repeat % 3 :] + CONTENDERS[: repeat % 3]:
                for action in ("save", "load"):
                    with multiprocessing.get_context("fork").Pool(1) as pool:
                        task = (action, contender, Path(folder, "fields.nc"), points)
                        results[action, contender].append(pool.apply(measure, task))
    print(f"{arguments.gigabytes} GB in {FIELDS} SR2 fields; least time, most memory of {arguments.repeats}")
    print(f"{'':16}{'seconds':>9}{'× xarray':>10}{'extra fields':>14}")
    for (action, contender), runs in results.items():
        seconds, extra = min(run[0] for run in runs), max(run[1] for run in runs)
        ratio = seconds / min(run[0] for run in results[action, "xarray"])
        print(f"{action:6}{contender:10}{seconds:9.3f}{ratio:10.2f}{extra / (STEPS * points * 48):14.2f}")


if __name__ == "__main__":
    main()

"""Time and memory of every verb, reader and writer at two sizes, ten times apart.

    python tests/benchmarks/growth.py            # everything
    python tests/benchmarks/growth.py "sel|csv"  # the cases that match

The exit status is 1 if something grows more than twentyfold, or has no case in `growth_verbs.py` or
`growth_files.py`. Times are processor times on one thread, and memory is the peak above the inputs. It needs
Linux with glibc.
"""

import argparse
import ctypes
import gc
import os
import re
import resource
import sys
import tempfile
import time
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import growth_files
import growth_verbs
import numpy as np
import torch
from files import resident_bytes
from growth_verbs import members

import neml2

LIMIT = 20
FLOOR = np.array([2e-4, 5e6])  # fewer seconds and bytes than these are lost in the noise
TRIES = 3
MOST_BYTES = 5 * 10**9
SUITES = growth_verbs.SUITES + growth_files.SUITES
# These take one number, draw a picture, or need Argonne's package.
EXEMPT = {"explore", "item", "plot", "to_neml2"}


def without_a_case():
    tables = {
        neml2.Value: growth_verbs.VERBS | growth_verbs.OF_VALUES,
        neml2.Fields: growth_verbs.VERBS | growth_verbs.OF_FIELDS | growth_files.ON_A_MESH,
        neml2.Mesh: growth_files.ON_A_MESH | growth_files.IN_A_PLANE,
    }
    for cls, cases in tables.items():
        covered = EXEMPT | {name.split()[0] for name in cases}
        yield from [f"{cls.__name__}.{name}" for name in members(cls) if name not in covered]
    yield from growth_files.formats_without_a_case()


def cost(work, subject):
    """Seconds and bytes."""
    ctypes.CDLL(None).malloc_trim(0)  # or else the smaller size would live on memory that is already there
    Path("/proc/self/clear_refs").write_text("5")  # which resets the peak
    before, start = resident_bytes("VmRSS"), time.process_time()
    work(subject)
    return time.process_time() - start, resident_bytes("VmHWM") - before


def growth(work, suite):
    """The cost at the larger size, and its ratio to that at the smaller.

    Each run has a new subject, so that it pays for what is cached. The first also pays for imports.
    """
    small, large = [cost(work, suite.build(suite.size))], []
    for _ in range(TRIES):
        small.append(cost(work, suite.build(suite.size)))
        large.append(cost(work, suite.build(10 * suite.size)))
        ratios = np.min(large, 0) / np.maximum(np.min(small, 0), FLOOR)
        if ratios.max() <= LIMIT:
            break
    return np.min(large, 0), ratios


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="", help="to search for in 'suite: case'")
    pattern = re.compile(parser.parse_args().pattern)
    torch.set_num_threads(1)
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))  # what is quadratic then fails alone
    warnings.simplefilter("ignore")  # of the types that readers guess
    faults = [f"{name} has no case" for name in without_a_case()]
    for suite in SUITES:
        cases = {name: work for name, work in suite.cases.items() if pattern.search(f"{suite.title}: {name}")}
        if cases:
            title = f"{suite.title}, {suite.size:,} to {10 * suite.size:,}"
            print(f"\n{title:60}{'ms':>8}{'growth':>8}{'MB':>8}{'growth':>8}")
        for name, work in cases.items():
            gc.collect()
            gc.freeze()  # so that a collection in the middle of a case costs only what the case has made
            try:
                (seconds, size), ratios = growth(work, suite)
            except Exception as error:
                faults.append(f"{suite.title}: {name} fails with {error!r}")
                continue
            print(f"  {name:58}{1e3 * seconds:8.1f}{ratios[0]:8.1f}{size / 1e6:8.1f}{ratios[1]:8.1f}")
            if ratios.max() > LIMIT:
                faults.append(f"{suite.title}: {name} grows {ratios.max():.0f} times")
    print("", *faults or [f"Nothing grows more than {LIMIT} times."], sep="\n")
    return bool(faults)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        sys.exit(main())

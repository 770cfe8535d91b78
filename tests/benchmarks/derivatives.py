"""`jacobian` and a compiled stress update, against the same formulas on raw tensors.

python tests/benchmarks/derivatives.py [jacobian] [compile]

Each runs at its size and at ten times that, on one thread, with the contenders in shuffled turns. Times are
medians of processor time. Memory is the peak of one call, in a process of its own. Needs glibc.
"""

import argparse
import ctypes
import multiprocessing
import os
import random
import re
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import torch

import neml2
from neml2.types import SR2, Scalar, dev, macaulay, norm, tr

BULK, SHEAR = 160e3, 75e3
UNIT = torch.tensor([1, 1, 1, 0, 0, 0], dtype=torch.float64)


def typed_update(strain, radius):
    """Perfect plasticity by radial return."""
    trial = 2 * SHEAR * dev(strain)
    length = norm(trial)
    return BULK * tr(strain) * SR2(UNIT) + (1 - macaulay(length - radius) / length) * trial


def raw_update(strain, radius):
    trace = strain[..., :3].sum(-1, keepdim=True)
    trial = 2 * SHEAR * (strain - trace / 3 * UNIT)
    length = torch.linalg.vector_norm(trial, dim=-1, keepdim=True)
    return BULK * trace * UNIT + (1 - (length - radius[..., None]).clamp(min=0) / length) * trial


def inputs(points):
    torch.manual_seed(0)
    strain = 1e-3 * torch.randn(points, 6, dtype=torch.float64)
    radius = 200 + 100 * torch.rand(points, dtype=torch.float64)
    typed_strain = SR2(strain, dims="point", coords={"point": range(points)})
    return (strain, radius), (typed_strain, Scalar(radius, dims="point"))


def jacobians(points):
    raw, (strain, radius) = inputs(points)

    def ours(check):
        return lambda: neml2.jacobian(lambda strain: typed_update(strain, radius), strain, check=check).data

    return {
        "vmap(jacfwd)": lambda: torch.vmap(torch.func.jacfwd(raw_update))(*raw),
        "jacobian(check=False)": ours(False),
        "jacobian(check=True)": ours(True),
    }


def keep_freed_memory():
    """Or else page faults, which fall on whichever call comes next, outweigh the arithmetic."""
    trim_threshold, mmap_max = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
    ctypes.CDLL(None).mallopt(mmap_max, 0)


def seconds(calls, repeats):
    times = {name: [] for name in calls}
    for _ in range(repeats + 1):
        for name, call in random.sample(list(calls.items()), len(calls)):
            start = time.process_time()
            call()
            times[name].append(time.process_time() - start)
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def peak_megabytes(name, points):
    def resident(entry):
        return int(re.search(rf"{entry}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    torch.set_num_threads(1)
    jacobians(10)[name]()
    call = jacobians(points)[name]
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before = resident("VmRSS")
    call()
    return resident("VmHWM") - before


def report_jacobian(sizes, repeats):
    # The workers then hand freed arrays back at once, so that their peak is what they use.
    os.environ["MALLOC_MMAP_THRESHOLD_"] = "65536"
    print("| Points | Call | ms | Time against raw | Peak MB | Memory against raw |\n" + "|---" * 6 + "|")
    for points in sizes:
        calls = jacobians(points)
        for call in calls.values():
            torch.testing.assert_close(call(), calls["vmap(jacfwd)"](), rtol=1e-9, atol=1e-7)
        times = seconds(calls, repeats)
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            peaks = {name: pool.apply(peak_megabytes, (name, points)) for name in calls}
        for name in calls:
            print(
                f"| {points:,} | `{name}` | {1e3 * times[name]:.1f} "
                f"| {times[name] / times['vmap(jacfwd)']:.2f} "
                f"| {peaks[name]:.0f} | {peaks[name] / peaks['vmap(jacfwd)']:.2f} |"
            )


def compiled_updates(points):
    raw, typed = inputs(points)
    raw_compiled, typed_compiled = (
        torch.compile(update, fullgraph=True, dynamic=False) for update in (raw_update, typed_update)
    )
    torch.testing.assert_close(typed_compiled(*typed).data, raw_compiled(*raw))
    return {"raw": lambda: raw_compiled(*raw), "typed": lambda: typed_compiled(*typed), "copy": raw[0].clone}


def report_compile(sizes, repeats):
    print("| Points | Raw ms | Typed ms | Typed against raw | Typed against a copy |\n" + "|---" * 5 + "|")
    for points in sizes:
        raw, typed, copy = seconds(compiled_updates(points), 5 * repeats).values()
        print(
            f"| {points:,} | {1e3 * raw:.2f} | {1e3 * typed:.2f} | {typed / raw:.2f} | {typed / copy:.1f} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["jacobian", "compile"])
    parser.add_argument("--jacobian-points", type=int, default=10_000)
    parser.add_argument("--compile-points", type=int, default=200_000)
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    if not set(options.parts) <= {"jacobian", "compile"}:
        parser.error("the parts are jacobian and compile")
    torch.set_num_threads(1)
    keep_freed_memory()
    random.seed(0)
    if "jacobian" in options.parts:
        report_jacobian([options.jacobian_points, 10 * options.jacobian_points], options.repeats)
        print()
    if "compile" in options.parts:
        report_compile([options.compile_points, 10 * options.compile_points], options.repeats)


if __name__ == "__main__":
    main()

"""A whole job on one thread, lazily, in memory, and with PyVista and numpy a step at a time.

python tests/benchmarks/job.py --elements 512000 --steps 30

From an Exodus file: the mean stress by volume, each element's highest von Mises stress, and the peak. Each
contender runs in a new process, in turns, and all must agree. Times are the medians by the clock without the
imports, and memory is the peak of the whole process. The file stays in the system's cache. Linux only.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import numpy as np

COMPONENTS = ["xx", "yy", "zz", "yz", "zx", "xy"]


def ours(path, chunks):
    import dask
    import torch

    import neml2.io
    from neml2.types import von_mises

    def job(path):
        run = neml2.read(path, chunks=chunks)
        mises = von_mises(run.stress)
        results = {"mean": run.mesh.mean(run.stress), "highest": mises.max("time"), "peak": mises.max()}
        return [x.to_numpy() for x in neml2.Fields(results).compute().values()]

    torch.set_num_threads(1)
    with dask.config.set(scheduler="synchronous"):
        return measured(job, path)


def pyvista(path):
    import pyvista as pv
    from vtkmodules.vtkCommonCore import vtkSMPTools

    def job(path):
        reader, means, highest, volume = pv.get_reader(path), [], 0, None
        for step in range(reader.number_time_points):
            reader.set_active_time_point(step)
            grid = reader.read()[0][0]
            if volume is None:
                volume = grid.compute_cell_sizes(length=False, area=False)["Volume"]
            xx, yy, zz, yz, xz, xy = stress = [np.asarray(grid[f"stress_{x}"]) for x in COMPONENTS]
            squares = ((xx - yy) ** 2 + (yy - zz) ** 2 + (zz - xx) ** 2) / 2 + 3 * (xy**2 + yz**2 + xz**2)
            means.append([volume @ x / volume.sum() for x in stress])
            highest = np.maximum(highest, np.sqrt(squares))
        return [np.array(means), highest, highest.max()]

    vtkSMPTools.SetBackend("Sequential")
    return measured(job, path)


def measured(job, path):
    job(path.with_name("tiny.e"))  # so that everything is imported
    start = time.perf_counter()
    results = job(path)
    seconds, status = time.perf_counter() - start, Path("/proc/self/status").read_text()
    return seconds, int(status.partition("VmHWM:")[2].split()[0]) / 1e6, results


def write(path, elements, steps):
    from mesh import arrays

    import neml2

    given = arrays(elements)
    mesh = neml2.Mesh(given["position"], {"hex8": given["connectivity"]})
    neml2.save(
        step := path.with_suffix(".nc"),
        {"stress": neml2.SR2(given["stress"], dims="element", packing="physical")},
    )
    load = neml2.Scalar(np.sin(np.arange(steps) + 1.0), dims="time", coords={"time": np.arange(steps)})
    neml2.save(path, {"stress": load * neml2.read(step, chunks="auto").stress}, mesh=mesh)


def alone(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--elements", type=int, default=512_000)
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        alone(write, Path(folder, "tiny.e"), 8, 2)
        alone(write, path := Path(folder, "job.e"), arguments.elements, arguments.steps)
        jobs = {"PyVista": (pyvista, path), "lazily": (ours, path, "auto"), "in memory": (ours, path, None)}
        rounds = [{name: alone(*job) for name, job in jobs.items()} for _ in range(arguments.repeats)]
        for name in jobs:
            for found, expected in zip(rounds[0][name][2], rounds[0]["PyVista"][2], strict=True):
                np.testing.assert_allclose(found, expected, rtol=1e-3)  # its volumes are those of tetrahedra
        figures = {name: np.median([x[name][:2] for x in rounds], 0) for name in jobs}
        print(f"{path.stat().st_size / 1e9:.2f} GB\n{'':24}{'seconds':>8}{'/ PyVista':>11}{'peak, GB':>10}")
        alone(write, path, arguments.elements, 10 * arguments.steps)
        figures["lazily, 10 × the steps"] = alone(ours, path, "auto")[:2]
    for name, (seconds, memory) in figures.items():
        print(f"{name:24}{seconds:8.2f}{seconds / figures['PyVista'][0]:11.2f}{memory:10.2f}")


if __name__ == "__main__":
    main()

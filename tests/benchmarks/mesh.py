"""Time and memory of a mesh of distorted hexahedra, against PyVista, on one thread.

python tests/benchmarks/mesh.py --elements 1000000

Times are the median CPU time of some first calls, each on a new mesh; `to_nodes` follows `volume`, whose
result it uses. Memory is the peak, above the imports, of a process that loads the mesh and one stress and
does all these things, against the size of the file that holds them. Linux only.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import numpy as np
import pyvista as pv
import torch
from files import resident_bytes
from vtkmodules.vtkCommonCore import vtkSMPTools

from neml2 import Fields, Mesh
from neml2.types import SR2

PROBES = 250_000
NORMAL = (1, 0.5, 0.3)


def arrays(elements):
    cells, random = round(elements ** (1 / 3)), np.random.default_rng(0)
    grid = pv.StructuredGrid(*np.meshgrid(*[np.arange(cells + 1.0)] * 3, indexing="ij"))
    return {
        "position": np.array(grid.points) + random.uniform(-0.2, 0.2, grid.points.shape),
        "connectivity": grid.cast_to_unstructured_grid().cell_connectivity.reshape(-1, 8).astype(np.int32),
        "middle": np.full(3, cells / 2),
        "stress": random.random((cells**3, 6)),
        "points": random.uniform(0.5, cells - 0.5, (PROBES, 3)),
    }


def timed(times, name, call):
    start = time.process_time()
    result = call()
    times.setdefault(name, []).append(time.process_time() - start)
    return result


def ours(times, given):
    mesh = Mesh(given["position"], {"hex8": given["connectivity"]})
    stress = SR2(given["stress"], dims="element", packing="mandel")
    timed(times, "volume", lambda: mesh.volume)
    nodal = timed(times, "to_nodes", lambda: mesh.to_nodes(stress))
    times.setdefault("both", []).append(times["volume"][-1] + times["to_nodes"][-1])
    timed(times, "probe", lambda: mesh.probe(nodal, given["points"]))
    run = Fields({"stress": nodal}, mesh=mesh)
    timed(times, "boundary", run.boundary)
    timed(times, "section", lambda: run.section(given["middle"], NORMAL))


def theirs(times, given):
    grid = pv.UnstructuredGrid({pv.CellType.HEXAHEDRON: given["connectivity"].astype(int)}, given["position"])
    timed(times, "volume", lambda: grid.compute_cell_sizes(length=False, area=False))
    grid.cell_data["stress"] = given["stress"]
    nodal = timed(times, "to_nodes", grid.cell_data_to_point_data)
    times.setdefault("both", []).append(times["volume"][-1] + times["to_nodes"][-1])
    timed(times, "probe", lambda: pv.PolyData(given["points"]).sample(nodal))
    timed(times, "boundary", lambda: nodal.extract_surface(algorithm="dataset_surface"))
    timed(times, "section", lambda: nodal.slice(normal=NORMAL, origin=given["middle"]))


def memory(path):
    torch.set_num_threads(1)
    ours({}, arrays(1000))  # so that everything is imported
    before = resident_bytes("VmRSS")
    ours({}, np.load(path))
    return resident_bytes("VmHWM") - before


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--elements", type=int, default=10**6)
    parser.add_argument("--repeats", type=int, default=9)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    vtkSMPTools.SetBackend("Sequential")
    whole, tenth = arrays(arguments.elements), arrays(arguments.elements // 10)
    tenth["points"] = tenth["points"][: PROBES // 10]
    rows, distant = whole["connectivity"], dict(whole)
    distant["position"] = np.concatenate([whole["position"], whole["position"][rows[0]] + 1e9])
    distant["connectivity"] = np.concatenate([[np.arange(8) + len(whole["position"])], rows[1:]])
    runs = [(ours, whole, {}), (theirs, whole, {}), (ours, tenth, {}), (ours, distant, {})]
    for _ in range(arguments.repeats):
        for contender, given, times in runs:
            contender(times, given)
    print(f"{len(whole['stress']):,} hexahedra and {PROBES:,} probes")
    print(f"{'':10}{'seconds':>9}{'× PyVista':>11}{'a tenth / the whole':>21}{'× with one far away':>23}")
    for name in runs[0][2]:
        mine, other, small, far = [np.median(times[name]) for _, _, times in runs]
        print(f"{name:10}{mine:9.3f}{mine / other:11.2f}{small / mine:21.2f}{far / mine:23.2f}")
    with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(1) as pool:
        np.savez(path := Path(folder, "mesh.npz"), **whole)
        peak, size = pool.apply(memory, [path]), path.stat().st_size
    print(f"peak memory {peak / 1e6:.0f} MB, which is {peak / size:.1f} times the file's {size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()

"""The meshes and files that `growth.py` measures. A format is a line in `WRITERS` or `OF_OTHERS`."""

import shutil
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from growth_verbs import Suite, many_fields, numbers, shuffled

import neml2
from neml2 import SR2, Fields, Mesh, Vec
from neml2.io import _formats
from tests.io.calculix.jobs import write_frd
from tests.io.damask.files import write_damask
from tests.io.xdmf.files import Xdmf


@cache
def hexahedra(count):
    """Positions and connectivity of a box that is ten elements wide and high."""
    nodes = np.arange((count // 100 + 1) * 121).reshape(-1, 11, 11)
    corners = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)]
    cells = np.stack([nodes[i : i + count // 100, j : j + 10, k : k + 10].ravel() for i, j, k in corners], -1)
    return np.indices(nodes.shape, float).reshape(3, -1).T, cells


def run_on_a_mesh(elements=100, steps=1, fields=1, blocks=1):
    position, cells = hexahedra(elements)
    parts = {f"part_{number}": ("hex8", part) for number, part in enumerate(np.array_split(cells, blocks))}
    sets = {name: np.unique(part) for name, (_, part) in parts.items()}
    mesh = Mesh(position, parts, element_ids=shuffled(elements) + 1, node_sets=sets)
    run = {f"stress_{n}": SR2(numbers(steps, elements, 6), dims=("time", "element")) for n in range(fields)}
    run["u"] = Vec(numbers(steps, len(position), 3) / 10, dims=("time", "node"))
    return Fields(run, mesh=mesh).assign_coords(time=np.arange(float(steps)))


def plane_mesh(count):
    position, cells = hexahedra(100 * (count // 10))
    return Mesh(position[::11, :2], {"quad4": cells[::10, :4] // 11})


ON_A_MESH = {
    "Mesh": lambda run: Mesh(run.mesh.position, {"hex8": hexahedra(run.sizes["element"])[1]}),
    "volume": lambda run: run.mesh.volume,
    "boundary": lambda run: run.boundary(),
    "section": lambda run: run.section((0, 4.3, 0), (0, 1, 0.1)),
    "connectivity": lambda run: run.mesh.connectivity,
    "with_quadrature": lambda run: run.with_quadrature(8, order="xyz"),
    "to_qp": lambda run: run.mesh.with_quadrature(8, order="xyz").to_qp(run.u),
    "centroid": lambda run: run.mesh.centroid,
    "cylindrical": lambda run: run.mesh.cylindrical(run.stress_0),
    "dequantify": lambda run: run.mesh.quantify("mm").dequantify(),
    "displaced": lambda run: run.mesh.displaced(run.u).volume,
    "elements": lambda run: run.mesh.elements(dimension=3),
    "gradient": lambda run: run.mesh.gradient(run.u),
    "integrate": lambda run: run.mesh.integrate(run.u),
    "line": lambda run: run.mesh.line(run.u, (0, 1, 1), (1, 9, 9), n=run.sizes["element"] // 10),
    "mean of a selection": lambda run: run.mesh.mean(run.stress_0.isel(element=slice(None, None, -2))),
    "nodes": lambda run: run.mesh.nodes("part_0"),
    "probe": lambda run: run.mesh.probe(run.u, run.mesh.position.isel(node=slice(None, None, 10))),
    "quantify": lambda run: run.mesh.quantify("mm"),
    "to_units": lambda run: run.mesh.quantify("mm").to_units("m"),
    "to_elements": lambda run: run.mesh.to_elements(run.u),
    "to_nodes": lambda run: run.mesh.to_nodes(run.stress_0),
    "to_pyvista": lambda run: run.mesh.to_pyvista(run.isel(time=0)),
}
IN_A_PLANE = {"axisymmetric": lambda mesh: mesh.axisymmetric("x").volume}


def record(path, run):
    with neml2.Recorder(path) as recorder:
        for step in range(run.sizes["time"]):
            recorder.append(step, run.isel(time=step))


def record_three_steps(fields):
    with neml2.Recorder("steps.nc", "step") as recorder:
        for step in range(3):
            recorder.append(step, fields)


def save_state(run, path="state.vtu"):
    neml2.save(path, run.isel(time=0))


def write_result(path, run):
    """As NEML2's drivers do."""
    fields = run.drop_vars("u").items()
    torch.save(
        {f"output.{n}.{name}": step.clone() for name, x in fields for n, step in enumerate(x.data)}, path
    )


def write_as_damask(path, run):
    """With a phase for each block."""
    blocks, steps = run.mesh._topology.blocks, range(run.sizes["time"])
    phases = [[block.name] for block in blocks for _ in block.connectivity]
    outputs = {
        block.name: dict.fromkeys(run.drop_vars("u"), numbers(len(block.connectivity), 3, 3).numpy())
        for block in blocks
    }
    write_damask(path, phases, lambda _: outputs, steps)


def write_as_frd(path, run):
    sizes = [len(block.connectivity) for block in run.mesh._topology.blocks]
    fields = {f"F{at}": np.resize(x.data.numpy(), run.u.data.shape) for at, x in enumerate(run.values())}
    write_frd(path, *hexahedra(run.sizes["element"]), fields, np.repeat(range(1, len(sizes) + 1), sizes))


def write_as_dat(path, run):
    """With the deck that gives it its mesh."""
    position, cells = hexahedra(run.sizes["element"])
    with path.with_suffix(".inp").open("w") as file:
        for card, rows in [("*NODE", position), ("*ELEMENT, TYPE=C3D8R", cells + 1)]:
            np.savetxt(file, np.c_[1 : len(rows) + 1, rows], "%d", ",", header=card, comments="")
    with path.open("w") as file:
        for step in range(run.sizes["time"]):
            for name in run.keys() - {"u"}:
                title = f"\n {name} (elem, integ.pnt.,s) for set ALL and time {step + 1:14.7E}\n"
                rows = np.c_[1 : len(cells) + 1, run[name].data[step].numpy()]
                np.savetxt(file, rows, "%10d   1" + "%14.6E" * 6, header=title, comments="")


def write_as_xdmf(path, run):
    file = Xdmf(path, *hexahedra(run.sizes["element"]), "Hexahedron")
    for name, field in run.items():
        file.function(name, dict(enumerate(field.data.numpy())), "Node" if name == "u" else "Cell")
    file.close()


def write_workbook(path, run):
    """A tenth of the rows, since openpyxl is slow."""
    columns = {name: x.data[..., 0].ravel()[::10].numpy() for name, x in run.drop_vars("u").items()}
    pd.DataFrame(columns).to_excel(path, index=False)


# For each file, what writes a run to it.
WRITERS = {
    "run.nc": neml2.save,
    "split.nc": partial(neml2.save, split=True),
    "recording.nc": record,
    "run.zarr": neml2.save,
    "run.e": neml2.save,
    "run.csv": lambda path, run: neml2.save(path, run.drop_vars("u")),
    "run.vtu": lambda path, run: save_state(run, path),
    "run.pvd": neml2.save,
}
# Those that we only read.
OF_OTHERS = {"result.pt": write_result, "damask.hdf5": write_as_damask, "run.xdmf": write_as_xdmf}
OF_OTHERS |= {"run.xlsx": write_workbook, "nodal.frd": write_as_frd, "printed.dat": write_as_dat}
READ = WRITERS | OF_OTHERS


def write(name, subject):
    run, folder = subject
    shutil.rmtree(folder / name, ignore_errors=True)
    READ[name](folder / name, run)


def writing_and_reading(what, size, build):
    @cache
    def run_and_folder(size):
        folder = Path(f"{size} {what}")
        folder.mkdir()
        return build(size), folder

    def written(size):
        run, folder = run_and_folder(size)
        for name in READ:
            if not (folder / name).exists():
                write(name, (run, folder))
        return folder

    writers = {f"save {name}": partial(write, name) for name in WRITERS}
    readers = {f"read {name}": lambda folder, name=name: neml2.read(folder / name) for name in READ}
    readers["load run.nc"] = lambda folder: neml2.load(folder / "run.nc")
    readers["open_dataset run.nc"] = lambda folder: neml2.open_dataset(folder / "run.nc").close()
    yield Suite(f"{what} written", size, run_and_folder, writers)
    yield Suite(f"{what} read", size, written, readers)


def formats_without_a_case():
    run, folder = run_on_a_mesh(), Path()
    for name in READ:
        write(name, (run, folder))
    used = {_formats.find_format(folder / name).name for name in READ}
    written = {Path(name).suffix for name in WRITERS}
    unread = [each.name for each in _formats.FORMATS if each.name not in used]
    return unread + [x.name for x in _formats.writers() if x.writers.keys().isdisjoint(written)]


@cache
def table(rows, note=1):
    path = Path(f"{rows}_{note}.csv")
    lines = [f"{row},1,2,3,{'x' * (1 if row else note)}\n" for row in range(rows)]
    path.write_text("".join(["time,a,b,c,note\n", *lines]))
    return path


SUITES = [
    Suite("elements", 5_000, run_on_a_mesh, ON_A_MESH),
    Suite("blocks of a mesh", 20, lambda count: run_on_a_mesh(100 * count, blocks=count), ON_A_MESH),
    Suite("elements in a plane", 5_000, plane_mesh, IN_A_PLANE),
    *writing_and_reading("elements", 3_000, run_on_a_mesh),
    *writing_and_reading("steps", 20, lambda size: run_on_a_mesh(steps=size)),
    *writing_and_reading("fields", 20, lambda size: run_on_a_mesh(fields=size)),
    *writing_and_reading("blocks", 10, lambda size: run_on_a_mesh(100 * size, blocks=size)),
    Suite("fields of three steps", 200, many_fields, {"save recording.nc": record_three_steps}),
    Suite("fields of one state", 100, lambda size: run_on_a_mesh(fields=size), {"save run.vtu": save_state}),
    Suite("rows of short cells", 20_000, table, {"read .csv": neml2.read}),
    Suite(
        "rows and letters of a note", 1_000, lambda size: table(size, size // 5), {"read .csv": neml2.read}
    ),
]

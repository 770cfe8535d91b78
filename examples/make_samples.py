"""Write the files that the manual reads into samples/. Formulas stand in for solvers and test machines."""

import shutil
from pathlib import Path

import numpy as np

import neml2
from neml2.types import MRP, SR2, SSR4, WR2, Scalar, Vec, compose, exp_map, sym, tanh

MODULI = {"inclusion": 20e3, "steel": 200e3}  # MPa
POISSON = 0.3


def plate_mesh(cells=48):
    """A square of 3 mm, whose grid is bent to follow a circle of radius 1 mm around one corner."""
    ticks = np.linspace(0, 3, cells + 1)
    square = np.stack(np.meshgrid(ticks, ticks, indexing="ij"), -1).reshape(-1, 2)
    ring = square.max(-1)
    onto_circle = ring / np.linalg.norm(square, axis=-1).clip(1e-9)
    roundness = np.interp(ring, [0, 1, 3], [0, 1, 0])
    points = square * (1 + roundness * (onto_circle - 1))[:, None]

    grid = np.arange(len(points)).reshape(cells + 1, -1)
    quads = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], -1).reshape(-1, 4)
    inside = ring[quads].mean(-1) < 1
    return neml2.Mesh(
        points, {"inclusion": ("quad4", quads[inside]), "steel": ("quad4", quads[~inside])}
    ).quantify("mm")


def plate_displacement(mesh):
    """The exact solution for a bonded disc in an infinite body in plane strain, pulled along x by 1 MPa."""
    disc, steel = (modulus / (2 + 2 * POISSON) for modulus in MODULI.values())
    kappa = 3 - 4 * POISSON
    shear = (disc - steel) / (steel + kappa * disc)
    bulk = (kappa - 1) * (steel - disc) / (2 * disc + (kappa - 1) * steel)

    z = mesh.position.to_numpy() @ [1, 1j, 0]
    edge = np.where(abs(z) > 1, z, np.exp(1j * np.angle(z)))  # the strain inside the disc is uniform
    w = edge.conj()
    u = (kappa - 1) * edge + 2 * w + 2 * bulk / w - 2 * shear * (kappa / edge + edge / w**2 - 1 / w**3)
    u *= np.minimum(abs(z), 1) / (8 * steel)
    return Vec(np.c_[u.real, u.imag, 0 * u.real], dims="node")


def write_plate(folder):
    """A quarter of a plate with a soft inclusion, which is pulled along x to 100 MPa and partly released."""
    mesh = plate_mesh()
    pull = Scalar([0, 25, 50, 75, 100, 70, 40], dims="time", coords={"time": (range(7), {"units": "s"})})
    disp = (pull * plate_displacement(mesh)).assign_attrs(units="mm")
    strain = sym(mesh.gradient(disp))
    blocks = [
        SSR4.isotropic(E=modulus, nu=POISSON) @ strain.sel(element=mesh.elements(block))
        for block, modulus in MODULI.items()
    ]
    stress = neml2.concat(blocks, "element").assign_attrs(units="MPa")
    neml2.save(folder / "plate.e", neml2.Fields({"disp": disp, "stress": stress}, mesh=mesh))


def write_refinements(folder):
    """The steel of that plate at 100 MPa on three meshes, with its stress at the integration points."""
    for cells in (12, 24, 48):
        mesh = plate_mesh(cells).with_quadrature(4, order="xyz")
        strain = sym(mesh.gradient((100 * plate_displacement(mesh)).quantify("mm"), at="qp"))
        stress = SSR4.isotropic(E=MODULI["steel"], nu=POISSON).quantify("MPa") @ strain
        steel = neml2.Fields({"stress": stress}, mesh=mesh).sel(element=mesh.elements("steel"))
        neml2.save(folder / f"steel{cells}.nc", steel)


def write_creep(folder, generator):
    """A test machine's export in h, % and ksi, and a simulation of that test in s and MPa."""
    hours = np.arange(0, 49, 2)
    percent = 0.1 + 0.12 * (1 - np.exp(-hours / 5)) + 0.004 * hours + generator.normal(0, 0.003, hours.shape)
    rows = [f"{hour},{strain:.4f},29" for hour, strain in zip(hours, percent, strict=True)]
    header = ["Creep test 7", "", "time (h),strain (%),stress (ksi)"]
    (folder / "creep_test.csv").write_text("\n".join([*header, *rows, ""]))

    seconds = np.linspace(0, 2e5, 81)
    time = Scalar(seconds, dims="time", coords={"time": (seconds, {"units": "s"})})
    strain = (1e-3 + 1e-3 * tanh(time / 2e4) + 1.3e-8 * time).assign_attrs(units="1")
    stress = (200 + 0 * time).assign_attrs(units="MPa")
    neml2.save(folder / "creep_model.nc", {"strain": strain, "stress": stress})


def write_tension(folder):
    """Four grains of a duplex steel at five strain rates, each with its own time steps."""
    phases = ["ferrite", "austenite", "ferrite", "austenite"]
    grains = {"grain": [11, 12, 13, 14], "phase": ("grain", phases)}
    strength = Scalar([300, 400, 320, 440], dims="grain", coords=grains)
    volume = Scalar([4, 3, 2, 1], dims="grain")
    for number, rate in enumerate([1e-4, 1e-3, 1e-2, 0.1, 1], 1):
        steps = np.linspace(0, 0.01, 40 + number)
        strain = Scalar(steps, dims="time", coords={"time": (steps / rate, {"units": "s"})})
        flow = strength * rate**0.03
        stress = (flow * tanh(200e3 * strain / flow) * SR2.fill(1, 0, 0)).assign_attrs(units="MPa")
        fields = neml2.Fields(
            {"strain": strain, "stress": stress, "volume": volume}, attrs={"title": "tension"}
        )
        neml2.save(folder / f"tension{number}.nc", fields)


def write_grains(folder, generator, count=600):
    """Bunge angles and areas of grains that scatter around two textures of rolled sheet, cube and Goss."""
    ideal = MRP.from_euler(0, Scalar(generator.choice([0.0, 45.0], count), dims="grain"), 0, degrees=True)
    scatter = exp_map(WR2(generator.normal(0, np.radians(7), (count, 3)), dims="grain"))
    table = compose(scatter, ideal).euler_angles(degrees=True).to_pandas()
    table.assign(area=generator.lognormal(4, 0.5, count)).round(2).to_csv(folder / "grains.csv")


def copy_cylinder(folder):
    """A deck of a thick cylinder under pressure, with the results that CalculiX 2.20 gave for it."""
    for path in (Path(__file__).parent / "calculix").glob("cylinder.*"):
        shutil.copyfile(path, folder / path.name)


def write_all(folder=Path("samples")):
    folder.mkdir(exist_ok=True)
    generator = np.random.default_rng(0)
    write_plate(folder)
    write_refinements(folder)
    write_creep(folder, generator)
    write_tension(folder)
    write_grains(folder, generator)
    copy_cylinder(folder)


if __name__ == "__main__":
    write_all()

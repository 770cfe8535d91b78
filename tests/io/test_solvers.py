"""Solvers impose an unsymmetric F on a body's boundary and write their own files, from which we read it."""

import felupe
import numpy as np
import pytest
import skfem
from scipy.linalg import logm
from skfem.helpers import grad
from skfem.models.elasticity import linear_elasticity

import neml2
from neml2 import R2, SR2, Vec

F = np.array([[1.1, 0.2, 0.05], [0, 1.03, 0.1], [0.02, 0, 0.95]])
PLANE_F = np.array([[1.1, 0.2, 0], [-0.04, 1.03, 0], [0, 0, 1]])
LOG_STRAIN = logm(F.T @ F) / 2
ROWS, COLUMNS = "xx xy xz yx yy yz zx zy zz", "xx yx zx xy yy zy xz yz zz"


def assert_everywhere(field, cls, tensor):
    assert type(field) is cls
    found = field.to_numpy()
    if cls is SR2:
        tensor = tensor[[0, 1, 2, 1, 0, 0], [0, 1, 2, 2, 2, 1]]
    np.testing.assert_allclose(found, np.broadcast_to(tensor, found.shape), atol=1e-7)


def assert_deformed(run, name, tensor):
    """The displacements and the mesh give F, and the body is the unit cube or square."""
    assert type(run[name]) is Vec
    assert_everywhere(run.mesh.gradient(run[name]), R2, tensor - np.eye(3))
    assert run.mesh.volume.data.sum().item() == pytest.approx(1)


def solve_with_felupe(region, filename=None):
    """In two steps, of which the first goes half the way."""
    points = region.mesh.points
    field = felupe.FieldContainer([felupe.Field(region, dim=3)])
    is_outside = (np.isclose(points, 0) | np.isclose(points, 1)).any(1)
    u = points[is_outside] @ (F - np.eye(3)).T
    boundary = felupe.Boundary(field[0], mask=is_outside)
    solid = felupe.SolidBody(felupe.NeoHooke(mu=1, bulk=2), field)
    step = felupe.Step([solid], ramp={boundary: [u / 2, u]}, boundaries={"outside": boundary})
    felupe.Job([step]).evaluate(filename=filename, verbose=False, tol=1e-10)
    return field


CUBE = felupe.Cube(n=3)
REGIONS = {
    "hex8": lambda: felupe.RegionHexahedron(CUBE),
    "hex20": lambda: felupe.RegionQuadraticHexahedron(CUBE.add_midpoints_edges()),
    "hex27": lambda: felupe.RegionTriQuadraticHexahedron(CUBE.convert(2, True, True, True)),
    "tet10": lambda: felupe.RegionQuadraticTetra(CUBE.triangulate().add_midpoints_edges()),
}


@pytest.mark.parametrize("cell", REGIONS)
def test_felupe_xdmf(tmp_path, monkeypatch, cell):
    monkeypatch.chdir(tmp_path)  # where meshio puts the HDF5 file
    solve_with_felupe(REGIONS[cell](), "run.xdmf")
    run = neml2.read("run.xdmf")
    for step, tensor in enumerate([(F + np.eye(3)) / 2, F]):
        assert_deformed(run.isel(time=step), "Displacement", tensor)
        assert_everywhere(run["Deformation Gradient"].isel(time=step), R2, tensor)
    assert run["Logarithmic Strain"].dims[-1] == "component_6"
    assert run["Principal Values of Logarithmic Strain"].dims[-1] == "component_3"
    order = {"Logarithmic Strain": "xx yy zz xy yz xz"}
    last = neml2.read("run.xdmf", order=order, shear="engineering", isel={"time": -1})
    assert_everywhere(last["Logarithmic Strain"], SR2, LOG_STRAIN)


def test_felupe_vtu(tmp_path):
    solve_with_felupe(REGIONS["hex8"]()).view().mesh.save(path := tmp_path / "run.vtu")
    order = {
        "Deformation Gradient": COLUMNS,
        "Logarithmic Strain": "xx yy zz xy yz xz",
        "Displacement": "x y z",
    }
    run = neml2.read(path, order=order, shear="engineering")
    assert_deformed(run, "Displacement", F)
    assert_everywhere(run["Deformation Gradient"], R2, F)
    assert_everywhere(run["Logarithmic Strain"], SR2, LOG_STRAIN)


@pytest.mark.parametrize("suffix", [".xdmf", ".vtu"])
@pytest.mark.parametrize("name", ["Tri1", "Tri2", "Quad1", "Quad2", "Tet1", "Tet2", "Hex1", "Hex2"])
def test_scikit_fem(tmp_path, name, suffix):
    mesh = getattr(skfem, f"Mesh{name}").from_mesh(getattr(skfem, f"Mesh{name[:-1]}1")().refined())
    size, basis = mesh.dim(), skfem.Basis(mesh, skfem.ElementVector(mesh.elem()), intorder=4)
    tensor = F if size == 3 else PLANE_F
    imposed = ((tensor - np.eye(3))[:size, :size] @ mesh.doflocs).T.ravel()
    stiffness = linear_elasticity().assemble(basis)
    u = skfem.solve(*skfem.condense(stiffness, x=imposed, D=basis.get_dofs()))
    solved = grad(basis.interpolate(u)).mean(-1).transpose(2, 0, 1) + np.eye(size)
    data = {"point_data": {"u": u.reshape(-1, size)}, "cell_data": {"F": [solved.reshape(-1, size**2)]}}
    if suffix == ".xdmf" and size == 2:  # meshio refuses four columns there, and takes two by two
        data["cell_data"] = {"F": [solved]}
    mesh.save(path := tmp_path / f"run{suffix}", **data)
    run = neml2.read(
        path, order={"F": ROWS if size == 3 else "xx xy yx yy zz=1", "u": " ".join("xyz"[:size])}
    )
    assert_deformed(run, "u", tensor)
    assert_everywhere(run.F, R2, tensor)
    if suffix == ".xdmf":
        run = neml2.read(path)
        assert_deformed(run, "u", tensor)
        assert run.F.dims == ("element", f"component_{size**2}")

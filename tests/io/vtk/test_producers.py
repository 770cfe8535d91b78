"""What real programs write. The expected values are those that each run was given."""

import subprocess
import sys

import numpy as np
import pytest
import pyvista

import neml2
from neml2.types import R2, SR2, Scalar, Vec, von_mises
from tests.io.meshes import ParaView
from tests.io.vtk.files import cubes, write_xml

pytestmark = pytest.mark.filterwarnings("error")


def matrix(tensor):
    return [[tensor.component(row + column).data.flatten()[0].item() for column in "xyz"] for row in "xyz"]


def symmetric(tensor):
    pairs = [[min(row, column) + max(row, column) for column in "xyz"] for row in "xyz"]
    return [[tensor.component(pair).data.flatten()[0].item() for pair in row] for row in pairs]


@pytest.mark.parametrize(
    ("file", "order", "expected"),
    [
        ("fenicsx/cell.pvd", "xx xy yx yy - - - - - zz=0", [[100, 30, 0], [30, -50, 0], [0, 0, 0]]),
        ("fenicsx/sym.pvd", "xx xy yy xz yz zz - - -", [[1, 4, 5], [4, 2, 6], [5, 6, 3]]),
        ("fenicsx/F3.pvd", "xx xy xz yx yy yz zx zy zz", [[0, 1, 2], [3, 4, 5], [6, 7, 8]]),
        (
            "felupe_view.vtu",
            "xx yx zx xy yy zy xz yz zz",
            [[1.1, 0.2, 0.05], [0, 1.03, 0.1], [0.02, 0, 0.95]],
        ),
    ],
)
def test_nine_bare_components_wait_for_their_order(shared_data, file, order, expected):
    run = neml2.read(path := shared_data / "vtk" / file)
    [name] = [name for name, field in run.items() if field.dims[-1] == "component_9"]
    assert {type(field) for field in run.values()} <= {Scalar, Vec}
    tensor = neml2.read(path, order={name: order}, shear="tensor")[name]
    np.testing.assert_allclose(
        matrix(tensor) if type(tensor) is R2 else symmetric(tensor), expected, atol=1e-9
    )


@pytest.mark.parametrize(
    ("file", "vectors"),
    [
        ("kratos_plane.vtk", {"DISPLACEMENT"}),
        ("felupe_view.vtu", {"Field", "Displacement"}),
        ("kirsch_12.vtu", {"u"}),
    ],
)
def test_only_vectors_are_vectors(shared_data, file, vectors):
    run = neml2.read(shared_data / "vtk" / file)
    assert {name for name, field in run.items() if type(field) is not Scalar} == {*vectors, "position"}


@pytest.mark.parametrize(
    ("name", "is_vector"),
    [
        *[
            (name, True)
            for name in ("velocity", "U", "RF", "weight", "heat_flux", "signal", "triangle_normal")
        ],
        *[
            (name, False)
            for name in ("S", "eps_p", "Sig", "dsig", "tau", "eigenvalues", "Principal", "EulerAngles", "RGB")
        ],
    ],
)
@pytest.mark.parametrize(("depth", "width"), [(1, 2), (1, 3), (2, 2), (2, 3)])
def test_a_vector_has_three_components_or_in_a_plane_two(tmp_path, name, is_vector, depth, width):
    grid = pyvista.ImageData(dimensions=(2, 2, depth))
    grid.cell_data[name] = [[1.0, 2, 3][:width]]
    field = neml2.Fields(grid)[name]
    is_vector &= (depth, width) != (2, 2)
    assert type(field) is (Vec if is_vector else Scalar)
    assert field.data.tolist() == [[1, 2, 3][:width] + [0] * (3 - width) * is_vector]


def test_only_the_known_arrays_of_a_known_program_are_tensors(tmp_path):
    six, nine = np.arange(1.0, 7)[None], np.arange(9.0)[None]
    grid = cubes(1, sigma=six, ElasticStrain=six, PlasticStrain=six[:, :4], F=nine)
    grid.cell_data["phase/mechanical/F / 1"] = nine
    assert type(neml2.read(write_xml(tmp_path / "a.vtu", grid)).sigma) is Scalar
    grid.field_data["OGS_VERSION"] = np.int8([54, 46, 53])
    run = neml2.read(path := write_xml(tmp_path / "a.vtu", grid))
    assert {type(run[name]) for name in ("ElasticStrain", "PlasticStrain", "F")} == {Scalar}
    np.testing.assert_allclose(symmetric(run.sigma), [[1, 4, 6], [4, 2, 5], [6, 5, 3]])
    assert matrix(run["phase/mechanical/F / 1"]) == nine.reshape(3, 3).tolist()
    run = neml2.read(path, order={"ElasticStrain": "abaqus"}, shear={"ElasticStrain": "mandel"})
    assert run.ElasticStrain.component("xz").item() == pytest.approx(5 / 2**0.5)


def test_nine_components_in_the_order_of_paraviews_exodus_reader(tmp_path):
    rows = [[1.0, 2, 3], [4, 5, 6], [7, 8, 9]]
    mesh = neml2.Mesh(np.eye(4, 3), {"tet4": [[0, 1, 2, 3]]})
    neml2.save(tmp_path / "a.e", {"F": R2([rows], dims="element")}, mesh=mesh)
    path = write_xml(tmp_path / "a.vtu", ParaView(tmp_path / "a.e").grids()["tet4"])
    assert neml2.read(path).F.dims[-1] == "component_9"
    assert matrix(neml2.read(path, order={"F": "xx yy zz xy yz zx yx zy xz"}).F) == rows


def test_the_overlong_strain_of_akantu_is_left_out(shared_data):
    with pytest.warns(UserWarning, match="'strain' is left out.*too many values"):
        run = neml2.read(shared_data / "vtk" / "akantu_plane.vtu", order={"stress": "xx yx xy yy zz=0"})
    assert {name for name, x in run.items() if type(x) is not Scalar} == {
        "displacement",
        "stress",
        "position",
    }
    np.testing.assert_allclose(matrix(run.stress), [[1, 1.2, 0], [1.2, 1.4, 0], [0, 0, 0]])


def test_kratos_is_read_as_it_writes_by_default(shared_data):
    run = neml2.read(shared_data / "vtk" / "kratos_binary.vtk")
    stress = run.CAUCHY_STRESS_VECTOR
    assert (run.mesh.volume.sum().item(), type(run.GREEN_LAGRANGE_STRAIN_VECTOR)) == (
        pytest.approx(2),
        Scalar,
    )
    np.testing.assert_allclose(symmetric(stress), [[1.6, 2.4, 2], [2.4, 2, 1.6], [2, 1.6, 2.4]], rtol=1e-6)
    np.testing.assert_allclose(von_mises(stress).data, 6.1188235, rtol=1e-6)


def test_the_gauss_points_of_kratos_are_read_apart(shared_data):
    path, gauss = shared_data / "vtk" / "kratos_vtu3_RAW_2.vtm", "Structure3_element_gauss"
    with pytest.warns(UserWarning, match=rf"blocks=\['{gauss}'\]"):
        run = neml2.read(path)
    assert (list(run.mesh.elements("Structure3_elements")), run.sizes["node"]) == ([1, 2], 12)
    assert run.mesh.volume.sum().item() == pytest.approx(2)
    assert run.DISPLACEMENT.data.isfinite().all()
    stress = neml2.read(path, blocks=gauss).CAUCHY_STRESS_VECTOR
    assert (type(stress), stress.sizes["node"]) == (SR2, 16)


def test_two_functions_of_fenicsx_lie_on_one_mesh(shared_data):
    folder = shared_data / "vtk" / "fenicsx"
    run = neml2.read(folder / "two.pvd")
    assert (run.coords["time"].tolist(), run.sizes["node"], list(run)) == (
        [0, 1],
        9,
        ["u", "stress", "position"],
    )
    assert run.mesh.volume.sum().item() == pytest.approx(1)
    np.testing.assert_allclose(run.stress.data[..., :4], np.broadcast_to([100, 30, 30, -50], (2, 9, 4)))
    np.testing.assert_array_equal(run.u.data[1], pyvista.read(folder / "two_p0_000002.vtu")["u"])


def test_a_key_that_vtk_does_not_know_is_no_damage(shared_data):
    code = "import neml2, sys; print(neml2.read(sys.argv[1]).s.item())"
    path = shared_data / "vtk" / "exodus_via_pyvista.vtu"
    assert subprocess.check_output(
        [sys.executable, "-W", "error::UserWarning", "-c", code, path]
    ).split() == [b"1.0"]

import pickle
import re

import h5py
import meshio
import numpy as np
import pytest
from vtkmodules import vtkCommonDataModel

import neml2
from neml2 import R2, FileFormatError, Vec
from neml2.cli import main
from tests.io.declared.capped import ABSURD, assert_each_reads_or_is_refused
from tests.io.xdmf.files import POINTS, TRIANGLES, Xdmf

T = np.arange(5.0)
U = np.c_[POINTS * [0.1, 0.3], np.zeros(5)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.xdmf"


def plate(path, **options):
    file = Xdmf(path, **options).tags("edges", [[0, 3], [1, 0], [4, 1]], "PolyLine", [7, 8, 8])
    file.function("u", {0.5: U, 2: 4 * U}, kind="Vector")
    return file.function("p", {0.5: [[1.0], [2], [3]], 2: [[4.0], [5], [6]]}, "Cell").close()


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))
    return path


def test_felupe_gives_its_check_values(shared_data):
    path = shared_data / "xdmf" / "felupe_cube.xdmf"
    run = neml2.read(path, order={"Logarithmic Strain": "xx yy zz xy yz xz"}, shear="engineering")
    last, stretches = run.isel(time=-1), [1.5, 0.851770, 0.851770]
    assert run.sizes["time"] == 3
    for F in (last["Deformation Gradient"], last.mesh.gradient(last.Displacement) + R2(np.eye(3))):
        np.testing.assert_allclose(F.data, [np.diag(stretches)] * 8, atol=1e-6)
    np.testing.assert_allclose(last["Logarithmic Strain"].data[:, :3], [np.log(stretches)] * 8, atol=1e-6)
    assert run["Principal Values of Logarithmic Strain"].dims[-1] == "component_3"
    assert neml2.read(path)["Logarithmic Strain"].dims[-1] == "component_6"


def test_scikit_fem_gives_its_check_value(shared_data):
    run = neml2.read(shared_data / "xdmf" / "kirsch_12.xdmf")
    assert run.stress_xx.data.max().item() == pytest.approx(251.491, abs=1e-3)
    assert (type(run.u), run.u.dims, run.u.data[:, 2].any()) == (Vec, ("node", "vec"), False)


@pytest.mark.parametrize("inline", [False, True])
def test_the_collections_of_all_functions_share_one_mesh(path, inline):
    run = neml2.read(plate(path, inline=inline))
    assert (list(run), type(run.u), run.p.coords["time"].tolist()) == (["p", "u", "position"], Vec, [0.5, 2])
    np.testing.assert_array_equal(run.u.data, [U, 4 * U])
    assert run.p.data.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert run.mesh.volume.data.tolist() == pytest.approx([1, 1, 1])
    assert (run.mesh.nodes("edges_7").tolist(), run.mesh.nodes("edges_8").tolist()) == ([1, 4], [1, 2, 5])


def test_tags_find_their_cells_by_their_nodes(path):
    run = neml2.read(Xdmf(path).tags("part", [[2, 1, 4], [0, 1, 2]], "Triangle", [30, 10]).close())
    np.testing.assert_array_equal(run.part.data, [10, np.nan, 30])


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        ([[0, 1, 3]], "Triangle", [1]),
        ([[0, 1, 2], [2, 1, 0]], "Triangle", [1, 2]),
        ([[0, 1]], "PolyLine", [0.5]),
    ],
)
def test_a_grid_that_is_no_set_of_tags_is_read_apart(path, cells, kind, values):
    Xdmf(path).tags("other", cells, kind, values).function("T", {0: T}).close()
    with pytest.raises(FileFormatError, match="another mesh in grid 'other'.*grids="):
        neml2.read(path)
    assert neml2.read(path, grids="other").other.data.tolist() == values
    assert neml2.read(path, grids=["T"]).T.data.tolist() == [T.tolist()]
    assert main(["convert", str(path), str(path.with_suffix(".nc")), "--grids", "mesh,T"]) == 0
    with pytest.raises(ValueError, match="no grid 'others'.*'other'"):
        neml2.read(path, grids="others")


def test_a_function_is_nan_at_the_times_of_others_and_keeps_its_widest_type(path):
    file = Xdmf(path).function("n", {3: np.full(5, 300, "i2"), 1: np.full(5, 4, "i1")})
    run = neml2.read(file.function("T", {2: T.astype(">f8")}).close())
    assert run.n.coords["time"].tolist() == [1, 2, 3]
    np.testing.assert_array_equal(run.n.data[:, 0], [4, np.nan, 300])
    np.testing.assert_array_equal(run.T.data[:, 4], [np.nan, 4, np.nan])


def test_arrays_that_share_a_name_all_stay(path):
    file = Xdmf(path).tags("T", TRIANGLES, "Triangle", [7, 8, 9]).function("T", {0: T})
    run = neml2.read(file.function("time", {0: 2 * T}).close())
    assert [run[name].data.max().item() for name in ("T", "T_node", "time_node")] == [9, 4, 8]


@pytest.mark.parametrize(
    ("name", "kind", "row", "on_a_plane", "is_vector"),
    [
        ("v", "Vector", [1, 2], True, True),
        ("v", "Vector", [1, 2], False, False),
        ("v", "Vector", [1, 2, 3], False, True),
        ("v", "Vector", [1, 2, 3], True, False),
        ("v", "Matrix", [1, 2, 3], False, False),
        ("sigma", "Vector", [1, 2, 0], True, False),
        ("principal", "Vector", [1, 2, 3], False, False),
        ("v", "Tensor6", [1, 2, 3, 4, 5, 6], False, False),
        ("Deformation Gradient", "Tensor", np.eye(3), False, False),
    ],
)
def test_an_array_has_a_type_only_on_evidence(path, name, kind, row, on_a_plane, is_vector):
    file = Xdmf(path, np.c_[POINTS, T * (not on_a_plane)])
    field = neml2.read(file.function(name, {0: np.array([row] * 5, float)}, kind=kind).close())[name]
    assert field.dims[-1] == ("vec" if is_vector else f"component_{np.size(row)}")
    assert field.data[0, 0].tolist() == ([*row, 0][:3] if is_vector else np.ravel(row).tolist())


def test_order_passes_over_the_padding_of_a_plane_tensor(path):
    Xdmf(path).function("F", {0: [[1.0, 2, 3, 4, 0, 0, 0, 0, 0]] * 3}, "Cell", "Tensor").close()
    F = neml2.read(path, order={"F": "xx xy yx yy - - - - - zz=1"}).F
    assert F.data[0, 0].tolist() == [[1, 2, 0], [3, 4, 0], [0, 0, 1]]


CELLS = {  # meshio's name, VTK's class, and the measure of its reference cell
    "line": ("Line", 1),
    "line3": ("QuadraticEdge", 1),
    "triangle": ("Triangle", 1 / 2),
    "triangle6": ("QuadraticTriangle", 1 / 2),
    "quad": ("Quad", 1),
    "quad8": ("QuadraticQuad", 1),
    "quad9": ("BiQuadraticQuad", 1),
    "tetra": ("Tetra", 1 / 6),
    "tetra10": ("QuadraticTetra", 1 / 6),
    "pyramid": ("Pyramid", 1 / 3),
    "wedge": ("Wedge", 1 / 2),
    "wedge18": ("BiQuadraticQuadraticWedge", 1 / 2),
    "hexahedron": ("Hexahedron", 1),
    "hexahedron20": ("QuadraticHexahedron", 1),
    "hexahedron27": ("TriQuadraticHexahedron", 1),
}


@pytest.mark.parametrize("is_mixed", [False, True])
@pytest.mark.parametrize("name", CELLS)
def test_each_cell_that_meshio_writes_has_its_measure(path, name, is_mixed):
    cell = getattr(vtkCommonDataModel, f"vtk{CELLS[name][0]}")()
    points = np.reshape(cell.GetParametricCoords(), (-1, 3))
    rows = np.arange(len(points))[None]
    cells = [(name, rows), ("vertex", [[0]]), (name, rows)][: 3 if is_mixed else 1]
    meshio.write_points_cells(path, points, cells, cell_data={"n": [[n] for n in range(len(cells))]})
    run = neml2.read(path)
    assert run.n.data.tolist() == list(range(len(cells)))
    assert run.mesh.volume.data[::2].tolist() == pytest.approx([CELLS[name][1]] * (1 + is_mixed))
    assert run.mesh.to_pyvista().celltypes[0] == cell.GetCellType()


def test_cells_of_a_type_that_we_lack_keep_their_fields(path):
    run = neml2.read(Xdmf(path, cells=[range(5)], kind="Polygon").function("p", {0: [3.0]}, "Cell").close())
    assert run.p.data.tolist() == [[3]]
    with pytest.warns(UserWarning, match="type 'polygon'"):
        assert run.mesh.volume.data.isnan().all()


@pytest.mark.parametrize("other", [{"points": POINTS + 1}, {"cells": TRIANGLES[::-1]}])
def test_a_step_may_repeat_the_mesh_but_not_change_it(path, other):
    file = Xdmf(path).function("T", {0: T})
    file.function("T", {1: 2 * T}, mesh=file.mesh()).function("T", {2: T}, mesh=file.mesh(**other))
    assert neml2.read(file.close(), isel={"time": 1}).T.data.tolist() == (2 * T).tolist()
    with pytest.raises(FileFormatError, match="another mesh in grid 'T' at the time 2"):
        neml2.read(path)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ({1: np.c_[T, T]}, r"'T' has the shapes \[\(5,\), \(5, 2\)\]"),
        ({1: T[:3]}, "has 5 nodes, but 'T'"),
        ({0: T}, "'T' twice at the time 0"),
        ({"nan": T}, r"the times \[nan\]"),
        ({1: T * 1j}, "complex128"),
    ],
)
def test_steps_that_disagree_are_refused(path, steps, message):
    with pytest.raises(FileFormatError, match=message):
        neml2.open_dataset(Xdmf(path).function("T", {0: T}).function("T", steps).close())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"Temporal"', '"Spatial"', '<Grid Name="u" .*Spatial'),
        ('Center="Node"', 'Center="Edge"', '<Attribute Name="u"'),
        ('Center="Node"', 'ItemType="FiniteElementFunction"', "FiniteElementFunction"),
        ('Format="HDF"', 'Format="Binary"', "Binary"),
        ("<DataItem ", '<DataItem ItemType="HyperSlab" ', "HyperSlab"),
        ("<Topology ", '<Topology BaseOffset="1" ', "BaseOffset"),
        ("<Topology ", '<Topology Order="0 2 1" ', "Order"),
        ('"XY"', '"X_Y"', "X_Y"),
        ('"XY"', '"XYZ"', r"XYZ has the shape \(5, 2\)"),
        ('"Triangle"', '"Quadrilateral"', "nodes for a quadrilateral"),
        ('Dimensions="5 3"', 'Dimensions="3 5"', r"'u' declares \(3, 5\)"),
        ("</Grid>", '<Set Name="rim"/></Grid>', '<Set Name="rim">'),
        ("<xi:include ", '<xi:include href="other.xdmf" ', "other.xdmf"),
        ("@GridType='Uniform'", "@Name='other'", "one Topology and one Geometry"),
        ('<Time Value="2"/>', "", r"has the times \[\]"),
        ("run.h5:/1<", "run.h5:/99<", "no numbers at /99"),
        ("run.h5", "gone.h5", "gone.h5, which is missing"),
    ],
)
def test_what_is_not_understood_is_refused(path, old, new, message):
    with pytest.raises(FileFormatError, match=f"run.xdmf .*{message}"):
        neml2.open_dataset(replace(plate(path), old, new))


@pytest.mark.parametrize("cells", [[4, 0, 1, 2, 4, 0, 1], [3, 3, 0, 1, 2], [2, 3, 0, 1, 2]])
def test_a_mixed_topology_that_cannot_be_followed_is_refused(path, cells):
    with pytest.raises(FileFormatError, match="is cut short, or we lack its type"):
        neml2.read(Xdmf(path, cells=cells, kind="Mixed").close())


def test_fields_outlive_a_mesh_with_a_stray_node(path):
    with pytest.warns(UserWarning, match="mesh of .* cannot be read"):
        run = neml2.read(Xdmf(path, cells=[[0, 1, 9]]).function("T", {0: T}).close())
    assert (run.mesh, run.T.data.tolist()) == (None, [T.tolist()])


def test_numbers_are_sought_only_relative_to_the_file(path, tmp_path, monkeypatch):
    monkeypatch.chdir(plate(path).parent)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    plate(elsewhere / "a.xdmf").with_suffix(".h5").rename("a.h5")
    with pytest.raises(FileFormatError, match="which is missing"):
        neml2.read("elsewhere/a.xdmf")
    with neml2.open_dataset("run.xdmf") as dataset:
        monkeypatch.chdir(elsewhere)
        assert pickle.loads(pickle.dumps(dataset["p"].variable))[1].values.tolist() == [4, 5, 6]
    with pytest.raises(FileFormatError, match="not a relative path"):
        neml2.read(replace(path, "run.h5", str(tmp_path / "run.h5")))


@pytest.mark.parametrize("fault", ["unwritten", "link", "external", "huge"])
def test_a_dataset_must_hold_its_own_numbers(path, fault):
    Xdmf(other := path.with_name("other.xdmf")).close()
    with h5py.File(Xdmf(path).close().with_suffix(".h5"), "a") as file:
        del file["1"]
        if fault == "link":
            file["1"] = h5py.ExternalLink("other.h5", "1")
        elif fault == "huge":
            file.create_dataset("1", (10**12, 2), "f8", chunks=(5, 2))[:5] = POINTS
            replace(path, '"5 2"', f'"{10**12} 2"')
        else:
            file.create_dataset("1", (5, 2), "f8", external=[(other, 0, 80)] if fault == "external" else None)
    with pytest.raises((FileFormatError, MemoryError), match="holds no numbers at /1|declares 16,000.00 GB"):
        neml2.open_dataset(path)


def test_only_the_chosen_step_is_read(path):
    with h5py.File(Xdmf(path).function("T", {0: T / 7, 1: T}).close().with_suffix(".h5"), "a") as file:
        del file["3"]
        file.create_dataset("3", data=T / 7, fletcher32=True)
    heavy = path.with_suffix(".h5")
    heavy.write_bytes(heavy.read_bytes().replace((T / 7).tobytes(), bytes(40)))
    assert neml2.read(path, isel={"time": 1}).T.data.tolist() == T.tolist()
    with pytest.raises(FileFormatError, match=r"run\.h5 is damaged"):
        neml2.read(path)


def test_absurd_sizes_give_the_right_data_or_a_quick_error(tmp_path):
    mixed = Xdmf(tmp_path / "mixed.xdmf", cells=[5, 0, 1, 2, 3, 2, 2, 1, 4], kind="Mixed", inline=True)
    mixed.function("T", {0: np.random.default_rng(0).random(5)}).close()
    replace(mixed.path, '"Mixed"', '"Mixed" NumberOfElements="2"')
    cases = {}
    for original in [plate(tmp_path / "hdf.xdmf"), plate(tmp_path / "xml.xdmf", inline=True), mixed.path]:
        text = original.read_text()
        # The last are the code and the count of the polyline in the mixed topology.
        sizes = re.finditer(
            r'(?:Dimensions|NumberOfElements|NodesPerElement)="(\d+) ?(\d+)?|3 (2) (2) 1 4', text
        )
        for start, end in [match.span(at) for match in sizes for at in range(1, 5) if match[at]]:
            for size in ABSURD:
                (case := tmp_path / f"{len(cases)}.xdmf").write_text(f"{text[:start]}{size}{text[end:]}")
                cases[case] = original
    assert len(cases) > 130
    assert_each_reads_or_is_refused(cases, list(cases.values()))


def test_deep_nesting_is_refused(path):
    path.write_text(f"<Xdmf><Domain>{'<Grid>' * 200_000}{'</Grid>' * 200_000}</Domain></Xdmf>")
    with pytest.raises(FileFormatError, match="<Grid>"):
        neml2.read(path)

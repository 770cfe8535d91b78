"""VTK's kinds of file, its cells, and pieces as one mesh."""

import warnings

import numpy as np
import pytest
import pyvista
from vtkmodules.vtkIOLegacy import vtkDataSetWriter

import neml2
from neml2 import FileFormatError
from neml2.cli import main
from tests.io.vtk.files import (
    at,
    check_places,
    cubes,
    halves,
    write_collection,
    write_pvd,
    write_pvtu,
    write_xml,
)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("name", ["a.vti", "a.vtr", "a.vts", "a.vtu", "a.vtkhdf", "image.vtk", "cells.vtk"])
def test_every_kind_of_file_is_known_by_its_content(tmp_path, name, binary):
    grid = pyvista.ImageData(dimensions=(3, 4, 2), spacing=(1, 2, 3), origin=(1, 0, -2))
    casts = {".vtr": grid.cast_to_rectilinear_grid, ".vts": grid.cast_to_structured_grid, ".vti": grid.copy}
    grid = grid if name == "image.vtk" else casts.get(name[-4:], grid.cast_to_unstructured_grid)()
    at(0, grid).save(tmp_path / name, binary=binary or name == "a.vtkhdf")
    run = neml2.read((tmp_path / name).rename(tmp_path / "result"))
    assert (run.centre.dims, run.mesh.volume.sum().item()) == (("element", "vec"), pytest.approx(36))
    check_places(run)


def test_a_legacy_file_gives_all_its_arrays_and_may_lack_its_last_line_end(tmp_path):
    lines = ["# vtk DataFile Version 2.0", "by hand", "ASCII", "DATASET POLYDATA", "POINTS 3 float"]
    lines += ["0 0 0 2 0 0 0 3 0", "POLYGONS 1 4", "3 0 1 2", "CELL_DATA 1"]
    lines += [f"SCALARS {name} float\nLOOKUP_TABLE default\n{number}" for number, name in enumerate("ab")]
    (path := tmp_path / "a.vtk").write_text("\n".join([*lines, "TENSORS F float", "1 2 3 4 5 6 7 8 9"]))
    with pytest.warns(UserWarning, match="may be truncated"):
        run = neml2.read(path, order="xx xy xz yx yy yz zx zy zz")
    assert (run.b.item(), run.F.component("xy").item(), run.mesh.volume.item()) == (1, 2, pytest.approx(3))


@pytest.mark.parametrize("form", [1, 2], ids=["ascii", "binary"])
@pytest.mark.parametrize("cast", ["copy", "cast_to_structured_grid", "cast_to_unstructured_grid"])
def test_a_legacy_file_that_is_cut_within_an_array_is_refused(tmp_path, cast, form):
    warnings.filterwarnings("ignore", ".*may be truncated")
    grid, path = getattr(pyvista.ImageData(dimensions=(5, 2, 2)), cast)(), tmp_path / "a.vtk"
    grid.field_data["TIME"] = grid.cell_data["field"] = grid.cell_data["T"] = [1.0, 2, 3, 4]
    writer = vtkDataSetWriter()
    for name, setting in {"InputData": grid, "FileName": path, "Header": "a run", "FileType": form}.items():
        getattr(writer, f"Set{name}")(setting)
    writer.Write()
    run, whole = neml2.read(path), path.read_bytes()
    assert run["field"].data.tolist() == run["T"].data.tolist() == [1, 2, 3, 4]
    first, last = whole.index(b"FIELD"), whole.rindex(b"FIELD")
    ends = [whole.index(b"double\n", start) + 13 for start in (first, last)]
    for cut in [*range(first + 5, ends[0]), *range(ends[1] - 7, ends[1]), whole.index(b"default\n") + 11]:
        path.write_bytes(whole[:cut])
        with pytest.raises(FileFormatError, match=r"a\.vtk"):
            neml2.load(path)


def test_fields_lie_in_the_order_of_their_mesh(tmp_path):
    points = np.array(
        [[0.0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [2, 0, 0], [2, 1, 0], [4, 0, 0], [4, 1, 0]]
    )
    grid = pyvista.UnstructuredGrid([4, 0, 1, 2, 3, 3, 1, 4, 5, 4, 4, 6, 7, 5], [9, 5, 9], points)
    grid.cell_data["area"] = [1, 0.5, 2]
    run = neml2.read(path := write_xml(tmp_path / "a.vtu", grid))
    assert (run.coords["element"].tolist(), run.area.data.tolist()) == ([1, 3, 2], [1, 2, 0.5])
    np.testing.assert_allclose((run.area / run.mesh.volume).data, 1)
    np.testing.assert_allclose(run.mesh.centroid.isel(element=run.area.argmax("element")).data, [3, 0.5, 0])
    for name in ("b.e", "b.vtu"):
        assert main(["convert", str(path), str(tmp_path / name)]) == 0
        assert main(["diff", str(path), str(tmp_path / name), "--field", "area"]) == 0


def test_what_save_wrote_keeps_the_order_of_its_blocks(tmp_path):
    blocks = {"a": ("tri3", [[0, 1, 2]]), "b": ("quad4", [[0, 1, 2, 3]]), "c": ("tri3", [[0, 2, 3]])}
    mesh = neml2.Mesh([[0, 0], [2, 0], [2, 2], [0, 1]], blocks)
    neml2.save(tmp_path / "a.vtu", {"area": mesh.volume}, mesh=mesh)
    run = neml2.read(tmp_path / "a.vtu")
    np.testing.assert_allclose([run.area.data, run.mesh.volume.data], [[2, 3, 1]] * 2)
    assert list(run.mesh.elements("tri3_2")) == [3]


def test_mixed_cells_keep_their_numbers(tmp_path):
    examples = pyvista.examples.cells
    kinds = [examples.Tetrahedron, examples.Wedge, examples.Voxel, examples.TriQuadraticHexahedron]
    grid = pyvista.merge([kind().scale(n + 1) for n, kind in enumerate(kinds * 2)], merge_points=False)
    volumes = abs(grid.compute_cell_sizes()["Volume"])
    types = np.where(grid.celltypes == 29, 72, grid.celltypes)  # as FEniCSx writes hexahedra
    path = write_xml(tmp_path / "a.vtu", pyvista.UnstructuredGrid(grid.cells, types, grid.points))
    mesh = neml2.read(path).mesh
    np.testing.assert_allclose(mesh.volume.sel(element=range(1, 9)).data, volumes, rtol=1e-6)
    assert sorted(mesh.elements("hex27")) == (1 + np.flatnonzero(types == 72)).tolist()


def test_cells_that_we_lack_leave_the_fields_readable(tmp_path):
    grid = pyvista.examples.cells.PentagonalPrism()
    grid.cell_data["T"] = [3.0]
    run = neml2.read(write_xml(tmp_path / "a.vtu", grid))
    with pytest.warns(UserWarning, match="VTK cell 15"):
        assert (run["T"].item(), run.mesh.volume.data.isnan().item()) == (3, True)


@pytest.mark.parametrize("form", ["pvtu", "parts", "one file", "vtkhdf"])
def test_pieces_lose_their_ghosts_and_share_their_points(tmp_path, form):
    path = write_pvtu(tmp_path / "run.pvtu", halves())
    if form == "parts":
        parts = "".join(f'<DataSet timestep="0" part="{n}" file=".\\run_{n}.vtu"/>' for n in (0, 1))
        path.write_text(f'<VTKFile type="Collection"><Collection>{parts}</Collection></VTKFile>')
    elif form == "one file":
        first, second = [write_xml(path, piece, DataMode=1).read_text() for piece in halves()]
        path.write_text(first[: first.index("</UnstructuredGrid>")] + second[second.index("<Piece") :])
    elif form == "vtkhdf":
        pyvista.PartitionedDataSet(halves()).save(path := tmp_path / "run.vtkhdf")
    run = neml2.read(path)
    assert (run.sizes["element"], run.sizes["node"], list(run)) == (4, 20, ["centre", "x", "position"])
    check_places(run)


def test_shared_points_take_their_owners_value_and_there_is_no_field_if_two_owners_differ(tmp_path):
    left, right, empty = cubes(1), cubes(1, start=1), pyvista.UnstructuredGrid()
    left.point_data["T"], right.point_data["T"], right.cell_data["n"] = np.ones(8), np.full(8, 2.0), [5]
    with pytest.warns(UserWarning, match="'T' is left out.*differ in 'T' where they meet"):
        run = neml2.read(write_pvtu(tmp_path / "a.pvtu", [left, empty, right]))
    np.testing.assert_array_equal(run.n.data, [np.nan, 5])
    assert "T" not in run
    left.point_data["vtkGhostType"] = np.uint8(left.points[:, 0] == 1)
    assert neml2.load(write_pvtu(tmp_path / "a.pvtu", [left, right]))["T"].data.tolist() == [1] * 4 + [2] * 8


@pytest.mark.parametrize("suffix", ["vti", "vtr", "vts"])
def test_pieces_that_overlap_count_once(tmp_path, suffix):
    kind = {"vti": "ImageData", "vtr": "RectilinearGrid", "vts": "StructuredGrid"}[suffix]
    for start in range(3):
        grid = pyvista.ImageData(dimensions=(4, 3, 2), spacing=(0.1, 1, 1), offset=(start, 0, 0))
        casts = {"vtr": grid.cast_to_rectilinear_grid, "vts": grid.cast_to_structured_grid, "vti": grid.copy}
        at(0, casts[suffix]()).save(tmp_path / f"{start}.{suffix}")
    pieces = "".join(f'<Piece Source="{start}.{suffix}"/>' for start in range(3))
    (path := tmp_path / "run").write_text(f'<VTKFile type="P{kind}"><P{kind}>{pieces}</P{kind}></VTKFile>')
    run = neml2.read(path)
    assert (run.sizes["element"], run.sizes["node"], run.mesh.volume.sum().item()) == (
        10,
        36,
        pytest.approx(1),
    )
    check_places(run)


@pytest.mark.parametrize("second", [1, 0], ids=["cracked", "overlaid"])
def test_parts_may_be_one_mesh_with_different_arrays(tmp_path, second):
    parts = [pyvista.merge([cubes(1), cubes(1, start=second)], merge_points=False) for _ in range(2)]
    at(0, parts[0])
    parts[1].cell_data["n"], parts[1].point_data["p"] = [1, 2], np.arange(16.0)
    run = neml2.read(write_collection(tmp_path / "run.pvd", parts, 'part="{}"'))
    assert (run.n.data.tolist(), run.p.data.tolist()) == ([1, 2], list(range(16)))
    check_places(run)


def test_shared_points_take_an_array_from_a_piece_that_has_it(tmp_path):
    (right := cubes(1, start=1)).point_data["p"] = np.full(8, 3.0)
    run = neml2.read(write_pvtu(tmp_path / "a.pvtu", [cubes(1), right]))
    np.testing.assert_array_equal(run.p.data, np.where(run.position.data[:, 0] > 0, 3, np.nan))


@pytest.mark.parametrize(("first", "second"), [(10**9, 10**9 + 1), (1.0, 1.001), (1.0, np.nan)])
@pytest.mark.parametrize(("table", "rows"), [("point_data", 12), ("cell_data", 2), ("field_data", 1)])
def test_pieces_must_agree_beyond_rounding(tmp_path, table, rows, first, second):
    def write(name, values):
        pieces = [cubes(2, T=[1.0, 2]), cubes(2, start=1, T=[2.0, 3])]
        for piece, value in zip(pieces, values, strict=True):
            getattr(piece, table)["n"] = np.full(rows, value)
        return write_pvtu(tmp_path / f"{name}.pvtu", pieces)

    good, bad = write("good", [first, first + type(first)(1e-12)]), write("bad", [first, second])
    np.testing.assert_allclose(neml2.read(good).n.data, first)
    with pytest.warns(UserWarning, match="'n' is left out"):
        assert list(neml2.read(bad)) == ["T", "position"]
    series = write_pvd(tmp_path / "run.pvd", {0: good, 1: bad, 2: good})
    assert neml2.read(series, fields="T")["T"].data.tolist() == [[1, 2, 3]] * 3
    with pytest.raises(FileFormatError, match=r"at the time 1\.0, differ in 'n'"):
        neml2.read(series)


@pytest.mark.parametrize("hide", ["BlankPoint", "BlankCell"])
def test_a_hidden_point_hides_its_cells(tmp_path, hide):
    grid = at(0, pyvista.ImageData(dimensions=(4, 2, 2)).cast_to_structured_grid())
    getattr(grid, hide)(0)
    grid.save(tmp_path / "a.vts")
    run = neml2.read(tmp_path / "a.vts")
    assert (run.sizes["node"], run.mesh.volume.sum().item()) == (12, pytest.approx(2))
    check_places(run)


def test_the_faces_of_a_crack_stay_apart(tmp_path):
    cracked = pyvista.merge([cubes(1), cubes(1, start=1)], merge_points=False)
    path = write_pvtu(tmp_path / "a.pvtu", [at(0, cracked), at(0, cubes(1, start=2))])
    run = neml2.read(path)
    assert run.sizes["node"] == 20
    check_places(run)

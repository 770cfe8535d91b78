"""What `save` writes, as VTK's own readers see it."""

import shutil
import sys
import threading
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import neml2
from neml2._mesh import ELEMENT_TYPES, node_points
from tests.io.meshes import ELEMENT_IDS, NODE_IDS, TIMES, components, contents

pyvista = pytest.importorskip("pyvista")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("compression", [None, 1])
def test_vtk_reads_a_series(run, tmp_path, compression):
    run['a<b & "σ"'] = run.stress.component("xx") > 0.5
    run = run.assign_coords(phase=("element", ["α", "<b>", ""]), grain=("element", [4, 4, 9]))
    neml2.save(tmp_path / "R&D.pvd", run, compression=compression)
    reader = pyvista.get_reader(tmp_path / "R&D.pvd")
    assert reader.time_values == TIMES
    reader.set_active_time_value(0.5)
    grid, state = reader.read()[0], run.sel(time=0.5)
    assert (grid["element"].tolist(), grid["node"].tolist()) == (ELEMENT_IDS, NODE_IDS)
    assert (grid.volume, grid["grain"].tolist()) == (pytest.approx(3), [4, 4, 9])
    np.testing.assert_allclose(grid["stress"], components(state.stress, "xx yy zz xy yz xz"), rtol=1e-15)
    np.testing.assert_array_equal(grid["F"], components(state.F, "xx xy xz yx yy yz zx zy zz"))
    np.testing.assert_array_equal(grid["u"], state.u.data)
    np.testing.assert_array_equal(grid['a<b & "σ"'], state.stress.data[:, 0] > 0.5)
    assert (grid["load"], grid["TimeValue"]) == ([state.load.item()], [0.5])
    cells = grid.GetCellData()
    assert [cells.GetAbstractArray("phase").GetValue(at) for at in range(3)] == ["α", "<b>", ""]
    assert cells.GetArray("stress").GetComponentName(3) == "xy"


def test_a_vtu_of_a_selection(run, tmp_path):
    neml2.save(tmp_path / "out.vtu", run.sel(element=[20, 30], time=[2.0]))
    grid = pyvista.read(tmp_path / "out.vtu")
    assert grid.cell_centers().points[:, 0].tolist() == [0.5, 2.5]
    np.testing.assert_array_equal(grid["F"][:, 1], run.F.component("xy").data[2, [0, 2]])


def test_a_series_replaces_only_its_own_files(run, tmp_path):
    (tmp_path / "out_steps").mkdir()
    (tmp_path / "out_steps/step_0.vtu").write_text("someone else's")
    for part in (run, run.isel(time=[1])):
        neml2.save(tmp_path / "out.pvd", part)
    [step] = [entry.get("file") for entry in ElementTree.parse(tmp_path / "out.pvd").iter("DataSet")]
    assert set(contents(tmp_path)) == {tmp_path / name for name in ("out.pvd", "out_steps/step_0.vtu", step)}
    assert len(list(tmp_path.iterdir())) == 3


def test_another_programs_series_is_not_taken_for_ours(run, tmp_path):
    entry = '<DataSet timestep="0" part="0" file="load_steps/step_0.vtu"/>'
    (tmp_path / "load.pvd").write_text(f'<VTKFile type="Collection">{entry}</VTKFile>')
    with pytest.raises(FileExistsError, match="overwrite=True"):
        neml2.save(tmp_path / "load.pvd", run)
    neml2.save(shutil.copy(Path(__file__).parents[1] / "format_1/mesh.pvd", tmp_path), run)


def test_a_series_is_saved_through_a_link(run, tmp_path):
    (tmp_path / "real").mkdir()
    neml2.save(target := tmp_path / "real/out.pvd", run)
    (link := tmp_path / "out.pvd").symlink_to(target)
    neml2.save(link, new := run.isel(time=[2, 1]).assign_coords(time=[5.0, 6.0]))
    for path in (link, target):
        neml2.testing.assert_allclose(neml2.read(path).load, new.load)
    assert (link.is_symlink(), len([*tmp_path.iterdir()]), len([*target.parent.iterdir()])) == (True, 2, 2)


def test_a_copy_of_a_pvd_never_lists_a_later_run(run, tmp_path):
    neml2.save(path := tmp_path / "out.pvd", run)
    shutil.copy(path, tmp_path / "copy.pvd")
    for factor in (2, 3):
        neml2.save(path, run.assign(load=factor * run.load))
    with pytest.raises(neml2.FileFormatError, match="which is missing"):
        neml2.read(tmp_path / "copy.pvd")


def test_of_two_writers_one_leaves_a_whole_series_and_the_other_nothing(run, tmp_path, monkeypatch):
    neml2.save(path := tmp_path / "out.pvd", run)
    barrier, indent = threading.Barrier(2, timeout=60), ElementTree.indent
    monkeypatch.setattr(ElementTree, "indent", lambda tree: (barrier.wait(), indent(tree)))
    writers = [
        threading.Thread(target=neml2.save, args=(path, run.assign(n=run.load * 0 + n))) for n in (1, 2)
    ]
    for action in (threading.Thread.start, threading.Thread.join):
        for writer in writers:
            action(writer)
    assert neml2.read(path).n.data.tolist() in ([1] * 3, [2] * 3)
    assert len(list(tmp_path.iterdir())) == 2


def test_a_mesh_that_returns_to_its_start_comes_back(tmp_path):
    mesh = neml2.Mesh([[0], [1]], {"bar2": [[0, 1]]})
    stretch = neml2.Scalar([0.0, 2, 0], dims="time", coords={"time": TIMES})
    neml2.save(tmp_path / "a.pvd", {"stretch": stretch}, mesh=mesh.displaced(stretch * mesh.position))
    assert neml2.read(tmp_path / "a.pvd").mesh.volume.data[:, 0].tolist() == pytest.approx([1, 3, 1])


@pytest.mark.parametrize("name", ELEMENT_TYPES)
def test_a_type_of_element_is_kept_or_refused(tmp_path, name):
    points = np.asarray(node_points(ELEMENT_TYPES[name])).reshape(len(ELEMENT_TYPES[name].nodes), -1)
    mesh = neml2.Mesh(np.pad(points, [(0, 0), (0, 3 - points.shape[1])]), {name: [range(len(points))]})
    if name in "tri4 quad5 tet5 tet11 tet14 wedge16 wedge20 pyramid14 pyramid18 hex9".split():  # noqa: SIM905
        with pytest.raises(ValueError, match=rf"type '{name}'.*write \.e or \.nc"):
            neml2.save(tmp_path / "a.vtu", {}, mesh=mesh)
    else:
        neml2.save(tmp_path / "a.vtu", {}, mesh=mesh)
        assert list(neml2.read(tmp_path / "a.vtu").mesh.elements(name)) == [1]


@pytest.mark.parametrize(("axis", "volume"), [("x", 2 * np.pi), ("y", 8 * np.pi)])
def test_an_axis_of_revolution_comes_back(tmp_path, axis, volume):
    mesh = neml2.Mesh([[1, 0], [3, 0], [3, 1], [1, 1]], {"quad4": [[0, 1, 2, 3]]}).axisymmetric(axis)
    neml2.save(tmp_path / "a.vtu", {}, mesh=mesh)
    for run in (neml2.read(tmp_path / "a.vtu"), neml2.Fields(mesh.to_pyvista())):
        assert run.mesh.volume.item() == pytest.approx(volume)
    assert neml2.Fields(mesh.to_pyvista().rotate_x(90)).mesh.volume.item() == pytest.approx(2)


@pytest.mark.parametrize("name", ["TimeValue", "vtkGhostType", "vtkGhostLevels", "neml2_notes", "neml2_grid"])
def test_names_that_mean_something_to_a_reader_are_refused(run, tmp_path, name):
    state = run.isel(time=1)
    for fields in (state | {name: state.load}, state.assign_coords({name: ("element", list("abc"))})):
        with pytest.raises(ValueError, match=f"cannot hold the name '{name}'"):
            neml2.save(tmp_path / "a.vtu", fields)
    if name.startswith("vtk"):
        with pytest.raises(ValueError, match="would hide elements"):
            run.mesh.to_pyvista({name: run.mesh.volume})


def test_a_field_may_be_called_time_in_capitals(run, tmp_path):
    neml2.save(tmp_path / "a.vtu", {"TIME": neml2.Scalar(4.0)}, mesh=run.mesh)
    back = neml2.read(tmp_path / "a.vtu")
    assert (back.TIME.item(), "time" in back.sizes) == (4, False)


def test_vtk_needs_its_extra(run, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyvista", None)
    with pytest.raises(ImportError, match=r"extra 'vtk', or run: pip install pyvista"):
        neml2.save(tmp_path / "out.pvd", run)
    neml2.save(tmp_path / "out.e", run)

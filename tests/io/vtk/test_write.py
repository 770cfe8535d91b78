"""What `save` writes, as VTK's own readers see it."""

import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import neml2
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


def test_vtk_needs_its_extra(run, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyvista", None)
    with pytest.raises(ImportError, match=r"extra 'vtk', or run: pip install pyvista"):
        neml2.save(tmp_path / "out.pvd", run)
    neml2.save(tmp_path / "out.e", run)

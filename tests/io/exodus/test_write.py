"""What `save` writes, as VTK's own readers see it."""

import netCDF4
import numpy as np
import pytest

import neml2
from neml2.io._files import _stream
from neml2.types import Quaternion, Scalar
from tests.io.meshes import TIMES, ParaView, assert_same_fields, components, random

pyvista = pytest.importorskip("pyvista")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_a_selection_of_nodes_is_nan_elsewhere(run, tmp_path, monkeypatch):
    monkeypatch.setattr(_stream, "BLOCK_BYTES", 48)
    part = run.assign_coords(number=("node", np.arange(16))).isel(node=[14, 1, 2, 9])
    neml2.save(tmp_path / "out.e", part)
    assert_same_fields(neml2.read(tmp_path / "out.e"), part.sortby("number"))
    with netCDF4.Dataset(tmp_path / "out.e") as file:
        assert np.flatnonzero(np.isfinite(file["vals_nod_var1"][2].filled(np.nan))).tolist() == [1, 2, 9, 14]


@pytest.mark.parametrize("chunks", [None, {"time": 2, "element": 2, "sr2_mandel": 4}])
def test_a_dataset_streams_in_any_order(run, tmp_path, monkeypatch, chunks):
    monkeypatch.setattr(_stream, "BLOCK_BYTES", 32)
    dataset = run.to_xarray("mandel").transpose().isel(r2_i=[2, 0, 1], vec=[1, 2, 0], element=[2, 0, 1])
    neml2.save(tmp_path / "out.e", dataset.chunk(chunks) if chunks else dataset, mesh=run.mesh)
    assert_same_fields(neml2.read(tmp_path / "out.e"), run)


def test_paraview_sees_the_run(run, tmp_path):
    run["back"] = run.stress * Scalar([1, -2], dims="slip").retag(slip="sub")
    run["rate"] = run.stress.component("xy") * Scalar([1, 2, 3], dims="site").retag(site="sub")
    run["turn"] = random(Quaternion, element=3)
    neml2.save(tmp_path / "out.e", run)
    paraview = ParaView(tmp_path / "out.e")
    paraview.reader.GetNodeSetSelection().EnableAllArrays()
    assert paraview.times == TIMES
    grids, state = paraview.grids(0.5), run.sel(time=0.5)
    assert list(grids) == ["steel", "block_7", "left", "right"]
    grid, state = grids["block_7"], state.sel(element=[10, 20], node=grids["block_7"].point_data["ids"])
    assert (grid.cell_data["ids"].tolist(), grid.volume) == ([10, 20], pytest.approx(2))
    np.testing.assert_array_equal(grid.points, run.mesh.position.sel(node=state.coords["node"]).data)
    expected = {
        "stress": components(state.stress, "xx yy zz xy yz xz"),
        "back_2": -2 * components(state.stress, "xx yy zz xy yz xz"),
        "F": components(state.F, "xx yy zz xy yz zx yx zy xz"),
        "u": components(state.u, "x y z"),
        "turn": components(state.turn, "x y z w"),
        "rate_3": 3 * state.stress.component("xy").to_numpy(),
    }
    assert (
        paraview.reader.GetOutputDataObject(0).GetFieldData().GetArray("load").GetValue(0)
        == state.load.item()
    )
    for name, numbers in expected.items():
        np.testing.assert_allclose(grid[name], numbers, rtol=1e-15, err_msg=name)


@pytest.mark.parametrize(
    "file", ["nimble_plate_hole.e", "sierra_block_crush.ex2", "cube_HEX20.e", "biplane_mixed.exo"]
)
def test_paraview_sees_a_copy_as_it_sees_the_original(shared_data, tmp_path, file):
    neml2.save(tmp_path / "out.e", run := neml2.read(shared_data / "meshes" / file))
    original, copy = ParaView(shared_data / "meshes" / file), ParaView(tmp_path / "out.e")
    assert copy.times == (original.times if "time" in run.sizes else [])
    for paraview in (original, copy):
        paraview.reader.GetSideSetSelection().EnableAllArrays()
    theirs, ours = [paraview.grids(max(original.times, default=0)) for paraview in (original, copy)]
    assert list(ours) == list(theirs)
    for name, grid in theirs.items():
        for part in ("points", "cells", "celltypes"):
            np.testing.assert_array_equal(getattr(ours[name], part), getattr(grid, part))
        for array in {"ids", "element_side", *run} & {*grid.array_names}:
            np.testing.assert_allclose(ours[name][array], grid[array], rtol=1e-15, err_msg=array)


def test_a_plane_tensor_is_no_vector(run, tmp_path):
    plane = {f"s_{label}": run.stress.component(label) for label in ("xx", "xy", "yy", "zz")}
    neml2.save(tmp_path / "out.e", plane, mesh=run.mesh)
    seen = ParaView(tmp_path / "out.e").grids()["steel"]["s"]
    np.testing.assert_array_equal(seen[0], components(run.stress, "xx yy zz xy")[0, 0])


def test_an_exodus_file_that_another_tool_has_changed(run, tmp_path):
    neml2.save(tmp_path / "out.e", run)
    with netCDF4.Dataset(tmp_path / "out.e", "r+") as file:
        file["name_glo_var"][0, 0] = b"t"
    with pytest.warns(UserWarning, match="out.e is not as neml2.save wrote it"):
        back = neml2.read(tmp_path / "out.e")
    assert ("toad" in back, back.stress.attrs, back.mesh == run.mesh) == (True, {}, True)
    for name in ("stress", "F", "u"):
        np.testing.assert_allclose(back[name].data, run[name].data, rtol=1e-15)


@pytest.mark.parametrize(
    "option", [{"split": True}, {"packing": "mandel"}, {"compression": True}, {"mesh": 1}]
)
def test_options_that_exodus_lacks(run, tmp_path, option):
    with pytest.raises((ValueError, TypeError), match=next(iter(option))):
        neml2.save(tmp_path / "out.e", run, **option)


def test_steps_in_reverse_keep_their_zeros(run, tmp_path):
    load = Scalar([2, 1, 0], dims="time", coords={"time": [2.0, 1, 0]})
    neml2.save(tmp_path / "out.e", {"load": load}, mesh=run.mesh)
    assert neml2.read(tmp_path / "out.e").load.data.tolist() == [2, 1, 0]


@pytest.mark.parametrize(("length", "declared"), [(1, 32), (40, 43), (77, 80)])
def test_the_longest_name_is_declared_since_libmesh_refuses_more_than_80(run, tmp_path, length, declared):
    neml2.save(tmp_path / "out.e", {"s" * length: run.stress}, mesh=run.mesh)
    with netCDF4.Dataset(tmp_path / "out.e") as file:
        assert file.maximum_name_length == declared
    assert ParaView(tmp_path / "out.e").grids()["steel"]["s" * length].shape == (1, 6)


def test_a_name_too_long_for_libmesh(run, tmp_path):
    with pytest.warns(UserWarning, match="MOOSE, refuses a name of 81 bytes"):
        neml2.save(tmp_path / "out.e", {"s" * 78: run.stress}, mesh=run.mesh)

"""The mesh in a NetCDF file, as other programs select, save and draw it."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import neml2
from neml2 import AxisError, Fields, Mesh
from neml2.types import Scalar, Vec
from tests.io.meshes import assert_same_fields

# A clockwise rectangle of area 2, and triangles of 0.5 and 1.5, the last with nodes on its edges.
PLANE = [[0, 0], [2, 0], [2, 1], [0, 1], [3, 0], [0, 2.5], [1, 1], [1, 1.75], [0, 1.75]]
AREAS = [2, 0.5, 1.5]
EXPLAINED = r"""cf_role|"(element|node)" must be strictly|standard_name='time'|for mesh_[xy] when"""


def plane_run():
    blocks = {"quad4": [[0, 3, 2, 1]], "tri3": [[1, 4, 2]], "tri6": [[3, 2, 5, 6, 7, 8]]}
    mesh = Mesh(PLANE, blocks, element_ids=[7, 5, 9], node_sets={"tip": [4, 5]})
    return Fields({"p": Scalar([10.0, 20, 30], dims="element"), "u": mesh.position}, mesh=mesh)


def through_xarray(run, tmp_path, change):
    neml2.save(tmp_path / "ours.nc", run)
    change(xr.load_dataset(tmp_path / "ours.nc")).to_netcdf(tmp_path / "theirs.nc")
    return neml2.read(tmp_path / "theirs.nc")


@pytest.mark.parametrize("make", [plane_run, "run"])
def test_xarray_loads_and_saves_all(request, tmp_path, make):
    run = request.getfixturevalue(make) if make == "run" else make()
    back = through_xarray(run, tmp_path, lambda dataset: dataset)
    assert_same_fields(back, run)
    assert (back.mesh, list(back), back.attrs) == (run.mesh, list(run), run.attrs)
    loaded = Fields(xr.load_dataset(tmp_path / "ours.nc"))
    assert_same_fields(loaded, run)
    assert (loaded.mesh, list(loaded), loaded.attrs) == (run.mesh, list(run), run.attrs)


@pytest.mark.parametrize(
    ("change", "areas", "mean"),
    [
        (lambda x: x.sel(element=[9, 7]), {7: 2, 9: 1.5}, 65 / 3.5),
        (lambda x: x.sortby("element").isel(node=slice(None, None, -1)), {7: 2, 5: 0.5, 9: 1.5}, 75 / 4),
        (lambda x: x.isel(element=[1, 0], node=[4, 0, 1, 2, 3]), {7: 2, 5: 0.5}, 30 / 2.5),
        (lambda x: x.assign_coords(element=[1, 2, 3]).transpose(), {1: 2, 2: 0.5, 3: 1.5}, 75 / 4),
        (lambda x: 2 * x.drop_vars("u"), {7: 2, 5: 0.5, 9: 1.5}, 150 / 4),
        (lambda x: x.rename(mesh_x="x"), {7: 2, 5: 0.5, 9: 1.5}, 75 / 4),
    ],
)
def test_a_mesh_that_xarray_has_selected_reads_back(tmp_path, change, areas, mean):
    back = through_xarray(plane_run(), tmp_path, change)
    volume = back.mesh.volume
    assert dict(zip(volume.coords["element"], volume.to_numpy(), strict=True)) == pytest.approx(areas)
    assert back.mesh.mean(back.p).item() == pytest.approx(mean)
    assert 5 in back.mesh.nodes("tip")


def test_a_moving_mesh_follows_xarrays_times(run, tmp_path):
    growth = Scalar([0, 1, 2], dims="time", coords={"time": run.coords["time"]})
    moving = Fields(run, mesh=run.mesh.displaced(growth * run.mesh.position))
    back = through_xarray(moving, tmp_path, lambda x: x.isel(time=[2, 0]))
    np.testing.assert_allclose(back.mesh.volume.sum("element").to_numpy(), [81, 3])
    back = through_xarray(moving, tmp_path, lambda x: x.isel(time=1))
    np.testing.assert_allclose(back.mesh.volume.to_numpy(), [8, 8, 8])


def test_elements_without_their_nodes_have_no_mesh_and_still_need_weights(tmp_path):
    with pytest.warns(UserWarning, match="come without one"):
        cut = through_xarray(plane_run(), tmp_path, lambda x: x.isel(node=[0, 1, 2, 3]))
    alone = through_xarray(plane_run(), tmp_path, lambda x: x[["p"]])
    array = neml2.from_xarray(xr.load_dataset(tmp_path / "ours.nc")["p"])
    for p in (cut.p, alone.p, array):
        with pytest.raises(AxisError, match="weights="):
            p.mean("element")
        assert p.mean("element", weights=1).item() == 20


def test_a_join_of_different_meshes_has_none(tmp_path):
    other = Mesh(PLANE, {"quad4": [[0, 1, 2, 3]], "tri3": [[2, 4, 1]], "tri6": [[3, 2, 5, 6, 7, 8]]})
    parts = [plane_run().to_xarray(), Fields({"p": other.volume}, mesh=other).to_xarray()]
    joined = xr.concat(
        [part.drop_vars(["u", "vec"], errors="ignore") for part in parts], "element", "minimal"
    )
    with pytest.warns(UserWarning, match="join of different meshes"):
        assert Fields(joined).mesh is None


@pytest.mark.parametrize("name", ["out.nc", "out.zarr"])
def test_fields_may_have_the_names_and_other_entries_than_the_mesh(tmp_path, name):
    run = plane_run().isel(element=[2, 0, 1], node=[5, 4])
    run |= {"mesh": run.p, "mesh_x": run.p, "mesh_corner": Vec.fill(1, 2, 3)}
    neml2.save(tmp_path / name, run)
    back = neml2.read(tmp_path / name)
    assert_same_fields(back, run)
    assert (back.mesh, set(back)) == (plane_run().mesh, set(run))


def test_xugrid_finds_the_same_areas(tmp_path):
    xugrid = pytest.importorskip("xugrid")
    neml2.save(tmp_path / "plane.nc", plane_run())
    with xugrid.open_dataset(tmp_path / "plane.nc") as dataset:
        np.testing.assert_allclose(dataset.ugrid.grid.area, AREAS)
        assert dataset["p"].isel(element=[1]).ugrid.grid.area.tolist() == [0.5]


def test_the_cf_checker_objects_only_to_what_the_manual_explains(run, tmp_path):
    checker = shutil.which("compliance-checker", path=Path(sys.executable).parent)
    if checker is None:
        pytest.skip("compliance-checker is absent")
    neml2.save(tmp_path / "plane.nc", plane_run())
    neml2.save(tmp_path / "solid.nc", run)
    for name in ("plane.nc", "solid.nc"):
        command = [checker, "--test=cf:1.11", "--format=json", "--output=-", tmp_path / name]
        report = json.loads(subprocess.run(command, capture_output=True, text=True, check=False).stdout)
        found = {message for check in report["cf:1.11"]["all_priorities"] for message in check["msgs"]}
        assert [message for message in found if not re.search(EXPLAINED, message)] == []

"""`Fields` stay true to their mesh through their verbs."""

import numpy as np
import pytest

import neml2
from neml2 import SR2, AxisError, Fields, Mesh, Scalar, Vec
from tests.io.meshes import small_run

LOAD = Scalar([100, 200], dims="element")


def bars(middle=1):
    return Mesh([[0], [middle], [3]], {"bar2": [[0, 1], [1, 2]]})


def test_fields_without_ids_get_the_mesh_s():
    later = Fields(mesh=bars())
    later["load"] = LOAD
    for run in (Fields({"load": LOAD}, mesh=bars()), later, Fields(mesh=bars()).assign(load=LOAD)):
        assert run.mesh.mean(run.sortby("load", ascending=False).load).item() == pytest.approx(500 / 3)


@pytest.mark.parametrize(
    "change",
    [
        lambda run: run.drop_vars("element"),
        lambda run: run.assign_coords(element=[2, 1]),
    ],
)
def test_the_labels_that_the_mesh_needs_cannot_change(change):
    growth = Scalar([0, 1], dims="time", coords={"time": [0, 1]})
    run = Fields({"load": growth * LOAD}, mesh=bars().displaced(growth * bars().position))
    assert run.assign_coords(element=[1, 2], kind=("element", ["a", "b"])).mesh is run.mesh
    with pytest.raises(AxisError, match="the mesh finds entries by the labels of"):
        change(run)
    assert change(Fields(dict(run))).mesh is None


def test_fields_on_different_meshes_do_not_merge():
    with pytest.raises(AxisError, match="different meshes"):
        Fields({"a": LOAD}, mesh=bars()) | Fields({"b": LOAD}, mesh=bars(2))


def test_a_field_of_another_file_is_refused_however_it_was_read(shared_data, tmp_path):
    mesh, other = (
        neml2.read(shared_data / "meshes/nimble_plate_hole.e").mesh,
        shared_data / "fields/poly8_sym6.e",
    )
    for fields in (neml2.load(other), neml2.read(other, sel={"element": [3, 1]})):
        with pytest.raises(AxisError, match="is from another mesh"):
            mesh.mean(fields["stress"])
    with neml2.open_dataset(other) as dataset, pytest.raises(AxisError, match="from another mesh"):
        neml2.save(tmp_path / "a.e", dataset[["stress"]], mesh=mesh)


def test_points_in_other_units_are_converted():
    run, point = small_run(), Vec([5e-4, 5e-4, 5e-4], attrs={"units": "m"})
    for call in (run.mesh.probe, lambda x, end: run.mesh.line(x, (0, 0, 0), end)):
        np.testing.assert_allclose(call(run.u, point).to_numpy(), call(run.u, (0.5, 0.5, 0.5)).to_numpy())


def test_cylindrical_on_a_moving_mesh_and_beside_missing_components():
    moving = bars().displaced(Scalar([0, 1], dims="time") * bars().position)
    parts = moving.cylindrical(LOAD * SR2.fill(1, 2, np.nan, np.nan, np.nan, 0))
    assert parts.rr.data.tolist() == [[100, 200]] * 2
    assert parts.zz.isnull().data.tolist() == [[True, True]] * 2


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (
            lambda run: run.assign(stress_vm=run.stress.component("xx")),
            "'stress_vm' for a component of 'stress'",
        ),
        (lambda run: run.isel(time=[0, 1, 1]), "steps with the same time"),
        (lambda run: run.rename(u="disp").isel(node=[0, 1]), "moves the nodes by 'disp'"),
    ],
)
def test_what_paraview_would_misread_warns(tmp_path, change, text):
    with pytest.warns(UserWarning, match=text):
        neml2.save(tmp_path / "a.e", change(small_run()))


def test_a_moving_mesh_follows_fields_to_one_time(tmp_path):
    growth = Scalar([0, 1, 2], dims="time", coords={"time": [0.0, 5.0, 10.0]})
    run = Fields({"load": growth * LOAD}, mesh=bars().displaced(growth * bars().position))
    run = run.assign_coords(step=("time", [7, 8, 9]))
    neml2.save(tmp_path / "run.nc", run)
    for state in (
        run.isel(time=[2, 1]).isel(time=-1),
        run.sel(time=5, element=[1]),
        run.sel(step=8),
        run.sel(time=[0, 10]).interp(time=5),
        run.isel(time=[1]).squeeze("time"),
        neml2.read(tmp_path / "run.nc", isel={"time": 1}),
    ):
        np.testing.assert_allclose(state.mesh.volume.to_numpy(), 2 * bars().volume.to_numpy())

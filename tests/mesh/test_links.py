"""The axes `element` and `node` know their mesh, and a mesh with an axis follows the verbs."""

import pickle

import netCDF4
import numpy as np
import pytest
import torch
import xarray as xr

import neml2
from neml2 import AxisError, Fields, Mesh, Scalar, Vec, types
from neml2.testing import assert_identical

LOADS = np.array([100.0, 200, 400])
SIZES = np.array([1.0, 3, 6])


def bars(sizes=SIZES, rows=((0, 1), (1, 2), (2, 3))):
    return Mesh(np.cumsum([0, *sizes])[:, None], {"bar2": rows}).quantify("mm")


def on(mesh):
    return Fields({"load": Scalar(LOADS, dims="element").quantify("MPa")}, mesh=mesh)


def saved(name, read):
    def through_a_file(value, folder):
        neml2.save(folder / name, {"load": value})
        return read(folder / name)["load"]

    return through_a_file


ROUTES = {
    "as it is": lambda x, _: x,
    "arithmetic": lambda x, _: Scalar([1, 1, 1], dims="element", coords={"element": [1, 2, 3]}) * x,
    "pickle": lambda x, _: pickle.loads(pickle.dumps(x)),
    "torch.save": lambda x, folder: torch.save(x, folder / "x.pt") or torch.load(folder / "x.pt"),
    "xarray": lambda x, _: neml2.from_xarray(x.to_xarray().isel(element=slice(None))),
    "parts": lambda x, _: neml2.concat([x.isel(element=[0]), x.isel(element=[1, 2])], "element"),
    "align": lambda x, _: neml2.align(x, x.isel(element=[2, 0]), join="outer")[0],
    **{name: saved(name, neml2.read) for name in ("a.nc", "a.zarr", "a.e", "a.vtu")},
    "load": saved("a.nc", neml2.load),
    "open_dataset": saved("a.e", lambda path: Fields(neml2.open_dataset(path))),
}


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_a_field_knows_its_mesh(route, tmp_path):
    load = route(on(bars()).load, tmp_path)
    with pytest.raises(AxisError, match="weights='volume', or weights=1"):
        load.mean("element")
    assert load.mean(weights="volume").item() == pytest.approx(np.average(LOADS, weights=SIZES))
    assert load.mean(weights=1).item() == pytest.approx(LOADS.mean())
    stretched = bars().displaced(bars().position).to_units("m")
    for mesh in (bars(), stretched, pickle.loads(pickle.dumps(stretched))):
        assert mesh.mean(load).item() == pytest.approx(np.average(LOADS, weights=SIZES))
    for other in (bars(SIZES[::-1]), bars(rows=[(2, 3), (1, 2), (0, 1)])):
        with pytest.raises(AxisError, match="from another mesh"):
            other.mean(load)
        for call in (
            lambda a, b: a - b,
            lambda a, b: Fields({"a": a, "b": b}),
            lambda a, b: neml2.align(a, b, join="inner"),
        ):
            with pytest.raises(AxisError, match="different meshes"):
                call(load, on(other).load)


def test_a_saved_selection_lies_on_the_whole_mesh_too(tmp_path):
    load = on(bars()).load
    for name, rows in {"a": [0], "b": [1, 2]}.items():
        neml2.save(tmp_path / f"{name}.nc", {"load": load.isel(element=rows)})
    part = neml2.read(tmp_path / "b.nc").load
    assert (part - load.isel(element=[1, 2])).max().item() == 0
    assert bars().mean(part).item() == pytest.approx(np.average(LOADS[1:], weights=SIZES[1:]))
    with pytest.warns(UserWarning, match="the result has none"):
        whole = neml2.read(tmp_path / "?.nc", along="element").load
    with pytest.raises(AxisError, match="weights='volume'"):
        whole.mean()
    assert bars().mean(whole).item() == pytest.approx(np.average(LOADS, weights=SIZES))


def test_compiled_code_recordings_and_chunks_need_weights_too(tmp_path):
    load, compiled = (
        on(bars()).load,
        torch.compile(lambda x: x.mean("element"), backend="eager", fullgraph=True),
    )
    assert compiled(on(bars([2, 2, 2])).load).item() == pytest.approx(LOADS.mean())
    with neml2.Recorder(tmp_path / "a.nc") as recorder:
        for step in (0, 1):
            recorder.append(step, {"load": load.assign_coords(lattice="cF")})
    recorded = neml2.read(tmp_path / "a.nc").load
    assert recorded.coords["lattice"] == "cF"
    for call in (lambda: compiled(load), recorded.mean):
        with pytest.raises(AxisError, match="weights='volume'"):
            call()
    dataset = neml2.to_xarray({"load": load.expand_dims(run=4).assign_coords(time=4)}).chunk(run=2)
    means = neml2.map_batches(
        lambda x: {"y": x["load"].mean("element", weights="volume")}, dataset, "element"
    )
    assert (means.y.values, means.time.item()) == (pytest.approx(np.average(LOADS, weights=SIZES)), 4)


STATISTICS = {
    "mean": lambda x, **options: x.mean(**options),
    "std": lambda x, **options: x.std(**options),
    "var": lambda x, **options: x.var(**options),
    "median": lambda x, **options: (
        x.median(**options) if options or not hasattr(x, "obj") else x.quantile(0.5)
    ),
    "quantile": lambda x, **options: x.quantile([0.1, 0.6], **options),
}


@pytest.mark.parametrize("statistic", STATISTICS.values(), ids=STATISTICS)
def test_statistics_over_unequal_elements_need_weights(statistic):
    run = on(bars()).assign_coords(part=("element", ["a", "b", "b"]))
    for thing in (run, run.load, run.groupby("part"), run.load.groupby("part")):
        with pytest.raises(
            AxisError, match="'element' differ in volume: give weights='volume', or weights=1"
        ):
            statistic(thing)
    array, sizes = [xr.DataArray(x, dims="element") for x in (LOADS, SIZES)]
    np.testing.assert_allclose(
        statistic(run, weights="volume").load.to_numpy(), statistic(array.weighted(sizes))
    )
    np.testing.assert_allclose(
        statistic(run.groupby("part"), weights="volume").load.sel(part="b").to_numpy(),
        statistic(array[1:].weighted(sizes[1:])),
    )
    for plain in (statistic(run.load, weights=1), statistic(on(bars([2, 2, 2])).load)):
        np.testing.assert_allclose(plain.to_numpy(), statistic(array))


def test_weighted_quantiles_are_xarray_s():
    rng = np.random.default_rng(0)
    numbers, weights = rng.normal(size=(4, 30)), rng.random(30) * (rng.random(30) > 0.2)
    numbers[1, weights.argmax()] = np.nan
    for skipna in (False, True):
        found = Scalar(numbers, dims=("a", "b")).quantile(
            [0, 0.3, 1], "b", weights=Scalar(weights, dims="b"), skipna=skipna
        )
        expected = xr.DataArray(numbers, dims=("a", "b")).weighted(xr.DataArray(weights, dims="b"))
        np.testing.assert_allclose(found.to_numpy(), expected.quantile([0, 0.3, 1], dim="b", skipna=skipna))


def test_weights_along_another_axis_do_not_excuse_the_elements():
    load = on(bars()).load.expand_dims(time=2)
    with pytest.raises(AxisError, match="must have that axis"):
        load.mean(weights=Scalar([1, 2], dims="time"))


def test_the_weights_are_added_up_and_ids_are_left_out():
    run = on(bars()).assign(volume=bars().volume, block=Scalar(np.array([1, 2, 2]), dims="element"))
    means = run.groupby("block").mean(weights="volume")
    assert means.volume.to_numpy() == pytest.approx([1, 9])
    assert list(run.mean("element", weights=1)) == ["load", "volume"]
    total = run.load.sum(weights="volume")
    assert (total.item(), total.units) == (pytest.approx(LOADS @ SIZES), "MPa mm")
    assert on(bars().dequantify()).load.sum(weights="volume").units is None


def test_the_mean_stress_of_a_plate_with_a_hole(shared_data):
    run = neml2.read(shared_data / "meshes" / "nimble_plate_hole.e").isel(time=-1)
    for mean in (
        lambda **x: run.stress.mean("element", **x),
        lambda **x: run.groupby("block").mean(**x).stress,
    ):
        with pytest.raises(AxisError, match="weights='volume'"):
            mean()
        assert mean(weights="volume").component("xy").item() == pytest.approx(-22.5e6, rel=3e-3)
    row = run.describe().loc["stress_xy"]
    assert (row["mean_by_volume"], np.isnan(row["mean"])) == (pytest.approx(-22.5e6, rel=3e-3), True)


def test_constituents_need_their_fractions(shared_data):
    run = neml2.read(shared_data / "damask" / "taylor.hdf5").isel(time=-1)
    groups = (
        run[["phase", "fraction"]]
        .assign(mises=types.von_mises(types.cauchy_stress(run.P, run.F)))
        .groupby("phase")
    )
    with pytest.raises(AxisError, match="weights=run\\['fraction'"):
        groups.mean()
    assert groups.mean(weights="fraction").mises.sel(phase="Ti").item() == pytest.approx(389.8e6, rel=2e-4)


def test_orientations_with_a_lattice_need_a_symmetry(shared_data, tmp_path):
    run = neml2.read(shared_data / "damask" / "twophase.hdf5").isel(time=-1)
    neml2.save(tmp_path / "a.nc", run)
    for turns in (run.O, neml2.read(tmp_path / "a.nc").O, types.MRP.from_quaternion(run.O)):
        a, b = turns.sel(element=17), turns.sel(element=27)
        for call in (
            turns.groupby("phase").mean,
            lambda a=a, b=b: types.misorientation(a, b),
            lambda x=turns: run.mesh.mean(x),
        ):
            with pytest.raises(ValueError, match="lattice cF and hP.*symmetry="):
                call()
    symmetry = {"Al": "cubic", "Ti": "hexagonal"}[str(a.coords["phase"])]
    assert np.degrees(types.misorientation(a, b, symmetry).item()) == pytest.approx(10.1, abs=0.05)


def test_probing_never_pairs_points_with_a_field_s_entries():
    load = on(bars()).load.expand_dims(point=2)
    with pytest.raises(AxisError, match="'point', which the field has too"):
        bars().probe(load, [[0.5], [2]])


# The middle node of two bars moves, so that the mean of their loads is 175, 150 and then 125.
def moving(times):
    middle = Scalar([0.25, 0.5, 0.75], dims="time", coords=times and {"time": (times, {"units": "s"})})
    x = neml2.concat([0 * middle, middle, 0 * middle + 1], "node")
    mesh = Mesh(Vec.from_components(x=x), {"bar2": [[0, 1], [1, 2]]})
    load = Scalar([100, 200], dims="element").broadcast_like(middle).transpose("time", "element")
    return Fields({"load": load, "middle": middle}, mesh=mesh)


VERBS = {
    "sortby": lambda run: run.sortby("middle", ascending=False),
    "isel": lambda run: run.isel(time=[2, 1, 0]),
    "one": lambda run: run.isel(time=1),
    "dropped": lambda run: run.isel(time=1, drop=True),
    "pointwise": lambda run: run.isel(time=Scalar(np.array([2, 0]), dims="case")),
    "where": lambda run: run.where(run.middle > 0.3, drop=True),
    "concat": lambda run: neml2.concat([run.isel(time=[2]), run], "time"),
    "snapshots": lambda run: neml2.concat([run.isel(time=2), run.isel(time=0)], "time"),
    "interp": lambda run: run.interp(time=[0.7, 0.3], over="middle"),
    "rename": lambda run: run.rename(time="t").isel(t=[2, 0]),
    "swap_dims": lambda run: run.assign_coords(x=run.middle).swap_dims(time="x").sel(x=0.75),
    "assign_coords": lambda run: run.assign_coords(time=[9, 8, 7]).sortby("time"),
    "group": lambda run: list(run.groupby(late=run.middle > 0.3))[1][1],
}


@pytest.mark.parametrize("times", [None, [0, 1, 1], [0, 1, 2]], ids=str)
@pytest.mark.parametrize("verb", VERBS.values(), ids=VERBS)
def test_a_moving_mesh_follows_the_verbs(verb, times):
    run = verb(moving(times))
    assert not [name for name in run.coords if name.startswith("<")]
    for mean in (run.mesh.mean(run.load), run.mean("element", weights="volume").load):
        assert mean.dims == run.middle.dims
        np.testing.assert_allclose(mean.to_numpy(), 200 - 100 * run.middle.to_numpy())


def test_it_follows_the_verbs_that_need_labels():
    repeated, run = moving([0, 1, 1]), moving([0, 1, 2])
    padded, _ = neml2.align(run, Scalar([0, 0], dims="time", coords={"time": [2, 0]}), join="right")
    for result, means in [
        (repeated.drop_duplicates("time", keep="last"), [175, 125]),
        (run.interp(time=0.5), 162.5),
        (run.drop_sel(time=1), [175, 125]),
        (padded, [125, 175]),
        (run.to_units(time="ms").sel(time=1000), 150),
    ]:
        np.testing.assert_allclose(result.mesh.mean(result.load).to_numpy(), means)
    assert run.load.sel(time=2).mean(weights="volume").item() == pytest.approx(125)
    cases = neml2.concat([run.load.sel(time=2), run.load.sel(time=0)], "case")
    np.testing.assert_allclose(cases.mean("element", weights="volume").to_numpy(), [125, 175])
    assert run.assign(first=run.load.isel(time=0)).isel(time=2).coords["time"] == 2
    assert run.isel(element=[0]).mesh is run.mesh
    with pytest.raises(AxisError, match="without labels"):
        moving(None).load.isel(time=[2, 1, 0]).mean("element", weights="volume")


@pytest.mark.parametrize("times", [None, [0, 1, 1]], ids=str)
def test_it_follows_what_is_read_from_a_file(times, tmp_path):
    neml2.save(tmp_path / "a.nc", moving(times))
    for key, means in [([2, 1, 0], [125, 150, 175]), (2, 125)]:
        run = neml2.read(tmp_path / "a.nc", isel={"time": key})
        np.testing.assert_allclose(run.mesh.mean(run.load).to_numpy(), means)


def test_a_scalar_coordinate_selects_the_state_that_is_drawn():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    run = moving([0, 1, 2])
    axes = run.mesh.plot(run.load.sel(time=2))
    assert axes.get_title() == "time = 2 s"
    assert axes.collections[-1].get_segments()[0][:, 0].tolist() == [0, 0.75]
    pyplot.close("all")


@pytest.mark.parametrize("suffix", [".nc", ".zarr", ".e", ".vtu", ".pvd"])
def test_a_step_is_saved_at_its_time(suffix, tmp_path):
    run = moving([0, 1.5, 4])
    for time in (1.5, 4):
        neml2.save(tmp_path / f"at_{time * 10:.0f}{suffix}", run.sel(time=time))
    back = neml2.read(tmp_path / f"at_40{suffix}")
    assert_identical(back.load, run.load.sel(time=4))
    series = neml2.read(tmp_path / f"at_*{suffix}", along="time")
    assert (series.coords["time"].tolist(), series["time"].units) == ([1.5, 4], "s")
    np.testing.assert_allclose(series.mesh.mean(series.load).to_numpy(), [150, 125])
    if suffix == ".e":
        with netCDF4.Dataset(tmp_path / "at_40.e") as file:
            assert file["time_whole"][:].tolist() == [4]
    if suffix == ".pvd":
        assert pytest.importorskip("pyvista").get_reader(tmp_path / "at_40.pvd").time_values == [4]


def test_a_step_in_a_table_has_its_time(tmp_path):
    neml2.save(tmp_path / "a.csv", {"load": moving([0, 1.5, 4]).load.sel(time=4)})
    assert (tmp_path / "a.csv").read_text().splitlines()[:2] == ["element,load,time [s]", "1,100.0,4.0"]
    back = neml2.read(tmp_path / "a.csv")
    assert (back.load.dims, back["time"].item(), back["time"].units) == (("row",), 4, "s")


def test_runs_on_other_shapes_give_a_mesh_with_their_axis(tmp_path):
    shapes = {"a": SIZES, "b": SIZES[::-1]}
    for name, sizes in shapes.items():
        neml2.save(tmp_path / f"{name}.e", on(bars(sizes)))
    runs = neml2.read(tmp_path / "*.e", along={"a": [1, 2]})
    expected = [np.average(LOADS, weights=sizes) for sizes in shapes.values()]
    assert runs.mesh.position.dims == ("a", "node", "vec")
    loads = neml2.concat([on(bars(sizes)).load for sizes in shapes.values()], {"a": [1, 2]})
    for means in (runs.mesh.mean(runs.load), loads.mean("element", weights="volume")):
        np.testing.assert_allclose(means.to_numpy(), expected)
    assert runs.sel(a=2).mesh.volume.to_numpy() == pytest.approx(SIZES[::-1])
    with pytest.raises(AxisError, match="another mesh"):
        neml2.read(tmp_path / "a.e").mesh.mean(runs.sel(a=2).load)


def test_runs_on_other_elements_are_not_paired_by_id(tmp_path):
    for name, rows in {"a": [(0, 1), (1, 2), (2, 3)], "b": [(2, 3), (1, 2), (0, 1)]}.items():
        neml2.save(tmp_path / f"{name}.e", on(bars(rows=rows)).assign(force=Scalar(5)))
    with pytest.raises(AxisError, match="different meshes"):
        neml2.read(tmp_path / "*.e", along="run")
    with pytest.warns(UserWarning, match="the result has none"):
        assert neml2.read(tmp_path / "*.e", along="run", fields="force").force.shape == (2,)

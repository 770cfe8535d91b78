"""Runs that differ in their times, units or meshes, joined and compared."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import neml2
from neml2 import SR2, AxisError, Fields, Scalar, UnitError


def line_mesh(cells):
    x = np.linspace(0, 1, cells + 1)
    points = np.r_[np.c_[x, 0 * x], np.c_[x, 0 * x + 1]]
    quads = np.arange(cells)[:, None] + [0, 1, cells + 2, cells + 1]
    return neml2.Mesh(points, {"bar": ("quad4", quads)})


def test_ten_runs_with_their_own_steps_and_units_meet_at_one_time(tmp_path):
    for number in range(1, 11):
        seconds = np.linspace(0, 120, 3 + number)
        force = Scalar(number * seconds, dims="time", coords={"time": (seconds, {"units": "s"})})
        run = Fields({"force": force.quantify("N")})
        neml2.save(tmp_path / f"{number}.nc", run if number % 2 else run.to_units(time="min", force="kN"))
    with pytest.raises(AxisError, match=r"(?s)join='pad'.*preprocess="):
        neml2.read(tmp_path / "*.nc", along="run")
    when = Scalar(50).quantify("s")
    runs = neml2.read(tmp_path / "*.nc", along="run", preprocess=lambda run: run.interp(time=when))
    np.testing.assert_allclose(runs.force.to_numpy(), 50 * np.arange(1, 11))
    assert (runs.force.units, runs.coords["run"][-1]) == ("N", "10.nc")

    alone = neml2.read(tmp_path / "3.nc", isel={"time": -1}, preprocess=lambda run: {"twice": 2 * run.force})
    assert alone.twice.item() == 720
    with pytest.raises(TypeError, match="preprocess gave a Scalar"):
        neml2.read(tmp_path / "3.nc", preprocess=lambda run: run.force)


def test_an_adaptive_series_is_reduced_file_by_file(tmp_path):
    for name, cells, times in [("out.e", 2, [0.0, 1.0]), ("out.e-s002", 4, [2.0]), ("out.e-s003", 8, [3.0])]:
        mesh = line_mesh(cells)
        heat = Scalar(times, dims="time", coords={"time": times}) * mesh.centroid.component("x")
        neml2.save(tmp_path / "new.e", Fields({"heat": heat}, mesh=mesh))
        (tmp_path / "new.e").rename(tmp_path / name)
    with pytest.raises(AxisError, match=r"(?s)different meshes.*preprocess="):
        neml2.read(tmp_path / "out.e*", along="time")
    history = neml2.read(
        tmp_path / "out.e*", along="time", preprocess=lambda run: run[["heat"]].mean("element")
    )
    assert history.heat.to_pandas().to_dict() == {0: 0, 1: 0.5, 2: 1, 3: 1.5}


def test_a_missing_unit_points_to_preprocess(tmp_path):
    (tmp_path / "a.csv").write_text("time,force (kN)\n0,1\n")
    (tmp_path / "b.csv").write_text("time,force\n0,500\n")
    with pytest.raises(UnitError, match="preprocess="):
        neml2.read(tmp_path / "*.csv", along="test")


def test_curves_of_different_lengths_keep_their_own_times(tmp_path):
    (tmp_path / "a.csv").write_text("time (s),force (N)\n0,1\n30,2\n45,3\n")
    (tmp_path / "b.csv").write_text("time (min),force (kN)\n1,4\n2,5\n")
    tests = neml2.read(tmp_path / "*.csv", along="test", join="pad")
    neml2.save(tmp_path / "tests.nc", tests)
    for each in tests, neml2.read(tmp_path / "tests.nc"):
        assert (each.time.dims, each.time.units) == (("test", "step"), "s")
        np.testing.assert_array_equal(each.time.to_numpy(), [[0, 30, 45], [60, 120, np.nan]])
        np.testing.assert_array_equal(each.force.to_numpy(), [[1, 2, 3], [4000, 5000, np.nan]])


def test_padding_joins_no_other_labels():
    parts = [Fields({"x": Scalar([1], dims="grain", coords={"grain": [label]})}) for label in (1, 2)]
    with pytest.raises(AxisError, match="axis 'grain' has the label 1"):
        neml2.concat(parts, "run", join="pad")


def pair():
    rng, time = np.random.default_rng(0), {"time": [0, 1, 2]}
    return [
        Fields(
            {
                "stress": SR2(rng.uniform(1, 2, (3, 6)), dims="time", coords=time, packing="physical"),
                "load": Scalar(rng.uniform(1, 2, 3), dims="time"),
            }
        )[names]
        for names in (["stress", "load"], ["load", "stress"])
    ]


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b: a + b,
        lambda a, b: abs(a - b) / b,
        lambda a, b: -a * b**2,
        lambda a, b: np.float64(3) * a - 2 / b,
        lambda a, b: a / b["load"],
        lambda a, b: b["load"] * a + b["load"] / a,
    ],
)
def test_arithmetic_agrees_with_a_dataset_s(formula):
    a, b = pair()
    xr.testing.assert_allclose(formula(a, b).to_xarray(), formula(a.to_xarray(), b.to_xarray()))


def test_arithmetic_converts_units_leaves_out_the_mesh_and_joins_nothing():
    mesh = line_mesh(2)
    heat, block = mesh.volume.quantify("kJ"), Scalar([1, 1], dims="element")
    run = Fields({"heat": heat, "block": block, "position": mesh.position}, {"title": "bar"}, mesh=mesh)
    change = {"heat": Scalar(2000).quantify("J")} - run
    assert (list(change), change.mesh, change.attrs) == (["heat"], mesh, {"title": "bar"})
    np.testing.assert_allclose(change.heat.to_units("kJ").to_numpy(), 1.5)

    a, b = pair()
    with pytest.raises(AxisError, match="'stress' is in only one"):
        a - b[["load"]]
    with pytest.raises(AxisError, match="field 'stress'.*labels"):
        a - b.assign_coords(time=[0, 1, 3])
    with pytest.raises(AxisError, match="every element with every node"):
        run * mesh.position.component("x")


def test_arithmetic_never_spoils_weights():
    volume = Scalar([1, 3], dims="grain")
    a, b = [Fields({"x": Scalar(x, dims="grain"), "volume": volume}) for x in ([2, 12], [1, 2])]
    for result, expected in [(a / b, [2, 6]), (a - b, [1, 10]), (a.x - b, [1, 10]), (-a, [-2, -12])]:
        with pytest.raises(AxisError, match="weights=run.volume"):
            result.mean(weights="volume")
        assert result.mean(weights=a.volume).x.item() == np.average(expected, weights=[1, 3])
    with pytest.raises(AxisError, match="differ in 'volume'"):
        a - b.assign(volume=2 * volume)
    mesh = line_mesh(2)
    with pytest.raises(AxisError, match="means the mesh's"):
        2 * Fields({"x": mesh.volume, "volume": volume.rename(grain="element")}, mesh=mesh)
    a = a.rename(volume="fraction").assign_coords(grain=([0, 1], {"weights": "fraction"}))
    assert list(a / a) == ["x"]


def test_arithmetic_never_spoils_areas_or_normals():
    area = Scalar([1, 3], dims="grain")
    a, b = [Fields({"x": Scalar(x, dims="grain"), "area": area}) for x in ([2, 12], [1, 2])]
    assert list(a / b) == ["x"]
    assert (a / b).mean(weights=a.area).x.item() == np.average([2, 6], weights=[1, 3])
    mesh = neml2.Mesh([[0, 0], [3, 0], [3, 2], [0, 2]], {"quad4": [[0, 1, 2, 3]]}, node_sets={"end": [1, 2]})
    face = Fields({"stress": SR2.fill(100, 0, 0).expand_dims(element=1)}, mesh=mesh).boundary("end")
    twice = 2 * face
    assert list(twice) == list(face - face) == ["stress"]
    assert twice.mesh.integrate(twice.stress @ face.normal).component("x").item() == pytest.approx(200 * 2)


def test_padded_curves_are_subtracted_only_at_equal_times():
    curves = [Fields({"x": Scalar(t, dims="time", coords={"time": t})}) for t in ([0, 1, 2], [0, 5])]
    tests = neml2.concat(curves, "test", join="pad")
    assert list(tests - tests) == list(2 * tests) == ["x"]
    with pytest.raises(AxisError, match="differ in 'time'"):
        tests - tests.isel(test=0)


CASES = ["wind", "dead load", "snow"]


def envelope():
    numbers = np.random.default_rng(0).random((3, 20))
    return Scalar(numbers, dims=("case", "element"), coords={"case": CASES, "element": range(20)})


def test_the_governing_case_selects_groups_and_is_saved(tmp_path):
    mises = envelope()
    expected = mises.to_xarray().idxmax("case").values
    neml2.save(tmp_path / "a.nc", Fields({"mises": mises}).idxmax("case"))
    for governing in mises.idxmax("case"), neml2.read(tmp_path / "a.nc").mises:
        assert np.array(governing.attrs["flag_meanings"])[governing.to_numpy()].tolist() == expected.tolist()
        assert np.array_equal((governing == "dead load").to_numpy(), expected == "dead load")
        reordered = Fields({"mises": mises}).sel(case=CASES[::-1])
        assert np.array_equal(reordered.sel(case=governing).mises.to_numpy(), mises.to_numpy().max(0))
        counts = governing.groupby(case=governing).count().to_pandas().to_dict()
        assert counts == {case: (expected == case).sum() for case in CASES}
    assert mises.isel(element=0).idxmax("case") == expected[0]


def test_tables_spell_out_the_governing_case(tmp_path):
    expected = envelope().to_xarray().idxmax("case").values.tolist()
    governing = Fields({"worst": envelope().idxmax("case")})
    neml2.save(tmp_path / "a.csv", governing)
    for column in (
        governing.worst.to_pandas(),
        governing.to_pandas().worst,
        pd.read_csv(tmp_path / "a.csv").worst,
    ):
        assert column.tolist() == expected
    assert (
        governing.worst.isel(element=0).to_pandas()
        == governing.isel(element=0).to_pandas().worst
        == expected[0]
    )


@pytest.mark.parametrize(
    "mix",
    [lambda a, b: a == b, lambda a, b: neml2.concat([a, b], "run"), lambda a, b: a.where(a == "snow", b)],
)
def test_codes_for_other_labels_do_not_mix(mix):
    governing = envelope().idxmax("case")
    mix(governing, envelope().idxmin("case"))
    with pytest.raises(KeyError, match="the codes mean"):
        mix(governing, envelope().sel(case=CASES[::-1]).idxmax("case"))


def test_a_case_that_is_unknown_or_undefined_raises():
    mises = envelope()
    with pytest.raises(KeyError, match="Did you mean 'snow'"):
        _ = mises.idxmin("case") == "snw"
    governing = mises.where(mises["element"] > 0).idxmax("case")
    assert governing.isnull().to_numpy().tolist() == [True] + [False] * 19
    with pytest.raises(KeyError, match="no label nan"):
        mises.sel(case=governing)

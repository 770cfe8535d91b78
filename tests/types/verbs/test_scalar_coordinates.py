"""A value remembers the label of an entry that was picked, as xarray does."""

import pickle

import numpy as np
import pytest
import xarray as xr

import neml2
from neml2 import AxisError, Fields, Scalar
from neml2.testing import assert_identical

COORDS = {
    "time": ("time", [0.0, 1.5, 4.0], {"units": "s"}),
    "step": ("time", [0, 10, 20]),
    "grain": ["a", "b"],
}
NUMBERS = np.arange(6.0).reshape(3, 2) ** 2
X = Scalar(NUMBERS, dims=("time", "grain"), coords=COORDS)
ARRAY = xr.DataArray(NUMBERS, COORDS, ("time", "grain"))

CALLS = {
    "sel": lambda x, join: x.sel(time=4),
    "isel": lambda x, join: x.isel(time=-1, grain=0),
    "nearest": lambda x, join: x.sel(time=1.2, method="nearest"),
    "drop": lambda x, join: x.sel(grain="b").sel(time=4, drop=True),
    "squeeze": lambda x, join: x.isel(time=[1]).squeeze(),
    "squeeze and drop": lambda x, join: x.isel(time=[1]).squeeze(drop=True),
    "interp": lambda x, join: x.interp(time=3),
    "argmax": lambda x, join: x.isel(time=x.isel(grain=0, drop=True).argmax("time")),
    "reduction": lambda x, join: x.sel(time=4).max("grain"),
    "quantile": lambda x, join: x.quantile(0.3, "time"),
    "operands agree": lambda x, join: x.sel(time=4, grain="a") + x.sel(time=4, grain="b"),
    "operands disagree": lambda x, join: x.sel(time=4) - x.sel(time=0),
    "one operand has it": lambda x, join: x.sel(time=4) / x.max("time"),
    "an axis takes its place": lambda x, join: (x - x.sel(time=0)).sum("time"),
    "rename": lambda x, join: x.sel(time=4).rename(time="t"),
    "drop_vars": lambda x, join: x.sel(time=4).drop_vars("step"),
    "assign": lambda x, join: x.assign_coords(rate=0.1, case="hot"),
    "coordinate": lambda x, join: x.sel(time=4)["time"],
    "expand_dims": lambda x, join: x.sel(time=4).drop_vars("step").expand_dims("time"),
    "concat": lambda x, join: join([x.sel(time=4, grain="a"), x.sel(time=0, grain="a")], "time"),
    "concat on a new axis": lambda x, join: join([x.sel(time=4), x.sel(time=0)], "run"),
    "concat with an axis": lambda x, join: join([x.isel(time=[0, 1]), x.isel(time=2)], "time"),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_as_in_xarray(call):
    expected = call(ARRAY, lambda parts, dim: xr.concat(parts, dim, coords="different", compat="equals"))
    found = call(X, neml2.concat).to_xarray()
    xr.testing.assert_allclose(found, expected.transpose(*found.dims))
    for name in found.coords:
        assert found[name].attrs.get("units") == expected[name].attrs.get("units")


def test_an_unlabelled_axis_takes_its_place_for_good():
    assert "time" not in (X.sel(time=4) * X.drop_vars(["time", "step"])).mean("time").coords


def test_it_converts_pickles_and_shows():
    last = X.sel(time=4)
    assert last.to_units(time="ms").coords["time"] == 4000
    assert_identical(pickle.loads(pickle.dumps(last)), last)
    assert_identical(neml2.from_xarray(last.to_xarray()), last)
    with pytest.raises(AssertionError, match="coordinate 'time' differs"):
        assert_identical(last.assign_coords(time=(5.0, {"units": "s"})), last)
    for thing in (last, Fields({"x": last})):
        assert "4.0 [s]" in repr(thing)
        assert "4.0 [s]" in thing._repr_html_()
        with pytest.raises(AxisError, match="scalar coordinate.*expand_dims"):
            thing.sel(time=4)


def test_each_field_keeps_its_own(tmp_path):
    run = Fields({"last": X.sel(time=4), "peak": X.max("time")})
    assert (run["time"].item(), "time" in run.peak.coords) == (4, False)
    neml2.save(tmp_path / "a.nc", run)
    back = neml2.read(tmp_path / "a.nc")
    assert (back.last.coords["time"], "time" in back.peak.coords) == (4, False)
    both = run.assign(first=X.sel(time=0))
    assert ("time" in both.coords, both.first.coords["time"], both.last.coords["time"]) == (False, 0, 4)


def test_it_titles_a_plot_as_far_as_it_holds_for_every_curve():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    curves = X.assign_coords(rate=(0.1, {"units": "1/s"}))
    axes = curves.sel(grain="a").plot()
    assert axes.get_title() == "rate = 0.1 1/s, grain = a"
    assert curves.sel(grain="b").plot(ax=axes).get_title() == "rate = 0.1 1/s"
    axes.set_title("Mine")
    assert curves.sel(grain="b").plot(ax=axes).get_title() == "Mine"
    pyplot.close("all")


def test_files_with_uneven_steps_say_which_was_taken(tmp_path):
    for name, times in {"a": [0, 0.42, 1], "b": [0, 0.64, 1]}.items():
        neml2.save(tmp_path / f"{name}.nc", {"x": X.assign_coords(time=(times, {"units": "s"}))})
    options = {"along": "run", "sel": {"time": 0.5}, "method": "nearest"}
    runs = neml2.read(tmp_path / "*.nc", **options)
    assert (runs["time"].dims, runs["time"].units, runs.coords["time"].tolist()) == (
        ("run",),
        "s",
        [0.42, 0.64],
    )
    with pytest.raises(AxisError, match="b.nc.*within 0.1"):
        neml2.read(tmp_path / "*.nc", tolerance=0.1, **options)


def test_a_text_coordinate_that_differs_between_files_is_not_lost(tmp_path):
    for name in "ab":
        neml2.save(tmp_path / f"{name}.nc", {"x": X.assign_coords(phase=("grain", [name, "Al"]))})
        neml2.save(tmp_path / f"{name}.zarr", {"x": X.assign_coords(alloy=name)})
    assert neml2.read(tmp_path / "*.zarr", along="run").coords["alloy"].tolist() == ["a", "b"]
    with pytest.raises(AxisError, match="'phase' differs between the files"):
        neml2.read(tmp_path / "*.nc", along="run")

"""Windows, fits, gaps and extremes over several axes, against xarray and numpy."""

import numpy as np
import pytest
import torch
import xarray as xr
from scipy.spatial.transform import Rotation, Slerp

import neml2
from neml2 import MRP, SR2, AxisError, Scalar
from neml2.types.verbs._grouping import _rolling
from tests.types.verbs.test_against_xarray import cases
from tests.types.verbs.twins import assert_same, physical, scalar_twins, twins

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # numpy's, on NaN

NAN = float("nan")


@pytest.mark.parametrize("verb", ["sum", "mean", "std", "var", "min", "max", "median", "count"])
@pytest.mark.parametrize(
    "options",
    [{"time": 3}, {"time": 4, "center": True, "min_periods": 2}, {"time": 2, "grain": 3, "min_periods": 3}],
)
def test_rolling(verb, options):
    for value, array in cases(("strings",)):
        assert_same(getattr(value.rolling(**options), verb)(), getattr(array.rolling(**options), verb)())


def test_rolling_in_parts_and_on_short_axes(monkeypatch):
    value, array = twins(nan=True)
    monkeypatch.setattr(_rolling, "_ENTRIES_AT_A_TIME", 150)
    assert_same(
        value.rolling(time=3, min_periods=2).var(ddof=1), array.rolling(time=3, min_periods=2).var(ddof=1)
    )
    assert value.rolling(time=9).mean().isnull().data.all()
    assert value.isel(time=[]).rolling(time=2).max().sizes["time"] == 0


def test_rolling_and_gaps_respect_rotations():
    turns = Rotation.from_euler("z", [[170], [-170], [-150]], degrees=True)
    value = MRP(turns.as_mrp(), dims="time", coords={"time": [0, 1, 4]})
    mean = Rotation.from_mrp(value.rolling(time=2).mean().isel(time=1).to_numpy())
    assert (mean * turns[:2].mean().inv()).magnitude() < 1e-12
    filled = Rotation.from_mrp(value.where(value["time"] != 1).interpolate_na("time").to_numpy())
    assert (filled * Slerp([0, 4], turns[[0, 2]])([0, 1, 4]).inv()).magnitude().max() < 1e-12


@pytest.mark.parametrize("degree", [0, 1, 3])
def test_polyfit(degree):
    for value, array in cases(("uneven", "unsorted", "repeated")):
        value, array = value.isel(grain=[0, 1, 3]), array.isel(grain=[0, 1, 3])
        found = value.polyfit("time", degree, skipna=True)
        is_determined = array.notnull().groupby("time").any().sum("time") > degree
        expected = (
            array.fillna(0).where(array.notnull() | ~is_determined).polyfit("time", degree, skipna=True)
        )
        assert_same(found, expected.polyfit_coefficients.where(is_determined))
        assert_same(value.polyfit("time", degree).isnull().any("degree"), array.isnull().any("time"))


def test_polyfit_far_from_zero_and_with_an_abscissa_for_each_curve():
    x = 1e9 + np.array([[0, 0], [1, 2], [2, 5], [3, NAN]])
    y = 7 + np.array([2, -3]) * (x - 1e9)
    over, curves = [Scalar(each, dims=("step", "test")) for each in (x, y)]
    slopes = curves.polyfit("step", 1, over=over, skipna=True).sel(degree=1)
    np.testing.assert_allclose(slopes.data, [2, -3], rtol=1e-13)


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "nearest"}, {"use_coordinate": False}, {"max_gap": 0.6}],
    ids=str,
)
def test_interpolate_na(options):
    for value, array in cases(("uneven",)):
        expected = array.interpolate_na("time", **{key: options[key] for key in options.keys() - {"max_gap"}})
        if "max_gap" in options:  # xarray's own needs bottleneck
            known = array.time.where(array.notnull())
            before = known.rolling(time=6, min_periods=1).max()
            after = known.sortby("time", False).rolling(time=6, min_periods=1).min().sortby("time")
            expected = expected.where(after - before <= 0.6)
        assert_same(value.interpolate_na("time", **options), expected)


def test_interpolate_na_with_a_limit_on_dates_and_descending():
    days = np.datetime64("2026-01-01") + np.array([0, 1, 2, 4, 5, 6])
    x = Scalar([0, NAN, NAN, 4, NAN, 6], dims="time", coords={"time": days})
    expected = x.to_pandas().interpolate("time", limit=1, limit_area="inside")
    np.testing.assert_allclose(x.interpolate_na("time", limit=1).data, expected)
    np.testing.assert_allclose(x.interpolate_na("time", max_gap="2D").data, [0, NAN, NAN, 4, 5, 6])
    backwards = x.isel(time=slice(None, None, -1)).interpolate_na("time")
    np.testing.assert_allclose(backwards.data, [6, 5, 4, 2, 1, 0])


def test_integrals_pass_over_missing_points():
    value, array = twins(nan=True)
    whole, running = value.integrate("time", skipna=True), value.cumulative_integrate("time", skipna=True)
    for grain, component in np.ndindex(4, 6):
        curve = array[:, grain, component].dropna("time")
        np.testing.assert_allclose(
            physical(whole)[grain, component], curve.integrate("time") if curve.size else NAN
        )
        expected = curve.cumulative_integrate("time") if curve.size else curve
        np.testing.assert_allclose(physical(running)[:, grain, component], expected.reindex(time=array.time))
    ones = Scalar([[1, 1], [NAN, NAN], [1, 1]], dims=("x", "y"), coords={"x": [0, 1, 2], "y": [0, 3]})
    assert [ones.integrate(order, skipna=True).item() for order in (["x", "y"], ["y", "x"])] == [6, 6]
    padded = Scalar([[0, 0], [1, 2], [3, NAN]], dims=("row", "test"))
    assert (2 * padded).integrate("row", over=padded, skipna=True).data.tolist() == [9, 4]


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.rolling(time=3, min_periods=1).mean(),
        lambda x: x.polyfit("time", 2, skipna=True),
        lambda x: x.interpolate_na("time"),
        lambda x: x.cumulative_integrate("time", skipna=True),
    ],
)
def test_gradients_pass_the_gaps(call):
    gaps = torch.tensor([[0, NAN], [0, NAN], [NAN, 0], [0, NAN], [0, NAN]])

    def numbers(data):
        x = Scalar(data + gaps, dims=("time", "test"), coords={"time": [0, 1, 3, 4, 7]})
        return call(x).fillna(0).data

    assert torch.autograd.gradcheck(numbers, torch.rand(5, 2, dtype=torch.float64, requires_grad=True))


def test_isin():
    assert Scalar(np.array([2**60, 2**60 + 1])).isin({2**60 + 1}).data.tolist() == [False, True]
    assert Scalar([0.1, 0.2], dtype=torch.float32).isin(0.1).data.tolist() == [True, False]
    assert Scalar(np.arange(3)).isin([1.5, 2.0]).data.tolist() == [False, False, True]
    assert SR2.fill(6, 2, 3, 4, 5, 6).isin(Scalar([6, 2])).data.tolist() == [1, 1, 0, 0, 0, 1]


def test_isin_among_many_numbers():
    physical = torch.arange(36 * 500.0, dtype=torch.float64).reshape(-1, 6, 6)
    stiffness = neml2.apply(lambda _: physical, neml2.SSR4.zeros(500))
    assert torch.equal(stiffness.isin(np.arange(0, 10**5, 5)).data, physical % 5 == 0)


@pytest.mark.parametrize("extreme", ["min", "max"])
def test_extremes_over_several_axes(extreme):
    for value, array in cases(("unsorted",), types=(Scalar,)):
        dims = ["grain", "time"]
        expected = getattr(array, f"arg{extreme}")(dims, skipna=True)
        positions, labels = [getattr(value, kind + extreme)(dims, skipna=True) for kind in ("arg", "idx")]
        for dim in dims:
            assert_same(positions[dim], expected[dim])
            assert_same(labels[dim], array[dim].isel({dim: expected[dim]}, drop=True))
        assert_same(value.isel(positions, drop=True), getattr(array, extreme)(dims))
        assert_same(value.sel(labels, drop=True), getattr(array, extreme)(dims))


def test_a_single_extreme_may_have_a_date_or_text_for_its_label():
    for kind in ("dates", "strings"):
        value, array = twins(Scalar, kind)
        assert value.sel(value.idxmax(...)).item() == array.max()


@pytest.mark.parametrize("verb", ["mean", "max", "count"])
def test_groups_by_keys_on_several_axes(verb):
    codes = np.random.default_rng(0).integers(0, 3, (4, 6))
    options = {} if verb == "count" else {"skipna": True}
    for value, array in cases():
        keys, theirs = scalar_twins(codes, ("grain", "time"), like=value)
        expected = getattr(array.groupby(theirs.rename("group")), verb)(**options)
        assert_same(getattr(value.groupby(keys), verb)(**options), expected)
        coords = {"phase": ("grain", list("abab")), "stage": ("time", [1, 1, 2, 2, 2, 3])}
        ours, theirs = [x.assign_coords(coords).groupby(["phase", "stage"]) for x in (value, array)]
        assert_same(getattr(ours, verb)(**options), getattr(theirs, verb)(**options))


def test_weights_bins_and_map_with_keys_on_several_axes():
    value, array = twins(roles="sub")
    level, theirs = value.component("xx").isel(slip=0), array.isel(sr2=0, slip=0)
    volume, weights = scalar_twins([1.0, 2, 3, 4], ("grain",))
    groups, is_high = value.groupby(level > 0), theirs > 0
    expected = array.where(is_high).weighted(weights).mean(["time", "grain"])
    assert_same(groups.mean(weights=volume).sel(group=True, drop=True), expected)
    centred = groups.map(lambda part: part - part.mean("stacked_grain_time"))
    assert (centred.dims, centred.roles) == (value.dims, value.roles)
    means = [array.where(mask).mean(["time", "grain"]) for mask in (is_high, ~is_high)]
    assert_same(centred, array - xr.where(is_high, *means))
    counts = level.groupby_bins(level, [-9, 0, 9]).count()
    assert counts.data.tolist() == np.histogram(theirs, [-9, 0, 9])[0].tolist()


def test_concat_pads_curves_when_asked():
    short, long = Scalar([1, 2], dims="row"), Scalar([3, 4, 5], dims="row")
    np.testing.assert_equal(
        neml2.concat([short, long], "test", join="outer").to_numpy(), [[1, 2, NAN], [3, 4, 5]]
    )
    a, b = short.assign_coords(row=[0, 0.1 + 0.2]), long.assign_coords(row=[0, 0.2, 0.3])
    assert neml2.concat([a, b], "test", join="outer", fill_value=0).data.tolist() == [[1, 0, 2], [3, 4, 5]]
    assert neml2.concat([a, b], "test", join="inner").data.tolist() == [[1, 2], [3, 5]]


X = Scalar([1, NAN, 3], dims="time", coords={"time": [0, 2, 1]})


@pytest.mark.parametrize(
    ("mistake", "error", "text"),
    [
        (lambda: X.rolling(), AxisError, "rolling(time=5)"),
        (lambda: X.rolling(time=0.5), ValueError, "an integer from 1 up"),
        (lambda: X.polyfit("time", 3), AxisError, "needs 4 entries"),
        (lambda: twins(labels="dates")[0].polyfit("time", 1), AxisError, "in over="),
        (lambda: twins(labels="dates")[0].interpolate_na("time", max_gap=5), TypeError, "such as '3h'"),
        (lambda: X.interpolate_na("time"), AxisError, "neither ascends nor descends"),
        (lambda: twins(Scalar)[0].idxmax(), AxisError, "idxmax(...) takes them all"),
        (lambda: MRP.zeros(3).named("time").rolling(time=2).max(), TypeError, "no meaning for the rotations"),
    ],
)
def test_mistakes(mistake, error, text):
    with pytest.raises(error) as caught:
        mistake()
    assert text in str(caught.value)

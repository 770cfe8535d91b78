"""Each verb here and in xarray, on the physical components."""

import itertools

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import neml2
from neml2.types import R2, SR2, SSR4, Scalar, Tensor, Vec
from tests.types.verbs.twins import LABELS, ROLES, assert_same, scalar_twins, twins

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # numpy's, on NaN and empty axes

ALL = tuple(LABELS)
FILLED = tuple(kind for kind in ALL if kind != "empty")
UNIQUE = tuple(kind for kind in FILLED if kind != "repeated")
SORTED = ("uneven", "even", "descending", "dates")
METRIC = (*SORTED, "unsorted")


def cases(kinds=("uneven",), types=(Scalar, SR2, Tensor, SSR4, Vec, R2)):
    """Twins for every kind of labels, roles and NaN, with the types taken in turn, and every type once."""
    turn = itertools.cycle(types)
    for seed, (labels, roles, nan) in enumerate(itertools.product(kinds, ROLES, (False, True))):
        if seed % 6 == 0:
            next(turn)
        yield twins(next(turn), labels, roles, nan, seed)


def times(x):
    return np.asarray(x.coords["time"])


def between(x, fractions):
    t = times(x)
    return t.min() + (t.max() - t.min()) * np.asarray(fractions)


# Calls that read the same on a value and on a DataArray, and the kinds of labels that they apply to.
SAME_CALL = {
    "isel integer": (lambda x: x.isel(time=-2), FILLED),
    "isel numpy integer": (lambda x: x.isel(time=np.int32(1), grain=np.array(2)), FILLED),
    "isel slices": (lambda x: x.isel(time=slice(1, None, 2), grain=slice(-3, 9)), ALL),
    "isel backwards": (lambda x: x.isel(time=slice(4, 0, -2), grain=slice(None, None, -1)), ALL),
    "isel lists": (lambda x: x.isel(time=[3, -1, 3], grain=[1, 0]), FILLED),
    "isel nothing": (lambda x: x.isel({"time": []}), ALL),
    "isel mask": (lambda x: x.isel(grain=[True, False, False, True]), ALL),
    "mappings by keyword": (
        lambda x: (
            x.isel(indexers={"time": [3, 1, 0]}).sel(indexers={"grain": [12, 13]}).shift(shifts={"time": 1})
        ),
        FILLED,
    ),
    "more mappings by keyword": (
        lambda x: (
            x.assign_coords(coords={"grain": [1, 2, 3, 4]})
            .drop_sel(labels={"grain": 2})
            .interp(coords={"grain": [1.5]})
        ),
        ("uneven",),
    ),
    "isel DataArray": (lambda x: x.isel(grain=xr.DataArray([3, 0], dims="grain")), ("uneven",)),
    "numpy numbers": (
        lambda x: (
            x.diff("time", np.int64(2)).quantile([np.float32(0.5)], "time", skipna=True).isel(quantile=0)
        ),
        ("uneven",),
    ),
    "sum of too few": (lambda x: x.fillna(0).sum("time", min_count=7), ("uneven",)),
    "sel label": (lambda x: x.sel(time=times(x)[3], grain=15), FILLED),
    "sel repeated label": (lambda x: x.sel(time=1.0), ("repeated",)),
    "sel list": (lambda x: x.sel(time=times(x)[[4, 0, 4]], grain=[13, 11]), UNIQUE),
    "sel slice": (
        lambda x: x.sel(time=slice(times(x)[1], times(x)[4])),
        [kind for kind in FILLED if kind != "unsorted"],
    ),
    "sel open slice": (lambda x: x.sel(time=slice(0.3, None, 2)), ("uneven", "even", "descending", "empty")),
    "sel mask": (lambda x: x.sel(time=times(x) != times(x)[1]), FILLED),
    "sel day": (lambda x: x.sel(time="2024-02-28"), ("dates",)),
    "sel days": (lambda x: x.sel(time=slice("2024-02-28", "2024-03-01")), ("dates",)),
    "sel dates as text": (lambda x: x.sel(time=["2024-02-27T06:00", "2024-03-01"]), ("dates",)),
    "sel timestamp": (lambda x: x.sel(time=pd.Timestamp("2024-03-01")), ("dates",)),
    "sel nearest": (lambda x: x.sel(time=between(x, 0.3), method="nearest"), SORTED),
    "sel pad": (lambda x: x.sel(time=between(x, [0.3, 0.9]), method="pad"), SORTED),
    "sel bfill": (lambda x: x.sel(time=between(x, [0.3, 0.9]), method="bfill"), SORTED),
    "sel tolerance": (lambda x: x.sel(time=[0.41, 1.3], method="nearest", tolerance=0.1), ("uneven",)),
    "drop_sel": (lambda x: x.drop_sel(time=times(x)[[1, 3]], grain=12), UNIQUE),
    "drop_sel absent": (lambda x: x.drop_sel(grain=[12, 99], errors="ignore"), ALL),
    "sortby": (lambda x: x.sortby(["time", "grain"]), ALL),
    "sortby descending": (lambda x: x.sortby("time", ascending=False), ALL),
    "squeeze": (lambda x: x.isel(time=[2], grain=[1]).squeeze(), FILLED),
    "squeeze one": (lambda x: x.isel(time=[2], grain=[1]).squeeze("grain"), FILLED),
    "shift": (lambda x: x.shift(time=2, grain=-1), ALL),
    "shift with fill": (lambda x: x.shift(time=-1, fill_value=7.0), ALL),
    "shift away": (lambda x: x.shift(time=99), ALL),
    "isnull": (lambda x: x.isnull(), ALL),
    "notnull": (lambda x: x.notnull(), ALL),
    "fillna": (lambda x: x.fillna(3), ALL),
    "fillna with a value": (lambda x: x.fillna(x.shift(grain=1)), ALL),
    "fillna with a Scalar": (lambda x: x.fillna(x["grain"]), ALL),
    "dropna": (lambda x: x.dropna("grain"), ALL),
    "dropna all": (lambda x: x.dropna("grain", how="all"), ALL),
    "dropna thresh": (lambda x: x.dropna("time", thresh=3), ALL),
    "where": (lambda x: x.where(x["grain"] > 12), ALL),
    "where with fill": (lambda x: x.where(x["grain"] > 12, -2), ALL),
    "where componentwise": (lambda x: x.where(lambda y: y.notnull(), 5), ALL),
    "where drop": (lambda x: x.where(x["grain"] != 12, drop=True), ALL),
    "where drop componentwise": (lambda x: x.fillna(1).where(x.notnull(), drop=True), ("uneven",)),
    "where on counts": (lambda x: x.count("time").where(x["grain"] > 12), ALL),
    "rename": (lambda x: x.rename(time="step", grain="time"), ALL),
    "assign_coords": (lambda x: x.assign_coords(grain=x["grain"] * 2), ALL),
    "assign_coords pair": (lambda x: x.assign_coords(grain=("grain", list("abcd"))), ALL),
    "drop_vars": (lambda x: x.drop_vars("time"), ALL),
    "count": (lambda x: x.count("time"), ALL),
    "any": (lambda x: x.isnull().any("time"), ALL),
    "all": (lambda x: x.notnull().all(["grain", "time"]), ALL),
    "sum of booleans": (lambda x: x.isnull().sum("grain"), ALL),
    "mean of booleans": (lambda x: x.isnull().mean("grain"), ALL),
    "var of counts": (lambda x: x.count("time").var("grain"), ALL),
    "median of counts": (lambda x: x.count("time").median("grain"), ALL),
    "sum min_count": (lambda x: x.sum("time", skipna=True, min_count=6), ALL),
    "std ddof": (lambda x: x.std("time", skipna=True, ddof=1), ALL),
    "diff": (lambda x: x.diff("time"), ALL),
    "diff twice": (lambda x: x.diff("time", 2), ALL),
    "diff lower": (lambda x: x.diff("time", label="lower"), ALL),
    "differentiate": (lambda x: x.differentiate("time"), METRIC),
    "differentiate order 2": (lambda x: x.differentiate("time", edge_order=2), METRIC),
    "differentiate two entries": (lambda x: x.isel(time=[0, 2]).differentiate("time"), METRIC),
    "differentiate per hour": (lambda x: x.differentiate("time", datetime_unit="h"), ("dates",)),
    "integrate": (lambda x: x.integrate("time"), (*METRIC, "repeated", "empty")),
    "integrate twice": (lambda x: x.integrate(["time", "grain"]), METRIC),
    "integrate in days": (lambda x: x.integrate("time", datetime_unit="D"), ("dates",)),
    "integrate counts": (lambda x: x.count("grain").integrate("time"), METRIC),
    "cumulative_integrate": (lambda x: x.cumulative_integrate("time"), (*METRIC, "repeated")),
    "interp": (lambda x: x.interp(time=between(x, [0.93, 0.11, 0.47])), METRIC),
    "interp one point": (lambda x: x.interp(time=between(x, 0.37)), METRIC),
    "interp at its labels": (lambda x: x.fillna(0).interp(time=times(x)), METRIC),
    "interp nearest": (lambda x: x.interp(time=between(x, [0.1, 0.5, 0.77]), method="nearest"), METRIC),
    "interp two axes": (lambda x: x.interp(time=[0.2, 1.0]).interp(grain=[11.5, 12.25]), ("uneven",)),
    "interp at a Scalar": (lambda x: x.fillna(0).interp(time=x["time"] / 2), ("uneven",)),
    "interp with fill": (lambda x: x.interp(time=[-9, 2.2, 99], kwargs={"fill_value": 4.0}), METRIC[:3]),
    "interp extrapolate": (
        lambda x: x.interp(time=[-9, 99], kwargs={"fill_value": "extrapolate"}),
        METRIC[:3],
    ),
}


@pytest.mark.parametrize("name", SAME_CALL)
def test_the_same_call_gives_the_same_result(name):
    call, kinds = SAME_CALL[name]
    for value, array in cases(kinds):
        result = call(value)
        assert type(result) is type(value)
        assert_same(result, call(array), ordered=True)


@pytest.mark.parametrize("skipna", [False, True])
@pytest.mark.parametrize("verb", ["sum", "mean", "std", "var", "min", "max", "median", "cumsum"])
def test_reductions(verb, skipna):
    for value, array in cases(("strings",) if verb in ("min", "max") else ("strings", "empty")):
        free = [name for name, role in zip(value.dims, value.roles, strict=True) if role in ("batch", "sub")]
        for dim in ("time", ["grain", "time"], None, ...):
            expected = getattr(array, verb)(free if dim in (None, ...) else dim, skipna=skipna)
            assert_same(getattr(value, verb)(dim, skipna=skipna), expected, ordered=True)


@pytest.mark.parametrize("skipna", [False, True])
@pytest.mark.parametrize("method", ["linear", "lower", "higher", "midpoint", "nearest"])
def test_quantile(method, skipna):
    for value, array in cases(types=(Scalar, SR2, Vec)):
        for q, dim in [(0.3, "time"), ([0, 0.5, 0.85, 1], ["time", "grain"]), (np.array([0.1]), "grain")]:
            options = {"method": method, "skipna": skipna}
            assert_same(value.quantile(q, dim, **options), array.quantile(q, dim, **options))


@pytest.mark.parametrize("skipna", [False, True])
@pytest.mark.parametrize("verb", ["sum", "mean", "std", "var"])
def test_weighted_reductions(verb, skipna):
    rng = np.random.default_rng(1)
    for value, array in cases(("uneven", "empty")):
        per_entry = rng.random((4, value.sizes["time"]))
        for numbers, dims in [([1, 0, 3, 2], ("grain",)), (per_entry, ("grain", "time"))]:
            weights, theirs = scalar_twins(numbers, dims, like=value)
            for dim in ("grain", "time", ["time", "grain"]):
                expected = getattr(array.weighted(theirs), verb)(dim, skipna=skipna)
                if verb in ("std", "var") and not skipna:  # xarray's own weights skip NaN here
                    expected = expected.where(array.notnull().all(dim))
                assert_same(getattr(value, verb)(dim, weights=weights, skipna=skipna), expected)


@pytest.mark.parametrize("extreme", ["min", "max"])
def test_positions_and_labels_of_extremes(extreme):
    for value, array in cases(("even", "unsorted", "repeated"), types=(Scalar,)):
        arg, idx = f"arg{extreme}", f"idx{extreme}"
        assert_same(getattr(value, arg)("time"), getattr(array, arg)("time", skipna=False))
        assert_same(getattr(value, arg)("grain", skipna=True), getattr(array, arg)("grain", skipna=True))
        expected = getattr(array, idx)("time", skipna=True)
        expected = expected if expected.isnull().any() else expected.astype(times(value).dtype)
        assert_same(getattr(value, idx)("time", skipna=True), expected)
        # xarray gives the label of the first NaN, where ours propagates.
        defined = array.notnull().all("time")
        expected = getattr(array, idx)("time", skipna=False)
        assert_same(getattr(value, idx)("time"), expected if defined.all() else expected.where(defined))


@pytest.mark.parametrize("dims", [("grain",), ("probe",), ("probe", "grain"), ("time",), ()])
def test_pointwise_selection_and_interpolation(dims):
    rng = np.random.default_rng(2)
    for value, array in cases(("uneven", "unsorted")):
        positions = rng.integers(-6, 6, [4] * len(dims))
        ours, theirs = scalar_twins(positions, dims, like=value)
        assert_same(value.isel(time=ours), array.isel(time=theirs))
        ours, theirs = scalar_twins(times(value)[positions], dims, like=value)
        assert_same(value.sel(time=ours), array.sel(time=theirs))
        ours, theirs = scalar_twins(between(value, rng.random(positions.shape)), dims, like=value)
        assert_same(value.fillna(0).interp(time=ours), array.fillna(0).interp(time=theirs))


def test_two_scalars_pick_and_interpolate_together():
    for value, array in cases():
        (a, xa), (b, xb) = scalar_twins([5, 0, 2], ("probe",)), scalar_twins([1, 1, 3], ("probe",))
        assert_same(value.isel(time=a, grain=b), array.isel(time=xa, grain=xb))
        assert_same(value.isel(time=a, grain=2), array.isel(time=xa, grain=2))
        value, array = value.fillna(0), array.fillna(0)
        assert_same(value.interp(time=a / 3, grain=b + 11.5), array.interp(time=xa / 3, grain=xb + 11.5))


def test_sortby_scalars():
    for value, array in cases():
        (a, xa), (b, xb) = scalar_twins([1, np.nan, 1, 0], ("grain",)), scalar_twins([4, 3, 2, 1], ("grain",))
        assert_same(value.sortby([a, b]), array.sortby([xa, xb]))


def test_transpose_expand_dims_and_broadcast_like():
    for cls in (Scalar, SSR4, Tensor):
        value, array = twins(cls, nan=True)
        assert_same(value.transpose("grain", ...), array.transpose("grain", ...), ordered=True)
        if cls is not SSR4:
            assert_same(value.transpose(), array.transpose("grain", "time", ...), ordered=True)
        for new in ("run", ["run", "case"], {"run": 3, "case": ["a", "b"]}):
            assert_same(value.expand_dims(dim=new), array.expand_dims(dim=new), ordered=True)
        assert_same(value.expand_dims("run", axis=1), array.expand_dims("run", axis=1), ordered=True)
        other, theirs = twins(Scalar, roles="tangent")
        assert_same(value.isel(time=0).broadcast_like(other), array.isel(time=0).broadcast_like(theirs))


def test_rearrange_is_stack_without_labels():
    for cls in (Scalar, SR2, Tensor):
        value, array = twins(cls, roles="tangent", nan=True)
        stacked = array.stack(row=("grain", "time"), create_index=False)
        merged = value.rearrange("(row: grain time)")
        assert_same(merged, stacked)
        assert_same(merged.rearrange("row -> grain time", time=6), array.drop_vars(["time", "grain"]))


@pytest.mark.parametrize("verb", ["sum", "mean", "std", "var", "min", "max", "median", "quantile", "count"])
@pytest.mark.parametrize("keys", [["b", "a", "c", "a", "b", "a"], [2.0, np.nan, 2.0, 1.0, 2.0, 5.0]])
def test_groupby(verb, keys):
    for number, (value, array) in enumerate(cases(types=(SR2, Scalar, Tensor))):
        options = {} if verb == "count" else {"skipna": number % 4 == 1}
        options |= {"q": [0.2, 0.7]} if verb == "quantile" else {}
        ours, theirs = value.groupby({"phase": ("time", keys)}), array.assign_coords(phase=("time", keys))
        for dim in (None, ["grain", "time"]):
            expected = getattr(theirs.groupby("phase"), verb)(dim=dim, **options)
            assert_same(getattr(ours, verb)(dim=dim, **options), expected)


def test_groupby_labels_scalars_weights_and_map():
    for value, array in cases(("repeated", "dates", "strings"), types=(SR2, Scalar)):
        assert_same(value.groupby("time").sum(), array.groupby("time").sum(skipna=False), ordered=True)
        phase, theirs = scalar_twins([1, 0, 1, 1], ("grain",))
        volume, weights = scalar_twins([0.1, 0.2, 0.3, 0.4], ("grain",))
        ours, theirs = value.groupby(phase), array.groupby(theirs.rename("group"))
        weights = weights.assign_coords(grain=array["grain"])
        expected = theirs.map(lambda part: part.weighted(weights.sel(grain=part["grain"])).mean("grain"))  # noqa: B023
        assert_same(ours.mean(weights=volume, skipna=True), expected)
        for function in (
            lambda part: part.max("grain", skipna=True),
            lambda part: part.cumsum("grain", skipna=True),
        ):
            assert_same(ours.map(function), theirs.map(function))
        assert_same(
            value.isnull().groupby(phase).any(),
            array.isnull().groupby(xr.DataArray([1, 0, 1, 1], dims="grain", name="group")).any(),
        )


@pytest.mark.parametrize(
    ("bins", "options"),
    [
        ([0, 0.45, 0.46, 1.5], {}),
        ([0, 0.5, 2], {"right": False}),
        ([0, 0.5, 2], {"include_lowest": True, "labels": ["early", "late"]}),
        (3, {}),
    ],
)
def test_groupby_bins(bins, options):
    for value, array in cases():
        ours, theirs = (
            value.groupby_bins("time", bins, **options),
            array.groupby_bins("time", bins, precision=15, **options),
        )
        labels, intervals = ours.count().coords["time_bins"], theirs.count().indexes["time_bins"]
        assert labels.tolist() == (options.get("labels") or pytest.approx(list(intervals.mid)))
        expected = {verb: getattr(theirs, verb)(skipna=False) for verb in ("mean", "sum", "max")}
        for verb, result in (expected | {"count": theirs.count().fillna(0).astype(int)}).items():
            assert_same(getattr(ours, verb)(), result.assign_coords(time_bins=labels))


def test_concat():
    for value, array in cases(ALL):
        for keys in ([slice(4, None), slice(0, 3)], [slice(0, 0), slice(None), slice(2, 3)]):
            joined = neml2.concat([value.isel(time=key) for key in keys], "time")
            assert_same(joined, xr.concat([array.isel(time=key) for key in keys], "time"), ordered=True)
        cases_ = pd.Index(["a", "b"], name="case")
        assert_same(neml2.concat([value, 2 * value], "case"), xr.concat([array, 2 * array], "case"))
        assert_same(neml2.concat([value, -value], cases_), xr.concat([array, -array], cases_))
        for rates in scalar_twins([0.1, 10.0], ("rate",)):
            expected = xr.concat([array, -array], xr.DataArray([0.1, 10.0], dims="rate"))
            assert_same(neml2.concat([value, -value], rates), expected)
        assert_same(neml2.concat([value.isnull(), value], "case"), xr.concat([array.isnull(), array], "case"))


@pytest.mark.parametrize("join", ["inner", "outer", "left", "right", "override"])
def test_align(join):
    for value, array in cases(UNIQUE):
        other, theirs = twins(Vec, seed=9)
        other, theirs = other.assign_coords(time=times(value)), theirs.assign_coords(time=times(value))
        first, second = {"time": [0, 1, 2, 4], "grain": [3, 0]}, {"time": [5, 2, 1, 3], "grain": [0, 1]}
        for fill in ({}, {"fill_value": 2.0}):
            results = neml2.align(value.isel(first), other.isel(second), join=join, **fill)
            expected = xr.align(array.isel(first), theirs.isel(second), join=join, **fill)
            for pair in zip(results, expected, strict=True):
                assert_same(*pair, ordered=True)


def test_align_with_an_empty_axis_and_with_equal_repeated_labels():
    value, array = twins()
    for join in ("inner", "outer"):
        results = neml2.align(value.isel(time=[]), value, join=join)
        assert_same(results[0], xr.align(array.isel(time=[]), array, join=join)[0])
    value, array = twins(labels="repeated")
    assert_same(neml2.align(value, value.assign_coords(time=times(value)), join="outer")[1], array)


def test_dot():
    for value, array in cases(("uneven", "empty")):
        weights, theirs = scalar_twins(np.arange(8).reshape(2, 4), ("mode", "grain"))
        assert_same(neml2.dot(weights, value), xr.dot(theirs, array))
        for dim in ("grain", ["time", "grain"], "mode"):
            assert_same(neml2.dot(value, weights, dim=dim), xr.dot(array, theirs, dim=dim))


def test_apply():
    for value, array in cases():
        factor, theirs = scalar_twins(np.arange(8.0).reshape(2, 4), ("mode", "grain"))
        assert_same(neml2.apply(lambda a, b, c: a * a + b * c, value, factor, 3), array * array + theirs * 3)
        running = xr.apply_ufunc(
            lambda a: a.cumprod(-1), array, input_core_dims=[["time"]], output_core_dims=[["time"]]
        )
        result = neml2.apply(lambda a: a.cumprod(-1), value, core_dims="time")
        assert_same(result, running)
        assert (result.dims, result.roles) == (value.dims, value.roles)
        result = neml2.apply(lambda a, b: a.prod(-1) * b.sum(-1), value, factor, core_dims=["grain"])
        assert_same(result, array.prod("grain", skipna=False) * theirs.sum("grain"))

"""What xarray has no counterpart for: components, roles, unnamed axes, attrs, dtypes and patterns."""

import einops
import numpy as np
import pandas as pd
import pytest
import torch

import neml2
from neml2.types import MRP, R2, SR2, SSR4, WR2, Scalar, Tensor, Vec, cat
from tests.types.verbs.twins import assert_same, twins


def test_components_are_physical():
    symmetric = ["xx", "yy", "zz", "yz", "xz", "xy"]
    stress, array = twins(SR2)
    for position, label in enumerate(symmetric):
        for key in (label, label[::-1], position):
            np.testing.assert_allclose(stress.component(key), array[..., position])
    stiffness, array = twins(SSR4, roles="tangent")
    np.testing.assert_allclose(stiffness.component("xxyz"), array[..., 0, 3])
    np.testing.assert_allclose(stiffness.component("yx", "yz"), array[..., 5, 3])
    block, array = twins(Tensor)
    np.testing.assert_allclose(block.component(1, "xy"), array[..., 1, 5])
    np.testing.assert_allclose(block.assign_coords(dof=["u", "v"]).component("v", "xx"), array[..., 1, 0])
    assert R2.fill(*range(9)).component("zy").item() == 7
    assert WR2.fill(1, 2, 3).component("xz").item() == 2
    assert stress.count("grain").component("xy").data.tolist() == [4] * 6


def test_labels_as_a_scalar_keep_the_role_and_the_attrs_of_their_axis():
    x = twins(roles="sub")[0].assign_coords(time=(np.arange(6), {"units": "s"}))
    assert (x["time"].roles, x["time"].attrs["units"], x["time"].dtype) == (("sub",), "s", torch.int64)
    for result in (x.isel(time=[1]), x.interp(time=[0.5]), x.diff("time"), neml2.concat([x, x], "time")):
        assert result["time"].attrs["units"] == "s"
    assert x.component("xx").idxmax("time").attrs["units"] == "s"


KEEP_ALL = [
    lambda x: x.isel(time=0, grain=[1]).squeeze(),
    lambda x: x.isel(time=x.component("xx").argmax("time")),
    lambda x: x.sel(time=slice(0, 1)).drop_sel(grain=11).sortby("grain").dropna("time"),
    lambda x: x.where(x["time"] > 0).fillna(0).shift(time=1),
    lambda x: x.rename(time="t").transpose("grain", ...).expand_dims("run").rearrange("(row: t grain)"),
    lambda x: x.isel(time=0).broadcast_like(x).assign_coords(grain=[1, 2, 3, 4]).drop_vars("time"),
    lambda x: neml2.concat([x, x], "run"),
    lambda x: cat([x.batch, x.batch]),
    lambda x: neml2.align(x.isel(time=[0]), x, join="outer")[0],
]
KEEP_UNITS = [
    *[
        lambda x, verb=verb: getattr(x, verb)("time")
        for verb in ("sum", "mean", "std", "min", "max", "median")
    ],
    lambda x: x.mean(weights=x["time"]),
    lambda x: x.quantile([0.5]),
    lambda x: x.cumsum("time"),
    lambda x: x.diff("time"),
    lambda x: x.interp(time=0.2),
    lambda x: x.component("xy"),
    lambda x: x.fillna(x.assign_attrs(long_name="load")),
    lambda x: neml2.concat([x, x.assign_attrs(long_name="load")], "run"),
    lambda x: x.groupby_bins("time", [-1, 0.3, 0.35, 5]).mean(),
]
KEEP_NONE = [
    *[lambda x, verb=verb: getattr(x, verb)("time") for verb in ("count", "any", "all", "integrate")],
    lambda x: x.differentiate("time"),
    lambda x: x.cumulative_integrate("time"),
    lambda x: x.isnull(),
    lambda x: x.component("xx").argmax("time"),
    lambda x: x.component("xx").idxmax("time"),
    lambda x: neml2.apply(torch.square, x),
]


@pytest.mark.parametrize(
    ("calls", "kept"), [(KEEP_ALL, ["units", "long_name"]), (KEEP_UNITS, ["units"]), (KEEP_NONE, [])]
)
def test_attrs_survive_only_where_they_stay_true(calls, kept):
    attrs = {"units": "MPa", "long_name": "stress"}
    x = twins()[0].assign_attrs(attrs)
    for number, call in enumerate(calls):
        assert dict(call(x).attrs) == {key: attrs[key] for key in kept}, number
    assert list(x.coords) == ["time", "grain"]


def test_a_state_vector_has_one_unit():
    parts = [Tensor([1.0, 2.0], attrs={"units": unit}) for unit in ("MPa", "K")]
    with pytest.raises(neml2.UnitError, match="dequantify"):
        cat([part.base for part in parts])
    assert cat([part.dequantify().base for part in parts]).data.tolist() == [1, 2, 1, 2]


def test_short_integers_do_not_wrap_round():
    x, twice = (Scalar(np.array(numbers, np.uint8), dims="grain") for numbers in ([200, 100], [2, 2]))
    assert (neml2.dot(x, twice).item(), x.sum(weights=twice).item()) == (600, 600)
    assert x.shift(grain=1, fill_value=-1).data.tolist() == [-1, 200]
    assert x.where(x > 150, 0).dtype == torch.uint8


def test_a_skipped_entry_takes_its_weight_with_it():
    x, volume = Scalar([2, np.nan, 4], dims="cell"), Scalar([3, np.nan, 1], dims="cell")
    assert (x.sum(weights=volume, skipna=True).item(), x.mean(weights=volume, skipna=True).item()) == (
        10,
        2.5,
    )


def test_booleans_and_counts_of_rotations_are_no_rotations():
    x = MRP([[0.1, 0, 0], [np.nan, 0, 0], [0, 0.2, 0], [0, 0, 0.3]], dims="grain")
    assert x.isnull().sum("grain").data.tolist() == [1, 0, 0]
    assert x.notnull().mean("grain").data.tolist() == [0.75, 1, 1]
    with pytest.raises(TypeError, match="rotations or counts"):
        x.expand_dims(time=2).count("grain").mean("time")


def test_text_labels_of_extremes_come_through_coords():
    x = Scalar([[1, 5, 2], [7, 0, 3]], dims=("grain", "slip"), coords={"slip": ["a1", "b2", "c3"]})
    assert x.coords["slip"][x.argmax("slip")].tolist() == ["b2", "a1"]
    assert x.coords["slip"][x.isel(grain=1).argmax("slip")] == "a1"


def test_a_missing_key_among_text_keys_is_in_no_group():
    x = Scalar([1, 10, 3], dims="grain", coords={"grain": [7, 8, 9]})
    table = pd.DataFrame({"grain": [7, 8, 9], "phase": ["fcc", np.nan, "fcc"]})
    for keys in (table["phase"].tolist(), table["phase"], table.set_index("grain")["phase"]):
        means = x.groupby(phase=("grain", keys)).mean()
        assert (means.coords["phase"].tolist(), means.data.tolist()) == (["fcc"], [2])


def test_bins_are_labelled_by_their_midpoints_and_can_be_saved(tmp_path):
    size = Scalar([1e-6, 2e-6, 8e-6], dims="grain", attrs={"units": "m"})
    neml2.save(tmp_path / "bins.nc", {"count": size.groupby_bins({"size": size}, [0, 4e-6, 1e-5]).count()})
    counts = neml2.load(tmp_path / "bins.nc")["count"]
    np.testing.assert_allclose(counts["size_bins"], [2e-6, 7e-6])
    assert (counts.data.tolist(), counts["size_bins"].attrs["units"]) == ([2, 1], "m")


def test_dates_in_months_are_integrated_and_binned():
    months = np.array(["2024-01", "2024-02", "2024-03"], dtype="M8[M]")
    x = Scalar([1, 1, 1], dims="time", coords={"time": months})
    assert x.integrate("time", "D").item() == 31 + 29
    edges = np.array(["2023-12-15", "2024-02-15", "2024-04-15"], dtype="M8[ns]")
    assert x.groupby_bins("time", edges).count().data.tolist() == [2, 1]


def test_labels_and_fill_values_never_widen_float32():
    x = twins()[0].to(torch.float32)
    results = [x.mean(), x.var(skipna=True), x.quantile([0.3]), x.fillna(1.5), x.shift(time=1)]
    results += [x.integrate("time"), x.differentiate("time"), x.interp(time=[0.2]), x.groupby("time").std()]
    assert {result.dtype for result in results} == {torch.float32}


def test_steps_are_taken_before_labels_are_rounded_to_float32():
    x = Scalar(torch.ones(3), dims="time", coords={"time": 1e9 + np.array([0, 0.25, 1])})
    assert x.integrate("time").item() == 1


def test_python_numbers_find_float32_labels():
    t = np.array([0, 0.1, 0.7], dtype=np.float32)
    x = Scalar([1, 2, 3], dims="time", coords={"time": t})
    assert (x.sel(time=0.1).item(), x.interp(time=0.7).item()) == (2, 3)
    assert x.sel(time=slice(0.1, 0.7)).data.tolist() == [2, 3]
    assert x.interp(time=0.7, over=Scalar(t, dims="time")).item() == 3


def test_unnamed_axes_are_carried_along():
    named = twins(roles="tangent")[0]
    unnamed = named.named(None, "time", None, None)
    calls = [
        lambda x: x.mean(),
        lambda x: x.shift(time=1, fill_value=2),
        lambda x: x.differentiate("time"),
        lambda x: x.interp(time=[0.3, 9.0], fill_value=0),
        lambda x: x.groupby_bins("time", [0, 0.45, 0.46, 2]).median().fillna(0),
        lambda x: x.isel(time=x.component("xx").argmax("time")),
        lambda x: x.rearrange("time -> a b", a=2),
        lambda x: neml2.concat([x, x], "time"),
        lambda x: neml2.apply(lambda a: a.flip(-1), x, core_dims="time"),
    ]
    for call in calls:
        torch.testing.assert_close(call(unnamed).data, call(named).data)


def test_reducing_no_axes_leaves_the_base_and_the_k_axes_alone():
    x = SR2(torch.randn(2, 6, dtype=torch.float64), k_ndim=1, dims="seed")
    for result in (
        x.sum(),
        x.mean([]),
        x.max(),
        x.median(),
        x.mean(weights=Scalar(3)),
        x.cumsum(),
        x.squeeze(),
    ):
        torch.testing.assert_close(result.data, x.data)
    torch.testing.assert_close(x.sum("seed").data, x.data.sum(0))


def test_new_axes_take_the_role_of_the_axis_that_they_come_from():
    x = twins(roles="sub")[0]
    assert x.groupby(half=("time", [0, 0, 0, 1, 1, 1])).mean().roles == x.roles
    assert x.rearrange("time -> a b", b=3).roles == ("batch", "sub", "sub", "sub", "base")
    assert x.expand_dims(site=2, role="sub", axis=-1).dims == ("grain", "time", "slip", "site", "sr2")
    assert neml2.concat([x, x], "site", role="sub").dims == ("grain", "site", "time", "slip", "sr2")


def test_interp_is_exact_at_an_entry_beside_a_nan_and_on_a_single_entry():
    x = Scalar([1, np.nan, 3, np.inf], dims="time", coords={"time": [0, 1, 2, 3]})
    np.testing.assert_array_equal(x.interp(time=[0, 0.5, 2, 3, np.nan]), [1, np.nan, 3, np.inf, np.nan])
    assert x.isel(time=[2]).interp(time=2).item() == 3


def test_dates_may_be_given_as_text():
    x = Scalar([0, 48], dims="time", coords={"time": np.array(["2024-02-28", "2024-03-01"], dtype="M8[D]")})
    resampled = x.interp(time=["2024-02-28T06:00", "2024-02-29"])
    assert (resampled.data.tolist(), resampled.coords["time"].dtype.kind) == ([6, 24], "M")
    assert x.drop_sel(time="2024-02-28").item() == 48


def test_an_abscissa_of_its_own_for_every_point_may_rise_or_fall():
    rng = np.random.default_rng(0)
    t = np.sort(rng.random((3, 7)), axis=1)
    t[:, 0], t[:, -1] = 0, 1
    t[1] = t[1, ::-1]
    f, points = rng.normal(size=(7, 2, 3)), [0.2, 0.9]
    x, over = (
        Scalar(f, dims=("step", "run", "point")),
        Scalar(t, dims=("point", "step"), attrs={"units": "s"}),
    )
    resampled = x.interp(step=points, over=over)
    assert (resampled.dims, resampled["step"].attrs["units"]) == (x.dims, "s")
    for point in range(3):
        at, row, rising = {"run": 1, "point": point}, f[:, 1, point], t[point].argsort()
        np.testing.assert_allclose(resampled.isel(at), np.interp(points, t[point, rising], row[rising]))
        np.testing.assert_allclose(x.differentiate("step", over=over).isel(at), np.gradient(row, t[point]))
        np.testing.assert_allclose(x.integrate("step", over=over).isel(at), np.trapezoid(row, t[point]))


def test_a_repeated_label_gives_no_derivative_until_it_is_dropped():
    value, array = twins(Scalar, "repeated")
    with pytest.raises(neml2.AxisError, match=r"repeated entries.*drop_duplicates\('time'\)"):
        value.differentiate("time")
    for keep in ("first", "last", False):
        found, expected = [x.drop_duplicates("time", keep=keep).differentiate("time") for x in (value, array)]
        assert_same(found, expected)


@pytest.mark.parametrize(
    ("pattern", "sizes", "dims", "positional"),
    [
        ("(ac: a c)", {}, ("ac", "b"), "a b c s -> (a c) b s"),
        ("(ca: c a)", {}, ("ca", "b"), "a b c s -> (c a) b s"),
        ("b c -> bc", {}, ("a", "bc"), "a b c s -> a (b c) s"),
        ("a b c -> c (ab: a b)", {}, ("c", "ab"), "a b c s -> c (a b) s"),
        ("c -> lambda _y", {"_y": 3}, ("a", "b", "lambda", "_y"), "a b (x y) s -> a b x y s"),
        ("a (c: x y) -> (ay: a y) x", {"y": 3}, ("ay", "b", "x"), "a b (x y) s -> (a y) b x s"),
        ("a c -> c a", {}, ("c", "b", "a"), "a b c s -> c b a s"),
    ],
)
def test_rearrange_equals_einops_on_the_whole_tensor(pattern, sizes, dims, positional):
    x = SR2(torch.randn(2, 4, 6, 6), dims=("a", "b", "c"), coords={"a": [1, 2], "b": list("wxyz")})
    result = x.rearrange(pattern, sizes)
    assert result.dims == (*dims, "sr2")
    assert set(result.coords) == {"a", "b"} & set(dims)
    assert torch.equal(result.data, einops.rearrange(x.data, positional, **({"y": 3} if sizes else {})))


def test_apply_reads_the_type_of_its_results_from_their_base_axes():
    matrices = R2(torch.randn(5, 3, 3, dtype=torch.float64), dims="grain", coords={"grain": list("abcde")})
    both = ("r2_i", "r2_j")
    u, s, _ = neml2.apply(torch.linalg.svd, matrices, core_dims=both, output_core_dims=[both, ["vec"], both])
    assert (type(u), type(s), s.coords["grain"].tolist()) == (R2, Vec, list("abcde"))
    np.testing.assert_allclose(s.data, np.linalg.svd(matrices.data.numpy()).S)
    solved = neml2.apply(
        lambda a, b: torch.linalg.solve(a, b[..., None])[..., 0],
        matrices,
        Vec.fill(1, 2, 3),
        core_dims=[both, ["vec"]],
        output_core_dims="vec",
    )
    np.testing.assert_allclose(solved.data, np.linalg.solve(matrices.data.numpy(), [1, 2, 3]))


def test_apply_hands_over_storage_only_when_asked_and_drops_labels_that_no_longer_fit():
    x, array = twins()
    np.testing.assert_allclose(
        neml2.apply(torch.amax, x, core_dims="sr2", kwargs={"dim": -1}), array.max("sr2")
    )
    stored = neml2.apply(lambda a: a.norm(dim=-1), x, core_dims="sr2", packing="mandel")
    torch.testing.assert_close(stored.data, x.data.norm(dim=-1))
    spectrum = neml2.apply(torch.fft.rfft, x, core_dims="time")
    assert (spectrum.sizes["time"], list(spectrum.coords)) == (4, ["grain"])
    renamed = neml2.apply(torch.fft.rfft, x, core_dims="time", output_core_dims="mode")
    assert renamed.dims == ("grain", "mode", "sr2")


def test_many_groups_need_few_operations():
    keys = np.random.default_rng(0).integers(0, 5000, 20000)
    x, operations = Scalar(keys * 1.0, dims="cell"), []

    class Count(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            operations.append(function)
            return function(*args, **(kwargs or {}))

    with Count():
        means = x.groupby(grain=("cell", keys)).mean()
    np.testing.assert_allclose(means, np.unique(keys))
    assert len(operations) < 1000

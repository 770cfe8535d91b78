"""`Fields` as a mapping, a pytree and a table."""

import copy
import pickle

import numpy as np
import pytest
import torch
import xarray as xr
from scipy.spatial.transform import Rotation
from torch.utils._pytree import tree_leaves, tree_map

import neml2
from neml2 import MRP, SR2, AxisError, Fields, Scalar
from neml2.testing import assert_identical
from tests.fields.twins import assert_same, twins


@pytest.fixture
def run():
    return twins()[0]


def test_fields_are_attributes_unless_a_method_has_the_name(run):
    run["mean"] = run.volume
    assert run.stress is run["stress"]
    assert callable(run.mean)
    assert {"stress", "time", "sel"} <= set(dir(run))
    assert {"stress", "mean", "time"} <= set(run._ipython_key_completions_())


def test_coordinates_can_be_read_but_are_no_fields(run):
    assert run.time.data.tolist() == run.coords["time"].tolist()
    assert ("time" in run, run.get("time"), run.pop("time", None)) == (False, None, None)


def test_a_field_gets_and_brings_labels(run):
    run["bare"] = Scalar(np.arange(6.0), dims="grain")
    assert run.bare.sel(phase="fcc").sizes == {"grain": 3}
    run["sites"] = Scalar([1, 2, 3], 1, dims="slip", coords={"slip": list("xyz")})
    assert run.rate.coords["slip"].tolist() == list("xyz")


def test_the_only_field_on_an_axis_may_be_replaced_by_one_of_another_size(run):
    run["disp"] = run.disp.isel(node=[0])
    assert (run.sizes["node"], list(run).index("disp")) == (1, 4)
    del run["disp"]
    assert "node" not in run.sizes


@pytest.mark.parametrize("name", ["slip", "row"])
def test_an_axis_that_came_late_keeps_its_name_from_fields(name):
    run = neml2.Fields({"load": Scalar(1)})
    run["first"] = Scalar(2)
    run["rate"] = Scalar([1, 2], dims="slip")
    run["block"] = neml2.Tensor([1, 2, 3], dims="row")
    run["second"] = Scalar(3)
    with pytest.raises(neml2.AxisError, match="names both an axis and a field"):
        run[name] = Scalar(4)


def test_assign_shows_each_function_the_fields_so_far_and_leaves_the_original():
    run = neml2.Fields({"a": Scalar([1, 2], dims="time", coords={"time": [0, 5]})})
    more = run.assign(
        b=Scalar([3, 4], dims="time"), c=lambda so_far: so_far.b.sel(time=5), a=lambda x: x.c + x.a
    )
    assert (list(run), run.a.data.tolist(), more.a.data.tolist()) == (["a"], [1, 2], [5, 6])


def test_a_coordinate_on_which_fields_disagree_is_dropped(run):
    other = run.volume.assign_coords(phase=("grain", list("abcdef")))
    assert "phase" not in Fields({"a": run.volume, "b": other, "c": run.volume}).coords
    run["other"] = other
    assert not any("phase" in value.coords for value in run.values())


def test_merging_and_copying(run):
    extra = {"modulus": Scalar(7), "new": Scalar(1)}
    assert ((run | extra).modulus.item(), (extra | run).modulus.item()) == (7, run.modulus.item())
    assert (extra | run).attrs == (run | Fields(extra, {"title": "other"})).attrs == {"title": "twins"}
    for twin in (
        run.copy(),
        copy.copy(run),
        copy.deepcopy(run),
        Fields(run),
        pickle.loads(pickle.dumps(run)),
    ):
        assert_identical(twin, run)
        twin |= extra
        twin.attrs["title"] += "!"
        assert (len(twin), twin.attrs) == (8, {"title": "twins!"})
    assert_same(run, twins()[1])


@pytest.mark.parametrize(
    ("mistake", "error", "text"),
    [
        (lambda run: run["strss"], KeyError, "no field 'strss'. The closest: 'stress'."),
        (lambda run: run.volum, AttributeError, "The closest: 'volume'"),
        (lambda run: run.phase, AttributeError, ".coords['phase']"),
        (lambda run: run[["stress", "time"]], KeyError, "'time' is a coordinate"),
        (lambda run: run[0], TypeError, ".isel(...)"),
        (lambda run: setattr(run, "stress", 1), AttributeError, "run['stress'] = ..."),
        (lambda run: run.mean("grian"), AxisError, "Did you mean 'grain'?"),
        (lambda run: run.mean("phase"), AxisError, "use groupby"),
        (lambda run: run.mean("grain", weights="volum"), AxisError, "The closest: 'volume'"),
        (lambda run: run.mean("grain", weight="volume"), TypeError, "unexpected keyword argument 'weight'"),
        (
            lambda run: run.mean(weights="volume"),
            AxisError,
            "field 'disp': mean: the weights lie along 'grain'",
        ),
        (lambda run: run.argmax("time"), TypeError, "field 'stress': argmax takes a Scalar"),
        (lambda run: run.sel(tim=1), AxisError, "The closest: 'time'"),
        (lambda run: run.sel(stress=1), AxisError, "only a Scalar on one axis can select"),
        (lambda run: run.where(Scalar([True], dims="grian")), AxisError, "Did you mean 'grain'?"),
        (lambda run: run.rename(stress="rate"), AxisError, "would both be called 'rate'"),
        (lambda run: run.rename(node="grain"), AxisError, "would both be called 'grain'"),
        (lambda run: run.update(few=run.volume.isel(grain=[0])), AxisError, "'few', Scalar[grain=1]"),
        (lambda run: run.update(back=run.volume.sortby("grain")), AxisError, "labels of axis 'grain' differ"),
        (lambda run: run.update(site=run.volume.retag(grain="sub")), AxisError, "Give it one role"),
        (lambda run: run.update(phase=run.modulus), AxisError, "both a field and a coordinate"),
        (lambda run: run.update(bare=torch.ones(6)), TypeError, "field 'bare' is a Tensor, not a value"),
        (
            lambda run: run.update(mean=run.stress.groupby("phase").mean()),
            AxisError,
            "an axis and a coordinate",
        ),
        (lambda run: run.update(mean=run.groupby("block").mean().stress), AxisError, "an axis and a field"),
        (lambda run: run.where(run.energy > 1, {"strss": 0}), AxisError, "The closest: 'stress'"),
        (lambda run: run.rename(grain="element").mean("time", weights="volume"), AxisError, "every node"),
        (lambda run: run.to_pandas(), AxisError, "one table"),
        (lambda run: neml2.concat([run, run[["stress"]]], "case"), AxisError, "not in operand 2"),
        (lambda run: neml2.concat([run, run.isel(time=[0])], "case"), AxisError, "join='outer'"),
        (
            lambda run: neml2.concat([run, run | {"modulus": Scalar(9)}], "time"),
            AxisError,
            "'modulus' has no axis",
        ),
    ],
)
def test_mistakes_name_their_cause_and_change_nothing(run, mistake, error, text):
    with pytest.raises(error) as caught:
        mistake(run)
    assert text in str(caught.value)
    assert_same(run, twins()[1])


def test_a_condition_or_key_on_two_axes_spreads_only_over_what_belongs_together():
    run, dataset = [each.rename(grain="element") for each in twins()]
    is_high, theirs = run.stress.component("xx") > 1, dataset.stress.isel(sr2=0) > 1
    apart = dataset[["disp", "modulus"]]
    others = dataset.drop_vars(list(apart))
    assert_same(run.where(is_high), others.where(theirs).assign(apart))
    sums = [others.where(theirs == side).sum(["time", "element"]) for side in (False, True)]
    expected = xr.concat(sums, xr.DataArray([False, True], dims="high"))
    assert_same(run.groupby(high=is_high).sum(), expected.drop_dims("node").assign(apart).drop_vars("block"))


def test_where_keeps_integers_when_it_only_drops(run):
    assert run.where(run.block == 2, drop=True).block.dtype == torch.int64


def test_a_coordinate_stays_on_its_axis_when_a_pick_brings_it_on_another(run):
    rate = run.rate.max("slip")
    run["peak"] = rate.isel(grain=rate.argmax("grain"))
    assert "phase" not in run.peak.coords
    assert_same(run.drop_vars("peak"), twins()[1])


def test_stacked_runs_are_not_pooled_by_block(run):
    run = run.rename(grain="element")
    stacked = neml2.concat([run, run.assign(volume=3 * run.volume)], "case")
    np.testing.assert_allclose(stacked.groupby("block").sum().volume.sum("block") / run.volume.sum(), [1, 3])


def test_rotations_keep_their_mechanics():
    turns, volume = Rotation.random(6, rng=0), np.arange(1.0, 7)
    run = Fields({"orientation": MRP(turns.as_mrp(), dims="grain"), "volume": Scalar(volume, dims="grain")})
    mean = Rotation.from_mrp(run.mean("grain", weights="volume").orientation.to_numpy())
    assert (mean * turns.mean(volume).inv()).magnitude() < 1e-12
    table = run.describe().loc[["orientation_x", "orientation_y", "orientation_z"]]
    np.testing.assert_allclose(table["mean"], turns.mean().as_mrp())
    assert table["max"].isna().all()


def test_describe():
    run, dataset = twins(seed=1)
    table, shear = run.describe(), dataset.stress.isel(sr2=5)
    assert list(table.index[:7]) == [*(f"stress_{ij}" for ij in ["xx", "yy", "zz", "yz", "xz", "xy"]), "rate"]
    row, peak = table.loc["stress_xy"], shear.isel(shear.argmax(...))
    np.testing.assert_allclose(list(row[["min", "max", "mean"]]), [shear.min(), shear.max(), shear.mean()])
    assert row["max_at"] == f"time={peak.time.item()!r}, grain={peak.grain.item()}"
    assert table["nan"].sum() == dataset.stress.isnull().sum() > 0


def test_to_pandas():
    run, dataset = twins()
    table = run[["stress", "volume"]].to_pandas()
    expected = (
        dataset[["volume"]].assign(stress_xy=dataset.stress.isel(sr2=5)).to_dataframe(["time", "grain"])
    )
    assert table.index.equals(expected.index)
    assert table["phase"].tolist() == expected["phase"].tolist()
    np.testing.assert_allclose(table[["volume", "stress_xy"]], expected[["volume", "stress_xy"]])


def test_to_keeps_ids_whole(run):
    assert {value.dtype for value in run.to(torch.float32).values()} == {torch.float32, torch.int64}
    assert {value.device.type for value in run.to("meta").values()} == {"meta"}


def test_a_dataset_becomes_fields_and_back(run):
    assert_identical(Fields(run.to_xarray("mandel")), run)
    assert Fields(run.to_xarray()).attrs == run.attrs
    foreign = Fields(
        xr.Dataset({"size": ("grain", [1, 2]), "kind": ("grain", ["a", "b"])}, attrs={"by": "me"})
    )
    assert (list(foreign), foreign.coords["kind"].tolist(), foreign.attrs) == (
        ["size"],
        ["a", "b"],
        {"by": "me"},
    )


def work(state):
    state = state.assign(volume=state.volume.where(~state.volume.isin([7]), 1))
    return Fields({"twice": 2 * state.stress, "mean": state.mean("grain", weights="volume")["stress"]})


def test_it_is_a_pytree(run):
    state = run[["stress", "volume"]]
    assert [leaf.shape for leaf in tree_leaves(state)] == [(5, 6, 6), (6,)]
    doubled = tree_map(lambda data: 2 * data, state)
    assert (type(doubled), doubled.stress.dims) == (Fields, state.stress.dims)
    assert "Scalar(torch.float64" in repr(tree_map(lambda data: data.dtype, state))
    mapped = torch.vmap(lambda point: Fields({"load": point.volume * point.block}))(run[["volume", "block"]])
    assert torch.equal(mapped.load.data, run.volume.data * run.block.data)


def test_it_compiles_and_exports(run, tmp_path):
    state = run[["stress", "volume"]]
    torch.export.save(neml2.export(work, state), tmp_path / "work.pt2")
    compiled = torch.compile(work, backend="eager", fullgraph=True)
    fewer = state.isel(grain=[0, 1, 2])
    for function in (torch.export.load(tmp_path / "work.pt2").module(), compiled):
        result = function(fewer)
        assert type(result) is Fields
        torch.testing.assert_close(result["mean"].data, work(fewer)["mean"].data)


def test_windows_and_fits_compile(run):
    def smooth(state):
        return state.rolling(time=2, min_periods=1).mean().polyfit("time", 1, over="energy")

    state = run[["stress", "energy"]]
    result = torch.compile(smooth, backend="eager", fullgraph=True)(state)
    torch.testing.assert_close(result.stress.data, smooth(state).stress.data)


def test_it_is_accepted_where_a_dict_is(run):
    state = run[["volume", "block"]].map(lambda field: field.to(torch.float64))
    blocks = neml2.jacobian(lambda x: Fields({"mass": x.volume * x.block}), state)
    assert torch.equal(blocks["mass"]["volume"].data, state.block.data)
    _, slopes = neml2.jvp(lambda x: x.sum("grain"), state, state)
    assert slopes.block.item() == 13
    assert neml2.debug.find_nonfinite(run).empty
    lazy = neml2.map_batches(lambda x: {"stress": SR2(x["stress"])}, run)
    np.testing.assert_allclose(lazy["stress"].to_numpy(), run.stress.to_numpy())


@pytest.mark.parametrize("dim", ["grain", "time"])
@pytest.mark.parametrize("weights", [lambda run: "volume", lambda run: run.volume], ids=["name", "value"])
def test_a_field_that_shares_the_tensor_of_the_weights_is_averaged(dim, weights):
    numbers = np.array([1.0, 2, 5])
    volume = Scalar(numbers, dims=dim, coords={"phase": (dim, [1, 1, 1])})
    run = Fields({"size": volume, "volume": volume})
    for mean in (run.mean(dim, weights=weights(run)), run.groupby("phase").mean(weights=weights(run))):
        expected = {"size": np.average(numbers, weights=numbers)} | ({"volume": 8} if dim == "grain" else {})
        assert {name: value.item() for name, value in mean.items()} == pytest.approx(expected)
    assert run[["size"]].mean(weights=run.volume).size.item() == pytest.approx(30 / 8)


def test_weights_without_a_name_must_be_one_field():
    volume = Scalar([1, 2, 5], dims="grain")
    mean = Fields({"volume": volume, "load": volume.quantify("N")}).mean(weights=volume)
    assert (mean.volume.item(), mean.load.item()) == pytest.approx((8, 30 / 8))
    with pytest.raises(ValueError, match="any of the fields"):
        Fields({"volume": volume, "size": volume}).mean(weights=volume)


def test_compiled_code_tells_the_weights_from_their_twin():
    def means(run):
        return run.assign(size=run.volume).mean(weights="volume"), run.mean(weights=run.volume)

    run = Fields({"volume": Scalar([1, 2, 5], dims="grain")})
    by_name, by_value = torch.compile(means, backend="eager", fullgraph=True)(run)
    assert (by_name.size.item(), by_name.volume.item(), by_value.volume.item()) == (30 / 8, 8, 8)


def with_ids():
    phase = Scalar(np.array([[1, 3, 3], [3, 3, 1]]), dims=("time", "element"), attrs={"flag_values": [1, 3]})
    block, load = Scalar(np.array([1, 4, 4]), dims="element"), Scalar([1, 2, 6], dims="element")
    run = Fields({"block": block, "phase": phase, "load": load})
    return run.assign_coords(time=[0.0, 1], element=[1, 2, 3])


@pytest.mark.parametrize(
    ("call", "load"),
    [
        (lambda run: run.rolling(element=2).mean(), [np.nan, 1.5, 4]),
        (lambda run: run.rolling(element=2).sum(), [np.nan, 3, 8]),
        (lambda run: run.groupby(is_high=run.load > 3).mean(), [1.5, 6]),
        (lambda run: run.interp(element=[1.5]), [1.5]),
        (lambda run: run.cumsum("element"), [1, 3, 9]),
        (lambda run: run.diff("element"), [1, 4]),
        (lambda run: run.differentiate("element"), np.gradient([1, 2, 6])),
        (lambda run: run.integrate("element"), 5.5),
        (lambda run: run.cumulative_integrate("element"), [0, 1.5, 5.5]),
        (lambda run: run.polyfit("element", 1), np.polyfit([1, 2, 3], [1, 2, 6], 1)),
        (lambda run: run.where(run.load != 2).interpolate_na("element"), [1, 3.5, 6]),
        (lambda run: run.expand_dims(case=2).mean(["case", "element"]), 3),
    ],
)
def test_nothing_computes_with_ids(call, load):
    result = call(with_ids())
    assert list(result) == ["load"]
    np.testing.assert_allclose(result.load.to_numpy(), load)


def test_ids_stay_where_they_are_picked_or_passed_on():
    run = with_ids().assign(heat=Scalar.zeros(2, 4).named("time", "node"))
    for result in (run.rolling(time=2).mean(), run.interp(time=0.5), run.mean(["time", "node"])):
        assert ("phase" in result, result.block.data.tolist()) == (False, [1, 4, 4])
    assert run.interp(time=0.9, method="nearest").phase.data.tolist() == [3, 3, 1]
    assert run.rolling(element=2, min_periods=1).min().block.data.tolist() == [1, 1, 4]
    for result in (run.interpolate_na("element"), run.groupby(is_hot=run.heat > 0).mean()):
        assert result.phase.data.tolist() == run.phase.data.tolist()


def test_a_field_outside_the_groups_keeps_the_unit_that_map_gives_it(run):
    modulus = run.groupby("phase").map(lambda part: part.quantify(modulus="GPa")).modulus
    assert (modulus.dims, modulus.item(), modulus.units) == ((), run.modulus.item(), "GPa")

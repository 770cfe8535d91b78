"""Auxiliary coordinates and names. The random chains follow the coordinates through the other verbs."""

import pickle

import numpy as np
import pytest
import torch
import xarray as xr

import neml2
from neml2 import SR2, AxisError, Scalar
from neml2.testing import assert_allclose, assert_identical
from neml2.types import functions as f
from neml2.types.verbs import _lookup

PHASES = ["ferrite", "austenite", "ferrite", "carbide"]


@pytest.fixture(params=[{}, {"grain": [7, 5, 9, 3]}], ids=["unlabelled", "labelled"])
def x(request):
    coords = {"phase": ("grain", PHASES), "size": ("grain", [4.0, 1.0, 3.0, 2.0], {"units": "mm"})}
    return Scalar([10, 20, 30, 40], dims="grain", coords=coords | request.param)


def test_they_select_sort_and_group(x):
    assert x.sel(phase="ferrite").data.tolist() == [10, 30]
    assert x.sel(phase="carbide").data.tolist() == [40]
    assert x.sel(phase=["carbide", "austenite"]).data.tolist() == [20, 40]
    assert x.sel(phase="ferrite", size=slice(3.5, None)).data.tolist() == [10]
    assert x.sel(phase=x > 25).data.tolist() == [30, 40]
    assert x.sel(phase="ferrite", method="nearest").data.tolist() == [10, 30]
    assert x.assign_coords(size=("grain", [2, 1, 2, 5])).sel(size=3, method="pad").data.tolist() == [10, 30]
    assert x.sel(size=3).item() == 30
    assert x.drop_sel(phase="ferrite", size=1).data.tolist() == [40]
    assert x.sortby(["phase", "size"]).data.tolist() == [20, 40, 30, 10]
    assert x.groupby("phase").sum().to_pandas().to_dict() == {"austenite": 20, "carbide": 40, "ferrite": 40}
    assert x.groupby_bins("size", [0, 2, 4]).sum().data.tolist() == [60, 40]
    assert (x["size"].dims, x["size"].attrs) == (("grain",), {"units": "mm"})


def test_swapping_and_renaming_are_xarray_s(x):
    array = x.to_xarray()
    for call in (
        lambda y: y.swap_dims(grain="size"),
        lambda y: y.swap_dims(grain="size").swap_dims(size="grain"),
        lambda y: y.swap_dims(grain="cell"),
        lambda y: y.rename(phase="kind", grain="cell"),
        lambda y: y.drop_vars("phase"),
        lambda y: y.assign_coords(grain=[1, 2, 3, 4], phase=("grain", list("abcd"))),
    ):
        xr.testing.assert_equal(call(x).to_xarray(), call(array))


def test_they_stay_when_the_labels_go_and_never_stand_in_for_them(x):
    bare = x.drop_vars("grain", errors="ignore")
    assert list(bare.coords) == ["phase", "size"]
    with pytest.raises(AxisError, match="has no labels"):
        bare.sel(grain=0)
    assert set((bare * Scalar([1, 2, 3, 4], dims="grain", coords={"grain": list("abcd")})).coords) == {
        "grain",
        "phase",
        "size",
    }


def test_one_on_which_operands_disagree_is_dropped(x):
    other = x.assign_coords(phase=("grain", PHASES[::-1]))
    assert "phase" not in (x + other).coords
    assert "size" in (x + other).coords
    assert "phase" not in f.where(x > 0, other, x).coords
    assert "phase" not in neml2.concat([x, other, x], "run").coords
    assert "phase" not in (x * x.rename(grain="neighbour")).coords
    assert "size" not in (x + x.assign_coords(size=x["size"].dequantify().assign_attrs(units="m"))).coords
    assert "phase" not in neml2.concat([x, x.drop_vars("phase")], "grain").coords


def test_padding_is_no_disagreement():
    parts = [
        Scalar([1, 2], dims="g", coords={"g": ids, "kind": ("g", list(kinds))})
        for ids, kinds in [([1, 2], "ab"), ([2, 3], "bc")]
    ]
    assert neml2.concat(parts, "run", join="outer").coords["kind"].tolist() == list("abc")


def test_an_axis_wins_over_a_coordinate_of_its_name(x):
    spread = x - x.groupby("phase").mean()
    assert spread.coords["phase"].tolist() == ["austenite", "carbide", "ferrite"]
    assert spread.sel(phase="ferrite").data.tolist() == [-10, 0, 10, 20]
    assert spread.to_xarray()["phase"].dims == ("phase",)


def test_positional_operations_keep_them_right(x):
    assert x.dynamic_batch[::-2].coords["phase"].tolist() == ["carbide", "austenite"]
    assert f.cat([x.dynamic_batch] * 2).coords["phase"].tolist() == PHASES * 2
    assert x.named("cell").coords["phase"].tolist() == PHASES
    assert not x.dynamic_batch.pad(after=1).coords
    assert not x.rearrange("grain -> a b", a=2).coords
    sites = x.retag(grain="sub")
    assert neml2.jacobian(lambda y: y * y, sites).to_xarray()["phase"].dims == ("grain",)


def test_coords_of_another_value_copies_them_all(x):
    for coords in (x.coords, x.coords | {"rank": ("grain", [1, 2, 3, 4])}):
        assert_identical(Scalar(x.data, dims=x.dims, coords=coords).drop_vars("rank", errors="ignore"), x)
    assert_identical(Scalar(x.data, dims=x.dims).assign_coords(x.coords), x)
    assert_identical(Scalar(x), x)
    assert_identical(pickle.loads(pickle.dumps(x)), x)


def test_assert_identical_sees_them_and_assert_allclose_does_not(x):
    other = x.assign_coords(phase=("grain", PHASES[::-1]))
    assert_allclose(x, other)
    with pytest.raises(
        AssertionError, match="'phase' differs, first at position 0: 'ferrite', expected 'carbide'"
    ):
        assert_identical(x, other)


@pytest.mark.parametrize(
    ("mistake", "text"),
    [
        (lambda x: x.sel(phase="ferite"), "Did you mean 'ferrite'?"),
        (lambda x: x.sel(phse="ferrite"), "Did you mean 'phase'?"),
        (lambda x: x["phase"], ".coords['phase']"),
        (lambda x: x.assign_coords(kind=PHASES), "kind=(axis, entries)"),
        (lambda x: x.assign_coords(kind=("grain", PHASES[1:])), "size 4 but 3 entries in 'kind'"),
        (lambda x: x.assign_coords(sr2=("grain", PHASES)), "reserved"),
        (lambda x: x.rename(phase="size"), "used twice"),
        (lambda x: x.rename(grain="phase"), "use swap_dims"),
        (lambda x: x.expand_dims("run").swap_dims(run="phase"), "lies along 'grain'"),
        (
            lambda x: x.assign_coords(grain=[1, 2, 3, 4]).assign_coords(
                load=x.assign_coords(grain=[4, 3, 2, 1])
            ),
            "labels of axis 'grain' differ",
        ),
    ],
)
def test_mistakes(x, mistake, text):
    with pytest.raises(AxisError) as caught:
        mistake(x)
    assert text in str(caught.value)


STRESS = SR2.ones(3, 2).named("time", "grain").assign_coords(time=[0, 1, 2]).rename("stress")


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (
            lambda s: s.sel(time=1).where(Scalar([True, False], dims="grain")).assign_attrs(units="Pa"),
            "stress",
        ),
        (lambda s: s.var("time").sum("grain", weights=Scalar([1, 2], dims="grain")), "sum(var(stress))"),
        (lambda s: s.var("time"), "var(stress)"),
        (lambda s: s.count("time"), "count(stress)"),
        (lambda s: s.component("xx").argmax("time"), "argmax(stress_xx)"),
        (lambda s: s.groupby("time").mean().rolling(time=2).max().interp(time=1.5), "stress"),
        (lambda s: pickle.loads(pickle.dumps(SR2(s))), "stress"),
        (lambda s: neml2.concat([s, s], "run"), "stress"),
        (lambda s: neml2.concat([s, s.rename("strain")], "run"), None),
        (lambda s: f.von_mises(f.dev(s)), "von_mises(dev(stress))"),
        (lambda s: f.inner(s, SR2.identity()), "inner(stress, ...)"),
        (lambda s: s.component("xy"), "stress_xy"),
        (lambda s: s.integrate("time"), "integrate(stress)"),
        (lambda s: SR2.from_components(xx=s.component("xy")), None),
        (lambda s: s["time"], None),
        (lambda s: -s, None),
        (lambda s: abs(s), None),
        (lambda s: s / 1e6, None),
    ],
)
def test_names(call, name):
    assert call(STRESS).name == name
    assert call(SR2(STRESS.data, dims=STRESS.dims, coords=STRESS.coords)).name in (None, "strain")


def test_a_name_is_no_attr_no_axis_and_no_difference():
    level = Scalar([1, 1], dims="grain").rename("level")
    assert (STRESS.attrs, STRESS.groupby(level).mean().dims) == ({}, ("time", "group", "sr2"))
    assert_identical(STRESS, STRESS.rename("other"))
    assert (STRESS.to_xarray().name, repr(level).splitlines()[0]) == ("stress", "level: Scalar[grain=2]")


def test_a_name_does_not_grow_in_a_loop_or_recompile():
    x = Scalar(0.5).rename("x")
    for _ in range(200):
        x = f.sin(x)
    assert len(x.name) < 70
    graphs = []
    compiled = torch.compile(f.dev, backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True)
    assert [compiled(STRESS.rename(name)).name for name in "ab"] == [None, None]
    assert len(graphs) == 1


def test_labels_are_indexed_once(monkeypatch):
    x = Scalar(np.arange(50.0), dims="node", coords={"node": np.random.default_rng(0).permutation(50) / 2})
    sizes, as_index = [], _lookup.as_index
    monkeypatch.setattr(_lookup, "as_index", lambda labels: sizes.append(len(labels)) or as_index(labels))
    for value in (x, 2 * x, x.assign_attrs(units="m")):
        value.sel(node=1.5), value.sel(node=[2, 3]), value.drop_sel(node=4)
    assert sizes.count(50) == 1

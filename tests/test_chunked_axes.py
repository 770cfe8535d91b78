"""Every verb and view under `map_batches` gives the unchunked result, or is refused before any chunk runs."""

import inspect
import operator

import numpy as np
import pytest
import torch

import neml2
from neml2 import SR2, AxisError, Scalar, Value
from neml2.parallel import _probe
from neml2.types import functions as f


def view(x, dim):
    """A view whose only axis is this one."""
    return x.retag({dim: "sub"}).sub_batch


REDUCTIONS = "sum mean std var min max median count any all argmin argmax idxmin idxmax"
OTHERS = "cumsum diff differentiate integrate cumulative_integrate dropna sortby drop_duplicates"
OTHERS += " interpolate_na"
CALLS = {
    verb: lambda x, dim, verb=verb: getattr(x, verb)(dim) for verb in f"{REDUCTIONS} {OTHERS}".split()
} | {
    "quantile": lambda x, dim: x.quantile([0.5], dim),
    "polyfit": lambda x, dim: x.polyfit(dim, 1),
    "rolling": lambda x, dim: x.rolling({dim: 2}, min_periods=1).mean(),
    "swap_dims": lambda x, dim: x.assign_coords(new=x[dim]).swap_dims({dim: "new"}).max("new"),
    "isel": lambda x, dim: x - x.isel({dim: 0}),
    "isel, pointwise": lambda x, dim: x.isel({dim: (x > 9).to(torch.int64).rename({dim: "probe"})}).sum(
        "probe"
    ),
    "sel": lambda x, dim: x.sel({dim: slice(0, 1e9)}),
    "drop_sel": lambda x, dim: x.drop_sel({dim: [-1]}, errors="ignore"),
    "shift": lambda x, dim: x + x.shift({dim: 16}, fill_value=0),
    "interp": lambda x, dim: x.interp({dim: 0.5}),
    "where": lambda x, dim: x.where((x > 9).any(dim) | (x < 9)),
    "fillna": lambda x, dim: x.fillna(x.mean(dim, skipna=True)),
    "groupby": lambda x, dim: x.groupby(dim).mean(),
    "groupby_bins": lambda x, dim: x.groupby_bins(dim, [-1, 1e9]).sum(),
    "rename": lambda x, dim: x.rename({dim: "new"}).cumsum("new").rename(new=dim),
    "named": lambda x, dim: f.sum(x.named(None, None).dynamic_batch, x.dims.index(dim)).named(
        *{*x.dims} - {dim}
    ),
    "rearrange": lambda x, dim: x.expand_dims(one=1).rearrange(f"(cell: one {dim})").max("cell"),
    "constructor": lambda x, dim: Scalar(x).max(dim),
    "rebuilt": lambda x, dim: Scalar(x.data, dims=x.dims).cumsum(dim),
    "mapped": lambda x, dim: torch.vmap(f.sqrt)(x).named(*x.dims).cumsum(dim),
    "weights alone": lambda x, dim: Scalar([1, 5], dims="qp").mean(
        ("qp", dim), weights=x + Scalar([0, 1], dims="qp")
    ),
    "groupby.map, reducing": lambda x, dim: x.groupby(dim).map(lambda part: part - part.mean(dim)),
    "weights": lambda x, dim: Scalar(1).broadcast_like(x).sum(dim, weights=x),
    "labels": lambda x, dim: x * x[dim].max(),
    "dot": lambda x, dim: neml2.dot(x, x, dim),
    "concat": lambda x, dim: neml2.concat([x.drop_vars(dim)] * 2, dim),
    "apply": lambda x, dim: neml2.apply(lambda data: data.cummax(-1).values, x, core_dims=dim),
    "jvp": lambda x, dim: neml2.jvp(lambda x: x.cumsum(dim), x, x)[1],
    "view index": lambda x, dim: view(x, dim)[0],
    "view flip": lambda x, dim: view(x, dim).flip().retag({dim: "batch"}),
    "view pad": lambda x, dim: view(x, dim).pad(after=1).retag({dim: "batch"}),
    "view set": lambda x, dim: view(x, dim).set(0, Scalar(0)).retag({dim: "batch"}),
    "view diagonalize": lambda x, dim: view(x, dim).diagonalize().sum(f"{dim}_in").retag({dim: "batch"}),
    "view mean": lambda x, dim: f.mean(view(x, dim)),
    "view diff": lambda x, dim: f.diff(view(x, dim)).retag({dim: "batch"}),
    "view cat": lambda x, dim: f.cat([view(x.drop_vars(dim), dim)] * 2).retag({dim: "batch"}),
    "table": lambda x, dim: f.linear_interpolation(Scalar(0.5), x[dim], x),
    "flatten_sub_batch": lambda x, dim: f.norm(
        neml2.Tensor.from_typed(x.retag({dim: "sub"})).flatten_sub_batch().base
    ),
}
# These leave every entry where it is.
HARMLESS = {
    "transpose": lambda x: x.transpose(),
    "retag": lambda x: x.retag(time="sub").retag(time="batch"),
    "with_sub_batch_ndim": lambda x: x.with_sub_batch_ndim(2).with_sub_batch_ndim(0),
    "expand_dims": lambda x: x.expand_dims(run=2).sum("run"),
    "squeeze": lambda x: x.expand_dims("run").squeeze("run"),
    "broadcast_like": lambda x: Scalar(1).broadcast_like(x),
    "assign_coords": lambda x: x.assign_coords(point=x["point"] + 1),
    "assign_attrs": lambda x: x.assign_attrs(units="m"),
    "quantify": lambda x: x.quantify("m"),
    "dequantify": lambda x: x.quantify("m").dequantify(),
    "to_units": lambda x: x.assign_attrs(units="m").to_units("mm"),
    "drop_vars": lambda x: x.drop_vars("point"),
    "component": lambda x: (x * SR2.identity()).component("xx"),
    "isin": lambda x: x.isin([0, 1]),
    "isnull": lambda x: x.isnull(),
    "notnull": lambda x: x.notnull(),
    "expect": lambda x: x.expect("time point"),
    "merged and split": lambda x: (
        x.rearrange("(c: time point)").rearrange("c -> time point", point=3).sum("point")
    ),
    "groupby.map": lambda x: x.groupby(x.isel(point=0) > 0.5).map(lambda part: 2 * part),
    "align": lambda x: operator.mul(*neml2.align(x, field(3), join="left")),
    "whole slice": lambda x: x.isel(time=slice(None)),
    "another value's axis": lambda x: x * Scalar([1, 2, 3, 4], dims="time").mean("time"),
    "another value's table": lambda x: (
        Scalar([0, 4], dims="time", coords={"time": [0, 1]}).interp(time=x.rename(time="t")).rename(t="time")
    ),
    "a test of convergence": lambda x: 2 * x if x.max() < 9 else x,
}


def field(seed):
    data = np.random.default_rng(seed).random((40, 3))
    return Scalar(data, dims=("time", "point"), coords={"time": np.arange(40.0), "point": [0.0, 1, 2]})


def in_chunks(function, x):
    dataset = neml2.to_xarray({"x": x}).chunk(time=7)
    return neml2.map_batches(lambda fields: {"y": function(fields["x"])}, dataset)


def assert_unchanged(function, x):
    found, expected = neml2.from_xarray(in_chunks(function, x))["y"], function(x)
    assert set(found.dims) == set(expected.dims)
    np.testing.assert_allclose(found.transpose(*expected.dims).data, expected.data, rtol=1e-12)


def test_a_chunk_is_refused_as_the_numbers_to_look_for():
    with pytest.raises(AxisError, match="'y' comes from an operation along it"):
        in_chunks(lambda x: x.isin(x.isel(point=0)), field(0))


def test_every_verb_is_listed():
    mixins = [base for base in Value.__bases__ if base.__module__.startswith("neml2_named.types.verbs")]
    verbs = {
        name for base in mixins for name, _ in inspect.getmembers(base, inspect.isfunction) if name[0] != "_"
    }
    assert verbs - {*CALLS, *HARMLESS} == set()


@pytest.mark.parametrize("name", CALLS)
def test_along_a_chunked_axis_it_is_refused_without_comparing_samples(name, monkeypatch):
    monkeypatch.setattr(_probe, "_compare_with_parts", None)
    with pytest.raises(AxisError, match="'y' comes from an operation along it.*core_dims=\\['time'\\]"):
        in_chunks(lambda x: CALLS[name](x, "time"), field(0))


@pytest.mark.parametrize("name", CALLS)
def test_along_a_whole_axis_it_gives_the_unchunked_result(name):
    assert_unchanged(lambda x: CALLS[name](x, "point"), field(1))


@pytest.mark.parametrize("name", HARMLESS)
def test_what_mixes_no_entries_gives_the_unchunked_result(name):
    assert_unchanged(HARMLESS[name], field(2))


@pytest.mark.parametrize(
    "function",
    [
        lambda a: f.macaulay(a - 250).cumsum("time"),
        lambda a: a + a.shift(time=16, fill_value=0),
        lambda a: a.fillna(a.mean("time", skipna=True)),
    ],
)
def test_a_dependence_that_only_the_middle_of_a_history_shows(function):
    history = 300 * np.sin(np.linspace(0, np.pi, 1000))
    history[400] = np.nan
    with pytest.raises(AxisError, match="axis 'time' is split"):
        in_chunks(function, Scalar(history, dims="time"))


def test_a_branch_that_only_one_chunk_takes_is_refused_there():
    result = in_chunks(
        lambda x: x.cumsum("time") if 20 in x.coords["time"] and len(x.data) == 7 else x, field(0)
    )
    with pytest.raises(AxisError, match="comes from an operation along it"):
        result.compute()


def test_unnamed_axes_are_told_apart_by_place():
    dataset = neml2.to_xarray({"x": Scalar.ones(40, 4)}).chunk(batch_1=4)

    def centred(dim):
        return lambda fields: {"y": fields["x"] - f.sum(fields["x"].dynamic_batch, dim, keepdim=True)}

    assert (neml2.map_batches(centred(1), dataset)["y"] == -3).all()
    with pytest.raises(AxisError, match="comes from an operation along it"):
        neml2.map_batches(centred(0), dataset)


def test_a_python_number_from_along_a_chunked_axis_is_refused():
    numbers = np.ones(1000)
    numbers[500] = 1e6
    dataset = neml2.to_xarray({"a": neml2.Scalar(numbers, dims="point")}).chunk(point=100)
    with pytest.raises(neml2.AxisError, match="Python number"):
        neml2.map_batches(lambda x: {"b": x["a"] / max(x["a"].max().item(), 1e3)}, dataset).compute()

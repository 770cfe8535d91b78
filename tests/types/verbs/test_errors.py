import math
import re

import numpy as np
import pytest
import torch
import xarray as xr

import neml2
from neml2 import AxisError
from neml2.types import SR2, Scalar, Tensor, Vec

X = SR2(
    torch.zeros(3, 2, 4, 6, dtype=torch.float64),
    1,
    dims=("time", "grain", "slip"),
    coords={"time": ([0.0, 0.5, 1.0], {"units": "s"}), "grain": ["alpha", "beta"]},
)
S = X.component("xx")
REPEATED, UNSORTED = X.assign_coords(time=[0, 1, 1]), X.assign_coords(time=[2, 0, 1])
DATED = X.assign_coords(time=np.array(["2024-01-01", "2024-01-05", "2024-02-01"], dtype="M8[D]"))
LONG = Scalar.zeros(100).named("cell").assign_coords(cell=np.arange(100, dtype=np.uint8))
BACKWARDS = xr.DataArray([True, False], {"grain": ["beta", "alpha"]})


def index(numbers, dims):
    return Scalar(numbers, dims=dims, dtype=torch.int64)


AXIS_ERRORS = [
    (lambda: X.sel(time=0.4), "no label 0.4. Its labels are 0.0, 0.5, 1.0. The closest is 0.5; sel takes it"),
    (lambda: X.sel(time=[0.5, 0.9]), "no label 0.9. Its labels are 0.0, 0.5, 1.0. The closest is 1.0"),
    (lambda: X.sel(grain="Beta"), "Its labels are 'alpha', 'beta'. Did you mean 'beta'?"),
    (lambda: X.drop_sel(grain="betta"), "Did you mean 'beta'?"),
    (lambda: X.sel(time="late"), "no label 'late'"),
    (lambda: X.sel(grain=0), "no label 0"),
    (lambda: LONG.sel(cell=300), "Its 100 labels are 0, 1, 2, 3, 4, ..., 97, 98, 99. The closest is 99"),
    (lambda: DATED.sel(time="2024-01-04"), "The closest is 2024-01-05"),
    (lambda: X.sel(time=0.4, method="nearest", tolerance=0.01), "within 0.01. Its labels"),
    (lambda: X.sel(time=math.nan, method="nearest"), "no label nan"),
    (lambda: X.sel(time=-1, method="pad"), "no label -1 for method='pad'"),
    (lambda: X.sel(grain="b", method="nearest"), "cannot be searched"),
    (lambda: X.isel(time=[]).sel(time=0), "It is empty"),
    (lambda: X.sel(time=slice(0, 1), method="nearest"), "does not apply to a slice"),
    (lambda: X.sel(time=slice("a", "b")), "cannot be sliced"),
    (lambda: UNSORTED.sel(time=slice(1.5, 0.5)), "Give the lower bound first"),
    (lambda: UNSORTED.sel(time=0.4, method="nearest"), "Use .sortby('time') first"),
    (lambda: REPEATED.sel(time=[0]), "label 1 more than once"),
    (lambda: X.sel(slip=0), "axis 'slip' has no labels, and positions never stand in"),
    (lambda: X.integrate("slip"), "axis 'slip' has no labels"),
    (lambda: X.interp(slip=0.5), "axis 'slip' has no labels"),
    (lambda: S.idxmax("slip"), "axis 'slip' has no labels"),
    (lambda: X["slip"], "axis 'slip' has no labels"),
    (lambda: X.drop_vars("slip"), "axis 'slip' has no labels"),
    (lambda: X["grain"], "Select with .sel(grain=...)"),
    (
        lambda: S.assign_coords(grain=np.arange(S.sizes["grain"]).astype("M8[D]")).idxmax("grain"),
        "x.coords['grain'][x.argmax('grain')]",
    ),
    (lambda: X.integrate("grain"), "no distances"),
    (lambda: X.sel(sr2="xy"), ".component(...)"),
    (lambda: X.sum("sr2"), "'sr2' is a base axis"),
    (lambda: X.integrate(X["time"]), "an abscissa goes in over="),
    (lambda: X.assign_coords(time=("grain", [1, 2])), "cannot be a coordinate along 'grain'"),
    (lambda: X.groupby(phase=("grain", X["time"])), "do not lie along 'grain'"),
    (lambda: X.expand_dims(run=-1), "Give 0 or more"),
    (lambda: X.sortby(X["time"].to("meta")), "numbers that can be read"),
    (lambda: X.sum(0), "0 is not the name of an axis"),
    (lambda: X.sum(["time", "time"]), "one name twice"),
    (lambda: X.isel(time=3), "size 3 has no position 3. Give one from -3 to 2"),
    (lambda: X.isel(time=[0, -4]), "no position -4"),
    (lambda: X.isel(time=index([0, 5], "grain")), "no position 5"),
    (lambda: X.isel(time=index([0, 1, 2], "grain")), "axis 'grain' has size 2"),
    (lambda: X.isel(time=0.5), "Use sel to select by label"),
    (lambda: X.isel(time=slice(0.5, 1)), "Use sel to select by label"),
    (lambda: X.isel(time=Scalar([0, 1], dims="grain")), "dtype=torch.int64"),
    (lambda: X.isel(time=[[0]]), "pick pointwise"),
    (lambda: X.isel(time=[True]), "one boolean for each entry"),
    (lambda: X.isel(time=True), "one boolean for each entry"),
    (lambda: X.isel(time=S > 0), "on that axis alone"),
    (lambda: X.isel(time=UNSORTED["time"] > 0), "labels of axis 'time' differ"),
    (lambda: X.isel({"time": 0}, time=1), "Give it once"),
    (lambda: X.isel(time=S.argmax("time"), grain=0), "lies along 'grain', which is being selected too"),
    (lambda: X.sel(grain=["beta", "alpha"], time=S.idxmax("time")), "in a second call"),
    (lambda: X.isel(time=[[0], [1, 2]]), "neither one entry nor a flat sequence"),
    (lambda: X.sel(time={0, 1}), "neither one entry nor a flat sequence"),
    (lambda: X.interp(time=[[0], [0.5, 1]]), "neither one entry nor a flat sequence"),
    (lambda: X.sel(time=slice(0, 1, 0.5)), "the step of a slice counts entries"),
    (lambda: neml2.align(X, X, join="inner", exclude="grian"), "Did you mean 'grain'?"),
    (lambda: X.integrate("time", datetime_unit="h"), "datetime_unit is for dates and durations"),
    (lambda: X.sel(grain=BACKWARDS), "labels of axis 'grain' differ"),
    (lambda: X.sortby(BACKWARDS), "labels of axis 'grain' differ"),
    (lambda: X.groupby(BACKWARDS), "labels of axis 'grain' differ"),
    (lambda: X.groupby(phase=("grain", BACKWARDS)), "labels of axis 'grain' differ"),
    (lambda: X.groupby(phase=("grain", BACKWARDS.to_series())), "labels of axis 'grain' differ"),
    (lambda: X.drop_vars("time").groupby(X["time"]).mean(weights=UNSORTED["time"]), "'time' differ"),
    (lambda: X.groupby(phase=["fcc", "bcc"]), "as in phase=('grain', keys)"),
    (lambda: X.groupby_bins("time", [10]), "a bin needs two edges"),
    (lambda: X.squeeze("time"), "size 3, not 1"),
    (lambda: X.sortby(S), "along one named axis"),
    (lambda: X.component("xw"), "Choose among 'xx', 'yy', 'zz', 'yz', 'xz', 'xy'"),
    (lambda: X.component("x", "y"), "as in .component('xx')"),
    (lambda: S.component("xx"), "no components"),
    (lambda: X.item(), "144 entries, not one"),
    (lambda: X.backward(), "pass a gradient"),
    (lambda: X.rename(time="grain"), "on two axes"),
    (lambda: X.rename(sr2="part"), "its name says what its components are"),
    (lambda: Tensor(torch.ones(6), dims="dof").rename(dof="sr2"), "its name says what its components are"),
    (lambda: X.transpose("grain", "time"), "leaves out axis 'slip'"),
    (lambda: X.transpose("slip", "time", "grain"), ".retag(...)"),
    (lambda: X.transpose("slip", ...), ".retag(...)"),
    (lambda: X.transpose(..., "time"), ".retag(...)"),
    (lambda: X.expand_dims("time"), "on two axes"),
    (lambda: X.assign_coords(time=[1, 2]), "size 3 but 2 labels"),
    (lambda: X.isel(time=[]).max("time"), "empty axis"),
    (lambda: S.argmax(), "Say which"),
    (lambda: S.where(False).argmax("time", skipna=True), "all NaN"),
    (lambda: X.mean("grain", weights=Scalar([1, 2], dims="grains")), "would weigh nothing"),
    (lambda: X.mean("grain", weights=Scalar([1, 2])), "Name it with .named"),
    (lambda: X.mean("time", weights=UNSORTED["time"]), "labels of axis 'time' differ"),
    (lambda: X.groupby("time").mean(weights=UNSORTED["time"]), "labels of axis 'time' differ"),
    (lambda: X.groupby(UNSORTED["time"]), "labels of axis 'time' differ"),
    (lambda: X.groupby(phase=("grain", [1, 2, 3])), "size 2 but 3 keys"),
    (lambda: X.groupby(time=("grain", [1, 2])), "on two axes"),
    (lambda: X.groupby("grain").mean("time"), "leaves out"),
    (lambda: X.groupby_bins("time", [1, 0]), "increasing edges"),
    (lambda: X.groupby_bins("time", [0, 1], labels=["a", "b"]), "1 bins but 2 labels"),
    (lambda: X.isel(time=[0]).differentiate("time"), "need 2 entries"),
    (lambda: X.integrate("slip", over=X["time"]), "over= has no axis 'slip'"),
    (lambda: X.integrate("time", over=UNSORTED["time"]), "labels of axis 'time' differ"),
    (lambda: X.interp(time=0.5, over=UNSORTED["time"]), "labels of axis 'time' differ"),
    (lambda: X.interp(time=0.5, over=Scalar([0, 1], dims="time")), "axis 'time' has size 3"),
    (lambda: X.interp(time=[0.2, 1.5]), "the point 1.5 is outside the range 0.0 to 1.0 of axis 'time'"),
    (lambda: DATED.interp(time="2025-01-01"), "outside the range 2024-01-01 to 2024-02-01"),
    (lambda: DATED.interp(time=0.5), "points of the same kind"),
    (lambda: DATED.interp(time=Scalar(0.5)), "points of the same kind"),
    (lambda: REPEATED.interp(time=0.5), "repeated entries"),
    (lambda: X.isel(time=[]).interp(time=0.5), "too few"),
    (lambda: X.rearrange("(row: grain slip)"), "would merge the batch axis 'grain' with the sub axis 'slip'"),
    (lambda: X.rearrange("(time grain)"), "neither a name nor a group"),
    (lambda: X.rearrange("(row: time grain"), "neither a name nor a group"),
    (lambda: X.rearrange("slip -> a b"), "needs the sizes"),
    (lambda: X.rearrange("slip -> a b", b=3), "size 4 is not a × b=3"),
    (lambda: X.rearrange("slip -> a b", c=2), "the pattern has no 'c'"),
    (lambda: X.rearrange("time grain -> time"), "'grain' is on only one side"),
    (lambda: X.rearrange("slip -> time b", b=2), "on two axes"),
    (lambda: X.rearrange("time ... -> ... time"), "needs no '...'"),
    (lambda: neml2.concat([X, UNSORTED], "slip"), "labels of axis 'time' differ"),
    (lambda: neml2.concat([X, X.drop_vars("time")], "time"), "operand 2 has no labels"),
    (lambda: neml2.concat([X, DATED], "time"), "one kind"),
    (lambda: neml2.concat([X, X.retag(slip="batch")], "slip"), "roles 'sub' and 'batch'"),
    (lambda: neml2.concat([X, X.expand_dims("seed", role="k")], "run"), "number of k axes"),
    (lambda: neml2.align(X, UNSORTED, join="exact"), "differ, first at position 0"),
    (lambda: neml2.align(X, REPEATED, join="inner"), "more than once"),
    (lambda: neml2.align(X, X.isel(slip=[0]), join="outer"), "axis 'slip' has no labels"),
    (lambda: neml2.align(X, X.isel(time=[0]), join="override"), "sizes 3, 1"),
    (lambda: neml2.apply(lambda a: a.sum(0), X), "List the axes it works on"),
    (lambda: neml2.apply(torch.add, X, Vec.zeros()), "do not broadcast"),
    (lambda: neml2.apply(torch.add, X, torch.zeros(6)), "bare Tensor"),
    (lambda: neml2.apply(torch.add, X, UNSORTED, core_dims="time"), "labels of axis 'time' differ"),
]


@pytest.mark.parametrize(("call", "message"), AXIS_ERRORS, ids=[message for _, message in AXIS_ERRORS])
def test_axis_errors_give_the_cause_and_the_remedy(call, message):
    with pytest.raises(AxisError, match=re.escape(message)):
        call()


BY_KEYWORD = "isel sel drop_sel shift interp"
BY_NAME = """sortby squeeze dropna transpose drop_vars rearrange sum mean std var min max median count any all
argmin argmax idxmin idxmax cumsum diff differentiate integrate cumulative_integrate groupby"""
MISSPELT = {
    **dict.fromkeys(BY_KEYWORD.split(), lambda verb: getattr(S, verb)(tiem=0)),
    **dict.fromkeys(BY_NAME.split(), lambda verb: getattr(S, verb)("tiem")),
    "rename": lambda _: S.rename(tiem="t"),
    "assign_coords": lambda _: S.assign_coords(tiem=[1, 2, 3]),
    "quantile": lambda _: S.quantile(0.5, "tiem"),
    "[]": lambda _: S["tiem"],
    "dot": lambda _: neml2.dot(S, S, "tiem"),
    "apply": lambda _: neml2.apply(torch.sin, S, core_dims="tiem"),
}


@pytest.mark.parametrize("verb", MISSPELT)
def test_a_missing_axis_lists_those_there_and_the_closest(verb):
    with pytest.raises(AxisError) as caught:
        MISSPELT[verb](verb)
    message = str(caught.value)
    assert message.startswith(f"{verb}: there is no axis 'tiem'. The axes are 'time', 'grain', 'slip'.")
    assert "Did you mean 'time'?" in message
    assert "Scalar[time=3, grain=2 | slip=4]" in message


def test_handlers_written_for_xarray_catch_missing_labels_and_positions():
    with pytest.raises(KeyError):
        X.sel(time=7)
    with pytest.raises(IndexError):
        X.isel(time=7)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: X.mean(weights=np.ones(2)), TypeError, "weights must be a Scalar"),
        (lambda: X.argmax("time"), TypeError, "argmax takes a Scalar, not SR2"),
        (lambda: X.where(S), TypeError, "boolean condition"),
        (lambda: S.where(X.isnull()), TypeError, "where takes a Scalar"),
        (lambda: X.fillna(Vec.zeros()), TypeError, "not Vec"),
        (lambda: X.shift(time=0.5), TypeError, "give an integer"),
        (lambda: X.isel(0), TypeError, "expected axis names"),
        (lambda: X[0], TypeError, "Select with .isel"),
        (lambda: neml2.concat([X, S], "run"), TypeError, "values of one type"),
        (lambda: neml2.align(X, X), TypeError, "join"),
        (lambda: neml2.dot(X, X), TypeError, "inner(a, b).sum(dim)"),
        (lambda: neml2.apply(lambda a: a.numpy(), X), TypeError, "must give torch tensors"),
        (lambda: X.sel(time=0, method="closest"), ValueError, "'nearest'"),
        (lambda: X.sel(time=0, tolerance=1), ValueError, "needs a method"),
        (lambda: X.interp(time=0, method="cubic"), ValueError, "'linear', 'nearest'"),
        (lambda: X.integrate("time", X["time"]), TypeError, "goes in over="),
        (lambda: X.differentiate("time", X["time"]), ValueError, "goes in over="),
        (lambda: DATED.integrate("time", "hours"), ValueError, "datetime_unit must be one of"),
        (lambda: X.isel(time=S.argmax("time").to_xarray()), TypeError, "neml2.from_xarray"),
        (lambda: X.quantile(50), ValueError, "from 0 to 1"),
        (lambda: X.std(weights=S, ddof=1), ValueError, "weights or ddof"),
    ],
)
def test_other_bad_arguments(call, error, message):
    with pytest.raises(error, match=re.escape(message)):
        call()

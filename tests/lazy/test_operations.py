"""Every function, verb and operation of a mesh gives lazily what it gives in memory, or refuses clearly."""

import pickle
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
from neml2_named._core import observers, values_in
from neml2_named._lazy._compute import _Plan

import neml2
from neml2 import MRP, SR2, AxisError, Fields, Scalar, UnitError
from neml2.types import von_mises
from tests import test_chunked_axes as along
from tests.lazy.chunked import assert_same, is_lazy, lazily, reads
from tests.types.functions.catalogue import CASES
from tests.types.functions.test_every_function import on_axes

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
import growth_files
import growth_verbs

# These need the numbers to know the shape or the labels of their result, or take derivatives.
REFUSED = {"dropna", "backward", "requires_grad_", "jvp", "mapped"}
# These give no value, or take their labels from the numbers, and so compute.
AT_ONCE = {
    "compute",
    "to_pandas",
    "to_xarray",
    "to_numpy",
    "from_xarray",
    "describe",
    "displaced",
    "to_pyvista",
}
# In these cases lazy values are keys, which are computed.
WITH_KEYS = {"isel, pointwise", "groupby.map", "another value's table", "a test of convergence"}


def check(name, call, x, *lengths):
    expected = call(x.copy() if isinstance(x, Fields) else x)
    reads.clear()
    if name.split()[0] in REFUSED:
        with pytest.raises(RuntimeError, match=r"\.compute\(\)"):
            call(lazily(x, *lengths))
        return
    found = call(lazily(x, *lengths))
    assert reads == [] or name in AT_ONCE or name in WITH_KEYS
    if values_in([expected]):
        assert_same(found, expected)
    elif name in AT_ONCE:
        assert repr(found)[-300:] == repr(expected)[-300:] or name == "to_pyvista"


@pytest.mark.parametrize("case", CASES, ids=str)
@pytest.mark.parametrize("first", [("time", "grain", "slip"), ()], ids=["field", "single"])
def test_every_function(case, first):
    axes = [first, ("grain",), ("time", "slip")]
    operands = [on_axes(cls, axes[at % 3], named=True) for at, cls in enumerate(case.takes)]
    reads.clear()
    found = case(*[x if at == 1 else lazily(x, 2, 1, 2) for at, x in enumerate(operands)])
    assert reads == [] or "to_euler" in case.name or "to_voigt" in case.name  # which give tensors
    assert_same(found, case(*operands))


@pytest.mark.parametrize("name", growth_verbs.VERBS | growth_verbs.OF_VALUES)
def test_every_verb_of_a_value(name):
    check(name, (growth_verbs.VERBS | growth_verbs.OF_VALUES)[name], growth_verbs.history(40), 7)


@pytest.mark.parametrize("name", growth_verbs.VERBS | growth_verbs.OF_FIELDS)
def test_every_verb_of_fields(name):
    check(name, (growth_verbs.VERBS | growth_verbs.OF_FIELDS)[name], growth_verbs.many_fields(2, 40), 7)


@pytest.mark.parametrize("name", growth_verbs.ROTATIONS)
def test_verbs_of_rotations(name):
    check(name, growth_verbs.ROTATIONS[name], growth_verbs.history(40, MRP), 7)


@pytest.mark.parametrize("name", growth_files.ON_A_MESH)
def test_every_operation_of_a_mesh(name):
    check(name, growth_files.ON_A_MESH[name], growth_files.run_on_a_mesh(200, steps=3), 2, 90)


@pytest.mark.parametrize("name", along.CALLS | along.HARMLESS)
def test_along_one_axis_of_two(name):
    call = along.HARMLESS.get(name) or (lambda x: along.CALLS[name](x, "time"))
    check(name, call, along.field(0), 7, 2)


def awkward():
    """With a large mean, ties, infinity, and a chunk and a row of NaN."""
    data = np.random.default_rng(0).integers(0, 9, (11, 5, 6)) + 1e5
    data[3:6, 1], data[:, 2, 0], data[7, 3] = np.nan, np.nan, np.inf
    coords = {"time": (np.arange(11.0) ** 2, {"units": "s"}), "grain": [9, 4, 7, 1, 2]}
    coords["cycle"] = "time", list("aabbbabccca")
    return SR2(data, packing="physical", dims=("time", "grain"), coords=coords).quantify("MPa")


WEIGHTS = Scalar([0, 0, 0, 1, 2, 3, 4, 0, 1, 1, 5], dims="time").quantify("%")


@pytest.mark.parametrize("skipna", [False, True])
@pytest.mark.parametrize("dim", ["time", ("grain", "time")])
@pytest.mark.parametrize(
    ("verb", "options"),
    [(verb, {}) for verb in ["sum", "mean", "var", "std", "min", "max"]]
    + [(verb, {"weights": WEIGHTS}) for verb in ["sum", "mean", "var", "std"]]
    + [("std", {"ddof": 1})],
)
@pytest.mark.parametrize("is_grouped", [False, True])
def test_reductions_combine_across_chunks(verb, options, dim, skipna, is_grouped):
    def reduced(x):
        return getattr(x.groupby("cycle") if is_grouped else x, verb)(dim, skipna=skipna, **options)

    reads.clear()
    found = reduced(lazily(x := awkward(), 3, 2)).compute()
    assert (max(reads), sum(reads)) == (3 * 2 * 6, x.data.numel())
    np.testing.assert_allclose(found.data, reduced(x).data, rtol=1e-9, atol=1e-9)
    assert found.units == reduced(x).units


@pytest.mark.parametrize("skipna", [False, True])
@pytest.mark.parametrize("dim", ["time", ..., ("grain", "time")])
@pytest.mark.parametrize("verb", ["argmin", "argmax", "idxmin", "idxmax"])
def test_the_first_place_of_an_extreme_is_found_across_chunks(verb, dim, skipna):
    x = awkward().component("xy")
    check(verb, lambda x: getattr(x, verb)(dim, skipna=skipna), x, 3, 2)
    assert max(reads) == 3 * 2


def test_an_integral_combines_across_chunks():
    x = awkward().isel(grain=[0, 4])
    for call in [
        lambda x: x.integrate("time"),
        lambda x: x.integrate("time", over=x.component("xx").cumsum("time")),
    ]:
        check("integrate", call, x, 5, 1)
    check("integrate", lambda x: x.integrate("time"), x, 5, 1)
    assert (max(reads), sum(reads)) == (5 * 6, x.data.numel())


def test_a_selection_reads_only_its_part_through_any_operations():
    x = lazily(awkward(), 3, 2)
    reads.clear()
    y = neml2.concat([von_mises(x) * 2, von_mises(x)], {"run": ["a", "b"]})
    found = y.sel(run="b", time=[81, 0], grain=9).compute()
    assert reads == [2 * 6]
    assert_same(found, von_mises(awkward()).sel(time=[81, 0], grain=9).assign_coords(run="b").rename(None))


def test_several_results_take_one_pass_and_a_result_of_results_two():
    x = lazily(awkward(), 3, 2)
    mises = von_mises(x)
    reads.clear()
    Fields({"a": x.mean("grain"), "b": mises.max("time"), "c": mises.max(), "d": 2 * mises}).compute()
    assert sum(reads) == awkward().data.numel()
    reads.clear()
    assert_same((x - x.mean("time")).max("time"), (awkward() - awkward().mean("time")).max("time"))
    assert sum(reads) == 2 * awkward().data.numel()


def test_an_axis_that_is_needed_whole_is_paid_for_by_the_others(monkeypatch):
    monkeypatch.setattr("neml2._lazy._nodes.CHUNK_BYTES", 0)
    x = Scalar(torch.rand(20, 100, dtype=torch.float64), dims=("time", "point"))
    check("median", lambda x: x.cumsum("time").median("time"), x, 2, 100)
    assert (max(reads), sum(reads)) == (200, 2000)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.where(x > 0.9, drop=True),
        lambda x: x.isin(x.isel(point=0)),
        lambda x: x.isin(along.field(0).isel(time=slice(None, None, -1), point=1)),
        lambda x: neml2.apply(lambda t: t / t.max(), x),
        lambda x: neml2.apply(lambda t: t.cumsum(0), x),
        lambda x: x.std("time", weights=1e-170 * x["time"]),
        lambda x: MRP.fill(x, x, x).isnull().mean(),
        lambda x: x.groupby(x["time"].rename("late") > 9).map(lambda part: part.mean("time")),
    ],
)
def test_what_a_chunk_alone_would_get_wrong(call):
    assert_same(call(lazily(along.field(0), 7, 2)), call(along.field(0)))


def test_unnamed_axes_that_move_are_not_taken_for_each_other():
    x = Scalar(np.random.default_rng(0).random((4, 4, 4)), dims=(None, "b", None))
    assert_same(lazily(x, 1).isel(b=x.argmax("b")), x.max("b").rename(None))


def test_a_pointwise_function_is_applied_to_chunks():
    check("apply", lambda x: neml2.apply(torch.atan2, x, x.isel(time=0)), along.field(0), 7, 2)
    assert max(reads) == 7 * 2


def test_arrays_may_change_after_they_are_used():
    def results(x):
        factors, places = torch.ones(3, dtype=torch.float64), np.array([0.5, 1.5])
        found = [x * Scalar(factors, dims="point"), x.interp(time=places)]
        factors += 1
        places += 1
        return found

    assert_same(results(lazily(along.field(0), 7, 2)), results(along.field(0)))


def test_an_operand_that_all_chunks_need_is_computed_once():
    x = along.field(0)
    check("median", lambda x: x - x.median("time"), x, 2, 3)
    assert sum(reads) == 2 * x.data.numel()


@pytest.mark.parametrize(
    ("call", "passes"),
    [
        (lambda x: x.mean("point").diff("time"), 1),
        (lambda x: x.mean("point").isel(time=slice(20)).cumsum("time"), 0.5),
        (lambda x: (x - x.mean("point")).diff("time"), 2),
    ],
)
def test_a_small_result_along_one_axis_is_computed_before_another_is_needed_whole(call, passes, monkeypatch):
    monkeypatch.setattr("neml2._lazy._nodes.CHUNK_BYTES", 0)
    x = Scalar(np.random.default_rng(0).random((40, 100)), dims=("time", "point"))
    check("mean", call, x, 2, 100)
    assert (max(reads), sum(reads)) == (200, passes * 4000)


def test_a_long_loop_needs_no_deep_stack_and_holds_few_blocks():
    def relaxed(x):
        for _ in range(300):
            x = x + 0.001 * x
        return x

    found, blocks, alive = relaxed(lazily(along.field(0), 40)), [], []

    def count(operation, operands, result):
        blocks.append(weakref.ref(result._data))
        alive.append(sum([block() is not None for block in blocks]))

    observers.append(count)
    try:
        found.compute()
    finally:
        observers.remove(count)
    assert max(alive) < 5 < len(alive)
    assert_same(found, relaxed(along.field(0)))
    assert pickle.dumps(_Plan([found.data.node], []))  # as for a cluster


def test_one_state_is_probed_at_more_points_than_it_has_entries():
    mesh = neml2.Mesh([[0, 0], [2, 0], [0, 1]], {"tri3": [[0, 1, 2]]})
    check("line", lambda x: mesh.line(x, (0, 0), (2, 0), n=9), Scalar([0, 6, 5], dims="node"), 2)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x.mean("tmie"), AxisError, "mean: .*'tmie'"),
        (lambda x: x + x.isel(time=[0, 1]), AxisError, "size 11 in operand 1"),
        (lambda x: x + x.isel(time=slice(None, None, -1)), AxisError, "label"),
        (lambda x: x + x * x["time"], UnitError, "cannot be converted"),
        (lambda x: x.sel(time=3), AxisError, "no label 3"),
        (lambda x: x + 1, TypeError, "identity"),
        (lambda x: x.data.sum(), RuntimeError, r"compute\(\).*map_batches"),
        (lambda x: x * Scalar(2.0).requires_grad_(), RuntimeError, "requires a gradient"),
        (lambda x: neml2.jacobian(von_mises, x), RuntimeError, r"compute\(\)"),
    ],
)
def test_mistakes_raise_before_anything_is_read(call, error, message):
    reads.clear()
    with pytest.raises(error, match=message):
        call(lazily(awkward(), 3, 2))
    assert reads == []


def test_a_repr_reads_nothing_and_a_number_or_a_plot_computes():
    x = lazily(awkward().isel(grain=[0, 4]), 3, 2)
    reads.clear()
    run = Fields({"stress": x})
    assert all("lazy" in text for text in (repr(x), x._repr_html_(), repr(run), run._repr_html_()))
    assert (reads, is_lazy(peak := von_mises(x).max())) == ([], True)
    expected = von_mises(awkward().isel(grain=[0, 4]))
    assert (peak.item(), f"{peak:.3f}", bool(peak > 0)) == (
        expected.max().item(),
        f"{expected.max():.3f}",
        True,
    )
    axes = von_mises(x).plot(hue="grain")
    np.testing.assert_allclose(axes.lines[1].get_ydata(), expected.sel(grain=2).to_numpy())


def test_a_renamed_axis_keeps_its_labels_when_the_original_is_cut():
    times = np.array([0.0, 1, 3, 6, 10, 15])
    x = Scalar(np.arange(6.0) ** 2, dims="time", coords={"time": times})
    pairs, numbers = lazily(x * x.rename(time="later"), 2), np.outer(x.data, x.data)
    np.testing.assert_allclose(pairs.differentiate("later").to_numpy(), np.gradient(numbers, times, axis=1))
    np.testing.assert_allclose(pairs.integrate("later").to_numpy(), np.trapezoid(numbers, times))
    expected = np.stack([np.trapezoid(numbers[:, :end], times[:end]) for end in range(1, 7)], 1)
    np.testing.assert_allclose(pairs.cumulative_integrate("later").to_numpy(), expected)

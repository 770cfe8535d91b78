import asyncio
import gc
import inspect
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import neml2
from neml2._core import observers
from neml2.debug import trace
from neml2.types import SR2, Scalar, dev, sqrt, tr, von_mises


def operations(log):
    return [step.operation for step in log]


def warnings_of_product(a, b):
    with trace() as log:
        a * b
    return " ".join(log[0].warnings)


def test_records_axes_and_the_callers_line():
    stress = SR2.ones(4, 8).named("time", "grain")
    with trace() as log:
        line = inspect.currentframe().f_lineno + 1
        von_mises(stress).mean("grain")
    assert operations(log) == ["von_mises", "mean"]
    assert log[1] == (
        "mean",
        ("Scalar[time=4, grain=8]",),
        ("Scalar[time=4]",),
        __file__,
        line,
        'von_mises(stress).mean("grain")',
        (),
    )


def test_sees_into_user_functions_but_not_into_ours():
    def law(strain):
        return 2 * dev(strain)

    strain = SR2.ones(8).named("grain")
    with trace() as log:
        neml2.jacobian(law, strain, check=False)
        torch.vmap(tr)(strain)
    assert operations(log) == ["dev", "multiply", "jacobian", "tr"]
    assert [step.code for step in log[::3]] == ["return 2 * dev(strain)", "torch.vmap(tr)(strain)"]


def test_sees_into_apply():
    with trace() as log:
        neml2.apply(lambda data: data * sqrt(Scalar(4)).item(), Scalar([1, 2], dims="grain"))
    assert [name for name in operations(log) if name != "item"] == ["sqrt", "apply"]


def test_leaves_nothing_behind_even_after_an_error():
    before = list(observers)
    with pytest.raises(ZeroDivisionError), trace() as log:
        1 / 0  # noqa: B018
    Scalar(1) + 1
    assert (observers, len(log)) == (before, 0)


def test_keeps_no_value_alive():
    with trace() as log:
        reference = weakref.ref(Scalar.ones(3) + Scalar.ones(3))
        gc.collect()
        assert reference() is None
    assert len(log) == 1


def test_nested_traces():
    with trace() as outer:
        Scalar(1) + 1
        with trace() as inner:
            Scalar(1) * 2
        Scalar(1) / 2
    assert (operations(outer), operations(inner)) == (["add", "multiply", "divide"], ["multiply"])


def test_threads_see_only_their_own_operations():
    together = threading.Barrier(4, timeout=60)

    def work(size):
        with trace() as log:
            for _ in range(20):
                together.wait()
                Scalar.zeros(size) / 0
        return log

    with trace(nan=True) as main, ThreadPoolExecutor(4) as pool:
        logs = list(pool.map(work, range(1, 5)))
    assert len(main) == 0
    for size, log in enumerate(logs, 1):
        assert [step.results for step in log] == [(f"Scalar[{size}]",)] * 20


def test_compiled_and_exported_code_still_work():
    x = SR2.ones(8).named("grain")
    with trace(nan=True):
        assert torch.compile(lambda x: tr(x + x), fullgraph=True, backend="eager")(x).dims == ("grain",)
        program = neml2.export(lambda x: x + x, x)
    assert program.module()(x.isel(grain=slice(3))).shape == (3, 6)


@pytest.mark.parametrize(
    ("a", "b", "flagged"),
    [
        ("grain", "grains", True),
        ("time", "Time", True),
        ("time", "tiem", True),
        ("slip_system", "slip system", True),
        ("qp", "qps", True),
        ("grain", "strain", False),
        ("slip", "slip_in", False),
        ("grain", "grain_2", False),
        ("node_i", "node_j", False),
        ("x", "y", False),
    ],
)
def test_similar_names(a, b, flagged):
    assert (
        "nearly the same name" in warnings_of_product(Scalar([1], dims=a), Scalar([1], dims=b))
    ) == flagged


@pytest.mark.parametrize(
    ("a", "b", "flagged"),
    [
        ({"grain": 4}, {"crystal": 4}, True),
        ({"time": 2, "grain": 4}, {"time": 2, "crystal": 4}, True),
        ({"grain": 4}, {"crystal": 5}, False),
        ({"grain": 1}, {"crystal": 1}, False),
        ({"slip": 4}, {"slip_in": 4}, False),
        ({"grain": 4, "crystal": 4}, {"crystal": 4}, False),
    ],
)
def test_two_names_of_one_size_are_flagged_where_they_first_meet(a, b, flagged):
    a, b = [Scalar.ones(*sizes.values()).named(*sizes) for sizes in (a, b)]
    assert ("both have size" in warnings_of_product(a, b)) == flagged
    assert any("both have size" in warning for warning in neml2.debug.explain(a, b).warnings) == flagged


def test_similar_names_are_flagged_where_they_meet_and_not_downstream():
    mass = Scalar([1, 2], dims="grain")
    with trace() as log:
        mass * Scalar([1, 2], dims="grains") + mass
    assert operations(log.flagged) == ["multiply"]


def test_growth():
    cells, points = Scalar.ones(50).named("cell"), Scalar.ones(50).named("point")
    assert "50 times as many" in warnings_of_product(cells, points)
    assert "50 times as many" in warnings_of_product(Scalar.ones(50, 1), Scalar.ones(50))
    assert "200 times as many" in warnings_of_product(Scalar.ones(200), Scalar.ones(200).sub_batch.retag(1))
    assert warnings_of_product(cells, SR2.ones(12).named("slip").retag(slip="sub")) == ""
    assert warnings_of_product(cells, Scalar.ones(3).named("case")) == ""
    with trace() as log:
        cells.broadcast_like(points)
        neml2.concat([cells] * 200, "time")
    assert (len(log), log.flagged) == (2, [])


def test_unnamed_axes_are_flagged_once_and_only_if_unrelated():
    stress, volume = SR2.ones(12), Scalar.ones(12)
    with trace() as log:
        unrelated = (stress - dev(stress)) * volume
        unrelated / volume + stress
        Scalar.ones(1) * volume
    assert operations(log.flagged) == ["multiply"]
    assert log.flagged[0].warnings == (
        "unnamed batch axes of operands 1 and 2 are matched only because both have size 12. "
        "Name them with .named(...).",
    )


def test_stops_at_the_first_new_nan():
    x = Scalar([4, -1, -9], dims="time", coords={"time": [0.0, 0.5, 1.0]})
    with trace(nan=True) as log:
        Scalar([float("nan")]) + 1
        x / 0
        with pytest.raises(FloatingPointError) as error:
            sqrt(x) + 1
    assert str(error.value).startswith("sqrt made 2 NaNs in Scalar[time=3], the first at time=0.5.\n")
    assert str(error.value).endswith(": sqrt(x) + 1")
    assert operations(log) == ["add", "divide", "sqrt"]


def test_stops_at_a_nan_inside_a_jacobian():
    with pytest.raises(FloatingPointError, match=r"^sqrt made 1 NaN .* grain\[1\]"), trace(nan=True):
        neml2.jacobian(lambda x: 2 * sqrt(x), Scalar([1, -1], dims="grain"))


def test_long_logs_count_repeats_and_keep_what_is_flagged():
    with trace() as log:
        for _ in range(500):
            Scalar(1) + 1
        for size in range(100):
            -Scalar.ones(size)
        Scalar([1], dims="grain") * Scalar([1], dims="grains")
    lines = repr(log).splitlines()
    assert lines[0] == "601 operations, 1 flagged"
    assert "add (x500)" in lines[2]
    assert len(lines) < 60
    assert [line.split()[2] for line in lines if line.startswith("  !")] == ["multiply"]


def test_deliberate_fills_are_flagged_and_do_not_stop():
    x = Scalar([1, 2, 3], dims="time", coords={"time": [0.0, 0.5, 1.0]})
    with trace(nan=True) as log:
        x.where(x > 1).mean(skipna=True)
        x - x.shift(time=-1)
        neml2.align(x, x.isel(time=[0]), join="outer")
        x.interp(time=[2.0], fill_value=float("nan"))
    assert operations(log.flagged) == ["where", "shift", "align", "interp"]
    assert log.flagged[1].warnings == ("shift made 1 NaN in Scalar[time=3], the first at time=1.0.",)


def test_gaps_in_the_data_do_not_hide_a_new_nan():
    level = Scalar([float("nan"), 1, 0], dims="time")
    stress = Scalar([1, 2], dims="grain") * level * SR2.fill(1, 0, 0)
    with trace(nan=True):
        von_mises(stress).cumsum("time") + level.isel(time=[1, 0, 2])
        with pytest.raises(
            FloatingPointError, match=r"^divide made 12 NaNs .* grain\[0\], time\[2\], sr2='xx'"
        ):
            stress / level
        with pytest.raises(FloatingPointError, match=r"^sqrt made 1 NaN .* time\[1\]"):
            sqrt(-level)


def test_unnamed_axes_are_followed_through_copies_and_sums_over_sites():
    rate = Scalar.ones(5, 12).sub_batch.retag(1)
    with trace() as log:
        rate / neml2.types.sum(rate.sub_batch, 0)
        rate.detach() + rate.clone() + rate.to(torch.float32)
    assert (len(log), log.flagged) == (7, [])


def test_threads_that_share_a_trace_lose_no_step():
    fields = [Scalar.ones(3) for _ in range(20)]

    def work(offset):
        for number in range(200):
            fields[number % 20] + fields[(number + offset) % 20]
            with trace() as inner:
                -fields[offset]
            assert operations(inner) == ["negate"]

    async def main():
        await asyncio.gather(*[asyncio.to_thread(work, offset) for offset in (1, 19, 3, 17)])

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with trace(nan=True) as log:
            asyncio.run(main())
    finally:
        sys.setswitchinterval(interval)
    assert len(log) == 1600
    assert len(log.flagged) == 19  # each joins two of the twenty axes

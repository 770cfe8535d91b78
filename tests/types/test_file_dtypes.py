"""Every dtype that a file can hold works, and narrow floats do not overflow inside a formula."""

import pickle

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import neml2
from neml2 import SR2, Scalar, Tensor
from neml2.types import functions as f
from tests.types.functions.catalogue import CASES

IDS = np.array([7, 120, 3, 120, 40])
ON_INTEGERS = {
    "max": (lambda x: x.max("g"), np.max),
    "argmin": (lambda x: x.argmin("g"), np.argmin),
    "idxmax": (lambda x: x.idxmax("g"), np.argmax),
    "sum": (lambda x: x.sum("g", weights=x), lambda a: a @ a),
    "std": (lambda x: x.std("g"), np.std),
    "median": (lambda x: x.median("g"), np.median),
    "cumsum": (lambda x: x.cumsum("g", skipna=True), np.cumsum),
    "diff": (lambda x: x.diff("g"), np.diff),
    "list": (lambda x: x.isel(g=[4, 0]), lambda a: a[[4, 0]]),
    "pickle": (lambda x: pickle.loads(pickle.dumps(x)), np.copy),
    "reversed": (lambda x: x.isel(g=slice(None, None, -1)), np.flip),
    "sortby": (lambda x: x.sortby(x), np.sort),
    "shift": (lambda x: x.shift(g=1, fill_value=-1), lambda a: np.r_[-1, a[:-1]]),
    "where": (lambda x: x.where(x > 10, 300), lambda a: np.where(a > 10, a, 300)),
    "set": (lambda x: x.dynamic_batch.set(0, x.isel(g=2)), lambda a: np.r_[a[2], a[1:]]),
    "compare": (lambda x: x >= x.isel(g=4), lambda a: a >= a[4]),
    "subtract": (lambda x: x - x.isel(g=2), lambda a: a - a[2]),
    "below zero": (lambda x: x.isel(g=2) - x, lambda a: a[2] - a),
    "negate": (lambda x: -x, np.negative),
    "add": (lambda x: x + x + x, lambda a: 3 * a),
    "multiply": (lambda x: x * x * 100, lambda a: a * a * 100),
    "dot": (lambda x: neml2.dot(x, x), lambda a: a @ a),
    "groupby": (lambda x: x.groupby(x).count(), lambda a: np.unique(a, return_counts=True)[1]),
    "align": (lambda x: neml2.align(x, x.isel(g=[3, 1]), join="right")[0], lambda a: a[[3, 1]]),
}


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8", "i1", "i2", "i4", ">u2"])
@pytest.mark.parametrize("name", ON_INTEGERS)
def test_integers_of_any_width_give_what_numpy_gives_for_int64(name, dtype):
    ours, reference = ON_INTEGERS[name]
    found = ours(Scalar(IDS.astype(dtype), dims="g", coords={"g": range(5)}))
    np.testing.assert_allclose(found.to_numpy(), reference(IDS))


def test_narrow_integers_and_masks_do_not_wrap_round():
    assert (Scalar(np.uint8(1)) - Scalar(np.uint8(2))).item() == (Scalar(np.uint8(1)) - 2).item() == -1
    assert abs(Scalar(np.int8(-128))).item() == 128
    assert ((Scalar(True) + Scalar(True)).item(), (Scalar(True) * Scalar(True)).dtype) == (2, torch.bool)


def test_the_largest_unsigned_integers_move_but_are_not_computed_with():
    x = Scalar(np.uint64([2**64 - 1, 5]), dims="g")
    assert x.isel(g=[1, 0]).data.tolist() == [5, 2**64 - 1]
    for compute in (x.max, lambda: x > 3, lambda: neml2.concat([x, Scalar(np.int8([1]), dims="g")], "g")):
        with pytest.raises(OverflowError, match="to\\(torch.float64\\)"):
            compute()


@pytest.mark.parametrize("bound", [300, -1, Scalar(300, dtype=torch.int64)])
def test_short_integers_do_not_wrap_round_in_compiled_code(bound):
    x = Scalar(np.uint8([100]), dims="g")
    compiled = torch.compile(
        lambda x: (x > bound, x.shift(g=1, fill_value=bound)), backend="eager", fullgraph=True
    )
    torch.compiler.reset()
    assert [result.item() for result in compiled(x)] == [int(bound) < 100, int(bound)]


RAMP = np.linspace(0, 100, 70_000).astype(np.float16)
TIMES = np.arange(len(RAMP)) * 1e-9


@pytest.mark.parametrize(
    ("ours", "reference"),
    [
        (lambda x: x.std(), np.std),
        (lambda x: x.var(), np.var),
        (lambda x: x.mean(skipna=True), np.mean),
        (lambda x: x.mean(weights=x), lambda a: np.average(a, weights=a)),
        (lambda x: x.mean(weights=Scalar(np.full(len(RAMP), 10**5), dims="t")), np.mean),
        (lambda x: x.groupby(all=("t", [0] * len(RAMP))).std(), np.std),
        (lambda x: x.integrate("t"), lambda a: np.trapezoid(a, TIMES)),
        (lambda x: f.norm(Tensor(x.data).base), np.linalg.norm),
    ],
)
def test_statistics_of_float16(ours, reference):
    found = ours(Scalar(RAMP, dims="t", coords={"t": TIMES}))
    assert found.dtype == torch.float16
    assert found.item() == pytest.approx(reference(RAMP.astype(float)), rel=1e-3)


def test_measures_of_float16():
    stress = SR2.fill(300, 0, 0, dtype=torch.float16)
    assert [measure(stress).item() for measure in (f.von_mises, f.tresca, f.norm)] == [300] * 3


@pytest.mark.parametrize("case", CASES, ids=str)
def test_every_function_takes_float16(case):
    operands = case.operands(3, dtype=torch.float16)
    wide = case(*[value.to(torch.float64) for value in operands])
    for result, expected in zip(case(*operands), wide, strict=True):
        assert result.dtype in (torch.float16, torch.bool)
        torch.testing.assert_close(result.data.to(expected.dtype), expected.data, rtol=1e-2, atol=1e-2)


class NoIntegerMatrices(TorchDispatchMode):
    """As on CUDA."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        assert (
            operator.__name__.split(".")[0] not in ("mm", "bmm", "mv", "dot") or args[0].is_floating_point()
        )
        return operator(*args, **(kwargs or {}))


def test_other_devices():
    counts = Scalar(torch.ones(2, 3, dtype=torch.int64, device="meta"), dims=("a", "b"))
    with NoIntegerMatrices():
        assert neml2.dot(counts, SR2.ones(3, dtype=torch.int64, device="meta").named("b")).sizes == {
            "a": 2,
            "sr2": 6,
        }
    assert SR2([torch.ones((), device="meta"), 0, 0, 0, 0, 0]).device.type == "meta"

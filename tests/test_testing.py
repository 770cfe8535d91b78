import numpy as np
import pytest
import torch

from neml2.testing import assert_allclose, assert_identical
from neml2.types import MRP, SR2, Scalar, Tensor, Vec, allclose

NAN, INF = float("nan"), float("inf")
FORCE = Vec(torch.arange(12.0).reshape(2, 2, 3), dims=("time", "grain"), coords={"time": [0.0, 0.3]})

both = pytest.mark.parametrize("check", [assert_allclose, assert_identical])


def report(check, *values, **options):
    with pytest.raises(AssertionError) as error:
        check(*values, **options)
    return str(error.value).splitlines()


@both
def test_axes_are_paired_by_name(check):
    swapped = FORCE.transpose("grain", "time", ...)
    check(FORCE, swapped)
    assert report(check, FORCE, swapped, check_dim_order=True)[0] == (
        "the batch axes are ('time', 'grain'), expected ('grain', 'time')."
    )
    misnamed = Vec(FORCE.data, dims=swapped.dims[:2], coords=FORCE.coords)
    assert report(check, FORCE, misnamed)[0].startswith("6 of 12 entries differ")


@both
@pytest.mark.parametrize(
    ("actual", "first_line"),
    [
        (MRP(FORCE.data), "the type is MRP, expected Vec."),
        (FORCE.retag(grain="sub"), "axis 'grain' has role 'sub', expected 'batch'."),
        (FORCE.rename(grain="grains"), "axis 'grains' is not expected. Did you mean 'grain'?"),
        (FORCE.isel(grain=0), "axis 'grain' is missing."),
        (FORCE.isel(grain=[0]), "axis 'grain' has size 1, expected 2."),
        (FORCE.drop_vars("time"), "axis 'time' has no labels, expected some."),
        (FORCE.assign_coords(grain=[1, 2]), "axis 'grain' has labels, expected none."),
        (
            FORCE.assign_coords(time=[0, 0.1 + 0.2]),
            "labels of axis 'time' differ, first at position 1: 0.30000000000000004, expected 0.3.",
        ),
    ],
    ids=range(8),
)
def test_structure(check, actual, first_line):
    lines = report(check, actual, FORCE)
    assert (lines[0], lines[-1]) == (first_line, "  expected: Vec[time=2, grain=2 | vec=3]")


@both
def test_unnamed_and_base_axes_are_paired_by_position(check):
    assert report(check, Scalar.ones(2, 3), Scalar.ones(3, 2))[0] == "axis 'batch_1' has size 2, expected 3."
    assert report(check, Scalar.ones(1), Scalar(1))[0] == "the batch axes are (None,), expected ()."
    assert "the batch axes are" in report(check, Scalar.ones(2).sub_batch.retag(1), Scalar.ones(2))[0]
    a, b = Tensor(torch.eye(2), dims=("i", "j")), Tensor(torch.eye(2), dims=("j", "i"))
    assert report(check, a, b)[0] == "the base axes are ('i', 'j'), expected ('j', 'i')."


def test_worst_entry_is_the_one_furthest_beyond_its_tolerance():
    data = FORCE.data.clone()
    data[1, 1, 2] += 1  # 9 %
    data[0, 1, 0] += 0.75  # 25 %
    assert report(assert_allclose, Vec(data, dims=FORCE.dims, coords=FORCE.coords), FORCE)[:2] == [
        "2 of 12 entries differ beyond rtol=1e-05, atol=1.1e-11.",
        "  worst at time=0.0, grain[1], vec='x': 3.75, expected 3.0 (off by 0.75)",
    ]


def test_tolerances_are_on_physical_components():
    assert_allclose(SR2.fill(0, 0, 0, 0, 0, 0.9), SR2.zeros(), atol=1)
    assert "sr2='xy'" in report(assert_allclose, SR2.fill(0, 0, 0, 0, 0, 1.1), SR2.zeros(), atol=1)[1]


@both
def test_nan_and_infinity(check):
    check(Scalar([NAN, INF]), Scalar([NAN, INF]))
    assert "batch_0[1]: nan, expected 1.0" in report(check, Scalar([9, NAN]), Scalar([1, 1]))[1]
    assert "-inf, expected inf" in report(check, Scalar(-INF), Scalar(INF))[1]


def test_nan_can_be_refused():
    assert "the only entry: nan" in report(assert_allclose, Scalar(NAN), Scalar(NAN), equal_nan=False)[1]


@both
def test_other_dtypes_and_empty_values(check):
    check(SR2.zeros(0), SR2.zeros(0))
    assert "True, expected False" in report(check, Scalar([True]), Scalar([False]))[1]
    assert "1j, expected 2j" in report(check, Scalar(1j), Scalar(2j))[1]


@pytest.mark.parametrize(
    ("actual", "first_line"),
    [
        (FORCE.to(torch.float64), "the dtype is torch.float64, expected torch.float32."),
        (FORCE.assign_attrs(long_name="N"), "attr 'long_name' is 'N', expected absent."),
        (
            FORCE.assign_coords(time=([0.0, 0.3], {"units": "s"})),
            "attr 'units' of axis 'time' is 's', expected absent.",
        ),
        (FORCE * (1 + 2e-7), "11 of 12 entries differ."),
    ],
    ids=range(4),
)
def test_identical_asks_more_than_close(actual, first_line):
    assert_allclose(actual, FORCE)
    assert report(assert_identical, actual, FORCE)[0] == first_line


def test_identical_tells_large_integers_apart():
    a, b = [Scalar(torch.tensor(2**60 + n)) for n in (0, 1)]
    assert "(off by 1)" in report(assert_identical, a, b)[1]


def test_attrs_that_are_arrays():
    def with_attr(attr):
        return Scalar(1, attrs={"a": attr})

    assert_identical(with_attr(np.array([1, NAN])), with_attr(np.array([1, NAN])))
    for other in (1, np.array([1]), np.array([1, 2])):
        assert report(assert_identical, with_attr(np.array([1, 1])), with_attr(other))[0].startswith(
            "attr 'a'"
        )


@both
def test_mappings(check):
    check({"a": FORCE, "b": Scalar(1)}, {"b": Scalar(1), "a": FORCE})
    lines = report(check, {"a": FORCE, "b": FORCE}, {"a": Scalar(1), "c": FORCE})
    assert lines[0] == "field 'a': the type is Vec, expected Scalar."
    assert lines[-2:] == ["field 'b' is not expected.", "field 'c' is missing."]


@both
def test_what_cannot_be_compared(check):
    with pytest.raises(TypeError, match="Wrap it"):
        check(FORCE, FORCE.data)
    with pytest.raises(TypeError, match="not one of each"):
        check(FORCE, {"a": FORCE})
    with pytest.raises(ValueError, match="meta device"):
        check(FORCE.to("meta"), FORCE)


@pytest.mark.parametrize("tolerance", [{"rtol": -1}, {"atol": NAN}])
def test_a_tolerance_must_be_0_or_more(tolerance):
    with pytest.raises(ValueError, match="tolerances of 0 or more"):
        assert_allclose(FORCE, FORCE, **tolerance)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_the_default_tolerance_scales_with_the_data(scale):
    with pytest.raises(AssertionError, match="1 of 1 entries differ"):
        assert_allclose(Scalar(scale), Scalar(9 * scale))
    assert_allclose(Scalar([1, 1e-15]) * scale, Scalar([1, 0]) * scale)
    with pytest.raises(AssertionError, match="1 of 3 entries differ"):
        assert_allclose(Scalar([1, 1e-9, torch.inf]) * scale, Scalar([1, 0, torch.inf]) * scale)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (np.int64(2**60 + 1), np.int64(2**60)),
        (np.int64(-(2**60) - 3), np.int64(-(2**60))),
        (np.int64(2**63 - 1), np.int64(-(2**63))),
        (np.uint64(2**64 - 1), np.uint64(2**64 - 3)),
        (np.int64(2**60 + 1), np.float64(2**60)),
        (np.int32(2**30 + 2), np.int32(2**30)),
    ],
)
def test_long_integers_are_not_rounded(a, b):
    gap, (x, y) = float(abs(int(a) - int(b))), [Scalar(np.array([each])) for each in (a, b)]
    assert_allclose(x, y, rtol=0, atol=gap)
    for atol in (0, 0.75 * gap):
        assert report(assert_allclose, x, y, rtol=0, atol=atol)[0].startswith("1 of 1 entries differ")
    if a.dtype.kind == b.dtype.kind == "i":
        for other in (y, y.data):
            assert [allclose(x, other, rtol=0, atol=k * gap) for k in (0, 0.75, 1)] == [False, False, True]

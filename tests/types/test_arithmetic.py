import operator

import numpy as np
import pytest
import torch

from neml2 import AxisError
from neml2.axes import _labels
from neml2.types import SR2, WR2, Scalar, Tensor, Vec

ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.truediv]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
F32, F64, I64 = torch.float32, torch.float64, torch.int64


@pytest.mark.parametrize("op", ARITHMETIC)
@pytest.mark.parametrize(
    "number", [3, 3.0, np.float32(3), np.int64(3), np.array(3.0), torch.tensor(3.0), Scalar(3)]
)
def test_numbers_work_on_either_side_and_do_not_widen_a_field(op, number):
    data = torch.rand(2, 3) + 1
    for result, expected in [(op(Vec(data), number), op(data, 3.0)), (op(number, Vec(data)), op(3.0, data))]:
        assert type(result) is Vec
        torch.testing.assert_close(result.data, expected)


@pytest.mark.parametrize("op", [*ARITHMETIC, operator.pow, *COMPARISONS])
def test_a_tangent_keeps_its_k_axis_apart_when_all_sizes_are_equal(op):
    k, batch = np.array([1.0, 2, 3]), np.array([3.0, 2, 5])
    result = op(Scalar(k, k_ndim=1), Scalar(batch))
    assert result.roles == ("k", "batch")
    np.testing.assert_allclose(result.data, op(k[:, None], batch))


def test_a_scalar_meets_no_base_axis():
    expected = [[1, 1, 1], [2, 2, 2], [3, 3, 3]]
    assert (Scalar([1, 2, 3]) * Vec.ones(3)).data.tolist() == expected
    assert (Scalar([1, 2, 3]) * Tensor(torch.ones(3, 3), 1)).data.tolist() == expected
    assert (Tensor([1, 2, 3], 1) * Tensor(torch.ones(3, 3), 1)).data.tolist() == expected
    assert (Scalar(1) - Vec.fill(1, 2, 3)).data.tolist() == [0, -1, -2]


@pytest.mark.parametrize(
    ("result", "dtype"),
    [
        (lambda: SR2.zeros(2, dtype=F32) + SR2.identity(), F32),
        (lambda: SR2.zeros(2, dtype=F32) + SR2.zeros(2), F64),
        (lambda: SR2.zeros(dtype=F32) + SR2.identity(), F64),
        (lambda: SR2.zeros(dtype=F32) * np.float64(2), F32),
        (lambda: Scalar.ones(2, dtype=F32) * SR2.identity(), F32),
        (lambda: Scalar.ones(2, dtype=I64) * 2, I64),
        (lambda: Scalar.ones(2, dtype=I64) * 0.1, F64),
        (lambda: Scalar.ones(2, dtype=I64) / Scalar.ones(2, dtype=I64), F64),
        (lambda: Scalar([True]) * 0.1, F64),
        (lambda: Scalar.ones(2, dtype=F32) * 1j, torch.complex64),
    ],
)
def test_promotion(result, dtype):
    assert result().dtype == dtype


def test_an_integer_base_takes_any_exponent():
    assert (Scalar(torch.tensor([4, 9])) ** 0.5).data.tolist() == [2, 3]
    assert (Scalar(torch.tensor([4])) ** -1).data.tolist() == [0.25]


def test_a_constant_follows_the_field_to_its_device():
    assert (SR2.zeros(2, device="meta") + SR2.identity()).device.type == "meta"


@pytest.mark.parametrize("op", ARITHMETIC)
@pytest.mark.parametrize("other", [WR2.ones(), Tensor([1, 2, 3]), "text", None])
def test_other_bases_do_not_combine(op, other):
    with pytest.raises(TypeError, match="takes values of one type or a value and a Scalar or number"):
        op(Vec.ones(), other)


@pytest.mark.parametrize("op", [*ARITHMETIC, operator.eq, operator.lt, operator.matmul])
@pytest.mark.parametrize("bare", [torch.ones(3), np.ones(3), [1.0, 2.0, 3.0]])
def test_a_bare_array_is_refused_on_either_side(op, bare):
    for a, b in [(Scalar.ones(3), bare), (bare, Scalar.ones(3))]:
        with pytest.raises(AxisError, match="Wrap it"):
            op(a, b)


def test_tensors_have_no_order():
    with pytest.raises(TypeError, match="takes Scalars"):
        _ = SR2.identity() > 0


def test_equality_is_entrywise_and_hashing_is_by_identity():
    a, b = Vec.fill(1, 2, 3), Vec.fill(1, 0, 3)
    assert (a == b).data.tolist() == [True, False, True]
    assert len({a, b, a}) == 2
    assert a != "text"
    assert Scalar(1) == Scalar(1)
    assert not Scalar(0) > 1
    with pytest.raises(RuntimeError, match="ambiguous"):
        bool(a == b)


def test_logic():
    x = Scalar([1, 2, 3])
    assert ((x > 1) & ~(x > 2) | (x < 2)).data.tolist() == [True, True, False]
    with pytest.raises(TypeError, match="brackets"):
        x & x


def test_arithmetic_keeps_no_attr_but_the_unit():
    x = Scalar([1, 2], attrs={"units": "MPa", "long_name": "stress"})
    assert [dict(y.attrs) for y in (x * x, x * 2, x + x)] == [
        {"units": unit} for unit in ("MPa^2", "MPa", "MPa")
    ]
    assert (-x).attrs == abs(x).attrs == {"units": "MPa"}


@pytest.mark.parametrize(
    ("a", "b", "equal"),
    [
        ([0, 1], [0.0, 1.0], True),
        ([0, np.nan], [0, np.nan], True),
        (["a", "b"], np.array(["a", "b"], dtype=object), True),
        (np.array([0, 1], "M8[s]"), np.array([0, 1000], "M8[ms]"), True),
        ([0, 1], [1, 0], False),
        ([0, 1], ["0", "1"], False),
        ([0, 1], np.array([0, 1], "m8[s]"), False),
        (np.float32([0, 0.1]), [0, 0.1], False),
    ],
)
def test_labels_must_be_equal(a, b, equal):
    x, y = (Scalar([1, 2], dims="time", coords={"time": labels}) for labels in (a, b))
    if equal:
        np.testing.assert_array_equal((x + y).coords["time"], a)
    else:
        with pytest.raises(AxisError, match="labels of axis 'time' differ"):
            x + y


def test_inherited_labels_are_never_compared(monkeypatch):
    x = Scalar(torch.ones(2, 3), dims=("time", "grain"), coords={"time": [0, 1], "grain": [4, 5, 6]})
    monkeypatch.setattr(_labels, "first_difference", None)
    assert list((x * 2 + x.dynamic_batch[0]).coords["grain"]) == [4, 5, 6]

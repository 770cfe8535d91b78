import math

import numpy as np
import pytest
import torch

import neml2.types as T
from neml2 import AxisError
from neml2.types import SR2, Scalar, Tensor, Vec
from tests.types.functions.references import check

ELEMENTARY = "exp log log10 sqrt reciprocal sin cos tan asin acos atan sinh cosh tanh".split()  # noqa: SIM905
EDGES = [-math.inf, -2, 0, 3, math.inf, math.nan]


@pytest.mark.parametrize("name", ELEMENTARY)
def test_elementary_functions(name):
    x, function = np.linspace(0.1, 0.9, 5), getattr(T, name)
    check(function(Scalar(x)), getattr(np, name)(x))
    check(function(Tensor(x)), getattr(np, name)(x))
    check(function(Scalar(torch.tensor(1))), getattr(np, name)(1.0))


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (T.abs, [math.inf, 2, 0, 3, math.inf, math.nan]),
        (T.sign, [-1, -1, 0, 1, 1, math.nan]),
        (T.heaviside, [0, 0, 0.5, 1, 1, math.nan]),
        (T.macaulay, [0, 0, 0, 3, math.inf, math.nan]),
        (lambda x: T.clamp(x, -1, 1), [-1, -1, 0, 1, 1, math.nan]),
        (lambda x: T.clamp(x, hi=1), [-math.inf, -2, 0, 1, 1, math.nan]),
        (lambda x: T.clamp(x, lo=1), [1, 1, 1, 3, math.inf, math.nan]),
        (lambda x: T.gt(x, 0), [0, 0, 0, 1, 1, 0]),
        (lambda x: T.lt(x, 0), [1, 1, 0, 0, 0, 0]),
    ],
)
def test_piecewise_functions_at_their_edges(function, expected):
    check(function(Scalar(EDGES)), expected)


@pytest.mark.parametrize("jacobian", [torch.func.jacrev, torch.func.jacfwd])
@pytest.mark.parametrize(
    ("function", "slope"), [(T.macaulay, 0.5), (T.abs, 0), (T.sign, 0), (T.heaviside, 0)]
)
def test_slopes_at_zero(function, slope, jacobian):
    assert jacobian(lambda x: function(Scalar(x)).data)(torch.tensor(0.0)) == slope


def test_integers_are_not_truncated():
    counts = Scalar(torch.tensor([0, 4]))
    check(T.clamp(counts, 0.5, 2.5), [0.5, 2.5])
    check(T.heaviside(counts), [0.5, 1])
    check(T.pow(counts, Scalar(0.5)), [0, 2])
    check(T.where(counts > 0, counts, 0.5), [0.5, 4])


def test_clamp_needs_a_bound():
    with pytest.raises(ValueError, match="Give lo, hi or both"):
        T.clamp(Scalar(1))


def test_where_picks_whole_tensors_or_components():
    a, b = Vec([[1, 2, 3], [4, 5, 6]]), Vec.fill(0, 0, 9)
    check(T.where(Scalar([True, False]), a, b), [[1, 2, 3], [0, 0, 9]])
    check(T.where(T.gt(a, 1), a, b), [[0, 2, 3], [4, 5, 6]])
    check(T.where(Scalar([True, False]), 1, 2.5), [1, 2.5])


def test_a_number_in_where_is_a_physical_component():
    check(T.where(Scalar(False), SR2.zeros(), 2), np.full((3, 3), 2))


def test_where_takes_constants_beside_another_device():
    x = SR2.zeros(4, device="meta")
    assert T.where(T.tr(x) > 0, SR2.identity(), 0).device.type == "meta"
    assert T.where(Scalar(True), x, SR2.identity()).device.type == "meta"


@pytest.mark.parametrize(
    "operands",
    [
        (Scalar(1.0), Scalar(1), Scalar(2)),
        (Scalar(True), Vec.zeros(), Scalar(2)),
        (Scalar(True), Vec.zeros(), T.WR2.zeros()),
        (T.gt(T.WR2.zeros(), 0), Vec.zeros(), Vec.zeros()),
        (T.gt(Vec.zeros(), 0), 1, 2),
        ("yes", Scalar(1), Scalar(2)),
    ],
)
def test_where_refuses_mixed_types_and_other_conditions(operands):
    with pytest.raises(TypeError, match="where takes"):
        T.where(*operands)


def test_equal_needs_the_same_axes_in_any_order():
    data = torch.arange(4.0).reshape(2, 2)
    x = Scalar(data, dims=("a", "b"), coords={"a": [0, 1]})
    assert T.equal(x, Scalar(data.T, dims=("b", "a"))) is True
    assert not T.equal(x, Scalar(data, dims=("b", "a")))
    assert not T.equal(x, Scalar(data, dims=("a", "c")))
    assert not T.equal(x, Scalar(data))
    assert not T.equal(x, Scalar(data, dims=("a", "b"), coords={"a": [0, 2]}))
    assert not T.equal(Scalar.ones(3), Scalar.ones(1))
    assert not T.equal(Scalar.ones(3), Scalar.ones(2))
    assert not T.equal(Scalar(math.nan), Scalar(math.nan))


def test_equal_does_not_round_to_the_narrower_dtype():
    assert not T.equal(Scalar([0.1]), Scalar([0.1], dtype=torch.float32))
    assert T.equal(Scalar([0.5]), Scalar([0.5], dtype=torch.float32))


def test_allclose_broadcasts_and_obeys_its_tolerances():
    x = Scalar([1, 1.001], dims="a")
    assert not T.allclose(x, Scalar(1))
    assert T.allclose(x, Scalar(1), rtol=0.01) is True
    assert T.allclose(x, 1, atol=0.01)
    assert T.allclose(Scalar(math.nan), Scalar(math.nan), equal_nan=True)
    with pytest.raises(AxisError, match="allclose: axis 'a'"):
        T.allclose(x, Scalar([1, 1, 1], dims="a"))


@pytest.mark.parametrize("function", [T.equal, T.allclose])
def test_bare_tensors_are_compared_with_the_data(function):
    assert function(Vec.fill(1, 2, 3), torch.tensor([1, 2, 3]))
    assert not function(torch.tensor([1, 2, 4]), Vec.fill(1, 2, 3))
    assert function(Tensor([1, 2]), Tensor([1, 2]))
    with pytest.raises(TypeError, match=f"{function.__name__} takes"):
        function(Vec.zeros(), "zero")


def test_allclose_explains_bare_shapes_that_do_not_fit():
    with pytest.raises(AxisError, match="do not broadcast"):
        T.allclose(Vec.zeros(), torch.zeros(4))


def test_atan2_has_four_quadrants_and_converts_units():
    y, x = Scalar([1, -2, 0], dims="y").quantify("m"), Scalar([3000, -500], dims="x").quantify("mm")
    np.testing.assert_allclose(T.atan2(y, x).to_numpy(), np.arctan2([[1], [-2], [0]], [3, -0.5]))
    with pytest.raises(ValueError, match="'s'"):
        T.atan2(y, Scalar(1).quantify("s"))

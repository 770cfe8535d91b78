import numpy as np
import pytest
import torch

from neml2.types import SR2, SSR4, Scalar, Tensor, Vec, clamp, gt, inner, stack, von_mises, where

SHEARED = torch.tensor([[100, 0, 0, 0, 0, 50]])


def test_an_integer_that_does_not_fit_widens_the_field():
    x = Scalar(np.array([1, 200], dtype=np.uint8))
    assert (x > 300).data.tolist() == (x == -56).data.tolist() == [False, False]
    assert (x + 300).data.tolist() == [301, 500]
    assert (x * -1).data.tolist() == [-1, -200]
    assert (x - (2 * x.sum())).data.tolist() == [-401, -202]
    assert where(x > 3, x, -1).data.tolist() == [-1, 200]


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32, np.uint64])
def test_wide_unsigned_integers_are_operands(dtype):
    ids = Scalar(np.array([1, 2], dtype=dtype))
    assert (ids == 2).data.tolist() == [False, True]
    assert (ids - 2).data.tolist() == [-1, 0]
    assert (ids * Scalar([0.5, 0.25])).data.tolist() == [0.5, 0.5]


def test_python_integers_beyond_int64_are_floats():
    n, one = 10**23, Scalar([1])
    made = [Scalar(n), Scalar([n]), Scalar.full(fill_value=n), Vec.fill(n, 0, 0).component("x")]
    results = [one * n, n * one, n / one, one.to(torch.int64) * n]
    assert [x.item() for x in made + results] == [float(n)] * 8


def test_a_bound_beyond_float32_is_no_bound():
    assert clamp(Scalar.ones(1, dtype=torch.float32), hi=1e300).item() == 1


@pytest.mark.parametrize(
    "step",
    [
        von_mises,
        lambda x: inner(x, SR2.ones()),
        lambda x: x / 2,
        lambda x: x * Scalar([0.5]),
        lambda x: x + SR2.zeros(1),
        lambda x: SR2(x, dtype=torch.float64),
        lambda x: stack([x.dynamic_batch, SR2.zeros(1).dynamic_batch]),
        lambda x: Tensor.from_typed(x) * 1.0,
        lambda x: SSR4.ones(dtype=x.dtype) @ SR2.identity(),
    ],
)
def test_integers_are_physical_components(step):
    floats = SR2.from_components(xx=Scalar([100]), xy=50)
    np.testing.assert_allclose(step(SR2(SHEARED)).to_numpy(), step(floats).to_numpy())


def test_masks_and_counts_scale_floats_of_their_type():
    stress = SR2.from_components(xy=Scalar([2, 4, -3], dims="time"))
    positive = gt(stress, 0)
    mean_of_positive = (positive * stress).sum("time") / positive.sum("time")
    assert mean_of_positive.component("xy").item() == pytest.approx(3)
    assert (stress.count("time") * stress).component("xy").data.tolist() == pytest.approx([6, 12, -9])
    assert positive.mean("time").component("xy").item() == pytest.approx(2 / 3)

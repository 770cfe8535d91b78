"""`inv` and `diagonal` of a block."""

import numpy as np
import pytest
import torch

import neml2
from neml2 import R2, SR2, SSR4, AxisError, Scalar, Tensor, Vec
from neml2.testing import assert_allclose


def numbers(*shape):
    return torch.randn(shape, dtype=torch.float64)


def test_the_covariance_of_a_line_is_numpy_s():
    x = Scalar([0, 1, 3, 7], dims="point")
    line = Scalar([2, 1], 1, dims="p", coords={"p": ["slope", "offset"]})
    slopes = neml2.jacobian(lambda p: p.sel(p="slope") * x + p.sel(p="offset"), line)
    covariance = (slopes.rename(p_in="p") * slopes).sum("point").inv()
    _, expected = np.polyfit([0, 1, 3, 7], [1, 3, 7, 15], 1, cov="unscaled")
    np.testing.assert_allclose(covariance.to_numpy(), expected)
    assert covariance.sel(p="offset", p_in="slope").item() == pytest.approx(expected[1, 0])
    assert type(covariance.diagonal()) is Scalar
    assert covariance.diagonal().sel(p="offset").item() == pytest.approx(expected[1, 1])


def test_the_inverse_of_a_jacobian_is_that_of_the_inverse_function():
    matrix, coords = numbers(6, 6), {"site": ["a", "b"]}

    def forward(x):
        return SR2(x.data.flatten(-2) @ matrix.T, dims="point")

    def backward(y):
        x = (y.data @ matrix.inverse().T).unflatten(-1, (2, 3))
        return Vec(x, 1, dims=("point", "site"), coords=coords)

    y = SR2(numbers(4, 6), dims="point")
    block, inverse = neml2.jacobian(forward, backward(y)), neml2.jacobian(backward, y)
    assert_allclose(block.inv(), inverse)
    assert_allclose(inverse.inv(), block)


def test_sub_and_base_axes_on_both_sides():
    data = numbers(5, 2, 2, 3, 3)
    block = Tensor(data, 1, 2, dims=("point", "site", "site_in", "vec", "vec_in"))
    matrix = data.numpy().transpose(0, 1, 3, 2, 4).reshape(5, 6, 6)
    expected = np.linalg.inv(matrix).reshape(5, 2, 3, 2, 3).transpose(0, 1, 3, 2, 4)
    assert block.inv().dims == block.dims
    np.testing.assert_allclose(block.inv().to_numpy(), expected)
    assert (type(block.diagonal()), block.diagonal().dims) == (Vec, ("point", "site", "vec"))
    np.testing.assert_array_equal(block.diagonal().to_numpy(), np.einsum("pssvv->psv", data.numpy()))


@pytest.mark.parametrize("base", [(None, None), R2.BASE_DIMS, ("vec", "vec_in")])
def test_each_site_has_its_own_matrix(base):
    data = numbers(4, 3, 3)
    block = Tensor(data, 0, 1, dims=("site", *base))
    assert block.inv().dims == block.dims
    np.testing.assert_allclose(block.inv().to_numpy(), np.linalg.inv(data.numpy()))
    np.testing.assert_array_equal(block.diagonal().to_numpy(), np.einsum("sii->si", data.numpy()))


@pytest.mark.parametrize("base", [("sr2", "sr2_in"), SSR4.BASE_DIMS])
def test_variances_are_those_of_the_physical_components(base):
    stress = SR2(numbers(50, 6), dims="sample")
    variances = Tensor(torch.cov(stress.data.T, correction=0), dims=base).diagonal()
    assert type(variances) is SR2
    np.testing.assert_allclose(variances.to_numpy(), stress.to_numpy().var(0))


def test_gradients_flow():
    def variances(data):
        return Tensor(data, 0, 2, dims=("p", "p_in")).inv().diagonal().data

    assert torch.autograd.gradcheck(variances, numbers(3, 3).requires_grad_())


SWAPPED = Tensor(torch.eye(2), 0, 2, dims=("p", "p_in"), coords={"p": ["a", "b"], "p_in": ["b", "a"]})


@pytest.mark.parametrize(
    ("mistake", "text"),
    [
        (Tensor(numbers(6, 3), dims=("sr2", "vec_in")).inv, "is 6 by 3"),
        (Tensor(numbers(2, 2), 2, dims=("p", "p_in")).inv, "Retag batch axes as sub"),
        (Tensor(numbers(3, 3), dims=("wr2", "vec_in")).diagonal, "not the rows' own axes"),
        (Tensor(numbers(2, 3)).diagonal, "same size"),
        (SWAPPED.diagonal, "labels of axis 'p_in' differ"),
    ],
)
def test_mistakes(mistake, text):
    with pytest.raises(AxisError, match=text):
        mistake()

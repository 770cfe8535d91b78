"""Slow and obvious numpy forms of the tensors, to compare against."""

import numpy as np
import torch

from neml2.types import R2, SR2, SSR4, WR2

# An orthonormal basis of the symmetric tensors, in Mandel order.
BASIS = np.zeros((6, 3, 3))
for _number, (_i, _j) in enumerate([(0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1)]):
    BASIS[_number, _i, _j] = BASIS[_number, _j, _i] = 1 if _i == _j else np.sqrt(0.5)

EYE = np.eye(3)
LEVI_CIVITA = np.cross(EYE[:, None], EYE[None, :])


def full(value):
    """The components of a value with one index of size 3 for each order, in float64."""
    data = value.data.detach().double().numpy()
    if isinstance(value, SR2):
        return np.einsum("...a,aij->...ij", data, BASIS)
    if isinstance(value, SSR4):
        return np.einsum("...ab,aij,bkl->...ijkl", data, BASIS, BASIS)
    if isinstance(value, WR2):
        return np.einsum("ikj,...k->...ij", LEVI_CIVITA, data)
    return data


def symmetric(matrix):
    return SR2(np.einsum("...ij,aij->...a", matrix, BASIS), packing="mandel")


def random(cls, *shape):
    return cls(torch.randn((*shape, *cls.BASE_SHAPE), dtype=torch.float64))


def matrices(rotation):
    return R2(rotation.as_matrix())


def check(value, expected, tolerance=1e-13):
    actual = value.numpy() if isinstance(value, torch.Tensor) else full(value)
    assert actual.shape == np.shape(expected) or np.ndim(expected) == 0
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)

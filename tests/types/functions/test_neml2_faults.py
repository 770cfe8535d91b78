"""Inputs on which `neml2.types` 3.1.0 gives a wrong result or fails, with the right results."""

import math

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import neml2.types as T
from neml2.types import MRP, R2, SR2, SSR4, WR2, Scalar, Vec

X, Y, Z = Vec.fill(1, 0, 0), Vec.fill(0, 1, 0), Vec.fill(0, 0, 1)
CUBE = Rotation.create_group("O").as_matrix().round()


def t(*entries):
    return torch.tensor(entries, dtype=torch.float64)


def count(*shape):
    return torch.arange(1, math.prod(shape) + 1, dtype=torch.float64).reshape(shape)


def tangent(cls, *shape):
    return cls(count(*shape), k_ndim=1)


def degrees(r):
    return 4 * T.norm(r).data.atan().rad2deg()


NUMBERS = {
    "exp_map of a radian": (lambda: degrees(T.exp_map(WR2.fill(0, 0, 1))), 57.2958),
    "exp_map of a right angle": (lambda: degrees(T.exp_map(WR2.fill(0, 0, math.pi / 2))), 90),
    "exp_map of a small angle": (lambda: T.exp_map(WR2.fill(0, 0, 0.1)).data[2] / math.tan(0.025) - 1, 0),
    "dexp_map": (lambda: T.dexp_map(WR2.fill(0, 0, 1)).data[2, 2], 0.2663),
    "from_matrix of a half turn": (
        lambda: degrees(MRP.from_matrix(R2.fill(1, 0, 0, 0, -1, 0, 0, 0, -1))),
        180,
    ),
    "from_matrix of the cube's rotations": (lambda: T.euler_rodrigues(MRP.from_matrix(R2(CUBE))), CUBE),
    "rotation_from_to of long vectors": (lambda: degrees(MRP.rotation_from_to(2 * X, 2 * Y)), 90),
    "rotation_from_to of opposite vectors": (lambda: degrees(MRP.rotation_from_to(X, -X)), 180),
    "dist from the identity": (lambda: T.dist(MRP.identity(), MRP.fill(0, 0, 0.1)), 0.398675),
    "compose to a full turn": (lambda: T.compose(MRP.fill(0, 0, 1), MRP.fill(0, 0, 1)), [0, 0, 0]),
    "pow of batch and sub": (lambda: T.pow(Scalar(t(2, 3)), Scalar(t(1, 2), 1)), [[2, 4], [3, 9]]),
    "pow of integers": (lambda: T.pow(Scalar(torch.tensor([4, 9])), 0.5), [2, 3]),
    "vec_from_scalars": (
        lambda: T.vec_from_scalars(Scalar(t(1, 2)), Scalar(0), Scalar(0)),
        [[1, 0, 0], [2, 0, 0]],
    ),
    "grad of exp": (lambda: torch.func.grad(lambda x: T.exp(Scalar(x)).data)(t(0)[0]), 1),
    "jacrev of norm": (lambda: torch.func.jacrev(lambda x: T.norm(Vec(x)).data)(t(3, 4, 0)), [0.6, 0.8, 0]),
    "jvp of opaque_pow": (
        lambda: torch.func.jvp(lambda x: T.opaque_pow(Scalar(x), 2).data, (t(3),), (t(1),))[1],
        [6],
    ),
    "tr of R2": (lambda: T.tr(R2.identity()), 3),
    "norm of R2": (lambda: T.norm(R2.identity()), 1.73205),
    "norm of Scalar": (lambda: T.norm(Scalar(t(3, 4))), [3, 4]),
    "dev of R2": (lambda: T.dev(R2.identity()), np.zeros((3, 3))),
    "outer of Vec": (lambda: T.outer(X, Y) @ Y, [1, 0, 0]),
    "factories agree": (
        lambda: T.rotate(SR2.fill(1, 2, 3), T.euler_rodrigues(MRP.fill(0, 0, 0))),
        [1, 2, 3, 0, 0, 0],
    ),
    "R2 @ Vec": (lambda: R2.identity() @ X, [1, 0, 0]),
    "macaulay of -inf": (lambda: T.macaulay(Scalar(-math.inf)), 0),
    "gradient of norm at zero": (
        lambda: torch.func.grad(lambda x: T.norm(SR2(x)).data)(count(6) * 0),
        [0] * 6,
    ),
    "inv of a small R2": (lambda: T.inv(R2(1e-14 * torch.eye(3))).data[0, 0] * 1e-14, 1),
    "inv of a large SR2": (lambda: T.inv(SR2.fill(1e13, dtype=torch.float32)).data[0] * 1e13, 1),
}

# The sizes of the k, batch and sub axes.
LAYOUTS = {
    "from_axis_angle": (lambda: MRP.from_axis_angle(Z, Scalar(count(4), 1)), [(), (), (4,)]),
    "rotation_from_to": (lambda: MRP.rotation_from_to(X, Vec(Y.data.expand(4, 3))), [(), (4,), ()]),
    "to_quaternion": (lambda: T.to_quaternion(tangent(MRP, 2, 3)), [(2,), (), ()]),
    "@": (lambda: SSR4.ones(4) @ tangent(SR2, 6, 6), [(6,), (4,), ()]),
    "inner": (lambda: T.inner(tangent(Vec, 3, 3), Vec(count(3, 3))), [(3,), (3,), ()]),
    "pow": (lambda: T.pow(Scalar.ones(2), tangent(Scalar, 3, 2)), [(3,), (2,), ()]),
    "opaque_pow": (lambda: T.opaque_pow(Scalar(2), Scalar(count(4), 1)), [(), (), (4,)]),
}


@pytest.mark.parametrize("fault", NUMBERS)
def test_numbers(fault):
    compute, expected = NUMBERS[fault]
    result = compute().data
    assert result.shape == np.shape(expected)
    np.testing.assert_allclose(result, expected, rtol=3e-6, atol=1e-14)


@pytest.mark.parametrize("fault", LAYOUTS)
def test_layouts(fault):
    compute, expected = LAYOUTS[fault]
    result = compute()
    assert [result.k_shape, result.dynamic_batch_shape, result.sub_batch_shape] == expected


def test_components_of_a_condition_never_meet_a_batch_axis():
    with pytest.raises(TypeError, match="where takes"):
        T.where(T.gt(Vec(count(3)), 1.0), Scalar(count(3)), Scalar(-count(3)))


@pytest.mark.parametrize("function", [T.equal, T.allclose])
def test_comparisons_see_types_and_regions(function):
    assert not function(Scalar(count(3)), Scalar(count(3), 1))
    assert not function(Vec.ones(), WR2.ones())


def test_a_comparison_has_a_truth_value():
    assert not T.gt(Scalar(0), 1.0)


def test_the_gradient_of_dist_is_finite():
    a, b = (MRP(MRP.rand(200).data.requires_grad_()) for _ in range(2))
    assert all(
        slope.isfinite().all() for slope in torch.autograd.grad(T.dist(a, b).data.sum(), (a.data, b.data))
    )

import numpy as np
import pytest
import torch

import neml2.types as T
from neml2 import AxisError
from neml2.types import R2, SR2, SSR4, WR2, Scalar, Vec
from tests.types.functions.references import EYE, check, full, random

pytestmark = pytest.mark.usefixtures("every_path")


@pytest.mark.parametrize("cls", [SR2, R2])
def test_parts_determinant_and_inverse(cls):
    value = random(cls, 20)
    matrix = full(value)
    trace = np.trace(matrix, axis1=1, axis2=2)
    check(T.tr(value), trace)
    check(T.vol(value), trace[:, None, None] * EYE / 3)
    check(T.dev(value), matrix - trace[:, None, None] * EYE / 3)
    check(T.det(value), np.linalg.det(matrix))
    check(T.inv(value), np.linalg.inv(matrix), 1e-11)
    assert [type(function(value)) for function in (T.vol, T.dev, T.inv)] == [cls] * 3


def test_symmetric_and_skew_parts():
    value = random(R2, 20)
    matrix = full(value)
    check(T.sym(value), (matrix + matrix.mT) / 2)
    check(T.skew(value), (matrix - matrix.mT) / 2)
    check(T.r2_from_sr2(T.sym(value)) + T.r2_from_wr2(T.skew(value)), matrix)


def test_a_skew_tensor_acts_as_a_cross_product():
    w, v = random(WR2, 5), random(Vec, 5)
    check(T.r2_from_wr2(w) @ v, np.cross(w.data, v.data))


@pytest.mark.parametrize(("cls", "share"), [(Scalar, 1), (Vec, 1), (R2, 1), (SR2, 1), (SSR4, 1), (WR2, 0.5)])
def test_inner_norm_and_unit_contract_the_full_tensors(cls, share):
    a, b = random(cls, 7), random(cls, 7)
    square = share * (full(a) ** 2).reshape(7, -1).sum(1)
    check(T.inner(a, b), share * (full(a) * full(b)).reshape(7, -1).sum(1))
    check(T.norm(a), np.sqrt(square))
    check(T.norm(a, 0.5), np.sqrt(square + 0.5))
    check(T.unit(a), (full(a).T / np.sqrt(square)).T)
    check(T.unit(a, eps=2), (full(a).T / np.sqrt(square + 2)).T)


@pytest.mark.parametrize(
    ("left", "right", "function", "indices"),
    [
        (R2, R2, lambda a, b: a @ b, "...ij,...jk->...ik"),
        (R2, Vec, lambda a, b: a @ b, "...ij,...j->...i"),
        (SSR4, SR2, lambda a, b: a @ b, "...ijkl,...kl->...ij"),
        (SSR4, SSR4, lambda a, b: a @ b, "...ijkl,...klmn->...ijmn"),
        (Vec, Vec, T.outer, "...i,...j->...ij"),
        (SR2, SR2, T.outer, "...ij,...kl->...ijkl"),
        (Vec, Vec, T.vdot, "...i,...i->..."),
    ],
)
@pytest.mark.parametrize("shapes", [((6,), (6,)), ((), (6,)), ((6,), ()), ((), ())], ids=str)
def test_products(left, right, function, indices, shapes):
    a, b = random(left, *shapes[0]), random(right, *shapes[1])
    check(function(a, b), np.einsum(indices, full(a), full(b)))


def test_cross_product():
    a, b = random(Vec, 3), random(Vec, 3)
    check(T.cross(a, b), np.cross(a.data, b.data))


def test_undefined_products_are_refused():
    with pytest.raises(TypeError, match=r"matmul takes .*\(SSR4, SR2\).*, not \(SR2, SSR4\)"):
        SR2.identity() @ SSR4.identity()


@pytest.mark.parametrize("first", [R2, SR2, WR2])
@pytest.mark.parametrize("second", [R2, SR2, WR2])
def test_second_order_tensors_of_any_kinds_combine(first, second):
    a, b = random(first, 5), random(second, 5)
    assert (type(a @ b), type(a + b), type(a - b)) == (R2, *[first if first is second else R2] * 2)
    check(a @ b, full(a) @ full(b))
    check(a + b, full(a) + full(b))
    check(a - b, full(a) - full(b))


@pytest.mark.parametrize("cls", [R2, SR2, WR2])
def test_transposes_and_products_with_a_vector(cls):
    a, v = random(cls, 3, 3).named("time", "grain").assign_attrs(units="MPa"), random(Vec)
    assert (type(a.T), a.T.dims, a.T.attrs) == (cls, a.dims, a.attrs)
    check(a.T, full(a).mT)
    check(a @ v, full(a) @ full(v))
    check(v @ a, full(v) @ full(a))


def test_the_transpose_of_a_fourth_order_tensor_swaps_its_pairs():
    stiffness = random(SSR4)
    check(stiffness.T, full(stiffness).transpose(2, 3, 0, 1))


@pytest.mark.parametrize("cls", [R2, SR2, WR2, SSR4])
def test_transpose_needs_names(cls):
    a = random(cls, 2, 4).named("time", "grain")
    with pytest.raises(TypeError, match=r"use \.T"):
        a.transpose()
    assert a.transpose("grain", "time").dims[0] == "grain"


@pytest.mark.parametrize(
    "diagonal", [(1e-14,) * 3, (1e13,) * 3, (1e30,) * 3, (1e20, 1, 1e-20), (1e-25, 1e-25, 1)]
)
def test_inverse_is_right_where_the_determinant_leaves_the_range(diagonal):
    value = SR2([[*diagonal, 0, 0, 0]], dtype=torch.float32)
    for tensor in (value, T.r2_from_sr2(value)):
        np.testing.assert_allclose(full(T.inv(tensor))[0], np.diag(1 / np.array(diagonal)), rtol=1e-6)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("cls", [SR2, R2])
def test_inverse_at_any_scale(cls, scale):
    value = random(cls, 10)
    check(T.inv(value * scale) * scale, np.linalg.inv(full(value)), 1e-11)


@pytest.mark.parametrize(
    "value", [R2.fill(*range(1, 10)), R2.zeros(), SR2.fill(1, 1, 0), SSR4.identity(), SSR4.zeros()], ids=type
)
def test_singular_tensors_give_no_finite_inverse(value):
    assert not T.inv(value).data.isfinite().all()


@pytest.mark.parametrize("cls", [Scalar, Vec, SR2, R2])
def test_the_slope_of_norm_at_zero_is_zero(cls):
    zero = cls.zeros().data
    for jacobian in (torch.func.jacrev, torch.func.jacfwd):
        check(jacobian(lambda x: T.norm(cls(x)).data)(zero), 0)


def test_eps_is_checked():
    with pytest.raises(ValueError, match="norm adds eps under a square root"):
        T.norm(Vec.zeros(), -1.0)
    with pytest.raises(TypeError, match="unit takes a number for eps"):
        T.unit(Vec.zeros(), Scalar([1, 2]))


def test_integers_are_promoted():
    check(T.dev(SR2(torch.tensor([1, 0, 0, 0, 0, 0]))), np.diag([2, -1, -1]) / 3)
    assert T.inv(R2(2 * torch.eye(3, dtype=torch.int64))).dtype == torch.float64


def test_complex_moduli_work_but_complex_measures_are_refused():
    stress = SSR4.isotropic(250 + 25j, 0.25) @ SR2.from_components(xy=0.01)
    assert stress.to_voigt()[5].item() == pytest.approx(2 + 0.2j)
    with pytest.raises(TypeError, match="von_mises takes real numbers"):
        T.von_mises(stress)


def test_components_of_a_vector():
    check(T.vec_component(Vec.fill(1, 2, 3), 2), 3)
    for index in (3, -1):
        with pytest.raises(IndexError, match="Give 0, 1 or 2"):
            T.vec_component(Vec.zeros(), index)
    with pytest.raises(TypeError, match=r"takes \(Vec, int\)"):
        T.vec_component(Vec.zeros(), "x")


def test_only_the_unit_survives_and_only_where_it_cannot_change():
    stress = SR2(SR2.fill(1, 2, 4), attrs={"units": "MPa", "long_name": "stress"})
    for function in (
        T.dev,
        T.vol,
        T.tr,
        T.norm,
        T.von_mises,
        T.tresca,
        T.pressure,
        T.principal_values,
        T.abs,
    ):
        assert function(stress).attrs == {"units": "MPa"}
    for function in (T.unit, T.triaxiality, T.principal_directions, T.sign):
        assert function(stress).attrs == {"units": "1"}
    results = [*T.invariants(stress), T.det(stress), T.inv(stress)]
    assert [result.units for result in results] == ["MPa", "MPa^2", "MPa^3", "MPa^3", "1/MPa"]


def test_axis_errors_name_the_function_and_its_operands():
    with pytest.raises(AxisError, match=r"(?s)inner: axis 'grain'.*SR2\[grain=3 \| sr2=6\]"):
        T.inner(SR2.zeros(2).named("grain"), SR2.zeros(3).named("grain"))


def test_a_bare_tensor_is_told_what_the_function_takes():
    with pytest.raises(TypeError, match="tr takes SR2 or R2"):
        T.tr(torch.zeros(6))


def test_a_subclass_is_taken_as_its_type():
    class Stress(SR2):
        pass

    check(T.tr(Stress.identity()), 3)


def test_a_complex_norm_is_real_with_eps_too():
    check(T.norm(Vec([3j, 0, 0]), eps=16), 5)


def test_numpy_numbers_compare_with_values():
    assert T.equal(Scalar(0.5), np.float32(0.5))
    assert not T.allclose(Scalar([1, 2]), np.int64(1))

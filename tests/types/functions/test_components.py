"""Components by name, Voigt forms, and elasticity."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import neml2.types as T
from neml2 import AxisError
from neml2.types import R2, SR2, SSR4, WR2, Scalar
from tests.types.functions.references import EYE, check, full, matrices, random

TENSOR = SR2.fill(1, 2, 3, 4, 5, 6)
ORDERS = {
    "voigt": "23 13 12",
    "abaqus": "12 13 23",
    "vumat": "12 23 13",
    "ansys": "12 23 13",
    "vtk": "12 23 13",
    "sfepy": "12 13 23",
    "lsdyna": "12 23 13",
    "nastran": "12 23 13",
}

IJ_KL = np.einsum("ij,kl->ijkl", EYE, EYE)
SYMMETRISER = (np.einsum("ik,jl->ijkl", EYE, EYE) + np.einsum("il,jk->ijkl", EYE, EYE)) / 2
IJKL = np.einsum("ij,jk,kl->ijkl", EYE, EYE, EYE)


def test_components_by_name():
    check(SR2.from_components(xx=1, yy=2, zz=3, yz=4, zx=5, xy=6), [[1, 6, 5], [6, 2, 4], [5, 4, 3]])
    check(R2.from_components(xy=1, zx=2), [[0, 1, 0], [0, 0, 0], [2, 0, 0]])
    check(WR2.from_components(yx=1), [[0, -1, 0], [1, 0, 0], [0, 0, 0]])
    check(T.Vec.from_components(z=2), [0, 0, 2])
    check(T.MRP.from_components(), [0, 0, 0])
    check(T.MillerIndex.from_components(h=1, l=2), [1, 0, 2])
    check(T.Quaternion.from_components(w=1), [1, 0, 0, 0])
    stiffness = full(SSR4.from_components(xxyy=1, yxzz=2, yzzy=3))
    assert [stiffness[0, 0, 1, 1], stiffness[0, 1, 2, 2], stiffness[1, 2, 1, 2]] == pytest.approx([1, 2, 3])
    assert np.count_nonzero(stiffness) == 1 + 2 + 4


def test_components_keep_a_shared_unit_and_their_gradients():
    leaf = torch.tensor(1.0, requires_grad=True)
    megapascal, pascal = Scalar(leaf, attrs={"units": "MPa"}), Scalar(1, attrs={"units": "Pa"})
    stress = SR2.from_components(xy=megapascal, xx=0)
    assert stress.attrs == {"units": "MPa"}
    assert torch.autograd.grad(T.von_mises(stress).data, leaf)[0].item() == pytest.approx(3**0.5)
    assert SR2.from_components(xy=megapascal, xx=pascal).units == "Pa"


@pytest.mark.parametrize(
    ("cls", "components", "message"),
    [
        (SR2, {"x": 1}, "takes the components xx yy zz yz xz xy, not 'x'"),
        (SR2, {"xy": 1, "yx": 1}, "given twice"),
        (WR2, {"xy": 1}, "takes the components zy xz yx"),
        (SR2, {"xx": T.Vec.zeros()}, "takes numbers or Scalars"),
        (Scalar, {}, "has no components"),
    ],
)
def test_wrong_components_are_refused(cls, components, message):
    with pytest.raises(TypeError, match=message):
        cls.from_components(**components)


def test_stress_and_strain_for_a_umat_and_for_vtk():
    check(TENSOR.to_voigt("abaqus"), [1, 2, 3, 6, 5, 4])
    check(TENSOR.to_voigt("abaqus", shear="engineering"), [1, 2, 3, 12, 10, 8])
    check(TENSOR.to_voigt("vtk"), [1, 2, 3, 6, 4, 5])


def test_the_factor_of_two_in_shear():
    stiffness, strain = SSR4.isotropic(E=250, nu=0.25), SR2.from_components(xy=0.01)
    check((stiffness @ strain).data, [0, 0, 0, 0, 0, 2 * 2**0.5])
    check(stiffness.to_voigt() @ strain.to_voigt(shear="engineering"), [0, 0, 0, 0, 0, 2])


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("shear", "factor"), [("tensor", 1), ("engineering", 2)])
def test_voigt_forms_hold_the_physical_components(order, shear, factor):
    i, j = np.array([[int(digit) - 1 for digit in pair] for pair in f"11 22 33 {ORDERS[order]}".split()]).T
    weights = np.where(i == j, 1, factor)
    second, fourth = random(SR2, 6), random(SSR4, 6)
    forms = full(second)[:, i, j] * weights, full(fourth)[:, i, j][..., i, j] * np.outer(weights, weights)
    for value, form in zip((second, fourth), forms, strict=True):
        check(value.to_voigt(order, shear), form)
        check(type(value).from_voigt(form, order=order, shear=shear), full(value))


def test_from_voigt_takes_integers_and_the_constructors_keywords():
    value = SR2.from_voigt(np.array([[1, 2, 3, 4, 5, 6]]), dims="t", coords={"t": [5]}, attrs={"units": "Pa"})
    check(value, full(TENSOR)[None])
    assert (value.dims, value.coords["t"].tolist(), value.attrs) == (("t", "sr2"), [5], {"units": "Pa"})
    assert SR2.from_voigt([1, 2, 3, 4, 5, 6], dtype=torch.float32).dtype == torch.float32


def test_masks_are_reordered_but_not_scaled():
    assert T.gt(SR2.from_components(xy=1), 0).to_voigt("abaqus").tolist() == [0, 0, 0, 1, 0, 0]


def test_voigt_mistakes_are_explained():
    with pytest.raises(ValueError, match="no order 'nye'.*voigt, abaqus, sfepy, vumat, ansys, vtk"):
        TENSOR.to_voigt("nye")
    with pytest.raises(ValueError, match="no shear 'mandel'"):
        SR2.from_voigt(np.zeros(6), shear="mandel")
    with pytest.raises(AxisError, match=r"shape \(6, 4\), which does not end in \(6,\)"):
        SR2.from_voigt(np.zeros((6, 4)))
    with pytest.raises(TypeError, match="Leave out dtype"):
        SR2.from_voigt(np.zeros(6), dtype=torch.int64)


@pytest.mark.parametrize(
    ("factory", "expected"),
    [
        (SSR4.identity, IJ_KL),
        (SSR4.identity_sym, SYMMETRISER),
        (SSR4.identity_vol, IJ_KL / 3),
        (SSR4.identity_dev, SYMMETRISER - IJ_KL / 3),
        (SSR4.identity_C1, IJKL),
        (SSR4.identity_C2, IJ_KL - IJKL),
        (SSR4.identity_C3, SYMMETRISER - IJKL),
    ],
)
def test_fourth_order_identities(factory, expected):
    check(factory(), expected)
    assert factory().dtype == torch.float64
    assert factory(dtype=torch.float32, device="meta").dtype == torch.float32


def test_isotropic_stiffness_and_compliance():
    young, poisson = 200.0, 0.3
    stiffness = SSR4.isotropic(E=young, nu=poisson)
    check(T.inv(stiffness) * young, (1 + poisson) * SYMMETRISER - poisson * IJ_KL)
    check(T.inv(stiffness).to_voigt(shear="engineering")[5, 5], 2 * (1 + poisson) / young)
    check(T.rotate(stiffness, matrices(Rotation.random(rng=0))), full(stiffness), 1e-12)
    assert SSR4.isotropic(young, poisson, dtype=torch.float32).dtype == torch.float32


@pytest.mark.parametrize("poisson", [200e3, 0.5, -1, Scalar([0.3, 30])], ids=["swapped", "½", "-1", "field"])
def test_an_impossible_poissons_ratio_is_refused(poisson):
    with pytest.raises(ValueError, match="Poisson's ratio above -1 and below 0.5"):
        SSR4.isotropic(0.3, poisson)


def test_cubic_stiffness():
    stiffness = SSR4.cubic(168, 121, 75)
    check(stiffness, 121 * IJ_KL + 2 * 75 * SYMMETRISER + (168 - 121 - 2 * 75) * IJKL)
    check(T.inv(stiffness) @ stiffness, SYMMETRISER)


def test_a_hexagonal_stiffness_is_isotropic_about_z():
    stiffness = SSR4.hexagonal(162, 92, 69, 181, 47)
    assert [stiffness.component(name).item() for name in ("xxxx", "xxyy", "yyzz", "zzzz", "xzxz")] == (
        pytest.approx([162, 92, 69, 181, 47])
    )
    check(T.rotate(stiffness, matrices(Rotation.from_rotvec([0, 0, 0.4]))), full(stiffness), 1e-12)


def test_each_orthotropic_constant_has_its_voigt_place():
    places = (11, 12, 13, 22, 23, 33, 44, 55, 66)
    expected = np.zeros((6, 6))
    for place in places:
        expected[place // 10 - 1, place % 10 - 1] = expected[place % 10 - 1, place // 10 - 1] = place
    check(SSR4.orthotropic(*places).to_voigt(), expected)
    check(SSR4.orthotropic(**{f"C{place}": place for place in places}).to_voigt(), expected)

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import neml2
import neml2.types as T
from neml2 import AxisError
from neml2.types import R2, SR2
from tests.types.functions.catalogue import SYMMETRIC_ONLY
from tests.types.functions.references import BASIS, EYE, check, full, random, symmetric

pytestmark = pytest.mark.usefixtures("every_path")

SPECTRA = [
    (0, 0, 0),
    (1, 1, 1),
    (1, 0, 0),
    (0, 0, -1),
    (1, 0, -1),
    (3, 1, 1),
    (2, 2, -5),
    *[(1 + gap, 1, -2) for gap in (1e-3, 1e-6, 1e-8, 1e-11, 1e-14)],
    *[(1 + 3 * gap, 1 + gap, 1) for gap in (1e-3, 1e-8, 1e-14)],
]


def with_spectra(spectra):
    """Tensors with these eigenvalues, along the axes in every order and in random frames."""
    frames = np.concatenate(
        [Rotation.create_group("O").as_matrix().round(), Rotation.random(16, rng=0).as_matrix()]
    )
    return symmetric(np.einsum("fik,sk,fjk->sfij", frames, np.array(spectra, dtype=float), frames))


def test_measures_follow_from_the_eigenvalues():
    value = random(SR2, 50)
    low, middle, high = np.linalg.eigvalsh(full(value)).T
    mises = np.sqrt(((high - middle) ** 2 + (middle - low) ** 2 + (high - low) ** 2) / 2)
    check(T.von_mises(value), mises)
    check(T.tresca(value), high - low)
    check(T.pressure(value), -(low + middle + high) / 3)
    check(T.triaxiality(value), (low + middle + high) / 3 / mises)
    expected = low + middle + high, low * middle + middle * high + high * low, low * middle * high
    for invariant, number in zip(T.invariants(value), expected, strict=True):
        check(invariant, number)


def test_equivalent_strain_is_that_of_the_deviator():
    value = random(SR2, 20)
    deviator = full(value) - np.trace(full(value), axis1=1, axis2=2)[:, None, None] * EYE / 3
    check(T.equivalent_strain(value), np.sqrt(2 / 3 * (deviator**2).sum((1, 2))))


def test_a_large_pressure_costs_no_digits():
    assert T.von_mises(SR2.fill(0.1)).data == 0
    value = SR2.fill(2.0**50 + 1, 2.0**50, 2.0**50)
    check(T.von_mises(value), 1)
    check(T.tresca(value), 1)


def test_triaxiality_where_it_is_undefined():
    check(T.triaxiality(SR2.identity() * T.Scalar([1, -1, 0])), [np.inf, -np.inf, np.nan])


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
def test_principal_values_and_directions_keep_every_digit(dtype, scale):
    tolerance = 16 * torch.finfo(dtype).eps
    for states in (with_spectra(SPECTRA), random(SR2, 300)):
        value = (states * scale).to(dtype)
        matrix = full(value)
        size = np.linalg.norm(matrix, axis=(-2, -1))[..., None]
        values, rows = full(T.principal_values(value)), full(T.principal_directions(value))
        assert (abs(values - np.linalg.eigvalsh(matrix)[..., ::-1]) <= tolerance * size).all()
        assert (np.diff(values) <= 0).all()
        assert (abs(rows @ matrix - values[..., None] * rows) <= tolerance * size[..., None]).all()
        assert abs(rows @ rows.mT - EYE).max() < tolerance
        assert abs(np.linalg.det(rows) - 1).max() < tolerance


def test_the_signs_of_the_directions_are_fixed():
    rows = full(T.principal_directions(random(SR2, 100)))[:, :2]
    assert (rows.max(-1) >= -rows.min(-1)).all()
    check(T.principal_directions(SR2.identity()), EYE)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
@pytest.mark.parametrize("jacobian", [torch.func.jacrev, torch.func.jacfwd])
def test_gradients_of_principal_values_are_bounded_and_sum_to_the_identity(jacobian, dtype, scale):
    barely_sheared = SR2.from_components(xx=1, yz=T.Scalar([1e-10, 1e-15, 1e-21, 1e-30]))
    data = (torch.cat([with_spectra(SPECTRA).data.reshape(-1, 6), barely_sheared.data]) * scale).to(dtype)
    gradients = torch.vmap(jacobian(lambda x: T.principal_values(SR2(x)).data))(data)
    assert gradients.norm(dim=-1).max() < 1.001
    check(SR2(gradients.sum(1)), np.broadcast_to(EYE, (len(data), 3, 3)), 1e-5)


def test_the_gradient_of_a_value_apart_from_a_repeated_pair_is_exact():
    value = with_spectra([(1, 0, 0)])
    gradients = torch.vmap(torch.func.grad(lambda x: T.principal_values(SR2(x)).data[0]))(value.data[0])
    check(SR2(gradients), full(value)[0])


UNIAXIAL = pytest.mark.parametrize("sign", [1, -1], ids=["tension", "compression"])
MODES = [torch.func.jacrev, torch.func.jacfwd]


def along_many_axes(sign):
    """Uniaxial states of size 1, and the projectors n ⊗ n on their axes."""
    projectors = with_spectra([(1, 0, 0)]).data[0]
    return sign * projectors, full(SR2(projectors))


@UNIAXIAL
@pytest.mark.parametrize("jacobian", MODES)
def test_repeated_values_share_their_gradient_equally(jacobian, sign):
    data, axis = along_many_axes(sign)
    across = (EYE - axis) / 2
    gradients = torch.vmap(jacobian(lambda x: T.principal_values(SR2(x)).data))(data)
    check(SR2(gradients), np.stack([axis, across, across][::sign], 1))
    check(SR2(torch.vmap(jacobian(lambda x: T.tresca(SR2(x)).data))(data)), sign * (axis - across))


@UNIAXIAL
@pytest.mark.parametrize("outer", MODES)
@pytest.mark.parametrize("inner", MODES)
def test_second_derivatives_beside_a_repeated_pair_are_exact(outer, inner, sign):
    def apart_and_total(x):
        values = T.principal_values(SR2(x)).data
        return torch.stack([values[0 if sign > 0 else 2], values.sum()])

    data, axis = along_many_axes(sign)
    hessians = torch.vmap(outer(inner(apart_and_total)))(data)
    # Second-order perturbation theory, with a gap of 1.
    check(hessians[:, 0], 2 * sign * np.einsum("aij,pjk,bkl,pli->pab", BASIS, EYE - axis, BASIS, axis), 1e-12)
    check(hessians[:, 1], 0)


@UNIAXIAL
@pytest.mark.parametrize("jacobian", MODES)
def test_the_direction_apart_from_a_repeated_pair_has_its_exact_gradient(jacobian, sign):
    def direction(x):
        return T.principal_directions(SR2(x)).data[..., 0 if sign > 0 else 2, :]

    data, axis = along_many_axes(sign)
    expected = sign * np.einsum("pij,ajk,pk->pia", EYE - axis, BASIS, direction(data))
    check(torch.vmap(jacobian(direction))(data), expected, 1e-12)


@pytest.mark.parametrize("function", [T.norm, T.von_mises, T.tresca, T.principal_values])
def test_differentiating_backwards_twice_is_finite_at_zero_and_in_uniaxial_stress(function):
    data = SR2.from_components(xx=T.Scalar([0, 2])).data
    hessian = torch.autograd.functional.hessian(lambda x: function(SR2(x)).data.sum(), data)
    assert hessian.abs().max() < 2


@pytest.mark.parametrize("function", [T.von_mises, T.equivalent_strain, T.tresca, T.principal_directions])
@pytest.mark.parametrize("jacobian", [torch.func.jacrev, torch.func.jacfwd])
def test_gradients_are_finite_in_the_usual_states(function, jacobian):
    data = with_spectra(SPECTRA[:7]).data.reshape(-1, 6)
    assert torch.vmap(jacobian(lambda x: function(SR2(x)).data))(data).isfinite().all()


def test_the_principal_axis_is_the_last_sub_axis():
    value = SR2(torch.zeros(4, 2, 6), 1, dims=("time", "cell"))
    for result in (T.principal_values(value), T.principal_directions(value)):
        assert result.dims[:3] == ("time", "cell", "principal")
        assert result.sub_batch_shape == (2, 3)
        assert result.coords["principal"].tolist() == [1, 2, 3]
    with pytest.raises(AxisError, match="needs the name 'principal'"):
        T.principal_values(value.named("principal", "cell"))


def test_values_and_directions_rebuild_the_tensor():
    value = random(SR2, 5).named("point")
    directions = T.principal_directions(value)
    check(T.sum((T.principal_values(value) * T.outer(directions, directions)).sub_batch), full(value))


def test_check_values_of_a_single_crystal(shared_data):
    stress = SR2(
        np.loadtxt(shared_data / "neml2/cp_basic.csv", delimiter=",", skiprows=1)[-1, 10:], packing="mandel"
    )
    check(T.von_mises(stress), 223.0399300, 1e-9)
    check(T.principal_values(stress).data[0], 148.6248798, 1e-9)
    check(stress.to_voigt()[5], -9.759790080, 1e-9)


def test_check_values_of_a_polycrystal(shared_data):
    with np.load(shared_data / "neml2/polycrystal.npz") as run:
        stress, orientation, resolved = (
            SR2(run["stress"], packing="mandel"),
            T.MRP(run["orientation"]),
            run["resolved_shear"],
        )
        direction, normal = T.Vec(run["slip_direction"], 1), T.Vec(run["slip_normal"], 1)
    check(T.von_mises(stress).data[-1, 3], 238.3673712, 1e-9)
    check(T.principal_values(stress).data[-1, 3, 0], 152.5173515, 1e-9)
    check(T.inner(stress, T.rotate(T.sym(T.outer(direction, normal)), orientation)), resolved, 1e-11)


def test_lode_parameter():
    stress = random(SR2, 20)
    low, middle, high = np.linalg.eigvalsh(full(stress)).T
    check(T.lode_parameter(stress), (2 * middle - high - low) / (high - low))
    special = SR2(
        [[5, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 5], [0, -5, 0, 0, 0, 0], [5, 5, 5, 0, 0, 0]], packing="mandel"
    )
    check(T.lode_parameter(special), [-1, 0, 1, np.nan])


def test_the_slope_of_the_lode_parameter_in_tension_is_the_central_difference():
    slope = torch.func.grad(lambda x: T.lode_parameter(SR2(x)).data)(SR2.fill(5, 0, 0).data)
    check(slope, 0)


@pytest.mark.parametrize("name", sorted(SYMMETRIC_ONLY))
def test_a_full_tensor_must_be_symmetric_to_rounding(name):
    def measure(stress):
        result = getattr(T, name)(stress, *[R2.identity()] * name.endswith("piola"))
        return result[-1] if isinstance(result, tuple) else result

    stress = random(SR2, 9)
    written = R2(full(stress) + 1e-7 * full(random(R2, 9)))
    check(measure(written), full(measure(stress)), 1e-5)
    written.data[4, 0, 1] += 1e-3
    with pytest.raises(ValueError, match=rf"{name} takes a symmetric .* cauchy_stress\(P, F\).* sym\(x\)"):
        measure(written)


def test_traced_code_gives_nan_for_a_tensor_that_is_not_symmetric():
    program = neml2.export(T.von_mises, R2.zeros(2)).module()
    check(program(R2(np.array([np.diag([3.0, 0, 0]), np.eye(3, k=1)]))), [3, np.nan])


def test_a_pressure_has_no_lode_parameter_in_any_frame():
    assert T.lode_parameter(T.rotate(SR2.fill(100), T.MRP.rand(50))).isnull().all()

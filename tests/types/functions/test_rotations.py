import math

import numpy as np
import pytest
import scipy.linalg
import scipy.stats
import torch
from scipy.spatial.transform import Rotation

import neml2.types as T
from neml2 import AxisError
from neml2.types import MRP, R2, SR2, SSR4, WR2, Quaternion, Scalar, Vec
from tests.types.functions.references import EYE, check, full, matrices, random

pytestmark = pytest.mark.usefixtures("every_path")

ANGLES = [0, 1e-200, 1e-12, 1e-5, 0.12, 0.13, 1, math.pi - 1e-9, math.pi, 4, math.tau - 1e-6, math.tau]
AXES = np.concatenate([EYE, -EYE[:1], [[0.6, 0.8, 0], [2 / 7, -3 / 7, 6 / 7]]])
TURNS = np.concatenate([angle * AXES for angle in ANGLES])

# Identity, tiny angles, half turns and full turns, and then random rotations.
ROTATIONS = Rotation.concatenate([Rotation.from_rotvec(TURNS), Rotation.random(30, rng=0)])
PARAMETERS = np.concatenate(
    [*[math.tan(angle / 4) * AXES for angle in ANGLES], ROTATIONS[len(TURNS) :].as_mrp()]
)
SHUFFLE = np.random.default_rng(0).permutation(len(ROTATIONS))

both_dtypes = pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-13), (torch.float32, 3e-6)])


def check_rotation(value, expected, tolerance=1e-13):
    assert (Rotation.from_mrp(full(value)) * expected.inv()).magnitude().max() < tolerance


@both_dtypes
def test_matrices_and_quaternions(dtype, tolerance):
    r = MRP(PARAMETERS, dtype=dtype)
    check(T.euler_rodrigues(r), ROTATIONS.as_matrix(), tolerance)
    check(T.quaternion_rotation_matrix(T.to_quaternion(r) * -3), ROTATIONS.as_matrix(), tolerance)
    check_rotation(T.inverse(r), ROTATIONS.inv(), tolerance)
    for result in (
        MRP.from_matrix(matrices(ROTATIONS).to(dtype)),
        MRP.from_quaternion(T.to_quaternion(r) * -3),
    ):
        check_rotation(result, ROTATIONS, tolerance)
        assert T.norm(result).data.max() <= 1 + tolerance


def test_the_sign_of_a_quaternion_follows_the_parameters():
    r = random(MRP, 20)
    angle = 4 * np.arctan(np.linalg.norm(r.data, axis=1, keepdims=True))
    check(T.to_quaternion(r), np.hstack([np.cos(angle / 2), np.sin(angle / 2) * full(T.unit(r))]))


def test_tiny_angles_keep_their_relative_accuracy():
    tiny = Rotation.from_rotvec(1e-12 * AXES)
    for result in (MRP.from_matrix(matrices(tiny)), T.exp_map(WR2(1e-12 * AXES))):
        check(result * 4e12, AXES, 1e-11)
    check(T.dist(MRP.identity(), MRP(tiny.as_mrp())) * 1e12, 1)


@pytest.mark.parametrize("matrix", [-EYE, 2 * EYE, 0 * EYE, np.diag([1.0, 1, -1])])
def test_from_matrix_refuses_what_is_no_rotation(matrix):
    with pytest.raises(ValueError, match="reflection or is not orthogonal"):
        MRP.from_matrix(R2(np.stack([EYE, matrix])))
    assert torch.vmap(MRP.from_matrix)(R2(np.stack([EYE, matrix]))).data.isnan().all(1).tolist() == [
        False,
        True,
    ]


def test_from_matrix_takes_a_printed_matrix():
    check_rotation(MRP.from_matrix(R2(ROTATIONS.as_matrix().round(2))), ROTATIONS, 0.03)


def test_shadow():
    r = random(MRP, 20)
    check(T.shadow(r), -full(r) / (full(r) ** 2).sum(1, keepdims=True))
    check(T.shadow(MRP.fill(1e-200, 0, 0)) * 1e-200, [-1, 0, 0])
    assert T.shadow(MRP.identity()).data.isnan().all()


@both_dtypes
@pytest.mark.parametrize("order", [SHUFFLE, slice(None)], ids=["with another", "with itself"])
def test_compose(order, dtype, tolerance):
    r = MRP(PARAMETERS, dtype=dtype)
    check_rotation(T.compose(r, MRP(r.data[order])), ROTATIONS * ROTATIONS[order], tolerance)


@both_dtypes
@pytest.mark.parametrize("copies", [1, 200], ids=["small", "in blocks"])
def test_compose_is_accurate_all_the_way_to_a_full_turn(dtype, tolerance, copies):
    rest = math.tau - 2 - np.tile([1, 1e-1, 1e-2, 3e-3, 1e-4, 1e-8, 0, -1e-8, -1e-2], copies)
    result = T.compose(*[MRP.from_axis_angle(Vec(AXES[-1]), Scalar(angle)).to(dtype) for angle in (2, rest)])
    check_rotation(result, Rotation.from_rotvec((2 + rest)[:, None] * AXES[-1]), tolerance)
    check(T.norm(result).data[0].double(), math.tan((math.tau - 1) / 4), tolerance)
    assert T.norm(result).data.max() <= 1000


@both_dtypes
def test_exp_map_is_the_matrix_exponential(dtype, tolerance):
    w = WR2(np.concatenate([TURNS, 9 * AXES]), dtype=dtype)
    check(T.euler_rodrigues(T.exp_map(w)), scipy.linalg.expm(full(w)), tolerance)


def test_axis_and_angle():
    angles = np.array([0, 1e-9, 1, 3, 4, -4, 7, 20])
    axis = AXES[-1]
    check(MRP.from_axis_angle(Vec(5 * axis), Scalar(angles)), np.tan(angles / 4)[:, None] * axis)
    expected = Rotation.from_rotvec(angles[:, None] * axis).as_mrp()
    check(MRP.from_axis_angle_standard(Vec(1e-200 * axis), Scalar(angles)), expected)
    assert MRP.from_axis_angle(Vec.zeros(), 1).data.isnan().all()


@both_dtypes
@pytest.mark.parametrize("angle", [0, 1e-9, 1, math.pi - 1e-4, math.pi - 1e-10, math.pi])
def test_rotation_from_to(angle, dtype, tolerance):
    start, across = ROTATIONS.apply(EYE[0]), ROTATIONS.apply(EYE[1])
    end = math.cos(angle) * start + math.sin(angle) * across
    result = Rotation.from_mrp(
        full(MRP.rotation_from_to(Vec(0.3 * start, dtype=dtype), Vec(7 * end, dtype=dtype)))
    )
    np.testing.assert_allclose(result.apply(start), end, atol=tolerance)
    np.testing.assert_allclose(result.magnitude(), angle, atol=tolerance)


@both_dtypes
def test_distances(dtype, tolerance):
    a, b = MRP(PARAMETERS, dtype=dtype), MRP(PARAMETERS[SHUFFLE], dtype=dtype)
    angle = (ROTATIONS.inv() * ROTATIONS[SHUFFLE]).magnitude()
    p, q = T.to_quaternion(a), T.to_quaternion(b)
    check(T.dist(a, b), angle, tolerance)
    check(T.misorientation(a, q), angle, tolerance)
    check(T.quaternion_dist(2 * p, -q), angle, tolerance)
    check(T.gdist(a, b), np.where(full(T.inner(p, q)) < 0, math.tau - angle, angle), tolerance)
    check(T.dist(a, a), 0, 0)


def test_a_zero_quaternion_is_no_rotation():
    zero = Quaternion.zeros()
    for result in (
        T.quaternion_dist(zero, zero),
        T.quaternion_rotation_matrix(zero),
        MRP.from_quaternion(zero),
    ):
        assert result.data.isnan().all()


@pytest.mark.parametrize(("symmetry", "group"), [("cubic", "O"), ("hexagonal", "D6")])
def test_misorientation_is_the_least_over_the_point_group(symmetry, group):
    a, b = Rotation.random(400, rng=1), Rotation.random(400, rng=2)
    operators = list(Rotation.create_group(group))
    expected = np.min([(a.inv() * b * operator).magnitude() for operator in operators], axis=0)
    check(T.misorientation(MRP(a.as_mrp()), MRP(b.as_mrp()), symmetry), expected)
    equivalents = MRP((a[0] * Rotation.concatenate(operators)).as_mrp())
    check(T.misorientation(MRP(a[0].as_mrp()), equivalents, symmetry), 0)


def test_an_unknown_symmetry_is_refused():
    with pytest.raises(ValueError, match="no symmetry 'fcc'. Give 'cubic', 'hexagonal' or a Laue class"):
        T.misorientation(MRP.identity(), MRP.identity(), "fcc")


def test_the_volume_element_integrates_to_pi_over_the_unit_ball():
    radius = np.linspace(0, 1, 401)
    density = full(T.dV(MRP(radius[:, None] * AXES[-1])))
    assert np.trapezoid(4 * math.pi * radius**2 * density, radius) == pytest.approx(math.pi, 1e-5)


def test_random_rotations_are_uniform():
    rotations = Rotation.from_mrp(full(MRP.rand(3000)))
    assert (
        scipy.stats.kstest(rotations.magnitude(), lambda angle: (angle - np.sin(angle)) / math.pi).pvalue
        > 0.01
    )
    assert abs(rotations.as_matrix().mean(0)).max() < 0.05
    assert MRP.rand(2, 5, dtype=torch.float32).dtype == torch.float32


def test_euler_angles_are_bunge_angles():
    angles = np.random.default_rng(0).uniform(0, [360, 180, 360], (50, 3))
    expected = Rotation.from_euler("ZXZ", angles, degrees=True)
    result = MRP.from_euler(angles, degrees=True, dims="grain")
    assert result.dims == ("grain", "mrp")
    check(result, expected.as_mrp())
    check(MRP.from_euler(np.radians(angles)), expected.as_mrp())
    check(result.to_euler(degrees=True), angles, 1e-11)
    check(T.shadow(result).to_euler(), np.radians(angles), 1e-12)


@both_dtypes
def test_euler_angles_of_special_rotations(dtype, tolerance):
    angles = MRP(PARAMETERS, dtype=dtype).to_euler().double()
    check_rotation(MRP.from_euler(angles), ROTATIONS, 2 * tolerance)
    assert angles.min() >= 0
    assert angles.max() < math.tau


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ((30, 0, 40), (70, 0, 0)),
        ((30, 180, 40), (350, 180, 0)),
        ((0, 35, 0), (0, 35, 0)),
        ((0, 9, 270), (0, 9, 270)),
    ],
)
def test_euler_angles_at_the_ends_of_their_ranges(given, expected):
    check(MRP.from_euler(torch.tensor(given), degrees=True).to_euler(degrees=True), expected, 1e-12)


def test_euler_angles_come_in_threes():
    with pytest.raises(AxisError, match=r"from_euler: the data has shape \(3, 2\)"):
        MRP.from_euler(np.zeros((3, 2)))
    with pytest.raises(TypeError, match="from_euler takes a torch"):
        MRP.from_euler(Vec.zeros())


@pytest.mark.parametrize(
    ("cls", "indices"),
    [
        (Vec, "nia,na->ni"),
        (R2, "nia,njb,nab->nij"),
        (SR2, "nia,njb,nab->nij"),
        (WR2, "nia,njb,nab->nij"),
        (SSR4, "nia,njb,nkc,nld,nabcd->nijkl"),
    ],
)
def test_rotate_turns_every_index(cls, indices):
    value, r = random(cls, len(ROTATIONS)), MRP(PARAMETERS)

    def turned(matrix):
        return np.einsum(indices, *[matrix] * indices.count(","), full(value), optimize=True)

    for rotation in (matrices(ROTATIONS), r, 2 * T.to_quaternion(r)):
        check(T.rotate(value, rotation), turned(ROTATIONS.as_matrix()))
    matrix, change = random(R2, len(ROTATIONS)), random(R2, len(ROTATIONS))
    check(T.rotate(value, matrix), turned(full(matrix)), 1e-12)
    check(
        T.jvp_rotate(value, matrix, change), turned(full(matrix) + 1e-30j * full(change)).imag * 1e30, 1e-12
    )


def test_derivatives_of_the_exponential_match_autograd():
    w = WR2(np.concatenate([TURNS[: -2 * len(AXES)], 9 * AXES]))
    change = random(WR2, len(w.data))
    jacobian = torch.vmap(torch.func.jacrev(lambda x: T.exp_map(WR2(x)).data))(w.data)
    check(T.dexp_map(w), jacobian.numpy())
    check(T.jvp_exp_map(w, change), torch.func.jvp(T.exp_map, (w,), (change,))[1].data.numpy())


def test_derivatives_of_compose_and_the_matrix_match_autograd():
    a, b = (MRP(torch.cat([random(MRP, 20).data, torch.tensor([[0, 0, 0], [0, 0, 1]])])) for _ in range(2))
    da, db = random(MRP, 22), random(MRP, 22)
    by_b, by_a = torch.vmap(torch.func.jacrev(lambda x, y: T.compose(MRP(x), MRP(y)).data, (0, 1)))(
        b.data, a.data
    )
    check(T.drotate(a, b), by_b.numpy(), 1e-11)
    check(T.drotate_self(a, b), by_a.numpy(), 1e-11)
    for given in ({"dr1": da, "dr2": db}, {"dr1": da}, {"dr2": db}):
        expected = torch.func.jvp(T.compose, (a, b), (given.get("dr1", 0 * a), given.get("dr2", 0 * b)))[1]
        check(T.jvp_compose(a, b, **given), full(expected), 1e-11)
    check(T.jvp_euler_rodrigues(a, da), full(torch.func.jvp(T.euler_rodrigues, (a,), (da,))[1]))
    with pytest.raises(ValueError, match="Give dr1, dr2 or both"):
        T.jvp_compose(a, b)


@pytest.mark.parametrize("jacobian", [torch.func.jacrev, torch.func.jacfwd])
def test_gradients_are_finite_at_special_rotations(jacobian):
    def everything(x):
        r, vector = MRP(x), T.rotate(Vec.fill(1, 0, 0), MRP(x))
        results = (
            T.dist(r, MRP.identity()),
            T.gdist(r, r),
            T.misorientation(r, MRP.identity(), "cubic"),
            T.compose(r, r),
            T.dexp_map(WR2(x)),
            MRP.from_matrix(T.euler_rodrigues(r)),
            MRP.rotation_from_to(Vec.fill(1, 0, 0), vector),
        )
        return torch.cat([r.to_euler(), *[result.data.flatten() for result in results]])

    assert torch.vmap(jacobian(everything))(torch.tensor(PARAMETERS)).isfinite().all()


def test_text_does_not_pass_for_degrees():
    with pytest.raises(TypeError, match="degrees=True or degrees=False, not 'grain'"):
        MRP.from_euler([[1, 0, 0]], "grain")
    with pytest.raises(TypeError, match="degrees=True or degrees=False, not 'radians'"):
        MRP.identity().to_euler("radians")


def test_complex_euler_angles_are_refused():
    with pytest.raises(TypeError, match="from_euler takes real numbers"):
        MRP.from_euler([1j, 0, 0])


def test_the_distance_of_a_rotation_from_itself_can_be_differentiated_backwards_twice():
    start = MRP.fill(0.1, 0.2, 0.3)
    check(torch.autograd.functional.hessian(lambda r: T.dist(MRP(r), start).data, start.data.clone()), 0)


def test_quaternions_of_any_length_compose_and_invert():
    a, b = random(Quaternion, 20), random(Quaternion, 20)
    first, second = (Rotation.from_quat(q.data.numpy(), scalar_first=True) for q in (a, b))
    check(T.compose(a, b), (first * second).as_quat(scalar_first=True))
    check(T.quaternion_rotation_matrix(T.inverse(a)), first.inv().as_matrix())
    check(T.norm(T.inverse(a)), 1)


def test_euler_angles_go_in_and_out_by_name():
    phi1 = Scalar([10, 200], dims="grain", coords={"grain": [4, 7]})
    r = MRP.from_euler(phi1, Scalar([30, 100, 170], dims="time"), 50, degrees=True)
    expected = [[[first, tilt, 50] for tilt in (30, 100, 170)] for first in (10, 200)]
    check(r, Rotation.from_euler("ZXZ", np.reshape(expected, (6, 3)), True).as_mrp().reshape(2, 3, 3))
    angles = r.euler_angles(degrees=True)
    check(angles, expected)
    assert (angles.dims, angles.roles[-1]) == (("grain", "time", "angle"), "sub")
    assert {name: labels.tolist() for name, labels in angles.coords.items()} == {
        "grain": [4, 7],
        "angle": ["phi1", "Phi", "phi2"],
    }
    check(MRP.from_euler(angles.isel(angle=[2, 0, 1]), True), full(r))
    check(MRP.from_euler(phi2=0.3, phi1=0.1, Phi=0.2), full(MRP.from_euler(angles=[0.1, 0.2, 0.3])))


def test_euler_angles_that_say_they_are_degrees_are_not_taken_for_radians():
    check(MRP.from_euler(0, Scalar(45, attrs={"units": "deg"}), 0), full(MRP.from_euler(0, np.pi / 4, 0)))
    with pytest.raises(TypeError, match="three Scalars"):
        MRP.from_euler(Scalar([1, 2, 3]))


def test_angles_in_one_unit_are_not_taken_for_the_other():
    turned = MRP.from_euler(30, 40, 50, degrees=True)
    check(MRP.from_euler(turned.euler_angles(degrees=True)), full(turned))
    check(
        MRP.from_euler(Scalar(0.5, attrs={"units": "rad"}), 0, 0, degrees=True),
        full(MRP.from_euler(0.5, 0, 0)),
    )

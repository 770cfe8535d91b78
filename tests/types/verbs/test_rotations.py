import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation, Slerp
from torch.autograd import gradcheck, gradgradcheck

import neml2
from neml2.types import MRP, Quaternion, Scalar

TIME = np.array([0.0, 0.2, 0.7, 1.0, 1.5, 3.0])


def scattered(seed):
    return Rotation.random(6, rng=seed)


def about_a_half_turn(seed):
    """Rotations whose MRPs jump from one side of the unit sphere to the other."""
    rng = np.random.default_rng(seed)
    angles = np.pi + np.linspace(-0.3, 0.3, 6)
    return Rotation.from_rotvec(angles[:, None] * [0.6, 0, 0.8] + 0.02 * rng.normal(size=(6, 3)))


def as_value(cls, rotations):
    """Every other entry is in its second form: an MRP's shadow, or a quaternion's negative multiple."""
    data = rotations.as_mrp() if cls is MRP else rotations.as_quat(scalar_first=True)
    data[::2] *= -1 / (data[::2] ** 2).sum(-1, keepdims=True) if cls is MRP else -2
    return cls(data, dims="time", coords={"time": TIME})


def assert_rotations(value, expected):
    data = value.data.numpy()
    found = Rotation.from_mrp(data) if type(value) is MRP else Rotation.from_quat(data, scalar_first=True)
    np.testing.assert_allclose(found.as_matrix(), expected.as_matrix(), atol=1e-12)


@pytest.mark.parametrize("cls", [MRP, Quaternion])
@pytest.mark.parametrize("make", [scattered, about_a_half_turn])
@pytest.mark.parametrize("seed", range(3))
def test_mean_and_interp_match_scipy(cls, make, seed):
    rotations = make(seed)
    value, weights = as_value(cls, rotations), np.random.default_rng(seed).random(6)
    assert_rotations(value.mean("time"), rotations.mean())
    assert_rotations(value.mean(weights=Scalar(weights, dims="time")), rotations.mean(weights))
    assert_rotations(
        value.retag(time="sub").expand_dims(grain=2).mean("time").isel(grain=1), rotations.mean()
    )
    groups = value.groupby(half=("time", [0, 1, 0, 1, 1, 1])).mean()
    assert_rotations(groups.sel(half=1), rotations[[1, 3, 4, 5]].mean())
    points = np.linspace(0, 3, 31)
    assert_rotations(value.interp(time=points), Slerp(TIME, rotations)(points))


def test_the_mean_across_the_shadow_boundary_is_not_the_mean_of_the_parameters():
    pair = Rotation.from_rotvec([[0, 0, np.pi - 0.1], [0, 0, np.pi + 0.1]])
    mean = MRP(pair.as_mrp(), dims="grain").mean("grain")
    np.testing.assert_allclose(mean.data.abs(), [0, 0, 1], atol=1e-12)


def test_a_rotation_with_a_nan_is_missing_as_a_whole():
    rotations = scattered(0)
    data = rotations.as_mrp()
    data[2, 1] = np.nan
    value = MRP(data, dims="time", coords={"time": TIME})
    assert value.mean().data.isnan().all()
    assert value.isel(time=[]).mean().data.isnan().all()
    assert_rotations(value.mean(skipna=True), rotations[[0, 1, 3, 4, 5]].mean())
    assert value.interp(time=0.5).data.isnan().all()
    assert_rotations(value.interp(time=[0.2, 1.0]), rotations[[1, 3]])
    assert value.fillna(MRP.identity()).isel(time=2).data.tolist() == [0, 0, 0]


def test_a_tie_between_means_gives_one_of_them():
    mean = Quaternion([[1, 0, 0, 0], [0, 0, 0, 1]], dims="grain").mean().data
    torch.testing.assert_close(mean[[0, 3]].norm(), torch.tensor(1.0, dtype=torch.float64))


@pytest.mark.parametrize("spread", [0.0, 0.3])
@pytest.mark.parametrize("cls", [MRP, Quaternion])
def test_gradients_hold_even_where_the_rotations_are_equal(cls, spread):
    def function(data, weights):
        value = cls(data, dims="time", coords={"time": [0, 1, 3]})
        mean = value.mean(weights=Scalar(weights, dims="time"))
        return mean.data, value.interp(time=Scalar(weights, dims="probe")).data

    data = 0.3 + spread * torch.randn(3, *cls.BASE_SHAPE, dtype=torch.float64)
    inputs = [data.requires_grad_(), torch.tensor([0.4, 1.2, 2.5], dtype=torch.float64, requires_grad=True)]
    assert gradcheck(function, inputs)
    assert gradgradcheck(lambda *args: function(*args)[0], inputs, fast_mode=True)


def test_tangents_of_rotations_stay_componentwise():
    data = torch.randn(2, 6, 3, dtype=torch.float64)
    tangent = MRP(data, k_ndim=1, dims=(None, "time"), coords={"time": TIME})
    torch.testing.assert_close(tangent.mean().data, data.mean(1))
    torch.testing.assert_close(tangent.sum().data, data.sum(1))
    torch.testing.assert_close(tangent.interp(time=0.1).data, data[:, :2].mean(1))


@pytest.mark.parametrize("cls", [MRP, Quaternion])
def test_verbs_with_no_meaning_for_rotations_refuse_them(cls):
    value = as_value(cls, scattered(0))
    verbs = "sum std var min max median cumsum diff differentiate integrate cumulative_integrate"
    calls = [lambda verb=verb: getattr(value, verb)("time") for verb in verbs.split()]
    calls += [lambda: value.quantile(0.5), value.groupby("time").sum, lambda: neml2.dot(value["time"], value)]
    for call in calls:
        with pytest.raises(TypeError, match=f"no meaning for the rotations in a {cls.__name__}"):
            call()

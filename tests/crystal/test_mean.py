import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import neml2
from neml2._kernels import averages
from neml2.types import MRP, Quaternion, Scalar, misorientation, to_quaternion
from tests.crystal.groups import GROUPS, disguised
from tests.types.functions.references import check


def grains(sizes, symmetry="cubic"):
    """Points that scatter about their grain's orientation, as they are and in disguise, and their grains."""
    rng = np.random.default_rng(0)
    members = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    scatter = Rotation.from_rotvec(rng.normal(0, 0.05, (len(members), 3)))
    points = Rotation.random(len(sizes), rng=rng)[members] * scatter
    return points, MRP(disguised(points, symmetry, rng).as_mrp(), dims="point"), members


def least(rotation, symmetry):
    equivalents = rotation * GROUPS[symmetry]
    return equivalents[np.argmin(equivalents.magnitude())]


def test_two_close_crystals_average_to_one_between_them():
    pair = MRP.from_euler(Scalar([44, -44], dims="point"), 0, 0, degrees=True)
    check(misorientation(pair.mean("point", symmetry="cubic"), pair, "cubic"), np.radians([1, 1]))


@pytest.mark.parametrize("symmetry", GROUPS)
def test_the_mean_sees_through_any_choice_of_equivalents(symmetry):
    (points, value, _), weights = grains([30], symmetry), np.arange(30.0)
    expected = least(points.mean(weights), symmetry)
    weights = Scalar(weights, dims="point")
    check(value.mean("point", weights=weights, symmetry=symmetry), expected.as_mrp())
    mean = to_quaternion(value).mean(weights=weights, symmetry=symmetry)
    check(mean, expected.as_quat(canonical=True, scalar_first=True))


def test_a_stray_first_entry_does_not_split_the_grain():
    turns = Scalar([45, *np.linspace(-3, 3, 20)], dims="point")
    mean = MRP.from_euler(turns, 0, 0, degrees=True).mean("point", symmetry="cubic")
    assert misorientation(mean, MRP.identity(), "cubic").item() < np.radians(2.5)


def test_several_axes_missing_entries_and_none_at_all():
    points, value, _ = grains([24])
    value.data[0] = torch.nan
    cube = MRP(value.data.reshape(2, 3, 4, 3), dims=("a", "time", "b"))
    mean = cube.mean(("a", "b"), symmetry="cubic")
    assert mean.data.isnan().all(-1).tolist() == [True, False, False]
    check(cube.mean(skipna=True, symmetry="cubic"), least(points[1:].mean(), "cubic").as_mrp())
    assert MRP.zeros(0).mean(symmetry="cubic").data.isnan().all()


@pytest.mark.parametrize("weighted", [False, True])
def test_groups_of_any_sizes_take_few_calls(weighted, monkeypatch):
    (points, value, members), calls, gather = grains(range(1, 41)), [], averages._gathering_turns
    monkeypatch.setattr(averages, "_gathering_turns", lambda *args: calls.append(1) or gather(*args))
    weights = np.linspace(1, 2, len(members)) ** weighted
    options = {"weights": Scalar(weights, dims="point")} if weighted else {}
    means = value.groupby(grain=("point", members)).mean(symmetry="cubic", **options)
    expected = [points[members == n].mean(weights[members == n]) for n in range(40)]
    check(means, [least(mean, "cubic").as_mrp() for mean in expected])
    assert len(calls) <= 7  # one for each power of two


def test_the_mean_is_differentiable_and_traceable():
    _, value, _ = grains([6])

    def mean(data):
        return Quaternion(data, dims=("run", "point")).mean("point", symmetry="cubic").data

    data = to_quaternion(value).data.reshape(2, 3, 4)
    assert torch.autograd.gradcheck(
        mean, data.clone().requires_grad_(), check_forward_ad=True, fast_mode=True
    )
    check(torch.vmap(mean)(data[None])[0], mean(data).numpy())


def test_only_rotations_have_a_symmetry():
    with pytest.raises(TypeError, match="symmetry= is for an MRP or a Quaternion"):
        neml2.SR2.zeros(2).mean(symmetry="cubic")
    with pytest.raises(ValueError, match="mean knows no symmetry 'fcc'"):
        MRP.zeros(2).mean(symmetry="fcc")


def test_fields_give_the_symmetry_to_their_rotations_on_any_axes():
    points, value, members = grains([5, 7])
    fields = neml2.Fields({"r": value, "size": Scalar.ones(12).named("point")}).retag(point="sub")
    means = fields.groupby(grain=("point", members)).mean(symmetry="cubic")
    check(means["r"], [least(points[members == n].mean(), "cubic").as_mrp() for n in range(2)])
    check(means["size"], [1, 1])


def test_grouped_weights_on_a_misspelt_axis_are_refused():
    _, value, members = grains([5, 7])
    with pytest.raises(neml2.AxisError, match="would weigh nothing"):
        value.groupby(grain=("point", members)).mean(symmetry="cubic", weights=Scalar.ones(12).named("pt"))


def test_stray_points_do_not_make_the_mean_depend_on_the_order():
    rng = np.random.default_rng(0)
    centres = Rotation.random(200, rng=rng)
    points = [centres * Rotation.from_rotvec(rng.normal(0, 0.01, (200, 3))) for _ in range(8)]
    points = [Rotation.random(200, rng=rng) for _ in range(2)] + points
    grains = MRP(np.stack([each.as_mrp() for each in points]), dims=("point", "grain"))
    forwards, backwards = [
        grains.isel(point=slice(None, None, step)).mean("point", symmetry="cubic") for step in (1, -1)
    ]
    assert misorientation(forwards, backwards, "cubic").max() < 1e-7
    # Two strays among ten, each at most 63° away, cannot pull the mean further.
    assert misorientation(forwards, MRP(centres.as_mrp(), dims="grain"), "cubic").max() < np.radians(13)

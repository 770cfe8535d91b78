import math

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from neml2._kernels.symmetry import SYMMETRIES
from neml2.crystal import ipf_color
from neml2.types import MRP, MillerIndex, Scalar, Vec, compose, to_quaternion

CUBE = MRP.from_euler([0, 0, 0], degrees=True)
GOSS = MRP.from_euler([0, 45, 0], degrees=True)  # {011}<100>

# A pole at the angle θ from z lands at the radius tan(θ/2).
AT_45 = math.sqrt(2) - 1
AT_35 = math.sqrt(3) - math.sqrt(2)  # cos θ = √(2/3), between <111> and <011>
CUBE_111 = (math.sqrt(3) - 1) / 2  # (1/√3) / (1 + 1/√3), in x and in y


def assert_points(axes, expected, collection=0):
    drawn = np.asarray(axes.collections[collection].get_offsets())
    assert len(drawn) == len(expected)
    assert np.linalg.norm(drawn[:, None] - np.array(expected), axis=-1).min(axis=0).max() < 1e-6


def mirrored(*points):
    return sorted({(i * x, j * y) for x, y in points for i in (1, -1) for j in (1, -1)})


@pytest.mark.parametrize(
    ("orientation", "pole", "expected"),
    [
        (CUBE, (1, 0, 0), mirrored((0, 0), (1, 0), (0, 1))),
        (CUBE, (1, 1, 0), mirrored((AT_45, 0), (0, AT_45), (0.5**0.5, 0.5**0.5))),
        (CUBE, (1, 1, 1), mirrored((CUBE_111, CUBE_111))),
        (GOSS, (1, 0, 0), mirrored((1, 0), (0, AT_45))),
        (GOSS, (1, 1, 1), mirrored((AT_35, 0), (math.sqrt(1 / 3), math.sqrt(2 / 3)))),
    ],
    ids=["cube 100", "cube 110", "cube 111", "Goss 100", "Goss 111"],
)
@pytest.mark.parametrize("form", [lambda r: r, to_quaternion, lambda r: r.to(torch.float32)])
def test_cube_and_goss(orientation, pole, expected, form):
    assert_points(form(orientation).plot.pole_figure(pole, symmetry="cubic"), expected)


def test_the_rotation_takes_crystal_to_sample():
    # Turning by 45° about x takes the crystal's z axis towards -y.
    assert_points(GOSS.plot(), [(0, -AT_45)])
    rotations = Rotation.random(20, rng=0)
    poles = rotations.apply([1, 2, 3]) / math.sqrt(14)
    poles *= np.sign(poles[:, 2:])
    axes = MRP(rotations.as_mrp()).plot.pole_figure(MillerIndex.fill(1, 2, 3))
    assert_points(axes, poles[:, :2] / (1 + poles[:, 2:]))
    assert axes.get_xlabel() == "(123) poles, stereographic"


def test_equal_area():
    radius = math.sqrt(2) * math.sin(math.pi / 8)
    axes = GOSS.plot.pole_figure((1, 0, 0), "cubic", projection="equal-area")
    assert_points(axes, mirrored((1, 0), (0, radius)))


@pytest.mark.parametrize(
    ("pole", "tilt", "azimuth"),
    [
        ((1, 0, -1, 0), math.pi / 2, 30),
        ((1, 0, -1, 1), math.atan(2 * 1.6 / math.sqrt(3)), 30),
        ((1, 1, 2), math.atan(1.6), 0),
    ],
)
def test_hexagonal_planes(pole, tilt, azimuth):
    angles = np.radians(azimuth + 60 * np.arange(6))
    expected = math.tan(tilt / 2) * np.stack([np.cos(angles), np.sin(angles)], -1)
    assert_points(CUBE.plot.pole_figure(pole, "hexagonal", c_over_a=1.6), expected)


def test_hue_and_col_keep_orientations_apart():
    both = MRP.from_euler([[0, 0, 0], [0, 45, 0]], degrees=True, dims="kind").assign_coords(
        kind=["cube", "Goss"]
    )
    axes = both.plot.pole_figure(hue="kind")
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["cube", "Goss"]
    assert_points(axes, [(0, -AT_45)], collection=1)
    panels = both.plot.pole_figure(col="kind")
    assert panels[0].get_title() == "kind = cube"
    assert_points(panels[0], [(0, 0)])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pole": (0, 0, 0)}, "not all zero"),
        ({"pole": "111"}, "three indices"),
        ({"pole": (1, 0, -1, 0), "symmetry": "cubic"}, "four with symmetry='hexagonal'"),
        ({"pole": (1, 0, 1, 0), "symmetry": "hexagonal"}, "i must be"),
        ({"pole": (1, 0, 1), "symmetry": "hexagonal"}, "Give c_over_a"),
        ({"symmetry": "cubic", "c_over_a": 1.6}, "needs symmetry='hexagonal'"),
        ({"symmetry": "fcc"}, "'cubic', 'hexagonal' or a Laue class"),
        ({"projection": "mercator"}, "equal-area"),
        ({"hue": "mrp"}, "whole rotations"),
        ({"pole": (1, 0, 1), "symmetry": "4/mmm"}, "Give c_over_a"),
        ({"pole": (1, 1, 0), "symmetry": "mmm"}, "depends on the orthorhombic cell"),
        ({"pole": (1, 0, 0), "symmetry": "2/m"}, "as a Vec"),
        ({"weights": Scalar(1)}, "Give density=True"),
        ({"density": True, "color": "red"}, "Give one of them"),
        ({"density": True, "halfwidth": 0.1}, "in degrees"),
        ({"density": True, "weights": Scalar(-1)}, "weights of 0 or more"),
        ({"density": True, "weights": Scalar([1, 2], dims="cell")}, "an axis that the orientations lack"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        CUBE.plot.pole_figure(**arguments)


def test_only_rotations_have_poles():
    with pytest.raises(TypeError, match="takes an MRP or a Quaternion, not Vec"):
        Vec.ones().plot.pole_figure()


def test_the_planes_of_other_laue_classes():
    tilt = math.tan(math.atan(2) / 2)
    assert_points(CUBE.plot.pole_figure((1, 0, 1), "4/m", c_over_a=2), mirrored((tilt, 0), (0, tilt)))
    assert_points(CUBE.plot.pole_figure((0, 1, 0), "2/m"), mirrored((0, 1)))
    assert_points(CUBE.plot.pole_figure(Vec.fill(1, 1, 1), "mmm"), mirrored((CUBE_111, CUBE_111)))
    assert len(CUBE.plot.pole_figure((1, 0, -1, 1), "-3m", c_over_a=1.6).collections[0].get_offsets()) == 3


def test_each_pole_has_the_colour_of_its_orientation():
    tilts = Scalar([[10, 20, 30], [40, 50, 60]], dims=("time", "grain"))
    r = MRP.from_euler(0, tilts, 0, degrees=True)
    color = tilts.transpose("grain", "time").assign_attrs(long_name="tilt", units="deg")
    panels = r.plot.pole_figure(color=color, col="grain")
    for axes in panels:
        points = axes.collections[0]
        np.testing.assert_allclose(-points.get_offsets()[:, 1], np.tan(np.radians(points.get_array()) / 2))
        assert points.get_clim() == (10, 60)
    assert panels[0].figure.axes[-1].get_ylabel() == "tilt [deg]"


def test_colours_may_be_given_outright():
    for color in ("lime", ipf_color(GOSS, (0, 0, 1), "cubic")):
        points = GOSS.plot.pole_figure((1, 1, 1), "cubic", color=color).collections[0]
        np.testing.assert_allclose(points.get_facecolor() - [0, 1, 0, 1], 0, atol=1e-7)


def test_an_inverse_pole_figure_shows_crystal_directions_and_their_key():
    both = MRP.from_euler(0, Scalar([0, 45], dims="grain"), 0, degrees=True)
    axes = both.plot.inverse_pole_figure((0, 0, 2), "cubic")
    assert_points(axes, [(0, 0), (AT_45, 0)])
    np.testing.assert_allclose(axes.collections[0].get_facecolor()[:, :3], np.eye(3)[:2], atol=1e-7)
    (key,) = axes.child_axes
    assert [text.get_text() for text in key.texts] == ["$[001]$", "$[101]$", "$[111]$"]
    np.testing.assert_allclose(key.collections[0].get_array()[[0, -1, -1], [0, 0, -1]], np.eye(3))
    assert not both.plot.inverse_pole_figure((0, 0, 1), "cubic", hue="grain").child_axes


def test_an_inverse_pole_figure_turns_from_sample_to_crystal():
    rotations = Rotation.random(20, rng=0)
    y, x, z = np.sort(np.abs(rotations.inv().apply([0.6, 0.8, 0]))).T
    axes = MRP(rotations.as_mrp()).plot.inverse_pole_figure(Vec.fill(3, 4, 0), "cubic")
    assert_points(axes, np.stack([x, y], -1) / (1 + z[:, None]))


def densities(axes):
    return np.asarray(axes.collections[0].get_array())


@pytest.mark.parametrize("symmetry", list(SYMMETRIES)[2:])
def test_random_orientations_have_a_density_of_one(symmetry):
    axes = MRP.rand(40_000).plot.inverse_pole_figure((1, 2, 3), symmetry, density=True, halfwidth=20)
    np.testing.assert_allclose(densities(axes), 1, atol=0.06)


def test_random_poles_have_a_density_of_one():
    axes = MRP.rand(40_000).plot.pole_figure((1, 1, 1), "cubic", density=True)
    np.testing.assert_allclose(densities(axes), 1, atol=0.08)
    assert axes.figure.axes[-1].get_ylabel() == "multiples of random"


def test_weights_share_out_the_density():
    three = MRP.from_euler(0, Scalar([0, 90, math.nan], dims="grain"), 0, degrees=True)
    axes = three.plot.pole_figure(density=True, weights=Scalar([3, 1, 5], dims="grain"), halfwidth=10)
    peak = math.log(2) / (1 - math.cos(math.radians(10)))  # over the mean of exp(κ (cos θ − 1))
    centre, ten_degrees_out, rim = densities(axes)[[0, 4, -1]].max(-1)
    assert (centre, ten_degrees_out, rim) == pytest.approx((0.75 * peak, 0.375 * peak, 0.25 * peak))


def test_a_fibre_is_as_dense_in_either_kind_of_figure():
    fibre = compose(MRP.from_euler(Scalar.arange(7), 0, 0), MRP.from_euler(0, 3, 10, degrees=True))
    direct = densities(fibre.plot.pole_figure((0, 0, 1), "cubic", density=True))
    inverse = densities(fibre.plot.inverse_pole_figure((0, 0, 1), "cubic", density=True))
    assert direct[0, 0] == pytest.approx(inverse[0, 0], rel=1e-6)


def test_an_auxiliary_coordinate_gives_the_hue():
    r = MRP.from_euler(0, Scalar([0, 45, 0], dims="grain"), 0, degrees=True)
    axes = r.assign_coords(phase=("grain", ["a", "b", "a"])).plot.inverse_pole_figure(
        (0, 0, 1), "cubic", hue="phase"
    )
    assert_points(axes, [(0, 0), (0, 0)])
    assert_points(axes, [(AT_45, 0)], collection=1)


def test_orientations_with_a_lattice_need_their_symmetry():
    crystal = CUBE.assign_coords(lattice="cF")
    with pytest.raises(ValueError, match="lattice cF, so it needs symmetry="):
        crystal.plot.pole_figure((1, 1, 1))
    assert len(crystal.plot.pole_figure((1, 1, 1), "cubic").collections[0].get_offsets()) == 4

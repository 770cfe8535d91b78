import math

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from neml2.types import MRP, MillerIndex, Vec, to_quaternion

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
        ({"symmetry": "fcc"}, "'cubic', 'hexagonal' or None"),
        ({"projection": "mercator"}, "equal-area"),
        ({"hue": "mrp"}, "whole rotations"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        CUBE.plot.pole_figure(**arguments)


def test_only_rotations_have_poles():
    with pytest.raises(TypeError, match="takes an MRP or a Quaternion, not Vec"):
        Vec.ones().plot.pole_figure()

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from neml2._kernels.symmetry import SYMMETRIES
from neml2.crystal import Lattice, fundamental, ipf_color
from neml2.types import MRP, Vec, misorientation, to_quaternion
from tests.crystal.groups import GROUPS, disguised
from tests.types.functions.references import check, full

every_symmetry = pytest.mark.parametrize("symmetry", GROUPS)

ORDERS = dict(zip(GROUPS, (1, 2, 4, 4, 8, 3, 6, 6, 12, 12, 24, 24, 12), strict=True))
A, B = Rotation.random(200, rng=0), Rotation.random(200, rng=1)


@every_symmetry
def test_each_symmetry_is_a_closed_group_of_the_right_order(symmetry):
    table = np.array(SYMMETRIES[symmetry].rotations.entries, dtype=float)
    np.testing.assert_allclose(np.linalg.norm(table, axis=-1), 1, rtol=1e-15)
    group = Rotation.from_quat(table, scalar_first=True)
    assert len(group) == ORDERS[symmetry]
    for others in (GROUPS[symmetry], *[member * group for member in group]):
        is_same = np.abs(others.as_quat() @ group.as_quat().T) > 1 - 1e-14
        assert is_same.sum(0).tolist() == is_same.sum(1).tolist() == [1] * len(group)


@every_symmetry
def test_the_least_angles_are_those_of_a_search(symmetry):
    a, b, group = MRP(A.as_mrp()), MRP(B.as_mrp()), GROUPS[symmetry]
    check(misorientation(a, b, symmetry), np.min([(A.inv() * B * turn).magnitude() for turn in group], 0))
    least = A * group[np.argmin([(A * turn).magnitude() for turn in group], 0)]
    check(fundamental(a, symmetry), least.as_mrp())
    check(fundamental(-2 * to_quaternion(a), symmetry), least.as_quat(canonical=True, scalar_first=True))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
@pytest.mark.parametrize(
    ("lattice", "corners"),
    [
        (Lattice("fcc"), [(0, 0, 1), (1, 0, 1), (1, 1, 1)]),
        (Lattice("hcp", 1.6), [(0, 0, 0, 1), (2, -1, -1, 0), (1, 0, -1, 0)]),
    ],
)
def test_the_corners_are_red_green_and_blue(lattice, corners, dtype):
    for corner, expected in zip(corners, np.eye(3), strict=True):
        along = Vec(A.apply(full(lattice.direction(corner))), dtype=dtype)
        color = ipf_color(MRP(A.as_mrp(), dtype=dtype), along, lattice.symmetry)
        check(color, np.broadcast_to(expected, (len(A), 3)), 1e-7 if dtype == torch.float64 else 3e-3)
    assert (color.roles[-1], color.coords["rgb"].tolist()) == ("sub", ["r", "g", "b"])


@every_symmetry
def test_a_colour_stands_for_one_set_of_equivalent_directions(symmetry):
    color = full(ipf_color(MRP(A.as_mrp()), (1, 2, 2), symmetry))
    other = disguised(A, symmetry, np.random.default_rng(0))
    check(ipf_color(MRP(other.as_mrp()), (-2, -4, -4), symmetry), color, 1e-11)
    assert color.min() >= 0
    assert (color.max(-1) == 1).all()
    # Its mirror images and turned copies that are not equivalent look different.
    direction = A[0].inv().apply([1 / 3, 2 / 3, 2 / 3])
    for copy in Rotation.concatenate([GROUPS["cubic"], GROUPS["hexagonal"]]).apply(direction):
        is_equivalent = np.abs(GROUPS[symmetry].apply(direction) @ copy).max() > 1 - 1e-12
        assert np.allclose(full(ipf_color(MRP.identity(), Vec(copy), symmetry)), color[0]) == is_equivalent


def test_an_unknown_symmetry_is_refused():
    with pytest.raises(ValueError, match="fundamental knows no symmetry 'Oh'. .* '6/mmm', 'm-3', 'm-3m'"):
        fundamental(MRP.identity(), "Oh")

import math
import re

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from neml2.crystal import Lattice, resolved_shear, schmid_factor
from neml2.types import MRP, SR2, MillerIndex, Vec, r2_from_sr2, to_quaternion
from tests.types.functions.references import check, full, random

C = 1.6
FCC, BCC, HCP = Lattice("fcc"), Lattice("bcc"), Lattice("hcp", c_over_a=C)
A1, A2, A3 = [np.array([math.cos(angle), math.sin(angle), 0]) for angle in np.radians([0, 120, 240])]
Z = np.array([0, 0, C])


def unit(vector):
    return vector / np.linalg.norm(vector, axis=-1, keepdims=True)


@pytest.mark.parametrize(
    ("lattice", "family", "count", "member"),
    [
        (FCC, None, 12, "(111)[1-10]"),
        (BCC, None, 12, "(110)[1-11]"),
        (BCC, "112", 12, "(112)[11-1]"),
        (BCC, "123", 24, "(123)[11-1]"),
        (BCC, ["110", "112", "123"], 48, "(321)[1-1-1]"),
        (HCP, "basal", 3, "(0001)[11-20]"),
        (HCP, "prismatic", 3, "(10-10)[1-210]"),
        (HCP, "pyramidal_a", 6, "(10-11)[1-210]"),
        (HCP, "pyramidal_ca", 12, "(10-11)[11-2-3]"),
        (HCP, "pyramidal_ca2", 6, "(11-22)[11-2-3]"),
        (HCP, None, 24, "(0001)[2-1-10]"),
    ],
)
def test_a_family_is_complete_distinct_and_truly_labelled(lattice, family, count, member):
    systems = lattice.slip_systems(family)
    direction, normal = full(systems.direction), full(systems.normal)
    labels = systems.direction.coords["slip"].tolist()
    assert (systems.normal.dims, systems.normal.roles) == (("slip", "vec"), ("sub", "base"))
    assert len(set(labels)) == count
    assert member in labels
    np.testing.assert_allclose((direction * normal).sum(-1), 0, atol=1e-15)
    overlap = np.abs((direction @ direction.T) * (normal @ normal.T))
    assert np.array_equal(overlap > 1 - 1e-9, np.eye(count))
    for label, d, n in zip(labels, direction, normal, strict=True):
        indices = [int(index) for index in re.findall(r"-?\d", label)]
        check(lattice.normal(indices[: len(indices) // 2]), n)
        check(lattice.direction(indices[len(indices) // 2 :]), d)


def test_systems_know_their_family():
    factors = schmid_factor((0, 0, 1), MRP.identity(), HCP.slip_systems()).groupby("family").max()
    assert factors.coords["family"][factors.data.numpy() > 1e-9].tolist() == ["pyramidal_ca"]


def test_hexagonal_indices():
    check(HCP.direction(1, 1, -2, 3), unit(A1 + A2 - 2 * A3 + 3 * Z))
    check(HCP.direction(1, 2, 3), unit(A1 + 2 * A2 + 3 * Z))
    through_intercepts = unit(np.cross(A2 / 2 - A1, Z / 3 - A1))
    check(HCP.normal(1, 2, 3), through_intercepts)
    check(HCP.normal((1, 2, -3, 3)), through_intercepts)


def test_indices_with_axes_keep_them():
    indices = MillerIndex([[1, 1, 0], [0, 0, 2]], dims="plane")
    assert FCC.normal(indices).dims == ("plane", "vec")
    check(FCC.normal(indices), unit(full(indices)))


def test_tension_along_a_cube_axis_loads_eight_systems_of_fcc():
    factors = schmid_factor(FCC.direction(0, 0, 1), MRP.identity(), FCC.slip_systems())
    check(factors.data.sort().values, [0] * 4 + [6**-0.5] * 8)


@pytest.mark.parametrize("form", [lambda r: r, to_quaternion])
def test_shears_are_those_of_the_systems_turned_into_the_sample(form):
    rotations, systems = Rotation.random(5, rng=0), HCP.slip_systems()
    orientation = form(MRP(rotations.as_mrp(), dims="grain"))
    d, n = (full(vectors) @ rotations.as_matrix().mT for vectors in (systems.direction, systems.normal))
    stress = random(SR2, 5).named("grain").assign_attrs(units="MPa")
    shear = resolved_shear(stress, orientation, systems)
    assert (shear.dims, shear.attrs) == (("grain", "slip"), {"units": "MPa"})
    check(shear, np.einsum("gsi,gij,gsj->gs", d, full(stress), n))
    check(resolved_shear(r2_from_sr2(stress), orientation, systems), full(shear))
    check(
        schmid_factor(Vec.fill(2, -3, 6), orientation, systems), abs(d @ [2, -3, 6] * (n @ [2, -3, 6])) / 49
    )


def test_systems_in_single_precision_leave_a_field_so():
    systems = FCC.slip_systems(dtype=torch.float32)
    assert schmid_factor((0, 0, 1), MRP.rand(3, dtype=torch.float32), systems).dtype == torch.float32


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Lattice("cubic"), "Give one of .'fcc', 'bcc', 'hcp', 'cF'"),
        (lambda: Lattice("hcp"), "needs a positive number as c_over_a"),
        (lambda: Lattice("hcp", c_over_a=-1), "needs a positive number as c_over_a"),
        (lambda: Lattice("fcc", c_over_a=1.6), "Leave out c_over_a"),
        (lambda: BCC.slip_systems(110), "has the families '110', '112', '123'"),
        (lambda: BCC.slip_systems(["110", "110"]), "different ones"),
        (lambda: FCC.direction(1, 0, -1, 0), "four for hcp"),
        (lambda: FCC.normal(0, 0, 0), "not all zero"),
        (lambda: FCC.normal("111"), "three indices"),
        (lambda: HCP.normal(1, 0, 1, 0), "add up to zero"),
        (lambda: schmid_factor("z", MRP.identity(), FCC.slip_systems()), r"such as \(0, 0, 1\)"),
        (lambda: resolved_shear(SR2.identity(), MRP.identity(), FCC), r"Pass lattice.slip_systems\(\)"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mistake()

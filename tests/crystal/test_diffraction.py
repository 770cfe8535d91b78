import math

import numpy as np
import pytest

from neml2 import MRP, R2, SR2, AxisError, Scalar, Vec
from neml2.crystal import Lattice, lattice_strain

CUBIC, TITANIUM = Lattice("cF"), Lattice("hP", c_over_a=1.587)


@pytest.mark.parametrize(
    ("lattice", "indices", "multiplicity"),  # of powder diffraction
    [
        *[(CUBIC, (2, 0, 0), 6), (CUBIC, (1, 1, 1), 8), (CUBIC, (2, 2, 0), 12), (CUBIC, (3, -1, 1), 24)],
        *[(CUBIC, (3, 2, 1), 48), (TITANIUM, (0, 0, 2), 2), (TITANIUM, (1, 0, -1, 0), 6)],
        *[(TITANIUM, (1, 0, 1), 12), (TITANIUM, (2, 1, -3, 1), 24)],
    ],
)
def test_a_family_has_one_of_each_opposite_pair(lattice, indices, multiplicity):
    family = lattice.family(*indices)
    normals = family.to_numpy()
    assert (family.dims, family.roles[0], 2 * len(normals)) == (("plane", "vec"), "sub", multiplicity)
    cosines = abs(normals @ normals.T)
    assert np.array_equal(cosines > 1 - 1e-9, np.eye(len(normals)))
    np.testing.assert_allclose(np.sort(cosines), np.sort(cosines)[[0] * len(normals)], atol=1e-12)
    assert abs(normals @ lattice.normal(*indices).to_numpy()).max() == pytest.approx(1)


def test_pearson_symbols_name_the_same_lattices():
    assert (CUBIC, Lattice("cI"), TITANIUM) == (Lattice("fcc"), Lattice("bcc"), Lattice("hcp", 1.587))


def test_only_the_grains_that_diffract_count_and_each_once():
    orientation = MRP.from_euler(Scalar([4, 184, 45, 20, math.nan], dims="grain"), 0, 0, degrees=True)
    strain = (Scalar([1, 2, 4, math.nan, 9], dims="grain") * SR2.fill(1, -0.3, 0, 0, 0, 7)).quantify("%")
    along = Vec([[2, 0, 0], [0, 1, 0]], dims="detector")
    families, volume = CUBIC.family((2, 0, 0), (2, 2, 0), (1, 1, 1)), Scalar([1, 3, 1, 1, 1], dims="grain")
    found = lattice_strain(strain, orientation, families, along, "grain", halfwidth=5, weights=volume)
    expected = np.outer([1.75, 4, math.nan], [1, -0.3])
    np.testing.assert_allclose(found.to_units("%").transpose("family", "detector").to_numpy(), expected)

    two = strain.isel(grain=[0, 2]), orientation.isel(grain=[0, 2])
    assert lattice_strain(*two, CUBIC.family(1, 0, 0), (1, 0, 0), "grain", halfwidth=50).item() == 2.5


def test_mistakes():
    grains, cube = MRP.rand(3).named("grain"), CUBIC.family(1, 0, 0)
    with pytest.raises(ValueError, match="whole numbers"):
        CUBIC.family(0.5, 0, 0)
    with pytest.raises(TypeError, match="takes .*SR2"):
        lattice_strain(R2.identity(), grains, cube, (1, 0, 0), "grain", halfwidth=5)
    with pytest.raises(AxisError, match="lattice.family"):
        lattice_strain(SR2.ones(), grains, CUBIC.normal(1, 0, 0), (1, 0, 0), "grain", halfwidth=5)
    with pytest.raises(ValueError, match="degrees"):
        lattice_strain(SR2.ones(), grains, cube, (1, 0, 0), "grain", halfwidth=-5)


def test_indices_of_two_digits_keep_their_planes_apart():
    normals = Lattice("fcc").family(11, 1, 1)
    assert len(set(normals.coords["plane"])) == 12
    np.testing.assert_allclose(normals.sel(plane="(1 11 -1)").to_numpy(), np.array([1, 11, -1]) / 123**0.5)

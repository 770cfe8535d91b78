import h5py
import numpy as np
import pytest
import pyvista
import yaml
from scipy.linalg import logm
from scipy.spatial.transform import Rotation

import neml2
from neml2.crystal import Lattice, lattice_strain, resolved_shear
from neml2.types import cauchy_stress, log_strain
from tests.io.damask.files import write_damask


@pytest.fixture
def twophase(shared_data):
    return shared_data / "damask" / "twophase.hdf5"


def test_each_grain_starts_with_the_orientation_of_its_material(twophase):
    with h5py.File(twophase) as file:
        materials = yaml.safe_load(file["setup/twophase.yaml"][0])["material"]
    start = neml2.read(twophase, isel={"time": 0})
    expected = [materials[grain]["constituents"][0]["O"] for grain in start.coords["grain"]]
    np.testing.assert_allclose(abs((start.O.to_numpy() * expected).sum(1)), 1)
    assert start.P.groupby("grain").mean().sizes["grain"] == 5


@pytest.mark.parametrize("materials", [[7, 3, 7], [7, 7, 3], [7, 3]])
def test_a_grid_gives_grains_only_if_it_fits_the_results(tmp_path, materials):
    grid = pyvista.ImageData(dimensions=(len(materials) + 1, 2, 2))
    grid.cell_data["material"] = materials
    grid.save(tmp_path / "grid.vti")
    setup = {"geometry definition": (tmp_path / "grid.vti").read_text()}
    path = write_damask(tmp_path / "run", [["A"], ["B"], ["A"]], lambda _: {"B": {"T": [1]}}, setup=setup)
    if materials == [7, 3, 7]:
        assert neml2.read(path).coords["grain"].tolist() == materials
    else:
        with pytest.warns(UserWarning, match="no coordinate 'grain'"):
            assert "grain" not in neml2.read(path).coords


@pytest.mark.parametrize("phase", ["Al", "Ti"])
def test_the_system_that_slips_most_has_the_most_stress_by_its_label(twophase, phase):
    run, slip = neml2.read(twophase, sel={"phase": phase}).isel(time=[-2, -1]), f"slip_{phase}"
    lattice = Lattice(run.attrs[f"lattice_{phase}"], run.attrs.get(f"c_over_a_{phase}"))
    systems = lattice.slip_systems().sel(slip=run.coords[slip]).rename(slip=slip)
    load = abs(resolved_shear(cauchy_stress(run.P, run.F), run.O, systems)) / run[f"{phase}/xi_sl"]
    busiest = run[f"{phase}/gamma_sl"].diff("time").isel(time=0).idxmax(slip)
    last = load.isel(time=-1)
    assert (last.sel({slip: busiest}) > 0.98 * last.max(slip)).all()


@pytest.mark.parametrize(("output", "label"), [("gamma_sl", "(111)[01-1]"), ("xi", "[ 0 -1  1]( 1  1  1)")])
def test_an_output_that_may_have_a_sign_keeps_the_file_s_labels(tmp_path, output, label):
    outputs, systems = {"Al": {"xi_sl": [[1]], output: [[2]]}}, {"systems": ["[ 0 -1  1]( 1  1  1)"]}
    attrs = {f"Al/{name}": systems for name in outputs["Al"]}
    run = neml2.read(write_damask(tmp_path / "run", [["Al"]], lambda _: outputs, attrs=attrs))
    assert run.coords["slip_Al"].tolist() == [label]


def test_lattice_strains_of_three_families(twophase):
    run = neml2.read(twophase, isel={"time": -1})
    al, families = run.sel(phase="Al"), Lattice("cF").family((1, 1, 1), (2, 0, 0), (2, 2, 0))
    found = lattice_strain(log_strain(al.F_e), al.O, families, (1, 0, 0), "element", halfwidth=42)

    strain = np.array([logm(F @ F.T)[0, 0].real / 2 for F in al.F_e.to_numpy()])
    pull = Rotation.from_quat(al.O.to_numpy(), scalar_first=True).inv().apply([1, 0, 0])
    nearest = np.sort(abs(pull))[:, ::-1].cumsum(1) / np.sqrt([1, 2, 3])  # to <100>, <110> and <111>
    expected = [strain[nearest[:, at] > np.cos(np.radians(42))].mean() for at in (2, 0, 1)]
    np.testing.assert_allclose(found.to_numpy(), expected, rtol=1e-8, equal_nan=False)
    with pytest.raises(neml2.AxisError, match="several phases"):
        lattice_strain(log_strain(run.F_e), run.O, families, (1, 0, 0), "element", halfwidth=42)


def test_constituents_of_other_phases_must_be_masked(shared_data):
    run = neml2.read(shared_data / "damask" / "taylor.hdf5", isel={"time": -1})
    strain, is_al = log_strain(run.F_e), run.phase == "Al"
    rest = Lattice("cF").family(1, 1, 1), (1, 0, 0), ["element", "constituent"]
    with pytest.raises(neml2.AxisError, match="several phases"):
        lattice_strain(strain, run.O, *rest, halfwidth=90, weights=run.fraction)
    found = lattice_strain(strain, run.where(is_al).O, *rest, halfwidth=90, weights=run.fraction)
    expected = np.average(strain.to_numpy()[..., 0], weights=(run.fraction * is_al).to_numpy())
    assert found.item() == pytest.approx(expected)

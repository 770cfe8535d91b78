"""The table of docs/verification.md: each test computes one row, and checks that the page shows it."""

import math

import numpy as np
import pytest
from scipy.optimize import curve_fit
from scipy.spatial.transform import Rotation

import neml2
from neml2.crystal import Lattice, resolved_shear
from neml2.types import MRP, SR2, Scalar, cauchy_stress, dist, exp, inner, sym, von_mises
from tests.pages import ROOT

LINES = (ROOT / "docs" / "verification.md").read_text().replace("−", "-").splitlines()
ROWS = {cells[-2].strip(" `"): cells[3:5] for line in LINES if len(cells := line.split("|")) == 7}
INNER, OUTER, LENGTH, PRESSURE, MODULUS, POISSON = 100, 200, 20, 100, 210e3, 0.3  # of Lamé's cylinder


@pytest.fixture
def check(request):
    def check(reference, ours, rel):
        assert ours == pytest.approx(reference, rel=rel)
        for cell, number in zip(ROWS[request.node.name], [reference, ours], strict=True):
            assert cell.strip() == f"{number:.{len(cell.strip().partition('.')[2])}f}"

    return check


@pytest.fixture
def calculix(shared_data):
    return lambda name: neml2.read(shared_data / "calculix" / name).squeeze()


def test_every_row_has_its_test():
    assert {*ROWS} - {"Test", "---"} == {name for name in globals() if name.startswith("test_")} - {
        "test_every_row_has_its_test"
    }


def test_nafems_le1(check, calculix):
    run = calculix("le1_fine.dat")
    check(92.7, run.mesh.probe(run.stress, (2000, 0)).component("yy").item(), rel=0.01)


def test_nafems_le10(check, calculix):
    run = calculix("le10.frd")
    check(-5.38, run.mesh.probe(run.STRESS, (2000, 0, 300)).component("yy").item(), rel=0.04)


def test_lame_hoop_stress(check, calculix):
    run = calculix("lame.dat")
    hoop = run.mesh.cylindrical(run.mesh.to_nodes(run.stress)).tt.sel(node=1001)
    check(PRESSURE * (OUTER**2 + INNER**2) / (OUTER**2 - INNER**2), hoop.item(), rel=1e-3)


def test_lame_energy(check, calculix):
    run = calculix("lame.dat")
    strain = sym(run.mesh.gradient(calculix("lame.frd").DISP, at="qp"))
    mean_stress = PRESSURE * INNER**2 / (OUTER**2 - INNER**2)
    opening = (1 + POISSON) / MODULUS * mean_stress * ((1 - 2 * POISSON) * INNER + OUTER**2 / INNER)
    work = PRESSURE * (math.pi / 2 * INNER * LENGTH) * opening / 2  # on a quarter of the bore
    check(work, run.mesh.integrate(inner(run.stress, strain) / 2).item(), rel=2e-5)


def test_damask(check, shared_data):
    run = neml2.read(shared_data / "damask" / "twophase.hdf5", isel={"time": -1})
    mises = von_mises(cauchy_stress(run.P, run.F)).sel(phase="Al")
    check(111874707.1, mises.mean().item(), rel=1e-9)  # from the package `damask`


def test_neml2(check, shared_data):
    saved = np.load(shared_data / "neml2" / "polycrystal.npz")
    stress, orientation = SR2(saved["stress"], packing="mandel"), MRP(saved["orientation"])
    shear = resolved_shear(stress, orientation, Lattice("fcc").slip_systems())
    check(abs(saved["resolved_shear"]).max(), abs(shear).max().item(), rel=1e-12)


def test_scipy_mean(check):
    n = np.arange(1, 51)
    rotations = Rotation.from_rotvec(np.stack([np.sin(n), np.cos(3 * n), 2 + np.sin(7 * n)], -1))
    mean = MRP(rotations.as_mrp(), dims="grain").mean("grain", weights=Scalar(n, dims="grain"))
    check(rotations.mean(n).magnitude(), dist(mean, MRP.identity()).item(), rel=1e-12)


def test_scipy_curve_fit(check):
    def voce(strain, strength, gain, rate, exp=np.exp):
        return strength + gain * (1 - exp(-rate * strain))

    strain = np.linspace(0, 0.2, 41)
    stress = voce(strain, 250, 100, 20) + 2 * np.sin(1000 * strain)
    start = {"strength": 200, "gain": 80, "rate": 10}
    ours = neml2.fit(lambda p: voce(Scalar(strain), **p, exp=exp) - Scalar(stress), start).best
    check(curve_fit(voce, strain, stress, [*start.values()])[0][1], ours.gain.item(), rel=1e-6)

import runpy
from pathlib import Path

import numpy as np
from scipy.optimize import brentq

import neml2

EXAMPLES = Path(__file__).parents[2] / "examples"


def run_example(name, folder, monkeypatch):
    monkeypatch.chdir(folder)
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert [path.name for path in folder.iterdir()] == [f"{name}.nc"]
    return neml2.load(f"{name}.nc")


def radial_return(stress, plastic_strain, strain_step, yield_stress):
    """The textbook update and consistent tangent, in Mandel form."""
    bulk, shear, unit = 160e3, 75e3, np.array([1.0, 1, 1, 0, 0, 0])
    volumetric = np.outer(unit, unit) / 3
    deviatoric = np.eye(6) - volumetric
    stiffness = 3 * bulk * volumetric + 2 * shear * deviatoric
    trial = stress + stiffness @ strain_step
    normal = deviatoric @ trial / np.linalg.norm(deviatoric @ trial)
    mises = np.sqrt(1.5) * normal @ trial

    def overstress(flow):
        return mises - 3 * shear * flow - yield_stress - 200 * (1 - np.exp(-150 * (plastic_strain + flow)))

    if overstress(0) <= 0:
        return trial, plastic_strain, stiffness
    flow = brentq(overstress, 0, 1, xtol=1e-16)
    hardening = 200 * 150 * np.exp(-150 * (plastic_strain + flow))
    along_normal = (1 / (3 * shear + hardening) - flow / mises) * np.outer(normal, normal)
    tangent = stiffness - 6 * shear**2 * (flow / mises * deviatoric + along_normal)
    return trial - np.sqrt(6) * shear * flow * normal, plastic_strain + flow, tangent


def test_return_mapping_agrees_with_the_radial_return(tmp_path, monkeypatch):
    results = run_example("return_mapping", tmp_path, monkeypatch)
    assert results["tangent"].dims == ("time", "temperature", "sr2", "sr2_in")
    assert results["plastic_strain"].data[0, 0] == 0 < results["plastic_strain"].data[-1, 0]
    strain_step = np.array([1e-3, -4e-4, -5e-4, 0, 0, 3e-4 * np.sqrt(2)])
    for temperature, yield_stress in [(300, 300), (600, 240), (900, 150)]:
        stress, plastic_strain = np.zeros(6), 0.0
        for step in range(10):
            stress, plastic_strain, tangent = radial_return(stress, plastic_strain, strain_step, yield_stress)
            found = {name: x.sel(temperature=temperature).isel(time=step).data for name, x in results.items()}
            np.testing.assert_allclose(found["stress"], stress, atol=1e-7)
            np.testing.assert_allclose(found["tangent"], tangent, atol=1e-4)


def test_fit_relaxation_recovers_the_parameters(tmp_path, monkeypatch):
    results = run_example("fit_relaxation", tmp_path, monkeypatch)
    for name, planted in {"long_term": 400, "moduli": [900, 500], "times": [0.2, 15]}.items():
        best, errors = results[f"best/{name}"].to_numpy(), results[f"errors/{name}"].to_numpy()
        assert ((abs(best - planted) < 3 * errors) & (errors < 0.005 * best)).all()
    assert results["sensitivity"].coords["mode_in"].tolist() == ["fast", "slow"]


def test_return_mapping_is_elastic_at_zero_stress():
    example = runpy.run_path(str(EXAMPLES / "return_mapping.py"))
    zero = 0 * example["YIELD_STRESS"]
    new, tangent = example["update"](
        neml2.SR2.zeros(), {"stress": zero * neml2.SR2.ones(), "plastic_strain": zero}
    )
    assert not new["stress"].data.any()
    np.testing.assert_allclose(tangent.data[0], example["STIFFNESS"].data, atol=1e-9)

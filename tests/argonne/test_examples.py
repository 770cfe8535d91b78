import doctest
import re
import runpy

import neml2_named as ours
import numpy as np
import pytest
from neml2_named._bridge._lift import LiftedModel

from tests.environments import ROOT
from tests.test_docs import BESIDE_ARGONNE, run_examples


def test_the_calibration_recovers_what_was_planted(capsys):
    example = ROOT / "examples" / "calibrate_neml2.py"
    assert not re.search(r"\.data\b|reshape", example.read_text())
    fitted, covariance = runpy.run_path(example)["main"]()
    assert not re.search("nan|inf", capsys.readouterr().out)  # it prints the gradients

    names = ["strength", "hardening", "viscosity"]
    assert {dim: list(labels) for dim, labels in covariance.coords.items()} == {
        "parameter": names,
        "parameter_in": names,
    }
    misses = np.log(fitted.to_numpy() / [250, 4000, 150])
    assert abs(misses).max() < 0.03
    chi_squared = misses @ np.linalg.solve(covariance.to_numpy(), misses)
    assert 0.1 < chi_squared < 12  # the middle 98% for three parameters


def test_the_page_of_the_docs(monkeypatch):
    monkeypatch.chdir(ROOT)
    run_examples(BESIDE_ARGONNE)


@pytest.mark.parametrize("thing", [ours.from_neml2, ours.Value.to_neml2, ours.lift, LiftedModel.run])
def test_the_docstrings(thing):
    (examples,) = doctest.DocTestFinder().find(thing, globs={})
    failed, attempted = doctest.DocTestRunner(verbose=False).run(examples)
    assert attempted > failed == 0

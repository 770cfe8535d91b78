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
    result = runpy.run_path(str(example))["main"]()
    assert not re.search("nan|inf", capsys.readouterr().out)

    planted = {"strength": 250, "hardening": 4000, "viscosity": 150, "hooke.E": 180e3}
    assert result.correlation.coords["parameter"].tolist() == list(planted)
    assert all(result.best[name].item() == pytest.approx(planted[name], rel=0.1) for name in planted)
    misses = np.array([((result.best[x] - planted[x]) / result.errors[x]).item() for x in planted])
    chi_squared = misses @ np.linalg.solve(result.correlation.to_numpy(), misses)
    assert 0.3 < chi_squared < 13.3  # the middle 98% for four parameters


def test_the_page_of_the_docs(monkeypatch):
    monkeypatch.chdir(ROOT)
    run_examples(BESIDE_ARGONNE)


@pytest.mark.parametrize("thing", [ours.from_neml2, ours.Value.to_neml2, ours.lift, LiftedModel.run])
def test_the_docstrings(thing):
    (examples,) = doctest.DocTestFinder().find(thing, globs={})
    failed, attempted = doctest.DocTestRunner(verbose=False).run(examples)
    assert attempted > failed == 0

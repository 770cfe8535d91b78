"""What `explore` offers and refuses, and the checks of the page's scripts."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import neml2
from neml2 import AxisError, Fields, UnitError
from neml2.cli import main
from neml2.display.viewer import _explorer, _measures, _page
from neml2.types import R2, SR2, Scalar, Vec
from tests.display.viewer.results import evaluated, result


@pytest.mark.parametrize(
    ("name", "value", "first"),
    [
        ("S", SR2.fill(1, 2, 3, 4, 5, 6), "von Mises"),
        ("load", SR2.fill(1, 2, 3).quantify("ksi"), "von Mises"),
        ("cauchy_stress", R2.identity(), "von Mises"),
        ("plastic_strain", SR2.fill(1, 2, 3), "equivalent strain"),
        ("state", SR2.fill(1, 2, 3), "norm"),
        ("P", R2([[1, 2, 3], [4, 5, 6], [7, 8, 9]]), "xx"),
        ("u", Vec.fill(1, 2, 3), "magnitude"),
        ("wave", Vec(np.array([1j, 2, 3])), "modulus x"),
    ],
)
def test_measures_suit_the_field_and_their_code_gives_their_number(name, value, first):
    measures = _measures.measures_of(name, value, {})
    assert measures[0].title == first
    for measure in measures:
        assert evaluated(measure.code.format("run"), value).item() == measure.function(value).item()


@pytest.mark.parametrize(
    ("numbers", "size"),
    [
        ([0.1, 2e8, np.nan, np.inf], 4),
        ([1, 2**24 + 1], 8),
        ([300, 300 + 1e-7], 8),
        ([1, 1e-60], 8),
        ([1e60], 8),
        ([np.nan, 2**24 + 1], 8),
        ([0.1, 0.1], 8),
        ([1, 1], 4),
    ],
)
def test_numbers_are_sent_in_single_precision_only_if_that_loses_nothing_shown(numbers, size):
    assert _page.narrowed(np.array(numbers)).itemsize == size


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda run: run.explore("stres"), AxisError, "closest: 'stress'"),
        (lambda run: run.explore(run.stress), TypeError, r"run\.assign"),
        (lambda run: run.explore(deformed="stress"), ValueError, "candidates are 'u'"),
        (lambda run: run.explore(vmax=Scalar(1).quantify("mm")), UnitError, "mm"),
        (lambda run: run.explore(vmax=np.nan), ValueError, "cannot end at nan"),
        (lambda run: run.isel(element=[]).explore(), ValueError, "no element to draw"),
        (lambda run: Fields(mesh=run.mesh).explore(), ValueError, "no field with entries"),
        (lambda run: run.explore().save("run.nc"), ValueError, r"suffix \.html"),
    ],
)
def test_mistakes_are_explained(call, error, message):
    with pytest.raises(error, match=message):
        call(result())


def test_it_opens_with_a_result_and_not_with_ids():
    run = result()
    run = run[["heat"]].assign(owner=run.heat > 1, position=run.mesh.position)
    explorer = run[["position", "owner", "heat"]].explore()
    assert explorer._quantities.items[explorer._start["quantity"]].field == "heat"


def test_too_much_data_says_what_to_select(monkeypatch, tmp_path):
    monkeypatch.setattr(_explorer, "MOST_SAVED", 10_000)
    with pytest.raises(MemoryError, match=r"run\[\['stress'\]\].*run.isel\(time=\[0, -1\]\)"):
        result().explore().save(tmp_path / "run.html")
    assert not list(tmp_path.iterdir())
    result()[["stress"]].isel(time=[0, -1]).explore().save(tmp_path / "run.html")


def test_only_a_large_result_needs_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "anywidget", None)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert result().explore()._repr_mimebundle_()["text/html"].startswith("<iframe")
    monkeypatch.setattr(_explorer, "MOST_EMBEDDED", 0)
    assert "pip install anywidget" in result().explore()._repr_mimebundle_()["text/plain"]


def test_the_command_writes_the_same_page_and_spares_another_program_s(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    neml2.save("run.nc", result())
    neml2.read("run.nc").explore().save("expected.html")
    assert [main(["explore", "run.nc"]) for _ in range(2)] == [0, 0]
    assert Path("run.html").read_text() == Path("expected.html").read_text()
    Path("index.html").write_text("<p>mine")
    assert (main(["explore", "run.nc", "index.html"]), Path("index.html").read_text()) == (2, "<p>mine")
    assert "--overwrite" in capsys.readouterr().err


@pytest.mark.parametrize(
    "command",
    [
        "@biomejs/biome@2.6.12 ci --error-on-warnings",
        "-p typescript@7.1.2 tsc",
    ],
    ids=["lint", "types"],
)
def test_the_scripts_pass_their_checks(command):
    if (npx := shutil.which("npx")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the checks of the scripts need Node.js")
    folder = Path(_page.__file__).with_name("page")
    done = subprocess.run([npx, "--yes", *command.split()], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

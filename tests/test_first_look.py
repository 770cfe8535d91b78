"""The README shows the code and the answers of its example, and the answers are right."""

import contextlib
import io
import re
import runpy

import numpy as np
import pytest

import neml2
from tests.pages import BLOCK, ROOT

EXAMPLE = ROOT / "examples" / "first_look.py"
README = (ROOT / "README.md").read_text()


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The folder that it ran in, and what it printed."""
    folder = tmp_path_factory.mktemp("first_look")
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()) as printed:
        patch.chdir(folder)
        patch.syspath_prepend(EXAMPLE.parent)
        runpy.run_path(str(EXAMPLE), run_name="__main__")
    return folder, printed.getvalue()


def test_the_readme_shows_the_code_and_what_it_prints(example):
    (block,) = BLOCK.finditer(README)
    assert EXAMPLE.read_text().replace("\nmake_samples.write_all()\n", "").endswith(block[2])
    assert f"```text\n{example[1]}```" in README
    assert re.search(r'pip install torch==\S+ "\.\[plot\]" && \S+ examples/first_look.py\n', README)


def test_the_file_for_paraview_holds_eshelbys_solution(example):
    run = neml2.read(example[0] / "plate_mises.e", sel={"time": 4})
    # In plane strain a disc's stress is uniform. Its mean and deviatoric parts are the remote ones times:
    stiffer, kappa = 20 / 200, 3 - 4 * 0.3
    mean, deviatoric = stiffer * (kappa + 1) / np.array([2 * stiffer + kappa - 1, 1 + stiffer * kappa])
    inside = run.stress.sel(element=run.mesh.elements("inclusion"))
    np.testing.assert_allclose(inside.component("xx"), 50 * (mean + deviatoric))
    np.testing.assert_allclose(inside.component("yy"), 50 * (mean - deviatoric))

    # The steel is in balance with it: the traction is continuous, to within one element's gradient.
    pole = run.mesh.probe(run.stress, (1.001, 0.001))
    assert pole.component("xx").item() == pytest.approx(50 * (mean + deviatoric), abs=3)
    hottest = run.mesh.centroid.sel(run.mises.idxmax(...))
    np.testing.assert_allclose(hottest.to_numpy(), [0, 1, 0], atol=0.05)

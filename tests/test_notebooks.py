"""The example notebooks run from top to bottom, and give the answers that they talk about."""

import os
import re
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import neml2

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
STRICT = "import neml2, warnings; warnings.simplefilter('error', neml2.MandelWarning)"
WEIGHTED_PRESSURE = np.average(np.linspace(100, 210, 12), weights=np.arange(1, 13))

# What each one's output must hold.
EXPECTED = {
    "explore_polycrystal": ["SR2[time=101, grain=300 | sr2=6]", "Goss"],
    "export_netcdf": ["Stress concentration: 3.000"],
    "fields_on_a_mesh": ["Fields[time=5, node=1353, element=1280]", "Stress concentration: 2.9", "'time': 4"],
    "find_axis_bug": [
        "'grain' and 'grains' are nearly the same name",
        "weighted = pressure(stress) * fraction",
        f"Mean pressure: {WEIGHTED_PRESSURE:.2f}",
        "divide made 72 NaNs",
        "In[",
    ],
}

every_notebook = pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.ipynb")), ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


@every_notebook
def test_runs(path, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(neml2.__file__).parents[1]), prepend=os.pathsep)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(STRICT))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    text = "\n".join(output.get("text") or output.data["text/plain"] for output in outputs)
    for expected in EXPECTED[path.stem]:
        assert expected in text
    assert any('class="neml2' in output.get("data", {}).get("text/html", "") for output in outputs)
    for cell in code_cells(notebook):
        if ".plot" in cell.source:
            assert any("image/png" in output.get("data", {}) for output in cell.outputs), cell.source


@every_notebook
def test_is_stored_without_outputs_and_never_needs_the_storage(path):
    for cell in code_cells(nbformat.read(path, as_version=4)):
        assert (cell.outputs, cell.execution_count) == ([], None)
        assert not re.search(r"\.data\b|reshape|squeeze|sqrt\(2", cell.source)


def test_all_are_there():
    assert sorted(path.stem for path in EXAMPLES.glob("*.ipynb")) == sorted(EXPECTED)

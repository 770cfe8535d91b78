"""The example notebooks run from top to bottom, and give the answers that they talk about."""

import re

import nbformat
import numpy as np
import pytest

from tests.notebooks import NOTEBOOKS, execute

WEIGHTED_PRESSURE = np.average(np.linspace(100, 210, 12), weights=np.arange(1, 13))

# What each one's output must hold.
EXPECTED = {
    "explore_polycrystal": ["SR2[time=101, grain=300 | sr2=6]", "Goss"],
    "export_netcdf": ["Stress concentration: 3.000"],
    "fields_on_a_mesh": ["Fields[time=5, node=1353, element=1280]", "Stress concentration: 2.9", "'time': 4"],
    "find_axis_bug": [
        "mul([time grain], [time]) pairs grain with time",
        "the result is [grain], but [time] was expected",
        "0 problems, 0 unchecked",
        "'grain' and 'crystal' both have size 12",
        f"Mean pressure: {WEIGHTED_PRESSURE:.2f}",
        "divide made 72 NaNs",
        "In[",
    ],
}

every_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


@every_notebook
def test_runs(path):
    notebook = execute(path)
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
    assert sorted(path.stem for path in NOTEBOOKS) == sorted(EXPECTED)

"""Running the example notebooks. The results stay under build/, so that the site need not run them again."""

import os
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from tests.pages import ROOT

NOTEBOOKS = sorted(ROOT.glob("examples/*.ipynb"))
EXECUTED = ROOT / "build" / "notebooks"
STRICT = "import warnings; warnings.filterwarnings('error', category=UserWarning, module='__main__')"


def execute(path):
    """The notebook with its outputs, from a new kernel in an empty folder."""
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(STRICT))
    with tempfile.TemporaryDirectory() as folder:
        environment = {name: text for name, text in os.environ.items() if name != "MPLBACKEND"} | {
            "PYTHONPATH": os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")]),
            "IPYTHONDIR": str(Path(folder, "ipython")),
            "OMP_NUM_THREADS": "1",
        }
        NotebookClient(notebook, timeout=300).execute(cwd=folder, env=environment)
    del notebook.cells[0]
    EXECUTED.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, EXECUTED / path.name)
    return notebook


def with_outputs(path):
    """The last result, unless the notebook or the library has changed since."""
    result = EXECUTED / path.name
    changed = max(source.stat().st_mtime for source in [path, *ROOT.glob("neml2/**/*.py")])
    if result.exists() and result.stat().st_mtime > changed:
        return nbformat.read(result, as_version=4)
    return execute(path)

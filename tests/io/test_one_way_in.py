"""`read`, `load`, `open_dataset`, xarray's engine and the command agree on every file."""

import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import neml2
from neml2.cli import main
from neml2.testing import assert_allclose, assert_identical
from tests.conftest import SHARED_DATA
from tests.io.files import SYMMETRIC, write_exodus

SUFFIXES = {".csv", ".e", ".ex2", ".exo", ".hdf5", ".nc", ".pt", ".pvd", ".vtk", ".vtm", ".vtu", ".xdmf"}
SUFFIXES |= {".dat", ".frd"}
FILES = sorted(str(x.relative_to(SHARED_DATA)) for x in SHARED_DATA.glob("*/**/*") if x.suffix in SUFFIXES)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", [*FILES, "meshes/noh.exo.3.*"])
def test_the_ways_in_agree(shared_data, tmp_path, name):
    pytest.importorskip("pyvista")
    run = neml2.read(path := shared_data / name)
    assert_identical(neml2.load(path), dict(run))
    for opener in (neml2.open_dataset, lambda path: xr.open_dataset(path, engine="neml2")):
        with opener(path) as dataset:
            fields = neml2.Fields(dataset)
        assert_identical(fields, run)
        assert (list(fields), fields.mesh, fields.attrs.keys()) == (list(run), run.mesh, run.attrs.keys())
    assert main(["convert", str(path), str(tmp_path / "out.nc")]) == 0
    converted = neml2.read(tmp_path / "out.nc")
    assert_allclose(converted, run, rtol=1e-15, atol=0, equal_nan=True)
    assert converted.mesh == run.mesh


def test_open_mfdataset_joins_restarts_on_their_mesh(run, tmp_path):
    pytest.importorskip("dask")
    neml2.save(tmp_path / "a.e", run.isel(time=[0, 1]))
    neml2.save(tmp_path / "b.e", run.isel(time=[2]))
    options = {"data_vars": "minimal", "coords": "different", "compat": "equals"}
    with xr.open_mfdataset(str(tmp_path / "*.e"), engine="neml2", **options) as dataset:
        assert dataset["stress"].chunks[0] == (2, 1)
        joined = neml2.Fields(dataset)
    np.testing.assert_allclose(joined.stress.to_numpy(), run.stress.to_numpy())
    assert joined.mesh == run.mesh


def test_the_engine_takes_our_options_and_xarrays(tmp_path):
    path = write_exodus(tmp_path / "a.e", element={f"e_{x}": [np.full((2, 2), 4.0)] for x in SYMMETRIC})
    with xr.open_dataset(path, engine="neml2", shear="engineering", drop_variables="block") as dataset:
        assert (dataset["e"].values[0, 0].tolist(), "block" in dataset) == ([4, 4, 4, 2, 2, 2], False)


def test_xarray_finds_the_engine_without_importing_torch():
    code = "import sys, xarray; print('neml2' in xarray.backends.list_engines(), 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True", "False"]


def test_kinds_of_variables_that_share_names_are_gathered_apart(tmp_path):
    element = {name: [np.ones((2, 2))] for name in ["u_x", *[f"s_{x}" for x in SYMMETRIC]]}
    nodal = {name: np.ones((2, 4)) for name in ("u_x", "u_y", "u_z", "s")}
    run = neml2.read(write_exodus(tmp_path / "a.e", element=element, nodal=nodal))
    kinds = {name: (type(x).__name__, x.dims[1]) for name, x in run.items() if "time" in x.dims}
    assert kinds == {
        "u_x": ("Scalar", "element"),
        "s": ("SR2", "element"),
        "u": ("Vec", "node"),
        "s_node": ("Scalar", "node"),
    }

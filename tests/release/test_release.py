"""Programs and files from a release keep working. The files in `0.1.0` were written by that release."""

import pickle
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

import neml2
from neml2.testing import assert_allclose, assert_identical
from tests.release import samples
from tests.release.api import public_names

RELEASE = Path(__file__).parent / "0.1.0"
FORMAT_1 = Path(__file__).parents[1] / "io" / "format_1"
FORMAT_2 = FORMAT_1.with_name("format_2")


def test_pickles_of_every_type_open():
    found, expected = pickle.loads((RELEASE / "values.pickle").read_bytes()), samples.values()
    assert found.keys() == expected.keys()
    for name in expected:
        assert_identical(found[name], expected[name])


def test_an_exported_program_runs_at_another_size():
    fields = samples.values(steps=5)
    results = torch.export.load(RELEASE / "doubled.pt2").module()(fields)
    for name, value in fields.items():
        result = results[name]
        assert (type(result), result.dims, result.roles) == (type(value), value.dims, value.roles)
        assert torch.equal(result.data, 2 * value.data)


def test_the_frozen_files_name_no_path():
    with zipfile.ZipFile(RELEASE / "doubled.pt2") as archive:
        contents = [archive.read(name) for name in archive.namelist()]
    for content in [*contents, (RELEASE / "values.pickle").read_bytes()]:
        assert not re.search(rb"/\w+/[\w./-]+\.py", content)


@pytest.mark.parametrize("name", ["by_module.pickle", "by_module.pt", "by_name.pickle", "by_name.pt"])
def test_every_stored_class_opens(name):
    """The earlier files name the module of each class, and the later only `_stored`."""
    path = RELEASE.with_name("pickles") / name
    if name.endswith("pt"):
        check_all_that_is_stored(torch.load(path))
    else:
        check_all_that_is_stored(found := pickle.loads(path.read_bytes()))
        assert found["fit"].E.to_numpy().tolist() == [200, 70]


def check_all_that_is_stored(found):
    expected = samples.all_that_is_stored()
    for name, thing in expected.items():
        assert_identical(found[name], thing)
    assert found["run"].mesh == expected["run"].mesh
    assert_identical(*[each["picked"].mean("element", weights="volume") for each in (found, expected)])


def modules_named_in(content):
    return set(re.findall(rb"neml2_named[a-z0-9_.]*[a-z0-9_]", content))


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_a_new_pickle_names_one_module(protocol):
    content = pickle.dumps(samples.all_that_is_stored() | {"fit": neml2.Parameters(E=200)}, protocol)
    assert modules_named_in(content) == {b"neml2_named._stored"}
    check_all_that_is_stored(pickle.loads(content))


def test_a_new_program_needs_no_other_private_module(tmp_path):
    torch.export.save(neml2.export(samples.doubled, samples.values()), tmp_path / "doubled.pt2")
    with zipfile.ZipFile(tmp_path / "doubled.pt2") as archive:
        named = modules_named_in(b" ".join([archive.read(name) for name in archive.namelist()]))
    # The last is only a note of where each step was traced, which torch does not import.
    assert named <= {b"neml2_named.types", b"neml2_named._stored", b"neml2_named.derivatives._export._"}


def test_every_public_name_is_still_there():
    assert sorted(set((RELEASE / "names.txt").read_text().split()) - public_names()) == []


@pytest.mark.parametrize("name", ["units.pickle", "units.nc"])
def test_values_in_either_kind_of_unit_open(name):
    is_pickle = name.endswith("pickle")
    found = pickle.loads((RELEASE / name).read_bytes()) if is_pickle else neml2.read(FORMAT_1 / name)
    expected = samples.with_units()
    for key, value in (expected if is_pickle else neml2.Fields(expected)).items():
        assert_allclose(found[key], value, rtol=1e-15, atol=0)
        assert dict(found[key].attrs) == dict(value.attrs)
    assert found["stated"].to_units("GPa").component("xx").to_numpy().tolist() == [0, 0.00075]
    assert [found[f"{kind}_spread"].to_units("K").item() for kind in ("stated", "quantified")] == [5, 5]


@pytest.mark.parametrize("name", ["run.pickle", "run.pt", "mesh.nc", "mesh.zarr", "mesh.e", "mesh.pvd"])
def test_a_run_with_a_mesh_and_units_opens(name):
    if name.startswith("mesh"):
        found = neml2.read(FORMAT_1 / name)
    else:
        found = (
            torch.load(RELEASE / name) if name == "run.pt" else pickle.loads((RELEASE / name).read_bytes())
        )
    expected = samples.run_on_a_mesh()
    for key, value in expected.items():
        assert_allclose(found[key], value, rtol=1e-15, atol=0)
        assert found[key].units == value.units
    assert_identical(found.mesh.position, expected.mesh.position)
    assert found.mesh == expected.mesh or name == "mesh.pvd"  # which has no blocks or sets
    assert found.attrs["title"] == "two bricks"
    assert found.mesh.volume.to_units("mm^3").to_numpy() == pytest.approx([1, 3])
    assert found.spread.to_units("K").to_numpy().tolist() == [5, 10]


def test_a_plane_mesh_of_format_2_opens():
    run = neml2.read(FORMAT_2 / "plane.nc")
    assert (run.coords["element"].tolist(), run.attrs["title"]) == ([7, 5], "a plate and a wedge")
    assert run.stress.to_units("kPa").to_numpy() / 1000 == pytest.approx(np.arange(12).reshape(2, 6))
    assert run.u.sel(node=15).to_numpy().tolist() == [12, 13, 14]
    assert run.mesh.volume.to_units("mm^2").to_numpy() == pytest.approx([2, 0.5])
    assert [run.mesh.elements(name).tolist() for name in ("plate", "wedge")] == [[7], [5]]
    assert [sorted(run.mesh.nodes(name)) for name in ("left", "bottom")] == [[11, 14], [11, 12, 15]]


def test_a_moving_mesh_of_format_2_opens():
    run = neml2.read(FORMAT_2 / "moving.nc")
    assert (run.coords["time"].tolist(), run.F.dims) == ([0.5, 4], ("time", "element", "r2_i", "r2_j"))
    assert run.F.to_numpy().ravel().tolist() == list(range(36))
    assert (run.rate.roles[-1], run.rate.sel(slip="b").to_numpy().tolist()) == ("sub", [[1, 3], [5, 7]])
    assert run.mesh.volume.to_units("mm^3").to_numpy() == pytest.approx(np.array([[1, 3], [8, 24]]))
    assert run.sel(time=4).mesh.position.sel(node=111).to_numpy().tolist() == [8, 2, 2]

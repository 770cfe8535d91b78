"""Installing, importing and removing the two packages, in every order."""

import sys
import zipfile
from importlib import metadata

import pytest

from tests.environments import Environment, build_wheel, copy_of_the_project, run

THEIRS = "import neml2; assert neml2.load_model and not hasattr(neml2.types.SR2, 'dims')"
OURS = "import neml2, neml2_named; assert neml2.types.SR2 is neml2_named.SR2"

BOTH = """
import {first}.types, {second}.types, sys, torch
from torch.utils import _pytree as pytree
ours = neml2_named.SR2.ones(3).named("grain")
for value in (ours, ours.to_neml2()):
    spec = pytree.treespec_loads(pytree.treespec_dumps(pytree.tree_structure(value)))
    assert spec.type is type(value)
assert type(value).__module__.startswith("neml2.types") and neml2.load_model
"""
WRITE = """
import neml2_named as ours, pickle, torch
run = ours.Fields({"stress": ours.SR2.fill(1, 2, 3).expand_dims(time=[0.0, 0.5])})
open("run.pickle", "wb").write(pickle.dumps(run))
torch.save(run, "run.pt")
torch.export.save(ours.export(ours.types.tr, run.stress), "trace.pt2")
"""
READ = """
import pickle, torch
for run in (pickle.load(open("run.pickle", "rb")), torch.load("run.pt")):
    trace = torch.export.load("trace.pt2").module()(run.sel(time=[0.5, 0]).stress)
    assert (trace.dims, trace.data.tolist()) == (("time",), [6, 6])
"""


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    run(
        sys.executable,
        "-m",
        "pip",
        "download",
        "--no-deps",
        f"neml2=={metadata.version('neml2')}",
        cwd=folder,
    )
    return {"theirs": next(folder.glob("neml2-*.whl")), "ours": build_wheel(folder)}


def test_the_wheels_share_no_file(wheels):
    theirs, ours = [set(zipfile.ZipFile(wheel).namelist()) for wheel in wheels.values()]
    assert "neml2/__init__.py" in theirs
    assert not theirs & ours


def test_ours_first_and_then_without_theirs(wheels, tmp_path):
    environment = Environment(tmp_path).install(wheels["ours"])
    environment.python(WRITE.replace("neml2_named", "neml2"))
    environment.install(wheels["theirs"])
    environment.python(BOTH.format(first="neml2_named", second="neml2") + READ + WRITE)
    assert environment.run("neml2", "--version").startswith("neml2-named")
    assert "stubs" not in environment.python("import sys; print(sys.path)")  # checkers see theirs
    environment.uninstall("neml2")
    environment.python(READ + OURS)


def test_theirs_first_and_then_without_ours(wheels, tmp_path):
    environment = Environment(tmp_path).install(wheels["theirs"]).install(wheels["ours"])
    environment.python(BOTH.format(first="neml2", second="neml2_named"))
    environment.uninstall("neml2-named")
    assert environment.python(THEIRS + "; print(neml2.__file__)").startswith(str(environment.packages))


def test_theirs_keeps_its_name_behind_a_clone_or_an_install_of_ours(wheels, tmp_path):
    zipfile.ZipFile(wheels["ours"]).extractall(tmp_path / "installed")
    for folder in (tmp_path / "installed", copy_of_the_project(tmp_path / "clone")):
        program = BOTH.format(first="neml2", second="neml2_named") + "print(neml2_named.__file__)"
        assert run(sys.executable, "-c", program, cwd=folder).startswith(str(folder))


def test_values_and_errors_cross_to_dask_workers(tmp_path):
    program = """
if __name__ == "__main__":
    import distributed, neml2, neml2_named as ours, pytest
    with distributed.Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client:
        stress = ours.SR2.fill(1, 2, 3).expand_dims(time=[0.5])
        assert client.submit(ours.types.tr, stress).result().sel(time=0.5).item() == 6
        with pytest.raises(ours.AxisError, match="no axis 'tmie'"):
            client.submit(ours.SR2.sum, stress, "tmie").result()
"""
    (tmp_path / "cluster.py").write_text(program)
    run(sys.executable, "cluster.py", cwd=tmp_path)

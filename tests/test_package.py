import ast
import doctest
import inspect
import os
import pickle
import re
import subprocess
import sys
import traceback
from collections import Counter
from pathlib import Path

import pytest

import neml2
from tests.release.api import MODULES as PUBLIC_MODULES


def run(program, *paths):
    path = os.pathsep.join(map(str, [*paths, Path(neml2.__file__).parents[1]]))
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True)


def test_the_types_load_no_heavy_library():
    heavy = {"xarray", "pandas", "netCDF4", "matplotlib", "dask", "scipy", "torch._dynamo"}
    result = run(f"import sys, neml2.types; print(sorted({heavy} & set(sys.modules)))")
    assert (result.stdout, result.stderr) == ("[]\n", "")


@pytest.mark.parametrize("order", [("neml2", "neml2_named"), ("neml2_named", "neml2")], ids="-".join)
def test_every_module_runs_once_whichever_name_imports_it(order):
    result = run(f"""
import importlib, pkgutil, sys
package = importlib.import_module({order[0]!r})
for found in pkgutil.walk_packages(package.__path__, "{order[0]}."):
    rest = found.name.partition(".")[2]
    if rest != "__main__":
        first, second = [importlib.import_module(f"{{name}}.{{rest}}") for name in {order}]
        assert first is second and first.__name__ == first.__spec__.name == "neml2_named." + rest, rest
print(sys.modules["neml2"] is sys.modules["neml2_named"])
""")
    assert (result.stdout, result.stderr) == ("True\n", "")


def test_no_source_relies_on_the_name_that_may_be_argonne_s():
    package, found = Path(neml2.__file__).parent, set()
    for path in package.rglob("*.py"):
        text = path.read_text()
        if re.search(r"""^\s*(import|from) neml2|__module__ = ["']|["']neml2(\.[\w.]*)?["']""", text, re.M):
            found.add(path.relative_to(package).as_posix())
    about_the_name = {"__init__.py", "_environment.py", "_core/_argonne.py"}
    assert found - about_the_name == {"cli/_arguments.py", "_xarray/_convention.py"}  # no modules there


@pytest.mark.parametrize("cls", [neml2.AxisError, neml2.FileFormatError])
def test_the_examples_of_the_classes_that_doctest_misses(cls):
    (examples,) = doctest.DocTestFinder(recurse=False).find(cls, module=False, globs={})
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert runner.run(examples).failed == 0


@pytest.mark.parametrize("use", [neml2.lift, neml2.Scalar.to_neml2])
def test_the_bridge_says_what_to_install(use):
    with pytest.raises(ImportError, match="pip install neml2=="):
        use(neml2.Scalar(1))


def public_names():
    for module in PUBLIC_MODULES:
        for name in module.__all__:
            thing = getattr(module, name)
            if inspect.isfunction(thing) or inspect.isclass(thing):
                yield name, thing
            if inspect.isclass(thing):
                for owner in thing.__mro__:
                    if owner.__module__.startswith("neml2"):
                        for member, method in vars(owner).items():
                            if not member.startswith("_") and (
                                inspect.isroutine(method) or isinstance(method, property)
                            ):
                                yield f"{owner.__name__}.{member}", method


def test_every_public_name_has_a_docstring_with_an_example():
    assert sorted({name for name, thing in public_names() if ">>>" not in (thing.__doc__ or "")}) == []


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'laod'"):
        _ = neml2.laod
    assert "load" in dir(neml2)


def test_no_folder_has_more_than_20_files():
    root = Path(__file__).parents[1]
    counts = Counter(path.parent for top in ("neml2", "tests") for path in (root / top).rglob("*.py"))
    assert [folder.relative_to(root).as_posix() for folder, count in counts.items() if count > 20] == []


def test_no_package_imports_another_s_private_module():
    package, found = Path(neml2.__file__).parent, []
    for path in package.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level and node.module:
                module = path.parents[node.level - 1].joinpath(*node.module.split(".")).with_suffix(".py")
                if module.exists() and module.name.startswith("_") and module.parent not in path.parents:
                    found.append(f"{path.relative_to(package)}: {node.module}")
    assert found == ["__init__.py: types._apply"]  # it needs Tensor, and is no name of neml2.types


@pytest.mark.parametrize(
    ("mistake", "builtin"),
    [
        (lambda x: x.sum("tmie"), ValueError),
        (lambda x: x.sel(time=7), KeyError),
        (lambda x: x.isel(time=7), IndexError),
        (lambda x: x * [1, 2], TypeError),
        (bool, RuntimeError),
    ],
)
def test_errors_print_under_the_name_to_catch_and_pickle(mistake, builtin):
    with pytest.raises(builtin) as caught:
        mistake(neml2.Scalar([1, 2], dims="time", coords={"time": [0, 1]}))
    assert traceback.format_exception_only(caught.value)[0].startswith("neml2.AxisError: ")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copy, neml2.AxisError)
    assert (type(copy), str(copy)) == (type(caught.value), str(caught.value))

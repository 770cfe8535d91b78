"""Run these first on a new torch: they say which of its private names has moved."""

import re
from pathlib import Path

import pytest

import neml2
from neml2._compat._private import PRIVATE_NAMES, find
from tests.test_package import run


@pytest.mark.parametrize("name", PRIVATE_NAMES)
def test_torch_still_has(name):
    place, feature = PRIVATE_NAMES[name]
    assert find(name) is not None, f"torch has moved {name} from {place}, which costs {feature}"


def test_without_any_of_them_the_package_still_works():
    result = run("""
import pkgutil, torch
pkgutil.resolve_name = lambda place: object()
import neml2
stress = neml2.SR2.fill(1, 0, 0).expand_dims(point=torch.arange(2000))
assert neml2.types.von_mises(2 * stress).sel(point=7).item() == 2
assert "point" in repr(stress)
assert neml2.jacobian(neml2.types.tr, stress).shape == (2000, 6)
neml2.export(neml2.types.tr, stress)
""")
    assert re.search(
        "RuntimeError: torch .* has no tree_leaves in .*, which is needed for export", result.stderr
    )


def test_no_other_package_uses_one():
    package = Path(neml2.__file__).parent
    private = re.compile(r'(?<!")\btorch(\.\w+)*\.(_(?!_)|experimental)|from torch\S* import [^\n]*\b_\w')
    users = {path.parent.name for path in package.rglob("*.py") if private.search(path.read_text())}
    assert users <= {"_compat"}

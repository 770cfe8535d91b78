"""In a clone or an editable install, runs the folder `neml2` under this name. A wheel renames that folder."""

import importlib.util
import sys
from pathlib import Path

spec = importlib.util.spec_from_file_location(__name__, Path(__file__).parents[1] / "neml2" / "__init__.py")
sys.modules[__name__] = package = importlib.util.module_from_spec(spec)
spec.loader.exec_module(package)

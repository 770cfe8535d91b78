"""An editable install has this as `neml2_named.py`. It runs our first `neml2` on the path under that name."""

import importlib.util
import sys
from pathlib import Path

folders = [Path(folder, "neml2").absolute() for folder in sys.path]
source = next(folder for folder in folders if (folder / "_environment.py").exists())
spec = importlib.util.spec_from_file_location(__name__, source / "__init__.py")
sys.modules[__name__] = package = importlib.util.module_from_spec(spec)
spec.loader.exec_module(package)

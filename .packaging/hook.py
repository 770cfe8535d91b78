"""The build hook. The source has one import name, and this adds a module and stubs for the other,
and the backend for xarray.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

STUBS = "_neml2_named_stubs"


def stubs(source: Path, name: str) -> Iterator[tuple[Path, str]]:
    """A stub for each public module, which takes everything from that module under `name`."""
    yield Path("py.typed"), ""
    for file in source.rglob("*.py"):
        path = file.relative_to(source)
        parts = path.parent.parts if path.stem == "__init__" else path.with_suffix("").parts
        if not any([part.startswith("_") for part in parts]):
            version = "" if parts else "\n__version__: str\n"
            yield path.with_suffix(".pyi"), f"from {'.'.join([name, *parts])} import *\n{version}"


class SecondName(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here, is_editable = Path(__file__).parent, version == "editable"
        first, second = ("neml2", "neml2_named") if is_editable else ("neml2_named", "neml2")
        files = {Path(STUBS, second, path): text for path, text in stubs(here.with_name("neml2"), first)}
        files[Path(STUBS, "__init__.py")] = (here / "stubs.py").read_text()
        files[Path(f"{STUBS}.pth")] = f"import {STUBS}\n"
        files[Path("_neml2_named_xarray.py")] = (here / "xarray_backend.py").read_text()
        files[Path(f"{second}.py")] = (
            here / ("own_name.py" if is_editable else "shared_name.py")
        ).read_text()

        self.folder = tempfile.TemporaryDirectory()
        for path, text in files.items():
            written = self.folder.name / path
            written.parent.mkdir(parents=True, exist_ok=True)
            written.write_text(text)
            build_data["force_include"][str(written)] = path.as_posix()

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.folder.cleanup()

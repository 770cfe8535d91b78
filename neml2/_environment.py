"""The optional packages that are installed: those of our extras, and Argonne's, which takes the name `neml2`.

Our code always runs as `neml2_named`, so pickles and exported programs hold that name.
"""

import importlib
import importlib.util
import os
import sys
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

OWN_NAME, SHARED_NAME = "neml2_named", "neml2"


def _find_argonne() -> ModuleSpec | None:
    """A package `neml2` that is not ours, even if ours comes before it on the path."""
    specs = [finder.find_spec(SHARED_NAME, None) for finder in sys.meta_path if hasattr(finder, "find_spec")]
    specs += [PathFinder.find_spec(SHARED_NAME, [folder]) for folder in sys.path]
    for spec in specs:
        if spec and spec.origin and spec.submodule_search_locations:
            namesake = os.path.join(os.path.dirname(spec.origin), os.path.basename(__file__))
            if not os.path.exists(namesake):
                return spec
    return None


ARGONNE = _find_argonne()
IMPORT_NAME = OWN_NAME if ARGONNE else SHARED_NAME  # what users call this package


def import_extra(module: str, purpose: str, extra: str = "parallel") -> ModuleType:
    """Import a module of an extra, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        package = {"yaml": "PyYAML", "vtkmodules": "pyvista"}.get(package, package)
        raise ImportError(
            f"{purpose} needs {package}. Install the extra {extra!r}, or run: pip install {package}"
        ) from error


def former_names(dotted: str) -> list[str]:
    """The name of one of our classes in files from 0.1.0, unless Argonne's package now has that name."""
    package, dot, rest = dotted.partition(".")
    return [SHARED_NAME + dot + rest] if package == OWN_NAME and not ARGONNE else []


def settle_shared_name() -> None:
    """Make the `neml2` that is being imported Argonne's package if it is installed, and ours otherwise."""
    if ARGONNE and ARGONNE.loader:
        sys.modules[SHARED_NAME] = module = importlib.util.module_from_spec(ARGONNE)
        ARGONNE.loader.exec_module(module)
    else:
        take_shared_name()


def take_shared_name() -> None:
    sys.modules[SHARED_NAME] = sys.modules[OWN_NAME]
    sys.meta_path.insert(0, _Alias())


class _Alias(Loader):
    """Makes `neml2.x` the same module object as `neml2_named.x`, so that it does not run a second time."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        if package != SHARED_NAME or rest == "__main__":
            return None
        real = importlib.util.find_spec(OWN_NAME + name.removeprefix(package))
        if real is None:
            return None
        alias = ModuleSpec(name, self, origin=real.origin, loader_state=real)
        alias.submodule_search_locations = real.submodule_search_locations
        return alias

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module = importlib.import_module(spec.loader_state.name)
        spec.loader_state = module.__spec__
        return module

    def exec_module(self, module: ModuleType) -> None:
        """Give the module back its own spec, which Python has just replaced with the alias's."""
        if module.__spec__ and module.__spec__.loader is self:
            module.__spec__ = module.__spec__.loader_state

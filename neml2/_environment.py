"""Argonne's `neml2` installs into the same folder as this package, and each overwrites the other's files."""

import warnings
from importlib import metadata


def warn_if_argonne_neml2_is_installed() -> None:
    try:
        version = metadata.version("neml2")
    except metadata.PackageNotFoundError:
        return
    warnings.warn(
        f"This environment holds both neml2-named and Argonne's neml2 {version}. They share the import name "
        "neml2 and overwrite each other's files, so they need separate environments. Uninstall both, then "
        "install one.",
        RuntimeWarning,
        stacklevel=2,
    )

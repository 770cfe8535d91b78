"""Tensors for solid mechanics in which every axis has a name and a role."""

import sys as _sys
from importlib import import_module as _import_module
from importlib import util as _util
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

if __name__ == "neml2":
    # Found in a clone. The package runs as `neml2_named`, and the imports below are only repeated from there.
    if "neml2_named" not in _sys.modules:
        _spec: _Any = _util.spec_from_file_location("neml2_named", __file__)
        _sys.modules["neml2_named"] = _util.module_from_spec(_spec)
        _spec.loader.exec_module(_sys.modules["neml2_named"])
    globals().update(__package__="neml2_named", __spec__=_sys.modules["neml2_named"].__spec__)
    _import_module("neml2_named._environment").settle_shared_name()

from . import _errors, _stored, types
from ._bridge import from_neml2, lift
from ._fields import Fields, align, concat
from ._mesh import Mesh
from ._parameters import Parameters
from ._units import UnitError
from .axes import AxisError
from .derivatives import chain, export, jacobian, jvp, seed, solve
from .types import MRP, R2, SR2, SSR4, WR2, MillerIndex, Quaternion, Scalar, Tensor, TensorWrapper, Value, Vec
from .types._apply import apply
from .types.verbs import dot

__version__ = "0.1.0"

_errors.shorten_tracebacks()

__all__ = [
    "MRP",
    "R2",
    "SR2",
    "SSR4",
    "WR2",
    "AxisError",
    "Fields",
    "FileFormatError",
    "Mesh",
    "MillerIndex",
    "Parameters",
    "Quaternion",
    "Recorder",
    "Scalar",
    "Tensor",
    "TensorWrapper",
    "UnitError",
    "Value",
    "Vec",
    "align",
    "apply",
    "chain",
    "concat",
    "crystal",
    "debug",
    "display",
    "dot",
    "export",
    "fit",
    "from_neml2",
    "from_xarray",
    "jacobian",
    "jvp",
    "lift",
    "load",
    "map_batches",
    "open_dataset",
    "read",
    "save",
    "seed",
    "solve",
    "testing",
    "to_xarray",
    "types",
]

# These load on first use, so that importing the types does not import xarray, pandas, scipy or netCDF4.
_LAZY_MODULES = ("crystal", "debug", "display", "testing")
_LAZY_NAMES = {
    **dict.fromkeys(["FileFormatError", "Recorder", "load", "open_dataset", "read", "save"], "io"),
    **dict.fromkeys(["from_xarray", "to_xarray"], "io"),
    "fit": "_fit",
    "map_batches": "parallel",
}

if _TYPE_CHECKING:
    from . import crystal, debug, display, testing
    from ._fit import fit
    from .io import FileFormatError, Recorder, from_xarray, load, open_dataset, read, save, to_xarray
    from .parallel import map_batches
else:

    def __getattr__(name: str) -> object:
        if name in _LAZY_MODULES:
            return _import_module(f".{name}", __name__)
        if name in _LAZY_NAMES:
            return getattr(_import_module(f".{_LAZY_NAMES[name]}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

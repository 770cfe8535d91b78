"""Values to and from xarray and files."""

from ._errors import FileFormatError, import_extra
from ._open import format_options, load, open_dataset
from ._read import read
from ._recorder import Recorder
from ._runs import Run, find_runs
from ._save import save
from ._xarray import from_xarray, to_xarray
from .readers import MeshReader

__all__ = ["FileFormatError", "Recorder", "from_xarray", "load", "open_dataset", "read", "save", "to_xarray"]

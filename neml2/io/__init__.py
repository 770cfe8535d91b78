"""Values to and from xarray and files."""

from ._convert import to_xarray
from ._errors import FileFormatError
from ._open import load, open_dataset
from ._recorder import Recorder
from ._save import save
from ._values import from_xarray

__all__ = ["FileFormatError", "Recorder", "from_xarray", "load", "open_dataset", "save", "to_xarray"]

"""Reading and writing files. Each format has a folder here, and a line in `_formats.py`."""

from .._xarray import from_xarray, to_xarray
from ._errors import FileFormatError
from ._files import as_path, replacing
from ._format import Option
from ._formats import FORMATS, find_format, listing, refuse_foreign, writers
from ._gather import GATHERING
from ._open import open_dataset, open_run, options_of
from ._read import load, read
from ._recorder import Recorder
from ._runs import Run, find_run
from ._save import save

__all__ = ["FileFormatError", "Recorder", "from_xarray", "load", "open_dataset", "read", "save", "to_xarray"]

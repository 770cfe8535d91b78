"""Finding the user's line behind an operation."""

import linecache
import os
import sys
from types import FrameType

import einops
import numpy as np
import torch

from .._environment import ARGONNE
from .._report import shortened

_FOLDERS = [os.path.dirname(os.path.dirname(__file__)), *torch.__path__, *einops.__path__, *np.__path__]
_FOLDERS += (ARGONNE and ARGONNE.submodule_search_locations) or []
_LIBRARIES = tuple([folder + os.sep for folder in _FOLDERS])


def is_library(frame: FrameType) -> bool:
    """Whether a frame belongs to this library, torch, einops, numpy or Argonne's NEML2."""
    return frame.f_code.co_filename.startswith(_LIBRARIES)


def source_line(frame: FrameType, line: int) -> tuple[str, int, str]:
    """The file, number and text of a line. The temporary file of a notebook's cell is called `In[3]`."""
    filename = frame.f_code.co_filename
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    cell = None if shell is None else shell.compile.format_code_name(filename)
    code = linecache.getline(filename, line, frame.f_globals).strip()
    return filename if cell is None else str(cell[1]), line, code


def show_place(filename: str, line: int) -> str:
    return f"{shortened(os.path.basename(filename), 40)}:{line}"

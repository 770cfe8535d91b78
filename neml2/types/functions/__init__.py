"""The mathematical functions, by topic. Each module's `__all__` exports its own."""

import typing as _typing

from ._algebra import *
from ._along_views import *
from ._comparison import *
from ._conversions import *
from ._elementary import *
from ._entrywise import *
from ._finite_strain import *
from ._matrix_functions import *
from ._measures import *
from ._rotate import *
from ._rotation_derivatives import *
from ._rotations import *
from ._tables import *

if not _typing.TYPE_CHECKING:  # mypy reads only a literal list; without one, it follows the imports
    __all__ = []
    __all__ += _algebra.__all__
    __all__ += _along_views.__all__
    __all__ += _comparison.__all__
    __all__ += _conversions.__all__
    __all__ += _elementary.__all__
    __all__ += _entrywise.__all__
    __all__ += _finite_strain.__all__
    __all__ += _matrix_functions.__all__
    __all__ += _measures.__all__
    __all__ += _rotate.__all__
    __all__ += _rotation_derivatives.__all__
    __all__ += _rotations.__all__
    __all__ += _tables.__all__

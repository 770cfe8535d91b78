"""The typed tensors and the functions on them."""

import typing as _typing

from . import functions as functions
from ._fixed import PrimitiveTensor as PrimitiveTensor
from ._fixed import TensorWrapper as TensorWrapper
from ._matrices import R2 as R2
from ._matrices import SR2 as SR2
from ._matrices import WR2 as WR2
from ._rotations import MRP as MRP
from ._rotations import Quaternion as Quaternion
from ._scalar import Scalar as Scalar
from ._ssr4 import SSR4 as SSR4
from ._tensor import Tensor as Tensor
from ._value import Value as Value
from ._vectors import MillerIndex as MillerIndex
from ._vectors import Vec as Vec
from ._views import AxisKind as AxisKind
from .functions import *

if not _typing.TYPE_CHECKING:  # mypy cannot read a computed __all__
    del dot, norm_sq, sum_sub_batch  # as in NEML2, these are only in `functions`; neml2.dot is different
    __all__ = [name for name in dir() if not name.startswith("_") and name != "verbs"]

"""The typed tensors and the functions on them."""

from . import functions
from ._fixed import PrimitiveTensor, TensorWrapper
from ._mrp import MRP
from ._quaternion import Quaternion
from ._r2 import R2
from ._scalar import Scalar
from ._sr2 import SR2
from ._ssr4 import SSR4
from ._tensor import Tensor
from ._value import Value
from ._vectors import MillerIndex, Vec
from ._wr2 import WR2

__all__ = [
    "MRP",
    "R2",
    "SR2",
    "SSR4",
    "WR2",
    "MillerIndex",
    "PrimitiveTensor",
    "Quaternion",
    "Scalar",
    "Tensor",
    "TensorWrapper",
    "Value",
    "Vec",
    "functions",
]

"""`Vec` and `MillerIndex`."""

from ..axes import XYZ, BaseAxis
from ._fixed import PrimitiveTensor


class Vec(PrimitiveTensor, base=[BaseAxis("vec", "vec", XYZ)]):
    """A vector, with components x, y, z.

    Examples:
        >>> from neml2.types import Vec
        >>> Vec.zeros(8).named("grain").dims
        ('grain', 'vec')
    """

    __slots__ = ()


class MillerIndex(PrimitiveTensor, base=[BaseAxis("miller", "miller", ("h", "k", "l"))]):
    """The Miller indices h, k, l of a lattice plane or direction.

    Examples:
        >>> from neml2.types import MillerIndex
        >>> MillerIndex.zeros(8).named("grain").dims
        ('grain', 'miller')
    """

    __slots__ = ()

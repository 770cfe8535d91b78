"""`SSR4`."""

from __future__ import annotations

from ..axes._components import MANDEL_WEIGHTS, SYMMETRIC, BaseAxis
from ._fixed import PrimitiveTensor


class SSR4(
    PrimitiveTensor, base=[BaseAxis(name, "sr2", SYMMETRIC, MANDEL_WEIGHTS) for name in ("ssr4_i", "ssr4_j")]
):
    """A fourth-order tensor with both minor symmetries, stored as a 6×6 Mandel matrix.

    Examples:
        >>> from neml2.types import SSR4
        >>> SSR4.zeros(8).named("grain").dims
        ('grain', 'ssr4_i', 'ssr4_j')
    """

    __slots__ = ()

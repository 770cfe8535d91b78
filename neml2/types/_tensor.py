"""`Tensor`, whose base rank is chosen at run time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import torch

from ..axes._errors import AxisError
from ..axes._layout import Layout, Names
from ._entry import eager_cache
from ._fixed import checked_shape
from ._inputs import Coords, Device, Dims, as_data, as_names, as_rank, check_reserved_sizes, named_layout
from ._value import Value


class Tensor(Value):
    """A value with any base shape, such as a Jacobian block.

    The axes are `k_ndim` k axes, `batch_ndim` batch axes and `sub_batch_ndim` sub axes; the rest are the
    base. The ranks default to 0, or to those of a `Tensor` that is wrapped again. `dims` names the axes
    before the base, or all of them. A base axis with a reserved name, such as `sr2` or `sr2_in`, has that
    type's size, labels and Mandel weights. The other arguments are those of `TensorWrapper`.

    Examples:
        >>> import torch
        >>> from neml2.types import Tensor
        >>> Tensor(torch.zeros(8, 6, 3), 1, dims=("grain", "sr2", "vec_in")).roles
        ('batch', 'base', 'base')
    """

    __slots__ = ()

    def __init__(
        self,
        data: Any,
        batch_ndim: int | None = None,
        sub_batch_ndim: int | None = None,
        *,
        k_ndim: int | None = None,
        dims: Dims | None = None,
        coords: Coords | None = None,
        attrs: Mapping[str, Any] | None = None,
        dtype: torch.dtype | None = None,
        device: Device | None = None,
    ) -> None:
        source, inherited = None, Layout()
        if isinstance(data, Value):
            if not isinstance(data, Tensor):
                raise TypeError(f"Tensor cannot wrap a {type(data).__name__}. Use Tensor.from_typed(...).")
            source, inherited, data = data, data._layout, data._data
        try:
            data = as_data(data, dtype, device)
            names = None if dims is None else as_names(dims)
            layout = _layout(data.shape, inherited, k_ndim, batch_ndim, sub_batch_ndim, names)
            self._initialise(data, layout, coords, attrs, source)
        except AxisError as error:
            error._add_context("Tensor", ())
            raise

    @property
    def batch_ndim(self) -> int:
        """The number of batch axes, without the sub axes.

        Examples:
            >>> from neml2.types import Tensor
            >>> Tensor.zeros(batch_shape=(8,), sub_batch_shape=(12,)).batch_ndim
            1
        """
        return len(self._layout.batch)

    @property
    def batch_shape(self) -> torch.Size:
        """The sizes of the batch axes, without the sub axes.

        Examples:
            >>> from neml2.types import Tensor
            >>> Tensor.zeros(batch_shape=(8,), sub_batch_shape=(12,)).batch_shape
            torch.Size([8])
        """
        return self._region_shape("batch")

    @property
    def base_ndim(self) -> int:
        """The number of base axes.

        Examples:
            >>> from neml2.types import Tensor
            >>> Tensor.zeros(base_shape=(6, 6)).base_ndim
            2
        """
        return len(self._layout.base)

    @classmethod
    def zeros(
        cls,
        *,
        batch_shape: Sequence[int] = (),
        sub_batch_shape: Sequence[int] = (),
        base_shape: Sequence[int] = (),
        dtype: torch.dtype | None = None,
        device: Device | None = None,
    ) -> Self:
        """Zeros with the given shape in each region, in float64 unless told otherwise.

        Examples:
            >>> from neml2.types import Tensor
            >>> Tensor.zeros(batch_shape=(8,), base_shape=(6, 6)).shape
            torch.Size([8, 6, 6])
        """
        shape = checked_shape("Tensor.zeros", (*batch_shape, *sub_batch_shape, *base_shape))
        data = torch.zeros(shape, dtype=dtype or torch.float64, device=device)
        return cls(data, len(batch_shape), len(sub_batch_shape))


@eager_cache
def _layout(
    shape: torch.Size,
    inherited: Layout,
    k_ndim: int | None,
    batch_ndim: int | None,
    sub_ndim: int | None,
    dims: Names | None,
) -> Layout:
    k = len(inherited.k) if k_ndim is None else as_rank(k_ndim, "k_ndim")
    batch = len(inherited.batch) if batch_ndim is None else as_rank(batch_ndim, "batch_ndim")
    sub = len(inherited.sub) if sub_ndim is None else as_rank(sub_ndim, "sub_batch_ndim")
    lead = k + batch + sub
    if lead > len(shape):
        raise AxisError(
            f"k_ndim={k}, batch_ndim={batch} and sub_batch_ndim={sub} need {lead} axes, but data of shape "
            f"{tuple(shape)} has {len(shape)}. Lower the ranks, or add the axes."
        )
    names = inherited.dims or (None,) * len(shape)
    layout = Layout(names[:k], names[k : k + batch], names[k + batch : lead], names[lead:])
    layout = layout.checked() if dims is None else named_layout(layout, dims, fixed_base=False)
    check_reserved_sizes(layout, shape)
    return layout

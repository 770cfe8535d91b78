"""Views of the regions whose shape can change: batch, sub, and a `Tensor`'s base."""

import math
from typing import Any

import torch

from ..._core import (
    CHOSEN,
    SAME,
    Core,
    CoreT,
    acting_along,
    as_rank,
    as_shape,
    carried_labels,
    convert_operands,
    entry_point,
    labels_without,
    line_up,
    moved,
    promote,
    weighted_alike,
    without_reserved_name,
    wrap,
    wrong_types,
)
from ..._engines import pick, select, with_new_axes, with_sub_rank
from ..._kernels.dtypes import on_bits
from ...axes import INPUT_SUFFIX, AxisError, Layout
from ._fixed_shape import BaseView, IndexedView
from ._keys import index_axes


class ShapedView(IndexedView[CoreT]):
    """A region whose shape can change. It is indexed as a torch tensor is, and new axes are unnamed.

    Examples:
        >>> from neml2.types import Scalar
        >>> x = Scalar([5, 6, 7], dims="time", coords={"time": [0.0, 0.5, 1.0]})
        >>> x.dynamic_batch[1:].coords["time"]
        array([0.5, 1. ])
    """

    __slots__ = ()

    @entry_point()
    def unsqueeze(self, dim: int = -1, n: int = 1) -> CoreT:
        """Insert `n` axes of size 1 at `dim`.

        Examples:
            >>> from neml2.types import Vec
            >>> Vec.zeros(4).sub_batch.unsqueeze().roles
            ('batch', 'sub', 'base')
        """
        at = self._position(dim, new_axes=1) - self._span.start
        return with_new_axes(self._value, self._ROLE, at, (None,) * n) if as_rank(n, "n") else self._value

    @entry_point()
    def squeeze(self, dim: int = -1) -> CoreT:
        """Remove the axis `dim`, which must have size 1.

        Examples:
            >>> from neml2.types import Vec
            >>> Vec.zeros(4, 1).dynamic_batch.squeeze().shape
            torch.Size([4, 3])
        """
        value, position = self._value, self._position(dim)
        if value._data.shape[position] != 1:
            raise AxisError(
                f"{value._layout.show(position)} has size {value._data.shape[position]}, not 1. "
                "Index or reduce it instead."
            )
        return select(value, position, 0)

    @entry_point()
    def expand(self, *shape: Any) -> CoreT:
        """A contiguous copy with the region broadcast to `shape`, in which -1 keeps a size.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.identity().dynamic_batch.expand(4, 8).shape
            torch.Size([4, 8, 6])
        """
        expanded = self.broadcast_to(*shape)
        return moved(expanded, expanded._data.contiguous())

    @entry_point()
    def broadcast_to(self, *shape: Any) -> CoreT:
        """Broadcast the region to `shape` as `expand` does, without a copy. Stretched axes lose labels.

        Examples:
            >>> from neml2.types import Tensor
            >>> Tensor([1, 2]).batch.broadcast_to(3).shape
            torch.Size([3, 2])
        """
        value, span, target = self._value, self._span, as_shape(shape)
        added = len(target) - self.ndim
        if added < 0 or any([size < -1 for size in target[:added]]):
            raise AxisError(
                f"{self._NAME} of shape {tuple(self.shape)} cannot become {target}. Give a size for each "
                "axis that is there, after those of the new ones."
            )
        stretched = []
        for position, size in enumerate(target[added:], span.start):
            current = value._data.shape[position]
            if size not in (-1, current):
                if current != 1 or size < 0:
                    raise AxisError(
                        f"{value._layout.show(position)} has size {current} and cannot become {size}. "
                        "Only size 1 stretches; new axes go first."
                    )
                stretched.append(value._layout.dims[position])
        padded = self.unsqueeze(0, added)
        data = padded._data.expand([-1] * span.start + list(target) + [-1] * (value.ndim - span.stop))
        return moved(padded, data, labels=labels_without(value, stretched))

    @entry_point()
    def flip(self, dim: int = 0) -> CoreT:
        """Reverse the axis `dim`, and its labels.

        Examples:
            >>> from neml2.types import Tensor
            >>> Tensor([1, 2]).base.flip().data
            tensor([2., 1.], dtype=torch.float64)
        """
        return pick(self._value, self._position(dim), slice(None, None, -1))

    @entry_point()
    def pad(self, dim: int = 0, *, before: int = 0, after: int = 0) -> CoreT:
        """Add zeros to the axis `dim`, `before` at its start and `after` at its end. It loses its labels.

        Examples:
            >>> from neml2.types import Tensor
            >>> Tensor([1, 2]).base.pad(before=1).data
            tensor([0., 1., 2.], dtype=torch.float64)
        """
        value, position = self._value, self._position(dim)
        if as_rank(before, "before") + as_rank(after, "after") == 0:
            return value
        data = torch.nn.functional.pad(value._data, [0, 0] * (value.ndim - position - 1) + [before, after])
        labels = labels_without(value, [value._layout.dims[position]])
        layout = without_reserved_name(value._layout, position)
        return SAME.result([acting_along(value, (position,))], data, layout, labels)

    @entry_point()
    def set(self, key: Any, other: CoreT) -> CoreT:
        """A copy in which the entries at `key` are those of `other`, which broadcasts to them.

        Examples:
            >>> from neml2.types import Tensor
            >>> Tensor([1, 2, 3]).base.set(slice(0, 2), Tensor(0)).data
            tensor([0., 0., 3.], dtype=torch.float64)
        """
        if not isinstance(other, type(self._value)):
            raise wrong_types(f"{self._NAME}.set", [type(self._value).__name__], [other])
        value, source = promote(convert_operands(CHOSEN, [self._value, other]))
        span = self._span
        target = index_axes(value, span.start, span.stop, key, self._ROLE)
        (slots, new), _, _ = line_up([target, source], broadcast_base=True)
        if torch.broadcast_shapes(slots.shape, new.shape) != target.shape:
            raise AxisError(
                f"the new entries would enlarge the selection, {target._describe()}. "
                "Expand the value first, or reduce the new entries."
            )
        (_, new), _ = weighted_alike([target, source], [slots, new])
        # Apply the key to a tensor of flat positions, to learn which entries it selects.
        count = math.prod(self.shape)
        numbers = torch.arange(count, device=value.device).reshape(self.shape)
        region = Layout().with_region(self._ROLE, value._layout.region(self._ROLE))
        where = index_axes(wrap(Core, numbers, region), 0, self.ndim, key, self._ROLE)._data.flatten()
        before, after = value.shape[: span.start], value.shape[span.stop :]
        new = new.expand(target.shape).reshape(*before, where.shape[0], *after)
        data = on_bits(
            lambda x, y: x.reshape(*before, count, *after).index_copy(span.start, where, y), value._data, new
        )
        return CHOSEN.result([value, source], data.reshape(value.shape), also=[target])


class DynamicBatchView(ShapedView[CoreT]):
    """`x.dynamic_batch`, and `x.batch` on a `Tensor`: the axes whose role is batch.

    Examples:
        >>> from neml2.types import Vec
        >>> Vec.zeros(4, 8).dynamic_batch[..., 0].shape
        torch.Size([4, 3])
    """

    __slots__ = ()
    _NAME, _ROLE = "dynamic_batch", "batch"


class TensorBaseView(ShapedView[CoreT], BaseView[CoreT]):
    """`x.base` on a `Tensor`. An axis loses a reserved name such as `sr2` if it is sliced or reordered.

    Examples:
        >>> from neml2.types import Tensor
        >>> Tensor.zeros(base_shape=(6, 3)).named("sr2", "vec").base[:3].dims
        (None, 'vec')
    """

    __slots__ = ()


class SubBatchView(ShapedView[CoreT]):
    """`x.sub_batch`: the sub axes.

    Examples:
        >>> from neml2.types import Scalar
        >>> Scalar.zeros(4, 12).sub_batch.retag(1).sub_batch[:3].shape
        torch.Size([4, 3])
    """

    __slots__ = ()
    _NAME, _ROLE = "sub_batch", "sub"

    @entry_point("sub_batch.retag")
    def retag(self, ndim: int) -> CoreT:
        """Make the last `ndim` of the batch and sub axes the sub axes. Nothing else changes.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar.zeros(4, 20).sub_batch.retag(1).sub_batch_shape
            torch.Size([20])
        """
        return with_sub_rank(self._value, ndim)

    @entry_point("sub_batch.flatten")
    def flatten(self) -> CoreT:
        """Make every sub axis a batch axis. The data is not reshaped.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar.zeros(4, 20).sub_batch.retag(1).sub_batch.flatten().roles
            ('batch', 'batch')
        """
        return with_sub_rank(self._value, 0)

    @entry_point()
    def expand_at(self, size: int, dim: int = 0) -> CoreT:
        """A contiguous copy, repeated along a new sub axis of this size at `dim`.

        Examples:
            >>> from neml2.types import Vec
            >>> Vec.zeros(4).sub_batch.expand_at(12).shape
            torch.Size([4, 12, 3])
        """
        padded = SubBatchView(self.unsqueeze(dim))
        shape = [-1] * padded.ndim
        shape[dim] = as_rank(size, "size")
        return padded.expand(*shape)

    @entry_point()
    def diagonalize(self) -> CoreT:
        """Turn the last sub axis into a diagonal matrix, whose columns are a new axis `<name>_in`.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([1, 2], 1, dims="slip").sub_batch.diagonalize()
            >>> x.dims, x.data.tolist()
            (('slip', 'slip_in'), [[1.0, 0.0], [0.0, 2.0]])
        """
        value, layout = self._value, self._value._layout
        if not layout.sub:
            raise AxisError("there is no sub axis to spread along a diagonal. Make one with retag.")
        position, name = self._position(-1), layout.sub[-1]
        twin = None if name is None else name + INPUT_SUFFIX
        labels = {**value._labels, **carried_labels(value, [name], [twin])}
        data = torch.diag_embed(value._data.movedim(position, -1), dim1=position, dim2=position + 1)
        layout = layout.with_region("sub", (*layout.sub, twin)).checked()
        return SAME.result([acting_along(value, (position,))], data, layout, labels)

"""Region views: `x.sub_batch` and its kin, which count axes within one region."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, ClassVar, Generic, Literal

import torch

from ..axes._components import INPUT_SUFFIX, base_axis
from ..axes._errors import AxisError
from ..axes._layout import Layout, Role
from ._alignment import line_up, promote
from ._core import FIXED_TYPES, NO_ATTRS, Core, CoreT, RegionOf, wrap
from ._entry import entry_point
from ._indexing import index_axes, index_region
from ._inputs import as_rank, as_shape
from ._naming import with_sub_rank
from ._operation import wrong_types
from ._tensor_axes import with_whole_axes

AxisKind = Literal["batch", "sub_batch", "base"]


class View(RegionOf, Generic[CoreT]):
    """Some axes of a value, counted from 0 or from -1 within their region.

    Examples:
        >>> from neml2.types import SR2
        >>> SR2.zeros(4, 12).sub_batch.retag(1).sub_batch.shape
        torch.Size([12])
    """

    __slots__ = ()
    _value: CoreT
    _NAME: ClassVar[str]
    _ROLE: ClassVar[Role]

    def __init__(self, value: CoreT) -> None:
        self._value = value

    def __repr__(self) -> str:
        return f"{self._value._describe()}.{self._NAME}"

    @property
    def shape(self) -> torch.Size:
        """The sizes of the region's axes.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.zeros(4).base.shape
            torch.Size([6])
        """
        return self._value._data.shape[self._span]

    @property
    def ndim(self) -> int:
        """The number of axes in the region.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.zeros(4, 8).dynamic_batch.ndim
            2
        """
        span = self._span
        return span.stop - span.start  # type: ignore[no-any-return]

    @property
    def _span(self) -> slice:
        return self._value._layout.span(self._ROLE)

    def _position(self, dim: int, new_axes: int = 0) -> int:
        """The place in `data.shape` of the region's axis `dim`, once it has `new_axes` more."""
        if type(dim) is not int and (isinstance(dim, bool) or not hasattr(dim, "__index__")):
            raise TypeError(
                f"dim counts axes within {self._NAME}, so it is an integer, not {dim!r}. "
                "The value's own methods take names."
            )
        span = self._span
        count = span.stop - span.start + new_axes
        if not -count <= dim < count:
            raise IndexError(
                f"dim {dim} is out of range for {self._NAME}, which has {count - new_axes} axes in "
                f"{self._value._describe()}."
            )
        return span.start + int(dim) % count  # type: ignore[no-any-return]

    def _layout_with_new_axes(self, position: int, count: int = 1) -> Layout:
        layout = self._value._layout
        names, at = layout.region(self._ROLE), position - self._span.start
        return layout.with_region(self._ROLE, names[:at] + (None,) * count + names[at:])


class KView(View[CoreT]):
    """`x.k`: the k axes.

    Examples:
        >>> from neml2.types import Vec
        >>> Vec([[1, 0, 0], [0, 1, 0]], k_ndim=1).k.shape
        torch.Size([2])
    """

    __slots__ = ()
    _NAME, _ROLE = "k", "k"


class BaseView(View[CoreT]):
    """`x.base`: the base axes, whose shape the type fixes.

    Examples:
        >>> from neml2.types import R2
        >>> R2.identity().base.ndim
        2
    """

    __slots__ = ()
    _NAME, _ROLE = "base", "base"

    @entry_point("base.transpose")
    def transpose(self, dim0: int = -2, dim1: int = -1) -> CoreT:
        """Swap two base axes. A `Tensor`'s names move too, except a type's own pair, such as `r2_i`, `r2_j`.

        Examples:
            >>> from neml2.types import R2
            >>> R2.fill(0, 1, 0, 0, 0, 0, 0, 0, 0).base.transpose().data[1, 0].item()
            1.0
        """
        value = self._value
        if self.ndim < 2:
            raise TypeError(f"base.transpose takes a base of two axes or more, not {value._describe()}.")
        first, second = self._position(dim0), self._position(dim1)
        dims = list(value._layout.dims)
        pair = dims[min(first, second)], dims[max(first, second)]
        own_pairs = [
            tuple([f"{name}{end}" for name in base]) for base in FIXED_TYPES for end in ("", INPUT_SUFFIX)
        ]
        if pair not in own_pairs:  # or else reading by name would undo the transposition
            dims[first], dims[second] = dims[second], dims[first]
        return value._with_axes(value._data.transpose(first, second), value._layout.renamed(dims))


class IndexedView(View[CoreT]):
    """A view that can be indexed. Iterating over it steps along its first axis.

    Examples:
        >>> from neml2.types import Scalar
        >>> [entry.item() for entry in Scalar([5, 7]).dynamic_batch]
        [5.0, 7.0]
    """

    __slots__ = ()

    def __getitem__(self, key: Any) -> CoreT:
        raise NotImplementedError

    def __iter__(self) -> Iterator[CoreT]:
        if self.ndim == 0:
            raise TypeError(f"{self!r} has no axis to iterate over.")
        return (self[index] for index in range(self.shape[0]))


class BatchView(IndexedView[CoreT]):
    """`x.batch` on a fixed type: the batch axes and then the sub axes. It can be indexed.

    Examples:
        >>> from neml2.types import Scalar
        >>> Scalar.zeros(4, 3).sub_batch.retag(1).batch[:, 0].roles
        ('batch',)
    """

    __slots__ = ()
    _NAME = "batch"

    @property
    def _span(self) -> slice:
        layout = self._value._layout
        return slice(len(layout.k), len(layout.lead))

    @entry_point("batch[...]")
    def __getitem__(self, key: Any) -> CoreT:
        span = self._span
        return index_axes(self._value, span.start, span.stop, key, None)

    def _ambiguous(self, *args: object, **kwargs: object) -> CoreT:
        raise TypeError(
            "batch spans the batch and the sub axes, so unsqueeze, squeeze and expand are ambiguous on it. "
            "Use dynamic_batch or sub_batch."
        )

    unsqueeze = squeeze = expand = _ambiguous


class ShapedView(IndexedView[CoreT]):
    """A region whose shape can change. It is indexed as a torch tensor is, and new axes are unnamed.

    Examples:
        >>> from neml2.types import Scalar
        >>> x = Scalar([5, 6, 7], dims="time", coords={"time": [0.0, 0.5, 1.0]})
        >>> x.dynamic_batch[1:].coords["time"]
        array([0.5, 1. ])
    """

    __slots__ = ()

    @entry_point("index")
    def __getitem__(self, key: Any) -> CoreT:
        return index_region(self._value, self._ROLE, key)

    @entry_point()
    def unsqueeze(self, dim: int = -1, n: int = 1) -> CoreT:
        """Insert `n` axes of size 1 at `dim`.

        Examples:
            >>> from neml2.types import Vec
            >>> Vec.zeros(4).sub_batch.unsqueeze().roles
            ('batch', 'sub', 'base')
        """
        value, position = self._value, self._position(dim, new_axes=1)
        if as_rank(n, "n") == 0:
            return value
        data = value._data
        for _ in range(n):
            data = data.unsqueeze(position)
        return value._with_axes(data, self._layout_with_new_axes(position, n))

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
                f"{self._axis_text(position)} has size {value._data.shape[position]}, not 1. "
                "Index or reduce it instead."
            )
        return value._with_axes(value._data.squeeze(position), value._layout.without([position]))

    @entry_point()
    def expand(self, *shape: Any) -> CoreT:
        """A contiguous copy with the region broadcast to `shape`, in which -1 keeps a size.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.identity().dynamic_batch.expand(4, 8).shape
            torch.Size([4, 8, 6])
        """
        expanded = self.broadcast_to(*shape)
        return expanded._with_data(expanded._data.contiguous())

    @entry_point()
    def broadcast_to(self, *shape: Any) -> CoreT:
        """As `expand`, but without a copy. An axis that is stretched loses its labels.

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
        labels = value._labels
        for position, size in enumerate(target[added:], span.start):
            current = value._data.shape[position]
            if size not in (-1, current):
                if current != 1 or size < 0:
                    raise AxisError(
                        f"{self._axis_text(position)} has size {current} and cannot become {size}. "
                        "Only size 1 stretches; new axes go first."
                    )
                labels = {name: axis for name, axis in labels.items() if name != value._layout.dims[position]}
        padded = self.unsqueeze(0, added)
        data = padded._data.expand([-1] * span.start + list(target) + [-1] * (value.ndim - span.stop))
        return wrap(type(value), data, padded._layout, labels, value._attrs)

    @entry_point()
    def flip(self, dim: int = 0) -> CoreT:
        """Reverse the axis `dim`, and its labels.

        Examples:
            >>> from neml2.types import Tensor
            >>> Tensor([1, 2]).base.flip().data
            tensor([2., 1.], dtype=torch.float64)
        """
        value, position = self._value, self._position(dim)
        name, labels = value._layout.dims[position], value._labels
        if name is not None and name in labels:
            labels = {**labels, name: labels[name][::-1]}
        layout = without_reserved_name(value._layout, position)
        return wrap(type(value), value._data.flip(position), layout, labels, value._attrs)

    @entry_point()
    def pad(self, dim: int = 0, *, before: int = 0, after: int = 0) -> CoreT:
        """Add zeros at the ends of the axis `dim`, which loses its labels.

        Examples:
            >>> from neml2.types import Tensor
            >>> Tensor([1, 2]).base.pad(before=1).data
            tensor([0., 1., 2.], dtype=torch.float64)
        """
        value, position = self._value, self._position(dim)
        if as_rank(before, "before") + as_rank(after, "after") == 0:
            return value
        data = torch.nn.functional.pad(value._data, [0, 0] * (value.ndim - position - 1) + [before, after])
        labels = value._labels_on(value._layout.without([position]))
        return wrap(type(value), data, without_reserved_name(value._layout, position), labels, value._units)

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
        value, source = promote([self._value, other])
        span = self._span
        target = index_region(value, self._ROLE, key)
        (slots, new), _, _ = line_up([target, source], broadcast_base=True)
        if torch.broadcast_shapes(slots.shape, new.shape) != target.shape:
            raise AxisError(
                f"the new entries would enlarge the selection, {target._describe()}. "
                "Expand the value first, or reduce the new entries."
            )
        # Indexing the entries' own numbers tells where any kind of key points.
        count = math.prod(self.shape)
        numbers = torch.arange(count, device=value.device).reshape(self.shape)
        region = Layout().with_region(self._ROLE, value._layout.region(self._ROLE))
        where = index_region(wrap(Core, numbers, region), self._ROLE, key)._data.flatten()
        before, after = value.shape[: span.start], value.shape[span.stop :]
        new = new.expand(target.shape).reshape(*before, where.shape[0], *after)
        data = value._data.reshape(*before, count, *after).index_copy(span.start, where, new)
        attrs = value._units if source._units == value._units else NO_ATTRS
        return wrap(type(self._value), data.reshape(value.shape), value._layout, value._labels, attrs)

    def _axis_text(self, position: int) -> str:
        name = self._value._layout.dims[position]
        return f"axis {position - self._span.start} of {self._NAME}" if name is None else f"axis {name!r}"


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
    """`x.base` on a `Tensor`. An axis that loses or reorders a type's components loses its reserved name.

    Examples:
        >>> from neml2.types import Tensor
        >>> Tensor.zeros(base_shape=(6, 3)).named("sr2", "vec").base[:3].dims
        (None, 'vec')
    """

    __slots__ = ()

    @entry_point("index")
    def __getitem__(self, key: Any) -> CoreT:
        part = index_region(self._value, self._ROLE, key)
        return part._with_axes(part._data, with_whole_axes(part._layout))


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
        """Spread the last sub axis along the diagonal of itself and a new axis, `<name>_in`.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([1, 2], 1, dims="slip").sub_batch.diagonalize()
            >>> x.dims, x.data.tolist()
            (('slip', 'slip_in'), [[1.0, 0.0], [0.0, 2.0]])
        """
        value, layout = self._value, self._value._layout
        if not layout.sub:
            raise AxisError("there is no sub axis to spread along a diagonal. Make one with retag.")
        position, name, labels = self._position(-1), layout.sub[-1], value._labels
        twin = None if name is None else name + INPUT_SUFFIX
        if name is not None and name in labels:
            labels = {**labels, name + INPUT_SUFFIX: labels[name]}
        data = torch.diag_embed(value._data.movedim(position, -1), dim1=position, dim2=position + 1)
        layout = layout.with_region("sub", (*layout.sub, twin)).checked()
        return wrap(type(value), data, layout, labels, value._units)


def without_reserved_name(layout: Layout, position: int) -> Layout:
    """For an axis whose entries have changed: if they were a type's components, they are no longer."""
    dims = layout.dims
    if base_axis(dims[position]) is None:
        return layout
    return with_whole_axes(layout.renamed((*dims[:position], None, *dims[position + 1 :])))

"""Region views, which count axes within one region: what all share, and those whose shape is fixed."""

from collections.abc import Iterator
from typing import Any, ClassVar, Generic, Literal

import torch

from ..._core import FIXED_TYPES, CoreT, RegionOf, entry_point, moved
from ..._engines import reordered
from ...axes import INPUT_SUFFIX, Role
from ._keys import index_axes

AxisKind = Literal["batch", "sub_batch", "base"]


class View(RegionOf, Generic[CoreT]):
    """The axes of one region of a value. Positions count from the start of the region, or from -1 at its end.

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
        return len(self.shape)

    @property
    def _span(self) -> slice:
        return self._value._layout.span(self._ROLE)

    def _position(self, dim: int, new_axes: int = 0) -> int:
        """The position in `data.shape` of the region's axis `dim`, allowing for `new_axes` inserted axes."""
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
        return span.start + int(dim) % count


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
        """Swap the base axes `dim0` and `dim1`.

        On a `Tensor` the names move with the axes, unless they are the pair of a fixed type, such as `r2_i`
        and `r2_j`.

        Examples:
            >>> from neml2.types import R2
            >>> R2.fill(0, 1, 0, 0, 0, 0, 0, 0, 0).base.transpose().data[1, 0].item()
            1.0
        """
        value = self._value
        if self.ndim < 2:
            raise TypeError(f"base.transpose takes a base of two axes or more, not {value._describe()}.")
        first, second = self._position(dim0), self._position(dim1)
        order = list(range(value.ndim))
        order[first], order[second] = second, first
        swapped, dims = reordered(value, order), value._layout.dims
        own_pairs = [
            tuple([f"{name}{end}" for name in base]) for base in FIXED_TYPES for end in ("", INPUT_SUFFIX)
        ]
        # A fixed type's names stay in place. If they moved, reading by name would undo the transposition.
        is_own = (dims[min(first, second)], dims[max(first, second)]) in own_pairs
        return moved(value, swapped._data) if is_own else swapped


class IndexedView(View[CoreT]):
    """A view that can be indexed. Iterating over it steps along its first axis.

    Examples:
        >>> from neml2.types import Scalar
        >>> [entry.item() for entry in Scalar([5, 7]).dynamic_batch]
        [5.0, 7.0]
    """

    __slots__ = ()

    @entry_point("index")
    def __getitem__(self, key: Any) -> CoreT:
        span = self._value._layout.span(self._ROLE)
        return index_axes(self._value, span.start, span.stop, key, self._ROLE)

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

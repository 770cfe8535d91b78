"""`Tensor`, whose base rank is chosen at run time."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeVar

import torch

from .._compat import eager_cache
from .._core import (
    MOVED,
    Coords,
    Device,
    Dims,
    Packing,
    acting_along,
    argonne_remedy,
    as_data,
    as_names,
    as_rank,
    as_shape,
    check_reserved_sizes,
    check_same_kind,
    checked_shape,
    entry_point,
    from_argonne,
    is_argonne_value,
    labels_on,
    moved,
    named_layout,
    names_after_reshape,
    show_types,
    stored_numbers,
    without_half_pairs,
    wrap,
    wrong_types,
)
from ..axes import ROLES, AxisError, Layout, Names, base_axis
from ._fixed import TensorWrapper
from ._tensor_algebra import diagonal_of, inverse_of, matrix_product, solution
from ._value import Value
from ._views import DynamicBatchView, TensorBaseView

FixedT = TypeVar("FixedT", bound=TensorWrapper)


class Tensor(Value):
    """A value with any base shape, such as a Jacobian block.

    The axes of `data` are `k_ndim` k axes, `batch_ndim` batch axes, `sub_batch_ndim` sub axes and then the
    base. These counts default to 0, or to those of `data` if it is a `Tensor`. `dims` names either the axes
    before the base or all axes. A base axis with a reserved name, such as `sr2` or `sr2_in`, has that type's
    size, labels and Mandel weights. The other arguments are those of `TensorWrapper`.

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
        packing: Packing | None = None,
    ) -> None:
        if is_argonne_value(data):
            data = from_argonne(data, Tensor)
        source, inherited = data, Layout()
        if isinstance(data, Value):
            if not isinstance(data, Tensor):
                raise TypeError(f"Tensor cannot wrap a {type(data).__name__}. Use Tensor.from_typed(...).")
            inherited, data = data._layout, data._data
        try:
            data = as_data(data, dtype, device)
            names = None if dims is None else as_names(dims)
            layout = _layout(data.shape, inherited, k_ndim, batch_ndim, sub_batch_ndim, names)
            if source is not data or packing is not None:
                data = stored_numbers(source, data, layout, coords, packing, has_dtype=dtype is not None)
            self._initialise(data, layout, coords, attrs, source)
        except AxisError as error:
            error._add_context("Tensor", ())
            raise

    @property
    def batch(self) -> DynamicBatchView[Self]:
        """A view of the batch axes, without the sub axes.

        Examples:
            >>> from neml2.types import Tensor
            >>> Tensor.zeros(batch_shape=(8,), sub_batch_shape=(12,)).batch.shape
            torch.Size([8])
        """
        return DynamicBatchView(self)

    @property
    def base(self) -> TensorBaseView[Self]:
        """A view of the base axes, which can be indexed and reshaped.

        Examples:
            >>> from neml2.types import Tensor
            >>> Tensor.zeros(base_shape=(6, 3)).base[0].base_shape
            torch.Size([3])
        """
        return TensorBaseView(self)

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
        batch, sub, base = [_sizes("Tensor.zeros", s) for s in (batch_shape, sub_batch_shape, base_shape)]
        data = torch.zeros(batch + sub + base, dtype=dtype or torch.float64, device=device)
        return cls(data, len(batch), len(sub))

    @classmethod
    @entry_point()
    def zeros_like(cls, other: Value) -> Self:
        """Zeros with the axes, labels, dtype and device of any value.

        Examples:
            >>> from neml2.types import SR2, Tensor
            >>> Tensor.zeros_like(SR2.ones(8).named("grain")).dims
            ('grain', 'sr2')
        """
        if not isinstance(other, Value):
            raise wrong_types("Tensor.zeros_like", ["a value"], [other])
        return wrap(cls, torch.zeros_like(other._data), other._layout, other._labels)

    @entry_point()
    def new_zeros(
        self,
        *,
        batch_shape: Sequence[int] | None = None,
        sub_batch_shape: Sequence[int] | None = None,
        base_shape: Sequence[int] | None = None,
    ) -> Self:
        """Zeros like this value, but with new, unnamed axes in each region whose shape is given.

        Examples:
            >>> from neml2.types import Tensor
            >>> Tensor([[1, 2]], 1, dims="grain").new_zeros(base_shape=(3, 3)).shape
            torch.Size([1, 3, 3])
        """
        layout, shape = self._layout, tuple(self.k_shape)
        for role, sizes in zip(ROLES[1:], (batch_shape, sub_batch_shape, base_shape), strict=True):
            if sizes is None:
                shape += tuple(self._region_shape(role))
            else:
                sizes = _sizes("new_zeros", sizes)
                shape += sizes
                layout = layout.with_region(role, (None,) * len(sizes))
        return wrap(type(self), self._data.new_zeros(shape), layout, labels_on(self, layout))

    @classmethod
    @entry_point()
    def from_typed(cls, wrapper: Value, *, batch_ndim: int | None = None) -> Self:
        """Convert a value of a fixed type to a `Tensor` with the same data, axes and labels.

        Args:
            wrapper: the value.
            batch_ndim: a different number of batch axes. The number of sub axes stays the same, and the axes
                after those become the base.

        Examples:
            >>> from neml2.types import SR2, Tensor
            >>> Tensor.from_typed(SR2.zeros(8).named("grain")).dims
            ('grain', 'sr2')
        """
        if not isinstance(wrapper, Value):
            raise wrong_types("Tensor.from_typed", ["a value"], [wrapper])
        layout = wrapper._layout
        if batch_ndim is not None:
            unnamed = layout.renamed((None,) * wrapper.ndim)
            unnamed = _layout(wrapper.shape, unnamed, None, as_rank(batch_ndim, "batch_ndim"), None, None)
            lead = [None if base_axis(name) else name for name in layout.dims[: len(unnamed.lead)]]
            layout = unnamed.renamed((*lead, *without_half_pairs(layout.dims[len(lead) :])))
        return MOVED.result([wrapper], wrapper._data, layout, cls=cls)

    @entry_point()
    def as_typed(self, cls: type[FixedT]) -> FixedT:
        """The same data as the fixed type `cls`, such as `SR2`. The base shapes must be equal.

        A base axis with a reserved name must hold the right kind of components: `sr2` and `sr2_in` can become
        an `SSR4`, but `wr2` cannot become a `Vec`. An axis with any other name is assumed to hold the numbers
        that the type stores, which for `SR2` and `SSR4` are Mandel components.

        Examples:
            >>> import torch
            >>> from neml2.types import SSR4, Tensor
            >>> Tensor(torch.eye(6), dims=("sr2", "sr2_in")).as_typed(SSR4).dims
            ('ssr4_i', 'ssr4_j')
        """
        if not (isinstance(cls, type) and hasattr(cls, "BASE_DIMS")):
            given = cls.__name__ if isinstance(cls, type) else f"a {type(cls).__name__} object"
            raise TypeError(f"as_typed takes a type with a fixed base, such as SR2, not {given}.")
        if tuple(self.base_shape) != cls.BASE_SHAPE:
            raise AxisError(
                f"the base shape is {tuple(self.base_shape)}, but {cls.__name__} has {cls.BASE_SHAPE}. "
                "Choose another type, or reshape with unflatten_base."
            )
        for ours, theirs in zip(self._layout.base, cls.BASE_DIMS, strict=True):
            check_same_kind(ours, theirs)
        return MOVED.result([self], self._data, self._layout.with_base(cls.BASE_DIMS), cls=cls)

    @entry_point()
    def __matmul__(self, other: Tensor) -> Self:  # type: ignore[override]
        """A matrix times a vector or a matrix, for each entry of the batch and sub axes."""
        return matrix_product(self, _as_tensor("Tensor @", other))

    @entry_point()
    def solve(self, other: Tensor) -> Self:
        """The vector or matrix x with `self @ x == other`, for each entry of the batch and sub axes.

        A singular matrix raises `torch.linalg.LinAlgError`. To solve across sub axes, use `neml2.solve`.

        Examples:
            >>> from neml2.types import Tensor
            >>> Tensor([[2, 0], [0, 4]]).solve(Tensor([1, 1])).data.tolist()
            [0.5, 0.25]
        """
        return solution(self, _as_tensor("Tensor.solve", other))

    @entry_point()
    def inv(self) -> Self:
        """The inverse of a square block. Its rows and columns swap their names and labels.

        The columns are the axes whose names end in `_in`, and the rows are the other sub and base axes. If
        the base alone is square, the matrix at each entry of the sub axes is inverted separately. A singular
        matrix raises `torch.linalg.LinAlgError`.

        Examples:
            >>> from neml2.types import Tensor
            >>> inverse = Tensor([[2, 0], [0, 4]], dims=("force", "shift_in")).inv()
            >>> inverse.dims, inverse.data.tolist()
            (('shift', 'force_in'), [[0.5, 0.0], [0.0, 0.25]])
        """
        return inverse_of(self)

    @entry_point()
    def diagonal(self) -> Any:
        """The diagonal of a block, such as the variances of a covariance matrix.

        Each axis `name` is paired with the axis `name_in`. The result holds physical components. It is a
        `Scalar`, or the type whose base axes remain.

        Examples:
            >>> from neml2.types import Tensor
            >>> covariance = Tensor([[4, 1], [1, 9]], 0, 2, dims=("p", "p_in"), coords={"p": ["E", "nu"]})
            >>> covariance.diagonal().to_pandas().to_dict()
            {'E': 4.0, 'nu': 9.0}
        """
        return diagonal_of(self, Tensor)

    @entry_point()
    def flatten_base(self) -> Self:
        """Merge the base axes in row-major order. The merged axis is unnamed, and keeps any Mandel weights.

        Examples:
            >>> from neml2.types import Tensor
            >>> Tensor.zeros(batch_shape=(8,), base_shape=(6, 3)).flatten_base().shape
            torch.Size([8, 18])
        """
        return self._reshaped(self._layout.sub, (math.prod(self.base_shape),))

    @entry_point()
    def unflatten_base(self, *shape: Any) -> Self:
        """Reshape the base to `shape`, in which one size may be -1. Split and merged axes are unnamed.

        Examples:
            >>> from neml2.types import Tensor
            >>> Tensor.zeros(batch_shape=(8,), base_shape=(18,)).unflatten_base(6, -1).shape
            torch.Size([8, 6, 3])
        """
        sizes, count = as_shape(shape), math.prod(self.base_shape)
        known = math.prod(checked_shape("unflatten_base", [size for size in sizes if size != -1]))
        filled = tuple([count // known if size == -1 and known else size for size in sizes])
        if math.prod(filled) != count or sizes.count(-1) > 1 or -1 in filled:
            raise AxisError(
                f"the {count} base entries cannot take the shape {sizes}. Give sizes whose product is "
                f"{count}, of which at most one is -1."
            )
        return self._reshaped(self._layout.sub, filled)

    @entry_point()
    def flatten_sub_batch(self) -> Self:
        """Merge the sub axes, if any, into a new first base axis. A single sub axis keeps its name.

        Examples:
            >>> from neml2.types import Tensor
            >>> Tensor.zeros(sub_batch_shape=(4, 3), base_shape=(6,)).flatten_sub_batch().base_shape
            torch.Size([12, 6])
        """
        if not self._layout.sub:
            return self
        return self._reshaped((), (math.prod(self.sub_batch_shape), *self.base_shape))

    @entry_point()
    def flatten_sub_batch_into_first_base_axis(self) -> Self:
        """The sub axes, if there are any, merged with the first base axis, which loses its name.

        Examples:
            >>> from neml2.types import Tensor
            >>> block = Tensor.zeros(sub_batch_shape=(4,), base_shape=(6, 3))
            >>> block.flatten_sub_batch_into_first_base_axis().base_shape
            torch.Size([24, 3])
        """
        if not self._layout.sub:
            return self
        if not self._layout.base:
            raise AxisError("there is no base axis to merge the sub axes into. Use flatten_sub_batch().")
        first, *rest = self.base_shape
        return self._reshaped((), (math.prod(self.sub_batch_shape) * first, *rest))

    def _reshaped(self, sub: Names, base_shape: tuple[int, ...]) -> Self:
        """Reshape the base to `base_shape`. `sub` is the current sub axes, or () to include them."""
        k, batch = self._layout.k, self._layout.batch
        lead, shape = len(k) + len(batch) + len(sub), self._data.shape
        names = without_half_pairs(names_after_reshape(self._layout.dims[lead:], shape[lead:], base_shape))
        value = acting_along(self, range(lead, len(self._layout.lead)))
        return moved(value, self._data.reshape((*shape[:lead], *base_shape)), Layout(k, batch, sub, names))


def _sizes(function: str, shape: Sequence[int]) -> tuple[int, ...]:
    return checked_shape(function, as_shape([shape]))


def _as_tensor(operation: str, other: object) -> Tensor:
    if not isinstance(other, Tensor):
        remedy = " Convert a typed value with Tensor.from_typed(...), or use neml2.chain or neml2.solve."
        given = show_types([torch.Tensor if isinstance(other, torch.Tensor) else type(other)])
        raise TypeError(f"{operation} takes a Tensor, not {given}.{argonne_remedy([other]) or remedy}")
    return other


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

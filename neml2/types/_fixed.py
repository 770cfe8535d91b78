"""What the types with a fixed base share: the constructor and the factories."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import torch

from .._compat import eager_cache
from .._core import (
    CHOSEN,
    FIXED_TYPES,
    Coords,
    Core,
    Device,
    Dims,
    Packing,
    as_data,
    as_names,
    as_operands,
    as_rank,
    as_shape,
    checked_shape,
    convert_operands,
    entry_point,
    expand_lead,
    from_argonne,
    is_argonne_value,
    is_scalar,
    labels_on,
    line_up,
    moved,
    named_layout,
    promote,
    stored_numbers,
    to_storage,
    within_int64,
    wrap,
    wrong_types,
)
from ..axes import SYMMETRIC, AxisError, BaseAxis, Layout, Names, base_axis, did_you_mean, reserve
from ._value import Value
from ._views import BaseView, BatchView


class TensorWrapper(Value):
    """The abstract base class of the types whose base shape is fixed, such as `Scalar` and `SR2`.

    Args:
        data: a tensor or array, which keeps its dtype and is not copied; Python numbers, which give float64;
            or a value of this type, from this package or Argonne's, whose axes and labels are inherited.
        sub_batch_ndim: how many of the axes just before the base are sub axes.
        k_ndim: how many of the first axes are k axes.
        dims: a name, or None, for each axis before the base.
        coords: the labels of named axes, each as a 1-D sequence or as a pair `(labels, attrs)`.
        attrs: metadata, such as `units`.
        dtype: a dtype to convert to.
        device: a device to move to.
        packing: whether the data of an `SR2` or `SSR4` holds "physical" or "mandel" components. For a torch
            tensor the default is "mandel". An array or list with shear components has no default.

    Examples:
        >>> import torch
        >>> from neml2.types import SR2
        >>> stress = SR2(torch.zeros(2, 8, 6), dims=("time", "grain"), coords={"time": [0.0, 0.5]})
        >>> stress.dims, stress.roles
        (('time', 'grain', 'sr2'), ('batch', 'batch', 'base'))
    """

    __slots__ = ()

    BASE_NDIM: ClassVar[int]
    BASE_SHAPE: ClassVar[tuple[int, ...]]
    BASE_DIMS: ClassVar[Names]

    def __init_subclass__(cls, base: Sequence[BaseAxis] | None = None) -> None:
        super().__init_subclass__()
        if base is not None:
            cls.BASE_NDIM = len(base)
            cls.BASE_SHAPE = tuple(axis.size for axis in base)
            cls.BASE_DIMS = tuple(axis.name for axis in base)
            FIXED_TYPES[cls.BASE_DIMS] = cls
            for axis in base:
                reserve(axis)

    def __init__(
        self,
        data: Any,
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
        cls, source = type(self), data
        try:
            if type(data) is not torch.Tensor or dtype is not None or device is not None:
                if is_argonne_value(data):
                    data = source = from_argonne(data)
                if isinstance(data, Value):
                    data = _same_type(cls, data)._data
                    sub_batch_ndim = source.sub_batch_ndim if sub_batch_ndim is None else sub_batch_ndim
                    k_ndim = source.k_ndim if k_ndim is None else k_ndim
                    dims = source._layout.lead if dims is None else dims
                data = as_data(data, dtype, device)
            if dims is not None and type(dims) is not tuple:
                dims = as_names(dims)
            layout = _fixed_layout(cls, data.shape, k_ndim, sub_batch_ndim, dims)
            if source is not data or packing is not None:
                data = stored_numbers(source, data, layout, coords, packing, has_dtype=dtype is not None)
            self._initialise(data, layout, coords, attrs, source)
        except AxisError as error:
            error._add_context(cls.__name__, ())
            raise

    @property
    def batch(self) -> BatchView[Self]:
        """A view of the batch axes and then the sub axes.

        Examples:
            >>> from neml2.types import Vec
            >>> Vec.zeros(4, 8).sub_batch.retag(1).batch.shape
            torch.Size([4, 8])
        """
        return BatchView(self)

    @property
    def base(self) -> BaseView[Self]:
        """A view of the base axes.

        Examples:
            >>> from neml2.types import Vec
            >>> Vec.zeros(4).base.shape
            torch.Size([3])
        """
        return BaseView(self)

    @property
    def batch_shape(self) -> torch.Size:
        """The sizes of the batch axes and then the sub axes.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar.zeros(4, 20).sub_batch.retag(1).batch_shape
            torch.Size([4, 20])
        """
        return self._data.shape[len(self._layout.k) : len(self._layout.lead)]


def _same_type(cls: type[TensorWrapper], value: Value) -> Value:
    if getattr(value, "BASE_DIMS", None) != cls.BASE_DIMS:
        raise TypeError(
            f"{cls.__name__} cannot wrap a {type(value).__name__}. Convert it with a function such as sym or "
            "as_typed, or wrap its .data to reinterpret the stored numbers."
        )
    return value


@eager_cache
def _fixed_layout(
    cls: type[TensorWrapper], shape: torch.Size, k_ndim: int | None, sub_ndim: int | None, dims: Names | None
) -> Layout:
    if not hasattr(cls, "BASE_DIMS"):
        raise TypeError(f"{cls.__name__} is abstract. Use a type such as Scalar, Vec or SR2.")
    lead = len(shape) - cls.BASE_NDIM
    if lead < 0 or tuple(shape[lead:]) != cls.BASE_SHAPE:
        raise AxisError(
            f"the data has shape {tuple(shape)}, which does not end in the base shape {cls.BASE_SHAPE} of "
            f"{' and '.join(map(repr, cls.BASE_DIMS))}. Put the components last, or use another type."
        )
    k = 0 if k_ndim is None else as_rank(k_ndim, "k_ndim")
    sub = 0 if sub_ndim is None else as_rank(sub_ndim, "sub_batch_ndim")
    if k + sub > lead:
        raise AxisError(
            f"k_ndim={k} and sub_batch_ndim={sub} need {k + sub} axes before the base, but data of shape "
            f"{tuple(shape)} has {lead}. Lower the ranks, or add the axes."
        )
    layout = Layout((None,) * k, (None,) * (lead - k - sub), (None,) * sub, cls.BASE_DIMS)
    return layout if dims is None else named_layout(layout, dims, fixed_base=True)


class PrimitiveTensor(TensorWrapper):
    """The factory methods of every fixed type.

    Each takes `dtype`, which is float64 by default, and `device`. `batch` is the sizes of the batch axes.

    Examples:
        >>> from neml2.types import PrimitiveTensor, Vec
        >>> isinstance(Vec.zeros(4), PrimitiveTensor)
        True
    """

    __slots__ = ()

    @classmethod
    def _filled(
        cls,
        factory: Callable[..., torch.Tensor],
        batch: Sequence[Any],
        dtype: torch.dtype | None,
        device: Device | None,
        **options: Any,
    ) -> Self:
        shape = checked_shape(f"{cls.__name__}.{factory.__name__}", as_shape(batch)) + cls.BASE_SHAPE
        value = cls(factory(shape, dtype=dtype or torch.float64, device=device, **options))
        is_blank = factory is torch.zeros or factory is torch.empty
        return value if is_blank else moved(value, to_storage(value._data, value._layout))

    @classmethod
    def _constant(cls, entries: Any, dtype: torch.dtype | None, device: Device | None) -> Self:
        """A value with base axes alone, from its stored entries as nested lists."""
        data = torch.tensor(entries, dtype=dtype or torch.float64, device=device)
        return wrap(cls, data, Layout(base=cls.BASE_DIMS))

    @classmethod
    def zeros(cls, *batch: Any, dtype: torch.dtype | None = None, device: Device | None = None) -> Self:
        """Zeros with the given batch shape.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.zeros(4, 8).shape
            torch.Size([4, 8, 6])
        """
        return cls._filled(torch.zeros, batch, dtype, device)

    @classmethod
    def ones(cls, *batch: Any, dtype: torch.dtype | None = None, device: Device | None = None) -> Self:
        """Ones in every physical component, with the given batch shape.

        Examples:
            >>> from neml2.types import Vec
            >>> Vec.ones().data
            tensor([1., 1., 1.], dtype=torch.float64)
        """
        return cls._filled(torch.ones, batch, dtype, device)

    @classmethod
    def empty(cls, *batch: Any, dtype: torch.dtype | None = None, device: Device | None = None) -> Self:
        """Uninitialised memory with the given batch shape.

        Examples:
            >>> from neml2.types import R2
            >>> R2.empty(5).shape
            torch.Size([5, 3, 3])
        """
        return cls._filled(torch.empty, batch, dtype, device)

    @classmethod
    def full(
        cls, *batch: Any, fill_value: float, dtype: torch.dtype | None = None, device: Device | None = None
    ) -> Self:
        """`fill_value` in every physical component, with the given batch shape.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar.full(2, fill_value=7).data
            tensor([7., 7.], dtype=torch.float64)
        """
        return cls._filled(torch.full, batch, dtype, device, fill_value=within_int64(fill_value))

    @classmethod
    @entry_point()
    def zeros_like(cls, template: Value, *, sub_batch_shape: Sequence[int] | None = None) -> Self:
        """Zeros of this type with the k, batch and sub axes, labels, dtype and device of `template`.

        Args:
            template: a value of any type.
            sub_batch_shape: the sizes of unnamed sub axes that replace those of `template`.

        Examples:
            >>> from neml2.types import SR2, Scalar
            >>> SR2.zeros_like(Scalar([1, 2], dims="grain")).dims
            ('grain', 'sr2')
        """
        if not isinstance(template, Value):
            raise wrong_types("zeros_like", ["a value"], [template])
        sub, sub_shape = template._layout.sub, tuple(template.sub_batch_shape)
        if sub_batch_shape is not None:
            sub, sub_shape = (None,) * len(sub_batch_shape), checked_shape("zeros_like", sub_batch_shape)
        layout = Layout(template._layout.k, template._layout.batch, sub, cls.BASE_DIMS)
        shape = (*template.k_shape, *template.dynamic_batch_shape, *sub_shape, *cls.BASE_SHAPE)
        data = template._data.new_zeros(shape)
        return wrap(cls, data, layout, labels_on(template, layout))

    @classmethod
    @entry_point()
    def fill(cls, *components: Any, dtype: torch.dtype | None = None, device: Device | None = None) -> Self:
        """A value from its physical components in row-major order: numbers, 0-d tensors or `Scalar`s.

        Examples:
            >>> from neml2.types import Scalar, Vec
            >>> Vec.fill(Scalar([1, 2], dims="grain"), 0, 5).data
            tensor([[1., 0., 5.],
                    [2., 0., 5.]], dtype=torch.float64)
        """
        count = math.prod(cls.BASE_SHAPE)
        if len(components) != count:
            raise AxisError(f"{cls.__name__} has {count} components, but {len(components)} were given.")
        return cls._from_entries(f"{cls.__name__}.fill", components, dtype, device)

    @classmethod
    @entry_point()
    def from_components(
        cls, *, dtype: torch.dtype | None = None, device: Device | None = None, **components: Any
    ) -> Self:
        """Build a value from physical components given by name. The others are zero.

        A name is the labels of the base axes joined together: `x` for a `Vec`, `xy` for an `R2` or `SR2`, and
        `xxyy` for an `SSR4`. Each component is a number or a `Scalar`. They broadcast, and are converted to
        the unit of the first.

        Examples:
            >>> from neml2.types import SR2, Scalar
            >>> SR2.from_components(xx=Scalar([1, 2], dims="time"), xy=4).to_voigt()
            tensor([[1., 0., 0., 0., 0., 4.],
                    [2., 0., 0., 0., 0., 4.]], dtype=torch.float64)
        """
        function = f"{cls.__name__}.from_components"
        entries = _entries_by_name(function, cls.BASE_DIMS, components)
        return cls._from_entries(function, entries, dtype, device)

    @classmethod
    def _from_entries(
        cls, function: str, entries: Sequence[Any], dtype: torch.dtype | None, device: Device | None
    ) -> Self:
        """A value from one number or `Scalar` per physical component. They broadcast."""
        values: Sequence[Core] | None = as_operands(convert_operands(CHOSEN, entries))
        if values is None or not all(map(is_scalar, values)):
            raise wrong_types(function, ["numbers", "Scalars"], entries)
        data, layout, labels = line_up(promote(values, floating=dtype is None))
        data = expand_lead(data, layout)
        stacked = torch.stack(data, -1).reshape(data[0].shape + cls.BASE_SHAPE).to(dtype=dtype, device=device)
        layout = layout.with_base(cls.BASE_DIMS)
        return CHOSEN.result(values, to_storage(stacked, layout), layout, labels, cls)


def _entries_by_name(function: str, base: Names, components: Mapping[str, Any]) -> list[Any]:
    """The components in storage order, with 0 for those not given. For symmetric types, yx means xy."""
    axes = [axis for axis in map(base_axis, base) if axis is not None]
    if not axes:
        raise TypeError(f"{function}: a Scalar has no components. Use Scalar(...).")
    names = ["".join(labels) for labels in itertools.product(*[axis.labels for axis in axes])]
    entries: dict[str, Any] = {}
    for given, entry in components.items():
        name = given
        if axes[0].labels == SYMMETRIC:
            name = "".join(["".join(sorted(given[start : start + 2])) for start in range(0, len(given), 2)])
        if name not in names:
            listing = " ".join(names) if len(names) < 10 else f"{' '.join(names[:3])} ... {names[-1]}"
            raise TypeError(
                f"{function} takes the components {listing}, not {given!r}.{did_you_mean(given, names)}"
            )
        if name in entries:
            raise TypeError(f"{function}: {name!r} is given twice, in two spellings. Give it once.")
        entries[name] = entry
    return [entries.get(name, 0) for name in names]

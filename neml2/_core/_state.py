"""What a value is made of: data, a layout and labels."""

import copy
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, ClassVar, TypeVar

import torch
from numpy.typing import NDArray

from .._compat import is_compiling
from .._kernels.dtypes import STORAGE_ONLY
from .._units import unit_attrs, unit_in, without_unit
from ..axes import (
    Attrs,
    Auxiliary,
    AxisLabels,
    Labels,
    Layout,
    Names,
    Role,
    auxiliaries,
    coordinates,
    describe,
    scalars,
)
from ._mandel import to_physical

NO_LABELS: AxisLabels = {}
NO_ATTRS: Attrs = {}

# The types with a fixed base, by the names of their base axes. `Scalar` is under ().
FIXED_TYPES: dict[Names, type[Any]] = {}


class Core:
    """The state of a value, and the properties that follow from it. `Value` adds the methods."""

    __slots__ = (
        "__weakref__",
        "_data",
        "_layout",
        "_placeholder_sizes",
        "_stored_attrs",
        "_stored_labels",
        "_stored_name",
        "_traced_labels",
        "_unit",
    )

    # "mrp" or "quaternion" on the types of rotations, which verbs must not treat component by component.
    _ROTATION: ClassVar[str | None] = None

    _data: torch.Tensor
    _layout: Layout
    _stored_labels: AxisLabels
    _stored_attrs: Attrs
    _stored_name: str | None
    _unit: str | None  # kept apart from the attrs, since traced code sees it too
    _traced_labels: AxisLabels  # set only on what torch.compile has computed
    _placeholder_sizes: tuple[int, ...]  # set only where a pytree's leaf is not a tensor

    @property
    def data(self) -> torch.Tensor:
        """The torch tensor, with axes in the order k, batch, sub, base. `SR2` and `SSR4` are in Mandel form.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.fill(1, 2, 3, 0, 0, 1).data
            tensor([1.0000, 2.0000, 3.0000, 0.0000, 0.0000, 1.4142], dtype=torch.float64)
        """
        return self._data

    @property
    def dims(self) -> Names:
        """The name of every axis, base included; None for an unnamed one.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.zeros(4, 8).named(None, "grain").dims
            (None, 'grain', 'sr2')
        """
        return self._layout.dims

    @property
    def roles(self) -> tuple[Role, ...]:
        """The role of every axis, parallel to `dims`.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.zeros(8, 12).sub_batch.retag(1).roles
            ('batch', 'sub', 'base')
        """
        return self._layout.roles

    @property
    def sizes(self) -> Mapping[str, int]:
        """The size of every named axis.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.zeros(8).named("grain").sizes
            {'grain': 8, 'sr2': 6}
        """
        axes = zip(self._layout.dims, self._data.shape, strict=True)
        return {name: size for name, size in axes if name is not None}

    @property
    def coords(self) -> Mapping[str, NDArray[Any]]:
        """The labels of the axes, and the auxiliary and scalar coordinates, as read-only arrays.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([5, 7], dims="time", coords={"time": [0.0, 0.5]}).coords["time"]
            array([0. , 0.5])
        """
        labels = self._labels
        return MappingProxyType(coordinates(labels, self.dims) if labels else {})

    @property
    def name(self) -> str | None:
        """The value's name, or None. Reprs and plots show it if there is no `long_name`.

        `Fields` and `rename` set the name. Selections and reductions keep it, a function wraps it as in the
        example, and arithmetic drops it.

        Examples:
            >>> from neml2.types import SR2, von_mises
            >>> von_mises(SR2.zeros(8).rename("stress")).max().name
            'von_mises(stress)'
        """
        return None if is_compiling() else self._stored_name

    @property
    def attrs(self) -> Mapping[str, Any]:
        """Read-only metadata, such as `units` and `long_name`.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar(200, attrs={"units": "MPa"}).attrs["units"]
            'MPa'
        """
        # Attrs are shared between values, so a list in them must not be handed out.
        return MappingProxyType(copy.deepcopy(self._attrs) if self._attrs else NO_ATTRS)

    @property
    def shape(self) -> torch.Size:
        """The shape of `data`.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.zeros(8).shape
            torch.Size([8, 6])
        """
        return self._data.shape

    @property
    def ndim(self) -> int:
        """The number of axes, of every role.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.zeros(8).ndim
            2
        """
        return self._data.ndim

    @property
    def dtype(self) -> torch.dtype:
        """The dtype of `data`.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar(1).dtype
            torch.float64
        """
        return self._data.dtype

    @property
    def device(self) -> torch.device:
        """The device of `data`.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar(1).device
            device(type='cpu')
        """
        return self._data.device

    @property
    def k_ndim(self) -> int:
        """The number of k axes, which hold the seed directions of a tangent. It is 0 for other values.

        Examples:
            >>> from neml2.types import Vec
            >>> Vec([[1, 0, 0], [0, 1, 0]], k_ndim=1).k_ndim
            1
        """
        return len(self._layout.k)

    @property
    def sub_batch_ndim(self) -> int:
        """The number of sub axes.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar.zeros(8, 12).sub_batch.retag(1).sub_batch_ndim
            1
        """
        return len(self._layout.sub)

    @property
    def k_shape(self) -> torch.Size:
        """The sizes of the k axes.

        Examples:
            >>> from neml2.types import Vec
            >>> Vec([[1, 0, 0], [0, 1, 0]], k_ndim=1).k_shape
            torch.Size([2])
        """
        return self._region_shape("k")

    @property
    def dynamic_batch_shape(self) -> torch.Size:
        """The sizes of the batch axes, without the sub axes.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar.zeros(8, 12).sub_batch.retag(1).dynamic_batch_shape
            torch.Size([8])
        """
        return self._region_shape("batch")

    @property
    def sub_batch_shape(self) -> torch.Size:
        """The sizes of the sub axes.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar.zeros(8, 12).sub_batch.retag(1).sub_batch_shape
            torch.Size([12])
        """
        return self._region_shape("sub")

    @property
    def base_shape(self) -> torch.Size:
        """The sizes of the base axes.

        Examples:
            >>> from neml2.types import SSR4
            >>> SSR4.zeros(8).base_shape
            torch.Size([6, 6])
        """
        return self._region_shape("base")

    def _region_shape(self, role: Role) -> torch.Size:
        return self._data.shape[self._layout.span(role)]

    # Traced code sees no labels, so new ones never recompile and results never carry stale ones.
    @property
    def _labels(self) -> AxisLabels:
        return NO_LABELS if is_compiling() else self._stored_labels

    @property
    def _labelled(self) -> AxisLabels:
        """`_labels` without the axes that have only auxiliary coordinates."""
        return {name: axis for name, axis in self._labels.items() if not axis.is_blank}

    @property
    def _auxiliary(self) -> dict[str, Auxiliary]:
        labels = self._labels
        return auxiliaries(labels, self._layout.dims) if labels else {}

    @property
    def _scalars(self) -> AxisLabels:
        return scalars(self._labels)

    @property
    def _attrs(self) -> Attrs:
        if is_compiling():
            return NO_ATTRS
        return self._stored_attrs if self._unit is None else unit_attrs(self._unit) | self._stored_attrs

    def _physical(self) -> torch.Tensor:
        return to_physical(self._data, self._layout)

    def _describe(self) -> str:
        return describe(type(self).__name__, self._layout, self._data.shape)

    # The state is plain data, so that a pickle does not depend on our private classes.
    def __getstate__(self) -> tuple[Any, ...]:
        labels = {name: axis.state() for name, axis in self._labels.items()}
        twin = STORAGE_ONLY.get(getattr(self._data, "dtype", torch.bool))  # torch cannot unpickle these
        data, dtype = (self._data, None) if twin is None else (self._data.view(twin), self._data.dtype)
        return data, tuple(self._layout), labels, self._stored_attrs, dtype, self.name, self._unit

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        state += (None,) * (7 - len(state))  # earlier pickles end sooner
        data, regions, labels, self._stored_attrs, dtype, self._stored_name, self._unit = state
        if "units" in self._stored_attrs:  # where 0.1.0 kept most units
            self._stored_attrs, self._unit = without_unit(self._stored_attrs), unit_in(self._stored_attrs)
        self._data = data if dtype is None else data.view(dtype)
        self._layout = Layout(*regions)
        self._stored_labels = {name: Labels.from_state(*axis) for name, axis in labels.items()}


class RegionOf:
    """The base class of views, by which error messages find the value behind an argument."""

    __slots__ = ("_value",)
    _value: Any


CoreT = TypeVar("CoreT", bound=Core)


def wrap(
    cls: type[CoreT],
    data: torch.Tensor,
    layout: Layout,
    labels: AxisLabels = NO_LABELS,
    attrs: Attrs = NO_ATTRS,
    name: str | None = None,
    unit: str | None = None,
) -> CoreT:
    """Build a value from its parts without any checks. For the result of an operation, use a `Rule`."""
    value = object.__new__(cls)
    value._data = data
    value._layout = layout
    value._stored_labels = labels
    value._stored_attrs = attrs
    value._stored_name = name
    value._unit = unit
    return value


def is_scalar(value: object) -> bool:
    """`isinstance(value, Scalar)`, for modules that cannot import `Scalar`."""
    return isinstance(value, FIXED_TYPES[()])


def same_type(a: Core, b: Core) -> bool:
    """Whether both have one fixed type, subclasses included, or both are `Tensor`s."""
    return getattr(a, "BASE_DIMS", None) == getattr(b, "BASE_DIMS", None)

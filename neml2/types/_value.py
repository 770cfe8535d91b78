"""`Value`, the base class of every type, with its views and its methods for dtypes and autograd."""

from collections.abc import Mapping
from typing import Any, Self, TypeVar

import torch
from torch.nn import Parameter

from .._compat import any_true, check_module_attributes, is_compiling
from .._core import (
    NO_ATTRS,
    NO_LABELS,
    Coords,
    as_attrs,
    as_labels,
    carried_labels,
    entry_point,
    line_up,
    moved,
    notify_watchers,
    recast,
    register_pytree,
    split_unit,
    wrap,
)
from ..axes import AxisError, Layout, warn, with_coordinates
from ._conversion import ValueConversion
from ._operators import Operators
from ._views import DynamicBatchView, KView, SubBatchView
from .verbs import Arrangement, Calculus, Grouping, Masking, Selection, Statistics, Units


class Value(
    Operators, Arrangement, Selection, Masking, Grouping, Statistics, Calculus, Units, ValueConversion
):
    """An immutable tensor whose every axis has a role and may have a name and labels.

    This is the base class of the fixed types and of `Tensor`, for annotations and `isinstance`.

    Examples:
        >>> from neml2.types import SR2, Tensor, Value
        >>> isinstance(SR2.identity(), Value), isinstance(Tensor([1, 2]), Value)
        (True, True)
    """

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        register_pytree(cls)

    def _initialise(
        self,
        data: torch.Tensor,
        layout: Layout,
        coords: Coords | None,
        attrs: Mapping[str, Any] | None,
        source: object,
    ) -> None:
        """Finish construction. If `source`, the user's argument, is a value, inherit its metadata."""
        self._data = data
        self._layout = layout
        self._stored_labels = NO_LABELS if coords is None else as_labels(coords, layout, data.shape)
        self._stored_attrs, self._stored_name, self._unit = NO_ATTRS, None, None
        if source is not data and isinstance(source, Value):
            inherited = carried_labels(source, source._layout.dims, layout.dims)
            self._stored_labels = with_coordinates(inherited, self._stored_labels)
            self._stored_attrs = NO_ATTRS if is_compiling() else source._stored_attrs
            self._stored_name, self._unit = source.name, source._unit
            notify_watchers([source], self)
        if type(data) is Parameter and not is_compiling():
            check_module_attributes(_refuse_hidden_parameter)
        if attrs is not None:
            self._stored_attrs, self._unit = split_unit(self._unit, as_attrs(attrs))

    @property
    def k(self) -> KView[Self]:
        """A view of the k axes.

        Examples:
            >>> from neml2.types import Vec
            >>> Vec.zeros(4).k.ndim
            0
        """
        return KView(self)

    @property
    def dynamic_batch(self) -> DynamicBatchView[Self]:
        """A view of the axes whose role is batch.

        Examples:
            >>> from neml2.types import Vec
            >>> Vec.zeros(4, 8).dynamic_batch[0].shape
            torch.Size([8, 3])
        """
        return DynamicBatchView(self)

    @property
    def sub_batch(self) -> SubBatchView[Self]:
        """A view of the sub axes.

        Examples:
            >>> from neml2.types import Vec
            >>> Vec.zeros(4, 8).sub_batch.retag(1).sub_batch.shape
            torch.Size([8])
        """
        return SubBatchView(self)

    @entry_point()
    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Convert to another dtype or device. Takes the arguments of `torch.Tensor.to`, or a value to match.

        Examples:
            >>> import torch
            >>> from neml2.types import SR2
            >>> SR2.identity().to(torch.float32).dtype
            torch.float32
        """
        targets: list[Any] = [target._data if isinstance(target, Value) else target for target in args]
        for target in targets:
            if isinstance(target, str) and not _is_device(target):
                raise ValueError(
                    f"to takes a dtype, such as torch.float32, or a device, such as 'cpu', not {target!r}. "
                    "Convert units with .to_units(...)."
                )
        data = self._data.to(*targets, **kwargs)
        return moved(self, recast(self._data, data, self._layout))

    @entry_point()
    def clone(self) -> Self:
        """The value with its own copy of the data, through which gradients flow.

        Examples:
            >>> from neml2.types import Vec
            >>> v = Vec.fill(1, 2, 3)
            >>> v.clone().data.data_ptr() == v.data.data_ptr()
            False
        """
        return moved(self, self._data.clone())

    @property
    def requires_grad(self) -> bool:
        """Whether autograd records operations on the data.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar(1).requires_grad
            False
        """
        return self._data.requires_grad

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad` on the data in place, as in torch, and return the value.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar(1).requires_grad_().requires_grad
            True
        """
        self._data.requires_grad_(requires_grad)
        return self

    @entry_point()
    def detach(self) -> Self:
        """The value cut off from the autograd graph, with the same memory.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar(1).requires_grad_().detach().requires_grad
            False
        """
        return moved(self, self._data.detach())

    @property
    def grad(self) -> Self | None:
        """The gradient that `backward` has accumulated, with this value's type, axes and labels, or None.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([1, 2], dims="grain").requires_grad_()
            >>> (x * x).sum().backward()
            >>> x.grad.dims, x.grad.data.tolist()
            (('grain',), [2.0, 4.0])
        """
        grad = self._data.grad
        return None if grad is None else wrap(type(self), grad, self._layout, self._labels)

    @entry_point()
    def backward(
        self, gradient: Self | None = None, retain_graph: bool | None = None, create_graph: bool = False
    ) -> None:
        """Accumulate gradients, as `torch.Tensor.backward` does.

        A value with more than one entry needs `gradient`, a value of the same type that weights the entries.
        `retain_graph` and `create_graph` are as in torch.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([1, 2], dims="grain").requires_grad_()
            >>> (3 * x).backward(Scalar([1, 10], dims="grain"))
            >>> x.grad.data.tolist()
            [3.0, 30.0]
        """
        data, seed = self._data, None
        if gradient is not None:
            if not isinstance(gradient, type(self)):
                raise TypeError(f"gradient must be a {type(self).__name__}, not {type(gradient).__name__}.")
            (data, seed), _, _ = line_up([self, gradient], broadcast_base=True)
            if torch.broadcast_shapes(data.shape, seed.shape).numel() != data.numel():
                raise AxisError("the gradient has axes that the value lacks. Select or sum over them first.")
            seed = seed.to(data).expand_as(data)
        elif data.numel() != 1:
            raise AxisError(
                f"there are {data.numel()} entries, not one. Reduce them to a loss, such as with .sum(), "
                "or pass a gradient."
            )
        torch.autograd.backward(data, seed, retain_graph, create_graph)
        if not is_compiling() and _has_nan_gradient(data) and not any_true(~data.isfinite()):
            warn(
                "the loss is finite, but a gradient is NaN. A NaN that is skipped or masked after a "
                "computation still spoils that computation's gradient. Replace it first and mask afterwards, "
                "as in ((model - y.fillna(0)) ** 2).where(y.notnull()).mean(skipna=True).",
                RuntimeWarning,
            )


ValueT = TypeVar("ValueT", bound=Value)


def _refuse_hidden_parameter(module: torch.nn.Module, name: str, value: object) -> None:
    data = value._data if isinstance(value, Value) else None
    if isinstance(data, Parameter) and not any([data is own for own in module.parameters()]):
        raise TypeError(
            f"a module does not see a Parameter inside a value, so {name!r} would never be trained. "
            f"Hold it in neml2.Parameters({name}=value), which is a module."
        )


def _is_device(text: str) -> bool:
    try:
        torch.device(text)
    except RuntimeError:
        return False
    return True


def _has_nan_gradient(loss: torch.Tensor) -> bool:
    """Whether a tensor that the loss was computed from has accumulated a NaN."""
    pending, seen = [loss.grad_fn], {None}
    while pending:
        node: Any = pending.pop()
        if node not in seen:
            seen.add(node)
            pending += [earlier for earlier, _ in node.next_functions]
            grad = node.variable.grad if hasattr(node, "variable") else None
            if grad is not None and not grad.is_sparse and any_true(grad.isnan()):
                return True
    return False

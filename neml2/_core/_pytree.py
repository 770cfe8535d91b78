"""Values as pytrees: the data is the leaf, and the layout, static sizes and unit are the context."""

import weakref
from collections.abc import Iterable
from typing import Any

import torch

from .._compat import (
    calling_transform,
    is_compiling,
    is_traced_input,
    register_container,
    same_memory,
    teach_operators,
)
from .._units import LOST
from ..axes import AxisError, AxisLabels, Layout, describe, merge_labels
from ._entry import values_in
from ._state import Core, wrap

# Plain tuples, which torch can compare, hash and keep in a compiled graph: the regions, the sizes of the
# sub and base axes, and the unit.
Context = tuple[Any, ...]


class _WithLabels(tuple[Any, ...]):
    """A context that equals the plain tuple, and also holds the labels of one particular tensor."""

    labels: AxisLabels
    data: "weakref.ref[torch.Tensor]"

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)

    def __ne__(self, other: object) -> bool:
        """torch compares the contexts of a point and its tangent, whose labels must then agree."""
        if isinstance(other, _WithLabels) and calling_transform():
            merge_labels([self.labels, other.labels])
        return tuple(self) != other

    def __eq__(self, other: object) -> bool:
        return not self != other

    __hash__ = tuple.__hash__


class _AnyUnit:
    """Equals every unit. Programs that 0.1.0 exported have no unit in their contexts, and accept any."""

    def __eq__(self, other: object) -> bool:
        return True

    __hash__ = object.__hash__


teach_operators(Core)


def register_pytree(cls: type[Core]) -> None:
    def unflatten(leaves: Iterable[Any], context: Context) -> Core:
        (data,) = leaves
        return _unflatten(cls, data, context)

    # Exported programs hold this name, so it does not depend on where our code lies.
    module = "neml2_named.types" if cls.__module__.startswith("neml2_named.types.") else cls.__module__
    register_container(
        cls,
        _flatten,
        unflatten,
        name=f"{module}.{cls.__qualname__}",
        to_dumpable_context=lambda context: [
            [list(names) for names in context[0]],
            list(context[1]),
            *[unit for unit in context[2:] if not isinstance(unit, _AnyUnit)],
        ],
        from_dumpable_context=lambda dumped: (
            tuple(map(tuple, dumped[0])),
            tuple(dumped[1]),
            *(dumped[2:] or [_AnyUnit()]),
        ),
    )


def _flatten(value: Core) -> tuple[list[Any], Context]:
    data, (k, batch, sub, base) = value._data, value._layout
    if isinstance(data, torch.Tensor):
        sizes = tuple([int(size) for size in data.shape[len(k) + len(batch) :]])
    else:
        sizes = value._placeholder_sizes
    unit = LOST if value._unit and is_traced_input(data) else value._unit  # its gradient has another unit
    context: Context = ((k, batch, sub, base), sizes, unit)
    if value._labels and isinstance(data, torch.Tensor):
        context = _WithLabels(context)
        context.labels, context.data = value._labels, weakref.ref(data)
    return [data], context


def _unflatten(cls: type[Core], data: Any, context: Context) -> Core:
    layout, sizes, unit = Layout(*context[0]), context[1], context[2]
    transform = None if is_compiling() else calling_transform()
    if transform == "jacobian" or (not isinstance(data, torch.Tensor) and values_in([data])):
        raise TypeError(
            "torch.func.jacrev, jacfwd and hessian take and give tensors, and would differentiate the stored "
            f"numbers of this {cls.__name__}. Use neml2.jacobian, whose blocks have the right names and "
            "Mandel weights."
        )
    unit = (unit and LOST if transform == "grad" else unit) if isinstance(unit, str) else None
    if not isinstance(data, torch.Tensor):
        placeholder = wrap(cls, data, layout, unit=unit)
        placeholder._placeholder_sizes = sizes
        return placeholder
    free_rank = data.ndim - len(sizes)
    if free_rank < 0 or tuple(data.shape[free_rank:]) != sizes:
        static = describe(cls.__name__, Layout((), (), layout.sub, layout.base), sizes)
        raise AxisError(
            f"a tensor of shape {tuple(data.shape)} does not end in the sub and base axes of {static}. "
            "vmap and tree_map may change batch axes only: retag a sub axis as batch to map over it."
        )
    if free_rank != len(layout.k) + len(layout.batch):
        if layout.k:
            raise AxisError(
                f"a {cls.__name__} with k axes {layout.k} cannot change rank in vmap or tree_map, since "
                "nothing says which axis came or went. Retag the k axes as batch first."
            )
        # Nothing says which batch axis came or went, so drop the names, which could be wrong.
        layout = Layout((), (None,) * free_rank, layout.sub, layout.base)
    value = wrap(cls, data, layout, unit=unit)
    # Labels are kept only if the tensor is the one that had them, as for the arguments in `torch.func`.
    before = context.data() if isinstance(context, _WithLabels) and not is_compiling() else None
    if isinstance(context, _WithLabels) and before is not None and same_memory(before, data):
        value._stored_labels = {name: axis for name, axis in context.labels.items() if name in layout.dims}
    return value

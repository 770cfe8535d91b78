"""Several axes as one, so that groups can run across them."""

from collections.abc import Sequence
from typing import Any

import torch

from ...._core import Core, CoreT, labels_on, moved, relabelled, wrap
from ...._engines import reordered
from ....axes import Names, Role, merge_labels


class Stack:
    """Some axes of a value, merged into one of the first's role, with the last varying fastest."""

    def __init__(self, value: Core, dims: Sequence[str]) -> None:
        self.dims = tuple([name for name in value._layout.lead if name is not None and name in dims])
        self.name = self.dims[0] if len(dims) == 1 else "_".join(["stacked", *self.dims])
        self.roles: dict[str, Role] = {name: value.roles[value.dims.index(name)] for name in self.dims}
        self.shape = tuple([value.sizes[name] for name in self.dims])
        axes = value._layout.only(dims)
        self._axes = wrap(Core, torch.empty(()).expand(self.shape), axes, labels_on(value, axes))

    def merged(self, value: Any) -> Any:
        """A value on the one axis. It is repeated along those of the axes that it lacks, if it has any."""
        if len(self.dims) == 1 or not set(self.dims) & set(value.dims):
            return value
        role = self.roles[self.dims[0]]
        value = value.broadcast_like(self._axes).retag(dict.fromkeys(self.dims, role))
        start = min(map(value.dims.index, self.dims))
        others = [at for at, name in enumerate(value.dims) if name not in self.dims]
        value = reordered(value, [*others[:start], *map(value.dims.index, self.dims), *others[start:]])
        span = range(start, start + len(self.dims))
        place = start - value._layout.span(role).start
        layout = value._layout.without(span).with_axes(role, place, [self.name]).checked()
        return moved(value, value._data.flatten(span[0], span[-1]), layout)

    def restored(self, value: Any, order: Names) -> Any:
        """The inverse of `merged`. Its axes come in `order`, if it has just those."""
        value = split(value, self.name, self.dims, self.shape).retag(self.roles)
        if set(value.dims) == set(order) and None not in order:
            value = reordered(value, [value.dims.index(name) for name in order])
        return relabelled(value, merge_labels([value._labels, self._axes._labels]))


def split(value: CoreT, dim: str, names: Sequence[str], shape: Sequence[int]) -> CoreT:
    """The value with several axes, which have no labels yet, in place of one."""
    position = value._layout.position(dim)
    role = value.roles[position]
    place = position - value._layout.span(role).start
    layout = value._layout.without([position]).with_axes(role, place, names).checked()
    labels = {name: axis for name, axis in value._labels.items() if name != dim}
    return moved(value, torch.unflatten(value._data, position, tuple(shape)), layout, labels)

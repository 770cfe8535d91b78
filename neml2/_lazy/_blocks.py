"""Calling a function of values on their blocks. An axis goes by its title: its name, or else `batch_0`..."""

import copy
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from .._core import Core, RegionOf, wrap
from ..axes import axis_titles
from ._nodes import Call, Combination, Fold, Part, Region, as_key, taken
from ._tensor import lazy_tensor, node_of


def with_data(value: Any, data: Any, labels: Any = None) -> Any:
    labels = value._stored_labels if labels is None else labels
    return wrap(
        type(value), data, value._layout, labels, value._stored_attrs, value._stored_name, value._unit
    )


def replaced(thing: Any, replace: Callable[[Any], Any], kind: type = Core) -> Any:
    """Copy nested arguments with `replace(x)` for each `x` of this kind, in the order of `values_in`."""
    if isinstance(thing, Mapping):
        return {key: replaced(x, replace, kind) for key, x in thing.items()}
    if isinstance(thing, list | tuple):
        return getattr(thing, "_make", type(thing))([replaced(x, replace, kind) for x in thing])
    if isinstance(thing, kind):
        return replace(thing)
    if isinstance(thing, RegionOf):
        thing = copy.copy(thing)
        thing._value = replaced(thing._value, replace, kind)
    return thing


def sizes_by_title(values: Iterable[Core]) -> dict[str, int]:
    return {title: size for x in values for title, size in zip(axis_titles(x._layout), x.shape, strict=True)}


def sliced(values: Mapping[str, Core], keys: Mapping[str, Any]) -> dict[str, Any]:
    """Select from each value with a slice or an array of positions for each title in `keys` that it has."""
    blocks = []
    for x in values.values():
        region = [np.arange(n)[keys[t]] if t in keys else range(n) for t, n in sizes_by_title([x]).items()]
        blocks.append(taken(x._data, tuple(region)))
    return dict(zip(values, _with_blocks(list(values.values()), blocks, keys), strict=True))


def _with_blocks(values: Sequence[Core], blocks: Sequence[Tensor], keys: Mapping[str, Any]) -> list[Any]:
    """The values with these blocks as their data, and with the labels that `keys` select."""
    # Values that shared an axis's labels still do, so that comparing those stays cheap.
    axes = dict.fromkeys([(name, axis) for x in values for name, axis in x._labels.items() if name in keys])
    labels = {(name, axis): axis[keys[name]] for name, axis in axes}
    return [
        with_data(x, block, {name: labels.get((name, axis), axis) for name, axis in x._labels.items()})
        for x, block in zip(values, blocks, strict=True)
    ]


def _call_on_block(
    function: Any, operands: list[Core], sizes: dict[str, int], region: Region, blocks: list[Tensor]
) -> Any:
    keys = {
        title: as_key(positions)
        for (title, size), positions in zip(sizes.items(), region, strict=True)
        if not (isinstance(positions, range) and positions == range(size))
    }
    return function(_with_blocks(operands, blocks, keys))


def _links(value: Core, titles: Sequence[str]) -> list[int | None]:
    return [titles.index(title) if title in titles else None for title in axis_titles(value._layout)]


def cut_axes(operands: Sequence[Core], free: Sequence[str]) -> list[str]:
    """The axes in `free` that a call would cut into chunks, if it needs all other axes whole."""
    shape = list(map(sizes_by_title(operands).__getitem__, free))
    call = Call(None, shape, [node_of(x._data) for x in operands], [_links(x, free) for x in operands], 0)
    return [title for title, chunk, size in zip(free, call.chunks, shape, strict=True) if chunk < size]


class BlockCall:
    """A lazy call of `function`, which takes a list with a block of each operand.

    `split` has the titles of the axes that may be cut. `results` have the shapes and dtypes that the function
    would return for the whole operands.
    """

    def __init__(
        self, function: Any, operands: Sequence[Core], split: Sequence[str], results: Sequence[Core]
    ) -> None:
        known, self.split = sizes_by_title(operands), split
        nodes, links = [node_of(x._data) for x in operands], [_links(x, split) for x in operands]
        cut = {
            link
            for node, own in zip(nodes, links, strict=True)
            for link, chunk, size in zip(own, node.chunks, node.shape, strict=True)
            if chunk < size
        }
        for at, x in enumerate(operands):
            # Keep a small operand that each chunk would compute again, as in `x - x.median("time")`.
            if cut - {None, *links[at]} and nodes[at].is_worth_keeping():
                whole = BlockCall(_data_of, [x], axis_titles(x._layout), [x])
                nodes[at] = node_of(whole.folded(Combination(None, list), [x])[0])
        entry_bytes = sum(
            x.dtype.itemsize * math.prod([n for dim, n in sizes_by_title([x]).items() if dim not in split])
            for x in results
        )
        sizes = {title: known[title] for title in split}
        on_block = partial(_call_on_block, function, [with_data(x, None) for x in operands], sizes)
        self.call = Call(on_block, list(sizes.values()), nodes, links, entry_bytes)

    def part(self, number: int, like: Core) -> Tensor:
        """One of the tensors that the function returns. It must have all the axes in `split`."""
        return lazy_tensor(Part(self.call, number, like.shape, _links(like, self.split)), like.dtype)

    def folded(
        self, combination: Combination, likes: Sequence[Core], reduced: Sequence[str] = ()
    ) -> list[Tensor]:
        """Combine the results of the blocks along the axes in `reduced`, and those that `likes` lack."""
        links = [
            [None if at is None or self.split[at] in reduced else at for at in _links(like, self.split)]
            for like in likes
        ]
        fold = Fold(self.call, self.split, combination, [x.shape for x in likes], links)
        return [lazy_tensor(part, like.dtype) for part, like in zip(fold.parts, likes, strict=True)]


def _data_of(values: list[Core]) -> list[Tensor]:
    return [x._data for x in values]

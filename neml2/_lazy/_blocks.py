"""A function of values as a node, which calls it on their blocks, with those blocks' labels."""

import copy
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor

from .._core import Core, RegionOf, wrap
from ..axes import axis_titles
from ._nodes import Call, Combination, Fold, Node, Part, Region, as_key
from ._tensor import lazy_tensor, node_of

BlockFunction = Callable[[list[Any]], Any]


def with_data(value: Any, data: Any, labels: Any = None) -> Any:
    labels = value._stored_labels if labels is None else labels
    return wrap(
        type(value), data, value._layout, labels, value._stored_attrs, value._stored_name, value._unit
    )


def replaced(thing: Any, replace: Callable[[Any], Any], kind: type = Core) -> Any:
    """Some arguments with something else for each value in them, in the order of `values_in`."""
    if isinstance(thing, kind):
        return replace(thing)
    if isinstance(thing, RegionOf):
        twin = copy.copy(thing)
        twin._value = replaced(thing._value, replace, kind)
        return twin
    if isinstance(thing, list | tuple):
        items = [replaced(item, replace, kind) for item in thing]
        return items if isinstance(thing, list) else tuple(items)
    return (
        {key: replaced(x, replace, kind) for key, x in thing.items()} if isinstance(thing, Mapping) else thing
    )


@dataclass
class _OnBlocks:
    function: BlockFunction
    operands: list[Core]  # without their data
    sizes: dict[str, int]

    def __call__(self, region: Region, blocks: list[Tensor]) -> Any:
        cuts = {
            name: as_key(positions)
            for (name, size), positions in zip(self.sizes.items(), region, strict=True)
            if not (isinstance(positions, range) and positions == range(size))
        }
        labels: dict[int, Any] = {}  # so that operands which shared an axis's labels still do
        for value in self.operands:
            for name in cuts.keys() & value._labels.keys():
                if id(axis := value._labels[name]) not in labels:
                    labels[id(axis)] = axis[cuts[name]]
        return self.function(
            [
                with_data(x, block, {name: labels.get(id(axis), axis) for name, axis in x._labels.items()})
                for x, block in zip(self.operands, blocks, strict=True)
            ]
        )


def sizes_by_title(values: Iterable[Core]) -> dict[str, int]:
    return {title: size for x in values for title, size in zip(axis_titles(x._layout), x.shape, strict=True)}


def call_on_blocks(
    function: BlockFunction, operands: Sequence[Core], split: Sequence[str], results: Sequence[Core]
) -> "BlockCall":
    """`split` has the titles of the axes that may be cut. `results` are like what the whole would give."""
    known = sizes_by_title(operands)
    sizes = {title: known[title] for title in split}
    own = [
        math.prod([n for n, link in zip(x.shape, _links(x, sizes), strict=True) if link is None])
        for x in results
    ]
    entry_bytes = sum([count * x.dtype.itemsize for count, x in zip(own, results, strict=True)])
    on_blocks = _OnBlocks(function, [with_data(x, None) for x in operands], sizes)
    nodes, links = [node_of(x._data) for x in operands], [_links(x, sizes) for x in operands]
    cut = {
        link
        for node, own_links in zip(nodes, links, strict=True)
        for link, chunk, size in zip(own_links, node.chunks, node.shape, strict=True)
        if chunk < size
    }
    for at, x in enumerate(operands):
        # Every chunk along an axis that it lacks would compute it again, as in `x - x.median("time")`.
        if cut - {None, *links[at]} and nodes[at].is_worth_keeping():
            whole = call_on_blocks(_data_of, [x], axis_titles(x._layout), [x])
            nodes[at] = node_of(whole.folded(Combination(None, list), [x])[0])
    return BlockCall(Call(on_blocks, list(sizes.values()), nodes, links, entry_bytes), sizes)


def _data_of(values: list[Core]) -> list[Tensor]:
    return [x._data for x in values]


def _links(value: Core, sizes: Mapping[str, int]) -> list[int | None]:
    return [list(sizes).index(title) if title in sizes else None for title in axis_titles(value._layout)]


class BlockCall(NamedTuple):
    call: Call
    sizes: dict[str, int]

    def part(self, number: int, like: Core) -> Tensor:
        """One of the tensors that the function gives, which has all the axes that are cut."""
        return lazy_tensor(Part(self.call, number, like.shape, _links(like, self.sizes)), like.dtype)

    def folded(
        self, combination: Combination, likes: Sequence[Core], reduced: Sequence[str] = ()
    ) -> list[Tensor]:
        """The tensors that come of combining what it gives along the axes that they lack, or replace."""
        links = [
            [None if x is None or [*self.sizes][x] in reduced else x for x in _links(like, self.sizes)]
            for like in likes
        ]
        parts: Sequence[Node] = Fold(
            self.call, list(self.sizes), combination, [x.shape for x in likes], links
        ).parts
        return [lazy_tensor(part, like.dtype) for part, like in zip(parts, likes, strict=True)]

"""The nodes of a lazy value's graph. They know their axes by position, not by name."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

# Chunks are small, since an operation makes several temporaries of their size in every thread.
CHUNK_BYTES = 16 * 2**20
# In bytes. A reduction with a larger result is not kept in memory. Its blocks get the reduced axes whole.
LARGEST_KEPT = 2**28

Positions = range | NDArray[np.intp]
Region = tuple[Positions, ...]  # some entries of each axis


class Node:
    """An array of which any region can be computed.

    Attributes:
        chunks: the preferred length of a block along each axis.
        is_rigid: for each axis, whether computing a part of it costs as much as the whole.
        load: the bytes of the largest array that computing one such block needs.
        limit: the bytes that `load` should not exceed.
    """

    def __init__(
        self, shape: Sequence[int], chunks: Sequence[int], is_rigid: Sequence[bool], *children: "Node"
    ) -> None:
        self.shape, self.is_rigid, self.children = tuple(shape), tuple(is_rigid), children
        lengths = zip(shape, chunks, is_rigid, strict=True)
        self.chunks = [max(size if rigid else min(chunk, size), 1) for size, chunk, rigid in lengths]
        self.limit: float = max([child.limit for child in children], default=0)
        self.load: float = 0
        self.depth: int = 1 + max([child.depth for child in children], default=0)

    def needs(self, region: Region) -> list[tuple["Node", Region]]:
        """The regions of its children from which `block` computes this region."""
        return []

    def block(self, region: Region, blocks: list[Any]) -> Any:
        raise NotImplementedError

    def load_for(self, lengths: Sequence[int]) -> float:
        axes = zip(lengths, self.chunks, self.is_rigid, strict=True)
        return self.load * math.prod([length / chunk for length, chunk, rigid in axes if not rigid])

    def is_worth_keeping(self) -> bool:
        """Whether it is small, and made from over 8 times as many bytes. A number counts as 8 bytes."""
        return 8 * math.prod(self.shape) <= LARGEST_KEPT and self.load > 8 * 8 * math.prod(self.chunks)

    def _fit(self, load_for: Callable[[list[int]], float]) -> None:
        """Shorten the chunks until the load is within the limit. New or whole axes may have raised it."""
        for axis, chunk in enumerate(self.chunks):
            if not self.is_rigid[axis] and (load := load_for(self.chunks)) > self.limit > 0:
                self.chunks[axis] = max(int(chunk * self.limit / load), 1)
        self.load = load_for(self.chunks)


def as_key(positions: Positions) -> slice | NDArray[np.intp]:
    if isinstance(positions, range) and positions.step > 0:
        return slice(positions.start, positions.stop, positions.step)
    return np.asarray(positions, np.intp)


def taken(tensor: Tensor, region: Region) -> Tensor:
    """A block of a tensor in memory."""
    for axis, key in enumerate(map(as_key, region)):
        tensor = tensor[(*[slice(None)] * axis, key if isinstance(key, slice) else torch.tensor(key))]
    return tensor


def linked_region(region: Region, links: Sequence[int | None], shape: Sequence[int]) -> Region:
    """The region of an array whose axes follow those of `region` by `links`, and are whole where None."""
    return tuple([range(size) if at is None else region[at] for at, size in zip(links, shape, strict=True)])


def _within(positions: Positions, chosen: Positions) -> Positions:
    if isinstance(positions, range) and isinstance(chosen, range) and chosen.step > 0:
        return positions[chosen.start : chosen.stop : chosen.step]
    return np.asarray(positions, np.intp)[as_key(chosen)]


class Source(Node):
    """Numbers in a file. `read` takes a slice or an array of positions for each axis."""

    def __init__(
        self,
        read: Callable[[tuple[Any, ...]], NDArray[Any]],
        shape: Sequence[int],
        chunks: Sequence[int],
        is_rigid: Sequence[bool],
        itemsize: int,
    ) -> None:
        super().__init__(shape, chunks, is_rigid)
        self.read, self.load = read, itemsize * math.prod(self.chunks)
        self.limit = max(self.load, CHUNK_BYTES)

    def block(self, region: Region, blocks: list[Any]) -> Tensor:
        return torch.from_numpy(self.read(tuple(map(as_key, region))))


class Held(Node):
    """Numbers in memory."""

    def __init__(self, tensor: Tensor) -> None:
        super().__init__(tensor.shape, tensor.shape, [False] * tensor.ndim)
        self.tensor = tensor

    def block(self, region: Region, blocks: list[Any]) -> Tensor:
        return taken(self.tensor, region)


class View(Node):
    """A selection of a node's entries, with its axes reordered, added or dropped.

    `picks` has the selected positions on each of the child's axes. `sources` has the child's axis for each of
    this node's, or None for a new axis, along which the numbers repeat. A dropped axis has one pick.
    """

    def __init__(
        self, child: Node, picks: Region, sources: Sequence[int | None], shape: Sequence[int]
    ) -> None:
        chunks = [size if at is None else child.chunks[at] for at, size in zip(sources, shape, strict=True)]
        super().__init__(shape, chunks, [at is not None and child.is_rigid[at] for at in sources], child)
        self.picks, self.sources = picks, list(sources)
        own = dict(zip(sources, self.chunks, strict=True))
        self.load = child.load_for([own.get(axis, 1) for axis in range(len(picks))])

    def needs(self, region: Region) -> list[tuple[Node, Region]]:
        wanted = dict(zip(self.sources, region, strict=True))
        picks = [_within(x, wanted[axis]) if axis in wanted else x for axis, x in enumerate(self.picks)]
        return [(self.children[0], tuple(picks))]

    def block(self, region: Region, blocks: list[Any]) -> Tensor:
        block: Tensor = blocks[0]
        kept = [axis for axis in self.sources if axis is not None]
        block = block.permute([*kept, *[axis for axis in range(block.ndim) if axis not in kept]])
        lengths = [1 if axis is None else len(x) for axis, x in zip(self.sources, region, strict=True)]
        return block.reshape(lengths).expand(list(map(len, region)))


class Joined(Node):
    """Nodes concatenated along an axis."""

    def __init__(self, parts: Sequence[Node], axis: int) -> None:
        self.axis, self.starts = axis, np.cumsum([0, *[part.shape[axis] for part in parts]])
        shape = [*parts[0].shape[:axis], int(self.starts[-1]), *parts[0].shape[axis + 1 :]]
        lazy = [part for part in parts if part.load] or parts
        is_rigid = [at != axis and any([x.is_rigid[at] for x in lazy]) for at in range(len(shape))]
        super().__init__(shape, np.min([part.chunks for part in lazy], 0).tolist(), is_rigid, *parts)
        self.chunks[axis] = max([part.chunks[axis] for part in lazy])
        self._fit(lambda chunks: max([part.load_for(chunks) for part in parts]))

    def needs(self, region: Region) -> list[tuple[Node, Region]]:
        positions, needed = np.asarray(region[self.axis], np.intp), []
        owners = np.searchsorted(self.starts[1:-1], positions, "right")
        for run in np.split(np.arange(len(owners)), np.flatnonzero(np.diff(owners)) + 1):
            number = owners[run[0]] if len(run) else 0
            own: Any = positions[run] - self.starts[number]
            if len(own) and (np.diff(own) == 1).all():
                own = range(own[0], own[-1] + 1)
            needed.append((self.children[number], (*region[: self.axis], own, *region[self.axis + 1 :])))
        return needed

    def block(self, region: Region, blocks: list[Any]) -> Tensor:
        return torch.cat(blocks, self.axis) if blocks[1:] else blocks[0]


class Call(Node):
    """The result of `function(region, blocks of the children)`, which need not be a tensor.

    `links` has, for each axis of each child, the axis of this node that it follows, or None if it is needed
    whole. `entry_bytes` is the size of the function's results for each entry of this node.
    """

    def __init__(
        self,
        function: Any,
        shape: Sequence[int],
        children: Sequence[Node],
        links: Sequence[Sequence[int | None]],
        entry_bytes: float,
    ) -> None:
        chunks, is_rigid = list(shape), [False] * len(shape)
        for child, own in zip(children, links, strict=True):
            for axis, chunk, rigid in zip(own, child.chunks, child.is_rigid, strict=True):
                if axis is not None:
                    chunks[axis], is_rigid[axis] = min(chunks[axis], chunk), is_rigid[axis] or rigid
        super().__init__(shape, chunks, is_rigid, *children)
        self.function, self.links = function, links

        def load_for(chunks: list[int]) -> float:
            loads = [child.load_for(list(map(len, x))) for child, x in self.needs(tuple(map(range, chunks)))]
            return max([*loads, entry_bytes * math.prod(chunks)])

        self._fit(load_for)

    def needs(self, region: Region) -> list[tuple[Node, Region]]:
        linked = zip(self.children, self.links, strict=True)
        return [(child, linked_region(region, links, child.shape)) for child, links in linked]

    def block(self, region: Region, blocks: list[Any]) -> Any:
        return self.function(region, blocks)


class Combination(NamedTuple):
    """`merge` joins the results of two blocks, in order, and `finish` turns the last result into tensors."""

    merge: Any  # None if no axis is reduced
    finish: Callable[[Any], Sequence[Tensor]]


class Fold:
    """A call whose blocks are combined along the axes that its results lack. It is computed whole, once.

    `names` are those of the call's axes. `links` has, for each axis of each result, the call's axis or None.
    """

    def __init__(
        self,
        call: Call,
        names: Sequence[Any],
        combination: Combination,
        shapes: Sequence[Sequence[int]],
        links: Sequence[Sequence[int | None]],
    ) -> None:
        self.call, self.names, self.combination = call, names, combination
        self.shapes, self.links = shapes, links
        self.parts = [Folded(self, shape) for shape in shapes]


class Folded(Held):
    """One result of a fold. Computing the fold sets `tensor` and clears `fold`, which frees its graph."""

    def __init__(self, fold: Fold, shape: Sequence[int]) -> None:
        super().__init__(torch.empty(()).expand(shape))
        self.fold: Fold | None = fold
        self.limit = fold.call.limit


class Part(Node):
    """One of the tensors that a call returns. `links` has the call's axis for each of its own, or None."""

    def __init__(self, call: Call, number: int, shape: Sequence[int], links: Sequence[int | None]) -> None:
        chunks = [size if at is None else call.chunks[at] for at, size in zip(links, shape, strict=True)]
        super().__init__(shape, chunks, [axis is None or call.is_rigid[axis] for axis in links], call)
        self.number, self.links, self.load = number, list(links), call.load

    def needs(self, region: Region) -> list[tuple[Node, Region]]:
        (call,) = self.children
        return [(call, tuple([region[self.links.index(axis)] for axis in range(len(call.shape))]))]

    def block(self, region: Region, blocks: list[Any]) -> Tensor:
        block: Tensor = blocks[0][self.number]
        if list(block.shape) != list(map(len, region)):
            raise RuntimeError(
                f"an operation returned a chunk of shape {tuple(block.shape)} instead of "
                f"{tuple(map(len, region))}, so it cannot be lazy. Call compute() on its operands first."
            )
        return block

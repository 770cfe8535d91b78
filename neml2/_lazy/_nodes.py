"""The nodes of a lazy value's graph. Their axes have positions and no names."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

# Typed code makes several temporaries of a chunk's size, in every thread.
CHUNK_BYTES = 16 * 2**20
# A larger result of a reduction is better streamed, with the reduced axes whole in each block.
LARGEST_KEPT = 2**28

Positions = range | NDArray[np.intp]
Region = tuple[Positions, ...]  # some entries of each axis


class Node:
    """Numbers of which any region can be computed.

    Attributes:
        chunks: the lengths of the blocks that suit it.
        is_rigid: for each axis, whether a part costs as much as the whole.
        load: the bytes of the largest thing that one such block needs, and `limit` what they should not pass.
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
        """The blocks of its children from which a block of its own is made."""
        return []

    def block(self, region: Region, blocks: list[Any]) -> Any:
        raise NotImplementedError

    def load_for(self, lengths: Sequence[int]) -> float:
        axes = zip(lengths, self.chunks, self.is_rigid, strict=True)
        return self.load * math.prod([length / chunk for length, chunk, rigid in axes if not rigid])

    def is_worth_keeping(self) -> bool:
        """Whether it is small, and made from far more numbers than it has. Each is taken for 8 bytes."""
        return 8 * math.prod(self.shape) <= LARGEST_KEPT and self.load > 8 * 8 * math.prod(self.chunks)

    def _fit(self, load_for: Callable[[list[int]], float]) -> None:
        """Make up for axes that are new or now whole, with shorter chunks along the others."""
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
    """Some entries of each axis of a node, on axes in another order.

    `sources` has the child's axis for each of ours, or None for one along which the numbers repeat. Those of
    the child's axes that it lacks have one entry.
    """

    def __init__(
        self, child: Node, picks: Region, sources: Sequence[int | None], shape: Sequence[int]
    ) -> None:
        chunks = [size if at is None else child.chunks[at] for at, size in zip(sources, shape, strict=True)]
        super().__init__(shape, chunks, [at is not None and child.is_rigid[at] for at in sources], child)
        self.picks, self.sources = picks, list(sources)

        def load_for(chunks: list[int]) -> float:
            own = dict(zip(sources, chunks, strict=True))
            return child.load_for([own.get(axis, 1) for axis in range(len(picks))])

        self.load = load_for(self.chunks)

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
    """Nodes end to end along an axis."""

    def __init__(self, parts: Sequence[Node], axis: int) -> None:
        self.axis, self.starts = axis, np.cumsum([0, *[part.shape[axis] for part in parts]])
        shape = [*parts[0].shape[:axis], int(self.starts[-1]), *parts[0].shape[axis + 1 :]]
        lazy = [part for part in parts if part.load] or parts
        is_rigid = [
            any(own) and at != axis for at, own in enumerate(zip(*[x.is_rigid for x in lazy], strict=True))
        ]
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
    """What a function gives for a region, and for its children's blocks there. That need be no tensor.

    `links` has, for each axis of each child, the axis of ours that it follows, or None if it is needed whole.
    The function's results take `entry_bytes` for each of our entries.
    """

    def __init__(
        self,
        function: Callable[[Region, list[Tensor]], Any],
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
        needed = []
        for child, own in zip(self.children, self.links, strict=True):
            axes = zip(own, child.shape, strict=True)
            needed.append((child, tuple([range(size) if at is None else region[at] for at, size in axes])))
        return needed

    def block(self, region: Region, blocks: list[Any]) -> Any:
        return self.function(region, blocks)


class Combination(NamedTuple):
    """How the results of the blocks along some axes become one, in their order, and then some tensors."""

    merge: Any  # of two results, or None if no axis is reduced
    finish: Callable[[Any], Sequence[Tensor]]


class Fold:
    """A call whose blocks are combined along the axes that its results lack. It is computed whole, once.

    `names` are those of the call's axes, and `links` has one of those for each axis of each result, or None.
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


class Folded(Node):
    """One result of a fold. Once that is done, it holds the numbers, and forgets how they came about."""

    def __init__(self, fold: Fold, shape: Sequence[int]) -> None:
        super().__init__(shape, shape, [False] * len(shape))
        self.fold: Fold | None = fold
        self.tensor, self.limit = torch.empty(0), fold.call.limit

    def block(self, region: Region, blocks: list[Any]) -> Tensor:
        return taken(self.tensor, region)


class Part(Node):
    """One of the tensors that a call gives. `links` has the call's axis for each of ours, or None."""

    def __init__(self, call: Call, number: int, shape: Sequence[int], links: Sequence[int | None]) -> None:
        chunks = [
            size if axis is None else call.chunks[axis] for axis, size in zip(links, shape, strict=True)
        ]
        super().__init__(shape, chunks, [axis is None or call.is_rigid[axis] for axis in links], call)
        self.number, self.links, self.load = number, list(links), call.load

    def needs(self, region: Region) -> list[tuple[Node, Region]]:
        (call,) = self.children
        return [(call, tuple([region[self.links.index(axis)] for axis in range(len(call.shape))]))]

    def block(self, region: Region, blocks: list[Any]) -> Tensor:
        block: Tensor = blocks[0][self.number]
        if list(block.shape) != list(map(len, region)):
            raise RuntimeError(
                f"an operation gave a chunk of the shape {tuple(block.shape)} in place of "
                f"{tuple(map(len, region))}, so it cannot be lazy. Call compute() on its operands first."
            )
        return block

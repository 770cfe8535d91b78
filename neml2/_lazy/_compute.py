"""Computing nodes, on threads or on a Dask cluster.

A pass goes through the data once, and a fold needs a pass before those that use its result. Each pass is cut
into tiles. A tile is one task, which computes a region of each target.
"""

import collections
import copy
import itertools
import math
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._core import Core
from .._environment import import_extra
from .._resources import progress_bar, require_available
from ..axes import axis_titles
from ._blocks import with_data
from ._nodes import Call, Fold, Folded, Held, Node, Part, Region, Source, linked_region, taken
from ._tensor import LazyTensor

_QUIET_SECONDS = 1  # before a progress bar shows
_IF_TOO_LARGE = "An operation needs long axes whole. Select less, or save what comes before it."
_Axis = tuple[Any, int]  # a name and a size; axes of different nodes that agree in both are cut alike
_Target = tuple[Node, Sequence[Any]]  # with the names of its axes
_Tile = tuple[list[int], list[Region]]  # some targets, and a region of each


def compute(values: Sequence[Any]) -> list[Any]:
    """The same values, with the lazy ones computed."""
    lazy = [x for x in values if isinstance(x._data, LazyTensor)]
    tensors = iter(tensors_of([(x._data.node, axis_titles(x._layout), x.dtype) for x in lazy]))
    return [with_data(x, next(tensors)) if isinstance(x._data, LazyTensor) else x for x in values]


def tensors_of(wanted: Sequence[tuple[Node, Sequence[Any], torch.dtype]]) -> list[Tensor]:
    """Compute some nodes. Each is given with the names of its axes and its dtype."""
    size = sum([math.prod(node.shape) * dtype.itemsize for node, _, dtype in wanted])
    require_available("compute", size, "its results", "Select or reduce first, or save them, which streams.")
    waiting, results = dict(enumerate(wanted)), dict[int, Tensor]()
    while waiting:
        ready = {at: waiting.pop(at) for at in list(waiting) if not _pending_folds([waiting[at][0]])}
        wholes = {at: _Whole(node.shape) for at, (node, _, _) in ready.items()}
        folds = _next_folds([node for node, _, _ in waiting.values()])
        _run_pass([x[:2] for x in ready.values()], list(wholes.values()), folds)
        results |= {at: whole.tensor for at, whole in wholes.items()}
    return [results[at] for at in range(len(wanted))]


def as_dask(values: Sequence[Core]) -> list[Any]:
    """The data of some lazy values as Dask arrays, which share their tasks. Folds are computed at once."""
    dask_array, token = import_extra("dask.array", "chunks="), uuid.uuid4().hex
    nodes = [x._data.node for x in values]  # type: ignore[attr-defined]
    while folds := _next_folds(nodes):
        _run_pass([], [], folds)
    plan, tiles = _planned([(node, axis_titles(x._layout)) for node, x in zip(nodes, values, strict=True)])
    spec = import_extra("dask.task_spec", "chunks=")
    graph: dict[Any, Any] = {f"plan-{token}": spec.DataNode(f"plan-{token}", plan)}
    # For each axis of each value, the ranges that it is cut into, with their numbers.
    cuts: list[list[dict[Any, int]]] = [[{} for _ in node.shape] for node in nodes]
    for at, tile in enumerate(tiles):
        key = f"tile-{token}", at
        graph[key] = spec.Task(key, _Plan.blocks, spec.TaskRef(f"plan-{token}"), spec.DataNode(None, tile))
        for place, (number, region) in enumerate(zip(*tile, strict=True)):
            index = [known.setdefault(x, len(known)) for known, x in zip(cuts[number], region, strict=True)]
            name = f"field-{number}-{token}", *index
            graph[name] = spec.Task(name, _as_array, spec.TaskRef(key), place, values[number].dtype)
    return [
        dask_array.Array(
            graph,
            f"field-{number}-{token}",
            [tuple(map(len, ranges)) for ranges in cuts[number]],
            meta=torch.empty([0] * x.ndim, dtype=x.dtype).numpy(),
        )
        for number, x in enumerate(values)
    ]


def _as_array(blocks: list[Tensor], place: int, dtype: torch.dtype) -> Any:
    return blocks[place].to(dtype).numpy(force=True)


def _descendants(roots: Sequence[Node]) -> list[Node]:
    """The nodes that the roots need within one pass, children before their parents."""
    found, pending = dict[Node, None](), list(roots)
    while pending:
        if (node := pending.pop()) not in found:
            found[node] = None
            pending += node.children
    return sorted(found, key=lambda node: node.depth)


def _pending_folds(roots: Sequence[Node]) -> list[Fold]:
    return list(dict.fromkeys([x.fold for x in _descendants(roots) if isinstance(x, Folded) and x.fold]))


def _next_folds(roots: Sequence[Node]) -> list[Fold]:
    """The folds that the roots need and that can be computed now, since they wait for no other."""
    pending, seen, ready = _pending_folds(roots), set(), []
    while pending:
        if (fold := pending.pop()) not in seen:
            seen.add(fold)
            pending += (needed := _pending_folds([fold.call]))
            ready += [] if needed else [fold]
    return ready


class _Whole:
    """A tensor that is filled block by block. The blocks decide its dtype, which NaN changes for `idxmax`."""

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape, self.tensor, self.is_new = shape, torch.empty(0), True

    def put(self, region: Region, block: Tensor) -> None:
        if self.is_new:
            self.tensor, self.is_new = block.new_empty(self.shape), False
        elif block.dtype != self.tensor.dtype:
            self.tensor = self.tensor.to(torch.promote_types(self.tensor.dtype, block.dtype))
        taken(self.tensor, region).copy_(block)


def _run_pass(targets: list[_Target], wholes: list[_Whole], folds: list[Fold]) -> None:
    plan, tiles = _planned([*targets, *[(fold.call, fold.names) for fold in folds]])
    states: list[dict[Region, Any]] = [{} for _ in folds]
    bar = progress_bar(len(tiles), "computing", None, unit="chunk", delay=_QUIET_SECONDS, leave=False)
    with bar as advance:
        for (numbers, regions), blocks in zip(tiles, _results(plan, tiles), strict=True):
            for number, region, block in zip(numbers, regions, blocks, strict=True):
                if number < len(wholes):
                    wholes[number].put(region, block)
                    continue
                fold, own = folds[number - len(wholes)], states[number - len(wholes)]
                kept = tuple([x if axis in fold.links[0] else range(0) for axis, x in enumerate(region)])
                own[kept] = fold.combination.merge(own[kept], block) if kept in own else block
            advance(1)
    for fold, own in zip(folds, states, strict=True):
        results = [_Whole(shape) for shape in fold.shapes]
        for kept, state in own.items():
            for result, links, block in zip(results, fold.links, fold.combination.finish(state), strict=True):
                result.put(linked_region(kept, links, result.shape), block)
        for part, result in zip(fold.parts, results, strict=True):
            part.tensor, part.fold = result.tensor, None


class _Request:
    """A request for a block. `whole` has the rigid axes whole, so requests can share it; `part` cuts it."""

    def __init__(self, node: Node, region: Region) -> None:
        axes = list(zip(node.is_rigid, region, node.shape, strict=True))
        self.node, self.whole = node, tuple([range(size) if rigid else x for rigid, x, size in axes])
        self.part = tuple([x if rigid else range(len(x)) for rigid, x, _ in axes])
        self.key = node, *[x if isinstance(x, range) else x.tobytes() for x in self.whole]


class _Plan:
    """All that a worker needs. A user's loop may make the graph deep, so nothing here recurses."""

    def __init__(self, targets: list[Node], tiles: list[_Tile]) -> None:
        self.nodes, self.targets = (
            _descendants(targets),
            targets,
        )  # in this order, pickle need not recurse either
        self.kept: dict[Node, Node] = {}
        if first := list(dict.fromkeys([node for tile in tiles for node in self._nodes_to_keep(tile)])):
            tensors = tensors_of([(x, range(1, len(x.shape) + 1), torch.float64) for x in first])
            self.kept = dict(zip(first, map(Held, tensors), strict=True))

    def _requests(self, blocks: Iterable[tuple[Node, Region]]) -> list[_Request]:
        return [_Request(self.kept.get(node, node), region) for node, region in blocks]

    def _wanted(self, tile: _Tile) -> list[_Request]:
        return self._requests([(self.targets[at], region) for at, region in zip(*tile, strict=True)])

    def _nodes_to_keep(self, tile: _Tile) -> Iterator[Node]:
        """Small nodes that a tile needs from many chunks at once, as in `mesh.mean(x).diff("time")`.

        They get an earlier pass. This also raises if a chunk would not fit in memory.
        """
        pending, seen = self._wanted(tile), set()
        while pending:
            if (x := pending.pop()).key in seen:
                continue
            seen.add(x.key)
            node, lengths = x.node, list(map(len, x.whole))
            load = node.load_for(lengths)
            if load > 4 * max(node.load, node.limit) and node.is_worth_keeping() and type(node) is not Call:
                yield node
                continue
            if isinstance(node, Source | Part):
                size = 8 * math.prod(lengths) if node.children else int(load)
                require_available("compute", size, "one chunk", _IF_TOO_LARGE)
            pending += self._requests(node.needs(x.whole))

    @torch.no_grad()
    def blocks(self, tile: _Tile) -> list[Any]:
        """Compute a tile. Each block that it needs is computed once, and kept only until its last use."""
        wanted = self._wanted(tile)
        uses, unmade, made = collections.Counter[Any](), dict[Any, list[_Request]](), dict[Any, Any]()
        pending = list(wanted)
        while pending:
            uses[(x := pending.pop()).key] += 1
            if x.key not in unmade:
                unmade[x.key] = self._requests(x.node.needs(x.whole))
                pending += unmade[x.key]

        def use(x: _Request) -> Any:
            uses[x.key] -= 1
            block = made[x.key] if uses[x.key] else made.pop(x.key)
            return taken(block, x.part) if isinstance(block, Tensor) else block

        pending = wanted[::-1]
        while pending:
            if (x := pending[-1]).key not in unmade:
                pending.pop()
            elif missing := [needed for needed in unmade[x.key] if needed.key in unmade]:
                pending += sorted(missing, key=lambda needed: needed.node.depth)  # so that few blocks wait
            else:
                made[x.key] = x.node.block(x.whole, list(map(use, unmade.pop(x.key))))
        return list(map(use, wanted))


def _planned(targets: Sequence[_Target]) -> tuple[_Plan, list[_Tile]]:
    """Cut a pass into tiles. Targets that are cut alike share their tiles, and so read their data once."""
    axes = [
        [(name or (node, at), size) for at, (name, size) in enumerate(zip(names, node.shape, strict=True))]
        for node, names in targets
    ]
    nodes = [node for node, _ in targets]
    suggested: dict[_Axis, list[tuple[bool, int]]] = {}
    for node, own in zip(nodes, axes, strict=True):
        for axis, chunk, is_rigid in zip(own, node.chunks, node.is_rigid, strict=True):
            suggested.setdefault(axis, []).append((not is_rigid, chunk))
    groups: dict[frozenset[tuple[_Axis, int]], list[int]] = {}
    for number, (node, own) in enumerate(zip(nodes, axes, strict=True)):
        common = [min(suggested[axis])[1] for axis in own]
        lengths = common if node.load_for(common) <= 4 * max(node.load, node.limit) else node.chunks
        cuts = [(axis, length) for axis, length in zip(own, lengths, strict=True) if length < axis[1]]
        groups.setdefault(frozenset(cuts), []).append(number)
    tiles: list[_Tile] = []
    for cuts_of_group, numbers in groups.items():
        length_of = dict(cuts_of_group)
        steps = {axis: length_of[axis] for axis in axes[numbers[0]] if axis in length_of}
        pieces = [[range(n)[x : x + step] for x in range(0, n, step)] for (_, n), step in steps.items()]
        for chosen in itertools.product(*pieces):
            tile = dict(zip(steps, chosen, strict=True))
            tiles.append((numbers, [tuple([tile.get(x, range(x[1])) for x in axes[at]]) for at in numbers]))
    return _Plan(nodes, tiles), tiles


def _results(plan: _Plan, tiles: list[_Tile]) -> Iterator[list[Any]]:
    """The blocks of each tile, in order. Only a few are computed ahead, to bound the memory."""
    dask = import_extra("dask", "chunks=")
    scheduler = dask.base.get_scheduler()
    client: Any = getattr(scheduler, "__self__", None)
    if hasattr(client, "submit"):
        # As the result of a task, the plan is sent only once, and Dask makes it again if its worker dies.
        with warnings.catch_warnings(action="ignore"):  # Dask warns of a large task, such as a mesh
            remote = client.submit(copy.copy, plan, pure=False)
        submit = partial(client.submit, _Plan.blocks, remote, pure=False)
        yield from _ahead(submit, tiles, sum(client.nthreads().values()))
    elif scheduler is dask.get or len(tiles) < 2:
        yield from map(plan.blocks, tiles)
    else:
        count = dask.config.get("num_workers", None) or dask.system.CPU_COUNT
        with ThreadPoolExecutor(count) as pool:
            yield from _ahead(lambda tile: pool.submit(plan.blocks, tile), tiles, count)


def _ahead(submit: Callable[[_Tile], Any], tiles: list[_Tile], threads: int) -> Iterator[list[Any]]:
    pending = collections.deque[Any]()
    try:
        for tile in tiles:
            pending.append(submit(tile))
            if len(pending) >= 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()

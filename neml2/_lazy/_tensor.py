"""The tensor in a lazy value. Operations that only move its entries add a node, and the others raise."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._core import Lazy, NotComputedError
from ._nodes import Held, Joined, Node, Positions, View

_METADATA = {
    *["shape", "dtype", "ndim", "layout", "requires_grad", "grad_fn", "is_meta", "is_leaf", "is_nested"],
    *["size", "dim", "numel", "element_size", "is_floating_point", "is_complex", "__hash__", "__len__"],
}
_REMEDY = "the numbers of a lazy value are not in memory. Call .compute() on it first"


class LazyTensor(Lazy):
    """It lives on the meta device, so nothing can read it by mistake, but reports the CPU as its device."""

    node: Node
    device, is_cpu = torch.device("cpu"), True

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__
        if name in _METADATA:
            return super().__torch_function__(func, (), args, kwargs)  # type: ignore[no-untyped-call]
        view = _VIEWS.get(name)
        if view is None or kwargs or (result := view(*args)) is None:
            raise NotComputedError(f"{_REMEDY}, or give your own torch code to neml2.map_batches.")
        return result

    def __repr__(self) -> str:  # type: ignore[override]
        return f"<lazy tensor of shape {tuple(self.shape)}>"

    def __reduce_ex__(self, protocol: Any) -> Any:
        raise NotComputedError(f"{_REMEDY}.")

    def numpy(self, *, force: bool = False) -> Any:
        from ._compute import tensors_of

        return tensors_of([(self.node, [None] * self.ndim, self.dtype)])[0].numpy(force=force)

    def item(self) -> Any:
        return self.numpy().item()

    def __bool__(self) -> bool:
        return bool(self.item())


def lazy_tensor(node: Node, dtype: torch.dtype) -> LazyTensor:
    tensor: LazyTensor = torch.empty(node.shape, dtype=dtype, device="meta").as_subclass(LazyTensor)
    tensor.node = node
    return tensor


def node_of(tensor: Tensor) -> Node:
    if isinstance(tensor, LazyTensor):
        return tensor.node
    if not tensor.is_cpu or (tensor.requires_grad and torch.is_grad_enabled()):
        raise NotComputedError(
            "lazy values are computed on the CPU and record no derivatives, so they cannot meet a value that "
            "is on another device or requires a gradient. Call .compute() on the lazy one first."
        )
    # Copy it, since its owner may change it before it is used. An expanded axis is copied only once.
    distinct = tensor.detach()[tuple([slice(None if stride else 1) for stride in tensor.stride()])]
    return Held(distinct.clone().expand(tensor.shape))


def _view(
    x: LazyTensor, sources: Sequence[int | None], picks: dict[int, Positions] | None = None, shape: Any = None
) -> LazyTensor:
    region = tuple([(picks or {}).get(axis, range(size)) for axis, size in enumerate(x.shape)])
    shape = [1 if axis is None else len(region[axis]) for axis in sources] if shape is None else shape
    return lazy_tensor(View(x.node, region, sources, shape), x.dtype)


def _getitem(x: Any, key: Any) -> LazyTensor | None:
    """Index with integers, slices and None, or with slices and one vector of positions. Otherwise None."""
    parts = list(key) if isinstance(key, tuple) else [key]
    if ellipses := [at for at, part in enumerate(parts) if part is ...]:
        count = x.ndim - sum([part is not None and part is not ... for part in parts])
        parts[ellipses[0] : ellipses[0] + 1] = [slice(None)] * count
    others = [part for part in parts if not isinstance(part, slice)]
    is_vector = len(others) == 1 and type(others[0]) is Tensor and others[0].ndim == 1
    is_basic = all([part is None or type(part) is int for part in others])
    if not (is_basic or (is_vector and others[0].dtype == torch.int64)):
        return None
    sources: list[int | None] = []
    picks: dict[int, Positions] = {}
    for part in parts:
        axis = None if part is None else len(picks)
        if axis is not None and isinstance(part, Tensor):
            picks[axis] = np.arange(x.shape[axis])[part.numpy()]
        elif axis is not None:
            found = range(x.shape[axis])[part]
            picks[axis] = range(found, found + 1) if isinstance(found, int) else found
        sources += [] if type(part) is int else [axis]
    return _view(x, [*sources, *range(len(picks), x.ndim)], picks)


def _sizes(given: Sequence[Any]) -> list[int]:
    return list(given[0] if given and isinstance(given[0], Sequence) else given)


def _movedim(x: LazyTensor, source: Any, destination: Any) -> LazyTensor:
    return _view(x, np.moveaxis(np.empty(range(x.ndim)), source, destination).shape)


def _reshape(x: LazyTensor, *shape: Any) -> LazyTensor | None:
    """Add or remove axes of size 1. Returns None for any other reshape."""
    sizes, kept = _sizes(shape), [axis for axis, size in enumerate(x.shape) if size != 1]
    if [size for size in sizes if size != 1] != [x.shape[axis] for axis in kept]:
        return None
    rest = iter(kept)
    return _view(x, [None if size == 1 else next(rest) for size in sizes])


def _expand(x: LazyTensor, *shape: Any) -> LazyTensor:
    sizes = torch.empty(x.shape, device="meta").expand(_sizes(shape)).shape
    axes = enumerate(sizes, x.ndim - len(sizes))
    return _view(x, [at if at >= 0 and x.shape[at] == size else None for at, size in axes], shape=sizes)


def _cat(tensors: Sequence[Tensor], axis: int = 0) -> LazyTensor | None:
    first, axis = tensors[0], axis % tensors[0].ndim
    if len({(x.dtype, x.shape[:axis], x.shape[axis + 1 :]) for x in tensors}) > 1:
        return None
    return lazy_tensor(Joined(list(map(node_of, tensors)), axis), first.dtype)


def _along(x: LazyTensor, axis: int, key: Any) -> LazyTensor | None:
    return _getitem(x, (*[slice(None)] * (axis % x.ndim), key))


_VIEWS: dict[str, Callable[..., Any]] = {
    "__getitem__": lambda x, key: _getitem(x, key) if isinstance(x, LazyTensor) else None,
    "select": _along,
    "index_select": _along,
    "flip": lambda x, axis: _along(x, axis, slice(None, None, -1)) if type(axis) is int else None,
    "unsqueeze": lambda x, axis: _getitem(x, (*[slice(None)] * (axis % (x.ndim + 1)), None)),
    "permute": lambda x, *order: _view(x, [axis % x.ndim for axis in _sizes(order)]),
    "movedim": _movedim,
    "reshape": _reshape,
    "unflatten": lambda x, at, sizes: _reshape(x, *x.shape[:at], *sizes, *x.shape[at:][1:]),
    "expand": _expand,
    "cat": _cat,
    "is_contiguous": lambda x: False,
    **dict.fromkeys(["contiguous", "detach", "clone"], lambda x: x),
}

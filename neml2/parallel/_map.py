"""`map_batches`, which runs a user's function on the chunks of lazy values."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, overload

import torch
import xarray as xr

from .._core import Lazy
from .._environment import import_extra
from .._fields import Fields, naming, shared_axes
from .._lazy import BlockCall, Combination, cut_axes, sizes_by_title, with_data
from .._mesh import AXES, MeshParts
from .._xarray import (
    add_mesh,
    as_dataset,
    auto_chunks,
    lies_on,
    part_with,
    read_fields,
    read_roles,
    split_mesh,
)
from ..axes import axis_titles, layout_of
from ..types import Value
from ._probe import Chunk, Function, agree, call_on, check_alike, data_like, dependence_error, probe_chunking


@overload
def map_batches(fn: Function, dataset: Fields, core_dims: str | Iterable[str] = ()) -> Fields: ...  # type: ignore[overload-overlap]
@overload
def map_batches(
    fn: Function, dataset: xr.Dataset | Mapping[str, Value], core_dims: str | Iterable[str] = ()
) -> xr.Dataset: ...
def map_batches(fn: Function, dataset: Any, core_dims: str | Iterable[str] = ()) -> Any:
    """Run your own function, which may use torch directly, on chunks of the batch axes. The result is lazy.

    `fn` must treat the entries of a chunked axis as independent. To check this, `map_batches` first calls it
    a few times on small samples, some with noise added. So `fn` should have no side effects, and draw no
    random numbers. Gradients do not flow through `map_batches`. It needs the extra `parallel`.

    Args:
        fn: takes one chunk, as a dict of values with their labels, and returns a dict of values.
        dataset: `Fields`, a `Dataset` or a dict of values. Lazy ones keep their chunks.
        core_dims: batch axes that `fn` must see whole. Axes of other roles are never split.

    Returns:
        Lazy `Fields` if `dataset` is `Fields`, and otherwise a `Dataset` on Dask.

    Raises:
        AxisError: If a result comes from an operation along a chunked axis, or changes when a sample is
            split.

    Examples:
        >>> import neml2, torch
        >>> def smooth(chunk):
        ...     return {"y": neml2.Scalar(torch.erf(chunk["x"].data), dims="point")}
        >>> run = neml2.Fields({"x": neml2.Scalar([0, 9, 9], dims="point")})
        >>> neml2.map_batches(smooth, run).y.sum().item()
        2.0
    """
    import_extra("dask.array", "map_batches")
    if not callable(fn):
        raise TypeError(f"map_batches takes a function and then Fields, not a {type(fn).__name__} first.")
    if not isinstance(dataset, Mapping):
        raise TypeError(
            f"map_batches takes Fields, a Dataset or values by name, but got {type(dataset).__name__}. Open "
            "a file with neml2.read, and turn a DataArray into a Dataset with to_dataset."
        )
    core = [core_dims] if isinstance(core_dims, str) else list(core_dims or ())
    if isinstance(dataset, xr.Dataset):
        dataset, mesh = split_mesh(dataset)
        values = _in_chunks(dataset)
    else:
        values, mesh = dict(Fields(dataset)), getattr(dataset, "mesh", None)
        if not any([isinstance(x._data, Lazy) for x in values.values()]):
            values = _in_chunks(as_dataset(values, "mandel"))
    results = _mapped(fn, values, core)
    if isinstance(dataset, Fields):
        fields = Fields(results)
        return Fields(fields, mesh=mesh) if {*AXES} & {*fields.sizes} else fields
    result = as_dataset(results, "physical")
    if mesh is not None and {*AXES} & {*result.dims} and lies_on(MeshParts.of(mesh), result):
        add_mesh(result, part_with(MeshParts.of(mesh), result))
    return result


def _in_chunks(dataset: xr.Dataset) -> dict[str, Value]:
    """Lazy values, in the Dataset's own chunks where it has any."""
    own = {dim: max(1, *lengths) for x in dataset.variables.values() for dim, lengths in x.chunksizes.items()}
    whole = {dim: max(1, dataset.sizes[dim]) for dim, role in read_roles(dataset).items() if role != "batch"}
    return read_fields(dataset, None, chunks=auto_chunks(dataset, own | whole))


def _mapped(fn: Function, values: Chunk, core: list[str]) -> Chunk:
    axes = shared_axes("map_batches", values, lambda x: tuple(axis_titles(x._layout)))
    with naming("core_dims"):
        for dim in core:
            layout_of([(title, axis.role) for title, axis in axes.items()]).position(dim)  # raises if unknown
    free = [dim for dim, axis in axes.items() if axis.role == "batch" and dim not in core]
    split = cut_axes(operands := list(values.values()), free)
    likes = {}  # the whole results, without their numbers
    for name, x in probe_chunking(fn, values, free, split).items():
        shape = [axes[dim].size if dim in split else size for dim, size in sizes_by_title([x]).items()]
        labels = {dim: axes[dim].labels for dim in split if dim in x.dims and axes[dim].labels is not None}
        likes[name] = with_data(x, torch.empty(shape, dtype=x.dtype, device="meta"), x._labels | labels)
    blocks = BlockCall(partial(_on_chunk, fn, list(values), likes, split), operands, split, [*likes.values()])
    results = {}
    for number, (name, like) in enumerate(likes.items()):
        if absent := [dim for dim in split if dim not in axis_titles(like._layout)]:
            merge, finish = partial(_same_for_all_chunks, name, absent, number), partial(_pick, number)
            results[name] = with_data(like, blocks.folded(Combination(merge, finish), [like])[0])
        else:
            results[name] = with_data(like, blocks.part(number, like))
    return results


def _on_chunk(fn: Function, names: list[str], likes: Chunk, split: list[str], blocks: list[Value]) -> Any:
    chunk = dict(zip(names, blocks, strict=True))
    with torch.enable_grad():  # fn may take derivatives inside
        result = call_on(fn, chunk, split)
    check_alike(likes, chunk, result, split)
    return [data_like(result[name], like) for name, like in likes.items()]


def _pick(number: int, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    return [tensors[number]]


def _same_for_all_chunks(name: str, dims: Sequence[str], number: int, first: Any, other: Any) -> Any:
    """Every chunk returns its own copy of a field without a chunked axis. Raise unless they agree."""
    if not agree(first[number].numpy(), other[number].numpy()):
        raise dependence_error(dims, f"field {name!r} differs from chunk to chunk")
    return first

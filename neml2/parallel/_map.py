"""A user's own function as a node of lazy values."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, overload

import torch
import xarray as xr

from .._core import Lazy, relabelled
from .._environment import import_extra
from .._fields import Fields
from .._lazy import Combination, call_on_blocks, with_data
from .._mesh import AXES, MeshParts
from .._xarray import (
    add_mesh,
    as_dataset,
    auto_chunks,
    check_dims,
    fields_alone,
    lies_on,
    part_with,
    read_fields,
    read_roles,
    split_mesh,
)
from ..axes import axis_titles
from ..types import Value
from ._probe import Function, agree, call_on, check_alike, dependence_error, probe_chunking


@overload
def map_batches(fn: Function, dataset: Fields, core_dims: str | Iterable[str] = ()) -> Fields: ...  # type: ignore[overload-overlap]
@overload
def map_batches(
    fn: Function, dataset: xr.Dataset | Mapping[str, Value], core_dims: str | Iterable[str] = ()
) -> xr.Dataset: ...
def map_batches(fn: Function, dataset: Any, core_dims: str | Iterable[str] = ()) -> Any:
    """Run your own code, which may use torch directly, over chunks of the batch axes. It gives lazy `Fields`.

    `fn` must treat the entries of a chunked axis as independent. It is tried at once on small samples, and
    refused if a result comes from an operation along one, or changes when a sample is split. It needs the
    extra `parallel`.

    Args:
        fn: Takes a dict of typed, labelled values, which is one chunk, and returns such a dict.
        dataset: `Fields`, whose chunks are used if they are lazy. Anything else gives a `Dataset` on Dask.
        core_dims: Batch axes that `fn` must see whole. Axes of other roles are never split.

    Raises:
        AxisError: If a result depends on how an axis is split.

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
        values, mesh = dict(dataset), getattr(dataset, "mesh", None)
        if not any([isinstance(getattr(x, "_data", None), Lazy) for x in values.values()]):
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


def _mapped(fn: Function, values: dict[str, Value], core: list[str]) -> dict[str, Value]:
    inputs = as_dataset(values, "mandel")
    check_dims(inputs, core, "core_dims")
    free = [str(dim) for dim, role in read_roles(inputs).items() if role == "batch" and dim not in core]
    operands = list(values.values())
    chunks = call_on_blocks(list, operands, free, []).call.chunks
    split = [dim for dim, chunk in zip(free, chunks, strict=True) if chunk < inputs.sizes[dim]]
    template = probe_chunking(fn, inputs, free, split)
    labels = {name: axis for x in operands for name, axis in x._labels.items() if name in split}
    likes = {}
    for name, x in read_fields(template, None).items():
        shape = [
            inputs.sizes[dim] if dim in split else n
            for dim, n in zip(axis_titles(x._layout), x.shape, strict=True)
        ]
        likes[name] = with_data(x, torch.empty(shape, dtype=x.dtype, device="meta"))
        likes[name] = relabelled(
            likes[name], x._labels | {dim: labels[dim] for dim in labels if dim in x.dims}
        )
    empty = template.isel(dict.fromkeys(split, slice(0)), missing_dims="ignore")
    blocks = call_on_blocks(
        _OnChunk(fn, list(values), empty, split, list(likes)), operands, split, list(likes.values())
    )
    results = {}
    for number, (name, like) in enumerate(likes.items()):
        if absent := [dim for dim in split if dim not in axis_titles(like._layout)]:
            combination = Combination(
                partial(_same_for_all_chunks, name, absent, number), partial(_pick, number)
            )
            results[name] = with_data(like, blocks.folded(combination, [like])[0])
        else:
            results[name] = with_data(like, blocks.part(number, like))
    return results


@dataclass
class _OnChunk:
    fn: Function
    inputs: list[str]
    template: xr.Dataset
    split: Sequence[Hashable]
    outputs: list[str]

    def __call__(self, values: list[Value]) -> list[torch.Tensor]:
        chunk = fields_alone(dict(zip(self.inputs, values, strict=True)), "mandel")
        with torch.enable_grad():  # fn may take derivatives inside
            result = call_on(self.fn, chunk, self.split)
        check_alike(self.template, chunk, result, self.split)
        ordered = {name: result[name].transpose(*x.dims) for name, x in self.template.data_vars.items()}
        found = read_fields(result.assign(ordered), None, take=True)
        return [found[name]._data for name in self.outputs]


def _pick(number: int, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    return [tensors[number]]


def _same_for_all_chunks(name: str, dims: Sequence[str], number: int, first: Any, other: Any) -> Any:
    """A field without a chunked axis comes once from every chunk, and they must agree."""
    if not agree(first[number].numpy(), other[number].numpy()):
        raise dependence_error(dims, f"field {name!r} differs from chunk to chunk")
    return first

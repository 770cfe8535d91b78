"""Choosing the chunks, and building the Dask graph that runs a function on each."""

import itertools
import uuid
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from .._environment import import_extra
from .._mesh import AXES, MeshParts
from .._xarray import (
    add_mesh,
    auto_chunks,
    check_dims,
    lies_on,
    mark_units,
    numeric_fields,
    own_coordinates,
    part_with,
    read_roles,
    split_mesh,
    to_xarray,
)
from ..types import Value
from ._probe import Function, agree, call_on, check_alike, dependence_error, probe_chunking

_Chunks = dict[Hashable, tuple[int, ...]]


def map_batches(
    fn: Function, dataset: xr.Dataset | Mapping[str, Value], core_dims: str | Iterable[str] = ()
) -> xr.Dataset:
    """Run typed code over chunks of the batch axes, lazily. Needs the extra `parallel`.

    The work runs on Dask's threads, or on the active `dask.distributed` client, when the result is saved or
    computed. `fn` must treat the entries of a chunked axis as independent. It is tried at once on small
    samples, and refused if a result comes from an operation along one, or changes when a sample is split.

    Args:
        fn: Takes a dict of typed, labelled values, one chunk of `dataset`, and returns such a dict.
        dataset: The input. Its Dask chunks are used if it has any.
        core_dims: Batch axes that `fn` must see whole. Axes of other roles are never split.

    Raises:
        AxisError: If a result depends on how an axis is split.

    Examples:
        >>> import neml2
        >>> stress = neml2.SR2.ones(1000).named("point")
        >>> dataset = neml2.to_xarray({"stress": stress}).chunk(point=250)
        >>> result = neml2.map_batches(lambda fields: {"twice": 2 * fields["stress"]}, dataset)
        >>> result["twice"].chunks
        ((250, 250, 250, 250), (6,))
        >>> result["twice"].sel(sr2="xx").sum().compute().item()
        2000.0
    """
    import_extra("dask.array", "map_batches")
    if not callable(fn):
        raise TypeError(f"map_batches takes a function and then a Dataset, not a {type(fn).__name__} first.")
    if not isinstance(dataset, Mapping):
        raise TypeError(
            f"map_batches takes a Dataset or values by name, but got {type(dataset).__name__}. Open a file "
            "with neml2.open_dataset, and turn a DataArray into a Dataset with to_dataset."
        )
    if not isinstance(dataset, xr.Dataset):
        dataset = to_xarray(dataset, packing="mandel")
    core = [core_dims] if isinstance(core_dims, str) else list(core_dims or ())
    check_dims(dataset, core, "core_dims")
    dataset, mesh = split_mesh(dataset)
    inputs = _numeric_part(dataset)
    free = [dim for dim, role in read_roles(inputs).items() if role == "batch" and dim not in core]
    chunks = _choose_chunks(inputs, free)
    split = [dim for dim in free if len(chunks[dim]) > 1]
    template = probe_chunking(fn, inputs, free, split)
    result = mark_units(_lazy_result(fn, inputs, template, chunks, split))
    if mesh is not None and {*AXES} & {*result.dims} and lies_on(MeshParts.of(mesh), result):
        add_mesh(result, part_with(MeshParts.of(mesh), result))
    return result


def _numeric_part(dataset: xr.Dataset) -> xr.Dataset:
    """The fields, all as data variables, and the coordinates of their axes."""
    own = own_coordinates(dataset)
    variables = {name: x.to_base_variable() for name, x in numeric_fields(dataset, own).items()}
    for dim in {dim: None for variable in variables.values() for dim in variable.dims}:
        if dim in dataset.xindexes and not dataset.xindexes.is_multi(dim):
            variables[dim] = dataset.variables[dim]
    scalars = [name for name, variable in dataset.coords.variables.items() if not variable.ndim]
    return xr.Dataset(variables, {name: dataset.variables[name].compute() for name in (*own, *scalars)})


def _choose_chunks(inputs: xr.Dataset, free: Sequence[Hashable]) -> _Chunks:
    """The Dataset's own chunks on the free axes, cut smaller where joining the other axes made them large."""
    cuts: dict[Hashable, set[int]] = {}
    for variable in inputs.variables.values():
        for dim, lengths in variable.chunksizes.items():
            cuts.setdefault(dim, set()).update(np.cumsum(lengths).tolist())
    whole = {dim: max(1, size) for dim, size in inputs.sizes.items() if dim not in free}
    joined = any(len(cuts.get(dim, ())) > 1 for dim in whole)
    longest = auto_chunks(inputs, whole if joined else {dim: inputs.sizes[dim] for dim in cuts} | whole)
    chunks: _Chunks = {}
    for dim, size in inputs.sizes.items():
        ends = sorted({0, size, *(cuts.get(dim, ()) if dim in free else ())})
        chunks[dim] = tuple(
            min(longest[dim], end - start)
            for first, end in itertools.pairwise(ends)
            for start in range(first, end, longest[dim])
        ) or (0,)
    return chunks


def _lazy_result(
    fn: Function, inputs: xr.Dataset, template: xr.Dataset, chunks: _Chunks, split: Sequence[Hashable]
) -> xr.Dataset:
    dask_array = import_extra("dask.array", "map_batches")
    token = uuid.uuid4().hex
    index = {dim: number for number, dim in enumerate(inputs.dims)}
    grid = tuple(index[dim] for dim in split)
    operands: list[Any] = []
    for number, variable in enumerate(inputs.variables.values()):
        own = {dim: chunks[dim] for dim in variable.dims}
        chunked = variable.to_base_variable().chunk(own, name=f"input-{number}-{token}")
        operands += [chunked.data, tuple(index[dim] for dim in variable.dims)]
    schema = {
        name: (variable.dims, variable.attrs, variable.encoding)
        for name, variable in inputs.variables.items()
    }
    run = partial(
        _run_chunk,
        fn,
        schema,
        list(inputs.coords),
        template.isel(dict.fromkeys(split, slice(0)), missing_dims="ignore"),
        split,
    )
    # Each block of this array is the whole result for one chunk, so that fn runs once for all its fields.
    results = dask_array.blockwise(
        run,
        grid,
        *operands,
        name=f"map_batches-{token}",
        meta=np.empty((0,) * len(grid), object),
        concatenate=True,
    )

    variables: dict[Hashable, Any] = {}
    for number, (name, variable) in enumerate(template.variables.items()):
        if name not in template.data_vars:
            is_split = any([dim in split for dim in variable.dims])
            variables[name] = (variable.dims, inputs[name].values, variable.attrs) if is_split else variable
            continue
        absent = [dim for dim in split if dim not in variable.dims]
        places = {dim: index[dim] if dim in split else -1 - axis for axis, dim in enumerate(variable.dims)}
        data = dask_array.blockwise(
            partial(_pick, name, len(absent)),
            (*[index[dim] for dim in absent], *places.values()),
            results,
            grid,
            name=f"field-{number}-{token}",
            new_axes={places[dim]: size for dim, size in variable.sizes.items() if dim not in split},
            adjust_chunks={index[dim]: 1 for dim in absent},
            meta=np.empty((0,) * (len(absent) + variable.ndim), variable.dtype),
        )
        for dim in absent:
            same = partial(_same_for_all_chunks, name, dim)
            data = dask_array.reduction(
                data,
                same,
                same,
                axis=0,
                dtype=variable.dtype,
                meta=np.empty((0,) * (data.ndim - 1), variable.dtype),
            )
        variables[name] = (variable.dims, data, variable.attrs)
    return xr.Dataset(variables, attrs=template.attrs).set_coords(list(template.coords))


def _run_chunk(
    fn: Function,
    schema: Mapping[Hashable, Any],
    coords: list[Hashable],
    template: xr.Dataset,
    split: Sequence[Hashable],
    *blocks: Any,
) -> dict[Hashable, NDArray[Any]]:
    pairs = zip(schema.items(), blocks, strict=True)
    chunk = xr.Dataset({name: (dims, block, *rest) for (name, (dims, *rest)), block in pairs})
    chunk = chunk.set_coords(coords)
    result = call_on(fn, chunk, split)
    check_alike(template, chunk, result, split)
    return {name: result.variables[name].transpose(*v.dims).values for name, v in template.data_vars.items()}


def _pick(name: Hashable, unit_axes: int, results: Mapping[Hashable, NDArray[Any]]) -> NDArray[Any]:
    return results[name].reshape((1,) * unit_axes + results[name].shape)


def _same_for_all_chunks(
    name: Hashable, dim: Hashable, copies: NDArray[Any], axis: Any, keepdims: bool
) -> Any:
    """A field without a chunked axis comes once from every chunk, and they must agree."""
    if not agree(copies[:1], copies):
        raise dependence_error([dim], f"field {name!r} differs from chunk to chunk")
    return copies[:1] if keepdims else copies[0]

"""Typed code over Dask chunks, for data that is larger than memory."""

from __future__ import annotations

import contextlib
import itertools
import math
import uuid
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from .axes._errors import AxisError
from .axes._layout import placeholder_role
from .io._chunks import CHUNK_BYTES, auto_chunks, check_dims
from .io._compare import find_difference
from .io._convention import read_roles
from .io._convert import to_xarray
from .io._errors import import_extra
from .io._values import from_xarray, numeric_fields
from .types import Value

__all__ = ["map_batches"]

_Function = Callable[[dict[str, Any]], Mapping[str, Value]]
_Chunks = dict[Hashable, tuple[int, ...]]

_PROBE_LENGTH = 16


def map_batches(
    fn: _Function, dataset: xr.Dataset | Mapping[str, Value], core_dims: str | Iterable[str] = ()
) -> xr.Dataset:
    """Run typed code over chunks of the batch axes, lazily. Needs the extra `parallel`.

    The work runs on Dask's threads, or on the active `dask.distributed` client, when the result is saved or
    computed. `fn` must treat the entries of a chunked axis as independent. It is tried at once on small
    samples, whole and split, and refused if the two differ.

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
    inputs = _numeric_part(dataset)
    free = [dim for dim, role in read_roles(inputs).items() if role == "batch" and dim not in core]
    chunks = _choose_chunks(inputs, free)
    split = [dim for dim in free if len(chunks[dim]) > 1]
    template = _probe(fn, inputs, free, split)
    return _lazy_result(fn, inputs, template, chunks, split)


def _numeric_part(dataset: xr.Dataset) -> xr.Dataset:
    """The fields, all as data variables, and the labels of their axes."""
    variables = {name: variable.to_base_variable() for name, variable in numeric_fields(dataset).items()}
    for dim in {dim: None for variable in variables.values() for dim in variable.dims}:
        if dim in dataset.xindexes and not dataset.xindexes.is_multi(dim):
            variables[dim] = dataset.variables[dim]
    return xr.Dataset(variables)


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


def _call(fn: _Function, chunk: xr.Dataset) -> xr.Dataset:
    result = fn(from_xarray(chunk))
    if isinstance(result, xr.Dataset) or not isinstance(result, Mapping):
        raise TypeError(
            f"map_batches: fn must return values by name, such as {{'result': value}}, not a "
            f"{type(result).__name__}."
        )
    return to_xarray(result)


def _dependence(dims: Sequence[Hashable], evidence: str) -> AxisError:
    axes = " or ".join(map(repr, dims))
    return AxisError(
        f"map_batches: the result depends on how axis {axes} is split into chunks: {evidence}. A mean, a "
        f"cumsum or a selection along an axis needs it whole: pass core_dims={list(dims)!r}."
    )


def _check_alike(
    template: xr.Dataset, chunk: xr.Dataset, result: xr.Dataset, split: Sequence[Hashable]
) -> None:
    """Raise unless a chunk's result fits its place in the whole."""
    for dim in split:
        if dim in result.dims:
            if result.sizes[dim] != chunk.sizes[dim]:
                raise _dependence([dim], f"fn turns {chunk.sizes[dim]} entries into {result.sizes[dim]}")
            if dim in result.coords and not result.indexes[dim].equals(chunk.indexes.get(dim)):
                raise _dependence([dim], "fn changes its labels")
    if difference := find_difference(template, result, along=split):
        if not split:
            raise AxisError(f"map_batches: fn gave another result for the same data: {difference}.")
        if unnamed := [dim for dim in result.dims if placeholder_role(str(dim)) and dim not in chunk.dims]:
            difference += f" (if {unnamed[0]!r} is one of the input's axes, name it in fn with .named(...))"
        raise _dependence(split, f"for one chunk, {difference}")


def _probe(
    fn: _Function, inputs: xr.Dataset, free: Sequence[Hashable], split: Sequence[Hashable]
) -> xr.Dataset:
    """The result for a small sample, once splitting is found to make no difference."""
    ends = {dim: sorted({0, 1, inputs.sizes[dim] - 2, inputs.sizes[dim] - 1}) for dim in split}
    if inputs.isel(ends).nbytes > CHUNK_BYTES:
        ends = {dim: [0, inputs.sizes[dim] - 1] for dim in split}
    sample = inputs.isel(ends).compute()
    try:
        template = _call(fn, sample)
    except Exception as error:
        if split:
            error.add_note(
                f"map_batches called fn on a sample of a few entries of {', '.join(map(repr, split))}. If fn "
                "needs such an axis whole, name it in core_dims. Values on it belong in the Dataset."
            )
        raise
    random = np.random.default_rng(0)
    for dim in split:
        _compare_with_parts(fn, sample, template, dim)
        # Real data may hide a dependence: a uniform field equals its mean, a long window sees no entries,
        # and a sum of small increments passes for rounding until it has grown.
        length = _PROBE_LENGTH
        while True:
            trial = _perturbed(_lengthened(inputs, sample, free, dim, length), random, 0.05)
            whole = _try(fn, trial)
            if whole is None:
                trial = _perturbed(sample, random, 0.05)
                if (whole := _try(fn, trial)) is not None:
                    _compare_with_parts(fn, trial, whole, dim)
                break
            is_exact = _compare_with_parts(fn, trial, whole, dim)
            is_telling = is_exact and not any(_is_uniform(v, dim) for v in whole.data_vars.values())
            if is_telling or trial.sizes[dim] < length:
                break
            length *= _PROBE_LENGTH
    return template


def _try(fn: _Function, trial: xr.Dataset) -> xr.Dataset | None:
    """The result for made-up numbers, which `fn` is free to refuse."""
    with contextlib.suppress(Exception):
        return _call(fn, trial)
    return None


def _lengthened(
    inputs: xr.Dataset, sample: xr.Dataset, free: Sequence[Hashable], dim: Hashable, length: int
) -> xr.Dataset:
    """A thin strip of the sample, repeated along one axis under that axis's first labels."""
    strip = sample.isel({other: slice(2) for other in free if other != dim})
    entry_bytes = max(1, strip.isel({dim: [0]}).nbytes)
    length = min(length, inputs.sizes[dim], max(2, CHUNK_BYTES // 4 // entry_bytes))
    strip = strip.isel({dim: np.arange(length) % strip.sizes[dim]})
    return strip.assign_coords({dim: inputs.variables[dim][:length]}) if dim in inputs.coords else strip


def _perturbed(sample: xr.Dataset, random: np.random.Generator, size: float | None) -> xr.Dataset:
    """The sample with noise of a relative size; with None, of the size of rounding errors."""
    noisy = {}
    for name, variable in sample.data_vars.items():
        data, noise = variable.values, random.random(variable.shape)
        if size is None:
            if data.dtype.kind in "fc":
                data = data * (1 + 4 * np.finfo(data.dtype).eps * (noise - 0.5))
        elif data.dtype.kind in "fc":
            data = np.where(np.isfinite(data), data, 0) + size * (_magnitude(data) or 1) * noise
        else:
            data = data ^ (noise < 0.5)
        noisy[name] = np.asarray(data, variable.dtype)
    return sample.copy(data=noisy)


def _magnitude(data: NDArray[Any]) -> float:
    return float(np.abs(data[np.isfinite(data)]).max(initial=0))


def _is_uniform(result: xr.DataArray, dim: Hashable) -> bool:
    return dim in result.dims and _agree(result.values, result.isel({dim: [0]}).values)


def _agree(a: NDArray[Any], b: NDArray[Any], slack: float = 0) -> bool:
    if a.dtype.kind not in "fc":
        return bool((a == b).all())
    return bool(np.allclose(a, b, rtol=math.sqrt(np.finfo(a.dtype).eps), atol=slack, equal_nan=True))


def _compare_with_parts(fn: _Function, sample: xr.Dataset, whole: xr.Dataset, dim: Hashable) -> bool:
    """Raise unless the results for two parts agree with that for the whole. True if they do so exactly."""
    _check_alike(whole, sample, whole, [dim])
    is_exact = True
    middle = (sample.sizes[dim] + 1) // 3
    for part in ({dim: slice(middle)}, {dim: slice(middle, None)}):
        try:
            result = _call(fn, sample.isel(part))
        except Exception as error:
            raise _dependence([dim], f"fn fails on a part of it, with {type(error).__name__}") from error
        _check_alike(whole, sample.isel(part), result, [dim])
        for name, variable in whole.isel(part, missing_dims="ignore").data_vars.items():
            expected, found = variable.values, result[name].transpose(*variable.dims).values
            if not (_agree(expected, found) or _agree(expected, found, _rounding(fn, sample, whole, name))):
                raise _dependence(
                    [dim], f"on a sample, field {name!r} differs between the whole and its parts"
                )
            is_exact &= np.array_equal(expected, found, equal_nan=True)
    return is_exact


def _rounding(fn: _Function, sample: xr.Dataset, whole: xr.Dataset, name: Hashable) -> float:
    """How far rounding alone can move a result. One that should be zero has no relative accuracy at all."""
    result = whole[name].values
    other = (
        _try(fn, _perturbed(sample, np.random.default_rng(0), None)) if result.dtype.kind in "fc" else None
    )
    if other is None or other[name].shape != result.shape:
        return 0
    largest = max(_magnitude(array.values) for array in (whole[name], *sample.data_vars.values()))
    with np.errstate(invalid="ignore"):
        moved = _magnitude(other[name].values - result)
    return min(64 * moved, math.sqrt(np.finfo(result.dtype).eps) * largest)


def _lazy_result(
    fn: _Function, inputs: xr.Dataset, template: xr.Dataset, chunks: _Chunks, split: Sequence[Hashable]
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
    schema = {name: (variable.dims, variable.attrs) for name, variable in inputs.variables.items()}
    run = partial(
        _run_chunk, fn, schema, template.isel(dict.fromkeys(split, slice(0)), missing_dims="ignore"), split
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
            variables[name] = (
                (variable.dims, inputs[name].values, variable.attrs) if name in split else variable
            )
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
    return xr.Dataset(variables, attrs=template.attrs)


def _run_chunk(
    fn: _Function,
    schema: Mapping[Hashable, Any],
    template: xr.Dataset,
    split: Sequence[Hashable],
    *blocks: Any,
) -> dict[Hashable, NDArray[Any]]:
    pairs = zip(schema.items(), blocks, strict=True)
    chunk = xr.Dataset({name: (dims, block, attrs) for (name, (dims, attrs)), block in pairs})
    result = _call(fn, chunk)
    _check_alike(template, chunk, result, split)
    return {name: result.variables[name].transpose(*v.dims).values for name, v in template.data_vars.items()}


def _pick(name: Hashable, unit_axes: int, results: Mapping[Hashable, NDArray[Any]]) -> NDArray[Any]:
    return results[name].reshape((1,) * unit_axes + results[name].shape)


def _same_for_all_chunks(
    name: Hashable, dim: Hashable, copies: NDArray[Any], axis: Any, keepdims: bool
) -> Any:
    """A field without a chunked axis comes once from every chunk, and they must agree."""
    if not _agree(copies[:1], copies):
        raise _dependence([dim], f"field {name!r} differs from chunk to chunk")
    return copies[:1] if keepdims else copies[0]

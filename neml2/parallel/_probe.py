"""Finding out whether a function's result depends on how an axis is split into chunks."""

import contextlib
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from .._lazy import Watch, watching
from .._xarray import CHUNK_BYTES, fields_alone, find_difference, own_coordinates, read_fields
from ..axes import AxisError, placeholder_role
from ..types import Value

Function = Callable[[dict[str, Any]], Mapping[str, Value]]

_PROBE_LENGTH = 16


def call_on(
    fn: Function, chunk: xr.Dataset, split: Sequence[Hashable] = (), by_size: bool = False
) -> xr.Dataset:
    """The result for a chunk. No field may come from an operation along an axis in `split`."""
    fields = read_fields(chunk, None)
    with watching(Watch(fields, list(map(str, split)), by_size)) as watch:
        result = fn(fields)
    if isinstance(result, xr.Dataset) or not isinstance(result, Mapping):
        raise TypeError(
            f"map_batches: fn must return values by name, such as {{'result': value}}, not a "
            f"{type(result).__name__}."
        )
    for name, value in result.items():
        if dim := watch.spoilt_by(value):
            raise dependence_error([dim], f"field {name!r} comes from an operation along it")
    if watch.leaked:
        evidence = "fn makes a Python number of a result along it (to end a loop, compare the Scalar itself)"
        raise dependence_error([watch.leaked], evidence)
    dataset = fields_alone(result, "mandel")
    # A label that fn has picked may vary from chunk to chunk.
    return dataset.drop_vars(
        [name for name, x in dataset.coords.items() if not x.ndim and name not in chunk.coords]
    )


def dependence_error(dims: Sequence[Hashable], evidence: str) -> AxisError:
    axes = " or ".join(map(repr, dims))
    return AxisError(
        f"map_batches: the result depends on how axis {axes} is split into chunks: {evidence}. A mean, a "
        f"cumsum or a selection along an axis needs it whole: pass core_dims={list(dims)!r}."
    )


def check_alike(
    template: xr.Dataset, chunk: xr.Dataset, result: xr.Dataset, split: Sequence[Hashable]
) -> None:
    """Raise unless a chunk's result fits its place in the whole."""
    for dim in split:
        if dim in result.dims:
            if result.sizes[dim] != chunk.sizes[dim]:
                raise dependence_error([dim], f"fn turns {chunk.sizes[dim]} entries into {result.sizes[dim]}")
            if dim in result.coords and not result.indexes[dim].equals(chunk.indexes.get(dim)):
                raise dependence_error([dim], "fn changes its labels")
    for name in own_coordinates(result):
        entries, given = result.variables[name], chunk.variables.get(name)
        if entries.dims[0] in split and not entries.equals(given):  # type: ignore[no-untyped-call]
            raise dependence_error(entries.dims, f"fn makes or changes its coordinate {name!r}")
    if difference := find_difference(template, result, along=split):
        if not split:
            raise AxisError(f"map_batches: fn gave another result for the same data: {difference}.")
        if unnamed := [dim for dim in result.dims if placeholder_role(str(dim)) and dim not in chunk.dims]:
            difference += f" (if {unnamed[0]!r} is one of the input's axes, name it in fn with .named(...))"
        raise dependence_error(split, f"for one chunk, {difference}")


def probe_chunking(
    fn: Function, inputs: xr.Dataset, free: Sequence[Hashable], split: Sequence[Hashable]
) -> xr.Dataset:
    """The result for a small sample, once splitting is found to make no difference."""
    ends = {dim: sorted({0, 1, inputs.sizes[dim] - 2, inputs.sizes[dim] - 1}) for dim in split}
    if inputs.isel(ends).nbytes > CHUNK_BYTES:
        ends = {dim: [0, inputs.sizes[dim] - 1] for dim in split}
    sample = inputs.isel(ends).compute()
    try:
        template = call_on(fn, sample, split)
    except Exception as error:
        if split and "core_dims" not in str(error):
            error.add_note(
                f"map_batches called fn on a sample of a few entries of {', '.join(map(repr, split))}. If fn "
                "needs such an axis whole, name it in core_dims. Values on it belong in the Dataset."
            )
        raise
    _check_by_size(fn, sample, split)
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


def _check_by_size(fn: Function, sample: xr.Dataset, split: Sequence[Hashable]) -> None:
    """For values that left the library and came back. A constant may match one sample's size, but not two."""
    if not split:
        return
    with contextlib.suppress(AxisError):
        call_on(fn, sample, split, by_size=True)
        return
    call_on(fn, sample.isel(dict.fromkeys(split, slice(1, None))), split, by_size=True)


def _try(fn: Function, trial: xr.Dataset) -> xr.Dataset | None:
    """The result for made-up numbers, which `fn` is free to refuse."""
    with contextlib.suppress(Exception):
        return call_on(fn, trial)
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
    return dim in result.dims and agree(result.values, result.isel({dim: [0]}).values)


def agree(a: NDArray[Any], b: NDArray[Any], slack: float = 0) -> bool:
    if a.dtype.kind not in "fc":
        return bool((a == b).all())
    return bool(np.allclose(a, b, rtol=math.sqrt(np.finfo(a.dtype).eps), atol=slack, equal_nan=True))


def _compare_with_parts(fn: Function, sample: xr.Dataset, whole: xr.Dataset, dim: Hashable) -> bool:
    """Raise unless the results for two parts agree with that for the whole. True if they do so exactly."""
    check_alike(whole, sample, whole, [dim])
    is_exact = True
    middle = (sample.sizes[dim] + 1) // 3
    for part in ({dim: slice(middle)}, {dim: slice(middle, None)}):
        try:
            result = call_on(fn, sample.isel(part))
        except Exception as error:
            raise dependence_error([dim], f"fn fails on a part of it, with {type(error).__name__}") from error
        check_alike(whole, sample.isel(part), result, [dim])
        for name, variable in whole.isel(part, missing_dims="ignore").data_vars.items():
            expected, found = variable.values, result[name].transpose(*variable.dims).values
            if not (agree(expected, found) or agree(expected, found, _rounding(fn, sample, whole, name))):
                raise dependence_error(
                    [dim], f"on a sample, field {name!r} differs between the whole and its parts"
                )
            is_exact &= np.array_equal(expected, found, equal_nan=True)
    return is_exact


def _rounding(fn: Function, sample: xr.Dataset, whole: xr.Dataset, name: Hashable) -> float:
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

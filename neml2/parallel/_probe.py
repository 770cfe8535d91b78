"""Finding out whether a function's result depends on how an axis is split into chunks."""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .._core import computed
from .._fields import check_fields
from .._lazy import CHUNK_BYTES, Watch, sizes_by_title, sliced, watching, with_data
from .._units import same_unit, units_differ
from ..axes import SCALARS, AxisError, Labels, axis_titles, placeholder_role, without_scalars
from ..types import Value

Function = Callable[[dict[str, Any]], Mapping[str, Value]]
Chunk = dict[str, Value]

_PROBE_LENGTH = 16


def call_on(fn: Function, chunk: Chunk, split: Sequence[str] = (), by_size: bool = False) -> Chunk:
    """Call `fn` on a copy of a chunk. Raises if a result comes from an operation along an axis in `split`."""
    fields = {name: with_data(x, _copied(x._data)) for name, x in chunk.items()}
    with watching(Watch(fields, split, by_size)) as watch:
        result = fn(fields)
    if hasattr(type(result), "data_vars") or not isinstance(result, Mapping):
        raise TypeError(
            f"map_batches: fn must return values by name, such as {{'result': value}}, not a "
            f"{type(result).__name__}."
        )
    check_fields(result)
    for name, value in result.items():
        if dim := watch.spoilt_by(value):
            raise dependence_error([dim], f"field {name!r} comes from an operation along it")
    if watch.leaked:
        evidence = "fn makes a Python number of a result along it (to end a loop, compare the Scalar itself)"
        raise dependence_error([watch.leaked], evidence)
    # A scalar coordinate that fn has made may vary from chunk to chunk, so it is dropped.
    given = {name for x in chunk.values() for name in x.coords}
    return {
        name: with_data(x, _copied(x._data), without_scalars(x._labels, x._scalars.keys() - given))
        for name, x in zip(result, computed(list(result.values())), strict=True)
    }


def _copied(data: torch.Tensor) -> torch.Tensor:
    return data.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)


def data_like(value: Value, like: Value) -> torch.Tensor:
    """The data of a value, with its axes in the order that they have in `like`."""
    return value._data.permute(list(map(axis_titles(value._layout).index, axis_titles(like._layout))))


def dependence_error(dims: Sequence[str], evidence: str) -> AxisError:
    axes = " or ".join(map(repr, dims))
    return AxisError(
        f"map_batches: the result depends on how axis {axes} is split into chunks: {evidence}. A mean, a "
        f"cumsum or a selection along an axis needs it whole: pass core_dims={list(dims)!r}."
    )


def check_alike(template: Chunk, chunk: Chunk, result: Chunk, split: Sequence[str]) -> None:
    """Raise unless a chunk's result is like the chunk on the split axes, and like the template otherwise."""
    sizes = sizes_by_title(chunk.values())
    given = {key: entries for x in chunk.values() for key, entries in _coordinates(x).items()}
    for value in result.values():
        for dim, size in sizes_by_title([value]).items():
            if dim in split and size != sizes[dim]:
                raise dependence_error([dim], f"fn turns {sizes[dim]} entries into {size}")
        for (dim, name), entries in _coordinates(value).items():
            if dim in split and not _same(entries, given.get((dim, name))):
                change = "changes its labels" if name == dim else f"makes or changes its coordinate {name!r}"
                raise dependence_error([dim], f"fn {change}")
    for difference in _differences(template, result, split):
        if not split:
            raise AxisError(f"map_batches: fn gave another result for the same data: {difference}.")
        if unnamed := [x for x in sizes_by_title(result.values()) if placeholder_role(x) and x not in sizes]:
            difference += f" (if {unnamed[0]!r} is one of the input's axes, name it in fn with .named(...))"
        raise dependence_error(split, f"for one chunk, {difference}")


def _differences(template: Chunk, result: Chunk, split: Sequence[str]) -> Iterator[str]:
    def axes(value: Value) -> dict[str, Any]:
        sizes = zip(axis_titles(value._layout), value.roles, value.shape, strict=True)
        return {dim: (role, None if dim in split else size) for dim, role, size in sizes}

    for name in sorted(template.keys() ^ result.keys()):
        yield f"field {name!r} is {'new' if name in result else 'missing'}"
    for name, old in template.items():
        new = result[name]
        if axes(new) != axes(old):
            yield f"field {name!r} is {new._describe()}, not like {old._describe()}"
        if new.dtype != old.dtype or not same_unit(new._unit, old._unit):
            yield f"field {name!r} is {new.dtype} in {new.units!r}, not {old.dtype} in {old.units!r}"
        before, after = _coordinates(old), _coordinates(new)
        for key in before | after:
            if key[0] not in split and not _same(before.get(key), after.get(key)):
                yield f"the coordinate {key[1]!r} of field {name!r} has changed"


def _coordinates(value: Value) -> dict[tuple[str, str], Labels]:
    """The labels and all other coordinates, each by its axis and its name."""
    others = {(dim, name): x for dim, axis in value._labels.items() for name, x in axis.auxiliary.items()}
    return {(dim, dim): axis for dim, axis in value._labelled.items() if dim != SCALARS} | others


def _same(a: Labels | None, b: Labels | None) -> bool:
    return a is not None and b is not None and a.equals(b) and not units_differ(a.attrs, b.attrs)


def probe_chunking(fn: Function, inputs: Chunk, free: Sequence[str], split: Sequence[str]) -> Chunk:
    """Return the result for a small sample. Raises if splitting an axis in `split` changes the result."""
    sizes = sizes_by_title(inputs.values())
    sample = sliced(inputs, {dim: np.unique([0, 1, sizes[dim] - 2, sizes[dim] - 1]) for dim in split})
    if _nbytes(sample) > CHUNK_BYTES:
        sample = sliced(sample, dict.fromkeys(split, np.array([0, -1])))
    sample = dict(zip(sample, computed(list(sample.values())), strict=True))
    try:
        template = call_on(fn, sample, split)
    except Exception as error:
        if split and "core_dims" not in str(error):
            error.add_note(
                f"map_batches called fn on a sample of a few entries of {', '.join(map(repr, split))}. If fn "
                "needs such an axis whole, name it in core_dims. Values on it belong in the Dataset."
            )
        raise
    if split:
        # Values that fn rebuilds from `.data` show only by their sizes. A constant may have the size of one
        # sample by chance, but not of two.
        try:
            call_on(fn, sample, split, by_size=True)
        except AxisError:
            call_on(fn, sliced(sample, dict.fromkeys(split, slice(1, None))), split, by_size=True)
    random = np.random.default_rng(0)
    for dim in split:
        _compare_with_parts(fn, sample, template, dim)
        # Real data may hide a dependence: a uniform field equals its mean, a window may be longer than the
        # sample, and a short sum of small increments looks like rounding. So try longer, noisy samples.
        length = _PROBE_LENGTH
        while True:
            trial = _perturbed(_lengthened(inputs, sample, free, dim, length), random, 0.05)
            if (whole := _try(fn, trial)) is None:
                trial = _perturbed(sample, random, 0.05)
                if (whole := _try(fn, trial)) is not None:
                    _compare_with_parts(fn, trial, whole, dim)
                break
            is_exact = _compare_with_parts(fn, trial, whole, dim)
            is_conclusive = is_exact and not any([_is_uniform(x, dim) for x in whole.values()])
            if is_conclusive or sizes_by_title(trial.values())[dim] < length:
                break
            length *= _PROBE_LENGTH
    return template


def _nbytes(chunk: Chunk) -> int:
    return sum([math.prod(x.shape) * x.dtype.itemsize for x in chunk.values()])


def _try(fn: Function, trial: Chunk) -> Chunk | None:
    """The result for made-up numbers, or None if `fn` rejects them."""
    with contextlib.suppress(Exception):
        return call_on(fn, trial)
    return None


def _lengthened(inputs: Chunk, sample: Chunk, free: Sequence[str], dim: str, length: int) -> Chunk:
    """A thin strip of the sample, repeated along `dim`, with the labels of the inputs' first entries."""
    strip = sliced(sample, {other: slice(2) for other in free if other != dim})
    entry_bytes = max(1, _nbytes(sliced(strip, {dim: slice(1)})))
    length = min(length, sizes_by_title(inputs.values())[dim], max(2, CHUNK_BYTES // 4 // entry_bytes))
    strip = sliced(strip, {dim: np.arange(length) % sizes_by_title(strip.values())[dim]})
    labels = next(({dim: x._labels[dim][:length]} for x in inputs.values() if dim in x._labels), {})
    return {k: with_data(x, x._data, x._labels | labels) if dim in x.dims else x for k, x in strip.items()}


def _perturbed(sample: Chunk, random: np.random.Generator, size: float | None) -> Chunk:
    """Add noise of a relative size, or with None of the size of rounding errors."""
    noisy = dict(sample)
    for name, value in sample.items():
        if value.dims == (name,):  # it repeats the labels of its axis
            continue
        data, noise = value._data.numpy(), random.random(value.shape)
        dtype = data.dtype
        if dtype.kind not in "fc":
            data = data if size is None else data ^ (noise < 0.5)
        elif size is None:
            data = data * (1 + 4 * np.finfo(dtype).eps * (noise - 0.5))
        else:
            data = np.where(np.isfinite(data), data, 0) + size * (_magnitude(data) or 1) * noise
        noisy[name] = with_data(value, torch.from_numpy(np.asarray(data, dtype)))
    return noisy


def _magnitude(data: NDArray[Any]) -> float:
    return float(np.abs(data[np.isfinite(data)]).max(initial=0))


def _is_uniform(value: Value, dim: str) -> bool:
    titles, data = axis_titles(value._layout), value._data.numpy()
    return dim in titles and agree(data, data.take([0], titles.index(dim)))


def agree(a: NDArray[Any], b: NDArray[Any], slack: float = 0) -> bool:
    if a.dtype.kind not in "fc":
        return bool((a == b).all())
    return bool(np.allclose(a, b, rtol=math.sqrt(np.finfo(a.dtype).eps), atol=slack, equal_nan=True))


def _compare_with_parts(fn: Function, sample: Chunk, whole: Chunk, dim: str) -> bool:
    """Raise unless the results for two parts agree with that for the whole. True if they do so exactly."""
    check_alike(whole, sample, whole, [dim])
    is_exact = True
    middle = (sizes_by_title(sample.values())[dim] + 1) // 3
    for part in ({dim: slice(middle)}, {dim: slice(middle, None)}):
        chunk = sliced(sample, part)
        try:
            result = call_on(fn, chunk)
        except Exception as error:
            raise dependence_error([dim], f"fn fails on a part of it, with {type(error).__name__}") from error
        check_alike(whole, chunk, result, [dim])
        for name, value in sliced(whole, part).items():
            expected, found = value._data.numpy(), data_like(result[name], value).numpy()
            if not (agree(expected, found) or agree(expected, found, _rounding(fn, sample, whole, name))):
                evidence = f"on a sample, field {name!r} differs between the whole and its parts"
                raise dependence_error([dim], evidence)
            is_exact &= np.array_equal(expected, found, equal_nan=True)
    return is_exact


def _rounding(fn: Function, sample: Chunk, whole: Chunk, name: str) -> float:
    """How far rounding alone can move a result. One that should be zero has no relative accuracy at all."""
    result = whole[name]._data.numpy()
    if result.dtype.kind not in "fc":
        return 0
    other = _try(fn, _perturbed(sample, np.random.default_rng(0), None))
    if other is None or other[name].shape != result.shape:
        return 0
    largest = max([_magnitude(x._data.numpy()) for x in (whole[name], *sample.values())])
    with np.errstate(invalid="ignore"):
        moved = _magnitude(other[name]._data.numpy() - result)
    return min(64 * moved, math.sqrt(np.finfo(result.dtype).eps) * largest)

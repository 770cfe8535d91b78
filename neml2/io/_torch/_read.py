"""The `result.pt` that NEML2's drivers write, and any other dict of tensors from `torch.save`."""

import fnmatch
import itertools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._xarray import base_coords, lazy_variable, packed_name, repack, write_roles
from ...axes import AxisError, Layout, Names, did_you_mean, warn
from ...types import Scalar, Value
from .._errors import FileFormatError
from ._archive import is_torch_archive, read_tensors
from ._history import KEY, History, as_single_steps, has_histories, sort_into_histories
from ._types import Base, as_class, find_base, known_batches, without_doubtful

_Stated = TypeVar("_Stated")
_Dims = str | Sequence[str | None]


def recognises(path: Path, head: bytes) -> bool:
    return head.startswith(b"PK\x03\x04") and is_torch_archive(path, head)


def read(
    path: Path,
    *,
    types: Mapping[str, type[Value] | str] | None = None,
    dims: _Dims | Mapping[str, _Dims] | None = None,
) -> xr.Dataset:
    """Every input and output on the axis `step`, or else every tensor under its key.

    The keys of `types` and `dims` may be patterns with `*`.
    """
    if not isinstance(types, Mapping | None):
        raise TypeError(f"types= takes a mapping such as {{'output.stress': SR2}}, not {types!r}.")
    tensors, is_module = read_tensors(path)
    if not is_module and has_histories(tensors):
        histories = sort_into_histories(path, tensors)
        steps = np.array(
            sorted({step for history in histories.values() for step in history.values}), np.int64
        )
        coords, passed_over = {"step": steps}, [key for key in tensors if not KEY.fullmatch(key)]
    elif tensors:
        histories, coords, passed_over = as_single_steps(tensors), {}, []
    else:
        raise FileFormatError(f"{path} is a torch file, but holds no tensors. Save a dict of them.")
    classes = _per_variable("types", {key: as_class(cls) for key, cls in (types or {}).items()}, histories)
    shared = () if isinstance(dims, Mapping | None) else _as_names(dims, coords)
    own = {key: _as_names(names, coords) for key, names in dims.items()} if isinstance(dims, Mapping) else {}

    batches = known_batches(histories, classes, len(shared or own.get("*", ())))
    if not coords or not any(re.search(r"^\w+\.\d+\.|/", key) for key in tensors):  # none of NEML2's names
        classes = dict.fromkeys(histories, Scalar) | classes
    bases = {
        name: find_base(name, history, classes.get(name), batches, len(own[name]) if name in own else None)
        for name, history in histories.items()
    }
    bases = bases if any(history.flattened for history in histories.values()) else without_doubtful(bases)
    if len(shared) > (most := max(len(base.lead) for base in bases.values())):
        raise AxisError(
            f"dims= names {len(shared)} axes, but no variable of {path} has more than {most} to name before "
            "its components. Give fewer names, or state with types= which variables are Scalars."
        )
    leads = _name_axes(bases, _per_variable("dims", own or {"*": shared}, histories), has_steps=bool(coords))

    fields = {
        name: _stored_field(histories[name], coords.get("step"), leads[name], bases[name]) for name in bases
    }
    base_dims = [packed_name(dim, "mandel") for base in bases.values() for dim in base.dims]
    for name in fields.keys() & {dim for base in bases.values() for dim in base.dims}:
        raise FileFormatError(f"{path} has a tensor {name!r}, which is the name of an axis. Rename it.")
    dataset = xr.Dataset(fields, {**coords, **base_coords(base_dims)})
    _report(path, bases, passed_over)
    return repack(write_roles(dataset, dict.fromkeys(base_dims, "base")), "physical")


def _as_names(dims: _Dims, own_axes: Collection[str]) -> Names:
    if not isinstance(dims, Iterable):
        raise TypeError(f"dims= takes the names of axes, such as ('point', 'grain'), not {dims!r}.")
    names = (dims,) if isinstance(dims, str) else tuple(dims)
    if "step" in names and "step" in own_axes:
        raise AxisError("dims= names the axes after 'step', so leave that name out.")
    return Layout(batch=names).checked().batch


def _per_variable(option: str, stated: Mapping[str, _Stated], names: Collection[str]) -> dict[str, _Stated]:
    """What is stated for each variable: under its own name, or else by the last pattern that matches."""
    result: dict[str, _Stated] = {}
    for key, value in stated.items():
        if key in names:
            continue
        matches = [name for name in names if fnmatch.fnmatchcase(name, key)]
        if not matches:
            hint = did_you_mean(key, names) or f" It has {', '.join(names)}."
            raise ValueError(f"{option}= names {key!r}, but the file has no such variable.{hint}")
        result |= dict.fromkeys(matches, value)
    return result | {key: value for key, value in stated.items() if key in names}


def _name_axes(
    bases: Mapping[str, Base], stated: Mapping[str, Names], has_steps: bool
) -> dict[str, list[str]]:
    """The axes between step and base: the stated names, and otherwise one for each position and size."""
    places = dict.fromkeys(place for base in bases.values() for place in enumerate(base.lead))
    unused = (name for number in itertools.count() if (name := f"dim_{number}") not in bases)
    defaults = dict(zip(sorted(places, key=lambda place: place[0]), unused, strict=False))
    first_use: dict[str, tuple[str, int]] = {}
    taken = {dim for base in bases.values() for dim in base.dims}
    for name, base in bases.items():
        are_labels = not has_steps and len(base.lead + base.shape) == 1 and name in stated.get(name, ())[:1]
        if not are_labels:
            taken.add(name)
    axes = {}
    for name, base in bases.items():
        given = dict(enumerate(stated.get(name, ())))
        lead = [given.get(position) or defaults[position, size] for position, size in enumerate(base.lead)]
        for dim, size in zip(lead, base.lead, strict=True):
            other, other_size = first_use.setdefault(dim, (name, size))
            if dim in taken or lead.count(dim) > 1:
                raise AxisError(
                    f"dims= names an axis of {name!r} {dim!r}, which is taken. Choose another name."
                )
            if size != other_size:
                raise AxisError(
                    f"dims= makes axis {dim!r} of size {other_size} in {other!r} and of size {size} in "
                    f"{name!r}. Name the axes for each variable, as in "
                    f"dims={{'*': ({dim!r},), {name!r}: ('another_name',)}}."
                )
        axes[name] = lead
    return axes


def _stored_field(
    history: History, steps: NDArray[np.int64] | None, lead: list[str], base: Base
) -> xr.Variable:
    """Lazy, since a few small tensors can broadcast to a large history."""
    shape = base.lead + base.shape
    sizes = dict(zip([*lead, *(packed_name(dim, "mandel") for dim in base.dims)], shape, strict=True))
    if steps is None:
        return lazy_variable(history.read_single, sizes, history.dtype)
    needs_nan = len(history.values) < len(steps) and history.dtype.kind not in "fc"
    dtype = np.dtype(np.float64) if needs_nan else history.dtype
    return lazy_variable(partial(history.read, steps, shape, dtype), {"step": len(steps), **sizes}, dtype)


def _report(path: Path, bases: Mapping[str, Base], passed_over: list[str]) -> None:
    guesses: dict[str, list[str]] = {}
    for name, base in bases.items():
        if base.guessed:
            guesses.setdefault(base.cls.__name__, []).append(name)
    if listing := "; ".join(f"{cls} for {', '.join(names)}" for cls, names in guesses.items()):
        mandel = " Symmetric tensors are taken to be in Mandel form." * bool(guesses.keys() & {"SR2", "SSR4"})
        warn(
            f"{path} records no types, so these were guessed from shapes: {listing}. "
            f"State them with types=, a mapping from names to types.{mandel}"
        )
    if passed_over:
        warn(f"{path} has tensors that are neither input nor output, left out: {', '.join(passed_over)}.")

"""Gives the tensors of a `result.pt` or other `torch.save` file the types and axis names that it lacks."""

import fnmatch
import itertools
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._core import FIXED_TYPES
from ..._xarray import base_coords, lazy_variable, packed_name, repack, write_roles
from ...axes import AxisError, Layout, Names, did_you_mean, warn
from ...types import R2, SR2, SSR4, Scalar, Tensor, TensorWrapper, Value
from .._errors import FileFormatError
from ._archive import read_tensors
from ._history import KEY, TIME_NAMES, History, Shape, as_history, has_histories, sort_into_histories

_Stated = TypeVar("_Stated")
_Dims = str | Sequence[str | None]
# The type to guess from the end of a shape, tried in order. A base of 3 could be a Vec, an MRP or a WR2.
_GUESSES: dict[Shape, type[Value]] = {(3, 3, 3, 3): Tensor, (6, 6): SSR4, (3, 3): R2, (6,): SR2, (3,): Tensor}
_FLAT_GUESSES: dict[int, type[TensorWrapper]] = {1: Scalar, 6: SR2, 9: R2, 36: SSR4}


class _Base(NamedTuple):
    """A variable's type, and its shape at one step, split into the leading axes and the base."""

    cls: type[Value]
    lead: Shape
    shape: Shape
    guessed: bool = False

    @property
    def dims(self) -> tuple[str, ...]:
        if issubclass(self.cls, TensorWrapper):
            return tuple(map(str, self.cls.BASE_DIMS))
        if len(self.shape) == 1:
            return (f"component_{self.shape[0]}",)
        # Base axes are read in the order of their names, so the index comes before the size.
        return tuple(f"component_{chr(index)}_{size}" for index, size in enumerate(self.shape, ord("i")))


def read(
    path: Path,
    *,
    types: Mapping[str, type[Value] | str] | None = None,
    dims: _Dims | Mapping[str, _Dims] | None = None,
) -> xr.Dataset:
    """Every input and output on the axis `step`. Any other file gives every tensor under its key."""
    if not isinstance(types, Mapping | None):
        raise TypeError(f"types= takes a mapping such as {{'output.stress': SR2}}, not {types!r}.")
    tensors, is_module = read_tensors(path)
    if not is_module and has_histories(tensors):
        histories = sort_into_histories(path, tensors)
        steps = np.array(sorted({step for x in histories.values() for step in x.values}), np.int64)
        coords, ignored = {"step": steps}, [key for key in tensors if not KEY.fullmatch(key)]
    elif tensors:
        histories = {key: as_history(path, key, {0: tensor}, False) for key, tensor in tensors.items()}
        coords, ignored = {}, []
    else:
        raise FileFormatError(f"{path} is a torch file, but holds no tensors. Save a dict of them.")
    classes = _per_variable("types", {key: _as_class(cls) for key, cls in (types or {}).items()}, histories)
    shared = () if isinstance(dims, Mapping | None) else _as_names(dims, coords)
    own = {key: _as_names(names, coords) for key, names in dims.items()} if isinstance(dims, Mapping) else {}

    batches = _known_batches(histories, classes, len(shared or own.get("*", ())))
    if not coords or not any(re.search(r"^\w+\.\d+\.|/", key) for key in tensors):  # not NEML2's names
        classes = dict.fromkeys(histories, Scalar) | classes
    bases = {
        name: _find_base(name, history, classes.get(name), batches, len(own[name]) if name in own else None)
        for name, history in histories.items()
    }
    bases = bases if any(history.flattened for history in histories.values()) else _without_doubtful(bases)
    if len(shared) > (most := max(len(base.lead) for base in bases.values())):
        raise AxisError(
            f"dims= names {len(shared)} axes, but no variable of {path} has more than {most} to name before "
            "its components. Give fewer names, or state with types= which variables are Scalars."
        )
    leads = _name_axes(bases, _per_variable("dims", own or {"*": shared}, histories), has_steps=bool(coords))

    fields = {name: _field(histories[name], coords.get("step"), leads[name], bases[name]) for name in bases}
    base_dims = [packed_name(dim, "mandel") for base in bases.values() for dim in base.dims]
    for name in fields.keys() & {dim for base in bases.values() for dim in base.dims}:
        raise FileFormatError(f"{path} has a tensor {name!r}, which is the name of an axis. Rename it.")
    dataset = xr.Dataset(fields, {**coords, **base_coords(base_dims)})
    _warn_of_guesses(path, bases, ignored)
    return repack(write_roles(dataset, dict.fromkeys(base_dims, "base")), "physical")


def _as_names(dims: _Dims, own_axes: Collection[str]) -> Names:
    if not isinstance(dims, Iterable):
        raise TypeError(f"dims= takes the names of axes, such as ('point', 'grain'), not {dims!r}.")
    names = (dims,) if isinstance(dims, str) else tuple(dims)
    if "step" in names and "step" in own_axes:
        raise AxisError("dims= names the axes after 'step', so leave that name out.")
    return Layout(batch=names).checked().batch


def _per_variable(option: str, stated: Mapping[str, _Stated], names: Collection[str]) -> dict[str, _Stated]:
    """Expand the patterns among the keys. A full name wins, and otherwise the last pattern that matches."""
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
    bases: Mapping[str, _Base], stated: Mapping[str, Names], has_steps: bool
) -> dict[str, list[str]]:
    """Name the axes between step and base: as stated, or else `dim_N` for each position and size."""
    places = dict.fromkeys(place for base in bases.values() for place in enumerate(base.lead))
    unused = (name for number in itertools.count() if (name := f"dim_{number}") not in bases)
    defaults = dict(zip(sorted(places, key=lambda place: place[0]), unused, strict=False))
    first_use: dict[str, tuple[str, int]] = {}
    taken = {dim for base in bases.values() for dim in base.dims}
    for name, base in bases.items():  # a tensor may share the name of its only axis, which it then labels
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
                raise AxisError(f"dims= calls an axis of {name!r} {dim!r}, which is taken. Rename it.")
            if size != other_size:
                raise AxisError(
                    f"dims= makes axis {dim!r} of size {other_size} in {other!r} and of size {size} in "
                    f"{name!r}. Name the axes for each variable, as in "
                    f"dims={{'*': ({dim!r},), {name!r}: ('another_name',)}}."
                )
        axes[name] = lead
    return axes


def _field(history: History, steps: NDArray[np.int64] | None, lead: list[str], base: _Base) -> xr.Variable:
    """Lazy, since a few small tensors can broadcast to a large history."""
    shape = base.lead + base.shape
    sizes = dict(zip([*lead, *(packed_name(dim, "mandel") for dim in base.dims)], shape, strict=True))
    if steps is None:
        return lazy_variable(history.read_single, sizes, history.dtype)
    needs_nan = len(history.values) < len(steps) and history.dtype.kind not in "fc"
    dtype = np.dtype(np.float64) if needs_nan else history.dtype
    return lazy_variable(partial(history.read, steps, shape, dtype), {"step": len(steps), **sizes}, dtype)


def _warn_of_guesses(path: Path, bases: Mapping[str, _Base], ignored: list[str]) -> None:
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
    if ignored:
        warn(f"{path} has tensors that are neither input nor output, left out: {', '.join(ignored)}.")


def _as_class(stated: object) -> type[Value]:
    classes: dict[str, type[Value]] = {cls.__name__: cls for cls in (*FIXED_TYPES.values(), Tensor)}
    for name, cls in classes.items():
        if stated is cls or (isinstance(stated, str) and stated.lower() == name.lower()):
            return cls
    raise ValueError(
        f"types= takes {', '.join(classes)}, but got {stated!r}.{did_you_mean(str(stated), classes)}"
    )


def _known_batches(
    histories: Mapping[str, History], classes: Mapping[str, type[Value]], named: int
) -> set[Shape]:
    """Leading shapes that are surely batch axes. They tell six points from the six components of an SR2.

    The time is a Scalar, so its shape is one of them. The user can add others, by naming that many axes or,
    if the time has no axes, by stating a type.
    """
    time = next((histories[name].shape for name in TIME_NAMES if name in histories), ())
    shapes = [history.shape for history in histories.values() if history.shape]
    shared = itertools.takewhile(lambda sizes: len(set(sizes)) == 1, zip(*shapes, strict=False))
    sure = [] if time else [tuple(sizes[0] for sizes in shared)]
    known = {(), time}
    for name, history in histories.items():
        # With no batch known, a guess takes the largest base that fits, so what is left is surely batch.
        sure.append(_find_base(name, history, classes.get(name), {()}, None).lead)
        if not time and issubclass(classes.get(name, Tensor), TensorWrapper):
            known.add(sure[-1])
    return known | {lead[:rank] for lead in sure for rank in range(len(time) + 1, named + 1)}


def _find_base(
    name: str, history: History, cls: type[Value] | None, batches: set[Shape], named: int | None
) -> _Base:
    """`cls` and `named` are the type and the number of named axes, if the user has stated them."""
    batch_ndim = max(len(batch) for batch in batches if history.shape[: len(batch)] == batch)
    if cls is None:
        base = _guess_base(name, history, batch_ndim, named)
    elif issubclass(cls, TensorWrapper):
        base = _stated_base(name, history, cls)
    else:
        cut = _tensor_batch_ndim(history, batch_ndim) if named is None else named
        base = _Base(Tensor, history.shape[:cut], history.shape[cut:])
    if named is not None and named > len(base.lead):
        raise AxisError(
            f"dims= names {named} axes of {name!r}, which as {base.cls.__name__} has the shape {base.lead} "
            "between the step and its components. Give fewer names, or another type in types=."
        )
    return base


def _without_doubtful(bases: dict[str, _Base]) -> dict[str, _Base]:
    """Undo a guess of SR2 or SSR4 if another variable has that 6 as an inner axis: it may count grains."""
    shapes = [base.lead + (base.shape if base.guessed else (0,) * len(base.shape)) for base in bases.values()]
    inner = {shape[:end] for shape in shapes for end in range(1, len(shape)) if shape[end - 1] == 6}
    mandel = {name: x for name, x in bases.items() if x.guessed and x.cls in (SR2, SSR4)}
    doubtful = {name: x.lead + x.shape for name, x in mandel.items() if (*x.lead, 6) in inner}
    return bases | {name: _Base(Scalar, shape, (), True) for name, shape in doubtful.items()}


def _stated_base(name: str, history: History, cls: type[TensorWrapper]) -> _Base:
    if history.flattened and history.shape[-1] == math.prod(cls.BASE_SHAPE):
        return _Base(cls, history.shape[:-1], cls.BASE_SHAPE)
    if not _always_ends_with(history, cls.BASE_SHAPE):
        raise AxisError(
            f"types= makes {name!r} a {cls.__name__}, whose shape ends with {cls.BASE_SHAPE}, but at each "
            f"step it has the shape {' or '.join(map(str, sorted(history.shapes, key=len)))}."
        )
    return _Base(cls, history.shape[: len(history.shape) - cls.BASE_NDIM], cls.BASE_SHAPE)


def _tensor_batch_ndim(history: History, batch_ndim: int) -> int:
    """The base of a stated `Tensor` is its last axis, plus any 3s and 6s before it that are not batch."""
    cut = max(0, len(history.shape) - 1)
    while not history.flattened and cut > batch_ndim and history.shape[cut - 1] in (3, 6):
        cut -= 1
    return cut


def _guess_base(name: str, history: History, batch_ndim: int, named: int | None) -> _Base:
    shape = history.shape
    if history.flattened:
        cls = _FLAT_GUESSES.get(shape[-1])
        return _Base(cls or Tensor, shape[:-1], cls.BASE_SHAPE if cls else shape[-1:], cls is not Scalar)
    if name in TIME_NAMES:
        return _Base(Scalar, shape, ())
    room = len(shape) - (named or 0)
    possible = [base for base in _GUESSES if len(base) <= room and _always_ends_with(history, base)]
    for base in possible:
        if batch_ndim + len(base) <= len(shape):
            return _Base(_GUESSES[base], shape[: -len(base)], base, guessed=True)
    return _Base(Scalar, shape, (), guessed=bool(possible))


def _always_ends_with(history: History, base: Shape) -> bool:
    return not base or all(shape[-len(base) :] == base for shape in history.shapes)

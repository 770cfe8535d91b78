"""Where a variable's base begins and which type it is, since a `result.pt` records neither."""

import itertools
import math
from collections.abc import Mapping
from typing import NamedTuple

from ..._core import FIXED_TYPES
from ...axes import AxisError, did_you_mean
from ...types import R2, SR2, SSR4, Scalar, Tensor, TensorWrapper, Value
from ._history import TIME_NAMES, History, Shape

# What a shape that ends like this is taken for, in order. A base of 3 could be a Vec, an MRP or a WR2.
_GUESSES: dict[Shape, type[Value]] = {(3, 3, 3, 3): Tensor, (6, 6): SSR4, (3, 3): R2, (6,): SR2, (3,): Tensor}
_FLAT_GUESSES: dict[int, type[TensorWrapper]] = {1: Scalar, 6: SR2, 9: R2, 36: SSR4}


class Base(NamedTuple):
    """A variable's type, and how its shape at one step divides."""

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


def as_class(stated: object) -> type[Value]:
    """A type given as a class or by its name."""
    classes: dict[str, type[Value]] = {cls.__name__: cls for cls in (*FIXED_TYPES.values(), Tensor)}
    for name, cls in classes.items():
        if stated is cls or (isinstance(stated, str) and stated.lower() == name.lower()):
            return cls
    raise ValueError(
        f"types= takes {', '.join(classes)}, but got {stated!r}.{did_you_mean(str(stated), classes)}"
    )


def known_batches(
    histories: Mapping[str, History], classes: Mapping[str, type[Value]], named: int
) -> set[Shape]:
    """Shapes that are surely batch axes where a variable starts with them: they tell 6 points from an SR2.

    The time is a Scalar, so its shape is one. Others count only as far as the user has vouched for them, by
    naming that many axes or, where the time has none, by stating a type.
    """
    time = next((histories[name].shape for name in TIME_NAMES if name in histories), ())
    shapes = [history.shape for history in histories.values() if history.shape]
    shared = itertools.takewhile(lambda sizes: len(set(sizes)) == 1, zip(*shapes, strict=False))
    sure = [] if time else [tuple(sizes[0] for sizes in shared)]
    known = {(), time}
    for name, history in histories.items():
        # With no batch known, a guess takes the largest base that fits, so what is left is surely batch.
        sure.append(find_base(name, history, classes.get(name), {()}, None).lead)
        if not time and issubclass(classes.get(name, Tensor), TensorWrapper):
            known.add(sure[-1])
    return known | {lead[:rank] for lead in sure for rank in range(len(time) + 1, named + 1)}


def find_base(
    name: str, history: History, cls: type[Value] | None, batches: set[Shape], named: int | None
) -> Base:
    """The base of a variable, given its type and its number of named axes where the user has stated them."""
    batch_ndim = max(len(batch) for batch in batches if history.shape[: len(batch)] == batch)
    if cls is None:
        base = _guess(name, history, batch_ndim, named)
    elif issubclass(cls, TensorWrapper):
        base = _stated(name, history, cls)
    else:
        cut = _tensor_batch_ndim(history, batch_ndim) if named is None else named
        base = Base(Tensor, history.shape[:cut], history.shape[cut:])
    if named is not None and named > len(base.lead):
        raise AxisError(
            f"dims= names {named} axes of {name!r}, which as {base.cls.__name__} has the shape {base.lead} "
            "between the step and its components. Give fewer names, or another type in types=."
        )
    return base


def without_doubtful(bases: dict[str, Base]) -> dict[str, Base]:
    """A 6 that some variable has before further axes may count points or grains, which no √2 must scale."""
    shapes = [base.lead + (base.shape if base.guessed else (0,) * len(base.shape)) for base in bases.values()]
    inner = {shape[:end] for shape in shapes for end in range(1, len(shape)) if shape[end - 1] == 6}
    return {
        name: Base(Scalar, base.lead + base.shape, (), True)
        if base.guessed and base.cls in (SR2, SSR4) and (*base.lead, 6) in inner
        else base
        for name, base in bases.items()
    }


def _stated(name: str, history: History, cls: type[TensorWrapper]) -> Base:
    if history.flattened and history.shape[-1] == math.prod(cls.BASE_SHAPE):
        return Base(cls, history.shape[:-1], cls.BASE_SHAPE)
    if not _always_ends_with(history, cls.BASE_SHAPE):
        raise AxisError(
            f"types= makes {name!r} a {cls.__name__}, whose shape ends with {cls.BASE_SHAPE}, but at each "
            f"step it has the shape {' or '.join(map(str, sorted(history.shapes, key=len)))}."
        )
    return Base(cls, history.shape[: len(history.shape) - cls.BASE_NDIM], cls.BASE_SHAPE)


def _tensor_batch_ndim(history: History, batch_ndim: int) -> int:
    """The base of a stated `Tensor` is its last axis, and the 3s and 6s before that which are not batch."""
    cut = max(0, len(history.shape) - 1)
    while not history.flattened and cut > batch_ndim and history.shape[cut - 1] in (3, 6):
        cut -= 1
    return cut


def _guess(name: str, history: History, batch_ndim: int, named: int | None) -> Base:
    shape = history.shape
    if history.flattened:
        cls = _FLAT_GUESSES.get(shape[-1])
        return Base(cls or Tensor, shape[:-1], cls.BASE_SHAPE if cls else shape[-1:], cls is not Scalar)
    if name in TIME_NAMES:
        return Base(Scalar, shape, ())
    room = len(shape) - (named or 0)
    possible = [base for base in _GUESSES if len(base) <= room and _always_ends_with(history, base)]
    for base in possible:
        if batch_ndim + len(base) <= len(shape):
            return Base(_GUESSES[base], shape[: -len(base)], base, guessed=True)
    return Base(Scalar, shape, (), guessed=bool(possible))


def _always_ends_with(history: History, base: Shape) -> bool:
    return not base or all(shape[-len(base) :] == base for shape in history.shapes)

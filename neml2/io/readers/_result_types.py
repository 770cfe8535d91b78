"""Where a variable's base begins and which type it is, since a `result.pt` records neither."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from typing import NamedTuple

from ...axes import AxisError
from ...axes._errors import did_you_mean
from ...types import R2, SR2, SSR4, Scalar, Tensor, TensorWrapper, Value
from ...types._core import FIXED_TYPES
from ._history import TIME_NAMES, History, Shape

# What a shape that ends like this is taken for, in order. A base of 3 could be a Vec, an MRP or a WR2.
_GUESSES: dict[Shape, type[Value]] = {(6, 6): SSR4, (3, 3): R2, (6,): SR2, (3,): Tensor}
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
        return tuple(f"component_{size}_{position}" for position, size in enumerate(self.shape))


def as_class(stated: object) -> type[Value]:
    """A type given as a class or by its name."""
    classes: dict[str, type[Value]] = {cls.__name__: cls for cls in (*FIXED_TYPES.values(), Tensor)}
    for name, cls in classes.items():
        if stated is cls or (isinstance(stated, str) and stated.lower() == name.lower()):
            return cls
    raise ValueError(
        f"types= takes {', '.join(classes)}, but got {stated!r}.{did_you_mean(str(stated), classes)}"
    )


def batch_shape(histories: Mapping[str, History], named: int) -> Shape:
    """The batch, which tells 6 points from 6 components: the shape of the time, which is a Scalar.

    Without a time it is what all variables start with, as far as the user has named it.
    """
    for name in TIME_NAMES:
        if name in histories and histories[name].shape:
            return histories[name].shape
    shapes = [history.shape for history in histories.values() if history.shape]
    shared = itertools.takewhile(lambda sizes: len(set(sizes)) == 1, zip(*shapes, strict=False))
    return tuple(sizes[0] for sizes in shared)[:named]


def find_base(name: str, history: History, cls: type[Value] | None, batch: Shape, named: int | None) -> Base:
    """The base of a variable, given its type and its number of named axes where the user has stated them."""
    if cls is None:
        base = _guess(name, history, batch, named)
    elif issubclass(cls, TensorWrapper):
        base = _stated(name, history, cls)
    else:
        lead = _guess(name, history, batch, None).lead if named is None else history.shape[:named]
        base = Base(Tensor, lead, history.shape[len(lead) :])
    if named is not None and named > len(base.lead):
        raise AxisError(
            f"dims= names {named} axes of {name!r}, which as {base.cls.__name__} has the shape {base.lead} "
            "between the step and its components. Give fewer names, or another type in types=."
        )
    return base


def _stated(name: str, history: History, cls: type[TensorWrapper]) -> Base:
    if history.flattened and history.shape[-1] == math.prod(cls.BASE_SHAPE):
        return Base(cls, history.shape[:-1], cls.BASE_SHAPE)
    if not _always_ends_with(history, cls.BASE_SHAPE):
        raise AxisError(
            f"types= makes {name!r} a {cls.__name__}, whose shape ends with {cls.BASE_SHAPE}, but at each "
            f"step it has the shape {' or '.join(map(str, sorted(history.shapes, key=len)))}."
        )
    return Base(cls, history.shape[: len(history.shape) - cls.BASE_NDIM], cls.BASE_SHAPE)


def _guess(name: str, history: History, batch: Shape, named: int | None) -> Base:
    shape = history.shape
    if history.flattened:
        cls = _FLAT_GUESSES.get(shape[-1])
        return Base(cls or Tensor, shape[:-1], cls.BASE_SHAPE if cls else shape[-1:], cls is not Scalar)
    if name in TIME_NAMES:
        return Base(Scalar, shape, ())
    room = len(shape) - (named or 0)
    possible = [base for base in _GUESSES if len(base) <= room and _always_ends_with(history, base)]
    for base in possible:
        if shape[: len(batch)] != batch or len(batch) + len(base) <= len(shape):
            return Base(_GUESSES[base], shape[: -len(base)], base, guessed=True)
    return Base(Scalar, shape, (), guessed=bool(possible))


def _always_ends_with(history: History, base: Shape) -> bool:
    return not base or all(shape[-len(base) :] == base for shape in history.shapes)

"""What surrounds every public operation: error context and observers."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import ParamSpec, TypeVar

from .._compat import is_compiling
from ..axes import AxisError
from ._state import Core, RegionOf

P = ParamSpec("P")
T = TypeVar("T")

# Each is called with (operation, operands, result) after every operation, nested ones included.
observers: list[Callable[[str, list[Core], object], None]] = []


def entry_point(
    name: str | None = None, *, calls_user_code: bool = False
) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Mark a public operation, so that an `AxisError` from inside it names it and shows its operands.

    The outermost operation, which is the one that the user called, has the last word, unless it
    `calls_user_code` and an operation in there has spoken already.
    """

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        operation = name or function.__name__.strip("_")

        def call(*args: P.args, **kwargs: P.kwargs) -> T:
            try:
                result = function(*args, **kwargs)
            except AxisError as error:
                if not is_compiling() and not (calls_user_code and error._problem):
                    operands = values_in([args, kwargs])
                    error._add_context(operation, [value._describe() for value in operands])
                raise
            if observers and not is_compiling():
                for observer in tuple(observers):
                    observer(operation, values_in([args, kwargs]), result)
            return result

        # torch.compile and profilers tell functions apart by their code objects.
        call.__code__ = call.__code__.replace(co_name=function.__name__)
        return functools.wraps(function)(call)

    return decorate


def values_in(things: Iterable[object]) -> list[Core]:
    """The values among some arguments or results, those in views, sequences and mappings included."""
    found: list[Core] = []
    for thing in things:
        if isinstance(thing, Core):
            found.append(thing)
        elif isinstance(thing, RegionOf):
            found.append(thing._value)
        elif isinstance(thing, list | tuple):
            found += values_in(thing)
        elif isinstance(thing, Mapping):
            found += values_in(thing.values())
    return found

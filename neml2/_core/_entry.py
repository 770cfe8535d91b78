"""The wrapper of every public operation. It adds context to errors, names results and defers lazy work."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, ParamSpec, TypeVar

import torch

from .._compat import is_compiling
from .._errors import OperationError
from ._metadata import with_name
from ._state import Core, RegionOf

P = ParamSpec("P")
T = TypeVar("T")

_LONGEST_NAME = 60  # longer names show as ... in `f(name)`, so that a loop does not nest them without end

# Each is called with (operation, operands, result) after every operation, nested ones included.
observers: list[Callable[[str, list[Core], object], None]] = []

# Entry points by module and name, so that another process can find them. Several may wrap one function.
entry_points: dict[tuple[str, str], list[Callable[..., Any]]] = {}


class Lazy(torch.Tensor):
    """A tensor whose numbers are not computed yet. The package `_lazy` implements it."""

    compute: ClassVar[Callable[[Sequence[Any]], list[Any]]]  # takes values, and returns them in memory
    defer: ClassVar[Callable[..., Any]]  # takes an entry point, its operation's name and its arguments


class NotComputedError(RuntimeError):
    """Raised when code touches the numbers of a lazy value. `entry_point` catches it and defers the call."""


def computed(values: Sequence[T]) -> list[T]:
    """Compute the lazy ones among the values together, so that they share their passes over a file."""
    if any([isinstance(getattr(value, "_data", None), Lazy) for value in values]):
        return Lazy.compute(values)
    return list(values)


def entry_point(
    name: str | None = None, *, calls_user_code: bool = False
) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Mark a public operation, so that an error about axes or units names it and shows its operands.

    When operations nest, the error names the outermost one, which the user called. With `calls_user_code`, it
    keeps the name of an inner one. A function, unlike a method, also names its result, as in
    `von_mises(stress)`.
    """

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        operation = name or function.__name__.strip("_")
        names_result = function.__qualname__.isidentifier() and not calls_user_code

        def call(*args: P.args, **kwargs: P.kwargs) -> T:
            try:
                result = function(*args, **kwargs)
            except OperationError as error:
                if not is_compiling() and not (calls_user_code and error._problem):
                    operands = values_in([args, kwargs])
                    error._add_context(operation, [value._describe() for value in operands])
                raise
            except NotComputedError as error:  # an exception, so that values in memory pay for no test
                return Lazy.defer(call, operation, args, kwargs, error)
            if names_result:
                result = named_after(operation, args, result)
            if observers and not is_compiling():
                for observer in tuple(observers):
                    observer(operation, values_in([args, kwargs]), result)
            return result

        # torch.compile and profilers tell functions apart by their code objects.
        call.__code__ = call.__code__.replace(co_name=function.__name__)
        functools.wraps(function)(call)
        entry_points.setdefault((call.__module__, call.__qualname__), []).append(call)
        return call

    return decorate


def named_after(operation: str, arguments: Sequence[Any], result: T) -> T:
    """The result under a name such as `von_mises(stress)`, if an argument has a name."""
    if is_compiling():
        return result
    for argument in arguments:
        if isinstance(argument, Core) and argument._stored_name is not None and isinstance(result, Core):
            return with_name(result, f"{operation}({', '.join(map(_as_word, arguments))})")
    return result


def _as_word(argument: object) -> str:
    if isinstance(argument, int | float | str):
        return str(argument)
    name = argument._stored_name if isinstance(argument, Core) else None
    return name if name is not None and len(name) <= _LONGEST_NAME else "..."


def values_in(things: Iterable[object]) -> list[Core]:
    """The values among some arguments or results, including those in views, sequences and mappings."""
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

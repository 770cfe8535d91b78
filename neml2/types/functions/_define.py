"""Decorators that build a public function from its signature and docstring, so that it needs no body."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import torch

from ..._core import Operation, Rule, entry_point

Formula = Callable[..., torch.Tensor]
FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


def calls(operation: Operation) -> Callable[[FunctionT], FunctionT]:
    """Make the decorated function an entry point that passes all its arguments to `operation`."""

    def decorate(stub: FunctionT) -> FunctionT:
        names = tuple(inspect.signature(stub).parameters)

        def call(*args: Any, **kwargs: Any) -> Any:
            if kwargs or len(args) != len(names):
                stub(*args, **kwargs)  # raises Python's own error if they do not fit the signature
                args = (*args, *[kwargs[name] for name in names[len(args) :]])
            return operation.apply(args)

        # torch.compile tells functions apart by their code objects.
        call.__code__ = call.__code__.replace(co_name=stub.__name__)
        return cast(FunctionT, entry_point()(functools.wraps(stub)(call)))

    return decorate


def defined_by(
    rule: Rule, formulas: Formula | Mapping[type, Formula], *, real: bool = False, blocked: bool = False
) -> Callable[[FunctionT], FunctionT]:
    """Like `calls`, for a new `Operation` whose name and types are read from the function's signature.

    `formulas` is one formula, or a mapping with one for each type. That type then stands for every annotation
    that is a union or a type variable. The other arguments are those of `Operation` and its `formula`.
    """

    def decorate(stub: FunctionT) -> FunctionT:
        operation = Operation(stub.__name__, rule, real=real)
        hints = list(inspect.get_annotations(stub).values())
        for cls, formula in (formulas if isinstance(formulas, Mapping) else {hints[0]: formulas}).items():
            *takes, gives = [hint if isinstance(hint, type) else cls for hint in hints]
            operation.formula(*takes, gives=gives, blocked=blocked)(formula)
        return calls(operation)(stub)

    return decorate

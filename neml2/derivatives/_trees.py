"""The arguments and results of a user's function: a value, or tuples and dicts of values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from .._core import argonne_remedy, show_types
from .._fields import Fields
from ..types import Value

# Not torch's pytrees, which would take the values themselves apart and drop their labels.


def leaves(tree: object, title: str) -> dict[str, Value]:
    """The values in order, each under what an error calls it, such as `x['stress']`."""
    if isinstance(tree, Value):
        return {title: tree}
    if not isinstance(tree, Mapping | tuple | list):
        raise TypeError(
            f"{title} must be a typed value, or a tuple or dict of them, not {_type_name(tree)}."
            + (argonne_remedy([tree]) or " Wrap it, as in Scalar(...).")
        )
    if not tree:
        raise TypeError(f"{title} is an empty {type(tree).__name__}. Give at least one typed value.")
    found: dict[str, Value] = {}
    for key in _keys(tree):
        found.update(leaves(tree[key], f"{title}[{key!r}]"))
    return found


def rebuild(tree: Any, new_leaves: Iterable[Any]) -> Any:
    """The containers of `tree` around other things."""
    remaining = iter(new_leaves)
    if isinstance(tree, Value):
        return next(remaining)
    parts = [rebuild(tree[key], remaining) for key in _keys(tree)]
    if isinstance(tree, Fields) and all([isinstance(part, Value) for part in parts]):
        return tree._like(dict(zip(tree, parts, strict=True)))
    if isinstance(tree, Mapping):
        return dict(zip(tree, parts, strict=True))
    return type(tree)(*parts) if hasattr(tree, "_fields") else type(tree)(parts)


def call(function: Callable[..., Any], arguments: Any) -> Any:
    """A tuple or list is spread over the function's parameters; anything else is its one argument."""
    return function(*arguments) if isinstance(arguments, tuple | list) else function(arguments)


def _keys(tree: Mapping[Any, Any] | Sequence[Any]) -> list[Any]:
    return list(tree) if isinstance(tree, Mapping) else list(range(len(tree)))


def _type_name(thing: object) -> str:
    cls = type(thing)
    return f"torch.{cls.__name__}" if cls.__module__ == "torch" else show_types([cls])

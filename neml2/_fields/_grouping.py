"""`Fields` in groups and in moving windows, through those of each value."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ..types import Value
from ..types.verbs import GroupBy, as_tuple
from ._forwarding import Verb, call_along, concerns, meaningless, parser, verb_for, weights_field, without
from ._mapping import naming
from ._moving import with_followed_mesh, with_state_numbers

if TYPE_CHECKING:
    from ._fields import Fields


def _of_each_group(verb: Callable[..., Any]) -> Verb:
    options_of = parser(verb)

    def reduction(self: FieldGroups, /, *args: Any, **kwargs: Any) -> Fields:
        options = options_of(self._fields, args, kwargs)
        return self._reduce(verb.__name__, options, weights_field(self._fields, kwargs.get("weights")))

    return reduction


class FieldGroups:
    """`Fields` split into groups. It does what a value's `GroupBy` does, to the fields on the split axes."""

    def __init__(self, fields: Fields, groups: GroupBy[Any]) -> None:
        self._fields, self._groups = (fields := with_state_numbers(fields)), groups
        frame, self._dims = groups._value, groups._stack.dims
        self._split = {
            name: groups._of(value if set(self._dims) <= set(value.dims) else value.broadcast_like(frame))
            for name, value in fields.items()
            if concerns(value, self._dims)
        }

    def __len__(self) -> int:
        return len(self._groups)

    def __iter__(self) -> Iterator[tuple[Any, Fields]]:
        for parts in zip(*self._split.values(), strict=True):
            own = {name: part for name, (_, part) in zip(self._split, parts, strict=True)}
            yield parts[0][0], with_followed_mesh(self._fields._like({**self._fields, **own}))

    def __repr__(self) -> str:
        return f"GroupBy({self._fields._describe()}, {self._groups._describe()})"

    sum = _of_each_group(GroupBy.sum)
    mean = _of_each_group(GroupBy.mean)
    std = _of_each_group(GroupBy.std)
    var = _of_each_group(GroupBy.var)
    min = _of_each_group(GroupBy.min)
    max = _of_each_group(GroupBy.max)
    median = _of_each_group(GroupBy.median)
    quantile = _of_each_group(GroupBy.quantile)
    count = _of_each_group(GroupBy.count)
    any = _of_each_group(GroupBy.any)
    all = _of_each_group(GroupBy.all)

    def map(self, func: Callable[[Fields], Any]) -> Any:
        """Call a function on the `Fields` of each group, and join the values or fields that it gives."""
        results = [func(part) for _, part in self]
        if not results or not isinstance(results[0], Mapping):
            return self._joined(results)
        joined = {}
        for name in {name: None for result in results for name in result}:
            parts, before = [result.get(name) for result in results], self._fields.get(name)
            if before is not None and all([getattr(part, "_data", None) is before._data for part in parts]):
                joined[name] = parts[0]  # passed on, though perhaps with another unit or other labels
                continue
            with naming(f"field {name!r}"):
                joined[name] = self._joined(parts)
        return with_followed_mesh(self._fields._like(joined))

    def _joined(self, results: list[Any]) -> Any:
        remaining = iter(results)
        return self._groups.map(lambda _: next(remaining))

    def _reduce(self, verb: str, options: dict[str, Any], weights: str | None) -> Fields:
        dim = options.pop("dim", None)
        if dim is not None and dim is not ...:
            self._fields._require_axes(dim := as_tuple(dim))

        def reduce(name: str, value: Value) -> Any:
            if name not in self._split:
                return value if dim is None else call_along(value, verb, "dim", dim, options, name == weights)
            groups = self._split[name]
            own = [axis for axis in dim if axis in groups._value.dims] if isinstance(dim, tuple) else dim
            its_verb, its_options = verb_for(value, verb, options, name == weights)
            return getattr(groups, its_verb)(dim=own, **its_options)

        keys = [name for name in self._groups._axes if name in self._fields]  # they become the labels
        ids = meaningless(self._fields, verb, dim or self._dims, options, weights)
        gone = [*keys, *[name for name in ids if name in self._split or dim is not None]]
        return with_followed_mesh(without(self._fields, gone)._each(reduce))


def _of_each_window(verb: str) -> Verb:
    def reduction(self: FieldWindows, /, **options: Any) -> Fields:
        def reduce(_: str, value: Value) -> Any:
            own = {name: size for name, size in self._windows.items() if name in value.dims}
            return getattr(value.rolling(own, **self._options), verb)(**options) if own else value

        return without(self._fields, meaningless(self._fields, verb, list(self._windows), {}))._each(reduce)

    return reduction


class FieldWindows:
    """Moving windows over `Fields`. It does what a value's `Rolling` does, to the fields on those axes."""

    def __init__(self, fields: Fields, windows: Mapping[str, int], options: Mapping[str, Any]) -> None:
        fields._frame(windows).rolling(windows, **options)  # so that mistakes show at this call
        self._fields, self._windows, self._options = fields, windows, options

    def __repr__(self) -> str:
        windows = ", ".join([f"{name}={size}" for name, size in self._windows.items()])
        return f"Rolling({self._fields._describe()}, {windows})"

    sum = _of_each_window("sum")
    mean = _of_each_window("mean")
    std = _of_each_window("std")
    var = _of_each_window("var")
    min = _of_each_window("min")
    max = _of_each_window("max")
    median = _of_each_window("median")
    count = _of_each_window("count")

"""Making a verb of `Fields` from the value's own, so that there is no second copy of any.

The verbs differ only in how a call names its axes: in one argument, as keywords, or not at all.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Concatenate

from .._compat import is_compiling
from ..axes import AxisError
from ..types import Value
from ..types.verbs import Dim, as_tuple, by_name
from ._mapping import FieldMapping, naming
from ._moving import mesh_follows

if TYPE_CHECKING:
    from ._fields import Fields

Verb = Callable[Concatenate[Any, ...], "Fields"]

# The verbs that compute new numbers from several entries, where the others pick or count them.
_ARITHMETIC = (
    *("sum", "mean", "std", "var", "median", "quantile", "cumsum", "diff", "polyfit"),
    *("interp", "interpolate_na", "differentiate", "integrate", "cumulative_integrate"),
)


def along(verb: Callable[..., Any], argument: str = "dim") -> Verb:
    """For a verb that names its axes in an argument, as `mean` does."""
    options_of, name = parser(verb), verb.__name__

    def method(self: Fields, /, *args: Any, **kwargs: Any) -> Fields:
        options = options_of(self, args, kwargs)
        dim = options.pop(argument, None)
        if dim is not None and dim is not ...:
            dim = dim if isinstance(dim, str) else as_tuple(dim)
            self._require_axes(as_tuple(dim))
        weights = weights_field(self, kwargs.get("weights"))
        self = without(self, meaningless(self, name, dim, options, weights))
        return self._each(lambda key, value: call_along(value, name, argument, dim, options, key == weights))

    return functools.wraps(verb)(mesh_follows(method))


def call_along(
    value: Value, verb: str, argument: str, dim: Dim, options: Mapping[str, Any], is_weights: bool
) -> Value:
    """The verb along those of the axes that the value has; the value itself if it has none."""
    if dim is not None and dim is not ...:
        if not any([name in value.dims for name in as_tuple(dim)]):
            return value
        if not isinstance(dim, str):
            known = (*value.dims, *getattr(options.get("weights"), "dims", ()))
            dim = [name for name in dim if name in known]
    for option in ("weights", "over"):
        if pairs_elements_with_nodes(value, getattr(options.get(option), "dims", ())):
            raise AxisError(
                f"{verb}: {option}= would pair every element with every node. Take the fields that it is "
                "for, as in run[['stress', 'volume']]."
            )
    verb, options = verb_for(value, verb, options, is_weights)
    result: Value = getattr(value, verb)(**{argument: dim}, **options)
    if not isinstance(result, Value):
        raise TypeError(f"{verb} gives a dict or one label here, not a field. Call it on the field itself.")
    return result


def concerns(value: Value, dims: Sequence[str]) -> bool:
    """Whether a condition or key on these axes concerns a field."""
    return any([dim in value.dims for dim in dims]) and not pairs_elements_with_nodes(value, dims)


def pairs_elements_with_nodes(value: Value, dims: Sequence[str | None]) -> bool:
    ours, theirs = [[axis for axis in ("element", "node") if axis in each] for each in (value.dims, dims)]
    return len(ours) == len(theirs) == 1 and ours != theirs


def weights_field(fields: Fields, weights: Any) -> str | None:
    """The name of the field that `weights=` stands for, if any. Other fields may share its tensor."""
    if not isinstance(weights, Value):
        return weights if isinstance(weights, str) and weights in fields else None
    names = [name for name, value in fields.items() if value is weights]
    if not names and not is_compiling():  # fields are named and labelled anew, around the same tensor
        names = [
            name
            for name, x in fields.items()
            if x._data is weights._data and weights.name in (None, name)
            if (x.dims, x._unit) == (weights.dims, weights._unit)
        ]
    if len(names) > 1:
        raise ValueError(f"the weights could be any of the fields {names}. Name one: weights={names[0]!r}.")
    return names[0] if names else None


def verb_for(value: Value, verb: str, options: Mapping[str, Any], is_weights: bool) -> tuple[str, Any]:
    """The verb and its options for one field. That of the weights is added up, and not weighted by itself."""
    if is_weights:
        return "sum", {"skipna": options.get("skipna", False)}
    return verb, options if value._ROTATION else {key: x for key, x in options.items() if key != "symmetry"}


def meaningless(
    fields: Fields, verb: str, dim: Dim, options: Mapping[str, Any], weights: str | None = None
) -> list[str]:
    """The fields that a verb would make nonsense of: ids such as `block`, and weights over time."""
    if verb not in _ARITHMETIC or options.get("method") == "nearest":
        return []

    def acts_on(dims: Sequence[str | None]) -> bool:
        return dim is None or dim is ... or any([name in dims for name in as_tuple(dim)])

    ids = [
        name
        for name, value in fields.items()
        if holds_ids(name, value)
        if acts_on(value.dims) and (verb != "interpolate_na" or value.dtype.is_floating_point)
    ]
    return [*ids, weights] if weights and "time" in fields[weights].dims and acts_on(["time"]) else ids


def holds_ids(name: str, value: object) -> bool:
    if not isinstance(value, Value):
        return False
    return "flag_values" in value._attrs or (name == "block" and "element" in value._layout.lead)


def without(fields: Fields, names: Sequence[str]) -> Fields:
    return fields.drop_vars(names) if names else fields


def by_axis(verb: Callable[..., Any]) -> Verb:
    """For a verb that takes something for each axis, in a mapping or as keywords, as `isel` does."""
    keys_of, name = key_parser(verb), verb.__name__

    def method(self: Fields, /, *args: Any, **kwargs: Any) -> Fields:
        keys, options = keys_of(self, args, kwargs)
        self._require_axes(keys)
        self = without(self, meaningless(self, name, list(keys), options))
        return call_by_axis(self, name, keys, {dim: dim for dim in keys}, options)

    return functools.wraps(verb)(mesh_follows(method))


def by_coordinate(verb: Callable[..., Any]) -> Verb:
    """The same for a verb that also takes coordinates, as `sel` does. A field on one axis serves as one."""
    keys_of, name = key_parser(verb), verb.__name__

    def method(self: Fields, /, *args: Any, **kwargs: Any) -> Fields:
        keys, options = keys_of(self, args, kwargs)
        for field in [key for key in keys if key in self and key not in self._layout.dims]:
            positions = self._positions_along(field)
            picked = getattr(positions, name)({field: keys.pop(field)}, **options)
            index = picked.drop_vars([field, *picked._scalars], errors="ignore")
            self = self.isel({positions.dims[0]: index}, drop=options.get("drop", False))
        for key in keys.keys() & self._scalars.keys():
            getattr(next(x for x in self.values() if key in x._scalars), name)({key: keys[key]})  # raises
        return call_by_axis(self, name, keys, {key: self._axes_of(key)[0] for key in keys}, options)

    return functools.wraps(verb)(mesh_follows(method))


def call_by_axis(
    fields: Fields, verb: str, keys: Mapping[str, Any], axes: Mapping[str, str], options: Mapping[str, Any]
) -> Fields:
    """The verb on each field, with those of the keys whose axes it has."""

    def call(_: str, value: Value) -> Any:
        own = {name: key for name, key in keys.items() if axes[name] in value.dims}
        return getattr(value, verb)(own, **options) if own else value

    return fields._each(call)


def on_each(verb: Callable[..., Any]) -> Verb:
    """For a verb that applies to every field, as `isnull` does."""
    name = verb.__name__

    def method(self: Fields, /, *args: Any, **kwargs: Any) -> Fields:
        return self._each(lambda _, value: getattr(value, name)(*args, **kwargs))

    return functools.wraps(verb)(method)


_Parser = Callable[[FieldMapping, tuple[Any, ...], dict[str, Any]], dict[str, Any]]


def parser(verb: Callable[..., Any]) -> _Parser:
    """What turns a call's arguments into keywords, with the fields that `weights` and `over` name."""
    positional = inspect.getfullargspec(inspect.unwrap(verb)).args[1:]

    def options_of(fields: FieldMapping, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        if not is_compiling():
            with naming(verb.__name__):
                inspect.signature(verb).bind(fields, *args, **kwargs)
        options = {**dict(zip(positional, args, strict=False)), **kwargs}
        for key in ("weights", "over"):
            if isinstance(name := options.get(key), str):
                options[key] = _volumes(fields) if (key, name) == ("weights", "volume") else fields[name]
        return options

    return options_of


def _volumes(fields: FieldMapping) -> Any:
    """The field `volume`, or else the mesh's. Without either, or with `qp`, each value asks its mesh."""
    if "volume" in fields or fields.mesh is None or "qp" in fields.sizes:
        return fields.get("volume", "volume")
    states = [dim for dim in fields.mesh._states if dim in fields.sizes]
    return fields.mesh._volumes_of(fields._frame_with_scalars(["element", *states]))


def key_parser(verb: Callable[..., Any]) -> Callable[..., tuple[dict[str, Any], dict[str, Any]]]:
    """The same for a verb with a mapping of keys, which it gives apart from the options."""
    spec, options_of = inspect.getfullargspec(inspect.unwrap(verb)), parser(verb)
    mapping, known = spec.args[1], [*spec.args[2:], *spec.kwonlyargs]

    def keys_of(fields: FieldMapping, args: Any, kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        keywords = options_of(fields, args, kwargs)
        options = {key: keywords.pop(key) for key in known if key in keywords}
        return by_name(keywords.pop(mapping, None), keywords), options

    return keys_of

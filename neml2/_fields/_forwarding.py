"""Building the verbs and operators of `Fields` from those of a value, so that none is written twice.

The verbs differ only in how a call names its axes: in one argument, as keywords, or not at all.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Concatenate

from .._compat import is_compiling
from ..axes import AxisError
from ..types import Scalar, Value, Vec
from ..types.verbs import WEIGHTS_ATTR, Dim, as_tuple, by_name
from ._arrangement import POSITIONS
from ._mapping import FieldMapping, naming
from ._moving import mesh_follows

if TYPE_CHECKING:
    from ._fields import Fields


Verb = Callable[Concatenate[Any, ...], "Fields"]

# These verbs compute new numbers from several entries. The others only pick or count entries.
_ARITHMETIC = (
    *("sum", "mean", "std", "var", "median", "quantile", "cumsum", "diff", "polyfit"),
    *("interp", "interpolate_na", "differentiate", "integrate", "cumulative_integrate"),
)
_SIZES = ("volume", "area")  # the usual names of weights


def along(verb: Callable[..., Any], argument: str = "dim") -> Verb:
    """Forward a verb that names its axes in one argument, as `mean` does in `dim`."""
    options_of, name = parser(verb), verb.__name__

    def method(self: Fields, /, *args: Any, **kwargs: Any) -> Fields:
        options = options_of(self, args, kwargs)
        dim = options.pop(argument, None)
        if dim is not None and dim is not ...:
            dim = dim if isinstance(dim, str) else as_tuple(dim)
            self._require_axes(as_tuple(dim))
        weights = weights_field(self, kwargs.get("weights"))
        self = without(self, fields_to_skip(self, name, dim, options, weights))
        return self._each(lambda key, value: call_along(value, name, argument, dim, options, key == weights))

    return functools.wraps(verb)(mesh_follows(method))


def call_along(
    value: Value, verb: str, argument: str, dim: Dim, options: Mapping[str, Any], is_weights: bool
) -> Value:
    """Apply the verb along those of the axes that the value has. A value with none is returned as it is."""
    if dim is not None and dim is not ...:
        if not any([name in value.dims for name in as_tuple(dim)]):
            return value
        if not isinstance(dim, str):
            known = (*value.dims, *getattr(options.get("weights"), "dims", ()))
            dim = [name for name in dim if name in known]
    for option in ("weights", "over"):
        if pairs_elements_with_nodes(value, getattr(options.get(option), "dims", ())):
            raise AxisError(
                f"{verb}: {option}= would pair every element with every node. Select the fields that it "
                "applies to, as in run[['stress', 'volume']]."
            )
    verb, options = verb_for(value, verb, options, is_weights)
    result: Value = getattr(value, verb)(**{argument: dim}, **options)
    if not isinstance(result, Value):
        raise TypeError(f"{verb} returns a dict or one label here, not a field. Call it on a single field.")
    return result


def applies_to(value: Value, dims: Sequence[str]) -> bool:
    """Whether a condition or a key on the axes `dims` applies to a field."""
    return any([dim in value.dims for dim in dims]) and not pairs_elements_with_nodes(value, dims)


def pairs_elements_with_nodes(value: Value, dims: Sequence[str | None]) -> bool:
    ours, theirs = [[axis for axis in ("element", "node") if axis in each] for each in (value.dims, dims)]
    return len(ours) == len(theirs) == 1 and ours != theirs


def weights_field(fields: Fields, weights: Any) -> str | None:
    """The name of the field that was passed as `weights=`, if any. Several fields may share one tensor."""
    if not isinstance(weights, Value):
        return weights if isinstance(weights, str) and weights in fields else None
    names = [name for name, value in fields.items() if value is weights]
    if not names and not is_compiling():  # `Fields` holds a new value around the same tensor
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
    """The verb and its options for one field. The field of the weights is summed, without weights."""
    if is_weights:
        return "sum", {"skipna": options.get("skipna", False)}
    return verb, options if value._ROTATION else {key: x for key, x in options.items() if key != "symmetry"}


def fields_to_skip(
    fields: Fields, verb: str, dim: Dim, options: Mapping[str, Any], weights: str | None = None
) -> list[str]:
    """The fields on which the verb would give nonsense: ids such as `block`, and weights summed over time."""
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


def by_axis(verb: Callable[..., Any], takes_coordinates: bool = False) -> Verb:
    """Forward a verb that takes a key for each axis, in a mapping or as keywords, as `isel` does."""
    spec, options_of, name = inspect.getfullargspec(inspect.unwrap(verb)), parser(verb), verb.__name__
    mapping, known = spec.args[1], [*spec.args[2:], *spec.kwonlyargs]

    def method(self: Fields, /, *args: Any, **kwargs: Any) -> Fields:
        keywords = options_of(self, args, kwargs)
        options = {key: keywords.pop(key) for key in known if key in keywords}
        keys = by_name(keywords.pop(mapping, None), keywords)
        if takes_coordinates:
            for field in [key for key in keys if key in self and key not in self._layout.dims]:
                self = _selected_by_field(self, name, field, keys.pop(field), options)
            for key in keys.keys() & self._scalars.keys():
                getattr(next(x for x in self.values() if key in x._scalars), name)({key: keys[key]})  # raises
        else:
            self._require_axes(keys)
            self = without(self, fields_to_skip(self, name, list(keys), options))
        axes = {key: self._axes_of(key)[0] if takes_coordinates else key for key in keys}

        def call(_: str, value: Value) -> Any:
            own = {key: keys[key] for key in keys if axes[key] in value.dims}
            return getattr(value, name)(own, **options) if own else value

        return self._each(call)

    return functools.wraps(verb)(mesh_follows(method))


def _selected_by_field(fields: Fields, verb: str, name: str, key: Any, options: Mapping[str, Any]) -> Fields:
    """Select by a field as if it were a coordinate, as in `run.sel(block=2)`."""
    field = fields[name]
    if not isinstance(field, Scalar) or field.ndim != 1:
        raise AxisError(
            f"field {name!r} is {field._describe()}, and only a Scalar on one axis can select. "
            "Use .where(...) with a condition on it."
        )
    positions = fields._positions(fields._axes_of(name)).assign_coords({name: field})
    picked = getattr(positions, verb)({name: key}, **options)
    index = picked.drop_vars([name, *picked._scalars], errors="ignore")
    return fields.isel({positions.dims[0]: index}, drop=options.get("drop", False))


def without(fields: Fields, names: Sequence[str]) -> Fields:
    return fields.drop_vars(names) if names else fields


def on_each(verb: Callable[..., Any]) -> Verb:
    """Forward a verb that applies to every field, as `isnull` does."""
    name = verb.__name__

    def method(self: Fields, /, *args: Any, **kwargs: Any) -> Fields:
        return self._each(lambda _, value: getattr(value, name)(*args, **kwargs))

    return functools.wraps(verb)(method)


def parser(verb: Callable[..., Any]) -> Callable[..., dict[str, Any]]:
    """A function that turns a call's arguments into keywords, and looks up names in `weights` and `over`."""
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
    """The field `volume`, or else the volumes of the mesh. The string "volume" leaves it to each value."""
    if "volume" in fields or fields.mesh is None or "qp" in fields.sizes:
        return fields.get("volume", "volume")
    states = [dim for dim in fields.mesh._states if dim in fields.sizes]
    return fields.mesh._volumes_of(fields._frame_with_scalars(["element", *states]))


def fieldwise(function: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[[Any, Any], Fields]:
    """Forward an operator. The other operand has fields of the same names, or is one value or number."""

    def method(self: Fields, other: Any) -> Fields:
        names = _numeric(self)
        others = other if isinstance(other, Mapping) else dict.fromkeys(names, other)
        for name in sorted({*names} ^ {*_numeric(others)}):
            raise AxisError(
                f"field {name!r} is in only one of the operands. Select those in both, as in a[list(b)]."
            )
        for name in [name for name in others if name in self and _is_measure(name, self[name])]:
            if (abs(self[name] - others[name]) > 1e-9 * abs(self[name])).any():
                raise AxisError(
                    f"the operands differ in {name!r}, so their entries may not belong together. Make it "
                    f"equal in both, remove it with drop_vars({name!r}), or rename it to compute with it."
                )

        def combined(name: str, value: Any) -> Any:
            if pairs_elements_with_nodes(value, getattr(others[name], "dims", ())):
                raise AxisError("this would pair every element with every node. Select the fields on one.")
            return function(others[name], value) if reflected else function(value, others[name])

        return self[names]._each(combined)

    return method


def on_numbers(function: Callable[[Any], Any]) -> Callable[[Any], Fields]:
    return lambda self: self[_numeric(self)].map(function)


def _numeric(fields: Mapping[str, Any]) -> list[str]:
    """The fields that arithmetic acts on: all but ids, weights, times, and the geometry of a mesh."""
    geometry: tuple[str, ...] = ()
    if getattr(fields, "mesh", None):
        geometry = (*POSITIONS, "normal") if isinstance(fields.get("normal"), Vec) else POSITIONS
        if "volume" in fields:
            raise AxisError(
                "arithmetic leaves out the field 'volume', and then weights='volume' means the mesh's. "
                "Remove it with drop_vars('volume'), and weigh the result with weights=run.volume."
            )
    return [k for k, x in fields.items() if not (holds_ids(k, x) or _is_measure(k, x) or k in geometry)]


def _is_measure(name: str, value: object) -> bool:
    """Whether a field holds the sizes of the other fields' entries, or their times."""
    if not isinstance(value, Value):
        return name in _SIZES
    weights = [axis.attrs.get(WEIGHTS_ATTR) for axis in value._labels.values()]
    return name in (*_SIZES, *weights) or (name == "time" and "step" in value.dims)

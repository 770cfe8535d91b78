"""Attributes in files. Those that a format cannot hold exactly and safely go in one JSON attribute."""

import base64
import datetime
import json
import math
import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

EXTRA_ATTR = "neml2_attrs"

# Attributes that readers act on: written natively, they would change the numbers or vanish.
_INSTRUCTIONS = {
    *("add_offset", "scale_factor", "missing_value", "least_significant_digit", "dtype", "coordinates"),
    *("CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST", "DIMENSION_LABELS"),  # HDF5's own
    *("valid_min", "valid_max", "valid_range"),
    *(EXTRA_ATTR, "neml2_names", "neml2_recorder", "neml2_added_name", "neml2_resolution"),
}
_PLAIN_KEY = re.compile(r"[A-Za-z][A-Za-z0-9_.+\-]{0,200}")
_UNWRITABLE_TEXT = re.compile("[\0\ud800-\udfff]")


def has_time_units(attrs: Mapping[Any, Any]) -> bool:
    """Whether CF readers take the numbers for dates."""
    units = attrs.get("units")
    return isinstance(units, str) and "since" in units


def encode_attrs(attrs: Mapping[Any, Any], owner: str, arrays: bool) -> dict[str, Any]:
    """The attributes to write. `arrays` says whether the format can hold numpy numbers, as NetCDF can."""
    native = {key: value for key, value in attrs.items() if _is_native(key, value, arrays)}
    extra = {key: value for key, value in attrs.items() if key not in native}
    if has_time_units(native):
        extra["units"] = native["units"]  # tells our reader that these were numbers, not dates
    for key, value in extra.items():
        try:
            _to_json({key: value})
        except TypeError as error:
            raise TypeError(
                f"attribute {key!r} of {owner} holds a value of type {error}, which a file cannot store. "
                "Use text, numbers, booleans, None, dates, numpy arrays, or lists, tuples and dicts of these."
            ) from None
    return {**native, EXTRA_ATTR: as_json(extra)} if extra else native


def decode_attrs(attrs: Mapping[Any, Any]) -> dict[Any, Any]:
    """The inverse of `encode_attrs`. Lone float64 and int64 numbers become Python's."""
    native = {
        key: value.item() if isinstance(value, np.float64 | np.int64) else value
        for key, value in attrs.items()
        if key != EXTRA_ATTR
    }
    return {**extra_attrs(attrs), **native}


def extra_attrs(attrs: Mapping[Any, Any]) -> dict[Any, Any]:
    return dict(parse_json(attrs.get(EXTRA_ATTR, "{}")))


def as_json(value: Any) -> str:
    return json.dumps(_to_json(value))


def parse_json(text: str | bytes) -> Any:
    return json.loads(text, object_hook=_from_json)


def _is_native(key: object, value: object, arrays: bool) -> bool:
    if not isinstance(key, str) or key in _INSTRUCTIONS or not _PLAIN_KEY.fullmatch(key):
        return False
    if isinstance(value, str):
        return not _UNWRITABLE_TEXT.search(value)
    if isinstance(value, float):
        return arrays or math.isfinite(value)
    if type(value) is int:
        return -(2**63) <= value < 2**63
    if arrays and isinstance(value, np.generic | np.ndarray):
        fits = value.dtype.kind in "iu" or value.dtype in (np.float32, np.float64)
        return fits and (isinstance(value, np.generic) or (value.ndim == 1 and value.size > 1))
    return False


def _to_json(value: Any) -> Any:
    """Plain JSON where it is exact, else an object whose key `$` names the type."""
    if isinstance(value, np.ndarray | np.generic) and not isinstance(value, str):
        array = np.asarray(value)
        if array.dtype.kind == "V" or array.dtype.type in (np.longdouble, np.clongdouble):
            raise TypeError(f"numpy {array.dtype}")
        entries = (array.astype(np.int64) if array.dtype.kind in "mM" else array).ravel().tolist()
        shape = {"shape": array.shape} if isinstance(value, np.ndarray) else {}
        dtype = "T" if array.dtype.kind == "T" else array.dtype.str
        return {"$": "numpy", "value": _to_json(entries), "dtype": dtype, **shape}
    if isinstance(value, float) and not math.isfinite(value):
        return {"$": "float", "value": repr(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [_to_json(item) for item in value]
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and key != "$" for key in value):
            return {key: _to_json(item) for key, item in value.items()}
        return {"$": "dict", "value": _to_json([list(pair) for pair in value.items()])}
    if isinstance(value, tuple):
        return {"$": "tuple", "value": _to_json(list(value))}
    if isinstance(value, complex):
        return {"$": "complex", "value": repr(value)}
    if isinstance(value, bytes):
        return {"$": "bytes", "value": base64.b64encode(value).decode()}
    if isinstance(value, datetime.date):
        tag = "datetime" if isinstance(value, datetime.datetime) else "date"
        return {"$": tag, "value": value.isoformat()}
    if isinstance(value, PurePath):
        return str(value)
    raise TypeError(type(value).__name__)


_TAGS: dict[str, Any] = {
    "float": float,
    "complex": complex,
    "tuple": tuple,
    "dict": dict,
    "bytes": base64.b64decode,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
}


def _from_json(entry: dict[str, Any]) -> Any:
    if "$" not in entry:
        return entry
    if entry["$"] != "numpy":
        return _TAGS[entry["$"]](entry["value"])
    array = np.array(entry["value"], dtype=entry["dtype"])
    return array.reshape(entry["shape"]) if "shape" in entry else array[0]

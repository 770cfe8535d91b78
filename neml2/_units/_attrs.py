"""Reading and writing the `units` attr, as xarray, files and axes store it."""

from collections.abc import Mapping
from typing import Any

from ._algebra import as_difference, is_difference, same_unit, unit_as_shown

# How the CF conventions mark a temperature difference, which is converted without the offset of °C.
DIFFERENCE = {"units_metadata": "temperature: difference"}


def unit_in(attrs: Mapping[Any, Any]) -> str | None:
    """The unit that some attrs state. NetCDF files may give a dimensionless one as the number 1."""
    stated = attrs.get("units")
    text = "" if stated is None else str(stated).strip()
    if text and attrs.get("units_metadata") == DIFFERENCE["units_metadata"]:
        return as_difference(text)
    return text or None


def unit_attrs(unit: str | None) -> dict[str, Any]:
    """The inverse of `unit_in`."""
    if not unit:
        return {}
    shown = unit_as_shown(unit)
    return {"units": shown, **(DIFFERENCE if shown != unit and is_difference(unit) else {})}


def without_unit(attrs: Mapping[str, Any]) -> dict[str, Any]:
    return {key: attrs[key] for key in attrs if key not in ("units", *DIFFERENCE)}


def units_differ(a: Mapping[str, Any], b: Mapping[str, Any]) -> bool:
    """Whether both attrs state a unit, and the two units differ."""
    ours, theirs = a.get("units"), b.get("units")
    return ours is not None and theirs is not None and not same_unit(ours, theirs)

"""Auxiliary coordinates: further labels of an axis's entries, such as the phase of each grain."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._units import units_differ
from ._labels import SCALARS, AxisLabels, Labels
from ._scalars import scalars


class Auxiliary(NamedTuple):
    axis: str
    entries: Labels


def auxiliaries(labels: AxisLabels, dims: Collection[str | None]) -> dict[str, Auxiliary]:
    """The auxiliary coordinates by name. A name that is an axis's, or lies on two axes, is none."""
    found = [
        (name, Auxiliary(axis, entries))
        for axis, own in labels.items()
        if axis != SCALARS
        for name, entries in own.auxiliary.items()
    ]
    counts = Counter([name for name, _ in found]) if found else {}
    return {name: auxiliary for name, auxiliary in found if counts[name] == 1 and name not in dims}


def with_coordinates(labels: AxisLabels, new: AxisLabels) -> AxisLabels:
    """Labels and auxiliary coordinates, with new ones for the same entries in place of any of their name."""
    result = without_coordinates(labels, [name for axis in new.values() for name in axis.auxiliary])
    for name, axis in new.items():
        old = result.get(name, axis)
        if old.auxiliary or axis.is_blank:
            axis = (old if axis.is_blank else axis).with_auxiliary({**old.auxiliary, **axis.auxiliary})
        result[name] = axis
    return result


def without_coordinates(labels: AxisLabels, names: Collection[str]) -> AxisLabels:
    """What is left without the labels of some axes, and some auxiliary coordinates."""
    result = {}
    for name, axis in labels.items():
        kept = {other: entries for other, entries in axis.auxiliary.items() if other not in names}
        if name in names or len(kept) < len(axis.auxiliary):
            axis = (Labels.blank(len(axis)) if name in names else axis).with_auxiliary(kept)
        if kept or not axis.is_blank:
            result[name] = axis
    return result


def auxiliary_at(axis: Labels, sources: NDArray[np.intp]) -> AxisLabels:
    """An axis's auxiliary coordinates at some positions. They are missing where the position is -1."""
    if (sources >= 0).all():
        return {name: entries[sources] for name, entries in axis.auxiliary.items()}
    return {name: Labels(_with_gap(x.values)[sources], x.attrs) for name, x in axis.auxiliary.items()}


def _with_gap(entries: NDArray[Any]) -> NDArray[Any]:
    if entries.dtype.kind in "mM":
        return np.append(entries, np.array("NaT", entries.dtype))
    return np.append(entries if entries.dtype.kind in "iuf" else entries.astype(object), np.nan)


def joined_auxiliary(axes: Sequence[Labels]) -> AxisLabels:
    """The auxiliary coordinates that all the axes have, in one kind and unit, end to end."""
    joined = {}
    for name in axes[0].auxiliary:
        parts = [axis.auxiliary[name] for axis in axes if name in axis.auxiliary]
        kinds = {part.values.dtype.kind for part in parts}
        units = [part.attrs for part in parts if "units" in part.attrs]
        is_alike = len(kinds) == 1 or kinds <= set("iuf") or kinds <= set("UO")
        if len(parts) == len(axes) and is_alike and not any([units_differ(units[0], x) for x in units]):
            joined[name] = Labels(np.concatenate([part.values for part in parts]), parts[0].attrs)
    return joined


class Coordinates(dict[str, Any]):
    """The arrays in `x.coords`. It remembers where the auxiliary ones lie, for a constructor to copy them."""

    def __init__(self, arrays: Mapping[str, Any], auxiliary: Mapping[str, Auxiliary]) -> None:
        super().__init__(arrays)
        self.auxiliary = auxiliary

    def copy(self) -> Coordinates:
        return Coordinates(self, self.auxiliary)

    def __or__(self, other: Any) -> Coordinates:  # type: ignore[override]
        return Coordinates({**self, **other}, self.auxiliary)


def coordinates(labels: AxisLabels, dims: Sequence[str | None]) -> dict[str, Any]:
    """The labels of each axis that has some, then the auxiliary coordinates, and then the scalar ones."""
    arrays = {name: labels[name].values for name in dims if name in labels and not labels[name].is_blank}
    auxiliary = auxiliaries(labels, dims)
    arrays |= {name: found.entries.values for name, found in auxiliary.items()}
    arrays |= {
        name: entry.values.reshape(()) for name, entry in scalars(labels).items() if name not in arrays
    }
    return Coordinates(arrays, auxiliary) if auxiliary else arrays

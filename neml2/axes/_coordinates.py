"""Auxiliary coordinates, such as the phase of each grain, and scalar coordinates, such as `time=4`.

A scalar coordinate is left when one entry of an axis is selected. It is stored as an auxiliary coordinate of
a hidden axis with one entry, so the same code merges, renames, drops and pickles both kinds.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._units import units_differ
from ._labels import SCALARS, AxisLabels, Labels

_HIDDEN_AXIS = Labels.blank(1)


class Auxiliary(NamedTuple):
    axis: str
    entries: Labels


def auxiliaries(labels: AxisLabels, dims: Collection[str | None]) -> dict[str, Auxiliary]:
    """The auxiliary coordinates by name, except those named like an axis or found on two axes."""
    found = [
        (name, Auxiliary(axis, entries))
        for axis, own in labels.items()
        if axis != SCALARS
        for name, entries in own.auxiliary.items()
    ]
    counts = Counter([name for name, _ in found]) if found else {}
    return {name: auxiliary for name, auxiliary in found if counts[name] == 1 and name not in dims}


def with_coordinates(labels: AxisLabels, new: AxisLabels) -> AxisLabels:
    """Add the labels and auxiliary coordinates in `new`, replacing any of the same name."""
    result = without_coordinates(labels, [name for axis in new.values() for name in axis.auxiliary])
    for name, axis in new.items():
        old = result.get(name, axis)
        if old.auxiliary or axis.is_blank:
            axis = (old if axis.is_blank else axis).with_auxiliary({**old.auxiliary, **axis.auxiliary})
        result[name] = axis
    return result


def without_coordinates(labels: AxisLabels, names: Collection[str]) -> AxisLabels:
    """Drop the labels of the axes in `names`, and the auxiliary coordinates in `names`."""
    result = {}
    for name, axis in labels.items():
        kept = {other: entries for other, entries in axis.auxiliary.items() if other not in names}
        if name in names or len(kept) < len(axis.auxiliary):
            axis = (Labels.blank(len(axis)) if name in names else axis).with_auxiliary(kept)
        if kept or not axis.is_blank:
            result[name] = axis
    return result


def auxiliary_at(axis: Labels, sources: NDArray[np.intp]) -> AxisLabels:
    """An axis's auxiliary coordinates at the positions `sources`, where -1 gives NaN or NaT."""
    if (sources >= 0).all():
        return {name: entries[sources] for name, entries in axis.auxiliary.items()}
    return {
        name: Labels(_with_missing_entry(x.values)[sources], x.attrs) for name, x in axis.auxiliary.items()
    }


def _with_missing_entry(entries: NDArray[Any]) -> NDArray[Any]:
    if entries.dtype.kind in "mM":
        return np.append(entries, np.array("NaT", entries.dtype))
    return np.append(entries if entries.dtype.kind in "iuf" else entries.astype(object), np.nan)


def joined_auxiliary(axes: Sequence[Labels]) -> AxisLabels:
    """Concatenate the auxiliary coordinates that all the axes have with the same kind of dtype and unit."""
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
    """The dict behind `x.coords`. It records each auxiliary coordinate's axis, so `coords=x.coords` works."""

    def __init__(self, arrays: Mapping[str, Any], auxiliary: Mapping[str, Auxiliary]) -> None:
        super().__init__(arrays)
        self.auxiliary = auxiliary

    def copy(self) -> "Coordinates":
        return Coordinates(self, self.auxiliary)

    def __or__(self, other: Any) -> "Coordinates":  # type: ignore[override]
        return Coordinates({**self, **other}, self.auxiliary)


def coordinates(labels: AxisLabels, dims: Sequence[str | None]) -> dict[str, Any]:
    """The contents of `x.coords`: the labels of the axes, then the auxiliary and the scalar coordinates."""
    arrays = {name: labels[name].values for name in dims if name in labels and not labels[name].is_blank}
    auxiliary = auxiliaries(labels, dims)
    arrays |= {name: found.entries.values for name, found in auxiliary.items()}
    for name, entry in scalars(labels).items():
        arrays.setdefault(name, entry.values.reshape(()))
    return Coordinates(arrays, auxiliary) if auxiliary else arrays


def scalars(labels: AxisLabels) -> AxisLabels:
    """Each scalar coordinate, as labels with one entry."""
    return labels[SCALARS].auxiliary if SCALARS in labels else {}


def with_scalars(labels: AxisLabels, new: AxisLabels) -> AxisLabels:
    """Replace all the scalar coordinates by `new`."""
    rest = {name: axis for name, axis in labels.items() if name != SCALARS}
    return {**rest, SCALARS: _HIDDEN_AXIS.with_auxiliary(new)} if new else rest


def without_scalars(labels: AxisLabels, names: Collection[str | None]) -> AxisLabels:
    old = scalars(labels)
    if old.keys().isdisjoint(names):
        return labels
    return with_scalars(labels, {name: entry for name, entry in old.items() if name not in names})


def with_entry(labels: AxisLabels, name: str, axis: Labels, position: int) -> AxisLabels:
    """Add the label and the auxiliary coordinates at one position of an axis as scalar coordinates."""
    entry = object.__new__(_Entry)
    entry._source = labels.get(SCALARS), name, axis, position
    return {**labels, SCALARS: entry}


class _Entry(Labels):
    """The hidden axis after one entry is selected. It is built on first use, to keep `isel` fast in loops."""

    __slots__ = ("_source",)
    _source: tuple[Labels | None, str, Labels, int]

    def __getattr__(self, slot: str) -> Any:
        if slot not in Labels.__slots__ or slot == "ticket":
            raise AttributeError(slot)
        earlier, name, axis, position = self._source
        key, new = slice(position, position + 1 or None), {} if earlier is None else dict(earlier.auxiliary)
        for other, entries in {**({} if axis.is_blank else {name: axis}), **axis.auxiliary}.items():
            new[other] = Labels.sharing(entries.values[key], entries.attrs)
        self._hold(_HIDDEN_AXIS.values, {}, new, True)
        return getattr(self, slot)

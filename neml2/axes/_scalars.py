"""Scalar coordinates: what is left of an axis's labels once one entry is picked, such as `time=4`.

They are the auxiliary coordinates of a hidden axis with one entry. So they are merged, renamed, dropped and
pickled by the code that does so for those.
"""

from collections.abc import Collection
from typing import Any

from ._labels import SCALARS, AxisLabels, Labels

_HIDDEN_AXIS = Labels.blank(1)


def scalars(labels: AxisLabels) -> AxisLabels:
    """Each scalar coordinate, as labels with one entry."""
    return labels[SCALARS].auxiliary if SCALARS in labels else {}


def with_scalars(labels: AxisLabels, new: AxisLabels) -> AxisLabels:
    """The labels with these scalar coordinates in place of all that they had."""
    rest = {name: axis for name, axis in labels.items() if name != SCALARS}
    return {**rest, SCALARS: _HIDDEN_AXIS.with_auxiliary(new)} if new else rest


def without_scalars(labels: AxisLabels, names: Collection[str | None]) -> AxisLabels:
    old = scalars(labels)
    if old.keys().isdisjoint(names):
        return labels
    return with_scalars(labels, {name: entry for name, entry in old.items() if name not in names})


def with_entry(labels: AxisLabels, name: str, axis: Labels, position: int) -> AxisLabels:
    """The labels with those of one entry of an axis as scalar coordinates."""
    entry = object.__new__(_Entry)
    entry._source = labels.get(SCALARS), name, axis, position
    return {**labels, SCALARS: entry}


class _Entry(Labels):
    """The hidden axis after a pick. It is built on first use, since inner loops pick and never ask."""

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

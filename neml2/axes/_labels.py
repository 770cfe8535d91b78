"""The labels of an axis, and the check that the operands of an operation agree on them."""

from __future__ import annotations

import copy
import itertools
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._units import units_differ
from ._errors import AxisError

Attrs = dict[str, Any]

SCALARS = "<scalar coordinates>"  # the name of the hidden axis that holds them

# Keys of `Labels.origin`.
IS_UNION = "is a union"  # the labels join those of several curves, so a gap is not missing data
MESH = "neml2_mesh"  # a `MeshLink`, on the ids of elements or nodes; also a key of xarray's encoding

_serials = itertools.count()


class MeshLink:
    """The mesh that element or node ids belong to, or a function that reads it when it is first needed."""

    def __init__(self, source: Any) -> None:
        self.source = source

    def __deepcopy__(self, memo: object) -> MeshLink:
        return self

    @property
    def mesh(self) -> Any:
        """The mesh, or None if it cannot be read."""
        return self.source() if callable(self.source) else self.source


class Labels:
    """One axis's labels, as a private read-only copy, with its attrs and its auxiliary coordinates.

    Results share this object with their operands, so most comparisons are a test of identity. Labels that
    were given separately are compared in full once; the newer object then records the older one's serial
    number.

    Auxiliary coordinates are stored here so that they cannot go stale: selecting labels selects them too, and
    new labels have none. An axis with auxiliary coordinates but no labels has `blank` labels.
    """

    __slots__ = (
        "__weakref__",
        "_equals",
        "_serial",
        "attrs",
        "auxiliary",
        "cache",
        "is_blank",
        "origin",
        "ticket",
        "values",
    )

    # `ticket` is the object's id as a tensor. A compiled graph takes it as an input, and looks the labels up.
    as_tensor: ClassVar[Callable[[int], Any]]  # set by the core, since this package has no torch
    by_ticket: ClassVar[weakref.WeakValueDictionary[int, Labels]] = weakref.WeakValueDictionary()

    def __init__(self, values: ArrayLike, attrs: Mapping[str, Any] | None = None) -> None:
        array = np.array(values)
        if array.dtype.kind in "OT" and all(isinstance(label, str) for label in array.flat):
            array = np.array(array.tolist(), text_dtype(array.flat))
        self._hold(array, copy.deepcopy(dict(attrs)) if attrs else {}, {}, False)

    @classmethod
    def blank(cls, size: int) -> Labels:
        return cls.sharing(np.broadcast_to(np.nan, size), {}, is_blank=True)

    @classmethod
    def sharing(cls, array: NDArray[Any], attrs: Attrs, is_blank: bool = False) -> Labels:
        """Labels that use the array and the attrs of other labels, without copying them."""
        labels = object.__new__(cls)
        labels._hold(array, attrs, {}, is_blank)
        return labels

    def _hold(self, array: NDArray[Any], attrs: Attrs, auxiliary: AxisLabels, is_blank: bool) -> None:
        array.flags.writeable = False
        self.values: NDArray[Any] = array.view()  # a view of a read-only array cannot be made writeable again
        self.attrs, self.auxiliary, self.is_blank = attrs, auxiliary, is_blank
        self.origin: dict[str, Any] = {}  # where the labels came from; a selection keeps this
        self.cache: dict[str, Any] = {}  # lookup tables that `sel` and the like build from `values`
        self._serial = next(_serials)
        self._equals = {self._serial}
        self._issue_ticket()

    def _issue_ticket(self) -> None:
        if not self.is_blank:
            self.ticket, self.by_ticket[id(self)] = Labels.as_tensor(id(self)), self

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, key: slice | NDArray[Any]) -> Labels:
        auxiliary = self.auxiliary and {name: entries[key] for name, entries in self.auxiliary.items()}
        part = object.__new__(Labels)
        part._hold(self.values[key], self.attrs, auxiliary, self.is_blank)
        part.origin.update(self.origin)
        return part

    def state(self) -> tuple[Any, ...]:
        """The contents as plain data, so that a value's pickle does not depend on this class."""
        own = (None if self.is_blank else self.values), self.attrs
        auxiliary = {name: entries.state() for name, entries in self.auxiliary.items()}
        return (*own, auxiliary, self.mesh) if auxiliary or MESH in self.origin else own

    @staticmethod
    def from_state(
        values: Any, attrs: Attrs, auxiliary: Mapping[str, Any] | None = None, mesh: Any = None
    ) -> Labels:
        others = {name: Labels(*state[:2]) for name, state in (auxiliary or {}).items()}
        own = Labels.blank(len(next(iter(others.values())))) if values is None else Labels(values, attrs)
        return own.with_auxiliary(others).on_mesh(None if mesh is None else MeshLink(mesh))

    @property
    def mesh(self) -> Any:
        """The mesh whose elements or nodes these are, if that is known."""
        return self.origin[MESH].mesh if MESH in self.origin else None

    def on_mesh(self, link: MeshLink | None) -> Labels:
        twin = self.with_auxiliary(self.auxiliary)
        twin.origin = {key: known for key, known in self.origin.items() if key != MESH}
        twin.origin.update({MESH: link} if link else {})
        return twin

    def with_attrs(self, attrs: Attrs) -> Labels:
        twin = self.with_auxiliary(self.auxiliary)
        twin.attrs = attrs
        return twin

    def with_auxiliary(self, auxiliary: AxisLabels) -> Labels:
        twin = object.__new__(Labels)
        twin.values, twin.is_blank, twin.auxiliary = self.values, self.is_blank, auxiliary
        twin.attrs, twin.origin, twin.cache = self.attrs, self.origin, self.cache
        twin._serial, twin._equals = self._serial, self._equals
        twin._issue_ticket()
        return twin

    def equals(self, other: Labels) -> bool:
        """Whether the labels are equal, ignoring the attrs."""
        if self._serial in other._equals or other._serial in self._equals:
            return True
        if len(self) != len(other) or first_difference(self.values, other.values) is not None:
            return False
        older, younger = (self, other) if self._serial < other._serial else (other, self)
        younger._equals.add(older._serial)
        return True


# Shared between values, and so never changed in place.
AxisLabels = dict[str, Labels]


def text_dtype(texts: Iterable[str]) -> np.dtype[Any]:
    """A fixed-width string dtype, or `object` if a few long texts would waste much memory on padding."""
    lengths = Counter(map(len, texts))
    longest, total = max(lengths, default=0), sum([length * count for length, count in lengths.items()])
    is_wasteful = longest * lengths.total() > max(2**16, 1.25 * total + 4 * lengths.total())
    return np.dtype(object if is_wasteful else f"U{max(longest, 1)}")


def show_label(label: Any) -> str:
    """A label in full precision, without numpy's type wrapper."""
    if isinstance(label, np.datetime64 | np.timedelta64):
        return str(label)
    return repr(label.item() if isinstance(label, np.generic) else label)


def first_difference(a: NDArray[Any], b: NDArray[Any]) -> int | None:
    """The first position at which two arrays of one length differ, or None. NaN equals NaN."""
    kinds = {a.dtype.kind, b.dtype.kind}
    if len(kinds) > 1 and "O" not in kinds and not kinds <= set("biuf"):
        return 0 if len(a) else None
    differs = a != b
    if differs.any():
        differs &= (a == a) | (b == b)
    return int(differs.argmax()) if differs.any() else None


def merge_labels(label_sets: Sequence[AxisLabels]) -> AxisLabels:
    """The labels of a result, given those of each operand. Raises if they disagree on an axis."""
    merged = label_sets[0]
    with_auxiliary: tuple[str, ...] = ()
    for labels in label_sets:
        if not merged:
            merged = labels
        if labels is merged:
            continue
        for name, theirs in labels.items():
            ours = merged.get(name)
            if ours is None:
                merged = {**merged, name: theirs}
            elif ours is not theirs:
                both = theirs if ours.is_blank else ours
                if both is ours and not theirs.is_blank:
                    if not ours.equals(theirs) or (theirs.attrs and units_differ(ours.attrs, theirs.attrs)):
                        raise AxisError(label_clash(name, label_sets))
                    if theirs.attrs and not theirs.attrs.keys() <= ours.attrs.keys():
                        both = ours.with_attrs({**theirs.attrs, **ours.attrs})
                    if MESH in theirs.origin:
                        both = on_common_mesh(name, both, [ours, theirs])
                if (ours.auxiliary or theirs.auxiliary) and name not in with_auxiliary:
                    with_auxiliary += (name,)
                if both is not ours:
                    merged = {**merged, name: both}
    if SCALARS in merged and any([axis.auxiliary for name, axis in merged.items() if name != SCALARS]):
        with_auxiliary += (SCALARS,) * (SCALARS not in with_auxiliary)
    for name in with_auxiliary:
        agreed = _agreed_auxiliary([labels[name] for labels in label_sets if name in labels])
        if name == SCALARS:  # an auxiliary coordinate replaces a scalar coordinate of the same name
            along = {key for dim, axis in merged.items() if dim != SCALARS for key in axis.auxiliary}
            agreed = {key: entry for key, entry in agreed.items() if key not in along}
        if agreed != merged[name].auxiliary:
            merged = {**merged, name: merged[name].with_auxiliary(agreed)}
            if merged[name].is_blank and not agreed:
                del merged[name]
    return merged


def on_common_mesh(name: str, labels: Labels, sources: Sequence[Labels]) -> Labels:
    """Link `labels` to the mesh of the `sources` that they come from. Raises if their meshes differ."""
    links = [axis.origin[MESH] for axis in sources if MESH in axis.origin]
    for link in links[1:]:
        meshes = [] if link.source is links[0].source else [links[0].mesh, link.mesh]
        if meshes and all(meshes) and not meshes[0]._is_same_body(meshes[1]):
            raise AxisError(
                "the operands lie on different meshes, whose elements or nodes do not match. Evaluate one "
                "field at the other's points with mesh.probe. If the ids do match, use "
                f".assign_coords({name}=ids)."
            )
    return labels.on_mesh(links[0]) if links and MESH not in labels.origin else labels


def _agreed_auxiliary(axes: Sequence[Labels]) -> AxisLabels:
    """The auxiliary coordinates of all the axes, except those on which two axes disagree."""
    first: AxisLabels = {}
    disputed = set()
    for axis in axes:
        for name, theirs in axis.auxiliary.items():
            ours = first.setdefault(name, theirs)
            both = ours if ours is theirs or ours.equals(theirs) else _with_gaps_filled(ours, theirs)
            if both is None or units_differ(ours.attrs, theirs.attrs):
                disputed.add(name)
            else:
                first[name] = both
    return {name: entries for name, entries in first.items() if name not in disputed}


def _with_gaps_filled(a: Labels, b: Labels) -> Labels | None:
    """Fill the missing entries of `a` from `b`. Returns None if the two differ anywhere else."""
    in_a, in_b = a.values == a.values, b.values == b.values
    if len(a) != len(b) or first_difference(a.values[in_a & in_b], b.values[in_a & in_b]) is not None:
        return None
    if a.values.dtype.kind != b.values.dtype.kind and "O" not in (a.values.dtype.kind, b.values.dtype.kind):
        return a if in_a.all() else b if in_b.all() else None
    return Labels(np.where(in_a, a.values, b.values), a.attrs)


def label_clash(name: str, label_sets: Sequence[AxisLabels]) -> str | None:
    """The error message if the operands disagree on the labels of an axis, or else None."""
    axes = [(number, labels[name]) for number, labels in enumerate(label_sets, 1) if name in labels]
    axes = [(number, axis) for number, axis in axes if not axis.is_blank]
    for (first, ours), (second, theirs) in itertools.combinations(axes, 2):
        if len(ours) != len(theirs):
            return (
                f"axis {name!r} has {len(ours)} labels in operand {first} and {len(theirs)} in operand "
                f"{second}. Select the same entries in both, or rename one if they are different axes."
            )
        position = first_difference(ours.values, theirs.values)
        if position is not None:
            return (
                f"labels of axis {name!r} differ, first at position {position}: "
                f"{show_label(ours.values[position])} in operand {first} and "
                f"{show_label(theirs.values[position])} in operand {second}. Nothing is joined silently: "
                "use neml2.align(a, b, join=...), or assign_coords if they are meant to be the same."
            )
        if units_differ(ours.attrs, theirs.attrs):
            return (
                f"labels of axis {name!r} are in {ours.attrs['units']!r} in operand {first} and in "
                f"{theirs.attrs['units']!r} in operand {second}. Bring them to one unit with to_units."
            )
    return None

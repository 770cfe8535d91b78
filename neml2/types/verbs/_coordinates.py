"""Assigning, renaming and swapping coordinates."""

from collections.abc import Mapping

from ..._core import Core, CoreT, moved, relabelled
from ..._engines import renamed
from ...axes import AxisError, Labels, check_name, without_scalars
from ._arguments import axis_position


def without_new_scalars(result: CoreT, value: Core) -> CoreT:
    """Implement `drop=True`: remove the scalar coordinates that `result` has and `value` lacks.

    Names in angle brackets stay. They are internal, and record which state of a mesh was selected.
    """
    new = [name for name in result._scalars if name not in value._scalars and not name.startswith("<")]
    return relabelled(result, without_scalars(result._labels, new))


def with_renamed_auxiliary(value: CoreT, names: Mapping[str, str]) -> tuple[CoreT, Mapping[str, str]]:
    """Rename auxiliary and scalar coordinates. Also returns the rest of `names`, which is for axes."""
    if value._scalars:  # a scalar coordinate is dropped if something else takes its name
        value = relabelled(value, without_scalars(value._labels, set(names.values()) - names.keys()))
    auxiliary = [*value._auxiliary, *value._scalars]
    if not auxiliary:
        return value, names
    after = [names.get(name, name) for name in (*value.dims, *auxiliary) if name is not None]
    for old in auxiliary:
        new = names.get(old, old)
        check_name(new, "batch")
        if after.count(new) > 1:
            raise AxisError(
                f"the name {new!r} would be used twice. Choose another; to label an axis by one of its "
                "coordinates, use swap_dims."
            )
    labels = {
        dim: axis.with_auxiliary({names.get(old, old): x for old, x in axis.auxiliary.items()})
        for dim, axis in value._labels.items()
    }
    return relabelled(value, labels), {old: new for old, new in names.items() if old not in auxiliary}


def swapped(value: CoreT, old: str, new: str) -> CoreT:
    position = axis_position(value._layout, old)
    if new == old:
        return value
    found = value._auxiliary.get(new)
    if found is not None and found.axis != old:
        raise AxisError(
            f"coordinate {new!r} lies along {found.axis!r}, not along {old!r}. Swap it for that axis."
        )
    axis = value._labels.get(old, Labels.blank(value.shape[position]))
    others = {name: entries for name, entries in axis.auxiliary.items() if name != new}
    if not axis.is_blank:
        others[old] = axis.with_auxiliary({})
    dims = [new if name == old else name for name in value.dims]
    result = renamed(value, value._layout.renamed(dims).checked())
    if new not in axis.auxiliary and not others:
        return result
    labels = axis.auxiliary.get(new, Labels.blank(len(axis))).with_auxiliary(others)
    return moved(result, result._data, labels={**result._labels, new: labels})

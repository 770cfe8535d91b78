"""The labels of a result, from those of its operands."""

from collections.abc import Sequence

import numpy as np

from .._compat import is_compiling
from ..axes import (
    INPUT_SUFFIX,
    SCALARS,
    Attrs,
    AxisError,
    AxisLabels,
    Labels,
    Layout,
    base_axis,
    joined_auxiliary,
    merge_labels,
    on_common_mesh,
    without_coordinates,
)
from ._state import NO_LABELS, Core


def labels_on(value: Core, layout: Layout) -> AxisLabels:
    """The labels of those axes that `layout` still has, and the scalar coordinates."""
    labels, dims = value._labels, layout.dims
    return labels and {name: axis for name, axis in labels.items() if name in dims or name == SCALARS}


def labels_without(value: Core, names: Sequence[str | None]) -> AxisLabels:
    labels = NO_LABELS if is_compiling() else value._stored_labels
    for name in names:
        if name in labels:
            labels = labels.copy()
            del labels[name]
    return labels


def with_labels(labels: AxisLabels, name: str | None, axis: Labels | None) -> AxisLabels:
    """Set the labels of one axis, unless the axis has no name or there is nothing to set."""
    if name is None or axis is None or is_compiling() or (axis.is_blank and not axis.auxiliary):
        return labels
    return {**labels, name: axis}


def carried_labels(value: Core, before: Sequence[str | None], after: Sequence[str | None]) -> AxisLabels:
    """The labels of the axes named `before`, under the names `after`, and the scalar coordinates."""
    labels = value._labels
    carried = {SCALARS: labels[SCALARS]} if SCALARS in labels else {}
    for old, new in zip(before, after, strict=True):
        if old and new and old in labels and not base_axis(new):
            own = {new: labels[old]}
            # The auxiliary coordinates of a Jacobian block's `slip` would lie on `slip_in` too.
            is_twin = new == old + INPUT_SUFFIX
            carried.update(without_coordinates(own, labels[old].auxiliary) if is_twin else own)
    return carried


def joined_labels(name: str, axes: Sequence[Labels]) -> Labels:
    """Concatenate the labels of some axes."""
    if any([axis.is_blank for axis in axes]):
        own = Labels.blank(sum(map(len, axes)))
    else:
        attrs = axis_attrs(name, axes)
        own = Labels(np.concatenate([axis.values for axis in axes if len(axis)] or [axes[0].values]), attrs)
    return on_common_mesh(name, own, axes).with_auxiliary(joined_auxiliary(axes))


def axis_attrs(name: str, axes: Sequence[Labels]) -> Attrs:
    """The attrs of an axis that joins these. Raises unless their labels are of one kind and unit."""
    filled = [axis.values.dtype for axis in axes if len(axis)]
    for dtype in filled:
        kinds = {dtype.kind, filled[0].kind}
        if len(kinds) > 1 and "O" not in kinds and not kinds <= set("iuf"):
            raise AxisError(
                f"axis {name!r} has labels of dtype {filled[0]} and of dtype {dtype}. "
                "Make them one kind with assign_coords."
            )
    # Labels without entries are equal, which leaves the units to be checked and the attrs to be merged.
    return merge_labels([{name: Labels((), axis.attrs)} for axis in axes])[name].attrs

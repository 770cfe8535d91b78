"""Splitting an axis into groups by keys or by bins."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from ...axes._errors import AxisError
from ...axes._labels import Labels
from .._core import Core
from .._entry import entry_point
from .._inputs import axis_labels
from ._arguments import axis_position, by_name
from ._groups import GroupBy
from ._lookup import as_index
from ._select import along_one_axis

if TYPE_CHECKING:
    from .._scalar import Scalar


class Grouping(Core):
    __slots__ = ()

    @entry_point()
    def groupby(
        self, group: str | Scalar | Mapping[str, Any] | None = None, /, **named: Any
    ) -> GroupBy[Self]:
        """Split one axis into groups, to reduce each. The groups come sorted, and NaN is in none.

        Args:
            group: a `Scalar` on one axis, which gives an axis `group`; the name of an axis, to group by its
                labels; or one new name mapped to a `Scalar` or to a pair of an axis and one key per entry.
            named: that mapping as a keyword.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([1, 10, 3], dims="grain")
            >>> means = x.groupby(phase=("grain", ["fcc", "bcc", "fcc"])).mean()
            >>> means.coords["phase"].tolist(), means.data.tolist()
            (['bcc', 'fcc'], [10.0, 2.0])
        """
        name, dim, keys = _keys(self, group, named)
        codes, distinct = as_index(keys.values).factorize(sort=True)
        labels = np.asarray(distinct).astype(keys.values.dtype)
        return GroupBy(self, dim, name, codes, Labels(labels, keys.attrs))

    @entry_point()
    def groupby_bins(
        self,
        group: str | Scalar | Mapping[str, Any],
        bins: int | Sequence[float] | NDArray[Any],
        right: bool = True,
        labels: Sequence[Any] | None = None,
        precision: int = 3,
        include_lowest: bool = False,
    ) -> GroupBy[Self]:
        """Group by the interval that each key lies in, on an axis with the suffix `_bins`.

        Args:
            group: the keys, as for `groupby`. Those in no bin are left out.
            bins: the edges of the bins, or a number of equal bins over the keys' range.
            right: whether a bin includes its right edge, or else its left.
            labels: a label for each bin, in place of its `pandas.Interval`.
            precision: the decimals that those intervals show.
            include_lowest: whether the first bin includes its left edge too.

        Examples:
            >>> from neml2.types import Scalar
            >>> size = Scalar([1, 2, 8], dims="grain")
            >>> size.groupby_bins(size, [0, 5, 10], labels=["fine", "coarse"]).count().data.tolist()
            [2, 1]
        """
        import pandas as pd

        name, dim, keys = _keys(self, group, {})
        try:
            edges: Any = bins.tolist() if isinstance(bins, torch.Tensor) else np.asarray(bins).tolist()
            cut = pd.cut(keys.values, edges, right=right, precision=precision, include_lowest=include_lowest)
        except (TypeError, ValueError) as error:
            raise AxisError(
                f"the keys along {dim!r} cannot be binned ({error}). Give numeric keys and increasing edges."
            ) from None
        intervals = Labels(np.asarray(cut.categories), keys.attrs)
        chosen = intervals if labels is None else axis_labels(f"{name}_bins", labels)
        if len(chosen) != len(intervals):
            raise AxisError(
                f"there are {len(intervals)} bins but {len(chosen)} labels. Give one for each bin."
            )
        return GroupBy(self, dim, f"{name}_bins", cut.codes.astype(np.intp), chosen)


def _keys(value: Core, group: object, named: dict[str, Any]) -> tuple[str, str, Labels]:
    """The name of the groups' axis, the axis to split, and the key of each of its entries."""
    if group is None or isinstance(group, Mapping):
        groups = list(by_name(group, named).items())
    else:
        groups = [(group if isinstance(group, str) else "group", group), *named.items()]
    if len(groups) != 1:
        raise AxisError(f"there are {len(groups)} sets of keys. Group by one, such as phase=('grain', keys).")
    name, keys = groups[0]
    if not isinstance(keys, tuple):
        dim, entries = along_one_axis(value, keys, "a group")
        return name, dim, value._labels[dim] if isinstance(keys, str) else Labels(entries, keys._attrs)
    if len(keys) != 2:
        raise AxisError(f"a group is a pair of an axis and its keys, not {len(keys)} things. Give a pair.")
    dim, keys = keys
    size = value.shape[axis_position(value._layout, dim)]
    if isinstance(keys, Core) and keys.dims != (None,) and along_one_axis(value, keys, "a group")[0] != dim:
        raise AxisError(f"the keys do not lie along {dim!r}. Give the Scalar alone, or rename its axis.")
    labels = axis_labels(dim, keys)
    if len(labels) != size:
        raise AxisError(f"axis {dim!r} has size {size} but {len(labels)} keys. Give one key for each entry.")
    return name, dim, labels

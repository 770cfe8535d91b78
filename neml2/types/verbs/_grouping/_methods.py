"""The methods that gather entries into windows and groups."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import NDArray

from ...._compat import untraced
from ...._core import Core, entry_point
from .._arguments import by_name
from ._groupby import GroupBy
from ._keys import by_bins, by_keys
from ._rolling import Rolling

if TYPE_CHECKING:
    import xarray as xr

    from ... import Scalar

    Keys = str | Scalar | xr.DataArray | Mapping[str, Any]


class Grouping(Core):
    """Gathering entries into windows and groups, to reduce each."""

    __slots__ = ()

    @entry_point()
    def rolling(
        self,
        /,
        dim: Mapping[str, int] | None = None,
        min_periods: int | None = None,
        center: bool | Mapping[str, bool] = False,
        **windows: int,
    ) -> Rolling[Self]:
        """A moving window along some axes, to reduce. It ends at each entry, or with `center` lies around it.

        Args:
            dim: the same as `windows`, for names that are not identifiers.
            min_periods: the fewest numbers that give a result. By default a whole window.
            center: whether windows are centred, for all axes or for each.
            windows: for each axis, the number of entries in a window.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([1, 2, 6], dims="time")
            >>> x.rolling(time=3, center=True, min_periods=1).mean().data.tolist()
            [1.5, 3.0, 4.0]
        """
        return Rolling(self, by_name(dim, windows), min_periods, center)

    @entry_point()
    @untraced
    def groupby(self, /, group: Keys | Sequence[Keys] | None = None, **named: Any) -> GroupBy[Self]:
        """Split the entries into groups, to reduce each. The groups come sorted, and NaN is in none.

        Args:
            group: the name of a coordinate; a `Scalar` on one axis or several, which gives an axis `group`,
                or a `DataArray`, which gives one of its own name; or new names mapped to such keys or to
                pairs of an axis and one key per entry. A list of keys gives an axis for each. Codes with
                the attrs `flag_values` and `flag_meanings` label their groups by those meanings.
            named: that mapping as keywords.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([1, 10, 3], dims="grain")
            >>> means = x.groupby(phase=("grain", ["fcc", "bcc", "fcc"])).mean()
            >>> means.coords["phase"].tolist(), means.data.tolist()
            (['bcc', 'fcc'], [10.0, 2.0])
        """
        return by_keys(self, group, named)

    @entry_point()
    @untraced
    def groupby_bins(
        self,
        group: Keys,
        bins: int | Sequence[float] | NDArray[Any],
        right: bool = True,
        labels: Sequence[Any] | None = None,
        *,
        include_lowest: bool = False,
    ) -> GroupBy[Self]:
        """Group by the interval that each key lies in, on an axis with the suffix `_bins`.

        Args:
            group: the keys, as for `groupby`. Those in no bin are left out.
            bins: the edges of the bins, or a number of equal bins over the keys' range.
            right: whether a bin includes its right edge, or else its left.
            labels: a label for each bin. By default its midpoint, which can be saved and plotted.
            include_lowest: whether the first bin includes its left edge too.

        Examples:
            >>> from neml2.types import Scalar
            >>> size = Scalar([1, 2, 8], dims="grain")
            >>> counts = size.groupby_bins({"size": size}, [0, 5, 10]).count()
            >>> counts.coords["size_bins"].tolist(), counts.data.tolist()
            ([2.5, 7.5], [2, 1])
        """
        return by_bins(self, group, bins, right, labels, include_lowest)

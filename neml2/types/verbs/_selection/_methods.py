"""The methods that select and reorder entries."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ...._compat import untraced
from ...._core import Core, entry_point
from ....axes import AxisError, LabelError
from .._arguments import (
    along_one_axis,
    any_coordinate,
    as_tuple,
    by_name,
    labels_as_scalar,
    one_of,
    required_labels,
)
from .._coordinates import without_new_scalars
from .._lookup import METHODS, index_of
from .._positions import at_positions
from ._by_label import at_labels, without_labels
from ._components import component_of

if TYPE_CHECKING:
    from ... import Scalar


class Selection(Core):
    """Selecting entries by position and by label."""

    __slots__ = ()

    @entry_point()
    def isel(self, /, indexers: Mapping[str, Any] | None = None, *, drop: bool = False, **keys: Any) -> Self:
        """Select by position.

        Args:
            indexers: the same as `keys`, for names that are not identifiers.
            drop: whether to forget the label of a single entry, which otherwise stays as a scalar coordinate.
            keys: for each axis an integer, which removes it; a slice, list or mask; or an integer
                `Scalar`, which picks pointwise and whose axes take the place of the indexed one.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([[1, 9], [5, 2]], dims=("time", "grain"))
            >>> x.isel(time=-1).data.tolist()
            [5.0, 2.0]
            >>> x.isel(time=x.argmax("time")).data.tolist()
            [5.0, 9.0]
        """
        result = at_positions(self, keys if indexers is None else by_name(indexers, keys))
        return without_new_scalars(result, self) if drop else result

    @entry_point()
    @untraced
    def sel(
        self,
        /,
        indexers: Mapping[str, Any] | None = None,
        *,
        method: Literal["nearest", "pad", "ffill", "backfill", "bfill"] | None = None,
        tolerance: Any = None,
        drop: bool = False,
        **keys: Any,
    ) -> Self:
        """Select by label.

        Args:
            indexers: the same as `keys`, for names that are not identifiers.
            method: how to match a label that is not there. By default that is an error.
            tolerance: the furthest that `method` may look.
            drop: whether to forget the label of a single entry, which otherwise stays as a scalar coordinate.
            keys: for each axis a label, a list of labels, a mask, a slice that includes both its ends,
                or a `Scalar` of labels, which picks pointwise. Floats match if they differ by rounding.
                An auxiliary coordinate selects along its axis. If its entries repeat, as phases do, it
                keeps all those that match, in their order.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([10, 20, 30], dims="time", coords={"time": [0.0, 0.5, 1.0]})
            >>> x.sel(time=0.4, method="nearest").item()
            20.0
            >>> x.sel(time=slice(0.5, 1.0)).data.tolist()
            [20.0, 30.0]
        """
        one_of(method, "method", METHODS)
        if tolerance is not None and method is None:
            raise ValueError("tolerance needs a method. Add method='nearest'.")
        result = at_labels(self, by_name(indexers, keys), method, tolerance)
        return without_new_scalars(result, self) if drop else result

    @entry_point()
    @untraced
    def drop_sel(
        self,
        /,
        labels: Mapping[str, Any] | None = None,
        *,
        errors: Literal["raise", "ignore"] = "raise",
        **keys: Any,
    ) -> Self:
        """Leave out the entries with these labels. With `errors="ignore"`, absent labels are passed over.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([1, 2, 3], dims="grain", coords={"grain": ["a", "b", "c"]})
            >>> x.drop_sel(grain=["a", "c"]).data.tolist()
            [2.0]
        """
        one_of(errors, "errors", ("raise", "ignore"))
        return without_labels(self, by_name(labels, keys), must_exist=errors == "raise")

    @entry_point()
    @untraced
    def drop_duplicates(
        self, dim: str | Iterable[str] | EllipsisType, *, keep: Literal["first", "last", False] = "first"
    ) -> Self:
        """Of the entries with one label, keep the first, the last or (with False) none.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([5, 6, 7], dims="time", coords={"time": [0, 0, 1]})
            >>> x.drop_duplicates("time", keep="last").data.tolist()
            [6.0, 7.0]
        """
        one_of(keep, "keep", ("first", "last", False))
        names = (
            [name for name in self._labelled if name in self._layout.lead] if dim is ... else as_tuple(dim)
        )
        repeats = {name: index_of(required_labels(self, name)).duplicated(keep) for name in names}
        return at_positions(self, {name: ~mask for name, mask in repeats.items()})

    @entry_point()
    @untraced
    def sortby(self, variables: str | Scalar | Sequence[str | Scalar], ascending: bool = True) -> Self:
        """Sort by a coordinate, or by a `Scalar` or `DataArray` on one axis. The first key counts most.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([5, 9, 7], dims="grain", coords={"grain": ["a", "b", "c"]})
            >>> x.sortby(x, ascending=False).coords["grain"].tolist()
            ['b', 'c', 'a']
        """
        ranks: dict[str, list[NDArray[Any]]] = {}
        for variable in variables if isinstance(variables, list | tuple) else [variables]:
            name, entries = along_one_axis(self, variable, "a sort key")
            codes, distinct = index_of(entries).factorize(sort=True)
            ranks.setdefault(name, []).insert(0, np.where(codes < 0, len(distinct), codes))  # NaN goes last
        return at_positions(
            self, {name: np.lexsort(keys)[:: 1 if ascending else -1] for name, keys in ranks.items()}
        )

    @entry_point()
    def component(self, *labels: str | int) -> Scalar:
        """One physical component as a `Scalar`, free of Mandel weights.

        Args:
            labels: a label or position for each base axis. Labels may be run together, so that
                `"xy"` is `"x", "y"` on an `R2` and `"xxyy"` is `"xx", "yy"` on an `SSR4`.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.fill(1, 2, 3, 4, 5, 6).component("xy").item()
            6.0
        """
        return component_of(self, labels)

    @entry_point("[]")
    def __getitem__(self, name: str) -> Scalar:
        """An axis's numeric labels as a `Scalar` on that axis, with the axis's attrs.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([10, 20], dims="time", coords={"time": [0.5, 2.0]})
            >>> (x * x["time"]).data.tolist()
            [5.0, 40.0]
        """
        if not isinstance(name, str):
            raise TypeError(
                f"[] takes the name of an axis and gives its labels; it does not take {type(name).__name__}. "
                "Select with .isel(...), .sel(...) or .component(...), or by position with .batch[...]."
            )
        try:
            any_coordinate(self, name)
        except AxisError as error:
            raise LabelError(str(error)) from None
        return labels_as_scalar(self, name, f"Read them from .coords[{name!r}], or use groupby({name!r}).")

    def _ipython_key_completions_(self) -> list[str]:
        return [name for name in self.coords if name not in self._layout.base]

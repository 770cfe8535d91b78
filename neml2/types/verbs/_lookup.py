"""Finding the positions of labels. pandas does the searching, as in xarray, and is imported on first use."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...axes import AxisError, LabelError, Labels, Rounding, did_you_mean, show_label

METHODS = (None, "nearest", "pad", "ffill", "backfill", "bfill")
_MOST_COMPARED = 2000

T = TypeVar("T")


def as_index(labels: NDArray[Any]) -> Any:
    import pandas as pd

    # pandas has no index of half precision or of the other byte order, and its distances wrap round in
    # short and unsigned integers.
    dtype = np.dtype(np.float32) if labels.dtype == np.float16 else labels.dtype.newbyteorder("=")
    if dtype.kind in "iu":
        dtype = np.dtype(np.int64 if dtype != np.uint64 or labels.max(initial=0) < 2**63 else object)
    return pd.Index(labels.astype(dtype, copy=False), copy=False)


def index_of(labels: Labels) -> Any:
    """The pandas index of the labels. It is cached, so that its hash table is built only once."""
    return _cached(labels, "index", as_index)


def _snapped(key: Any, labels: Labels) -> NDArray[Any]:
    return _cached(labels, "rounding", Rounding).snapped(key)


def _cached(labels: Labels, name: str, build: Callable[[NDArray[Any]], T]) -> T:
    if name not in labels.cache:
        labels.cache[name] = build(labels.values)
    return labels.cache[name]


def positions_of(name: str, labels: Labels, key: Any, method: str | None, tolerance: Any) -> Any:
    """Translate a label, an array of labels, a mask or an inclusive slice to a key for `isel`."""
    if isinstance(key, slice):
        if method is not None:
            raise AxisError(f"method={method!r} does not apply to a slice of {name!r}. Leave it out.")
        return _locate_slice(name, labels, key)
    wanted = np.asarray(key)
    if wanted.dtype.kind == "b" and wanted.ndim == 1 and labels.values.dtype.kind != "b":
        return wanted
    if wanted.ndim == 0 and method is None:
        return _locate(name, labels, wanted)
    wanted = _snapped(wanted, labels)
    positions = find_labels(name, labels, wanted.ravel(), method, tolerance)
    if (positions < 0).any():
        raise missing_label(name, labels.values, wanted.ravel()[positions.argmin()], method, tolerance)
    return positions.reshape(wanted.shape)


def _locate(name: str, labels: Labels, label: NDArray[Any]) -> Any:
    """The position of a label. A repeated label, or a date such as "2024-01", gives a slice or a mask."""
    with contextlib.suppress(KeyError, TypeError):
        return index_of(labels).get_loc(label.item() if label.dtype.kind == "U" else label[()])
    with contextlib.suppress(KeyError, TypeError):
        return index_of(labels).get_loc(_snapped(label, labels)[()])
    raise missing_label(name, labels.values, label[()])


def find_labels(
    name: str, labels: Labels, wanted: NDArray[Any], method: str | None = None, tolerance: Any = None
) -> NDArray[np.intp]:
    """The position of each wanted label, or -1."""
    index = index_of(labels)
    if not index.is_unique:
        raise AxisError(
            f"axis {name!r} has the label {show_label(labels.values[index.duplicated().argmax()])} more "
            "than once, so a label does not identify one entry. Use isel, drop_duplicates or groupby."
        )
    if method is not None and not (index.is_monotonic_increasing or index.is_monotonic_decreasing):
        raise AxisError(
            f"method={method!r} needs sorted labels on axis {name!r}. Use .sortby({name!r}) first."
        )
    targets = as_index(wanted)
    try:
        positions: NDArray[np.intp] = index.get_indexer(targets, method=method, tolerance=tolerance)
    except (TypeError, ValueError) as error:
        raise AxisError(
            f"the {labels.values.dtype} labels of axis {name!r} cannot be searched for {wanted.dtype} labels "
            f"with method={method!r} and tolerance={tolerance!r} ({error}). Ask for exact labels instead."
        ) from None
    return positions if method is None else np.where(targets.isna(), -1, positions)  # nothing is near NaN


def label_mask(
    name: str, labels: Labels, key: Any, must_exist: bool, by_value: bool = False
) -> NDArray[np.bool_]:
    """A mask of the entries whose label is in `key`, or lies within it if `key` is a slice.

    With `by_value`, a slice runs from its low to its high bound even if the labels happen to descend.
    """
    if isinstance(key, slice):
        mask = np.zeros(len(labels), dtype=bool)
        mask[_locate_slice(name, labels, key, by_value)] = True
        return mask
    wanted = _snapped(as_dates_if_needed(labels.values, key), labels).ravel()
    index, targets = index_of(labels), as_index(wanted)
    mask = np.asarray(index.isin(targets))
    absent = ~targets.isin(index[mask])
    if must_exist and absent.any():
        raise missing_label(name, labels.values, wanted[absent.argmax()])
    return mask


def as_dates_if_needed(labels: NDArray[Any], key: Any) -> NDArray[Any]:
    """The key as an array. If the labels are dates or durations, text is parsed as such."""
    wanted = np.asarray(key)
    if labels.dtype.kind in "mM" and wanted.dtype.kind in "UO":
        with contextlib.suppress(ValueError):
            return wanted.astype(labels.dtype.kind + "8")
    return wanted


def _locate_slice(name: str, labels: Labels, key: slice, by_value: bool = False) -> Any:
    if not isinstance(key.step, int | np.integer | None):
        raise AxisError(
            f"the step of a slice counts entries of {name!r}, so it cannot be {key.step!r}. "
            "For evenly spaced points, give a list of them to sel or interp."
        )
    bounds = [None if bound is None else _snapped(bound, labels)[()] for bound in (key.start, key.stop)]
    bounds = [str(bound) if isinstance(bound, str) else bound for bound in bounds]
    index, values = index_of(labels), labels.values
    if values.dtype.kind not in "iufmM" or index.is_monotonic_increasing:
        return _sorted_slice(name, labels, bounds, key.step)
    descends = not by_value and index.is_monotonic_decreasing
    if descends:
        found = _descending_slice(name, labels, bounds, key.step)
        if len(values[found]) or any([bound is None for bound in bounds]):
            return found
    # Select the labels between the bounds, and keep them in the order of the axis.
    low, high = bounds[::-1] if (key.step or 1) < 0 else bounds
    order, ascending = _cached(labels, "sorted", _in_ascending_order)
    chosen = order[_sorted_slice(name, ascending, [low, high], None)]
    is_reversed = (
        low is not None
        and high is not None
        and as_dates_if_needed(values, low) > as_dates_if_needed(values, high)
    )
    if is_reversed and not len(chosen) and not descends:
        raise LabelError(
            f"the labels of axis {name!r} are not sorted, so a slice selects those between its bounds, and "
            f"{show_label(low)} is above {show_label(high)}. Give the lower bound first."
        )
    return np.sort(chosen)[:: key.step]


def _in_ascending_order(values: NDArray[Any]) -> tuple[NDArray[np.intp], Labels]:
    order = np.argsort(values, kind="stable")[: (values == values).sum()]  # NaN comes last
    return order, Labels(values[order])


def _descending_slice(name: str, labels: Labels, bounds: list[Any], step: Any) -> Any:
    if labels.values.dtype.kind != "M" or (step or 1) < 0:
        return _sorted_slice(name, labels, bounds, step)
    # pandas accepts text as a date bound only if the dates ascend, so search them in reverse.
    return np.arange(len(labels))[::-1][_sorted_slice(name, labels[::-1], bounds[::-1], None)][::-1][::step]


def _sorted_slice(name: str, labels: Labels, bounds: list[Any], step: Any) -> slice:
    try:
        found = index_of(labels).slice_indexer(*bounds, step)
    except (KeyError, TypeError, ValueError):
        found = None
    # pandas would compare numbers with text as text.
    if not isinstance(found, slice) or (labels.values.dtype.kind in "iuf" and str in map(type, bounds)):
        raise LabelError(
            f"axis {name!r} cannot be sliced from {show_label(bounds[0])} to {show_label(bounds[1])}. "
            f"{_listing(labels.values)} "
            "Give bounds of the same type as the labels. If a bound is absent or repeated, call "
            f".sortby({name!r}) first."
        )
    return found


def missing_label(
    name: str, labels: NDArray[Any], label: Any, method: str | None = None, tolerance: Any = None
) -> LabelError:
    how = "" if method is None else f" for method={method!r}"
    how += "" if tolerance is None else f" within {tolerance}"
    labels = np.asarray(as_index(labels).unique(), labels.dtype)
    hint = _closest(labels, label, suggest_nearest=method is None)
    return LabelError(f"axis {name!r} has no label {show_label(label)}{how}. {_listing(labels)}{hint}")


def _listing(labels: NDArray[Any]) -> str:
    if len(labels) == 0:
        return "It is empty."
    if len(labels) <= 12:
        return f"Its labels are {', '.join(map(show_label, labels))}."
    shown = [*map(show_label, labels[:5]), "...", *map(show_label, labels[-3:])]
    return f"Its {len(labels)} labels are {', '.join(shown)}."


def _shortlist(labels: NDArray[Any], wanted: str) -> list[str]:
    """The labels that share the most letter pairs with `wanted`. difflib is too slow to rank them all."""
    if len(labels) <= _MOST_COMPARED:
        return list(map(str, labels))
    text = labels if labels.dtype.kind == "U" else np.array(list(map(str, labels)))
    lower, wanted = np.strings.lower(text), wanted.lower()[:40]
    pairs = {wanted[at : at + 2] for at in range(len(wanted))}
    shared = sum([np.strings.find(lower, pair) >= 0 for pair in pairs])
    likeness = shared / (np.strings.str_len(lower) + len(wanted) + 1)
    return text[np.argsort(-likeness, kind="stable")[:_MOST_COMPARED]].tolist()


def _closest(labels: NDArray[Any], label: Any, suggest_nearest: bool) -> str:
    if labels.dtype.kind not in "iufmM":
        return did_you_mean(str(label), _shortlist(labels, str(label)))
    known = labels[labels == labels]
    try:
        target = np.datetime64(label) if labels.dtype.kind == "M" else label
        distances = np.abs((known if labels.dtype.kind in "mM" else known.astype(float)) - target)
        closest = known[distances.argmin()]
    except (TypeError, ValueError):  # a label of another kind, or no labels at all
        return ""
    if target != target:
        return ""
    remedy = "; sel takes it with method='nearest'" if suggest_nearest else ""
    return f" The closest is {show_label(closest)}{remedy}."

"""`Fields.describe`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._engines import is_rotation
from ..._fields import components
from ..._report import describe_entry, require_readable
from ...types import Value
from ...types.verbs import as_weights, needed_weights

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ["units", "min", "min_at", "max", "max_at", "mean", "mean_by_volume", "nan"]


def statistics_table(fields: Mapping[str, Value]) -> pd.DataFrame:
    import pandas as pd

    names, rows = [], []
    for name, value in fields.items():
        require_readable("describe", value)
        turns = is_rotation(value)
        needed = set(needed_weights(value).values())
        mean = "mean_by_volume" if needed else "mean"
        means = components(name, _mean(fields, value.detach(), needed)) if turns or needed else {}
        for column, part in components(name, value.detach()).items():
            numbers = part.to_numpy()
            missing = np.isnan(numbers)
            row = {"units": str(value._attrs.get("units", "")), "nan": int(missing.sum())}
            row |= {"min": math.nan, "min_at": "", "max": math.nan, "max_at": "", "mean": math.nan}
            if not (turns or missing.all()):
                row |= _extremes(part, numbers) if numbers.dtype.kind != "c" else {}
            if means:
                row[mean] = means[column].item()
            elif not missing.all():
                row[mean] = np.nanmean(numbers, dtype=np.result_type(numbers, np.float64))
            names.append(column)
            rows.append(row)
    return pd.DataFrame(
        rows, names, [key for key in COLUMNS if key != "mean_by_volume" or any([key in row for row in rows])]
    )


def _mean(fields: Any, value: Any, needed: set[str]) -> Any:
    """The mean with the weights that it needs; NaN for elements of several dimensions, or for crystals."""
    try:
        if needed == {"volume"}:  # elements of another kind, which lack the field
            value = value.dropna("element", how="all")
        weights: list[Any] = [
            as_weights(value, "volume") if name == "volume" else fields[name] for name in needed
        ]
        factor = math.prod(weights, start=1)
        return value.retag(dict.fromkeys(value._layout.k, "batch")).mean(weights=factor, skipna=True)
    except ValueError:
        return (
            type(value).full(fill_value=math.nan)
            if hasattr(value, "BASE_DIMS")
            else value.dequantify().max() * math.nan
        )


def _extremes(part: Value, numbers: Any) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for column, extreme in (("min", np.nanmin(numbers)), ("max", np.nanmax(numbers))):
        index = np.unravel_index((numbers == extreme).argmax(), numbers.shape)
        row |= {
            column: float(extreme),
            f"{column}_at": describe_entry(part, list(map(int, index))) if index else "",
        }
    return row

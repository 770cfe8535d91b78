"""`Fields.describe`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._engines import holds_codes, is_rotation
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
        require_readable("describe", value := value.detach())
        needed = set(needed_weights(value).values())
        mean = "mean_by_volume" if needed else "mean"
        means = components(name, _mean(fields, value, needed)) if is_rotation(value) or needed else {}
        for column, part in components(name, value).items():
            missing = np.isnan(numbers := part.to_numpy())
            row = {"units": str(value._attrs.get("units", "")), "nan": int(missing.sum())}
            row |= {"min": math.nan, "min_at": "", "max": math.nan, "max_at": "", "mean": math.nan}
            if not (is_rotation(value) or value.dtype.is_complex or missing.all()):
                for key, extreme in (("min", np.nanmin(numbers)), ("max", np.nanmax(numbers))):
                    index = list(map(int, np.unravel_index((numbers == extreme).argmax(), numbers.shape)))
                    row |= {key: float(extreme), f"{key}_at": describe_entry(part, index) if index else ""}
            if means:
                row[mean] = means[column].item()
            elif not (missing.all() or holds_codes(value)):
                row[mean] = np.nanmean(numbers, dtype=np.result_type(numbers, np.float64))
            names.append(column)
            rows.append(row)
    has_weights = any(["mean_by_volume" in row for row in rows])
    return pd.DataFrame(rows, names, [key for key in COLUMNS if key != "mean_by_volume" or has_weights])


def _mean(fields: Any, value: Any, needed: set[str]) -> Any:
    """The weighted mean. It is NaN if undefined: for elements of mixed dimension, or crystal orientations."""
    try:
        if needed == {"volume"}:  # leave out elements of another kind, on which the field is all NaN
            value = value.dropna("element", how="all")
        weights: Any = [as_weights(value, "volume") if x == "volume" else fields[x] for x in needed]
        factor = math.prod(weights, start=1)
        return value.retag(dict.fromkeys(value._layout.k, "batch")).mean(weights=factor, skipna=True)
    except ValueError:
        if hasattr(value, "BASE_DIMS"):
            return type(value).full(fill_value=math.nan)
        return value.dequantify().max() * math.nan

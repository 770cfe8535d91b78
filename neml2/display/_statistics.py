"""`Fields.describe`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._engines import is_rotation
from .._fields import components
from .._report import locate, readable
from ..types import Value

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ["units", "min", "min_at", "max", "max_at", "mean", "nan"]


def statistics_table(fields: Mapping[str, Value]) -> pd.DataFrame:
    import pandas as pd

    names, rows = [], []
    for name, value in fields.items():
        readable("describe", value)
        turns = is_rotation(value)
        means = components(name, value.detach().mean(skipna=True)) if turns else {}
        for column, part in components(name, value.detach()).items():
            numbers = part.to_numpy()
            missing = np.isnan(numbers)
            row = {"units": str(value._attrs.get("units", "")), "nan": int(missing.sum())}
            row |= {"min": math.nan, "min_at": "", "max": math.nan, "max_at": "", "mean": math.nan}
            if turns:
                row["mean"] = means[column].item()
            elif not missing.all():
                row |= _extremes(part, numbers) if numbers.dtype.kind != "c" else {}
                row["mean"] = np.nanmean(numbers, dtype=np.result_type(numbers, np.float64))
            names.append(column)
            rows.append(row)
    return pd.DataFrame(rows, names, COLUMNS)


def _extremes(part: Value, numbers: Any) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for column, extreme in (("min", np.nanmin(numbers)), ("max", np.nanmax(numbers))):
        index = np.unravel_index((numbers == extreme).argmax(), numbers.shape)
        row |= {column: float(extreme), f"{column}_at": locate(part, list(map(int, index))) if index else ""}
    return row

"""The option `shear=`, which says how the shears in a file are scaled."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._fields import SHEAR_FACTORS, is_stress
from ..._xarray import Key, lazy_like, pick
from ...axes import did_you_mean, warn

WITH_SHEARS = ("sr2", "ssr4")


class Shears:
    """Applies the option `shear=` to the tensors of one file, and remembers which tensors it has met."""

    def __init__(self, given: object) -> None:
        self._by_name = dict(given) if isinstance(given, Mapping) else {}
        self._for_all: Any = None if isinstance(given, Mapping) else given
        stated = {f" for {name!r}": scaling for name, scaling in self._by_name.items()}
        for owner, scaling in (stated if self._for_all is None else {"": given}).items():
            if scaling not in list(SHEAR_FACTORS):
                raise ValueError(f"shear= takes 'tensor', 'mandel' or 'engineering', not {scaling!r}{owner}.")
        self._meant = {key: set[str]() for key in self._by_name}  # the tensors that each key matches
        self._tensors: dict[str, str | None] = {}  # the scaling of each tensor found, or None if unknown

    def factors(self, defaults: Mapping[str, str | None]) -> dict[str, float]:
        """The divisor of each tensor's shears, from `shear=` or `defaults`. Unknown ones are left out."""
        stated: dict[str, str] = {}
        for key, scaling in self._by_name.items():
            meant = [key] if key in defaults else [x for x in defaults if x.lower() == str(key).lower()]
            stated |= {name: scaling for name in meant if name == key or name not in self._by_name}
            self._meant[key] |= set(meant)
        scalings = {name: stated.get(name, self._for_all or default) for name, default in defaults.items()}
        self._tensors |= {name: self._tensors.get(name) or scalings[name] for name in scalings}
        return {name: SHEAR_FACTORS[scaling] for name, scaling in scalings.items() if scaling}

    def refuse_incomplete(self, path: Path, shears: Sequence[str]) -> None:
        """Raise if `shear="mandel"` would leave the shears of an incomplete tensor unscaled."""
        if self._for_all == "mandel" and shears:
            raise ValueError(
                f"shear='mandel' cannot be applied to {shears[0]!r}, since {path} lacks some of that "
                "tensor's six columns. Add them, or name only whole tensors in shear= and divide this one by "
                "√2 yourself."
            )

    def finish(self, path: Path) -> None:
        """Raise for names in `shear=` that match no tensor, and warn of tensors whose scaling is unknown."""
        names = list(self._tensors)
        may_be_strain = len(names) == 1 and not is_stress(names[0])
        if self._for_all == "engineering" and not may_be_strain:
            raise ValueError(
                "only strains have engineering shears, so say which fields do: "
                "shear={'strain': 'engineering', 'stress': 'tensor'}."
            )
        for key, meant in self._meant.items():
            if len(matches := sorted(meant - (self._by_name.keys() - {key}))) > 1:
                raise ValueError(f"shear= names {key!r}, which may be {' or '.join(matches)}. Name both.")
            if not matches:
                raise ValueError(
                    f"shear= names {key!r}, but the fields of {path} that come as six components are: "
                    f"{', '.join(map(repr, names)) or 'none'}.{did_you_mean(str(key), names)}"
                )
        if self._for_all == "mandel" and not names:
            warn(f"{path}: shear='mandel' has no effect, since no six names end in xx yy zz yz xz xy.")
        if unstated := [name for name, scaling in self._tensors.items() if not scaling]:
            warn(
                f"{path}: the six components of {', '.join(map(repr, unstated))} stay Scalars, since names "
                "do not say how shears are scaled. To get an SR2, give shear='tensor' (plain "
                f"components), shear='mandel' (times √2), or one for each field, as in "
                f"shear={{{unstated[0]!r}: 'tensor'}}, which also takes 'engineering' (times 2)."
            )


def with_plain_shears(variable: xr.Variable, kind: str, factor: float) -> xr.Variable:
    """Lazily divide the shears of an `SR2` or `SSR4` by `factor`. Its component axes must come last."""
    if factor == 1:
        return variable
    dtype = np.result_type(variable.dtype, 1.0)
    by = np.array([1, 1, 1, factor, factor, factor])
    by = np.outer(by, by) if kind == "ssr4" else by
    return lazy_like(variable, partial(_read_divided, variable, by.astype(dtype)), dtype)


def _read_divided(variable: xr.Variable, by: NDArray[Any], key: Key) -> Any:
    return variable[key].values.astype(by.dtype, copy=False) / pick(by, key[-by.ndim :])

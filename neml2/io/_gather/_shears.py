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
    """How the user says that shears are scaled, and what has come of it."""

    def __init__(self, given: object) -> None:
        if isinstance(given, Mapping):
            for name, scaling in given.items():
                if scaling not in list(SHEAR_FACTORS):
                    raise ValueError(
                        f"shear= gives {scaling!r} for {name!r}, but takes 'tensor', 'mandel' or "
                        "'engineering'."
                    )
        elif given not in (None, *SHEAR_FACTORS):
            raise ValueError(
                "shear= takes 'tensor', 'mandel', 'engineering' or a mapping from fields to these, "
                f"not {given!r}."
            )
        self.for_all = given if isinstance(given, str) else None
        self._by_name = dict(given) if isinstance(given, Mapping) else {}
        self._meant = {key: set[str]() for key in self._by_name}
        self._tensors: dict[str, str | None] = {}  # the scaling of each that was met, if it is known

    def factors(self, defaults: Mapping[str, str | None]) -> dict[str, float]:
        """What the shears of these tensors are to be divided by. Those for which nobody says are left out."""
        stated: dict[str, str] = {}
        for key, scaling in self._by_name.items():
            meant = [key] if key in defaults else [x for x in defaults if x.lower() == str(key).lower()]
            stated |= {name: scaling for name in meant if name == key or name not in self._by_name}
            self._meant[key] |= set(meant)
        scalings = {name: stated.get(name, self.for_all or default) for name, default in defaults.items()}
        self._tensors |= {name: self._tensors.get(name) or scalings[name] for name in scalings}
        return {name: SHEAR_FACTORS[scaling] for name, scaling in scalings.items() if scaling}

    def refuse_loose(self, path: Path, shears: Sequence[str]) -> None:
        if self.for_all == "mandel" and shears:
            raise ValueError(
                f"shear='mandel' cannot be applied to {shears[0]!r}, since {path} lacks some of that "
                "tensor's six columns. Add them, or name only whole tensors in shear= and divide this one by "
                "√2 yourself."
            )

    def finish(self, path: Path) -> None:
        """Report the names that met no tensor, and the tensors that got no scaling."""
        names = list(self._tensors)
        may_be_strain = len(names) == 1 and not is_stress(names[0])
        if self.for_all == "engineering" and not may_be_strain:
            raise ValueError(
                "only strains have engineering shears, so say which fields do: "
                "shear={'strain': 'engineering', 'stress': 'tensor'}."
            )
        for key, meant in self._meant.items():
            if len(meant := meant - (self._by_name.keys() - {key})) > 1:
                raise ValueError(
                    f"shear= names {key!r}, which may be {' or '.join(sorted(meant))}. Name both."
                )
            if not meant:
                raise ValueError(
                    f"shear= names {key!r}, but the fields of {path} that come as six components are: "
                    f"{', '.join(map(repr, names)) or 'none'}.{did_you_mean(str(key), names)}"
                )
        if self.for_all == "mandel" and not names:
            warn(f"{path}: shear='mandel' has no effect, since no six names end in xx yy zz yz xz xy.")
        if unstated := [name for name, scaling in self._tensors.items() if not scaling]:
            warn(
                f"{path}: the six components of {', '.join(map(repr, unstated))} stay Scalars, since names "
                "do not say how shears are scaled. To get an SR2, give shear='tensor' (plain "
                f"components), shear='mandel' (times √2), or one for each field, as in "
                f"shear={{{unstated[0]!r}: 'tensor'}}, which also takes 'engineering' (times 2)."
            )


def with_plain_shears(variable: xr.Variable, kind: str, factor: float) -> xr.Variable:
    """A variable of a type, with its components last, whose shears were `factor` times the tensor's."""
    if factor == 1:
        return variable
    dtype = np.result_type(variable.dtype, 1.0)
    by = np.array([1, 1, 1, factor, factor, factor])
    by = np.outer(by, by) if kind == "ssr4" else by
    return lazy_like(variable, partial(_read_divided, variable, by.astype(dtype)), dtype)


def _read_divided(variable: xr.Variable, by: NDArray[Any], key: Key) -> Any:
    return variable[key].values.astype(by.dtype, copy=False) / pick(by, key[-by.ndim :])

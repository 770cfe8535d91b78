"""Variables of a file that is read a step at a time, and the order in which to read them."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike, NDArray

from ._lazy import Key, lazy_variable, pick

# In an encoding: reading a step costs about the same for one variable as for all of them.
STEPWISE = "neml2_stepwise"


def stepwise_variable(
    read_step: Callable[[int], NDArray[Any]], sizes: Mapping[Any, int], dtype: DTypeLike, attrs: Any = None
) -> xr.Variable:
    """A lazy variable whose first axis is `time`. Without that axis, it is step 0."""
    variable = lazy_variable(partial(_read, read_step, sizes, dtype), sizes, dtype, attrs)
    variable.encoding[STEPWISE] = True
    return variable


def _read(
    read_step: Callable[[int], NDArray[Any]], sizes: Mapping[Any, int], dtype: DTypeLike, key: Key
) -> NDArray[Any]:
    shape = [
        len(range(size)[part] if isinstance(part, slice) else part)
        for part, size in zip(key, sizes.values(), strict=True)
    ]
    block = np.empty(shape, dtype)
    if "time" not in sizes:
        block[...] = pick(read_step(0), key)
        return block
    for row, step in enumerate(np.arange(sizes["time"])[key[0]].tolist()):
        block[row] = pick(read_step(step), key[1:])
    return block


def is_stepwise(variable: xr.Variable) -> bool:
    return bool(variable.encoding.get(STEPWISE)) and variable.dims[:1] == ("time",) and not variable.chunks


def load_stepwise(variables: Mapping[Hashable, xr.Variable]) -> dict[Hashable, xr.Variable]:
    """Those of the variables that are stepwise, in memory, with each step read once for all of them."""
    chosen = {name: variable for name, variable in variables.items() if is_stepwise(variable)}
    arrays = {name: np.empty(variable.shape, variable.dtype) for name, variable in chosen.items()}
    for step in range(max(map(len, arrays.values()), default=0)):
        for name, variable in chosen.items():
            arrays[name][step] = variable[step].values
    return {name: variable.copy(deep=False, data=arrays[name]) for name, variable in chosen.items()}

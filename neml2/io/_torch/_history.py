"""Sorts the tensors of a `result.pt` into one history for each variable."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._xarray import Key, pick
from .._errors import FileFormatError
from .._files import require_memory

Shape = tuple[int, ...]

TIME_NAMES = ("input.t", "input.forces/t", "input.time")
KEY = re.compile(r"(?P<side>input|output)\.(?:(?P<step>\d{1,18})\.)?(?P<name>.+)")
_BYTES_PER_STEP = 300  # the size of a numpy view of one step


class History(NamedTuple):
    """The values of one variable over the steps."""

    values: dict[int, NDArray[Any]]  # by step, reshaped so that each broadcasts to `shape`
    shape: Shape
    shapes: set[Shape]  # the shapes in the file
    dtype: np.dtype[Any]
    flattened: bool  # whether the base is flattened into the last axis, even for a scalar, as in NEML2 2.0

    def read(self, steps: NDArray[np.int64], shape: Shape, dtype: np.dtype[Any], key: Key) -> NDArray[Any]:
        """A block of the history, with the value at each step reshaped to `shape`."""
        wanted = steps[key[0]].tolist()
        block = np.empty((len(wanted), *pick(np.broadcast_to(0, shape), key[1:]).shape), dtype)
        for row, step in enumerate(wanted):
            value = np.broadcast_to(self.values.get(step, np.nan), self.shape)
            block[row] = pick(value.reshape(shape), key[1:])
        return block

    def read_single(self, key: Key) -> NDArray[Any]:
        """A block of a variable that has no steps."""
        return np.array(pick(self.values[0], key), self.dtype)


def has_histories(tensors: Mapping[str, NDArray[Any]]) -> bool:
    """Whether the file is a result: some key has a step number, or all inputs and outputs have an axis."""
    found = [match for match in map(KEY.fullmatch, tensors) if match]
    has_steps = [tensors[match[0]].ndim and tensors[match[0]].size for match in found]
    return any([match["step"] for match in found]) or (bool(found) and all(has_steps))


def sort_into_histories(path: Path, tensors: Mapping[str, NDArray[Any]]) -> dict[str, History]:
    """The histories, named `input.<name>` and `output.<name>`. Other keys are ignored."""
    by_step: dict[str, dict[int, NDArray[Any]]] = {}
    whole: dict[str, NDArray[Any]] = {}
    for key, tensor in tensors.items():
        if match := KEY.fullmatch(key):
            name = f"{match['side']}.{match['name']}"
            if match["step"] is not None:
                by_step.setdefault(name, {})[int(match["step"])] = tensor
            elif tensor.size and tensor.ndim:
                whole[name] = tensor
            else:
                raise FileFormatError(f"{path}: {key!r} has neither a step number nor any steps.")
    if both := by_step.keys() & whole.keys():
        raise FileFormatError(f"{path}: {min(both)!r} is there both with and without step numbers.")

    require_memory(path, _BYTES_PER_STEP * sum(map(len, whole.values())), "its steps")
    flattened = all(x.ndim > 1 and (name not in TIME_NAMES or x.shape[-1] == 1) for name, x in whole.items())
    by_step |= {name: dict(enumerate(tensor)) for name, tensor in whole.items()}
    return {name: as_history(path, name, x, flattened and name in whole) for name, x in by_step.items()}


def as_history(path: Path, name: str, values: dict[int, NDArray[Any]], flattened: bool) -> History:
    first_step = {values[step].shape: step for step in sorted(values, reverse=True)}
    longest, *others = sorted(first_step, key=len, reverse=True)
    full, aligned = longest, {longest: longest}
    for shape in others:
        if (fitted := _fit(shape, full)) is None:
            raise FileFormatError(
                f"{path}: {name!r} has the shape {shape} at step {first_step[shape]} and {longest} at step "
                f"{first_step[longest]}, which do not broadcast in a unique way."
            )
        full, aligned[shape] = np.broadcast_shapes(fitted, full), fitted
    values = {step: np.reshape(value, aligned[value.shape]) for step, value in values.items()}
    dtype = np.result_type(*{value.dtype for value in values.values()}).newbyteorder("=")
    return History(values, full, set(first_step), dtype, flattened)


def _fit(shape: Shape, full: Shape) -> Shape | None:
    """Insert axes of size 1 into `shape` so that it broadcasts against `full`. None if that is ambiguous.

    New batch axes appear on the left, as in torch. New sub axes appear between the batch and the base.
    """
    missing = (1,) * (len(full) - len(shape))
    padded = [shape[:cut] + missing + shape[cut:] for cut in range(len(shape) + 1)]
    fits = (s for s in padded if all(a == b or 1 in (a, b) for a, b in zip(s, full, strict=True)))
    distinct = list(dict.fromkeys(fits))
    return distinct[0] if len(distinct) == 1 or padded[0] in distinct else None

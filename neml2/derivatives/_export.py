"""One exported program for every batch size."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from .._compat import is_branching_error, is_fixed_size_error, require
from .._core import entry_point, moved
from ..axes import AxisError
from ..types import Value
from ._autodiff import directions_one_by_one

# A batch axis is identified by its name, or else by its position from the right, as -1, -2...
_Axis = str | int


class _Function(torch.nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *arguments: Any) -> Any:
        return self.function(*arguments)


@entry_point(calls_user_code=True)
def export(f: Callable[..., Any], *examples: Any) -> torch.export.ExportedProgram:
    """Trace `f` into a `torch.export` program that works for any batch size.

    Batch axes are dynamic; k, sub and base axes keep the sizes of the examples. Batch axes with the same name
    must have the same size, as must unnamed ones at the same position from the right. The program holds no
    labels and no example data. Run it with `program.module()(...)`, and store it with `torch.export.save`.
    Import `neml2` before `torch.export.load`.

    Args:
        f: a function or a `torch.nn.Module`.
        examples: sample arguments: values, or tuples and dicts of them. Their batch sizes do not matter.

    Raises:
        AxisError: if `f` fixes a batch size, for example by using an outside value with that axis.
        TypeError: if `f` branches on the numbers in a value.

    Examples:
        >>> from neml2 import SR2, export
        >>> program = export(lambda strain: 200 * strain, SR2.zeros(1).named("point"))
        >>> program.module()(SR2.zeros(1000).named("point")).sizes
        {'point': 1000, 'sr2': 6}
    """
    sizes = _tracing_sizes(_values(examples))
    symbols = {axis: f"batch_axis_{number}" for number, axis in enumerate(sizes)}
    dims = {axis: torch.export.Dim(symbol) for axis, symbol in symbols.items()}
    stand_ins = require("tree_map")(lambda leaf: _stand_in(leaf, sizes), examples, is_leaf=_is_value)
    shapes: Any = torch.export.ShapesCollection()
    for value in _values(stand_ins):
        shapes[value._data] = {position: dims[axis] for position, axis in _batch_axes(value).items()}

    module = f if isinstance(f, torch.nn.Module) else _Function(f)
    try:
        program = _trace(module, stand_ins, shapes)
    except Exception as error:
        if is_fixed_size_error(error):
            blamed = re.findall(r"batch_axis_\d+", str(error).partition("\n")[0])
            raise _fixed_size_error(
                [axis for axis in sizes if symbols[axis] in blamed] or list(sizes)
            ) from error
        f(*examples)  # an error that is unrelated to tracing is clearest when raised eagerly
        try:
            f(*stand_ins)
        except (AxisError, RuntimeError, IndexError):
            raise _fixed_size_error(_resized_axes(examples, sizes) or list(sizes)) from error
        raise
    program.example_inputs = None
    return program


def _trace(module: torch.nn.Module, examples: tuple[Any, ...], shapes: Any) -> torch.export.ExportedProgram:
    trace = partial(torch.export.export, module, examples, dynamic_shapes=shapes, strict=False)
    try:
        return trace()
    except Exception as error:
        if is_branching_error(error):
            raise TypeError(
                "export: f branches or loops on the numbers in a value, which a program cannot record. "
                "Choose between results with where, and iterate a fixed number of times."
            ) from error
        # The cause may be the vmap in a derivative, so try again with a loop over the directions.
        with directions_one_by_one():
            return trace()


def _is_value(thing: object) -> bool:
    return isinstance(thing, Value)


def _values(tree: object) -> list[Value]:
    return [leaf for leaf in require("tree_leaves")(tree, _is_value) if isinstance(leaf, Value)]


def _batch_axes(value: Value) -> dict[int, _Axis]:
    k, batch, _, _ = value._layout
    return {len(k) + place: name or place - len(batch) for place, name in enumerate(batch)}


def _tracing_sizes(values: list[Value]) -> dict[_Axis, int]:
    """The size at which to trace each batch axis. torch would take 0 and 1 for constants."""
    given: dict[_Axis, int] = {}
    for value in values:
        for position, axis in _batch_axes(value).items():
            size = value.shape[position]
            known = given.setdefault(axis, size)
            if size != known and (isinstance(axis, str) or 1 not in (size, known)):
                raise AxisError(
                    f"{_show(axis)} has size {known} in one example and size {size} in another. Give them "
                    "one size, or different names if they are different axes."
                )
            given[axis] = max(size, known)
    return {axis: max(size, 2) for axis, size in given.items()}


def _stand_in(example: object, sizes: dict[_Axis, int]) -> object:
    """A copy of an example in the tracing sizes. Without a copy, a tensor given twice would be one input."""
    if isinstance(example, torch.Tensor):
        return example.detach().clone()
    if not isinstance(example, Value):
        return example
    shape = list(example.shape)
    for position, axis in _batch_axes(example).items():
        shape[position] = sizes[axis]
    data = example._data.new_ones(shape)
    if example._data.numel():
        data.copy_(example._data.detach())
    labels = {name: axis for name, axis in example._labels.items() if len(axis) == sizes.get(name, len(axis))}
    return moved(example, data, labels=labels)


def _resized_axes(examples: object, sizes: dict[_Axis, int]) -> list[_Axis]:
    short = {axis for x in _values(examples) for at, axis in _batch_axes(x).items() if x.shape[at] < 2}
    return [axis for axis in sizes if axis in short]


def _fixed_size_error(axes: list[_Axis]) -> AxisError:
    return AxisError(
        f"f fixes or limits the size of {' or '.join(map(_show, axes))}, so one program cannot serve every "
        "size. Pass any value with that axis as an argument rather than closing over it, and use its size "
        "in no Python loop or branch; or make it a sub axis with retag, which is static."
    )


def _show(axis: _Axis) -> str:
    return f"batch axis {axis!r}" if isinstance(axis, str) else f"the unnamed batch axis {axis}"

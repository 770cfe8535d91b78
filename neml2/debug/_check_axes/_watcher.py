"""Watching the torch operations of one run."""

import functools
import inspect
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from ..._compat import memory_of
from ..._core import Core, is_argonne_value
from .._frames import is_library, source_line
from . import _rules
from ._axes import Axes, Axis, Reader, broadcast, lead_axes, lead_names, masked, selection, shape_of, show
from ._report import Remark

Place = tuple[str, int, str]  # a line's file, number and text

_RESHAPES = {"reshape", "reshape_as", "view", "view_as", "flatten", "unflatten", "ravel"}
_REPEATS = {"repeat", "tile", "repeat_interleave"}
_JOINS = {"cat", "concat", "concatenate", "hstack", "vstack"}
_PRODUCTS = {"matmul", "mm", "bmm", "inner", "solve"}
_SELECTIONS = {"nonzero", "argwhere", "masked_select", "unique", "unique_consecutive", "bincount"}
_ESCAPES = {"numpy", "array", "tolist", "dlpack"}
# These broadcast, although torch does not tag them as pointwise.
_BROADCASTS = re.compile(
    "multiply|(floor_)?divide|subtract|r?(floor)?div|rpow|arctan2|and|x?or|(greater|less|not)(_equal)?"
    "|isclose|allclose|copy|dist|cross|vecdot|broadcast_tensors|(mse|l1|smooth_l1|huber)_loss"
)


class Call(NamedTuple):
    operation: str
    operands: tuple[Axes, ...]
    place: Place

    def remark(self, predicate: str) -> Remark:
        shown = [show(axes) for axes in self.operands]
        listing = ", ".join(shown if len(shown) <= 6 else [*shown[:5], "..."])
        subject = f"{self.operation}({listing})" if self.operation else "this line"
        return Remark(*self.place, f"{subject} {predicate}")


class Known(NamedTuple):
    axes: Axes
    strides: tuple[int, ...]
    shaped_at: Place  # the line that gave the tensor these axes
    lost: Mapping[str, Place]  # its sources' named axes that it lacks, with the lines that removed them


def tensors_in(things: Iterable[object]) -> list[torch.Tensor]:
    found = []
    for thing in things:
        if isinstance(thing, torch.Tensor):
            found.append(thing)
        elif isinstance(thing, list | tuple | Mapping):
            found += tensors_in(thing.values() if isinstance(thing, Mapping) else thing)
        elif isinstance(thing, Core) or is_argonne_value(thing):
            found.append(thing.data)  # type: ignore[attr-defined]
    return found


def user_place() -> Place:
    frame: Any = inspect.currentframe()
    while frame.f_back and is_library(frame):
        frame = frame.f_back
    return source_line(frame, frame.f_lineno)


class Watcher(TorchFunctionMode):
    """Follows the axes through each operation, and records mistakes and what it cannot follow."""

    def __init__(self, varied: Iterable[Axis], may_double: Sequence[str], earlier: Self | None) -> None:
        self.reader, self.may_double = Reader(varied), may_double
        self._sizes_at: dict[tuple[str, Place], set[tuple[int, int]]] = defaultdict(set)
        self._results: dict[Remark, list[Axes]] = defaultdict(list)
        self._earlier = earlier._results if earlier else {}
        self.problems: dict[Place, Remark] = {}
        self.unchecked: dict[Place, Remark] = {}
        self.lines: dict[Place, Sequence[Axes]] = {}
        self.done: set[tuple[str, Place]] = set()
        self.sizes: set[int] = set()
        self.failures: dict[Exception, Call] = {}
        self._tensors, self._memories = WeakIdKeyDictionary(), WeakIdKeyDictionary()

    def __torch_function__(
        self, function: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs, operation = kwargs or {}, _name(function)
        if operation == "where" and len(args) + len(kwargs) == 1:
            operation = "nonzero"
        tensors = tensors_in([args, {key: kwargs[key] for key in kwargs if key != "out"}])
        operands = [] if operation.startswith("new_") else [self.known(tensor) for tensor in tensors]
        call = Call(operation, tuple([operand.axes for operand in operands]), user_place())
        self.sizes.update(*[tensor.shape for tensor in tensors])
        self._check_operands(call, operands)
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            self.failures[error] = call
            raise
        self.done.add((operation, call.place))
        if results := tensors_in([args[0] if operation == "setitem" else result]):
            found = [self._axes_of(tensor, call, tensors, operands) for tensor in results]
            found = [self._recalled(call, self._without_counters(call, axes)) for axes in found]
            self._check_result(call, operands, found[0])
            self.lines[call.place] = found
            for tensor, axes in zip(results, found, strict=True):
                self.learn(tensor, axes, call.place, operands)
        return result

    def learn(self, tensor: torch.Tensor, axes: Axes, place: Place, sources: Sequence[Known] = ()) -> None:
        lost = {name: line for source in sources for name, line in source.lost.items()}
        lost |= {str(axis): place for source in sources for axis in lead_axes(source.axes)}
        for axis in lead_axes(axes):
            lost.pop(str(axis), None)
        shaped_at = next((source.shaped_at for source in sources if source.axes == axes), place)
        known = Known(axes, _strides(tensor), shaped_at, lost)
        self._tensors[tensor] = self._memories[memory_of(tensor)] = known

    def known(self, tensor: torch.Tensor, is_result: bool = False) -> Known:
        """What is known of a tensor. One that no operation returned was captured, or is from `torch.func`."""
        known: Known | None = self._tensors.get(tensor)
        if known and shape_of(known.axes) == tensor.shape:
            return known
        place = user_place()
        kin: Known | None = self._memories.get(memory_of(tensor))
        axes = self.reader.matched([kin.axes] if kin else [], tensor.shape, keeps_order=False)
        if kin:
            return kin._replace(axes=axes, strides=_strides(tensor))
        if is_result or any([n % size == 0 < n for n in tensor.shape for size in self.reader.varied]):
            message = f"{show(axes)} was made out of sight, as by numpy, TorchScript or another thread"
            self.unchecked.setdefault(place, Remark(*place, message))
        return Known(axes, _strides(tensor), place, {})

    def _axes_of(
        self, result: torch.Tensor, call: Call, tensors: Sequence[torch.Tensor], known: Sequence[Known]
    ) -> Axes:
        operation, operands, _ = call
        reader, shape = self.reader, tuple(result.shape)
        if not operands or 0 in shape:
            return tuple(map(reader.read, shape))
        if operation in _RESHAPES and math.prod(shape) == tensors[0].numel():
            return reader.reshaped(operands[0], shape)
        if operation in _REPEATS:
            return reader.repeated(operands[0], shape, each_entry=operation == "repeat_interleave")
        if operation in _SELECTIONS and shape:
            return reader.matched([(selection(shape[0]),)], shape)
        if _broadcasts(operation) and shape_of(broadcast(operands)) == shape:
            return broadcast(operands)
        if memory_of(result) is memory_of(tensors[0]):
            return reader.viewed(operands[0], known[0].strides, shape, _strides(result))
        if operation in _JOINS and all([len(axes) == len(shape) for axes in operands]):
            return tuple(map(reader.joined, zip(*operands, strict=True), shape))
        if operation == "getitem" and len(tensors) == 2 and tensors[1].dtype == torch.bool:
            operands = (masked(operands[0], operands[1], int(tensors[1].sum())),)
        return reader.matched(operands, shape, keeps_order=operation != "einsum")

    def _without_counters(self, call: Call, axes: Axes) -> Axes:
        """Unname an axis that grows or shrinks in a loop, and so has a named size only by chance."""
        seen = self._sizes_at[call.operation, call.place]
        seen.update(enumerate(shape_of(axes)))

        def is_passing(at: int, size: int) -> bool:
            return any([{(at, size + step), (at, size + 2 * step)} <= seen for step in (-1, 1)])

        own = self.reader.varied.values()
        return tuple([Axis(a.size) if a in own and is_passing(n, a.size) else a for n, a in enumerate(axes)])

    def _recalled(self, call: Call, axes: Axes) -> Axes:
        """Name the axes as this call did in the previous run, in which more sizes were distinct."""
        key = call.remark("")
        earlier, turn = self._earlier.get(key, []), len(self._results[key])
        if turn < len(earlier) and len(earlier[turn]) == len(axes):
            pairs = zip(axes, earlier[turn], strict=True)
            axes = tuple([b._replace(size=a.size) if b.is_lead and not a.name else a for a, b in pairs])
        self._results[key].append(axes)
        return axes

    def _check_operands(self, call: Call, known: Sequence[Known]) -> None:
        operation, operands, place = call
        if operation in _ESCAPES and lead_axes(*operands):
            self.unchecked.setdefault(place, call.remark("takes the numbers out of torch"))
        mistake = _rules.wrong_pair(operands) if _broadcasts(operation) else None
        if mistake := mistake or _rules.wrong_order(operands):
            self.problems.setdefault(place, call.remark(mistake))
        unordered = {axis.size for one in known if one.lost for axis in one.axes if not axis.merged}
        for axis in [axis for axes in operands for axis in axes if axis.merged and axis.size in unordered]:
            if len(lead_axes((axis,))) > 1 and _broadcasts(operation):
                self.unchecked.setdefault(place, call.remark(f"pairs {axis} with an axis of unknown order"))

    def _check_result(self, call: Call, known: Sequence[Known], result: Axes) -> None:
        operation, operands, place = call
        if operation in _RESHAPES and math.prod(shape_of(operands[0])) == math.prod(shape_of(result)) > 0:
            if mistake := _rules.mixed(operands[0], result):
                self.problems.setdefault(place, call.remark(mistake))
            elif known[0].lost and lead_names(result) - lead_names(operands[0]):
                doubt = f"to {show(result)} splits an axis of unknown order"
                self.unchecked.setdefault(place, call.remark(doubt))
        elif len(operands) > 1 and (_broadcasts(operation) or operation in _PRODUCTS):
            result = result if operation in _PRODUCTS else broadcast(operands)  # a loss reduces its result
            axis, by_accident = _rules.doubled(operands, result) or (None, False)
            if axis is None or axis.name in self.may_double:
                return
            twice = f"gives {axis} twice, as {show(result)}"
            if by_accident:
                self.problems.setdefault(place, call.remark(twice))
            elif operation in _PRODUCTS and axis.role == "batch":
                doubt = f"{twice}. If that is meant, make it a sub axis"
                self.unchecked.setdefault(place, call.remark(doubt))


def _name(function: Any) -> str:
    """An operation's name, which is the same for its function, method, operator and in-place forms."""
    name = getattr(function, "__name__", "operation")
    name = function.__self__.__name__ if name == "__get__" else name
    return str(name).strip("_").removeprefix("linalg_")


@functools.cache
def _broadcasts(operation: str) -> bool:
    forms = getattr(torch.ops.aten, operation, None)
    tags = [getattr(forms, form).tags for form in getattr(forms, "overloads", list)()]
    return bool(_BROADCASTS.fullmatch(operation)) or any([torch.Tag.pointwise in own for own in tags])


def _strides(tensor: torch.Tensor) -> tuple[int, ...]:
    return tensor.stride() if tensor.layout == torch.strided else (0,) * tensor.ndim

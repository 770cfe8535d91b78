"""Watching operations as they run."""

from __future__ import annotations

import contextlib
import inspect
import linecache
import os
import sys
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from types import FrameType

import einops
import torch
from torch.utils.weak import WeakIdKeyDictionary

from ..types import _entry
from ..types._core import Core
from . import _mistakes
from ._entries import index_of_largest, locate
from ._log import Log, Step

# Code in these folders stands between the user's line and an operation.
_LIBRARIES = tuple(
    [
        folder + os.sep
        for folder in (os.path.dirname(os.path.dirname(__file__)), *torch.__path__, *einops.__path__)
    ]
)

_watchers: ContextVar[tuple[_Watcher, ...]] = ContextVar("neml2_watchers", default=())


@contextlib.contextmanager
def trace(*, nan: bool = False) -> Iterator[Log]:
    """Record the operations in a `with` block, and flag those that look like axis mistakes.

    It flags a result much larger than its operands, near-identical names, and unnamed axes that are matched
    only because their sizes agree. It sees the current thread alone, and nothing inside compiled code.

    Args:
        nan: raise `FloatingPointError` at the first operation that gives a NaN from operands with none.

    Examples:
        >>> from neml2.debug import trace
        >>> from neml2.types import Scalar
        >>> with trace() as log:
        ...     mass = Scalar([1, 2], dims="grain") * Scalar([3, 4], dims="grains")
        >>> log[0].operation, log[0].results
        ('multiply', ('Scalar[grain=2, grains=2]',))
        >>> print(log[0].warnings[0])
        'grain' and 'grains' are nearly the same name, but are different axes. ...
    """
    watcher = _Watcher(nan)
    observer = watcher.observe
    _watchers.set((*_watchers.get(), watcher))
    _entry.observers.append(observer)
    try:
        yield watcher.log
    finally:
        _entry.observers.remove(observer)
        _watchers.set(tuple([other for other in _watchers.get() if other is not watcher]))


class _Origin:
    """The identity of an unnamed axis. Axes that have met once are one from then on."""

    joined: _Origin | None = None

    def root(self) -> _Origin:
        origin = self
        while origin.joined is not None:
            origin = origin.joined
        return origin


class _Watcher:
    def __init__(self, nan: bool) -> None:
        self.log = Log()
        self.nan = nan
        self.origins = WeakIdKeyDictionary()

    def observe(self, operation: str, operands: list[Core], result: object) -> None:
        if self not in _watchers.get():  # another thread's operation
            return
        caller = _user_frame()
        if caller is None:
            return
        results = _entry.values_in([result])
        filename, line = caller.f_code.co_filename, caller.f_lineno
        step = Step(
            operation,
            tuple([value._describe() for value in operands]),
            tuple([value._describe() for value in results]),
            _shown_name(filename),
            line,
            linecache.getline(filename, line, caller.f_globals).strip(),
            self._warnings(operation, operands, results),
        )
        self.log._steps.append(step)
        if self.nan:
            _stop_at_new_nan(step, operands, results)

    def _warnings(self, operation: str, operands: Sequence[Core], results: Sequence[Core]) -> tuple[str, ...]:
        found = list(_mistakes.similar_names(operands))
        meeting = _mistakes.meet(operands)
        if meeting is None:
            return tuple(found)
        # A function of one value gives that value's axes, so `x + dev(x)` is no coincidence of sizes.
        coincidences: dict[int, str] = {}
        for position, first, second in _mistakes.unnamed_matches(meeting):
            ours, theirs = self._origin(operands, first), self._origin(operands, second)
            if ours is not theirs:
                theirs.joined = ours
                coincidences.setdefault(position, _mistakes.matched_by_size(meeting, position, first, second))
        found += coincidences.values()
        broadcast = [result for result in results if _has_axes_of(meeting, result)]
        if broadcast and operation != "broadcast_like":
            found += _mistakes.growth(operands, meeting)
        for result in broadcast:
            self.origins[result] = [
                self._origin(operands, facing[0]) if facing else _Origin() for facing in meeting.facing
            ]
        return tuple(found)

    def _origin(self, operands: Sequence[Core], axis: _mistakes.Axis) -> _Origin:
        operand = operands[axis[0]]
        if operand not in self.origins:
            self.origins[operand] = [_Origin() for _ in operand._layout.lead]
        origin: _Origin = self.origins[operand][axis[1]]
        return origin.root()


def _has_axes_of(meeting: _mistakes.Meeting, result: Core) -> bool:
    lead = result._layout.lead
    return lead == meeting.layout.lead and result._data.shape[: len(lead)] == meeting.shape


def _user_frame() -> FrameType | None:
    """The frame that asked for the running operation; None if that was another of our operations."""
    frame, operations = inspect.currentframe(), 0
    while frame is not None and frame.f_code.co_filename.startswith(_LIBRARIES):
        operations += frame.f_globals is vars(_entry)
        if operations > 1:
            return None
        frame = frame.f_back
    return frame


def _shown_name(filename: str) -> str:
    """A file's name, or for the temporary file of a notebook's cell, `In[3]`."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    cell = None if shell is None else shell.compile.format_code_name(filename)
    return filename if cell is None else str(cell[1])


def _stop_at_new_nan(step: Step, operands: Sequence[Core], results: Sequence[Core]) -> None:
    for result in results:
        if _holds_nan(result) and not any(map(_holds_nan, operands)):
            mask = result._data.isnan()
            count = int(mask.sum())
            lines = [
                f"{step.operation} made {count:,} NaN{'s' * (count > 1)} in {result._describe()}, "
                f"the first at {locate(result, index_of_largest(mask))}.",
                *[f"  operand {number}: {text}" for number, text in enumerate(step.operands, 1)],
                f"  {step.filename}:{step.line}: {step.code}",
            ]
            raise FloatingPointError("\n".join(lines))


def _holds_nan(value: Core) -> bool:
    return _entry.can_read(value._data) and bool(value._data.isnan().any())

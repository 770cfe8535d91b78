"""Watching operations as they run."""

from __future__ import annotations

import contextlib
import inspect
import threading
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from types import FrameType

from torch.utils.weak import WeakIdKeyDictionary

from .. import types
from .._compat import can_read
from .._core import Core, entry_point, line_up, observers, values_in
from .._report import counted, describe_entry, index_of_largest
from ..axes import ROLES
from . import _mistakes
from ._frames import is_library, source_line
from ._log import Log, Step
from ._mistakes import BroadcastAxes

_OPERATORS = ("add", "subtract", "multiply", "divide", "pow", "matmul")
# A NaN from these marks a missing entry, which the caller asked for.
_FILLING = ("where", "shift", "align", "interp")

_watchers: ContextVar[tuple[_Tracer, ...]] = ContextVar("neml2_watchers", default=())


@contextlib.contextmanager
def trace(*, nan: bool = False) -> Iterator[Log]:
    """Record the operations in a `with` block, and flag those that look like axis mistakes.

    It flags a result much larger than its operands, two names that are nearly the same or have the same size,
    and unnamed axes that are matched only because their sizes agree. It sees nothing inside compiled code,
    and other threads only if they inherit this one's context, as those of `asyncio.to_thread` do.

    Args:
        nan: raise `FloatingPointError` at the first operation that computes a new NaN. Those that
            `where`, `shift`, `align` and `interp` fill in are only flagged.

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
    watcher = _Tracer(nan)
    observer = watcher.observe
    _watchers.set((*_watchers.get(), watcher))
    observers.append(observer)
    try:
        yield watcher.log
    finally:
        observers.remove(observer)
        _watchers.set(tuple([other for other in _watchers.get() if other is not watcher]))


class _Origin:
    """The identity of an unnamed axis. Axes that have met once are one from then on."""

    joined: _Origin | None = None

    def root(self) -> _Origin:
        root = self
        while root.joined is not None:
            root = root.joined
        if root is not self:  # or a constant in a loop would walk an ever longer chain
            self.joined = root
        return root


class _Tracer:
    def __init__(self, nan: bool) -> None:
        self.log = Log()
        self.nan = nan
        self.origins = WeakIdKeyDictionary()
        self.lock = threading.RLock()  # threads that inherit the context share the watcher

    def observe(self, operation: str, operands: list[Core], result: object) -> None:
        if self not in _watchers.get():  # another thread's operation
            return
        caller = _user_frame()
        if caller is None:
            return
        results = values_in([result])
        meeting = _mistakes.broadcast_axes(operands)
        with self.lock:
            warnings = self._warnings(operation, operands, results, meeting)
        nans = _new_nans(operation, operands, results, meeting) if self.nan else None
        if nans:
            warnings.append(nans)
        filename, line, code = source_line(caller, caller.f_lineno)
        step = Step(
            operation,
            tuple([value._describe() for value in operands]),
            tuple([value._describe() for value in results]),
            filename,
            line,
            code,
            tuple(warnings),
        )
        self.log._steps.append(step)
        if nans and operation not in _FILLING:
            listing = [f"  operand {number}: {text}" for number, text in enumerate(step.operands, 1)]
            raise FloatingPointError("\n".join([nans, *listing, f"  {step.filename}:{line}: {step.code}"]))

    def _warnings(
        self, operation: str, operands: Sequence[Core], results: Sequence[Core], meeting: BroadcastAxes | None
    ) -> list[str]:
        found = list(_mistakes.similar_names(operands))
        if meeting is None:
            return found
        # A function of one value gives that value's axes, so `x + dev(x)` is no coincidence of sizes.
        coincidences: dict[int, str] = {}
        for position, first, second in _mistakes.unnamed_matches(meeting):
            ours, theirs = self._origin(operands, first), self._origin(operands, second)
            if ours is not theirs:
                theirs.joined = ours
                coincidences.setdefault(position, _mistakes.matched_by_size(meeting, position, first, second))
        found += coincidences.values()
        if operation != "broadcast_like" and any([_has_axes_of(meeting, result) for result in results]):
            found += [*_mistakes.growth(operands, meeting), *_mistakes.equal_sizes(operands, meeting)]
        origins = [self._origin(operands, facing[0]) if facing else _Origin() for facing in meeting.facing]
        for result in results:
            self.origins[result] = _inherited(origins, meeting, result)
        return found

    def _origin(self, operands: Sequence[Core], axis: _mistakes.Axis) -> _Origin:
        operand = operands[axis[0]]
        if operand not in self.origins:
            self.origins[operand] = [_Origin() for _ in operand._layout.lead]
        origin: _Origin = self.origins[operand][axis[1]]
        return origin.root()


def _inherited(origins: list[_Origin], meeting: BroadcastAxes, result: Core) -> list[_Origin]:
    """A result's axes are its operands' in each region that it leaves as it is, and new in the others."""
    if _has_axes_of(meeting, result):
        return origins
    inherited = []
    for role in ROLES[:-1]:
        span, names = meeting.layout.span(role), result._layout.region(role)
        is_kept = names == meeting.layout.region(role) and result._region_shape(role) == meeting.shape[span]
        inherited += origins[span] if is_kept else [_Origin() for _ in names]
    return inherited


def _has_axes_of(meeting: BroadcastAxes, result: Core) -> bool:
    lead = result._layout.lead
    return lead == meeting.layout.lead and result._data.shape[: len(lead)] == meeting.shape


def _user_frame() -> FrameType | None:
    """The frame that asked for the running operation; None if that was another of our operations."""
    frame, operations = inspect.currentframe(), 0
    while frame is not None and is_library(frame):
        operations += frame.f_globals is entry_point.__globals__
        if operations > 1:
            return None
        frame = frame.f_back
    return frame


def _new_nans(
    operation: str, operands: Sequence[Core], results: Sequence[Core], meeting: BroadcastAxes | None
) -> str | None:
    """In words, the NaNs in a result that its operands' NaNs do not account for."""
    for result in filter(_holds_nan, results):
        mask = result._data.isnan()
        carriers = list(filter(_holds_nan, operands))
        if carriers and not (meeting and _has_axes_of(meeting, result) and _is_pointwise(operation)):
            continue  # there is no telling where the old ones went
        for operand in carriers:
            _, old = line_up([result, operand])[0]
            lead = len(result._layout.lead)
            at_points = old.isnan().unsqueeze(-1).flatten(lead).any(-1)
            mask = mask & ~at_points.reshape(at_points.shape + (1,) * (mask.ndim - lead))
        if count := int(mask.sum()):
            return (
                f"{operation} made {counted(count, 'NaN')} in {result._describe()}, "
                f"the first at {describe_entry(result, index_of_largest(mask))}."
            )
    return None


def _is_pointwise(operation: str) -> bool:
    """Whether an operation that keeps its operands' axes works on each point alone, as verbs need not."""
    return operation in _OPERATORS or (hasattr(types, operation) and not hasattr(types.Value, operation))


def _holds_nan(value: Core) -> bool:
    return can_read(value._data) and bool(value._data.isnan().any())

"""`trace`, which records operations as they run, and the log that it returns."""

from __future__ import annotations

import contextlib
import inspect
import textwrap
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from itertools import zip_longest
from types import FrameType
from typing import NamedTuple, overload

from torch.utils.weak import WeakIdKeyDictionary

from .. import types
from .._compat import can_read
from .._core import Core, entry_point, line_up, observers, values_in
from .._report import (
    GAP,
    Cell,
    Row,
    counted,
    describe_entry,
    element,
    html_page,
    html_section,
    html_table,
    index_of_largest,
    text_table,
)
from ..axes import ROLES
from . import _mistakes
from ._frames import is_library, show_place, source_line
from ._mistakes import BroadcastAxes

_OPERATORS = ("add", "subtract", "multiply", "divide", "pow", "matmul")
# A NaN from these marks a missing entry, which the caller asked for.
_FILLING = ("where", "shift", "align", "interp")

_tracers: ContextVar[tuple[_Tracer, ...]] = ContextVar("neml2_tracers", default=())


@contextlib.contextmanager
def trace(*, nan: bool = False) -> Iterator[Log]:
    """Record the operations in a `with` block, and flag those that look like axis mistakes.

    It flags a result that is much larger than its operands, two axes with nearly the same name or with the
    same size, and unnamed axes that are matched only because their sizes agree. It sees nothing inside
    compiled code. It sees other threads only if they inherit this one's context, as with `asyncio.to_thread`.

    Args:
        nan: whether to raise `FloatingPointError` at the first operation that computes a new NaN. The NaNs
            that `where`, `shift`, `align` and `interp` fill in are only flagged.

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
    tracer = _Tracer(nan)
    _tracers.set((*_tracers.get(), tracer))
    observers.append(tracer.observe)
    try:
        yield tracer.log
    finally:
        observers.remove(tracer.observe)
        _tracers.set(tuple([other for other in _tracers.get() if other is not tracer]))


class _Origin:
    """The identity of an unnamed axis, in a union-find. Axes that have been matched once are the same."""

    joined: _Origin | None = None

    def root(self) -> _Origin:
        root = self
        while root.joined is not None:
            root = root.joined
        if root is not self:  # shorten the chain, which a constant in a loop would keep growing
            self.joined = root
        return root


class _Tracer:
    def __init__(self, nan: bool) -> None:
        self.log = Log()
        self.nan = nan
        self.origins = WeakIdKeyDictionary()
        self.lock = threading.RLock()  # threads that inherit the context share the tracer

    def observe(self, operation: str, operands: list[Core], result: object) -> None:
        caller = _user_frame() if self in _tracers.get() else None  # else it is another thread's operation
        if caller is None:
            return
        results = values_in([result])
        meeting = _mistakes.broadcast_axes(operands)
        with self.lock:
            warnings = self._warnings(operation, operands, results, meeting)
        nans = _new_nans(operation, operands, results, meeting) if self.nan else None
        if nans:
            warnings.append(nans)
        inputs, outputs = [tuple([x._describe() for x in values]) for values in (operands, results)]
        step = Step(operation, inputs, outputs, *source_line(caller, caller.f_lineno), tuple(warnings))
        self.log._steps.append(step)
        if nans and operation not in _FILLING:
            listing = [f"  operand {number}: {text}" for number, text in enumerate(inputs, 1)]
            listing.append(f"  {step.filename}:{step.line}: {step.code}")
            raise FloatingPointError("\n".join([nans, *listing]))

    def _warnings(
        self, operation: str, operands: Sequence[Core], results: Sequence[Core], meeting: BroadcastAxes | None
    ) -> list[str]:
        found = list(_mistakes.similar_names(operands))
        if meeting is None:
            return found
        # A result inherits the origins of its operands' axes, so `x + dev(x)` is not flagged.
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
    """The origins of a result's axes: the operands' in each unchanged region, and new ones elsewhere."""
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
    """The user's frame that called the running operation. None if another of our operations called it."""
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
    """Describe the NaNs in a result that do not come from its operands' NaNs. None if there are none."""
    for result in filter(_holds_nan, results):
        mask = result._data.isnan()
        carriers = list(filter(_holds_nan, operands))
        if carriers and not (meeting and _has_axes_of(meeting, result) and _is_pointwise(operation)):
            continue  # the operands' NaNs could be anywhere in the result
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
    """Whether an operation treats each point alone. A verb may not, even if it keeps the axes."""
    return operation in _OPERATORS or (hasattr(types, operation) and not hasattr(types.Value, operation))


def _holds_nan(value: Core) -> bool:
    return can_read(value._data) and bool(value._data.isnan().any())


_MOST_ROWS = 40


class Step(NamedTuple):
    """One recorded operation. It holds only text, so it keeps no tensor alive.

    Attributes:
        operation: its name, such as "multiply".
        operands: the type and axes of each operand.
        results: the type and axes of each result.
        filename: the caller's file, or notebook cell.
        line: the caller's line number.
        code: the text of that line.
        warnings: the likely mistakes in it.

    Examples:
        >>> from neml2.debug import trace
        >>> from neml2.types import Vec
        >>> with trace() as log:
        ...     reaction = -Vec.zeros(8)
        >>> log[0].operation, log[0].operands
        ('negate', ('Vec[8 | vec=3]',))
    """

    operation: str
    operands: tuple[str, ...]
    results: tuple[str, ...]
    filename: str
    line: int
    code: str
    warnings: tuple[str, ...]


class Log(Sequence[Step]):
    """The steps of a `trace`, in order. Printing it shows a table of the distinct steps, and the warnings.

    Examples:
        >>> from neml2.debug import trace
        >>> from neml2.types import Vec
        >>> with trace() as log:
        ...     total = 2 * Vec.ones() + Vec.ones()
        >>> [step.operation for step in log]
        ['multiply', 'add']
    """

    def __init__(self) -> None:
        self._steps: list[Step] = []

    @property
    def flagged(self) -> list[Step]:
        """The steps that have warnings.

        Examples:
            >>> from neml2.debug import trace
            >>> from neml2.types import Scalar
            >>> with trace() as log:
            ...     total = 2 * Scalar.ones(12) + Scalar.ones(12)
            >>> [step.operation for step in log.flagged]
            ['add']
        """
        return [step for step in self._steps if step.warnings]

    def __len__(self) -> int:
        return len(self._steps)

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> list[Step]: ...
    def __getitem__(self, index: int | slice) -> Step | list[Step]:
        return self._steps[index]

    def __repr__(self) -> str:
        blocks = [[self._headline(), *(text_table(self._table(), "  ") if self else [])]]
        for step in self._distinct_flagged():
            warnings = [textwrap.indent(textwrap.fill(f"Warning: {w}", 100), "  ") for w in step.warnings]
            blocks.append([f"{_place(step)}: {step.code}", *warnings])
        return "\n\n".join(["\n".join(block) for block in blocks])

    def _repr_html_(self) -> str:
        parts = []
        for step in self._distinct_flagged():
            parts.append(element("p", Cell(f"{_place(step)}: {step.code}", "code")))
            parts += [element("p", Cell(f"Warning: {warning}", "alert")) for warning in step.warnings]
        if self:
            parts.append(html_section("Operations", "", html_table(self._table(), 1), is_open=True))
        return html_page("Trace", [Cell(self._headline(), "faint")], parts)

    def _headline(self) -> str:
        return f"{counted(len(self), 'operation')}, {len(self.flagged):,} flagged"

    def _distinct_flagged(self) -> list[Step]:
        return list(dict.fromkeys(self.flagged))[:_MOST_ROWS]

    def _table(self) -> list[Row]:
        rows: list[Row] = [[Cell(title) for title in ("", "line", "operation", "operands", "result")]]
        gap = [Cell(""), Cell(GAP), Cell(""), Cell(""), Cell("")]
        flagged = self._distinct_flagged()
        for number, (step, count) in enumerate(Counter(self._steps).items()):
            if number < _MOST_ROWS or step in flagged:
                rows += _rows(step, count)
            elif rows[-1] is not gap:
                rows.append(gap)
        return rows


def _rows(step: Step, count: int) -> list[Row]:
    """A step with its operands and results one below the other."""
    columns = [
        [Cell("!", "alert") if step.warnings else Cell("")],
        [Cell(_place(step), "faint")],
        [Cell(step.operation if count == 1 else f"{step.operation} (x{count:,})", "head")],
        *[
            [Cell(text, "code") for text in (texts if len(texts) <= 4 else (*texts[:3], GAP))]
            for texts in (step.operands, step.results)
        ],
    ]
    return list(zip_longest(*columns, fillvalue=Cell("")))


def _place(step: Step) -> str:
    return show_place(step.filename, step.line)

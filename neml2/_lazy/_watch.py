"""Following a chunk through a function, to find results that come from an operation along a chunked axis.

Such an operation is not refused as it runs, since it may serve only to test whether an iteration has
converged. A Python number made from its result is refused, since it cannot be followed any further.
"""

import contextlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

from torch.utils.weak import WeakIdKeyDictionary

from .._core import Core, CoreT, moved, observers, values_in, watchers
from ..axes import axis_titles
from ._blocks import sizes_by_title

W = TypeVar("W")


class _Mark(NamedTuple):
    axes: dict[str, str]  # the value's chunked axes, each with the title that it has in the input
    spoilt_by: str | None = None  # the chunked axis along which it, or any of its sources, was computed


class Watch:
    """Marks each value that one call of a function derives from its chunk."""

    def __init__(self, fields: Mapping[str, Core], split: Sequence[str], by_size: bool) -> None:
        self.sizes = sizes_by_title(fields.values())
        # With `by_size`, an axis of unknown origin counts as a chunked one if it has its name and size.
        self.presumed = {dim: dim for dim in split} if by_size else {}
        self.marks = WeakIdKeyDictionary()
        self.leaked: str | None = None  # the chunked axis along which a Python number was computed
        for value in fields.values():
            self.marks[value] = _Mark({dim: dim for dim in axis_titles(value._layout) if dim in split})

    def spoilt_by(self, value: object) -> str | None:
        mark: _Mark | None = self.marks.get(value) if isinstance(value, Core) else None
        return mark and mark.spoilt_by

    def derived(self, operands: Sequence[Any], result: Core) -> None:
        sources = [x for x in (*operands, result) if isinstance(x, Core) and x in self.marks]
        if not sources or any([result is operand for operand in operands]):
            return
        titles = axis_titles(result._layout)
        axes: dict[str, str] = {}
        for source in sources:
            own = axis_titles(source._layout)
            for title, dim in self.marks[source].axes.items():
                if source._data is result._data:  # renamed
                    heirs = [titles[own.index(title)]]
                elif title in titles:
                    heirs = [title]
                else:  # merged or split, perhaps
                    heirs = [x for x in titles if x not in own and (x == dim or x not in self.sizes)]
                axes |= dict.fromkeys(heirs, dim)
        self.marks[result] = _Mark(axes, next(filter(None, map(self.spoilt_by, sources)), None))

    def acting_along(self, value: CoreT, positions: Sequence[int]) -> CoreT:
        axes, titles = self.marks.get(value, _Mark({})).axes, axis_titles(value._layout)
        for position in positions:
            title = titles[position]
            dim = axes.get(title) or self.presumed.get(title)
            # The title of an unnamed axis comes from its position, which another axis may have taken.
            is_certain = title in axes and value.dims[position] is not None
            if dim is not None and (is_certain or value.shape[position] == self.sizes[dim]):
                value = moved(value, value._data)
                self.marks[value] = _Mark(axes, dim)
                break
        return value


class _Dispatcher:
    """Forwards to the calling thread's watch. All threads share it, so compiled code sees constant hooks."""

    def __init__(self) -> None:
        self.watch: ContextVar[Any] = ContextVar("watch", default=None)
        self.lock, self.calls = threading.Lock(), 0

    def derived(self, operands: Sequence[Any], result: Core) -> None:
        if watch := self.watch.get():
            watch.derived(operands, result)

    def acting_along(self, value: CoreT, positions: Sequence[int]) -> CoreT:
        watch = self.watch.get()
        return watch.acting_along(value, positions) if watch else value

    def observe(self, operation: str, operands: list[Core], result: object) -> None:
        """A rule does not see masks, indices and points, but the entry point reports them as operands."""
        if operation == "item" and isinstance(watch := self.watch.get(), Watch):
            watch.leaked = watch.leaked or watch.spoilt_by(operands[0])
        for value in values_in([result]):
            self.derived(operands, value)

    def count(self, change: int) -> None:
        with self.lock:
            self.calls += change
            if (self.calls, change) == (1, 1):
                watchers.append(self)
                observers.append(self.observe)
            elif self.calls == 0:
                watchers.remove(self)
                observers.remove(self.observe)


_dispatcher = _Dispatcher()


@contextlib.contextmanager
def watching(watch: W) -> Iterator[W]:
    """Report this thread's operations to `watch`."""
    token = _dispatcher.watch.set(watch)
    _dispatcher.count(1)
    try:
        yield watch
    finally:
        _dispatcher.count(-1)
        _dispatcher.watch.reset(token)

"""Teaches `torch.compile` the operators `@` and `~` on values.

torch 2.13 traces every other operator of a Python class, but breaks the graph at these. Its compiler takes
a second to import, so the handlers are added when something else imports it.
"""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ._core import Core

_OPERATOR_HANDLERS = "torch._dynamo.variables.builtin"
_METHODS = {"call_matmul": "__matmul__", "call_imatmul": "__matmul__", "call_invert": "__invert__"}


def teach_operators() -> None:
    if _OPERATOR_HANDLERS in sys.modules:
        _add_handlers(sys.modules[_OPERATOR_HANDLERS])
    else:
        sys.meta_path.insert(0, _AfterImport())


def _add_handlers(module: ModuleType) -> None:
    handlers = getattr(module, "BuiltinVariable", None)
    for name, method in _METHODS.items():
        if handlers is not None and not hasattr(handlers, name):  # a torch that has its own keeps it
            setattr(handlers, name, _handler(method))
    getattr(handlers, "call_function_handler_cache", {}).clear()


def _handler(method: str) -> Callable[..., Any]:
    def trace_method(_: object, tracer: object, first: Any, *others: object) -> Any:
        if issubclass(getattr(first, "value_type", object), Core):
            return first.call_method(tracer, method, list(others), {})
        return None  # any other operand is left to torch

    return trace_method


class _AfterImport:
    """A finder that leaves the finding to the others, and adds the handlers once the module has run."""

    searching = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name != _OPERATOR_HANDLERS or self.searching:
            return None
        self.searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec is not None and spec.loader is not None:
            run = spec.loader.exec_module

            def run_and_add_handlers(module: ModuleType) -> None:
                run(module)
                if module.__name__ == name:
                    _add_handlers(module)

            spec.loader.exec_module = run_and_add_handlers  # type: ignore[method-assign]
        return spec

"""Teaches `torch.compile` the operators `@` and `~` on values.

Up to 2.13, torch traces every other operator of a Python class, but breaks the graph at these. Its compiler
takes a second to import, so the handlers are added when something else imports it.
"""

import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import torch

from ._private import PRIVATE_NAMES

_OPERATOR_HANDLERS = PRIVATE_NAMES["BuiltinVariable"][0]
_METHODS = {"call_matmul": "__matmul__", "call_imatmul": "__matmul__", "call_invert": "__invert__"}


def teach_operators(cls: type) -> None:
    if torch.__version__ >= "2.14.0a0":  # it has handlers of its own
        return
    if _OPERATOR_HANDLERS in sys.modules:
        _add_handlers(sys.modules[_OPERATOR_HANDLERS], cls)
    else:
        sys.meta_path.insert(0, _AfterImport(cls))


def _add_handlers(module: ModuleType, cls: type) -> None:
    handlers = getattr(module, "BuiltinVariable", None)
    for name, method in _METHODS.items():
        if handlers is not None and not hasattr(handlers, name):
            setattr(handlers, name, _handler(method, cls))
    getattr(handlers, "call_function_handler_cache", {}).clear()


def _handler(method: str, cls: type) -> Callable[..., Any]:
    def trace_method(_: object, tracer: object, first: Any, *others: object) -> Any:
        if issubclass(getattr(first, "value_type", object), cls):
            return first.call_method(tracer, method, list(others), {})
        return None  # any other operand is left to torch

    return trace_method


class _AfterImport:
    """An import hook that lets the other finders find the module, and adds the handlers after it has run."""

    def __init__(self, cls: type) -> None:
        self.cls, self.searching = cls, False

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
                    _add_handlers(module, self.cls)

            spec.loader.exec_module = run_and_add_handlers  # type: ignore[method-assign]
        return spec

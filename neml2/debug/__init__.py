"""Tools for finding axis mistakes and bad numbers."""

from ._explain import Explanation, explain
from ._log import Log, Step
from ._nonfinite import find_nonfinite
from ._trace import trace

__all__ = ["Explanation", "Log", "Step", "explain", "find_nonfinite", "trace"]

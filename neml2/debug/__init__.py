"""Tools for finding axis mistakes and bad numbers."""

from ._check_axes import AxisReport, Remark, check_axes
from ._explain import Explanation, explain
from ._nonfinite import find_nonfinite
from ._trace import Log, Step, trace

__all__ = [
    "AxisReport",
    "Explanation",
    "Log",
    "Remark",
    "Step",
    "check_axes",
    "explain",
    "find_nonfinite",
    "trace",
]

"""Finding axis mistakes in code that knows no names, by running it with a different size for each axis."""

from ._check import check_axes
from ._report import AxisReport, Remark

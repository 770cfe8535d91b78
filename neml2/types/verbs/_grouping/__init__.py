"""Groups and moving windows."""

from ._groupby import GroupBy
from ._methods import Grouping, keys_by_name
from ._rolling import Rolling

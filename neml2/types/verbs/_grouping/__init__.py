"""Groups and moving windows."""

from ._groupby import GroupBy
from ._keys import keys_by_name
from ._methods import Grouping
from ._rolling import Rolling

"""`Fields`: the values of one result, with the verbs of each."""

from ._agreement import SharedAxis, check_fields, check_names_apart, shared_axes, shared_scalars
from ._fields import Fields
from ._joining import align, concat, joined
from ._mapping import closest, naming
from ._patterns import suggest_pattern
from ._spellings import (
    SHEAR_FACTORS,
    SPELLINGS,
    TYPES,
    Order,
    components_of,
    count_shears,
    is_stress,
    parse_order,
)
from ._tables import component_labels, components

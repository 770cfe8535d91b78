"""`Fields`: the values of one result, with the verbs of each."""

from ._agreement import SharedAxis, check_fields, check_names_apart, shared_axes, shared_scalars
from ._conversion import component_labels, components
from ._fields import Fields
from ._gathering import suggest_pattern
from ._joining import align, concat, joined
from ._mapping import closest, naming
from ._spellings import SHEAR_FACTORS, SPELLINGS, TYPES, Order, components_of, is_stress, parse_order

"""Units: their spelling, their meaning, and how they combine. pint loads only when two must be compared."""

from .._errors import UnitError
from ._algebra import (
    UNCHANGED,
    Conversion,
    as_difference,
    conversion,
    is_difference,
    is_dimensionless,
    product,
    same_dimension,
    same_unit,
)
from ._attrs import DIFFERENCE, unit_attrs, unit_in, units_differ, without_unit
from ._meaning import is_readable
from ._rules import UnitPlan, UnitRule, notable_numbers, plan_units
from ._spelling import LOST, ONE, require_form
from ._udunits import udunits

"""The values and models of Argonne's NEML2, with names on their axes."""

from ._lift import lift
from ._values import from_neml2

"""Reductions over named axes, and their weights."""

from ._extremes import labels_at
from ._methods import Statistics
from ._weighted import WEIGHTS_ATTR, as_weights, dot, needed_weights, weights_for

"""Changing the names, roles, order and labels of axes."""

from ._methods import Arrangement

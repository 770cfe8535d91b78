"""The parameters of a fit, as one vector of their physical components."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .._core import moved, to_storage, wrong_types
from .._fields import Fields, closest, naming
from .._parameters import Parameters
from .._report import entry_names
from ..axes import AxisError, LabelError
from ..types import Quaternion, Scalar, Value, clamp

Array = NDArray[Any]


class Unknowns:
    """The start and the bounds, checked and lined up.

    Attributes:
        names: of the entries.
        start, low, high: for each entry. One that is held has both bounds at its start.
    """

    def __init__(self, start: Mapping[str, Any], bounds: Mapping[str, Any]) -> None:
        if not (isinstance(start, Mapping) and isinstance(bounds, Mapping)):
            raise wrong_types("fit", ["its start and its bounds as mappings by name"], [start, bounds])
        self.forms = Fields({name: _as_parameter(name, thing) for name, thing in start.items()})
        for name in bounds.keys() - start.keys():
            raise LabelError(f"bounds names {name!r}, which start lacks. {closest(str(name), list(start))}")
        self.names = [entry for name, form in self.forms.items() for entry in entry_names(name, form)]
        columns = [np.empty((3, 0))]
        for name, form in self.forms.items():
            is_held = isinstance(start, Parameters) and not start[name].requires_grad
            with naming(f"the bounds of {name!r}"):
                limits = [form, form] if is_held else _limits(form, bounds.get(name, (None, None)))
            columns.append(np.stack([value.to_numpy().ravel() for value in (form, *limits)]))
        self.start, self.low, self.high = np.concatenate(columns, 1)
        for at in np.flatnonzero(
            ~((self.low <= self.start) & (self.start <= self.high) & np.isfinite(self.start))
        ):
            raise ValueError(
                f"{self.names[at]} starts at {self.start[at]:g}. Give a finite start within its bounds, "
                f"{self.low[at]:g} and {self.high[at]:g}."
            )
        if (self.low == self.high).all():
            raise ValueError("start has no parameter that is free to change.")
        is_quaternion = [isinstance(form, Quaternion) for form in self.forms.values()]
        self._sizes = [form._data.numel() for form in self.forms.values()]
        self._quaternions = np.flatnonzero(np.repeat(is_quaternion, self._sizes)).reshape(-1, 4)

    def fields(self, x: torch.Tensor) -> Fields:
        """These numbers in the parameters' types, axes and units."""
        parts = dict(zip(self.forms, x.split(self._sizes), strict=True))

        def shaped(name: str, form: Value) -> Value:
            return moved(form, to_storage(parts[name].reshape(form.shape).to(form.device), form._layout))

        return self.forms._each(shaped)

    def normalised(self, x: torch.Tensor) -> torch.Tensor:
        """The numbers with each quaternion of length 1."""
        places = torch.from_numpy(self._quaternions)
        return x.index_put((places,), x[places] / x[places].norm(dim=1, keepdim=True))

    def free(self, x: Array) -> Array:
        """Which entries to vary near `x`. A quaternion's largest follows from its others."""
        free: Array = self.low < self.high
        for places in self._quaternions:
            free[places[abs(x[places]).argmax()]] = False
        return free


def _as_parameter(name: str, thing: Any) -> Value:
    value = Scalar(float(thing)) if isinstance(thing, int | float | np.integer | np.floating) else thing
    if not isinstance(value, Value) or value.dtype.is_complex:
        raise wrong_types(f"parameter {name!r}", ["a real value", "a number"], [thing])
    return value.detach().to(torch.float64)


def _limits(form: Value, bounds: Any) -> list[Value]:
    """Both bounds of each entry, in the parameter's unit."""
    if not isinstance(bounds, tuple | list) or len(bounds) != 2:
        raise TypeError("give a pair, with None for no bound, as in (0, None).")
    limits = []
    for bound, side, limit in zip(bounds, ("lo", "hi"), (-np.inf, np.inf), strict=True):
        entries = moved(form, torch.full_like(form._data, limit))
        if bound is not None:
            if isinstance(form, Quaternion):
                raise TypeError("a Quaternion takes none. Fit angles or an MRP instead.")
            entries = clamp(entries, **{side: bound})
            if (type(entries), entries._layout, entries.shape) != (type(form), form._layout, form.shape):
                raise AxisError(f"they have axes or components that {form._describe()} lacks.")
        limits.append(entries)
    return limits

"""A fit's parameters and residuals, each as one plain vector."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.overrides import TorchFunctionMode

from .._core import in_first_unit, moved, to_storage, with_unit, wrong_types
from .._fields import Fields, closest, naming
from .._parameters import Parameters
from .._report import describe_entry, entry_names
from .._units import UnitError
from ..axes import AxisError, LabelError
from ..derivatives import as_increment, directional_derivatives, leaves
from ..types import Quaternion, Scalar, Value, clamp

Array = NDArray[Any]


class Unknowns:
    """The parameters of a fit as one vector of their physical components, with its bounds.

    Attributes:
        forms: the parameters at the start, which give the vector its types, axes and units.
        names: a name for each unknown, such as `strength[temperature=300]`.
        start, low, high: a number for each unknown. One that is held has both bounds at its start.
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
        is_valid = (self.low <= self.start) & (self.start <= self.high) & np.isfinite(self.start)
        for at in np.flatnonzero(~is_valid):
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
        """The vector `x` as parameters, with their types, axes and units."""
        parts = dict(zip(self.forms, x.split(self._sizes), strict=True))

        def shaped(name: str, form: Value) -> Value:
            return moved(form, to_storage(parts[name].reshape(form.shape).to(form.device), form._layout))

        return self.forms._each(shaped)

    def normalised(self, x: torch.Tensor) -> torch.Tensor:
        """The vector `x` with each quaternion scaled to length 1."""
        places = torch.from_numpy(self._quaternions)
        return x.index_put((places,), x[places] / x[places].norm(dim=1, keepdim=True))

    def free(self, x: Array) -> Array:
        """A mask of the unknowns to vary near `x`. A quaternion's largest component follows from the rest."""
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
    """The lower and upper bounds of a parameter, as values of its shape and unit."""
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


_ENTRYWISE = re.compile(r"_*r?(sqrt|log\w*|pow|(true)?div|mul|add|sub|a(rc)?(sin|cos|tan)h?)_*")


class Residuals:
    """The user's residuals as a function of the unknowns: one vector in one unit, without the gaps.

    A gap is a residual that is NaN because the data are NaN there, whatever the parameters.
    """

    def __init__(self, function: Callable[[Fields], Any], unknowns: Unknowns) -> None:
        self.function, self.unknowns = function, unknowns
        self.failure: Exception | None = None  # the last error that `attempt` caught
        self._latest: tuple[object, Array] = None, np.empty(0)
        start = torch.tensor(unknowns.start)
        with torch.no_grad():
            self.forms = self._values(start)
        self.factors = _factors(self.forms)
        with torch.enable_grad(), _WithoutNewNaN():
            self.gaps = self._joined(self._values(start.clone().requires_grad_())).isnan().numpy()
        if self.gaps.all():
            raise ValueError("every residual is NaN, so there is nothing to fit.")
        at_start = self._joined(self.forms).numpy()
        self._checked(at_start, "at the start. Start elsewhere, or mask it with where")

    def __call__(self, x: Array) -> Array:
        with torch.no_grad():
            return self._checked(self._flat(torch.tensor(x)).numpy(), "for some parameters. Give them bounds")

    def attempt(self, x: Array) -> Array:
        """The residuals at a trial point, or NaN if the model fails there, as an implicit one may."""
        try:
            return self(x)
        except (ArithmeticError, RuntimeError, ValueError) as error:
            self.failure = error
            return np.full((~self.gaps).sum(), np.nan)

    def slopes(self, x: Array, columns: Array, length: float = 1.0) -> Array:
        """The Jacobian with respect to the unknowns in the mask `columns`, from tangents of this length."""
        key = x.tobytes(), columns.tobytes(), length
        if key == self._latest[0]:  # a descent and an `Estimate` ask for the same point
            return self._latest[1]
        steps = length * torch.eye(len(x), dtype=torch.float64)[columns]
        with torch.no_grad():
            _, (slopes,) = directional_derivatives(lambda x: [self._flat(x)], [torch.tensor(x)], [steps])
        jacobian: Array = slopes.numpy().T[~self.gaps] / length
        # The chain rule can give 0 times infinity, as in (strain / e0) ** n at no strain.
        for column, at in zip(jacobian.T, np.flatnonzero(columns), strict=True):
            if (lost := ~np.isfinite(column)).any():
                step, near = 1e-8 * (abs(x[at]) or 1), x.copy()
                near[at] += step if x[at] + step <= self.unknowns.high[at] else -step
                column[lost] = (self(near) - self(x))[lost] / (near[at] - x[at])
        self._latest = key, jacobian
        return jacobian

    def _values(self, x: torch.Tensor) -> dict[str, Value]:
        return leaves(self.function(self.unknowns.fields(self.unknowns.normalised(x))), "residuals(p)")

    def _flat(self, x: torch.Tensor) -> torch.Tensor:
        return self._joined(self._values(x))

    def _joined(self, values: dict[str, Value]) -> torch.Tensor:
        if [(key, x.shape) for key, x in values.items()] != [(key, x.shape) for key, x in self.forms.items()]:
            raise ValueError("the number of residuals changes with the parameters. Keep their shape fixed.")
        parts = [value._physical().flatten().to("cpu", torch.float64) for value in values.values()]
        return torch.cat([part * factor for part, factor in zip(parts, self.factors, strict=True)])

    def _checked(self, numbers: Array, when: str) -> Array:
        for at in np.flatnonzero(np.where(self.gaps, ~np.isnan(numbers), ~np.isfinite(numbers))).tolist():
            fault = "NaN for some parameters only" if self.gaps[at] else numbers[at]
            raise FloatingPointError(f"{self._entry(at)} is {fault}, where the data have no gap, {when}.")
        return numbers.compress(~self.gaps)

    def _entry(self, at: int) -> str:
        for title, form in self.forms.items():
            if at < form._data.numel():
                return f"{title} at {describe_entry(form, list(map(int, np.unravel_index(at, form.shape))))}"
            at -= form._data.numel()
        raise IndexError(at)


def _factors(values: dict[str, Value]) -> list[float]:
    """For each value, the factor that converts it to the unit of the first."""
    for title, value in values.items():
        if not value.dtype.is_floating_point:
            raise TypeError(f"{title} is of {value.dtype}. Give real differences, such as model - measured.")
    try:
        ones, _ = in_first_unit([as_increment(with_unit(Scalar(1.0), x._unit)) for x in values.values()])
    except UnitError:
        units = ", ".join([f"{title} in {value.units!r}" for title, value in values.items()])
        raise UnitError(
            f"the squares of {units} cannot be added. Divide each by its uncertainty, with that unit."
        ) from None
    return [one.item() for one in ones]


class _WithoutNewNaN(TorchFunctionMode):
    """Replaces each NaN that the model creates, as in log(-1), by 1, so only the data's NaNs remain."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        is_tensor = isinstance(result, torch.Tensor) and result.is_floating_point()
        # A lifted model runs with gradients off, inside an autograd function.
        if not (is_tensor and (result.requires_grad or not torch.is_grad_enabled())):
            return result
        is_new = result.isnan()
        given = [*args, *(kwargs or {}).values()]
        for operand in [x for each in given for x in (each if isinstance(each, list | tuple) else [each])]:
            if isinstance(operand, torch.Tensor):
                is_old = operand.isnan().to(result.device)
                is_new &= ~(is_old if _ENTRYWISE.fullmatch(func.__name__) else is_old.any())
            elif isinstance(operand, np.ndarray) or (isinstance(operand, float) and math.isnan(operand)):
                return result
        return result.masked_fill(is_new, 1.0) if is_new.any() else result

"""The user's residuals, as one vector in one unit and without the gaps in the data."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from .._core import in_first_unit, with_unit
from .._fields import Fields
from .._report import describe_entry
from .._units import UnitError
from ..derivatives import as_increment, directional_derivatives, leaves
from ..types import Scalar, Value
from ._unknowns import Array, Unknowns

_ENTRYWISE = re.compile(r"_*r?(sqrt|log\w*|pow|(true)?div|mul|add|sub|a(rc)?(sin|cos|tan)h?)_*")


class Residuals:
    """A gap is an entry that is NaN because the data are. It is so for all parameters."""

    def __init__(self, function: Callable[[Fields], Any], unknowns: Unknowns) -> None:
        self.function, self.unknowns = function, unknowns
        self.failure: Exception | None = None  # of the last trial that had one
        self._latest: tuple[object, Array] = None, np.empty(0)
        start = torch.tensor(unknowns.start)
        with torch.no_grad():
            self.forms = self._values(start)
        self.factors = _factors(self.forms)
        with torch.enable_grad(), _WithoutNewNaN():
            self.gaps = self._joined(self._values(start.clone().requires_grad_())).isnan().numpy()
        if self.gaps.all():
            raise ValueError("every residual is NaN, so there is nothing to fit.")
        self._checked(
            self._joined(self.forms).numpy(), "at the start. Start elsewhere, or mask it with where"
        )

    def __call__(self, x: Array) -> Array:
        with torch.no_grad():
            return self._checked(self._flat(torch.tensor(x)).numpy(), "for some parameters. Give them bounds")

    def attempt(self, x: Array) -> Array:
        """The residuals at a trial point; NaN if the model fails there, as an implicit one may."""
        try:
            return self(x)
        except (ArithmeticError, RuntimeError, ValueError) as error:
            self.failure = error
            return np.full((~self.gaps).sum(), np.nan)

    def slopes(self, x: Array, columns: Array, length: float = 1.0) -> Array:
        """The Jacobian by some of the unknowns, from steps of this length along each."""
        key = x.tobytes(), columns.tobytes(), length
        if key == self._latest[0]:  # a descent begins and ends where an estimate does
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
            raise ValueError("the number of residuals changes with the parameters. Drop no entries by them.")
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
    """What brings each of the residuals to the unit of the first."""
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
    """Puts 1 where the model makes NaN of numbers, as in log(-1), so that only the data's come through."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        is_tensor = isinstance(result, torch.Tensor) and result.is_floating_point()
        # A lifted model runs without gradients, in a function that has its own.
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

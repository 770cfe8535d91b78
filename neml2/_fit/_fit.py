"""`fit` and its result."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import torch

from .._fields import Fields
from .._report import Cell, counted, shortened, text_table
from ..axes import warn
from ..derivatives import as_increment
from ..types import Scalar, Value
from ._residuals import Residuals, Unknowns
from ._search import Estimate, minimum


def fit(
    residuals: Callable[[Fields], Value | Mapping[str, Value]],
    start: Mapping[str, Value | float],
    bounds: Mapping[str, tuple[Value | float | None, Value | float | None]] | None = None,
) -> "Fit":
    """Find the parameters that minimise the sum of squared residuals, and their standard errors.

    Each physical component of a residual counts once. Gaps in the data, which are NaN, are skipped. The
    parameters need no scaling. Those that the data do not determine get a warning and infinite errors.

    Args:
        residuals: takes the parameters as `Fields`, and returns the residuals, such as the model minus the
            data. It returns a value, or a mapping of values whose units convert to each other.
        start: the initial parameters, as values or numbers by name, or as `Parameters`. It is not changed.
        bounds: a pair (lowest, highest) for some of the names. Either may be None. Equal bounds hold a
            parameter fixed.

    Raises:
        RuntimeError: If the fit does not converge.
        FloatingPointError: If the model is NaN or infinite at the start, where the data have no gap.

    Examples:
        >>> import neml2
        >>> strain = neml2.Scalar([0.001, 0.002, 0.003, 0.004], dims="point")
        >>> stress = neml2.Scalar([71, 139, float("nan"), 281], dims="point").quantify("MPa")
        >>> neml2.fit(lambda p: p.E * strain - stress, {"E": neml2.Scalar(200).quantify("GPa")})
        Fit to 3 residuals, with a root mean square of 0.000926 GPa
                best  error
          E  70.1429  0.247  GPa
    """
    unknowns = Unknowns(start, {} if bounds is None else bounds)
    result = Fit(minimum(Residuals(residuals, unknowns)))
    if result.undetermined:
        warn(f"the data do not determine {shortened(', '.join(result.undetermined), 400)}.")
    return result


class Fit(Mapping[str, Value]):
    """The result of `fit`. `save` takes it, as a mapping of `best/NAME`, `errors/NAME` and `correlation`.

    Attributes:
        best: the parameters, in their own types, axes and units.
        errors: their standard errors, from the scatter of the residuals; 0 for those that were held.
        correlation: the correlations of the entries not held, on the sub axes `parameter` and `parameter_in`.
        undetermined: the names of the entries that the data do not determine.
    """

    __hash__, __eq__ = object.__hash__, object.__eq__

    def __init__(self, estimate: Estimate) -> None:
        unknowns, x = estimate.unknowns, torch.tensor(estimate.x)
        root, is_loose = estimate.covariance()
        follows = torch.func.jacrev(unknowns.normalised)(x).numpy()
        root, is_loose = follows @ root, abs(follows) @ is_loose > 1e-9
        errors = np.where(is_loose, np.inf, np.linalg.norm(root, axis=1))
        is_fitted, names = unknowns.low < unknowns.high, np.array(unknowns.names)
        with np.errstate(invalid="ignore"):
            rows = np.where(is_loose[:, None], np.nan, root / errors[:, None])[is_fitted]

        self.best = unknowns.fields(x)
        self.errors = unknowns.fields(torch.tensor(errors)).map(as_increment)
        coords = dict.fromkeys(["parameter", "parameter_in"], names[is_fitted])
        self.correlation = Scalar(rows @ rows.T, 2, dims=list(coords), coords=coords).rename("correlation")
        self.undetermined: list[str] = names[is_loose].tolist()
        parts = {"best": self.best, "errors": self.errors}
        self._flat: dict[str, Value] = {f"{part}/{x}": parts[part][x] for part in parts for x in self.best}
        self._flat["correlation"] = self.correlation

        unit = next(iter(estimate.problem.forms.values())).units
        rms = f"{estimate.misfit / max(estimate.count, 1) ** 0.5:.3g} {_shown(unit)}".rstrip()
        summary = f"Fit to {counted(estimate.count, 'residual')}, with a root mean square of {rms}"
        units = [_shown(value.units) for value in self.best.values() for _ in range(value._data.numel())]
        notes = np.select(
            [is_loose, ~is_fitted, estimate.on_bound < 0, estimate.on_bound > 0],
            ["not determined", "held", "on its lower bound", "on its upper bound"],
            "",
        )
        table = [[Cell(""), Cell("best", "number"), Cell("error", "number"), Cell(""), Cell("")]]
        for name, best, error, unit, note in zip(names, estimate.x, errors, units, notes, strict=True):
            numbers = Cell(f"{best:.6g}", "number"), Cell(f"{error:.3g}", "number")
            table.append([Cell(name), *numbers, Cell(unit), Cell(note)])
        self._text = "\n".join([*text_table([[Cell(summary)]]), *text_table(table, "  ")])

    def __getitem__(self, name: str) -> Value:
        return self._flat[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._flat)

    def __len__(self) -> int:
        return len(self._flat)

    def __repr__(self) -> str:
        return self._text


def _shown(unit: str | None) -> str:
    return "" if unit in (None, "1") else str(unit)

"""Measures of stress and strain, and principal values and directions. An `R2` must be symmetric."""
# mypy: disable-error-code="empty-body"

import functools
from typing import Any

import torch

from ..._core import COMPARED, SAME, Operation, Rule, entry_point, power
from ..._kernels import spectral, tensors
from ...axes import Labels
from .._matrices import R2, SR2
from .._scalar import Scalar
from .._vectors import Vec
from ._define import Formula, calls

__all__ = [
    "equivalent_strain",
    "invariants",
    "lode_parameter",
    "pressure",
    "principal_directions",
    "principal_values",
    "tresca",
    "triaxiality",
    "von_mises",
]


def _measure(
    name: str, rule: Rule, formula: Formula, gives: type = Scalar, blocked: bool = True, **options: Any
) -> Operation:
    """An operation on an `SR2`, or on an `R2` that is checked to be symmetric."""
    measure = Operation(name, rule, **options)
    measure.formula(SR2, gives=gives, blocked=blocked)(formula)
    measure.formula(R2, gives=gives, blocked=True)(tensors.if_symmetric(formula, name))
    return measure


@calls(_measure("von_mises", SAME, tensors.von_mises, real=True))
def von_mises(stress: SR2 | R2) -> Scalar:
    """The equivalent stress √(3/2 s:s), where s is the deviator. Its slope is 0 where s vanishes.

    Examples:
        >>> from neml2.types import SR2, von_mises
        >>> von_mises(SR2.fill(200, 0, 0)).data.item()
        200.0
    """


@calls(_measure("equivalent_strain", SAME, lambda strain: tensors.von_mises(strain) / 1.5, real=True))
def equivalent_strain(strain: SR2 | R2) -> Scalar:
    """The equivalent strain √(2/3 e:e), where e is the deviator. A change of volume does not count.

    Examples:
        >>> from neml2.types import SR2, equivalent_strain
        >>> equivalent_strain(SR2.fill(0.5, -0.25, -0.25)).data.item()
        0.5
    """


@calls(_measure("tresca", SAME, spectral.principal_range, real=True))
def tresca(stress: SR2 | R2) -> Scalar:
    """σ1 − σ3, which is twice the greatest shear stress.

    Examples:
        >>> from neml2.types import SR2, tresca
        >>> round(tresca(SR2.fill(100, 20, -50)).data.item(), 9)
        150.0
    """


@calls(_measure("pressure", SAME, lambda stress: tensors.symmetric_trace(stress) / -3, blocked=False))
def pressure(stress: SR2 | R2) -> Scalar:
    """−tr(σ)/3, which is positive in compression.

    Examples:
        >>> from neml2.types import SR2, pressure
        >>> pressure(SR2.fill(-30, 0, 0)).data.item()
        10.0
    """


def _triaxiality(stress: torch.Tensor) -> torch.Tensor:
    return tensors.symmetric_trace(stress) / (3 * tensors.von_mises(stress))


@calls(_measure("triaxiality", COMPARED, _triaxiality, real=True))
def triaxiality(stress: SR2 | R2) -> Scalar:
    """The mean stress over the von Mises stress: ⅓ in uniaxial tension, ±inf if hydrostatic, NaN at zero.

    Examples:
        >>> from neml2.types import SR2, triaxiality
        >>> triaxiality(SR2.fill(200, 0, 0)).data.item()
        0.3333...
    """


@calls(_measure("lode_parameter", COMPARED, spectral.lode_parameter, real=True))
def lode_parameter(stress: SR2 | R2) -> Scalar:
    """(2σ2 − σ1 − σ3)/(σ1 − σ3): −1 in uniaxial tension, 0 in shear, 1 in compression, NaN if hydrostatic.

    Examples:
        >>> from neml2.types import SR2, lode_parameter
        >>> round(lode_parameter(SR2.fill(200, 50, 0)).item(), 9)
        -0.5
    """


_first = _measure("invariants", SAME, tensors.symmetric_trace, blocked=False)
_second = _measure("invariants", power(2), tensors.second_invariant)
_third = _measure("invariants", power(3), tensors.symmetric_determinant)


@entry_point()
def invariants(A: SR2 | R2) -> tuple[Scalar, Scalar, Scalar]:
    """The principal invariants I1 = tr A, I2 = ((tr A)² − A:A)/2 and I3 = det A.

    Examples:
        >>> from neml2.types import SR2, invariants
        >>> [invariant.data.item() for invariant in invariants(SR2.fill(1, 2, 4))]
        [7.0, 14.0, 8.0]
    """
    return _first(A), _second(A), _third(A)


_principal = functools.partial(_measure, real=True, new_axis=("principal", Labels([1, 2, 3])))


@calls(_principal("principal_values", SAME, spectral.principal_values))
def principal_values(A: SR2 | R2) -> Scalar:
    """The eigenvalues, largest first, on a new last sub axis `principal` with the labels 1, 2, 3.

    Their error is at the level of rounding, relative to the norm of A. Gradients are finite even for repeated
    eigenvalues, each of which gets an equal share of the gradient of their sum.

    Examples:
        >>> from neml2.types import SR2, principal_values
        >>> values = principal_values(SR2.fill(1, 1, 5, 0, 0, 2))
        >>> values.dims, values.data.round(decimals=9).tolist()
        (('principal',), [5.0, 3.0, -1.0])
    """


@calls(_principal("principal_directions", COMPARED, spectral.principal_directions, Vec))
def principal_directions(A: SR2 | R2) -> Vec:
    """The unit eigenvectors, on the same axis `principal` as `principal_values`.

    They form a right-handed frame. The signs of the first two are chosen so that their largest component is
    positive. For repeated eigenvalues the directions are not unique, and one valid frame is returned.

    Examples:
        >>> from neml2.types import SR2, principal_directions
        >>> directions = principal_directions(SR2.fill(1, 5, 3))
        >>> directions.dims, directions.data.round().int().tolist()
        (('principal', 'vec'), [[0, 1, 0], [0, 0, 1], [1, 0, 0]])
    """

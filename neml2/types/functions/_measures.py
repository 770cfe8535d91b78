"""Measures of stress and strain, and principal values and directions. An `R2` must be symmetric."""

from collections.abc import Callable

import torch

from ..._core import COMPARED, SAME, Operation, entry_point, power
from ..._kernels import spectral, tensors
from ...axes import Labels
from .._matrices import R2, SR2
from .._scalar import Scalar
from .._vectors import Vec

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


def _declare(
    measure: Operation,
    formula: Callable[[torch.Tensor], torch.Tensor],
    gives: type[Scalar | Vec] = Scalar,
    blocked: bool = True,
) -> None:
    measure.formula(SR2, gives=gives, blocked=blocked)(formula)
    measure.formula(R2, gives=gives, blocked=True)(tensors.if_symmetric(formula, measure.name))


_von_mises = Operation("von_mises", SAME, real=True)
_declare(_von_mises, tensors.von_mises)


@entry_point()
def von_mises(stress: SR2 | R2) -> Scalar:
    """The equivalent stress √(3/2 s:s), where s is the deviator. Its slope is 0 where s vanishes.

    Examples:
        >>> from neml2.types import SR2, von_mises
        >>> von_mises(SR2.fill(200, 0, 0)).data.item()
        200.0
    """
    return _von_mises(stress)


_equivalent_strain = Operation("equivalent_strain", SAME, real=True)
_declare(_equivalent_strain, lambda strain: tensors.von_mises(strain) / 1.5)


@entry_point()
def equivalent_strain(strain: SR2 | R2) -> Scalar:
    """The equivalent strain √(2/3 e:e), where e is the deviator. A change of volume does not count.

    Examples:
        >>> from neml2.types import SR2, equivalent_strain
        >>> equivalent_strain(SR2.fill(0.5, -0.25, -0.25)).data.item()
        0.5
    """
    return _equivalent_strain(strain)


_tresca = Operation("tresca", SAME, real=True)
_declare(_tresca, spectral.principal_range)


@entry_point()
def tresca(stress: SR2 | R2) -> Scalar:
    """σ1 − σ3, which is twice the greatest shear stress.

    Examples:
        >>> from neml2.types import SR2, tresca
        >>> round(tresca(SR2.fill(100, 20, -50)).data.item(), 9)
        150.0
    """
    return _tresca(stress)


_pressure = Operation("pressure", SAME)
_declare(_pressure, lambda stress: tensors.symmetric_trace(stress) / -3, blocked=False)


@entry_point()
def pressure(stress: SR2 | R2) -> Scalar:
    """−tr(σ)/3, which is positive in compression.

    Examples:
        >>> from neml2.types import SR2, pressure
        >>> pressure(SR2.fill(-30, 0, 0)).data.item()
        10.0
    """
    return _pressure(stress)


_triaxiality = Operation("triaxiality", COMPARED, real=True)
_declare(_triaxiality, lambda stress: tensors.symmetric_trace(stress) / (3 * tensors.von_mises(stress)))


@entry_point()
def triaxiality(stress: SR2 | R2) -> Scalar:
    """The mean stress over the von Mises stress: ⅓ in uniaxial tension, ±inf if hydrostatic, NaN at zero.

    Examples:
        >>> from neml2.types import SR2, triaxiality
        >>> triaxiality(SR2.fill(200, 0, 0)).data.item()
        0.3333...
    """
    return _triaxiality(stress)


_lode_parameter = Operation("lode_parameter", COMPARED, real=True)
_declare(_lode_parameter, spectral.lode_parameter)


@entry_point()
def lode_parameter(stress: SR2 | R2) -> Scalar:
    """(2σ2 − σ1 − σ3)/(σ1 − σ3): −1 in uniaxial tension, 0 in shear, 1 in compression, NaN if hydrostatic.

    Examples:
        >>> from neml2.types import SR2, lode_parameter
        >>> round(lode_parameter(SR2.fill(200, 50, 0)).item(), 9)
        -0.5
    """
    return _lode_parameter(stress)


_first, _second, _third = [Operation("invariants", rule) for rule in (SAME, power(2), power(3))]
_declare(_first, tensors.symmetric_trace, blocked=False)
_declare(_second, tensors.second_invariant)
_declare(_third, tensors.symmetric_determinant)


@entry_point()
def invariants(A: SR2 | R2) -> tuple[Scalar, Scalar, Scalar]:
    """The principal invariants I1 = tr A, I2 = ((tr A)² − A:A)/2 and I3 = det A.

    Examples:
        >>> from neml2.types import SR2, invariants
        >>> [invariant.data.item() for invariant in invariants(SR2.fill(1, 2, 4))]
        [7.0, 14.0, 8.0]
    """
    return _first(A), _second(A), _third(A)


_PRINCIPAL = ("principal", Labels([1, 2, 3]))

_principal_values = Operation("principal_values", SAME, real=True, new_axis=_PRINCIPAL)
_declare(_principal_values, spectral.principal_values)


@entry_point()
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
    return _principal_values(A)


_principal_directions = Operation("principal_directions", COMPARED, real=True, new_axis=_PRINCIPAL)
_declare(_principal_directions, spectral.principal_directions, gives=Vec)


@entry_point()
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
    return _principal_directions(A)

"""Rotation, stretch, strain and stress at finite strain. F is a deformation gradient, F_ij = ∂x_i/∂X_j."""

from typing import Literal

from ..._core import COMPARED, DIMENSIONLESS, SCALED, Operation, entry_point, named_after
from ..._kernels import kinematics, tensors
from .._matrices import R2, SR2

__all__ = [
    "almansi_strain",
    "cauchy_stress",
    "first_piola",
    "green_strain",
    "log_strain",
    "polar",
    "second_piola",
]

_rotation = Operation("polar", COMPARED, real=True)
_rotation.formula(R2, gives=R2, blocked=True)(kinematics.rotation)
_right_stretch, _left_stretch = Operation("polar", SCALED), Operation("polar", SCALED)
_right_stretch.formula(R2, R2, gives=SR2, blocked=True)(kinematics.right_stretch)
_left_stretch.formula(R2, R2, gives=SR2, blocked=True)(kinematics.left_stretch)


@entry_point()
def polar(F: R2, side: Literal["right", "left"] = "right") -> tuple[R2, SR2]:
    """The polar decomposition of `F`: returns (R, U) with F = R U, or for `side="left"` (R, V) with F = V R.

    Both are NaN where det F is not positive.

    Examples:
        >>> from neml2.types import R2, polar
        >>> R, U = polar(R2.from_components(xy=-3, yx=2, zz=1))
        >>> round(R.component("yx").item(), 9), U.to_voigt()[:3].round(decimals=9).tolist()
        (1.0, [2.0, 3.0, 1.0])
    """
    if side not in ("right", "left"):
        raise ValueError(f"polar knows no side {side!r}. Give 'right' for F = R U, or 'left' for F = V R.")
    R = _rotation(F)
    stretch = (_right_stretch if side == "right" else _left_stretch)(F, R)
    return named_after("rotation", [F], R), named_after(f"{side}_stretch", [F], stretch)


_spatial_log_strain = Operation("log_strain", DIMENSIONLESS, real=True)
_spatial_log_strain.formula(R2, gives=SR2, blocked=True)(kinematics.spatial_log_strain)
_material_log_strain = Operation("log_strain", DIMENSIONLESS, real=True)
_material_log_strain.formula(R2, gives=SR2, blocked=True)(kinematics.material_log_strain)


@entry_point()
def log_strain(F: R2, frame: Literal["spatial", "material"] = "spatial") -> SR2:
    """Hencky's strain ln V, or with `frame="material"` ln U. It is NaN where det F is not positive.

    Examples:
        >>> from neml2.types import R2, log_strain
        >>> log_strain(R2.from_components(xx=2, yy=1, zz=1)).component("xx").item()
        0.6931...
    """
    if frame not in ("spatial", "material"):
        raise ValueError(f"log_strain knows no frame {frame!r}. Give 'spatial' (ln V) or 'material' (ln U).")
    return (_spatial_log_strain if frame == "spatial" else _material_log_strain)(F)


_green_strain = Operation("green_strain", DIMENSIONLESS, real=True)
_green_strain.formula(R2, gives=SR2, blocked=True)(kinematics.green_strain)


@entry_point()
def green_strain(F: R2) -> SR2:
    """The Green-Lagrange strain (FᵀF − I)/2. It is NaN where det F is not positive.

    Examples:
        >>> from neml2.types import R2, green_strain
        >>> green_strain(R2.from_components(xx=2, yy=1, zz=1)).component("xx").item()
        1.5
    """
    return _green_strain(F)


_almansi_strain = Operation("almansi_strain", DIMENSIONLESS, real=True)
_almansi_strain.formula(R2, gives=SR2, blocked=True)(kinematics.almansi_strain)


@entry_point()
def almansi_strain(F: R2) -> SR2:
    """The Euler-Almansi strain (I − (F Fᵀ)⁻¹)/2. It is NaN where det F is not positive.

    Examples:
        >>> from neml2.types import R2, almansi_strain
        >>> almansi_strain(R2.from_components(xx=2, yy=1, zz=1)).component("xx").item()
        0.375
    """
    return _almansi_strain(F)


_cauchy_stress = Operation("cauchy_stress", SCALED, real=True)
_cauchy_stress.formula(R2, R2, gives=SR2, blocked=True)(kinematics.cauchy_stress)


@entry_point()
def cauchy_stress(P: R2, F: R2) -> SR2:
    """The Cauchy (true) stress for the first Piola stress `P`: the symmetric part of P Fᵀ / det F.

    `F` is the deformation gradient. The result is NaN where det F is not positive.

    Examples:
        >>> from neml2.types import R2, cauchy_stress
        >>> F = R2.from_components(xx=4, yy=0.5, zz=0.5)
        >>> cauchy_stress(R2.from_components(xx=100), F).component("xx").item()
        400.0
    """
    return _cauchy_stress(P, F)


_first_piola = Operation("first_piola", SCALED, real=True)
_first_piola.formula(SR2, R2, gives=R2, blocked=True)(kinematics.first_piola)
_first_piola.formula(R2, R2, gives=R2, blocked=True)(
    tensors.if_symmetric(kinematics.first_piola, "first_piola")
)


@entry_point()
def first_piola(stress: SR2 | R2, F: R2) -> R2:
    """The first Piola stress of a Cauchy stress σ: det(F) σ F⁻ᵀ. It is NaN where det F is not positive.

    Examples:
        >>> from neml2.types import R2, SR2, first_piola
        >>> F = R2.from_components(xx=4, yy=0.5, zz=0.5)
        >>> first_piola(SR2.fill(400, 0, 0), F).component("xx").item()
        100.0
    """
    return _first_piola(stress, F)


_second_piola = Operation("second_piola", SCALED, real=True)
_second_piola.formula(SR2, R2, gives=SR2, blocked=True)(kinematics.second_piola)
_second_piola.formula(R2, R2, gives=SR2, blocked=True)(
    tensors.if_symmetric(kinematics.second_piola, "second_piola")
)


@entry_point()
def second_piola(stress: SR2 | R2, F: R2) -> SR2:
    """The second Piola stress of a Cauchy stress σ: det(F) F⁻¹ σ F⁻ᵀ. It is NaN where det F is not positive.

    Examples:
        >>> from neml2.types import R2, SR2, second_piola
        >>> F = R2.from_components(xx=4, yy=0.5, zz=0.5)
        >>> second_piola(SR2.fill(400, 0, 0), F).component("xx").item()
        25.0
    """
    return _second_piola(stress, F)

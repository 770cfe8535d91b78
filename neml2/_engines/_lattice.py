"""Orientations that come from a file which states their lattice."""

from collections.abc import Sequence

from .._core import Core

LATTICE = "lattice"  # a scalar coordinate, since that survives every conversion and file


def require_symmetry(function: str, orientations: Sequence[object], symmetry: object) -> None:
    """Without symmetry, two equivalent orientations of a crystal would count as far apart."""
    for value in orientations if symmetry is None else ():
        if isinstance(value, Core) and LATTICE in value._scalars:
            raise ValueError(
                f"{function}: these are orientations of crystals with the lattice "
                f"{value._scalars[LATTICE].values[0]}, so it needs symmetry=, such as 'cubic', "
                "for one phase at a time. For plain rotations, use .drop_vars('lattice')."
            )

"""What the entries of a value are (numbers, rotations or codes for text), and which verbs suit them."""

from collections.abc import Sequence

import torch

from .._compat import is_compiling
from .._core import Core, CoreT, common_dtype, moved, recast
from .._kernels.dtypes import computable, is_inexact

# The name of the scalar coordinate that holds the lattice of orientations from a file. Unlike an attr, a
# coordinate survives every conversion and file format.
LATTICE = "lattice"

_ARITHMETIC_VERBS = {
    *("sum", "mean", "std", "var", "median", "quantile", "cumsum", "diff", "dot", "polyfit", "gradient"),
    *("interp", "interpolate_na", "differentiate", "integrate", "cumulative_integrate"),
    "interpolation",  # on a mesh
}


def in_dtype(value: CoreT, dtype: torch.dtype) -> CoreT:
    """The same physical components in a wider dtype. Integers that become floats get their Mandel weights."""
    data = value._data
    if data.dtype == dtype:
        return value
    data = computable(data) if dtype == torch.int64 else data
    return moved(value, recast(data, data.to(dtype), value._layout))


def inexact(value: CoreT) -> CoreT:
    """The value itself if it is floating or complex, and otherwise the value in float64."""
    return value if is_inexact(value._data) else in_dtype(value, torch.float64)


def in_common_dtype(values: Sequence[CoreT]) -> list[CoreT]:
    dtype = common_dtype(values)
    return [in_dtype(value, dtype) for value in values]


def is_rotation(value: Core) -> bool:
    """Whether the entries are rotations. Tangents, booleans and counts of a rotation type are not."""
    return value._ROTATION is not None and not value._layout.k and is_inexact(value._data)


def holds_codes(value: Core) -> bool:
    """Whether the numbers stand for texts, as those that `idxmax` returns for an axis with text labels."""
    return not is_compiling() and "flag_meanings" in value._stored_attrs


def refuse_codes(value: Core, verb: str) -> None:
    """Raise if the value holds codes, and `verb` is one that does arithmetic on entries."""
    if verb in _ARITHMETIC_VERBS and holds_codes(value):
        raise ValueError(
            f"{verb} has no meaning here, because the numbers are codes that stand for the texts in the attr "
            "'flag_meanings'. Compare with a text first, as in (x == 'wind').mean(), or count each code with "
            "x.groupby(x).count(). To compute with the codes as numbers, use x + 0."
        )


def holds_rotations(value: Core, verb: str) -> bool:
    """`is_rotation` for a verb that takes both rotations and numbers. Raises for entries that are neither."""
    refuse_codes(value, verb)
    if value._ROTATION and not (value._layout.k or is_inexact(value._data) or value.dtype == torch.bool):
        raise TypeError(
            f"{verb} cannot tell whether these {type(value).__name__} integers are rotations or counts. "
            "Convert rotations with .to(torch.float64), and take a .component(...) of counts."
        )
    if value.dtype.is_complex and is_rotation(value):
        raise TypeError(f"{verb} of rotations takes real numbers, not {value.dtype}.")
    return is_rotation(value)


def refuse_rotations(value: Core, verb: str) -> None:
    """Raise for rotations, and also for codes if `verb` does arithmetic on entries."""
    refuse_codes(value, verb)
    if is_rotation(value):
        raise TypeError(
            f"{verb} has no meaning for the rotations in a {type(value).__name__}. Use mean or interp, "
            "which respect them, or work on a Scalar such as dist(a, b) or .component(...)."
        )


def require_symmetry(function: str, orientations: Sequence[object], symmetry: object) -> None:
    """Raise if orientations have a lattice but no symmetry: equivalent ones would seem far apart."""
    for value in orientations if symmetry is None else ():
        if isinstance(value, Core) and LATTICE in value._scalars:
            raise ValueError(
                f"{function}: these are orientations of crystals with the lattice "
                f"{value._scalars[LATTICE].values[0]}, so it needs symmetry=, such as 'cubic', "
                "for one phase at a time. For plain rotations, use .drop_vars('lattice')."
            )

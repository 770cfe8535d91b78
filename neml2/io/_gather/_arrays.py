"""Arrays with their components on one axis. Labels, a known program or `order=` turn them into types."""

import contextlib
import os
import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._fields import TYPES, Order, components_of, is_stress, parse_order
from ..._xarray import Key, lazy_variable, pick, role_in_name
from ...axes import is_plain_components
from ._shears import WITH_SHEARS, Shears, with_plain_shears

# A key in `encoding`: the order of components that the array's program uses. Its shears are physical.
KNOWN_ORDER = "neml2_order"

_STEM_AND_AXES = re.compile(r"(.*?)([xyz]{1,2})")
_ROWS = "xx xy xz yx yy yz zx zy zz"
_FELUPE = ("Logarithmic Strain", "Principal Values of Logarithmic Strain")

# Each row: a program, the arrays that identify its files, a pattern for array names, and the order of the
# components by an entry's shape. FEniCSx and Akantu are absent, as is FElupe's VTK: their files do not say.
_KNOWN: list[tuple[str, tuple[str, ...], str, dict[tuple[int, ...], str]]] = [
    ("OpenGeoSys", ("OGS_VERSION",), r"(sigma|epsilon)(_avg)?", {(4,): "xx yy zz xy", (6,): "vtk"}),
    ("OpenGeoSys", ("OGS_VERSION",), r"principal_stress_vector_[123]", {(3,): "x y z"}),
    ("Kratos", (), r"(CAUCHY|PK2)_STRESS_VECTOR", {(6,): "vtk"}),
    ("DAMASK", (), r"phase/.*/O( / .*)?", {(4,): "w x y z"}),
    ("DAMASK", (), r"\w+/mechanical/([FL](_[eip])?|[PS]|sigma|epsilon_.*?)(#\d+)?( / .*)?", {(9,): _ROWS}),
    ("FElupe", _FELUPE, r"Deformation Gradient", {(3, 3): _ROWS}),
]
# Names of arrays that may have two or three components without being vectors.
_NO_VECTOR = re.compile(
    r"(?i)stress|strain|stretch|sigma|epsilon|tensor|voigt|princ|eig(?!h)|invariant|euler(?!ian)"
    r"|rgb|colou?r|tcoord|texture|(?<![a-z])(d?sig(?!n)|d?eps|angle)|^(s|tau|[lpe]?e)$"
)


def typed_arrays(
    path: Path, dataset: xr.Dataset, stated: Order | Mapping[str, Order] | None, shears: Shears
) -> dict[str, xr.Variable]:
    """Convert each array whose order of components is known into a type. Returns them by name."""
    found: dict[str, Order] = {}
    scalings: dict[str, str | None] = {}
    chosen = stated if isinstance(stated, Mapping) else {}
    for name in map(str, dataset.data_vars):
        variable = dataset.variables[name]
        if name not in chosen and not (variable.ndim and is_plain_components(variable.dims[-1])):
            continue
        dim, width = (variable.dims[-1], variable.shape[-1]) if variable.ndim else (None, 0)
        labels = [str(x) for x in dataset.variables[dim].values] if dim in dataset.variables else []
        if order := order_by_names(labels):
            is_plain = is_stress(name) or all(re.fullmatch("[xyz]{2}", x) for x in suffixes_of(labels))
        elif order := chosen.get(name):
            is_plain = False
            if len(order.columns) != width or role_in_name(dim):
                raise ValueError(
                    f"order= lists {len(order.columns)} components, but {name!r} of {path} has the axes "
                    f"{dict(variable.sizes)}. The last must have that size; write - for a column to skip."
                )
        elif known := variable.encoding.get(KNOWN_ORDER):
            order, is_plain = parse_order(known), True
        elif isinstance(stated, Order) and len(stated.columns) == width and not suffixes_of(labels):
            order, is_plain = stated, False
        else:
            continue
        found[name] = order
        if order.kind in WITH_SHEARS:
            scalings[name] = "tensor" if is_plain else None
    factors = shears.factors(scalings)
    return {
        name: with_plain_shears(_typed(dataset.variables[name], order), order.kind, factors.get(name, 1))
        for name, order in found.items()
        if name in factors or name not in scalings
    }


def complete_order(order: object) -> Order:
    if absent := (parsed := parse_order(order)).absent:
        raise ValueError(
            f"order={order!r} lacks {' '.join(absent)}. Add '{absent[0]}=0' if it is 0, or '{absent[0]}=nan' "
            "if it is unknown. The stress zz is not zero in plane strain, nor the strain zz in plane stress."
        )
    return parsed


def order_by_names(labels: Sequence[str]) -> Order | None:
    """The order that component names such as `XY`, `stress_yx`, `S12` or `F_01` give, or None."""
    suffixes = suffixes_of(labels)
    # Normal components may have a stem of their own, and one letter: `sigma_x` beside `tau_xy`.
    parts = [match.groups() for suffix in suffixes if (match := _STEM_AND_AXES.fullmatch(suffix))]
    if len(parts) == len(suffixes) == 6 and len({(stem, len(x), len(set(x))) for stem, x in parts}) == 2:
        suffixes = [min(axes) + max(axes) for _, axes in parts]
    with contextlib.suppress(ValueError):
        return complete_order(suffixes)
    return None


def suffixes_of(labels: Sequence[str]) -> list[str]:
    """The components' names without their common stem. Empty if they only count, as `s_1`, `s_2` do."""
    stem = os.path.commonprefix(list(labels))  # noqa: RUF071 (these are not paths)
    if re.search("(?<![a-z])[xyz]$", stem, re.IGNORECASE):  # `s_xx` and `s_xy` have the stem `s_`, not `s_x`
        stem = stem[:-1]
    suffixes = [name.removeprefix(stem).lower() for name in labels]
    counts = [[str(number + start) for number in range(len(labels))] for start in (0, 1)]
    return [] if suffixes in counts else suffixes


def _typed(variable: xr.Variable, order: Order) -> xr.Variable:
    cls, lead = TYPES[order.kind], list(variable.sizes.items())[:-1]
    sizes = dict([*lead, *zip(cls.BASE_DIMS, cls.BASE_SHAPE, strict=True)])
    dtype = np.result_type(variable.dtype, *[1.0 for x in order.constants.values() if x])
    typed = lazy_variable(partial(_read_typed, variable, order, dtype), sizes, dtype, variable.attrs)
    typed.encoding = variable.encoding
    return typed


def _read_typed(variable: xr.Variable, order: Order, dtype: Any, key: Key) -> NDArray[Any]:
    lead, wanted = variable.ndim - 1, components_of(order.kind)
    block = variable[key[:lead]].values
    if order.columns != wanted:
        block = block.take([order.columns.index(x) if x in order.columns else 0 for x in wanted], -1)
        block = block.astype(dtype, copy=False)
        for component in order.constants.keys() - set(order.columns):
            block[..., wanted.index(component)] = order.constants[component]
    block = block.reshape(*block.shape[:-1], *TYPES[order.kind].BASE_SHAPE)
    return pick(block, (slice(None),) * lead + key[lead:])


def known_order(name: str, shape: tuple[int, ...], names: Collection[str], may_be_vector: bool) -> str | None:
    """The order of an array's components if its program is known, as `order=` takes it, else None.

    The shears are then physical components. `names` are those of all the file's arrays.
    """
    for _, marks, pattern, orders in _KNOWN:
        if shape in orders and all(mark in names for mark in marks) and re.fullmatch(pattern, name):
            return orders[shape]
    return " ".join("xyz"[: shape[0]]) if may_be_vector and not _NO_VECTOR.search(name) else None

"""Joins a Dataset's components into types, and its integration points into an axis. Nothing is read."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._core import shared_attrs
from ..._fields import TYPES, is_stress
from .._errors import closed_on_error
from .._xarray import (
    FORMAT_ATTR,
    STEPWISE,
    UNITS_ATTR,
    Key,
    base_coords,
    is_stepwise,
    lazy_like,
    read_roles,
    recorded_unit,
    stacked,
    write_roles,
)
from ._format import SAVED_BY_US, Format, PlainShears
from ._grouping import distinct_names, in_one_unit
from ._schemes import ComponentSet, find_sets, point_in
from ._shears import Shears, divisors

POINT_AXIS = "qp"


class _Field(NamedTuple):
    name: str  # the one that it wishes for
    suffix: str  # for when that is taken
    variable: xr.Variable
    sources: list[str]
    may_end_in_point: bool = False  # unlike `backstress_1_xx`, whose number counts something else


def read_gathered(
    reader: Format, path: Path, options: Mapping[str, Any], keep: Collection[str], even_ours: bool
) -> xr.Dataset:
    """What a reader gives, with its sets joined. Those of their members that are in `keep` stay as well.

    A file that we saved states its types, so it stays as it is unless `even_ours` or `shear=` is given.
    """
    shears = Shears(options.get("shear"))
    others = {option: value for option, value in options.items() if option != "shear"}
    dataset = reader.read(path, shears, **others) if reader.shares_shears else reader.read(path, **others)
    is_ours = FORMAT_ATTR in dataset.attrs or dataset.encoding.get(SAVED_BY_US)
    with closed_on_error(dataset):
        if not is_ours or even_ours or options.get("shear") is not None:
            # A file of ours may have been made of a table of Mandel stresses.
            dataset = _gathered(path, dataset, shears, "none" if is_ours else reader.plain_shears, keep)
        shears.finish(path)
    return dataset


def _gathered(
    path: Path, dataset: xr.Dataset, shears: Shears, plain: PlainShears, keep: Collection[str]
) -> xr.Dataset:
    if plain == "all":
        _rescale(dataset, shears)
    base = {dim for dim, role in read_roles(dataset).items() if role == "base"}
    variables = {str(name): x for name, x in dataset.variables.items() if name not in dataset.coords}
    numeric = {name: variable for name, variable in variables.items() if variable.dtype.kind in "iuf"}
    scalars = {name: variable for name, variable in numeric.items() if base.isdisjoint(variable.dims)}
    kinds = [kind for kind in TYPES if _has_our_order(dataset, kind)]
    typed = _typed_fields(path, scalars, kinds, shears, plain)
    used = {source for field in typed for source in field.sources}
    fields = [_Field(name, "", x, [name], name in scalars) for name, x in numeric.items() if name not in used]
    fields, points = fields + typed, 0
    if POINT_AXIS not in (*dataset.dims, *dataset.variables):
        fields, points = _with_points(fields, base | {dim for cls in TYPES.values() for dim in cls.BASE_DIMS})
    # Three numbered letters are too little to go by, unless the number has turned out to be a point's.
    fields = [x for x in fields if not x.may_end_in_point or _is_tensor(x.variable.dims)]
    new = [field for field in fields if field.variable is not numeric.get(field.name)]
    if not new:
        return dataset
    result = _replaced(dataset, new, keep)
    if points:
        result = write_roles(
            result.assign_coords({POINT_AXIS: np.arange(1, points + 1)}), {POINT_AXIS: "sub"}
        )
    result.encoding = dataset.encoding
    result.set_close(dataset.close)
    return result


def _is_tensor(dims: Collection[Hashable]) -> bool:
    return "sr2" in dims or "r2_i" in dims


def _has_our_order(dataset: xr.Dataset, kind: str) -> bool:
    """Whether a type's axes are absent, or labelled as we would. Another program's need not be."""
    ours = base_coords(TYPES[kind].BASE_DIMS)
    return all(
        [dataset[dim].values.tolist() == ours[dim].values.tolist() for dim in ours if dim in dataset.dims]
    )


def _typed_fields(
    path: Path, scalars: dict[str, xr.Variable], kinds: list[str], shears: Shears, plain: PlainShears
) -> list[_Field]:
    by_axes: dict[tuple[Hashable, ...], list[str]] = {}
    for name, variable in scalars.items():
        by_axes.setdefault(variable.dims, []).append(name)
    sets = [found for names in by_axes.values() for found in find_sets(names) if found.kind in kinds]
    sixes = [found for found in sets if found.kind == "sr2"]
    # Two sets of one name are one tensor to `shear=`, so the more doubtful speaks for both.
    defaults: dict[str, str | None] = {}
    for found in sixes:
        stem = _without_point(found.stem)
        defaults[stem] = defaults.get(stem, "tensor") and _usual_shear(found, plain)
    factors = shears.factors(defaults)
    fields = []
    for found in sets:
        factor = factors.get(_without_point(found.stem)) if found.kind == "sr2" else 1.0
        parts = [scalars[name] for name in found.members]
        units = [recorded_unit(part.attrs) for part in parts]
        none_is_pure = "%" in units or any(UNITS_ATTR in part.attrs for part in parts)
        if factor is not None and in_one_unit(path, found.name, units, none_is_pure=none_is_pure):
            cls = TYPES[found.kind]
            variable = _joined(parts, dict(zip(cls.BASE_DIMS, cls.BASE_SHAPE, strict=True)), parts[0].ndim)
            variable = _with_plain_shears(variable, factor)
            fields.append(_Field(found.name, f"_{found.kind}", variable, found.members, bool(found.number)))
    return fields


def _without_point(name: str) -> str:
    """`shear=` names a tensor without the number of its point."""
    point = point_in(name, may_end_in_it=False)
    return point[0] if point else name


def _usual_shear(found: ComponentSet, plain: PlainShears) -> str | None:
    if found.is_lettered and plain != "stresses":
        return "tensor" if plain == "all" else None
    return "tensor" if is_stress(_without_point(found.stem)) else None


def _rescale(dataset: xr.Dataset, shears: Shears) -> None:
    """`shear=` also holds for the tensors that the reader has taken to be plain."""
    names = [str(name) for name, x in dataset.variables.items() if x.dims[-1:] == ("sr2",) and name != "sr2"]
    factors = shears.factors(dict.fromkeys(map(_without_point, names), "tensor"))
    scaled = {name: factor for name in names if (factor := factors[_without_point(name)]) != 1}
    dataset.update({name: _with_plain_shears(dataset.variables[name], scaled[name]) for name in scaled})


def _with_plain_shears(variable: xr.Variable, factor: float) -> xr.Variable:
    if factor == 1:
        return variable
    dtype = np.result_type(variable.dtype, 1.0)
    return lazy_like(variable, partial(_read_divided, variable, divisors(factor).astype(dtype)), dtype)


def _read_divided(variable: xr.Variable, by: NDArray[Any], key: Key) -> Any:
    return variable[key].values.astype(by.dtype, copy=False) / by[key[-1]]


def _with_points(fields: list[_Field], base: Collection[Hashable]) -> tuple[list[_Field], int]:
    """The fields with those of the points joined, and the number of points, which a tensor must vouch for."""
    families: dict[tuple[Any, ...], list[tuple[int, _Field]]] = {}
    for field in fields:
        dims = field.variable.dims
        point = point_in(field.name, field.may_end_in_point)
        if point and "element" in dims:
            key = (point[0], dims, str(field.variable.attrs.get("units")))
            families.setdefault(key, []).append((point[1], field))
    whole = {
        key: [field for _, field in sorted(family, key=lambda entry: entry[0])]
        for key, family in families.items()
        if sorted([number for number, _ in family]) == list(range(1, len(family) + 1))
    }
    points = max([len(family) for key, family in whole.items() if _is_tensor(key[1])], default=0)
    if points < 2:
        return fields, 0
    joined, used = [], set[int]()
    for (stem, dims, _), family in whole.items():
        if len(family) == points:
            at = len([dim for dim in dims if dim not in base])
            variable = _joined([field.variable for field in family], {POINT_AXIS: points}, at)
            joined.append(
                _Field(stem, f"_{POINT_AXIS}", variable, [x for each in family for x in each.sources])
            )
            used.update(map(id, family))
    return [field for field in fields if id(field) not in used] + joined, points


def _joined(parts: Sequence[xr.Variable], sizes: dict[Any, int], at: int) -> xr.Variable:
    units = next(({"units": part.attrs["units"]} for part in parts if "units" in part.attrs), {})
    joined = stacked(parts, sizes, at, shared_attrs([part.attrs for part in parts]) | units)
    joined.encoding[STEPWISE] = all(map(is_stepwise, parts))
    return joined


def _replaced(dataset: xr.Dataset, new: Sequence[_Field], keep: Collection[str]) -> xr.Dataset:
    """Each new field takes the place of the first of its sources."""
    owners = {source: number for number, field in enumerate(new) for source in field.sources}
    stay = {name for name in dataset.variables if name not in owners or name in keep}
    taken = [*map(str, (*stay, *dataset.dims)), POINT_AXIS]
    names = distinct_names([(field.name, field.suffix) for field in new], taken)
    variables: dict[Hashable, xr.Variable] = {}
    for name, variable in dataset.variables.items():
        if name in owners:
            variables[names[owners[str(name)]]] = new[owners[str(name)]].variable
        if name in stay:
            variables[name] = variable
    dims = [dim for field in new for dim in field.variable.dims if dim not in dataset.dims]
    coords = {name: variables.pop(name) for name in dataset.coords} | base_coords(dims)
    return xr.Dataset(variables, coords, dataset.attrs)

"""The differences between two datasets, found a block at a time."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from .._mesh import Mesh, MeshParts
from .._units import UNCHANGED, Conversion, UnitError, conversion, same_unit
from .._xarray import (
    base_coords,
    component_axis,
    known_positions,
    packed_name,
    read_roles,
    recorded_unit,
    repack,
)
from ..axes import first_difference, show_label
from ._fields import NUMBER_KINDS, fields_of, parts, type_name

# Converting the packing or the unit changes a number by up to 2 ulp, which does not count as a difference.
_ROUNDING_ULPS = 2
# --atol is in the units of the fields, so for labels it is capped at this fraction of the largest label.
_LABEL_ROUNDING = 1e-6


class _Tolerance(NamedTuple):
    rtol: float = 0.0
    atol: float = 0.0
    ulps: int = 0


class _Mismatch(NamedTuple):
    """The largest difference that exceeds the tolerance, and how many entries exceed it."""

    gap: float  # infinite for a NaN against a number, and for text
    where: dict[Hashable, int]
    a: Any
    b: Any
    entries: int


def differences(a: xr.Dataset, b: xr.Dataset, files: tuple[str, str], rtol: float, atol: float) -> list[str]:
    """A line for each difference in structure, then one for each field whose values differ, worst last."""
    repacked = {packed_name(str(dim), "physical") for dim in set(a.dims) ^ set(b.dims) if component_axis(dim)}
    a, b = _comparable(a), _comparable(b)
    roles = read_roles(a), read_roles(b)
    fields = fields_of(a), fields_of(b)

    def contrast(subject: str, first: object, second: object) -> Iterator[str]:
        if first != second:
            yield f"{subject} {first} in {files[0]}, {second} in {files[1]}"

    lines = [
        f"{name}: only in {file}"
        for file, ours, theirs in zip(files, fields, fields[::-1], strict=True)
        for name in ours
        if name not in theirs
    ]
    for dim in dict.fromkeys([*a.dims, *b.dims]):
        if dim in a.dims and dim in b.dims:
            lines += contrast(f"axis {dim}: role", roles[0][dim], roles[1][dim])
            lines += contrast(f"axis {dim}: size", a.sizes[dim], b.sizes[dim])
            if a.sizes[dim] == b.sizes[dim]:
                lines += contrast(f"axis {dim}:", *_label_contrast(a, b, dim, _Tolerance(rtol, atol)))
                lines += contrast(f"axis {dim}: units", *_units(a[dim].variable, b[dim].variable))
        else:
            file, holder = (files[0], fields[0]) if dim in a.dims else (files[1], fields[1])
            if not any(dim in variable.dims for variable in holder.values()):  # else a field is reported
                lines.append(f"axis {dim}: only in {file}")

    mismatches = {}
    for name in filter(fields[1].__contains__, fields[0]):
        x, y = fields[0][name], fields[1][name]
        change = _conversion(recorded_unit(y.attrs), recorded_unit(x.attrs))
        lines += contrast(f"{name}: units", *_units(x, y)) if change is None else ()
        unlike = list(contrast(f"{name}:", type_name(x, roles[0]), type_name(y, roles[1])))
        if not unlike and set(x.dims) != set(y.dims):
            unlike += contrast(f"{name}: axes", x.dims, y.dims)
        lines += unlike
        if not unlike and dict(x.sizes) == dict(y.sizes):
            change = change or UNCHANGED
            ulps = _ROUNDING_ULPS * ((not repacked.isdisjoint(x.dims)) + (change != UNCHANGED))
            if mismatch := _compare(x, y, _Tolerance(rtol, atol, ulps), change):
                mismatches[name] = mismatch

    for name, mismatch in mismatches.items():
        size = fields[0][name].size
        lines.append(f"{name}: {mismatch.entries:,} of {size:,} differ, most{_describe(a, mismatch)}")
    if mismatches:
        worst = max(mismatches, key=lambda name: mismatches[name].gap)
        lines.append(f"worst: {worst}{_describe(a, mismatches[worst])}")
    return lines


def _comparable(dataset: xr.Dataset) -> xr.Dataset:
    """Physical components in their standard order and spelling, still lazy."""
    dataset = repack(dataset, "physical")
    for dim, labels in base_coords([dim for dim in dataset.dims if dim in dataset.variables]).items():
        positions = known_positions(dataset, dim)
        if positions != sorted(positions):
            dataset = dataset.isel({dim: np.argsort(positions)})
        dataset = dataset.assign_coords({dim: labels[sorted(positions)]})
    return dataset


def _units(a: xr.Variable, b: xr.Variable) -> list[str]:
    """The two units as text, or two empty strings if they are the same."""
    units = [variable.attrs.get("units") for variable in (a, b)]
    return ["", ""] if same_unit(*units) else ["none" if unit is None else repr(unit) for unit in units]


def _conversion(old: str | None, new: str | None) -> Conversion | None:
    """The conversion between two units, or None if one is missing or their dimensions differ."""
    try:
        return conversion(old, new) if old and new else None
    except UnitError:
        return None


def _label_contrast(a: xr.Dataset, b: xr.Dataset, dim: Hashable, tolerance: _Tolerance) -> list[str]:
    """Two descriptions that differ if the labels do. The tolerance applies to floats only, not to ids."""
    if dim not in a.variables or dim not in b.variables:
        return ["labels" if dim in dataset.variables else "no labels" for dataset in (a, b)]
    x, y = a.variables[dim].values, b.variables[dim].values
    kinds = {x.dtype.kind, y.dtype.kind}
    if "f" in kinds and kinds <= set(NUMBER_KINDS):
        rounding = _LABEL_ROUNDING * float(np.max(abs(y[np.isfinite(y)]), initial=0))
        gaps = _gaps(x, y, tolerance._replace(atol=min(tolerance.atol, rounding)))
        position: int | None = next(iter(np.flatnonzero(gaps).tolist()), None)
    else:
        position = first_difference(x, y)
    if position is None:
        return ["", ""]
    return [f"label {position} is {show_label(x[position])}", show_label(y[position])]


def _compare(a: xr.Variable, b: xr.Variable, tolerance: _Tolerance, change: Conversion) -> _Mismatch | None:
    worst, entries = None, 0
    for block in parts(a):
        # Read before transposing: xarray transposes a lazy variable with index arrays of its full size.
        x, y = a.isel(block).values, change.of(b.isel(block).compute().transpose(*a.dims).values)
        gaps = _gaps(np.ravel(x), np.ravel(y), tolerance)
        entries += int(np.count_nonzero(gaps))
        largest = int(gaps.argmax())
        if gaps[largest] > (worst.gap if worst else 0):
            place = np.unravel_index(largest, x.shape)
            index = {dim: block[dim].start + int(i) for dim, i in zip(a.dims, place, strict=True)}
            worst = _Mismatch(float(gaps[largest]), index, x[place], y[place], 0)
    return worst and worst._replace(entries=entries)


def _gaps(a: NDArray[Any], b: NDArray[Any], tolerance: _Tolerance) -> NDArray[np.float64]:
    """|a - b| where that is beyond the tolerance, and 0 elsewhere. NaN agrees with NaN."""
    a, b = (np.char.decode(x, errors="replace") if x.dtype.kind == "S" else x for x in (a, b))
    unequal = (a != b) & ((a == a) | (b == b))
    gaps = np.where(unequal, np.inf, 0.0)
    if a.dtype.kind in NUMBER_KINDS and unequal.any():
        x, y = a[unequal], b[unequal]
        spacing = max((np.finfo(v.dtype).eps for v in (x, y) if v.dtype.kind in "fc"), default=0.0)
        rtol = tolerance.rtol + tolerance.ulps * float(spacing)
        # As Python integers, large ones neither round nor wrap around.
        exact = x.dtype.kind in "biu" and y.dtype.kind in "biu"
        x, y = (v.astype(object if exact else np.result_type(v, np.float64)) for v in (x, y))
        with np.errstate(all="ignore"):
            gap = np.nan_to_num(abs(x - y).astype(float), nan=np.inf, posinf=np.inf)
            allowed = tolerance.atol + rtol * abs(y).astype(float)
        gaps[unequal] = np.where((gap <= allowed) & np.isfinite(gap), 0.0, gap)
    return gaps


def _describe(dataset: xr.Dataset, mismatch: _Mismatch) -> str:
    places, component = [], []
    for dim, position in mismatch.where.items():
        if dim not in dataset.variables:
            places.append(f"{dim}[{position}]")
        elif component_axis(dim):
            component.append((str(dim).endswith(("_j", "_in")), str(dataset.variables[dim].values[position])))
        else:
            places.append(f"{dim}={show_label(dataset.variables[dim].values[position])}")
    if component:
        labels = [label for _, label in sorted(component, key=lambda pair: pair[0])]
        places.append(f"component {''.join(labels)}")
    where = f" at {', '.join(places)}" if places else ""
    by = f" (by {mismatch.gap:.3g})" if np.isfinite(mismatch.gap) else ""
    return f"{where}: {show_label(mismatch.a)} against {show_label(mismatch.b)}{by}"


def mesh_differences(meshes: list[Mesh | None], files: tuple[str, str], rtol: float) -> list[str]:
    """Compare the elements and nodes of two meshes, but not blocks and sets, which depend on the format."""
    if meshes[0] is None or meshes[1] is None:
        return []
    a, b = MeshParts.of(meshes[0]), MeshParts.of(meshes[1])
    change = _conversion(b.position.units, a.position.units) or UNCHANGED
    ours, theirs = a.position.to_numpy(), change.of(b.position.to_numpy())
    if ours.shape != theirs.shape or not a.topology.has_elements_of(b.topology):
        return [f"mesh: other elements or nodes in {files[0]} than in {files[1]}"]
    gap, size = np.abs(ours - theirs).max(initial=0), np.abs(theirs).max(initial=0)
    lines = [f"mesh: the nodes lie up to {gap:.6g} apart"] * bool(gap > max(rtol, _LABEL_ROUNDING) * size)
    if a.axis_of_revolution != b.axis_of_revolution:
        lines.append(f"mesh: the axes of revolution are {a.axis_of_revolution} and {b.axis_of_revolution}")
    return lines

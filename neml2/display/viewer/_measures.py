"""What can be shown of a field: its components, and the measures that suit its type."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import torch

from ... import types
from ..._engines import LATTICE, pick
from ..._fields import component_labels, is_stress
from ..._units import same_dimension
from ...crystal import ipf_color
from ...types import R2, SR2, WR2, Value, Vec

_STRAIN = re.compile("strain|eps|^[lp]?ee?$", re.IGNORECASE)
_SYMMETRIES = {"c": "cubic", "h": "hexagonal", "t": "4/mmm"}  # by the first letter of a Pearson symbol
_SAMPLE = 10  # entries along each axis


class Measure(NamedTuple):
    """A function of a field that gives a `Scalar`. `code` is the same in Python, with {} for the field."""

    title: str
    function: Callable[[Any], Value]
    code: str


def measures_of(name: str, value: Value, attrs: Mapping[str, Any]) -> list[Measure]:
    """The measures of a field, the most commonly wanted first. `attrs` are those of the whole `Fields`."""
    parts = [_component(title, labels) for title, labels in component_labels(value).items()]
    if value.dtype.is_complex:
        return list(map(_modulus, parts or [_WHOLE]))
    if not (parts and value.dtype.is_floating_point):
        return parts or [_WHOLE]
    if value._ROTATION:
        return [*_colours(value, attrs), *parts]
    if isinstance(value, SR2) or (isinstance(value, R2) and _is_symmetric(value)):
        return [*_equivalents(name, value), *map(_principal, (1, 2, 3)), *parts]
    if isinstance(value, R2):
        return [*parts, _call("norm", types.norm), _call("determinant", types.det)]
    return [_call("magnitude", types.norm), *parts] if isinstance(value, Vec | WR2) else parts


_WHOLE = Measure("", lambda value: value, "{}")


def _call(title: str, function: Callable[[Any], Value]) -> Measure:
    return Measure(title, function, f"{function.__name__}({{}})")


def _component(title: str, labels: tuple[Any, ...]) -> Measure:
    return Measure(title, lambda x: x.component(*labels), f"{{}}.component({', '.join(map(repr, labels))})")


def _modulus(part: Measure) -> Measure:
    return Measure(f"modulus {part.title}".strip(), lambda x: abs(part.function(x)), f"abs({part.code})")


def _principal(number: int) -> Measure:
    title, code = f"principal {number}", f"principal_values({{}}).sel(principal={number})"
    return Measure(title, lambda x: types.principal_values(x).sel(principal=number, drop=True), code)


def _equivalents(name: str, value: Value) -> list[Measure]:
    """Equivalent stress and strain differ by a factor of 1.5, so an ambiguous field starts with its norm."""
    of_stress = [_call("von Mises", types.von_mises), _call("Tresca", types.tresca)]
    of_stress.append(_call("pressure", types.pressure))
    of_strain = [_call("equivalent strain", types.equivalent_strain), _call("trace", types.tr)]
    if is_stress(name) or (value._unit and same_dimension(value._unit, "Pa")):
        return of_stress
    return of_strain if _STRAIN.search(name) else [_call("norm", types.norm), of_stress[0], *of_strain]


def _is_symmetric(value: Value) -> bool:
    """Check a sample of the entries. If another entry is not symmetric, the measures raise."""
    for position, size in enumerate(value.shape[:-2]):
        value = pick(value, position, slice(None, None, max(size // _SAMPLE, 1)))
    rows = value.compute()._data.detach().reshape(-1, 3, 3).nan_to_num()
    return bool(torch.all((rows - rows.mT).abs().sum((1, 2)) <= 1e-6 * rows.abs().sum((1, 2))))


def _colours(value: Value, attrs: Mapping[str, Any]) -> Iterator[Measure]:
    """The colours of inverse pole figures, where the file states the lattice of each phase."""
    if LATTICE not in value._scalars or "phase" not in value._auxiliary:
        return
    by_symmetry: dict[str, list[str]] = {}
    for phase in dict.fromkeys(value.coords["phase"].tolist()):
        if symmetry := _SYMMETRIES.get(str(attrs.get(f"lattice_{phase}"))[0]):
            by_symmetry.setdefault(symmetry, []).append(phase)
    for symmetry, phases in by_symmetry.items():
        for axis, direction in {"z": (0, 0, 1), "x": (1, 0, 0), "y": (0, 1, 0)}.items():
            title = f"IPF {axis} of {', '.join(phases)}"
            code = f"ipf_color({{}}.sel(phase={phases!r}), {direction}, {symmetry!r})"
            yield Measure(title, partial(_ipf, phases, direction, symmetry), code)


def _ipf(phases: list[str], direction: Any, symmetry: Any, orientation: Any) -> Value:
    return ipf_color(orientation.sel(phase=phases), direction, symmetry)

"""A CalculiX result as a lazy Dataset. A field is NaN wherever and whenever it was not written."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..._xarray import (
    add_topology,
    base_coords,
    stepwise_variable,
    warning_if_damaged,
    with_notes,
    write_roles,
)
from ...axes import warn
from ...types.verbs import WEIGHTS_ATTR
from .._errors import explained
from .._gather import KNOWN_ORDER
from ._dat import TITLE, Dat, Keys
from ._frd import Frd
from ._job import memory_mapped, model_of_dat, model_of_frd
from ._model import Model, group_into_blocks, topology_of
from ._records import Array, Frame, Record, find

_FRD = re.compile(rb"    1C.*\n(    1[UP].*\n)*    [12]")
_DAT = re.compile(r"E I G E N V A L U E   O U T|B U C K L I N G   F A C|S T E P +\d+\s+INCREMENT")
# For each kind of frame: its axis, the name of its value, and what messages call it.
_AXES = {
    "time": ("time", "time", "times"),
    "mode": ("mode", "frequency", "modes at the frequencies"),
    "buckling": ("mode", "buckling_factor", "buckling modes with the factors"),
    "harmonic": ("frequency", "frequency", "a harmonic response at the frequencies"),
    "reference": ("time", "time", "the state under a buckling load, at the time"),
}
# CalculiX solves an axisymmetric job as a sector of 2°, and a .dat has these quantities for that sector.
_EXTENSIVE = re.compile(r"force|total_|section_|heat_gen|volume|mass|(internal|kinetic)_energy(_imag)?$")
_LAYER_ANGLE = np.radians(1) / np.sqrt(3)  # between the sector's midplane and each of two layers of points
_MATRIX = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])  # the column of a .dat for each component of a tensor


class _Axis(NamedTuple):
    """The nodes or the elements."""

    ids: Array  # ascending
    positions: Array  # the position of each id on the Dataset's axis
    rules: Array  # as from `Model.points`, or zeros if unknown
    is_axisymmetric: Array


def recognises(path: Path, head: bytes) -> bool:
    start = head[:2000].decode("latin-1").lstrip()[:200]
    is_frd = _FRD.match(head) or (path.suffix.lower() == ".frd" and head.startswith(b"    1"))
    is_dat = _DAT.match(start) or TITLE.match(start) or "for all contact elements and time" in start
    return bool(is_frd or is_dat)


def read(path: Path, analysis: int | None = None, blocks: str | Sequence[str] = ()) -> xr.Dataset:
    """Reads the mesh now, and the numbers of each step when they are needed."""
    model: Model | None
    keys: Keys = {"qp": []}
    with memory_mapped(path) as opened:
        if is_frd := opened[1][:5] == b"    1" and opened[1][5:6].isalpha():
            frd = Frd(*opened)
            model, suffixes = model_of_frd(path, frd.model)
            frames = frd.frames(suffixes)
        else:
            frames, keys = (dat := Dat(*opened)).frames(), dat.keys
    frames = _choose_analysis(path, frames, analysis)
    if not is_frd:
        model = model_of_dat(path, keys)
    names = [name.upper() for name in ([blocks] if isinstance(blocks, str) else blocks)]
    if model is None:
        if names or keys["node"] + keys["element"] + keys["qp"]:
            warn(f"{path} is read without a mesh. To get one, put the .frd or the .inp of its job beside it.")
        found = [[x[:, 0] for x in some] for some in (keys["node"], keys["element"] + keys["qp"])]
        node, element = (_plain_axis(np.unique(np.concatenate([np.zeros(0, int), *x]))) for x in found)
        dataset = _dataset(path, frames, node, element, keys["qp"], "")
        if "element" in dataset.variables:
            dataset.variables["element"].attrs[WEIGHTS_ATTR] = "volume"  # so that a mean asks for weights
        return dataset

    groups = group_into_blocks(path, model, names)
    positions, is_axisymmetric = np.argsort(np.concatenate([rows for _, rows in groups])), model.are("CAX")
    element = _Axis(model.element_ids, positions, model.points(), is_axisymmetric)
    suffix = "_2deg" if is_axisymmetric.any() and not is_frd else ""
    dataset = _dataset(path, frames, _plain_axis(model.node_ids), element, keys["qp"], suffix)
    position = xr.Variable(("node", "vec"), model.position * [1, 1, not model.is_plane()])
    dataset["position"] = position
    dataset["block"] = "element", np.repeat(np.arange(1, len(groups) + 1), [len(x) for _, x in groups])
    dataset.coords.update(base_coords(["vec"]))
    with warning_if_damaged(path):
        if is_axisymmetric.any() and model.are("CP|D?C3D").any():
            raise ValueError("it has both axisymmetric and other elements")
        is_unknown = model.is_plane() and not model.are(".").any()
        axis = "y" if is_axisymmetric.any() else "other" if is_unknown else None
        add_topology(dataset, topology_of(model, groups), xr.DataArray(position.copy()), axis)
    return dataset


def _choose_analysis(path: Path, frames: list[Frame], number: int | None) -> list[Frame]:
    """An analysis is a sequence of frames of one kind whose times, or mode numbers, rise."""
    analyses: list[list[Frame]] = []
    for last, frame in zip([None, *frames], frames, strict=False):
        if last is None or last.kind != frame.kind or last.label >= frame.label:
            analyses.append([])
        analyses[-1].append(frame)
    usual = [x for x in analyses if x[0].kind != "reference"]
    if number is None and len(usual) < 2:
        return usual[0] if usual else []
    if isinstance(number, int) and 1 <= number <= len(analyses):
        return analyses[number - 1]
    entries = [
        f"analysis={at} for {_AXES[x[0].kind][2]} {x[0].value:g}" + f" to {x[-1].value:g}" * (len(x) > 1)
        for at, x in enumerate(analyses[:10], 1)
    ]
    fault = "holds several analyses" if number is None else f"has no analysis {number!r}"
    more = f"; and so on to {len(analyses)}" * (len(analyses) > 10)
    raise ValueError(f"{path} {fault}. Give {'; '.join(entries) or 'none'}{more}.")


def _plain_axis(ids: Array) -> _Axis:
    return _Axis(ids, np.arange(len(ids)), np.zeros((len(ids), 2), int), np.zeros(len(ids), bool))


def _dataset(
    path: Path, frames: list[Frame], node: _Axis, element: _Axis, points: list[Array], suffix: str
) -> xr.Dataset:
    axes = {"node": node, "element": element}
    coords: dict[str, Any] = {dim: x.ids[np.argsort(x.positions)] for dim, x in axes.items() if len(x.ids)}
    along, value_name, _ = _AXES[frames[0].kind if frames else "time"]
    if frames:
        coords[along] = [frame.label for frame in frames]
    if value_name != along:
        coords[value_name] = xr.Variable(along, [x.value for x in frames], with_notes({}, auxiliary=True))
    series: dict[tuple[str, str, int, str | None], dict[int, list[Record]]] = {}
    for at, frame in enumerate(frames):
        for record in frame.records:
            series.setdefault(record[:4], {}).setdefault(at, []).append(record)
    if any(place == "qp" for _, place, _, _ in series):
        known = element.rules[:, 0]
        others = [x[known[find(element.ids, x[:, 0])] == 0, 1].max(initial=0) for x in points]
        coords["qp"] = np.arange(1, max(known.max(), *others) + 1)
    variables = {}
    for (name, place, width, order), records in series.items():
        dims = {"": [], "qp": ["element", "qp"]}.get(place, [place])
        sizes = {dim: len(coords[dim]) for dim in dims} | ({f"component_{width}": width} if width > 1 else {})
        read_step = partial(_read_step, path, records, axes.get(place, element), sizes)
        variable = stepwise_variable(read_step, {"time": len(frames)} | sizes, float)
        variable.dims, variable.encoding[KNOWN_ORDER] = (along, *sizes), order
        name += suffix if _EXTENSIVE.match(name) else ""
        variables[f"{name}_{width}" if name in variables else name] = variable
    dataset = xr.Dataset(variables, coords)
    return write_roles(dataset, {str(x): "sub" for x in dataset.dims if re.match("qp|component_", str(x))})


def _read_step(
    path: Path, records: dict[int, list[Record]], axis: _Axis, sizes: dict[str, int], step: int
) -> Array:
    result = np.full(tuple(sizes.values()), np.nan)
    for record in records.get(step, []):
        with explained(f"{path} is damaged in its {record.name}"):
            keys, values = record.read()
            if not record.place:
                result[...] = values.reshape(result.shape)
                continue
            if ((at := find(axis.ids, keys[:, 0])) < 0).any() or keys[:, 1:].min(initial=1) < 1:
                raise ValueError(f"the mesh lacks the row {keys[np.argmin(at)]}")
            index = [axis.positions[at], *(keys[:, 1:] - 1).T]
            if record.place == "qp" and (axis.rules[at, 1] > 1).any():
                rotate = axis.is_axisymmetric[at] & (bool(record.order) and "_local" not in record.name)
                index, values = _in_midplane(index, values, axis.rules[at], rotate)
            result[tuple(index)] = values if record.width > 1 else values[:, 0]
    return result


def _in_midplane(index: list[Array], values: Array, rules: Array, rotate: Array) -> tuple[list[Array], Array]:
    """Reduce the layers of points of plane elements, which CalculiX solves as bricks or wedges, to one.

    The result is the middle layer of three, or the mean of two. `index` has each row's element and point.
    `rotate` marks the rows of axisymmetric elements whose global components must be rotated to the midplane.
    """
    (elements, points), (size, layers) = index, rules.T
    layer = points // np.maximum(size, 1)
    front, back = (layers == 2) & (layer == 0), (layers == 2) & (layer == 1)
    for rows, angle in [(rotate & front, -_LAYER_ANGLE), (rotate & back, _LAYER_ANGLE)]:
        axes = np.array([[np.cos(angle), 0, np.sin(angle)], [0, 1, 0], [-np.sin(angle), 0, np.cos(angle)]])
        if values.shape[1] == 3:
            values[rows] = values[rows] @ axes.T
        elif rows.any():
            tensors = axes @ values[rows][:, _MATRIX] @ axes.T
            values[rows] = tensors[:, [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
    values[back] = (values[front] + values[back]) / 2
    kept = (layers == 1) | (layer == 1)
    return [elements[kept], (points - size * (layers > 1))[kept]], values[kept]

"""A result of CalculiX as a lazy Dataset. A field is NaN wherever and whenever it was not written."""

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
from ._columns import Array, find
from ._dat import Dat
from ._frames import AXES, Frame, Record, chosen_analysis
from ._frd import Frd
from ._job import mapped, model_of_dat, model_of_frd
from ._layers import in_midplane
from ._model import Model, block_order, topology_of
from ._tables import TITLE

_FRD = re.compile(rb"    1C.*\n(    1[UP].*\n)*    [12]")
_DAT = re.compile(r"E I G E N V A L U E   O U T|B U C K L I N G   F A C|S T E P +\d+\s+INCREMENT")
# In an axisymmetric job, a .dat has these for the sector that is solved.
_EXTENSIVE = re.compile(r"force|total_|section_|heat_gen|volume|mass|(internal|kinetic)_energy(_imag)?$")


class _Axis(NamedTuple):
    """Ascending ids, with each one's place on the axis. Elements also have their points and layers."""

    ids: Array
    places: Array
    rules: Array | None = None
    is_axisymmetric: Array | None = None


def recognises(path: Path, head: bytes) -> bool:
    start = head[:2000].decode("latin-1").lstrip()[:200]
    is_frd = _FRD.match(head) or (head and path.suffix.lower() == ".frd" and head.startswith(b"    1"))
    return bool(
        is_frd or _DAT.match(start) or TITLE.match(start) or "for all contact elements and time" in start
    )


def read(path: Path, analysis: int | None = None, blocks: str | Sequence[str] = ()) -> xr.Dataset:
    """The mesh is read now, and each step's numbers when they are needed."""
    model: Model | None
    keys: dict[str, list[Array]] = {"qp": []}
    with mapped(path) as opened:
        if is_frd := opened[1][:5] == b"    1" and opened[1][5:6].isalpha():
            frd = Frd(*opened)
            model, suffixes = model_of_frd(path, frd.model)
            frames = frd.frames(suffixes)
        else:
            frames, keys = (dat := Dat(*opened)).frames(), dat.tables.keys
    frames = chosen_analysis(path, frames, analysis)
    if not is_frd:
        model = model_of_dat(path, keys)
    names = [name.upper() for name in ([blocks] if isinstance(blocks, str) else blocks)]
    if model is None:
        if names or keys["node"] + keys["element"] + keys["qp"]:
            warn(f"{path} comes without a mesh, which would need the .frd or the .inp of its job beside it.")
        found = [keys["node"], keys["element"] + keys["qp"]]
        ids = [np.unique(np.concatenate([np.zeros(0, int), *[x[:, 0] for x in each]])) for each in found]
        node, element = (_Axis(x, np.arange(len(x))) for x in ids)
        dataset = _dataset(path, frames, node, element, keys["qp"], "")
        if "element" in dataset.variables:
            dataset.variables["element"].attrs[WEIGHTS_ATTR] = "volume"  # so that a mean asks for weights
        return dataset

    groups = block_order(path, model, names)
    places, is_axisymmetric = np.argsort(np.concatenate([rows for _, rows in groups])), model.are("CAX")
    node = _Axis(model.node_ids, np.arange(len(model.node_ids)))
    element = _Axis(model.element_ids, places, model.points(), is_axisymmetric)
    suffix = "_2deg" if is_axisymmetric.any() and not is_frd else ""
    dataset = _dataset(path, frames, node, element, keys["qp"], suffix)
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


def _dataset(
    path: Path, frames: list[Frame], node: _Axis, element: _Axis, points: list[Array], suffix: str
) -> xr.Dataset:
    coords: dict[str, Any] = {}
    for name, axis in [("node", node), ("element", element)]:
        coords |= {name: axis.ids[np.argsort(axis.places)]} if len(axis.ids) else {}
    along, label, _ = AXES[frames[0].kind if frames else "time"]
    if frames:
        coords[along] = [frame.label for frame in frames]
    if label != along:
        coords[label] = xr.Variable(along, [frame.value for frame in frames], with_notes({}, auxiliary=True))
    series: dict[tuple[str, str, int, str | None], dict[int, list[Record]]] = {}
    for at, frame in enumerate(frames):
        for record in frame.records:
            series.setdefault(record[:4], {}).setdefault(at, []).append(record)
    if any(place == "qp" for _, place, _, _ in series):
        rules = np.zeros((len(element.ids), 2), int) if element.rules is None else element.rules
        others = [x[rules[find(element.ids, x[:, 0]), 0] == 0, 1].max(initial=0) for x in points]
        coords["qp"] = np.arange(1, max(rules[:, 0].max(), *others) + 1)
    variables = {}
    for (name, place, width, order), records in series.items():
        dims = {"": [], "qp": ["element", "qp"]}.get(place, [place])
        sizes = {dim: len(coords[dim]) for dim in dims} | ({f"component_{width}": width} if width > 1 else {})
        read_step = partial(_read_step, path, records, node if place == "node" else element, sizes)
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
            index = [axis.places[at], *(keys[:, 1:] - 1).T]
            if record.place == "qp" and axis.rules is not None and axis.is_axisymmetric is not None:
                rules, is_global = axis.rules[at], bool(record.order) and "_local" not in record.name
                if (rules[:, 1] > 1).any():
                    kept, values = in_midplane(index[1], values, rules, axis.is_axisymmetric[at] & is_global)
                    index[1] -= np.where(rules[:, 1] > 1, rules[:, 0], 0)
                    index, values = [x[kept] for x in index], values[kept]
            result[tuple(index)] = values if record.width > 1 else values[:, 0]
    return result

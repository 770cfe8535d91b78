"""What files of format 1 have in another form."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..._mesh import MeshParts
from ..._xarray import described_topology, read_fields
from ...axes import Labels
from ...types import Vec
from .._files import bytes_to_read, require_memory

MESH_GROUP = "neml2_mesh"


def mesh_of_format_1(path: Path, group: xr.Dataset) -> MeshParts:
    """The mesh had a group of its own, with the blocks' rows end to end."""
    require_memory(path, bytes_to_read(group.variables.values()), "its mesh")
    description, position = (
        json.loads(group.attrs["mesh"]),
        read_fields(group[["position"]], None)["position"],
    )
    if not isinstance(position, Vec):
        raise ValueError("its positions are no vectors")
    ids = position._labels["node"], Labels(group["element"].values, group["element"].attrs)
    ends = np.cumsum([np.prod(block["shape"]) for block in description["blocks"]], dtype=int)
    rows = np.split(group["connectivity"].values, ends)
    sets = [group[name].values for name in ("set_nodes", "set_elements", "set_sides")]
    return MeshParts(described_topology(description, ids, rows, sets), position, description["axis"])


def without_added_name(attrs: dict[Any, Any]) -> dict[Any, Any]:
    """In a split file, this attribute repeated the name that was there only because CF asks for one."""
    added = attrs.pop("neml2_added_name", None)
    return {key: x for key, x in attrs.items() if key not in ("long_name", "standard_name") or x != added}

"""What an Exodus file holds rightly, but ParaView's reader shows wrongly or not at all."""

from collections.abc import Sequence

import numpy as np

from ...axes import warn
from .._files import OnMesh
from ._results import Field

_UNSHOWN_TYPES = ("quad5", "tet5", "tet14", "wedge16", "wedge20", "wedge21", "hex9")


def warn_of_paraview(source: OnMesh, fields: Sequence[Field], results: dict[str, list[str]]) -> None:
    for block in source.mesh.topology.blocks:
        if (kind := block.type) and kind.name in _UNSHOWN_TYPES and len(block.connectivity):
            way = "write .vtu or .pvd" if kind.vtk_nodes == len(kind.nodes) else "use the grid of to_pyvista"
            warn(f"ParaView cannot show {kind.name} elements from Exodus. For it, {way}.")
    if source.times is not None and len(np.unique(source.times)) < len(source.times):
        warn("ParaView shows only one of the steps with the same time. Use drop_duplicates('time').")
    joined: dict[tuple[str, str, int], Field] = {}  # ParaView groups by stem and length of suffix
    for field in fields:
        for number in field.numbers.flat if field.place != "global" else ():
            stem, _, suffix = results[field.place][number].rpartition("_")
            other = joined.setdefault((field.place, stem.lower(), len(suffix)), field)
            typed = [each for each in (other, field) if stem in each.stems and each.inner]
            if other is not field and typed:
                stray = field if typed[0] is other else other
                warn(
                    f"ParaView will take {stray.name!r} for a component of {typed[0].name!r}, and not show "
                    "that as it is. Give it a longer suffix, or none."
                )
                break
        if field.place == "node" and source.nodes is not None and field.name.lower().startswith("dis"):
            warn(f"ParaView moves the nodes by {field.name!r}, which is NaN at those that were not selected.")

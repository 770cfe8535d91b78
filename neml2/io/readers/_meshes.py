"""How a reader offers a file's mesh, which is read only for those who ask."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import xarray as xr

from ..._mesh import Mesh
from ...axes import warn
from .._storage import positions_on

MeshReader = Callable[[], Mesh | None]

_KEY = "neml2_mesh"


def offer_mesh(dataset: xr.Dataset, read: MeshReader) -> None:
    """`read` is called while the Dataset is open, if at all. Whatever it raises becomes a warning."""
    dataset.encoding[_KEY] = read


def take_mesh(path: Path, dataset: xr.Dataset) -> MeshReader:
    """The offer, which leaves the Dataset: xarray would pass it on to results that lie on no mesh."""
    read = dataset.encoding.pop(_KEY, None)
    return no_mesh if read is None else partial(_mesh_if_sound, path, dataset, read)


def no_mesh() -> None:
    return None


def _mesh_if_sound(path: Path, dataset: xr.Dataset, read: MeshReader) -> Mesh | None:
    try:
        if (mesh := read()) is not None:
            for axis in ("element", "node"):
                positions_on(mesh, dataset, axis)
    except Warning:
        raise
    except Exception as error:
        cause = str(error).partition(". ")[0].removesuffix(".")  # the remedies are for meshes built by hand
        warn(f"the mesh of {path} cannot be read, so its fields come without one: {cause}.")
        return None
    return mesh

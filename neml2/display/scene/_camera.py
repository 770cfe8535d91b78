"""The direction from which a mesh is seen."""

from typing import Any

import numpy as np
import torch

from ..._mesh import is_plane
from ._patches import Array

_OBLIQUE = np.array([1.0, -1.6, 1.2])


def camera_for(position: Array, view: Any = None, cut_normal: Array | None = None) -> Array | None:
    """The directions to the right, up, and towards the eye. None for a plane mesh, unless `view` is given.

    By default the eye is on the open side of a cut.
    """
    if view is None:
        if is_plane(torch.from_numpy(position - position[..., :1, :])):
            return None
        normal = np.zeros(3) if cut_normal is None else cut_normal
        view = _OBLIQUE + normal * max(1.2 - _OBLIQUE @ normal, -2 * _OBLIQUE @ normal, 0)
    eye = np.array(view, dtype=float) if np.asarray(view).dtype.kind in "iuf" else np.zeros(0)
    if eye.shape != (3,) or not eye.any() or not np.isfinite(eye).all():
        raise ValueError(f"view is the direction towards the eye, such as (1, -1, 1), not {view!r}.")
    right = np.cross([0, 0, 1] if eye[:2].any() else [0, 1, 0], eye)
    frame = np.array([right, np.cross(eye, right), eye])
    return np.asarray(frame / np.linalg.norm(frame, axis=1, keepdims=True))

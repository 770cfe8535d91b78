"""The mean and the interpolation of rotations, on plain tensors of MRPs (..., 3) or quaternions (..., 4)."""

import math

import torch
from torch import Tensor

from ..axes import Positions
from . import quaternions
from .basics import direction, dot


def rotation_mean(data: Tensor, axes: Positions, weights: Tensor | None, skipna: bool) -> Tensor:
    """The rotation whose quaternion is the principal eigenvector of Σ w q qᵀ (Markley's mean)."""
    if weights is None:
        weights = data.new_ones((1,) * data.ndim)
    if skipna:
        missing = data.isnan().any(-1, keepdim=True)
        data, weights = data.masked_fill(missing, 1), torch.where(missing, 0, weights)
    q = quaternions.from_either(data)
    moments = ((weights * q)[..., :, None] * q[..., None, :]).sum(axes)
    total = moments.diagonal(dim1=-2, dim2=-1).sum(-1)[..., None, None]
    undefined = ~total.isfinite() | (total <= 0)
    moments = moments.masked_fill(undefined, 1) / total.masked_fill(undefined, 4)
    mean = _principal_vector(moments)
    mean = torch.where(mean[..., :1] < 0, -mean, mean)
    return _like(data, mean).masked_fill(undefined[..., 0], math.nan)


def _principal_vector(matrix: Tensor) -> Tensor:
    """The eigenvector of the largest eigenvalue of a symmetric matrix of trace 1.

    eigh's own gradient is NaN where the other eigenvalues coincide, as they do for equal rotations. So the
    gradient comes from a Newton step, which starts at the solution and leaves its value as it is.
    """
    values, vectors = torch.linalg.eigh(matrix.detach())
    v = vectors[..., -1:]
    eigenvalue = v.mT @ matrix @ v
    identity = torch.eye(4, dtype=matrix.dtype, device=matrix.device)
    tied = (values[..., -1] - values[..., -2] < 100 * torch.finfo(matrix.dtype).eps)[..., None, None]
    jacobian = torch.where(tied, identity, eigenvalue * identity - matrix + v @ v.mT)
    return direction((v + torch.linalg.inv_ex(jacobian).inverse @ (matrix @ v - eigenvalue * v))[..., 0])


def slerp(start: Tensor, end: Tensor, fraction: Tensor) -> Tensor:
    """The rotation that lies `fraction` of the shorter way from `start` to `end`."""
    a, b = quaternions.from_either(start), quaternions.from_either(end)
    b = torch.where(dot(a, b)[..., None] < 0, -b, b)
    half_turns = quaternions.arc(a, b)[..., None] / math.tau  # the angle between a and b, over π
    # sin(tθ) / sin θ through sinc, which is smooth where the rotations are equal.
    rest = 1 - fraction
    q = rest * torch.sinc(rest * half_turns) * a + fraction * torch.sinc(fraction * half_turns) * b
    return _like(start, q / torch.sinc(half_turns))


def _like(data: Tensor, q: Tensor) -> Tensor:
    """A unit quaternion in the form that `data` has; an MRP comes with norm at most 1."""
    return quaternions.to_mrp(q) if data.shape[-1] == 3 else q

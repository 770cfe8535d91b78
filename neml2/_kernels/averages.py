"""The mean and the interpolation of rotations, on plain tensors of MRPs (..., 3) or quaternions (..., 4)."""

import math

import torch
from torch import Tensor

from .._compat import can_read
from ..axes import Positions
from . import quaternions
from .basics import direction, dot
from .symmetry import LaueClass, fundamental, misorientation, nearest_symmetry

# A cluster converges in one or two rounds. Traced code cannot test for that, so it runs a fixed number.
_MOST_ROUNDS, _TRACED_ROUNDS = 100, 4
_CANDIDATES = 3


def rotation_mean(
    data: Tensor, axes: Positions, weights: Tensor | None, skipna: bool, laue: LaueClass | None = None
) -> Tensor:
    """The rotation whose quaternion is the principal eigenvector of Σ w q qᵀ (Markley's mean)."""
    if weights is None:
        weights = data.new_ones((1,) * data.ndim)
    if skipna:
        missing = data.isnan().any(-1, keepdim=True)
        data, weights = data.masked_fill(missing, 1), torch.where(missing, 0, weights)
    q = quaternions.from_either(data)
    if laue is not None:
        q = quaternions.product(q, _gathering_turns(q.detach(), axes, weights.detach(), laue))
    mean, undefined = _mean(q, axes, weights)
    mean = torch.where(mean[..., :1] < 0, -mean, mean) if laue is None else fundamental(mean, laue)
    return quaternions.in_form_of(data, mean).masked_fill(undefined, math.nan).squeeze(axes)


def _mean(q: Tensor, axes: Positions, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The mean quaternion, and a mask of where it is undefined. The reduced axes are kept, with size 1."""
    moments = ((weights * q)[..., :, None] * q[..., None, :]).sum(axes, keepdim=True)
    total = moments.diagonal(dim1=-2, dim2=-1).sum(-1)[..., None, None]
    undefined = ~total.isfinite() | (total <= 0)
    moments = moments.masked_fill(undefined, 1) / total.masked_fill(undefined, 4)
    return _principal_vector(moments), undefined[..., 0]


def _gathering_turns(q: Tensor, axes: Positions, weights: Tensor, laue: LaueClass) -> Tensor:
    """The symmetry rotation that brings each orientation closest to the mean of the rotated orientations."""

    def towards(centre: Tensor) -> Tensor:
        return nearest_symmetry(quaternions.product(quaternions.conjugate(q), centre), laue)

    q, _ = torch.broadcast_tensors(q, weights)
    turns = towards(_central_entry(q, axes, weights, laue))
    for _ in range(_MOST_ROUNDS if can_read(q) else _TRACED_ROUNDS):
        before, turns = turns, towards(_mean(quaternions.product(q, turns), axes, weights)[0])
        if can_read(turns) and torch.equal(turns, before):
            break
    return turns


def _central_entry(q: Tensor, axes: Positions, weights: Tensor, laue: LaueClass) -> Tensor:
    """An entry in the main cluster, whatever the order. An outlier as the start could split that cluster."""
    weights = weights.expand(*q.shape[:-1], 1)
    is_absent, total = weights <= 0, weights.sum(axes, keepdim=True)
    best = candidate = _highest_scoring(q, axes, fundamental(q, laue)[..., :1].masked_fill(is_absent, -1))
    least = torch.full_like(total, math.inf)
    # An entry at the mean distance from a candidate is likely to lie in the largest cluster.
    for _ in range(_CANDIDATES):
        distance = misorientation(q, candidate, laue).unsqueeze(-1)
        mean = (weights * distance).sum(axes, keepdim=True) / total
        best, least = torch.where(mean < least, candidate, best), least.minimum(mean)
        candidate = _highest_scoring(q, axes, -(distance - mean).abs().masked_fill(is_absent, math.inf))
    return best


def _highest_scoring(q: Tensor, axes: Positions, score: Tensor) -> Tensor:
    """The first entry with the highest score. The reduced axes are kept, with size 1."""
    score = score.expand(*q.shape[:-1], 1)
    for axis in axes:
        if q.shape[axis]:
            score, position = score.max(axis, keepdim=True)
            q = q.gather(axis, position.expand(*position.shape[:-1], 4))
    return q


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
    return quaternions.in_form_of(start, q / torch.sinc(half_turns))

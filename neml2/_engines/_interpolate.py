"""Finding the two knots that each point lies between."""

from typing import NamedTuple

import torch

from ._index import take, with_unit_base


class Segments(NamedTuple):
    """The segment between two knots that each point lies in. Points outside get the first or last one."""

    lower: torch.Tensor  # the position of the smaller knot, for `take`
    upper: torch.Tensor
    width: torch.Tensor  # this and `fraction` broadcast against the table's entries
    fraction: torch.Tensor


def find_segments(knots: torch.Tensor, order: torch.Tensor, points: torch.Tensor, base_ndim: int) -> Segments:
    """Locate `points` among `knots`, which have one more axis, the last. `order` sorts that axis."""
    last = knots.shape[-1] - 1
    rank = (_search(knots.detach().gather(-1, order), points.detach()) - 1).clamp(0, max(last - 1, 0))
    lower, upper = take(order, [rank]), take(order, [(rank + 1).clamp(max=last)])
    start = take(knots, [lower])
    width = (take(knots, [upper]) - start).masked_fill(upper == lower, 1)
    return Segments(lower, upper, *[with_unit_base(x, base_ndim) for x in (width, (points - start) / width)])


def _search(x: torch.Tensor, t: torch.Tensor) -> torch.Tensor:
    """Count the sorted knots `x` that are at most `t`. Points with the same knots share a search."""
    t = t.expand(torch.broadcast_shapes(x.shape[:-1], t.shape))
    own = [axis for axis in range(t.ndim) if x.shape[axis] != 1]
    shared = [axis for axis in range(t.ndim) if axis not in own]
    rows = t.permute(own + shared)
    found = torch.searchsorted(
        x.squeeze(tuple(shared)).contiguous(), rows[..., None].flatten(len(own)).contiguous(), right=True
    )
    return found.reshape(rows.shape).permute([(own + shared).index(axis) for axis in range(t.ndim)])

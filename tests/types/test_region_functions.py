import numpy as np
import pytest
import torch

from neml2 import AxisError
from neml2 import types as T
from neml2.types import SR2, Scalar, Tensor, Vec
from neml2.types.functions import dot, norm_sq, sum_sub_batch

DIMS = ("seed", "time", "grain", "slip", "cell")
VIEWS = [("dynamic_batch", 1), ("sub_batch", 3)]


def field(offset=0):
    coords = {name: np.arange(3) + (offset if name == "time" else 0) for name in DIMS}
    data = torch.randn([3] * 6, dtype=torch.float64)
    return Vec(data, 2, k_ndim=1, dims=DIMS, coords=coords, attrs={"units": "m"})


@pytest.mark.parametrize(("view", "start"), VIEWS)
@pytest.mark.parametrize(("dims", "axes"), [(0, [0]), (-1, [1]), ([1, 0], [0, 1]), (None, [0, 1]), ([], [])])
@pytest.mark.parametrize(("function", "reference"), [(T.sum, np.sum), (T.mean, np.mean)])
def test_reductions_stay_in_their_region(function, reference, view, start, dims, axes):
    x, axes = field(), tuple(start + axis for axis in axes)
    result = function(getattr(x, view), dims)
    np.testing.assert_allclose(result.data, reference(x.data.numpy(), axes))
    assert list(result.coords) == [name for axis, name in enumerate(DIMS) if axis not in axes]
    assert result.attrs == {"units": "m"}


def test_kept_axes_are_unnamed():
    result = T.sum(field().sub_batch, 0, keepdim=True)
    assert (result.dims[3:5], result.sub_batch_shape) == ((None, "cell"), (1, 3))


def test_the_mean_of_booleans_is_a_physical_fraction():
    flags = SR2(torch.tensor([[True] * 6, [False] * 6]))
    assert T.mean(flags.dynamic_batch).component("xy").item() == pytest.approx(0.5)


def test_diff_takes_the_later_labels():
    x = field()
    result = T.diff(x.sub_batch, 2, -1)
    np.testing.assert_allclose(result.data, np.diff(x.data, 2, 4))
    assert list(result.coords["cell"]) == [2]


@pytest.mark.parametrize("function", [T.sum, T.mean, T.diff, lambda view: T.stack([view])])
@pytest.mark.parametrize("operand", [lambda x: x, lambda x: x.batch, lambda x: x.base, lambda x: x.k])
def test_views_of_a_fixed_or_mixed_region_are_refused(function, operand):
    with pytest.raises(TypeError, match="x.dynamic_batch"):
        function(operand(field()))


@pytest.mark.parametrize(("view", "start"), VIEWS)
@pytest.mark.parametrize(("dim", "axis"), [(0, 0), (-1, 2)])
def test_stack_lines_axes_up_by_name(view, start, dim, axis):
    a, b = field(), field()
    result = T.stack(
        [getattr(a, view), getattr(b.transpose("seed", "grain", "time", "cell", "slip"), view)], dim
    )
    assert torch.equal(result.data, torch.stack([a.data, b.data], start + axis))
    assert (result.dims[start + axis], getattr(result, view).ndim, list(result.coords)) == (
        None,
        3,
        list(DIMS),
    )


def test_cat_finds_the_axis_by_name_and_joins_its_labels():
    a, b = field(), field(offset=3)
    result = T.cat([a.dynamic_batch, b.transpose("seed", "grain", "time", "cell", "slip").dynamic_batch], 0)
    assert torch.equal(result.data, torch.cat([a.data, b.data], 1))
    assert (result.dims, list(result.coords["time"]), result.attrs) == (
        a.dims,
        list(range(6)),
        {"units": "m"},
    )
    assert T.cat([a.batch, a.batch]).sub_batch_shape == (3, 6)


def test_cat_of_base_axes_gives_no_type_s_components():
    block = Tensor(torch.ones(6, 3), dims=("sr2", "vec"))
    assert T.cat([block.base, block.base], 0).dims == (None, "vec")


@pytest.mark.parametrize("join", [T.stack, lambda views: T.cat(views, 0)])
@pytest.mark.parametrize(
    ("values", "error"),
    [
        ([], ValueError),
        ([Scalar.ones(3, 2), Scalar.ones(3, 1)], ValueError),
        ([Scalar.ones(3, 2), Scalar(torch.ones(3, 2), k_ndim=1)], ValueError),
        ([Scalar.ones(3, 2), Scalar(torch.ones(3, 2), 1)], ValueError),
        ([Scalar.ones(1, 1).named("a", "b"), Scalar.ones(1, 1).named("a", "c")], ValueError),
        ([Scalar([1], dims="a"), Scalar([1], dims="b")], ValueError),
        ([Scalar.ones(3, 3), Vec.ones(3)], TypeError),
    ],
)
def test_joining_refuses_unlike_values(join, values, error):
    with pytest.raises(error):
        join([value.dynamic_batch for value in values])


def test_stack_refuses_unequal_labels():
    with pytest.raises(AxisError, match="labels of axis 'time' differ"):
        T.stack([field().sub_batch, field(offset=1).sub_batch])


@pytest.mark.parametrize(
    ("view", "dim", "axis"), [("dynamic_batch", 0, 0), ("dynamic_batch", -1, 1), ("sub_batch", 0, 1)]
)
def test_linspace_and_logspace(view, dim, axis):
    end = Vec(torch.rand(4, 3, dtype=torch.float64), dims="grain")
    ends = getattr(Scalar(0.1), view), getattr(end, view)
    line = T.linspace(*ends, 4, dim)
    np.testing.assert_allclose(line.data, np.linspace(0.1, end.data.numpy(), 4, axis=axis))
    assert (type(line), line.dims[axis], line.sub_batch_ndim) == (Vec, None, view == "sub_batch")
    np.testing.assert_allclose(
        T.logspace(*ends, 4, dim, 2.0).data, np.logspace(0.1, end.data.numpy(), 4, base=2, axis=axis)
    )


def test_align_sub_batch():
    (a, b), rank = T.align_sub_batch(Scalar(1.0), Scalar([1, 2, 3], 1))
    assert (a.sub_batch_shape, b.sub_batch_shape, rank) == ((1,), (3,), 1)
    x, y = Scalar(torch.rand(2, 2), 2, dims=("slip", "cell")), Scalar(torch.rand(2), 1, dims="slip")
    (a, b), rank = T.align_sub_batch(y, x)
    assert torch.equal(a.data * b.data, x.data * y.data[:, None])


def test_sums_over_a_tensor_s_regions():
    data = torch.randn(3, 3, 3, 3)
    t = Tensor(data, 1, 1)
    torch.testing.assert_close(dot(t.base, (2 * t).base).data, 2 * (data**2).sum((2, 3)))
    torch.testing.assert_close(norm_sq(t.base).data, (data**2).sum((2, 3)))
    torch.testing.assert_close(sum_sub_batch(t, 0).data, data.sum(1))
    torch.testing.assert_close(T.sum(t.batch).data, data.sum(0))


def test_views_trace_once_for_every_batch_size():
    def update(x):
        y = T.cat([x.sub_batch, x.sub_batch[:, 1:].sub_batch]).sub_batch.expand_at(2).sub_batch.diagonalize()
        y = T.stack([y.sub_batch, y.sub_batch]).dynamic_batch.unsqueeze().dynamic_batch.squeeze()
        y = T.linspace(y.sub_batch, (2 * y).sub_batch, 3).sub_batch[0].batch[:, 0]
        return (
            T.sum(T.diff(y.sub_batch).sub_batch, None)
            + T.mean(x.sub_batch, [0, 1])
            + x.dynamic_batch[0].sub_batch[0, 0]
        )

    graphs = []
    compiled = torch.compile(
        update, backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True, dynamic=True
    )
    for size in (5, 7):
        x = Vec(
            torch.randn(size, 2, 4, 3), 2, dims=("time", "slip", "cell"), coords={"time": np.arange(size)}
        )
        torch.testing.assert_close(compiled(x).data, update(x).data)
    assert len(graphs) == 1


@pytest.mark.parametrize("base", [(), (3,), (2, 3)])
@pytest.mark.parametrize("eps", [0, 0.5])
def test_the_norm_of_a_tensors_base_is_a_tensor(base, eps):
    data = torch.randn(2, 2, *base)
    block = Tensor(data, 1, 1, dims=("grain", "slip"), coords={"grain": [4, 7]}, attrs={"units": "m"})
    result = T.norm(block.base, eps)
    torch.testing.assert_close(result.data, (data.reshape(2, 2, -1).square().sum(-1) + eps).sqrt())
    assert (type(result), result.roles, result.attrs) == (Tensor, ("batch", "sub"), {"units": "m"})
    assert list(result.coords["grain"]) == [4, 7]


def test_cat_joins_the_directions_of_tangents():
    joined = T.cat([Scalar([[1, 2]], k_ndim=1).k, Scalar([[3, 4]], k_ndim=1).k])
    assert (joined.roles, joined.data.tolist()) == (("k", "batch"), [[1, 2], [3, 4]])


def test_align_sub_batch_never_puts_different_axes_face_to_face():
    with pytest.raises(AxisError, match="face each other"):
        T.align_sub_batch(Scalar([1, 2], 1, dims="slip"), Scalar([1, 2], 1, dims="cell"), Scalar([1], 1))

import numpy as np
import pytest
import torch

from neml2 import AxisError
from neml2.types import R2, SR2, SSR4, Scalar, Tensor, Vec

DIMS = ("seed", "time", "grain", "slip", "cell")
COORDS = {name: [f"{name}{i}" for i in range(3)] for name in DIMS}


@pytest.fixture
def x():
    """Every size is 3, so that a wrong axis cannot hide behind a shape error."""
    return Vec(torch.randn([3] * 6), 2, k_ndim=1, dims=DIMS, coords=COORDS, attrs={"units": "m"})


MASK = torch.tensor([[True, False, True], [False, False, True], [True, True, False]])
KEYS = [
    (0, "b"),
    (-1, "b"),
    ((..., 1), "a"),
    ((1, 2), ""),
    (slice(1, None), "ab"),
    ((None, ..., None), "_ab_"),
    (torch.tensor(1), "b"),
    (np.int64(1), "b"),
    ([2, 0], "ab"),
    ([], "ab"),
    (np.array([0, 2]), "ab"),
    ((slice(None), torch.tensor([True, False, True])), "ab"),
    (torch.tensor([[0, 1], [1, 2]]), "__b"),
    (([0, 1], [1, 2]), "_"),
    (([0, 1], None, [1, 2]), "__"),
    ((0, [1, 2]), "b"),
    (MASK, "_"),
]


@pytest.mark.parametrize(("key", "kept"), KEYS)
@pytest.mark.parametrize(("view", "start"), [("dynamic_batch", 1), ("sub_batch", 3)])
def test_a_region_is_indexed_as_if_it_were_the_whole_tensor(x, view, start, key, kept):
    result = getattr(x, view)[key]
    # torch indexes the region's entry numbers; the reference then gathers those entries.
    numbers = torch.arange(9).reshape(3, 3)[key]
    flat = x.data.flatten(start, start + 1).index_select(start, numbers.flatten())
    assert torch.equal(result.data, flat.reshape(*x.shape[:start], *numbers.shape, *x.shape[start + 2 :]))
    names = {"a": DIMS[start], "b": DIMS[start + 1], "_": None}
    assert result.dims == (*DIMS[:start], *[names[letter] for letter in kept], *x.dims[start + 2 :])
    assert getattr(result, view).shape == numbers.shape
    assert (result.k_ndim, result.attrs) == (1, {"units": "m"})


@pytest.mark.parametrize(
    "key",
    [slice(1, None), slice(None, None, -1), slice(0, 2, -1), [2, 0, 0], [-1], np.array([True, False, True])],
)
def test_labels_follow_their_entries(key):
    time = np.array([0.0, 0.5, 2.0])
    result = Scalar(time * 10, dims="time", coords={"time": time}).dynamic_batch[key]
    assert (list(result.coords["time"]), result.data.tolist()) == (list(time[key]), list(time[key] * 10))


def test_a_scalar_mask_is_matched_by_name(x):
    mask = Scalar(MASK.T, dims=("grain", "time"))
    assert torch.equal(x.dynamic_batch[mask].data, x.data[:, MASK])
    y = Scalar([1, 2, 3, 4])
    assert y.dynamic_batch[y > 2].data.tolist() == [3, 4]
    for wrong in [
        Scalar(MASK[0], dims="grain"),
        Scalar(MASK[0], 1),
        Scalar(MASK[0], dims="time", coords={"time": [1, 2, 3]}),
    ]:
        with pytest.raises(AxisError):
            x.dynamic_batch[wrong]
    with pytest.raises(AxisError, match="isel"):
        x.dynamic_batch[Scalar(torch.tensor([0, 1, 2]), dims="grain")]


def test_the_batch_view_keeps_each_role(x):
    assert x.batch[:, 0, :, 1].roles == ("k", "batch", "sub", "base")
    assert x.batch[None].roles == ("k", "batch", "batch", "batch", "sub", "sub", "base")
    assert x.batch[:, :, None].dynamic_batch_shape == (3, 3, 1)
    assert Scalar([1, 2], 1).batch[None].roles == ("batch", "sub")
    assert torch.equal(x.batch[..., [2, 0], :].data, x.data[:, :, :, [2, 0]])
    for key in [(..., None), (slice(None), MASK)]:
        with pytest.raises(AxisError):
            x.batch[key]
    for method in (x.batch.unsqueeze, x.batch.squeeze, x.batch.expand):
        with pytest.raises(TypeError, match="ambiguous"):
            method(0)


@pytest.mark.parametrize(
    ("key", "error"),
    [
        (3, IndexError),
        ([0, -4], IndexError),
        ((0, 0, 0), IndexError),
        ((..., ...), IndexError),
        (([0, 1], [0, 1, 2]), IndexError),
        (torch.tensor([True]), IndexError),
        (True, TypeError),
        (0.5, TypeError),
        ([0.5], TypeError),
        ("slip", TypeError),
        (["slip0"], TypeError),
        (slice("slip0", "slip1"), TypeError),
    ],
)
def test_bad_keys(x, key, error):
    with pytest.raises(error, match="index|indices|mask"):
        x.sub_batch[key]


def test_unsqueeze_squeeze_and_retag(x):
    assert x.sub_batch.unsqueeze(1, 2).dims == (*DIMS[:4], None, None, "cell", "vec")
    assert x.dynamic_batch.unsqueeze().roles.count("batch") == 3
    assert list(x.sub_batch[:1].sub_batch.squeeze(0).coords) == ["seed", "time", "grain", "cell", "slip"]
    assert x.sub_batch.unsqueeze(n=0) is x.sub_batch.retag(2) is x
    assert x.sub_batch.retag(4).roles == ("k", "sub", "sub", "sub", "sub", "base")
    assert x.sub_batch.flatten().dynamic_batch_shape == (3, 3, 3, 3)
    with pytest.raises(AxisError, match="axis 'cell' has size 3, not 1"):
        x.sub_batch.squeeze()
    with pytest.raises(AxisError, match="only 4 batch and sub axes"):
        x.sub_batch.retag(5)
    with pytest.raises(IndexError, match="dim 3 is out of range"):
        x.sub_batch.unsqueeze(3)


def test_expand_copies_and_drops_the_labels_of_a_stretched_axis(x):
    one = x.sub_batch[:1]
    result = one.sub_batch.expand(2, 4, -1)
    assert result.data.is_contiguous()
    assert torch.equal(result.data, one.data[:, :, :, None].expand(3, 3, 3, 2, 4, 3, 3))
    assert (result.dims[3:6], "slip" in result.coords, "cell" in result.coords) == (
        (None, "slip", "cell"),
        False,
        True,
    )
    assert x.sub_batch.expand_at(5, -1).sub_batch_shape == (3, 3, 5)
    assert x.sub_batch.expand(-1, 3, 3).sub_batch_shape == (1, 3, 3)
    for shape in [(3,), (4, 3), (-2, 3, 3)]:
        with pytest.raises(AxisError):
            x.sub_batch.expand(*shape)


def test_diagonalize(x):
    result = x.sub_batch.diagonalize()
    assert torch.equal(result.data, torch.einsum("...cv,cd->...cdv", x.data, torch.eye(3)))
    assert (result.dims[-3:], list(result.coords["cell_in"])) == (("cell", "cell_in", "vec"), COORDS["cell"])
    assert Scalar([np.inf, 1], 1).sub_batch.diagonalize().data.tolist() == [[np.inf, 0], [0, 1]]


def test_base_transpose():
    data = torch.randn(2, 3, 3)
    assert torch.equal(R2(data).base.transpose().data, data.mT)
    assert R2(data).base.transpose().dims == (None, "r2_i", "r2_j")
    assert Tensor(data, 1, dims=(None, "vec", "wr2")).base.transpose().dims == (None, "wr2", "vec")
    with pytest.raises(TypeError, match="two axes"):
        SR2.zeros().base.transpose()


@pytest.mark.parametrize("cls", [R2, SSR4])
def test_a_transposed_block_exports_what_its_typed_form_does(cls):
    typed = cls(torch.randn(cls.BASE_SHAPE))
    assert Tensor.from_typed(typed).base.transpose().to_xarray().equals(typed.base.transpose().to_xarray())


def test_a_view_iterates_along_its_first_axis(x):
    assert torch.equal(torch.stack([part.data for part in x.sub_batch], 3), x.data)
    assert [part.dims for part in x.batch] == [("seed", "grain", "slip", "cell", "vec")] * 3
    with pytest.raises(TypeError, match="no axis to iterate"):
        list(Vec.zeros(4).sub_batch)


def test_a_changed_base_axis_no_longer_claims_to_hold_components():
    block = Tensor(torch.randn(6, 6), dims=("sr2", "sr2_in"))
    changed = [block.base[:3], block.base[[5, 4, 3, 2, 1, 0]], block.base.flip(), block.base.pad(after=1)]
    assert {y.dims for y in changed} == {(None, "sr2_in")}
    assert block.base[:, 0].dims == ("sr2",)


def test_flip_and_pad():
    t = Tensor([[1, 2], [3, 4]], 1, dims=("time", None), coords={"time": [0, 1]})
    assert (t.batch.flip().data.tolist(), list(t.batch.flip().coords["time"])) == ([[3, 4], [1, 2]], [1, 0])
    padded = t.batch.pad(before=1)
    assert (padded.data.tolist(), dict(padded.coords)) == ([[0, 0], [1, 2], [3, 4]], {})


@pytest.mark.parametrize("key", [0, slice(1, None), (..., [2, 0]), MASK])
def test_set_writes_a_copy(key):
    data, new = torch.randn(3, 3, 3), torch.randn(3)
    original, expected = data.clone(), data.clone()
    for entry, number in zip(expected, new, strict=True):
        entry[key] = number
    assert torch.equal(Tensor(data, 1).base.set(key, Tensor(new, 1)).data, expected)
    assert torch.equal(data, original)


def test_set_refuses_entries_that_do_not_fit():
    with pytest.raises(AxisError, match="enlarge"):
        Tensor([1, 2]).base.set(0, Tensor([1, 2], 1))
    with pytest.raises(TypeError, match="takes Tensor"):
        Tensor([1, 2]).base.set(0, 7.0)


@pytest.mark.parametrize(
    "key", [np.s_[::-1, ::-1], np.s_[::-1, [2, 0]], np.s_[[1, 0], 2::-2], np.s_[::-1, 1]]
)
def test_a_reversed_slice_picks_alone_as_in_numpy(key):
    array = np.arange(6.0).reshape(2, 3)
    np.testing.assert_array_equal(Scalar(array).dynamic_batch[key].data, array[key])

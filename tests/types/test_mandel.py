"""No factor of √2 reaches a user unannounced."""

import itertools
import operator
import warnings

import numpy as np
import pandas as pd
import pytest
import torch

import neml2
from neml2 import MRP, SR2, SSR4, MandelWarning, Scalar, Tensor, Vec
from neml2.types import functions as f

WEIGHTS = np.sqrt([1, 1, 1, 2, 2, 2])
S = Scalar([1.0, 2], dims="g") * SR2.fill(1, 2, 3, 4, 5, 6)
NAMES = ["xx", "yy", "zz", "yz", "xz", "xy"]

UNARY = {
    operator.neg: np.negative,
    abs: np.abs,
    f.abs: np.abs,
    f.sign: np.sign,
    f.heaviside: lambda a: np.heaviside(a, 0.5),
    f.macaulay: lambda a: np.maximum(a, 0),
    lambda a: a.to(torch.float64): lambda a: a,
}
BINARY = {
    op: op for op in (operator.add, operator.sub, operator.mul, operator.truediv, operator.eq, operator.ne)
}
BINARY |= {
    f.gt: operator.gt,
    f.lt: operator.lt,
    f.pow: np.power,
    f.opaque_pow: np.power,
    f.clamp: np.maximum,
    lambda a, b: f.clamp(a, hi=b): np.minimum,
}


def operands(cls, rng):
    """Each kind of operand, with its physical components."""
    base, weights = ((6, 6), np.outer(WEIGHTS, WEIGHTS)) if cls is SSR4 else ((6,), WEIGHTS)

    def typed(stored):
        return Tensor(stored, 1, dims=("g", "sr2_in")) if cls is Tensor else cls(stored, dims="g")

    for physical in (rng.normal(size=(3, *base)), rng.normal(size=(3, *base)) * (weights == 1)):
        yield typed(physical * weights), physical
    mask, column = rng.random((3, *base)) < 0.5, rng.normal(size=3)
    yield typed(mask), mask * 1.0
    yield Scalar(column, dims="g"), column.reshape(3, *[1] * len(base))
    yield from [(number, number) for number in (0, 1, 2, 0.5)]


@pytest.mark.parametrize("cls", [SR2, SSR4, Tensor])
@pytest.mark.parametrize("seed", range(2))
def test_an_entrywise_operation_warns_exactly_when_it_is_not_physical(cls, seed):
    pool, outcomes = list(operands(cls, np.random.default_rng(seed))), []
    calls = [
        *itertools.product(UNARY.items(), zip(pool)),
        *itertools.product(BINARY.items(), itertools.product(pool, pool)),
    ]
    for (ours, reference), pairs in calls:
        values, physical = zip(*pairs, strict=True)
        if not any(isinstance(value, cls) for value in values):
            continue
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                result = ours(*values)
            except (TypeError, RuntimeError):  # such as the difference of two masks
                continue
        with np.errstate(all="ignore"):
            expected = reference(*physical)
        if result.dtype == torch.bool:
            expected = expected != 0
        is_physical = np.allclose(result.to_numpy(), expected, equal_nan=True)
        assert [each.category for each in caught] == ([] if is_physical else [MandelWarning]), (ours, values)
        outcomes.append(is_physical)
    assert min(outcomes.count(True), outcomes.count(False)) > 50


@pytest.mark.parametrize(
    ("compute", "shown"),
    [
        (lambda: ((S - 1.01 * S) / S).isel(g=0), -0.01 / 2**0.5),
        (lambda: f.clamp(SR2.from_components(xy=100), hi=50), 50 / 2**0.5),
        (lambda: f.gt(SR2.from_components(xy=80), 100), True),
        (lambda: torch.vmap(lambda s: s * s)(S).dynamic_batch[0], 36 * 2**0.5),
        (lambda: f.linspace(Scalar(1).sub_batch, SR2.zeros().sub_batch, 2).sub_batch[0], 2**-0.5),
        (lambda: f.cat([(S == S).dynamic_batch, S.dynamic_batch]).isel(g=0), 2**-0.5),
    ],
)
def test_the_numbers_stay_and_the_warning_points_at_the_user_s_line(compute, shown):
    with pytest.warns(MandelWarning, match="neml2.apply") as caught:
        assert compute().component("xy").item() == pytest.approx(shown)
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_both_spellings_in_the_warning_give_what_they_say():
    assert neml2.apply(torch.mul, S, S).component("xy").data.tolist() == pytest.approx([36, 144])
    assert torch.equal(neml2.apply(torch.mul, S, S, packing="mandel").data, S.data * S.data)


@pytest.mark.filterwarnings("error")
def test_the_double_contraction_of_blocks_does_not_warn():
    assert f.norm_sq(Tensor.from_typed(S).base).data.tolist() == pytest.approx([168, 672])


@pytest.mark.filterwarnings("error::neml2.MandelWarning")
def test_sums_of_blocks_never_warn():
    block = neml2.jacobian(f.dev, SR2.identity())
    for other in (
        Tensor(torch.eye(6).double()),
        Tensor.from_typed(SSR4.identity_sym()),
        block.base.transpose(),
    ):
        assert torch.equal((other - block).data, other.data - block.data)


def test_compiled_code_does_not_warn_or_break_its_graph():
    with warnings.catch_warnings():
        warnings.simplefilter("error", MandelWarning)
        result = torch.compile(lambda s: s * s, backend="eager", fullgraph=True)(S)
    assert torch.equal(result.data, S.data * S.data)


def test_counts_do_not_gain_weights_under_any_transform():
    counts = S.expand_dims(run=2).count("run")
    with pytest.raises(TypeError, match="would change its shear components"):
        torch.vmap(lambda c: c / 2)(counts)
    halve = torch.compile(lambda c: c / 2, backend="aot_eager", fullgraph=True)
    with pytest.raises(RuntimeError, match="would change its shear components"):
        halve(counts)
    diagonal = SR2(torch.tensor([[2, 2, 2, 0, 0, 0]] * 2), dims="g")
    assert halve(diagonal).data.tolist() == [[1, 1, 1, 0, 0, 0]] * 2


@pytest.mark.parametrize("transform", [torch.func.jacrev, torch.func.jacfwd])
def test_torch_s_jacobians_of_values_are_refused(transform):
    with pytest.raises(TypeError, match="Use neml2.jacobian"):
        transform(f.dev)(SR2.fill(1, 2, 3, 4, 5, 6))


@pytest.mark.parametrize("order", [NAMES, NAMES[::-1], ["xx", "yy", "zz", "xy", "yz", "xz"]])
def test_columns_with_our_names_are_read_by_label_and_as_physical(order):
    frame = S.to_pandas()[order]
    for found in (
        SR2(frame, dims="g"),
        SR2.from_voigt(frame, dims="g"),
        SR2.from_voigt(frame, "abaqus", dims="g"),
        Tensor(frame, 1, dims=("g", "sr2")).as_typed(SR2),
    ):
        torch.testing.assert_close(found.data, S.data)
    torch.testing.assert_close(SR2(frame.iloc[0]).data, S.data[0])
    assert SR2.from_voigt(frame, shear="engineering").component("xy").data.tolist() == pytest.approx([3, 6])
    stiffness = SSR4(torch.rand(6, 6, dtype=torch.float64))
    torch.testing.assert_close(SSR4(stiffness.to_pandas().loc[order[::-1], order]).data, stiffness.data)


def test_other_tables_are_read_by_position_and_as_stored():
    for frame in (pd.DataFrame(S.data.numpy(), columns=list("abcdef")), S.to_xarray("mandel").to_pandas()):
        assert torch.equal(SR2(frame).data, S.data)
    assert Vec(pd.Series([1, 2, 3], list("zxy"))).data.tolist() == [2, 3, 1]
    assert Vec(pd.Series([1, 2, 3], list("zxx"))).data.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("index", "coords", "rows"), [([2, 1], [1, 2], [1, 0]), ([3, 1], [1, 2], [0, 1]), (None, [1, 0], [0, 1])]
)
def test_an_index_that_permutes_the_labels_is_followed(index, coords, rows):
    options, angles = {"dims": "g", "coords": {"g": coords}}, np.array([[0.1, 0.2, 0.3], [0.4, 0.5, 0.6]])
    assert Scalar(pd.Series([0, 1], index), **options).data.tolist() == rows
    assert Vec(pd.DataFrame(angles, index), **options).data.tolist() == angles[rows].tolist()
    np.testing.assert_allclose(
        MRP.from_euler(pd.DataFrame(angles, index), **options).to_euler(), angles[rows]
    )


def test_other_spellings_of_the_components_are_read_by_name():
    frame = S.to_pandas()[["xx", "yy", "zz", "xy", "yz", "xz"]].set_axis(
        ["XX", "YY", "ZZ", "XY", "YZ", "ZX"], axis=1
    )
    for found in (SR2(frame), SR2.from_voigt(frame)):
        torch.testing.assert_close(found.data, S.data)
    with pytest.raises(ValueError, match="Give Mandel ones to the type's constructor"):
        SR2.from_voigt(S.to_xarray("mandel").to_pandas())


@pytest.mark.filterwarnings("error")
def test_old_row_numbers_are_not_taken_for_labels_in_silence():
    table = pd.DataFrame({"id": [2, 0, 1], "y": [20.0, 0, 10]}).sort_values("id")
    assert Scalar(table.y, dims="g", coords={"g": table.id}).data.tolist() == [0, 10, 20]
    with pytest.warns(UserWarning, match="old row numbers"):
        Scalar(table.y, dims="g", coords={"g": range(3)})
    rounded = pd.Series([20.0, 10], np.float32([0.3, 0.1]))
    assert Scalar(rounded, dims="g", coords={"g": [0.1, 0.3]}).data.tolist() == [10, 20]


def test_a_derivative_shows_the_weights_even_where_there_is_no_shear():
    with pytest.warns(MandelWarning):
        neml2.jacobian(lambda x: x * SR2.fill(1, 1, 1, 1, 1, 1), SR2.fill(1, 2, 3))


def test_a_tolerance_that_the_weights_decide_warns():
    with pytest.warns(MandelWarning, match="allclose"):
        assert not f.allclose(SR2.zeros(), SR2.from_components(xy=0.8), atol=1)

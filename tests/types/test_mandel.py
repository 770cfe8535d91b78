"""Mandel storage shows only in `.data`, and in a constructor that is given a torch tensor."""

import itertools
import operator

import numpy as np
import pandas as pd
import pytest
import torch

import neml2
from neml2 import MRP, SR2, SSR4, AxisError, Scalar, Tensor, Vec
from neml2.types import functions as f

WEIGHTS = np.sqrt([1, 1, 1, 2, 2, 2])
S = Scalar([1.0, 2], dims="g") * SR2.fill(1, 2, 3, 4, 5, 6)
NAMES = ["xx", "yy", "zz", "yz", "xz", "xy"]
PLACES = np.array([[0, 5, 4], [5, 1, 3], [4, 3, 2]])

UNARY = {
    "neg": (operator.neg, np.negative),
    "abs": (abs, np.abs),
    "sign": (f.sign, np.sign),
    "heaviside": (f.heaviside, lambda a: np.heaviside(a, 0.5)),
    "macaulay": (f.macaulay, lambda a: np.maximum(a, 0)),
    "rewrapped": (lambda a: type(a)(a, dtype=torch.float64), np.copy),
    "truncated": (lambda a: type(a)(a, dtype=torch.int64), np.trunc),
}
BINARY = {
    name: (getattr(operator, name),) * 2 for name in ("add", "sub", "mul", "truediv", "pow", "eq", "ne")
} | {
    "gt": (f.gt, np.greater),
    "lt": (f.lt, np.less),
    "lo": (f.clamp, np.maximum),
    "hi": (lambda a, b: f.clamp(a, hi=b), np.minimum),
    "where": (lambda a, b: f.where(f.gt(a, b), a, b), np.maximum),
    "f.pow": (f.pow, np.power),
}


def in_full(value, rank):
    """The 3×3 or 3×3×3×3 arrays, from the stored numbers alone."""
    data = value.data.numpy()
    if data.dtype.kind == "f":
        data = data / (WEIGHTS if rank == 1 else np.outer(WEIGHTS, WEIGHTS))
    return data[..., PLACES] if rank == 1 else data[..., PLACES[:, :, None, None], PLACES]


def operands(cls, rng):
    """Each kind of operand, with its full arrays. Halves make ties, zeros and whole exponents common."""
    rank = 1 if cls is SR2 else 2

    def pair(physical):
        full = physical[..., PLACES] if rank == 1 else physical[..., PLACES[:, :, None, None], PLACES]
        ranks = {"batch_ndim": 1, "dims": ("g", "sr2", "sr2_in")} if cls is Tensor else {"dims": "g"}
        return cls(physical, packing="physical", **ranks), full * 1.0

    def draw():
        return rng.integers(-8, 9, (4, *[6] * rank))

    column = rng.integers(-8, 9, 4) / 2
    return {
        "floats": pair(draw() / 2),
        "others": pair(draw() / 2),
        "counts": pair(draw()),
        "mask": pair(draw() > 0),
        "Scalar": (Scalar(column, dims="g"), column.reshape(4, *[1, 1] * rank)),
        "int": (3, 3.0),
        "float": (-1.5, -1.5),
        "0-d": (torch.tensor(2.5, dtype=torch.float64), 2.5),
    }


def calls(name):
    """The kinds of operand that an operation takes."""
    typed, plain = ["floats", "others", "counts", "mask"], ["Scalar", "int", "float", "0-d"]
    if name in UNARY:
        return [(kind,) for kind in typed]
    alike = [] if name == "f.pow" else list(itertools.product(typed, typed))
    mixed = [] if name in ("add", "sub") else list(itertools.product(typed, plain))
    mixed = [kinds for kinds in mixed if (name, kinds[1]) != ("where", "Scalar")]
    alike = [kinds for kinds in alike if name not in ("lo", "hi") or set(kinds) != {"mask"}]
    return alike + mixed + ([] if name == "f.pow" else [kinds[::-1] for kinds in mixed])


def check(cls, name, kinds, pool, result):
    with np.errstate(all="ignore"):
        expected = (UNARY | BINARY)[name][1](*[pool[kind][1] for kind in kinds])
    assert type(result) is cls
    found = in_full(result, 1 if cls is SR2 else 2)
    np.testing.assert_allclose(found * 1.0, expected * 1.0, 1e-13, 1e-14, err_msg=f"{name} of {kinds}")


@pytest.mark.parametrize("name", UNARY | BINARY)
@pytest.mark.parametrize("cls", [SR2, SSR4, Tensor])
def test_entrywise_operations_are_numpy_s_on_the_full_arrays(cls, name):
    for seed in range(3):
        pool = operands(cls, np.random.default_rng(seed))
        for kinds in calls(name):
            check(cls, name, kinds, pool, (UNARY | BINARY)[name][0](*[pool[kind][0] for kind in kinds]))


@pytest.mark.parametrize("cls", [SR2, SSR4, Tensor])
def test_compiled_entrywise_operations_are_numpy_s_on_the_full_arrays(cls):
    rng, table = np.random.default_rng(0), UNARY | BINARY
    pool = operands(cls, rng)
    chosen = [(name, calls(name)[at]) for name in table for at in (0, rng.integers(1, len(calls(name))))]
    chosen = [call for call in chosen if "0-d" not in call[1]]  # torch.compile claims their operators

    def every(values):
        return [table[name][0](*[values[kind] for kind in kinds]) for name, kinds in chosen]

    torch.compiler.reset()
    results = torch.compile(every, backend="eager", fullgraph=True)({k: v[0] for k, v in pool.items()})
    for (name, kinds), result in zip(chosen, results, strict=True):
        check(cls, name, kinds, pool, result)


def shear(xy):
    return SR2.from_components(xy=xy)


@pytest.mark.parametrize(
    ("compute", "xy"),
    [
        (lambda: shear(3) * shear(2), 6),
        (lambda: shear(3) / shear(2), 1.5),
        (lambda: f.clamp(shear(40), hi=50), 40),
        (lambda: f.gt(shear(40), 50), False),
        (lambda: f.sign(shear(40)), 1),
        (lambda: f.pow(shear(40), 2), 1600),
        (lambda: shear(40) ** 2, 1600),
        (lambda: sum([shear(3), shear(2)]) - 0.0, 5),
        (lambda: SR2.full(fill_value=5), 5),
        (lambda: SR2.ones(), 1),
        (lambda: SR2.ones(dtype=torch.int64) / 2, 0.5),
        (lambda: (S == S).isel(g=0).to(torch.float32), 1),
        (lambda: shear(40).to(torch.int32), 40),
        (lambda: torch.vmap(lambda s: s * s)(S).dynamic_batch[0], 36),
        (lambda: torch.vmap(lambda c: c / 2)(S.expand_dims(run=3).count("run")).dynamic_batch[0], 1.5),
        (lambda: f.linspace(Scalar(1).sub_batch, SR2.zeros().sub_batch, 2).sub_batch[0], 1),
        (lambda: f.logspace(shear(2).sub_batch, shear(3).sub_batch, 2).sub_batch[0], 100),
        (lambda: f.cat([(S == S).dynamic_batch, S.dynamic_batch]).isel(g=0), 1),
        (lambda: f.sqrt(Tensor.from_typed(shear(16))).as_typed(SR2), 4),
        (lambda: (Tensor.from_typed(shear(4)) * Tensor([1, 1, 1, 1, 1, 3])).as_typed(SR2), 12),
        (lambda: f.where(Scalar(False), Tensor.from_typed(shear(4)), Tensor(7)).as_typed(SR2), 7),
    ],
)
def test_the_shear_of_a_result(compute, xy):
    assert compute().component("xy").item() == pytest.approx(xy)


def test_fourth_order_factories_take_physical_components():
    np.testing.assert_allclose(SSR4.full(fill_value=5).data, 5 * np.outer(WEIGHTS, WEIGHTS))
    np.testing.assert_allclose(SSR4.fill(*range(36)).to_numpy(), np.arange(36).reshape(6, 6))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_ties_are_exact(dtype):
    numbers = Scalar(torch.arange(1, 2001, dtype=dtype), dims="g")
    for bound in (numbers, numbers / 10):
        s = SR2.fill(*[bound] * 6)
        assert (s == bound).data.all()
        assert not (f.gt(s, bound) | f.lt(s, bound)).data.any()
        assert (s / s == 1).data.all()
    assert (SR2(SR2.fill(*[numbers] * 6), dtype=torch.int64).data == numbers.data[:, None]).all()
    assert all((SR2.full(fill_value=n / 10, dtype=dtype) == n / 10).data.all() for n in range(200))


@pytest.mark.parametrize("value", [S, SSR4.identity(), Tensor.from_typed(S), S.count("g")])
@pytest.mark.parametrize("other", [1, 0.5, torch.tensor(1.0), f.pressure(S), Scalar(0)])
def test_a_number_is_not_added_to_a_tensor(value, other):
    assert torch.equal((0 + value).data, value.data)  # which leaves a plan for integers behind
    for compute in (operator.add, operator.sub):
        for pair in ((value, other), (other, value)):
            with pytest.raises(TypeError, match=r"SR2\.identity\(\)"):
                compute(*pair)


def test_a_number_is_not_added_in_compiled_code():
    shifted = torch.compile(lambda s, n: s + n, backend="aot_eager")
    assert torch.equal(shifted(S, 0).data, S.data)
    for number in (1, torch.tensor(1.0, dtype=torch.float64)):
        with pytest.raises((TypeError, RuntimeError), match=r"SR2\.identity\(\)"):
            shifted(S, number)


def test_the_double_contraction_of_blocks():
    assert f.norm_sq(Tensor.from_typed(S).base).data.tolist() == pytest.approx([168, 672])
    assert f.norm_sq(Tensor.from_typed(SR2.ones(dtype=torch.int64)).base).item() == pytest.approx(9)


def test_a_plain_axis_is_not_added_to_a_weighted_one():
    block, unit = neml2.jacobian(f.dev, SR2.identity()), torch.eye(6).double()
    for compute in (operator.sub, f.gt, f.allclose):
        with pytest.raises(AxisError, match="packing="):
            compute(Tensor(unit), block)
    for named in (Tensor(unit, dims=block.dims), Tensor.from_typed(SSR4.identity_sym())):
        torch.testing.assert_close((named - block).as_typed(SSR4).data, SSR4.identity_vol().data)


def test_derivatives_are_those_of_the_components():
    x = SR2.fill(1, 2, 3, 4, 5, 6)
    for function, slopes in [
        (lambda s: s * s, 2 * x.to_numpy()),
        (lambda s: 1 / s, -(x.to_numpy() ** -2)),
        (lambda s: 2**s, np.log(2) * 2 ** x.to_numpy()),
    ]:
        np.testing.assert_allclose(neml2.jacobian(function, x).data, np.diag(slopes))


def test_weights_made_in_inference_mode_serve_autograd():
    with torch.inference_mode():
        SSR4.ones(dtype=torch.bfloat16) * SSR4.ones(dtype=torch.bfloat16)
    x = SSR4(torch.ones(6, 6, dtype=torch.bfloat16, requires_grad=True))
    (x * x).data.sum().backward()
    assert x.data.grad[5, 5] == 1


def test_tolerances_are_physical():
    assert f.allclose(SR2.zeros(), shear(0.8), atol=1)
    assert not f.allclose(SR2.zeros(), shear(1.1), atol=1)
    assert f.allclose(SR2.fill(5, 5, 5, 5, 5, 5), 5)
    for compare in (f.allclose, f.equal):
        with pytest.raises(TypeError, match="bare tensor"):
            compare(S, S.to_voigt())


@pytest.mark.parametrize("kind", [np.array, np.float32, list, lambda x: pd.Series(x, list("abcdef"))])
@pytest.mark.parametrize("build", [SR2, lambda x, **options: Tensor(x, dims="sr2", **options)])
def test_shears_need_a_packing(build, kind):
    numbers = kind([1, 2, 3, 0, 0, 40])
    with pytest.raises(ValueError, match="packing='physical'"):
        build(numbers)
    assert build(numbers, packing="physical").to_numpy()[5] == pytest.approx(40)
    assert build(numbers, packing="mandel").to_numpy()[5] == pytest.approx(40 / 2**0.5)
    assert build(kind([1, 2, 3, 0, 0, 0])).data.tolist() == [1, 2, 3, 0, 0, 0]


def test_a_torch_tensor_is_storage_unless_it_says_otherwise():
    assert SR2(S.data).data is S.data
    torch.testing.assert_close(SR2(S.to_voigt(), packing="physical").data, S.data)
    with pytest.raises(ValueError, match="'physical' or 'mandel'"):
        SR2(S.data, packing="voigt")
    with pytest.raises(TypeError, match="knows its own"):
        SR2(S, packing="physical")


@pytest.mark.parametrize("pattern", ["S{}", "stress_{} (MPa)"])
@pytest.mark.parametrize("pairs", ["11 22 33 12 13 23", "00 11 22 01 20 12", "xx yy zz xy xz yz"])
def test_other_programs_names_are_read_by_name(pattern, pairs):
    frame = pd.DataFrame([[1.0, 2, 3, 6, 5, 4]], columns=[pattern.format(pair) for pair in pairs.split()])
    for found in (SR2(frame, packing="physical"), SR2.from_voigt(frame)):
        np.testing.assert_allclose(found.to_numpy(), [[1, 2, 3, 4, 5, 6]])
    with pytest.raises(ValueError, match="packing="):
        SR2(frame)
    with pytest.raises(AxisError, match="do not give each"):
        SR2(frame.iloc[:, [0, 1, 2, 3, 3, 5]], packing="physical")


def test_an_unstable_poisson_ratio_gives_nan_when_compiled():
    stiffness = torch.compile(lambda nu: SSR4.isotropic(250, nu), backend="eager", fullgraph=True)
    found = stiffness(Scalar([0.25, 0.7, -1.5])).component("xxxx")
    np.testing.assert_allclose(found.to_numpy(), [300, np.nan, np.nan])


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


def test_other_tables():
    assert torch.equal(SR2(S.to_xarray("mandel").to_pandas()).data, S.data)
    assert Vec(pd.Series([1, 2, 3], ["u3", "u1", "u2"])).data.tolist() == [2, 3, 1]
    assert Vec(pd.Series([1, 2, 3], list("zxy"))).data.tolist() == [2, 3, 1]
    assert Vec(pd.Series([1, 2, 3], list("zxx"))).data.tolist() == [1, 2, 3]


@pytest.mark.parametrize(("index", "coords"), [("bc", "ab"), ("aa", "ab"), ([3, 1], [1, 2])])
def test_an_index_with_other_labels_is_refused(index, coords):
    with pytest.raises(AxisError, match="does not hold each label of axis 'g'"):
        Scalar(pd.Series([1, 2], list(index)), dims="g", coords={"g": list(coords)})


@pytest.mark.parametrize(
    ("index", "coords", "rows"), [([2, 1], [1, 2], [1, 0]), ([3, 3], [3, 3], [0, 1]), (None, [1, 0], [0, 1])]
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


def test_old_row_numbers_are_not_taken_for_labels():
    table = pd.DataFrame({"id": [2, 0, 1], "y": [20.0, 0, 10]}).sort_values("id")
    assert Scalar(table.y, dims="g", coords={"g": table.id}).data.tolist() == [0, 10, 20]
    with pytest.raises(AxisError, match="old row numbers"):
        Scalar(table.y, dims="g", coords={"g": range(3)})
    assert Scalar(table.y.rename_axis("g"), dims="g", coords={"g": range(3)}).data.tolist() == [20, 0, 10]
    rounded = pd.Series([20.0, 10], np.float32([0.3, 0.1]))
    assert Scalar(rounded, dims="g", coords={"g": [0.1, 0.3]}).data.tolist() == [10, 20]

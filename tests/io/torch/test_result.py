import pathlib
import zipfile

import numpy as np
import pytest
import torch

import neml2
from neml2 import AxisError
from neml2.io import FileFormatError
from neml2.types import MRP, R2, SR2, SSR4, Scalar, Tensor, Vec
from tests.io.files import MANDEL, write_result

pytestmark = pytest.mark.filterwarnings("ignore:.*guessed from shapes")


def numbers(*shape):
    return torch.rand(shape, dtype=torch.float64)


@pytest.fixture
def load(tmp_path):
    """Loads a result with these shapes at step 0, or with a list of shapes for successive steps."""

    def load(shapes, **options):
        tensors = {
            name.replace(".", f".{step}.", 1): numbers(*shape)
            for name, history in shapes.items()
            for step, shape in enumerate(history if isinstance(history, list) else [history])
        }
        return neml2.load(write_result(tmp_path / "result.pt", tensors), **options)

    return load


@pytest.mark.parametrize("torchscript", [False, True])
@pytest.mark.parametrize("name", ["stress", "state/S"])
def test_one_key_per_step(tmp_path, torchscript, name):
    time, stress = numbers(12, 4), numbers(4, 12, 6).requires_grad_().transpose(0, 1)
    tensors = {f"input.{step}.t": time[step] for step in range(12)}
    tensors |= {f"output.{step}.{name}": stress[step] for step in range(11, 0, -1)}
    path = write_result(tmp_path / "no_suffix", tensors, torchscript=torchscript)

    fields = neml2.load(path, dims="point")
    assert torch.equal(fields["input.t"].data, time)
    result = fields[f"output.{name}"]
    assert (type(result), result.dims) == (SR2, ("step", "point", "sr2"))
    assert result.coords["step"].tolist() == list(range(12))
    assert result.data[0].isnan().all()
    np.testing.assert_allclose(result.data[1:], stress[1:].detach(), rtol=5e-16)
    with neml2.open_dataset(path) as dataset:
        part = dataset[f"output.{name}"].sel(step=[7, 2], sr2=["xy", "xx"]).isel(dim_0=[3, 0, 1])
        expected = (stress.detach().numpy() / MANDEL)[np.ix_([7, 2], [3, 0, 1], [5, 0])]
        np.testing.assert_array_equal(part, expected)


def test_whole_histories_with_flattened_components(tmp_path):
    sizes = {"input.forces/t": 1, "output.state/S": 6, "output.state/r": 3, "output.F": 9, "output.C": 36}
    tensors = {name: numbers(5, 6, size) for name, size in sizes.items()}
    path = write_result(tmp_path / "result.pt", tensors, torchscript=True)
    fields = neml2.load(path)
    assert [type(fields[name]) for name in sizes] == [Scalar, SR2, Tensor, R2, SSR4]
    for name, tensor in tensors.items():
        assert fields[name].dims[:2] == ("step", "dim_0")
        np.testing.assert_allclose(fields[name].data.reshape(tensor.shape), tensor, rtol=5e-16)
    stated = neml2.load(path, types={"output.state/r": MRP, "output.F": R2, "input.forces/t": Scalar})
    assert [stated[name].shape for name in sizes] == [
        (5, 6),
        (5, 6, 6),
        (5, 6, 3),
        (5, 6, 3, 3),
        (5, 6, 6, 6),
    ]


@pytest.mark.parametrize(
    ("early", "late", "as_late"),
    [
        ((), (4,), (1,)),
        ((5,), (1, 5), (1, 5)),
        ((1, 6), (4, 6), (1, 6)),
        ((5, 6), (5, 5, 6), (1, 5, 6)),
        ((4,), (4, 12), (4, 1)),
        ((4, 6), (4, 12, 6), (4, 1, 6)),
    ],
)
def test_shapes_that_grow_are_broadcast(tmp_path, early, late, as_late):
    first, second = numbers(*early), numbers(*late)
    path = write_result(tmp_path / "result.pt", {"output.0.x": first, "output.10.x": second})
    x = neml2.load(path)["output.x"]
    assert x.coords["step"].tolist() == [0, 10]
    np.testing.assert_allclose(x.data, torch.stack([first.reshape(as_late).expand(late), second]), rtol=5e-16)


@pytest.mark.parametrize(
    ("time", "shapes", "cls"),
    [
        ((4,), (4,), Scalar),
        ((4,), (4, 12), Scalar),
        ((4,), (4, 6), SR2),
        ((4,), (6,), SR2),
        ((4,), (4, 6, 6), Scalar),
        ((4,), (4, 3, 3), R2),
        ((4,), (4, 3), Tensor),
        ((4,), (4, 3, 3, 3, 3), Tensor),
        ((3, 3), (3, 3, 3, 3), R2),
        ((6,), (6,), Scalar),
        ((6,), (6, 6), SR2),
        ((6,), (6, 6, 6), Scalar),
        ((3,), (3,), Scalar),
        ((3,), (3, 3), Tensor),
        ((2, 6), (2, 6), Scalar),
        ((), (6, 6), Scalar),
        ((), [(6,), (6, 6)], SR2),
        ((), [(), (6,)], Scalar),
    ],
)
def test_points_are_told_from_components(load, time, shapes, cls):
    fields = load({"input.t": time, "output.x": shapes})
    assert (type(fields["input.t"]), type(fields["output.x"])) == (Scalar, cls)


@pytest.mark.parametrize("lead", [(), (1,)])
@pytest.mark.parametrize("components", [3, 6, 12])
def test_six_grains_or_points_are_never_scaled(tmp_path, lead, components):
    tensors = {"output.0.h": numbers(*lead, 6), "output.0.x": numbers(*lead, 6, components)}
    with pytest.warns(UserWarning, match="Scalar for output.h.*types="):
        dataset = neml2.open_dataset(write_result(tmp_path / "result.pt", tensors))
    for name in "hx":
        np.testing.assert_array_equal(dataset[f"output.{name}"][0], tensors[f"output.0.{name}"])


def test_a_stated_tangent_casts_no_doubt_on_a_stress(load):
    fields = load({"output.s": (4, 6), "output.C": (4, 6, 6)}, types={"output.C": SSR4})
    assert [type(field) for field in fields.values()] == [SR2, SSR4]


def test_named_axes_are_not_components(load):
    shapes = {"output.p": (6,), "output.s": (6, 6)}
    for dims in ("point", {"output.p": "point", "output.s": "point"}):
        assert [type(field) for field in load(shapes, dims=dims).values()] == [Scalar, SR2]


@pytest.mark.parametrize("options", [{"dims": ("point", "slip")}, {"types": {"input.strain": SR2}}])
def test_six_points_without_a_time_follow_from_what_is_stated(load, options):
    """NEML2 writes no time if the model has no use for it."""
    shapes = {"input.strain": (6, 6), "input.r": (3,), "output.stress": (6, 6), "output.vm": (6,)}
    fields = load(shapes | {"output.tau": (6, 12)}, **options)
    assert [type(field) for field in fields.values()] == [SR2, Tensor, SR2, Scalar, Scalar]


@pytest.mark.parametrize("grains", [3, 6])
def test_named_grains_are_not_components(load, grains):
    shapes = {"output.e": (1, grains, 6), "output.r": (1, grains, 3), "output.h": (1, grains)}
    fields = load(shapes | {"input.t": (1,)}, dims=("point", "grain"), types={"output.r": MRP})
    assert [field.dims[2:] for field in fields.values()] == [
        ("grain", "sr2"),
        ("grain", "mrp"),
        ("grain",),
        (),
    ]


@pytest.mark.parametrize(
    ("shape", "base"),
    [((3, 3, 3, 3, 3), (3, 3, 3, 3)), ((3, 6, 3), (6, 3)), ((3, 5, 3), (3,)), ((3, 5), (5,))],
)
def test_the_base_of_a_stated_tensor(tmp_path, shape, base):
    stored = numbers(*shape)
    path = write_result(tmp_path / "result.pt", {"input.0.t": numbers(3), "output.0.x": stored})
    x = neml2.load(path, types={"output.x": Tensor})["output.x"]
    assert (type(x), x.base_shape) == (Tensor, base)
    assert torch.equal(x.data[0], stored)


def test_all_guesses_come_in_one_warning(load):
    shapes = {"input.t": (4,), "input.E": (4, 6), "output.S": (4, 6), "output.r": (4, 3), "output.z": (4, 6)}
    with pytest.warns(UserWarning, match=r"SR2 for input\.E, output\.S; Tensor for output\.r\. ") as caught:
        load(shapes, types={"output.z": SR2})
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.filterwarnings("error::UserWarning")
def test_stated_types_need_no_warning(load):
    shapes = {"output.a": (4, 3), "output.b": (4, 3), "output.c": (4, 6), "output.d": (4, 6)}
    fields = load(shapes, types={"output.a": MRP, "*": Vec, "output.c": "scalar", "output.d": Tensor})
    assert [type(field) for field in fields.values()] == [MRP, Vec, Scalar, Tensor]
    assert fields["output.d"].roles == ("batch", "batch", "base")


def test_default_names_are_one_for_each_position_and_size(load):
    shapes = {
        "output.a": (4, 12),
        "output.b": (1, 6),
        "output.c": (4, 13),
        "output.d": (4, 4),
        "output.e": (4,),
    }
    assert [field.dims[1:] for field in load(shapes).values()] == [
        ("dim_0", "dim_2"),
        ("dim_1", "sr2"),
        ("dim_0", "dim_3"),
        ("dim_0", "dim_4"),
        ("dim_0",),
    ]


def test_dims_name_axes_from_the_left_or_for_each_variable(load):
    shapes = {"input.t": (4,), "output.a": (4, 5, 6), "output.b": (4, 5)}
    fields = load(shapes, dims=("point", "grain"), roles={"grain": "sub"})
    assert [field.dims[1:] for field in fields.values()] == [
        ("point",),
        ("point", "grain", "sr2"),
        ("point", "grain"),
    ]
    assert fields["output.b"].sub_batch_shape == (5,)
    fields = load(shapes, dims={"*": ("point", "grain"), "output.b": ("point", "slip")})
    assert (fields["output.a"].dims[2], fields["output.b"].dims[2]) == ("grain", "slip")


def test_dtypes_are_kept_unless_a_gap_needs_nan(tmp_path):
    one = torch.tensor(1)
    tensors = {"input.0.n": one, "input.1.n": one, "output.1.m": one, "output.1.x": one.float()}
    fields = neml2.load(write_result(tmp_path / "result.pt", tensors))
    assert [field.dtype for field in fields.values()] == [torch.int64, torch.float64, torch.float32]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"types": {"output.stres": SR2}}, ValueError, "Did you mean 'output.stress'"),
        ({"types": {"output.stress": Vec}}, AxisError, r"ends with \(3,\).*\(4, 6\)"),
        ({"types": {"output.stress": "SR3"}}, ValueError, "takes .*SR2"),
        ({"types": SR2}, TypeError, "mapping"),
        ({"dims": "point"}, AxisError, "size 4 in 'output.stress' and of size 12 in 'output.slip'"),
        ({"dims": ("a", "b")}, AxisError, "no variable .* more than 1"),
        ({"dims": ("step", "point")}, AxisError, "after 'step'"),
        ({"dims": 2}, TypeError, "names of axes"),
        ({"dims": "sr2"}, AxisError, "reserved"),
        ({"dims": {"output.slip": ("a", "b")}}, AxisError, "names 2 axes of 'output.slip'"),
    ],
)
def test_wrong_options(load, options, error, message):
    with pytest.raises(error, match=message):
        load({"output.stress": (4, 6), "output.slip": (12,)}, **options)


def test_shapes_that_do_not_broadcast_are_refused(load):
    with pytest.raises(
        FileFormatError, match=r"'output.x' has the shape \(4,\) at step 0 and \(2, 5\) at step 1"
    ):
        load({"output.x": [(4,), (2, 5)]})


def test_nothing_in_the_file_is_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return pathlib.Path.touch, (tmp_path / "ran",)

    torch.save({"output.0.x": numbers(), "note": Touch()}, tmp_path / "result.pt")
    with pytest.raises(FileFormatError, match="nothing in the file was run"):
        neml2.load(tmp_path / "result.pt")
    assert not (tmp_path / "ran").exists()


def test_stray_tensors_are_reported(tmp_path):
    with pytest.warns(UserWarning, match="left out: weight"):
        neml2.load(write_result(tmp_path / "mixed.pt", {"weight": numbers(2), "input.0.t": numbers()}))


def test_a_truncated_or_damaged_file_is_refused(tmp_path):
    path = write_result(tmp_path / "result.pt", {"output.0.x": torch.full((100,), 1.5, dtype=torch.float64)})
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(tmp_path / "short.zip", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name)[: 80 if name.endswith("data/0") else None])
    flipped = whole.replace(np.float64(1.5).tobytes(), np.float64(2.5).tobytes(), 1)
    for content in (whole[: len(whole) // 2], whole[:-1], flipped, (tmp_path / "short.zip").read_bytes()):
        path.write_bytes(content)
        with pytest.raises(FileFormatError, match=r"result\.pt is a truncated or damaged"):
            neml2.load(path)


def test_a_small_file_that_declares_terabytes_is_not_loaded(tmp_path):
    path = write_result(tmp_path / "result.pt", {"output.0.x": numbers().expand(10**6, 10**6)})
    with pytest.raises(MemoryError, match="chunks="):
        neml2.load(path)


def test_the_signs_that_torch_keeps_beside_a_view_are_applied(tmp_path):
    z = torch.tensor([1 + 2j, 3 - 4j], dtype=torch.complex128)
    for view, expected in [(z.conj().imag, [-2, 4]), (z.conj(), [1 - 2j, 3 + 4j])]:
        path = write_result(tmp_path / "result.pt", {"output.0.x": view})
        assert neml2.load(path)["output.x"].data.tolist() == [expected]


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "c8", "c16"]
)
def test_every_dtype_of_numpy_is_read(tmp_path, dtype):
    stored = np.array([5, 0, 100]).astype(dtype)
    path = write_result(tmp_path / "result.pt", {"output.0.x": torch.from_numpy(stored)[1:]})
    np.testing.assert_array_equal(neml2.load(path)["output.x"].data[0].numpy(), stored[1:], strict=True)


def test_complex_numbers_stay_complex_where_a_step_is_missing(tmp_path):
    path = write_result(tmp_path / "result.pt", {"output.1.x": 1 + 2j, "input.0.t": 0.0})
    assert neml2.load(path)["output.x"].data[1].item() == 1 + 2j

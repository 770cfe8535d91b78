"""Files of runs that crashed, and damaged ones: whole steps or a clear error, and never other numbers."""

import shutil
import sys
import warnings
from functools import partial

import netCDF4
import numpy as np
import pytest
import pyvista
import xarray as xr
import zarr

import neml2
from neml2 import FileFormatError
from neml2.types import Scalar
from tests.io.calculix.jobs import nodes_of, write_frd
from tests.io.damask.files import write_damask
from tests.io.files import write_exodus, write_result
from tests.io.vtk.files import write_hdf_series, write_pvd, write_pvtu, write_xml
from tests.io.xdmf.files import Xdmf

pytestmark = pytest.mark.filterwarnings("error", "ignore:Consolidated", "ignore:.*specification")

TIMES = np.arange(6.0)
T = np.random.default_rng(0).uniform(1, 2, (6, 4)).round(6)
FIELDS = {"T": Scalar(T, dims=("time", "node"), coords={"time": TIMES})}
DATASET = xr.Dataset({"T": (("time", "node"), T)}, {"time": TIMES})


def record(path):
    with neml2.Recorder(path) as recorder:
        for time, row in zip(TIMES, T, strict=True):
            recorder.append(time, {"T": Scalar(row, dims="node")})


def write_table(path):
    np.savetxt(path, np.c_[TIMES, T[:, 0]], "%.6f", ",", header="time,T", comments="")


exodus = partial(write_exodus, times=TIMES, nodal={"T": T}, whole={"energy": TIMES})
WRITERS = {
    "saved.nc": partial(neml2.save, fields=FIELDS),
    "compressed.nc": partial(neml2.save, fields=FIELDS, compression=True),
    "recorded.nc": record,
    "classic.nc": partial(DATASET.to_netcdf, format="NETCDF3_CLASSIC", unlimited_dims=["time"]),
    "saved.zarr": partial(neml2.save, fields=FIELDS),
    "compressed.zarr": partial(neml2.save, fields=FIELDS, compression=True),
    "foreign.zarr": partial(DATASET.to_zarr, zarr_format=2),
    "classic.e": exodus,
    "old.e": partial(exodus, old_layout=True),
    "hdf5.e": partial(exodus, format="NETCDF4"),
    "result.pt": partial(write_result, tensors={f"output.{step}.T": row for step, row in enumerate(T)}),
    "table.csv": write_table,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_cut_anywhere_gives_whole_steps_or_an_error(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    files = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
    rng, outcomes = np.random.default_rng(1), set()
    for _ in range(40):
        whole = (file := files[rng.integers(len(files))]).read_bytes()
        # Half of the cuts are near the end, where the steps are.
        file.write_bytes(whole[: -rng.integers(1, min(len(whole), rng.choice([250, 10**6])) + 1)])
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                fields = neml2.load(path)
        except FileFormatError as error:
            outcomes.add("error" if name in str(error) else str(error))
        else:
            found = fields.get("T", fields.get("output.T")).data.numpy()
            if name == "table.csv":  # text has no length: a line may be whole, or be said not to be
                steps = len(found) - bool(caught or len(found) == 1)
                np.testing.assert_array_equal(found[:steps], T[:steps, 0])
            else:
                np.testing.assert_array_equal(found, T[: len(found)])
                assert len(found) == len(T) or "steps are whole" in str(caught[0].message)
            outcomes.add("steps")
        file.write_bytes(whole)
    assert outcomes == ({"error", "steps"} if name in ("classic.e", "old.e", "table.csv") else {"error"})


def square(step=0):
    grid = pyvista.ImageData(dimensions=(2, 2, 1))
    grid.point_data["T"] = T[step]
    return grid


def cells(step=0):
    return square(step).cast_to_unstructured_grid()


def write_series(path):
    write_pvd(path, {time: write_pvtu(path.with_name(f"{time}.pvtu"), [cells(time)]) for time in range(3)})


SOLVER_WRITERS = {
    "packed.vtu": lambda path: write_xml(path, cells()),
    "raw.vtu": lambda path: write_xml(path, cells(), EncodeAppendedData=False, CompressorType=0),
    "text.vtu": lambda path: cells().save(path, binary=False),
    "image.vti": lambda path: square().save(path),
    "binary.vtk": lambda path: cells().save(path),
    "text.vtk": lambda path: cells().save(path, binary=False),
    "series.pvd": write_series,
    "series.vtkhdf": lambda path: write_hdf_series(path, [cells(0), cells(1)], [0.0, 1.0]),
    "damask.hdf5": lambda path: write_damask(path, [["Al"]] * 4, lambda step: {"Al": {"T": T[step]}}),
    "series.xdmf": lambda path: Xdmf(path, T[:2].T, [[0, 1, 2]]).function("T", dict(enumerate(T))).close(),
}


@pytest.mark.parametrize("name", SOLVER_WRITERS)
def test_a_cut_file_of_vtk_or_damask_is_named_and_nothing_is_logged(tmp_path, name, capfd):
    SOLVER_WRITERS[name](path := tmp_path / name)
    expected, files, rng = neml2.load(path)["T"].data, sorted(tmp_path.iterdir()), np.random.default_rng(2)
    errors = []
    for _ in range(25):
        whole = (file := files[rng.integers(len(files))]).read_bytes()
        file.write_bytes(whole[: -rng.integers(2, min(len(whole), rng.choice([100, 10**7])))])
        try:
            fields = neml2.load(path)
        except FileFormatError as error:
            errors.append(file.name in str(error))
        else:  # a legacy file that ends between two arrays is a whole one
            assert name.endswith(".vtk")
            assert "T" not in fields or fields["T"].data.equal(expected)
        file.write_bytes(whole)
    assert sum(errors) == len(errors) > 18
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'NumberOfPoints="4"', b'NumberOfPoints="5"'),
        (b'NumberOfCells="1"', b'NumberOfCells="2"'),
        (b"0 1 2 3", b"0 1 2 9"),
        (b"</PointData>", b""),
        (f"{T[0, 1]}".encode(), b"oops"),
    ],
)
def test_damage_inside_a_vtu_is_refused(tmp_path, old, new):
    cells().save(path := tmp_path / "run.vtu", binary=False)
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(FileFormatError, match=r"run\.vtu is damaged"):
        neml2.load(path)


def test_damage_in_a_middle_step_is_found_when_it_is_read(tmp_path):
    write_series(path := tmp_path / "run.pvd")
    text = (piece := tmp_path / "1_0.vtu").read_bytes()
    start = text.index(b"_", text.index(b"<AppendedData")) + 30
    piece.write_bytes(text[:start] + b"AAAA" + text[start + 4 :])
    with neml2.open_dataset(path) as dataset:
        np.testing.assert_array_equal(dataset["T"][[0, 2]], T[[0, 2]])
        with pytest.raises(FileFormatError, match=r"1_0\.vtu is damaged"):
            dataset["T"][1].load()


def test_damaged_numbers_of_damask_fail_their_checksum(tmp_path):
    SOLVER_WRITERS["damask.hdf5"](path := tmp_path / "run.hdf5")
    path.write_bytes(path.read_bytes().replace(T[1, 2].tobytes(), bytes(8)))
    with pytest.raises(FileFormatError, match=r"run\.hdf5 is damaged"):
        neml2.load(path)


@pytest.mark.parametrize("name", ["1.pvtu", "1_0.vtu"])
def test_a_missing_piece_of_a_series_is_named_on_opening(tmp_path, name):
    write_series(path := tmp_path / "run.pvd")
    (tmp_path / name).unlink()
    with pytest.raises(FileFormatError, match=f"{name}, which is missing"):
        neml2.open_dataset(path)


def write_job(path):
    write_frd(path, nodes_of("hex", 8), [range(8)], {"T": np.tile(T, 2)[..., None]})


@pytest.mark.parametrize("name", ["series.pvd", "series.vtkhdf", "damask.hdf5", "series.xdmf", "job.frd"])
def test_a_run_that_is_written_again_is_not_mixed_with_the_open_one(tmp_path, name):
    write = SOLVER_WRITERS.get(name, write_job)
    write(path := tmp_path / name)
    with neml2.open_dataset(path) as dataset:
        write(path)
        with pytest.raises(FileFormatError, match="has changed since it was opened"):
            dataset["T"][1].load()


@pytest.mark.parametrize(
    ("name", "module", "advice"),
    [
        ("packed.vtu", "pyvista", "extra 'vtk', or run: pip install pyvista"),
        ("series.vtkhdf", "pyvista", "extra 'vtk', or run: pip install pyvista"),
        ("damask.hdf5", "h5py", "extra 'damask', or run: pip install h5py"),
        ("series.xdmf", "h5py", "extra 'xdmf', or run: pip install h5py"),
    ],
)
def test_a_missing_extra_gives_the_command_that_installs_it(tmp_path, monkeypatch, name, module, advice):
    SOLVER_WRITERS[name](path := tmp_path / name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=advice):
        neml2.read(path)


@pytest.fixture
def sierra(shared_data, tmp_path):
    """A copy of a real file, and its times as the NetCDF library reads them."""
    path = shutil.copyfile(shared_data / "meshes" / "eight_blocks.e", tmp_path / "run.e")
    with netCDF4.Dataset(path) as file:
        return path, file["time_whole"][:].data


@pytest.mark.parametrize("time", [0.11, 0.0])
def test_a_step_beyond_the_last_written_time_is_left_out(sierra, time):
    path, times = sierra
    before = neml2.load(path)
    with netCDF4.Dataset(path, "a") as file:
        file.set_fill_off()
        file["time_whole"][11] = time
    with pytest.warns(UserWarning, match="only the first 11 of its 12 steps are whole"):
        fields = neml2.load(path)
    for name, field in before.items():
        np.testing.assert_array_equal(fields[name].data, field.data, strict=True)
        assert "time" not in field.dims or fields[name].coords["time"].tolist() == times.tolist()


def test_a_real_file_less_its_last_bytes_gives_the_steps_before(sierra):
    path, times = sierra
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.warns(UserWarning, match="first 10 of its 11 steps"), neml2.open_dataset(path) as dataset:
        np.testing.assert_array_equal(dataset["time"], times[:10])


@pytest.mark.parametrize(("mark", "steps"), [(np.float32(0.7), 3), (0.7, 3), (0.7 - 1e-12, 2)])
def test_the_last_written_time_may_be_rounded_but_tells_close_steps_apart(tmp_path, mark, steps):
    path = write_exodus(tmp_path / "out.e", times=[0, 0.7 - 1e-12, 0.7, 0.8], nodal={"T": T[:4]})
    with netCDF4.Dataset(path, "a") as file:
        file.last_written_time = float(mark)
    with pytest.warns(UserWarning, match="steps are whole"):
        np.testing.assert_array_equal(neml2.load(path)["T"].data, T[:steps])


def test_a_last_step_of_zeros_is_a_step(tmp_path):
    path = write_exodus(tmp_path / "out.e", nodal={"T": [T[0], np.zeros(4)]})
    assert neml2.load(path)["T"].data[1].tolist() == [0] * 4


@pytest.mark.parametrize("declared", [1, 5])
def test_the_blocks_decide_how_many_elements_there_are(tmp_path, declared):
    path = write_exodus(tmp_path / "out.e", element={"T": [T[:2, :2]]})
    with netCDF4.Dataset(path, "a") as file:
        file.renameDimension("num_elem", "unused")
        file.createDimension("num_elem", declared)
        file.createVariable("elem_num_map", "i4", "num_elem")[:] = 7
    with pytest.warns(UserWarning, match=f"declares {declared} elements, but its blocks hold 2"):
        field = neml2.load(path)["T"]
    assert (field.data.tolist(), field.coords["element"].tolist()) == (T[:2, :2].tolist(), [1, 2])


@pytest.mark.parametrize("compression", [False, True])
def test_any_flipped_bit_in_a_chunk_of_our_store_is_found(tmp_path, compression):
    neml2.save(path := tmp_path / "run.zarr", {"x": Scalar(np.arange(10.0))}, compression=compression)
    whole = (chunk := path / "x" / "c.0").read_bytes()
    with neml2.open_dataset(path) as dataset:
        assert dataset["x"].values.tolist() == list(range(10))
    for place in range(0, len(whole), 9):
        chunk.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        with pytest.raises(FileFormatError, match="is damaged: variable 'x'"):
            neml2.load(path)


def test_a_chunk_that_goes_missing_from_our_open_store_is_not_nan(tmp_path):
    neml2.save(path := tmp_path / "run.zarr", DATASET.chunk(time=2))
    dataset = neml2.open_dataset(path)
    (path / "T" / "c.1.0").unlink()
    np.testing.assert_array_equal(dataset["T"][[0, 5]], T[[0, 5]])
    with pytest.raises(FileFormatError, match="is damaged: variable 'T'"):
        dataset["T"][3].load()


def add_array(root, name, data, **attrs):
    attrs["_ARRAY_DIMENSIONS"] = ["i"]
    root.create_array(name, shape=(3,), dtype=data.dtype, fill_value=0, attributes=attrs)[:] = data


def test_zero_is_a_number_in_zarr_2_unless_it_is_packed(tmp_path):
    root = zarr.create_group(path := tmp_path / "run.zarr", zarr_format=2)
    add_array(root, "real", np.array([0.0, 5, 0]))
    add_array(root, "whole", np.array([0, 5, 0]))
    add_array(root, "packed", np.array([0, 5, 0], "i2"), scale_factor=2.0)
    fields = neml2.load(path)
    assert fields["real"].data.tolist() == fields["whole"].data.tolist() == [0, 5, 0]
    np.testing.assert_array_equal(fields["packed"].data, [np.nan, 10, np.nan])


def test_arrays_added_after_consolidation_are_read_or_reported(tmp_path):
    neml2.save(path := tmp_path / "run.zarr", FIELDS)
    root = zarr.open_group(path, mode="r+", use_consolidated=False)
    root.create_array("late", data=np.array([1.0, 2.0]), dimension_names=["i"])
    root.create_array("bare", data=np.array([1.0]))
    with pytest.warns(UserWarning, match="'bare' was not read"):
        fields = neml2.load(path)
    assert (list(fields), fields["late"].data.tolist()) == (["T", "late"], [1, 2])


def test_a_live_recording_cannot_be_replaced(tmp_path):
    with neml2.Recorder(path := tmp_path / "run.nc") as recorder:
        recorder.append(0, {"x": Scalar(1.0)})
        with pytest.raises(BlockingIOError, match=r"Recorder has .*run\.nc open"):
            neml2.save(path, FIELDS)
        recorder.append(0.5, {"x": Scalar(2.0)})
    assert neml2.load(path)["x"].data.tolist() == [1, 2]
    assert [file.name for file in tmp_path.iterdir()] == ["run.nc"]


@pytest.mark.parametrize("name", ["classic.nc", "classic.e"])
def test_a_name_that_is_not_utf_8_is_explained(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes().replace(b"node", b"n\xf6de", 1))
    with pytest.raises(FileFormatError, match=rf"{name}.*n\\xf6de.* is not UTF-8"):
        neml2.load(path)

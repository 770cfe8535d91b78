import os
import pickle
import shutil
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import torch
import xarray as xr

import neml2
from neml2 import AxisError
from neml2.io import FileFormatError
from neml2.io._netcdf._handles import Handle
from neml2.types import SR2, Scalar
from tests.io.samples import assert_same_fields, every_kind, numbers, start_python

CLASSIC = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]
FORMAT_1 = Path(__file__).parents[1] / "format_1"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.nc"


def write_foreign(path, data, file_format="NETCDF4", fill_value=None, name="x", **attrs):
    """One variable on the axis `i`, stored exactly as given."""
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        file.createDimension("i", len(data))
        variable = file.createVariable(name, data.dtype, "i", fill_value=fill_value)
        variable[:] = data
        variable.setncatts(attrs)


@pytest.mark.parametrize("file_format", [*CLASSIC, "NETCDF4"])
def test_packed_and_masked_data_is_unpacked(path, file_format):
    stored = np.array([2803, -999, 0, -1], np.int16)
    attrs = {"scale_factor": 0.01, "add_offset": 1.0, "missing_value": np.int16(-1), "units": "K"}
    write_foreign(path, stored, file_format, -999, valid_range=np.int16([0, 5000]), **attrs)
    value = neml2.load(path)["x"]
    np.testing.assert_allclose(value.data, [29.03, np.nan, 1, np.nan])
    assert value.attrs == {"units": "K"}
    with neml2.open_dataset(path, mask_and_scale=False) as raw:
        assert raw["x"].values.tolist() == stored.tolist()


def test_a_real_packed_file_gives_its_check_values_and_converts(shared_data, path):
    source = shared_data / "fields" / "sst_packed.nc"
    fields = neml2.load(source)
    sst = fields["sst"].data
    assert (sst.shape, sst.isnan().sum()) == ((1, 1, 90, 180), 4448)
    assert sst.nanmean().item() == pytest.approx(12.994084, rel=1e-6)
    assert sst[0, 0, 45, 90].item() == pytest.approx(28.03)
    with neml2.open_dataset(source) as dataset:
        neml2.save(path, dataset)
    assert_same_fields(neml2.load(path), fields)


def test_cells_that_were_never_written_are_nan(path):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("i", 2)
        file.createVariable("x", "f4", "i")[0] = 1
    np.testing.assert_array_equal(neml2.load(path)["x"].data, [1, np.nan])


def test_ragged_and_compound_variables_are_skipped(path):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("i", 2)
        file.createVariable("rows", file.createVLType("i4", "row"), "i")[0] = np.arange(3, dtype="i4")
        file.createVariable("pairs", file.createCompoundType(np.dtype("f4,i4"), "pair"), "i")
        file.createVariable("x", ">f8", "i", endian="big")[:] = [1, 2]
    with pytest.warns(UserWarning, match="'pairs'"):
        assert neml2.load(path)["x"].data.tolist() == [1, 2]


def test_masked_integers_are_never_rounded(path):
    fill = np.iinfo(np.int64).min
    write_foreign(path, np.array([2**53, fill]), fill_value=fill)
    np.testing.assert_array_equal(neml2.load(path)["x"].data, [2**53, np.nan])
    write_foreign(path, np.array([2**53 + 1, fill]), fill_value=fill)
    with pytest.raises(FileFormatError, match="mask_and_scale=False"):
        neml2.load(path)
    assert neml2.load(path, mask_and_scale=False)["x"].data[0].item() == 2**53 + 1


@pytest.mark.parametrize(
    ("attrs", "options", "expected"),
    [
        ({"units": "days since 2000-01-01"}, {}, np.array(["2000-01-01", "2000-01-03"], "datetime64[D]")),
        ({"units": "days since 2000-01-01"}, {"decode_times": False}, [0, 2]),
        ({"units": "days since 2000-01-01", "calendar": "360_day"}, {}, [0, 2]),
        ({"units": "seconds since loading began"}, {}, [0, 2]),
        ({"units": "seconds"}, {}, [0, 2]),
    ],
)
def test_times_are_dates_only_where_numpy_can_hold_them(path, attrs, options, expected):
    write_foreign(path, np.array([0.0, 2.0]), name="i", **attrs)
    with neml2.open_dataset(path, **options) as dataset:
        np.testing.assert_array_equal(dataset["i"].values, expected)


@pytest.mark.parametrize("version", [2, 3])
def test_a_foreign_zarr_store_is_read(tmp_path, version):
    dataset = xr.Dataset({"x": ("i", [1.5, np.nan, np.nan])}, {"i": ["a", "b", "c"]}, {"neml2_format": 1})
    encoding = {"x": {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -1, "chunks": (1,)}}
    with warnings.catch_warnings(action="ignore"):
        dataset.to_zarr(tmp_path / "store", zarr_format=version, encoding=encoding, consolidated=version == 2)
    with warnings.catch_warnings(action="error"):
        value = neml2.load(tmp_path / "store")["x"]
    np.testing.assert_array_equal(value.data, [1.5, np.nan, np.nan])
    assert value.coords["i"].tolist() == ["a", "b", "c"]


@pytest.mark.filterwarnings("ignore:Consolidated")
def test_our_files_can_pass_through_plain_xarray(tmp_path):
    fields = every_kind() | {"blank": Scalar(np.nan)}
    neml2.save(tmp_path / "a.nc", fields, packing="mandel")
    neml2.save(tmp_path / "a.zarr", {"blank": fields["blank"], "zero": Scalar(np.zeros(2, int))})
    xr.load_dataset(tmp_path / "a.nc").to_netcdf(tmp_path / "b.nc")
    xr.open_zarr(tmp_path / "a.zarr").to_zarr(tmp_path / "b.zarr")
    assert_same_fields(neml2.load(tmp_path / "b.nc"), fields)
    assert_same_fields(neml2.load(tmp_path / "b.zarr"), neml2.load(tmp_path / "a.zarr"))


def test_formats_are_recognised_by_content(tmp_path, path):
    neml2.save(path, {"x": Scalar(1)})
    assert neml2.load(path.rename(tmp_path / "named like a table.csv"))["x"].data.item() == 1


def test_groups_are_never_passed_over_in_silence(path):
    xr.Dataset({"x": 1.0}).to_netcdf(path, group="run/a")
    with pytest.raises(FileFormatError, match=r"groups: 'run/a'.*group="):
        neml2.load(path, group="run")
    with pytest.raises(FileFormatError, match="no group 'b'"):
        neml2.load(path, group="b")
    assert neml2.load(path, group="run/a")["x"].data.item() == 1
    xr.Dataset({"y": 2.0}).to_netcdf(path, mode="a")
    with pytest.warns(UserWarning, match="also has the groups 'run'"):
        assert list(neml2.load(path)) == ["y"]


@pytest.mark.parametrize("file_format", [*CLASSIC, "NETCDF4"])
@pytest.mark.parametrize("unlimited", [[], ["i"]])
def test_a_partly_copied_file_is_refused(path, file_format, unlimited):
    dataset = xr.Dataset(
        {"flags": (("i", "k"), np.ones((100, 3), "i2")), "x": (("i", "j"), np.ones((100, 100)))}
    )
    dataset.to_netcdf(path, format=file_format, engine="netcdf4", unlimited_dims=unlimited)
    whole = path.read_bytes()
    assert neml2.load(path)["x"].data.sum() == 10_000
    for length in (2, 4, 9, 60, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(FileFormatError, match=r"data\.nc .*truncated"):
            neml2.open_dataset(path)


def test_a_lone_record_variable_has_no_padding(path):
    xr.Dataset({"x": ("i", np.ones(9, "i1"))}).to_netcdf(path, format=CLASSIC[0], unlimited_dims=["i"])
    assert neml2.load(path)["x"].data.sum() == 9


def test_a_damaged_classic_header_is_refused(path):
    path.write_bytes(b"CDF\x01" + bytes(range(256)))
    with pytest.raises(FileFormatError, match=r"data\.nc is damaged"):
        neml2.open_dataset(path)


def test_a_damaged_chunk_names_the_file_and_the_variable(path):
    neml2.save(path, {"noise": Scalar(torch.rand(20_000))}, compression=True)
    whole = path.read_bytes()
    path.write_bytes(whole[:-9000] + bytes(100) + whole[-8900:])
    with pytest.raises(FileFormatError, match=r"data\.nc is damaged: variable 'noise'"):
        neml2.load(path)


def test_a_store_with_a_missing_or_short_chunk_is_refused(tmp_path):
    store = tmp_path / "data.zarr"
    neml2.save(store, xr.Dataset({"x": ("i", np.arange(4.0))}).chunk(2))
    (store / "x" / "c.1").write_bytes(b"123")
    with pytest.raises(FileFormatError, match="is damaged: variable 'x'"):
        neml2.load(store)
    (store / "x" / "c.1").unlink()
    with pytest.raises(FileFormatError, match="'x' has 1 of its 2 chunks"):
        neml2.open_dataset(store)
    shutil.rmtree(store / "x")
    with pytest.raises(FileFormatError, match="truncated"):
        neml2.open_dataset(store)
    (store / "zarr.json").write_text('{"attri')
    with pytest.raises(FileFormatError, match=r"data\.zarr cannot be opened"):
        neml2.open_dataset(store)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(99), "is in none of the formats"),
        (b"\0", "is in none"),
    ],
)
def test_an_empty_or_foreign_file_is_refused(path, content, message):
    path.write_bytes(content)
    with pytest.raises(FileFormatError, match=rf"data\.nc {message}"):
        neml2.load(path)


def test_a_newer_format_is_refused(path):
    xr.Dataset({"x": 1.0}, attrs={"neml2_format": 3}).to_netcdf(path)
    with pytest.raises(FileFormatError, match=r"data\.nc has neml2_format = 3.*Upgrade"):
        neml2.open_dataset(path)
    netCDF4.Dataset(path, "w").close()  # possible only if the file was closed


def test_mistakes_in_the_call_are_explained(tmp_path, path):
    neml2.save(path, {"x": Scalar([1, 2], dims="time")})
    with pytest.raises(FileNotFoundError, match=r"Did you mean 'data\.nc'"):
        neml2.load(tmp_path / "date.nc")
    with pytest.raises(FileFormatError, match="is a folder"):
        neml2.load(tmp_path)
    with pytest.raises(TypeError, match=r"'sep' does not apply.*takes group"):
        neml2.load(path, sep=";")
    with pytest.raises(AxisError, match="Did you mean 'time'"):
        neml2.open_dataset(path, chunks={"tme": 1})
    with pytest.raises(ValueError, match="a positive size"):
        neml2.open_dataset(path, chunks=0)
    with pytest.raises(ValueError, match="sizes that add up"):
        neml2.open_dataset(path, chunks={"time": (1, 5)})


def test_load_checks_the_declared_size_before_it_allocates(path):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("i", 10**7)
        file.createDimension("j", 10**7)
        file.createVariable("x", "f8", ("i", "j"), chunksizes=(100, 100))[0, 0] = 5
    with pytest.raises(MemoryError, match=r"data\.nc needs 1,600,000\.00 GB.*declares.*chunks="):
        neml2.load(path)
    with neml2.open_dataset(path) as dataset:
        assert dataset["x"][0, 0].item() == 5


def test_labels_that_cannot_fit_are_refused_on_opening(path):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("i", 10**14)
        file.createVariable("i", "f8", "i", chunksizes=(100,))
    with pytest.raises(MemoryError, match="labels"):
        neml2.open_dataset(path)


@pytest.mark.parametrize(
    ("chunks", "expected"),
    [
        (2, ((2, 2, 1), (2, 1), (4,), (6,))),
        ({"time": 3}, ((3, 2), (3,), (4,), (6,))),
        ("auto", ((5,), (3,), (4,), (6,))),
    ],
)
def test_chunks_cut_batch_axes(path, chunks, expected):
    fields = {"stress": SR2(numbers(5, 3, 4, 6), 1, dims=("time", "grain", "slip"))}
    neml2.save(path, fields, packing="mandel")
    with neml2.open_dataset(path, chunks=chunks) as dataset:
        assert dataset["stress"].chunks == expected
        assert_same_fields(neml2.from_xarray(pickle.loads(pickle.dumps(dataset))), fields)


def test_auto_chunks_are_alike_in_all_fields(path, monkeypatch):
    monkeypatch.setattr("neml2._xarray._chunks.CHUNK_BYTES", 480)
    neml2.save(path, {"t": Scalar.zeros(2, 25).named("time", "i"), "s": SR2.zeros(2, 25).named("time", "i")})
    with neml2.open_dataset(path, chunks="auto") as dataset:
        assert dataset.chunks == {"time": (1, 1), "i": (10, 10, 5), "sr2": (6,)}


def test_loaded_values_are_independent_of_the_file_and_each_other(path):
    neml2.save(path, {"time": Scalar([0, 1], dims="time"), "s": SR2.ones(2).named("time")})
    fields = neml2.load(path)
    netCDF4.Dataset(path, "w").close()
    fields["time"].data.zero_()
    assert fields["s"].coords["time"].tolist() == [0, 1]


def test_threads_may_save_and_load_at_once(tmp_path):
    def round_trip(number):
        neml2.save(
            tmp_path / f"{number % 3}.nc", {"x": SR2(torch.full((50, 6), float(number)))}, packing="mandel"
        )
        return len(neml2.load(tmp_path / f"{number % 3}.nc")["x"].data.unique())

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(round_trip, range(40))) == {1}


@pytest.mark.parametrize(
    ("name", "ulps"), [("physical.nc", 2), ("mandel.nc", 0), ("split.nc", 2), ("store.zarr", 2)]
)
def test_files_of_format_1_stay_readable(name, ulps):
    expected = every_kind()
    if name in ("split.nc", "store.zarr"):
        expected = {field: expected[field] for field in ("state/S", "R2", "rate", "yielded")}
    assert_same_fields(neml2.load(FORMAT_1 / name), expected, ulps)


def test_a_recording_of_format_1_can_be_continued(path):
    shutil.copyfile(FORMAT_1 / "recording.nc", path)
    with neml2.Recorder(path, mode="a") as recorder:
        recorder.append(1, {"state/S": SR2(numbers(3, 6)[2])})
    expected = SR2(numbers(3, 6), dims="time", coords={"time": [0, 0.5, 1]})
    assert_same_fields(neml2.load(path), {"state/S": expected}, ulps=2)


def test_the_error_for_a_bad_file_is_a_top_level_name():
    assert neml2.FileFormatError is FileFormatError


def test_a_lazy_dataset_never_reads_the_file_that_replaced_its_own(path):
    neml2.save(path, {"x": Scalar([1, 2], dims="i", coords={"i": [10, 20]})})
    with neml2.open_dataset(path) as dataset:
        pickled = pickle.dumps(dataset)
    assert pickle.loads(pickled)["x"].values.tolist() == [1, 2]
    os.utime(path, (0, 0))  # so that a coarse clock cannot make the two files equally old
    with neml2.open_dataset(path) as dataset:
        pickled = pickle.dumps(dataset)
    neml2.save(path, {"x": Scalar([3, 4], dims="i", coords={"i": [30, 40]})})
    for stale in (dataset, pickle.loads(pickled)):
        with pytest.raises(FileFormatError, match=r"^\S*data\.nc has changed since it was opened"):
            stale["x"].load()


def test_a_lazy_dataset_outlasts_the_growth_of_a_recording(path):
    with neml2.Recorder(path) as recorder:
        recorder.append(0, {"x": Scalar(1.0)})
        dataset = neml2.open_dataset(path)
        dataset.close()
        recorder.append(1, {"x": Scalar(2.0)})
    with dataset:
        assert dataset["x"].values.tolist() == [1]


def test_only_the_variables_read_last_keep_a_chunk_in_memory(path, monkeypatch):
    neml2.save(path, {f"x{n}": Scalar(n + numbers(100), dims="i") for n in range(9)}, compression=True)
    stores = []
    monkeypatch.setattr("neml2.io._netcdf._handles._CACHE_BYTES", 2000)
    monkeypatch.setattr("neml2.io._netcdf._file.Handle", lambda *a: stores.append(Handle(*a)) or stores[0])
    with neml2.open_dataset(path) as dataset:
        for n in [*range(9), 0]:
            np.testing.assert_array_equal(dataset[f"x{n}"], n + numbers(100))
        caches = [x.get_var_chunk_cache()[0] for x in stores[0].store.ds.variables.values()]
    assert caches == [800, *[1] * 7, 800]


def test_unwritten_cells_of_packed_data_are_nan(path):
    write_foreign(path, np.array([2, netCDF4.default_fillvals["i2"]], "i2"), scale_factor=0.5)
    np.testing.assert_array_equal(neml2.load(path)["x"].data, [1, np.nan])


def test_a_missing_value_of_a_wider_type_is_masked(path):
    write_foreign(path, np.array([1e20, 1], "f4"))
    with netCDF4.Dataset(path, "a") as file:
        file["x"].setncattr("missing_value", np.float64(1e20))
    np.testing.assert_array_equal(neml2.load(path)["x"].data, [np.nan, 1])


def test_text_with_unwritten_entries_can_be_converted(tmp_path, path):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("i", 2)
        file.createDimension("letter", 2)
        file.createVariable("strings", str, "i", fill_value="")[0] = "ab"
        file.createVariable("characters", "S1", ("i", "letter"), fill_value=b"\0")[0] = [b"a", b"b"]
    with neml2.open_dataset(path) as dataset:
        neml2.save(tmp_path / "copy.nc", dataset)
    with neml2.open_dataset(tmp_path / "copy.nc") as copy:
        assert copy["strings"].values.tolist() == ["ab", ""]
        assert copy["characters"].values.tolist() == [b"ab", b""]


def test_a_store_whose_name_resembles_a_url_is_read(tmp_path):
    neml2.save(tmp_path / "a::b.zarr", {"x": Scalar(2.0)})
    assert neml2.load(tmp_path / "a::b.zarr")["x"].item() == 2


OPENED_TWICE = """
import sys, neml2
with neml2.open_dataset(sys.argv[1]) as first:
    first["name"].values
    for _ in range(20):
        with neml2.open_dataset(sys.argv[1]) as second:
            second.load()
    print(*first["name"].values)
"""


def test_a_file_with_strings_may_be_opened_while_it_is_open(path):
    xr.Dataset({"name": ("i", ["a", "b"])}).to_netcdf(path)
    assert start_python(OPENED_TWICE, path).communicate()[0] == "a b\n"


def test_a_file_is_released_when_its_last_reader_closes(path):
    neml2.save(path, {"x": Scalar(1.0)})
    first, second = neml2.open_dataset(path), neml2.open_dataset(path)
    first.close()
    first.close()
    assert second["x"].item() == 1
    second.close()
    netCDF4.Dataset(path, "a").close()  # HDF5 refuses this while the file is open for reading


def test_the_error_for_a_bad_file_prints_and_pickles_under_its_public_name():
    error = pickle.loads(pickle.dumps(FileFormatError("cause")))
    assert traceback.format_exception_only(error) == ["neml2.FileFormatError: cause\n"]


@pytest.mark.parametrize("dtype", ["f4", "i2", "i8"])
@pytest.mark.parametrize("attrs", [{"valid_range": [0, 50]}, {"valid_min": 0}, {}])
def test_cells_are_missing_where_the_netcdf_library_masks_them(path, dtype, attrs):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("i", 5)
        file.createVariable("x", dtype, "i")[:4] = [-9999, 0, 50, 99]
        file["x"].setncatts({key: np.array(bound, dtype) for key, bound in attrs.items()})
        file.createVariable("whole", "i4", "i")[:] = range(5)
    with netCDF4.Dataset(path) as file:
        expected = file["x"][:].astype(float).filled(np.nan)
    run = neml2.read(path)
    np.testing.assert_array_equal(run.x.to_numpy(), expected)
    assert (np.isnan(expected[-1]), run.whole.to_numpy().dtype) == (True, np.int32)


def test_an_unwritten_integer_far_from_the_end_is_no_number(path):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("i", 2**21)
        file.createVariable("x", "i2", "i")[1:] = 7
    with pytest.raises(FileFormatError, match="never written"):
        neml2.read(path)


@pytest.mark.parametrize("is_old", [False, True])
def test_a_file_that_is_replaced_while_it_is_read_is_one_file_or_an_error(run, path, monkeypatch, is_old):
    shutil.copyfile(FORMAT_1 / "mesh.nc", path) if is_old else neml2.save(path, run)
    expected, decode_cf = neml2.read(path), xr.decode_cf

    def replace_meanwhile(*arguments, **options):
        monkeypatch.undo()
        shutil.copyfile(FORMAT_1 / "mesh.nc", other := path.with_name("other.nc"))
        with netCDF4.Dataset(other, "r+") as file:
            file["neml2_mesh/position"][:] *= 2
        other.replace(path)
        return decode_cf(*arguments, **options)

    monkeypatch.setattr(xr, "decode_cf", replace_meanwhile)
    if is_old:
        with pytest.raises(FileFormatError, match="has changed"):
            neml2.read(path)
    else:
        assert neml2.read(path).mesh == expected.mesh


@pytest.mark.parametrize("group", [None, "a/b"])
def test_float16_in_plain_hdf5_is_refused_and_text_is_not(path, group):
    h5py = pytest.importorskip("h5py")
    with h5py.File(path, "w") as file:
        file.require_group(group or "/").update({"x": [1.0, 2.0], "name": np.array([b"ab", b"cd"])})
    assert neml2.read(path, group=group).sel(name="cd").x.item() == 2
    with h5py.File(path, "r+") as file:
        file[group or "/"]["half"] = np.float16([1, 2])
    with pytest.raises(FileFormatError, match="^[^(]*'half' in float16"):
        neml2.read(path, group=group)


@pytest.mark.parametrize("opener", [neml2.open_dataset, lambda path: xr.open_dataset(path, engine="neml2")])
def test_converting_a_gathered_tensor_that_was_assigned_to_leaves_its_shears(path, opener):
    physical = np.arange(12.0).reshape(2, 6)
    neml2.save(path, {"stress": SR2(physical, dims="time", packing="physical")}, split=True)
    with opener(path) as dataset:
        dataset["stress"][0, 0] = physical[0, 0] = 7.0
        for _ in range(2):
            np.testing.assert_allclose(neml2.Fields(dataset).stress.component("xy").data, [5, 11])
        np.testing.assert_allclose(dataset["stress"], physical)

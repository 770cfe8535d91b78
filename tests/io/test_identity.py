"""A lazy Dataset reads the file that it opened, with or without more steps, and never another."""

import os
import pickle
import shutil

import netCDF4
import numpy as np
import pytest
import xarray as xr

import neml2
from neml2 import FileFormatError
from neml2.types import Scalar
from tests.io.files import write_exodus

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated", "ignore:.*specification")

CLASSIC = "NETCDF3_64BIT_OFFSET"
T = np.arange(12.0).reshape(3, 4)


def history(*numbers):
    return {"a": Scalar(numbers, dims="time", coords={"time": range(len(numbers))})}


def assert_refused(array):
    for _ in range(2):  # a refusal must not wear off
        with pytest.raises(FileFormatError, match=r"has changed since it was opened.*Open it again"):
            array.load()


def opened(path, is_closed=False):
    """A Dataset whose file is old enough for the clock to tell the next write from the last."""
    os.utime(path, (1, 1))
    dataset = neml2.open_dataset(path)
    if is_closed:
        dataset.close()
    return dataset


def add_step(path, numbers):
    with netCDF4.Dataset(path, "a") as file:
        step = len(file["time_whole"])
        file["time_whole"][step], file["vals_nod_var1"][step] = step, numbers


@pytest.mark.parametrize("numbers", [(7, 8, 9, 10), (1, 2, 3, 4)])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_longer_file_at_the_same_path_is_not_the_old_one_grown(tmp_path, numbers, in_place):
    path = tmp_path / "run.nc"
    neml2.save(path, history(1, 2, 3))
    with opened(path) as dataset:
        part = dataset["a"].isel(time=[0, 1])
    for _ in range(2):  # the second may get the first file's inode
        neml2.save(tmp_path / "new.nc" if in_place else path, history(*numbers))
    if in_place:
        shutil.copyfile(tmp_path / "new.nc", path)
    assert_refused(part)


RERUNS = {
    "one more variable": {"times": [0, 1], "nodal": {"p": -T[:2], "T": T[:2]}},
    "other numbers": {"times": [0, 1], "nodal": {"T": T[:2] + 1}},
    "other numbers at the end, and longer": {"times": [0, 1, 2], "nodal": {"T": T + (T == 7)}},
    "shorter": {"times": [0], "nodal": {"T": T[:1]}},
}


@pytest.mark.parametrize("rerun", RERUNS)
@pytest.mark.parametrize("file_format", [CLASSIC, "NETCDF4"])
@pytest.mark.parametrize("is_closed", [False, True])
def test_a_solver_that_runs_again_into_the_same_file_is_noticed(tmp_path, rerun, file_format, is_closed):
    path = write_exodus(tmp_path / "out.e", times=[0, 1], nodal={"T": T[:2]}, format=file_format)
    with opened(path, is_closed) as dataset:
        copy = pickle.dumps(dataset)
        shutil.copyfile(write_exodus(tmp_path / "new.e", format=file_format, **RERUNS[rerun]), path)
        assert_refused(dataset["T"])
    assert_refused(pickle.loads(copy)["T"])


@pytest.mark.parametrize(("file_format", "is_closed"), [(CLASSIC, False), (CLASSIC, True), ("NETCDF4", True)])
def test_a_solver_may_add_steps(tmp_path, file_format, is_closed):
    path = write_exodus(tmp_path / "out.e", times=[0, 1], nodal={"T": T[:2]}, format=file_format)
    with opened(path, is_closed) as dataset:
        add_step(path, T[2])
        np.testing.assert_array_equal(dataset["T"], T[:2])
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(dataset))["T"], T[:2])


def test_an_open_recording_is_read_after_it_grew_and_was_replaced(tmp_path):
    path = tmp_path / "run.nc"
    with neml2.Recorder(path) as recorder:
        recorder.append(0, {"a": Scalar(1.5)})
        dataset = opened(path)
        recorder.append(1, {"a": Scalar(2.5)})
    neml2.save(path, history(7))
    with dataset:
        assert dataset["a"].values.tolist() == [1.5]


def test_an_open_recording_that_is_truncated_gives_no_zeros(tmp_path):
    with neml2.Recorder(path := tmp_path / "run.nc") as recorder:
        for step in range(3):
            recorder.append(step, {"a": Scalar.ones(5000)})
    with opened(path) as dataset:
        os.truncate(path, 50_000)
        assert_refused(dataset["a"])


def test_a_file_that_is_gone_is_reported_as_changed(tmp_path):
    neml2.save(path := tmp_path / "run.nc", history(1))
    dataset = opened(path, is_closed=True)
    path.unlink()
    assert_refused(dataset["a"])


@pytest.mark.parametrize("numbers", [(), (1, 5, 3), (1, 2, 3, 4)])
def test_a_store_that_was_deleted_or_saved_again_is_noticed(tmp_path, numbers):
    neml2.save(path := tmp_path / "run.zarr", history(1, 2, 3))
    for file in path.rglob("*"):
        os.utime(file, (1, 1))
    dataset = neml2.open_dataset(path)
    shutil.rmtree(path)
    if numbers:
        neml2.save(path, history(*numbers))
    assert_refused(dataset["a"])


@pytest.mark.parametrize("version", [2, 3])
def test_a_store_may_gain_steps(tmp_path, version):
    steps = xr.Dataset({"T": (("time", "node"), T)}, {"time": [0, 1, 2]})
    steps.isel(time=[0, 1]).to_zarr(path := tmp_path / "run.zarr", zarr_format=version)
    dataset = neml2.open_dataset(path)
    steps.isel(time=[2]).to_zarr(path, append_dim="time")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(dataset))["T"], T[:2])


@pytest.mark.parametrize("file_format", ["NETCDF3_64BIT", "NETCDF4"])
def test_a_file_that_gained_steps_gives_only_those_that_the_dataset_has(tmp_path, file_format):
    steps = xr.Dataset({"a": ("time", [1.0, 2, 3])}, {"time": [0, 1, 2]})
    steps.to_netcdf(path := tmp_path / "run.nc", format=file_format, unlimited_dims=["time"])
    dataset = neml2.open_dataset(path)
    dataset.close()
    with netCDF4.Dataset(path, "a") as file:
        file["a"][3], file["time"][3] = 90, 3
    assert dataset["a"].values.tolist() == [1, 2, 3]


def test_a_longer_rerun_that_ends_alike_is_refused(tmp_path):
    def run(load, steps):
        history = xr.Dataset({"a": ("time", [load] * 30 + [0.0] * steps)})
        history.to_netcdf(tmp_path / "run.nc", format="NETCDF3_64BIT", unlimited_dims=["time"])

    run(5.0, 700)
    dataset = neml2.open_dataset(tmp_path / "run.nc")
    dataset.close()
    run(9.0, 900)
    assert_refused(dataset["a"])


def test_a_store_may_gain_steps_within_a_chunk_and_beside_constants(tmp_path):
    steps = xr.Dataset({"T": (("time", "node"), T), "x": ("node", T[0])}, {"time": [0, 1, 2]})
    steps.isel(time=[0, 1]).to_zarr(path := tmp_path / "run.zarr", encoding={"T": {"chunks": (8, 8)}})
    dataset = neml2.open_dataset(path)
    steps.isel(time=[2]).to_zarr(path, append_dim="time")
    np.testing.assert_array_equal(dataset["T"], T[:2])
    np.testing.assert_array_equal(dataset["x"], T[0])


def test_a_store_without_a_first_chunk_is_not_read_once_rewritten(tmp_path):
    path = tmp_path / "run.zarr"
    xr.Dataset({"a": ("time", [np.nan, 2, 3])}).to_zarr(path, encoding={"a": {"chunks": 1}})
    dataset = neml2.open_dataset(path)
    xr.Dataset({"a": ("time", [np.nan, 8, 9])}).to_zarr(path, mode="a")
    assert_refused(dataset["a"])

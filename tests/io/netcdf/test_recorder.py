import os
import tracemalloc

import netCDF4
import numpy as np
import pytest
import torch
import xarray as xr

import neml2
from neml2 import AxisError, Recorder
from neml2.io import FileFormatError
from neml2.types import MRP, SR2, Scalar, Vec
from tests.io.samples import assert_same_fields, every_kind, numbers


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.nc"


def step(number=1.0, **changes):
    options = {"dims": ("grain", "slip"), "coords": {"grain": ["a", "b"]}, "attrs": {"units": "m"}} | changes
    return {"x": Vec(number * numbers(2, 2, 3), options.pop("sub", 1), **options)}


def record(path, labels, **options):
    with Recorder(path, **options) as recorder:
        for label in labels:
            recorder.append(label, step(label))


def labels_in(path):
    """The labels of a recording, once each step is found to hold what `record` gave it."""
    value = neml2.load(path)["x"]
    for label, data in zip(value.coords["time"].tolist(), value.data, strict=True):
        assert torch.equal(data, step(label)["x"].data)
    return value.coords["time"].tolist()


@pytest.mark.parametrize(("packing", "ulps"), [(None, 2), ("mandel", 0)])
def test_every_kind_of_value_is_recorded(path, packing, ulps):
    fields = every_kind() | {"odd": Scalar(np.ones(3, np.int8), dims="byte")}
    with Recorder(path, dim="load/step", packing=packing) as recorder:
        recorder.append(1, fields)
    with Recorder(path, dim="load/step", mode="a") as recorder:
        recorder.append(2, dict(reversed(fields.items())))
    with neml2.open_dataset(path) as dataset:
        assert dataset["load/step"].values.tolist() == [1, 2]
        for position in (0, 1):
            assert_same_fields(
                neml2.from_xarray(dataset.isel({"load/step": position}, drop=True)), fields, ulps
            )


def test_other_tools_read_the_steps_while_it_is_open(path):
    with Recorder(path) as recorder:
        for time, row in enumerate([[1, 2], [3, 4]]):
            recorder.append(
                Scalar(time, attrs={"units": "s"}), {"x": Scalar(row, dims="i"), "s": SR2.fill(time)}
            )
        dataset = xr.load_dataset(path)
    assert dataset["x"].values.tolist() == [[1, 2], [3, 4]]
    assert dataset["s"].sel(time=1, sr2="yy").item() == 1
    assert dataset["time"].attrs["units"] == "s"
    with netCDF4.Dataset(path) as file:
        assert (file.file_format, file.dimensions["time"].isunlimited()) == ("NETCDF3_64BIT_DATA", True)


def test_resuming_continues_or_starts(path):
    record(path, [0.0, 0.5], mode="a")
    with Recorder(path, mode="a") as recorder:
        assert recorder.last_label == 0.5
    record(path, [1], mode="a")
    assert labels_in(path) == [0, 0.5, 1]


def test_labels_that_start_as_integers_may_go_on_as_floats(path):
    record(path, [-1, 0, 0.25, 1])
    assert labels_in(path) == [-1, 0, 0.25, 1]
    record(path, [2**53 + 1])
    with pytest.raises(ValueError, match="cannot be kept exactly"):
        record(path, [1e30], mode="a")
    assert labels_in(path) == [2**53 + 1]


def test_an_old_file_stays_until_the_first_step_is_complete(path):
    record(path, [1, 2])
    with Recorder(path) as recorder:
        assert recorder.last_label is None
        with pytest.raises(TypeError, match="complex128, which CDF-5 cannot hold"):
            recorder.append(0, {"x": Scalar(1j)})
        assert labels_in(path) == [1, 2]
        recorder.append(0, step(0))
        assert labels_in(path) == [0]
    assert os.listdir(path.parent) == ["run.nc"]


@pytest.mark.parametrize(
    ("label", "fields", "error", "message"),
    [
        (2, step() | {"y": Scalar(1)}, AxisError, "field 'y' is new"),
        (2, {"y": step()["x"]}, AxisError, "field 'x' is missing"),
        (2, {"x": MRP(numbers(2, 2, 3), 1, dims=("grain", "slip"))}, AxisError, "'mrp'"),
        (2, {"x": step()["x"].sub_batch[:1]}, AxisError, "'slip' has size 1, not 2"),
        (2, step(coords={"grain": ["b", "a"]}), AxisError, "label 'b' at position 0, not 'a'"),
        (2, step(coords=None), AxisError, "'grain' has lost its labels"),
        (2, step(sub=0), AxisError, "'slip' has role 'batch', not 'sub'"),
        (2, step(dtype=torch.float32), AxisError, "dtype float32, not float64"),
        (2, step(attrs={}), AxisError, "'x' has the unit None, not 'm'"),
        (2, step(dims=("grain", "time")), AxisError, "already has the axis 'time'"),
        (2, {"x": Vec.zeros(0)}, AxisError, "size 0"),
        (2, {}, ValueError, "at least one field"),
        (1, step(), ValueError, "increase strictly"),
        (0.5, step(), ValueError, "increase strictly"),
        (np.nan, step(), ValueError, "finite"),
        ("2", step(), TypeError, "one real number"),
        (np.datetime64(5, "ns"), step(), TypeError, "one real number"),
    ],
)
def test_a_step_that_differs_is_refused_and_changes_nothing(path, label, fields, error, message):
    with Recorder(path) as recorder:
        recorder.append(1, step())
        before = path.read_bytes()
        with pytest.raises(error, match=message):
            recorder.append(label, fields)
        assert path.read_bytes() == before
        recorder.append(3, step(3))
    assert labels_in(path) == [1, 3]


def test_axes_and_components_are_matched_by_name(path):
    first = {"s": SR2(numbers(2, 2, 6), dims=("a", "b"))}
    with Recorder(path) as recorder:
        recorder.append(0, first)
        recorder.append(1, neml2.to_xarray(first).transpose("b", "sr2", "a").sortby("sr2"))
    data = neml2.load(path)["s"].data
    assert torch.allclose(data[1], data[0])


def test_the_time_may_be_a_field_too(path):
    with Recorder(path) as recorder:
        for time in (0.0, 0.5):
            recorder.append(time, {"time": Scalar(time), "x": Scalar(1)})
        with pytest.raises(AxisError, match="named like an axis"):
            recorder.append(1, {"time": Scalar(2), "x": Scalar(1)})
    assert neml2.load(path)["time"].data.tolist() == [0, 0.5]


def test_an_uncommitted_step_is_ignored_and_then_overwritten(path):
    record(path, [1.0, 2.0])
    with path.open("ab") as file:
        file.write(b"\x7f" * 1000)
    assert labels_in(path) == [1, 2]
    record(path, [3.0], mode="a")
    with netCDF4.Dataset(path, "a") as file:
        file["x"][3] = 9
    assert labels_in(path) == [1, 2, 3]
    record(path, [4.0], mode="a")
    record(path.with_stem("clean"), [1.0, 2.0, 3.0, 4.0])
    assert path.read_bytes() == path.with_stem("clean").read_bytes()


def test_only_a_whole_recording_can_be_resumed(path):
    neml2.save(path, step())
    with pytest.raises(FileFormatError, match="not written by a Recorder"):
        Recorder(path, mode="a")
    with Recorder(path) as recorder:
        recorder.append(0, {"s": SR2.identity()})
    with pytest.raises(AxisError, match="Pass dim='time'"):
        Recorder(path, dim="step", mode="a")
    with pytest.raises(ValueError, match="recorded with packing='physical'"):
        Recorder(path, mode="a", packing="mandel")
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(FileFormatError, match="truncated"):
        Recorder(path, mode="a")


def test_a_second_writer_cannot_make_steps_vanish(path):
    with Recorder(path) as recorder:
        recorder.append(1, step())
        for mode in "wa":
            with pytest.raises(BlockingIOError, match="another Recorder"):
                record(path, [5], mode=mode)
        neml2.save(other := path.with_stem("other"), step())
        other.replace(path)
        with pytest.raises(OSError, match="replaced while it was being recorded"):
            recorder.append(2, step())


def test_mistakes_in_the_call_are_found_at_once(tmp_path, path):
    with pytest.raises(ValueError, match="mode must be"):
        Recorder(path, mode="r")
    with pytest.raises(ValueError, match="only NetCDF"):
        Recorder(tmp_path / "run.zarr")
    with pytest.raises(FileNotFoundError, match="no folder"):
        Recorder(tmp_path / "missing" / "run.nc")
    with pytest.raises(AxisError, match="reserved"):
        Recorder(path, dim="sr2")
    with Recorder(path) as recorder:
        pass
    with pytest.raises(ValueError, match="is closed"):
        recorder.append(0, step())
    assert not path.exists()


def test_memory_does_not_grow_with_the_steps(path):
    fields = {"s": SR2.ones(5000)}
    with Recorder(path) as recorder:
        recorder.append(0, fields)
        tracemalloc.start()
        for label in range(1, 40):
            recorder.append(label, fields)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 6 * fields["s"].data.nbytes


def test_a_label_that_readers_would_ignore_is_refused(path):
    with neml2.Recorder(path) as recorder, pytest.raises(ValueError, match="never written"):
        recorder.append(9.969209968386869e36, {"x": Scalar(1.0)})


def test_a_name_that_promises_another_format_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"Record to \.nc"):
        neml2.Recorder(tmp_path / "result.pt")

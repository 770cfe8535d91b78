import datetime
import math
import os
import re
import sys
import tracemalloc

import dask
import netCDF4
import numpy as np
import pytest
import torch
import xarray as xr

import neml2
from neml2 import AxisError
from neml2.types import R2, SR2, Scalar, principal_values
from tests.io.samples import SYMMETRIC, assert_same_fields, every_kind, numbers, start_python

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["run.nc", "run.zarr"])
def path(request, tmp_path):
    return tmp_path / request.param


def plain_xarray(path):
    return xr.load_dataset(path, engine="zarr" if path.suffix == ".zarr" else "netcdf4")


def size_on_disk(path):
    return sum(file.stat().st_size for file in (path.rglob("*") if path.is_dir() else [path]))


@pytest.mark.parametrize(
    ("options", "ulps"),
    [
        ({}, 2),
        ({"packing": "mandel"}, 0),
        ({"packing": "mandel", "compression": True}, 0),
        ({"split": True}, 2),
    ],
)
def test_every_kind_of_value_comes_back(path, options, ulps):
    fields = every_kind()
    if options.get("split") and path.suffix == ".zarr":
        del fields["SSR4"], fields["single"]  # 72 more arrays, and nothing more to learn
    neml2.save(path, fields, **options)
    assert_same_fields(neml2.load(path), fields, ulps)


def test_plain_xarray_reads_physical_components_by_label(path):
    neml2.save(path, {"stress": SR2([1, 2, 3, 4, 5, 6], packing="mandel", attrs={"units": "MPa"})})
    dataset = plain_xarray(path)
    assert dataset["stress"].sel(sr2="xy").item() == 6 / math.sqrt(2)
    assert (dataset["stress"].attrs["units"], dataset.attrs["neml2_format"]) == ("MPa", 2)


def test_a_real_polycrystal_comes_back(shared_data, path):
    data = np.load(shared_data / "neml2" / "polycrystal.npz")
    coords = {"time": (data["time"], {"units": "s"}), "grain": range(8)}
    fields = {
        "stress": SR2(
            data["stress"], packing="mandel", dims=("time", "grain"), coords=coords, attrs={"units": "MPa"}
        ),
        "rate": Scalar(data["slip_rate"], 1, dims=("time", "grain", "slip"), coords=coords),
    }
    neml2.save(path, fields)
    assert_same_fields(neml2.load(path), fields, ulps=2)
    xy = plain_xarray(path)["stress"].sel(sr2="xy", grain=3, time=0.5)
    assert xy.item() == data["stress"][-1, 3, 5] / math.sqrt(2)


def test_every_dtype_and_special_number_comes_back(path):
    fields = {}
    for name in ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]:
        limits = np.iinfo(name)
        entries = [limits.min, limits.max, 0, netCDF4.default_fillvals[limits.dtype.str[1:]]]
        fields[name] = Scalar(np.array(entries, name), dims="i")
    for name in ["float32", "float64", "complex64", "complex128"]:
        entries = np.array([np.nan, np.inf, -0.0, netCDF4.default_fillvals["f8"], 1e-40], name)
        fields[name] = Scalar(entries, dims="j")
    fields |= {
        "flag": Scalar(True),
        "wave": Scalar(1 + 2j),
        "nothing": SR2.zeros(0, 2, 0).named("a", "ri", "c"),
    }
    fields["real"] = Scalar([1, 2], dims="ri")
    neml2.save(path, fields, packing="mandel", compression=1)
    assert_same_fields(neml2.load(path), fields)


def test_float16_goes_to_zarr_only(tmp_path):
    fields = {"half": Scalar([0.1], dtype=torch.float16)}
    with pytest.raises(TypeError, match=r"'half' has dtype float16.*NetCDF-4 cannot.*float32.*Zarr"):
        neml2.save(tmp_path / "run.nc", fields)
    assert not list(tmp_path.iterdir())
    neml2.save(tmp_path / "run.zarr", fields)
    assert_same_fields(neml2.load(tmp_path / "run.zarr"), fields)


def test_every_kind_of_label_comes_back(path):
    labels = {
        "text": ["σ b ", ""],
        "bytes": [b"a", b"bc"],
        "flag": [True, False],
        "large": np.array([2**63 + 1, 0], np.uint64),
        "gap": [np.nan, netCDF4.default_fillvals["f8"]],
        "date": np.array(["1066-10-14T09:00:01", "NaT"], "datetime64[s]"),
        "instant": np.array(["2020-01-01T00:00:00.000000001", "1970"], "datetime64[ns]"),
        "span": np.array([1, 2], "timedelta64[ms]"),
        "hours": ([0.5, 1.5], {"units": "hours since 2020-01-01"}),
        "seconds": ([1, 2], {"units": "seconds"}),
        "none": np.array([], str),
    }
    fields = {
        f"on_{dim}": Scalar(torch.zeros(0 if dim == "none" else 2), dims=dim, coords={dim: entries})
        for dim, entries in labels.items()
    }
    neml2.save(path, fields)
    assert_same_fields(neml2.load(path), fields)


def test_odd_names_come_back(path):
    names = [
        "state/S",
        "state_S",
        "t~1",
        "~S",
        "a b ",
        " a",
        "T",
        "t",
        "1a",
        "..",
        "__x",
        "zarr.json",
        "a\\b",
    ]
    names += ["é", "e\u0301", "line\nbreak", "nul\0", "x" * 300, "_nc4_non_coord_x", "-", "coordinates"]
    fields = {name: Scalar(float(number)) for number, name in enumerate(names)}
    fields["on axes"] = Scalar(numbers(1, 2), 1, dims=("a/b", "c/d "), coords={"a/b": ["p"]})
    neml2.save(path, fields)
    assert_same_fields(neml2.load(path), fields)
    assert len(plain_xarray(path).data_vars) == len(fields)


ATTRS = {
    "roles": ["time"],
    "one": [1],
    "empty": [],
    "mixed": [1, "a", None, 2.5, (True,)],
    "none": None,
    "yes": True,
    "nested": {"a": {"$": 1}, 2: "b"},
    "count": 3,
    "huge": 2**70,
    "ratio": 0.1,
    "infinite": -math.inf,
    "blank": "",
    "text": "<σ>\n=1",
    "nul": "a\0b",
    "raw": b"\xff",
    "wave": 1 + 2j,
    "when": datetime.datetime(2020, 1, 2, 3, 4, 5),
    "a/b c": 1,
    5: "key",
    "scale_factor": 0.01,
    "add_offset": 100,
    "_FillValue": 1.0,
    "missing_value": 2.0,
    "least_significant_digit": 0,
    "coordinates": "Cartesian",
    "dtype": "bool",
    "units": "days since yielding",
    "NAME": "x",
    "neml2_attrs": "mine",
}


def test_attrs_come_back_with_their_types_and_change_no_number(path):
    dataset = xr.Dataset({"x": ("i", [1.0, 2.0, 3.25], ATTRS)}, {"i": ("i", [1, 2, 3], ATTRS)}, ATTRS)
    neml2.save(path, dataset)
    with neml2.open_dataset(path) as back:
        assert back["x"].values.tolist() == [1, 2, 3.25]
        assert back.attrs.pop("neml2_format") == 2
        assert back["x"].attrs.pop("neml2_units") == back["x"].attrs["units"]
        for attrs in (back.attrs, back["x"].attrs, back["i"].attrs):
            assert {key: repr(value) for key, value in attrs.items()} == {
                k: repr(v) for k, v in ATTRS.items()
            }


def test_numpy_attrs_come_back(path):
    attrs = {
        "one": np.array([1.5]),
        "range": np.array([1, 2], np.int16),
        "matrix": np.eye(2, dtype=np.float32),
        "single": np.float32(0.1),
        "flag": np.True_,
        "words": np.array(["a", "bc"]),
        "day": np.datetime64("2020-01-02"),
        "nan": math.nan,
    }
    neml2.save(path, {"x": Scalar(1, attrs=attrs)})
    back = neml2.load(path)["x"].attrs
    assert {key: repr(value) for key, value in back.items()} == {k: repr(v) for k, v in attrs.items()}


def test_what_no_file_can_hold_is_refused_by_name(path):
    with pytest.raises(TypeError, match="attribute 'model' of 'x' holds a value of type object"):
        neml2.save(path, {"x": Scalar(1, attrs={"model": [object()]})})
    with pytest.raises(TypeError, match="'mixed' holds 1"):
        neml2.save(path, xr.Dataset({"mixed": ("i", np.array(["a", 1], object))}))
    assert not list(path.parent.iterdir())


def test_an_inherited_packing_does_not_change_values(path):
    dataset = xr.Dataset({"x": ("i", [1.234, 1000])})
    dataset["x"].encoding = {"dtype": "int16", "scale_factor": 0.01, "_FillValue": 1000, "chunksizes": (9,)}
    neml2.save(path, dataset)
    assert neml2.load(path)["x"].data.tolist() == [1.234, 1000]


def test_a_dataset_keeps_its_coordinates_and_text(path):
    dataset = xr.Dataset(
        {"x": ("node", [1.0, 2.0]), "name": ("node", ["a", "β"]), "title": "run"},
        {"z height": ("node", [5.0, 6.0]), "time": 0.5, "lone": ("other", [1, 2, 3])},
    )
    neml2.save(path, dataset)
    with neml2.open_dataset(path) as back:
        xr.testing.assert_equal(back, dataset)
    assert dataset.attrs == {}


def test_a_stacked_axis_is_saved_as_its_levels(path):
    neml2.save(path, xr.Dataset({"x": (("a", "b"), np.eye(2))}, {"a": [5, 6]}).stack(point=["a", "b"]))
    assert neml2.load(path)["a"].data.tolist() == [5, 5, 6, 6]


@pytest.mark.parametrize("chunked", [False, True])
def test_a_dataset_is_repacked_by_label(tmp_path, chunked):
    stress = SR2(numbers(4, 6), dims="point")
    dataset = neml2.to_xarray({"stress": stress}).sortby("sr2").transpose("sr2", "point")
    neml2.save(tmp_path / "a.nc", dataset.chunk(sr2=4, point=3) if chunked else dataset, packing="mandel")
    with neml2.open_dataset(tmp_path / "a.nc") as mandel:
        np.testing.assert_allclose(mandel["stress"].sel(sr2_mandel=SYMMETRIC).T, stress.data, rtol=1e-15)
        neml2.save(tmp_path / "b.nc", mandel)
        neml2.save(tmp_path / "c.nc", mandel, packing="physical")
    assert "sr2_mandel" in plain_xarray(tmp_path / "b.nc").dims
    xr.testing.assert_allclose(plain_xarray(tmp_path / "c.nc"), dataset, rtol=1e-15, atol=0)
    assert "sr2" in dataset.dims


def test_compression_shrinks_the_file(path):
    fields = {"stress": SR2.ones(50_000)}
    small = path.with_stem("small")
    neml2.save(path, fields)
    neml2.save(small, fields, compression=True)
    assert size_on_disk(small) < size_on_disk(path) / 10


def test_split_gives_cf_variables(tmp_path):
    path, coords = tmp_path / "run.nc", {"time": ([0.0, 1.0], {"units": "s"}), "slip system": ["a", "b"]}
    fields = {
        "state/S": SR2(numbers(2, 6), dims="time", attrs={"units": "MPa", "long_name": "stress"}),
        "F": R2(numbers(2, 2, 3, 3), 1, dims=("time", "slip system"), coords=coords),
    }
    neml2.save(path, fields, split=True)
    with netCDF4.Dataset(path) as file:
        assert file.Conventions.startswith("CF-")
        assert all(re.fullmatch(r"[A-Za-z]\w*", name) for name in [*file.variables, *file.dimensions])
        assert set(file.variables) & set(file.dimensions) == {"time"}
        assert not any(variable.dtype is str for variable in file.variables.values())
        xy = file["state_S_xy"]
        assert (xy.neml2_field, xy.neml2_component, xy.units) == ("state/S", "xy", "MPa")
        assert (xy.dimensions, xy.long_name) == (("time",), "stress (xy)")
        np.testing.assert_array_equal(xy[:], numbers(2, 6)[:, 5].numpy() / math.sqrt(2))
        np.testing.assert_array_equal(file["F_xy"][:], numbers(2, 2, 3, 3)[..., 0, 1])
        assert file[file["F_xy"].coordinates][:].tolist() == ["a", "b"]


def test_split_names_components_by_row_and_column_after_a_transpose(tmp_path):
    neml2.save(tmp_path / "a.nc", neml2.to_xarray({"F": R2(numbers(3, 3))}).transpose(), split=True)
    assert plain_xarray(tmp_path / "a.nc")["F_xy"].item() == numbers(3, 3)[0, 1]


def test_only_complete_sets_are_reassembled(tmp_path):
    stress = SR2(numbers(2, 6), dims="time")
    neml2.save(tmp_path / "a.nc", {"stress": stress, "strain": stress}, split=True)
    edited = plain_xarray(tmp_path / "a.nc").drop_vars("strain_zz")
    edited.assign(twice=2 * edited["stress_xx"]).to_netcdf(tmp_path / "b.nc")
    fields = neml2.load(tmp_path / "b.nc")
    assert torch.allclose(fields.pop("stress").data, stress.data)
    assert [type(value) for value in fields.values()] == [Scalar] * 6


def test_reassembled_fields_can_be_indexed_lazily(tmp_path):
    dataset = neml2.to_xarray({"F": R2(numbers(4, 3, 3), dims="time")})
    neml2.save(tmp_path / "a.nc", dataset, split=True)
    with neml2.open_dataset(tmp_path / "a.nc") as back:
        for key in (
            {"time": -1, "r2_j": 1},
            {"time": [3, 0], "r2_i": [2, 2, 0]},
            {"time": slice(None, None, -2)},
        ):
            xr.testing.assert_identical(back.isel(key), dataset.isel(key).assign_attrs(back.attrs))


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("run.nc", {"split": True}, AxisError, "'stress_xx', which is taken"),
        ("run.nc", {"split": True, "packing": "mandel"}, ValueError, "physical components"),
        ("run.nc", {"compression": 12}, ValueError, "level from 1 to 9"),
        ("run.nc", {"packing": "voigt"}, ValueError, "'physical' or 'mandel'"),
        ("run.csv", {"compression": True}, ValueError, "with compression"),
        ("run.vtk", {}, ValueError, r"NetCDF \(.nc\)"),
        ("run.vtkhdf", {}, ValueError, r"NetCDF \(.nc\)"),
        ("run.pvtu", {}, ValueError, r"NetCDF \(.nc\)"),
        ("missing/run.nc", {}, FileNotFoundError, "there is no folder"),
        ("", {}, IsADirectoryError, "not an ordinary file"),
    ],
)
def test_bad_arguments_write_nothing(tmp_path, name, options, error, message):
    with pytest.raises(error, match=message):
        neml2.save(tmp_path / name, {"stress": SR2.identity(), "stress_xx": Scalar(1)}, **options)
    assert not list(tmp_path.iterdir())


def test_a_store_is_never_written_over_anything(tmp_path):
    store = tmp_path / "run.zarr"
    store.mkdir()
    (store / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match="Remove it first"):
        neml2.save(store, {"x": Scalar(1)})
    assert [file.name for file in tmp_path.rglob("*")] == ["run.zarr", "notes.txt"]


def test_replacing_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "run.nc", tmp_path / "latest.nc"
    neml2.save(target, {"x": Scalar(1)})
    target.chmod(0o640)
    link.symlink_to(target)
    neml2.save(link, {"x": Scalar(2)})
    assert link.is_symlink()
    assert (neml2.load(target)["x"].data.item(), target.stat().st_mode & 0o777) == (2, 0o640)


def test_a_lazy_dataset_can_be_saved_over_its_own_file(tmp_path):
    path = tmp_path / "run.nc"
    neml2.save(path, {"x": Scalar([1, 2, 3], dims="i")})
    with neml2.open_dataset(path) as dataset:
        neml2.save(path, dataset.isel(i=[2, 0]))
    assert neml2.load(path)["x"].data.tolist() == [3, 1]


@pytest.mark.parametrize("options", [{}, {"packing": "mandel", "compression": 1}, {"split": True}])
def test_a_lazy_dataset_is_streamed(tmp_path, path, options, monkeypatch):
    monkeypatch.setattr("neml2.io._files._stream.BLOCK_BYTES", 2**17)
    stress = SR2(numbers(4, 40_001, 6), dims=("time", "point"))
    neml2.save(tmp_path / "source.nc", {"stress": stress})
    neml2.save(path.with_stem("imports"), {"x": Scalar(1)}, compression=1)
    with neml2.open_dataset(tmp_path / "source.nc") as dataset:
        tracemalloc.start()
        neml2.save(path, dataset, **options)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < stress.data.nbytes / 4
    assert_same_fields(neml2.load(path), {"stress": stress}, ulps=2)


@pytest.mark.parametrize("compression", [False, True])
def test_uneven_dask_chunks_are_written(path, compression):
    dataset = neml2.to_xarray({"stress": SR2(numbers(9, 4, 6), dims=("a", "b")), "flag": Scalar(True)})
    neml2.save(path, dataset.chunk(a=(2, 5, 1, 1), b=3, sr2=4), compression=compression)
    xr.testing.assert_equal(plain_xarray(path), dataset)


def test_progress_is_shown_for_dask_on_a_terminal_only(tmp_path, capsys, monkeypatch):
    dataset = xr.Dataset({"x": ("i", np.zeros(10))})
    neml2.save(tmp_path / "piped.nc", dataset.chunk(5))
    neml2.save(tmp_path / "asked.nc", dataset, progress=True)
    neml2.save(tmp_path / "table.csv", dataset, progress=True)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    neml2.save(tmp_path / "in_memory.nc", dataset)
    neml2.save(tmp_path / "silenced.nc", dataset.chunk(5), progress=False)
    neml2.save(tmp_path / "watched.nc", dataset.chunk(5))
    assert set(re.findall(r"(\w+)\.\w+: 100%", capsys.readouterr().err)) == {"asked", "table", "watched"}


WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["dask", "distributed", "zarr", "tqdm", "matplotlib", "scipy", "psutil"]))
import os, neml2
os.chdir(sys.argv[1])
fields = {"stress": neml2.SR2.fill(1, 2, 3, 4, 5, 6)}
neml2.save("a.nc", fields, split=True, compression=True)
neml2.save("b.nc", neml2.open_dataset("a.nc"))
with neml2.Recorder("c.nc") as recorder:
    recorder.append(0, neml2.load("b.nc"))
print(neml2.open_dataset("c.nc")["stress"].sel(sr2="xy").item())
for call in (
    lambda: neml2.save("a.zarr", fields),
    lambda: neml2.save("d.nc", fields, progress=True),
    lambda: neml2.open_dataset("a.nc", chunks="auto"),
    lambda: neml2.map_batches(dict, neml2.to_xarray(fields)),
):
    try:
        call()
    except ImportError as error:
        print(error)
"""


def test_netcdf_needs_no_extra_and_the_rest_names_it(tmp_path):
    number, *errors = start_python(WITHOUT_EXTRAS, tmp_path).communicate()[0].splitlines()
    assert float(number) == pytest.approx(6)
    assert ["the extra 'parallel'" in error for error in errors] == [True] * 4
    assert sorted(os.listdir(tmp_path)) == ["a.nc", "b.nc", "c.nc"]


def test_a_store_converts_to_netcdf_without_a_warning(tmp_path):
    neml2.save(tmp_path / "run.zarr", every_kind(), packing="mandel")
    with neml2.open_dataset(tmp_path / "run.zarr") as dataset:
        neml2.save(tmp_path / "run.nc", dataset)
    assert_same_fields(neml2.load(tmp_path / "run.nc"), every_kind())


def test_a_field_named_like_its_new_axis_is_offered_a_name_that_works(path):
    values = principal_values(SR2(numbers(2, 6), dims="grain"))
    with pytest.raises(AxisError, match="another name, such as 'principal_values'"):
        neml2.save(path, {"principal": values})
    neml2.save(path, {"principal_values": values})
    assert_same_fields(neml2.load(path), {"principal_values": values})


@pytest.mark.parametrize(
    ("labels", "error", "message"),
    [
        (np.array([1, 2], "m8[ps]"), TypeError, "would round to nanoseconds"),
        ((np.array([1, 2], "m8[s]"), {"units": "min"}), ValueError, "its own attribute 'units'"),
        ((np.array([1, 2], "M8[s]"), {"calendar": "noleap"}), ValueError, "its own attribute 'calendar'"),
    ],
)
def test_times_that_would_not_come_back_are_refused(path, labels, error, message):
    with pytest.raises(error, match=message):
        neml2.save(path, {"x": Scalar([1, 2], dims="time", coords={"time": labels})})


def test_reassembled_fields_do_not_claim_to_follow_cf(tmp_path):
    neml2.save(tmp_path / "split.nc", {"stress": SR2.identity()}, split=True)
    with neml2.open_dataset(tmp_path / "split.nc") as dataset:
        assert "Conventions" not in dataset.attrs


@pytest.mark.parametrize("resolution", ["us", "ns"])
@pytest.mark.parametrize(
    ("last", "unit"),
    [("2020-01-03", "days"), ("2020-01-03T06", "hours"), ("2020-01-03T06:00:01.5", "milliseconds")],
)
def test_dates_are_written_in_the_coarsest_exact_unit(tmp_path, resolution, last, unit):
    dates = np.array(["1969-12-30", "NaT", last], f"M8[{resolution}]")
    neml2.save(path := tmp_path / "run.nc", xr.Dataset({"when": ("i", dates)}).chunk(1))
    with netCDF4.Dataset(path) as file:
        when = file["when"]
        read = netCDF4.num2date(when[:], when.units, when.calendar, only_use_cftime_datetimes=False)
        assert (when.units.split()[0], read.tolist()) == (unit, dates.astype("M8[us]").tolist())
    with neml2.open_dataset(path) as back:
        np.testing.assert_array_equal(back["when"].values, dates, strict=True)
        assert back["when"].attrs == {}


@pytest.mark.parametrize("dtype", ["M8[ns]", "m8[ns]"])
def test_a_missing_time_costs_the_others_no_digit(path, dtype):
    times = np.array([2**60 + 1, "NaT"], dtype)
    neml2.save(path, xr.Dataset({"when": ("i", times)}))
    with neml2.open_dataset(path) as back:
        np.testing.assert_array_equal(back["when"].values, times, strict=True)


def test_bounds_keep_their_link_and_their_unit_in_a_split_file(tmp_path):
    days = np.array(["2020-01-01", "2020-01-02"], "M8[ns]")
    bounds = np.stack([days, days + np.timedelta64(12, "h")], 1)
    labels = {"time": ("time", days, {"bounds": "time-bnds"})}
    dataset = xr.Dataset({"time-bnds": (("time", "end"), bounds)}, labels)
    neml2.save(path := tmp_path / "run.nc", dataset, split=True)
    with netCDF4.Dataset(path) as file:
        assert file[file["time"].bounds].units == file["time"].units == "hours since 1970-01-01"
        assert file["time"].standard_name == "time"
    with neml2.open_dataset(path) as back:
        xr.testing.assert_identical(back, dataset.assign_attrs(back.attrs))


def test_every_variable_of_a_split_file_has_a_long_name(tmp_path):
    fields = {"a": Scalar([1], dims="g", coords={"g": ["p"]}), "b": Scalar(1, attrs={"long_name": "b"})}
    neml2.save(path := tmp_path / "run.nc", fields, split=True)
    with netCDF4.Dataset(path) as file:
        assert sorted(variable.long_name for variable in file.variables.values()) == ["a", "b", "g"]
    assert_same_fields(neml2.load(path), fields)


@pytest.mark.parametrize("attrs", [{"valid_max": 7.0}, {"valid_min": 2.0}, {"valid_range": np.array([0, 7])}])
def test_no_reader_masks_by_a_valid_range(tmp_path, attrs):
    neml2.save(
        path := tmp_path / "run.nc",
        {"s": SR2([1, 2, 3, 4, 5, 8], packing="mandel", attrs=attrs)},
        packing="mandel",
    )
    with netCDF4.Dataset(path) as file:
        assert file["s"][:].tolist() == [1, 2, 3, 4, 5, 8]
    np.testing.assert_equal(dict(neml2.load(path)["s"].attrs), attrs)


def test_the_configured_scheduler_does_the_work(tmp_path):
    requests = []

    def scheduler(graph, keys, **options):
        requests.append(keys)
        return dask.get(graph, keys)

    dataset = xr.Dataset({"x": (("i", "j"), np.eye(30)), "y": ("j", np.arange(30))})
    with dask.config.set(scheduler=scheduler):
        neml2.save(tmp_path / "run.nc", dataset.chunk(i=(1, 29), j=4))
    assert sum(map(len, requests)) == 2 * 8 + 8
    xr.testing.assert_equal(plain_xarray(tmp_path / "run.nc"), dataset)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such names")
@pytest.mark.parametrize("name", ["a\\b.nc", "a\\b.zarr", "caf\udce9.nc", "a#mode=zarr.nc"])
def test_a_path_is_taken_as_it_is(tmp_path, name):
    (tmp_path / "a").mkdir()
    neml2.save(tmp_path / "a" / "b.nc", {"x": Scalar(1)})
    neml2.save(tmp_path / name, {"x": Scalar(2)})
    assert [neml2.load(tmp_path / file)["x"].item() for file in ("a/b.nc", name)] == [1, 2]


@pytest.mark.parametrize("name", ["run.nc", "run.zarr", "run.csv"])
def test_what_another_library_would_stumble_over_is_explained(tmp_path, name):
    with pytest.raises(TypeError, match=r"'x' is sparse.*to_dense"):
        neml2.save(tmp_path / name, {"x": Scalar(torch.eye(2).to_sparse())})
    with pytest.raises(ValueError, match=r"cannot write .*caf\\udce9.* is not Unicode"):
        neml2.save(tmp_path / name, xr.Dataset({"x": ("i", ["caf\udce9"])}))
    assert not list(tmp_path.iterdir())


def test_too_many_axes_are_not_taken_for_a_full_disk(tmp_path):
    with pytest.raises(ValueError, match="more than the 32 axes"):
        neml2.save(tmp_path / "run.nc", {"x": Scalar(torch.zeros([1] * 33))})


@pytest.mark.parametrize("dtype", ["q", "Q", ">u2", ">f8", ">c8"])
def test_other_spellings_of_a_dtype_come_back(path, dtype):
    neml2.save(path, xr.Dataset({"x": ("i", np.array([1, 300], dtype))}))
    assert neml2.load(path)["x"].data.tolist() == [1, 300]

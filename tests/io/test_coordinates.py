"""Auxiliary coordinates through files, xarray and Dask."""

import numpy as np
import pytest
import xarray as xr

import neml2
from neml2 import SR2, AxisError, Scalar
from neml2.testing import assert_identical

COORDS = {
    "phase": ("grain", ["α", "<β>", "α", "=1+1"]),
    "mean size": ("grain", [4.0, 1.0, 3.0, 2.0], {"units": "mm"}),
    "cast": ("grain", np.datetime64("2026-01-01", "ns") + np.arange(4) * np.timedelta64(1, "D")),
}


@pytest.fixture(params=[{}, {"grain": [7, 5, 9, 3]}], ids=["unlabelled", "labelled"])
def stress(request):
    return Scalar([1, 2, 3, 4], dims="grain", coords=COORDS | request.param) * SR2.fill(1, 2, 3)


@pytest.mark.parametrize(("name", "split"), [("a.nc", False), ("a.nc", True), ("a.zarr", False)])
@pytest.mark.filterwarnings("error::UserWarning:neml2")
def test_they_come_back_from_files(stress, name, split, tmp_path):
    fields = {"stress": stress, "rate": stress.component("xx").rename(grain="slip").drop_vars(COORDS)}
    fields["rate"] = fields["rate"].retag(slip="sub").assign_coords(family=("slip", list("aabb")))
    neml2.save(tmp_path / name, fields, split=split)
    assert_identical(neml2.load(tmp_path / name), fields)
    assert_identical(neml2.read(tmp_path / name), fields)


def test_they_follow_what_xarray_does(stress):
    array = stress.to_xarray().sortby("mean size").transpose("sr2", ...)
    assert_identical(neml2.from_xarray(array), stress.sortby("mean size"))
    assert neml2.from_xarray(array.isel(grain=0)).coords.keys() == set(array.isel(grain=0).coords) - {"sr2"}
    as_field = neml2.from_xarray(array.to_dataset(name="stress").reset_coords("mean size"))
    assert set(as_field) == {"stress", "mean size"}


def test_other_programs_coordinates_are_as_they_were():
    dataset = xr.Dataset(
        {"load": ("grain", [1, 2])}, {"size": ("grain", [3, 4]), "kind": ("grain", ["a", "b"])}
    )
    with pytest.warns(UserWarning, match="skipped non-numeric variables: 'kind'"):
        fields = neml2.from_xarray(dataset)
    assert (type(fields), list(fields), fields["load"].name) == (dict, ["load", "size"], None)
    assert not neml2.from_xarray(dataset["load"]).coords


def test_text_that_a_join_left_missing_stays_missing(tmp_path):
    x = Scalar([1], dims="grain", coords={"grain": [1], "phase": ("grain", ["fcc"])})
    padded, _ = neml2.align(x, Scalar([1], dims="grain", coords={"grain": [2]}), join="outer")
    assert len(padded.groupby("phase")) == 1
    neml2.save(tmp_path / "a.nc", {"x": padded})
    assert neml2.read(tmp_path / "a.nc").groupby("phase").count().x.to_pandas().to_dict() == {"fcc": 1}


def test_a_recording_keeps_them_and_refuses_others(stress, tmp_path):
    with neml2.Recorder(tmp_path / "a.nc") as recorder:
        for time in (0, 1):
            recorder.append(time, neml2.Fields({"stress": stress}, {"title": "creep"}))
        with pytest.raises(AxisError, match="coordinate 'phase' has changed"):
            recorder.append(2, {"stress": stress.assign_coords(phase=("grain", list("abcd")))})
    run = neml2.read(tmp_path / "a.nc")
    assert_identical(run.stress.isel(time=1, drop=True), stress)
    assert run.attrs == {"title": "creep"}


def test_map_batches_passes_them_to_the_function_and_on(stress):
    dataset = neml2.to_xarray({"stress": neml2.concat([stress] * 10, "grain")}).chunk(grain=7)
    result = neml2.map_batches(lambda x: {"force": x["stress"] * x["stress"]["mean size"]}, dataset)
    assert_identical(neml2.Fields(result).force, neml2.concat([stress * stress["mean size"]] * 10, "grain"))
    with pytest.raises(AxisError, match="makes or changes its coordinate 'xx'"):
        neml2.map_batches(lambda x: {"y": x["stress"].assign_coords(xx=x["stress"].component("xx"))}, dataset)


def test_a_field_cannot_have_the_name_of_one(stress):
    with pytest.raises(AxisError, match="'phase' names both a field and a coordinate"):
        neml2.to_xarray({"stress": stress, "phase": Scalar(1)})

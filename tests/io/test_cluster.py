"""`save` on a Dask cluster follows Dask's own rules."""

import contextlib

import dask
import dask.array
import distributed
import numpy as np
import pytest
import xarray as xr

import neml2


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    options = {"n_workers": 1, "threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with distributed.Client(protocol="tcp", host="127.0.0.1", scheduler_port=0, **options):
        yield


def test_persisted_data_is_saved(tmp_path):
    dataset = xr.Dataset({"x": ("i", np.arange(9.0))}).chunk(1).persist()
    neml2.save(tmp_path / "run.nc", dataset.assign(y=2 * dataset["x"]))
    fields = neml2.load(tmp_path / "run.nc")
    assert [fields[name].data.tolist() for name in "xy"] == [list(range(9)), list(range(0, 18, 2))]


@pytest.mark.parametrize("annotated", ["the work", "the save"])
def test_retries_are_honoured(tmp_path, annotated):
    def fail_once(block):
        if not (tmp_path / "failed").exists():
            (tmp_path / "failed").touch()
            raise ZeroDivisionError
        return block

    def during(part):
        return dask.annotate(retries=3) if part == annotated else contextlib.nullcontext()

    with during("the work"):
        data = dask.array.arange(4, chunks=2).map_blocks(fail_once, meta=np.empty(0, int))
    with during("the save"):
        neml2.save(tmp_path / "run.nc", xr.Dataset({"x": ("i", data)}))
    assert neml2.load(tmp_path / "run.nc")["x"].data.tolist() == [0, 1, 2, 3]


def test_persisted_data_is_mapped():
    dataset = xr.Dataset({"x": ("i", np.arange(9.0))}).chunk(4).persist()
    result = neml2.map_batches(lambda chunk: {"y": 2 * chunk["x"]}, dataset)
    assert result["y"].values.tolist() == list(range(0, 18, 2))

import os
import signal
import time
from pathlib import Path

import dask
import distributed
import numpy as np
import pytest
import torch

import neml2
from neml2 import AxisError
from neml2._core import moved
from neml2.types import SR2, SSR4, Scalar, dev, tr, von_mises
from tests.io.samples import assert_same_fields
from tests.lazy.chunked import lazily


def inputs(times=7, points=11):
    coords = {"time": (np.linspace(0, 1, times), {"units": "s"})}
    random = torch.Generator().manual_seed(0)

    def data(*shape):
        return torch.rand(shape, dtype=torch.float64, generator=random)

    return {
        "strain": SR2(data(times, points, 6), dims=("time", "point"), coords=coords),
        "rate": Scalar(data(points, 3), 1, dims=("point", "slip"), coords={"slip": list("abc")}),
        "stiffness": SSR4(data(6, 6), attrs={"units": "MPa"}),
        "time": Scalar(coords["time"][0], dims="time", coords=coords, attrs={"units": "s"}),
    }


def model(fields):
    stress = fields["stiffness"] @ fields["strain"]
    return {
        "stress": stress,
        "mises": von_mises(stress) * fields["time"],
        "per site": fields["rate"] * stress,
        "total rate": fields["rate"].sum("slip"),
        "yielded": von_mises(stress) > 0.5,
        "stiffness": fields["stiffness"],
        "time": fields["time"],
    }


def chunked(fields, **chunks):
    return neml2.to_xarray(fields, packing="mandel").chunk(chunks)


def assert_close(found, expected):
    """The same to rounding, which depends on how torch vectorises a chunk."""
    for name, value in expected.items():
        torch.testing.assert_close(found[name].data, value.data, rtol=1e-13, atol=1e-13)
    assert_same_fields({name: moved(x, expected[name].data) for name, x in found.items()}, expected)


@pytest.mark.parametrize(
    "chunks",
    [
        {},
        {"point": 4},
        {"time": 1},
        {"time": (1, 4, 2), "point": 5},
        {"point": 6, "slip": 1, "sr2_mandel": 4},
    ],
)
def test_any_chunking_gives_the_in_memory_result(chunks):
    fields = inputs()
    result = neml2.map_batches(model, chunked(fields, **chunks))
    assert result["stress"].chunks is not None
    assert_close(neml2.from_xarray(result.compute()), model(fields))


@pytest.mark.parametrize("name", ["out.nc", "out.zarr"])
def test_a_file_is_streamed_to_a_file_with_one_call_per_chunk(tmp_path, name, monkeypatch):
    monkeypatch.setattr("neml2._xarray._chunks.CHUNK_BYTES", 6 * 8 * 22)
    monkeypatch.setattr("neml2._lazy._nodes.CHUNK_BYTES", 6 * 8 * 22)
    fields, sizes = inputs(), []
    neml2.save(tmp_path / "in.nc", fields)

    def counted(chunk):
        sizes.append(chunk["strain"].sizes["time"])
        return model(chunk)

    with neml2.open_dataset(tmp_path / "in.nc") as dataset:
        result = neml2.map_batches(counted, dataset)
        sizes.clear()
        neml2.save(tmp_path / name, result)
    assert (sum(sizes), max(sizes) <= 2) == (7, True)
    assert_close(neml2.load(tmp_path / name), model(fields))


def test_reading_the_result_calls_fn_once_per_chunk():
    calls = []
    result = neml2.map_batches(lambda chunk: calls.append(1) or model(chunk), chunked(inputs(), point=4))
    calls.clear()
    neml2.from_xarray(result)
    assert len(calls) == 3


def test_core_axes_arrive_whole_and_may_change(monkeypatch):
    def history(fields):
        return {"mean": fields["strain"].mean("time"), "final": fields["strain"].isel(time=[-1])}

    monkeypatch.setattr("neml2._xarray._chunks.CHUNK_BYTES", 6 * 8 * 7 * 4)
    monkeypatch.setattr("neml2._lazy._nodes.CHUNK_BYTES", 6 * 8 * 7 * 4)
    fields = inputs()
    result = neml2.map_batches(history, chunked(fields, time=1), core_dims="time")
    assert result["mean"].chunks == ((4, 4, 3), (6,))
    assert_close(neml2.from_xarray(result), history(fields))


def test_unnamed_and_empty_axes_and_plain_fields():
    def twice(fields):
        return {"y": 2 * fields["x"]}

    for fields in ({"x": SR2(torch.rand(5, 3, 6))}, {"x": SR2.zeros(5, 0)}):
        for dataset in (fields, chunked(fields, batch_1=2)):
            assert_same_fields(neml2.from_xarray(neml2.map_batches(twice, dataset)), twice(fields), ulps=2)


DEPENDENT = {
    "mean": lambda x: x.mean("time"),
    "centred": lambda x: x - x.mean("time"),
    "cumsum": lambda x: x.cumsum("time"),
    "max": lambda x: x / x.max("time"),
    "diff": lambda x: x.diff("time"),
    "first": lambda x: x - x.isel(time=0),
    "by label": lambda x: x - x.sel(time=0),
    "reversed": lambda x: x.isel(time=slice(None, None, -1)),
    "long shift": lambda x: x.shift(time=40),
    "size": lambda x: x + x.sizes["time"],
    "renamed": lambda x: x.rename(time="step"),
}


@pytest.mark.parametrize("kind", DEPENDENT)
@pytest.mark.parametrize("entries", [torch.rand, torch.zeros, lambda *shape: torch.full(shape, torch.nan)])
def test_a_result_that_depends_on_the_chunks_is_refused(kind, entries):
    x = Scalar(entries(100, 4), dims=("time", "point"), coords={"time": range(100)})
    with pytest.raises(AxisError, match=r"axis 'time' is split.*core_dims=\['time'\]"):
        neml2.map_batches(
            lambda fields: {"y": DEPENDENT[kind](fields["x"])}, chunked({"x": x}, time=50, point=2)
        )


def test_a_sum_of_small_increments_is_not_taken_for_rounding():
    fields = {
        "ambient": Scalar(torch.linspace(300, 900, 5000), dims="time"),
        "heating": Scalar(torch.full((5000,), 1e-3), dims="time"),
    }
    with pytest.raises(AxisError, match="axis 'time' is split"):
        neml2.map_batches(
            lambda x: {"temperature": x["ambient"] + x["heating"].cumsum("time")}, chunked(fields, time=500)
        )


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_derivatives_may_be_taken_in_several_threads():
    def slow(strain):
        time.sleep(0.002)  # lets the other threads in
        return von_mises(strain) * strain

    def tangent(fields):
        return {"tangent": neml2.jacobian(slow, fields["strain"])}

    fields = inputs()
    result = neml2.map_batches(tangent, chunked(fields, time=1, point=4))
    found = neml2.from_xarray(result.compute(num_workers=4))["tangent"]
    torch.testing.assert_close(found.data, tangent(fields)["tangent"].data)


def test_a_reduction_that_the_samples_miss_is_caught_in_the_chunks():
    x = torch.zeros(100)
    x[70] = 1000
    result = neml2.map_batches(
        lambda fields: {"failed": Scalar(fields["x"].data.max()) > 500},
        lazily(neml2.Fields({"x": Scalar(x, dims="point")}), 10),
    )
    with pytest.raises(AxisError, match="'failed' differs from chunk to chunk"):
        result.compute()


def test_a_chunk_with_other_fields_is_caught():
    def moody(fields):
        return {"y": fields["x"], **({"z": fields["x"]} if 50 in fields["x"].coords["i"] else {})}

    x = Scalar(torch.rand(100), dims="i", coords={"i": range(100)})
    with pytest.raises(AxisError, match="field 'z' is new"):
        neml2.map_batches(moody, chunked({"x": x}, i=10)).compute()


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (lambda x: x.quantify("MPa"), "'MPa'"),
        (lambda x: x.to(torch.float32), "float32"),
        (lambda x: x.retag(j="sub"), "not like"),
        (lambda x: x.assign_coords(j=[7, 8]), "coordinate 'j'"),
        (lambda x: x.assign_coords(i=x.coords["i"] + 1), "changes its labels"),
    ],
)
def test_a_chunk_whose_result_has_another_form_is_caught(change, text):
    def moody(fields):
        return {"y": change(fields["x"]) if 50 in fields["x"].coords["i"] else fields["x"]}

    x = Scalar(np.random.default_rng(0).random((100, 2)), dims=("i", "j"), coords={"i": range(100)})
    with pytest.raises(AxisError, match=text):
        neml2.map_batches(moody, chunked({"x": x}, i=10)).compute()


def test_fn_may_change_its_chunk_in_place_and_reorder_its_axes():
    def doubled(fields):
        fields["x"].data.mul_(2)
        return {"y": fields["x"].transpose("j", "i") if 4 in fields["x"].coords["i"] else fields["x"]}

    numbers = np.arange(27.0).reshape(9, 3)
    run = lazily(neml2.Fields({"x": Scalar(numbers, dims=("i", "j"), coords={"i": range(9)})}), 3)
    np.testing.assert_array_equal((neml2.map_batches(doubled, run).y + run.x).to_numpy(), 3 * numbers)


def test_rounding_noise_is_not_taken_for_a_dependence():
    def nearly_zero(fields):
        scale = 3.0 * fields["strain"].sizes["time"]  # rounds differently in chunks of different lengths
        return {"trace": tr(dev(1e9 * fields["strain"] * scale / scale)) / 1e9}

    result = neml2.map_batches(nearly_zero, chunked(inputs(), time=3))
    assert abs(result["trace"]).max().compute() < 1e-14


def test_a_function_may_refuse_made_up_numbers():
    def strict(fields):
        assert (fields["x"].data == 1).all()
        return fields

    assert neml2.map_batches(strict, chunked({"x": Scalar.ones(9).named("i")}, i=4))["x"].sum() == 9


def test_mistakes_in_the_call_are_explained():
    dataset = chunked(inputs(), time=2)
    with pytest.raises(AxisError, match="Did you mean 'time'"):
        neml2.map_batches(model, dataset, core_dims=["tme"])
    with pytest.raises(TypeError, match="must return values by name"):
        neml2.map_batches(lambda fields: fields["strain"], dataset)
    with pytest.raises(TypeError, match="a function and then Fields"):
        neml2.map_batches(dataset, model)
    with pytest.raises(TypeError, match="Open a file with"):
        neml2.map_batches(model, "run.nc")
    with pytest.raises(AxisError, match=r"name it in fn with \.named"):
        neml2.map_batches(lambda fields: {"y": SR2(fields["strain"].data)}, dataset)
    with pytest.raises(AxisError, match="belong in the Dataset"):
        neml2.map_batches(lambda fields: {"y": fields["strain"] * inputs()["time"]}, dataset)


@pytest.fixture(scope="module")
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, scheduler_port=0, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize(("name", "kill"), [("out.zarr", False), ("out.nc", True)])
def test_a_cluster_gives_the_same_result_even_if_a_worker_dies(tmp_path, client, name, kill):
    fields, folder, parent = inputs(times=12), str(tmp_path), os.getpid()
    neml2.save(tmp_path / "in.nc", fields, split=True)

    def on_worker(chunk):
        if os.getpid() != parent:
            Path(folder, f"{os.getpid()}.pid").touch()
            if kill and chunk["time"].data[0] > 0.5 and not Path(folder, "killed").exists():
                Path(folder, "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
        return model(chunk)

    with (
        dask.config.set(scheduler=client),
        neml2.open_dataset(tmp_path / "in.nc", {"time": 1, "point": 6}) as data,
    ):
        neml2.save(tmp_path / name, neml2.map_batches(on_worker, data))
    assert_close(neml2.load(tmp_path / name), model(fields))
    assert len(list(tmp_path.glob("*.pid"))) >= 1 + kill
    assert (tmp_path / "killed").exists() == kill

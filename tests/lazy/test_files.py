"""Lazy fields from real files, to real files, and on a real cluster."""

import os
import signal
import sys
from pathlib import Path

import dask
import distributed
import numpy as np
import pytest
import torch

import neml2
from neml2 import Fields, Scalar
from neml2.testing import assert_allclose, assert_identical
from neml2.types import von_mises
from tests.display.viewer.results import result
from tests.lazy.chunked import assert_same, is_lazy


def job(run):
    mises = von_mises(run.stress)
    mean = run.mesh.mean(run.stress, skipna=True)
    return Fields({"mean": mean, "highest": mises.max("time"), "peak": mises.max(skipna=True)}).compute()


@pytest.fixture
def path(tmp_path):
    neml2.save(tmp_path / "run.e", result())
    return tmp_path / "run.e"


@pytest.mark.parametrize("chunks", ["auto", {"time": 2, "element": 7}])
@pytest.mark.parametrize(
    ("name", "options"),
    [("run.e", {}), ("run.nc", {}), ("run.nc", {"split": True}), ("run.zarr", {}), ("run.pvd", {})],
)
def test_each_format_is_read_and_written_lazily(tmp_path, name, options, chunks):
    neml2.save(tmp_path / name, result(), **options)
    lazy, eager = [neml2.read(tmp_path / name, chunks=x) for x in (chunks, None)]
    assert (is_lazy(lazy.stress), lazy.mesh) == (True, eager.mesh)
    assert_allclose(job(lazy), job(eager), rtol=1e-12)
    assert_identical(lazy.compute(), eager)
    for prefix, run in [("lazy", lazy), ("eager", eager)]:
        mises = von_mises(run.stress)
        neml2.save(tmp_path / f"{prefix}_{name}", run.assign(ratio=mises / mises.max("time")), **options)
    assert_allclose(neml2.read(tmp_path / f"lazy_{name}"), neml2.read(tmp_path / f"eager_{name}"), rtol=1e-12)


@pytest.mark.parametrize(
    "name", ["meshes/sierra_block_crush.ex2", "damask/twophase.hdf5", "calculix/le10.frd"]
)
def test_a_solver_s_file_gives_the_same_fields_twice(shared_data, name):
    lazy, eager = neml2.read(shared_data / name, chunks=4), neml2.read(shared_data / name)
    assert is_lazy(lazy)
    for _ in range(2):  # scaling a reader's own copy in place would show the second time
        assert_identical(lazy.compute(), eager)


@pytest.mark.parametrize("along", ["run", "time"])
def test_many_files_are_joined_and_only_those_selected_are_read(tmp_path, along):
    for number in range(3):
        run = result()[["stress"]].map(lambda x, number=number: x * Scalar(number + 1))
        shift = 3 * number * (along == "time")
        neml2.save(tmp_path / f"{number}.nc", run.assign_coords(time=run.coords["time"] + shift))
    lazy, eager = [neml2.read(tmp_path / "*.nc", along=along, chunks=x) for x in ({"time": 2}, None)]
    assert_allclose(job(lazy), job(eager), rtol=1e-12)
    (tmp_path / "0.nc").write_bytes(b"gone")
    assert_same(lazy.stress.isel({along: -1}), eager.stress.isel({along: -1}))


def test_a_moving_mesh_follows_the_chunks(path):
    found, expected = [
        Fields(run[["stress"]], mesh=run.mesh.displaced(run.u)).isel(time=[2, 0, 1])
        for run in (neml2.read(path, chunks={"time": 2}), neml2.read(path))
    ]
    for call in [
        lambda run: run.mesh.integrate(run.stress, skipna=True),
        lambda run: run.stress.mean(("time", "element"), weights="volume", skipna=True),
        lambda run: run.groupby("phase").mean(weights="volume", skipna=True).stress,
        lambda run: run.boundary().stress,
    ]:
        assert_same(call(found), call(expected))


def test_users_torch_code_takes_and_gives_lazy_fields(path):
    def capped(chunk):
        data = von_mises(chunk["stress"]).data
        return {"capped": Scalar(torch.tanh(data / 100), dims=("time", "element"))}

    run = neml2.read(path, chunks={"time": 2})
    mapped = neml2.map_batches(capped, run[["stress"]])
    assert (is_lazy(mapped), mapped.mesh) == (True, run.mesh)
    expected = np.tanh(von_mises(result().stress).to_numpy() / 100)
    np.testing.assert_allclose(mapped.capped.max("time").to_numpy(), expected.max(0))


def test_pictures_and_the_viewer_compute_what_they_show(path):
    lazy, eager = neml2.read(path, chunks={"time": 2}), neml2.read(path)
    assert lazy.explore()._repr_mimebundle_() == eager.explore()._repr_mimebundle_()
    found, expected = [run.mesh.plot(von_mises(run.stress).max("time")) for run in (lazy, eager)]
    np.testing.assert_array_equal(found.images[0].get_array(), expected.images[0].get_array())


def test_what_does_not_fit_in_memory_says_what_to_do(tmp_path, monkeypatch):
    neml2.save(path := tmp_path / "run.nc", {"stress": result().stress.isel(time=[0, 1, 2] * 9)})
    monkeypatch.setattr("neml2._resources._SURELY_FITS", 0)
    monkeypatch.setattr("neml2._resources.available_memory", lambda: 40_000)
    with pytest.raises(MemoryError, match='chunks="auto"'):
        neml2.read(path)
    run = neml2.read(path, chunks={"time": 1})
    assert run.stress.max(skipna=True).component("xx").item() == 400
    with pytest.raises(MemoryError, match="Select or reduce first"):
        run.compute()


def test_long_work_shows_its_progress(path, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr("neml2._lazy._compute._QUIET_SECONDS", 0)
    job(neml2.read(path, chunks={"time": 1}))
    assert "0/3" in capsys.readouterr().err


def test_a_cluster_outlives_a_worker_and_notices_a_changed_file(path):
    marker, parent = path.with_name("killed"), os.getpid()

    def fatal_once(chunk):
        if os.getpid() != parent and chunk["stress"].coords["time"][0] > 0 and not Path(marker).exists():
            Path(marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return {"stress": chunk["stress"]}

    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0, "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        dask.config.set(scheduler=client),
    ):
        run = neml2.read(path, chunks={"time": 1})
        with dask.config.set(scheduler="synchronous"):
            doomed = neml2.map_batches(fatal_once, run[["stress"]])
        assert_allclose(job(doomed), job(neml2.read(path)), rtol=1e-12)
        assert marker.exists()
        path.write_bytes(path.read_bytes()[:-800] + bytes(800))
        with pytest.raises(neml2.FileFormatError, match="changed"):
            job(run)


def test_a_file_that_changes_gives_an_error(path):
    run = neml2.read(path, chunks="auto")
    neml2.save(path, result().isel(time=[0, 1]))
    with pytest.raises(neml2.FileFormatError, match="changed"):
        job(run)

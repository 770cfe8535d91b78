"""Nothing that was written is lost. `NEML2_KILLS=200 pytest tests/io/test_crashes.py` is the long version."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import xarray as xr

import neml2
from neml2.io._netcdf import _file as _netcdf
from neml2.io._netcdf import _recording
from neml2.types import Scalar
from tests.io.samples import start_python

victim = pytest.importorskip("tests.io.victim", reason="needs fork and resource limits")

KILLS = int(os.environ.get("NEML2_KILLS", "16"))


def run(call, folder):
    process = start_python(f"import sys; from tests.io.victim import *; {call}", folder)
    lines = process.communicate()[0].splitlines()
    assert process.returncode == 0
    return lines


def test_a_kill_loses_no_step_and_no_file(tmp_path):
    assert run(f"kill_trials(sys.argv[1], {KILLS})", tmp_path) == ["survived"] * KILLS


def test_a_full_disk_loses_nothing(tmp_path):
    errors = run("full_disk_trials(sys.argv[1])", tmp_path)
    assert len(errors) == 20
    assert all(f"cannot write {tmp_path}" in error for error in errors), errors
    assert sorted(os.listdir(tmp_path)) == ["recorded.nc", "saved.nc"]


def interrupt_after(monkeypatch, module, name, calls):
    """Press Ctrl-C once a function has run a number of times."""
    real, made = getattr(module, name), []

    def function(*arguments):
        real(*arguments)
        made.append(arguments)
        if len(made) == calls:
            raise KeyboardInterrupt

    monkeypatch.setattr(module, name, function)


def test_an_interrupt_between_two_variables_keeps_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "run.nc"
    neml2.save(path, victim.fields(1), packing="mandel")
    interrupt_after(monkeypatch, _netcdf, "_write", 1)
    with pytest.raises(KeyboardInterrupt):
        neml2.save(path, victim.fields(2))
    assert (victim.numbers_in(path), os.listdir(tmp_path)) == ([1], ["run.nc"])


@pytest.mark.parametrize(("writes", "kept"), [(1, [1]), (2, [1]), (3, [1]), (4, [1, 2])])
def test_an_interrupted_step_is_whole_or_absent(tmp_path, monkeypatch, writes, kept):
    path = tmp_path / "run.nc"
    with neml2.Recorder(path, packing="mandel") as recorder:
        recorder.append(1, victim.fields(1))
        interrupt_after(monkeypatch, _recording, "_write_at", writes)  # two fields, the label and the count
        with pytest.raises(KeyboardInterrupt):
            recorder.append(2, victim.fields(2))
        assert victim.numbers_in(path) == kept
        recorder.append(3, victim.fields(3))
    assert victim.numbers_in(path) == [*kept, 3]


@pytest.mark.parametrize("name", ["run.nc", "run.zarr"])
def test_a_computation_that_fails_part_way_leaves_nothing(tmp_path, name):
    def fail_late(block):
        if block[0] == 30:
            raise ZeroDivisionError
        return block

    data = xr.Variable("i", np.arange(60.0)).chunk(1).data.map_blocks(fail_late, meta=np.empty(0))
    with pytest.raises(ZeroDivisionError):
        neml2.save(tmp_path / name, xr.Dataset({"x": ("i", data)}))
    assert not os.listdir(tmp_path)


READER = """
import sys, netCDF4
with netCDF4.Dataset(sys.argv[1]) as file:
    print("open", flush=True)
    input()
    print(file["x"][:].sum())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot rename over an open file")
@pytest.mark.parametrize("recorded", [False, True])
def test_a_reader_that_holds_the_file_keeps_the_old_one(tmp_path, recorded):
    path = tmp_path / "run.nc"

    def write(number):
        fields = {"x": Scalar(torch.full([10_000], number))}
        if recorded:
            with neml2.Recorder(path) as recorder:
                recorder.append(0, fields)
        else:
            neml2.save(path, fields)

    write(1.0)
    with start_python(READER, path, stdin=subprocess.PIPE) as other, neml2.open_dataset(path) as ours:
        assert other.stdout.readline() == "open\n"
        write(2.0)
        assert float(other.communicate("\n")[0]) == ours["x"].sum() == 10_000
        assert neml2.load(path)["x"].data.sum() == 20_000

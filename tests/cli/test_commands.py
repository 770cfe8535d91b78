import os
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr

import neml2
from neml2.cli import main
from neml2.types import MRP, SR2, Scalar
from tests.io.files import MANDEL, SYMMETRIC, write_exodus, write_result
from tests.io.meshes import assert_same_fields, small_run

PHYSICAL = np.arange(1.0, 37).reshape(2, 3, 6)
TABLE = "time;" + ";".join(f"e_{label}" for label in SYMMETRIC) + "\n0;1;2;3;4;5;6,125\n"


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    def run(command):
        status = main(command.split())
        captured = capsys.readouterr()
        return status, captured.out.splitlines(), captured.err.splitlines()

    return run


def fields(physical=PHYSICAL, time=(0.0, 0.5), units="MPa"):
    coords = {"time": (time, {"units": "s"}), "grain": ["a", "b", "c"]}
    stress = SR2(physical, packing="physical", dims=("time", "grain"), coords=coords, attrs={"units": units})
    return {"stress": stress, "rate": Scalar([1.0, np.nan], dims="slip").retag(slip="sub")}


def changed(index, value):
    physical = PHYSICAL.copy()
    physical[index] = value
    return fields(physical)


def test_show(run):
    neml2.save("a.nc", fields())
    status, out, err = run("show a.nc")
    assert (status, err) == (0, [])
    assert out[0].startswith("a.nc: 2 fields")
    assert out[1:] == [
        "",
        "axis   role   size  labels             units",
        "time   batch  2     0.0 0.5            s",
        "grain  batch  3     a b c",
        "slip   sub    2",
        "sr2    base   6     xx yy zz yz xz xy",
        "",
        "field   type    axes              dtype    units",
        "stress  SR2     time, grain, sr2  float64  MPa",
        "rate    Scalar  slip              float64",
    ]


def test_stats_are_of_physical_components(run):
    neml2.save("a.nc", fields(), packing="mandel")
    stress, rate = run("show a.nc --stats")[1][-2:]
    assert stress.split()[1] == "SR2"
    assert (stress.split()[-3:], rate.split()[-3:]) == (["1", "36", "0"], ["1", "1", "1"])


def test_names_cannot_drive_the_terminal(run):
    Path("a.csv").write_text('time,"a\x1b[2J\nb"\n0,1\n')
    assert run("show a.csv")[1][-1].startswith(r"a\x1b[2J\nb  Scalar")


def test_convert_takes_the_options_of_csv(run):
    Path("a.csv").write_text("one;two;3;4;5;6;7\n" + TABLE)
    command = "convert a.csv a.nc --shear e=engineering --decimal , --sep ; --skiprows 1"
    assert run(command) == (0, [], [])
    with xr.open_dataset("a.nc") as dataset:
        assert dataset["e"].values.tolist() == [[1, 2, 3, 2, 2.5, 3.0625]]


@pytest.mark.parametrize("dims", ["--dims point,grain", "--dims point --dims output.r=point,grain"])
def test_convert_takes_the_options_of_results(run, dims):
    write_result("result.pt", {"input.0.t": torch.ones(2), "output.0.r": torch.ones(2, 5, 3)})
    assert run(f"convert result.pt a.nc --types output.r=MRP {dims}") == (0, [], [])
    result = neml2.load("a.nc")
    assert type(result["output.r"]) is MRP
    assert (result["input.t"].dims, result["output.r"].dims[:3]) == (
        ("step", "point"),
        ("step", "point", "grain"),
    )


def test_convert_takes_the_options_of_netcdf(run):
    packed = xr.Dataset({"T": ("x", np.array([150], "i2"), {"scale_factor": 0.5})})
    packed.to_netcdf("a.nc", group="run")
    assert run("convert a.nc b.csv --group run")[0] == 0
    assert run("convert a.nc c.csv --group run --no-mask-and-scale --no-decode-times")[0] == 0
    assert (Path("b.csv").read_text(), Path("c.csv").read_text()) == ("x,T\n0,75.0\n", "x,T\n0,150\n")


def test_convert_takes_the_options_of_save(run):
    neml2.save("a.nc", fields())
    assert run("convert a.nc b.nc --split --compression 3 --field str*")[0] == 0
    assert run("convert a.nc c.nc --packing mandel")[0] == 0
    with xr.open_dataset("b.nc") as split, xr.open_dataset("c.nc") as mandel:
        assert list(split) == [f"stress_{label}" for label in SYMMETRIC]
        assert split["stress_xy"].encoding["complevel"] == 3
        np.testing.assert_allclose(mandel["stress"], PHYSICAL * MANDEL, rtol=5e-16)


def test_progress_is_shown_on_a_terminal(run, monkeypatch):
    pytest.importorskip("tqdm")
    neml2.save("a.nc", fields())
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "b.nc: 100%" in run("convert a.nc b.nc")[2][-1]


def test_a_warning_is_one_line_that_names_the_flag(run):
    Path("a.csv").write_text(TABLE)
    status, _, [line] = run("convert a.csv a.nc --decimal ,")
    assert status == 0
    assert line.startswith("neml2: warning: a.csv: the six components")
    assert line.endswith("(On the command line: --shear.)")


def test_the_same_numbers_stored_differently_are_the_same(run):
    original = fields()
    original["stress"] = SR2(torch.randn(2, 3, 6, dtype=torch.float64), dims=("time", "grain"))
    neml2.save("a.nc", original)
    neml2.save("mandel.nc", original, packing="mandel")
    neml2.save("split.nc", original, split=True)
    neml2.save("moved.nc", neml2.to_xarray(original).sortby("sr2").transpose())
    for other in ("a.nc", "mandel.nc", "split.nc", "moved.nc"):
        assert run(f"diff a.nc {other}") == (0, ["same: 2 fields"], [])


def test_reader_flags_go_to_the_file_that_takes_them(run):
    Path("a.csv").write_text(TABLE)
    run("convert a.csv a.nc --shear mandel --decimal ,")
    assert run("diff a.csv a.nc --shear mandel --decimal ,")[0] == 0
    assert run("diff a.csv a.nc --shear tensor --decimal ,")[0] == 1


@pytest.mark.parametrize("block_bytes", [8, 2**20])
def test_diff_names_the_field_labels_and_component_of_the_worst(run, monkeypatch, block_bytes):
    monkeypatch.setattr("neml2.cli._fields.BLOCK_BYTES", block_bytes)
    physical = PHYSICAL.copy()
    physical[0, 0, 0] += 1
    physical[1, 1, 5] += 2
    physical[1, 2, 1] += 1.5
    neml2.save("a.nc", fields())
    neml2.save("b.nc", fields(physical) | {"rate": Scalar([1.5, np.nan], dims="slip").retag(slip="sub")})
    assert run("diff a.nc b.nc") == (
        1,
        [
            "stress: 3 of 36 differ, most at time=0.5, grain='b', component xy: 30.0 against 32.0 (by 2)",
            "rate: 1 of 2 differ, most at slip[0]: 1.0 against 1.5 (by 0.5)",
            "worst: stress at time=0.5, grain='b', component xy: 30.0 against 32.0 (by 2)",
        ],
        [],
    )


@pytest.mark.parametrize(
    ("value", "flags", "status"),
    [
        (np.nextafter(1, 2), "", 1),
        (1.25, "--atol 0.25", 0),
        (1.25, "--atol 0.24", 1),
        (2, "--rtol 0.5", 0),
        (0.5, "--rtol 0.5", 1),
        (np.nan, "--atol 1e300", 1),
        (np.inf, "--rtol 1", 1),
    ],
)
def test_tolerances(run, value, flags, status):
    neml2.save("a.nc", fields())
    neml2.save("b.nc", changed((0, 0, 0), value))
    assert run(f"diff a.nc b.nc {flags}")[0] == status


@pytest.mark.parametrize(
    ("other", "line"),
    [
        ({"stress": fields()["stress"]}, "rate: only in a.nc"),
        (fields(units="s"), "stress: units 'MPa' in a.nc, 's' in b.nc"),
        (fields(time=[0, 0.75]), "axis time: label 1 is 0.5 in a.nc, 0.75 in b.nc"),
        (fields(PHYSICAL[:1], time=[0.0]), "axis time: size 2 in a.nc, 1 in b.nc"),
        (
            fields() | {"rate": Scalar([1.0, np.nan], dims="slip")},
            "axis slip: role sub in a.nc, batch in b.nc",
        ),
        (fields() | {"rate": MRP.zeros()}, "rate: Scalar in a.nc, MRP in b.nc"),
        (fields() | {"rate": Scalar(1.0)}, "rate: axes ('slip',) in a.nc, () in b.nc"),
    ],
)
def test_differences_in_structure(run, other, line):
    neml2.save("a.nc", fields())
    neml2.save("b.nc", other)
    assert run("diff a.nc b.nc") == (1, [line], [])


def test_tolerances_cover_times_but_not_ids(run):
    write_exodus("a.e", times=[0, 0.3], element_ids=[1000, 1001])
    write_exodus("b.e", times=[0, 0.1 + 0.2], element_ids=[1001, 1000])
    assert run("diff a.e b.e --rtol 0.01")[:2] == (1, ["axis element: label 0 is 1000 in a.e, 1001 in b.e"])


@pytest.mark.parametrize(("time", "status"), [([1e-17, 0.5 + 1e-12], 0), ([0, 0.75], 1)])
def test_an_absolute_tolerance_in_megapascals_does_not_excuse_other_times(run, time, status):
    neml2.save("a.nc", fields())
    neml2.save("b.nc", fields(time=time))
    assert run("diff a.nc b.nc --atol 1")[0] == status


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (2**60, 2**60 + 1),
        (True, False),
        ("x", "y"),
        (1j, -1j),
        (np.datetime64("2024-01-01"), np.datetime64("NaT")),
    ],
)
def test_values_of_every_kind_are_compared_exactly(run, a, b):
    neml2.save("a.nc", xr.Dataset({"scalar": a, "row": ("x", [a, a])}))
    neml2.save("b.nc", xr.Dataset({"scalar": a, "row": ("x", [a, b])}))
    status, out, _ = run("diff a.nc b.nc")
    assert (status, len(out)) == (1, 2)
    assert out[0].startswith("row: 1 of 2 differ, most at x[1]")


def test_convert_keeps_the_mesh(run):
    neml2.save("a.e", expected := small_run())
    for command in ("a.e b.zarr", "b.zarr c.nc --field stress", "c.nc d.exo"):
        assert run(f"convert {command}") == (0, [], [])
    found = neml2.read("d.exo")
    assert (list(found), found.mesh) == (["stress", "block", "position"], expected.mesh)
    assert_same_fields(found, expected[["stress"]])


def test_convert_a_mesh_without_steps(run, shared_data):
    pyvista = pytest.importorskip("pyvista")
    shutil.copyfile(shared_data / "meshes/cube_PRISM6.e", "a.e")
    assert run("convert a.e b.vtu") == (0, [], [])
    assert pyvista.read("b.vtu").volume == pytest.approx(64)


def test_convert_joins_pieces(run, shared_data):
    for file in shared_data.glob("meshes/noh.exo*"):
        shutil.copyfile(file, file.name)
    assert run("convert noh.exo.3.* out.e --field DENSITY --field DISPL") == (0, [], [])
    assert run("diff out.e noh.exo --field DENSITY --field DISPL") == (0, ["same: 2 fields"], [])
    assert neml2.read("out.e").mesh == neml2.read("noh.exo").mesh
    assert "is the input file" in run("convert noh.exo.3.* noh.exo.3.1")[2][0]
    assert "Give one file, or one run's pieces" in run("show noh.*")[2][0]


@pytest.mark.parametrize("command", ["show a.e --stats", "convert a.e b.nc", "diff a.e a.e"])
def test_memory_is_bounded(run, monkeypatch, command):
    for module in ("cli._fields", "io._files._stream"):
        monkeypatch.setattr(f"neml2.{module}.BLOCK_BYTES", 2**20)
    element = {f"s_{label}": [np.ones((100, 10_000))] for label in SYMMETRIC}
    write_exodus("a.e", times=np.arange(100), blocks=[(1, 10_000)], element=element)
    tracemalloc.start()
    try:
        assert run(command)[0] == 0
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < os.path.getsize("a.e") / 2


@pytest.mark.parametrize("target", ["b.e", "b.pvd"])
def test_export_holds_few_steps_at_a_time(run, monkeypatch, target):
    pytest.importorskip("pyvista")
    monkeypatch.setattr("neml2.io._files._stream.BLOCK_BYTES", 2**20)
    mesh = neml2.Mesh([[0], [1]], {"bar2": np.tile([0, 1], (10_000, 1))})
    neml2.save("a.nc", {"s": SR2.ones(40, 10_000).named("time", "element")}, mesh=mesh)
    assert run(f"convert a.nc warm_{target}")[0] == 0  # whose imports would count
    tracemalloc.start()
    try:
        assert run(f"convert a.nc {target}")[0] == 0
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < os.path.getsize("a.nc") / 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "required: COMMAND"),
        ("show", "required: FILE"),
        ("show missing.nc", "missing.nc"),
        ("show empty.nc", "empty.nc is empty"),
        ("diff a.nc cut.nc", "cut.nc"),
        ("diff a.nc a.nc --rtol nan", "not a finite number"),
        ("show a.nc --sep ;", "--sep does not apply"),
        ("show a.nc --field stres", "Did you mean 'stress'"),
        ("show a.csv", "(On the command line: --decimal.)"),
        ("show a.nc --shear a=tensor,mandel", "--shear: give NAME=VALUE"),
        ("convert a.nc ./a.nc", "is the input file"),
        ("convert a.nc b.csv", "one table"),
        ("convert a.nc b.csv", "--field"),
        ("convert a.nc -", "standard output"),
        ("convert a.nc nowhere/b.nc", "nowhere"),
    ],
)
def test_trouble_is_one_line_and_status_2(run, command, message):
    neml2.save("a.nc", fields())
    Path("a.csv").write_text(TABLE)
    Path("empty.nc").touch()
    Path("cut.nc").write_bytes(Path("a.nc").read_bytes()[:-500])
    status, out, [line] = run(command)
    assert (status, out) == (2, [])
    assert line.startswith("neml2: error: ")
    assert message in line


def test_python_m_neml2_under_an_ascii_locale():
    neml2.save("a.nc", {"σ": Scalar(1.0)})
    neml2.save("b.nc", {"σ": Scalar(2.0)})
    env = os.environ | {"PYTHONPATH": str(Path(neml2.__file__).parents[1]), "PYTHONIOENCODING": "ascii"}
    command = [sys.executable, "-m", "neml2", "diff", "a.nc", "b.nc"]
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (1, "")
    assert result.stdout.splitlines()[-1] == r"worst: \u03c3: 1.0 against 2.0 (by 1)"


@pytest.mark.parametrize(
    ("nodes", "rows", "line"),
    [
        ([0, 1, 5], [[0, 1], [1, 2]], "mesh: the nodes lie up to 3 apart"),
        ([0, 1, 2], [[1, 2], [0, 1]], "mesh: other elements or nodes in a.nc than in b.nc"),
    ],
)
def test_equal_fields_on_different_meshes_differ(run, nodes, rows, line):
    fields = {"p": neml2.Scalar([1, 2], dims="element")}
    neml2.save("a.nc", fields, mesh=neml2.Mesh([[0], [1], [2]], {"bar2": [[0, 1], [1, 2]]}))
    neml2.save("b.nc", fields, mesh=neml2.Mesh([[x] for x in nodes], {"bar2": rows}))
    assert run("diff a.nc b.nc")[:2] == (1, [line])

import contextlib
import sys

import h5py
import numpy as np
import pytest
import pyvista

import neml2
from neml2.cli import main
from neml2.types import MRP, R2, Quaternion, Scalar, Vec, cauchy_stress, von_mises
from tests.io.damask.files import write_damask

pytestmark = pytest.mark.filterwarnings("error")

CHECKS = {
    "twophase": (
        [111874707.1, 342132797.1],
        [33, 27],
        [15712684, 15822901],
        [137.61832, 117.00068, 357.66845],
    ),
    "taylor": ([113394634.6, 408642386.6], [68, 52], [11404167, 11552819], [313.30953, 56.408734, 54.943038]),
}
MATERIALS = """material:
- constituents: [{phase: Al, v: 0.75}, {phase: no, v: 25e-2}]
- constituents: [{phase: no}]
"""


@pytest.mark.parametrize("name", CHECKS)
def test_real_runs_give_their_check_values(shared_data, name):
    means, counts, shears, angles = CHECKS[name]
    run = neml2.read(shared_data / "damask" / f"{name}.hdf5")
    assert run.coords["time"].tolist() == [0, 2, 4, 6, 8, 10, 12]
    assert (type(run.P), type(run.O), run.P.attrs["units"], run.attrs["c_over_a_Ti"]) == (
        R2,
        Quaternion,
        "Pa",
        1.587,
    )
    last = run.isel(time=-1)
    groups = last.assign(mises=von_mises(cauchy_stress(last.P, last.F)))[
        ["mises", *{"phase"} & {*last}]
    ].groupby("phase")
    assert groups.count().coords["phase"].tolist() == ["Al", "Ti"]
    np.testing.assert_allclose(groups.mean(weights=1).mises.data, means, rtol=1e-9)
    assert groups.count().mises.data.tolist() == counts

    cell = last.isel(element=7, **({"constituent": -1} if name == "taylor" else {}))
    np.testing.assert_allclose([cell.P.component(x).item() for x in ("xy", "yx")], shears, rtol=1e-7)
    np.testing.assert_allclose(
        np.degrees(MRP.from_quaternion(cell.O).to_euler().data.numpy()), angles, rtol=1e-7
    )
    np.testing.assert_allclose(run.mesh.centroid.isel(element=7).data, [4.5e-5, 3e-5, -1.7e-5])
    np.testing.assert_allclose(run.mesh.volume.data, 72e-15 / 60)
    assert (run["Al/gamma_sl"].sub_batch_shape[-1], run["Ti/gamma_sl"].dims[-1]) == (12, "slip_Ti")
    assert run.coords["slip_Ti"][3] == "(01-10)[2-1-10]"


def test_real_fractions_weight_the_phases_into_the_homogenised_stress(shared_data):
    run = neml2.read(shared_data / "damask" / "taylor.hdf5", isel={"time": -1})
    assert run["homogenization/P"].mean().component("xx").item() == pytest.approx(198529680.5, rel=1e-9)
    mixed = (run.fraction * run.P).sum("constituent")
    np.testing.assert_allclose(mixed.data, run["homogenization/P"].data, atol=1e-4)


@pytest.mark.parametrize(("name", "suffix"), [("twophase", ".nc"), ("taylor", ".e"), ("taylor", ".pvd")])
def test_a_real_run_is_converted_whole(shared_data, tmp_path, name, suffix):
    source, target = shared_data / "damask" / f"{name}.hdf5", tmp_path / f"run{suffix}"
    assert main(["convert", str(source), str(target)]) == 0
    before, after = neml2.read(source), neml2.read(target)
    assert after.mesh == before.mesh
    for field in before:
        neml2.testing.assert_allclose(after[field], before[field])
    assert after.groupby("phase").count().coords["phase"].tolist() == ["Al", "Ti"]


def test_rows_go_to_their_cells_and_increments_in_the_order_of_their_numbers(tmp_path):
    def outputs(step):
        return {
            "Al": {"T": [step, 10], "only": [[1], [2]], **({"late": [[1.0, 2, 3]] * 2} if step == 1 else {})},
            "Ti β": {"T": [20]},
        }

    path = write_damask(tmp_path / "run", [[b"Al"], ["Ti β".encode()], [b"Al"]], outputs)
    fields = neml2.load(path)
    assert fields["T"].data.tolist() == [[0, 20, 10], [1, 20, 10], [2, 20, 10]]
    assert fields["T"].coords["time"].tolist() == [0, 1, 5]
    assert fields["T"].coords["phase"].tolist() == ["Al", "Ti β", "Al"]
    np.testing.assert_array_equal(fields["only"].data[0], [1, np.nan, 2])
    assert type(fields["late"]) is Vec
    np.testing.assert_array_equal(fields["late"].data[:, 0, 1], [np.nan, 2, np.nan])
    with neml2.open_dataset(path, chunks={"time": 1}) as dataset:
        assert dataset["T"][[2, 0], ::-2].values.tolist() == [[10, 2], [10, 0]]


def test_outputs_that_are_not_the_same_thing_stay_apart(tmp_path):
    three, four = [[1.0, 2, 3]], [[1.0, 2, 3, 4]]
    outputs = {
        "Al": {"gamma_sl": three, "x": [1], "thermal/f": [1], "damage/f": [2], "colour": np.uint8(three)},
        "Mg": {"gamma_sl": four, "Lambda": four, "gamma_tw": four, "x": [2]},
    }
    slip, twin = {"systems": list("abcd")}, {"systems": list("efgh")}
    attrs = {"Mg/gamma_sl": slip, "Mg/Lambda": slip, "Mg/gamma_tw": twin, "Mg/x": {"unit": "m"}}
    run = neml2.read(write_damask(tmp_path / "run", [["Al"], ["Mg"]], lambda _: outputs, attrs=attrs))
    assert {name: x.dims[2:] for name, x in run.items() if type(x) is Scalar and x.sub_batch_ndim} == {
        "Al/gamma_sl": ("slip_Al",),
        "Mg/gamma_sl": ("slip_Mg",),
        "Mg/Lambda": ("slip_Mg",),
        "Mg/gamma_tw": ("twin_Mg",),
        "colour": ("component_3",),
    }
    np.testing.assert_array_equal(run["Mg/gamma_tw"].sel(twin_Mg="g").data[0], [np.nan, 3])
    assert [run[name].attrs["units"] for name in ("Al/x", "Mg/x")] == ["1", "m"]
    assert [run[name].data[0, 0].item() for name in ("thermal/f", "damage/f")] == [1, 2]


def test_text_in_the_place_of_a_unit_does_not_stop_quantify(tmp_path):
    units = {"colour": "8-bit RGB", "q": "q_0 (q_1 q_2 q_3)", "sum": "n/a", "T": "K", "odd": "per slip"}
    outputs, attrs = (
        {"Al": dict.fromkeys(units, (1,))},
        {f"Al/{name}": {"unit": x} for name, x in units.items()},
    )
    run = neml2.read(write_damask(tmp_path / "run", [["Al"]], lambda _: outputs, attrs=attrs))
    assert run.colour.attrs == {"comment": "8-bit RGB"}
    assert [(2 * run[name]).units for name in ("T", "odd")] == ["K", units["odd"]]


def mixture(tmp_path, materials=(0, 1, 0), **options):
    grid = pyvista.ImageData(dimensions=(4, 2, 2))
    grid.cell_data["material"] = np.array(materials, np.int32)
    grid.save(tmp_path / "grid.vti", **options)
    setup = {"material configuration": MATERIALS, "geometry definition": (tmp_path / "grid.vti").read_text()}
    outputs = {"Al": {"T": [1, 2]}, "no": {"T": [10, 20, 30]}}
    return write_damask(
        tmp_path / "run", [["Al", "no"], ["no", ""], ["Al", "no"]], lambda _: outputs, setup=setup
    )


@pytest.mark.parametrize("compression", ["zlib", None])
def test_each_cell_has_the_fractions_of_its_material(tmp_path, monkeypatch, compression):
    path = mixture(tmp_path, compression=compression)
    monkeypatch.setitem(sys.modules, "pyvista", None)
    run = neml2.read(path, isel={"time": 0})
    assert run.fraction.data.tolist() == [[0.75, 0.25], [1, 0], [0.75, 0.25]]
    np.testing.assert_array_equal(run["T"].data, [[1, 10], [20, np.nan], [2, 30]])
    means = run["T"].groupby(phase=run.phase).mean(weights=1).sel(phase=["Al", "no"])
    assert (means.data.tolist(), means.roles) == ([1.5, 20], ("batch",))
    with pytest.raises(neml2.AxisError, match=r"run\.assign\(x=x\)\.groupby\('phase'\)"):
        run["T"].groupby("phase")
    by_volume = run.groupby("phase").mean(weights=run.fraction)["T"]
    assert by_volume.sel(phase="no").item() == pytest.approx((2.5 + 20 + 7.5) / 1.5)


def test_fractions_are_never_guessed(tmp_path, monkeypatch):
    path = mixture(tmp_path, materials=(1, 0, 0))
    with pytest.warns(
        UserWarning, match="no (field 'fraction'|coordinate 'grain').*other (cells or )?phases"
    ):
        assert "fraction" not in neml2.read(path)
    with h5py.File(path, "a") as file:
        del file["setup"]
    with pytest.warns(UserWarning, match="no field 'fraction'.*no copy of the material file"):
        assert "fraction" not in neml2.read(path)
    monkeypatch.setitem(sys.modules, "yaml", None)
    with pytest.raises(ImportError, match="pip install PyYAML"):
        neml2.read(path)


def test_a_run_on_finite_elements_has_its_own_cells(tmp_path):
    path = write_damask(tmp_path / "run", [["Al"]], lambda _: {"Al": {"T": [1]}}, steps=[0])
    with h5py.File(path, "a") as file:
        file["geometry"].attrs.clear()
        file["geometry/x_n"], file["geometry/T_c"] = np.diag([0.0, 1, 2, 3])[:, 1:], [[1, 2, 3, 4]]
        file["geometry/T_c"].attrs["VTK_TYPE"] = "TETRA"
        file["increment_0/geometry/u_n"] = file["geometry/x_n"][()]
    run = neml2.read(path)
    assert run.mesh.volume.item() == pytest.approx(1)
    assert run.mesh.displaced(run.u_n).volume.item() == pytest.approx(8)


def test_codes_label_their_groups_only_if_each_has_a_meaning():
    x, flags = Scalar([1, 2, 6], dims="cell"), {"flag_values": [7, 3], "flag_meanings": "soft hard"}
    means = x.groupby(phase=Scalar([7, 3, 7], dims="cell", attrs=flags)).mean()
    assert (means.coords["phase"].tolist(), means.data.tolist()) == (["hard", "soft"], [2, 3.5])
    means = x.groupby(phase=Scalar([7, 4, 7], dims="cell", attrs=flags)).mean()
    assert means.coords["phase"].tolist() == [4, 7]


@pytest.mark.parametrize(("part", "blank"), [("label", b""), ("entry", 0)])
def test_a_damaged_map_of_the_cells_is_refused(tmp_path, part, blank):
    path = mixture(tmp_path)
    with h5py.File(path, "r+") as file:
        table = file["cell_to/phase"][()]
        table[part][1:] = blank
        file["cell_to/phase"][...] = table
    with pytest.raises(neml2.FileFormatError, match="cell_to/phase has a"):
        neml2.read(path)


NODES = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1.0]])
TETRAHEDRA = np.array([[0, 1, 2, 3], [1, 2, 3, 4]])  # of the volumes 1/6 and 1/3


def of_the_mesh_solver(path, points, rows, nodes=NODES, corners=TETRAHEDRA):
    """Two elements of different phases. `T` counts their points, from 0 and from 30."""
    outputs = {"Al": {"T": np.arange(points)}, "Fe": {"T": 30 + np.arange(points)}}
    write_damask(path, [["Al"]] * points + [["Fe"]] * points, lambda _: outputs, steps=[0])
    width = corners.shape[1]
    shares = np.full((1, width), 1 / width) if points == 1 else 0.5 * np.eye(width) + 0.5 / width
    with h5py.File(path, "a") as file:
        file["geometry"].attrs.clear()
        file["geometry/x_n"], file["geometry/x_p"] = nodes, np.concatenate(shares @ nodes[corners])
        file["increment_0/geometry/u_n"] = np.pad(nodes, [(0, 0), (0, 3 - nodes.shape[1])])
        file["increment_0/geometry/u_p"] = np.ones((2 * points, 3))
        if rows is not None:
            file["geometry/T_e"] = rows
    return path


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(("points", "mean"), [(1, 20), (4, 21.5)])
def test_the_mesh_solver(tmp_path, first, points, mean):
    run = neml2.read(of_the_mesh_solver(tmp_path / "run", points, TETRAHEDRA + first), isel={"time": 0})
    assert run["T"].dims == run.u_p.dims[:-1] == ("element", "qp")[: 1 + (points > 1)]
    assert run.coords["phase"].tolist() == ["Al", "Fe"]
    assert run.mesh.mean(run["T"]).item() == pytest.approx(mean)
    assert run.mesh.displaced(run.u_n).volume.sum().item() == pytest.approx(4)


def test_the_mesh_solver_on_quadratic_triangles(tmp_path):
    nodes = np.array([[0, 0], [2, 0], [0, 2], [4, 4], [1, 0], [1, 1], [0, 1], [3, 2], [2, 3.0]])
    rows = np.array([[0, 1, 2, 4, 5, 6], [1, 3, 2, 7, 8, 5]])
    run = neml2.read(of_the_mesh_solver(tmp_path / "run", 3, rows + 1, nodes, rows[:, :3]))
    assert (run.mesh.volume.data.tolist(), run.sizes["qp"]) == (pytest.approx([2, 6]), 3)
    with pytest.warns(UserWarning, match="not in VTK's order"):
        neml2.read(of_the_mesh_solver(tmp_path / "run", 3, rows[:, [0, 1, 2, 5, 4, 3]], nodes, rows[:, :3]))


@pytest.mark.parametrize("rows", [None, TETRAHEDRA[::-1]])
def test_the_mesh_solver_without_elements_that_fit_gives_its_points(tmp_path, rows):
    with contextlib.nullcontext() if rows is None else pytest.warns(UserWarning, match="do not lie in"):
        run = neml2.read(of_the_mesh_solver(tmp_path / "run", 4, rows), isel={"time": 0})
    assert (run.mesh, run["T"].data.tolist()) == (None, [0, 1, 2, 3, 30, 31, 32, 33])
    np.testing.assert_allclose(run.x_p.data[1], [0.625, 0.125, 0.125])
    with pytest.raises(neml2.AxisError, match="differ in volume"):
        run["T"].mean()


@pytest.mark.parametrize(("rows", "is_written"), [(3 * 10**7, False), (3, True), (2, False)])
def test_rows_that_are_declared_must_be_there_and_be_the_cells(tmp_path, rows, is_written):
    path = write_damask(tmp_path / "run", [["Al"], ["Al"]], lambda _: {"Al": {"T": [1, 2]}})
    with h5py.File(path, "a") as file:
        output = file.create_dataset(
            "increment_2/phase/Al/mechanical/P", (rows, 3, 3), "f8", chunks=(2, 3, 3)
        )
        output[: rows * is_written] = 1
    with pytest.raises(neml2.FileFormatError, match=r"mechanical/P (declares the shape|has 3 rows)"):
        neml2.read(path)

"""Steps of VTK as one run."""

import pickle

import h5py
import numpy as np
import pytest
import pyvista
from neml2_named.io._vtk import _series as _vtk_series

import neml2
from neml2 import FileFormatError
from neml2.cli import main
from tests.io.vtk.files import (
    at,
    check_places,
    cubes,
    halves,
    write_collection,
    write_hdf_series,
    write_pvd,
    write_pvtu,
    write_xml,
)

pytestmark = pytest.mark.filterwarnings("error")

TIMES = [0.0, 0.5, 10.0]


@pytest.mark.parametrize("form", ["pvd", "pieces", "vtkhdf", "snapshots"])
def test_steps_lie_on_time(tmp_path, form):
    path, options, grids = tmp_path / "run", {}, {time: at(time) for time in reversed(TIMES)}
    if form == "vtkhdf":
        write_hdf_series(path, [grids[time] for time in TIMES], TIMES)
    elif form == "pieces":
        write_pvd(path, {time: write_pvtu(tmp_path / f"{time}.pvtu", halves(time)) for time in TIMES})
    elif form == "pvd":
        write_pvd(path, grids)
    else:
        for number, time in enumerate(TIMES):
            grids[time].field_data["TimeValue"] = [time]
            write_xml(tmp_path / f"{number}.vtu", grids[time])
        path, options = tmp_path / "*.vtu", {"along": "time"}
    run = neml2.read(path, **options)
    assert (run.coords["time"].tolist(), list(run)) == (TIMES, ["centre", "x", "position"])
    check_places(run)
    if form != "snapshots":
        with neml2.open_dataset(path, chunks={"time": 1}) as dataset:
            np.testing.assert_array_equal(pickle.loads(pickle.dumps(dataset))["x"], run.x.data)


@pytest.mark.parametrize(("times", "order"), [([0, 1, 1], [0, 1, 2]), ([2, 0, 1], [1, 2, 0])])
def test_steps_of_vtkhdf_rise_and_may_share_a_time(tmp_path, times, order):
    path = write_hdf_series(tmp_path / "run", [cubes(1, T=[n]) for n in range(3)], TIMES)
    with h5py.File(path, "a") as file:
        file["VTKHDF/Steps/Values"][:] = times
    field = neml2.load(path)["T"]
    assert (field.coords["time"].tolist(), field.data[:, 0].tolist()) == (sorted(times), order)


def test_a_lone_step_of_vtkhdf_keeps_its_time(tmp_path):
    cubes(1, T=[3.0]).save(path := tmp_path / "a.vtkhdf")
    with h5py.File(path, "a") as file:
        (steps := file.create_group("VTKHDF/Steps")).attrs["NSteps"] = 1
        steps.update(Values=[5.0], PartOffsets=[0], NumberOfParts=[1], PointOffsets=[0])
        steps.update({"CellOffsets": [[0]], "ConnectivityIdOffsets": [[0]], "CellDataOffsets/T": [0]})
    assert neml2.read(path)["T"].sel(time=5).data.tolist() == [3]


@pytest.mark.parametrize("clock", ["TimeValue", "TIME"])
def test_files_that_are_listed_without_times_lie_at_their_own_or_else_in_order(tmp_path, clock):
    grids = [cubes(1, T=[n]) for n in range(3)]
    run = neml2.read(write_collection(tmp_path / "run.pvd", grids))
    assert ("time" in run.coords, run["T"].dims[0], run["T"].data.tolist()) == (
        False,
        "time",
        [[0], [1], [2]],
    )
    for grid, time in zip(grids, [1.0, 0.0, 0.5], strict=True):
        grid.field_data[clock] = [time]
    run = neml2.read(write_collection(tmp_path / "run.pvd", grids))
    assert (run.coords["time"].tolist(), run["T"].data.tolist()) == ([0, 0.5, 1], [[1], [2], [0]])
    assert neml2.read(tmp_path / "run_2.vtu").coords["time"].tolist() == [0.5]


def test_a_clock_that_differs_from_the_timesteps_is_a_field(tmp_path):
    grids = {step: cubes(1, T=[step]) for step in range(3)}
    for step, grid in grids.items():
        grid.field_data["TIME"] = [step / 4]
    run = neml2.read(write_pvd(tmp_path / "run.pvd", grids))
    assert (run.coords["time"].tolist(), run.TIME.data.tolist()) == ([0, 1, 2], [0, 0.25, 0.5])


@pytest.mark.parametrize(
    ("middle", "field", "expected"),
    [
        (cubes(1, n=np.int32([300]), x=np.float32([1])), "n", [1, 300, 1]),
        (cubes(1, n=np.int8([1]), x=[1e300]), "x", [1, 1e300, 1]),
        (cubes(1, x=np.float32([1])), "n", [1, np.nan, 1]),
        (cubes(1, n=np.int8([1]), rare=[7]), "rare", [np.nan, 7, np.nan]),
        (cubes(1, n=np.int8([1])).scale(2), "volume", [1, 8, 1]),
    ],
)
def test_a_middle_step_unlike_the_ends_is_refused_until_all_are_looked_at(tmp_path, middle, field, expected):
    end = cubes(1, n=np.int8([1]), x=np.float32([1]))
    path = write_pvd(tmp_path / "run.pvd", {0: end, 1: middle, 2: end})
    with pytest.raises(FileFormatError, match=r"run_1\.vtu, at the time 1\.0, .*ends_only=False"):
        neml2.read(path)
    assert main(["convert", str(path), str(tmp_path / "run.nc"), "--no-ends-only"]) == 0
    for run in (neml2.read(path, ends_only=False), neml2.read(tmp_path / "run.nc")):
        np.testing.assert_allclose(
            (run.mesh.volume if field == "volume" else run[field]).data[:, 0], expected
        )


@pytest.mark.parametrize("odd", [1, 2])
@pytest.mark.parametrize(("name", "labels"), [("element", [7, 8]), ("phase", ["a", "b"])])
def test_steps_must_have_the_same_ids_and_texts(tmp_path, name, labels, odd):
    steps = {n: cubes(T=[1.0, 2], **{name: labels[:: -1 if n == odd else 1]}) for n in range(3)}
    with pytest.raises(FileFormatError, match=rf"run_{odd}\.vtu.*other entries in '{name}'"):
        neml2.read(write_pvd(tmp_path / "run.pvd", steps), fields="T")


def test_our_states_must_have_the_same_units(tmp_path):
    files = {time: tmp_path / f"{time}.vtu" for time in range(3)}
    for file, unit in zip(files.values(), ["MPa", "Pa", "MPa"], strict=True):
        field = neml2.Scalar([1.0], dims="element").quantify(unit)
        neml2.save(file, {"p": field}, mesh=neml2.Mesh([[0], [1]], {"bar2": [[0, 1]]}))
    with pytest.raises(FileFormatError, match=r"1\.vtu.*other fields, types or units"):
        neml2.read(write_pvd(tmp_path / "run.pvd", files))


def listing(path, entries):
    """As FEniCSx does: each (time, grid) as part 0, with ids of its own."""
    lines = ""
    for number, (time, grid) in enumerate(entries):
        grid.point_data["vtkOriginalPointIds"] = np.roll(np.arange(grid.n_points), number)
        file = write_xml(path.with_name(f"{number}.vtu"), grid)
        lines += f'<DataSet timestep="{time}" part="0" file="{file.name}"/>'
    path.write_text(f'<VTKFile type="Collection"><Collection>{lines}</Collection></VTKFile>')
    return path


def triangle(order, **arrays):
    points = [[0.0, 0, 0], [2, 0, 0], [0, 2, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]][: 3 * order]
    grid = pyvista.UnstructuredGrid([len(points), *range(len(points))], [69], points)
    grid.point_data.update({name: np.full(len(points), x) for name, x in arrays.items()})
    return grid


@pytest.mark.parametrize(("order", "start"), [(1, 0), (2, 0), (2, 1)])
def test_a_bare_mesh_may_come_before_the_functions(tmp_path, order, start):
    entries = [(0, triangle(1)), *[(time, triangle(order, p=time + 1.0)) for time in (start, 2)]]
    run = neml2.read(listing(tmp_path / "run.pvd", entries))
    assert (run.coords["time"].tolist(), run.sizes["node"]) == ([start, 2], 3 * order)
    assert run.mesh.integrate(run.p).data.tolist() == pytest.approx([2 * start + 2, 6])


def test_functions_on_different_cells_are_read_one_at_a_time(tmp_path):
    path = listing(tmp_path / "run.pvd", [(0, triangle(2, u=3.0)), (0, triangle(1, p=5.0))])
    with pytest.raises(FileFormatError, match=r"different cells at one time.*blocks="):
        neml2.read(path)
    run = neml2.read(path, blocks="p")
    assert run.mesh.integrate(run.p).item() == pytest.approx(10)


def test_a_step_is_not_read_again_for_each_field(tmp_path, monkeypatch):
    fields = {f"f{number}": [number, 1.0] for number in range(5)}
    path, reads = write_pvd(tmp_path / "run.pvd", {time: cubes(**fields) for time in range(6)}), []
    read_pieces = _vtk_series.read_pieces
    monkeypatch.setattr(_vtk_series, "read_pieces", lambda *args: reads.append(args[0]) or read_pieces(*args))
    assert neml2.read(path).f3.data.tolist() == [[3, 1]] * 6
    assert len(reads) <= 8
    for name in ("run.nc", "run.e"):
        reads.clear()
        assert main(["convert", str(path), str(tmp_path / name)]) == 0
        assert len(reads) <= 9
        assert main(["diff", str(path), str(tmp_path / name), "--field", "f*"]) == 0
    reads.clear()
    neml2.read(path, isel={"time": 2}, fields="f0")
    assert {source.path.name for source in reads} == {"run_0.vtu", "run_2.vtu", "run_5.vtu"}


def test_an_array_is_nan_at_a_step_that_lacks_it(tmp_path):
    path = write_pvd(tmp_path / "run.pvd", {0: cubes(1), 1: cubes(1, n=[4])})
    np.testing.assert_array_equal(neml2.load(path)["n"].data, [[np.nan], [4]])


@pytest.mark.parametrize(
    ("middle", "message"),
    [
        (cubes(3, n=[1, 2, 3]), "other cells than the first step"),
        (cubes(2, n=[0.5, 1]), "has float64 and not int64 in the array 'n'"),
        (cubes(2, n=np.ones((2, 3), int)), "other components in the array 'n'"),
        (cubes(2), "lacks the array 'n'"),
    ],
)
def test_a_step_that_does_not_fit_is_named(tmp_path, middle, message):
    path = write_pvd(tmp_path / "run.pvd", {0: cubes(n=[1, 2]), 1: middle, 2: cubes(n=[1, 2])})
    with pytest.raises(FileFormatError, match=rf"run_1\.vtu, at the time 1\.0, .*{message}"):
        neml2.load(path)


@pytest.mark.parametrize("fields", [None, "T"])
def test_snapshots_may_move(tmp_path, fields):
    for size in (1, 2, 3):
        grid = cubes(1, T=[2.0]).scale(size)
        grid.field_data["TimeValue"] = [size / 2]
        write_xml(tmp_path / f"{size}.vtu", grid)
    run = neml2.read(tmp_path / "*.vtu", along="time", fields=fields)
    np.testing.assert_allclose(run.mesh.integrate(run["T"]).data, [2, 16, 54])
    assert run.sel(time=1).mesh.volume.item() == pytest.approx(8)
    assert fields or run.position.data.amax((1, 2)).tolist() == [1, 2, 3]


def test_a_mesh_may_move(tmp_path):
    run = neml2.read(write_pvd(tmp_path / "run.pvd", {n: cubes(1).scale(n) for n in (1, 2, 3)}))
    np.testing.assert_allclose(run.mesh.volume.data, [[1], [8], [27]])
    assert run.position.dims == ("time", "node", "vec")


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ("", "lists no files"),
        ('<DataSet timestep="nan" file="a.vtu"/>', "gives 'a.vtu' no time"),
        ('<DataSet timestep="1" file="run.pvd"/>', "type 'Collection', where one mesh is needed"),
    ],
)
def test_a_list_that_makes_no_series_is_explained(tmp_path, entries, message):
    write_xml(tmp_path / "a.vtu", cubes())
    (path := tmp_path / "run.pvd").write_text(f'<VTKFile type="Collection">{entries}</VTKFile>')
    with pytest.raises(FileFormatError, match=message):
        neml2.read(path)

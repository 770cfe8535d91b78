"""Fields saved with their mesh, in every format that keeps one."""

import errno

import netCDF4
import numpy as np
import pytest
import torch
import xarray as xr

import neml2
from neml2 import AxisError, Fields, Mesh
from neml2._mesh import ELEMENT_TYPES, node_points
from neml2.types import MRP, SR2, SSR4, WR2, Quaternion, Scalar, Tensor, Vec
from tests.io.meshes import (
    NODE_IDS,
    ParaView,
    assert_same_fields,
    contents,
    random,
)

pyvista = pytest.importorskip("pyvista")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

READABLE = ["out.e", "out.nc", "out.zarr"]


@pytest.mark.parametrize("name", READABLE)
def test_everything_comes_back(run, tmp_path, name):
    slips = Scalar([1, 2], dims="slip", coords={"slip": ["(111)", "<110>"]}).retag(slip="sub")
    run |= {
        "state/σ": run.stress * slips,
        "stiffness": random(SSR4, element=3).assign_attrs(units="GPa", limits=(1, None)),
        "spin": random(WR2, time=3, node=16),
        "orientation": random(MRP, element=3),
        "turn": random(Quaternion, time=3),
        "table": Tensor(torch.rand(3, 2, 4), 1, dims=("element", "row", "column")),
        "failed": run.stress.component("xx") > 0.5,
        "count": Scalar(torch.tensor([1, 2**53, 3]), dims="time"),
        "modulus": Scalar(2e5),
    }
    run = run.assign_coords(phase=("element", ["α", "β", "α"]), grain=("element", [4, 4, 9]))
    run.attrs["seed"] = [1, {"a": 2.5}]
    neml2.save(tmp_path / name, run)
    back = neml2.read(tmp_path / name)
    assert_same_fields(back, run)
    assert (back.mesh, back.attrs, back.mesh.position.attrs) == (run.mesh, run.attrs, {"units": "mm"})
    assert back.get("position", back.u).attrs == {"units": "mm"}
    assert back["time"].attrs == {"units": "s"}
    assert back.keys() - run.keys() == ({"block", "position"} if name == "out.e" else set())


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
@pytest.mark.parametrize("options", [{}, {"split": True, "compression": 1}])
def test_the_mesh_changes_no_field(run, tmp_path, suffix, options):
    paths, part = [tmp_path / f"{name}{suffix}" for name in ("with", "without")], run.isel(element=[2, 0])
    neml2.save(paths[0], part, **options)
    neml2.save(paths[1], Fields(dict(part), part.attrs), **options)
    with neml2.open_dataset(paths[0]) as a, neml2.open_dataset(paths[1]) as b:
        xr.testing.assert_identical(a, b)
    assert neml2.read(paths[1]).mesh == neml2.read(paths[0]).mesh  # which the fields know


@pytest.mark.parametrize("name", READABLE)
def test_a_selection_has_its_part_of_the_mesh(run, tmp_path, name):
    neml2.save(tmp_path / name, run[["stress"]].sel(element=[20, 10]))
    back = neml2.read(tmp_path / name)
    assert back.mesh.position.coords["node"].tolist() == NODE_IDS[4:]
    assert back.mesh.centroid.sel(element=[10, 20]).to_numpy()[:, 0] == pytest.approx([1.5, 2.5])
    assert list(back.mesh.nodes("right")) == NODE_IDS[12:]
    assert_same_fields(back.sel(element=[20, 10]), run[["stress"]].sel(element=[20, 10]))


@pytest.mark.parametrize(("name", "nodes"), [("out.e", NODE_IDS[8:]), ("out.nc", NODE_IDS)])
def test_nodal_fields_beside_a_selection(run, tmp_path, name, nodes):
    neml2.save(tmp_path / name, run.sel(element=[20]))
    back = neml2.read(tmp_path / name)
    assert_same_fields(back, run[["u"]].sel(node=nodes))
    np.testing.assert_allclose(back.mesh.mean(back.u).data, run.u.isel(node=slice(8, None)).mean("node").data)


@pytest.mark.parametrize("name", ["bar3", "tri6", "quad9", "tet10", "wedge15", "wedge18", "hex20", "hex27"])
def test_vtk_finds_each_node_in_its_place(tmp_path, name):
    points = np.asarray(node_points(ELEMENT_TYPES[name]))
    mesh = Mesh(points, {name: [range(len(points))]}, element_ids=[2**40 if name == "hex20" else 1])
    for file in ("out.e", "out.vtu"):
        neml2.save(tmp_path / file, {}, mesh=mesh)
    assert neml2.read(tmp_path / "out.e").mesh == mesh
    for grid in (ParaView(tmp_path / "out.e").grids()[name], pyvista.read(tmp_path / "out.vtu")):
        cell = grid.GetCell(0)
        usual = np.reshape(cell.GetParametricCoords(), (-1, 3))
        np.testing.assert_allclose(np.asarray(cell.GetPoints().GetData()), usual)


@pytest.mark.parametrize("name", READABLE)
def test_axisymmetry_comes_back(tmp_path, name):
    square = Mesh([[1, 0], [3, 0], [3, 1], [1, 1]], {"quad4": [[0, 1, 2, 3]]}).axisymmetric("x")
    neml2.save(tmp_path / name, Fields(mesh=square))
    assert neml2.read(tmp_path / name).mesh.volume.item() == pytest.approx(2 * np.pi)


def test_a_moving_mesh(run, tmp_path):
    moving = Fields(run, mesh=run.mesh.displaced(run.u)).isel(time=[2, 1])
    for name in ("out.nc", "out.pvd"):
        neml2.save(tmp_path / name, moving)
    assert neml2.read(tmp_path / "out.nc").mesh == moving.mesh
    reader = pyvista.get_reader(tmp_path / "out.pvd")
    reader.set_active_time_value(2.0)
    np.testing.assert_array_equal(reader.read()[0].points, (run.mesh.position + run.u.sel(time=2)).data)


def test_a_damaged_mesh_in_netcdf_leaves_the_fields(run, tmp_path):
    neml2.save(tmp_path / "out.nc", run)
    with netCDF4.Dataset(tmp_path / "out.nc", "r+") as file:
        file["mesh_connectivity"][0, 0] = 99
    with pytest.warns(UserWarning, match=r"the mesh of .*out\.nc cannot be read.*position 99"):
        back = neml2.read(tmp_path / "out.nc")
    assert (back.mesh, list(back)) == (None, list(run))


@pytest.mark.parametrize("name", ["out.e", "out.pvd", "out.nc"])
def test_a_failure_halfway_leaves_the_old_file(run, tmp_path, name):
    neml2.save(tmp_path / name, run)
    before, dataset = (contents(tmp_path), set(tmp_path.iterdir())), run.to_xarray().chunk(time=1)

    def fail_at_the_end(block, block_id=None):
        if block_id[0] == 2:
            raise RuntimeError("no more")
        return -block

    dataset["u"].data = dataset["u"].data.map_blocks(fail_at_the_end, dtype=float)
    with pytest.raises(RuntimeError, match="no more"):
        neml2.save(tmp_path / name, dataset, mesh=run.mesh)
    assert (contents(tmp_path), set(tmp_path.iterdir())) == before


@pytest.mark.parametrize("name", ["out.e", "out.vtu", "out.pvd"])
def test_a_full_disk(run, tmp_path, name):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(OSError, match=f"cannot write .*{name}.*Nothing was changed") as failure:
            neml2.save(tmp_path / name, run.isel(time=0))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (failure.value.errno in (errno.EFBIG, errno.EIO), list(tmp_path.iterdir())) == (True, [])


def with_mesh(**parts):
    return lambda run: Fields(mesh=Mesh([[0, 0], [1, 0]], {"bar2": [[0, 1]]}, **parts))


def lifted(run):
    return Fields(mesh=with_mesh()(run).mesh.displaced(Vec.fill(0, 0, 1)))


@pytest.mark.parametrize(
    ("suffixes", "change", "message"),
    [
        ("e pvd", lambda run: {"load": run.load}, "needs a mesh"),
        (
            "e pvd",
            lambda run: run | {"x": run.u.expand_dims(trial=2)},
            "'x', which has the batch axis 'trial'",
        ),
        ("e pvd", lambda run: run | {"x": run.load.to(torch.complex128)}, "'x', which is complex"),
        ("e pvd", lambda run: run | {"x": run.u * run.F.component("xx")}, "'x', which is on both"),
        ("e pvd", lambda run: run.sel(element=[10, 10]), "element 10 more than once"),
        ("e pvd", lambda run: run.isel(element=slice(0)), "no element"),
        ("e pvd", lambda run: run.assign_coords(time=["a", "b", "c"]), "axis 'time' has other labels"),
        ("e pvd", lambda run: run | {"a\nb": run.load}, r"the name 'a\\nb'"),
        (
            "e pvd",
            lambda run: run | {"x": run.load.expand_dims(i=1).retag(i="sub"), "x_1": run.load},
            "'x_1'",
        ),
        ("e", lambda run: run | {"f": run.F}, "'F' and 'f'"),
        ("e", lambda run: run | {"ids": run.u}, "the name 'ids'"),
        ("e", lambda run: run | {"x": Scalar(torch.tensor(2**53 + 1))}, "integers of 'x'"),
        ("e", lambda run: run | {"x": run.load.assign_attrs(a=object)}, "attribute 'a' of 'x'"),
        ("e", lambda run: Fields(run, mesh=run.mesh.displaced(run.u)), "moves along 'time'"),
        ("e", lifted, "2-D mesh"),
        ("e", with_mesh(element_ids=[0]), "the element 0"),
        ("pvd", lambda run: run | {"x": run.u.to(torch.float16)}, "'x', which is float16"),
        ("vtu", lambda run: run, "axis 'time' has 3 entries"),
        ("pvd", lambda run: run.isel(time=[0, 0]), "distinct times"),
    ],
)
def test_what_a_format_cannot_hold(run, tmp_path, suffixes, change, message):
    for suffix in suffixes.split():
        with pytest.raises((ValueError, TypeError), match=message):
            neml2.save(tmp_path / f"out.{suffix}", change(run))
        assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["out.e", "out.nc"])
def test_a_field_from_another_mesh(run, tmp_path, name):
    stray = {"stress": random(SR2, element=2).assign_coords(element=[10, 11])}
    for fields in (stray, neml2.to_xarray(stray)):
        with pytest.raises(AxisError, match="field 'stress' is from another mesh"):
            neml2.save(tmp_path / name, fields, mesh=run.mesh)


@pytest.mark.parametrize("name", ["out.e", "out.nc", "out.vtu", "out.pvd"])
def test_another_programs_file_is_replaced_only_on_request(run, tmp_path, name):
    path, last = tmp_path / name, run.isel(time=[-1])
    xr.Dataset({"weeks_of_work": 1.0}).to_netcdf(path)
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        neml2.save(path, last)
    assert contents(tmp_path) == before
    neml2.save(path, last, overwrite=True)
    neml2.save(path, last.assign(load=2 * last.load))
    assert neml2.read(path).load.item() == 2 * last.load.item()


def test_a_recorder_spares_another_programs_file_too(tmp_path):
    xr.Dataset({"weeks_of_work": 1.0}).to_netcdf(tmp_path / "a.nc")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        neml2.Recorder(tmp_path / "a.nc")

"""The mesh of an Exodus file. Check values are those listed with the real files."""

import shutil

import netCDF4
import numpy as np
import pytest

import neml2
from neml2.axes import LabelError
from tests.io.files import write_exodus
from tests.io.meshes import ParaView, small_run


@pytest.mark.parametrize(
    ("file", "volume", "mean"),
    [
        ("meshes/nimble_plate_hole.e", 0.0119251603486, -22488470.2397),
        ("fields/stress_full9.e", 8e9, -3228025.16278),
    ],
)
def test_volumes_and_true_means(shared_data, file, volume, mean):
    run = neml2.read(shared_data / file, fields="stress", isel={"time": -1})
    assert run.mesh.volume.sum().item() == pytest.approx(volume, rel=1e-10)
    assert run.mesh.mean(run.stress).component("xy").item() == pytest.approx(mean, rel=1e-10)


def test_the_first_centroid_of_the_plate(shared_data):
    mesh = neml2.read(shared_data / "meshes/nimble_plate_hole.e", fields=[]).mesh
    np.testing.assert_allclose(mesh.centroid.to_numpy()[0], [0.12523211, -0.22238779, 0.02], atol=1e-8)


def test_two_blocks_and_a_point(shared_data):
    run = neml2.read(shared_data / "meshes/sierra_block_crush.ex2", isel={"time": -1})
    volumes = [part.sum().item() for _, part in run.mesh.volume.groupby(run.block)]
    np.testing.assert_allclose(volumes, [6, 2, 0])
    second = run.sel(block=np.unique(run.block)[1])
    assert run.mesh.mean(second.stress).component("yy").item() == pytest.approx(-66288.637, abs=1e-3)


@pytest.mark.parametrize("name", ["HEX20", "PRISM6", "PYRAMID5", "TET10"])
def test_a_cube_in_each_type(shared_data, name):
    mesh = neml2.read(shared_data / f"meshes/cube_{name}.e").mesh
    assert mesh.volume.sum().item() == pytest.approx(64)
    np.testing.assert_allclose(mesh.mean(mesh.position).to_numpy(), 3.5)


def test_solids_shells_and_beams_under_many_spellings(shared_data):
    path = shared_data / "meshes/biplane_mixed.exo"
    mesh = neml2.read(path).mesh
    with netCDF4.Dataset(path) as file:
        types = {int(id): file[f"connect{at}"].elem_type for at, id in enumerate(file["eb_prop1"][:], 1)}
    for spellings, measure in [(("BEAM", "BAR2"), 137.362418), (("TRI", "TRI3"), 15.207946)]:
        elements = np.concatenate([mesh.elements(id) for id in types if types[id] in spellings])
        assert mesh.volume.sel(element=elements).sum().item() == pytest.approx(measure)


def test_an_axisymmetric_run_is_weighted(shared_data):
    mesh = neml2.read(shared_data / "fields/strip2d_zx.e").mesh
    assert mesh.volume.sum().item() == pytest.approx(4.35801732906e-5, rel=1e-10)
    assert mesh.axisymmetric(None).volume.sum().item() == pytest.approx(0.000204)


def test_blocks_and_sets_are_those_that_paraview_sees(shared_data):
    path = shared_data / "meshes/sierra_block_crush.ex2"
    run, paraview = neml2.read(path, isel={"time": -1}), ParaView(path)
    second = run.stress.sel(element=run.mesh.elements("block_2"))
    assert run.mesh.mean(second).component("yy").item() == pytest.approx(-66288.637)
    paraview.reader.GetNodeSetSelection().EnableAllArrays()
    paraview.reader.GetSideSetSelection().EnableAllArrays()
    grids = paraview.grids()
    assert sorted(run.mesh.elements("block_1")) == sorted(grids["block_1"].cell_data["ids"])
    for name in ("nodelist_30", "surface_10", "surface_40"):
        assert sorted(run.mesh.nodes(name)) == sorted(grids[name].point_data["ids"])


@pytest.fixture
def edited(shared_data, tmp_path):
    """A copy of a real file, and that copy open for changes."""

    def edit(file):
        path = shutil.copyfile(shared_data / file, tmp_path / "out.e")
        return path, netCDF4.Dataset(path, "r+")

    return edit


def test_an_unknown_type_keeps_its_place(edited, tmp_path):
    path, file = edited("meshes/sierra_block_crush.ex2")
    with file:
        file["connect1"].elem_type = "SUPERELEMENT"
    run = neml2.read(path)
    with pytest.warns(UserWarning, match="SUPERELEMENT"):
        volumes = run.mesh.volume.to_numpy()
    assert np.isnan(volumes[:3]).all()
    assert volumes[3:].sum() == pytest.approx(2)
    for name in ("copy.e", "copy.nc"):
        neml2.save(tmp_path / name, run)
        assert neml2.read(tmp_path / name).mesh == run.mesh
    with pytest.raises(ValueError, match="block 'block_1' has elements of type 'SUPERELEMENT'"):
        neml2.save(tmp_path / "copy.pvd", run)


def test_polygons_count_their_elements(tmp_path):
    path = write_exodus(tmp_path / "out.e", element={"T": [np.ones((2, 2))]}, plane=True)
    with netCDF4.Dataset(path, "r+") as file:
        file.createDimension("num_nod_per_el1", 7)
        file.createVariable("connect1", "i4", "num_nod_per_el1").elem_type = "NSIDED"
    run = neml2.read(path)
    assert list(run.mesh.elements(1)) == [1, 2]
    with pytest.raises(ValueError, match="block 1 has elements of type 'NSIDED'"):
        neml2.save(tmp_path / "copy.e", run)


@pytest.mark.parametrize(
    ("variable", "number", "name"),
    [("node_ns1", 999, "nodelist_10"), ("node_ns1", 0, "nodelist_10"), ("elem_ss1", 133, "surface_10")],
)
def test_a_damaged_set_leaves_the_mesh(edited, variable, number, name):
    path, file = edited("meshes/sierra_block_crush.ex2")
    with file:
        file[variable][0], kept = number, file["node_ns2"][:]
        other = int(file["ns_prop1"][1])
    with pytest.warns(UserWarning, match=f"set '{name}' of .*out.e is left out"):
        mesh = neml2.read(path).mesh
    assert mesh.volume.sum().item() == pytest.approx(8)
    assert mesh.nodes(other, kind="node").tolist() == sorted(kept)
    with pytest.raises(LabelError, match=name):
        mesh.nodes(name)


@pytest.mark.parametrize(
    ("spelling", "dimension", "sides"),
    [
        *[(name, n, [[1], [2]]) for name in ("TRUSS", "truss2", "BAR2", "EDGE2") for n in (2, 3)],
        ("BEAM2", 3, [[1, 2], [1, 2]]),
        ("SHELL2", 2, [[1, 2], [1, 2], [1], [2]]),
        ("TRI3", 2, [[1, 2], [2, 3], [1, 3]]),
        ("TRI3", 3, [[1, 2, 3], [1, 2, 3], [1, 2], [2, 3], [1, 3]]),
        ("TRISHELL3", 2, [[1, 2, 3], [1, 2, 3], [1, 2], [2, 3], [1, 3]]),
    ],
)
def test_sides_are_numbered_as_seacas_and_libmesh_do(tmp_path, spelling, dimension, sides):
    width = 3 if spelling.startswith("TRI") else 2
    path = write_exodus(tmp_path / "out.e", blocks=[(1, 1)], nodes=width, plane=dimension == 2)
    with netCDF4.Dataset(path, "r+") as file:
        dims = "num_el_in_blk1", file.createDimension("num_nod_per_el1", width)
        file.createVariable("connect1", "i4", dims)[:] = np.arange(1, width + 1)
        file["connect1"].elem_type = spelling
        file.createDimension("num_side_sets", len(sides))
        for side in range(1, len(sides) + 1):
            dim = file.createDimension(f"num_side_ss{side}", 1)
            file.createVariable(f"elem_ss{side}", "i4", dim)[:] = 1
            file.createVariable(f"side_ss{side}", "i4", dim)[:] = side
    for name in ("copy.e", "copy.nc"):
        neml2.save(tmp_path / name, neml2.read(path))
    for mesh in [neml2.read(tmp_path / name).mesh for name in ("out.e", "copy.e", "copy.nc")]:
        assert [mesh.nodes(side + 1).tolist() for side in range(len(sides))] == sides


def test_a_damaged_mesh_leaves_the_fields(edited, shared_data):
    path, file = edited("meshes/sierra_block_crush.ex2")
    with file:
        file["connect2"][0] = 0
    with pytest.warns(UserWarning, match="the mesh of .*out.e cannot be read.*row 0 of block 'block_2'"):
        run = neml2.read(path)
    assert run.mesh is None
    with pytest.raises(neml2.AxisError, match="differ in volume"):
        run.stress.mean("element")
    sound = neml2.load(shared_data / "meshes/sierra_block_crush.ex2")["stress"]
    np.testing.assert_array_equal(run.stress.data, sound.data)


@pytest.mark.filterwarnings("error")
def test_open_dataset_gives_the_fields_of_a_damaged_mesh(edited):
    path, file = edited("meshes/nimble_plate_hole.e")
    with file:
        file["connect1"][0] = 0
    with pytest.warns(UserWarning, match="cannot be read"), neml2.open_dataset(path) as dataset:
        assert ("stress" in dataset, neml2.Fields(dataset).mesh) == (True, None)


@pytest.mark.filterwarnings("error")
def test_a_file_without_connectivity_has_no_mesh(tmp_path):
    assert neml2.read(write_exodus(tmp_path / "out.e")).mesh is None


def square_with_records(path, *records, z=1e-14):
    square = neml2.Mesh([[1, 0, 0], [3, 0, z], [3, 1, 0], [1, 1, 0]], {"quad4": [[0, 1, 2, 3]]})
    neml2.save(path, {}, mesh=square)
    return with_records(path, records)


def with_records(path, records):
    with netCDF4.Dataset(path, "r+") as file:
        dims = [file.createDimension(*dim) for dim in [("num_info", len(records)), ("len_line", 81)]]
        file.createVariable("info_records", "S1", dims)[:] = np.array(records, "S81")[:, None].view("S1")
    return path


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("records", "volume"),
    [
        ([b"  coord_type = XYZ\x1e\xdbRZ", b"  rz_coord_axis = Y"], 2),
        ([b"  # coord_type = RZ"], 2),
        ([b"  coord_type = XYZ", b"  coord_type = RZ\xf5A", b"  rz_coord_origins = INVALID"], 8 * np.pi),
        ([b"  coord_type = 'rz'", b"  rz_coord_axis = Y", b"  rz_coord_axis   = X"], 2 * np.pi),
    ],
)
def test_the_records_that_name_an_axis(tmp_path, records, volume):
    mesh = neml2.read(square_with_records(tmp_path / "out.e", *records)).mesh
    neml2.save(tmp_path / "copy.vtu", {}, mesh=mesh)
    for each in (mesh, neml2.read(tmp_path / "copy.vtu").mesh):
        assert each.volume.item() == pytest.approx(volume)


@pytest.mark.parametrize(
    "records",
    [
        [b"coord_type = RSPHERICAL"],
        [b"coord_type = 'RZ XYZ'"],
        [b"coord_type = RZ", b"rz_coord_origins = '(x,y,z)=(  1, 0, 0)'"],
    ],
)
@pytest.mark.parametrize("suffix", [None, ".e", ".nc", ".zarr", ".vtu", ".pvd"])
def test_other_coordinate_systems_have_no_volumes(tmp_path, records, suffix):
    mesh = neml2.read(square_with_records(tmp_path / "out.e", *records)).mesh
    if suffix:
        neml2.save(tmp_path / f"copy{suffix}", {}, mesh=mesh)
        mesh = neml2.read(tmp_path / f"copy{suffix}").mesh
    x = mesh.position.component("x")
    for use in (
        lambda: mesh.volume,
        lambda: mesh.mean(x),
        lambda: mesh.displaced(mesh.position).integrate(x),
    ):
        with pytest.raises(ValueError, match=r"coord_type.*axisymmetric\(None\)"):
            use()
    assert mesh.probe(x, (1.5, 0.5)).item() == pytest.approx(1.5)
    assert mesh.axisymmetric(None).volume.item() == pytest.approx(2)


def test_equal_spherical_shells_are_not_counted_alike(tmp_path):
    bars = neml2.Mesh([[0], [1], [2]], {"bar2": [[0, 1], [1, 2]]})
    neml2.save(path := tmp_path / "out.e", {"T": neml2.Scalar([8, 0], dims="element")}, mesh=bars)
    run = neml2.read(with_records(path, [b"coord_type = RSPHERICAL"]))
    with pytest.raises(neml2.AxisError, match="weights"):
        run["T"].mean()
    assert run["T"].mean(weights=neml2.Scalar([1, 7], dims="element")).item() == 1
    assert "in an unknown system" in repr(run.mesh)
    assert "T" in str(run.describe()) + repr(run)


def test_a_mesh_out_of_the_plane_does_not_revolve(tmp_path):
    mesh = neml2.read(square_with_records(tmp_path / "out.e", b"coord_type = RZ", z=0.01)).mesh
    with pytest.raises(ValueError, match="coord_type"):
        mesh.integrate(mesh.position)


def test_runs_keep_the_mesh_that_they_share(tmp_path):
    run = small_run()
    for name in ("a.e", "b.e"):
        neml2.save(tmp_path / name, run)
    assert neml2.read(tmp_path / "*.e", along="run").mesh == run.mesh
    neml2.save(tmp_path / "b.e", run[["load"]], mesh=run.mesh.displaced(run.u.isel(time=0)))
    assert neml2.read(tmp_path / "*.e", along="run", fields="load").mesh.position.dims == (
        "run",
        "node",
        "vec",
    )

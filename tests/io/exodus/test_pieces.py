"""The pieces of a parallel run, against the file that the solver's own tools joined."""

import shutil

import netCDF4
import numpy as np
import pytest

import neml2
from neml2 import FileFormatError
from neml2.axes import LabelError
from tests.io.meshes import assert_same_fields


@pytest.fixture
def pieces(shared_data, tmp_path):
    return [shutil.copyfile(shared_data / f"meshes/noh.exo.3.{n}", tmp_path / f"a.e.3.{n}") for n in range(3)]


@pytest.fixture(scope="module")
def whole(shared_data):
    return neml2.read(shared_data / "meshes/noh.exo")


def test_pieces_give_the_whole(pieces, whole):
    run = neml2.read(pieces[0].with_suffix(".*"))
    assert (list(run), run.mesh) == (list(whole), whole.mesh)
    np.testing.assert_array_equal(run.DENSITY.data, whole.DENSITY.data)
    assert_same_fields(run, whole[["DENSITY", "DISPL", "VELOCITY", "block", "position_x", "ETOT"]])


def test_a_part_of_each_run(pieces, whole, tmp_path):
    others = [shutil.copyfile(piece, piece.with_name("b" + piece.name[1:])) for piece in pieces]
    part = {"fields": ["DENSITY", "DISPL"], "sel": {"element": [9, 2, 6]}, "isel": {"node": -4, "time": -1}}
    expected = whole[part["fields"]].isel(part["isel"]).sel(part["sel"])
    assert_same_fields(neml2.read(others[::-1], **part), expected)
    runs = neml2.read(tmp_path / "*.e.3.*", along="run", **part)
    assert (runs.coords["run"].tolist(), runs.mesh) == (["a.e.3.*", "b.e.3.*"], whole.mesh)
    assert_same_fields(runs.isel(run=1, drop=True), expected)


def test_scattered_pieces_with_side_sets(shared_data, tmp_path):
    whole = neml2.read(shared_data / "meshes/sierra_block_crush.ex2", fields=["stress", "displ"])
    for number in range(3):
        neml2.save(tmp_path / "piece.e", whole.isel(element=slice(2 - number, None, 3)))
        (tmp_path / "piece.e").rename(tmp_path / f"out.e.3.{number}")
    run = neml2.read(tmp_path / "out.e.3.*")
    assert_same_fields(run.sel(element=whole.coords["element"]), whole)
    np.testing.assert_array_equal(run.mesh.centroid.sortby("element").data, whole.mesh.centroid.data)
    for name in ("surface_10", "surface_40", "nodelist_30"):
        np.testing.assert_array_equal(run.mesh.nodes(name), whole.mesh.nodes(name))


@pytest.mark.parametrize("lost", [[1], [1, 2]])
def test_a_missing_piece_is_named(pieces, lost):
    for number in lost:
        pieces[number].unlink()
    with pytest.raises(
        FileNotFoundError, match=r"of the 3 pieces of .*a\.e\.3\.\* are there; piece 1 is not"
    ):
        neml2.read(pieces[0].with_suffix(".*"))
    assert neml2.read(pieces[0]).sizes["element"] == 4


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("elem_num_map", 1, r"element 1 of .*3\.1 is also in .*3\.0"),
        ("node_num_map", 1, r"node 1 of .*3\.1 lies elsewhere in .*3\.0"),
        ("time_whole", -1, r"3\.1 has the time -1.0 where .*3\.0 has 0.0"),
        ("name_elem_var", b"X", r"3\.1 lacks the field 'DENSITY'"),
    ],
)
def test_pieces_that_do_not_fit(pieces, variable, value, message):
    with netCDF4.Dataset(pieces[1], "r+") as file:
        file[variable][0] = value
    with pytest.raises(FileFormatError, match=message):
        neml2.read(pieces)


def test_a_piece_that_stopped_early(pieces, whole):
    with netCDF4.Dataset(pieces[2], "r+") as file:
        file["time_whole"][-1] = np.nan
    with pytest.warns(UserWarning, match="whole"), pytest.warns(UserWarning, match="30 of its run's 31"):
        run = neml2.read(pieces, fields="DENSITY")
    np.testing.assert_array_equal(run.DENSITY.data, whole.DENSITY.data[:-1])


def test_a_piece_with_a_damaged_mesh(pieces, whole):
    with netCDF4.Dataset(pieces[1], "r+") as file:
        file["connect1"][0] = 99
    with pytest.warns(UserWarning, match=r"the mesh of .*3\.1 cannot be read"):
        run = neml2.read(pieces, fields="DENSITY")
    assert run.mesh is None
    with pytest.raises(neml2.AxisError, match="differ in volume"):
        run.DENSITY.mean("element")
    np.testing.assert_array_equal(run.DENSITY.data, whole.DENSITY.data)


def test_a_piece_without_elements(pieces, whole, tmp_path):
    for number, piece in enumerate(pieces, 1):
        piece.rename(tmp_path / f"a.e.4.{number}")
    with netCDF4.Dataset(tmp_path / "a.e.4.0", "w", format="NETCDF3_64BIT_OFFSET") as file:
        file.floating_point_word_size = 8
        for dim, size in {"num_dim": 2, "num_el_blk": 2, "time_step": None}.items():
            file.createDimension(dim, size)
        file.createVariable("time_whole", "f8", "time_step")[:] = whole.coords["time"]
    run = neml2.read(tmp_path / "a.e.4.*", fields=["DENSITY", "ETOT"])
    assert run.mesh == whole.mesh
    assert_same_fields(run, whole[["DENSITY", "ETOT"]])


def test_other_formats_are_never_pieces(tmp_path):
    for number in range(2):
        neml2.save(tmp_path / f"rate.2.{number}", {"force": neml2.Scalar(number)})
    assert neml2.read(tmp_path / "rate.2.*", along="run").force.data.tolist() == [0, 1]


def test_pieces_from_nem_spread_have_their_original_ids(pieces, whole):
    for piece in pieces:
        with netCDF4.Dataset(piece, "r+") as file:
            width = file.createDimension("len_map_name", 33)
            for kind, dim in {"node": "num_nodes", "elem": "num_elem"}.items():
                names = np.array(["owner", "original_global_id_map"], "S33")[:, None].view("S1")
                maps = file.createDimension(f"num_{kind}_maps", 2)
                file.createVariable(f"{kind[0]}map_names", "S1", (maps, width))[:] = names
                file.createVariable(f"{kind}_map1", "i4", dim)[:] = 0
                file.createVariable(f"{kind}_map2", "i4", dim)[:] = 100 * file[f"{kind}_num_map"][:]
    run = neml2.read(pieces)
    for axis, field in {"element": "DENSITY", "node": "DISPL"}.items():
        np.testing.assert_array_equal(
            run[field].sel({axis: 100 * whole.coords[axis]}).data, whole[field].data
        )
    np.testing.assert_array_equal(run.mesh.nodes(), 100 * whole.mesh.nodes())


@pytest.mark.parametrize(
    ("variable", "where", "field"), [("vals_nod_var1", np.s_[-1, :], "DISPL"), ("vals_glo_var", -1, "ETOT")]
)
@pytest.mark.parametrize("change", [1e-3, np.nan])
def test_pieces_that_disagree_on_a_field(pieces, whole, variable, where, field, change):
    with netCDF4.Dataset(pieces[1], "r+") as file:
        file[variable][where] *= 1 + change
    with pytest.raises(FileFormatError, match=rf"3\.1 and an earlier piece disagree on '{field}X?'.*fields="):
        neml2.read(pieces, fields=field)
    assert_same_fields(neml2.read(pieces, fields="DENSITY"), whole[["DENSITY"]])
    assert_same_fields(neml2.read(pieces, fields=field, isel={"time": [3]}), whole[[field]].isel(time=[3]))


def test_pieces_may_differ_by_rounding_even_in_a_component_that_is_zero(pieces, whole):
    with netCDF4.Dataset(pieces[1], "r+") as file:
        file["vals_nod_var1"][:] *= 1 + 1e-7
        file["vals_nod_var2"][:] += 1e-15
        file["vals_glo_var"][:] *= 1 + 1e-7
        name = file["name_nod_var"][1].tobytes().partition(b"\0")[0].decode().strip()
    with neml2.open_dataset(pieces[0].with_suffix(".*"), gather=False) as dataset:
        np.testing.assert_allclose(dataset[name], 0, atol=1e-14)
        np.testing.assert_allclose(dataset["DISPLX"][:, [5, 5, 2]], whole.DISPL.data[:, [5, 5, 2], 0], 2e-7)
        np.testing.assert_array_equal(dataset["ETOT"], whole.ETOT.data)


def test_a_set_that_is_damaged_in_one_piece_is_left_out_of_the_whole(pieces, whole):
    with netCDF4.Dataset(pieces[0], "r+") as file:
        file["node_ns1"][0], (damaged, sound) = 99, file["ns_prop1"][:2].tolist()
    with pytest.warns(UserWarning, match="is left out"):
        mesh = neml2.read(pieces).mesh
    np.testing.assert_array_equal(mesh.nodes(sound), whole.mesh.nodes(sound))
    with pytest.raises(LabelError):
        mesh.nodes(damaged)

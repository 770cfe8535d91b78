import pickle
from concurrent.futures import ThreadPoolExecutor

import netCDF4
import numpy as np
import pytest
import xarray as xr

import neml2
from neml2.io import FileFormatError
from neml2.types import R2, SR2, WR2, Scalar, Vec
from tests.io.files import MANDEL, SYMMETRIC, node_positions, put_exodus_names, write_exodus

TIMES = [0.0, 0.1, 0.3, 0.7]
BLOCKS = [(30, 3), (0, 2), (7, 0), (10, 4)]
STRESS = np.random.default_rng(0).normal(size=(4, 9, 6))
STRESS[:, 3:5] = np.nan  # the second block has none
GRADIENT = np.random.default_rng(1).normal(size=(4, 5, 3, 3))
ENERGY = np.random.default_rng(2).normal(size=(4, 3))


def write_model(path, **options):
    element = {
        f"stress_{label}": [STRESS[:, :3, i], None, None, STRESS[:, 5:, i]]
        for label, i in sorted((label, i) for i, label in enumerate(SYMMETRIC))
    }
    nodal = {f"F_{a}{b}": GRADIENT[..., i, j] for j, b in enumerate("xyz") for i, a in enumerate("xyz")}
    whole = {f"force_{axis}": ENERGY[:, i] for i, axis in enumerate("xyz")} | {"work": ENERGY[:, 0] * 2}
    return write_exodus(
        path, times=TIMES, blocks=BLOCKS, nodes=5, element=element, nodal=nodal, whole=whole, **options
    )


@pytest.fixture
def model(tmp_path):
    with neml2.open_dataset(write_model(tmp_path / "model.e")) as dataset:
        yield dataset


@pytest.mark.parametrize(
    "options", [{}, {"old_layout": True}, {"format": "NETCDF4"}, {"format": "NETCDF3_64BIT_DATA"}]
)
def test_element_nodal_and_global_results(tmp_path, options):
    fields = neml2.load(write_model(tmp_path / "no_suffix", **options))
    assert {name: (type(field), field.dims) for name, field in fields.items()} == {
        "stress": (SR2, ("time", "element", "sr2")),
        "F": (R2, ("time", "node", "r2_i", "r2_j")),
        "force": (Vec, ("time", "vec")),
        "work": (Scalar, ("time",)),
        "block": (Scalar, ("element",)),
        "position": (Vec, ("node", "vec")),
    }
    np.testing.assert_array_equal(fields["stress"].data, STRESS * MANDEL)
    np.testing.assert_array_equal(fields["F"].data, GRADIENT)
    np.testing.assert_array_equal(fields["force"].data, ENERGY)
    np.testing.assert_array_equal(fields["work"].data, ENERGY[:, 0] * 2)
    np.testing.assert_array_equal(fields["position"].data, node_positions(5))
    assert fields["block"].data.tolist() == [30, 30, 30, 0, 0, 10, 10, 10, 10]
    assert fields["stress"].coords["time"].tolist() == TIMES
    assert fields["stress"].coords["element"].tolist() == list(range(1, 10))
    assert fields["F"].coords["node"].tolist() == [1, 2, 3, 4, 5]


def test_stress_xx_xy_xz_are_not_a_vector_stress_x(tmp_path):
    """https://github.com/idaholab/moose/issues/30072"""
    components = {"xx": 1, "xy": 6, "xz": 5, "yy": 2, "yz": 4, "zz": 3}
    element = {f"stress_{label}": [np.full((2, 2), value)] for label, value in components.items()}
    fields = neml2.load(write_exodus(tmp_path / "out.e", element=element))
    assert set(fields) == {"stress", "block", "position"}
    assert type(fields["stress"]) is SR2
    np.testing.assert_array_equal(fields["stress"].data[1, 0], [1, 2, 3, 4, 5, 6] * MANDEL)


def test_labels_come_from_the_id_maps(tmp_path):
    path = write_model(tmp_path / "ids.e", element_ids=range(90, 0, -10), node_ids=[5, 50, 2, 20, 1])
    with neml2.open_dataset(path) as dataset:
        np.testing.assert_array_equal(dataset["stress"].sel(element=80), STRESS[:, 1])
        np.testing.assert_array_equal(dataset["F"].sel(node=20), GRADIENT[:, 3])


def test_kinds_that_share_a_name(tmp_path):
    path = write_exodus(
        tmp_path / "shared.e",
        element={"T": [np.full((2, 2), 1)]},
        nodal={name: np.full((2, 4), 2) for name in ("T", "p", "position", "W_ZY", "W_XZ", "W_YX")},
        whole={name: np.full(2, 3) for name in ("T", "p", "time")},
    )
    fields = neml2.load(path)
    assert {name: field.data.flatten()[0].item() for name, field in fields.items()} == {
        "T": 1,
        "T_node": 2,
        "T_global": 3,
        "p": 2,
        "p_global": 3,
        "time_global": 3,
        "W": 2,
        "block": 1,
        "position": 2,
        "position_mesh": 0,
    }
    assert type(fields["W"]) is WR2


def test_a_plane_model_gets_no_invented_components(tmp_path):
    element = {f"stress_{label}": [np.ones((2, 2))] for label in ("xx", "yy", "xy")}
    fields = neml2.load(write_exodus(tmp_path / "plane.e", element=element, plane=True, dtype="f4"))
    assert list(fields) == ["stress_xx", "stress_yy", "stress_xy", "block", "position_x", "position_y"]
    assert fields["stress_xx"].data.numpy().dtype == np.float32


def test_the_truth_table_says_which_blocks_have_a_variable(tmp_path):
    path = write_exodus(tmp_path / "table.e", blocks=[(1, 1), (2, 1)], element={"T": [np.zeros((2, 1))] * 2})
    with netCDF4.Dataset(path, "a") as file:
        file.createVariable("elem_var_tab", "i4", ("num_el_blk", "num_elem_var"))[:] = [[0], [1]]
    np.testing.assert_array_equal(neml2.load(path)["T"].data, [[np.nan, 0], [np.nan, 0]])


def test_a_mesh_without_steps(tmp_path):
    fields = neml2.load(write_exodus(tmp_path / "mesh.g", times=[], nodal={"T": np.empty((0, 4))}))
    assert fields["T"].shape == (0, 4)
    np.testing.assert_array_equal(fields["position"].data, node_positions(4))


def test_results_that_are_named_before_the_first_step(tmp_path):
    path = write_exodus(tmp_path / "begun.e", times=[])
    with netCDF4.Dataset(path, "a") as file:
        for kind in ("elem", "nod", "glo"):
            put_exodus_names(file, kind, [kind])
    fields = neml2.load(path)
    assert [fields[kind].shape for kind in ("elem", "nod", "glo")] == [(0, 2), (0, 4), (0,)]


def test_what_a_writer_left_blank_is_not_data(tmp_path):
    path = write_exodus(tmp_path / "blank.e", nodes=2, format="NETCDF4")
    with netCDF4.Dataset(path, "a") as file:
        file.createVariable("node_num_map", "i4", "num_nodes")
        file.createDimension("num_nod_var", 1)
        file.createVariable("vals_nod_var1", "f4", ("time_step", "num_nodes"), fill_value=-999)[0] = 1
    result = neml2.load(path)["nod_var1"]
    np.testing.assert_array_equal(result.data, [[1, 1], [np.nan, np.nan]])
    assert result.coords["node"].tolist() == [1, 2]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_step_that_was_begun_but_not_written_is_nan(tmp_path, dtype):
    path = write_exodus(tmp_path / "stopped.e", element={"T": [np.ones((2, 2))]}, dtype=dtype)
    with netCDF4.Dataset(path, "a") as file:
        file["time_whole"][2] = 1.0
    np.testing.assert_array_equal(neml2.load(path)["T"].data, [[1, 1], [1, 1], [np.nan, np.nan]])


@pytest.mark.parametrize(("name", "array"), [("stress", STRESS), ("F", GRADIENT), ("force", ENERGY)])
def test_lazy_selections_equal_those_of_the_whole_array(model, name, array):
    rng = np.random.default_rng(3)
    whole = xr.DataArray(array, dims=model[name].dims)

    def pick(size):
        start, stop = sorted(rng.integers(0, size + 1, 2))
        choices = [slice(None), slice(start, stop), slice(start, None, 2), slice(None, None, -2)]
        choices += [int(rng.integers(-size, size)), rng.integers(-size, size, 4), np.array([], int)]
        return choices[rng.integers(len(choices))]

    for _ in range(100):
        where = {dim: pick(size) for dim, size in whole.sizes.items()}
        np.testing.assert_array_equal(model[name].isel(where), whole.isel(where), strict=True)


def test_opening_reads_no_results(tmp_path):
    path = write_exodus(tmp_path / "huge.e", times=[0], blocks=[(1, 100_000)], format="NETCDF4")
    with netCDF4.Dataset(path, "a") as file:
        file["time_whole"][:] = np.arange(10**6)
        file.createDimension("num_elem_var", 1)
        file.createVariable("name_elem_var", "S1", ("num_elem_var", "len_name"))[0, 0] = "T"
        dims = ("time_step", "num_el_in_blk1")
        file.createVariable("vals_elem_var1eb1", "f8", dims, chunksizes=(1, 1000))[5, 7] = 300
    with neml2.open_dataset(path) as dataset:
        assert dataset["T"].nbytes == 800e9
        assert dataset["T"].sel(time=5, element=8).item() == 300
    with pytest.raises(MemoryError, match="chunks="):
        neml2.load(path)


def test_threads_and_copies_in_other_processes_read_the_same(model):
    copy = pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(4) as pool:
        steps = list(pool.map(lambda n: (copy, model)[n % 2]["stress"][n % 4].values, range(200)))
    np.testing.assert_array_equal(steps, np.tile(STRESS, (50, 1, 1)))


def test_chunks(tmp_path):
    pytest.importorskip("dask")
    with neml2.open_dataset(write_model(tmp_path / "model.e"), chunks={"element": 2}) as dataset:
        assert dataset["stress"].chunksizes["element"] == (2, 2, 2, 2, 1)
        np.testing.assert_array_equal(dataset["stress"].compute(), STRESS)


def test_closing_lets_go_of_the_file(tmp_path):
    path = write_model(tmp_path / "model.e", format="NETCDF4")
    with neml2.open_dataset(path) as dataset:
        dataset["stress"].load()
        with pytest.raises(OSError, match=r"model\.e"):
            netCDF4.Dataset(path, "a")
    netCDF4.Dataset(path, "a").close()


@pytest.mark.parametrize("format", ["NETCDF3_64BIT_OFFSET", "NETCDF4"])
def test_a_file_that_is_cut_short_of_its_mesh_is_refused(tmp_path, format):
    path = write_model(tmp_path / "cut.e", format=format)
    path.write_bytes(path.read_bytes()[: -100 if format == "NETCDF4" else -4000])  # into the mesh
    with pytest.raises(FileFormatError, match=r"cut\.e.*truncated"):
        neml2.open_dataset(path)


def test_a_named_result_without_values_is_refused(tmp_path):
    path = write_model(tmp_path / "partial.e")
    with netCDF4.Dataset(path, "a") as file:
        file.renameVariable("vals_nod_var2", "lost")
    with pytest.raises(FileFormatError, match=r"partial\.e is not a complete Exodus II file.*vals_nod_var2"):
        neml2.open_dataset(path)


@pytest.mark.parametrize("format", ["NETCDF3_64BIT_OFFSET", "NETCDF4"])
@pytest.mark.parametrize("times", [[0, 1, 2, 0], [0, 1, 0, 0], [0, 1, 0, 3], [0, 1, np.nan, 3]])
def test_a_step_that_was_never_written_is_left_out(tmp_path, format, times):
    written = [0, *np.flatnonzero(np.array(times) > 0)]
    rows = np.zeros((4, 4))
    rows[written] = np.random.default_rng(0).random((len(written), 4))
    path = write_exodus(
        tmp_path / "out.e", times=times, nodal={"T": rows}, whole={"W": rows[:, 0]}, format=format
    )
    with pytest.warns(UserWarning, match=f"{len(written)} of its 4 steps are whole"):
        run = neml2.read(path)
    assert run.coords["time"].tolist() == [times[step] for step in written]
    np.testing.assert_array_equal(run["T"].data, rows[written])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("times", "last"), [([0, 1, 0], 5.0), ([-2, -1, 0], 0.0)])
def test_a_time_of_zero_may_be_a_step(tmp_path, times, last):
    path = write_exodus(
        tmp_path / "out.e", times=times, nodal={"T": np.zeros((3, 4))}, whole={"W": [1, 2, last]}
    )
    assert neml2.read(path)["W"].data.tolist() == [1, 2, last]

"""What `read` joins by itself."""

import numpy as np
import pytest
import xarray as xr

import neml2
from neml2.cli import main
from neml2.types import R2, SR2, Quaternion, Scalar, Vec, von_mises
from tests.io.files import SYMMETRIC, write_exodus

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ABAQUS = ["11", "22", "33", "23", "13", "12"]
NINE = [row + column for row in "012" for column in "012"]


def named(pattern, endings):
    return [pattern.format(ending) for ending in endings]


def at_points(pattern, count=2):
    return [
        pattern.format(c=c, p=p)
        for p in range(1, count + 1)
        for c in (SYMMETRIC if "{c}" in pattern else "-")
    ]


@pytest.fixture
def exodus(tmp_path):
    """A file in which the n-th name holds n at the first element and step. They are stored shuffled."""

    def exodus(names, nodal=(), name="out.e"):
        order = np.random.default_rng(0).permutation(len(names))
        element = {names[n]: [n + 1 + np.array([[0.0, 100], [200, 300]])] for n in order}
        nodal = {name: np.full((2, 4), n + 1.0) for n, name in enumerate(nodal)}
        return write_exodus(tmp_path / name, element=element, nodal=nodal)

    return exodus


def read(path, **options):
    return neml2.read(path, **options).drop_vars(["block", "position"], errors="ignore")


def first(value):
    return value.isel(time=0, element=0).to_numpy().ravel()


@pytest.mark.parametrize(
    ("names", "name", "cls"),
    [
        (named("Velocity{}", "XYZ"), "Velocity", Vec),
        (named("flux{}", "xyz"), "flux", Vec),
        (named("S{}", ABAQUS), "S", SR2),
        (named("S.S{}", ABAQUS), "S", SR2),
        (named("Sigma_{}", ["00", "11", "22", "12", "20", "01"]), "Sigma", SR2),
        (named("cauchy_stress_{}", ABAQUS), "cauchy_stress", SR2),
        (named("S{}", ["X", "Y", "Z", "YZ", "XZ", "XY"]), "S", SR2),
        (named("F_{}", NINE), "F", R2),
        (named("F{}", [str(int(pair) + 11) for pair in NINE]), "F", R2),
        (named("log_strain_{}_1", SYMMETRIC), "log_strain_1", SR2),
        (named("q_{}", "wxyz"), "q", Quaternion),
        (named("rotation_{}", "qxyz"), "rotation", Quaternion),
    ],
)
def test_each_scheme_puts_its_components_in_place(exodus, names, name, cls):
    run = read(path := exodus(names))
    assert {name: type(field) for name, field in run.items()} == {name: cls}
    np.testing.assert_allclose(first(run[name]), np.arange(len(names)) + 1)
    assert set(read(path, gather=False)) == set(names)


@pytest.mark.parametrize(
    "names",
    [
        named("euler{}", "123"),
        named("stress_{}", range(6)),
        named("gamma_{}", range(1, 49)),
        named("S{}", ["11", "22", "33", "12"]),
        named("S{}", [*ABAQUS, "44", "55", "66"]),
        named("S{}", ["11", "22", "33", "12", "21", "13"]),
        named("S{}", ["X", "Y", "Z", "XY"]),
        named("u_{}", "xyzq"),
        named("sigx{}", "xyz"),
        named("stress_x{}", "xyz"),
        named("a{}_1", "xyz"),
        at_points("damage_{p}", 8),
    ],
    ids=lambda names: names[-1],
)
def test_anything_doubtful_stays_as_it_is(exodus, names):
    assert set(read(exodus(names))) == set(names)


@pytest.mark.parametrize(
    ("names", "stem"),
    [
        (named("LE{}", ABAQUS), "LE"),
        (named("EPEL{}", ["X", "Y", "Z", "YZ", "XZ", "XY"]), "EPEL"),
        (named("stress_free_strain_{}", ABAQUS), "stress_free_strain"),
    ],
)
def test_what_may_be_a_strain_waits_for_shear(exodus, names, stem):
    path = exodus(names)
    with pytest.warns(UserWarning, match=f"'{stem}' stay Scalars"):
        assert set(read(path)) == set(names)
    np.testing.assert_allclose(first(read(path, shear={stem: "engineering"})[stem]), [1, 2, 3, 2, 2.5, 3])
    np.testing.assert_allclose(first(read(path, shear="tensor")[stem]), [1, 2, 3, 4, 5, 6])
    with pytest.raises(ValueError, match=f"names 'E', but .* '{stem}'"):
        neml2.read(path, shear={"E": "engineering"})


@pytest.mark.parametrize(
    "names", [named("e_{}", SYMMETRIC), at_points("ipt0{p}_e_{c}"), at_points("e_{c}_{p}")]
)
def test_shear_holds_for_every_tensor_of_an_exodus_file(exodus, names):
    strain = read(exodus(names), shear={"e": "engineering"}).e
    np.testing.assert_allclose(first(strain)[:6], [1, 2, 3, 2, 2.5, 3])


def test_shear_holds_for_every_point(exodus):
    run = read(exodus(at_points("ipt0{p}_e_{c}")), fields="e", sel={"qp": 2}, shear={"e": "engineering"})
    np.testing.assert_allclose(first(run.e), [7, 8, 9, 5, 5.5, 6])


def test_one_shear_serves_a_table_and_the_gathering_after_it(tmp_path):
    names = named("s_{}", SYMMETRIC) + named("E{}", ABAQUS)
    (path := tmp_path / "a.csv").write_text(",".join(names) + "\n" + ",".join("123456" * 2) + "\n")
    run = neml2.read(path, shear={"s": "mandel", "E": "engineering"})
    np.testing.assert_allclose(run.s.data, [[1, 2, 3, 4, 5, 6]])
    np.testing.assert_allclose(run.E.to_voigt(), [[1, 2, 3, 2, 2.5, 3]])
    with pytest.warns(UserWarning, match="'s', 'E' stay Scalars") as caught:
        assert list(neml2.read(path)) == names
    assert len(caught) == 1


def test_shear_for_one_tensor_is_not_taken_for_another_in_the_other_case(tmp_path):
    names = named("e{}", SYMMETRIC) + named("E{}", ABAQUS)
    (path := tmp_path / "a.csv").write_text(",".join(names) + "\n" + ",".join("123456" * 2) + "\n")
    with pytest.warns(UserWarning, match="of 'e' stay Scalars"):
        run = neml2.read(path, shear={"E": "engineering"})
    assert (run.exy.item(), run.E.component("xy").item()) == (6, 3)


def test_stresses_that_may_be_mandels_are_not_joined_after_a_conversion(tmp_path):
    scalars = {name: Scalar([1.0], dims="time") for name in named("stress_{}", SYMMETRIC)}
    neml2.save(tmp_path / "ours.nc", scalars)
    with pytest.warns(UserWarning, match="'stress' stay Scalars"):
        assert list(neml2.read(tmp_path / "ours.nc", shear={})) == list(scalars)
    xr.Dataset(dict.fromkeys(scalars, ("time", [1.0], {"units": "Pa"}))).to_netcdf(tmp_path / "theirs.nc")
    stress = neml2.read(tmp_path / "theirs.nc").stress
    assert (type(stress), stress.attrs) == (SR2, {"units": "Pa"})


@pytest.mark.parametrize("suffix", ["nc", "zarr", "e", "pvd"])
def test_a_file_that_we_saved_is_gathered_only_on_request(tmp_path, suffix):
    if suffix == "pvd":
        pytest.importorskip("pyvista")
    names, path = named("S{}", ABAQUS), tmp_path / f"ours.{suffix}"
    axes = {"dims": ("time", "element"), "coords": {"time": [0.0], "element": [1]}}
    fields = {name: Scalar([[n + 1.0]], **axes) for n, name in enumerate(names)}
    neml2.save(path, fields, mesh=neml2.Mesh(np.eye(4, 3), {"tet4": [[0, 1, 2, 3]]}))
    assert set(read(path)) == set(names)
    assert main(["convert", str(path), str(tmp_path / "b.nc"), "--shear", "tensor"]) == 0
    for run in (read(path, shear="tensor"), read(tmp_path / "b.nc")):
        np.testing.assert_allclose(first(run.S), [1, 2, 3, 4, 5, 6])


def test_components_in_different_units_or_places_stay_apart(tmp_path):
    units = {"uX": "mm", "uY": "mm", "uZ": "m"}
    fields = {name: ("node", [1.0], {"units": unit}) for name, unit in units.items()}
    fields |= {"vX": ("node", [1.0]), "vY": ("node", [1.0]), "vZ": ("cell", [1.0])}
    xr.Dataset(fields).to_netcdf(tmp_path / "a.nc")
    with pytest.warns(UserWarning, match="'u' stay Scalars, since they are in m and mm"):
        assert list(neml2.read(tmp_path / "a.nc")) == list(fields)


@pytest.mark.parametrize(
    ("tensor", "scalar"), [("stress_{c}_{p}", "p_{p}"), ("ipt0{p}_stress_{c}", "ipt0{p}_p")]
)
def test_points_become_a_sub_axis(exodus, tensor, scalar):
    run = read(exodus(at_points(tensor, 3) + at_points(scalar, 3) + at_points("gamma_{p}", 4)))
    assert set(run) == {"stress", "p", *at_points("gamma_{p}", 4)}
    assert (run.stress.dims, run.stress.roles[2]) == (("time", "element", "qp", "sr2"), "sub")
    assert run.coords["qp"].tolist() == [1, 2, 3]
    np.testing.assert_allclose(first(run.stress), np.arange(1, 19))
    np.testing.assert_allclose(first(run.p), [19, 20, 21])


def test_other_numbers_are_no_points(exodus):
    gap = [name for name in at_points("stress_{c}_{p}", 3) if not name.endswith("2")]
    run = read(exodus(gap + at_points("back_{p}_{c}"), nodal=at_points("s_{c}_{p}")))
    assert set(run) == {"stress_1", "stress_3", "back_1", "back_2", "s_1", "s_2"}


def test_a_name_that_is_taken_stays_with_its_field(exodus):
    names = [*at_points("stress_{c}_{p}"), *named("stress_{}", SYMMETRIC), *named("S{}", ABAQUS), "S"]
    run = read(exodus(names, nodal=named("S{}", ABAQUS)))
    assert set(run) == {"stress_qp", "stress", "S_sr2", "S", "S_node"}
    assert (first(run.stress)[0], first(run.S)[0], run.S_node.dims[1]) == (13, 25, "node")


def test_parts_and_many_runs(exodus, tmp_path):
    for name in ("a.e", "b.e"):
        exodus(at_points("stress_{c}_{p}", 3), name=name)
    part = {"fields": "stress", "sel": {"qp": [3, 1], "element": 2}, "isel": {"time": 1}}
    runs = read(tmp_path / "*.e", along="run", **part)
    np.testing.assert_allclose(runs.stress.to_voigt(), [[313 + np.arange(6), 301 + np.arange(6)]] * 2)
    both = read(tmp_path / "a.e", fields=["stress", "stress_xy_2"])
    assert (both.stress.sizes["qp"], first(both.stress_xy_2)) == (3, 12)


def test_names_that_may_have_been_cut_are_no_vector(exodus):
    names = named("a" * 30 + "_{}", "xyz")
    for reader in (neml2.load, neml2.read):
        with pytest.warns(UserWarning, match="cut to 32 characters"):
            assert set(names) < set(reader(exodus(names)))
    assert type(neml2.load(exodus(named("a" * 29 + "_{}", "xyz")))["a" * 29]) is Vec


def test_the_command_gathers_unless_told_not_to(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("1 1 1 2 3 4 5 6\n1 2 1 2 3 4 5 8\n")
    command = ["convert", "a.txt", "--names", ",".join(["e", "p", *named("E{}", ABAQUS)]), "--index", "e,p"]
    assert main([*command, "plain.nc", "--no-gather"]) == 0
    assert main([*command, "b.nc", "--shear", "E=engineering"]) == 0
    assert list(neml2.load("plain.nc")) == named("E{}", ABAQUS)
    assert neml2.load("b.nc")["E"].component("xy").data.tolist() == [[3, 4]]


def test_norma(shared_data, tmp_path):
    path = shared_data / "meshes/norma_cuboid.e"
    run = neml2.read(path)
    expected = [-0.04791416, -0.04803273, 99999999.93106844, -0.00327405, 0.00404846, 0.00010235]
    point = run.stress.isel(time=-1, element=0).sel(qp=3)
    np.testing.assert_allclose(point.to_voigt(), expected, rtol=1e-15, atol=1e-8)
    np.testing.assert_allclose(von_mises(run.stress).data, run.von_mises_stress.data, atol=1e-3)
    assert main(["convert", str(path), str(tmp_path / "a.e")]) == 0
    neml2.testing.assert_allclose(neml2.read(tmp_path / "a.e"), run)


def test_albany(shared_data):
    run = neml2.read(shared_data / "meshes/albany_shear.e")
    assert ".gather('Cauchy_Stress_{i}_{j}')" in repr(run)
    stress = run.gather("Cauchy_Stress_{r2}_{qp}").Cauchy_Stress.isel(time=-1, element=0).sel(qp=1)
    expected = [4.00032206, -1.61245628, 0.60044864, 0.10887414, 0.07114336, 4.58094844]
    np.testing.assert_allclose([stress.component(label).item() for label in SYMMETRIC], expected, atol=1e-8)


def test_nimble(shared_data):
    point = neml2.read(shared_data / "fields/nimble_ipt.e", isel={"time": -1, "element": 1}, sel={"qp": 1})
    gradient = point.deformation_gradient
    assert [gradient.component(label).item() for label in ("xy", "yx")] == pytest.approx([5e-5, 0])
    assert von_mises(point.stress).item() == pytest.approx(6928203.2332)


def test_checked_units_stay_checked(tmp_path):
    parts = {name: Scalar([1.0], dims="time").quantify("MPa") for name in named("S{}", ABAQUS)}
    neml2.save(tmp_path / "a.nc", parts)
    np.testing.assert_allclose(
        (2 * neml2.read(tmp_path / "a.nc", shear="tensor").S).to_units("kPa").to_voigt(), [[2000] * 6]
    )


TENSOR = np.array([[1.0, 4, 5], [7, 2, 6], [8, 9, 3]])
SYMMETRIC_PART = np.triu(TENSOR) + np.triu(TENSOR, 1).T


@pytest.mark.parametrize(
    ("order", "columns", "expected"),
    [
        ("xx xy xz yy yz zz", [1, 4, 5, 2, 6, 3], SYMMETRIC_PART),
        ("abaqus", [1, 2, 3, 4, 5, 6], SYMMETRIC_PART),
        ("xx xy yy xz yz zz - - -", [1, 4, 2, 5, 6, 3, 0, 0, 0], SYMMETRIC_PART),
        (["11", "22", "33", "12"], [1, 2, 3, 4], [[1, 4, 0], [4, 2, 0], [0, 0, 3]]),
        ("xx yy xy zz=-2.5", [1, 2, 4], [[1, 4, 0], [4, 2, 0], [0, 0, -2.5]]),
        ("xx yx zx xy yy zy xz yz zz", TENSOR.T.ravel().tolist(), TENSOR),
        ("xx xy yx yy zz=1", [1, 4, 7, 2], [[1, 4, 0], [7, 2, 0], [0, 0, 1]]),
        ("y x", [2, 1], [1, 2, 0]),
    ],
)
def test_order_takes_any_list_in_any_format_and_in_gather(tmp_path, order, columns, expected):
    scalars = {f"a_{n}": ("row", [x]) for n, x in enumerate(columns, 1)}
    xr.Dataset({"a": (("row", "i"), [columns])}).to_netcdf(tmp_path / "array.nc")
    xr.Dataset(scalars).to_dataframe().to_csv(tmp_path / "columns.csv", index=False)
    kind = (
        "vec" if np.ndim(expected) == 1 else "sr2" if np.allclose(expected, np.transpose(expected)) else "r2"
    )
    shear = {"shear": "tensor"} if kind == "sr2" else {}
    runs = [neml2.read(tmp_path / x, order={"a": order}, **shear) for x in ("array.nc", "columns.csv")]
    runs.append(neml2.Fields(xr.Dataset(scalars)).gather(f"a_{{{kind}}}", order=order, **shear))
    for run in runs:
        assert (list(run), type(run.a).__name__.lower()) == (["a"], kind)
        a = run.a.isel(row=0)
        found = [[a.component(i + j).item() for j in "xyz"] for i in "xyz"] if kind != "vec" else a.to_numpy()
        np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ("xx yy xy", "lacks zz.*'zz=0'"),
        ("xx yy zz xy xz", "lacks yz"),
        ("xx xx yy", "each component once"),
        ("x y z", "lists 3 components"),
    ],
)
def test_an_order_that_does_not_fit(tmp_path, order, message):
    xr.Dataset({"a": (("row", "i"), np.ones((1, 6)))}).to_netcdf(tmp_path / "a.nc")
    with pytest.raises(ValueError, match=message):
        neml2.read(tmp_path / "a.nc", order={"a": order})


def test_a_function_that_gets_an_untyped_array_points_to_order():
    array = Scalar(np.ones((2, 6)), dims=("element", "component_6"))
    with pytest.raises(TypeError, match="'component_6'.*order="):
        von_mises(array)
    with pytest.raises(neml2.AxisError, match="order="):
        array.component("xy")


def test_two_components_on_the_nodes_of_a_plane_mesh_are_a_vector(shared_data):
    raw = neml2.read(path := shared_data / "fields/plane_strain4.e", gather=False)
    expected = np.stack([raw.disp_x.to_numpy(), raw.disp_y.to_numpy(), 0 * raw.disp_x.to_numpy()], -1)
    np.testing.assert_array_equal(neml2.read(path).disp.to_numpy(), expected)


def test_two_components_in_a_solid_are_not(exodus):
    assert set(read(exodus([], nodal=["u_x", "u_y"]))) == {"u_x", "u_y"}


def test_gather_does_not_take_engineering_shears_for_plain_ones(exodus):
    with pytest.raises(ValueError, match="shear="):
        read(exodus(named("LE{}", ABAQUS)), gather=False).gather("LE{sr2}")


def test_gather_does_not_take_mandel_stresses_for_plain_ones(shared_data):
    run = neml2.read(shared_data / "neml2/cp_basic.csv", gather=False)
    with pytest.raises(ValueError, match="shear='mandel'"):
        run.gather("stress_{sr2}")
    xy = run.gather("stress_{sr2}", shear="mandel").stress.component("xy")
    np.testing.assert_allclose(xy.to_numpy(), run.stress_xy.to_numpy() / np.sqrt(2))

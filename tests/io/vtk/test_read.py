"""The types of VTK's arrays."""

import contextlib
import re

import numpy as np
import pytest
import pyvista
import torch

import neml2
from neml2.cli import main
from neml2.types import (
    MRP,
    R2,
    SR2,
    SSR4,
    WR2,
    MillerIndex,
    Quaternion,
    Scalar,
    Tensor,
    Vec,
    principal_values,
)
from tests.io.vtk.files import cubes, name_components, write_pvd, write_xml

pytestmark = pytest.mark.filterwarnings("error")

LABELS = ("xx", "yy", "zz", "xy", "yz", "xz")
STRESS, STRAIN = [0.8, 1.0, 1.2, 1.4, 1.6, 1.8], np.array([1, 2, 3, 7, 8, 9]) * 1e-3
SIX = np.arange(1.0, 7)[None]


def six(tensor):
    return np.stack([tensor.component(label).to_numpy() for label in LABELS], -1)


@pytest.mark.parametrize("folder", ["ogs_serial", "ogs_parallel"])
def test_opengeosys_gives_its_check_values(shared_data, folder):
    is_parallel = folder == "ogs_parallel"  # whose pieces hold partial sums
    with pytest.warns(UserWarning, match="'MaterialForces'") if is_parallel else contextlib.nullcontext():
        run = neml2.read(shared_data / "vtk" / folder / "mesh.pvd")
    assert (type(run.principal_stress_values), type(run.principal_stress_vector_1)) == (Scalar, Vec)
    assert (run.coords["time"].tolist(), run.sizes["element"], run.sizes["node"]) == ([0, 1], 90, 58)
    assert run.mesh.volume.sum().item() == pytest.approx(1)
    integral = [-164.30172, 490333.02, 147050.62, 167955.98, 0, 0]
    np.testing.assert_allclose(six(run.mesh.integrate(run.sigma))[-1], integral, rtol=1e-7)
    assert run.mesh.displaced(run.displacement).position.component("z").data.abs().max() == 0
    if folder == "ogs_serial":
        values = principal_values(run.sigma_avg.isel(time=-1, element=0)).data
        np.testing.assert_allclose(values, [13860.54340, -133032.37065, -457301.77892])


def test_sfepy_gives_its_check_values_once_its_order_is_stated(shared_data, tmp_path):
    path, shear = (
        shared_data / "vtk" / "sfepy_patch.vtu",
        {"cauchy_strain": "engineering", "cauchy_stress": "tensor"},
    )
    run = neml2.read(path, order="sfepy", shear=shear)
    assert run.mesh.volume.sum().item() == pytest.approx(6)
    np.testing.assert_allclose(six(run.cauchy_stress), [STRESS] * 12)
    np.testing.assert_allclose(six(run.cauchy_strain), [STRAIN] * 12)
    flags = ["--order", "sfepy", "--shear", "cauchy_strain=engineering,cauchy_stress=tensor"]
    assert main(["convert", str(path), str(tmp_path / "run.nc"), *flags]) == 0
    np.testing.assert_allclose(six(neml2.read(tmp_path / "run.nc").cauchy_strain), [STRAIN] * 12)


def test_calculix_gives_its_check_values(shared_data):
    run = neml2.read(shared_data / "vtk" / "calculix_patch.vtu")
    assert run.mesh.volume.sum().item() == pytest.approx(19)
    np.testing.assert_allclose(six(run.mesh.mean(run.S)), STRESS, rtol=4e-5)
    np.testing.assert_allclose(six(run.mesh.mean(run.E)), STRAIN, rtol=4e-5)
    assert (type(run.U), run.coords["S_Principal_component"][2]) == (Vec, "Max")


@pytest.mark.parametrize(
    ("names", "cls", "second"),
    [
        ("uz ux uy", Vec, "x"),
        ("xx yy zz yz xz xy zy zx yx", R2, "yy"),
        ("F_00 F_10 F_20 F_01 F_11 F_21 F_02 F_12 F_22", R2, "yx"),
        ("XX ZX YY ZZ XY YZ", SR2, "xz"),
        ("S11 S23 S22 S33 S12 S13", SR2, "yz"),
        ("SX SYZ SY SZ SXZ SXY", SR2, "yz"),
        ("sigma_x sigma_z sigma_y tau_yz tau_xz tau_xy", SR2, "zz"),
        ("sxx txz syy szz tyz txy", SR2, "xz"),
        ("x w y z", Quaternion, "w"),
    ],
)
def test_components_go_by_their_names(tmp_path, names, cls, second):
    grid = cubes(1, S=np.arange(1.0, len(names.split()) + 1)[None])
    path = write_xml(tmp_path / "a.vtu", name_components(grid, "S", names))
    field = neml2.load(path, order="voigt")["S"]
    assert (type(field), field.component(second).item()) == (cls, pytest.approx(2))


def test_other_components_lie_on_a_plain_axis(tmp_path):
    grid = name_components(cubes(1, plane=SIX[:, :3], pair=SIX[:, :2], four=SIX[:, :4]), "plane", "xx yy xy")
    grid.cell_data["phase/mechanical/O / 1"] = SIX[:, :4]
    run = neml2.read(write_xml(tmp_path / "a.vtu", grid))
    assert run.plane.sel(plane_component="xy").item() == 3
    assert (run.pair.dims, run.four.roles) == (("element", "component_2"), ("batch", "sub"))
    assert type(run["phase/mechanical/O / 1"]) is Quaternion


@pytest.mark.parametrize(("name", "width"), [("cauchy_stress", 3), ("S", 3), ("E", 3), ("sigma", 4)])
def test_part_of_a_tensor_is_no_vector_and_takes_no_order(tmp_path, name, width):
    grid = pyvista.ImageData(dimensions=(2, 2, 1))
    grid.cell_data.update({name: SIX[:, :width], "speed": SIX[:, :3]})
    grid.save(path := tmp_path / "a.vti")
    run = neml2.read(path, order="vtk", shear="tensor")
    assert (run[name].dims, type(run.speed)) == (("element", f"component_{width}"), Vec)


def test_one_order_for_all_leaves_named_components_alone(tmp_path):
    grid = name_components(cubes(1, load=SIX, stress=SIX), "load", "Fx Fy Fz Mx My Mz")
    path = write_xml(tmp_path / "a.vtu", name_components(grid, "stress", "rr tt zz rt tz rz"))
    run = neml2.read(path, order="voigt", shear="tensor")
    assert (run.load.sel(load_component="Mx").item(), type(run.stress)) == (4, Scalar)
    np.testing.assert_allclose(six(neml2.read(path, order={"stress": "vtk"}, shear="tensor").stress), SIX)


@pytest.mark.parametrize("names", ["exx eyy ezz gyz gxz gxy", "X Y Z YZ XZ XY"])
def test_the_shears_of_a_strain_may_be_doubled_if_they_are_named_apart(tmp_path, names):
    path = write_xml(tmp_path / "a.vtu", name_components(cubes(1, strain=SIX), "strain", names))
    with pytest.warns(UserWarning, match="six components of 'strain' stay"):
        neml2.read(path)
    run = neml2.read(path, order="vtk", shear="engineering")
    np.testing.assert_allclose(six(run.strain)[0], [1, 2, 3, 3, 2, 2.5])


@pytest.mark.parametrize("name", ["stress", "S"])
def test_a_lone_stress_has_no_engineering_shears(tmp_path, name):
    with pytest.raises(ValueError, match="only strains have engineering shears"):
        neml2.read(write_xml(tmp_path / "a.vtu", cubes(1, **{name: SIX})), order="vtk", shear="engineering")


@pytest.mark.parametrize("options", [{}, {"order": "vtk"}, {"shear": "tensor"}])
def test_six_bare_components_need_both_an_order_and_a_shear(tmp_path, options):
    path = write_xml(tmp_path / "a.vtu", cubes(1, s=SIX))
    with pytest.warns(UserWarning, match="shear=") if "order" in options else contextlib.nullcontext():
        field = neml2.load(path, **options)["s"]
    assert (field.dims, field.data.tolist()) == (("element", "component_6"), SIX.tolist())


def test_each_field_may_have_its_own_order_and_shear(tmp_path):
    grid = cubes(1, a=SIX, b=SIX.astype(int), c=SIX, E=SIX)
    path = write_xml(tmp_path / "a.vtu", name_components(grid, "E", "E11 E22 E33 E12 E13 E23"))
    order, shear = (
        {"a": "lsdyna", "b": "sfepy", "c": "voigt"},
        {"a": "tensor", "b": "engineering", "c": "mandel"},
    )
    with pytest.warns(UserWarning, match="six components of 'E' stay"):
        run = neml2.read(path, order=order, shear=shear)
    np.testing.assert_allclose([six(run.a)[0], six(run.b)[0]], [[1, 2, 3, 4, 5, 6], [1, 2, 3, 2, 3, 2.5]])
    np.testing.assert_allclose(run.c.data, SIX)
    run = neml2.read(path, order=order, shear=shear | {"E": "engineering"})
    np.testing.assert_allclose(six(run.E)[0], [1, 2, 3, 2, 3, 2.5])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": "calculix"}, "order= takes 'voigt', 'abaqus'"),
        ({"shear": {"strain": 2}}, "takes 'tensor'"),
        ({"order": {"stres": "vtk"}}, "names 'stres'.*Did you mean 'stress'"),
        ({"order": "vtk", "shear": "engineering"}, "only strains have engineering shears"),
    ],
)
def test_wrong_options_are_explained(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        neml2.read(write_xml(tmp_path / "a.vtu", cubes(1, stress=SIX, strain=SIX)), **options)


def test_names_that_clash_are_kept_apart_and_text_is_a_coordinate(tmp_path):
    grid = cubes(2, T=[1, 2], vec=[3, 4], element=[7, 7], position=[5, 6], phase=["a", "b"])
    grid.point_data["T"], grid.field_data["T"], grid.field_data["table"] = np.arange(12), [9], [1, 2, 3]
    fields = neml2.load(write_xml(tmp_path / "a.vtu", grid))
    assert {name: field.shape for name, field in fields.items()} == {
        **dict.fromkeys(["T", "vec_element", "element_element", "position"], (2,)),
        "T_node": (12,),
        "T_global": (),
        "position_mesh": (12, 3),
    }
    assert fields["T"].coords["phase"].tolist() == ["a", "b"]


@pytest.mark.parametrize("name", ["run.pvd", "run.vtu"])
def test_what_save_wrote_comes_back(tmp_path, name):
    nodes = Vec(torch.tensor([[0.0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]).double(), dims="node")
    nodes = nodes.assign_coords(node=[9, 4, 5, 6]).assign_attrs(units="mm")
    mesh = neml2.Mesh(nodes, {"tri3": [[0, 1, 2], [1, 3, 2]]}, element_ids=[20, 10])
    times = [0.5, 2.0] if name == "run.pvd" else [0.5]
    coords = {"time": (times, {"units": "s"}), "element": [20, 10], "phase": ("element", ["α", "<b>"])}

    def random(cls, *shape, **options):
        data = torch.rand(len(times), 2, *shape, *cls.BASE_SHAPE, dtype=torch.float64)
        return cls(data, dims=("time", "element", *options), coords=coords | options, attrs={"units": "MPa"})

    fields = {
        cls.__name__: random(cls) for cls in (Scalar, Vec, MRP, MillerIndex, WR2, SR2, R2, Quaternion, SSR4)
    }
    fields["back"] = random(SR2, 2, 3, term=["a", "b"], slip=[1, 2, 4]).retag(term="sub", slip="sub")
    fields["block"] = Tensor(torch.rand(2, 6, 3), 1, dims=("element", "sr2", "vec_in"))
    fields |= {"yielded": fields["Scalar"] > 0.5, "mean σ": fields["SR2"].mean("element"), "u": 2 * nodes}
    run = neml2.Fields(fields, {"title": "a & b"}, mesh=mesh)
    neml2.save(tmp_path / name, run)
    back = neml2.read(tmp_path / name)
    assert (back.attrs, back.mesh.position.attrs, {*back} - {*run}) == (run.attrs, nodes.attrs, {"position"})
    for field, value in run.items():
        neml2.testing.assert_allclose(back[field], value)
        assert (type(back[field]), back[field].dtype, back[field].attrs) == (
            type(value),
            value.dtype,
            value.attrs,
        )
    assert (back.coords["phase"].tolist(), back.Scalar["time"].attrs) == (["α", "<b>"], {"units": "s"})
    np.testing.assert_array_equal(back.mesh.centroid.sel(element=[10, 20]).data, mesh.centroid.data.flip(0))


def test_checked_units_come_back_and_our_states_may_be_listed_as_a_series(tmp_path):
    nodes = Vec([[0.0, 0, 0], [2, 0, 0]], dims="node").quantify("mm")
    mesh = neml2.Mesh(nodes, {"bar2": [[0, 1]]})
    for time in (1, 2):
        neml2.save(tmp_path / f"{time}.vtu", {"T": Scalar([time], dims="element").quantify("kN")}, mesh=mesh)
    run = neml2.read(write_pvd(tmp_path / "run.pvd", {time: tmp_path / f"{time}.vtu" for time in (1, 2)}))
    assert run.mesh.integrate(run["T"]).to_units("J").data.tolist() == pytest.approx([2, 4])


def test_scalars_are_gathered_under_the_same_shear(tmp_path):
    columns = {f"e_{label}": [number + 1.0] for number, label in enumerate(LABELS)}
    path = write_xml(tmp_path / "a.vtu", cubes(1, p=SIX, **columns))
    run = neml2.read(path, order="vtk", shear={"e": "engineering", "p": "tensor"})
    np.testing.assert_allclose([six(run.p)[0], six(run.e)[0]], [SIX[0], [1, 2, 3, 2, 2.5, 3]])
    with pytest.raises(ValueError, match="only strains have engineering shears"):
        neml2.read(path, order="vtk", shear="engineering")


def test_our_file_is_read_as_any_other_where_a_program_has_changed_it(tmp_path):
    rate = Scalar([[1.0, 2]], 1, dims=("element", "slip"))
    fields = {"rate": rate, "s": SR2.fill(1, 2, 3, 4, 5, 6) * rate.sum("slip")}
    neml2.save(path := tmp_path / "a.vtu", fields, mesh=neml2.Mesh([[0], [1]], {"bar2": [[0, 1]]}))
    (grid := pyvista.read(path)).cell_data.remove("rate_1")
    run = neml2.read(write_xml(path, grid.cell_data_to_point_data(pass_cell_data=True)))
    assert run.rate_2.data.tolist() == [2]
    np.testing.assert_allclose([six(run.s)[0], six(run.s_node)[1]], [[3, 6, 9, 18, 12, 15]] * 2)


@pytest.mark.parametrize("number", ["0.15-101", "1.5D+03", "1.#INF", "1,5"])
def test_text_that_vtk_would_misread_is_refused(tmp_path, number):
    grid, path = pyvista.ImageData(dimensions=(4, 2, 2)), tmp_path / "a.vti"
    grid.cell_data["a"] = [1.25, -2.5e-101, 3.125]
    grid.save(path, binary=False)
    path.write_text(text := path.read_text().replace("1.25 -2.5", "1.25-2.5"))  # numbers may touch
    assert neml2.read(path).a.to_numpy().tolist() == [1.25, -2.5e-101, 3.125]
    path.write_text(text.replace(" 3.125", f" {number}"))
    with pytest.raises(neml2.FileFormatError, match=re.escape(f"misreads the number '{number}'")):
        neml2.read(path)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4"])
def test_every_type_of_number_is_read(tmp_path, dtype):
    grid = pyvista.ImageData(dimensions=(3, 2, 2))
    grid.cell_data["a"] = np.array([1, 2], dtype)
    grid.save(tmp_path / "a.vti")
    numbers = neml2.read(tmp_path / "a.vti").a.to_numpy()
    assert (numbers.tolist(), numbers.dtype) == ([1, 2], dtype)

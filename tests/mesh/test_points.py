"""Fields on integration points, and on each element's own nodes."""

import pickle

import numpy as np
import pytest
import torch

import neml2
from neml2 import AxisError, Fields, Mesh
from neml2.testing import assert_allclose
from neml2.types import SR2, Scalar, Vec, inner
from tests.mesh.meshes import TYPES, dimension_of, distorted, is_quadratic, unit_box, with_full_rule

SLOPE = Vec([3.0, -2.0, 5.0])
ROOT = 3**-0.5


def strip(**options):
    """Two unit squares side by side, and a triangle of area 1 beside them."""
    points = [[0, 0], [1, 0], [2, 0], [0, 1], [1, 1], [2, 1], [4, 0]]
    blocks = {
        "left": ("quad4", [[0, 1, 4, 3]]),
        "right": ("quad4", [[1, 2, 5, 4]]),
        "tip": ("tri3", [[2, 6, 5]]),
    }
    mesh = Mesh(points, blocks, **options)
    return mesh.with_quadrature(4, "left", "right", order="xyz").with_quadrature(3, "tip", order="xyz")


@pytest.mark.parametrize("name", TYPES)
def test_a_linear_field_at_the_points_is_exact_everywhere(name):
    mesh = with_full_rule(distorted(name), name)
    linear = 7 + inner(mesh.position, SLOPE)
    field = 7 + inner(mesh.to_qp(mesh.position), SLOPE)
    assert_allclose(mesh.to_nodes(field), linear, atol=1e-11, rtol=0)
    own = mesh.to_nodes(field, average=False).to_numpy()
    np.testing.assert_allclose(own, linear.to_numpy()[mesh.connectivity.to_numpy() - 1], atol=1e-11)
    points = np.random.default_rng(0).uniform(0, 1, (20, dimension_of(name)))
    expected = 7 + points @ SLOPE.to_numpy()[: points.shape[1]]
    np.testing.assert_allclose(mesh.probe(field, points).to_numpy(), expected, atol=1e-9)


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("at", ["qp", "node"])
def test_the_gradient_of_a_linear_field_is_exact_at_points_and_nodes(name, at):
    mesh = with_full_rule(distorted(name), name)
    found = mesh.gradient(inner(mesh.position, SLOPE), at=at)
    assert found.dims == (("element", "qp", "vec") if at == "qp" else ("node", "vec"))
    expected = SLOPE.to_numpy() * (np.arange(3) < dimension_of(name))
    np.testing.assert_allclose(found.to_numpy(), np.broadcast_to(expected, found.shape), atol=1e-6)


@pytest.mark.parametrize("name", [x for x in TYPES if is_quadratic(x) and "pyramid" not in x])
def test_a_parabola_has_its_slopes_and_its_mean(name):
    points, connectivity = unit_box(name)
    mesh = with_full_rule(Mesh(points, {name: connectivity}), name)
    x, at_points = mesh.position.component("x"), mesh.to_qp(mesh.position).component("x")
    assert_allclose(mesh.gradient(x**2, at="node").component("x"), 2 * x, atol=1e-12)
    assert_allclose(mesh.gradient(x**2, at="qp").component("x"), 2 * at_points, atol=1e-12)
    field = at_points**2
    means = [
        mesh.mean(field),
        mesh.integrate(field),
        mesh.mean(mesh.to_elements(field)),
        field.mean(weights="volume"),
    ]
    assert [x.item() for x in means] == pytest.approx([1 / 3] * 4)


@pytest.mark.parametrize(
    ("order", "signs"),
    [("xyz", "-- +- -+ ++"), ("zyx", "-- -+ +- ++"), ("nodes", "-- +- ++ -+")],
)
def test_the_orders_of_gausss_points(order, signs):
    square = Mesh([[-1, -1], [1, -1], [1, 1], [-1, 1]], {"quad4": [range(4)]})
    expected = ROOT * np.array([[int(f"{x}1") for x in word] for word in signs.split()])
    for mesh in (square.with_quadrature(4, order=order), square.with_quadrature(expected)):
        np.testing.assert_allclose(mesh.to_qp(mesh.position).to_numpy()[0, :, :2], expected)


def test_the_weights_of_stated_points():
    bar, field = Mesh([[0], [6]], {"bar2": [[0, 1]]}), Scalar([[1, 10, 100]], dims=("element", "qp"))
    assert bar.with_quadrature([[-1], [0], [1]]).integrate(field).item() == pytest.approx(141)  # Simpson's
    assert bar.with_quadrature([[-1], [0], [1]], weights=[1, 1, 1]).integrate(field).item() == pytest.approx(
        222
    )


def test_blocks_with_fewer_points_have_the_first_entries():
    mesh = strip()
    x = mesh.to_qp(mesh.position).component("x")
    assert np.isnan(x.to_numpy()).tolist() == [[False] * 4, [False] * 4, [False] * 3 + [True]]
    np.testing.assert_allclose(mesh.to_elements(x).to_numpy(), [0.5, 1.5, 8 / 3])
    np.testing.assert_allclose(x.mean("qp", weights="volume").to_numpy(), [0.5, 1.5, 8 / 3])
    assert x.sum("element", weights="volume").sum().item() == pytest.approx(2 + 8 / 3)
    assert mesh.integrate(x).item() == pytest.approx(2 + 8 / 3)
    assert_allclose(mesh.to_nodes(x), mesh.position.component("x"), atol=1e-12)
    assert mesh.connectivity.sel(element=3).to_numpy().tolist() == [3, 7, 6, 3]
    own = mesh.to_nodes(x, average=False)
    assert (mesh.mean(own).item(), mesh.probe(own, (3, 0.1)).item()) == pytest.approx((14 / 9, 3))
    for weights in (None, "volume"):
        with pytest.raises(AxisError, match="nodes have no volume|differ in volume"):
            own.mean(weights=weights)


def test_entries_are_found_by_label_whatever_the_order_and_roles():
    mesh = strip(element_ids=[30, 10, 20])
    x = Scalar([1, 2], dims="time") * mesh.to_qp(mesh.position).component("x").sel(element=[10, 30])
    for field in (x.sel(qp=[3, 1, 4, 2]), x.retag(qp="batch").transpose("qp", "time", "element")):
        assert_allclose(mesh.to_nodes(field).transpose("time", "node"), mesh.to_nodes(x))
        assert_allclose(mesh.to_qp(field).retag(qp="sub").transpose("time", ...), mesh.to_qp(x))
        np.testing.assert_allclose(mesh.mean(field).to_numpy(), [1, 2])
        np.testing.assert_allclose(field.mean(["element", "qp"], weights="volume").to_numpy(), [1, 2])


def test_each_element_keeps_its_side_of_an_interface():
    mesh = strip()
    own = mesh.to_nodes(Scalar([10, 30, 0], dims="element"), average=False)
    at_node = own.where(mesh.connectivity == 2)
    assert (at_node.min(skipna=True).item(), at_node.max(skipna=True).item()) == (10, 30)
    averaged = mesh.to_nodes(own)
    assert averaged.sel(node=2).item() == pytest.approx(20)
    assert abs(own - mesh.to_nodes(averaged, average=False)).sel(element=1).max().item() == pytest.approx(10)


def test_cylindrical_components_are_taken_at_the_points():
    mesh = with_full_rule(distorted("quad8"), "quad8")
    position = mesh.to_qp(mesh.position).isel(element=[2, 0], qp=slice(None, None, -1))
    polar = mesh.cylindrical(position)
    radii = np.linalg.norm(position.sortby("qp").to_numpy(), axis=-1)
    np.testing.assert_allclose(polar.r.to_numpy(), radii)
    np.testing.assert_allclose(polar.t.to_numpy(), 0, atol=1e-14)


def test_hoop_strain_and_weights_on_an_axisymmetric_mesh():
    mesh = with_full_rule(distorted("quad9"), "quad9").axisymmetric("y")
    u = Vec.from_components(x=0.1 * mesh.position.component("x"))
    for at in ("qp", "node"):  # also on the axis
        np.testing.assert_allclose(mesh.gradient(u, at=at).component("zz").to_numpy(), 0.1)
    assert mesh.mean(mesh.to_qp(mesh.position)).component("x").item() == pytest.approx(2 / 3, rel=1e-5)


def test_points_move_with_the_mesh_and_pass_derivatives():
    mesh = with_full_rule(distorted("tri6"), "tri6")
    time = Scalar([0, 1], dims="time", coords={"time": [0.0, 1.0]})
    moved = mesh.displaced(time * mesh.position)
    field = moved.to_qp(moved.position)
    assert_allclose(moved.to_nodes(field), moved.position, atol=1e-12)
    np.testing.assert_allclose(moved.integrate(field).to_numpy(), [[0.5, 0.5, 0], [4, 4, 0]], rtol=1e-4)

    def peak(u, numbers):
        return mesh.displaced(Vec(u, dims="node")).to_nodes(Scalar(numbers, dims=("element", "qp"))).data

    random = torch.Generator().manual_seed(0)
    inputs = [0.01 * torch.rand(*shape, dtype=torch.float64, generator=random) for shape in [(25, 3), (8, 3)]]
    assert torch.autograd.gradcheck(peak, [x.requires_grad_() for x in inputs], fast_mode=True)


def test_the_rule_is_stored_with_the_mesh(tmp_path):
    mesh = strip()
    run = Fields({"x": mesh.to_qp(mesh.position).component("x")}, mesh=mesh)
    copies = [pickle.loads(pickle.dumps(run)), Fields(run.to_xarray())]
    for name in ("a.nc", "a.e", "a.vtu"):
        neml2.save(tmp_path / name, run)
        copies.append(neml2.read(tmp_path / name))
    for copy in copies:
        assert copy.mesh.integrate(copy.x).item() == pytest.approx(2 + 8 / 3)


def test_what_needs_the_points_says_how_to_state_them():
    mesh = distorted("quad4")
    stress = SR2.ones(4, 4).named("element", "qp").assign_coords(qp=[1, 2, 3, 4])
    run = Fields({"stress": stress}, mesh=mesh)
    calls = [mesh.mean, mesh.integrate, mesh.to_nodes, mesh.to_elements, mesh.cylindrical, mesh.to_qp]
    calls += [
        lambda x: mesh.probe(x, (0, 0)),
        lambda x: x.mean("qp", weights="volume"),
        lambda _: run.boundary(),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="block 'quad4' are not known.*with_quadrature"):
            call(run.stress)
    with pytest.raises(AxisError, match="'qp' may differ in volume"):
        run.stress.mean("qp")
    stated = run.with_quadrature(4, order="nodes")
    assert stated.mean(["element", "qp"], weights="volume").stress.component("xy").item() == pytest.approx(1)
    with pytest.raises(AxisError, match="'qp' has 3 entries, but each element of block 'quad4' has 4"):
        stated.mesh.mean(stated.stress.isel(qp=slice(3)))
    with pytest.raises(AxisError, match="'qp' has 4 entries, but each element of block 'quad4' has 1"):
        mesh.with_quadrature(1).mean(stress)
    with pytest.raises(AxisError, match="'qp' has 4 entries, but the rule has 9"):
        run.with_quadrature(9, order="xyz")


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([4], {}, "give order="),
        ([4], {"order": "abc"}, "one of 'xyz'"),
        ([8], {"order": "xyz"}, "block 'quad4': the usual rules of a quad have 1, 4, 9, 16, 25 points"),
        ([[[0, 0, 0]]], {}, "a row of 2 local coordinates"),
        ([[[0, 2]]], {}, "outside the quad"),
        ([[[0, 0]]], {"weights": [1, 2]}, "give 1 weights"),
        ([[[0, 0], [0, 0]]], {}, "Give weights="),
        ([1, "steel"], {}, "no block 'steel'"),
    ],
)
def test_a_rule_that_cannot_be_is_refused(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        distorted("quad4").with_quadrature(*arguments, **options)


def test_fields_are_carried_onto_another_mesh():
    source, target = with_full_rule(distorted("hex8"), "hex8"), with_full_rule(distorted("tet4", 3), "tet4")
    x = source.position.component("x")
    run = Fields({"a": x, "b": source.to_qp(x)}, mesh=source)
    for points in (target.position, target.centroid, target.to_qp(target.position)):
        carried = source.probe(run, points, tolerance=0.1)
        assert carried.mesh == target
        for field in (carried.a, carried.b, source.probe(x, points)):
            assert target.mean(field).item() == pytest.approx(0.5)


def test_the_operations_take_fields():
    mesh = strip().quantify("mm")
    x = mesh.to_qp(mesh.position).component("x")
    fields = {
        "x": x,
        "u": mesh.position,
        "block": Scalar(np.array([1, 2, 3]), dims="element"),
        "load": Scalar(5),
    }
    run = Fields(fields, {"title": "strip"}, mesh=mesh)
    means, nodal = mesh.mean(run), mesh.to_nodes(x=run)
    assert (list(means), means.x.units, means.load.item(), means.attrs) == (
        ["x", "u", "load"],
        "mm",
        5,
        run.attrs,
    )
    assert (means.x.item(), means.u.component("x").item()) == pytest.approx((14 / 9, 14 / 9))
    assert (nodal.x.dims, nodal.u.dims, nodal.mesh) == (("node",), ("node", "vec"), mesh)
    assert [x.dims[0] for x in mesh.to_elements(run).drop_vars("load").values()] == ["element"] * 3
    assert list(mesh.gradient(run, at="qp")) == ["u"]
    assert list(mesh.cylindrical(run)) == ["x", "u_r", "u_t", "u_z", "block", "load"]
    np.testing.assert_allclose(mesh.line(run, (0, 0), (4, 0), n=3).x.to_numpy(), [0, 2, 4], atol=1e-12)

"""Fields on a mesh: their numbers, axes, labels, types and derivatives."""

import math

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear
from scipy.spatial.transform import Rotation

import neml2
from neml2 import AxisError, Fields, Mesh
from neml2._mesh import _geometry, _search
from neml2.testing import assert_allclose as assert_close
from neml2.types import (
    MRP,
    R2,
    SR2,
    SSR4,
    WR2,
    Quaternion,
    Scalar,
    Tensor,
    Vec,
    r2_from_sr2,
    r2_from_wr2,
    sym,
)
from tests.mesh.meshes import CELL, distorted, mixed, ring, unit_box

RANDOM = np.random.default_rng(0)
POINTS = [[0.2, 0.3, 0.9], [0.7, 0.6, 0.1]]
OPERATIONS = {
    "mean": ("element", Mesh.mean),
    "nodal mean": ("node", Mesh.mean),
    "integrate": ("element", Mesh.integrate),
    "nodal integral": ("node", Mesh.integrate),
    "to_nodes": ("element", Mesh.to_nodes),
    "to_elements": ("node", Mesh.to_elements),
    "gradient": ("node", Mesh.gradient),
    "probe": ("element", lambda mesh, x: mesh.probe(x, POINTS)),
    "nodal probe": ("node", lambda mesh, x: mesh.probe(x, POINTS)),
    "line": ("node", lambda mesh, x: mesh.line(x, *POINTS, n=4)),
}
every_operation = pytest.mark.parametrize(("axis", "operation"), OPERATIONS.values(), ids=OPERATIONS)


@pytest.fixture
def mesh():
    return distorted("hex8", element_ids=[80, 10, 70, 20, 60, 30, 50, 40])


@pytest.fixture
def rod():
    """Elements 1, 2 and 3, of lengths 1, 3 and 4."""
    return Mesh([[0], [1], [4], [8]], {"bar2": [[0, 1], [1, 2], [2, 3]]})


def field(mesh, axis, cls=Scalar, **sizes):
    """Random numbers on the given axes and then on `axis`."""
    ids = mesh.nodes() if axis == "node" else mesh.elements()
    shape = (*sizes.values(), len(ids), *cls.zeros().shape)
    return cls(torch.rand(shape, dtype=torch.float64), dims=(*sizes, axis), coords={axis: ids})


def stretch(mesh, factors):
    return Scalar(factors, dims="time", coords={"time": np.arange(len(factors)) / 2}) * mesh.position


def test_means_and_integrals_weigh_by_size(rod):
    x = Scalar([10, 20, 40], dims="element", coords={"element": [1, 2, 3]})
    assert (rod.integrate(x).item(), rod.mean(x).item()) == pytest.approx((230, 230 / 8))
    assert rod.mean(x.sel(element=[3, 1])).item() == pytest.approx(170 / 5)
    assert_allclose(rod.to_nodes(x), [10, 70 / 4, 220 / 7, 40])
    part = rod.to_nodes(x.sel(element=[3, 2]))
    assert part.coords["node"].tolist() == [2, 3, 4]
    assert_allclose(part, [20, 220 / 7, 40])
    t = Scalar([1, 3, 2, 7], dims="node", coords={"node": [1, 2, 3, 4]})
    assert rod.integrate(t).item() == pytest.approx(np.trapezoid(t, [0, 1, 4, 8]))
    assert rod.mean(t.sel(node=[4, 1, 3])).item() == pytest.approx(4.5)
    assert rod.gradient(t.sel(node=[4, 1, 3])).coords["element"].tolist() == [3]


def test_nan_spreads_unless_it_is_skipped(rod):
    x = Scalar([10, math.nan, 40], dims="element")
    assert math.isnan(rod.mean(x).item())
    assert (rod.mean(x, skipna=True).item(), rod.integrate(x, skipna=True).item()) == pytest.approx((34, 170))
    assert_allclose(rod.to_nodes(x), [10, math.nan, math.nan, 40])
    assert_allclose(rod.probe(Scalar([math.nan, 1, 1, 5], dims="node"), [[0.5], [6]]), [math.nan, 3])


def test_a_node_of_no_element_has_no_value_and_no_weight():
    mesh = Mesh([[0], [9], [2]], {"bar2": [[0, 2]]})
    nodal = mesh.to_nodes(Scalar([3], dims="element"))
    assert_allclose(nodal, [3, math.nan, 3])
    assert mesh.mean(nodal).item() == pytest.approx(3)


@every_operation
def test_each_entry_of_other_axes_and_each_component_is_treated_alone(mesh, axis, operation):
    x = field(mesh, axis, SR2, seed=2, slip=3, time=4).retag(seed="k", slip="sub").transpose(axis, ...)
    result = operation(mesh, x.assign_coords(time=[0, 1, 2, 5]))
    assert (result.k_shape, result.sub_batch_shape, result.coords["time"][-1]) == ((2,), (3,), 5)
    place = {"seed": 1, "slip": 2, "time": 3}
    one = operation(mesh, x.isel(place).component("xy")).to_numpy()
    assert_allclose(result.isel(place).to_xarray().sel(sr2="xy"), one)


@every_operation
def test_entries_are_found_by_label_in_any_order_and_any_role(mesh, axis, operation):
    x = field(mesh, axis, Vec, time=2)
    expected = operation(mesh, x).to_numpy()
    shuffled = x.isel({axis: RANDOM.permutation(x.sizes[axis])})
    for variant in (shuffled, Vec(x.data, dims=(None if operation in vars(Mesh).values() else "time", axis))):
        assert_allclose(operation(mesh, variant).to_numpy(), expected)
    result = operation(mesh, shuffled.retag({axis: "sub"}))
    assert_allclose(result.to_numpy(), expected)
    assert {
        role for dim, role in zip(result.dims, result.roles, strict=True) if dim in ("node", "element")
    } <= {"sub"}


@every_operation
def test_batches_change_nothing(axis, operation, monkeypatch):
    x = field(distorted("tet4", 4), axis, Vec)
    expected = operation(distorted("tet4", 4), x)
    monkeypatch.setattr(_geometry, "_BATCH_POINTS", 1)
    monkeypatch.setattr(_search, "_POINTS_AT_ONCE", 1)
    assert_close(operation(distorted("tet4", 4), x), expected)


@every_operation
def test_a_displaced_mesh_is_at_each_time_the_mesh_of_that_time(mesh, axis, operation):
    u, x = stretch(mesh, [0, 0.5, 2]), field(mesh, axis, Vec, load=2, time=3).assign_coords(time=[0, 0.5, 1])
    moving, last = (
        mesh.displaced(u),
        Mesh(3 * mesh.position, {"hex8": unit_box("hex8")[1]}, element_ids=mesh.elements()),
    )
    expected = operation(last, x.isel(time=2))
    assert_close(operation(moving, x).isel(time=2), expected)
    assert_close(operation(moving, x.isel(time=[2, 0])).isel(time=0), expected)
    assert_close(operation(moving, x.isel(time=2)), expected)
    assert_close(operation(moving, x.isel(time=2, drop=True)).isel(time=2), expected)


@every_operation
def test_derivatives_pass_to_the_field_and_to_the_nodes(axis, operation):
    base = distorted("wedge6", 1)
    x = field(base, axis)

    def result(data, u):
        return operation(base.displaced(Vec(u, dims="node")), Scalar(data, dims=axis)).data

    inputs = x.data.requires_grad_(), (0.03 * torch.rand(8, 3, dtype=torch.float64)).requires_grad_()
    assert torch.autograd.gradcheck(result, inputs, check_forward_ad=True, fast_mode=True)


@every_operation
def test_torch_s_transforms_may_come_first(mesh, axis, operation):
    data = field(mesh, axis, run=2).data

    def total(data):
        return operation(mesh, Scalar(data, dims=axis)).data.sum()

    slopes = torch.func.grad(total)(data[0])
    assert_allclose(torch.func.vmap(total)(data), data @ slopes, atol=1e-12)
    assert total(data[1]).item() == pytest.approx(data[1] @ slopes)


def test_compiled_code_does_not_take_a_field_that_lost_its_labels_by_position(rod):
    x = Scalar([40, 20, 10], dims="element", coords={"element": [3, 2, 1]})
    assert torch.compile(lambda x: 8 * rod.mean(x), backend="eager")(x).item() == pytest.approx(230)
    with pytest.raises(AxisError, match="what torch.compile has computed has none"):
        torch.compile(lambda x: rod.mean(8 * x), backend="eager")(x)


def test_geometry_serves_several_backward_passes_and_follows_inference():
    points = torch.tensor(CELL[:8], requires_grad=True)
    mesh = Mesh(points, {"hex8": [range(8)]})
    for _ in range(2):
        mesh.volume.data.sum().backward()
    assert_allclose(points.grad, CELL[:8] - 0.5)
    still, x = distorted("quad4"), torch.ones(4, requires_grad=True)
    with torch.inference_mode():
        _ = still.volume
    still.integrate(Scalar(x, dims="element")).data.backward()
    assert_allclose(x.grad, still.volume, rtol=1e-6)


def test_a_probe_s_derivative_by_its_point_is_the_gradient(mesh):
    slope = Vec([2, -3, 5])
    x = neml2.types.inner(slope, mesh.position)
    point = torch.tensor(POINTS[0], dtype=torch.float64, requires_grad=True)
    mesh.probe(x, point).data.backward()
    assert_allclose(point.grad, slope.data)


@pytest.mark.parametrize("cls", [MRP, Quaternion])
def test_rotations_get_rotation_means(rod, cls):
    turns = Rotation.from_rotvec([[0, 0.2, 3], [0.1, 0, -3], [0.5, 0, 2.5], [0, 0, -2.8]])
    data = turns.as_mrp() if cls is MRP else turns.as_quat(scalar_first=True)

    def check(value, weights):
        found = (
            Rotation.from_mrp(value.data) if cls is MRP else Rotation.from_quat(value.data, scalar_first=True)
        )
        assert (found * turns.mean(weights).inv()).magnitude() < 1e-12

    on_elements, on_nodes = cls(data[:3], dims="element"), cls(data, dims="node")
    check(rod.mean(on_elements), [1, 3, 4, 0])
    check(rod.to_nodes(on_elements).sel(node=2), [1, 3, 0, 0])
    check(rod.mean(on_nodes), [1, 4, 7, 4])
    check(rod.to_elements(on_nodes).sel(element=1), [1, 1, 0, 0])
    check(rod.probe(on_nodes, [2]), [0, 2, 1, 0])
    check(rod.probe(on_elements, [2]), [0, 1, 0, 0])
    still = cls.identity().expand_dims(node=4).data.clone().requires_grad_()
    assert_allclose(rod.mean(cls(still, dims="node")).to_numpy(), cls.identity().to_numpy(), atol=1e-15)
    assert torch.autograd.gradcheck(lambda data: rod.mean(cls(data, dims="node")).data, still)
    assert rod.probe(on_nodes, [20], fill_value=math.nan).data.isnan().all()
    for refused in (rod.integrate, rod.gradient):
        with pytest.raises(TypeError, match="no meaning for the rotations"):
            refused(on_nodes)


@pytest.mark.parametrize("dtype", [torch.bool, torch.int32, torch.float32, torch.complex128])
def test_any_dtype_gives_physical_components(rod, dtype):
    ones = SR2.fill(1, 1, 1, 1, 1, 1).expand_dims(node=4)
    x = (
        ones.to(dtype)
        if dtype.is_floating_point or dtype.is_complex
        else SR2(torch.ones(4, 6, dtype=dtype), dims="node")
    )
    for result in (rod.mean(x), rod.to_nodes(rod.to_elements(x)), rod.probe(x, [3])):
        assert_allclose(result.to_numpy(), 1, rtol=1e-7)
        assert result.dtype == torch.promote_types(dtype, torch.float64)


def test_the_gradient_has_one_more_axis(mesh):
    results = [mesh.gradient(field(mesh, "node", cls)) for cls in (Scalar, Vec, SSR4)]
    assert [type(result) for result in results] == [Vec, R2, Tensor]
    assert results[2].dims == ("element", "ssr4_i", "ssr4_j", "vec_in")


def test_results_have_their_units():
    mesh = Mesh(Vec(CELL[:4], dims="node", attrs={"units": "mm"}), {"quad4": [range(4)]})
    x = field(mesh, "node").assign_attrs(units="K")
    profile = mesh.line(x, (0, 0), (1, 1)).to_xarray()
    assert (profile.attrs["units"], profile["distance"].attrs) == ("K", {"units": "mm"})
    assert [value.attrs.get("units") for value in (mesh.mean(x), mesh.integrate(x), mesh.gradient(x))] == [
        "K",
        "K mm^2",
        "K/mm",
    ]
    moved = mesh.displaced(Vec([1, 0, 0]))
    assert (moved.centroid.attrs, moved.volume.attrs) == ({"units": "mm"}, {"units": "mm^2"})
    shifted = mesh.displaced(Vec([1, 0, 0], attrs={"units": "m"}))
    assert (shifted.position - mesh.position).component("x").to_numpy() == pytest.approx(1000)


def test_displacement_is_by_label_and_adds_up(mesh):
    u = stretch(mesh, [0, 1]).isel(node=RANDOM.permutation(27)).transpose("node", ...)
    volume = mesh.displaced(u).displaced(u).volume
    assert (volume.dims, volume.coords["time"].tolist()) == (("time", "element"), [0, 0.5])
    assert_allclose(volume.sum("element"), [1, 27])
    with pytest.raises(AxisError, match="each node of the mesh once"):
        mesh.displaced(u.isel(node=slice(5)))
    with pytest.raises(AxisError, match="mesh.to_nodes"):
        mesh.displaced(mesh.centroid)
    with pytest.raises(TypeError, match="Vec.from_components"):
        mesh.displaced(u.component("x"))


def test_a_small_displacement_is_not_lost_in_single_precision():
    mesh = Mesh(np.float32([[100], [101]]), {"bar2": [[0, 1]]})
    u = Vec(np.float32([[0, 0, 0], [1e-6, 0, 0]]), dims="node")
    assert mesh.displaced(u).volume.item() - 1 == pytest.approx(1e-6, rel=1e-6)


def test_an_element_that_is_turned_inside_out_is_named_with_the_time(mesh):
    with pytest.raises(ValueError, match="element 80, a hex8, is degenerate at time=1.0: .* inside out"):
        _ = mesh.displaced(stretch(mesh, [0, 1, -2])).volume


@pytest.mark.parametrize(("axis", "radial", "axial"), [("y", 0, 1), ("x", 1, 0)])
def test_an_axisymmetric_gradient_has_its_hoop_terms(axis, radial, axial):
    mesh = distorted("quad8").axisymmetric(axis)
    # The field of a swelling, a pull along the axis and a turn about it, which is linear in space.
    expected = np.zeros((3, 3))
    expected[radial, radial] = expected[2, 2] = 2
    expected[axial, axial], expected[2, radial], expected[radial, 2] = 5, 3, -3
    assert_allclose(mesh.gradient(R2(expected) @ mesh.position).to_numpy(), [expected] * 4, atol=1e-12)
    assert mesh.displaced(mesh.position).volume.sum().item() == pytest.approx(8 * math.pi)
    assert mesh.axisymmetric(None).volume.sum().item() == pytest.approx(1)
    with pytest.raises(TypeError, match="a Scalar or a Vec"):
        mesh.gradient(field(mesh, "node", SR2))


def test_what_cannot_be_revolved_is_refused(mesh):
    with pytest.raises(ValueError, match="plane z = 0"):
        mesh.axisymmetric("y")
    with pytest.raises(ValueError, match="'x' or 'y', not 'z'"):
        distorted("quad4").axisymmetric("z")
    with pytest.raises(ValueError, match="element 1, .* negative radius"):
        _ = distorted("quad4").axisymmetric("y").displaced(Vec([-0.3, 0, 0])).volume


@pytest.mark.parametrize("operation", [Mesh.mean, Mesh.integrate, Mesh.to_nodes])
def test_measures_of_different_dimensions_are_never_added(operation):
    mesh = mixed()
    with pytest.raises(AxisError, match=r"block 'solid' \(hex8\) and block 7 \(bar2\).*dimension=3"):
        operation(mesh, mesh.volume.sel(element=[30, 40]))
    skin = mesh.volume.sel(element=mesh.elements(dimension=2))
    assert_allclose(operation(mesh, skin), 16 if operation is Mesh.integrate else 4)


def test_points_have_a_mean_but_no_integral():
    cloud, x = Mesh(CELL, {"point1": [[0], [8]]}), Scalar([1, 4], dims="element")
    assert cloud.mean(x).item() == 2.5
    with pytest.raises(AxisError, match="points have no length"):
        cloud.integrate(x)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (Scalar([1, 2], dims="element", coords={"element": [10, 11]}), "another mesh: .* no element 11"),
        (Scalar([1, 2], dims="node"), "2 nodes and the mesh has 27, so it is from another mesh"),
        (Scalar([1, 2], dims="element", coords={"element": [10, 10]}), "element 10 more than once"),
        (Scalar([1, 2], dims="node", coords={"node": [1, 2]}), "2 nodes make up no whole element"),
        (Scalar([1, 2], dims="grain"), "has neither"),
        (Scalar(np.ones((8, 27)), dims=("element", "node")), "has both"),
    ],
)
def test_a_field_that_does_not_fit_is_refused(mesh, x, message):
    with pytest.raises(AxisError, match=f"mean: .*{message}"):
        mesh.mean(x)


def test_a_smaller_mesh_s_field_does_not_pass_for_a_selection():
    small, large = distorted("quad4", 2), distorted("quad4", 3)
    run = Fields({"a": Scalar([1, 2, 3, 4], dims="element", coords={"element": [1, 2, 3, 4]})}, mesh=small)
    for stray in (2 * small.volume, run["a"], run["a"].isel(element=[3, 1])):
        with pytest.raises(AxisError, match="field 'heat' is from another mesh"):
            Fields({"heat": stray}, mesh=large)
    assert large.mean(run["a"].assign_coords(element=[1, 2, 3, 4])).item() > 0


def test_names_and_auxiliary_coordinates_come_along(mesh):
    x = Scalar(
        np.ones((2, 27)),
        dims=("run", "node"),
        coords={"lab": ("run", ["a", "b"]), "side": ("node", [0] * 27)},
    )
    x = Fields({"T": x})["T"]
    results = [mesh.mean(x), mesh.to_elements(x), mesh.probe(x, POINTS), mesh.integrate(x), mesh.gradient(x)]
    assert [result.name for result in results] == ["T", "T", "T", "integrate(T)", "gradient(T)"]
    assert all(
        result.coords["lab"].tolist() == ["a", "b"] and "side" not in result.coords for result in results
    )
    assert mesh.cylindrical(mesh.gradient(x)).mesh is mesh


def test_a_field_on_the_wrong_axis_is_pointed_to_the_transfer(mesh):
    with pytest.raises(AxisError, match=r"gradient: .* mesh.to_nodes\(x\)"):
        mesh.gradient(mesh.volume)


def test_probes_find_the_cells_of_a_strongly_graded_grid_far_from_the_origin():
    ticks = 1e3 + np.geomspace(1e-6, 1, 13)
    grid, rows = unit_box("hex8", 12)
    mesh = Mesh(ticks[(12 * grid).round().astype(int)], {"hex8": rows})
    points = 1e3 + 10 ** RANDOM.uniform(-6, 0, (2000, 3))
    expected = (np.searchsorted(ticks, points) - 1) @ [144, 12, 1]
    assert_allclose(mesh.probe(Scalar(np.arange(12**3), dims="element"), points), expected)


def test_a_probe_finds_the_bulge_of_a_curved_element_and_not_its_hollow():
    angles = np.radians([-20, -20, 100, 100, -20, 40, 100, 40])
    radii = np.array([1, 2, 2, 1, 1.5, 2, 1.5, 1])
    mesh = Mesh(np.c_[radii * np.cos(angles), radii * np.sin(angles)], {"quad8": [range(8)]})
    found = mesh.probe(mesh.position, [[1.92, 0], [0.6, 0.5]], fill_value=math.nan).to_numpy()
    assert_allclose(found, [[1.92, 0, 0], [math.nan] * 3], atol=1e-12)


def test_a_point_outside_raises_or_is_filled(mesh):
    x = field(mesh, "element", SR2, time=2)
    with pytest.raises(ValueError, match=r"point \(1.01, 0.5, 0.5\) is outside the mesh.* fill_value"):
        mesh.probe(x, [[0.5] * 3, [1.01, 0.5, 0.5]])
    with pytest.raises(ValueError, match="outside the elements that the field covers"):
        mesh.probe(x.isel(element=[0]), [0.9] * 3)
    filled = mesh.probe(x, [[0.1] * 3, [2] * 3, [math.nan] * 3], fill_value=7)
    assert filled.dims == ("time", "point", "sr2")
    assert_allclose(filled.to_numpy()[:, 0], x.to_numpy()[:, 0])
    assert_allclose(filled.to_numpy()[:, 1:], 7)
    assert mesh.probe(x, np.zeros((0, 3))).shape == (2, 0, 6)


def test_a_line_reaches_a_curved_surface_at_every_angle():
    mesh = ring("quad8")
    for angle in np.radians(np.arange(0, 91, 7)):
        direction = np.array([np.cos(angle), np.sin(angle)])
        found = mesh.line(mesh.position, direction, 2 * direction, n=2).to_numpy()[:, :2]
        assert_allclose(found, [direction, 2 * direction], atol=2e-4)


@pytest.mark.parametrize("name", ["tri3", "quad8", "tet4", "wedge6", "pyramid5", "hex8", "hex27"])
def test_a_tolerance_takes_the_nearest_point(name):
    """The box is sheared, so that the nearest point is not that of the nearest coordinates."""
    grid, rows = unit_box(name)
    shear = np.eye(grid.shape[1]) + 0.6 * np.eye(grid.shape[1], k=1)
    mesh, points = (
        Mesh(grid @ shear.T, {name: rows}),
        np.random.default_rng(0).uniform(-2, 3, (50, len(shear))),
    )
    nearest = np.array([shear @ lsq_linear(shear, point, (0, 1), "bvls").x for point in points])
    found = mesh.probe(mesh.position, points, tolerance=math.inf).to_numpy()[:, : len(shear)]
    assert_allclose(found, nearest, atol=1e-5)
    near = mesh.quantify("m").probe(mesh.volume, points, tolerance=Scalar(900).quantify("mm"), fill_value=-1)
    assert (near.to_numpy() > 0).tolist() == (np.linalg.norm(points - nearest, axis=1) < 0.9).tolist()
    with pytest.raises(ValueError, match="tolerance is a distance"):
        mesh.probe(mesh.position, points, tolerance=-1)


def test_a_point_beside_a_thin_wall_is_outside():
    grid, rows = unit_box("hex8", 1)
    mesh = Mesh(grid * [100, 100, 0.5], {"hex8": rows})
    found = mesh.probe(mesh.position.component("z"), [[50, 50, 0.51], [50, 50, 0.6]], fill_value=-1)
    assert_allclose(found, [0.5, -1])


def test_a_boundary_in_single_precision_holds_the_points_that_were_meant_for_it():
    mesh = Mesh(np.float32([[100.0], [100.1]]), {"bar2": [[0, 1]]})
    assert np.float32(100.1).item() < 100.1
    assert mesh.probe(Scalar([0, 1], dims="node"), [100.1]).item() == pytest.approx(1)


def test_where_elements_meet_a_probe_takes_that_of_most_dimensions_and_then_the_first(rod):
    mesh = mixed()
    assert_allclose(mesh.probe(mesh.volume, [[1, 1, 2], [3, 0, 0], [5, 0, 0]]), [8, 3, 3])
    assert_allclose(rod.probe(rod.volume, [[1], [1 + 1e-8], [4]]), [1, 3, 3])


def test_points_may_have_any_axes(mesh):
    other, x = distorted("tet4"), stretch(mesh, [1, 2])
    assert_close(mesh.probe(x, other.position), stretch(other, [1, 2]), atol=1e-12)
    path = Vec(POINTS, dims="time")
    assert_allclose(mesh.probe(x, path).to_numpy(), [[1], [2]] * np.array(POINTS))


def test_a_line_runs_from_its_start_to_its_end(mesh):
    profile = mesh.line(mesh.position, (0, 0.2, 1), Vec([0.6, 1, 1]))
    assert_allclose(profile.coords["distance"], np.linspace(0, 1, 100))
    assert_allclose(profile.to_numpy(), np.linspace((0, 0.2, 1), (0.6, 1, 1), 100), atol=1e-12)
    with pytest.raises(ValueError, match="at least 2"):
        mesh.line(mesh.position, (0, 0, 0), (1, 1, 1), n=1)


@pytest.mark.parametrize("axis", ["node", "element"])
@pytest.mark.parametrize(
    ("cls", "names"),
    [(Vec, "r t z"), (SR2, "rr tt zz tz rz rt"), (WR2, "zt rz tr"), (R2, "rr rt rz tr tt tz zr zt zz")],
)
def test_cylindrical_components(mesh, axis, cls, names):
    x, origin = field(mesh, axis, cls, time=2).isel({axis: [5, 2, 3]}).assign_attrs(units="Pa"), [9, 2, -1]
    places = (mesh.position if axis == "node" else mesh.centroid).sel({axis: x.coords[axis]})
    _, y, z = (places.to_numpy() - origin).T
    cos, sin, zero = np.cos(np.arctan2(z, y)), np.sin(np.arctan2(z, y)), 0 * y
    frame = {"r": np.c_[zero, cos, sin], "t": np.c_[zero, -sin, cos], "z": np.c_[zero + 1, zero, zero]}
    full = {SR2: r2_from_sr2, WR2: r2_from_wr2}.get(cls, cls)(x).to_numpy()
    for direction in ("x", (3, 0, 0)):
        found = mesh.cylindrical(x, direction, origin)
        assert list(found) == names.split()
        for name, value in found.items():
            formula = "tpi,pi->tp" if cls is Vec else "tpij,pi,pj->tp"
            assert_allclose(value, np.einsum(formula, full, *[frame[letter] for letter in name]))
            assert (value.attrs["units"], value.coords[axis].tolist()) == ("Pa", x.coords[axis].tolist())


def test_the_axis_of_an_axisymmetric_mesh_is_the_default_and_has_its_own_nodes():
    mesh = distorted("quad4").axisymmetric("y")
    found = mesh.cylindrical(sym(R2(np.diag([1.0, 2, 3]))).expand_dims(node=9))
    assert_allclose([found[name] for name in ("rr", "zz", "tt")], [[1] * 9, [2] * 9, [3] * 9])


def test_cylindrical_refuses_what_has_no_such_components(mesh):
    with pytest.raises(TypeError, match="a Vec, an SR2, a WR2 or an R2, not Scalar"):
        mesh.cylindrical(mesh.volume)
    for axis in ("r", (0, 0, 0)):
        with pytest.raises(ValueError, match="axis (is 'x'|has no)"):
            mesh.cylindrical(mesh.position, axis)

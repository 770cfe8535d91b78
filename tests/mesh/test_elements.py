"""Every element type, against exact answers and against VTK's reference elements."""

import math

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.integrate import dblquad, quad
from scipy.spatial.transform import Rotation

from neml2 import Mesh
from neml2._mesh import ELEMENT_TYPES
from neml2._mesh._reference import clamped, node_points, shape_functions
from neml2._mesh._search import OVERSHOOT
from neml2.io._exodus._elements import exodus_name, exodus_order, from_exodus
from neml2.types import R2, Scalar, Vec
from tests.mesh.meshes import TYPES, dimension_of, distorted, is_quadratic, shaken, unit_box

SLOPE = np.array([[2.0, -3, 5], [7, 1, -4], [0.5, 6, 9]])
QUADRATIC = list(filter(is_quadratic, TYPES))
SURFACES = [name for name in TYPES if dimension_of(name) == 2]


def linear(position):
    return R2(SLOPE) @ position + Vec([1, 2, 3])


@pytest.mark.parametrize("name", TYPES)
def test_distorted_elements_fill_their_box(name):
    mesh, dimension = distorted(name), dimension_of(name)
    volume = mesh.volume.to_numpy()
    assert volume.std() > 0 or name.startswith("bar")
    assert volume.sum() == pytest.approx(1, abs=1e-13)
    assert_allclose(volume @ mesh.centroid.to_numpy(), 0.5 * (np.arange(3) < dimension), atol=1e-13)


@pytest.mark.parametrize("name", [name for name in QUADRATIC if dimension_of(name) > 1])
def test_a_body_with_a_curved_face_has_its_exact_volume(name):
    # x stays and the last coordinate is stretched by 1 + x, above a parabola.
    points, connectivity = unit_box(name)
    x, last = points[:, 0], points[:, -1]
    mesh = Mesh(np.c_[points[:, :-1], last * (1 + x) + x**2 + last**2 / 6], {name: connectivity})
    assert mesh.volume.sum().item() == pytest.approx(3 / 2 + 1 / 6, abs=1e-13)
    assert mesh.integrate(mesh.position.component("x")).item() == pytest.approx(5 / 6 + 1 / 12, abs=1e-13)


@pytest.mark.parametrize("name", TYPES)
def test_a_linear_field_is_exact(name):
    mesh, dimension = distorted(name), dimension_of(name)
    u, is_spanned = linear(mesh.position), np.arange(3) < dimension
    gradient = mesh.gradient(u).to_numpy()
    assert_allclose(gradient, np.broadcast_to(SLOPE * is_spanned, gradient.shape), atol=1e-11)
    assert_allclose(mesh.to_elements(u).to_numpy(), linear(mesh.centroid).to_numpy(), atol=1e-13)
    inner = np.random.default_rng(1).random((100, 3)) * is_spanned
    points = Vec(np.r_[inner, inner.round(), mesh.position.to_numpy()], dims="point")
    assert_allclose(mesh.probe(u, points).to_numpy(), linear(points).to_numpy(), atol=1e-10)


@pytest.mark.parametrize("name", QUADRATIC)
def test_a_quadratic_field_is_exact_in_straight_quadratic_elements(name):
    def field(points):
        return (points @ SLOPE[0, : points.shape[1]] + 1) * points.sum(1)

    nodes, connectivity = unit_box(name)
    mesh, points = Mesh(nodes, {name: connectivity}), np.random.default_rng(2).random((50, nodes.shape[1]))
    assert_allclose(mesh.probe(Scalar(field(nodes), dims="node"), points), field(points), atol=1e-12)
    assert mesh.mean(Scalar(nodes[:, 0] ** 2, dims="node")).item() == pytest.approx(1 / 3, abs=1e-14)


@pytest.mark.parametrize("name", TYPES)
def test_either_hand_gives_the_same(name):
    mesh = distorted(name)
    mirrored = Mesh(mesh.position.to_numpy() * [-1, 1, 1], {name: unit_box(name)[1]})
    assert_allclose(mirrored.volume, mesh.volume, rtol=1e-12)
    assert_allclose(mirrored.gradient(mirrored.position).to_numpy()[:, 0, 0], 1)


@pytest.mark.parametrize("name", [name for name in TYPES if dimension_of(name) < 3])
def test_bars_and_shells_may_lie_anyhow_in_space(name):
    flat, turn = distorted(name), Rotation.from_rotvec([0.3, -1.1, 0.7]).as_matrix()
    mesh = Mesh(flat.position.to_numpy() @ turn.T, {name: unit_box(name)[1]})
    along = turn[:, : dimension_of(name)]
    assert_allclose(mesh.volume, flat.volume, rtol=1e-12)
    assert_allclose(mesh.gradient(linear(mesh.position)).to_numpy()[-1], SLOPE @ along @ along.T, atol=1e-11)
    point = Vec(along @ [0.3, 0.6][: dimension_of(name)])
    assert_allclose(mesh.probe(linear(mesh.position), point).to_numpy(), linear(point).to_numpy())
    with pytest.raises(ValueError, match="outside the mesh"):
        mesh.probe(mesh.position, point + Vec(0.02 * turn[:, 2]))


def test_a_curved_bar_has_the_length_of_its_parabola():
    mesh = Mesh([[0, 0], [1, 1], [0.5, 0.25]], {"bar3": [[0, 1, 2]]})
    assert mesh.volume.item() == pytest.approx(quad(lambda x: math.hypot(1, 2 * x), 0, 1)[0], rel=1e-13)


@pytest.mark.parametrize("name", [name for name in SURFACES if is_quadratic(name) or "quad" in name])
def test_a_curved_shell_has_the_area_of_its_saddle(name):
    points, connectivity = unit_box(name, 1)
    mesh = Mesh(np.c_[points, points.prod(1)], {name: connectivity})
    exact = dblquad(lambda x, y: math.hypot(1, x, y), 0, 1, 0, 1)[0]
    assert mesh.volume.sum().item() == pytest.approx(exact, rel=2e-9)


@pytest.mark.parametrize("name", SURFACES)
@pytest.mark.parametrize("axis", "xy")
def test_a_square_sweeps_out_a_tube(name, axis):
    points, connectivity = unit_box(name)
    mesh = Mesh(shaken(points, 0.006) + 1, {name: connectivity}).axisymmetric(axis)
    assert mesh.volume.sum().item() == pytest.approx(3 * math.pi, rel=1e-13)
    radius = mesh.position.component("yx"["xy".index(axis)])
    assert mesh.integrate(radius).item() == pytest.approx(2 * math.pi * 7 / 3, rel=1e-13)


@pytest.mark.parametrize("name", TYPES)
def test_no_element_bulges_beyond_the_box_that_the_search_gives_it(name):
    kind = ELEMENT_TYPES[name]
    points = clamped(kind.shape, 1.2 * torch.rand(2000, kind.shape.dimension, dtype=torch.float64) - 0.1)
    assert shape_functions(kind, points)[:, 0, len(kind.shape.corners) :].abs().sum(-1).max() < OVERSHOOT


@pytest.mark.parametrize("name", TYPES)
def test_nodes_are_in_the_order_of_vtk(name):
    vtk, kind = pytest.importorskip("vtk"), ELEMENT_TYPES[name]
    generic = vtk.vtkGenericCell()
    generic.SetCellType(kind.vtk_cell)
    cell = generic.GetRepresentativeCell()
    if "Lagrange" in cell.GetClassName():
        cell.GetPoints().SetNumberOfPoints(kind.vtk_nodes)
        cell.GetPointIds().SetNumberOfIds(kind.vtk_nodes)
        if kind.shape.name == "wedge":
            cell.SetOrder(2, 2, 2, kind.vtk_nodes)
        cell.Initialize()
    assert cell.GetNumberOfPoints() == kind.vtk_nodes
    theirs = np.reshape(cell.GetParametricCoords()[: 3 * kind.vtk_nodes], (-1, 3))
    ours = node_points(kind)[: kind.vtk_nodes]
    if name == "pyramid19":  # which VTK does not draw as a cube
        ours = np.c_[(ours[:, :2] - 0.5) * (1 - ours[:, 2:]) + 0.5, (1 + ours[:, 2]) / 2]
    elif kind.shape.name == "pyramid":
        ours, theirs = np.delete(ours, 4, 0), np.delete(theirs, 4, 0)
    assert_allclose(ours, theirs[:, : kind.shape.dimension], atol=1e-6)


@pytest.mark.parametrize("name", ELEMENT_TYPES)
def test_the_exodus_name_of_a_type_leads_back_to_it(name):
    kind = ELEMENT_TYPES[name]
    for dimension in range(max(kind.shape.dimension, 1), 4):
        assert from_exodus(exodus_name(kind, dimension), len(kind.nodes), dimension) == kind
    assert sorted(exodus_order(kind)) == list(range(len(kind.nodes)))


@pytest.mark.parametrize(
    ("spelling", "nodes", "dimension", "name"),
    [
        ("hex", 20, 3, "hex20"),
        ("SHELL", 3, 3, "tri3"),
        ("SHELL", 3, 2, "bar3"),
        ("TRISHELL4", 4, 3, "tri4"),
        ("truss ", 2, 3, "bar2"),
        ("HEXSHELL", 12, 3, None),
        ("NSIDED", 4, 2, None),
        ("TETRA", 20, 3, None),
    ],
)
def test_the_spellings_of_exodus(spelling, nodes, dimension, name):
    assert from_exodus(spelling, nodes, dimension) == ELEMENT_TYPES.get(name)


CORNERS = np.array([[0, 0, 0], [2, 0, 0], [0, 3, 0], [0, 0, 5], [2, 0, 5], [0, 3, 5], [2, 3, 0.0]])


@pytest.mark.parametrize(
    ("name", "nodes", "volume", "centroid"),
    [
        *[("hex8", x, 5, [0.5, 0.75, 1.25]) for x in ("01233333", "01223333", "01203333")],
        ("wedge6", "012333", 5, [0.5, 0.75, 1.25]),
        *[("pyramid5", x, 5, [0.5, 0.75, 1.25]) for x in ("01233", "01223")],
        *[("hex8", x, 15, [2 / 3, 1, 2.5]) for x in ("01223455", "01432255")],
        ("hex8", "01623333", 10, [0.75, 1.125, 1.25]),
        *[("quad4", x, 3, [2 / 3, 1, 0]) for x in ("0122", "0120")],
    ],
)
def test_a_simpler_shape_stored_with_repeated_nodes(name, nodes, volume, centroid):
    mesh = Mesh(CORNERS, {name: [list(map(int, nodes))]})
    assert mesh.volume.item() == pytest.approx(volume)
    assert_allclose(mesh.centroid.to_numpy()[0], centroid, atol=1e-13)
    slope = SLOPE * [1, 1, name != "quad4"]
    assert_allclose(mesh.gradient(linear(mesh.position)).to_numpy()[0], slope, atol=1e-12)
    point = Vec([0.3, 0.2, 0.1 * (name != "quad4")])
    assert_allclose(mesh.probe(linear(mesh.position), point).to_numpy(), linear(point).to_numpy())


@pytest.mark.parametrize(
    ("name", "nodes"), [("hex8", "01234555"), ("wedge6", "016233"), ("hex9", "012333336")]
)
def test_a_shape_that_is_only_padded_with_its_last_node_is_refused(name, nodes):
    with pytest.raises(ValueError, match="element 1.*repeats nodes"):
        _ = Mesh(CORNERS, {name: [list(map(int, nodes))]}).volume


def test_an_element_counts_once_at_a_node_that_it_repeats():
    mesh = Mesh([[0, 0], [1, 0], [1, 1], [0, 1], [3, 1]], {"quad4": [[0, 1, 2, 3], [1, 4, 2, 2]]})
    assert_allclose(mesh.to_nodes(Scalar([10, 40], dims="element")).to_numpy(), [10, 25, 25, 10, 40])


@pytest.mark.parametrize("size", [1e-6, 1, 1e3])
def test_a_plane_mesh_may_have_rounding_in_z(size):
    points = size * np.array([[1, 0, 0], [2, 0, 1e-14], [2, 1, -1e-14], [1, 1, 0]])
    mesh = Mesh(points, {"quad4": [[0, 1, 2, 3]]})
    assert mesh.axisymmetric("y").volume.item() == pytest.approx(3 * math.pi * size**3, rel=1e-12, abs=0)
    with pytest.raises(ValueError, match="inside out"):
        _ = mesh.displaced(Vec(points * [-2, 0, 0], dims="node")).volume
    with pytest.raises(ValueError, match="plane z = 0"):
        Mesh(points * [1, 1, 1e10], {"quad4": [[0, 1, 2, 3]]}).axisymmetric("y")

"""Boundaries and sections."""

import itertools
import math

import numpy as np
import pytest
import torch
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import neml2
from neml2 import AxisError, Fields, Mesh
from neml2.testing import assert_allclose
from neml2.types import SR2, Scalar, Vec, inner
from tests.mesh.meshes import (
    CELL,
    TYPES,
    dimension_of,
    distorted,
    mixed,
    ring,
    shaken,
    unit_box,
    with_full_rule,
)

SLOPE = Vec([3.0, -2.0, 5.0])


def size(face):
    return face.mesh.integrate(inner(face.normal, face.normal)).item()


def bent(name):
    """A box whose outer faces are warped, and curved if they can be."""
    points, connectivity = unit_box(name)
    noise = np.random.default_rng(1).uniform(-0.004, 0.004, points.shape)
    return Mesh(points + 0.1 * np.sin(2 * np.roll(points, 1, -1)) + noise, {name: connectivity})


def box_section(origin, normal):
    """The size of a plane's cut through the unit line, square or cube."""
    corners = np.array(list(itertools.product([0.0, 1], repeat=len(normal))))
    heights = (corners - origin) @ normal
    pairs = itertools.product(zip(corners, heights, strict=True), repeat=2)
    points = np.array([a + (b - a) * s / (s - t) for (a, s), (b, t) in pairs if s <= 0 <= t and s < t])
    within = points @ np.linalg.svd(np.array([normal], float))[2][1:].T
    return ConvexHull(within).volume if len(normal) == 3 else np.ptp(within) if len(normal) == 2 else 1


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("hand", [1, -1])
def test_the_divergence_theorem(name, hand):
    mesh = bent(name)
    mesh = Mesh(
        hand * mesh.position.to_numpy()[:, :1] * [1, 0, 0] + mesh.position.to_numpy() * [0, 1, 1],
        {name: unit_box(name)[1]},
    )
    skin = Fields(mesh=mesh).boundary()
    total = skin.mesh.integrate(inner(skin.position, skin.normal)).item()
    assert total == pytest.approx(dimension_of(name) * mesh.volume.sum().item(), rel=1e-11)


@pytest.mark.parametrize("name", TYPES)
def test_linear_fields_are_exact_on_a_surface(name):
    mesh = with_full_rule(bent(name), name)
    run = Fields({"a": inner(mesh.position, SLOPE), "b": inner(mesh.to_qp(mesh.position), SLOPE)}, mesh=mesh)
    for face in (run.boundary(), run.section((0.45, 0.5, 0.5), (1, 0.2, 0.3))):
        for field in (face.a, face.b):
            assert_allclose(field, inner(face.position, SLOPE), atol=1e-9)


@pytest.mark.parametrize("name", TYPES)
def test_a_section_counts_nothing_twice(name):
    dimension, (points, connectivity) = dimension_of(name), unit_box(name)
    even, uneven = [Fields(mesh=mesh) for mesh in (Mesh(points, {name: connectivity}), distorted(name))]
    through_nodes = [(0.5, (1, 0, 0)), (0.5, (-1, 1, 0)), (0.5, (1, 1, 1)), (0.5 + 1e-10, (1, 2, 1))]
    at_the_ends = [(0, (1, 0, 0)), (0, (-1, 0, 0)), (1, (1, 0, 0)), (1 + 1e-7, (1, 1e-8, 0)), (1, (-1, 0, 0))]
    for at, normal in [*through_nodes, *at_the_ends, (0.37, (3, 1, -2))]:
        origin, normal = np.full(dimension, at), np.array(normal[:dimension], float)
        expected = 1 if at in (0, 1, 1 + 1e-7) else box_section(origin, normal)
        for run in (even, uneven):
            cut = run.section(origin, normal)
            force = cut.mesh.integrate(cut.normal).to_numpy()[:dimension]
            np.testing.assert_allclose(
                force, expected * normal / np.linalg.norm(normal), atol=1e-5 if "pyramid" in name else 1e-7
            )


def test_a_section_in_an_interface_has_the_values_behind_it():
    """Also at a shoulder, where the two sides share no nodes."""
    points = [
        *CELL[:8],
        *(CELL[:8] * [1, 1, 0.5] + [1, 0, 0]),
        *(CELL[:8] * [1, 1, 0.5] + [1, 0, 0.5]),
        *np.add(CELL[:8], [1, 0, 1]),
    ]
    mesh = Mesh(points, {"hex8": np.arange(32).reshape(4, 8)})
    run = Fields({"a": Scalar([1.0, 10, 10, 100], dims="element")}, mesh=mesh)
    forward, backward = [run.section((1, 0, 0), (sign, 0, 0)) for sign in (1, -1)]
    assert [x.mesh.integrate(x.a).item() for x in (forward, backward)] == pytest.approx([1, 110])
    assert sorted(set(backward.coords["parent"])) == [2, 3, 4]


@pytest.mark.parametrize("name", ["hex20", "hex27", "tet10", "wedge15"])
def test_a_section_follows_curved_faces(name):
    run = Fields(mesh=ring(name))
    assert size(run.section((0, 0, 0.3), (0, 0, 1))) == pytest.approx(run.mesh.volume.sum().item(), rel=2e-4)
    assert size(run.section((0, 0, 0.5), (0.1, 0.05, 1))) == pytest.approx(
        0.75 * math.pi * 1.0125**0.5, rel=3e-4
    )


@pytest.mark.parametrize("name", ["quad8", "tri6", "hex20", "tet10"])
def test_a_plane_that_grazes_an_edge_between_its_nodes(name):
    normal = np.array([np.cos(0.69), np.sin(0.69), 0])
    cut = Fields(mesh=ring(name)).section(1.996 * normal, normal)
    assert size(cut) == pytest.approx(2 * math.sqrt(4 - 1.996**2), rel=0.02)


@pytest.mark.parametrize("name", ["hex8", "hex20", "tet10"])
def test_a_section_between_elements_of_a_thin_pipe(name):
    points, connectivity = unit_box(name, 4)
    radius, angle = 500 + 0.5 * points[:, 0], np.pi / 16 * points[:, 1]
    mesh = Mesh(
        np.c_[radius * np.cos(angle), radius * np.sin(angle), 400 * points[:, 2]], {name: connectivity}
    )
    assert size(Fields(mesh=mesh).section((0, 0, 100), "z")) == pytest.approx(
        mesh.volume.sum().item() / 400, rel=1e-4
    )


@pytest.mark.parametrize("name", ["hex8", "hex20", "tet10"])
@pytest.mark.parametrize("at", [0, 5, 10])
def test_a_section_finds_faces_that_a_text_file_has_rounded(name, at):
    points, connectivity = unit_box(name, 4)
    turn = Rotation.from_rotvec([0.3, -0.5, 0.7]).as_matrix()
    mesh = Mesh((10 * points @ turn.T + 1500).round(2), {name: connectivity})
    for sign in (1, -1):
        cut = Fields(mesh=mesh).section(1500 + at * turn[:, 0], sign * turn[:, 0])
        assert size(cut) == pytest.approx(100, rel=2e-3)


def test_the_fields_of_a_surface_know_their_mesh():
    run = Fields(mesh=distorted("wedge6"))
    skin, other = run.boundary(), run.section((0.3, 0, 0), "x")
    np.testing.assert_allclose(skin.position.mean(weights="volume").to_numpy(), 0.5)
    with pytest.raises(AxisError, match="differ in volume"):
        skin.position.mean("element")
    with pytest.raises(AxisError, match="another mesh"):
        skin.mesh.integrate(other.position)


@pytest.mark.parametrize("name", ["hex8", "tet10"])
def test_the_jacobian_of_a_force(name):
    mesh = distorted(name, node_sets={"top": np.flatnonzero(unit_box(name)[0][:, 2] == 1)})

    def force(p):
        run = Fields({"p": p * mesh.position.component("z")}, mesh=mesh)
        return sum([x.mesh.integrate(x.p) for x in (run.boundary("top"), run.section((0, 0, 0.4), "z"))])

    assert neml2.jacobian(force, Scalar(3.0)).data.item() == pytest.approx(1.4)


def test_collapsed_elements_have_no_collapsed_sides():
    prisms = [[0, 1, 2, 2, 4, 5, 6, 6], [0, 2, 3, 0, 4, 6, 7, 4]]
    tetrahedra = [
        [int(x) for x in word + word[3] * 4] for word in ["0126", "0236", "0376", "0746", "0456", "0516"]
    ]
    for rows in (prisms, tetrahedra):
        run = Fields(mesh=Mesh(CELL[:8], {"hex8": rows}))
        assert (size(run.boundary()), size(run.section((0, 0, 0.3), (0, 0, 1)))) == pytest.approx((6, 1))


def test_the_edge_and_the_section_of_a_shell_have_normals_within_it():
    run = Fields(
        mesh=Mesh(
            [[0, 0, 0], [3, 0, 4], [3, 2, 4], [0, 2, 0]], {"quad4": [range(4)]}, node_sets={"end": [1, 2]}
        )
    )
    for face in (run.boundary("end"), run.section((1, 0, 0), (1, 0, 0))):
        np.testing.assert_allclose(face.mesh.integrate(face.normal).to_numpy(), [1.2, 0, 1.6], atol=1e-14)


def test_a_body_of_revolution():
    run = Fields(mesh=distorted("quad8").axisymmetric("y"))
    skin = run.boundary()
    assert skin.mesh.mean(inner(skin.position, skin.normal)).item() == pytest.approx(
        3 * math.pi / (4 * math.pi)
    )
    assert size(run.section((0, 0.4), (0, 1))) == pytest.approx(math.pi)
    assert size(run.section((0.3, 0), (1, 0))) == pytest.approx(0.6 * math.pi)
    with pytest.raises(ValueError, match="lie on the axis"):
        run.section((0, 0), (1, 0))


@pytest.fixture
def bar():
    """A cube of two materials in millimetres, under a stress that grows with time."""
    points, connectivity = unit_box("hex8")
    sets = {"end": np.flatnonzero(points[:, 0] == 1), "middle": np.flatnonzero(points[:, 0] == 0.5)}
    blocks = {"steel": ("hex8", connectivity[:4]), "copper": ("hex8", connectivity[4:])}
    mesh = Mesh(shaken(points, 0.1) * [0, 1, 1] + points * [1, 0, 0], blocks, node_sets=sets).quantify("mm")
    time = Scalar([1, 2], dims="time", coords={"time": [0.5, 1.0]})
    block = Scalar(
        np.repeat([1, 2], 4), dims="element", coords={"phase": ("element", ["bcc"] * 4 + ["fcc"] * 4)}
    )
    stress = (time * (1 + 0 * block) * SR2.fill(100, 0, 0, 0, 0, 20)).quantify("MPa")
    return Fields(
        {"stress": stress, "u": 0.1 * time * mesh.position, "block": block, "load": time}, mesh=mesh
    )


def test_the_force_on_a_set_has_axes_and_units(bar):
    face = bar.boundary("end")
    force = face.mesh.integrate(face.stress @ face.normal).to_units("N")
    np.testing.assert_allclose(force.to_numpy(), [[100, 20, 0], [200, 40, 0]], atol=1e-12)
    assert (force.dims, face.u.dims, face.load.dims) == (
        ("time", "vec"),
        ("time", "element", "qp", "vec"),
        ("time",),
    )
    assert (face.block.to_numpy().tolist(), face.coords["phase"].tolist()) == ([2] * 4, ["fcc"] * 4)
    assert (face.coords["parent"].tolist(), len(face.mesh.elements("copper"))) == ([5, 6, 7, 8], 4)
    assert size(bar.boundary(["end", "end"])) == pytest.approx(1)


def test_a_selection_has_its_own_outside(bar):
    steel = bar.sel(element=bar.mesh.elements("steel")[::-1])
    face = steel.boundary("middle")
    np.testing.assert_allclose(face.mesh.integrate(face.normal).to_numpy(), [1, 0, 0], atol=1e-14)
    assert (size(steel.boundary()), size(steel.section((0, 0.3, 0), (0, 1, 0)))) == pytest.approx((4, 0.5))


def test_a_displaced_mesh(bar):
    moved = Fields(bar, mesh=bar.mesh.displaced(bar.u))
    face = moved.boundary("end")
    np.testing.assert_allclose(face.mesh.integrate(face.stress @ face.normal).to_numpy()[:, 0], [121, 288])
    assert size(moved.sel(time=1).section((1.1, 0, 0), (1, 0, 0))) == pytest.approx(1.44)
    with pytest.raises(AxisError, match="changes along 'time'"):
        moved.section((0.3, 0, 0), (1, 0, 0))


def test_a_gap_spoils_only_the_faces_that_touch_it(bar):
    face = bar.assign(u=bar.u.where(bar.mesh.position.component("x") > 0.9)).boundary("end")
    np.testing.assert_allclose(face.mesh.mean(face.u).to_numpy()[0], [0.1, 0.05, 0.05])


@pytest.mark.parametrize("name", ["hex8", "tet10", "quad8"])
def test_derivatives_pass_to_fields_nodes_and_the_plane(name):
    mesh = bent(name)

    def forces(u, origin):
        moved = mesh.displaced(Vec(u * (torch.arange(3) < dimension_of(name)), dims="node"))
        run = Fields({"p": inner(Vec(u, dims="node") + moved.position, SLOPE)}, mesh=moved)
        faces = run.boundary(), run.section(Vec(origin), (1, 0.2, 0.3))
        return [face.mesh.integrate(face.p * face.normal).data for face in faces]

    inputs = 0 * mesh.position.data, torch.tensor([0.3, 0.5, 0.5], dtype=torch.float64)
    assert torch.autograd.gradcheck(
        lambda *x: tuple(forces(*x)), [x.requires_grad_() for x in inputs], fast_mode=True
    )


@pytest.mark.parametrize("suffix", ["nc", "e", "pvd"])
@pytest.mark.filterwarnings("ignore:.*ParaView")
def test_a_surface_is_saved_like_any_fields(tmp_path, suffix):
    mesh = distorted("wedge6")
    skin = Fields({"x": mesh.position.component("x")}, mesh=mesh).boundary()
    neml2.save(tmp_path / f"skin.{suffix}", skin)
    back = neml2.read(tmp_path / f"skin.{suffix}")
    np.testing.assert_allclose(
        back.mesh.integrate(back.x * back.normal).to_numpy().ravel(), [1, 0, 0], atol=1e-14
    )


def test_mistakes_are_named(bar):
    with pytest.raises(KeyError, match="no node set or side set 'ned'.*'end'"):
        bar.boundary("ned")
    with pytest.raises(ValueError, match="node set 'middle' has no whole side"):
        bar.boundary("middle")
    for origin, normal in [((2, 0, 0), (1, 0, 0)), ((1, 1, 0), (1, 1, 0))]:  # the second touches an edge
        with pytest.raises(ValueError, match=r"plane through \(\d, \d, 0\) with the normal .* misses"):
            bar.section(origin, normal)
    with pytest.raises(ValueError, match="normal has no direction"):
        bar.section((0, 0, 0), (0, 0, 0))
    with pytest.raises(ValueError, match="list of sides is empty"):
        bar.boundary([])
    with pytest.raises(ValueError, match="'normal', and there is one already"):
        bar.assign(normal=bar.u).boundary()
    with pytest.raises(ValueError, match="boundary needs a mesh"):
        Fields({"a": Scalar(1)}).boundary()
    with pytest.raises(AxisError, match="never added"):
        Fields(mesh=mixed()).section((1, 0, 0), (1, 0, 0))

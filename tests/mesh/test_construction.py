"""Building a mesh, its blocks and sets, and what is refused."""

import copy
import math
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from neml2 import AxisError, Fields, Mesh, to_xarray
from neml2._mesh import ELEMENT_TYPES, Block, NodeSet, SideSet, Topology
from neml2.axes import Labels
from neml2.types import Scalar, Vec
from tests.mesh.meshes import CELL, distorted, mixed, unit_box

SQUARE = CELL[:4, :2]


def assembled(position, blocks, node_sets=(), side_sets=()):
    """A mesh as a reader builds it."""
    counts = len(position), sum(len(block.connectivity) for block in blocks)
    ids = [Labels(np.arange(1, count + 1)) for count in counts]
    topology = Topology(position.shape[1], *ids, tuple(blocks), tuple(node_sets), tuple(side_sets))
    return Mesh._of(topology, Vec(np.pad(position, [(0, 0), (0, 3 - position.shape[1])]), dims="node"))


def test_blocks_and_sets_go_by_name_or_id():
    mesh = mixed()
    assert mesh.elements().tolist() == [40, 10, 30, 20]
    assert mesh.elements("skin").tolist() == mesh.elements(2).tolist() == [10]
    assert mesh.elements(7, "solid").tolist() == [40, 30]
    assert mesh.elements(dimension=0).tolist() == mesh.elements("mass", 7, dimension=0).tolist() == [20]
    assert mesh.nodes("base").tolist() == [90, 80, 70, 60]
    assert mesh.position.sel(node=mesh.nodes(5)).to_numpy().tolist() == [[5, 0, 0]]
    assert len(mesh.nodes()) == 9
    assert_allclose(mesh.volume, [8, 4, 3, 0])
    assert_allclose(mesh.centroid.to_numpy(), [[1, 1, 1], [1, 1, 2], [3.5, 0, 0], [5, 0, 0]])


def test_the_repr_lists_what_can_be_asked_for():
    assert repr(mixed()).splitlines() == [
        "Mesh[node=9, element=4] in 3-D",
        "  blocks     1 'solid', 2 'skin', 7, 3 'mass'",
        "  types      1 hex8, 1 quad4, 1 bar2, 1 point1",
        "  node sets  1 'base', 5",
    ]


@pytest.mark.parametrize(
    ("name", "spelling", "side", "axis", "at"),
    [
        *[("hex27", "", side, *place) for side, place in enumerate([(1, 0), (0, 1), (1, 1), (0, 0)], 1)],
        ("hex20", "", 5, 2, 0),
        ("hex8", "", 6, 2, 1),
        ("wedge18", "", 1, 1, 0),
        ("wedge21", "", 5, 2, 1),
        ("tet14", "", 4, 2, 0),
        ("pyramid14", "", 5, 2, 0),
        ("quad9", "", 2, 0, 1),
        ("tri6", "", 1, 1, 0),
        ("bar3", "", 2, 0, 1),
    ],
)
def test_a_side_set_gives_the_nodes_on_its_sides(name, spelling, side, axis, at):
    points, rows = unit_box(name, 1)
    block, sides = Block(1, "", ELEMENT_TYPES[name], rows, spelling), np.array([side])
    mesh = assembled(points, [block], side_sets=[SideSet(4, "face", np.array([0]), sides)])
    assert set(mesh.nodes("face") - 1) == {node for node in rows[0] if points[node, axis] == at}


@pytest.mark.parametrize(
    ("spelling", "side", "nodes"), [("SHELL4", 2, [1, 2, 3, 4]), ("SHELL4", 4, [2, 3]), ("QUAD4", 4, [1, 4])]
)
def test_a_shell_counts_its_faces_before_its_edges(spelling, side, nodes):
    block = Block(1, "", ELEMENT_TYPES["quad4"], np.arange(4)[None], spelling)
    mesh = assembled(CELL[:4], [block], side_sets=[SideSet(1, "", np.array([0]), np.array([side]))])
    assert mesh.nodes(1).tolist() == nodes


def test_an_id_that_two_sets_share_must_be_told_apart():
    block = Block(1, "", ELEMENT_TYPES["quad4"], np.arange(4)[None])
    node_sets = [NodeSet(number, "", np.array([1, 0])) for number in (1, 2)]
    side_sets = [
        SideSet(number, "", np.array([0]), np.array([side])) for number, side in [(1, 1), (2, 2), (3, 9)]
    ]
    mesh = assembled(SQUARE, [block], node_sets, side_sets)
    assert (mesh.nodes(1).tolist(), mesh.nodes(2, kind="side").tolist()) == ([1, 2], [2, 3])
    with pytest.raises(AxisError, match="node set 2 and side set 2, whose nodes differ.*kind='node'"):
        mesh.nodes(2)
    with pytest.raises(ValueError, match="side set 3 has side 9 of a quad4"):
        mesh.nodes(3)


def test_a_part_keeps_its_ids_and_its_share_of_the_sets():
    whole = mixed()
    part = Fields(to_xarray({"volume": whole.volume.sel(element=[30, 10])})).mesh
    assert (part.elements().tolist(), part.nodes().tolist()) == ([10, 30], [80, 50, 40, 30, 20, 10])
    assert (part.nodes("base").tolist(), part.nodes(5).tolist()) == ([80], [10])
    assert_allclose(part.volume, [4, 3])


def test_meshes_compare_and_pickle_by_content():
    mesh = distorted("quad4").axisymmetric("y")
    size = len(pickle.dumps(mesh))
    assert mesh.volume.sum().item() == pytest.approx(math.pi)
    assert len(pickle.dumps(mesh)) == size
    twin = pickle.loads(pickle.dumps(mesh))
    assert (twin, hash(twin), copy.deepcopy(mesh)) == (mesh, hash(mesh), mesh)
    others = [
        distorted("quad4"),
        mesh.displaced(Vec([0, 1, 0])),
        distorted("quad4", element_ids=[4, 3, 2, 1]).axisymmetric("y"),
        distorted("quad4", node_sets={"a": [0]}).axisymmetric("y"),
        Mesh(mesh.position.to_numpy()[:, :2], {"quad4": unit_box("quad4")[1][::-1]}).axisymmetric("y"),
    ]
    assert all(other != mesh for other in others)


def test_a_mesh_does_not_follow_the_arrays_that_it_was_given():
    points, rows = torch.tensor(CELL[:4]), np.arange(4)[None]
    mesh = Mesh(Vec(points, dims="node"), {"quad4": rows})
    points *= 2
    rows[:] = 0
    mesh.volume.data[:] = 7
    assert mesh.volume.item() == pytest.approx(1)


@pytest.mark.parametrize(
    ("elements", "options", "message"),
    [
        ({"quad4": [[1, 2, 3, 4]]}, {}, "element 1, which is row 0 of block 'quad4', .* position 4.* 0 to 3"),
        ({"a": ("tri3", [[0, 1, 2], [0, -1, 2]])}, {"element_ids": [8, 9]}, "element 9, .* 'a', .* -1"),
        ({"tri3": [[0, 1, 2**40]]}, {}, "position 1099511627776"),
        ({"quad4": [[0, 1, 2]]}, {}, r"block 'quad4' has the shape \(1, 3\).* 4 nodes"),
        ({"tri3": [[0, 1, 2], [0, 1]]}, {}, "rows of the connectivity of block 'tri3' differ"),
        ({"tri3": [[0, 1, 2.5]]}, {}, "block 'tri3' holds float64"),
        ({"qaud4": [[0, 1, 2, 3]]}, {}, "no element type 'qaud4'. Did you mean 'quad4'"),
        ({"tet4": [[0, 1, 2, 3]]}, {}, "tet4, whose nodes need 3 coordinates"),
        ([[0, 1, 2]], {}, "must be a mapping"),
        ({"tri3": [[0, 1, 2]]}, {"element_ids": [1, 2]}, "1 elements but 2 ids"),
        ({"tri3": [[0, 1, 2], [0, 2, 3]]}, {"element_ids": [5, 5]}, "element id 5 is given more than once"),
        (
            {"tri3": [[0, 1, 2]]},
            {"node_sets": {"top": [4]}},
            "node set 'top' refers to the node at position 4",
        ),
    ],
)
def test_bad_connectivity_is_named(elements, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Mesh(SQUARE, elements, **options)


@pytest.mark.parametrize(
    ("position", "message"),
    [
        (np.zeros((4, 4)), "1, 2 or 3 real coordinates"),
        (np.zeros((2, 4, 3)), "one row for each node"),
        (Vec(CELL, dims="point"), "need a batch axis 'node'"),
        (Scalar([0, 1]), "must be a Vec or an array"),
    ],
)
def test_bad_positions_are_refused(position, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Mesh(position, {})


def test_an_unknown_block_or_set_is_named():
    with pytest.raises(KeyError, match="no block 'Skin'. It has 1 'solid', .* Did you mean 'skin'"):
        mixed().elements("Skin")
    with pytest.raises(KeyError, match="no node set or side set 'top'. It has 1 'base', 5"):
        mixed().nodes("top")
    with pytest.raises(TypeError, match="Give several one by one"):
        mixed().elements([1, 2])


@pytest.mark.parametrize(
    ("name", "position", "flaw"),
    [
        ("hex8", CELL[:8] * [1, 1, 0], "has no size"),
        ("hex8", CELL[[0, 1, 3, 2, 4, 5, 7, 6]], "is tangled"),
        ("hex8", np.r_[CELL[:7], [[0, 1, np.nan]]], "not finite"),
        ("tet4", CELL[:4] @ [[0.1, 0.7, 0.3], [0.9, 0.2, 0.4], [0, 0, 0]], "has no size"),
        ("quad4", SQUARE[[0, 1, 3, 2]], "is tangled"),
        ("quad4", CELL[[0, 1, 4, 5]], "is tangled"),
        ("bar2", np.ones((2, 3)), "has no size"),
        ("bar3", np.array([[0], [1], [0.99]]), "is tangled"),
    ],
)
def test_a_degenerate_element_is_named_when_it_is_used(name, position, flaw):
    points, rows = unit_box(name, 1)
    points = np.pad(points, [(0, 0), (0, position.shape[1] - points.shape[1])]) + 5
    mesh = Mesh(
        np.r_[points, position],
        {name: [rows[0], len(points) + np.arange(len(position))]},
        element_ids=[3, 17],
    )
    x = Scalar([2, 4], dims="element", coords={"element": [3, 17]})
    for use in (lambda: mesh.volume, lambda: mesh.mean(x), lambda: mesh.gradient(mesh.position)):
        with pytest.raises(ValueError, match=f"element 17, a {name}, is degenerate: it .*{flaw}"):
            use()
    assert mesh.mean(x.drop_sel(element=17)).item() == pytest.approx(2)


def test_a_hexahedron_may_collapse_to_a_wedge_or_a_pyramid_or_be_very_thin():
    mesh = Mesh(CELL, {"hex8": [[0, 1, 2, 2, 4, 5, 6, 6], [0, 1, 2, 3, 8, 8, 8, 8]]})
    assert_allclose(mesh.volume, [1 / 2, 1 / 6])
    assert_allclose(mesh.probe(mesh.position, CELL[[2, 6, 8]]).to_numpy(), CELL[[2, 6, 8]], atol=1e-9)
    assert Mesh(CELL * [1, 1, 1e-9], {"hex8": [range(8)]}).volume.item() == pytest.approx(1e-9)


def test_a_type_that_we_lack_has_no_geometry_and_spoils_no_other():
    known = Block(1, "", ELEMENT_TYPES["tri3"], np.array([[0, 1, 2]]))
    mesh = assembled(SQUARE, [Block(5, "", None, np.array([[0, 2, 3]]), "NSIDED"), known])
    x = Scalar([1, 2], dims="element", coords={"element": [1, 2]})
    for name in ("volume", "centroid"):
        with pytest.warns(UserWarning, match="block 5 has elements of type 'NSIDED'.* NaN"):
            numbers = getattr(mesh, name).to_numpy()
        assert (np.isnan(numbers[0]).all(), np.isnan(numbers[1]).any()) == (True, False)
    with pytest.raises(ValueError, match="block 5 .* 'NSIDED'"):
        mesh.mean(x, skipna=True)
    with pytest.warns(UserWarning, match="block 5 .* hold no point"):
        assert_allclose(mesh.probe(x, [[0.9, 0.1], [0.1, 0.9]], fill_value=0), [2, 0])
    with pytest.warns(UserWarning, match="block 5 .* are left out"):
        assert mesh.to_pyvista({"x": x})["x"].tolist() == [2]
    assert mesh.integrate(x.sel(element=mesh.elements(1))).item() == pytest.approx(1)

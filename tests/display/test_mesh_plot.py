"""Pictures of meshes, judged by their pixels."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from numpy.testing import assert_allclose

from neml2 import AxisError, Fields, Mesh
from neml2._mesh import ELEMENT_TYPES
from neml2.crystal import ipf_color
from neml2.display.plots import _mesh_artists
from neml2.display.scene import _patches
from neml2.types import MRP, SR2, Scalar, Vec
from tests.mesh.meshes import CELL, distorted, mixed, unit_box, with_full_rule

GREYS = {"cmap": "gray", "vmin": 0, "vmax": 1}


@pytest.fixture(autouse=True)
def _draw_coarsely(monkeypatch):
    monkeypatch.setattr(_mesh_artists, "_PIXELS_PER_INCH", 120)
    monkeypatch.setattr(_patches, "_MOST_CELLS", 2000)


def colours_at(axes, points):
    axes.figure.canvas.draw()
    pixels = np.asarray(axes.figure.canvas.buffer_rgba())[::-1, :, :3] / 255
    x, y = axes.transData.transform(points).astype(int).T
    return pixels[y, x]


def length_of_lines(axes):
    lines = [each for each in axes.collections if isinstance(each, LineCollection)]
    return sum(np.linalg.norm(np.diff(ends, axis=0)) for each in lines for ends in each.get_segments())


@pytest.mark.parametrize("name", ["tri3", "quad8", "tet10", "wedge6", "pyramid14"])
def test_a_nodal_field_has_its_colour_at_each_point(name):
    mesh, points = distorted(name), np.random.default_rng(0).uniform(0.05, 0.95, (30, 2))
    x, y, z = [mesh.position.component(axis) for axis in "xyz"]
    is_solid = ELEMENT_TYPES[name].shape.dimension == 3
    axes = mesh.plot(0.2 * x + 0.5 * y + 0.3 * z, view=(0, 0, 1) if is_solid else None, **GREYS)
    assert_allclose(colours_at(axes, points)[:, 0], points @ [0.2, 0.5] + 0.3 * is_solid, atol=0.012)


@pytest.mark.parametrize("name", ["quad4", "hex8"])
def test_a_field_on_integration_points_keeps_its_slope_and_its_jump(name):
    grid, rows = unit_box(name)
    mesh = with_full_rule(Mesh(grid, {name: rows}), name)
    x = mesh.to_qp(mesh.position).component("x")
    run = Fields({"a": 0.5 * x + 0.4 * (x > 0.5)}, mesh=mesh)
    points = np.array([[0.05, 0.3], [0.47, 0.3], [0.53, 0.3], [0.95, 0.7]])
    for fields in [run, run.section((0, 0, 0.3), "z")] if name == "hex8" else [run]:
        axes = fields.mesh.plot(fields.a, view=(0, 0, 1) if name == "hex8" else None, **GREYS)
        assert_allclose(colours_at(axes, points)[:, 0], [0.025, 0.235, 0.665, 0.875], atol=0.012)


@pytest.mark.parametrize("view", [None, (0, 0, 1)])
def test_elements_are_found_by_label_nan_is_grey_and_the_rest_is_blank(view):
    points, rows = unit_box("quad4")
    x = Scalar([0.2, np.nan, 0.6], dims="element", coords={"element": [4, 3, 1]})
    axes = Mesh(points, {"quad4": rows}).plot(x, view=view, **GREYS)
    found = colours_at(axes, [[0.25, 0.25], [0.25, 0.75], [0.75, 0.25], [0.75, 0.75]])
    assert_allclose(found[:, 0], [0.6, 1, 169 / 255, 0.2], atol=0.01)


def test_a_long_face_hides_what_is_behind_it_and_not_what_is_in_front():
    # Sorting faces by the depth of their centres would get one end wrong.
    ramp = [[0, 0, 0], [10, 0, 10], [10, 1, 10], [0, 1, 0]]
    tiles = [CELL[:4] * [1, 0.6, 1] + corner for corner in ([1, 0.2, 3], [8, 0.2, 7])]
    mesh = Mesh(np.concatenate([ramp, *tiles]), {"quad4": np.arange(12).reshape(3, 4)})
    axes = mesh.plot(Scalar([0.5, 0.8, 0.8], dims="element"), view=(0, 0, 1), **GREYS)
    assert_allclose(colours_at(axes, [[1.5, 0.5], [8.5, 0.5]])[:, 0], [0.8, 0.5], atol=0.01)
    assert length_of_lines(axes) == pytest.approx(22 + 3.2, rel=0.01)


@pytest.mark.parametrize(("edges", "count"), [(False, 9), (True, 15), ("red", 15)])
def test_a_cube_shows_the_edges_of_three_faces(edges, count):
    points, rows = unit_box("hex8")
    mesh = Mesh(points, {"hex8": rows})
    axes = mesh.plot(mesh.volume, view=(1, 1, 1), edges=edges)
    assert length_of_lines(axes) == pytest.approx(count * np.sqrt(2 / 3), rel=0.01)


def test_panels_follow_the_deformation_and_share_a_titled_scale():
    mesh, time = distorted("quad4"), Scalar([0.25, 1], dims="time", coords={"time": ([0, 2], {"units": "s"})})
    x = (time + 0 * mesh.volume).assign_attrs(long_name="stress", units="MPa")
    moving = mesh.displaced(time * mesh.position)
    first, last = moving.plot(x * 0.5, col="time", **GREYS)
    assert_allclose(colours_at(first, [[1, 1], [1.8, 1.8]])[:, 0], [0.125, 1], atol=0.01)
    assert_allclose(colours_at(last, [[1.8, 1.8]])[:, 0], [0.5], atol=0.01)
    panels = moving.plot(x, col="time")
    assert [axes.get_title() for axes in panels] == ["time = 0 s", "time = 2 s"]
    assert not panels[0].figure.get_suptitle()
    bar = panels[0].figure.axes[-1]
    assert (bar.get_ylabel(), bar.get_ylim()) == ("stress [MPa]", (0.25, 1))
    assert len(moving.plot(mesh.volume, col="time")) == 2
    assert moving.plot(x.isel(time=[1])).dataLim.x1 == pytest.approx(2)


def test_the_bar_takes_the_name_of_a_field_as_it_is():
    mesh = distorted("quad4")
    axes = mesh.plot(mesh.to_nodes(Fields({"US$ less CA$": mesh.volume})["US$ less CA$"]))
    label = axes.figure.axes[-1].yaxis.label
    assert (label.get_text(), label.get_parse_math()) == ("US$ less CA$", False)


def test_components_are_physical_and_may_be_the_panels():
    panels = distorted("tri3").plot(SR2.fill(0, 0, 0, 0, 0, 0.5).expand_dims(node=9), col="sr2", **GREYS)
    assert panels[5].get_title() == "xy"
    assert colours_at(panels[5], [[0.5, 0.5]])[0, 0] == pytest.approx(0.5, abs=0.01)


def test_bars_and_points_are_drawn_beside_solids():
    mesh = mixed()
    axes = mesh.plot(Scalar([0.1, 0.1, 0.5, 0.8], dims="element"), view=(0, -1, 0), **GREYS)
    axes.figure.set_dpi(200)  # so that a bar is several pixels wide
    assert_allclose(colours_at(axes, [[1, 1], [3.5, 0], [5, 0]])[:, 0], [0.1, 0.5, 0.8], atol=0.02)


def test_the_mesh_alone_has_edges_and_no_colour_bar():
    _, axes = plt.subplots()
    points, rows = unit_box("quad4")
    assert Mesh(points, {"quad4": rows}).plot(ax=axes) is axes
    assert (axes.figure.axes, length_of_lines(axes)) == ([axes], pytest.approx(6))


@pytest.mark.parametrize(
    ("field", "options", "error", "message"),
    [
        (lambda mesh: SR2.identity() * mesh.volume, {}, AxisError, r"no place for 'sr2'.*\.component"),
        (lambda mesh: mesh.volume.expand_dims(time=2), {}, AxisError, r"isel\(time=-1\).*col='time'"),
        (lambda mesh: mesh.volume, {"col": "tmie"}, AxisError, "no axis 'tmie'"),
        (lambda mesh: mesh.volume, {"view": "top"}, ValueError, "direction towards the eye"),
        (lambda mesh: mesh.volume, {"colour": "red"}, TypeError, "no keyword 'colour'"),
        (lambda mesh: mesh.volume, {"section": ((0, 0, 2), "z")}, ValueError, "misses"),
        (lambda mesh: mesh.volume, {"section": (0, 0, 1)}, ValueError, "a point and a normal"),
        (lambda mesh: mesh.volume, {"levels": [2, 1]}, ValueError, "that rise"),
        (lambda mesh: mesh.volume, {"hue": "phase"}, AxisError, "has no 'phase'"),
        (lambda mesh: "phase", {}, TypeError, "hue='phase'"),
        (lambda mesh: mesh.volume.isel(element=[]), {}, ValueError, "no element to draw"),
    ],
)
def test_mistakes_are_explained_and_leave_no_figure(field, options, error, message):
    mesh = distorted("hex8")
    with pytest.raises(error, match=message):
        mesh.plot(field(mesh), **options)
    assert plt.get_fignums() == []


@pytest.mark.parametrize(
    ("height", "warp", "is_plane"), [(0, 1e-14, True), (5, 1e-14, True), (0, 0.01, False)]
)
def test_rounding_in_z_does_not_tilt_a_plane_mesh(height, warp, is_plane):
    points = np.array([[0, 0, 0], [1, 0, warp], [1, 1, 0], [0, 1, -warp]]) + np.array([0, 0, height])
    assert Mesh(points, {"quad4": [[0, 1, 2, 3]]}).plot().axison is is_plane


@pytest.mark.parametrize("name", ["hex8", "tet10", "wedge6"])
def test_a_section_is_flat_and_the_rest_lies_behind_it(name):
    mesh, points = distorted(name), np.random.default_rng(0).uniform(0.05, 0.95, (30, 2))
    x, y, z = [mesh.position.component(axis) for axis in "xyz"]
    axes = mesh.plot(0.2 * x + 0.1 * y + 0.7 * z, view=(0, 0, 1), section=((0, 0, 1.4), (1, 0, 1)), **GREYS)
    heights = np.minimum(1.4 - points[:, 0], 1)
    off_the_crease = abs(points[:, 0] - 0.4) > 0.02
    expected = points @ [0.2, 0.1] + 0.7 * heights
    assert_allclose(colours_at(axes, points)[off_the_crease, 0], expected[off_the_crease], atol=0.012)
    lines = [each for each in axes.collections if isinstance(each, LineCollection)]
    x, y = np.array([ends.mean(0) for each in lines for ends in each.get_segments()]).T
    assert (np.min(np.abs([x, x - 0.4, x - 1, y, y - 1]), 0) < 1e-6).all()


def test_a_section_shows_the_elements_edges_and_not_its_triangles():
    points, rows = unit_box("hex8")
    mesh = Mesh(points, {"hex8": rows})
    axes = mesh.plot(
        mesh.centroid.component("z"), view=(0, 0, 1), section=((0, 0, 0.3), "z"), edges=True, **GREYS
    )
    assert colours_at(axes, [[0.3, 0.2]])[0, 0] == pytest.approx(0.25, abs=0.01)
    assert length_of_lines(axes) < 4 + 2 + 4.1  # the sides' outline is under that of the section


@pytest.mark.parametrize("name", ["tri3", "hex8"])
def test_levels_give_bands_with_sharp_ends(name):
    mesh = distorted(name)
    view = (0, 0, 1) if name == "hex8" else None
    axes = mesh.plot(mesh.position.component("x"), levels=[0.1, 0.3, 0.8], cmap="gray", view=view)
    found = colours_at(axes, [[x, 0.4] for x in (0.08, 0.12, 0.28, 0.32, 0.78, 0.82)])[:, 0]
    assert_allclose(found, np.array([0, 1, 1, 2, 2, 3]) / 3, atol=0.01)
    bar = mesh.plot(83 * mesh.position.component("x"), levels=6).figure.axes[-1]
    assert bar.get_yticks().tolist() == [0, 20, 40, 60, 80, 100]


def test_a_vector_has_arrows_on_the_colours_of_its_magnitude():
    mesh = distorted("quad4")
    x = mesh.position.component("x")
    axes = mesh.plot((x * Vec.fill(0.6, -0.8, 0)).rename("u").quantify("mm"), **GREYS)
    (arrows,) = [each for each in axes.collections if hasattr(each, "U")]
    assert len(arrows.U) == int((x > 0).sum().item())
    assert_allclose(np.c_[arrows.U, arrows.V] / arrows.U.max(), arrows.X[:, None] * [1, -4 / 3])
    assert colours_at(axes, [[0.3, 0.8]])[0, 0] == pytest.approx(0.3, abs=0.012)
    assert axes.figure.axes[-1].get_ylabel() == "magnitude of u [mm]"


def test_hidden_nodes_have_no_arrows():
    points, rows = unit_box("hex8")
    mesh = Mesh(points, {"hex8": rows})
    axes = mesh.plot(mesh.position + Vec.fill(1, 1, 1), view=(1, 1.2, 1.5))
    assert [len(each.U) for each in axes.collections if hasattr(each, "U")] == [27 - 8]


def test_a_label_has_a_legend_and_keeps_its_colour_from_plot_to_plot():
    points, rows = unit_box("quad4")
    mesh = Mesh(points, {"quad4": rows})
    run = Fields({"grain": Scalar(np.array([7, 7, 30, 2]), dims="element")}, mesh=mesh)
    run = run.assign_coords(phase=("element", ["Ti", "Al", "$1 and $2", "Ti"]))
    centres = mesh.centroid.to_numpy()[:, :2]

    def legend(axes):
        key = axes.get_legend()
        return {text.get_text(): x.get_fc()[:3] for text, x in zip(key.texts, key.get_patches(), strict=True)}

    alone = legend(mesh.plot(run.sel(phase=["Ti"]), hue="phase"))
    phases = legend(axes := mesh.plot(run, hue="phase"))
    assert (phases["Ti"], len(set(phases.values()))) == (alone["Ti"], 3)
    assert_allclose(colours_at(axes, centres), [phases[x] for x in run.coords["phase"]], atol=0.01)
    curves = run.grain.expand_dims(time=2).sel(phase=["Al"]).plot(x="time", hue="phase")
    assert to_rgb(curves.lines[0].get_color()) == phases["Al"]
    grains = legend(axes := mesh.plot(run.grain))
    assert (list(grains), axes.get_legend().get_title().get_text()) == (["2", "7", "30"], "grain")
    assert_allclose(colours_at(axes, centres), [grains[x] for x in ("7", "7", "30", "2")], atol=0.01)
    assert len(mesh.plot(run.grain, cmap="gray").figure.axes) == 2


def test_a_coordinate_of_real_numbers_gets_a_bar_with_its_unit():
    points, rows = unit_box("quad4")
    mesh, sizes = Mesh(points, {"quad4": rows}), [0.1, 0.2, 0.7, 0.9]
    run = Fields({"a": mesh.volume}, mesh=mesh).assign_coords(size=("element", sizes, {"units": "mm"}))
    axes = mesh.plot(run, hue="size", **GREYS)
    assert_allclose(colours_at(axes, mesh.centroid.to_numpy()[:, :2])[:, 0], sizes, atol=0.01)
    assert axes.figure.axes[1].get_ylabel() == "size [mm]"


@pytest.mark.parametrize("sign", [1, -1])
def test_extrapolation_past_zero_does_not_centre_the_scale(sign):
    mesh = with_full_rule(Mesh([[0], [1]], {"bar2": [[0, 1]]}), "bar2")
    bar = mesh.plot(Scalar([[0, sign]], 1, dims=("element", "qp"))).figure.axes[1]
    # The line through the Gauss points at ±1/√3 ends at (1 ± √3) / 2.
    assert_allclose(bar.get_ylim(), sorted([0, sign * (1 + 3**0.5) / 2]))


def test_the_colours_of_an_inverse_pole_figure_are_drawn_as_they_are():
    points, rows = unit_box("quad4")
    mesh = Mesh(points, {"quad4": rows})
    colours = ipf_color(MRP.rand(4).named("element"), (0, 0, 1), "cubic")
    axes = mesh.plot(colours)
    assert_allclose(colours_at(axes, mesh.centroid.to_numpy()[:, :2]), colours.to_numpy(), atol=0.01)
    assert axes.figure.axes == [axes]


def test_the_governing_load_case_has_its_name_in_the_legend():
    mesh = Mesh([[0, 0], [1, 0], [1, 1], [0, 1]], {"tri3": [[0, 1, 2], [0, 2, 3]]})
    usage = Scalar(
        [[1, 5], [3, 2], [0, 0]], dims=("case", "element"), coords={"case": ["wind", "snow load", "none"]}
    )
    axes = mesh.plot(usage.idxmax("case"))
    key = axes.get_legend()
    assert [text.get_text() for text in key.texts] == ["wind", "snow load"]
    assert_allclose(
        colours_at(axes, [[0.2, 0.7], [0.7, 0.2]]), [x.get_fc()[:3] for x in key.get_patches()], atol=0.01
    )

"""The saved page, in a browser without a network."""

import re

import numpy as np
import pytest
import torch

import neml2
from neml2 import Fields, Mesh
from neml2.types import Scalar, principal_values, von_mises
from tests.display.browsing import Viewer
from tests.display.viewer.results import SPAN, check_a_tour, element_at, evaluated, result, shade
from tests.mesh.meshes import distorted, mixed, with_full_rule

MARKUP = "</script><img src=x onerror=alert(1)> {} /* data */ \"'\\"


@pytest.fixture
def show(browser, tmp_path):
    errors, pages = [], []

    def opened(explorer, script="", width=900, **options):
        explorer.save(path := tmp_path / f"{len(pages)}.html")
        pages.append(browser.new_page(offline=True, viewport={"width": width, "height": 600}, **options))
        pages[-1].on("pageerror", lambda error: errors.append(error))
        pages[-1].add_init_script(script)
        pages[-1].goto(path.as_uri())
        return Viewer(pages[-1])

    yield opened
    for page in pages:
        page.close()
    assert errors == []


@pytest.fixture
def run():
    return result()


def test_a_tour(show, run):
    check_a_tour(show(run.explore()), run)


def test_each_measure_and_slider_shows_the_library_s_number(show, run):
    viewer = show(run.explore())
    viewer.look_down(*SPAN)
    viewer.pick((1.7, 0.7))
    stress = run.stress.sel(time=2, element=element_at(1, 0, 2))
    for measure, expected in {
        "xy": stress.component("xy"),
        "principal 3": principal_values(stress).sel(principal=3),
        "pressure": -stress.to_numpy()[:3].mean(),
    }.items():
        viewer.choose(measure=measure)
        assert viewer.number() == pytest.approx(float(expected), rel=1e-5)
        assert evaluated(viewer.code(), run).item() == pytest.approx(float(expected))
        low, high = viewer.range()
        assert (low, viewer.colour((1.3, 0.3))) == (-high, shade(expected, low, high, "RdBu_r"))
    viewer.choose(field="rate")
    viewer.slide("slip", 1)
    assert viewer.sliders() == {"time": "2 s", "slip": "prism"}
    assert viewer.code() == f"""run['rate'].sel(time=2, slip="prism", element={element_at(1, 0, 2)})"""
    assert viewer.number() == pytest.approx(evaluated(viewer.code(), run).item(), rel=1e-5)


def test_a_nodal_field_is_interpolated_on_faces_and_in_a_cut(show, run):
    viewer = show(run.explore("heat"))
    viewer.look_down(*SPAN)
    assert viewer.colour((1.3, 2.6)) == shade(1.3 + 2 * 2.6 + 4 * 3, 0, 22)
    viewer.pick((2.1, 0.8))
    assert (viewer.facts()["position"], viewer.number()) == ("(2, 1, 3) mm", 2 + 2 + 12)
    assert evaluated(viewer.code(), run).item() == 16
    viewer.choose(cut="z")
    for step, z in [(30, 0.45), (200, 3), (100, 1.5)]:
        viewer.fill("#cut-place", str(step))
        assert viewer.colour((1.3, 2.6)) == shade(1.3 + 2 * 2.6 + 4 * z, 0, 22)
    viewer.click("#flip")
    assert viewer.colour((1.3, 2.6)) == shade(1.3 + 2 * 2.6 + 4 * 3, 0, 22)
    viewer.choose(cut="x")
    assert [viewer.colour((x, 1.5))[3] for x in (1.9, 2.1)] == [255, 0]


@pytest.mark.parametrize("name", ["tet10", "wedge6", "pyramid14", "hex20"])
def test_a_cut_has_the_numbers_of_a_probe(show, name):
    mesh = distorted(name)
    x, y, z = [mesh.position.component(axis) for axis in "xyz"]
    viewer = show(Fields({"f": (f := x * y + z * z + 1)}, mesh=mesh).explore())
    viewer.uncheck("#edges")
    viewer.look_down((0, 0), (1, 1))
    viewer.choose(cut="z")
    viewer.enter("cut-offset", 0.37)
    for point in np.random.default_rng(0).uniform(0.05, 0.95, (6, 2)):
        assert viewer.colour(point) == shade(mesh.probe(f, [*point, 0.37]), *viewer.range())


def test_the_range_can_be_set_and_reset(show, run):
    viewer = show(run.explore("heat", vmax=44, cmap="gray"))
    viewer.look_down(*SPAN)
    assert (viewer.range(), viewer.colour((1.5, 1.5))) == ([0, 44], shade(16.5, 0, 44, "gray"))
    viewer.enter("low", "1e1")
    assert viewer.colour((1.5, 1.5)) == shade(16.5, 10, 44, "gray")
    viewer.enter("low", "ten")
    assert viewer.colour((1.5, 1.5)) == shade(16.5, 10, 44, "gray")
    viewer.enter("low", 50)
    assert "lies above the upper" in viewer.frame.inner_text("#message")
    viewer.click("#automatic")
    assert viewer.range() == [0, 22]


def test_labels_have_a_legend_and_the_colours_of_a_static_picture(show, run):
    static = run.mesh.plot(run.sel(element=run.mesh.elements("soft")), hue="phase").get_legend()
    viewer = show(run.explore("phase"))
    viewer.look_down(*SPAN)
    assert viewer.frame.locator("#legend li").all_inner_texts() == ["Al", "Ti"]
    assert viewer.colour((0.5, 0.5)) == pytest.approx(np.multiply(255, static.get_patches()[0].get_fc()))
    viewer.pick((0.5, 0.5))
    assert viewer.facts()["value"] == evaluated(viewer.code(), run) == "Ti"


def curve_of(viewer):
    """Its points, in the units of the ticks."""
    points = np.array(re.findall(r"([\d.]+) ([\d.]+)h0", viewer.frame.get_attribute(".curve", "d")), float)
    for column, (anchor, place, shift) in enumerate([("middle", "x", 0), ("end", "y", 4)]):
        ticks = viewer.frame.locator(f"#chart text[text-anchor={anchor}]:not(.title)").all()
        pixels, numbers = zip(
            *[(float(x.get_attribute(place)) - shift, float(x.text_content())) for x in ticks], strict=True
        )
        points[:, column] = np.polyval(np.polyfit(pixels, numbers, 1), points[:, column])
    return points.T


def test_the_history_of_an_element_against_time_or_another_field(show, run):
    viewer = show(run.explore())
    viewer.look_down(*SPAN)
    viewer.pick((0.5, 0.5))
    history = von_mises(run.stress).sel(element=element_at(0, 0, 2)).to_numpy()
    np.testing.assert_allclose(curve_of(viewer), [[0, 0.25, 2], history], atol=0.05)
    viewer.choose(against="force")
    np.testing.assert_allclose(curve_of(viewer), [[0, 5, 10], history], atol=0.05)
    viewer.click("#chart", position={"x": 5, "y": 90})
    assert viewer.sliders() == {"time": "0 s"}


def test_fields_without_a_mesh_get_curves_and_sliders(show, physical, stress):
    run = Fields({"stress": stress, "bare": Scalar(physical[:2, :, 0])})
    viewer = show(run.explore("stress"), "HTMLCanvasElement.prototype.getContext = () => null")
    viewer.choose(measure="xy")
    viewer.slide("grain", 2)
    assert (viewer.picture.is_visible(), viewer.sliders()) == (False, {"time": "1.75 s", "grain": "[2]"})
    np.testing.assert_allclose(curve_of(viewer), [np.arange(8) / 4, physical[:, 2, 5]], atol=0.5)
    assert viewer.number() == physical[7, 2, 5] == pytest.approx(evaluated(viewer.code(), run).item())
    viewer.click("#least")
    assert viewer.number() == physical[0, 0, 5]
    viewer.choose(field="bare")
    viewer.click("#peak")
    assert viewer.number() == physical[1, 2, 0] == evaluated(viewer.code(), run).item()


def test_the_caption_is_that_of_the_field(show, run):
    viewer = show(run.sel(element=105, time=0.25).explore("heat"))
    assert viewer.frame.text_content("#caption") == "time = 0.25 s"
    viewer.choose(field="stress")
    assert "element = 105" in viewer.frame.text_content("#caption")


def test_play_runs_to_the_end_and_stops(show, run):
    viewer = show(run.explore())
    viewer.evaluate("""() => {
        const output = document.querySelector("output");
        window.seen = new Set();
        new MutationObserver(() => seen.add(output.textContent)).observe(output, {childList: true});
    }""")
    viewer.frame.get_by_role("button", name="Play time").click()
    viewer.frame.wait_for_function("() => window.seen?.size === 3 && !document.querySelector('.pause')")
    assert viewer.frame.evaluate("[...seen]") == ["0 s", "0.25 s", "2 s"]


def test_the_pointer_and_the_keys_move_the_view(show, run):
    viewer = show(run.explore())
    viewer.look_down(*SPAN)
    mouse, (x, y) = (
        viewer.frame.mouse,
        viewer.pixel((2, 1.5)) + np.array([0, viewer.picture.bounding_box()["y"]]),
    )

    def middle():
        viewer.press("#picture", "Enter")
        return int(viewer.facts()["element"])

    def drag(across, up, **options):
        mouse.move(x, y)
        mouse.down(**options)
        mouse.move(x + across, y - up, steps=2)
        mouse.up(**options)

    drag(-1.5 * viewer.zoom, -viewer.zoom, button="right")
    assert middle() == element_at(3, 2, 2)
    drag(-120 * np.pi / 2, 0)  # a quarter turn, to look from +x
    assert middle() == element_at(3, 2, 1)
    for _ in range(9):  # and about another, to look from below
        viewer.press("#picture", "ArrowLeft")
    assert middle() == element_at(3, 2, 0)
    viewer.look_down(*SPAN)
    mouse.move(x, y)
    mouse.wheel(0, 400)  # which halves it
    viewer.frame.wait_for_timeout(100)
    viewer.press("#picture", "Escape")
    assert ([viewer.colour((at, 1.5))[3] for at in (2.9, 3.1)], viewer.facts()) == ([255, 0], {})
    viewer.press("#picture", "+")
    viewer.press("#picture", "Escape")
    assert [viewer.colour((at, 1.5))[3] for at in (3.15, 3.35)] == [255, 0]


def test_edges_can_be_turned_off(show):
    mesh = Mesh([[0, 0], [1, 0], [1, 1], [0, 1]], {"tri3": [[0, 1, 2], [0, 2, 3]]})
    viewer = show(Fields({"a": Scalar([1, 1], dims="element")}, mesh=mesh).explore())
    viewer.look_down((0, 0), (1, 1))
    across = [(0.5 + x / viewer.zoom, 0.5) for x in range(-2, 3)]
    assert len({tuple(viewer.colour(point)) for point in across}) > 1
    viewer.uncheck("#edges")
    assert all(viewer.colour(point) == shade(0.5, 0, 1) for point in across)


def test_bars_and_points_are_drawn_and_picked(show):
    run = Fields({"a": Scalar([0, 0, 0.5, 1], dims="element")}, mesh=mixed())
    viewer = show(run.explore())
    viewer.look_down((0, 0), run.mesh.position.to_numpy().max(0)[:2])
    for point, element, number in [((3.5, 0), "30", 0.5), ((5, 0), "20", 1)]:
        assert viewer.colour(point) == shade(number, 0, 1)
        viewer.pick(point)
        assert (viewer.facts()["element"], viewer.number()) == (element, number)


def test_a_mesh_in_one_dimension_with_a_selection_in_another_order(show):
    mesh = Mesh([[0], [1], [2], [4]], {"bar2": [[0, 1], [1, 2], [2, 3]]})
    run = Fields({"a": Scalar([1, 2, 3], dims="element")}, mesh=mesh).sel(element=[3, 2])
    viewer = show(run.explore())
    viewer.look_down((1, 0), (4, 0))
    assert [viewer.colour((x, 0)) for x in (1.5, 3)] == [shade(2, 2, 3), shade(3, 2, 3)]


def test_integration_points_are_extrapolated_or_get_a_slider(show):
    mesh = with_full_rule(distorted("quad4"), "quad4")
    moving = mesh.displaced(Scalar([1, 0], dims="time") * mesh.position)
    run = Fields({"x": mesh.to_qp(mesh.position).component("x") + 1}, mesh=moving)
    viewer = show(run.explore())
    viewer.look_down((0, 0), (1, 1))
    assert (viewer.range(), viewer.colour((0.2, 0.7))) == (pytest.approx([1, 2]), shade(0.2, 0, 1))
    viewer.pick((0.97, 0.03))
    assert viewer.number() == 2 == pytest.approx(evaluated(viewer.code(), run).item())
    viewer.choose(field="x")
    viewer.click("#peak")
    assert viewer.number() == pytest.approx(run.x.max().item(), rel=1e-5)
    assert evaluated(viewer.code(), run).item() == run.x.max().item()


@pytest.mark.parametrize("has_rule", [False, True])
def test_integration_points_that_cannot_be_extrapolated_still_get_a_slider(show, has_rule):
    mesh = with_full_rule(distorted("quad4"), "quad4") if has_rule else distorted("quad4")
    numbers = np.arange(16).reshape(4, 4) / 2
    run = Fields({"x": Scalar(numbers, 1, dims=("element", "qp"), coords={"qp": [1, 2, 3, 4]})}, mesh=mesh)
    viewer = show(run.sel(qp=[1, 3], element=[4, 2]).explore())
    viewer.click("#peak")
    assert (viewer.frame.inner_text("#message"), viewer.sliders()) == ("", {"qp": "3"})
    assert (viewer.facts()["element"], viewer.number()) == ("4", numbers[3, 2])


def test_ids_and_close_labels_keep_their_digits_and_round_off_is_no_pattern(show):
    mesh = Mesh([[0], [1], [2]], {"bar2": [[0, 1], [1, 2]]})
    time = Scalar([1, 2], dims="for", coords={"for": [1000.001, 1000.002]})
    ids = Scalar(torch.tensor([5, 123456789]), dims="node", coords={"node": [1, 3]})
    flat = Scalar([0.1, 0.3 - 0.2], dims="element")
    run = Fields({"id": ids, "a": time * flat, "flat": flat}, mesh=mesh)
    viewer = show(run.explore())
    viewer.click("#peak")
    assert viewer.sliders() == {"for": "1000.002"}
    assert evaluated(viewer.code(), run).item() == 0.2
    viewer.choose(field="id")
    viewer.click("#peak")
    assert viewer.facts()["value"] == "123456789"
    viewer.choose(field="flat")
    viewer.look_down((0, 0), (2, 0))
    assert viewer.colour((1.3, 0)) == viewer.colour((0.3, 0)) == shade(0.5, 0, 1)


def test_a_moving_mesh_far_from_the_origin_with_a_small_variation(show):
    mesh = distorted("quad4")
    time = Scalar([1e9, 1e9 + 1], dims="time")
    moving = mesh.displaced(time * neml2.Vec.fill(1, 0, 0))
    viewer = show(Fields({"T": 300 + 1e-9 * mesh.position.component("y")}, mesh=moving).explore())
    viewer.look_down((0, 0), (1, 1))
    assert viewer.colour((0.3, 0.7)) == shade(0.7, 0, 1)
    viewer.slide("time", 0)
    assert viewer.colour((0.3, 0.7))[3] == 0


def test_users_text_stays_text(show):
    mesh = Mesh([[0], [1], [2]], {MARKUP: ("bar2", [[0, 1]]), "b": ("bar2", [[1, 2]])})
    coords = {MARKUP + "a": ([MARKUP, "b"], {"units": "<u>s</u>"})}
    field = Scalar(
        [[1, 2], [3, 4]], dims=(MARKUP + "a", "element"), coords=coords, attrs={"units": "<b>m</b>"}
    )
    viewer = show((run := Fields({MARKUP: field}, mesh=mesh)).explore())
    viewer.click("#least")
    assert viewer.frame.locator("img, u, #title *").count() == 0
    assert viewer.frame.text_content("#title") == f"{MARKUP} [<b>m</b>]"
    assert evaluated(viewer.code(), run).item() == 1


def test_without_webgl_a_message_says_so_and_the_peak_is_still_found(show, run):
    script = """const canvas = HTMLCanvasElement.prototype, own = canvas.getContext;
        canvas.getContext = function (kind) { return kind === "2d" ? own.call(this, kind) : null }"""
    viewer = show(run.explore(), script)
    viewer.click("#peak")
    assert "no WebGL 2" in viewer.frame.inner_text("#message")
    assert viewer.facts()["element"] == str(element_at(1, 1, 1))


def test_the_picture_survives_the_loss_of_its_context(show, run):
    viewer = show(run.explore("heat"))
    viewer.look_down(*SPAN)
    viewer.evaluate(
        "window.kept = Array.from({length: 20}, () => new OffscreenCanvas(1, 1).getContext('webgl2')), 0"
    )
    assert viewer.colour((1.5, 1.5)) == shade(16.5, 0, 22)
    viewer.slide("time", 1)
    assert viewer.colour((1.5, 1.5)) == shade(8.25, 0, 22)


@pytest.mark.parametrize(("theme", "width"), [("dark", 340), ("light", 900)])
def test_the_page_takes_the_theme_and_fits_the_window(show, run, theme, width):
    viewer = show(run.explore(deformed=True), width=width, color_scheme=theme)
    viewer.click("#peak")
    paper = viewer.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(re.findall(r"\d+", paper)[0]) < 128) is (theme == "dark")
    assert viewer.evaluate("document.documentElement.scrollWidth") == width
    assert viewer.picture.bounding_box()["width"] > 330


def test_a_field_that_cannot_be_computed_says_why_and_leaves_the_others(show):
    numbers = torch.eye(3).repeat(5000, 1, 1)
    numbers[1, 0, 1] = 1
    viewer = show(Fields({"stress": neml2.R2(numbers, dims="time")}).explore())
    assert "takes a symmetric tensor" in viewer.frame.inner_text("#message")
    viewer.choose(measure="xx")
    assert (viewer.frame.inner_text("#message"), viewer.number()) == ("", 1)


@pytest.mark.filterwarnings("ignore:.*records no types")
@pytest.mark.parametrize(
    "name",
    ["meshes/sierra_block_crush.ex2", "damask/twophase.hdf5", "calculix/le10.frd", "neml2/v3_taylor.pt"],
)
def test_the_peak_of_a_real_file(show, shared_data, tmp_path, name):
    viewer = show((run := neml2.read(shared_data / name)).explore())
    viewer.click("#peak")
    whole = evaluated(re.split(r"\.i?sel\(", viewer.code())[0], run)
    assert evaluated(viewer.code(), run).item() == whole.max(skipna=True).item()
    assert viewer.number() == pytest.approx(whole.max(skipna=True).item(), rel=1e-5)
    assert (tmp_path / "0.html").stat().st_size < 1e6


def test_each_phase_has_the_colours_of_its_lattice(show, shared_data):
    run = neml2.read(shared_data / "damask/twophase.hdf5")
    viewer = show(run.explore("O"))
    corners = run.mesh.position.to_numpy()[:, :2]
    viewer.look_down(corners.min(0), corners.max(0))
    top = run.mesh.centroid.component("z").idxmax("element").item()
    point, at = run.mesh.centroid.sel(element=top).to_numpy()[:2], run.sel(element=top).isel(time=-1)
    viewer.choose(measure="IPF z of Al")
    assert (at.coords["phase"], viewer.colour(point)) == ("Ti", [169, 169, 169, 255])
    viewer.choose(measure="IPF z of Ti")
    expected = neml2.crystal.ipf_color(at.O, (0, 0, 1), "hexagonal").to_numpy()
    assert viewer.colour(point)[:3] == pytest.approx(255 * expected, abs=1)
    viewer.pick(point)
    assert evaluated(viewer.code(), run).to_numpy() == pytest.approx(expected)

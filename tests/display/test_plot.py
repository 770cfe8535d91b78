import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import neml2
from neml2 import AxisError
from neml2.types import MRP, R2, SR2, SSR4, Scalar, Tensor, Vec

COMPONENTS = ["xx", "yy", "zz", "yz", "xz", "xy"]
TIMES = np.arange(8) / 4


def texts(things):
    return [thing.get_text() for thing in things]


def curves(axes):
    """The abscissas and the ordinates, with a column for each line."""
    return np.transpose([line.get_xydata() for line in axes.lines])


def test_a_history_has_a_line_for_each_physical_component(stress, physical):
    axes = stress.isel(grain=1).requires_grad_().plot()
    x, y = curves(axes)
    assert_allclose(x[:, 0], TIMES)
    assert_allclose(y, physical[:, 1])
    assert texts(axes.get_legend().get_texts()) == COMPONENTS
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("time [s]", "stress [MPa]")


def test_full_tensors_name_both_indices():
    axes = R2(torch.arange(18.0).reshape(2, 3, 3)).plot()
    assert {line.get_label(): line.get_ydata()[0] for line in axes.lines}["yx"] == 3


@pytest.mark.parametrize("places", [{"hue": "grain"}, {"x": "time"}, {"x": "time", "hue": "grain"}])
def test_hue(stress, physical, places):
    axes = stress.component("xy").transpose("grain", "time").plot(**places)
    assert_allclose(curves(axes)[1], physical[..., 5])
    assert axes.get_legend().get_title().get_text() == "grain"


def test_many_lines_get_a_colour_bar():
    axes = Scalar(torch.rand(30, 4), dims=("time", "x"), coords={"time": np.linspace(2, 5, 30)}).plot(
        hue="time"
    )
    assert axes.get_legend() is None
    assert axes.figure.axes[1].get_ylim() == (2, 5)
    assert len({tuple(line.get_color()) for line in axes.lines}) == 30


def test_col(stress, physical):
    panels = stress.plot(col="grain")
    assert [axes.get_title() for axes in panels] == ["grain = 0", "grain = 1", "grain = 2"]
    assert_allclose(curves(panels[2])[1], physical[:, 2])
    assert stress.isel(time=[1]).plot(col="time", x="grain")[0].get_title() == "time = 0.25 s"


def test_components_take_the_panels_when_hue_takes_the_colours(stress, physical):
    panels = stress.plot(hue="grain")
    assert [axes.get_title() for axes in panels] == COMPONENTS
    assert_allclose(curves(panels[4])[1], physical[..., 4])


def test_stress_against_strain_pairs_axes_by_name_and_components_by_label(stress, physical):
    strain = (stress / 1000).transpose("grain", "time", ...).assign_attrs(long_name="strain")
    axes = stress.plot(x=strain, col="grain")[1]
    assert_allclose(curves(axes), [physical[:, 1] / 1000, physical[:, 1]])
    assert axes.get_xlabel() == "strain"


def test_a_scalar_meets_every_component_without_weights(stress, physical):
    one, load = stress.isel(grain=0), Scalar(TIMES**2, dims="time")
    expected = np.broadcast_arrays(TIMES[:, None] ** 2, physical[:, 0])
    assert_allclose(curves(one.plot(x=load)), expected)
    assert_allclose(curves(load.plot(x=one)), expected[::-1])


def test_curves_run_along_the_only_axis_of_the_abscissa(stress, physical):
    axes = stress.component("xx").transpose("grain", "time").plot(x=Scalar(-TIMES, dims="time"))
    assert_allclose(curves(axes), np.broadcast_arrays(-TIMES[:, None], physical[..., 0]))


def test_the_abscissa_must_fit(stress):
    one = stress.isel(grain=0)
    with pytest.raises(AxisError, match="labels of axis 'time' differ"):
        one.plot(x=one.assign_coords(time=TIMES + 1))
    with pytest.raises(TypeError, match=r"not \(SR2, Vec\)"):
        one.plot(x=Vec.zeros(8).named("time"))
    with pytest.raises(TypeError, match="x takes the name of an axis"):
        one.plot(x=TIMES)


def test_heat_map_sorts_labels_with_their_entries(stress, physical):
    axes = stress.component("yz").isel(time=[3, 0, 1, 2]).plot()
    assert_allclose(axes.collections[0].get_array(), physical[:4, :, 3].T)
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("time [s]", "grain")
    assert axes.figure.axes[1].get_ylabel() == "[MPa]"


def test_panels_share_one_colour_scale_centred_on_zero_for_both_signs():
    panels = Scalar(torch.arange(-2.0, 6).reshape(2, 2, 2), dims=("a", "b", "c")).plot(col="a")
    assert [axes.collections[0].get_clim() for axes in panels] == [(-5, 5)] * 2


def test_stiffness_and_its_jacobian_show_the_same_physical_matrix():
    stiffness = SSR4.cubic(168, 121, 75)
    expected = np.diag([47, 47, 47, 75, 75, 75.0])
    expected[:3, :3] += 121
    for value in (stiffness, neml2.jacobian(lambda strain: stiffness @ strain, SR2.zeros())):
        axes = value.plot()
        assert_allclose(axes.images[0].get_array(), expected)
        assert texts(axes.get_xticklabels()) == texts(axes.get_yticklabels()) == COMPONENTS
        assert texts(axes.texts)[:4] == ["168", "121", "121", "0"]


def test_a_block_has_its_inputs_across():
    block = Tensor(torch.arange(12.0).reshape(4, 3), 0, 1, dims=("slip_in", "vec"))
    axes = block.plot()
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("slip_in", "vec")
    assert_allclose(axes.images[0].get_array(), block.data.T)


def test_bars_keep_repeated_labels_apart():
    axes = Scalar([1, 2, 3], dims="phase", coords={"phase": ["a", "b", "a"]}).plot()
    assert [(bar.get_center()[0], bar.get_height()) for bar in axes.patches] == [(0, 1), (1, 2), (2, 3)]
    assert texts(axes.get_xticklabels()) == ["a", "b", "a"]


def test_histogram_counts_finite_entries():
    numbers = np.random.default_rng(0).normal(size=(10, 20))
    numbers[0, :2] = np.nan, np.inf
    axes = Scalar(numbers).plot.hist(bins=7)
    assert [bar.get_height() for bar in axes.patches] == list(np.histogram(numbers.ravel()[2:], 7)[0])


def test_histogram_keeps_components_apart(stress, physical):
    assert texts(stress.plot.hist().get_legend().get_texts()) == COMPONENTS
    edges = [0, 6.5, 1000]
    assert [bar.get_height() for bar in stress.plot.hist(col="sr2", bins=edges)[5].patches] == [1, 23]


def test_drawing_on_given_axes_with_a_style(stress):
    _, grid = plt.subplots(2, 2)
    assert stress.isel(grain=0).plot(ax=grid[0, 0], c="black", lw=4) is grid[0, 0]
    assert {(line.get_color(), line.get_linewidth()) for line in grid[0, 0].lines} == {("black", 4)}
    stress.isel(grain=[0, 1]).plot(col="grain", ax=grid[1])
    assert [len(axes.lines) for axes in grid.flat] == [6, 0, 6, 6]
    assert len(plt.get_fignums()) == 1
    with pytest.raises(ValueError, match="one matplotlib Axes for each panel, which makes 3"):
        stress.plot(col="grain", ax=grid[0, 1])


@pytest.mark.parametrize(
    "labels",
    [
        np.arange(3).astype("datetime64[D]"),
        np.arange(3).astype("timedelta64[m]"),
        ["b", "_a", "c"],
        [True] * 3,
    ],
    ids=["dates", "durations", "text", "booleans"],
)
def test_every_kind_of_label_draws(labels):
    value = Scalar(torch.arange(6).reshape(3, 2), dims=("a", "b"), coords={"a": labels})
    for axes in [value.plot(), value.plot(x="a"), value.plot(hue="a")]:
        axes.figure.canvas.draw()
    assert len(axes.get_legend().get_texts()) == 3


def test_axes_with_one_entry_need_no_place(stress, physical):
    assert_allclose(curves(stress.isel(grain=[2]).plot())[1], physical[:, 2])


def test_too_many_axes_says_what_to_select(stress):
    with pytest.raises(AxisError) as error:
        stress.plot()
    assert str(error.value) == (
        "plot: too many axes for lines: there is no place for 'grain'. Select with .isel(grain=0), reduce "
        "with .mean('grain'), pass hue='grain' for a colour each, pass col='grain' for a panel each, or pool "
        "the entries with .plot.hist().\n  operand: SR2[time=8, grain=3 | sr2=6]"
    )


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: Scalar.zeros(2, 3, 4).named("a", "b", "c").plot(), r"heat map.*\.isel\(a=0\)"),
        (lambda: Scalar.zeros(2, 3, 4).plot(), r"\.named\("),
        (lambda: SSR4.zeros(5).named("time").plot(), r"\.component\("),
        (lambda: Scalar(1).plot(), "an axis with several entries"),
        (lambda: Scalar.zeros(3).plot.heatmap(), "a heat map needs"),
        (lambda: Scalar.zeros(3).named("grain").plot(hue="grains"), "Did you mean 'grain'"),
        (lambda: Scalar.zeros(3).named("a").plot(x="a", hue="a"), "two places"),
        (lambda: Scalar.zeros(99, 2).named("a", "b").plot(col="a"), "99 panels"),
        (lambda: Scalar.zeros(0).plot(), "is empty"),
        (lambda: Scalar([1j, 2]).plot(), "is complex"),
        (lambda: Scalar([1j, 2]).plot(x=Scalar([1, 2])), "is complex"),
        (lambda: Scalar([1, 2]).plot(x=Scalar([1j, 2])), "is complex"),
        (lambda: Scalar.zeros(1, 3).named("a", "b").plot(y="a"), "one entry"),
        (lambda: Scalar.zeros(2, 3).named("a", "b").plot(y="a", hue="b"), "takes no hue"),
        (lambda: Scalar.zeros(2, 3).plot(norm="log"), "colour scale cannot run"),
        (lambda: Scalar.zeros(2, 3).plot(vmin=5), "colour scale cannot run"),
        (lambda: Scalar.zeros(2, 3).named("a", "b").plot(col="a", col_wrap=0), "col_wrap"),
        (lambda: Scalar.zeros(3, device="meta").plot(), "meta device"),
    ],
)
def test_refusals_leave_no_figure_behind(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
    assert not plt.get_fignums()


def test_a_few_sites_along_a_history_are_lines(stress, physical):
    sites = stress.component("xy").retag(grain="sub")
    assert_allclose(curves(sites.plot())[1], physical[..., 5])
    assert not Scalar.zeros(5, 12).sub_batch.retag(1).plot().lines


def test_y_asks_for_a_heat_map(stress, physical):
    assert_allclose(stress.component("xx").plot(y="time").collections[0].get_array(), physical[..., 0])


@pytest.mark.parametrize(("name", "attrs"), [("y", {}), ("lat", {"axis": "Y"})])
def test_an_axis_that_says_it_is_y_goes_up(name, attrs):
    value = Scalar(torch.rand(2, 3), dims=(name, "across"), coords={name: ([0.0, 1.0], attrs)})
    assert value.plot().get_ylabel() == name


@pytest.mark.parametrize("labels", [[1.0, 1.0, 1.0], [0.0, 1.0, np.nan]])
def test_no_cell_is_hidden_by_its_label(labels):
    axes = Scalar(torch.rand(3, 2), dims=("time", "b"), coords={"time": labels}).plot()
    assert axes.collections[0].get_coordinates()[0, :, 0].tolist() == [-0.5, 0.5, 1.5, 2.5]
    assert texts(axes.get_xticklabels()) == list(map(str, labels))


def test_a_nan_does_not_look_like_zero():
    mesh = Scalar([[-1, 0], [np.nan, 1]]).plot().collections[0]
    zero, missing = mesh.to_rgba(np.array([0, np.nan]))
    assert missing[3] == 1
    assert abs(zero - missing).max() > 0.25


@pytest.mark.parametrize(
    ("style", "limits", "cmap", "extend"),
    [
        ({"norm": "log"}, (1, 80), "viridis", "min"),
        ({"vmin": 0}, (0, 80), "viridis", "min"),
        ({"vmin": -9, "vmax": 9}, (-9, 9), "RdBu_r", "both"),
        ({"robust": True}, (-78.02, 78.02), "RdBu_r", "max"),
    ],
)
def test_colour_keywords_apply_to_all_panels_alike(style, limits, cmap, extend):
    panels = Scalar(torch.arange(-19.0, 81).reshape(2, 5, 10), dims=("a", "b", "c")).plot(col="a", **style)
    meshes = [axes.collections[0] for axes in panels]
    assert_allclose([mesh.get_clim() for mesh in meshes], [limits] * 2)
    assert (meshes[0].cmap.name, meshes[1].colorbar.extend) == (cmap, extend)


def test_round_off_does_not_centre_the_colours():
    for sign in (1, -1):
        assert (sign * Scalar([[-1e-16, 1], [2, 3]])).plot().collections[0].cmap.name == "viridis"


def test_xarrays_keywords_for_the_figure_and_the_axes(stress):
    panels = stress.plot(col="grain", col_wrap=2, figsize=(5, 4), yscale="log", xlim=(0, 1))
    assert panels[2].get_subplotspec().get_geometry() == (2, 2, 2, 2)
    assert panels[0].figure.get_size_inches().tolist() == [5, 4]
    assert {(axes.get_yscale(), axes.get_xlim()) for axes in panels} == {("log", (0, 1))}


def test_cells_and_bins_follow_a_logarithmic_axis():
    value = Scalar(torch.rand(3, 2), dims=("time", "b"), coords={"time": [1, 100, 10000]})
    assert_allclose(value.plot(xscale="log").collections[0].get_coordinates()[0, :, 0], [0.1, 10, 1e3, 1e5])
    bars = Scalar([3, 20, 500, 3e4]).plot.hist(2, xscale="log").patches
    assert_allclose([(bar.get_x(), bar.get_height()) for bar in bars], [(3, 2), (300, 2)])


@pytest.mark.parametrize("kind", ["line", "heatmap", "matrix", "hist"])
def test_an_unknown_keyword_is_named_and_leaves_no_figure(kind):
    value = Scalar(torch.rand(3, 2), dims=("a", "b"))
    with pytest.raises(TypeError, match="no keyword 'robustness'"):
        getattr(value.plot, kind)(robustness=3, **({"x": "a"} if kind == "line" else {}))
    assert not plt.get_fignums()


def test_twin_axes_keep_their_ticks_on_the_right():
    twin = plt.subplots()[1].twinx()
    Scalar([1, 2]).plot(ax=twin)
    assert not twin.yaxis.get_major_ticks()[0].label1.get_visible()


def test_rotations_with_hue_are_still_a_pole_figure():
    axes = MRP(torch.rand(4, 3, 3), dims=("time", "grain")).plot(hue="grain")
    assert [len(points.get_offsets()) for points in axes.collections] == [4] * 3


def test_long_labels_stay_distinct_in_a_legend():
    names = [f"deformation_gradient_at_point_{number}" for number in (1, 2)]
    axes = Scalar(torch.rand(3, 2), dims=("time", "field"), coords={"field": names}).plot()
    assert texts(axes.get_legend().get_texts()) == names


def test_real_files(shared_data):
    stress = neml2.load(shared_data / "fields" / "poly8_sym6.e")["stress"].isel(time=-1, element=0)
    heights = [bar.get_height() for bar in stress.plot().patches]
    assert_allclose(heights[3:], [-0.0787283728, -0.0343103079, 0.1055274081])
    cells = neml2.load(shared_data / "fields" / "sst_packed.nc")["sst"].plot().collections[0].get_array()
    assert (cells.shape, cells.mask.sum()) == ((90, 180), 4448)
    assert cells[45, 90] == pytest.approx(28.03)


@pytest.mark.parametrize("kind", ["line", "bar", "heatmap", "hist"])
@pytest.mark.parametrize(("text", "is_typeset"), [("a$b_$", False), (r"$\sigma_1$", True)])
def test_dollar_signs_are_typeset_only_if_they_can_be(kind, text, is_typeset):
    x = Scalar([[1, 2], [3, 4]], dims=("t", text), coords={text: [text, "b"]}, attrs={"long_name": text})
    figure = getattr((x if kind == "heatmap" else x.isel(t=0)).plot, kind)().figure
    figure.canvas.draw()
    drawn = [
        each
        for each in figure.findobj(lambda artist: hasattr(artist, "get_parse_math"))
        if each.get_text() == text
    ]
    assert {each.get_parse_math() for each in drawn} == {is_typeset}


def test_users_text_stays_text():
    value = Scalar([1, 2], dims="a\x1b[31m", attrs={"long_name": "cost $5 to $6"})
    with pytest.raises(ValueError, match="size 2") as caught:
        value + Scalar([1, 2, 3], dims=value.dims)
    assert "\x1b" not in repr(value) + repr(neml2.Fields({"x": value})) + str(caught.value)
    assert not value.rename({value.dims[0]: "a"}).plot().yaxis.label.get_parse_math()
    typeset = Scalar([1, 2], dims="a", attrs={"long_name": r"$\sigma_y$ at $T$"})
    assert typeset.plot().yaxis.label.get_parse_math()


def test_a_duration_in_a_title_has_its_unit():
    value = Scalar(torch.ones(2, 3), dims=("t", "x"), coords={"t": np.array([1, 2], "timedelta64[h]")})
    assert value.isel(t=0).plot().get_title() == "t = 3600.0 s"
    assert np.ravel(value.plot(col="t"))[0].get_title() == "t = 3600.0 s"


def test_a_curve_without_a_name_keeps_the_title_of_the_one_before():
    strain = Scalar([1, 2], dims="time", coords={"time": [0, 1]}).quantify("%").rename("strain")
    axes = (2 * strain).plot(ax=strain.plot())
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("time", "strain [%]")
    assert strain.rename("model").plot(ax=axes).get_ylabel() == "model [%]"

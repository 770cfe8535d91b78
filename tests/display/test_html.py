"""The HTML, as a real browser shows it."""

import re

import pytest

from neml2 import Fields
from neml2.debug import explain, trace
from neml2.types import Scalar

MARKUP = "<img src=x onerror=document.title=1>"


@pytest.fixture(scope="module")
def page(browser):
    return browser.new_page(offline=True)


@pytest.fixture
def marked_up():
    coords = {MARKUP: (["<b>one</b>", "</table>"], {"units": "<i>s</i>"})}
    return Scalar(
        [1, 2], dims=MARKUP, coords=coords, attrs={"units": "<u>m</u>", "<s>": "<script>1</script>"}
    )


def test_sections_open_and_close(page, stress):
    page.set_content(stress._repr_html_())
    attr, number = page.get_by_text("long_name"), page.get_by_text("726", exact=True)
    assert (attr.is_visible(), number.is_visible()) == (False, True)
    page.get_by_text("Attributes").click()
    page.get_by_text("Values").click()
    assert (attr.is_visible(), number.is_visible()) == (True, False)


def test_names_labels_and_attrs_stay_text(page, marked_up):
    page.set_content(marked_up._repr_html_())
    page.get_by_text("Attributes").click()
    text = page.inner_text("body")
    for written in [MARKUP, "<b>one</b>", "</table>", "<i>s</i>", "<u>m</u>", "<s>", "<script>1</script>"]:
        assert written in text
    assert page.locator("img, script, i, u, s").count() == 0
    assert page.title() == ""


def test_three_fields_take_a_line_each(page, stress):
    run = Fields({"stress": stress, "shear": stress.component("xy"), "E": Scalar(1)}, {"title": "creep"})
    page.set_content(run._repr_html_())
    rows = page.locator("details", has_text="Fields (3)").locator("tr")
    assert [text.split() for text in rows.all_inner_texts()] == [
        ["stress", "SR2", "time", "grain", "sr2", "float64", "stress", "[MPa]"],
        ["shear", "Scalar", "time", "grain", "float64", "[MPa]"],
        ["E", "Scalar", "float64"],
    ]
    assert max(row.bounding_box()["height"] for row in rows.all()) < 30


def test_three_hundred_fields_fold_onto_a_screen(page, stress):
    page.set_content(Fields({f"rho_{number}": stress for number in range(300)})._repr_html_())
    first, last = page.get_by_text("rho_0", exact=True), page.get_by_text("rho_299")
    assert (first.is_visible(), last.is_visible()) == (True, False)
    assert page.locator("div.neml2").bounding_box()["height"] < 720
    page.get_by_text("More fields").click()
    assert last.is_visible()


def test_the_text_of_fields_stays_text(page, marked_up):
    field = marked_up.assign_coords({"<q>": (MARKUP, ["<em>", "b"])}).assign_attrs(long_name="<big>")
    run = Fields({"<a href=x>": field}, {"<del>": "<ins>"})
    for thing in (run, marked_up.rename("<a href=x>"), run.describe()):
        page.set_content(thing._repr_html_())
        assert "<a href=x>" in page.inner_text("body")
        assert page.locator("img, script, i, u, q, em, big, a, del, ins").count() == 0
    page.set_content(run._repr_html_())
    assert all(
        text in page.text_content("body") for text in [MARKUP, "<q>", "<em>", "<big>", "<del>", "<ins>"]
    )


def test_explanations_and_traces_keep_names_as_text(page, marked_up):
    with trace() as log:
        marked_up * Scalar([1, 2], dims=MARKUP + "s")
    for thing in [log, explain(marked_up, marked_up), explain(marked_up, Scalar([1], dims=MARKUP))]:
        page.set_content(thing._repr_html_())
        assert MARKUP in page.inner_text("body")
        assert page.locator("img, script").count() == 0


def test_roles_differ_in_colour_and_in_words(page, stress):
    page.set_content(stress.retag(time="k").expand_dims("slip").retag(slip="sub")._repr_html_())
    chips = page.locator("details").first.locator(".n2-role")
    assert chips.all_inner_texts() == ["k", "batch", "sub", "base"]
    assert len(set(chips.evaluate_all("all => all.map(e => getComputedStyle(e).backgroundColor)"))) == 4


@pytest.mark.parametrize(("ink", "paper"), [(33, 255), (224, 17)], ids=["light", "dark"])
def test_contrast_meets_wcag_aa(page, stress, ink, paper):
    html = stress._repr_html_() + explain(stress, stress.retag(grain="sub"))._repr_html_()
    page.set_content(f'<body style="color: rgb({ink}, {ink}, {ink})">{html}')
    styles = page.locator(".neml2 :not(style)").evaluate_all(
        "all => all.map(e => getComputedStyle(e)).map(s => [s.color, s.backgroundColor, s.opacity])"
    )
    assert len(styles) > 100
    for colour, background, opacity in styles:
        behind = blend(background, [paper] * 3)
        dark, light = sorted([luminance(blend(colour, behind, float(opacity))), luminance(behind)])
        assert (light + 0.05) / (dark + 0.05) >= 4.5


def blend(css_colour, behind, opacity=1.0):
    *channels, alpha = [*map(float, re.findall(r"[\d.]+", css_colour)), 1.0][:4]
    return [b + (c - b) * alpha * opacity for c, b in zip(channels, behind, strict=True)]


def luminance(channels):
    red, green, blue = [((channel / 255 + 0.055) / 1.055) ** 2.4 for channel in channels]
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue

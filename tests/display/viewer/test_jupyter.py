"""The viewer and our errors in a real JupyterLab. Starting that is slow, so one test does it all."""

from tests.display.browsing import jupyter_lab
from tests.display.viewer.results import SPAN, check_a_tour, element_at, result

CELLS = [
    "import neml2\nfrom tests.display.viewer.results import result\nrun = result()\nrun.explore()",
    "neml2.display.viewer._explorer.MOST_EMBEDDED = 0\nrun.explore()",
    "def mine(x):\n    return x.sel(time=7)\n\nneml2.jacobian(mine, run.force)",
    "neml2.read('absent.e')",
    "neml2.Fields.describe(None)",
    "try:\n    try:\n        1 / 0\n    finally:\n        run.sel(time=7)\nfinally:\n    {}['mine']",
]


def test_viewers_and_errors_in_a_notebook(browser, tmp_path):
    with jupyter_lab(browser, tmp_path, CELLS) as lab:
        lab.run(0)
        check_a_tour(embedded := lab.viewer(0), result())
        embedded.frame.get_by_role("slider", name="time", exact=True).press("ArrowRight")
        embedded.wait()
        assert embedded.sliders() == {"time": "2 s"}

        lab.run(1)
        check_a_tour(live := lab.viewer(1), result())
        assert len(live.frame.text_content("#data")) < len(embedded.frame.text_content("#data")) / 3

        texts = []
        for number in (2, 3, 4, 5):
            lab.run(number)
            lab.cell(number).scroll_into_view_if_needed()
            texts.append(lab.cell(number).locator(".jp-OutputArea-output").inner_text())
        assert "return x.sel(time=7)" in texts[0]
        assert "has no label 7" in texts[0]
        assert "FileNotFoundError" in texts[1]
        assert all(name in texts[3] for name in ("ZeroDivisionError", "has no label 7", "KeyError"))
        # The third is no error that we raise, and a report of it would need its frames.
        assert ["neml2/" in text for text in texts] == [False, False, True, False]

        lab.command("docmanager:save")
        lab.command("apputils:change-theme", theme="JupyterLab Dark")
        lab.viewer(0).frame.wait_for_selector("html[data-theme=dark]")
        lab.command("kernelmenu:shutdown")
        lab.open("cells.ipynb")  # with a new kernel, which has run nothing
        reopened = lab.viewer(0)
        reopened.look_down(*SPAN)
        reopened.pick((0.5, 0.5))
        assert reopened.facts()["element"] == str(element_at(0, 0, 2))

"""A real browser and a real JupyterLab, and the viewer as a user handles it. For tests and the benchmark."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import numpy as np

ROOT = Path(__file__).resolve().parents[2]


def find_chromium():
    names = [os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    return next((path for name in names if name and (path := shutil.which(name))), None)


class Viewer:
    """The viewer in a page or a frame. Each action waits until the picture is up to date."""

    def __init__(self, frame):
        self.frame, self.picture = frame, frame.locator("#picture")
        self.wait()

    def wait(self):
        self.frame.wait_for_function("() => document.body?.ariaBusy === 'false'", timeout=60_000)

    def __getattr__(self, action):
        """Playwright's `click`, `check`, `press` and so on."""
        return lambda *args, **kwargs: (getattr(self.frame, action)(*args, **kwargs), self.wait())[0]

    def choose(self, **labels):
        for control, label in labels.items():
            self.select_option(f"#{control}", label=label)

    def enter(self, control, text):
        self.fill(f"#{control}", str(text))
        self.press(f"#{control}", "Enter")

    def slide(self, axis, entry):
        self.frame.get_by_role("slider", name=axis, exact=True).fill(str(entry))
        self.wait()

    def sliders(self):
        rows = self.frame.locator(".slider:visible").all()
        return {row.locator("span").inner_text(): row.locator("output").inner_text() for row in rows}

    def facts(self):
        return {x.get_attribute("data-fact"): x.inner_text() for x in self.frame.locator("dd:visible").all()}

    def number(self):
        return float(self.facts()["value"].split()[0])

    def code(self):
        return self.frame.text_content("#code")

    def range(self):
        return [float(self.frame.input_value(end)) for end in ("#low", "#high")]

    def look_down(self, low, high):
        """Fit the view along z, in which the body spans these x and y."""
        self.click("#fit")
        if self.frame.is_visible("#view-z"):
            self.click("#view-z")
        self.size = np.array(self.picture.evaluate("x => [x.clientWidth, x.clientHeight]"))
        self.middle, self.zoom = np.add(low, high) / 2, 0.86 / (np.subtract(high, low) / self.size).max()

    def pixel(self, point):
        return self.size / 2 + self.zoom * (point - self.middle) * [1, -1]

    def pick(self, point):
        x, y = self.pixel(point)
        self.click("#picture", position={"x": x, "y": y})

    def colour(self, point):
        """Red, green, blue and alpha, from 0 to 255."""
        script = "(x, [i, j]) => [...x.getContext('2d').getImageData(i, j, 1, 1).data]"
        return self.picture.evaluate(script, self.pixel(point).astype(int).tolist())


class Lab:
    """A notebook that is open in JupyterLab."""

    def __init__(self, page, address, token):
        self.page, self.address, self.token = page, address, token

    def open(self, name):
        self.page.goto(f"{self.address}doc/tree/{name}?token={self.token}")
        self.page.wait_for_function(
            "() => window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus === 'idle'",
            timeout=90_000,
        )

    def command(self, name, **arguments):
        script = "async ([name, args]) => void await jupyterapp.commands.execute(name, args)"
        self.page.evaluate(script, [name, arguments])

    def cell(self, number):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(number)

    def run(self, number):
        self.page.evaluate("at => { jupyterapp.shell.currentWidget.content.activeCellIndex = at }", number)
        self.command("notebook:run-cell")

    def viewer(self, number):
        frame = self.cell(number).locator("iframe")
        frame.scroll_into_view_if_needed(timeout=60_000)
        return Viewer(frame.element_handle().content_frame())


@contextlib.contextmanager
def jupyter_lab(browser, folder, cells):
    """A server of its own on this machine, with `cells.ipynb` open."""
    kernel = {"name": "python3", "display_name": "Python 3"}
    notebook = nbformat.v4.new_notebook(
        cells=list(map(nbformat.v4.new_code_cell, cells)), metadata={"kernelspec": kernel}
    )
    nbformat.write(notebook, folder / "cells.ipynb")
    homes = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    environment = os.environ | dict.fromkeys(homes, str(folder / "home")) | {"PYTHONPATH": str(ROOT)}
    options = "--no-browser --allow-root --ip=127.0.0.1 --port=0 --expose-app-in-browser"
    offline = "--LabApp.news_url=None --LabApp.extension_manager=readonly"
    command = [sys.executable, "-m", "jupyterlab", *options.split(), *offline.split()]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log) as server,
        browser.new_context(viewport={"width": 1200, "height": 900}) as context,
    ):
        try:
            while "is running at" not in (folder / "log").read_text():
                assert server.poll() is None, (folder / "log").read_text()
                time.sleep(0.1)
            about = json.loads(next(folder.glob("home/jpserver-*.json")).read_text())
            context.route(
                lambda url: url.startswith("http") and "//127.0.0.1" not in url, lambda x: x.abort()
            )
            lab = Lab(context.new_page(), about["url"], about["token"])
            lab.open("cells.ipynb")
            yield lab
        finally:
            server.terminate()

"""The viewer on a million hexahedra in JupyterLab, against `mesh.plot` of one step.

python tests/benchmarks/viewer.py --steps 10

Times are medians by the clock, from the user's action until the browser has drawn the picture. The first
picture includes the von Mises stress of all steps. Without a graphics card, Chromium draws on the processor.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import numpy as np
from playwright.sync_api import sync_playwright

from tests.display.browsing import find_chromium, jupyter_lab

SET_UP = """
import sys, time, torch, neml2
sys.path.insert(0, {folder!r})
from mesh import arrays
given = arrays({elements})
mesh = neml2.Mesh(given["position"], {{"hex8": given["connectivity"]}})
load = neml2.Scalar(torch.linspace(0, 1, {steps}), dims="time")
stress = neml2.SR2(torch.from_numpy(given["stress"]), dims="element")
run = neml2.Fields({{"stress": load * stress, "u": 0.1 * load * mesh.position}}, mesh=mesh)
times = []
for _ in range(4):
    start = time.perf_counter()
    figure = mesh.plot(neml2.types.von_mises(run.stress.isel(time=-1))).figure
    figure.canvas.draw()
    times.append(time.perf_counter() - start)
    sys.modules["matplotlib.pyplot"].close(figure)
print(sorted(times[1:])[1])
"""
ACT = """async ([selector, value, kind]) => {
    const start = performance.now(), control = document.querySelector(selector);
    control.value = value;
    control.dispatchEvent(new Event(kind));
    while (document.body.ariaBusy === "true") await new Promise(done => setTimeout(done));
    await new Promise(requestAnimationFrame);
    return (performance.now() - start) / 1000;
}"""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--elements", type=int, default=10**6)
    parser.add_argument("--steps", type=int, default=10)
    arguments = parser.parse_args()
    cells = [SET_UP.format(folder=str(Path(__file__).parent), **vars(arguments)), "run.explore()"]
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=find_chromium())
        with jupyter_lab(browser, Path(folder), cells) as lab:
            lab.run(0)
            plot = float(lab.cell(0).locator(".jp-OutputArea-output").last.inner_text())
            times = {"mesh.plot": [plot], "first picture": []}
            for _ in range(3):
                start = time.perf_counter()
                lab.run(1)
                viewer = lab.viewer(1)
                times["first picture"].append(time.perf_counter() - start)

            def move(selector, entries):
                return [viewer.frame.evaluate(ACT, [selector, x, "input"]) for x in entries]

            times["step"] = move(".slider input", range(arguments.steps))
            viewer.choose(cut="y")
            times["move the cut"] = move("#cut-place", range(51, 150, 20))
            viewer.choose(cut="none", deformed="u")
            times["step, deformed"] = move(".slider input", range(arguments.steps))
    print(f"{'':16}{'seconds':>9}{'× mesh.plot':>13}")
    for name, own in times.items():
        print(f"{name:16}{np.median(own):9.3f}{np.median(own) / plot:13.2f}")


if __name__ == "__main__":
    main()
